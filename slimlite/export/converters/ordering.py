"""Converters for ranking, running sums, and other ops that look along an axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite.export.builder import Value
from slimlite.export.converters.table import converts

__all__: list[str] = []


def _top(x: Value, count: Value, largest: bool) -> list[Value]:
    count = count.cast(np.int64).apply("Reshape", [1])
    values, indices = x.builder.add_several("TopK", 2, x.arranged(), count, largest=int(largest))
    return [values, Value(x.builder, indices.name, np.dtype(np.int64))]


@converts("TopKV2")
def _top_k(op: Any, x: Value, k: Value) -> list[Value]:
    return _top(x, k, op.largest)


@converts("InvertPermutation")
def _invert_permutation(op: Any, x: Value) -> Value:
    return _top(x, x.apply("Size"), largest=False)[1]


@converts("InTopKV2")
def _in_top_k(op: Any, predictions: Value, targets: Value, k: Value) -> Value:
    scores, targets = predictions.arranged(), targets.cast(np.int64)
    valid = (targets >= 0) & (targets < predictions.size(1))
    places = scores.builder.where(valid, targets, 0).apply("Unsqueeze", [1])
    own = scores.apply("GatherElements", places, axis=1)
    finite = scores.apply("Abs") < np.inf
    return valid & (_count(scores > own) < k.cast(np.int64)) & (_count(finite.apply("Not")) < 1)


def _count(condition: Value) -> Value:
    return condition.cast(np.int64).apply("ReduceSum", [-1], keepdims=0)


@converts("LowerBound", "UpperBound")
def _search_sorted(op: Any, edges: Value, values: Value) -> Value:
    row, column = (
        edges.arranged().apply("Unsqueeze", [-2]),
        values.arranged().apply("Unsqueeze", [-1]),
    )
    return _count(row < column if op.side == "left" else row <= column)


@converts("Cumsum")
def _cumsum(op: Any, x: Value) -> Value:
    return x.apply(
        "CumSum", x.stored(op.axis), exclusive=int(op.exclusive), reverse=int(op.reverse)
    )


@converts("UniqueWithCounts")
def _unique(op: Any, x: Value) -> list[Value]:
    values, _, *rest = x.builder.add_several("Unique", 4, x, sorted=0)
    return [values, *(Value(x.builder, each.name, np.dtype(np.int64)) for each in rest)]
