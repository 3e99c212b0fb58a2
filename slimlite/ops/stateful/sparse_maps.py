"""Setting sparse tensors aside under a number, which can pass through a queue in their place."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Spec, dtypes
from slimlite.graph.sizes import Sizes, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.sparse.serializing import Parts, sparse_rows, stacked_sparse
from slimlite.ops.sparse.tensor import entries_and_rank
from slimlite.ops.stateful.resources import Resource, RunContext

__all__ = ["AddManySparseToTensorsMap", "AddSparseToTensorsMap", "TakeManySparseFromTensorsMap"]

# A Session has one map, in which all numbers differ, so the name of a map makes no difference.
_MAP = "hint container='', hint shared_name=''"
_PARTS = f"sparse_indices: int64, sparse_values: T, sparse_shape: int64; {_MAP}"


class _Map(Resource):
    def __init__(self) -> None:
        super().__init__()
        self.held: dict[int, Parts] = {}
        self._numbers = itertools.count()

    def add(self, indices: Array, values: Array, shape: Array) -> int:
        with self.changed:
            number = next(self._numbers)
            self.held[number] = indices.copy(), values.copy(), shape.copy()
        return number


def _map_of(run: RunContext) -> _Map:
    return run.resource("sparse tensors", _Map)


@declare(f"AddSparseToTensorsMap({_PARTS}) -> sparse_handle: int64")
class AddSparseToTensorsMap(Op):
    signature = "A*"
    stateful = True
    contextual = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int64

    def shape(self, indices: Spec, values: Spec, shape: Spec) -> Sizes:
        entries_and_rank(indices, values, shape)
        return ()

    def compute(self, run: RunContext, indices: Array, values: Array, shape: Array) -> Array:
        return np.array(_map_of(run).add(indices, values, shape))


@declare(f"AddManySparseToTensorsMap({_PARTS}) -> sparse_handles: int64")
class AddManySparseToTensorsMap(AddSparseToTensorsMap):
    """Gives a number for each row."""

    def shape(self, indices: Spec, values: Spec, shape: Spec) -> Sizes:
        if entries_and_rank(indices, values, shape)[1] in (0, 1):
            raise ValueError("a batch of sparse tensors needs at least two axes.")
        return (None,)

    def compute(self, run: RunContext, indices: Array, values: Array, shape: Array) -> Array:
        return np.array([_map_of(run).add(*row) for row in sparse_rows(indices, values, shape)])


@declare(
    f"TakeManySparseFromTensorsMap(sparse_handles: int64; {_MAP})"
    " -> sparse_indices: int64, sparse_values: dtype, sparse_shape: int64"
)
class TakeManySparseFromTensorsMap(Op):
    """Stacks them along a new first axis. The other sizes are the largest of theirs."""

    dtype: DType
    signature = "A"
    stateful = True
    contextual = True
    several = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return dtypes.int64, self.dtype, dtypes.int64

    def shape(self, numbers: Spec) -> list[Sizes]:
        with_rank(numbers.sizes, 1, "sparse_handles")
        return [(None, None), (None,), (None,)]

    def compute(self, run: RunContext, numbers: Array) -> Sequence[Array]:
        held = _map_of(run).held
        if not numbers.size or not all(number in held for number in numbers.tolist()):
            raise ValueError(f"there are no sparse tensors with the numbers {numbers}.")
        return stacked_sparse(list(map(held.pop, numbers.tolist())), numbers.shape)
