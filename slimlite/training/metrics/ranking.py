"""The part of `tf.metrics` that looks at each row's best classes. Labels come first.

A row has one label, or several. With a `SparseTensor` of labels, their number may vary.
"""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.graph import Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, compatible
from slimlite.ops import (
    array,
    math,
    nn,
)
from slimlite.ops.base import Op
from slimlite.ops.sparse.dense import sparse_tensor_to_dense
from slimlite.ops.sparse.tensor import as_sparse, is_sparse
from slimlite.training.metrics.accumulators import (
    Collections,
    Metric,
    streamed,
    weights_for,
)

__all__ = [
    "average_precision_at_k",
    "average_precision_at_top_k",
    "precision_at_k",
    "precision_at_top_k",
    "recall_at_k",
    "recall_at_top_k",
]

_ABSENT = -(2**62)


class LabelRows(Op):
    """Passes labels on as `[batch, ..., labels]`, if they fit the rows of the best classes."""

    signature = "TA"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        labels, best = inputs
        return [array.reshape(labels, array.concat([array.shape(best)[:-1], [-1]], 0))]

    def shape(self, labels: Spec, best: Spec) -> Sizes:
        if best.sizes is None:
            return None
        if len(best.sizes) < 2:
            raise ValueError("predictions must be [batch, ..., classes].")
        rows, given = best.sizes[:-1], labels.sizes
        if not (compatible(given, rows) or compatible(given, (*rows, None))):
            raise ValueError("labels must hold one class number for each row, or several.")
        return (*rows, None if given is None else 1 if len(given) == len(rows) else given[-1])

    def compute(self, labels: Array, best: Array) -> Array:
        return labels if labels.ndim == best.ndim else labels[..., None]


def _best(predictions: TensorLike, k: int) -> Tensor:
    if k < 1:
        raise ValueError(f"Invalid k={k}: it must be at least 1.")
    return nn.top_k(predictions, k).indices


def _dense(labels: TensorLike) -> Tensor:
    if not is_sparse(labels):
        return array.cast(labels, "int64")
    wide = as_sparse(labels).map_values(array.to_int64)
    return sparse_tensor_to_dense(wide, _ABSENT, validate_indices=False)


def _distinct(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows sorted, and where they hold a class for the first time."""
    rows = array.sort(rows)
    earlier = array.concat([rows[..., :1] - 1, rows[..., :-1]], -1)
    return rows, math.not_equal(rows, earlier) & math.not_equal(rows, _ABSENT)


def _among(classes: Tensor, others: Tensor) -> Tensor:
    return math.reduce_any(math.equal(classes[..., None], others[..., None, :]), -1)


def _count(flags: Tensor) -> Tensor:
    return math.reduce_sum(array.cast(flags, "float64"), -1)


def _named_at(name: str, k: int | None, class_id: int | None = None) -> str:
    return f"{name}_at_{'k' if k is None else k}" + (
        "" if class_id is None else f"_class{class_id}"
    )


def _share(
    labels: TensorLike,
    best: TensorLike,
    k: int | None,
    class_id: int | None,
    weights: TensorLike,
    mistake: str,
    *collections: Collections,
) -> Metric:
    """The share of true positives among those and one kind of mistake."""
    best = array.cast(best, "int64")
    labels, wanted = _distinct(LabelRows()(_dense(labels), best))
    best, picked = _distinct(best)
    if class_id is not None:
        wanted &= math.equal(labels, class_id)
        picked &= math.equal(best, class_id)
    hits = _count(wanted & _among(labels, best))
    misses = _count(picked if mistake == "false_positive" else wanted) - hits
    weights = weights_for(hits, weights, "float64")
    sums = {
        _named_at(kind, k, class_id): math.reduce_sum(counts * weights)
        for kind, counts in (("true_positive", hits), (mistake, misses))
    }
    return streamed(sums, lambda right, wrong: right / (right + wrong), *collections)


def recall_at_k(
    labels: TensorLike,
    predictions: TensorLike,
    k: int,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the labels that are among the `k` best scores."""
    with name_scope(name, _named_at("recall", k, class_id), [predictions, weights]):
        collections = metrics_collections, updates_collections
        best = _best(predictions, k)
        return _share(labels, best, k, class_id, weights, "false_negative", *collections)


def recall_at_top_k(
    labels: TensorLike,
    predictions_idx: TensorLike,
    k: int | None = None,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """`recall_at_k`, given the best classes in place of scores. `k` only names it."""
    with name_scope(name, _named_at("recall", k, class_id), [predictions_idx, weights]):
        collections = metrics_collections, updates_collections
        return _share(labels, predictions_idx, k, class_id, weights, "false_negative", *collections)


def precision_at_k(
    labels: TensorLike,
    predictions: TensorLike,
    k: int,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the `k` best scores that are labels. `class_id` counts only one class."""
    with name_scope(name, _named_at("precision", k, class_id), [predictions, weights]):
        collections = metrics_collections, updates_collections
        best = _best(predictions, k)
        return _share(labels, best, k, class_id, weights, "false_positive", *collections)


def precision_at_top_k(
    labels: TensorLike,
    predictions_idx: TensorLike,
    k: int | None = None,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """`precision_at_k`, given the best classes in place of scores. `k` only names it."""
    with name_scope(name, _named_at("precision", k, class_id), [predictions_idx, weights]):
        collections = metrics_collections, updates_collections
        return _share(labels, predictions_idx, k, class_id, weights, "false_positive", *collections)


def average_precision_at_k(
    labels: TensorLike,
    predictions: TensorLike,
    k: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean over rows of the precision at each label among the `k` best scores."""
    with name_scope(name, _named_at("average_precision", k), [predictions, weights]) as scope:
        classes = array.shape(predictions, out_type="int64")[-1]

        def known(values: Tensor) -> Tensor:
            values = array.cast(values, "int64")
            return array.where_v2(values < classes, values, array.constant(-1, "int64"))

        labels = as_sparse(labels).map_values(known) if is_sparse(labels) else known(labels)
        collections = metrics_collections, updates_collections
        return average_precision_at_top_k(
            labels, _best(predictions, k), weights, *collections, scope
        )


def average_precision_at_top_k(
    labels: TensorLike,
    predictions_idx: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """`average_precision_at_k`, given the best classes in order in place of scores."""
    with name_scope(name, "average_precision_at_top_k", [predictions_idx, weights]):
        best = array.cast(predictions_idx, "int64")
        k = best.sizes[-1] if best.sizes else None
        if k is None:
            raise ValueError(
                f"The last size of the best classes must be known, but they are {best.shape}."
            )
        rows = LabelRows()(_dense(labels), best)
        found = array.cast(_among(best, rows), "float64")
        precisions = math.cumsum(found, -1) / np.arange(1.0, k + 1)
        relevant = _count(_distinct(rows)[1] if is_sparse(labels) else rows >= 0)
        averages = math.reduce_sum(precisions * found, -1) / math.minimum(relevant, k)
        weights = weights_for(averages, weights, "float64")
        sums = {"max": math.reduce_sum(weights), "total": math.reduce_sum(averages * weights)}
        collections = metrics_collections, updates_collections
        return streamed(sums, lambda most, total: math.div_no_nan(total, most), *collections)
