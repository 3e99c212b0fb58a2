"""slim's helpers for turning labels into sparse tensors."""

from __future__ import annotations

import numbers
from typing import Any, cast

from slimlite.graph import DTypeLike, Tensor, TensorLike, as_dtype, dtypes, name_scope
from slimlite.layers.utils import Collections, append_tensor_alias
from slimlite.ops import array, math
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.parsing.records import zeros
from slimlite.ops.sparse.dense import entries_where
from slimlite.ops.sparse.tensor import SparseTensor, as_sparse
from slimlite.scoping import add_arg_scope

__all__ = [
    "dense_to_sparse",
    "dense_to_sparse_tensor",
    "indicators_to_sparse_ids",
    "sparse_row_envelope",
]


def _differs(x: Tensor, value: TensorLike) -> Tensor:
    return math.not_equal(x, zeros((), x.dtype) if value is None else array.cast(value, x.dtype))


def dense_to_sparse_tensor(
    dense_tensor: TensorLike, ignore_value: TensorLike = None
) -> SparseTensor:
    """The elements that are not `ignore_value`; by default, not zero or empty."""
    with name_scope(None, "DenseToSparseTensor", [dense_tensor]):
        x = convert_to_tensor(dense_tensor)
        return entries_where(x, _differs(x, ignore_value))


@add_arg_scope
def dense_to_sparse(
    tensor: TensorLike,
    eos_token: TensorLike = 0,
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> SparseTensor:
    """The elements that are not `eos_token`, with which a batch of labels is padded."""
    with name_scope(scope, "dense_to_sparse", [tensor]) as sc:
        x = convert_to_tensor(tensor)
        outputs = entries_where(x, _differs(x, eos_token))
        if outputs_collections:
            named = append_tensor_alias(cast(Any, outputs), sc)
            x.graph.add_to_collections(outputs_collections, named)
        return outputs


def indicators_to_sparse_ids(
    indicators: TensorLike, ignore_value: TensorLike = None, dtype: DTypeLike = dtypes.int64
) -> SparseTensor:
    """For each row along the last axis, the places that do not hold `ignore_value`.

    >>> ids = indicators_to_sparse_ids([[0, 1, 1], [1, 0, 0]]).eval()
    >>> ids.indices.tolist(), ids.values.tolist()
    ([[0, 0], [0, 1], [1, 0]], [1, 2, 0])
    """
    if not as_dtype(dtype).is_integer:
        raise ValueError(f"Invalid dtype {as_dtype(dtype)}: ids must be integers.")
    with name_scope(None, "indicators_to_sparse_ids", [indicators]):
        chosen = _differs(convert_to_tensor(indicators), ignore_value)
        before = entries_where(math.cumsum(array.to_int64(chosen), -1, exclusive=True), chosen)
        longest = math.maximum(math.reduce_max(before.values) + 1, 0)
        return SparseTensor(
            array.concat([before.indices[:, :-1], before.values[:, None]], 1),
            array.cast(before.indices[:, -1], dtype),
            array.concat([before.dense_shape[:-1], [longest]], 0),
        )


def sparse_row_envelope(
    sparse_input: Any, row_axis: int = 0, col_axis: int = 1, name: str | None = None
) -> Tensor:
    """How far the entries of each row reach: one more than its last column, or 0."""
    if row_axis == col_axis or not all(
        isinstance(x, numbers.Integral) for x in (row_axis, col_axis)
    ):
        raise ValueError(f"The axes must be two different integers, not {row_axis} and {col_axis}.")
    x = as_sparse(sparse_input)
    with name_scope(name, "sparse_row_envelope", x.components()):
        ends, rows = x.indices[:, col_axis] + 1, x.indices[:, row_axis]
        return math.maximum(math.unsorted_segment_max(ends, rows, x.dense_shape[row_axis]), 0)
