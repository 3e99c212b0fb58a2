"""Areas under a curve that need no thresholds: from all the scores, or from histograms of them."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple, TypeVar

from slimlite.graph import GraphKeys, Operation, Tensor, TensorLike
from slimlite.ops import (
    Assert,
    array,
    assign_add,
    convert_to_tensor,
    group,
    math,
    with_dependencies,
)
from slimlite.training.metrics.accumulators import (
    Collections,
    lined_up,
    weights_for,
)
from slimlite.training.metrics.averages import streaming_concat
from slimlite.training.metrics.binary import check_curve
from slimlite.variables import Variable, variable_scope

__all__ = ["auc_using_histogram", "auc_with_confidence_intervals", "streaming_dynamic_auc"]

T = TypeVar("T")

_EPSILON = 1e-7


def _by_score(
    labels: TensorLike, predictions: TensorLike, weights: TensorLike
) -> tuple[Tensor, Tensor, Operation]:
    """The weight of true and of false labels at each score so far, highest first, and an update."""
    labels, scores = lined_up(array.cast(labels, "int64"), array.cast(predictions, "float64"))
    checks = [
        Assert(math.reduce_all(holds), [f"labels must be 0 or 1, at least one is {what}"])
        for holds, what in ((labels >= 0, "<0"), (labels <= 1, ">1"))
    ]
    true = with_dependencies(checks, array.cast(labels, "float64"))
    columns = {"concat_preds": scores, "concat_labels": true}
    if weights is not None:
        columns["concat_weights"] = weights_for(scores, weights, "float64")
    kept, updates = zip(
        *(streaming_concat(array.reshape(x, [-1]), name=key) for key, x in columns.items())
    )
    order = array.argsort(-kept[0])
    scores, true, *given = (array.gather(x, order) for x in kept)
    weights = given[0] if given else 1.0
    distinct, places = array.unique(scores)
    positive, negative = (
        math.unsorted_segment_sum(weights * x, places, array.size(distinct))
        for x in (true, 1 - true)
    )
    return positive, negative, group(updates)


def _outranked(weights: Tensor, reverse: bool) -> Tensor:
    """The share of the weights that come before each place, and half of those at it."""
    return math.div_no_nan(
        math.cumsum(weights, reverse=reverse) - weights / 2, math.reduce_sum(weights)
    )


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return math.div_no_nan(math.reduce_sum(values * weights), math.reduce_sum(weights))


def _collected(
    value: T, update: Operation, values: Collections, updates: Collections
) -> tuple[T, Operation]:
    update.graph.add_to_collections(values or (), value)
    update.graph.add_to_collections(updates or (), update)
    return value, update


def streaming_dynamic_auc(
    labels: TensorLike,
    predictions: TensorLike,
    curve: str = "ROC",
    metrics_collections: Collections = (),
    updates_collections: Collections = (),
    name: str | None = None,
    weights: TensorLike = None,
) -> tuple[Tensor, Operation]:
    """The exact area under the "ROC" or "PR" curve, or 0 if all labels are alike.

    Every score is kept and is a threshold, so the scores need not be probabilities.
    """
    check_curve(curve)
    with variable_scope(name, "dynamic_auc", [labels, predictions, weights]):
        positive, negative, update = _by_score(labels, predictions, weights)
        if curve == "ROC":
            heights = _outranked(negative, reverse=True)
        else:
            found, chosen = math.cumsum(positive), math.cumsum(positive + negative)
            precision = array.concat([[1.0], 1 - math.div_no_nan(chosen - found, chosen)], 0)
            heights = (precision[:-1] + precision[1:]) / 2
        area = _mean(heights, positive) * array.cast(math.reduce_sum(negative) > 0, "float64")
        return _collected(area, update, metrics_collections, updates_collections)


class AucData(NamedTuple):
    """An area, and the bounds of its confidence interval."""

    auc: Tensor
    lower: Tensor
    upper: Tensor


def auc_with_confidence_intervals(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    alpha: float = 0.95,
    logit_transformation: bool = True,
    metrics_collections: Collections = (),
    updates_collections: Collections = (),
    name: str | None = None,
) -> tuple[AucData, Operation]:
    """The exact area under the ROC curve, with DeLong's interval at the confidence `alpha`.

    With `logit_transformation` the interval is symmetric in logits, so it stays within 0 and 1.
    All three are 0 until there are both labels, and the weights add up to 1.
    """
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1; currently {alpha:.02f}")
    with variable_scope(name, "auc_with_confidence_intervals", [labels, predictions, weights]):
        positive, negative, update = _by_score(labels, predictions, weights)
        places = _outranked(negative, reverse=True), _outranked(positive, reverse=False)
        area, variances = _mean(places[0], positive), []
        for place, each in zip(places, (positive, negative)):
            total = math.reduce_sum(each)
            spread = math.reduce_sum(each * math.square(place - area)) / (total - 1 + _EPSILON)
            variances.append(spread / (total + _EPSILON))
        reach = NormalDist().inv_cdf((1 + alpha) / 2) * math.sqrt(math.add_n(variances))
        bounds = [area - reach, area + reach]
        if logit_transformation:
            rest = 1 - area + _EPSILON
            bounds = [
                math.sigmoid(math.log(area / rest) + x / (area * rest)) for x in (-reach, reach)
            ]
        area *= array.cast(math.reduce_sum(positive + negative) >= 1, "float64")
        is_open = (area > 0) & (area < 1)
        result = AucData(
            *(array.cast(array.where(is_open, x, area), "float32") for x in (area, *bounds))
        )
        return _collected(result, update, metrics_collections, updates_collections)


def running_sums(tensor: TensorLike, len_tensor: int) -> Tensor:
    """The cumulative sums of a vector that must have this length."""
    return math.cumsum(array.ensure_shape(tensor, [len_tensor]))


def auc_using_histogram(
    boolean_labels: TensorLike,
    scores: TensorLike,
    score_range: TensorLike,
    nbins: int = 100,
    collections: Collections = None,
    check_shape: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Operation]:
    """The area under the ROC curve, from a histogram of the scores for each label.

    The histograms are variables in `collections`, by default the local ones.
    """
    with variable_scope(name, "auc_using_histogram", [boolean_labels, scores, score_range]):
        labels, scores = convert_to_tensor(boolean_labels, "bool"), convert_to_tensor(scores)
        if check_shape:
            labels, scores = (array.ensure_shape(x, [None]) for x in (labels, scores))
        keys, rates, updates = (
            [GraphKeys.LOCAL_VARIABLES] if collections is None else collections,
            [],
            [],
        )
        for key, chosen in (("true", labels), ("false", ~labels)):
            total = Variable(
                array.zeros([nbins], "int64"), False, keys, name=f"hist_accumulate/hist_{key}_acc"
            )
            counts = math.histogram_fixed_width(
                array.boolean_mask(scores, chosen), score_range, nbins, "int64"
            )
            updates.append(assign_add(total, counts))
            shares = array.cast(total[::-1] / math.reduce_sum(total), "float32")
            rates.append(array.pad(running_sums(shares, nbins), [[1, 0]]))
        y, x = rates
        return math.reduce_sum((x[1:] - x[:-1]) * (y[1:] + y[:-1]) / 2), group(updates)
