"""Sums, products and reductions of sparse tensors, built from dense ops on their parts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from slimlite.graph import Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import normalize_axis
from slimlite.ops import array, math
from slimlite.ops.arrays import filling
from slimlite.ops.base import constant_value, convert_to_tensor, declare, either
from slimlite.ops.core import sources
from slimlite.ops.flow import checks, dependencies
from slimlite.ops.sparse.arranging import sparse_reorder, sparse_retain
from slimlite.ops.sparse.dense import sparse_tensor_to_dense
from slimlite.ops.sparse.tensor import SparseTensor, as_sparse, is_sparse

__all__ = [
    "sparse_add",
    "sparse_maximum",
    "sparse_minimum",
    "sparse_reduce_max",
    "sparse_reduce_max_sparse",
    "sparse_reduce_sum",
    "sparse_reduce_sum_sparse",
    "sparse_softmax",
    "sparse_tensor_dense_matmul",
]

Combine: TypeAlias = Callable[[Tensor, Tensor], Tensor]
Reduce: TypeAlias = Callable[[Tensor, Tensor, Tensor], Tensor]


def _grouped(indices: Tensor, shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct rows of `indices` in order, which of them each row is, and their number."""
    entries = array.shape(indices)[0]
    ordered = sparse_reorder(SparseTensor(indices, filling.range_(entries), shape))
    differs = math.reduce_any(math.not_equal(ordered.indices[1:], ordered.indices[:-1]), 1)
    new = array.concat([[True], differs], 0)[:entries]
    groups = math.cumsum(array.to_int32(new)) - 1
    distinct = array.boolean_mask(ordered.indices, new)
    own = array.gather(groups, math.invert_permutation(ordered.values))
    return distinct, own, array.shape(distinct)[0]


def _same_shape(a: Tensor, b: Tensor) -> Tensor:
    message = "Both operands must have the same shape."
    return dependencies.with_dependencies([checks.assert_equal(a, b, message=message)], a)


def _paired(a: Any, b: Any, combine: Combine, least: TensorLike = None) -> SparseTensor:
    """`combine` at every place where either has an entry, with zero for the other.

    Where both have one, a result that is smaller than `least` is left out.
    """
    a, b = as_sparse(a), as_sparse(b)
    shape = _same_shape(a.dense_shape, b.dense_shape)
    indices, groups, number = _grouped(array.concat([a.indices, b.indices], 0), shape)
    border = array.size(a.values)
    first = math.unsorted_segment_sum(a.values, groups[:border], number)
    second = math.unsorted_segment_sum(b.values, groups[border:], number)
    result = SparseTensor(indices, combine(first, second), shape).shaped(a.sizes)
    if least is None:
        return result
    both = math.unsorted_segment_sum(array.ones_like(groups), groups, number) > 1
    return sparse_retain(result, ~(both & (abs(result.values) < least)))


def sparse_add(a: Any, b: Any, threshold: TensorLike = None, thresh: TensorLike = None) -> Any:
    """The sum, sparse if both are. Two entries whose sum is below `threshold` then cancel."""
    least = either(threshold, thresh, "threshold", "thresh")
    if not (is_sparse(a) or is_sparse(b)):
        raise TypeError("sparse_add needs at least one SparseTensor. Use add for dense ones.")
    x, other = (as_sparse(a), b) if is_sparse(a) else (as_sparse(b), a)
    with name_scope(None, "SparseAdd", x.components()):
        if not is_sparse(other):
            return _add_dense(x.indices, x.values, x.dense_shape, other)
        return _paired(x, other, math.add, least)


@declare(
    "SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T) -> output: T"
)
def _add_dense(indices: Tensor, values: Tensor, shape: Tensor, dense: TensorLike) -> Tensor:
    dense = convert_to_tensor(dense, values.dtype)
    shape = _same_shape(shape, array.shape(dense, out_type=shape.dtype))
    total: Tensor = dense + array.scatter_nd(indices, values, shape)
    total.set_shape(dense.sizes)
    return total


@declare(
    "SparseAdd(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, "
    "b_shape: int64, thresh: Treal) -> sum_indices: int64, sum_values: T, sum_shape: int64"
)
def _add(*parts: Tensor) -> list[Tensor]:
    total: SparseTensor = sparse_add(SparseTensor(*parts[:3]), SparseTensor(*parts[3:6]), parts[6])
    return total.components()


def sparse_maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The larger of two sparse tensors at each place."""
    with name_scope(name, "SparseSparseMaximum", as_sparse(sp_a).components()):
        return _paired(sp_a, sp_b, math.maximum)


def sparse_minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The smaller of two sparse tensors at each place."""
    with name_scope(name, "SparseSparseMinimum", as_sparse(sp_a).components()):
        return _paired(sp_a, sp_b, math.minimum)


def _divided(x: Tensor, y: Tensor) -> Tensor:
    return math.truncatediv(x, y) if x.dtype.is_integer else x / y


def _declare_elementwise(dense: Mapping[str, Combine], sparse: Mapping[str, Combine]) -> None:
    """The op types behind the operators, and behind the maximum and the minimum."""

    def with_dense(combine: Combine, *parts: Tensor) -> Tensor:
        return combine(parts[1], SparseTensor(*parts[:3]).at_entries(parts[3]))

    def with_sparse(combine: Combine, *parts: Tensor) -> list[Tensor]:
        return _paired(SparseTensor(*parts[:3]), SparseTensor(*parts[3:]), combine).components()[:2]

    for name, combine in dense.items():
        declare(
            f"SparseDenseCwise{name}(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T) "
            "-> output: T"
        )(partial(with_dense, combine))
    for name, combine in sparse.items():
        declare(
            f"SparseSparse{name}(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, "
            "b_values: T, b_shape: int64) -> output_indices: int64, output_values: T"
        )(partial(with_sparse, combine))


