"""Older and fused forms of arithmetic, and the gradients that TensorFlow has ops for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slimlite.graph import DType, Tensor, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.ops.arithmetic import elementwise, ordering, special, statistics
from slimlite.ops.arrays import filling, indexing, joining, reshaping, selection
from slimlite.ops.base import constant, constant_value, declare, static_ints
from slimlite.ops.core import sources
from slimlite.ops.flow import checks, dependencies
from slimlite.ops.matrices import diagonals, products, solving

__all__: list[str] = []


@declare("Div(x: T, y: T) -> z: T")
def _div(x: Tensor, y: Tensor) -> Tensor:
    return (special.truncatediv if x.dtype.is_integer else elementwise.realdiv)(x, y)


@declare("ReciprocalGrad(y: T, dy: T) -> z: T", "InvGrad(y: T, dy: T) -> z: T")
def _reciprocal_grad(y: Tensor, dy: Tensor) -> Tensor:
    return elementwise.reciprocal_grad(dy, y)


@declare("RsqrtGrad(y: T, dy: T) -> z: T")
def _rsqrt_grad(y: Tensor, dy: Tensor) -> Tensor:
    return elementwise.rsqrt_grad(dy, y)


@declare("SigmoidGrad(y: T, dy: T) -> z: T")
def _sigmoid_grad(y: Tensor, dy: Tensor) -> Tensor:
    return dy * y * (1 - y)


@declare("SqrtGrad(y: T, dy: T) -> z: T")
def _sqrt_grad(y: Tensor, dy: Tensor) -> Tensor:
    return elementwise.sqrt_grad(dy, y)


@declare("TanhGrad(y: T, dy: T) -> z: T")
def _tanh_grad(y: Tensor, dy: Tensor) -> Tensor:
    return dy * (1 - y * y)


@declare("AccumulateNV2(inputs: N*T; shape: shape) -> sum: T")
def _accumulate(inputs: Sequence[Tensor], shape: Sizes) -> Tensor:
    return special.accumulate_n(inputs, shape)


@declare("ApproximateEqual(x: T, y: T; tolerance=1e-05) -> z: bool")
def _approximate_equal(x: Tensor, y: Tensor, tolerance: float) -> Tensor:
    return abs(x - y) < tolerance


@declare("ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> output: T")
def _clip_by_value(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return elementwise.clip_by_value(x, low, high)


@declare(
    "EuclideanNorm(input: T, reduction_indices: Tidx; keep_dims=False, Tidx=int32) -> output: T"
)
def _euclidean_norm(x: Tensor, axes: Tensor, keep_dims: bool) -> Tensor:
    return statistics.reduce_euclidean_norm(x, axes, keep_dims)


@declare("Bincount(arr: int32, size: int32, weights: T) -> bins: T")
def _bincount(values: Tensor, size: Tensor, weights: Tensor) -> Tensor:
    values = reshaping.reshape(values, [-1])
    values = dependencies.with_dependencies([checks.assert_non_negative(values)], values)
    # Empty weights stand for ones.
    padded = [reshaping.reshape(weights, [-1]), filling.ones_like(values, weights.dtype)]
    amounts = joining.concat(padded, 0)[: sources.size(values)]
    bins = selection.where_v2(values < size, values, -1)
    return indexing.unsorted_segment_sum(amounts, bins, size)


@declare("Bucketize(input: T; boundaries: list(float)) -> output: int32")
def _bucketize(x: Tensor, boundaries: Sequence[float]) -> Tensor:
    if list(boundaries) != sorted(boundaries):
        raise ValueError(f"boundaries must be sorted, but are {list(boundaries)}.")
    flat = reshaping.reshape(x if x.dtype is dtypes.float64 else sources.to_float(x), [-1])
    places = ordering.searchsorted(constant(boundaries, flat.dtype), flat, "right")
    return reshaping.reshape(places, sources.shape(x))


@declare("HistogramFixedWidth(values: T, value_range: T, nbins: int32; dtype=int32) -> out: dtype")
def _histogram(values: Tensor, value_range: Tensor, nbins: Tensor, dtype: DType) -> Tensor:
    return statistics.histogram_fixed_width(values, value_range, nbins, dtype)


@declare(
    "SparseMatMul(a: Ta, b: Tb; transpose_a=False, transpose_b=False, hint a_is_sparse=False, "
    "hint b_is_sparse=False, Ta=float32, Tb=float32) -> product: float32"
)
def _sparse_matmul(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
    return products.matmul(a, b, transpose_a, transpose_b)


@declare("MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64; fast=True) -> output: T")
def _solve_ls(matrix: Tensor, rhs: Tensor, l2_regularizer: Tensor, fast: bool) -> Tensor:
    return solving.matrix_solve_ls(matrix, rhs, l2_regularizer if fast else 0.0, fast)


@declare(
    "MatrixDiagV2(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> "
    "output: T"
)
def _matrix_diag(x: Tensor, k: Tensor, rows: Tensor, columns: Tensor, padding: Tensor) -> Tensor:
    diagonal, height, width = map(_one_number, (k, rows, columns))
    return diagonals.matrix_diag(x, None, diagonal, height, width, padding)


@declare("MatrixDiagPartV2(input: T, k: int32, padding_value: T) -> diagonal: T")
def _matrix_diag_part(x: Tensor, k: Tensor, padding: Tensor) -> Tensor:
    return diagonals.matrix_diag_part(x, k=_one_number(k))  # One diagonal is never padded.


@declare("MatrixSetDiagV2(input: T, diagonal: T, k: int32) -> output: T")
def _matrix_set_diag(x: Tensor, diagonal: Tensor, k: Tensor) -> Tensor:
    return diagonals.matrix_set_diag(x, diagonal, k=_one_number(k))


def _one_number(x: Tensor) -> int:
    """The entry of largest magnitude, so that only `[0, 0]` passes for the main diagonal."""
    return max(static_ints(reshaping.reshape(x, [-1]), "A diagonal's number"), key=abs)


@declare(
    "Dequantize(input: T, min_range: float32, max_range: float32; mode='MIN_COMBINED') -> "
    "output: float32"
)
def _dequantize(x: Tensor, low: Tensor, high: Tensor, mode: str) -> Tensor:
    """The levels have a plain integer type here. Constant weights become constant floats."""
    low, high = (sources.of_rank(each, 0, "each end of the range") for each in (low, high))
    first, last = float(x.dtype.min), float(x.dtype.max)
    shift, scale = 0.0, (high - low) / (last - first)
    if mode == "MIN_COMBINED":
        shift, offset = first, low
    elif mode == "MIN_FIRST":  # The range is moved so that zero is a level.
        steps = elementwise.sign(low) * elementwise.floor(abs(low / scale) + 0.5)
        offset = selection.where_v2(low < high, steps * scale, low) - first * scale
    elif mode == "SCALED":
        scale = elementwise.maximum(low / first, high / last) if first else high / last
        offset = constant(0.0)
    else:
        raise ValueError(f"mode must be MIN_COMBINED, MIN_FIRST or SCALED, not {mode!r}.")
    levels, factor, term = map(constant_value, (x, scale, offset))
    if levels is None or factor is None or term is None:
        return (sources.to_float(x) - shift) * scale + offset
    return constant((levels.astype(np.float32) - np.float32(shift)) * factor + term)
