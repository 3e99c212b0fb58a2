"""Converters for the ops that make, move, cut and join elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite.export.builder import Unsupported, Value
from slimlite.export.converters.table import converts
from slimlite.ops.arrays.filling import BroadcastTo, Fill, OneHot, Range
from slimlite.ops.arrays.grids import LinSpace
from slimlite.ops.arrays.indexing import GatherV2, Slice, StridedSlice, UnsortedSegmentSum
from slimlite.ops.arrays.joining import ConcatV2, Pack, Split, SplitV, Unpack
from slimlite.ops.arrays.padding import MirrorPad, Pad, PadV2
from slimlite.ops.arrays.reshaping import ExpandDims, Reshape, ReverseV2, Squeeze, Tile, Transpose
from slimlite.ops.arrays.scattering import GatherNd, ScatterNd
from slimlite.ops.arrays.selection import Where
from slimlite.ops.arrays.slices import Densify
from slimlite.ops.core.sources import (
    EnsureShape,
    Identity,
    IdentityN,
    PlaceholderWithDefault,
    Rank,
    Shape,
    Size,
    StopGradient,
)
from slimlite.ops.flow.callbacks import PrintValues
from slimlite.ops.flow.checks import CheckNumerics
from slimlite.ops.stateful.random import RandomStandardNormal, RandomUniform

__all__: list[str] = []

_FAR = int(np.iinfo(np.int64).max)


def _sizes(vector: Value) -> Value:
    """A shape argument as ONNX takes it."""
    wide = vector.cast(np.int64)
    return wide if wide.sizes is not None and wide.rank == 1 else wide.apply("Reshape", [-1])


def _not_half(x: Value) -> Value:
    return x.cast(np.float32) if x.dtype == np.float16 else x


@converts(Identity, StopGradient, PlaceholderWithDefault, EnsureShape, CheckNumerics)
def _identity(op: Any, x: Value) -> Value:
    return x


@converts(PrintValues)
def _printed(op: Any, x: Value, *data: Value) -> Value:
    return x


@converts(IdentityN)
def _identities(op: Any, *inputs: Value) -> list[Value]:
    return list(inputs)


@converts(Shape)
def _shape(op: Any, x: Value) -> Value:
    stored = x.builder.add("Shape", x)
    return stored if x.order is None else stored.apply("Gather", np.argsort(x.order))


@converts(Size)
def _size(op: Any, x: Value) -> Value:
    return x.builder.add("Size", x)


@converts(Rank)
def _rank(op: Any, x: Value) -> Value:
    return x.builder.add("Size", x.builder.add("Shape", x))


@converts(Reshape)
def _reshape(op: Any, x: Value, shape: Value) -> Value:
    # Without allowzero, a size of 0 would mean the input's size.
    may_be_zero = shape.array is None or not shape.array.all()
    return x.arranged().apply("Reshape", _sizes(shape), allowzero=int(may_be_zero))


@converts(ExpandDims)
def _expand_dims(op: Any, x: Value, axis: Value) -> Value:
    return x.arranged().apply("Unsqueeze", axis.numbers("axis"))


@converts(Squeeze)
def _squeeze(op: Any, x: Value) -> Value:
    if not op.squeeze_dims:
        return x.arranged().apply("Squeeze")
    axes = [x.stored(axis) for axis in op.squeeze_dims]
    return x.apply("Squeeze", axes).ordered(x.order_without(op.squeeze_dims))


@converts(Transpose)
def _transpose(op: Any, x: Value, order: Value) -> Value:
    perm = order.numbers("permutation")
    return x.ordered([perm.index(axis) for axis in x.order or range(len(perm))])


@converts(Tile)
def _tile(op: Any, x: Value, multiples: Value) -> Value:
    return x.apply("Tile", x.builder.vector(x.permuted(multiples.entries())))


@converts(ConcatV2)
def _concat(op: Any, *inputs: Value) -> Value:
    (first, *rest), _ = inputs[0].builder.aligned(inputs[:-1])
    return first.apply("Concat", *rest, axis=first.stored(*inputs[-1].numbers("axis")))


@converts(Pack)
def _pack(op: Any, *parts: Value) -> Value:
    expanded = (each.arranged().apply("Unsqueeze", [op.axis]) for each in parts)
    return parts[0].builder.add("Concat", *expanded, axis=op.axis)


def _picked(x: Value, axis: int, index: int | Value) -> Value:
    return x.apply("Gather", index, axis=x.stored(axis)).ordered(x.order_without([axis]))


@converts(Unpack)
def _unpack(op: Any, x: Value) -> list[Value]:
    return [_picked(x, op.axis, index) for index in range(op.num)]


@converts(Split)
def _split(op: Any, along: Value, x: Value) -> list[Value]:
    axis = x.stored(*along.numbers("axis"))
    parts = x.builder.add_several("Split", op.num, x, axis=axis, num_outputs=op.num)
    return [each.ordered(x.order) for each in parts]


@converts(SplitV)
def _split_v(op: Any, x: Value, lengths: Value, along: Value) -> list[Value]:
    (axis,), given = along.numbers("axis"), lengths.cast(np.int64)
    rest = x.size(axis) - given.maximum(0).apply("ReduceSum")
    sizes = x.builder.where(given < 0, rest, given)
    parts = x.builder.add_several("Split", op.num, x, sizes, axis=x.stored(axis))
    return [each.ordered(x.order) for each in parts]


def _sliced(x: Value, cuts: dict[int, slice]) -> Value:
    rows = []
    for axis, cut in cuts.items():
        if isinstance(cut.step, Value):
            raise Unsupported("its step is computed while running")
        step = cut.step or 1
        if cut.start is not None or cut.stop is not None or step != 1:
            start = (0 if step > 0 else -1) if cut.start is None else cut.start
            stop = (_FAR if step > 0 else -_FAR) if cut.stop is None else cut.stop
            if step < 0 and (isinstance(start, Value) or start < -1):
                # ONNX would move a start that lies before the first element onto it.
                before = start + x.size(axis) < 0
                stop = (
                    x.builder.where(before, 0, x.builder.constant(stop))
                    if isinstance(before, Value)
                    else 0
                    if before
                    else stop
                )
            rows.append((start, stop, x.stored(axis), step))
    return x.apply("Slice", *map(x.builder.vector, zip(*rows))) if rows else x


@converts(StridedSlice)
def _strided_slice(op: Any, x: Value, *bounds: Value) -> Value:
    index = list(op.index(*(each.entries() for each in bounds)))
    gap = next(place for place, entry in enumerate(index) if entry is ...)
    before, after = index[:gap], index[gap + 1 :]

    def numbered(entries: list[Any], tail: list[Any]) -> dict[int, Any]:
        """Entries by axis. Those after the ellipsis count from the end, as the rank may be open."""
        return {**dict(enumerate(entries)), **dict(enumerate(tail, -len(tail)))}

    old = numbered(*([e for e in part if e is not None] for part in (before, after)))
    y = _sliced(x, {axis: entry for axis, entry in old.items() if isinstance(entry, slice)})
    for axis in sorted(old, key=abs, reverse=True):
        if not isinstance(old[axis], slice):
            y = _picked(y, axis, old[axis])
    kept = ([e for e in part if e is None or isinstance(e, slice)] for part in (before, after))
    new = [axis for axis, entry in numbered(*kept).items() if entry is None]
    return y.arranged().apply("Unsqueeze", new) if new else y


@converts(Slice)
def _slice(op: Any, x: Value, begin: Value, size: Value) -> Value:
    def stop(start: Any, length: Any) -> Any:
        if isinstance(length, Value):
            return x.builder.where(length < 0, _FAR, start + length)
        return None if length < 0 else start + length

    pairs = enumerate(zip(begin.entries(), size.entries()))
    return _sliced(x, {axis: slice(start, stop(start, n)) for axis, (start, n) in pairs})


@converts(ReverseV2)
def _reverse(op: Any, x: Value, axes: Value) -> Value:
    return _sliced(x, dict.fromkeys(axes.numbers("axes"), slice(None, None, -1)))


@converts(GatherV2)
def _gather(op: Any, x: Value, indices: Value, along: Value) -> Value:
    (axis,) = along.numbers("axis")
    x = x if indices.sizes is not None and indices.rank == 1 else x.arranged()
    return x.apply("Gather", indices.arranged().cast(np.int64), axis=x.stored(axis))


@converts(GatherNd)
def _gather_nd(op: Any, x: Value, indices: Value) -> Value:
    return x.arranged().apply("GatherND", indices.arranged().cast(np.int64))


@converts(Pad, PadV2, MirrorPad)
def _pad(op: Any, x: Value, paddings: Value, *value: Value) -> Value:
    graph, amounts = x.builder, paddings.entries()
    before, after, mode = (
        amounts[::2],
        amounts[1::2],
        op.mode.lower() if type(op) is MirrorPad else "constant",
    )
    if not amounts:
        return x
    if mode != "symmetric":
        return x.apply(
            "Pad", graph.vector(x.permuted(before) + x.permuted(after)), *value, mode=mode
        )
    y = x
    for axis, (low, high) in enumerate(zip(before, after)):
        if (low, high) != (0, 0):
            size = x.size(axis)
            places = graph.add("Range", 0 - low, size + high, 1)
            places = places.maximum(-1 - places)
            y = y.apply("Gather", places.minimum(2 * size - 1 - places), axis=x.stored(axis))
    return y


@converts(Fill)
def _fill(op: Any, dims: Value, value: Value) -> Value:
    return value.apply("Expand", _sizes(dims))


@converts(BroadcastTo)
def _broadcast_to(op: Any, x: Value, shape: Value) -> Value:
    return x.arranged().apply("Expand", _sizes(shape))


@converts(Range)
def _range(op: Any, start: Value, limit: Value, delta: Value) -> Value:
    start, limit, delta = map(_not_half, (start, limit, delta))
    return start.apply("Range", limit, delta)


@converts(LinSpace)
def _linspace(op: Any, start: Value, stop: Value, num: Value) -> Value:
    last = num.cast(start.dtype) - 1
    steps = start.builder.add("Range", 0, num.cast(np.int64), 1).cast(start.dtype)
    values = start + (stop - start) / last.maximum(1) * steps
    return start.builder.where(steps < last.maximum(1), values, stop)


def _scattered(places: Value, updates: Value, shape: Value) -> Value:
    """Zeros of this shape, with the updates added."""
    updates = _not_half(updates.arranged())
    zeros = shape.builder.add("Expand", updates.dtype.type(0), shape)
    return zeros.apply("ScatterND", places, updates, reduction="add")


@converts(ScatterNd)
def _scatter_nd(op: Any, indices: Value, updates: Value, shape: Value) -> Value:
    return _scattered(indices.arranged().cast(np.int64), updates, _sizes(shape))


@converts(UnsortedSegmentSum)
def _segment_sum(op: Any, data: Value, ids: Value, count: Value) -> Value:
    rest = [data.size(axis) for axis in range(ids.rank, data.rank)]
    shape = data.builder.vector([count.cast(np.int64) + 1, *rest])
    # Negative ids are dropped: they go to a last row, which is cut off.
    places = ids.arranged().cast(np.int64).maximum(-1).apply("Unsqueeze", [-1])
    return _scattered(places, data, shape).apply("Slice", [0], [-1])


@converts(Densify)
def _densify(op: Any, rows: Value, indices: Value, *shape: Value) -> Value:
    if not shape:
        raise Unsupported("it has no dense_shape")
    return _scatter_nd(op, indices.apply("Unsqueeze", [-1]), rows, shape[0])


@converts(OneHot)
def _one_hot(op: Any, indices: Value, depth: Value, on: Value, off: Value) -> Value:
    # ONNX's own OneHot counts negative indices from the end; here they give a row of `off`.
    graph = indices.builder
    classes = graph.add("Range", 0, depth.cast(np.int64), 1)
    hot = indices.arranged().cast(np.int64).apply("Unsqueeze", [-1]).equals(classes)
    y = graph.where(hot, on, off)
    if op.axis == -1:
        return y
    axis = op.axis % (indices.rank + 1)
    return y.ordered([*(each for each in range(indices.rank + 1) if each != axis), axis])


@converts(Where)
def _where(op: Any, condition: Value) -> Value:
    return condition.arranged().cast(bool).apply("NonZero").ordered((1, 0))


@converts(RandomUniform, RandomStandardNormal)
def _random(op: Any, shape: Value) -> Value:
    kind = "RandomUniformLike" if type(op) is RandomUniform else "RandomNormalLike"
    return shape.builder.add("Expand", np.float32(0), _sizes(shape)).apply(kind)
