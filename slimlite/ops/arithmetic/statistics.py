"""Moments, counts and histograms."""

from __future__ import annotations

import math

from slimlite.graph import DTypeLike, Tensor, TensorLike, control_dependencies, dtypes, name_scope
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arithmetic.reductions import reduce_max, reduce_mean, reduce_sum
from slimlite.ops.arrays import filling, indexing, joining, reshaping, selection
from slimlite.ops.base import convert_to_tensor, convert_together, either, static_ints
from slimlite.ops.core import sources
from slimlite.ops.flow import checks

__all__ = [
    "bincount",
    "confusion_matrix",
    "count_nonzero",
    "histogram_fixed_width",
    "histogram_fixed_width_bins",
    "normalize_moments",
    "reduce_euclidean_norm",
    "reduce_logsumexp",
    "reduce_std",
    "reduce_variance",
    "sufficient_statistics",
    "weighted_moments",
    "zero_fraction",
]


def count_nonzero(
    input_tensor: TensorLike = None,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
    input: TensorLike = None,
) -> Tensor:
    """How many elements are not zero, over some axes or over all."""
    value = either(input, input_tensor, "input", "input_tensor")
    with name_scope(name, "count_nonzero", [value]):
        x = convert_to_tensor(value)
        ones = sources.to_int64(elementwise.not_equal(x, filling.zeros([], x.dtype)))
        total = reduce_sum(ones, axis, keepdims, None, reduction_indices, keep_dims)
        return sources.cast(total, dtype)


def zero_fraction(value: TensorLike, name: str | None = None) -> Tensor:
    """The fraction of elements that are zero, in float32."""
    with name_scope(name, "zero_fraction", [value]):
        size = sources.size(value, out_type="int64")
        zeros = sources.to_float(size - count_nonzero(value))
        return elementwise.realdiv(zeros, sources.to_float(size), name="fraction")


