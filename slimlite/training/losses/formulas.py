"""The formulas that `slim.losses` and `tf.losses` share, before any weights. Predictions first."""

from __future__ import annotations

from slimlite.graph import Operand, Tensor, TensorLike
from slimlite.ops import array, convert_to_tensor, math, nn
from slimlite.ops.base import either
from slimlite.training.losses.weighting import as_floats, check_same_shape

__all__ = ["absolute", "cosine", "example_axes", "hinge", "log", "sigmoid", "softmax", "squared"]


def absolute(predictions: TensorLike, labels: TensorLike) -> Tensor:
    """The distance of each prediction from its label."""
    return math.abs(math.subtract(*as_floats(predictions, labels)))


def squared(predictions: TensorLike, labels: TensorLike) -> Tensor:
    """The square of that distance."""
    return math.squared_difference(*as_floats(predictions, labels))


def log(predictions: TensorLike, labels: TensorLike, epsilon: float) -> Tensor:
    """The cross-entropy of probabilities."""
    p, y = as_floats(predictions, labels)
    return -(y * math.log(p + epsilon)) - (1.0 - y) * math.log(1.0 - p + epsilon)


def hinge(logits: TensorLike, labels: TensorLike) -> Tensor:
    """How far each logit is from a margin of 1 on the side of its label, 0 or 1."""
    logits, labels = as_floats(logits, labels)
    return nn.relu(1.0 - (2.0 * labels - 1.0) * logits)


def cosine(
    predictions: TensorLike, labels: TensorLike, axis: int | None, dim: int | None, keepdims: bool
) -> Tensor:
    """One minus the dot product of unit vectors."""
    axis = either(axis, dim, "axis", "dim")
    if axis is None:
        raise ValueError("You must specify 'axis': the one along which the vectors lie.")
    product = math.multiply(*as_floats(predictions, labels))
    return 1.0 - math.reduce_sum(product, axis, keepdims)


def _targets(
    logits: TensorLike, labels: TensorLike, smoothing: TensorLike, binary: bool
) -> tuple[Tensor, Tensor]:
    if logits is None or labels is None:
        raise ValueError("The logits and the labels must not be None.")
    logits = convert_to_tensor(logits)
    if not logits.dtype.is_floating:
        raise TypeError(
            f"The logits ({logits.name}) are {logits.dtype}, not floats. Are the arguments "
            "swapped? slim.losses takes the logits first, and tf.losses the labels."
        )
    labels = array.cast(labels, logits.dtype)
    check_same_shape(logits, labels)
    if isinstance(smoothing, Operand) or smoothing > 0:
        classes = 2.0 if binary else array.cast(array.shape(labels)[-1], logits.dtype)
        labels = labels * (1.0 - smoothing) + smoothing / classes
    return logits, labels


def sigmoid(logits: TensorLike, labels: TensorLike, smoothing: TensorLike) -> Tensor:
    """The cross-entropy of each logit, with labels moved towards one half."""
    logits, labels = _targets(logits, labels, smoothing, binary=True)
    return nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")


def softmax(logits: TensorLike, labels: TensorLike, smoothing: TensorLike) -> Tensor:
    """The cross-entropy of each row of logits, with labels moved towards equal shares."""
    logits, labels = _targets(logits, labels, smoothing, binary=False)
    return nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")


def example_axes(values: Tensor) -> list[int]:
    """All axes but the first."""
    if values.sizes is None:
        raise ValueError(f"The rank of {values.name} must be known: give the inputs a shape.")
    return list(range(1, len(values.sizes)))
