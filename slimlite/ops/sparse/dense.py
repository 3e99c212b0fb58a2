"""From sparse tensors to dense ones, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DTypeLike, Operation, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Sizes, compatible, show, with_rank
from slimlite.ops import array, math
from slimlite.ops.arrays import filling
from slimlite.ops.base import Op, convert_to_tensor, declare, known_shape
from slimlite.ops.sparse.tensor import SparseTensor, as_sparse

__all__ = [
    "check_bounds",
    "check_order",
    "entries_where",
    "from_dense",
    "sparse_eye",
    "sparse_tensor_to_dense",
    "sparse_to_dense",
    "sparse_to_indicator",
]


def check_bounds(indices: Array, dense_shape: Array) -> None:
    """Raise ValueError unless each row of `indices` is a place in a tensor of this shape."""
    outside = (indices < 0) | (indices >= dense_shape)
    if outside.any():
        row = int(outside.any(1).argmax())
        raise ValueError(
            f"indices[{row}] = {indices[row].tolist()} is out of bounds for the shape "
            f"{dense_shape.tolist()}."
        )


def check_order(indices: Array) -> None:
    """Raise ValueError unless the rows of `indices` are distinct, and in row-major order."""
    if len(indices) < 2 or not indices.size:
        return
    steps = indices[1:] - indices[:-1]
    first = steps[np.arange(len(steps)), (steps != 0).argmax(1)]
    if (first <= 0).any():
        row = int((first <= 0).argmax()) + 1
        fault = "out of order. Sort them with sparse_reorder" if first[row - 1] else "repeated"
        raise ValueError(f"indices[{row}] = {indices[row].tolist()} is {fault}.")


@declare(
    "SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, "
    "default_value: T; validate_indices=True) -> dense: T"
)
class SparseToDense(Op):
    validate_indices: bool
    signature = "IITT"
    views = False

    def shape(self, indices: Spec, shape: Spec, values: Spec, default: Spec) -> Sizes:
        with_rank(default.sizes, 0, "default_value")
        (rank,) = with_rank(shape.sizes, 1, "output_shape")
        if indices.sizes is not None:
            rows = (*indices.sizes, 1, 1)[: max(2, len(indices.sizes))]
            if not compatible(rows, (None, rank)):
                raise ValueError(f"indices of shape {show(indices.sizes)} do not fit rank {rank}.")
            if values.sizes and not compatible(values.sizes, rows[:1]):
                raise ValueError(f"{rows[0]} indices do not fit values of {show(values.sizes)}.")
        return known_shape(shape)

    def compute(self, indices: Array, shape: Array, values: Array, default: Array) -> Array:
        rows = indices if indices.ndim == 2 else indices.reshape(-1, 1)
        check_bounds(rows, shape)
        if self.validate_indices:
            check_order(rows)
        dense = np.full(shape, default, values.dtype)
        if len(rows):
            dense[None][(np.zeros(len(rows), int), *rows.T)] = values  # A scalar has no axis.
        return dense

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        indices, shape, values, _ = op.inputs
        matrix = indices.sizes is not None and len(indices.sizes) == 2
        rows = indices if matrix else array.reshape(indices, [-1, array.size(shape)])
        picked = array.gather_nd(dy, rows)
        total = math.reduce_sum(picked)
        return [None, None, total if values.sizes == () else picked, math.reduce_sum(dy) - total]


def _dense(op: SparseToDense, name: str | None, *given: TensorLike) -> Tensor:
    with name_scope(name, "SparseToDense", given) as scope:
        indices = convert_to_tensor(given[0], name="sparse_indices")
        indices = indices if indices.dtype is dtypes.int64 else array.to_int32(indices)
        shape = convert_to_tensor(given[1], name="output_shape", dtype_hint=indices.dtype)
        shape = array.cast(shape[None] if shape.sizes == () else shape, indices.dtype)
        return op(indices, shape, *given[2:], name=scope)


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor that has these values at these indices, and `default_value` elsewhere.

    `validate_indices` is a hint with no effect: the indices may be in any order, and the last of
    equal ones counts.
    """
    given = sparse_indices, output_shape, sparse_values, default_value
    return _dense(SparseToDense(validate_indices=False), name, *given)


def sparse_tensor_to_dense(
    sp_input: Any,
    default_value: TensorLike = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """The dense form of a sparse tensor. By default, the gaps hold zeros or empty strings.

    >>> sparse_tensor_to_dense(SparseTensor([[0], [2]], [7, 8], [4])).numpy().tolist()
    [7, 0, 8, 0]
    """
    x = as_sparse(sp_input)
    if default_value is None:
        default_value = b"" if x.dtype is dtypes.string else np.zeros((), x.dtype.numpy)
    parts = x.indices, x.dense_shape, x.values
    dense = _dense(SparseToDense(bool(validate_indices)), name, *parts, default_value)
    dense.set_shape(x.sizes)
    return dense


def entries_where(dense: Tensor, chosen: Tensor) -> SparseTensor:
    """The elements of a tensor for which `chosen` is true."""
    indices = array.where(chosen, name="indices")
    values = array.gather_nd(dense, indices, name="values")
    return SparseTensor(indices, values, array.shape(dense, "dense_shape", dtypes.int64))


def from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """The elements of a tensor that are not zero."""
    with name_scope(name, "dense_to_sparse", [tensor]):
        x = convert_to_tensor(tensor)
        return entries_where(x, math.not_equal(x, array.zeros([], x.dtype)))


def sparse_to_indicator(sp_input: Any, vocab_size: TensorLike, name: str | None = None) -> Tensor:
    """Bools whose last axis says, for each id below `vocab_size`, whether the row holds it."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", x.components()) as scope:
        indices = array.concat([x.indices[:, :-1], array.to_int64(x.values)[:, None]], 1)
        shape = array.concat([x.dense_shape[:-1], [array.to_int64(vocab_size)]], 0)
        return sparse_to_dense(indices, shape, True, False, False, scope)


def sparse_eye(
    num_rows: TensorLike,
    num_columns: TensorLike = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> SparseTensor:
    """An identity matrix."""
    with name_scope(name, "eye", [num_rows, num_columns]):
        shape = array.to_int64([num_rows, num_rows if num_columns is None else num_columns])
        diagonal = filling.range_(math.reduce_min(shape))
        return SparseTensor(array.stack([diagonal] * 2, 1), array.ones_like(diagonal, dtype), shape)
