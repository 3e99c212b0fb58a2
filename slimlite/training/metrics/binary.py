"""The part of `tf.metrics` for labels that are true or false. Labels come first."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from slimlite.graph import Tensor, TensorLike
from slimlite.ops import array, math
from slimlite.training.metrics.accumulators import (
    OUTCOMES,
    Collections,
    Metric,
    ThresholdCounts,
    lined_up,
    streamed,
    weights_for,
)
from slimlite.variables import variable_scope

__all__ = [
    "auc",
    "false_negatives",
    "false_positives",
    "precision",
    "precision_at_thresholds",
    "recall",
    "recall_at_thresholds",
    "true_negatives",
    "true_positives",
]

_OFF_THE_ENDS = 1e-7
_AUC_EPSILON = 1e-6
_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda left, right: (left + right) / 2.0,
    "careful_interpolation": lambda left, right: (left + right) / 2.0,
    "minoring": math.minimum,
    "majoring": math.maximum,
}


def outcomes(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike,
    thresholds: Sequence[float],
    *wanted: str,
) -> dict[str, Tensor]:
    """One batch's weight of the `wanted` outcomes at each threshold."""
    labels, predictions = lined_up(array.cast(labels, "bool"), array.cast(predictions, "float32"))
    op = ThresholdCounts(tuple(map(float, thresholds)))
    counts = op(labels, predictions, weights_for(predictions, weights))
    return {outcome: counts[OUTCOMES.index(outcome)] for outcome in wanted}


def decided(
    labels: TensorLike, predictions: TensorLike, weights: TensorLike, *wanted: str
) -> dict[str, Tensor]:
    """The same for predictions that are true or false already."""
    counts = outcomes(labels, array.cast(predictions, "bool"), weights, [0.5], *wanted)
    return {
        f"{outcome}/count" if len(wanted) > 1 else "count": x[0] for outcome, x in counts.items()
    }


def share(right: Tensor, wrong: Tensor) -> Tensor:
    return math.div_no_nan(right, right + wrong)


def true_positives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the true predictions with a true label."""
    with variable_scope(name, "true_positives", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "true_positives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def false_positives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the true predictions with a false label."""
    with variable_scope(name, "false_positives", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "false_positives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def true_negatives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the false predictions with a false label."""
    with variable_scope(name, "true_negatives", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "true_negatives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def false_negatives(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the false predictions with a true label."""
    with variable_scope(name, "false_negatives", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "false_negatives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def precision(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the true predictions whose label is true. Any number but 0 is true."""
    with variable_scope(name, "precision", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "true_positives", "false_positives")
        return streamed(counts, share, metrics_collections, updates_collections)


def precision_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """`precision` when the probabilities above each threshold count as true."""
    with variable_scope(name, "precision_at_thresholds", [labels, predictions, weights]):
        wanted = "true_positives", "false_positives"
        counts = outcomes(labels, predictions, weights, thresholds, *wanted)
        return streamed(counts, share, metrics_collections, updates_collections)


def recall(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the true labels that are predicted true. Any number but 0 is true."""
    with variable_scope(name, "recall", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "true_positives", "false_negatives")
        return streamed(counts, share, metrics_collections, updates_collections)


def recall_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """`recall` when the probabilities above each threshold count as true."""
    with variable_scope(name, "recall_at_thresholds", [labels, predictions, weights]):
        wanted = "true_positives", "false_negatives"
        counts = outcomes(labels, predictions, weights, thresholds, *wanted)
        return streamed(counts, share, metrics_collections, updates_collections)


def check_curve(curve: str) -> None:
    """Raise ValueError unless it names a curve."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be either ROC or PR, {curve} unknown.")


def curve_thresholds(count: int, inner: Sequence[float] | None = None) -> list[float]:
    """Thresholds from just below 0 to just above 1, evenly spaced unless `inner` gives them."""
    between = np.linspace(0, 1, count)[1:-1] if inner is None else inner
    return [-_OFF_THE_ENDS, *sorted(between), 1 + _OFF_THE_ENDS]


def curve_points(
    curve: str, tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor
) -> tuple[Tensor, Tensor]:
    """The coordinates of the "ROC" or "PR" curve at each threshold."""
    found = (tp + _AUC_EPSILON) / (tp + fn + _AUC_EPSILON)
    if curve == "ROC":
        return fp / (fp + tn + _AUC_EPSILON), found
    return found, (tp + _AUC_EPSILON) / (tp + fp + _AUC_EPSILON)


def auc(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The area under the "ROC" or "PR" curve of predictions that are probabilities.

    The curve has a point for each of `thresholds`, or else for `num_thresholds` evenly spaced ones.
    `summation_method` is "trapezoidal", "careful_interpolation", "minoring" or "majoring".
    """
    check_curve(curve)
    if summation_method not in _HEIGHTS:
        raise ValueError(f"summation_method is one of {list(_HEIGHTS)}, not {summation_method!r}.")
    points = curve_thresholds(num_thresholds, thresholds)

    def area(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        if curve == "PR" and summation_method == "careful_interpolation":
            return _interpolated_area(tp, fp, fn)
        x, y = curve_points(curve, tp, fn, tn, fp)
        return math.reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]))

    with variable_scope(name, "auc", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, points, *OUTCOMES)
        return streamed(counts, area, metrics_collections, updates_collections)


def _interpolated_area(tp: Tensor, fp: Tensor, fn: Tensor) -> Tensor:
    """The area under precision if the counts, and not precision, are linear between thresholds."""
    chosen, gained = tp + fp, tp[:-1] - tp[1:]
    slope = math.div_no_nan(gained, chosen[:-1] - chosen[1:])
    growth = math.log(math.maximum(math.div_no_nan(chosen[:-1], chosen[1:]), 1.0))
    pieces = slope * (gained + (tp[1:] - slope * chosen[1:]) * growth)
    return math.reduce_sum(math.div_no_nan(pieces, tp[1:] + fn[1:]))
