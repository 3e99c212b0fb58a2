"""Ops that rearrange the elements of one tensor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Dims, Sizes, count, normalize_axis, show, with_rank
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import joining, selection
from slimlite.ops.base import (
    Op,
    as_ints,
    constant_value,
    convert_to_tensor,
    declare,
    either,
    known_axis,
    known_entries,
    known_ints,
    known_shape,
    static_ints,
)
from slimlite.ops.core import sources
from slimlite.ops.core.conversion import holds_tensors

__all__ = [
    "ExpandDims",
    "InvertPermutation",
    "Reshape",
    "ReverseV2",
    "Squeeze",
    "Tile",
    "Transpose",
    "expand_dims",
    "invert_permutation",
    "reshape",
    "reverse",
    "squeeze",
    "swap_with_last",
    "tile",
    "transpose",
]


class _Reshaping(Op):
    """An op that changes the shape alone."""

    moves = True

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [reshape(dy, sources.shape(op.inputs[0]))]


@declare("Reshape(tensor: T, shape: Tshape; Tshape=int32) -> output: T")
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


@declare("ExpandDims(input: T, dim: Tdim; Tdim=int32) -> output: T")
class ExpandDims(_Reshaping):
    signature = "TI"

    def shape(self, x: Spec, dim: Spec) -> Sizes:
        known = known_axis(dim)
        if x.sizes is None or known is None:
            return None if x.sizes is None else (None,) * (len(x.sizes) + 1)
        axis = normalize_axis(known, len(x.sizes) + 1)
        return (*x.sizes[:axis], 1, *x.sizes[axis:])

    def compute(self, x: Array, dim: Array) -> Array:
        return np.expand_dims(x, dim.item())


def expand_dims(
    input: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None
) -> Tensor:
    """Insert an axis of size 1."""
    return ExpandDims()(input, as_ints(either(axis, dim, "axis", "dim"), "axis"), name=name)


@declare("Squeeze(input: T; squeeze_dims: list(int) = []) -> output: T")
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


@declare("Transpose(x: T, perm: Tperm; Tperm=int32) -> y: T")
class Transpose(Op):
    signature = "TI"
    moves = True

    def shape(self, x: Spec, perm: Spec) -> Sizes:
        order = known_entries(perm)
        if order is None:
            return None if x.sizes is None else (None,) * len(x.sizes)
        sizes = with_rank(x.sizes, len(order))
        known = [axis for axis in order if axis is not None]
        if len(set(known)) < len(known) or not all(0 <= axis < len(sizes) for axis in known):
            raise ValueError(f"{show(order)} is not a permutation of the axes.")
        return tuple(None if axis is None else sizes[axis] for axis in order)

    def compute(self, x: Array, perm: Array) -> Array:
        return x.transpose(perm.ravel().tolist())

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        known = constant_value(op.inputs[1])
        return [
            transpose(dy, invert_permutation(op.inputs[1]) if known is None else known.argsort())
        ]


def transpose(
    a: TensorLike, perm: TensorLike = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """Permute the axes; by default, reverse them."""
    if conjugate and convert_to_tensor(a).dtype.is_complex:
        raise ValueError("transpose does not support conjugate=True for complex numbers.")
    with name_scope(name, "transpose", [a, perm]) as scope:
        x = convert_to_tensor(a, name="x")
        if perm is None:
            perm = reductions.every_axis(x)[::-1] if x.sizes is None else range(len(x.sizes))[::-1]
        if not holds_tensors(perm):
            axes = static_ints(perm, "perm")
            perm = [axis + len(axes) if axis < 0 else axis for axis in axes]
        return Transpose()(x, perm, name=scope)


def swap_with_last(x: Tensor, axis: int | Tensor, name: str | None = None) -> Tensor:
    """Exchange an axis with the last one. Doing so twice gives `x` again."""
    if isinstance(axis, int) and x.sizes is not None:
        order = list(range(len(x.sizes)))
        order[normalize_axis(axis, len(order))], order[-1] = order[-1], order[axis]
        return transpose(x, order, name)
    axes = reductions.every_axis(x)
    chosen, last = axes[axis], axes[-1]
    others = selection.where_v2(elementwise.equal(axes, chosen), last, axes)[:-1]
    return transpose(x, joining.concat([others, [chosen]], 0), name)


@declare("InvertPermutation(x: T; T=int32) -> y: T")
class InvertPermutation(Op):
    accepts = "i"

    def shape(self, x: Spec) -> Sizes:
        return with_rank(x.sizes, 1)

    def compute(self, x: Array) -> Array:
        order = np.argsort(x)
        if (x[order] != np.arange(x.size)).any():
            raise ValueError(f"the input must hold each of 0 to {x.size - 1} once.")
        return order


def invert_permutation(x: TensorLike, name: str | None = None) -> Tensor:
    """The permutation that undoes `x`."""
    return InvertPermutation()(x, name=name)


@declare("ReverseV2(tensor: T, axis: Tidx; Tidx=int32) -> output: T")
class ReverseV2(Op):
    signature = "TI"
    moves = True

    def shape(self, x: Spec, axes: Spec) -> Sizes:
        known = known_ints(axes)
        if x.sizes is not None and known is not None:
            if len({normalize_axis(axis, len(x.sizes)) for axis in known}) < len(known):
                raise ValueError(f"the axes {list(known)} name one twice.")
        return x.sizes

    def compute(self, x: Array, axes: Array) -> Array:
        flipped = np.flip(x, tuple(axes.ravel().tolist()))
        if x.ndim < 3 or x.shape[-1] > 4 or flipped.strides[-2] >= 0:
            return flipped
        # NumPy would go through a mirrored picture pixel by pixel, six times slower than this.
        mirrored = np.empty(x.shape, x.dtype)
        for channel in range(x.shape[-1]):
            mirrored[..., channel] = flipped[..., channel]
        return mirrored

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self(dy, op.inputs[1])]


def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    """Reverse the order of elements along some axes."""
    axes = axis if holds_tensors(axis) else static_ints(axis, "axis")
    return ReverseV2()(tensor, axes, name=name)


@declare("Tile(input: T, multiples: Tmultiples; Tmultiples=int32) -> output: T")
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