_declare_elementwise(
    {"Add": math.add, "Div": _divided, "Mul": math.multiply},
    {"Maximum": math.maximum, "Minimum": math.minimum},
)


def _reduced(x: SparseTensor, reduce: Reduce, axis: TensorLike, keep: bool) -> SparseTensor:
    rank = array.size(x.dense_shape)
    axes = filling.range_(rank) if axis is None else array.reshape(array.to_int32(axis), [-1])
    inside = checks.Assert(math.reduce_all((axes >= -rank) & (axes < rank)), ["Bad axis:", axes])
    axes = dependencies.with_dependencies([inside], axes) % rank
    kept = math.reduce_all(math.not_equal(filling.range_(rank)[:, None], axes), 1)
    shape = array.where(kept, x.dense_shape, array.ones_like(x.dense_shape))
    indices, groups, number = _grouped(x.indices * array.to_int64(kept), shape)
    if not keep:
        indices, shape = array.boolean_mask(indices, kept, axis=1), array.boolean_mask(shape, kept)
    result = SparseTensor(indices, reduce(x.values, groups, number), shape)
    known = None if axis is None else constant_value(axis)
    if x.sizes is None or (known is None and axis is not None):
        return result
    places = range(len(x.sizes))
    gone = places if known is None else [normalize_axis(i, len(places)) for i in known.flat]
    return result.shaped(
        tuple(1 if i in gone else x.sizes[i] for i in places if keep or i not in gone)
    )


def _reduction(op_type: str, reduce: Reduce, doc: str) -> Callable[..., Any]:
    sparse = op_type.endswith("Sparse")

    def function(
        sp_input: Any,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        reduction_axes: TensorLike = None,
        keep_dims: bool | None = None,
    ) -> Any:
        x, axis = as_sparse(sp_input), either(axis, reduction_axes, "axis", "reduction_axes")
        keep = bool(either(keepdims, keep_dims, "keepdims", "keep_dims"))
        with name_scope(None, op_type, x.components()) as scope:
            result = _reduced(x, reduce, axis, keep)
            return result if sparse else sparse_tensor_to_dense(result, name=scope)

    def from_parts(*parts: Tensor, keep_dims: bool) -> Any:
        result = function(SparseTensor(*parts[:3]), parts[3], keep_dims)
        return result.components() if sparse else result

    outputs = "output_indices: int64, output_values: T, output_shape: int64"
    declare(
        f"{op_type}(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: "
        f"int32; keep_dims=False) -> {outputs if sparse else 'output: T'}"
    )(from_parts)
    function.__doc__ = doc
    return function


sparse_reduce_sum = _reduction(
    "SparseReduceSum", math.unsorted_segment_sum, "The sums along some axes, as a dense tensor."
)
sparse_reduce_sum_sparse = _reduction(
    "SparseReduceSumSparse", math.unsorted_segment_sum, "The sums along some axes."
)
sparse_reduce_max = _reduction(
    "SparseReduceMax",
    math.unsorted_segment_max,
    "The largest entries along some axes, as a dense tensor with zeros where there are none.",
)
sparse_reduce_max_sparse = _reduction(
    "SparseReduceMaxSparse", math.unsorted_segment_max, "The largest entries along some axes."
)


@declare("SparseSoftmax(sp_indices: int64, sp_values: T, sp_shape: int64) -> output: T")
def _softmax(indices: Tensor, values: Tensor, shape: Tensor) -> Tensor:
    _, rows, number = _grouped(indices[:, :-1], shape[:-1])
    highest = array.stop_gradient(math.unsorted_segment_max(values, rows, number))
    powers = math.exp(values - array.gather(highest, rows))
    return powers / array.gather(math.unsorted_segment_sum(powers, rows, number), rows)


def sparse_softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The softmax over the entries that each row has."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSoftmax", x.components()):
        return x.map_values(lambda _: _softmax(*x.components()))


@declare(
    "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T; "
    "Tindices=int64, adjoint_a=False, adjoint_b=False) -> product: T"
)
def _matmul(
    indices: Tensor, values: Tensor, shape: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    b = sources.of_rank(b, 2, "b")
    b = array.transpose(b, conjugate=True) if adjoint_b else b
    if adjoint_a and values.dtype.is_complex:
        values = array.transpose(values, conjugate=True)
    outer, inner = (1, 0) if adjoint_a else (0, 1)
    fits = checks.assert_equal(
        shape[inner], array.shape(b, out_type=dtypes.int64)[0], message="The inner sizes differ."
    )
    terms = values[:, None] * array.gather(b, indices[:, inner])
    product = math.unsorted_segment_sum(terms, indices[:, outer], shape[outer])
    return dependencies.with_dependencies([fits], product)


def sparse_tensor_dense_matmul(
    sp_a: Any,
    b: TensorLike,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of a sparse matrix and a dense one."""
    x = as_sparse(sp_a).shaped((None, None))
    with name_scope(name, "SparseTensorDenseMatMul", x.components()):
        dense = convert_to_tensor(b, x.dtype)
        return _matmul(x.indices, x.values, x.dense_shape, dense, adjoint_a, adjoint_b)
