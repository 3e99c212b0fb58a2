"""`slim.metrics`: each gives its value so far and an op that adds a batch. Predictions first."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.ops import array, math, nn
from slimlite.training.metrics import averages, binary, curves, ranking, thresholds
from slimlite.training.metrics.accumulators import (
    Collections,
    Metric,
    lined_up,
)
from slimlite.training.metrics.thresholds import confusion_matrix_at_thresholds

__all__ = [
    "accuracy",
    "aggregate_metric_map",
    "aggregate_metrics",
    "sparse_recall_at_top_k",
    "streaming_accuracy",
    "streaming_auc",
    "streaming_concat",
    "streaming_false_negative_rate",
    "streaming_false_negative_rate_at_thresholds",
    "streaming_false_negatives",
    "streaming_false_negatives_at_thresholds",
    "streaming_false_positive_rate",
    "streaming_false_positive_rate_at_thresholds",
    "streaming_false_positives",
    "streaming_false_positives_at_thresholds",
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
    "streaming_sensitivity_at_specificity",
    "streaming_sparse_average_precision_at_k",
    "streaming_sparse_average_precision_at_top_k",
    "streaming_sparse_precision_at_k",
    "streaming_sparse_precision_at_top_k",
    "streaming_sparse_recall_at_k",
    "streaming_specificity_at_sensitivity",
    "streaming_true_negatives",
    "streaming_true_negatives_at_thresholds",
    "streaming_true_positives",
    "streaming_true_positives_at_thresholds",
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


def _counter(key: str) -> Callable[..., Metric]:
    def streaming(
        predictions: TensorLike,
        labels: TensorLike,
        thresholds: Sequence[float],
        weights: TensorLike = None,
    ) -> Metric:
        """The weight of one outcome, when the probabilities above each threshold count as true."""
        values, updates = confusion_matrix_at_thresholds(
            labels, predictions, thresholds, weights, [key]
        )
        return values[key], updates[key]

    return streaming


streaming_concat = averages.streaming_concat
streaming_mean = averages.mean
streaming_mean_tensor = averages.mean_tensor
streaming_percentage_less = averages.percentage_below
streaming_sparse_precision_at_k = _swapped(ranking.precision_at_k)
streaming_sparse_recall_at_k = _swapped(ranking.recall_at_k)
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
streaming_false_negative_rate = _swapped(thresholds.false_negative_rate)
streaming_false_negative_rate_at_thresholds = _swapped(thresholds.false_negative_rate_at_thresholds)
streaming_false_positive_rate = _swapped(thresholds.false_positive_rate)
streaming_false_positive_rate_at_thresholds = _swapped(thresholds.false_positive_rate_at_thresholds)
streaming_true_positives_at_thresholds = _counter("tp")
streaming_true_negatives_at_thresholds = _counter("tn")
streaming_false_positives_at_thresholds = _counter("fp")
streaming_false_negatives_at_thresholds = _counter("fn")
streaming_sensitivity_at_specificity = _swapped(curves.sensitivity_at_specificity)
streaming_specificity_at_sensitivity = _swapped(curves.specificity_at_sensitivity)
streaming_sparse_average_precision_at_k = _swapped(ranking.average_precision_at_k)


def streaming_sparse_precision_at_top_k(
    top_k_predictions: TensorLike,
    labels: TensorLike,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of each row's best classes that are labels."""
    collections = metrics_collections, updates_collections
    return ranking.precision_at_top_k(
        labels, top_k_predictions, None, class_id, weights, *collections, name
    )


def sparse_recall_at_top_k(
    labels: TensorLike,
    top_k_predictions: TensorLike,
    class_id: int | None = None,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the labels that are among their row's best classes."""
    collections = metrics_collections, updates_collections
    return ranking.recall_at_top_k(
        labels, top_k_predictions, None, class_id, weights, *collections, name
    )


def streaming_sparse_average_precision_at_top_k(
    top_k_predictions: TensorLike,
    labels: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean over rows of the precision at each label among their best classes."""
    collections = metrics_collections, updates_collections
    return ranking.average_precision_at_top_k(
        labels, top_k_predictions, weights, *collections, name
    )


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
