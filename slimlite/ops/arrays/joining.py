"""Ops that join tensors into one, and cut one into several."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Dims, Size, Sizes, compatible, merge, normalize_axis, show
from slimlite.graph.sizes import with_rank as ranked
from slimlite.ops.arrays import filling
from slimlite.ops.base import Op, convert_to_tensor, known_entries, static_ints
from slimlite.ops.core import sources

__all__ = ["concat", "or_zeros", "parallel_stack", "split", "stack", "unstack"]


def _resized(sizes: Dims, axis: int, size: Size) -> Dims:
    axis = normalize_axis(axis, len(sizes))
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def or_zeros(op: Operation, gradients: Sequence[Tensor | None]) -> list[Tensor]:
    """The gradients of an op's outputs, with zeros for those that were not used."""
    return [filling.zeros_like(y) if dy is None else dy for y, dy in zip(op.outputs, gradients)]


class ConcatV2(Op):
    axis: int
    moves = True

    def shape(self, *parts: Spec) -> Sizes:
        known = [part.sizes for part in parts if part.sizes is not None]
        if not known:
            return None
        common = _resized(known[0], self.axis, None)
        for sizes in known:
            if len(sizes) != len(common) or not compatible(
                common, _resized(sizes, self.axis, None)
            ):
                raise ValueError(
                    f"shapes {show(known[0])} and {show(sizes)} must be equal except along axis "
                    f"{self.axis}."
                )
            common = merge(common, _resized(sizes, self.axis, None)) or ()
        lengths = [None if part.sizes is None else part.sizes[self.axis] for part in parts]
        return _resized(common, self.axis, None if None in lengths else sum(filter(None, lengths)))

    def compute(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return split(dy, [sources.size_along(x, self.axis) for x in op.inputs], self.axis)


def concat(values: TensorLike, axis: TensorLike, name: str | None = "concat") -> Tensor:
    """Join tensors along an axis that they have."""
    if isinstance(values, int):
        raise TypeError("concat takes the tensors first and the axis second: concat(values, axis).")
    parts = values if isinstance(values, list | tuple) else [values]
    if not parts:
        raise ValueError("concat needs at least one tensor.")
    if len(parts) == 1:
        return sources.identity(parts[0], name=name or "concat")
    return ConcatV2(*static_ints(axis, "axis"))(*parts, name=name or "concat")


class Pack(Op):
    axis: int
    moves = True

    def shape(self, *parts: Spec) -> Sizes:
        sizes = functools.reduce(merge, (part.sizes for part in parts))
        if sizes is None:
            return None
        axis = normalize_axis(self.axis, len(sizes) + 1)
        return (*sizes[:axis], len(parts), *sizes[axis:])

    def known_output(self, *parts: Tensor) -> Array | None:
        # A part of unknown rank must be like the others: a size in `[1, height, width, 3]`, or a
        # pair in `[[0, 0], [top, bottom]]`.
        shapes = {part.sizes for part in parts}
        if not parts[0].dtype.is_integer or shapes not in ({(), None}, {(2,), None}):
            return None
        blank = np.full(() if () in shapes else 2, None)
        known = (blank if part.known is None else part.known.astype(object) for part in parts)
        return np.stack(list(known), self.axis)

    def compute(self, *parts: Array) -> Array:
        return np.stack(parts, self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return unstack(dy, len(op.inputs), self.axis)


def stack(values: TensorLike, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Join tensors of one shape along a new axis."""
    if axis == 0 and not (isinstance(values, list | tuple) and values):
        return convert_to_tensor(values, name=name)
    return Pack(*static_ints(axis, "axis"))(*values, name=name or "stack")


class _Cutting(Op):
    axis: int
    num: int
    several = True
    moves = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * self.num


class Unpack(_Cutting):
    def shape(self, x: Spec) -> list[Sizes]:
        if x.sizes is None:
            return [None] * self.num
        axis = normalize_axis(self.axis, len(x.sizes))
        if x.sizes[axis] not in (None, self.num):
            raise ValueError(f"axis {self.axis} has size {x.sizes[axis]}, not {self.num}.")
        return [x.sizes[:axis] + x.sizes[axis + 1 :]] * self.num

    def compute(self, x: Array) -> list[Any]:
        return list(np.moveaxis(x, self.axis, 0))

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        return [stack(or_zeros(op, gradients), self.axis)]


def unstack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """The slices along an axis, whose size must be static or given as `num`."""
    x = convert_to_tensor(value)
    if num is None and x.sizes is not None:
        num = x.sizes[normalize_axis(axis, len(x.sizes))]
    if num is None:
        raise ValueError(f"Cannot infer num from shape {show(x.sizes)}. Pass num to unstack.")
    return Unpack(axis, int(num)).build(x, name=name or "unstack").outputs


class Split(_Cutting):
    def _lengths(self, total: Size) -> Dims:
        if total is not None and total % self.num:
            raise ValueError(f"axis {self.axis} has size {total}, not a multiple of {self.num}.")
        return (None if total is None else total // self.num,) * self.num

    def shape(self, x: Spec, *lengths: Spec) -> list[Sizes]:
        if x.sizes is None:
            return [None] * self.num
        total = x.sizes[normalize_axis(self.axis, len(x.sizes))]
        found = self._lengths(total, *(ranked(known_entries(each), self.num) for each in lengths))
        return [_resized(x.sizes, self.axis, length) for length in found]

    def compute(self, x: Array, *lengths: Array) -> list[Array]:
        found: Any = self._lengths(x.shape[self.axis], *(tuple(each.tolist()) for each in lengths))
        return np.split(x, np.cumsum(found[:-1], dtype=int), self.axis)

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        return [concat(or_zeros(op, gradients), self.axis)]


class SplitV(Split):
    signature = "TI"

    def _lengths(self, total: Size, given: Dims = ()) -> Dims:
        rest = None
        if total is not None and None not in given:
            rest = total - sum(size or 0 for size in given if size != -1)
            negative = [size for size in given if (size or 0) < 0]
            if rest < 0 or negative not in ([], [-1]) or (rest and not negative):
                raise ValueError(f"sizes {show(given)} do not add up to the axis's size, {total}.")
        return tuple(rest if size == -1 else size for size in given)


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """Cut along an axis, into a number of equal parts or into parts of given sizes."""
    (position,) = static_ints(axis, "axis")
    with name_scope(name, "split", [value, num_or_size_splits]) as scope:
        sizes = convert_to_tensor(num_or_size_splits, dtype_hint="int32")
        if sizes.sizes == ():
            (parts,) = static_ints(sizes, "num_or_size_splits")
            if parts < 1 or num not in (None, parts):
                raise ValueError(f"Cannot split into {parts} parts with num={num}.")
            return Split(position, parts).build(value, name=scope).outputs
        num = num or sizes.shape.num_elements()
        if num is None:
            raise ValueError(f"Cannot infer num from shape {show(sizes.sizes)}. Pass num to split.")
        return SplitV(position, num).build(value, sizes, name=scope).outputs


def parallel_stack(values: TensorLike, name: str | None = "parallel_stack") -> Tensor:
    """`stack` along axis 0."""
    return stack(values, name=name)
