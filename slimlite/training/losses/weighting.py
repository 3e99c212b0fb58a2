"""What losses and metrics share: lining up labels, predictions and weights."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, compatible, show
from slimlite.ops import array, convert_to_tensor, math
from slimlite.ops.base import Op

__all__ = ["as_floats", "broadcast_weights", "check_same_shape", "fit_rank"]


class BroadcastWeights(Op):
    """Weights in the shape of the values. NumPy's rule would accept weights on the wrong axis."""

    signature = "TA"
    broadcasts = True

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        return [array.broadcast_to(inputs[0], array.shape(inputs[1]))]

    def shape(self, weights: Spec, values: Spec) -> Sizes:
        if weights.sizes and values.sizes is not None:
            pairs = zip(weights.sizes, values.sizes)
            fits = all(a in (1, None, b) or b is None for a, b in pairs)
            if len(weights.sizes) != len(values.sizes) or not fits:
                raise ValueError(
                    "weights can not be broadcast to values. They must be a scalar, or have as "
                    f"many axes as the values, {show(values.sizes)}, each of that size or of 1."
                )
        return values.sizes

    def compute(self, weights: Array, values: Array) -> Array:
        return np.broadcast_to(weights, values.shape)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy]


def broadcast_weights(weights: TensorLike, values: Tensor, dtype: str = "float32") -> Tensor:
    """A weight for each of the values."""
    return BroadcastWeights()(array.cast(weights, dtype), values, name="broadcast_weights")


class FitRank(Op):
    """Drops a last axis of size 1, or adds one if `expand`, to get nearer to another's rank."""

    offset: int
    expand: bool
    signature = "TA"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        x, other = inputs
        rank, sizes = array.rank(x), array.concat([array.shape(x), [1]], 0)
        extra = rank - array.rank(other) - self.offset
        drops = math.equal(extra, 1) & math.equal(sizes[math.maximum(rank - 1, 0)], 1)
        adds = math.equal(extra, -1) & self.expand
        change = array.cast(adds, "int32") - array.cast(drops, "int32")
        return [array.reshape(x, sizes[: rank + change * math.sign(rank)])]

    def shape(self, x: Spec, other: Spec) -> Sizes:
        if not x.sizes:
            return x.sizes
        if other.sizes is None:
            return None
        extra = len(x.sizes) - len(other.sizes) - self.offset
        if extra == 1 and x.sizes[-1] == 1:
            return x.sizes[:-1]
        if extra == 1 and x.sizes[-1] is None:
            return None
        return (*x.sizes, 1) if extra == -1 and self.expand else x.sizes

    def compute(self, x: Array, other: Array) -> Array:
        extra = x.ndim - other.ndim - self.offset
        if x.ndim and extra == 1 and x.shape[-1] == 1:
            return x[..., 0]
        return x[..., None] if x.ndim and extra == -1 and self.expand else x

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [array.reshape(dy, array.shape(op.inputs[0]))]


def fit_rank(x: TensorLike, other: Tensor, offset: int = 0, expand: bool = False) -> Tensor:
    """`x` with the rank of `other` plus `offset`, if only a last axis of size 1 is in the way."""
    tensor = convert_to_tensor(x)
    if tensor.sizes is not None and other.sizes is not None:
        if len(tensor.sizes) == len(other.sizes) + offset or not tensor.sizes:
            return tensor
    return FitRank(offset, expand)(tensor, other)


def check_same_shape(predictions: Tensor, labels: Tensor) -> None:
    """Raise ValueError if their static shapes differ."""
    if not compatible(predictions.sizes, labels.sizes):
        raise ValueError(
            f"Shapes {show(predictions.sizes)} and {show(labels.sizes)} are incompatible: the "
            f"predictions ({predictions.name}) and the labels ({labels.name}) must have one shape. "
            "Class numbers need one_hot_encoding, or a loss whose name begins with sparse."
        )


def as_floats(predictions: TensorLike, labels: TensorLike) -> tuple[Tensor, Tensor]:
    """Predictions and labels of one shape, as float32."""
    for name, value in (("predictions", predictions), ("labels", labels)):
        if value is None:
            raise ValueError(f"{name} must not be None.")
    pair = array.cast(predictions, "float32"), array.cast(labels, "float32")
    check_same_shape(*pair)
    return pair
