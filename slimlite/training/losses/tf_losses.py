"""`tf.losses`: labels come first, and weights have the rank of the losses or are a scalar."""

from __future__ import annotations

from typing import Any

from slimlite.graph import (
    GraphKeys,
    Tensor,
    TensorLike,
    add_to_collection,
    get_collection,
    name_scope,
)
from slimlite.ops import array, convert_to_tensor, math, nn
from slimlite.training.losses import formulas
from slimlite.training.losses.weighting import as_floats, broadcast_weights, fit_rank

__all__ = [
    "Reduction",
    "absolute_difference",
    "add_loss",
    "compute_weighted_loss",
    "cosine_distance",
    "get_losses",
    "get_regularization_loss",
    "get_regularization_losses",
    "get_total_loss",
    "hinge_loss",
    "huber_loss",
    "log_loss",
    "mean_pairwise_squared_error",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]


class Reduction:
    """What the sum of the weighted losses is divided by. `NONE` does not sum them."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        """Every reduction."""
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_BY_NONZERO_WEIGHTS

    @classmethod
    def validate(cls, key: str) -> None:
        """Raise ValueError unless `key` is a reduction."""
        if key not in cls.all():
            raise ValueError(f"Invalid Reduction Key {key!r}. Use one of {cls.all()}.")


_LOSSES, _BY_NONZERO = GraphKeys.LOSSES, Reduction.SUM_BY_NONZERO_WEIGHTS


def add_loss(loss: TensorLike, loss_collection: str | None = _LOSSES) -> None:
    """Count a loss of your own in `get_total_loss`."""
    if loss_collection:
        with name_scope("", values=[loss]):
            add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = _LOSSES) -> list[Any]:
    """The losses built so far, without those of regularizers."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Any]:
    """The losses that regularizers have added."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Tensor:
    """The sum of the regularizers' losses, which is 0 if there are none."""
    losses = get_regularization_losses(scope)
    return math.add_n(losses, name=name) if losses else array.constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """The sum of the losses built so far, by default with those of regularizers."""
    losses = get_losses(scope) + (get_regularization_losses(scope) * add_regularization_losses)
    if not losses:
        raise ValueError("There are no losses to add up. Build one first, or call add_loss.")
    return math.add_n(losses, name=name)


def _present(weights: Tensor) -> Tensor:
    return array.cast(math.not_equal(weights, 0.0), "float32")


def compute_weighted_loss(
    losses: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """Weigh losses, reduce them, and add the result to a collection. Every loss here ends so.

    >>> compute_weighted_loss([1.0, 2.0, 9.0], weights=[1.0, 2.0, 0.0]).numpy().item()
    2.5

    Args:
        losses: The loss of each element.
        weights: A scalar, or a tensor of the same rank whose sizes are the same or 1.
        scope: The name scope.
        loss_collection: Where to add the result; None for nowhere.
        reduction: A `Reduction`. By default, the mean over the elements whose weight is not 0.
    """
    Reduction.validate(reduction)
    if weights is None:
        raise ValueError("weights must not be None. Leave them out, or pass 1.0.")
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given = convert_to_tensor(losses)
        values = array.cast(given, "float32")
        weights = broadcast_weights(weights, values)
        loss = values * weights
        if reduction != Reduction.NONE:
            loss = math.reduce_sum(loss)
        if reduction == Reduction.MEAN:
            loss = math.div_no_nan(loss, math.reduce_sum(weights), "value")
        elif reduction == Reduction.SUM_OVER_BATCH_SIZE:
            loss = math.div_no_nan(loss, array.cast(array.size(values), "float32"), "value")
        elif reduction == _BY_NONZERO:
            loss = math.div_no_nan(loss, math.reduce_sum(_present(weights)), "value")
        loss = array.cast(loss, given.dtype)
        add_loss(loss, loss_collection)
        return loss


def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """The L1 loss."""
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]) as scope:
        losses = formulas.absolute(predictions, labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """The L2 loss."""
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]) as scope:
        losses = formulas.squared(predictions, labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    delta: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """Half the squared error up to `delta`, and a straight line beyond."""
    with name_scope(scope, "huber_loss", [predictions, labels, weights]) as scope:
        error = formulas.absolute(predictions, labels)
        near = math.minimum(error, delta)
        losses = 0.5 * near * near + delta * (error - near)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """The cross-entropy of predictions that are probabilities."""
    with name_scope(scope, "log_loss", [predictions, labels, weights]) as scope:
        losses = formulas.log(predictions, labels, epsilon)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """The hinge loss, for labels of 0 and 1."""
    with name_scope(scope, "hinge_loss", [logits, labels, weights]) as scope:
        losses = formulas.hinge(logits, labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
    dim: int | None = None,
) -> Tensor:
    """One minus the cosine between vectors along `axis`, which must have length 1 already."""
    with name_scope(scope, "cosine_distance_loss", [predictions, labels, weights]) as scope:
        losses = formulas.cosine(predictions, labels, axis, dim, keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: TensorLike = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """The cross-entropy of classes that do not exclude each other."""
    with name_scope(
        scope, "sigmoid_cross_entropy_loss", [logits, multi_class_labels, weights]
    ) as scope:
        losses = formulas.sigmoid(logits, multi_class_labels, label_smoothing)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: TensorLike = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """The cross-entropy with one-hot labels. There is one loss, and weight, for each row."""
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, onehot_labels, weights]) as scope:
        losses = formulas.softmax(logits, onehot_labels, label_smoothing)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _BY_NONZERO,
) -> Tensor:
    """The cross-entropy with class numbers. Labels and weights may end in an axis of size 1."""
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        logits = convert_to_tensor(logits)
        labels = fit_rank(labels, logits, offset=-1)
        losses = nn.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits, name="xentropy"
        )
        weights = None if weights is None else fit_rank(weights, losses)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
) -> Tensor:
    """The squared error in the differences between an example's elements, summed over examples."""
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        errors = math.subtract(*as_floats(predictions, labels))
        weights, axes = array.cast(weights, "float32"), formulas.example_axes(errors)
        count = math.reduce_sum(_present(broadcast_weights(weights, errors)), axes, True)
        others = math.maximum(count - 1.0, 0.0)
        squares = math.div_no_nan(math.reduce_sum(math.square(errors), axes, True), others)
        shift = math.div_no_nan(math.square(math.reduce_sum(errors, axes, True)), count * others)
        loss = math.reduce_sum(2.0 * (squares - shift) * weights, name="value")
        add_loss(loss, loss_collection)
        return loss
