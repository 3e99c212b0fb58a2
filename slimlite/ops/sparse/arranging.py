"""Ops that sort, reshape, join, cut and filter sparse tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Sizes, compatible, defined, merge, normalize_axis, show, with_rank
from slimlite.ops import array
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import filling, indexing
from slimlite.ops.base import Op, convert_to_tensor, declare, either, known_entries
from slimlite.ops.flow import checks, dependencies
from slimlite.ops.sparse.dense import check_bounds
from slimlite.ops.sparse.tensor import SparseTensor, as_sparse, entries_and_rank

__all__ = [
    "SparseOp",
    "row_major",
    "sparse_concat",
    "sparse_expand_dims",
    "sparse_fill_empty_rows",
    "sparse_merge",
    "sparse_reorder",
    "sparse_reset_shape",
    "sparse_reshape",
    "sparse_retain",
    "sparse_slice",
    "sparse_split",
    "sparse_transpose",
]

_RESULT = "output_indices: int64, output_values: T, output_shape: int64"


def row_major(indices: Array) -> Array:
    """The order that sorts rows of indices. Equal ones keep theirs."""
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


class SparseOp(Op):
    """An op that gives the three parts of a sparse tensor, from inputs that begin with such."""

    signature = "ATA*"
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.int64, super().output_dtype(*inputs), dtypes.int64]  # type: ignore[list-item]

    def shape(self, *inputs: Spec) -> list[Sizes]:
        _, rank = entries_and_rank(*inputs[:3])
        return [(None, rank), (None,), (rank,)]

    def sparse(self, *inputs: TensorLike, name: str | None = None) -> SparseTensor:
        """Add the op, and return its result."""
        return SparseTensor(*self.build(*inputs, name=name).outputs)


class _Moving(SparseOp):
    """The values are only moved, so moving their numbers tells where each gradient goes."""

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor | None]:
        if gradients[1] is None:
            return []
        entries = array.size(op.inputs[1])
        moved = self.build(op.inputs[0], filling.range_(entries), *op.inputs[2:]).outputs[1]
        return [None, indexing.unsorted_segment_sum(gradients[1], moved, entries)]


@declare(
    "SparseReorder(input_indices: int64, input_values: T, input_shape: int64) -> "
    "output_indices: int64, output_values: T"
)
class SparseReorder(_Moving):
    def output_dtype(self, *inputs: DType) -> list[DType]:
        return list(inputs[:2])

    def shape(self, *inputs: Spec) -> list[Sizes]:
        entries, rank = entries_and_rank(*inputs)
        return [(entries, rank), (entries,)]

    def compute(self, indices: Array, values: Array, shape: Array) -> list[Array]:
        order = row_major(indices)
        return [indices[order], values[order]]


def sparse_reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same entries in row-major order, which most ops need."""
    x = as_sparse(sp_input)
    indices, values = SparseReorder().build(*x.components(), name=name).outputs
    return SparseTensor(indices, values, x.dense_shape).shaped(x.sizes)


def _resolved(old: Sequence[int], new: Sequence[int]) -> tuple[int, ...]:
    """`new` with a size in place of any -1."""
    total, rest = math.prod(old), math.prod(size for size in new if size != -1)
    sizes = tuple(total // rest if size == -1 and rest else size for size in new)
    if list(new).count(-1) > 1 or min(sizes, default=0) < 0 or math.prod(sizes) != total:
        raise ValueError(f"Cannot reshape a tensor of shape {list(old)} to {list(new)}.")
    return sizes


@declare(
    "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64) -> "
    "output_indices: int64, output_shape: int64"
)
class SparseReshape(Op):
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.int64] * 2

    def shape(self, indices: Spec, old: Spec, new: Spec) -> list[Sizes]:
        rank = with_rank(new.sizes, 1, "shape")
        return [with_rank(indices.sizes, 2, "indices")[:1] + rank, rank]

    def compute(self, indices: Array, old: Array, new: Array) -> list[Any]:
        sizes = _resolved(old.tolist(), new.tolist())
        check_bounds(indices, old)
        if not len(indices) or not sizes:
            return [np.zeros((len(indices), len(sizes))), sizes]
        places = np.ravel_multi_index(tuple(indices.T), old) if len(old) else [0] * len(indices)
        return [np.stack(np.unravel_index(places, sizes), 1), sizes]


