"""Running sums and products."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, normalize_axis
from slimlite.ops.arithmetic import elementwise, special
from slimlite.ops.arrays import selection
from slimlite.ops.base import Op, static_ints
from slimlite.ops.core import sources

__all__ = ["cumprod", "cumsum"]


class Cumsum(Op):
    axis: int
    exclusive: bool
    reverse: bool
    accepts = "fiuc"
    combine = staticmethod(np.add)

    def shape(self, x: Spec) -> Sizes:
        if x.sizes is not None:
            normalize_axis(self.axis, len(x.sizes))
        return x.sizes

    def compute(self, x: Array) -> Any:
        combine: Any = self.combine
        order = slice(None, None, -1 if self.reverse else 1)
        rows = combine.accumulate(np.moveaxis(x, self.axis, 0)[order], 0, x.dtype)
        if self.exclusive:
            rows = np.concatenate([np.full_like(rows[:1], combine.identity), rows[:-1]])
        return np.moveaxis(rows[order], 0, self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [Cumsum(self.axis, self.exclusive, not self.reverse)(dy)]


class Cumprod(Cumsum):
    combine = staticmethod(np.multiply)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        # Only the first zero has a gradient: that of the products with a one in its place.
        (x,), (y,) = op.inputs, op.outputs
        is_zero = elementwise.equal(x, 0)
        zeros_before = Cumsum(self.axis, True, self.reverse)(sources.cast(is_zero, "int32"))
        first_zero = is_zero & elementwise.equal(zeros_before, 0)
        (at_zero,) = super().gradient(op, dy * self(selection.where_v2(first_zero, 1, x)))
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
    return Cumsum(static_ints(axis, "axis")[0], bool(exclusive), bool(reverse))(x, name=name)


def cumprod(
    x: TensorLike,
    axis: TensorLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The running product along an axis. An `exclusive` one leaves out each element itself."""
    return Cumprod(static_ints(axis, "axis")[0], bool(exclusive), bool(reverse))(x, name=name)
