"""Metrics that are read off a curve over evenly spaced thresholds. Labels come first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slimlite.graph import Operation, Tensor, TensorLike
from slimlite.ops import (
    Assert,
    array,
    assign_add,
    group,
    math,
    with_dependencies,
)
from slimlite.training.metrics.accumulators import (
    OUTCOMES,
    Collections,
    Metric,
    lined_up,
    metric_variable,
    streamed,
    weights_for,
)
from slimlite.training.metrics.binary import (
    check_curve,
    curve_points,
    curve_thresholds,
    outcomes,
    share,
)
from slimlite.variables import variable_scope

__all__ = [
    "f1_score",
    "precision_at_recall",
    "precision_recall_at_equal_thresholds",
    "recall_at_precision",
    "sensitivity_at_specificity",
    "specificity_at_sensitivity",
    "streaming_curve_points",
]

_EPSILON = 1e-7


def _check_share(value: float, what: str) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"`{what}` must be in the range [0, 1], not {value}.")


def _rate(right: Tensor, wrong: Tensor) -> Tensor:
    return right / (right + wrong + _EPSILON)


def _last(flags: Tensor) -> Tensor:
    """Where the last true one is, or 0."""
    return math.argmax(math.cumsum(array.cast(flags, "int32")))


def sensitivity_at_specificity(
    labels: TensorLike,
    predictions: TensorLike,
    specificity: float,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The recall at the threshold whose share of false labels predicted false is nearest."""
    _check_share(specificity, "specificity")

    def value(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        return _rate(tp, fn)[math.argmin(math.abs(_rate(tn, fp) - specificity))]

    with variable_scope(name, "sensitivity_at_specificity", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, curve_thresholds(num_thresholds), *OUTCOMES)
        return streamed(counts, value, metrics_collections, updates_collections)


def specificity_at_sensitivity(
    labels: TensorLike,
    predictions: TensorLike,
    sensitivity: float,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of false labels predicted false, at the threshold whose recall is nearest."""
    _check_share(sensitivity, "sensitivity")

    def value(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        gaps = math.abs(_rate(tp, fn) - sensitivity)
        return _rate(tn, fp)[_last(gaps <= math.reduce_min(gaps))]

    with variable_scope(name, "specificity_at_sensitivity", [labels, predictions, weights]):
        counts = outcomes(
            labels,
            predictions,
            weights,
            [*curve_thresholds(num_thresholds)[:-1], 1 - _EPSILON],
            *OUTCOMES,
        )
        return streamed(counts, value, metrics_collections, updates_collections)


def recall_at_precision(
    labels: TensorLike,
    predictions: TensorLike,
    precision: float,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
    strict_mode: bool = False,
) -> Metric:
    """The recall where the precision is nearest; with `strict_mode`, nearest and no lower."""
    _check_share(precision, "precision")

    def value(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        gaps = _rate(tp, fp) - precision
        allowed = gaps >= 0 if strict_mode else array.ones_like(gaps, "bool")
        nearest = math.argmin(array.where_v2(allowed, math.abs(gaps), 2.0))
        return _rate(tp, fn)[nearest] * array.cast(allowed[nearest], "float32")

    with variable_scope(name, "recall_at_precision", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, curve_thresholds(num_thresholds), *OUTCOMES)
        return streamed(counts, value, metrics_collections, updates_collections)


def precision_at_recall(
    labels: TensorLike,
    predictions: TensorLike,
    target_recall: float,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The precision at the highest threshold that reaches a recall."""
    _check_share(target_recall, "target_recall")

    def value(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        return _rate(tp, fp)[_last(share(tp, fn) >= target_recall)]

    with variable_scope(name, "precision_at_recall", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, curve_thresholds(num_thresholds), *OUTCOMES)
        return streamed(counts, value, metrics_collections, updates_collections)


def f1_score(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The highest harmonic mean of precision and recall that any threshold gives."""

    def value(tp: Tensor, fn: Tensor, fp: Tensor) -> Tensor:
        precision, recall = _rate(tp, fp), _rate(tp, fn)
        return math.reduce_max(math.div_no_nan(2.0 * precision * recall, precision + recall))

    with variable_scope(name, "f1", [labels, predictions, weights]):
        wanted = "true_positives", "false_negatives", "false_positives"
        counts = outcomes(labels, predictions, weights, curve_thresholds(num_thresholds), *wanted)
        return streamed(counts, value, metrics_collections, updates_collections)


def streaming_curve_points(
    labels: TensorLike = None,
    predictions: TensorLike = None,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    curve: str = "ROC",
    name: str | None = None,
) -> Metric:
    """The points of the "ROC" or "PR" curve that `auc` measures, as `[num_thresholds, 2]`."""
    check_curve(curve)

    def points(*counts: Tensor) -> Tensor:
        return array.stack(curve_points(curve, *counts), 1)

    with variable_scope(name, "curve_points", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, curve_thresholds(num_thresholds), *OUTCOMES)
        return streamed(counts, points, metrics_collections, updates_collections)


class PrecisionRecallData(NamedTuple):
    """Vectors with an entry for each threshold."""

    tp: Tensor
    fp: Tensor
    tn: Tensor
    fn: Tensor
    precision: Tensor
    recall: Tensor
    thresholds: Tensor


def precision_recall_at_equal_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    num_thresholds: int | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> tuple[PrecisionRecallData, Operation]:
    """The counts, precision and recall at evenly spaced thresholds, by default 201, and an update.

    A probability that equals a threshold counts as true. Updates always lock.
    """
    count = 201 if num_thresholds is None else num_thresholds
    with variable_scope(
        name, "precision_recall_at_equal_thresholds", [labels, predictions, weights]
    ):
        labels, predictions = lined_up(array.cast(labels, "bool"), predictions)
        inside = math.reduce_all((predictions >= 0) & (predictions <= 1))
        checked = with_dependencies(
            [Assert(inside, ["predictions must be in [0, 1]"])], predictions
        )
        bins = array.cast(math.floor(checked * (count - 1)), "int32")
        weights, true = weights_for(checked, weights, "float64"), array.cast(labels, "float64")
        totals, updates = [], []
        for key, chosen in (("tp_buckets", true), ("fp_buckets", 1 - true)):
            total = metric_variable(array.zeros([count], "float64"), f"variables/{key}")
            updates.append(
                assign_add(total, math.unsorted_segment_sum(chosen * weights, bins, count))
            )
            totals.append(math.cumsum(total, reverse=True))
        tp, fp = totals
        tn, fn = fp[0] - fp, tp[0] - tp
        rates = [tp / math.maximum(tp + wrong, _EPSILON) for wrong in (fp, fn)]
        parts = tp, fp, tn, fn, *rates, np.linspace(0, 1, count)
        return PrecisionRecallData(*(array.cast(x, checked.dtype) for x in parts)), group(updates)
