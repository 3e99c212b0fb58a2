"""Ops that make regular tensors: filled, counted, one-hot or broadcast."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    DTypeLike,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    TensorShape,
    as_dtype,
    as_sizes,
    dtypes,
    name_scope,
)
from slimlite.graph.sizes import Sizes, broadcast, compatible, defined, normalize_axis, show
from slimlite.graph.sizes import with_rank as ranked
from slimlite.ops.arithmetic import reductions
from slimlite.ops.arrays import reshaping
from slimlite.ops.base import (
    Op,
    constant,
    convert_to_tensor,
    convert_together,
    declare,
    known_entries,
    known_shape,
)
from slimlite.ops.core import sources

__all__ = [
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "fill",
    "one_hot",
    "ones",
    "ones_like",
    "range_",
    "unbroadcast",
    "zeros",
    "zeros_like",
]


@declare("Fill(dims: index_type, value: T; index_type=int32) -> output: T")
class Fill(Op):
    signature = "IT"

    def shape(self, dims: Spec, value: Spec) -> Sizes:
        ranked(value.sizes, 0, "the value")
        return known_shape(dims)

    def compute(self, dims: Array, value: Array) -> Array:
        return np.full(dims.ravel(), value)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        return [None, reductions.reduce_sum(dy)]


def fill(dims: TensorLike, value: TensorLike, name: str | None = None) -> Tensor:
    """A tensor of shape `dims` with `value` everywhere."""
    if isinstance(dims, Tensor) and dims.sizes == ():
        dims = reshaping.reshape(dims, [1])  # TensorFlow's op takes only a vector.
    elif isinstance(dims, int | np.integer):
        dims = [dims]
    return Fill()(dims, value, name=name)


def _filled(shape: TensorLike, number: int, dtype: DTypeLike, name: str) -> Tensor:
    value = "" if as_dtype(dtype) is dtypes.string and not number else number
    with name_scope(name, values=[shape]) as scope:
        return fill(shape, constant(value, dtype), name=scope)


def zeros(shape: TensorLike, dtype: DTypeLike = "float32", name: str | None = None) -> Tensor:
    """A tensor of zeros."""
    return _filled(shape, 0, dtype, name or "zeros")


def ones(shape: TensorLike, dtype: DTypeLike = "float32", name: str | None = None) -> Tensor:
    """A tensor of ones."""
    return _filled(shape, 1, dtype, name or "ones")


def _like(x: TensorLike, number: int, dtype: DTypeLike | None, name: str, static: bool) -> Tensor:
    with name_scope(name, values=[x]) as scope:
        x = convert_to_tensor(x)
        sizes = defined(x.sizes) if static else None
        return _filled(
            sources.shape(x) if sizes is None else sizes, number, dtype or x.dtype, scope
        )


def zeros_like(
    tensor: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    optimize: bool = True,
) -> Tensor:
    """Zeros in the shape of `tensor`. With `optimize`, a static shape saves computing it."""
    return _like(tensor, 0, dtype, name or "zeros_like", optimize)


@declare("OnesLike(x: T) -> y: T")
def ones_like(
    tensor: TensorLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    optimize: bool = True,
) -> Tensor:
    """Ones in the shape of `tensor`. With `optimize`, a static shape saves computing it."""
    return _like(tensor, 1, dtype, name or "ones_like", optimize)


@declare("Range(start: Tidx, limit: Tidx, delta: Tidx; Tidx=int32) -> output: Tidx")
class Range(Op):
    accepts = "fiu"

    def shape(self, *bounds: Spec) -> Sizes:
        for bound in bounds:
            ranked(bound.sizes, 0, "each of start, limit and delta")
        start, limit, delta = (None if each.known is None else each.known.item() for each in bounds)
        if start is None or limit is None or delta is None:
            return (None,)
        if delta == 0 or (limit - start) * delta < 0:
            raise ValueError(f"steps of {delta} never get from {start} to {limit}.")
        return (self._length(*(each.known for each in bounds)),)

    @staticmethod
    def _length(start: Any, limit: Any, delta: Any) -> int:
        return int(np.ceil((limit - start) / delta))

    def compute(self, start: Array, limit: Array, delta: Array) -> Any:
        return start + delta * np.arange(self._length(start, limit, delta), dtype=start.dtype)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


def range_(
    start: TensorLike,
    limit: TensorLike = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = "range",
) -> Tensor:
    """Numbers from `start` up to but not including `limit`, like Python's `range`."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "range", [start, limit, delta]) as scope:
        bounds = [convert_to_tensor(each, dtype_hint=dtype) for each in (start, limit, delta)]
        widest = max((each.dtype for each in bounds), key=lambda t: (t.is_floating, t.size))
        return Range()(*(sources.cast(each, dtype or widest) for each in bounds), name=scope)


