"""What streaming metrics are made of: running sums, and the counts that a batch adds to them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DTypeLike, GraphKeys, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, compatible, count, show
from slimlite.ops import (
    array,
    assert_equal,
    assign_add,
    convert_to_tensor,
    math,
    with_dependencies,
)
from slimlite.ops.base import Op
from slimlite.training.losses.weighting import broadcast_weights, fit_rank
from slimlite.variables import Variable

__all__ = [
    "OUTCOMES",
    "Collections",
    "ConfusionCounts",
    "Metric",
    "ThresholdCounts",
    "lined_up",
    "metric_variable",
    "published",
    "streamed",
    "weights_for",
    "zeroed_variable",
]

Metric = tuple[Tensor, Tensor]
"""A metric's value, and the op that adds a batch to it."""

Collections = Iterable[str] | None

OUTCOMES = ("true_positives", "false_negatives", "true_negatives", "false_positives")


def metric_variable(initial: TensorLike, name: str | None, validate_shape: bool = True) -> Variable:
    """A variable that `local_variables_initializer` sets back."""
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    return Variable(initial, False, keys, validate_shape, name=name)


def zeroed_variable(
    shape: Any, dtype: DTypeLike, validate_shape: bool = True, name: str | None = None
) -> Variable:
    """A `metric_variable` that starts at zero."""
    return metric_variable(functools.partial(array.zeros, shape, dtype), name, validate_shape)


def published(value: Tensor, update: Tensor, values: Collections, updates: Collections) -> Metric:
    """The metric, after adding its two parts to these collections."""
    value.graph.add_to_collections(values or (), value)
    value.graph.add_to_collections(updates or (), update)
    return value, update


def streamed(
    increments: Mapping[str, Tensor],
    formula: Callable[..., Tensor],
    values: Collections,
    updates: Collections,
) -> Metric:
    """The metric `formula(*sums)`, where each sum is a variable to which a batch adds."""
    sums = {zeroed_variable(x.shape, x.dtype, name=name): x for name, x in increments.items()}
    value = array.identity(formula(*map(convert_to_tensor, sums)), "value")
    update = formula(*(assign_add(total, x) for total, x in sums.items()))
    return published(value, array.identity(update, "update_op"), values, updates)


class SameShape(Op):
    """Passes predictions on if they have the labels' shape, so that nothing is broadcast."""

    signature = "TA"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        first, second = map(array.shape, inputs)
        return [with_dependencies([assert_equal(first, second)], inputs[0])]

    def shape(self, predictions: Spec, labels: Spec) -> Sizes:
        if not compatible(predictions.sizes, labels.sizes):
            raise ValueError(
                f"Shapes {show(predictions.sizes)} of the predictions and {show(labels.sizes)} of "
                "the labels are incompatible. For classes, take the argmax of logits or one-hot "
                "rows."
            )
        return predictions.sizes

    def compute(self, predictions: Array, labels: Array) -> Array:
        return predictions


def lined_up(labels: TensorLike, predictions: TensorLike) -> tuple[Tensor, Tensor]:
    """Both in one shape, after dropping a last axis of size 1 that only one of them has."""
    predictions = convert_to_tensor(predictions)
    labels = fit_rank(labels, predictions)
    return labels, SameShape()(fit_rank(predictions, labels), labels)


def weights_for(values: Tensor, weights: TensorLike, dtype: str = "float32") -> Tensor:
    """A weight for each of the values, which is 1 if `weights` is None."""
    weights = fit_rank(1.0 if weights is None else weights, values, expand=True)
    return broadcast_weights(weights, values, dtype)


class ThresholdCounts(Op):
    """The weight of each of `OUTCOMES` at each threshold, from labels, predictions and weights."""

    thresholds: tuple[float, ...]
    signature = "BTT"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        labels, predictions, weights = (array.reshape(x, [-1, 1]) for x in inputs)
        above = predictions > array.constant(self.thresholds, predictions.dtype)
        cases = labels & above, labels & ~above, ~labels & ~above, ~labels & above
        return [math.reduce_sum(array.cast(array.stack(cases), weights.dtype) * weights, 1)]

    def shape(self, *inputs: Spec) -> Sizes:
        return len(OUTCOMES), len(self.thresholds)

    def compute(self, labels: Array, predictions: Array, weights: Array) -> Array:
        outside = predictions[~((predictions >= 0) & (predictions <= 1))]
        if outside.size:
            raise ValueError(
                f"predictions must be in [0, 1], but one is {outside[0]}. Logits need a sigmoid."
            )
        limits, places = np.unique(np.array(self.thresholds, np.float32), return_inverse=True)
        passed = np.searchsorted(limits, predictions)

        def below_and_above(chosen: Array) -> tuple[Array, Array]:
            bins = np.bincount(passed[chosen], weights[chosen], len(limits) + 1)
            return np.cumsum(bins)[places], np.cumsum(bins[::-1])[::-1][places + 1]

        missed, found = below_and_above(labels)
        return np.stack([found, missed, *below_and_above(~labels)])


class ConfusionCounts(Op):
    """The weight of each label and prediction. What has no weight may be out of range."""

    classes: int
    signature = "IIT"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        *pair, weights = (array.reshape(x, [-1]) for x in inputs)
        counted = array.cast(math.not_equal(weights, 0), "int32")
        cells = array.stack([array.cast(x, "int32") * counted for x in pair], 1)
        return [array.scatter_nd(cells, weights, [self.classes] * 2)]

    def shape(self, *inputs: Spec) -> Sizes:
        if len({count(x.sizes) for x in inputs} - {None}) > 1:
            raise ValueError("each label needs one prediction, such as an argmax, and one weight.")
        return self.classes, self.classes

    def compute(self, labels: Array, predictions: Array, weights: Array) -> Array:
        counted = weights.ravel() != 0
        labels, predictions = labels.ravel()[counted], predictions.ravel()[counted]
        for name, values in (("label", labels), ("prediction", predictions)):
            outside = values[(values < 0) | (values >= self.classes)]
            if outside.size:
                raise ValueError(
                    f"{name} {outside[0]} is not in [0, {self.classes}). To ignore it, give it a "
                    "weight of 0."
                )
        cells = labels * self.classes + predictions
        counts = np.bincount(cells, weights.ravel()[counted], self.classes**2)
        return counts.reshape(self.classes, self.classes)
