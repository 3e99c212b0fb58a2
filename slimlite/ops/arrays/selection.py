"""Choosing elements by a condition."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes
from slimlite.graph.sizes import Sizes, broadcast, merge
from slimlite.ops.arrays import filling
from slimlite.ops.base import Op, declare

__all__ = ["where", "where_v2"]


@declare("SelectV2(condition: bool, t: T, e: T) -> output: T")
class SelectV2(Op):
    signature = "BTT"
    broadcasts = True
    views = False

    def shape(self, *inputs: Spec) -> Sizes:
        return broadcast(each.sizes for each in inputs)

    def compute(self, condition: Array, x: Array, y: Array) -> Array:
        if condition.size == 1 and x.shape == y.shape and condition.ndim <= x.ndim:
            return (x if condition.item() else y).copy()
        return np.where(condition, x, y)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        condition = op.inputs[0]
        return [None, self(condition, dy, 0), self(condition, 0, dy)]


@declare("Select(condition: bool, t: T, e: T) -> output: T")
class Select(Op):
    signature = "BTT"
    views = False

    def shape(self, condition: Spec, x: Spec, y: Spec) -> Sizes:
        sizes, rows = merge(x.sizes, y.sizes), condition.sizes
        if rows is None or len(rows) > 1:
            return merge(sizes, rows)
        return sizes and merge(sizes, rows + sizes[len(rows) :])

    def compute(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        condition, zeros = op.inputs[0], filling.zeros_like(dy)
        return [None, self(condition, dy, zeros), self(condition, zeros, dy)]


@declare("Where(input: T; T=bool) -> index: int64")
class Where(Op):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int64

    def shape(self, condition: Spec) -> Sizes:
        return None, None if condition.sizes is None else len(condition.sizes)

    def compute(self, condition: Array) -> Array:
        return np.argwhere(condition)


def _choose(
    op: Op, condition: TensorLike, x: TensorLike, y: TensorLike, name: str | None
) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("where needs both x and y, or neither.")
    return Where()(condition, name=name) if x is None else op(condition, x, y, name=name)


def where(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Tensor:
    """`x` where the condition holds and `y` elsewhere, or without them the indices where it holds.

    `x` and `y` have one shape. The condition has that shape too, or is a vector that picks rows.
    """
    return _choose(Select(), condition, x, y, name)


def where_v2(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Tensor:
    """Like `where`, but with NumPy's broadcasting."""
    return _choose(SelectV2(), condition, x, y, name)
