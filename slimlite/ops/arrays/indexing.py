"""Ops that pick elements: slices and gathers, and the sums that are their gradients."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operand, Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Dims, Size, Sizes, compatible, normalize_axis, show, with_rank
from slimlite.ops.arithmetic import reductions
from slimlite.ops.arrays import filling, joining, padding, reshaping, selection, slices
from slimlite.ops.base import (
    Op,
    as_ints,
    convert_to_tensor,
    declare,
    known_axis,
    known_entries,
    known_shape,
    static_ints,
)
from slimlite.ops.core import sources

__all__ = [
    "GatherV2",
    "Slice",
    "StridedSlice",
    "StridedSliceGrad",
    "UnsortedSegmentSum",
    "batch_gather",
    "gather",
    "getitem",
    "rows_or_zeros",
    "slice_",
    "strided_slice",
    "unsorted_segment_sum",
]

_UNKNOWN: Any = object()


class _Strided(Op):
    """TensorFlow's encoding of a Python index: three vectors, and a bit for each entry."""

    begin_mask: int
    end_mask: int
    ellipsis_mask: int
    new_axis_mask: int
    shrink_axis_mask: int

    def index(self, begin: Any, end: Any, strides: Any) -> tuple[Any, ...]:
        """The Python index that the vectors stand for."""
        entries: list[Any] = []
        for place, (start, stop, step) in enumerate(zip(begin, end, strides)):
            bit = 1 << place
            if self.ellipsis_mask & bit:
                entries.append(...)
            elif self.new_axis_mask & bit:
                entries.append(None)
            elif self.shrink_axis_mask & bit:
                entries.append(start)
            else:
                start = None if self.begin_mask & bit else start
                entries.append(slice(start, None if self.end_mask & bit else stop, step))
        return tuple(entries) if self.ellipsis_mask else (*entries, ...)


def _sliced_size(size: Size, part: slice) -> Size:
    if part.step == 0:
        raise ValueError("a slice's step cannot be zero.")
    if size is None or _UNKNOWN in (part.start, part.stop, part.step):
        return None
    return len(range(size)[part])


@declare(
    "StridedSlice(input: T, begin: Index, end: Index, strides: Index; begin_mask=0, end_mask=0, "
    "ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0) -> output: T"
)
class StridedSlice(_Strided):
    signature = "TIII"
    moves = True

    def shape(self, x: Spec, *bounds: Spec) -> Sizes:
        vectors = [known_entries(bound) for bound in bounds]
        if x.sizes is None or None in vectors:
            return None
        index = self.index(*([_UNKNOWN if n is None else n for n in v or ()] for v in vectors))
        spare = len(x.sizes) - sum(entry is not None and entry is not ... for entry in index)
        if spare < 0:
            raise ValueError(f"too many indices for a tensor of rank {len(x.sizes)}.")
        remaining, sizes = iter(x.sizes), list[Size]()
        for entry in index:
            if entry is None:
                sizes.append(1)
            elif entry is ...:
                sizes.extend(next(remaining) for _ in range(spare))
            elif isinstance(entry, slice):
                sizes.append(_sliced_size(next(remaining), entry))
            elif (size := next(remaining)) is not None and entry is not _UNKNOWN:
                if not -size <= entry < size:
                    raise ValueError(f"index {entry} is out of bounds for an axis of size {size}.")
        return tuple(sizes)

    def compute(self, x: Array, *bounds: Array) -> Any:
        return x[self.index(*(bound.tolist() for bound in bounds))]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.sibling(StridedSliceGrad)(sources.shape(op.inputs[0]), *op.inputs[1:], dy)]


