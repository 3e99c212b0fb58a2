"""`slim.losses`: predictions come first, and weights line up with the first axes of the losses."""

from __future__ import annotations

from slimlite.graph import GraphKeys, Tensor, TensorLike, name_scope
from slimlite.ops import array, convert_to_tensor, math, nn
from slimlite.scoping import add_arg_scope
from slimlite.training.losses import formulas, tf_losses
from slimlite.training.losses.tf_losses import get_losses, get_regularization_losses, get_total_loss
from slimlite.training.losses.weighting import as_floats, broadcast_weights, fit_rank

__all__ = [
    "absolute_difference",
    "add_loss",
    "compute_weighted_loss",
    "cosine_distance",
    "get_losses",
    "get_regularization_losses",
    "get_total_loss",
    "hinge_loss",
    "log_loss",
    "mean_pairwise_squared_error",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]


@add_arg_scope
def add_loss(loss: TensorLike, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    """Count a loss in `get_total_loss`. All losses here call it, so `arg_scope` reaches them."""
    tf_losses.add_loss(loss, loss_collection)


def _as_weights(weights: TensorLike) -> tuple[Tensor, int]:
    """The weights as float32, and their rank."""
    if weights is None:
        raise ValueError("weights must not be None. Leave them out, or pass 1.0.")
    tensor = array.cast(weights, "float32")
    if tensor.sizes is None:
        raise ValueError(f"The rank of the weights must be known: give {tensor.name} a shape.")
    return tensor, len(tensor.sizes)


def _weighted_sum(losses: Tensor, weights: Tensor, rank: int, name: str | None = None) -> Tensor:
    if rank:
        losses = math.reduce_sum(losses, formulas.example_axes(losses)[rank - 1 :])
    return math.reduce_sum(losses * broadcast_weights(weights, losses), name=name)


def _counts(losses: Tensor, weights: Tensor, rank: int) -> Tensor:
    """How many losses each weight stands for, or 0 where the weight is 0."""
    each = array.cast(math.reduce_prod(array.shape(losses)[rank:]), "float32")
    return array.cast(math.not_equal(weights, 0.0), "float32") * each


def compute_weighted_loss(
    losses: TensorLike, weights: TensorLike = 1.0, scope: str | None = None
) -> Tensor:
    """The mean of the weighted losses whose weight is not 0. It joins `get_total_loss`.

    >>> compute_weighted_loss([[1.0, 3.0], [9.0, 9.0]], weights=[2.0, 0.0]).numpy().item()
    4.0

    Args:
        losses: The loss of each element.
        weights: A scalar, one for each example, or any other leading part of the losses' shape.
        scope: The name scope.
    """
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given, (weights, rank) = convert_to_tensor(losses), _as_weights(weights)
        spare_axis = given.sizes is not None and rank > len(given.sizes)
        if rank > 1 and (spare_axis or weights.shape[-1] == 1):
            weights, rank = array.squeeze(weights, [-1]), rank - 1
        values = array.cast(given, "float32")
        count = math.reduce_sum(_counts(values, weights, rank))
        loss = math.div_no_nan(_weighted_sum(values, weights, rank), count, "value")
        loss = array.cast(loss, given.dtype)
        add_loss(loss)
        return loss


def absolute_difference(
    predictions: TensorLike,
    labels: TensorLike = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
) -> Tensor:
    """The L1 loss."""
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]) as scope:
        losses = formulas.absolute(predictions, labels)
        return compute_weighted_loss(losses, weights, scope)


def mean_squared_error(
    predictions: TensorLike,
    labels: TensorLike = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
) -> Tensor:
    """The L2 loss."""
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]) as scope:
        losses = formulas.squared(predictions, labels)
        return compute_weighted_loss(losses, weights, scope)


def log_loss(
    predictions: TensorLike,
    labels: TensorLike = None,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
) -> Tensor:
    """The cross-entropy of predictions that are probabilities."""
    with name_scope(scope, "log_loss", [predictions, labels, weights]) as scope:
        losses = formulas.log(predictions, labels, epsilon)
        return compute_weighted_loss(losses, weights, scope)


def cosine_distance(
    predictions: TensorLike,
    labels: TensorLike = None,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """One minus the cosine between vectors along `axis`, which must have length 1 already."""
    with name_scope(scope, "cosine_distance_loss", [predictions, labels, weights]) as scope:
        losses = formulas.cosine(predictions, labels, axis, dim, keepdims=False)
        return compute_weighted_loss(losses, weights, scope)


def sigmoid_cross_entropy(
    logits: TensorLike,
    multi_class_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: TensorLike = 0,
    scope: str | None = None,
) -> Tensor:
    """The cross-entropy of classes that do not exclude each other."""
    with name_scope(
        scope, "sigmoid_cross_entropy_loss", [logits, multi_class_labels, weights]
    ) as scope:
        losses = formulas.sigmoid(logits, multi_class_labels, label_smoothing)
        return compute_weighted_loss(losses, weights, scope)


def softmax_cross_entropy(
    logits: TensorLike,
    onehot_labels: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: TensorLike = 0,
    scope: str | None = None,
) -> Tensor:
    """The cross-entropy with one-hot labels. There is one loss, and weight, for each row."""
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, onehot_labels, weights]) as scope:
        losses = formulas.softmax(logits, onehot_labels, label_smoothing)
        return compute_weighted_loss(losses, weights, scope)


def sparse_softmax_cross_entropy(
    logits: TensorLike,
    labels: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
) -> Tensor:
    """The cross-entropy with class numbers, which may end in an axis of size 1."""
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        logits = convert_to_tensor(logits)
        labels = fit_rank(labels, logits, offset=-1)
        losses = nn.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits, name="xentropy"
        )
        return compute_weighted_loss(losses, weights, scope)


def hinge_loss(logits: TensorLike, labels: TensorLike = None, scope: str | None = None) -> Tensor:
    """The hinge loss of each element. As in TF-Slim, it is neither reduced nor collected."""
    with name_scope(scope, "hinge_loss", [logits, labels]):
        return formulas.hinge(logits, labels)


def mean_pairwise_squared_error(
    predictions: TensorLike,
    labels: TensorLike = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
) -> Tensor:
    """Twice the variance of each example's errors, weighted and summed over the examples."""
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        errors = math.subtract(*as_floats(predictions, labels))
        axes, (weights, rank) = formulas.example_axes(errors), _as_weights(weights)
        if rank > 1:
            raise ValueError(f"weights must be a scalar or one per example, not {weights.shape}.")
        count = _counts(errors, weights * array.ones(array.shape(errors)[:1]), 1)
        squares = math.div_no_nan(math.reduce_sum(math.square(errors), axes), count)
        shift = math.square(math.div_no_nan(math.reduce_sum(errors, axes), count))
        loss = _weighted_sum(2.0 * (squares - shift), weights, rank, "value")
        add_loss(loss)
        return loss