def sparse_reshape(sp_input: Any, shape: TensorLike, name: str | None = None) -> SparseTensor:
    """The sparse form of `reshape`. One size may be -1."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseReshape", x.components()) as scope:
        shape = array.to_int64(shape)
        op = SparseReshape().build(x.indices, x.dense_shape, shape, name=scope)
        result = SparseTensor(op.outputs[0], x.values, op.outputs[1])
        old, new = defined(x.sizes), defined(known_entries(shape))
        return result if old is None or new is None else result.shaped(_resolved(old, new))


@declare(
    "SparseConcat(indices: N*int64, values: N*T, shapes: N*int64; concat_dim: int) -> " + _RESULT
)
class SparseConcat(SparseOp):
    concat_dim: int

    def roles(self, count: int) -> str:
        return "".join(role * (count // 3) for role in "ATA")

    def shape(self, *inputs: Spec) -> list[Sizes]:
        number = len(inputs) // 3
        counts, ranks = zip(*(entries_and_rank(*inputs[i::number]) for i in range(number)))
        rank = functools.reduce(merge, zip(ranks), None) or ()
        entries = None if None in counts else sum(counts)
        return [(entries, *rank), (entries,), rank]

    def compute(self, *inputs: Array) -> list[Array]:
        number = len(inputs) // 3
        shapes = np.stack(inputs[2 * number :])
        along = np.arange(shapes.shape[1]) == normalize_axis(self.concat_dim, shapes.shape[1])
        if (shapes != shapes[0])[:, ~along].any():
            raise ValueError(f"the shapes {shapes.tolist()} may differ only along the axis.")
        ends = shapes.cumsum(0) * along
        indices = np.concatenate([x + y for x, y in zip(inputs, ends - shapes * along)])
        order = row_major(indices)
        values = np.concatenate(inputs[number : 2 * number])
        return [indices[order], values[order], np.where(along, ends[-1], shapes[0])]

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor | None]:
        number = len(op.inputs) // 3
        if gradients[1] is None:
            return []
        sizes = array.stack([array.size(x) for x in op.inputs[number : 2 * number]])
        total = reductions.reduce_sum(sizes)
        numbers = array.split(filling.range_(total), sizes, num=number)
        moved = self.build(*op.inputs[:number], *numbers, *op.inputs[2 * number :]).outputs[1]
        joined = indexing.unsorted_segment_sum(gradients[1], moved, total)
        return [*[None] * number, *array.split(joined, sizes, num=number)]


def sparse_concat(
    axis: int,
    sp_inputs: Sequence[Any],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """Join along an axis. With `expand_nonconcat_dim`, the other axes take their largest size."""
    along = either(axis, concat_dim, "axis", "concat_dim")
    xs = [as_sparse(x) for x in sp_inputs]
    if along is None or not xs:
        raise ValueError("sparse_concat needs an axis, and at least one sparse tensor.")
    if len(xs) == 1:
        return xs[0]
    with name_scope(name, "SparseConcat", xs[0].components()) as scope:
        shapes = [x.dense_shape for x in xs]
        if expand_nonconcat_dim or expand_nonconcat_dims:
            largest, rank = reductions.reduce_max(shapes, 0), array.size(shapes[0])
            own = elementwise.equal(filling.range_(rank), along % rank)
            shapes = [array.where(own, shape, largest) for shape in shapes]
        parts = [x.indices for x in xs] + [x.values for x in xs] + shapes
        result = SparseConcat(along).sparse(*parts, name=scope)
        known = [sizes for shape in shapes if (sizes := defined(known_entries(shape))) is not None]
        if len(known) < len(xs):
            return result
        joined = list(known[0])
        joined[normalize_axis(along, len(joined))] = sum(each[along] for each in known)
        return result.shaped(tuple(joined))


@declare(
    "SparseSlice(indices: int64, values: T, shape: int64, start: int64, size: int64) -> " + _RESULT
)
class SparseSlice(_Moving):
    def shape(self, *inputs: Spec) -> list[Sizes]:
        if not all(compatible(x.sizes, inputs[2].sizes) for x in inputs[3:]):
            raise ValueError("start and size need an entry for each axis.")
        return super().shape(*inputs)

    def compute(
        self, indices: Array, values: Array, shape: Array, start: Array, size: Array
    ) -> list[Array]:
        moved = indices - start
        kept = ((moved >= 0) & (moved < size)).all(1)
        return [moved[kept], values[kept], np.maximum(np.minimum(size, shape - start), 0)]


def sparse_slice(
    sp_input: Any, start: TensorLike, size: TensorLike, name: str | None = None
) -> SparseTensor:
    """The box of this `size` that begins at `start`."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSlice", x.components()) as scope:
        box = array.to_int64(start), array.to_int64(size)
        return SparseSlice().sparse(*x.components(), *box, name=scope)


