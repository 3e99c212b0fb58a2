"""`SparseTensor`: the entries of a tensor that are there, and where they stand."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    DTypeLike,
    Graph,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    TensorShape,
    as_sizes,
    dtypes,
    name_scope,
)
from slimlite.graph.composite import Composite
from slimlite.graph.hooks import hooks
from slimlite.graph.sizes import Size, Sizes, compatible, defined, merge, show, with_rank
from slimlite.ops.arithmetic import reductions
from slimlite.ops.arrays import filling, scattering
from slimlite.ops.base import constant, convert_to_tensor, known_entries
from slimlite.ops.core import sources

__all__ = [
    "SparseTensor",
    "SparseTensorValue",
    "as_sparse",
    "convert_to_tensor_or_sparse_tensor",
    "entries_and_rank",
    "is_sparse",
    "sparse_placeholder",
]


class SparseTensorValue(NamedTuple):
    """What a Session returns for a `SparseTensor`, and may be fed for one."""

    indices: Any
    values: Any
    dense_shape: Any


def entries_and_rank(indices: Spec, values: Spec, dense_shape: Spec) -> tuple[Size, Size]:
    """How many entries and axes a sparse tensor has. Raises ValueError if its parts disagree."""
    rows = with_rank(indices.sizes, 2, "indices")
    found = with_rank(values.sizes, 1, "values") + with_rank(dense_shape.sizes, 1, "dense_shape")
    if not compatible(rows, found):
        raise ValueError(
            f"indices must have a row for each value and a column for each axis, which is "
            f"{show(found)}, but its shape is {show(rows)}."
        )
    entries, rank = merge(rows, found) or (None, None)
    return entries, rank


class SparseTensor(Composite):
    """A tensor of the shape `dense_shape` that holds `values[i]` at `indices[i]`.

    >>> x = SparseTensor([[0, 1], [2, 0]], [1.5, 2.5], [3, 2])
    >>> x.shape.as_list(), (x * 2.0).eval().values.tolist()
    ([3, 2], [3.0, 5.0])
    """

    __array_priority__ = 100

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: TensorLike) -> None:
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, "dense_shape")
        _, rank = entries_and_rank(self.indices, self.values, self.dense_shape)
        known = known_entries(self.dense_shape) or (None,) * (rank or 0)
        sizes = tuple(None if size is None or size < 0 else size for size in known)
        self.sizes: Sizes = None if rank is None else sizes

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """A sparse tensor of the parts of a `SparseTensorValue`."""
        x = sparse_tensor_value
        if not is_sparse(x):
            raise TypeError(f"Expected a SparseTensor or its value, not {type(x).__name__}.")
        return SparseTensor(x.indices, x.values, x.dense_shape)

    @property
    def dtype(self) -> DType:
        """The type of its values."""
        return self.values.dtype

    @property
    def op(self) -> Operation:
        """The op that computes its values."""
        return self.values.op

    @property
    def graph(self) -> Graph:
        """The graph that it belongs to."""
        return self.values.graph

    @property
    def shape(self) -> TensorShape:
        """What is known of `dense_shape` before the graph runs."""
        return TensorShape(self.sizes)

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def shaped(self, sizes: Sizes) -> SparseTensor:
        """This sparse tensor, having added to what is known of its shape."""
        self.sizes = merge(self.sizes, sizes)
        if self.sizes is not None:
            self.indices.set_shape([None, len(self.sizes)])
            self.dense_shape.set_shape([len(self.sizes)])
        return self

    def consumers(self) -> list[Operation]:
        """The ops that read any of its parts."""
        return list(dict.fromkeys(op for each in self.components() for op in each.consumers()))

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Compute its `SparseTensorValue`."""
        return hooks.evaluate(self, feed_dict, session)

    def components(self) -> list[Tensor]:
        """Its indices, values and dense shape."""
        return [self.indices, self.values, self.dense_shape]

    def with_components(self, tensors: Sequence[Tensor]) -> SparseTensor:
        """The sparse tensor of other indices, values and dense shape."""
        return SparseTensor(*tensors)

    def map_values(self, function: Callable[[Tensor], Tensor]) -> SparseTensor:
        """The sparse tensor that has `function(values)` at the same places."""
        values = function(self.values)
        return SparseTensor(self.indices, values, self.dense_shape).shaped(self.sizes)

    def measured(self, what: str, dtype: DTypeLike, name: str | None) -> Tensor:
        """The "shape", "size" or "rank" of the dense tensor that it stands for."""
        if what == "rank":
            return sources.size(self.dense_shape, name)
        sizes = self.dense_shape if what == "shape" else reductions.reduce_prod(self.dense_shape)
        return sources.cast(sizes, dtype, name)

    def invariants(self, shape: Sizes) -> list[Sizes]:
        """In a loop, the number of entries may change. `shape` is that of `dense_shape`."""
        (rank,) = with_rank(self.dense_shape.sizes if shape is None else shape, 1, "the invariant")
        return [(None, rank), (None,), (rank,)]

    def fetched(self, arrays: Sequence[Array]) -> SparseTensorValue:
        """Its value, from those of its parts."""
        return SparseTensorValue(*arrays)

    def fed(self, value: Any) -> Sequence[Any]:
        """The three parts of a `SparseTensorValue`, or of a tuple like one."""
        if not isinstance(value, tuple | list) or len(value) != 3:
            raise TypeError(
                f"Cannot feed {type(value).__name__} to a SparseTensor. Give it a "
                "SparseTensorValue, or (indices, values, dense_shape)."
            )
        if not compatible(tuple(np.ravel(value[2]).tolist()), self.sizes):
            raise ValueError(
                f"Cannot feed the dense_shape {np.ravel(value[2]).tolist()} to a SparseTensor "
                f"whose shape is {show(self.sizes)}."
            )
        return value

    def at_entries(self, dense: TensorLike) -> Tensor:
        """What a dense tensor, broadcast to its shape, has at each of its indices."""
        spread = filling.broadcast_to(convert_to_tensor(dense, self.dtype), self.dense_shape)
        return scattering.gather_nd(spread, self.indices)

    def __mul__(self, dense: TensorLike) -> SparseTensor:
        return self.map_values(lambda values: values * self.at_entries(dense))

    def __truediv__(self, dense: TensorLike) -> SparseTensor:
        return self.map_values(lambda values: values / self.at_entries(dense))

    def __repr__(self) -> str:
        parts = f"indices={self.indices}, values={self.values}, dense_shape={self.dense_shape}"
        return f"SparseTensor({parts})"


