"""Comparing the rows of two tensors as sets, or as sequences. The last axis holds the members."""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Spec, Tensor, dtypes
from slimlite.graph.sizes import Sizes, defined, merge
from slimlite.ops.base import Op, declare, known_entries
from slimlite.ops.sparse.arranging import SparseOp
from slimlite.ops.sparse.dense import check_bounds, check_order
from slimlite.ops.sparse.tensor import (
    SparseTensor,
    as_sparse,
    convert_to_tensor_or_sparse_tensor,
    entries_and_rank,
)

__all__ = ["edit_distance", "set_difference", "set_intersection", "set_size", "set_union"]

Rows: TypeAlias = dict[tuple[int, ...], list[Any]]

_OPERATIONS = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}
_REST = (
    "set_operation: string, validate_indices=True) -> result_indices: int64, result_values: T, "
    "result_shape: int64"
)


def _parts(name: str) -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: int64"


def _rows(parts: tuple[Array, ...], validate: bool) -> tuple[Rows, list[int]]:
    """The members of each row of a dense or sparse tensor, and the shape of the other axes."""
    rows: Rows = defaultdict(list)
    if len(parts) == 1:
        outer = parts[0].shape[:-1]
        rows.update((place, parts[0][place].tolist()) for place in np.ndindex(outer))
        return rows, list(outer)
    indices, values, shape = parts
    check_bounds(indices[:, :-1], shape[:-1])
    if validate:
        check_bounds(indices, shape)
        check_order(indices)
    for place, value in zip(indices[:, :-1].tolist(), values.tolist()):
        rows[tuple(place)].append(value)
    return rows, shape[:-1].tolist()


def _rank(parts: tuple[Spec, ...]) -> int | None:
    sizes = parts[0].sizes
    dense = None if sizes is None else len(sizes)
    rank = entries_and_rank(*parts)[1] if len(parts) > 1 else dense
    if rank is not None and rank < 2:
        raise ValueError(f"sets need a rank of at least 2, with members on the last axis: {rank}.")
    return rank


@declare(
    f"DenseToDenseSetOperation(set1: T, set2: T; {_REST}",
    f"DenseToSparseSetOperation(set1: T, {_parts('set2')}; {_REST}",
    f"SparseToSparseSetOperation({_parts('set1')}, {_parts('set2')}; {_REST}",
)
class SetOperation(SparseOp):
    set_operation: str
    validate_indices: bool
    accepts = "iuO"

    def roles(self, count: int) -> str:
        return {2: "TT", 4: "TATA"}.get(count, "ATAATA")

    def shape(self, *inputs: Spec) -> list[Sizes]:
        border = 3 if len(inputs) == 6 else 1
        rank = merge((_rank(inputs[:border]),), (_rank(inputs[border:]),)) or ()
        return [(None, *rank), (None,), rank]

    def compute(self, *inputs: Array) -> list[Any]:
        border, combine = 3 if len(inputs) == 6 else 1, _OPERATIONS[self.set_operation]
        first, outer = _rows(inputs[:border], self.validate_indices)
        second, other = _rows(inputs[border:], self.validate_indices)
        if outer != other:
            raise ValueError(f"all axes but the last must match, but are {outer} and {other}.")
        indices, values, longest = [], [], 0
        for place in sorted(first.keys() | second.keys()):
            members = sorted(combine(set(first[place]), set(second[place])))
            indices += [(*place, column) for column in range(len(members))]
            values += members
            longest = max(longest, len(members))
        dtype = inputs[border // 3].dtype
        return [
            np.reshape(indices, (-1, len(outer) + 1)),
            np.array(values, dtype),
            [*outer, longest],
        ]


def _operation(a: Any, b: Any, kind: str, validate: bool) -> SparseTensor:
    a, b = convert_to_tensor_or_sparse_tensor(a), convert_to_tensor_or_sparse_tensor(b)
    if isinstance(a, SparseTensor) and not isinstance(b, SparseTensor):
        a, b, kind = b, a, {"a-b": "b-a", "b-a": "a-b"}.get(kind, kind)
    forms = ["Sparse" if isinstance(x, SparseTensor) else "Dense" for x in (a, b)]
    parts = [y for x in (a, b) for y in (x.components() if isinstance(x, SparseTensor) else [x])]
    return SetOperation(kind, validate).as_type("To".join(forms) + "SetOperation").sparse(*parts)


def set_intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members that each row has in both, sorted."""
    return _operation(a, b, "intersection", validate_indices)


def set_union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members that each row has in either, sorted."""
    return _operation(a, b, "union", validate_indices)


def set_difference(
    a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True
) -> SparseTensor:
    """The members that each row has only in `a` or, unless `aminusb`, only in `b`."""
    return _operation(a, b, "a-b" if aminusb else "b-a", validate_indices)


@declare(f"SetSize({_parts('set')}; validate_indices=True) -> size: int32")
class SetSize(Op):
    validate_indices: bool
    signature = "ATI"
    accepts = "iuO"

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int32

    def shape(self, *inputs: Spec) -> Sizes:
        _rank(inputs)
        sizes = known_entries(inputs[2])
        return sizes and sizes[:-1]

    def compute(self, *inputs: Array) -> Array:
        rows, outer = _rows(inputs, self.validate_indices)
        sizes = np.zeros(outer, np.int32)
        for place, members in rows.items():
            sizes[place] = len(set(members))
        return sizes


def set_size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct members in each row of a sparse tensor."""
    return SetSize(validate_indices)(*as_sparse(a).components())


def _edits(a: list[Any], b: list[Any]) -> int:
    """Levenshtein's distance, a row of its table at a time."""
    steps, others = np.arange(len(b) + 1), np.array(b, object)
    costs = steps
    for number, item in enumerate(a, 1):
        kept = np.minimum(costs[1:] + 1, costs[:-1] + (others != np.array(item, object)))
        costs = np.minimum.accumulate(np.append(number, kept) - steps) + steps
    return int(costs[-1])


@declare(
    f"EditDistance({_parts('hypothesis')}, {_parts('truth')}; normalize=True) -> output: float32"
)
class EditDistance(Op):
    normalize: bool
    signature = "ATIATI"

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.float32

    def shape(self, *inputs: Spec) -> Sizes:
        (rank,) = merge((_rank(inputs[:3]),), (_rank(inputs[3:]),)) or ()
        first, second = (defined(known_entries(x)) for x in inputs[2::3])
        if first is None or second is None:
            return None if rank is None else (None,) * (rank - 1)
        return tuple(map(max, first, second))[:-1]

    def compute(self, *inputs: Array) -> Array:
        (guesses, outer), (truths, other) = _rows(inputs[:3], False), _rows(inputs[3:], False)
        distances = np.zeros(np.maximum(outer, other), np.float32)
        for place in guesses.keys() | truths.keys():
            edits = np.float32(_edits(guesses[place], truths[place]))
            distances[place] = edits / np.float32(len(truths[place])) if self.normalize else edits
        return distances


def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    """The fewest edits between each pair of rows; with `normalize`, over the truth's length."""
    parts = as_sparse(hypothesis).components() + as_sparse(truth).components()
    return EditDistance(normalize)(*parts, name=name)
