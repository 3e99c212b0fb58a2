"""The means, errors and class scores of `tf.metrics`. Labels come first."""

from __future__ import annotations

import numpy as np

from slimlite.graph import Tensor, TensorLike
from slimlite.graph.sizes import normalize_axis
from slimlite.ops import array, assign, assign_add, convert_to_tensor, math, with_dependencies
from slimlite.training.metrics.accumulators import (
    Collections,
    ConfusionCounts,
    Metric,
    lined_up,
    metric_variable,
    published,
    streamed,
    weights_for,
)
from slimlite.training.metrics.ranking import precision_at_k, recall_at_k
from slimlite.variables import variable_scope

__all__ = [
    "accuracy",
    "count",
    "mean",
    "mean_absolute_error",
    "mean_cosine_distance",
    "mean_iou",
    "mean_per_class_accuracy",
    "mean_relative_error",
    "mean_squared_error",
    "mean_tensor",
    "percentage_below",
    "precision_at_k",
    "recall_at_k",
    "root_mean_squared_error",
    "streaming_concat",
]


def mean(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weighted mean of all values so far.

    >>> value, update = mean([1.0, 2.0, 6.0])
    >>> update.numpy().item(), value.numpy().item()
    (3.0, 3.0)

    Args:
        values: One batch's values.
        weights: A scalar, or a tensor of the same rank whose sizes are the same or 1.
        metrics_collections: Collections for the value.
        updates_collections: Collections for the update.
        name: The scope of the metric's local variables.

    Returns:
        The value so far, and a tensor that adds a batch and gives the new value.
    """
    with variable_scope(name, "mean", [values, weights]):
        return streamed(
            _sums(values, weights), math.div_no_nan, metrics_collections, updates_collections
        )


def _sums(values: TensorLike, weights: TensorLike) -> dict[str, Tensor]:
    values = array.cast(values, "float32")
    weights = weights_for(values, weights)
    return {"total": math.reduce_sum(values * weights), "count": math.reduce_sum(weights)}


def count(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of all values so far."""
    with variable_scope(name, "count", [values, weights]):
        added = math.reduce_sum(weights_for(convert_to_tensor(values), weights))
        return streamed({"count": added}, array.identity, metrics_collections, updates_collections)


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
        size = assign(
            metric_variable(0, "size"), with_dependencies([update], array.shape(joined)[axis])
        )
        return published(value, size, metrics_collections, updates_collections)


def _errors(labels: TensorLike, predictions: TensorLike) -> Tensor:
    labels, predictions = lined_up(labels, predictions)
    common = predictions.dtype if predictions.dtype.is_floating else "float32"
    return array.cast(predictions, common) - array.cast(labels, common)


def mean_tensor(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean of each element over the batches, which must have one known shape."""
    with variable_scope(name, "mean", [values, weights]):
        values = array.cast(values, "float32")
        weights = weights_for(values, weights)
        sums = {"total_tensor": values * weights, "count_tensor": weights}
        return streamed(sums, math.div_no_nan, metrics_collections, updates_collections)


def accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """How often the prediction equals the label. Both are classes, not logits."""
    labels, predictions = lined_up(labels, predictions)
    right = math.equal(array.cast(predictions, labels.dtype), labels)
    return mean(right, weights, metrics_collections, updates_collections, name or "accuracy")


def percentage_below(
    values: TensorLike,
    threshold: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the values, from 0 to 1, that are below a threshold."""
    below, name = math.less(values, threshold), name or "percentage_below_threshold"
    return mean(below, weights, metrics_collections, updates_collections, name)


def mean_absolute_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean distance of predictions from labels."""
    errors, name = math.abs(_errors(labels, predictions)), name or "mean_absolute_error"
    return mean(errors, weights, metrics_collections, updates_collections, name)


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean squared distance of predictions from labels."""
    errors, name = math.square(_errors(labels, predictions)), name or "mean_squared_error"
    return mean(errors, weights, metrics_collections, updates_collections, name)


def root_mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The root of `mean_squared_error`."""
    name = name or "root_mean_squared_error"
    value, update = map(math.sqrt, mean_squared_error(labels, predictions, weights, name=name))
    return published(value, update, metrics_collections, updates_collections)


def mean_relative_error(
    labels: TensorLike,
    predictions: TensorLike,
    normalizer: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean of each absolute error over its normalizer, or of 0 where that is 0."""
    errors, normalizer = lined_up(math.abs(_errors(labels, predictions)), normalizer)
    errors = math.div_no_nan(errors, array.cast(normalizer, errors.dtype))
    return mean(
        errors, weights, metrics_collections, updates_collections, name or "mean_relative_error"
    )


def mean_cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    dim: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """One minus the mean dot product of unit vectors along the axis `dim`."""
    cosines = math.reduce_sum(math.multiply(*lined_up(labels, predictions)), dim, True)
    value, update = mean(cosines, weights, name=name or "mean_cosine_distance")
    return published(1.0 - value, 1.0 - update, metrics_collections, updates_collections)


def _confusion(
    labels: TensorLike, predictions: TensorLike, classes: int, weights: TensorLike
) -> Tensor:
    labels, predictions = array.cast(labels, "int64"), array.cast(predictions, "int64")
    weights = array.cast(1.0 if weights is None else weights, "float64")
    if weights.sizes == ():
        weights = weights_for(labels, weights, "float64")
    return ConfusionCounts(int(classes))(labels, predictions, weights)


def mean_iou(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Intersection over union, averaged over the classes seen. The update gives the confusions."""
    with variable_scope(name, "mean_iou", [labels, predictions, weights]):
        counts = _confusion(labels, predictions, num_classes, weights)
        total = metric_variable(array.zeros(counts.sizes, "float64"), "total_confusion_matrix")
        both = math.reduce_sum(total * np.eye(num_classes), 0)
        either = math.reduce_sum(total, 0) + math.reduce_sum(total, 1) - both
        seen = math.reduce_sum(array.cast(either > 0, "float64"))
        value = math.div_no_nan(math.reduce_sum(math.div_no_nan(both, either)), seen)
        value = array.cast(value, "float32", "mean_iou")
        return published(value, assign_add(total, counts), metrics_collections, updates_collections)


def mean_per_class_accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean over all classes of their accuracy. The update gives each class's."""
    with variable_scope(name, "mean_accuracy", [labels, predictions, weights]):
        counts = array.cast(_confusion(labels, predictions, num_classes, weights), "float32")
        right = math.reduce_sum(counts * np.eye(num_classes, dtype="float32"), 1)
        sums = {"total": math.reduce_sum(counts, 1), "count": right}
        each, update = streamed(sums, lambda total, hits: math.div_no_nan(hits, total), (), ())
        value = math.reduce_mean(each, name="mean_accuracy")
        return published(value, update, metrics_collections, updates_collections)