def is_sparse(x: object) -> bool:
    """Whether it is a `SparseTensor` or a `SparseTensorValue`."""
    return isinstance(x, SparseTensor | SparseTensorValue)


def as_sparse(x: Any) -> SparseTensor:
    """A `SparseTensor`, from one or from its value."""
    return x if isinstance(x, SparseTensor) else SparseTensor.from_value(x)


def convert_to_tensor_or_sparse_tensor(
    value: Any, dtype: DTypeLike | None = None, name: str | None = None
) -> Any:
    """`convert_to_tensor`, but what is sparse stays so."""
    if not is_sparse(value):
        return convert_to_tensor(value, dtype, name)
    x = as_sparse(value)
    if dtype is not None and x.dtype != dtype:
        raise RuntimeError(f"A sparse tensor of {dtype} was requested, but this one is {x.dtype}.")
    return x


def sparse_placeholder(
    dtype: DTypeLike, shape: Any = None, name: str | None = None
) -> SparseTensor:
    """A sparse input, which each run gives a `SparseTensorValue`."""
    indices, values, dense_shape = (name and f"{name}/{x}" for x in ("indices", "values", "shape"))
    sizes = None if isinstance(shape, Tensor) else as_sizes(shape)
    rank = None if sizes is None else len(sizes)
    if sizes is not None and defined(sizes) is not None:
        shape = constant(sizes, dtypes.int64)
    elif not isinstance(shape, Tensor):
        shape = sources.placeholder(dtypes.int64, [rank], dense_shape)
    places = sources.placeholder(dtypes.int64, [None, rank], indices)
    return SparseTensor(places, sources.placeholder(dtype, [None], values), shape).shaped(sizes)
