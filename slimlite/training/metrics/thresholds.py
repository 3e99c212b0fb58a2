"""Counts and rates of mistakes, at thresholds that the caller gives. Labels come first."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from slimlite.graph import Tensor, TensorLike
from slimlite.ops import (
    array,
)
from slimlite.training.metrics.accumulators import (
    OUTCOMES,
    Collections,
    Metric,
    streamed,
)
from slimlite.training.metrics.binary import decided, outcomes, share
from slimlite.variables import variable_scope

__all__ = [
    "confusion_matrix_at_thresholds",
    "false_negative_rate",
    "false_negative_rate_at_thresholds",
    "false_negatives_at_thresholds",
    "false_positive_rate",
    "false_positive_rate_at_thresholds",
    "false_positives_at_thresholds",
    "true_negatives_at_thresholds",
    "true_positives_at_thresholds",
]

_KEYS = dict(zip(("tp", "fn", "tn", "fp"), OUTCOMES))


def confusion_matrix_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    includes: Collection[str] | None = None,
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The values and the updates of "tp", "fn", "tn" and "fp", or of those in `includes`."""
    if unknown := set(includes or ()) - set(_KEYS):
        raise ValueError(f"Invalid keys {sorted(unknown)}: includes may hold {list(_KEYS)}.")
    wanted = {key: name for key, name in _KEYS.items() if includes is None or key in includes}
    counts = outcomes(labels, predictions, weights, thresholds, *wanted.values())
    pairs = {
        key: streamed({name: counts[name]}, array.identity, (), ()) for key, name in wanted.items()
    }
    return {key: pair[0] for key, pair in pairs.items()}, {
        key: pair[1] for key, pair in pairs.items()
    }


def true_positives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the probabilities above each threshold with a true label."""
    with variable_scope(name, "true_positives", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, thresholds, "true_positives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def false_positives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the probabilities above each threshold with a false label."""
    with variable_scope(name, "false_positives", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, thresholds, "false_positives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def true_negatives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the probabilities up to each threshold with a false label."""
    with variable_scope(name, "true_negatives", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, thresholds, "true_negatives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def false_negatives_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The weight of the probabilities up to each threshold with a true label."""
    with variable_scope(name, "false_negatives", [labels, predictions, weights]):
        counts = outcomes(labels, predictions, weights, thresholds, "false_negatives")
        return streamed(counts, array.identity, metrics_collections, updates_collections)


def false_positive_rate(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the false labels that are predicted true."""
    with variable_scope(name, "false_positive_rate", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "false_positives", "true_negatives")
        return streamed(counts, share, metrics_collections, updates_collections)


def false_positive_rate_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """`false_positive_rate` when the probabilities above each threshold count as true."""
    with variable_scope(name, "false_positive_rate_at_thresholds", [labels, predictions, weights]):
        counts = outcomes(
            labels, predictions, weights, thresholds, "true_negatives", "false_positives"
        )
        return streamed(
            counts,
            lambda right, wrong: share(wrong, right),
            metrics_collections,
            updates_collections,
        )


def false_negative_rate(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The share of the true labels that are predicted false."""
    with variable_scope(name, "false_negative_rate", [labels, predictions, weights]):
        counts = decided(labels, predictions, weights, "false_negatives", "true_positives")
        return streamed(counts, share, metrics_collections, updates_collections)


def false_negative_rate_at_thresholds(
    labels: TensorLike,
    predictions: TensorLike,
    thresholds: Sequence[float],
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """`false_negative_rate` when the probabilities above each threshold count as true."""
    with variable_scope(name, "false_negative_rate_at_thresholds", [labels, predictions, weights]):
        counts = outcomes(
            labels, predictions, weights, thresholds, "true_positives", "false_negatives"
        )
        return streamed(
            counts,
            lambda right, wrong: share(wrong, right),
            metrics_collections,
            updates_collections,
        )
