"""Reductions over the rows that share an id."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Tensor, TensorLike, as_dtype, name_scope
from slimlite.ops.arithmetic import elementwise, reductions, special
from slimlite.ops.arrays import filling, selection
from slimlite.ops.arrays.indexing import UnsortedSegmentSum, rows_or_zeros, unsorted_segment_sum
from slimlite.ops.base import declare
from slimlite.ops.core import sources
from slimlite.ops.flow import checks, dependencies

__all__ = [
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
]


@declare(
    "UnsortedSegmentMax(data: T, segment_ids: Tindices, num_segments: Tnumsegments; "
    "Tnumsegments=int32) -> output: T"
)
class UnsortedSegmentMax(UnsortedSegmentSum):
    accepts = "fiu"

    def compute(self, data: Array, ids: Array, count: Array) -> Array:
        return self.reduced(np.maximum, as_dtype(data.dtype).min, data, ids, count)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        data, ids, segments = op.inputs
        chosen = sources.cast(elementwise.equal(data, rows_or_zeros(op.outputs[0], ids)), dy.dtype)
        shares = special.div_no_nan(dy, unsorted_segment_sum(chosen, ids, segments))
        return [chosen * rows_or_zeros(shares, ids)]


@declare(
    "UnsortedSegmentMin(data: T, segment_ids: Tindices, num_segments: Tnumsegments; "
    "Tnumsegments=int32) -> output: T"
)
class UnsortedSegmentMin(UnsortedSegmentMax):
    def compute(self, data: Array, ids: Array, count: Array) -> Array:
        return self.reduced(np.minimum, as_dtype(data.dtype).max, data, ids, count)


@declare(
    "UnsortedSegmentProd(data: T, segment_ids: Tindices, num_segments: Tnumsegments; "
    "Tnumsegments=int32) -> output: T"
)
class UnsortedSegmentProd(UnsortedSegmentSum):
    def compute(self, data: Array, ids: Array, count: Array) -> Array:
        return self.reduced(np.multiply, 1, data, ids, count)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        data, ids, segments = op.inputs
        others = reductions.product_of_others(
            data,
            lambda x: rows_or_zeros(unsorted_segment_sum(x, ids, segments), ids),
            lambda x: rows_or_zeros(self(x, ids, segments), ids),
        )
        return [rows_or_zeros(dy, ids) * others]


def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """The maximum of the rows with each id; the type's lowest value where there are none."""
    return UnsortedSegmentMax()(data, segment_ids, num_segments, name=name)


def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """The minimum of the rows with each id; the type's highest value where there are none."""
    return UnsortedSegmentMin()(data, segment_ids, num_segments, name=name)


def unsorted_segment_prod(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """The product of the rows with each id."""
    return UnsortedSegmentProd()(data, segment_ids, num_segments, name=name)


def _members(data: TensorLike, ids: TensorLike, segments: TensorLike) -> Tensor:
    return unsorted_segment_sum(filling.ones_like(data), ids, segments)


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """The mean of the rows with each id; zero where there are none."""
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        arguments = data, segment_ids, num_segments
        return unsorted_segment_sum(*arguments) / elementwise.maximum(_members(*arguments), 1)


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    """The sum of the rows with each id, divided by the root of their number."""
    with name_scope(name, "UnsortedSegmentSqrtN", [data, segment_ids]):
        arguments = data, segment_ids, num_segments
        members = elementwise.maximum(_members(*arguments), 1)
        return unsorted_segment_sum(*arguments) / elementwise.sqrt(members)


def _sorted(kind: str, data: TensorLike, segment_ids: TensorLike, name: str | None) -> Tensor:
    with name_scope(name, f"Segment{kind}", [data, segment_ids]) as scope:
        ids = sources.of_rank(segment_ids, 1, "segment_ids")
        ids = dependencies.with_dependencies([checks.assert_non_negative(ids)], ids)
        arguments = data, ids, elementwise.maximum(reductions.reduce_max(ids) + 1, 0)
        if kind in ("Sum", "Prod"):
            op = UnsortedSegmentSum() if kind == "Sum" else UnsortedSegmentProd()
            return op(*arguments, name=scope)
        members = _members(*arguments)
        if kind == "Mean":
            sums = unsorted_segment_sum(*arguments)
            divide = special.truncatediv if sums.dtype.is_integer else elementwise.realdiv
            return divide(sums, elementwise.maximum(members, 1), name=scope)
        op = UnsortedSegmentMax() if kind == "Max" else UnsortedSegmentMin()
        return selection.where_v2(members > 0, op(*arguments), 0, name=scope)


@declare("SegmentSum(data: T, segment_ids: Tindices) -> output: T")
def segment_sum(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the rows with each id, from 0 to the highest."""
    return _sorted("Sum", data, segment_ids, name)


@declare("SegmentProd(data: T, segment_ids: Tindices) -> output: T")
def segment_prod(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The product of the rows with each id, from 0 to the highest."""
    return _sorted("Prod", data, segment_ids, name)


@declare("SegmentMean(data: T, segment_ids: Tindices) -> output: T")
def segment_mean(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The mean of the rows with each id; zero where there are none."""
    return _sorted("Mean", data, segment_ids, name)


@declare("SegmentMax(data: T, segment_ids: Tindices) -> output: T")
def segment_max(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The maximum of the rows with each id; zero where there are none."""
    return _sorted("Max", data, segment_ids, name)


@declare("SegmentMin(data: T, segment_ids: Tindices) -> output: T")
def segment_min(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The minimum of the rows with each id; zero where there are none."""
    return _sorted("Min", data, segment_ids, name)
