"""Converters for ranking, running sums, and other ops that look along an axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite.export.builder import Unsupported, Value
from slimlite.export.converters.table import converts
from slimlite.ops.arithmetic.cumulative import Cumsum
from slimlite.ops.arithmetic.ordering import (
    InTopKV2,
    SearchSorted,
    TopKV2,
    Unique,
    UniqueWithCounts,
)
from slimlite.ops.arrays.reshaping import InvertPermutation
from slimlite.ops.vision.suppression import (
    NonMaxSuppression,
    NonMaxSuppressionV4,
    NonMaxSuppressionV5,
)

__all__: list[str] = []


def _top(x: Value, count: Value, largest: bool) -> list[Value]:
    count = count.cast(np.int64).apply("Reshape", [1])
    values, indices = x.builder.add_several("TopK", 2, x.arranged(), count, largest=int(largest))
    return [values, Value(x.builder, indices.name, np.dtype(np.int64))]


@converts(TopKV2)
def _top_k(op: Any, x: Value, k: Value) -> list[Value]:
    return _top(x, k, op.largest)


@converts(InvertPermutation)
def _invert_permutation(op: Any, x: Value) -> Value:
    return _top(x, x.apply("Size"), largest=False)[1]


@converts(InTopKV2)
def _in_top_k(op: Any, predictions: Value, targets: Value, k: Value) -> Value:
    scores, targets = predictions.arranged(), targets.cast(np.int64)
    valid = (targets >= 0) & (targets < predictions.size(1))
    places = scores.builder.where(valid, targets, 0).apply("Unsqueeze", [1])
    own = scores.apply("GatherElements", places, axis=1)
    finite = scores.apply("Abs") < np.inf
    return valid & (_count(scores > own) < k.cast(np.int64)) & (_count(finite.apply("Not")) < 1)


def _count(condition: Value) -> Value:
    return condition.cast(np.int64).apply("ReduceSum", [-1], keepdims=0)


@converts(SearchSorted)
def _search_sorted(op: Any, edges: Value, values: Value) -> Value:
    row, column = (
        edges.arranged().apply("Unsqueeze", [-2]),
        values.arranged().apply("Unsqueeze", [-1]),
    )
    return _count(row < column if op.side == "left" else row <= column)


@converts(Cumsum)
def _cumsum(op: Any, x: Value, axis: Value) -> Value:
    return x.apply(
        "CumSum",
        x.stored(*axis.numbers("axis")),
        exclusive=int(op.exclusive),
        reverse=int(op.reverse),
    )


@converts(Unique, UniqueWithCounts)
def _unique(op: Any, x: Value) -> list[Value]:
    x = x if x.dtype.kind == "f" else x.cast(np.int64)
    values, _, *rest = x.builder.add_several("Unique", 4, x, sorted=0)
    return [values, *(Value(x.builder, each.name, np.dtype(np.int64)) for each in rest)]


@converts(NonMaxSuppression, NonMaxSuppressionV4, NonMaxSuppressionV5)
def _suppress(op: Any, boxes: Value, scores: Value, most: Value, *limits: Value) -> list[Value]:
    overlap, least_score, *sigma = (*limits, boxes.builder.constant(np.float32("-inf")))[
        : max(2, len(limits))
    ]
    if any(each.array is None or each.array.any() for each in sigma):
        raise Unsupported("ONNX has no soft suppression")
    if overlap.array is None or not 0 < overlap.array.item() <= 1:
        raise Unsupported("its iou_threshold must be a constant above 0, and at most 1")
    found = boxes.builder.add(
        "NonMaxSuppression",
        boxes.arranged().cast(np.float32).apply("Unsqueeze", [0]),
        scores.cast(np.float32).apply("Unsqueeze", [0, 1]),
        most.cast(np.int64).apply("Reshape", [1]),
        # ONNX keeps a box whose overlap equals the threshold, and TensorFlow drops it.
        np.nextafter(overlap.array.astype(np.float32).reshape(1), np.float32(0)),
        least_score.cast(np.float32).apply("Reshape", [1]),
    )
    kept = found.apply("Gather", 2, axis=1)  # Each row is an image, a class and a box.
    results, valid = [kept, scores.apply("Gather", kept)], kept.apply("Size")
    if type(op) is not NonMaxSuppression and op.pad_to_max_output_size:
        amounts = boxes.builder.vector([0, most.cast(np.int64) - valid])
        results = [each.apply("Pad", amounts) for each in results]
    return [*results, valid] if type(op) is NonMaxSuppressionV5 else [results[0], valid]
