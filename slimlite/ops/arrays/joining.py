"""Ops that join tensors into one, and cut one into several."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Dims, Size, Sizes, compatible, merge, normalize_axis, show
from slimlite.graph.sizes import with_rank as ranked
from slimlite.ops.arrays import filling
from slimlite.ops.base import (
    Op,
    as_ints,
    convert_to_tensor,
    declare,
    known_axis,
    known_entries,
    static_ints,
)
from slimlite.ops.core import sources

__all__ = [
    "ConcatV2",
    "Pack",
    "Split",
    "SplitV",
    "Unpack",
    "concat",
    "or_zeros",
    "parallel_stack",
    "split",
    "stack",
    "unstack",
]


def _resized(sizes: Dims, axis: int, size: Size) -> Dims:
    axis = normalize_axis(axis, len(sizes))
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def or_zeros(op: Operation, gradients: Sequence[Tensor | None]) -> list[Tensor]:
    """The gradients of an op's outputs, with zeros for those that were not used."""
    return [filling.zeros_like(y) if dy is None else dy for y, dy in zip(op.outputs, gradients)]


def _open(sizes: Sizes) -> Sizes:
    """What is known of a shape once an unknown axis has changed its size."""
    return None if sizes is None else (None,) * len(sizes)


@declare("ConcatV2(values: N*T, axis: Tidx; Tidx=int32) -> output: T")
class ConcatV2(Op):
    signature = "T*I"
    moves = True

    def shape(self, *inputs: Spec) -> Sizes:
        parts, axis = inputs[:-1], known_axis(inputs[-1])
        known = [part.sizes for part in parts if part.sizes is not None]
        if not known or axis is None:
            return functools.reduce(merge, map(_open, known), None)
        common = _resized(known[0], axis, None)
        for sizes in known:
            if len(sizes) != len(common) or not compatible(common, _resized(sizes, axis, None)):
                raise ValueError(
                    f"shapes {show(known[0])} and {show(sizes)} must be equal except along axis "
                    f"{axis}."
                )
            common = merge(common, _resized(sizes, axis, None)) or ()
        lengths = [None if part.sizes is None else part.sizes[axis] for part in parts]
        return _resized(common, axis, None if None in lengths else sum(filter(None, lengths)))

    def entries_as_vector(self, *inputs: Tensor) -> Sizes:
        if any(isinstance(x.op.definition, ConcatV2) for x in inputs):
            return None
        pieces = [known_entries(part) for part in inputs[:-1]]
        return None if None in pieces else tuple(n for each in pieces for n in each or ())

    def compute(self, *inputs: Array) -> Array:
        return np.concatenate(inputs[:-1], inputs[-1].item())

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        axis = sources.static_or_fed(op.inputs[-1])
        return split(dy, [sources.size_along(x, axis) for x in op.inputs[:-1]], axis)


def concat(values: TensorLike, axis: TensorLike, name: str | None = "concat") -> Tensor:
    """Join tensors along an axis that they have."""
    if isinstance(values, int):
        raise TypeError("concat takes the tensors first and the axis second: concat(values, axis).")
    parts = values if isinstance(values, list | tuple) else [values]
    if not parts:
        raise ValueError("concat needs at least one tensor.")
    if len(parts) == 1:
        return sources.identity(parts[0], name=name or "concat")
    return ConcatV2()(*parts, as_ints(axis, "axis"), name=name or "concat")


@declare("Pack(values: N*T; axis=0) -> output: T")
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

    def entries_as_vector(self, *parts: Tensor) -> Sizes:
        return (None,) * len(parts)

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
    num: int
    several = True
    moves = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[self.signature.index("T")]] * self.num


@declare("Unpack(value: T; axis=0) -> output: num*T")
class Unpack(_Cutting):
    axis: int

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
    return Unpack(int(num), axis).build(x, name=name or "unstack").outputs


def _pieces(sizes: Sizes, axis: Spec, num: int, lengths: Callable[[Size], Dims]) -> list[Sizes]:
    """The shapes of `num` pieces, whose `lengths` follow from the size of the axis."""
    known = known_axis(axis)
    if sizes is None or known is None:
        return [_open(sizes)] * num
    total = sizes[normalize_axis(known, len(sizes))]
    return [_resized(sizes, known, length) for length in lengths(total)]


@declare("Split(split_dim: int32, value: T; num_split as num) -> output: num_split*T")
class Split(_Cutting):
    signature = "IT"

    def _lengths(self, total: Size) -> Dims:
        if total is not None and total % self.num:
            raise ValueError(
                f"Dimension size must be evenly divisible by {self.num} but is {total}."
            )
        return (None if total is None else total // self.num,) * self.num

    def shape(self, axis: Spec, x: Spec) -> list[Sizes]:
        return _pieces(x.sizes, axis, self.num, self._lengths)

    def compute(self, axis: Array, x: Array) -> list[Array]:
        return np.split(x, self.num, axis.item())

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor | None]:
        return [None, concat(or_zeros(op, gradients), op.inputs[0])]


@declare(
    "SplitV(value: T, size_splits: Tlen, split_dim: int32; num_split as num, Tlen=int64)"
    " -> output: num_split*T"
)
class SplitV(_Cutting):
    signature = "TII"

    @staticmethod
    def _lengths(given: Dims, total: Size) -> Dims:
        rest = None
        if total is not None and None not in given:
            rest = total - sum(size or 0 for size in given if size != -1)
            negative = [size for size in given if (size or 0) < 0]
            if rest < 0 or negative not in ([], [-1]) or (rest and not negative):
                raise ValueError(f"sizes {show(given)} do not add up to the axis's size, {total}.")
        return tuple(rest if size == -1 else size for size in given)

    def shape(self, x: Spec, lengths: Spec, axis: Spec) -> list[Sizes]:
        given = ranked(known_entries(lengths), self.num)
        return _pieces(x.sizes, axis, self.num, functools.partial(self._lengths, given))

    def compute(self, x: Array, lengths: Array, axis: Array) -> list[Array]:
        found = self._lengths(tuple(lengths.tolist()), x.shape[axis.item()])
        return np.split(x, np.array(found[:-1], int).cumsum(), axis.item())

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        return [concat(or_zeros(op, gradients), op.inputs[2])]


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """Cut along an axis, into a number of equal parts or into parts of given sizes."""
    axis = as_ints(axis, "axis")
    with name_scope(name, "split", [value, num_or_size_splits]) as scope:
        sizes = convert_to_tensor(num_or_size_splits, dtype_hint="int32")
        if sizes.sizes == ():
            (parts,) = static_ints(sizes, "num_or_size_splits")
            if parts < 1 or num not in (None, parts):
                raise ValueError(f"Cannot split into {parts} parts with num={num}.")
            return Split(parts).build(axis, value, name=scope).outputs
        num = num or sizes.shape.num_elements()
        if num is None:
            raise ValueError(f"Cannot infer num from shape {show(sizes.sizes)}. Pass num to split.")
        return SplitV(num).build(value, sizes, axis, name=scope).outputs


def parallel_stack(values: TensorLike, name: str | None = "parallel_stack") -> Tensor:
    """`stack` along axis 0."""
    return stack(values, name=name)