@declare(
    "OneHot(indices: TI, depth: int32, on_value: T, off_value: T; axis=-1, TI=int64) -> output: T"
)
class OneHot(Op):
    axis: int
    signature = "IITT"

    def shape(self, indices: Spec, depth: Spec, on: Spec, off: Spec) -> Sizes:
        ranked(depth.sizes, 0, "the depth")
        if indices.sizes is None:
            return None
        axis = normalize_axis(self.axis, len(indices.sizes) + 1)
        return indices.sizes[:axis] + ranked(known_shape(depth), 1) + indices.sizes[axis:]

    def compute(self, indices: Array, depth: Array, on: Array, off: Array) -> Array:
        hot = indices[..., None] == np.arange(depth.item())
        return np.moveaxis(np.where(hot, on, off), -1, self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike = None,
    off_value: TensorLike = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Add an axis of `depth` entries, "on" at each index. An index out of range turns none on."""
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        given = [value for value in (on_value, off_value) if value is not None]
        dtype = dtype or (convert_together(given)[0].dtype if given else dtypes.float32)
        values = [1 if on_value is None else on_value, 0 if off_value is None else off_value]
        op = OneHot(-1 if axis is None else axis)
        return op(indices, depth, *convert_together(values, dtype), name=scope)


@declare("BroadcastTo(input: T, shape: Tidx; Tidx=int32) -> output: T")
class BroadcastTo(Op):
    signature = "TI"

    def shape(self, x: Spec, shape: Spec) -> Sizes:
        sizes = known_shape(shape)
        if not compatible(broadcast([x.sizes, sizes]), sizes):
            raise ValueError(f"{show(x.sizes)} cannot be broadcast to {show(sizes)}.")
        return sizes

    def compute(self, x: Array, shape: Array) -> Array:
        return np.broadcast_to(x, shape.ravel().tolist())

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [unbroadcast(dy, op.inputs[0])]


def broadcast_to(input: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """Repeat `input` to a shape, by NumPy's rules."""
    return BroadcastTo()(input, shape, name=name)


class SumToShape(Op):
    """Undoes broadcasting, by summing over the axes that it would add or stretch."""

    signature = "TI"
    keeps_inputs = False

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        x, shape = inputs
        axes, _ = BroadcastGradientArgs().build(shape, sources.shape(x, None, shape.dtype)).outputs
        return [reshaping.reshape(reductions.reduce_sum(x, axes), shape)]

    def shape(self, x: Spec, shape: Spec) -> Sizes:
        return known_entries(shape)

    def compute(self, x: Array, shape: Array) -> Array:
        sizes = shape.tolist()
        padded = [1] * (x.ndim - len(sizes)) + sizes
        axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
        return (reductions.total(x, axes) if axes else x).reshape(sizes)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [broadcast_to(dy, sources.shape(op.inputs[0]))]


def unbroadcast(gradient: Tensor, x: Tensor) -> Tensor:
    """Sum the gradient of a broadcast `x` back to the shape of `x`."""
    if defined(x.sizes) is not None and gradient.sizes == x.sizes:
        return gradient
    return SumToShape()(gradient, sources.shape(x))


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The static shape that two static shapes broadcast to."""
    return TensorShape(broadcast([as_sizes(shape_x), as_sizes(shape_y)]))


@declare("BroadcastArgs(s0: T, s1: T; T=int32) -> r0: T")
class BroadcastArgs(Op):
    accepts = "i"

    def shape(self, *shapes: Spec) -> Sizes:
        lengths = defined(tuple(ranked(each.sizes, 1, "a shape")[0] for each in shapes))
        return (None if lengths is None else max(lengths),)

    def compute(self, x: Array, y: Array) -> Any:
        return np.broadcast_shapes(tuple(x), tuple(y))


@declare("BroadcastGradientArgs(s0: T, s1: T; T=int32) -> r0: T, r1: T")
class BroadcastGradientArgs(Op):
    """For each of two shapes, the axes of their broadcast along which it has size 1."""

    accepts = "i"
    several = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return inputs

    def shape(self, *shapes: Spec) -> list[Sizes]:
        if any(each.known is None or each.known.dtype == object for each in shapes):
            return [(None,), (None,)]
        return [axes.shape for axes in self.compute(*(np.asarray(x.known) for x in shapes))]

    def compute(self, *shapes: Array) -> list[Array]:
        rank = len(np.broadcast_shapes(*map(tuple, shapes)))
        padded = (np.pad(each, (rank - len(each), 0), constant_values=1) for each in shapes)
        return [np.flatnonzero(each == 1) for each in padded]


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Tensor:
    """The shape that two shapes, given as vectors, broadcast to."""
    return BroadcastArgs()(shape_x, shape_y)
