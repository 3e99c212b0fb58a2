"""Evenly spaced values, coordinate grids and masks."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DTypeLike, Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, with_rank
from slimlite.ops.arithmetic import cumulative, elementwise, reductions
from slimlite.ops.arrays import filling, joining, reshaping
from slimlite.ops.base import Op, convert_to_tensor, convert_together, declare, known_entries
from slimlite.ops.core import sources
from slimlite.ops.flow import checks, dependencies

__all__ = ["eye", "linspace", "meshgrid", "sequence_mask", "unravel_index"]


@declare("LinSpace(start: T, stop: T, num: Tidx; Tidx=int32) -> output: T")
class LinSpace(Op):
    signature = "TTI"
    accepts = "f"

    def shape(self, start: Spec, stop: Spec, num: Spec) -> Sizes:
        for each in (start, stop, num):
            with_rank(each.sizes, 0, "each of start, stop and num")
        if known_entries(num) != (None,) and num.known is not None and num.known < 1:
            raise ValueError(f"num must be positive, not {num.known}.")
        return known_entries(num) or (None,)

    def compute(self, start: Array, stop: Array, num: Array) -> Any:
        step = (stop - start) / start.dtype.type(max(num.item() - 1, 1))
        values = start + step * np.arange(num.item(), dtype=start.dtype)
        values[-1] = stop if num > 1 else start
        return values

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


def linspace(
    start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None
) -> Tensor:
    """`num` evenly spaced floats from `start` to `stop`, both included."""
    return LinSpace()(start, stop, num, name=name)


def meshgrid(
    *args: TensorLike, indexing: str = "xy", name: str | None = "meshgrid"
) -> list[Tensor]:
    """Coordinate grids from vectors. "xy" indexing swaps the first two axes, and "ij" does not."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}.")
    with name_scope(name, "meshgrid", args):
        axes = list(range(len(args)))
        if indexing == "xy":
            axes[:2] = axes[1::-1]
        lines = [
            reshaping.reshape(x, [-1 if each == axis else 1 for each in range(len(args))])
            for x, axis in zip(args, axes)
        ]
        sizes = [sources.size_along(lines[index], axis) for axis, index in enumerate(axes)]
        return [filling.broadcast_to(line, sizes, name="mul") for line in lines]


def eye(
    num_rows: TensorLike,
    num_columns: TensorLike = None,
    batch_shape: TensorLike = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a batch of them."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        columns = num_rows if num_columns is None else num_columns
        matrix = filling.one_hot(filling.range_(num_rows, dtype="int32"), columns, dtype=dtype)
        if batch_shape is None:
            return matrix
        sizes = joining.concat([sources.to_int32(batch_shape), sources.shape(matrix)], 0)
        return filling.broadcast_to(matrix, sizes)


def sequence_mask(
    lengths: TensorLike,
    maxlen: TensorLike = None,
    dtype: DTypeLike = "bool",
    name: str | None = None,
) -> Tensor:
    """Add an axis of `maxlen` entries, of which the first `lengths` are true."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            maxlen = elementwise.maximum(reductions.reduce_max(lengths), 0)
        places = filling.range_(maxlen)
        return sources.cast(places < sources.cast(lengths, places.dtype)[..., None], dtype)


@declare("UnravelIndex(indices: Tidx, dims: Tidx; Tidx=int32) -> output: Tidx")
def unravel_index(indices: TensorLike, dims: TensorLike, name: str | None = None) -> Tensor:
    """The coordinates of flat indices in an array of shape `dims`, with a row for each axis."""
    with name_scope(name, "UnravelIndex", [indices, dims]) as scope:
        indices, dims = convert_together([indices, dims])
        inside = (
            checks.assert_non_negative(indices),
            checks.assert_less(indices, reductions.reduce_prod(dims), message="Out of bounds."),
        )
        indices = dependencies.with_dependencies(inside, indices)
        column = joining.concat([[-1], filling.ones_like(sources.shape(indices))], 0)
        steps = reshaping.reshape(cumulative.cumprod(dims, exclusive=True, reverse=True), column)
        return elementwise.floormod(indices // steps, reshaping.reshape(dims, column), name=scope)
