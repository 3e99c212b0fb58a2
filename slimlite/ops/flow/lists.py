"""Lists of tensors, each held in a scalar of the type `variant`. No op changes the list it reads.

The gradient of a list is a list, in which an item that was never written stands for zeros.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes
from slimlite.graph.sizes import Sizes, defined, with_rank
from slimlite.ops.arithmetic import elementwise, ordering
from slimlite.ops.arrays import filling, indexing, joining
from slimlite.ops.base import Op, constant, declare, known_entries
from slimlite.ops.core import sources
from slimlite.ops.stateful.resources import boxed

__all__ = [
    "AddLists",
    "Items",
    "TensorListConcatV2",
    "TensorListFromTensor",
    "TensorListGather",
    "TensorListGetItem",
    "TensorListLength",
    "TensorListReserve",
    "TensorListResize",
    "TensorListScatter",
    "TensorListSetItem",
    "TensorListSplit",
    "TensorListStack",
    "ZerosLikeList",
    "item_like",
    "shape_input",
    "zeros_like",
]


class Items:
    """A list's value in a run.

    So that a write need not copy the list, its versions share one dict. The one that was used last
    holds it, and each of the others holds what it has in place of a neighbour's items.
    """

    __slots__ = ("_held", "_neighbour", "size")

    def __init__(self, size: int, written: dict[int, Array | None] | None = None) -> None:
        self.size, self._held = size, {} if written is None else written
        self._neighbour: Items | None = None

    def written(self) -> dict[int, Array | None]:
        """The items by index, valid until another version is used. None is one never written."""
        path = [self]
        while path[-1]._neighbour is not None:
            path.append(path[-1]._neighbour)
        holder = path.pop()
        for version in reversed(path):
            holder._hand_over(version, version._held)
            holder = version
        return self._held

    def _hand_over(self, version: Items, changes: dict[int, Array | None]) -> None:
        shared = self._held
        self._held, self._neighbour = {index: shared.get(index) for index in changes}, version
        shared.update(changes)
        version._held, version._neighbour = shared, None

    def changed(self, changes: dict[int, Array | None], size: int | None = None) -> Items:
        """The list with some items replaced."""
        self.written()
        version = Items(self.size if size is None else size)
        self._hand_over(version, changes)
        return version

    def present(self) -> dict[int, Array]:
        """A copy of the items that have been written."""
        return {index: item for index, item in self.written().items() if item is not None}


def _sum(a: Array | None, b: Array) -> Array:
    if a is None:
        return b
    return boxed(_sum_of_lists(a.item(), b.item())) if a.dtype == object else np.asarray(a + b)


def _sum_of_lists(a: Items, b: Items) -> Items:
    small, large = sorted((a, b), key=lambda each: len(each.written()))
    terms, others = small.present(), large.written()
    sums: dict[int, Array | None] = {i: _sum(others.get(i), x) for i, x in terms.items()}
    return large.changed(sums, max(a.size, b.size))


def shape_input(sizes: Sizes) -> Tensor:
    """A static shape as the list ops take it: -1 for an open size, or alone for an open rank."""
    entries = -1 if sizes is None else [-1 if size is None else size for size in sizes]
    return constant(entries, dtypes.int32, name="element_shape")


def _element_shape(shape: Spec) -> Sizes:
    entries = None if shape.sizes in ((), None) else known_entries(shape)
    return entries and tuple(None if size is None or size < 0 else size for size in entries)


def _sizes(shape: Array) -> Sizes:
    return tuple(None if size < 0 else size for size in shape.tolist()) if shape.ndim else None


class _Listing(Op):
    """An op that gives a list."""

    stateful = True  # Versions of a list share memory, so none may last from one run to the next.

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.variant

    def shape(self, *inputs: Spec) -> Sizes:
        return ()


@declare(
    "TensorListReserve(element_shape: shape_type, num_elements: int32; element_dtype: type)"
    " -> handle: variant"
)
class TensorListReserve(_Listing):
    element_dtype: DType
    signature = "II"

    def compute(self, shape: Array, size: Array) -> Array:
        if size < 0:
            raise ValueError(f"the size cannot be negative, but is {size}.")
        return boxed(Items(size.item()))


@declare(
    "TensorListFromTensor(tensor: element_dtype, element_shape: shape_type)"
    " -> output_handle: variant"
)
class TensorListFromTensor(_Listing):
    signature = "AI"

    def compute(self, rows: Array, shape: Array) -> Array:
        return boxed(Items(len(rows), {index: rows[index, ...] for index in range(len(rows))}))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        sizes = sources.shape(op.inputs[0])
        return [TensorListGather(op.inputs[0].dtype)(dy, filling.range_(sizes[0]), sizes[1:])]


@declare("TensorListLength(input_handle: variant) -> length: int32")
class TensorListLength(_Listing):
    signature = "A"

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int32

    def compute(self, items: Array) -> int:
        return int(items.item().size)


@declare("TensorListResize(input_handle: variant, size: int32) -> output_handle: variant")
class TensorListResize(_Listing):
    signature = "AI"

    def compute(self, items: Array, size: Array) -> Array:
        old: Items = items.item()
        return boxed(old.changed(dict.fromkeys(range(size.item(), old.size)), size.item()))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self(dy, TensorListLength()(op.inputs[0]))]


def _written(items: Items, indices: Sequence[int], values: Iterable[Array]) -> Array:
    for index in indices:
        if not 0 <= index < items.size:
            raise ValueError(
                f"Tried to write to index {index} of a TensorArray of size {items.size}. Pass "
                "dynamic_size=True to let it grow."
            )
    return boxed(items.changed(dict(zip(indices, values))))


@declare(
    "TensorListSetItem(input_handle: variant, index: int32, item: element_dtype)"
    " -> output_handle: variant"
)
class TensorListSetItem(_Listing):
    signature = "AIA"

    def compute(self, items: Array, index: Array, item: Array) -> Array:
        return _written(items.item(), [index.item()], [item])

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        _, index, item = op.inputs
        ditem = item_like(dy, index, item)
        return [self(dy, index, zeros_like(ditem)), None, ditem]


@declare(
    "TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype, "
    "indices: int32) -> output_handle: variant"
)
class TensorListScatter(_Listing):
    signature = "AAI"

    def compute(self, items: Array, rows: Array, indices: Array) -> Array:
        if len(indices) != len(rows):
            raise ValueError(f"there are {len(indices)} indices for {len(rows)} values.")
        return _written(items.item(), indices.tolist(), (rows[i, ...] for i in range(len(rows))))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        _, rows, indices = op.inputs
        drows = TensorListGather(rows.dtype)(dy, indices, sources.shape(rows)[1:])
        return [self(dy, filling.zeros_like(drows), indices), drows]


class _Reading(Op):
    """An op that gives items of a list. One that was never written is zeros, if it has a shape."""

    element_dtype: DType
    signature = "AI*"
    stateful = True

    def output_dtype(self, *inputs: DType) -> DType:
        return self.element_dtype

    def picked(self, items: Items, indices: Iterable[int], shape: Array) -> list[Array]:
        """The items at some indices."""
        written, found = items.written(), []
        for index in indices:
            if not 0 <= index < items.size:
                raise ValueError(f"Tried to read index {index} of {items.size} in a TensorArray.")
            item = written.get(index)
            found.append(self._blank(index, shape) if item is None else item)
        return found

    def _blank(self, index: int, shape: Array) -> Array:
        if self.element_dtype is dtypes.variant:
            return boxed(Items(0))
        if (sizes := defined(_sizes(shape))) is None:
            raise ValueError(f"Index {index} of the TensorArray has not been written to.")
        return np.full(
            sizes, b"" if self.element_dtype is dtypes.string else 0, self.element_dtype.numpy
        )

    def stacked(self, items: Items, indices: Iterable[int], shape: Array) -> Array:
        """The items at some indices, along a new first axis."""
        found = self.picked(items, indices, shape)
        return np.stack(found) if found else np.zeros([0, *(n or 0 for n in _sizes(shape) or ())])


@declare(
    "TensorListGetItem(input_handle: variant, index: int32, element_shape: int32)"
    " -> item: element_dtype"
)
class TensorListGetItem(_Reading):
    def shape(self, items: Spec, index: Spec, shape: Spec) -> Sizes:
        return _element_shape(shape)

    def compute(self, items: Array, index: Array, shape: Array) -> Array:
        return self.picked(items.item(), [index.item()], shape)[0]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [TensorListSetItem()(_blank_list(op, dy), op.inputs[1], dy)]


def _blank_list(op: Operation, dy: Tensor) -> Tensor:
    return TensorListReserve(dy.dtype)(-1, TensorListLength()(op.inputs[0]))


@declare(
    "TensorListGather(input_handle: variant, indices: int32, element_shape: int32)"
    " -> values: element_dtype"
)
class TensorListGather(_Reading):
    def shape(self, items: Spec, indices: Spec, shape: Spec) -> Sizes:
        length, sizes = with_rank(indices.sizes, 1, "the indices"), _element_shape(shape)
        return None if sizes is None else length + sizes

    def compute(self, items: Array, indices: Array, shape: Array) -> Array:
        return self.stacked(items.item(), indices.tolist(), shape)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        indices, places = ordering.unique(op.inputs[1])
        sums = indexing.unsorted_segment_sum(dy, places, sources.size(indices))
        return [TensorListScatter()(_blank_list(op, dy), sums, indices)]


@declare(
    "TensorListStack(input_handle: variant, element_shape: int32; num_elements=-1)"
    " -> tensor: element_dtype"
)
class TensorListStack(_Reading):
    num_elements: int = -1

    def shape(self, items: Spec, shape: Spec) -> Sizes:
        length, sizes = None if self.num_elements < 0 else self.num_elements, _element_shape(shape)
        return None if sizes is None else (length, *sizes)

    def compute(self, items: Array, shape: Array) -> Array:
        if self.num_elements not in (-1, size := items.item().size):
            raise ValueError(f"the list has {size} items, not {self.num_elements}.")
        return self.stacked(items.item(), range(size), shape)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [TensorListFromTensor()(dy, -1)]


@declare(
    "TensorListConcatV2(input_handle: variant, element_shape: shape_type, leading_dims: int64)"
    " -> tensor: element_dtype, lengths: int64"
)
class TensorListConcatV2(_Reading):
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:  # type: ignore[override]
        return [self.element_dtype, dtypes.int64]

    def shape(self, items: Spec, shape: Spec, lengths: Spec) -> list[Sizes]:
        sizes = _element_shape(shape)
        return [None if sizes is None else (None, *sizes[1:]), (None,)]

    def compute(self, items: Array, shape: Array, lengths: Array) -> list[Array]:
        listed, rest = items.item(), (_sizes(shape) or ())[1:]
        shapes = [np.array([n, *shape[1:]]) for n in lengths] or [shape] * listed.size
        found = [self.picked(listed, [index], each)[0] for index, each in enumerate(shapes)]
        joined = np.concatenate(found) if found else np.zeros([0, *(n or 0 for n in rest)])
        return [joined, np.array([len(each) for each in found], np.int64)]

    def gradient(self, op: Operation, dy: Tensor, _: None) -> list[Tensor]:
        return [TensorListSplit()(dy, -1, op.outputs[1])]


@declare(
    "TensorListSplit(tensor: element_dtype, element_shape: shape_type, lengths: int64)"
    " -> output_handle: variant"
)
class TensorListSplit(_Listing):
    signature = "AII"

    def compute(self, rows: Array, shape: Array, lengths: Array) -> Array:
        if (lengths < 0).any() or lengths.sum() != len(rows):
            raise ValueError(f"the lengths {lengths.tolist()} do not add up to {len(rows)} rows.")
        parts = np.split(rows, np.cumsum(lengths))[:-1]
        return boxed(Items(len(parts), dict(enumerate(parts))))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        rows, _, lengths = op.inputs
        sizes = joining.concat([[-1], sources.shape(rows)[1:]], 0)
        return [TensorListConcatV2(rows.dtype)(dy, sizes, lengths)]


class AddLists(_Listing):
    """The sum of the gradients of a list."""

    type = "AddN"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        op = elementwise.AddN()
        op.accepts = "O"  # TensorFlow's own adds lists too.
        return [op(*inputs)]

    def compute(self, *lists: Array) -> Array:
        return boxed(functools.reduce(_sum_of_lists, (each.item() for each in lists)))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy] * len(op.inputs)


@declare("ZerosLike(x: T) -> y: T")
class ZerosLikeList(_Listing):
    """A list of the same length, with nothing written."""

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        return zeros_like(inputs[0], name).op

    def compute(self, items: Array) -> Array:
        return boxed(Items(items.item().size))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


def zeros_like(x: Tensor, name: str | None = None) -> Tensor:
    """The gradient that changes nothing, for a tensor or a list."""
    is_list = x.dtype is dtypes.variant
    return ZerosLikeList()(x, name=name) if is_list else filling.zeros_like(x, name=name)


def item_like(items: Tensor, index: TensorLike, like: Tensor) -> Tensor:
    """An item of a list's gradient: zeros like the item itself, if none has reached it."""
    item = TensorListGetItem(like.dtype)(items, index, sources.shape(like))
    if like.dtype is dtypes.variant:
        return TensorListResize()(item, TensorListLength()(like))
    item.set_shape(like.shape)
    return item
