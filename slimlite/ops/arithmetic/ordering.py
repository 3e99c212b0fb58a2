"""Sorting, ranking and finding distinct values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    DTypeLike,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    as_dtype,
    dtypes,
    name_scope,
)
from slimlite.graph.sizes import Sizes, merge, with_rank
from slimlite.ops.arithmetic import reductions
from slimlite.ops.arrays import filling, indexing, reshaping
from slimlite.ops.arrays.reshaping import invert_permutation
from slimlite.ops.base import Op, convert_to_tensor, declare, known_shape, static_ints
from slimlite.ops.core import sources

__all__ = [
    "argsort",
    "in_top_k",
    "invert_permutation",
    "is_non_decreasing",
    "is_strictly_increasing",
    "searchsorted",
    "setdiff1d",
    "sort",
    "top_k",
    "unique",
    "unique_with_counts",
]


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def _flat_places(x: Tensor, indices: Tensor) -> Tensor:
    """Where indices along the last axis of `x` point, once `x` is flattened."""
    rows = sources.shape(x)[:-1]
    starts = filling.range_(reductions.reduce_prod(rows)) * sources.shape(x)[-1]
    return indices + reshaping.reshape(starts, rows)[..., None]


@declare("TopKV2(input: T, k: int32; hint sorted=True) -> values: T, indices: int32")
class TopKV2(Op):
    """The first `k` along the last axis. Equal elements keep their order."""

    largest: bool = True
    signature = "TI"
    accepts = "fiu"
    several = True

    def lowered(self, *inputs: Tensor) -> list[Tensor] | None:
        if self.largest:
            return None
        x, k = inputs
        wide = sources.to_int64(x) if x.dtype.is_integer else x
        flip = -1 if x.dtype.is_integer else 0  # The lowest integer has no negative.
        values, indices = top_k(flip - wide, k)
        return [sources.cast(flip - values, x.dtype), indices]

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0], dtypes.int32]

    def shape(self, x: Spec, k: Spec) -> list[Sizes]:
        (wanted,) = with_rank(known_shape(k), 1, "k")
        if x.sizes is None:
            return [None, None]
        if not x.sizes or (x.sizes[-1] is not None and (wanted or 0) > x.sizes[-1]):
            raise ValueError(f"the input must have a last axis of at least k = {wanted} elements.")
        return [(*x.sizes[:-1], wanted)] * 2

    def compute(self, x: Array, k: Array) -> list[Array]:
        keys = x if not self.largest else -x if x.dtype.kind == "f" else ~x
        indices = np.argsort(keys, kind="stable")[..., : k.item()]
        return [np.take_along_axis(x, indices, -1), indices]

    def gradient(self, op: Operation, dy: Tensor, _: None) -> list[Tensor]:
        x = op.inputs[0]
        flat = indexing.unsorted_segment_sum(dy, _flat_places(x, op.outputs[1]), sources.size(x))
        return [reshaping.reshape(flat, sources.shape(x))]


def top_k(
    input: TensorLike, k: TensorLike = 1, sorted: bool = True, name: str | None = None
) -> TopK:
    """The `k` largest values along the last axis, and their indices. They are always sorted."""
    return TopK(*TopKV2(True).build(input, k, name=name).outputs)


@declare("TopK(input: T; k: int, hint sorted=True) -> values: T, indices: int32")
def _top_k_v1(x: Tensor, k: int) -> TopK:
    return top_k(x, k)


def _sorted(values: TensorLike, axis: TensorLike, direction: str, output: int) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be ASCENDING or DESCENDING, not {direction!r}.")
    x, (axis,) = convert_to_tensor(values), static_ints(axis, "axis")
    x = x if axis == -1 else reshaping.swap_with_last(x, axis)
    result = TopKV2(direction == "DESCENDING").build(x, sources.size_along(x, -1)).outputs[output]
    return result if axis == -1 else reshaping.swap_with_last(result, axis)


def sort(
    values: TensorLike, axis: TensorLike = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """Sort along an axis."""
    with name_scope(name, "sort", [values]):
        return _sorted(values, axis, direction, 0)


def argsort(
    values: TensorLike,
    axis: TensorLike = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The indices that would sort along an axis. The sort is always stable."""
    with name_scope(name, "argsort", [values]):
        return _sorted(values, axis, direction, 1)


@declare("InTopKV2(predictions: float32, targets: T, k: T; T=int32) -> precision: bool")
class InTopKV2(Op):
    signature = "TII"
    accepts = "f"

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.bool_

    def shape(self, predictions: Spec, targets: Spec, k: Spec) -> Sizes:
        rows = with_rank(predictions.sizes, 2, "the predictions")[:1]
        return merge(rows, with_rank(targets.sizes, 1, "the targets"))

    def compute(self, predictions: Array, targets: Array, k: Array) -> Any:
        valid = (targets >= 0) & (targets < predictions.shape[1])
        own = np.take_along_axis(predictions, np.where(valid, targets, 0)[:, None], 1)
        return valid & np.isfinite(predictions).all(1) & ((predictions > own).sum(1) < k)