def _pieces(axis: TensorLike, x: SparseTensor, number: int) -> list[SparseTensor]:
    along = array.one_hot(axis, array.size(x.dense_shape), dtype=dtypes.int64)
    length = array.gather(x.dense_shape, axis)
    ends = [i * (length // number) + elementwise.minimum(length % number, i) for i in range(number)]
    return [
        sparse_slice(x, along * start, x.dense_shape + along * (end - start - length))
        for start, end in zip(ends, [*ends[1:], length])
    ]


@declare(
    "SparseSplit(split_dim: int64, indices: int64, values: T, shape: int64) -> output_indices: "
    "num_split*int64, output_values: num_split*T, output_shape: num_split*int64"
)
def _split(axis: Tensor, *parts: Tensor, num_split: int) -> list[Tensor]:
    pieces = _pieces(axis, SparseTensor(*parts), num_split)
    return [each.components()[place] for place in range(3) for each in pieces]


def sparse_split(
    keyword_required: None = None,
    sp_input: Any = None,
    num_split: int | None = None,
    axis: TensorLike = None,
    name: str | None = None,
    split_dim: TensorLike = None,
) -> list[SparseTensor]:
    """Cut along an axis into `num_split` parts, the first of which may be longer by one."""
    axis = either(axis, split_dim, "axis", "split_dim")
    if keyword_required is not None or sp_input is None or axis is None or not num_split:
        raise ValueError("sparse_split needs sp_input, num_split and axis, all as keywords.")
    x = as_sparse(sp_input)
    with name_scope(name, "SparseSplit", x.components()):
        return _pieces(axis, x, num_split)


@declare(
    "SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T) -> "
    "output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64"
)
class SparseFillEmptyRows(Op):
    signature = "ATIT"
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.int64, inputs[1], dtypes.bool_, dtypes.int64]

    def shape(self, indices: Spec, values: Spec, shape: Spec, default: Spec) -> list[Sizes]:
        with_rank(default.sizes, 0, "default_value")
        entries, rank = entries_and_rank(indices, values, shape)
        return [(None, rank), (None,), (known_entries(shape) or (None,))[:1], (entries,)]

    def compute(self, indices: Array, values: Array, shape: Array, default: Array) -> list[Array]:
        check_bounds(indices[:, :1], shape[:1])
        empty = np.bincount(indices[:, 0], minlength=shape[0]) == 0
        added = np.zeros((empty.sum(), len(shape)), np.int64)
        added[:, 0] = np.flatnonzero(empty)
        joined = np.concatenate([indices, added])
        order = row_major(joined[:, :1])
        filled = np.concatenate([values, np.broadcast_to(default, len(added))])
        return [joined[order], filled[order], empty, np.argsort(order)[: len(values)]]

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor | None]:
        if (dy := gradients[1]) is None:
            return []
        own, rest = _unfilled(op.outputs[3], dy)
        return [None, own, None, rest]


