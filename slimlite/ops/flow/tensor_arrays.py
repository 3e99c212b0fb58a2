"""`TensorArray`: a list of tensors that a loop can fill. It has no gradient."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    DTypeLike,
    Spec,
    Tensor,
    TensorLike,
    TensorShape,
    as_dtype,
    as_sizes,
    dtypes,
    name_scope,
)
from slimlite.graph.composite import Composite
from slimlite.graph.sizes import Sizes, defined, merge, with_rank
from slimlite.ops.arrays import filling, joining, reshaping
from slimlite.ops.base import Op, convert_to_tensor
from slimlite.ops.core import sources

__all__ = ["TensorArray"]


class _Items:
    """A TensorArray's value in a run. It travels in a scalar tensor of objects, its flow."""

    def __init__(
        self, size: int, log: dict[int, tuple[int, Array]] | None = None, writes: int = 0
    ) -> None:
        # So that a write need not copy the list, successive values share one log of writes, by
        # index. Each sees the first `writes` of them.
        self.size, self._log, self._writes = size, {} if log is None else log, writes

    def get(self, index: int) -> Array | None:
        """The item at an index, if it has been written."""
        turn, item = self._log.get(index, (self._writes, None))
        return item if turn < self._writes else None

    def written(self, index: int, item: Array) -> _Items:
        """These items, with one more or one replaced."""
        log = self._log
        if index in log or len(log) > self._writes:
            seen = (key for key in log if key != index and log[key][0] < self._writes)
            log = {key: (turn, log[key][1]) for turn, key in enumerate(seen)}
        log[index] = len(log), item
        return _Items(max(self.size, index + 1), log, len(log))


class _FlowOp(Op):
    signature = "A*"
    stateful = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.string

    def shape(self, *inputs: Spec) -> Sizes:
        return ()


class TensorArrayV3(_FlowOp):
    signature = "I"

    def compute(self, size: Array) -> _Items:
        if size < 0:
            raise ValueError(f"the size cannot be negative, but is {size}.")
        return _Items(size.item())


class TensorArraySizeV3(_FlowOp):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int32

    def compute(self, flow: Array) -> int:
        return int(flow.item().size)


class TensorArrayScatterV3(_FlowOp):
    dynamic_size: bool
    signature = "AIA"

    def compute(self, flow: Array, indices: Array, values: Array) -> _Items:
        items: _Items = flow.item()
        if len(indices) != len(values):
            raise ValueError(f"there are {len(indices)} indices for {len(values)} values.")
        for place, index in enumerate(indices.tolist()):
            if index < 0 or (index >= items.size and not self.dynamic_size):
                raise ValueError(
                    f"Tried to write to index {index} of a TensorArray of size {items.size}. Pass "
                    "dynamic_size=True to let it grow."
                )
            items = items.written(index, values[place, ...].copy())
        return items


class TensorArrayGatherV3(sources.Typed):
    element_shape: Sizes
    signature = "AI"
    stateful = True

    def shape(self, flow: Spec, indices: Spec) -> Sizes:
        length = with_rank(indices.sizes, 1, "the indices")
        return None if self.element_shape is None else length + self.element_shape

    def picked(self, flow: Array, indices: Sequence[int]) -> list[Array]:
        """The items at some indices, with zeros for any not written whose shape is known."""
        items, sizes, found = flow.item(), defined(self.element_shape), []
        for index in indices:
            if not 0 <= index < items.size:
                raise ValueError(f"Tried to read index {index} of {items.size} in a TensorArray.")
            if (item := items.get(index)) is None and sizes is None:
                raise ValueError(f"Index {index} of the TensorArray has not been written to.")
            found.append(np.zeros(sizes or ()) if item is None else item)
        return found

    def compute(self, flow: Array, indices: Array) -> Array:
        items = self.picked(flow, indices.tolist())
        empty = [0, *(size or 0 for size in self.element_shape or ())]
        return np.stack(items) if items else np.zeros(empty)


