"""`slim.metrics`: each gives its value so far and an op that adds a batch. Predictions first."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, Protocol

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.graph.sizes import normalize_axis
from slimlite.ops import array, assign, convert_to_tensor, math, nn, with_dependencies
from slimlite.training.metrics import averages, binary
from slimlite.training.metrics.accumulators import (
    Collections,
    Metric,
    lined_up,
    metric_variable,
    published,
)
from slimlite.variables import variable_scope

__all__ = [
    "accuracy",
    "aggregate_metric_map",
    "aggregate_metrics",
    "streaming_accuracy",
    "streaming_auc",
    "streaming_concat",
    "streaming_false_negatives",
    "streaming_false_positives",
    "streaming_mean",
    "streaming_mean_absolute_error",
    "streaming_mean_cosine_distance",
    "streaming_mean_iou",
    "streaming_mean_relative_error",
    "streaming_mean_squared_error",
    "streaming_mean_tensor",
    "streaming_percentage_less",
    "streaming_precision",
    "streaming_precision_at_thresholds",
    "streaming_recall",
    "streaming_recall_at_k",
    "streaming_recall_at_thresholds",
    "streaming_root_mean_squared_error",
    "streaming_sparse_precision_at_k",
    "streaming_sparse_recall_at_k",
    "streaming_true_negatives",
    "streaming_true_positives",
]

P = ParamSpec("P")


class _Streaming(Protocol[P]):
    def __call__(
        self, predictions: TensorLike, labels: TensorLike, *args: P.args, **kwargs: P.kwargs
    ) -> Metric: ...


def _swapped(metric: Callable[Concatenate[Any, Any, P], Metric]) -> _Streaming[P]:
    """A metric of `tf.metrics`, taking the predictions first."""

    def streaming(
        predictions: TensorLike, labels: TensorLike, *args: P.args, **kwargs: P.kwargs
    ) -> Metric:
        return metric(labels, predictions, *args, **kwargs)

    signature = inspect.signature(metric)
    first, second, *rest = signature.parameters.values()
    vars(streaming)["__signature__"] = signature.replace(parameters=[second, first, *rest])
    streaming.__name__ = streaming.__qualname__ = f"streaming_{metric.__name__}"
    streaming.__doc__ = metric.__doc__
    return streaming


streaming_mean = averages.mean
streaming_mean_tensor = averages.mean_tensor
streaming_percentage_less = averages.percentage_below
streaming_sparse_precision_at_k = _swapped(averages.precision_at_k)
streaming_sparse_recall_at_k = _swapped(averages.recall_at_k)
streaming_accuracy = _swapped(averages.accuracy)
streaming_mean_absolute_error = _swapped(averages.mean_absolute_error)
streaming_mean_cosine_distance = _swapped(averages.mean_cosine_distance)
streaming_mean_iou = _swapped(averages.mean_iou)
streaming_mean_relative_error = _swapped(averages.mean_relative_error)
streaming_mean_squared_error = _swapped(averages.mean_squared_error)
streaming_root_mean_squared_error = _swapped(averages.root_mean_squared_error)
streaming_auc = _swapped(binary.auc)
streaming_false_negatives = _swapped(binary.false_negatives)
streaming_false_positives = _swapped(binary.false_positives)
streaming_precision = _swapped(binary.precision)
streaming_precision_at_thresholds = _swapped(binary.precision_at_thresholds)
streaming_recall = _swapped(binary.recall)
streaming_recall_at_thresholds = _swapped(binary.recall_at_thresholds)
streaming_true_negatives = _swapped(binary.true_negatives)
streaming_true_positives = _swapped(binary.true_positives)


def streaming_recall_at_k(
    predictions: TensorLike,
    labels: TensorLike,
    k: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """How often a row's label is among its `k` best scores: top-k accuracy."""
    found, name = nn.in_top_k(predictions, labels, k), name or f"recall_at_{k}"
    return streaming_mean(found, weights, metrics_collections, updates_collections, name)


def streaming_concat(
    values: TensorLike,
    axis: int = 0,
    max_size: int | None = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """All batches joined along an axis, up to `max_size`. The update gives the size so far."""
    with variable_scope(name, "streaming_concat", [values]):
        batch = convert_to_tensor(values)
        if batch.sizes is None:
            raise ValueError(f"The rank of {batch.name} must be known: give the inputs a shape.")
        axis = normalize_axis(axis, len(batch.sizes))
        sizes = [0 if place == axis else size for place, size in enumerate(batch.sizes)]
        if None in sizes:
            raise ValueError(
                f"Only axis {axis} of values may be unknown, but they are {batch.shape}."
            )
        kept = metric_variable(array.zeros(sizes, batch.dtype), "array", validate_shape=False)
        joined = array.concat([kept, batch], axis)[(slice(None),) * axis + (slice(max_size),)]
        update = assign(kept, joined, validate_shape=False)
        value = array.identity(kept, "value")
        value.set_shape([None if place == axis else each for place, each in enumerate(sizes)])
        size = with_dependencies([update], array.shape(joined)[axis])
        return published(value, size, metrics_collections, updates_collections)


def accuracy(
    predictions: TensorLike, labels: TensorLike, weights: TensorLike = None, name: str | None = None
) -> Tensor:
    """How often the prediction equals the label in one batch. Both are classes, not logits."""
    with name_scope(name, "accuracy", [predictions, labels, weights]):
        labels, predictions = lined_up(labels, predictions)
        if labels.dtype.is_floating or predictions.dtype.is_floating:
            raise ValueError(
                f"accuracy compares classes, not {predictions.dtype} and {labels.dtype}. Take the "
                "argmax of logits and of one-hot labels."
            )
        right = array.cast(math.equal(array.cast(predictions, labels.dtype), labels), "float32")
        weights = array.ones_like(right) * array.cast(
            1.0 if weights is None else weights, "float32"
        )
        return math.reduce_sum(right * weights) / math.reduce_sum(weights)


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Tensor], list[Tensor]]:
    """The values of some metrics, and their updates."""
    if not value_update_tuples:
        raise ValueError("Expected at least one value_tensor/update_op pair.")
    values, updates = zip(*value_update_tuples)
    return list(values), list(updates)


def aggregate_metric_map(
    names_to_tuples: Mapping[str, Metric],
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The values of some metrics by name, and their updates by name."""
    values, updates = aggregate_metrics(*names_to_tuples.values())
    return dict(zip(names_to_tuples, values)), dict(zip(names_to_tuples, updates))