@declare(
    "SparseFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T) -> d_values: T, "
    "d_default_value: T"
)
def _unfilled(places: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
    own = array.gather(dy, places)
    return own, reductions.reduce_sum(dy) - reductions.reduce_sum(own)


def sparse_fill_empty_rows(
    sp_input: Any, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """The tensor with `default_value` first in each empty row, and which rows those were."""
    x = as_sparse(sp_input)
    op = SparseFillEmptyRows().build(*x.components(), default_value, name=name)
    return SparseTensor(op.outputs[0], op.outputs[1], x.dense_shape), op.outputs[2]


def sparse_retain(sp_input: Any, to_retain: TensorLike) -> SparseTensor:
    """Only the entries for which `to_retain` is true."""
    x = as_sparse(sp_input)
    indices, values = (array.boolean_mask(each, to_retain) for each in (x.indices, x.values))
    return SparseTensor(indices, values, x.dense_shape).shaped(x.sizes)


def sparse_reset_shape(sp_input: Any, new_shape: TensorLike = None) -> SparseTensor:
    """The same entries in a larger shape or, by default, in the smallest that holds them."""
    x = as_sparse(sp_input)
    if new_shape is None:
        shape = elementwise.maximum(reductions.reduce_max(x.indices, 0) + 1, 0)
        return SparseTensor(x.indices, x.values, shape)
    shape = array.to_int64(new_shape)
    result = SparseTensor(x.indices, x.values, shape)
    old, new = defined(x.sizes), defined(result.sizes)
    if old is not None and new is not None:
        if any(a > b for a, b in zip(old, new)):
            raise ValueError(f"new_shape {show(new)} cannot be smaller than {show(old)}.")
        return result
    checked = [checks.assert_less_equal(x.dense_shape, shape)]
    return SparseTensor(x.indices, x.values, dependencies.with_dependencies(checked, shape))


def sparse_transpose(
    sp_input: Any, perm: TensorLike = None, name: str | None = None
) -> SparseTensor:
    """Permute the axes; by default, reverse them."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseTranspose", x.components()):
        perm = filling.range_(array.size(x.dense_shape))[::-1] if perm is None else perm
        indices, shape = array.gather(x.indices, perm, axis=1), array.gather(x.dense_shape, perm)
        return sparse_reorder(SparseTensor(indices, x.values, shape))


def sparse_expand_dims(
    sp_input: Any, axis: TensorLike = None, name: str | None = None
) -> SparseTensor:
    """Add an axis of size 1; by default, a last one."""
    x = as_sparse(sp_input)
    with name_scope(name, "expand_dims", x.components()):
        place = convert_to_tensor(-1 if axis is None else axis) % (array.size(x.dense_shape) + 1)
        zeros = array.zeros([array.size(x.values), 1], dtypes.int64)
        indices = array.concat([x.indices[:, :place], zeros, x.indices[:, place:]], 1)
        shape = array.concat([x.dense_shape[:place], [1], x.dense_shape[place:]], 0)
        return SparseTensor(indices, x.values, shape)


def sparse_merge(
    sp_ids: Any,
    sp_values: Any,
    vocab_size: TensorLike,
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """`sp_values`, with the ids in place of its last axis. Lists of ids and sizes give several."""
    listed = isinstance(sp_ids, list | tuple) and not hasattr(sp_ids, "_fields")
    ids, x = [as_sparse(each) for each in (sp_ids if listed else [sp_ids])], as_sparse(sp_values)
    with name_scope(name, "SparseMerge", x.components()):
        columns = [array.to_int64(each.values)[:, None] for each in ids]
        sizes = array.to_int64(list(vocab_size) if listed else [vocab_size])
        indices = array.concat([ids[0].indices[:, :-1], *columns], 1)
        result = SparseTensor(indices, x.values, array.concat([ids[0].dense_shape[:-1], sizes], 0))
        return result if already_sorted else sparse_reorder(result)