@declare("InTopK(predictions: float32, targets: T; k: int, T=int32) -> precision: bool")
def in_top_k(
    predictions: TensorLike, targets: TensorLike, k: TensorLike, name: str | None = None
) -> Tensor:
    """Whether each row's target is among its `k` highest scores. Ties count in its favour."""
    with name_scope(name, "in_top_k", [predictions, targets]):
        return InTopKV2()(predictions, targets, k, name=name)


@declare(
    "LowerBound(sorted_inputs: T, values: T; out_type as dtype=int32) -> output: out_type",
    "UpperBound(sorted_inputs: T, values: T; out_type as dtype=int32) -> output: out_type",
)
class SearchSorted(sources.Typed):
    side: Any
    accepts = "fiu"

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        side = "left" if op_type == "LowerBound" else "right"
        return cls(attributes["dtype"], side).build(*inputs, name=name)

    def declared_type(self) -> str:
        return "LowerBound" if self.side == "left" else "UpperBound"

    def lowered(self, *inputs: Tensor) -> list[Tensor] | None:
        if all(x.shape.rank == 2 for x in inputs):
            return None
        rows = (reshaping.reshape(x, [-1, sources.shape(x)[-1]]) for x in inputs)
        return [reshaping.reshape(self(*rows), sources.shape(inputs[1]))]

    def shape(self, edges: Spec, values: Spec) -> Sizes:
        if edges.sizes is not None and values.sizes is not None:
            merge(edges.sizes[:-1], values.sizes[:-1])
        return values.sizes

    def compute(self, edges: Array, values: Array) -> Array:
        places = np.empty(values.shape, self.dtype.numpy)
        for row in np.ndindex(values.shape[:-1]):
            places[row] = np.searchsorted(edges[row], values[row], self.side)
        return places


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = "int32",
    name: str | None = None,
) -> Tensor:
    """Where each row of values would go in the matching sorted row, to keep it sorted."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}.")
    return SearchSorted(as_dtype(out_type), side)(sorted_sequence, values, name=name)


def is_non_decreasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Whether no element is less than the one before it."""
    with name_scope(name, "is_non_decreasing", [x]):
        flat = reshaping.reshape(x, [-1])
        return reductions.reduce_all(flat[:-1] <= flat[1:])


def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Whether each element is greater than the one before it."""
    with name_scope(name, "is_strictly_increasing", [x]):
        flat = reshaping.reshape(x, [-1])
        return reductions.reduce_all(flat[:-1] < flat[1:])


class Distinct(NamedTuple):
    y: Tensor
    idx: Tensor


class Counted(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


@declare("UniqueWithCounts(x: T; out_idx=int32) -> y: T, idx: out_idx, count: out_idx")
class UniqueWithCounts(Op):
    out_idx: DType
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0], self.out_idx, self.out_idx]

    def shape(self, x: Spec) -> list[Sizes]:
        return [(None,), with_rank(x.sizes, 1), (None,)]

    def compute(self, x: Array) -> list[Array]:
        values, first, places, counts = np.unique(x, True, True, True, equal_nan=False)
        order = np.argsort(first)
        return [values[order], np.argsort(order)[places], counts[order]]


@declare("Unique(x: T; out_idx=int32) -> y: T, idx: out_idx")
class Unique(UniqueWithCounts):
    def output_dtype(self, *inputs: DType) -> list[DType]:
        return super().output_dtype(*inputs)[:2]

    def shape(self, x: Spec) -> list[Sizes]:
        return super().shape(x)[:2]

    def compute(self, x: Array) -> list[Array]:
        return super().compute(x)[:2]


def unique(x: TensorLike, out_idx: DTypeLike = "int32", name: str | None = None) -> Distinct:
    """A vector's distinct values in order of appearance, and each element's index among them."""
    return Distinct(*Unique(as_dtype(out_idx)).build(x, name=name).outputs)


def unique_with_counts(
    x: TensorLike, out_idx: DTypeLike = "int32", name: str | None = None
) -> Counted:
    """`unique`, and how often each value occurs."""
    return Counted(*UniqueWithCounts(as_dtype(out_idx)).build(x, name=name).outputs)


class Difference(NamedTuple):
    out: Tensor
    idx: Tensor


@declare("ListDiff(x: T, y: T; out_idx=int32) -> out: T, idx: out_idx")
class ListDiff(Op):
    out_idx: DType
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0], self.out_idx]

    def shape(self, *vectors: Spec) -> list[Sizes]:
        for vector in vectors:
            with_rank(vector.sizes, 1)
        return [(None,), (None,)]

    def compute(self, x: Array, y: Array) -> list[Array]:
        kept = np.flatnonzero(~np.isin(x, y))
        return [x[kept], kept]


def setdiff1d(
    x: TensorLike, y: TensorLike, index_dtype: DTypeLike = "int32", name: str | None = None
) -> Difference:
    """The elements of `x` that are not in `y`, and their indices."""
    return Difference(*ListDiff(as_dtype(index_dtype)).build(x, y, name=name).outputs)