def reduce_logsumexp(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`log(sum(exp(x)))` over some axes or over all, computed without overflow."""
    axis = either(axis, reduction_indices, "axis", "reduction_indices")
    keep = either(keepdims, keep_dims, "keepdims", "keep_dims")
    with name_scope(name, "ReduceLogSumExp", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        top = reduce_max(x, axis, True)
        top = sources.stop_gradient(selection.where_v2(elementwise.is_finite(top), top, 0))
        logs = elementwise.log(reduce_sum(elementwise.exp(x - top), axis, keep))
        return logs + reduce_sum(top, axis, keep)


def reduce_variance(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The variance over some axes, or over all."""
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        return reduce_mean(elementwise.square(x - reduce_mean(x, axis, True)), axis, keepdims)


def reduce_std(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The standard deviation over some axes, or over all."""
    with name_scope(name, "reduce_std", [input_tensor]):
        return elementwise.sqrt(reduce_variance(input_tensor, axis, keepdims))


def reduce_euclidean_norm(
    input_tensor: TensorLike,
    axis: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The root of the sum of squares over some axes, or over all."""
    with name_scope(name, "EuclideanNorm", [input_tensor]) as scope:
        squares = reduce_sum(elementwise.square(input_tensor), axis, keepdims)
        return elementwise.sqrt(squares, name=scope)


def weighted_moments(
    x: TensorLike,
    axes: TensorLike,
    frequency_weights: TensorLike,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and variance over some axes, with weights that broadcast against `x`."""
    keep, axes = either(keepdims, keep_dims, "keepdims", "keep_dims"), static_ints(axes, "axes")
    with name_scope(name, "weighted_moments", [x, frequency_weights]):
        x = convert_to_tensor(x)
        wide = sources.to_float(x) if x.dtype is dtypes.float16 else x
        weights = sources.cast(frequency_weights, wide.dtype)
        share = 1 / reduce_sum(weights + filling.zeros_like(wide), axes, True)
        mean = reduce_sum(weights * wide, axes, True) * share
        squares = elementwise.squared_difference(wide, mean)
        variance = reduce_sum(weights * squares, axes, True) * share
        if axes and not keep:
            mean, variance = reshaping.squeeze(mean, axes), reshaping.squeeze(variance, axes)
        return sources.cast(mean, x.dtype), sources.cast(variance, x.dtype)


def sufficient_statistics(
    x: TensorLike,
    axes: TensorLike,
    shift: TensorLike = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, sum and sum of squares of `x - shift` over some axes, and the shift."""
    keep = either(keepdims, keep_dims, "keepdims", "keep_dims")
    axes = sorted(set(static_ints(axes, "axes")))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x)
        terms = math.prod(sources.size_along(x, axis) for axis in axes)
        counts = sources.identity(sources.cast(terms, x.dtype), name="count")
        shift = None if shift is None else convert_to_tensor(shift, x.dtype, name="shift")
        x = x if shift is None else x - shift
        sums = reduce_sum(x, axes, keep, name="mean_ss")
        return counts, sums, reduce_sum(x * x, axes, keep, name="var_ss"), shift


def normalize_moments(
    counts: TensorLike,
    mean_ss: TensorLike,
    variance_ss: TensorLike,
    shift: TensorLike,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and variance, from what `sufficient_statistics` gives."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        share = elementwise.reciprocal(convert_together([mean_ss, counts])[1])
        shifted = elementwise.multiply(mean_ss, share, "mean" if shift is None else "shifted_mean")
        mean = shifted if shift is None else elementwise.add(shifted, shift, name="mean")
        return mean, elementwise.subtract(share * variance_ss, shifted * shifted, name="variance")


def _without_last_one(x: Tensor, other: Tensor) -> Tensor:
    """`x` without a final axis of size 1, if that gives it the rank of `other`."""
    if x.sizes and other.sizes is not None and len(x.sizes) == len(other.sizes) + 1:
        return reshaping.squeeze(x, -1)
    return x


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    weights: TensorLike = None,
) -> Tensor:
    """How often each label, a row, was given each prediction, a column."""
    with name_scope(name, "confusion_matrix", [labels, predictions, num_classes, weights]):
        labels, predictions = sources.to_int64(labels), sources.to_int64(predictions)
        pairs = [_without_last_one(labels, predictions), _without_last_one(predictions, labels)]
        both = joining.stack(pairs)
        classes = reduce_max(both) + 1 if num_classes is None else sources.to_int64(num_classes)
        checked = [
            checks.assert_non_negative(both, message="Labels and predictions cannot be negative."),
            checks.assert_less(both, classes, message="A label or prediction is out of bound."),
        ]
        with control_dependencies(checked):
            cells = pairs[0] * classes + pairs[1]
        amounts = (
            filling.ones_like(cells, dtype) if weights is None else sources.cast(weights, dtype)
        )
        counts = indexing.unsorted_segment_sum(amounts, cells, classes * classes)
        return reshaping.reshape(counts, [classes, classes])


def bincount(
    arr: TensorLike,
    weights: TensorLike = None,
    minlength: TensorLike = None,
    maxlength: TensorLike = None,
    dtype: DTypeLike = "int32",
) -> Tensor:
    """How often each of 0, 1, 2... occurs in `arr`, or the sum of its `weights`."""
    with name_scope("bincount", values=[arr, weights]) as scope:
        values = convert_to_tensor(arr, "int32")
        length = elementwise.maximum(reduce_max(values) + 1, 0 if minlength is None else minlength)
        length = length if maxlength is None else elementwise.minimum(length, maxlength)
        with control_dependencies([checks.assert_non_negative(values)]):
            bins = selection.where_v2(values < length, values, -1)
        amounts = filling.ones_like(values, dtype) if weights is None else weights
        return indexing.unsorted_segment_sum(amounts, bins, length, name=scope)


def histogram_fixed_width_bins(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: DTypeLike = "int32",
    name: str | None = None,
) -> Tensor:
    """Which of `nbins` equal bins each value is in. Those outside the range go to the end bins."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values, limits = convert_together([values, value_range])
        with control_dependencies([checks.assert_less(limits[0], limits[1])]):
            places = (values - limits[0]) / (limits[1] - limits[0])
        bins = sources.cast(nbins, places.dtype)
        return sources.cast(elementwise.clip_by_value(places * bins, 0, bins - 1), dtype)


def histogram_fixed_width(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: DTypeLike = "int32",
    name: str | None = None,
) -> Tensor:
    """How many values are in each of `nbins` equal bins."""
    with name_scope(name, "histogram_fixed_width", [values, value_range, nbins]) as scope:
        wide = map(sources.to_double, convert_together([values, value_range]))
        bins = histogram_fixed_width_bins(next(wide), next(wide), nbins)
        return indexing.unsorted_segment_sum(filling.ones_like(bins, dtype), bins, nbins, scope)