class TensorArrayConcatV3(TensorArrayGatherV3):
    def shape(self, flow: Spec, indices: Spec) -> Sizes:
        return None if self.element_shape is None else (None, *self.element_shape[1:])

    def compute(self, flow: Array, indices: Array) -> Array:
        items = self.picked(flow, indices.tolist())
        empty = [0, *(size or 0 for size in (self.element_shape or ())[1:])]
        return np.concatenate(items) if items else np.zeros(empty)


class TensorArray(Composite):
    """A list of tensors that a `while_loop` can carry. Each write returns a new one.

    Args:
        dtype: The type of its elements.
        size: How many there are at first.
        dynamic_size: Whether writing past the end makes it grow.
        clear_after_read: A hint with no effect, like `tensor_array_name` and
            `colocate_with_first_write_call`.
        infer_shape: Whether all elements have the static shape of those written so far.
        element_shape: What is known of that shape beforehand.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        size: TensorLike = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None or flow is not None:
            raise ValueError("A TensorArray cannot be made from a handle or a flow. Pass a size.")
        if size is None:
            raise ValueError("A TensorArray needs a size. With dynamic_size=True, it may be 0.")
        self.dtype, self.dynamic_size = as_dtype(dtype), bool(dynamic_size)
        self.flow = TensorArrayV3()(size, name=name or "TensorArray")
        self._size = self.flow.op.inputs[0]
        self._infer_shape = infer_shape
        self._element = [as_sizes(element_shape)]  # Shared with every array written from this one.

    @property
    def element_shape(self) -> TensorShape:
        """What is known of the shape of each element."""
        return TensorShape(self._element[0])

    def components(self) -> list[Tensor]:
        """The one tensor that holds its elements."""
        return [self.flow]

    def with_components(self, tensors: Sequence[Tensor]) -> TensorArray:
        """The same array, held by another tensor."""
        other = copy.copy(self)
        (other.flow,) = tensors
        return other

    def with_flow(self, flow: Tensor) -> TensorArray:
        """`with_components` for its one tensor."""
        return self.with_components([flow])

    def identity(self) -> TensorArray:
        """The same array, after any control dependencies now in force."""
        return self.with_flow(sources.identity(self.flow))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        return TensorArraySizeV3()(self.flow, name=name) if self.dynamic_size else self._size

    def scatter(
        self, indices: TensorLike, value: TensorLike, name: str | None = None
    ) -> TensorArray:
        """The array with the rows of `value` written at `indices`."""
        rows = convert_to_tensor(value, self.dtype)
        sizes = merge(self._element[0], rows.sizes and rows.sizes[1:])
        if self._infer_shape:
            self._element[0] = sizes
        op = TensorArrayScatterV3(self.dynamic_size)
        return self.with_flow(op(self.flow, indices, rows, name=name))

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with `value` at `index`."""
        with name_scope(name, "TensorArrayWrite", [self.flow]):
            return self.scatter([index], convert_to_tensor(value, self.dtype)[None])

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with the rows of `value` written from index 0."""
        with name_scope(name, "TensorArrayUnstack", [self.flow]):
            return self.scatter(filling.range_(sources.shape(value)[0]), value)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        """The array with runs of `lengths` rows of `value`, of which the number must be known."""
        with name_scope(name, "TensorArraySplit", [self.flow]):
            array = self
            for index, part in enumerate(joining.split(value, lengths)):
                array = array.write(index, part)
            return array

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The elements at `indices`, stacked."""
        return TensorArrayGatherV3(self.dtype, self._element[0])(self.flow, indices, name=name)

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        """The element at `index`."""
        with name_scope(name, "TensorArrayReadV3", [self.flow]) as scope:
            return reshaping.squeeze(self.gather([index]), 0, name=scope)

    def stack(self, name: str | None = None) -> Tensor:
        """All the elements, joined along a new first axis."""
        with name_scope(name, "TensorArrayStack", [self.flow]):
            return self.gather(filling.range_(self.size()))

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        op = TensorArrayConcatV3(self.dtype, self._element[0])
        return op(self.flow, filling.range_(self.size()), name=name)