@declare(
    "StridedSliceGrad(shape: Index, begin: Index, end: Index, strides: Index, dy: T; "
    "begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0) -> output: T"
)
class StridedSliceGrad(_Strided):
    signature = "IIIIT"

    def shape(self, shape: Spec, *_: Spec) -> Sizes:
        return known_shape(shape)

    def compute(self, shape: Array, begin: Array, end: Array, strides: Array, dy: Array) -> Array:
        dx = np.zeros(shape, dy.dtype)
        dx[self.index(begin.tolist(), end.tolist(), strides.tolist())] = dy
        return dx

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        return [None, None, None, None, self.sibling(StridedSlice)(dy, *op.inputs[1:4])]


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: None = None,
    name: str | None = None,
) -> Tensor:
    """The op behind `x[...]`, with a bit in each mask for each entry of the index."""
    if var is not None:
        raise ValueError("var is not supported. Assign to part of a variable with scatter_update.")
    if strides is None:
        strides = convert_to_tensor(begin) * 0 + 1
    op = StridedSlice(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return op(input_, begin, end, strides, name=name)


def _bound(value: Any) -> int | Tensor:
    if isinstance(value, Operand):
        tensor = value.as_tensor()
        if tensor.dtype.is_integer and not tensor.sizes:
            return sources.cast(tensor, "int32")
    elif hasattr(value, "__index__") and not np.ndim(value):
        return max(min(operator.index(value), 2**31 - 1), -(2**31))
    raise TypeError(
        f"Only integers, slices, ..., None and scalar integer tensors are valid indices, not "
        f"{value!r}. Use gather for a list of indices, or boolean_mask for a mask."
    )


def getitem(tensor: Operand, key: Any) -> Tensor:
    """`tensor[key]`, for NumPy's basic indexing."""
    entries = key if isinstance(key, tuple) else (key,)
    if isinstance(key, list) and any(isinstance(entry, slice) for entry in key):
        entries = tuple(key)
    if sum(entry is ... for entry in entries) > 1:
        raise ValueError("An index can have only one ellipsis.")
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    rows: list[tuple[Any, Any, Any]] = []
    with name_scope("strided_slice", values=[tensor]) as scope:
        for place, entry in enumerate(entries):
            if isinstance(entry, slice):
                masks["begin"] |= (entry.start is None) << place
                masks["end"] |= (entry.stop is None) << place
                parts = zip((entry.start, entry.stop, entry.step), (0, 0, 1))
                start, stop, step = (usual if n is None else _bound(n) for n, usual in parts)
                rows.append((start, stop, step))
            elif entry is None or entry is ...:
                masks["new_axis" if entry is None else "ellipsis"] |= 1 << place
                rows.append((0, 0, 1))
            else:
                masks["shrink_axis"] |= 1 << place
                rows.append((_bound(entry), 0, 1))
        vectors = ([row[column] for row in rows] for column in range(3))
        return StridedSlice(*masks.values())(tensor, *vectors, name=scope)


@declare("Slice(input: T, begin: Index, size: Index) -> output: T")
class Slice(Op):
    signature = "TII"
    moves = True

    def shape(self, x: Spec, begin: Spec, size: Spec) -> Sizes:
        starts, lengths = known_entries(begin), known_entries(size)
        rank = next((len(each) for each in (x.sizes, starts, lengths) if each is not None), None)
        if rank is None:
            return None
        if any(each is not None and len(each) != rank for each in (starts, lengths)):
            raise ValueError(f"begin and size need one entry for each of {rank} axes.")
        sizes: list[Size] = []
        for total, start, length in zip(*(with_rank(s, rank) for s in (x.sizes, starts, lengths))):
            reach = (start or 0) + max(length or 0, 0)
            if (start or 0) < 0 or (length or 0) < -1 or (total is not None and reach > total):
                raise ValueError(f"{show(lengths)} elements from {show(starts)} are out of bounds.")
            rest = None if total is None or start is None else total - start
            sizes.append(rest if length == -1 else length)
        return tuple(sizes)

    def compute(self, x: Array, begin: Array, size: Array) -> Any:
        pairs = zip(begin.tolist(), size.tolist())
        return x[tuple(slice(start, None if n < 0 else start + n) for start, n in pairs)]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        before = sources.cast(op.inputs[1], "int32")
        after = sources.shape(op.inputs[0]) - sources.shape(dy) - before
        return [padding.pad(dy, joining.stack([before, after], 1))]


def slice_(
    input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None
) -> Tensor:
    """A block of `size` elements along each axis from `begin`; a size of -1 means the rest."""
    return Slice()(input_, begin, size, name=name)


@declare(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis; batch_dims=0) -> output: Tparams"
)
class GatherV2(Op):
    signature = "TII"
    moves = True
    derived = ("batch_dims",)

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        params, indices, axis = inputs
        return gather(params, indices, name=name, axis=axis, **attributes).op

    def shape(self, params: Spec, indices: Spec, axis: Spec) -> Sizes:
        known = known_axis(axis)
        if params.sizes is None or indices.sizes is None:
            return None
        if known is None:
            return (None,) * (len(params.sizes) + len(indices.sizes) - 1)
        known = normalize_axis(known, len(params.sizes))
        return params.sizes[:known] + indices.sizes + params.sizes[known + 1 :]

    def compute(self, params: Array, indices: Array, axis: Array) -> Array:
        size = params.shape[axis.item()]
        outside = indices[(indices < 0) | (indices >= size)]
        if outside.size:
            raise ValueError(f"index {outside.flat[0]} is not in [0, {size}).")
        return params.take(indices.astype(np.intp), axis.item())

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        params, indices, _ = op.inputs
        sizes, axis = sources.shape(params), sources.static_or_fed(op.inputs[2])
        if axis == 0:
            flat = reshaping.reshape(indices, [-1])
            rows = reshaping.reshape(dy, joining.concat([sources.shape(flat), sizes[1:]], 0))
            return [slices.IndexedSlices(rows, flat, sizes)]
        before, after = map(reductions.reduce_prod, (sizes[:axis], sizes[axis:][1:]))
        rows = reshaping.transpose(
            reshaping.reshape(dy, [before, sources.size(indices), after]), [1, 0, 2]
        )
        summed = unsorted_segment_sum(rows, reshaping.reshape(indices, [-1]), sizes[axis])
        return [reshaping.reshape(reshaping.transpose(summed, [1, 0, 2]), sizes)]


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: TensorLike = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices of `params` along `axis` at `indices`, which are always validated.

    The first `batch_dims` axes of both go together: each item is gathered with its own indices.
    """
    if not batch_dims:
        return GatherV2()(params, indices, 0 if axis is None else as_ints(axis, "axis"), name=name)
    (position,) = static_ints(batch_dims if axis is None else axis, "axis")
    with name_scope(name, "GatherV2", [params, indices]) as scope:
        params, indices = convert_to_tensor(params), sources.cast(indices, "int32")
        sizes, index_sizes = sources.sizes_of(params), sources.sizes_of(indices)
        shared = batch_dims + len(index_sizes) if batch_dims < 0 else batch_dims
        position = shared if axis is None else normalize_axis(position, len(sizes))
        if not 0 <= shared <= min(position, len(index_sizes)):
            raise ValueError(
                f"batch_dims={batch_dims} cannot exceed the axis or the indices' rank."
            )
        params.shape[:shared].assert_is_compatible_with(indices.shape[:shared])
        # Index the rows of `params` with its axes up to `position` joined into one.
        outer, own = sizes[:position], index_sizes[shared:]
        spread = [*index_sizes[:shared], *[1] * (position - shared), *own]
        starts = filling.range_(math.prod(outer)) * sizes[position]
        rows = reshaping.reshape(starts, [*outer, *[1] * len(own)]) + reshaping.reshape(
            indices, spread
        )
        inside = reshaping.reshape((indices >= 0) & (indices < sizes[position]), spread)
        flat = reshaping.reshape(params, [math.prod(sizes[: position + 1]), *sizes[position + 1 :]])
        return GatherV2()(flat, selection.where_v2(inside, rows, -1), 0, name=scope)


def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Tensor:
    """`gather` along the last axis of `indices`, whose other axes are batch axes."""
    with name_scope(name, "BatchGather", [params, indices]):
        return gather(params, indices, batch_dims=len(convert_to_tensor(indices).shape) - 1)


@declare(
    "UnsortedSegmentSum(data: T, segment_ids: Tindices, num_segments: Tnumsegments; "
    "Tnumsegments=int32) -> output: T"
)
class UnsortedSegmentSum(Op):
    signature = "TII"
    accepts = "fiuc"

    def shape(self, data: Spec, ids: Spec, count: Spec) -> Sizes:
        if data.sizes is None or ids.sizes is None:
            return None
        if not compatible(data.sizes[: len(ids.sizes)], ids.sizes):
            raise ValueError("the shape of the data must start with that of the segment ids.")
        segments: Dims = with_rank(known_shape(count), 1, "num_segments")
        return segments + data.sizes[len(ids.sizes) :]

    def compute(self, data: Array, ids: Array, count: Array) -> Array:
        return self.reduced(np.add, 0, data, ids, count)

    @staticmethod
    def reduced(combine: np.ufunc, start: Any, data: Array, ids: Array, count: Array) -> Array:
        """Combine the rows that have each id, from a starting value."""
        if ids.size and ids.max() >= count:
            raise ValueError(f"segment id {ids.max()} is not in [0, {count}).")
        totals = np.full((count.item(), *data.shape[ids.ndim :]), start, data.dtype)
        combine.at(totals, ids[ids >= 0], data[ids >= 0])
        return totals

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [rows_or_zeros(dy, op.inputs[1])]


def rows_or_zeros(x: Tensor, ids: Tensor) -> Tensor:
    """`gather`, with a row of zeros for each negative id."""
    zeros = filling.zeros(joining.concat([[1], sources.shape(x)[1:]], 0), x.dtype)
    return gather(joining.concat([zeros, x], 0), (ids + 1) * sources.cast(ids >= 0, ids.dtype))


def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """Sum the rows of `data` that have the same id. Rows with a negative id are dropped."""
    return UnsortedSegmentSum()(data, segment_ids, num_segments, name=name)
