"""How well two things go together: covariance, correlation and kappa."""

from __future__ import annotations

from slimlite.graph import Tensor, TensorLike, control_dependencies
from slimlite.ops import (
    array,
    assign_add,
    math,
)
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
from slimlite.variables import variable_scope

__all__ = ["cohen_kappa", "streaming_covariance", "streaming_pearson_correlation"]


def streaming_covariance(
    predictions: TensorLike,
    labels: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The unbiased covariance, in which weights count as repeats. It is NaN up to one value."""
    with variable_scope(name, "covariance", [labels, predictions, weights]):
        y, x = (array.cast(each, "float32") for each in lined_up(labels, predictions))
        weights = weights_for(x, weights)
        count, mean_x, mean_y, comoment = (
            metric_variable(0.0, key)
            for key in ("count", "mean_prediction", "mean_label", "comoment")
        )
        # Each batch is centred on its own means, so that a large offset cancels nothing.
        added = math.reduce_sum(weights)
        own_x, own_y = (math.div_no_nan(math.reduce_sum(each * weights), added) for each in (x, y))
        part = math.div_no_nan(added, count + added)
        apart_x, apart_y = own_x - mean_x, own_y - mean_y
        gain = (
            math.reduce_sum((x - own_x) * (y - own_y) * weights) + apart_x * apart_y * count * part
        )
        moves = [assign_add(mean_x, apart_x * part), assign_add(mean_y, apart_y * part)]

        def covariance(total: TensorLike, n: TensorLike) -> Tensor:
            return array.where(n <= 1.0, float("nan"), total / (n - 1.0))

        with control_dependencies([gain, *moves]):
            update = covariance(assign_add(comoment, gain), assign_add(count, added))
        return published(
            covariance(comoment, count), update, metrics_collections, updates_collections
        )


def streaming_pearson_correlation(
    predictions: TensorLike,
    labels: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Pearson's r."""
    with variable_scope(name, "pearson_r", [labels, predictions, weights]):
        y, x = lined_up(labels, predictions)
        pairs = {"covariance": (x, y), "variance_predictions": (x, x), "variance_labels": (y, y)}
        parts = [streaming_covariance(*pair, weights, name=key) for key, pair in pairs.items()]
        value, update = (xy / (math.sqrt(xx) * math.sqrt(yy)) for xy, xx, yy in zip(*parts))
        return published(value, update, metrics_collections, updates_collections)


def cohen_kappa(
    labels: TensorLike,
    predictions_idx: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """How far two sets of classes agree beyond chance: 1 for fully, and 0 for no more."""
    if num_classes < 2:
        raise ValueError(f"`num_classes` must be >= 2, not {num_classes}.")

    def kappa(*counts: Tensor) -> Tensor:
        agreed, rows, columns = (array.cast(x, "float64") for x in counts)
        total = math.reduce_sum(rows)
        by_chance = math.div_no_nan(math.reduce_sum(rows * columns), total)
        return math.div_no_nan(math.reduce_sum(agreed) - by_chance, total - by_chance)

    with variable_scope(name, "cohen_kappa", [labels, predictions_idx, weights]):
        labels, guesses = (array.cast(x, "int64") for x in lined_up(labels, predictions_idx))
        table = ConfusionCounts(int(num_classes))(
            labels, guesses, weights_for(labels, weights, "float64")
        )
        table = array.cast(table, "int64" if weights is None else "float32")
        sums = {
            "po": array.diag_part(table),
            "pe_row": math.reduce_sum(table, 0),
            "pe_col": math.reduce_sum(table, 1),
        }
        return streamed(sums, kappa, metrics_collections, updates_collections)
