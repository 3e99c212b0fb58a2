"""Combining chosen rows of a table: sparse segments, and embeddings of sparse ids."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.ops import array, math, nn
from slimlite.ops.base import declare
from slimlite.ops.sparse import arranging
from slimlite.ops.sparse.tensor import as_sparse

__all__ = [
    "embedding_lookup_sparse",
    "safe_embedding_lookup_sparse",
    "sparse_segment_mean",
    "sparse_segment_sqrt_n",
    "sparse_segment_sum",
]


def _segments(kind: str, reduce: Callable[..., Tensor], doc: str) -> Callable[..., Tensor]:
    def function(
        data: TensorLike,
        indices: TensorLike,
        segment_ids: TensorLike,
        name: str | None = None,
        num_segments: TensorLike = None,
    ) -> Tensor:
        with name_scope(name, f"SparseSegment{kind}", [data, indices, segment_ids]):
            if num_segments is None:
                num_segments = math.maximum(math.reduce_max(segment_ids) + 1, 0)
            return reduce(array.gather(data, indices), segment_ids, num_segments)

    inputs = "data: T, indices: Tidx, segment_ids: int32"
    declare(
        f"SparseSegment{kind}({inputs}; Tidx=int32) -> output: T",
        f"SparseSegment{kind}WithNumSegments({inputs}, num_segments: Tnumsegments; Tidx=int32, "
        "Tnumsegments=int32) -> output: T",
    )(lambda data, indices, ids, number=None: function(data, indices, ids, None, number))
    function.__doc__ = doc
    return function


sparse_segment_sum = _segments(
    "Sum", math.unsorted_segment_sum, "The sum of the chosen rows with each id."
)
sparse_segment_mean = _segments(
    "Mean", math.unsorted_segment_mean, "The mean of the chosen rows with each id."
)
sparse_segment_sqrt_n = _segments(
    "SqrtN",
    math.unsorted_segment_sqrt_n,
    "The sum of the chosen rows with each id, divided by the root of their number.",
)


def _spread(grad: Tensor, indices: Tensor, ids: Tensor, rows: Tensor, power: float) -> Tensor:
    """The gradient for the table, of segments that were divided by a power of their sizes."""
    shares = array.gather(grad, ids)
    sizes = math.unsorted_segment_sum(array.ones_like(shares), ids, array.shape(grad)[0])
    return math.unsorted_segment_sum(shares / array.gather(sizes, ids) ** power, indices, rows)


_GRADIENT = (
    "(grad: T, indices: Tidx, segment_ids: int32, output_dim0: int32; Tidx=int32) -> output: T"
)
declare("SparseSegmentMeanGrad" + _GRADIENT)(partial(_spread, power=1.0))
declare("SparseSegmentSqrtNGrad" + _GRADIENT)(partial(_spread, power=0.5))


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: TensorLike = None,
) -> Tensor:
    """For each row of ids, the weighted "sum", "mean" or "sqrtn" of their embeddings."""
    if combiner not in (None, "mean", "sqrtn", "sum"):
        raise ValueError(f'combiner must be "mean", "sqrtn" or "sum", not {combiner!r}.')
    ids = as_sparse(sp_ids)
    with name_scope(name, "embedding_lookup_sparse", ids.components()):
        rows = ids.indices[:, 0]
        found = nn.embedding_lookup(params, ids.values, partition_strategy, max_norm=max_norm)
        given = array.ones_like(rows) if sp_weights is None else as_sparse(sp_weights).values
        column = array.concat([[-1], array.ones([array.rank(found) - 1], "int32")], 0)
        weights = array.reshape(array.cast(given, found.dtype), column)
        total = math.segment_sum(found * weights, rows)
        if combiner == "sqrtn":
            total = math.div_no_nan(total, math.sqrt(math.segment_sum(weights * weights, rows)))
        elif combiner != "sum":
            total = math.div_no_nan(total, math.segment_sum(weights, rows))
        total.set_shape(found.sizes and (None, *found.sizes[1:]))
        return total


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: TensorLike = None,
) -> Tensor:
    """`embedding_lookup_sparse` over the last axis, skipping negative ids and weights.

    A row with no ids gets the embedding of `default_id`, or zeros.
    """
    ids = as_sparse(sparse_ids)
    with name_scope(name, "embedding_lookup", ids.components()):
        given = array.ones_like(ids.values) if sparse_weights is None else sparse_weights.values
        valid = ids.values >= 0 if combiner == "sum" else (ids.values >= 0) & (given > 0)
        outer = ids.dense_shape[:-1]
        flat = arranging.sparse_reshape(ids, [math.reduce_prod(outer), ids.dense_shape[-1]])
        (chosen, empty), (weights, _) = (
            arranging.sparse_fill_empty_rows(arranging.sparse_retain(x, valid), filler)
            for x, filler in ((flat, default_id or 0), (flat.map_values(lambda _: given), 1))
        )
        found = embedding_lookup_sparse(
            embedding_weights, chosen, weights, partition_strategy, None, combiner, max_norm
        )
        if default_id is None:
            found = array.where(empty, array.zeros_like(found), found)
        result = array.reshape(
            found, array.concat([array.to_int32(outer), array.shape(found)[1:]], 0)
        )
        if ids.sizes and found.sizes:
            result.set_shape((None,) * (len(ids.sizes) - 1) + found.sizes[1:])
        return result
