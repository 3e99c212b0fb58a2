"""Ops that rearrange the elements of one tensor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Dims, Sizes, count, normalize_axis, show, with_rank
from slimlite.ops.arithmetic import reductions
from slimlite.ops.arrays import joining
from slimlite.ops.base import Op, convert_to_tensor, either, known_entries, known_shape, static_ints
from slimlite.ops.core import sources

__all__ = ["expand_dims", "reshape", "reverse", "squeeze", "tile", "transpose"]


class _Reshaping(Op):
    """An op that changes the shape alone."""

    moves = True

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [reshape(dy, sources.shape(op.inputs[0]))]


class Reshape(_Reshaping):
    signature = "TI"

    def shape(self, x: Spec, shape: Spec) -> Sizes:
        wanted = known_entries(shape)
        return None if wanted is None else self._resolved(x.sizes, wanted)

    @staticmethod
    def _resolved(sizes: Sizes, wanted: Dims) -> Dims:
        elements = count(sizes)
        if elements == 0 and 0 in wanted and wanted.count(-1) == 1 and None not in wanted:
            # An empty batch keeps the size of its items: the empty axes are left out of the count.
            others = tuple(size or 1 for size in wanted)
            found = Reshape._resolved(tuple(size or 1 for size in sizes or ()), others)
            return tuple(size and other for size, other in zip(wanted, found))
        given = [size for size in wanted if size is not None and size != -1]
        if wanted.count(-1) > 1 or min(given, default=0) < 0:
            raise ValueError(f"one size may be -1 and no other negative, but got {show(wanted)}.")
        rest = None
        if elements is not None and None not in wanted:
            rest = elements // max(math.prod(given), 1) if -1 in wanted else 1
            if rest * math.prod(given) != elements:
                raise ValueError(
                    f"Cannot reshape a tensor with {elements} elements to shape {show(wanted)}."
                )
        return tuple(rest if size == -1 else size for size in wanted)

    def compute(self, x: Array, shape: Array) -> Array:
        sizes: Any = tuple(shape.ravel().tolist())
        if not x.size:
            sizes = self._resolved(x.shape, sizes)
        return x.reshape(sizes)


def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """The same elements in another shape, in which one size may be -1 for "the rest"."""
    return Reshape()(tensor, shape, name=name)


class ExpandDims(_Reshaping):
    axis: int

    def shape(self, x: Spec) -> Sizes:
        if x.sizes is None:
            return None
        axis = normalize_axis(self.axis, len(x.sizes) + 1)
        return (*x.sizes[:axis], 1, *x.sizes[axis:])

    def compute(self, x: Array) -> Array:
        return np.expand_dims(x, self.axis)


def expand_dims(
    input: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None
) -> Tensor:
    """Insert an axis of size 1."""
    (position,) = static_ints(either(axis, dim, "axis", "dim"), "axis")
    return ExpandDims(position)(input, name=name)


class Squeeze(_Reshaping):
    squeeze_dims: tuple[int, ...]

    def shape(self, x: Spec) -> Sizes:
        if x.sizes is None or (not self.squeeze_dims and None in x.sizes):
            return None
        if not self.squeeze_dims:
            return tuple(size for size in x.sizes if size != 1)
        axes = {normalize_axis(axis, len(x.sizes)) for axis in self.squeeze_dims}
        for axis in axes:
            if x.sizes[axis] not in (1, None):
                raise ValueError(f"Can not squeeze axis {axis}, whose size is {x.sizes[axis]}.")
        return tuple(size for axis, size in enumerate(x.sizes) if axis not in axes)

    def compute(self, x: Array) -> Array:
        return x.squeeze(self.squeeze_dims or None)


def squeeze(
    input: TensorLike, axis: Any = None, name: str | None = None, squeeze_dims: Any = None
) -> Tensor:
    """Remove the given axes of size 1, or all of them."""
    axis = either(axis, squeeze_dims, "axis", "squeeze_dims")
    return Squeeze(() if axis is None else static_ints(axis, "axis"))(input, name=name)


class Transpose(Op):
    perm: tuple[int, ...] | None
    moves = True

    def shape(self, x: Spec) -> Sizes:
        if self.perm is None:
            return None if x.sizes is None else x.sizes[::-1]
        sizes = with_rank(x.sizes, len(self.perm))
        if sorted(self.perm) != list(range(len(sizes))):
            raise ValueError(f"{list(self.perm)} is not a permutation of the axes.")
        return tuple(sizes[axis] for axis in self.perm)

    def compute(self, x: Array) -> Array:
        return x.transpose(self.perm)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [transpose(dy, None if self.perm is None else np.argsort(self.perm))]


def transpose(
    a: TensorLike, perm: TensorLike = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """Permute the axes; by default, reverse them."""
    if conjugate and convert_to_tensor(a).dtype.is_complex:
        raise ValueError("transpose does not support conjugate=True for complex numbers.")
    axes = None if perm is None else static_ints(perm, "perm")
    axes = axes and tuple(axis + len(axes) if axis < 0 else axis for axis in axes)
    return Transpose(axes)(a, name=name or "transpose")


class ReverseV2(Op):
    axis: tuple[int, ...]
    moves = True

    def shape(self, x: Spec) -> Sizes:
        for axis in self.axis if x.sizes is not None else ():
            normalize_axis(axis, len(x.sizes or ()))
        return x.sizes

    def compute(self, x: Array) -> Array:
        return np.flip(x, self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self(dy)]


def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    """Reverse the order of elements along some axes."""
    return ReverseV2(static_ints(axis, "axis"))(tensor, name=name)


class Tile(Op):
    signature = "TI"
    moves = True

    def shape(self, x: Spec, multiples: Spec) -> Sizes:
        times = known_shape(multiples)
        if times is None:
            return None if x.sizes is None else (None,) * len(x.sizes)
        pairs = zip(with_rank(x.sizes, len(times)), times)
        return tuple(None if m is None or n is None else m * n for m, n in pairs)

    def compute(self, x: Array, multiples: Array) -> Array:
        return np.tile(x, multiples)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        x, multiples = op.inputs
        with name_scope("split"):
            pairs = joining.stack([multiples, sources.shape(x, out_type=multiples.dtype)], 1)
            split = reshape(dy, reshape(pairs, [-1]))
        return [reductions.reduce_sum(split, range(0, 2 * len(op.outputs[0].shape), 2))]


def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Tensor:
    """Repeat the whole tensor a number of times along each axis."""
    return Tile()(input, multiples, name=name)
