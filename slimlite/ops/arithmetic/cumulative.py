"""Running sums and products."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, normalize_axis
from slimlite.ops.arithmetic import elementwise, special
from slimlite.ops.arrays import selection
from slimlite.ops.base import Op, as_ints, declare, known_axis
from slimlite.ops.core import sources

__all__ = ["Cumprod", "Cumsum", "cumprod", "cumsum"]


@declare("Cumsum(x: T, axis: Tidx; exclusive=False, reverse=False, Tidx=int32) -> out: T")
class Cumsum(Op):
    exclusive: bool
    reverse: bool
    signature = "TI"
    accepts = "fiuc"
    combine = staticmethod(np.add)

    def shape(self, x: Spec, axis: Spec) -> Sizes:
        known = known_axis(axis)
        if x.sizes is not None and known is not None:
            normalize_axis(known, len(x.sizes))
        return x.sizes

    def compute(self, x: Array, axis: Array) -> Array:
        combine: Any = self.combine
        order = slice(None, None, -1 if self.reverse else 1)
        rows = combine.accumulate(np.moveaxis(x, axis.item(), 0)[order], 0, x.dtype)
        if self.exclusive:
            rows = np.concatenate([np.full_like(rows[:1], combine.identity), rows[:-1]])
        return np.moveaxis(np.asarray(rows)[order], 0, axis.item())

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [Cumsum(self.exclusive, not self.reverse)(dy, op.inputs[1])]


@declare("Cumprod(x: T, axis: Tidx; exclusive=False, reverse=False, Tidx=int32) -> out: T")
class Cumprod(Cumsum):
    combine = staticmethod(np.multiply)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        # Only the first zero has a gradient: that of the products with a one in its place.
        (x, axis), (y,) = op.inputs, op.outputs
        is_zero = elementwise.equal(x, 0)
        zeros_before = Cumsum(True, self.reverse)(sources.cast(is_zero, "int32"), axis)
        first_zero = is_zero & elementwise.equal(zeros_before, 0)
        (at_zero,) = super().gradient(op, dy * self(selection.where_v2(first_zero, 1, x), axis))
        (elsewhere,) = super().gradient(op, dy * y)
        return [selection.where_v2(first_zero, at_zero, special.div_no_nan(elsewhere, x))]


def cumsum(
    x: TensorLike,
    axis: TensorLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The running sum along an axis. An `exclusive` one leaves out each element itself."""
    return Cumsum(bool(exclusive), bool(reverse))(x, as_ints(axis, "axis"), name=name)


def cumprod(
    x: TensorLike,
    axis: TensorLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The running product along an axis. An `exclusive` one leaves out each element itself."""
    return Cumprod(bool(exclusive), bool(reverse))(x, as_ints(axis, "axis"), name=name)
