"""`TensorArray`: a list of tensors that a loop can fill."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from slimlite._members import lacks
from slimlite.graph import (
    DTypeLike,
    Operation,
    Tensor,
    TensorLike,
    TensorShape,
    as_dtype,
    as_sizes,
    name_scope,
)
from slimlite.graph.composite import Composite
from slimlite.graph.sizes import Sizes, merge
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import filling
from slimlite.ops.base import constant, convert_to_tensor
from slimlite.ops.core import sources
from slimlite.ops.flow import dependencies, lists

__all__ = ["TensorArray"]


@lacks("grad handle", "Its value is all in its flow, through which gradients pass.")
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
        self.flow = lists.TensorListReserve(self.dtype)(-1, size, name=name or "TensorArray")
        self._size = self.flow.op.inputs[1]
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
        if not self.dynamic_size:
            return self._size
        return lists.TensorListLength()(self.flow, name=name or "TensorArraySizeV3")

    def _accept(self, sizes: Sizes) -> None:
        merged = merge(self._element[0], sizes)
        if self._infer_shape:
            self._element[0] = merged

    def _reaching(self, indices: TensorLike) -> Tensor:
        """The list, made long enough for these indices if it may grow."""
        if not self.dynamic_size:
            return self.flow
        needed = reductions.reduce_max(sources.to_int32(indices)) + 1
        return lists.TensorListResize()(self.flow, elementwise.maximum(self.size(), needed))

    def _shape(self) -> Tensor:
        return lists.shape_input(self._element[0])

    def scatter(
        self, indices: TensorLike, value: TensorLike, name: str | None = None
    ) -> TensorArray:
        """The array with the rows of `value` written at `indices`."""
        with name_scope(name, "TensorArrayScatter", [self.flow]):
            rows = convert_to_tensor(value, self.dtype)
            self._accept(rows.sizes and rows.sizes[1:])
            return self.with_flow(lists.TensorListScatter()(self._reaching(indices), rows, indices))

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with `value` at `index`."""
        with name_scope(name, "TensorArrayWrite", [self.flow]):
            item = convert_to_tensor(value, self.dtype)
            self._accept(item.sizes)
            return self.with_flow(lists.TensorListSetItem()(self._reaching(index), index, item))

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        """The array with the rows of `value` written from index 0."""
        with name_scope(name, "TensorArrayUnstack", [self.flow]):
            return self.scatter(filling.range_(sources.shape(value)[0]), value)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        """The array of the runs of `lengths` rows of `value`."""
        with name_scope(name, "TensorArraySplit", [self.flow]):
            rows, runs = convert_to_tensor(value, self.dtype), sources.to_int64(lengths)
            even = set(() if runs.known is None else runs.known.tolist())
            self._accept(rows.sizes and (even.pop() if len(even) == 1 else None, *rows.sizes[1:]))
            return self.with_flow(lists.TensorListSplit()(rows, -1, runs))

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The elements at `indices`, stacked."""
        with name_scope(name, "TensorArrayGatherV3", [self.flow]) as scope:
            return lists.TensorListGather(self.dtype)(self.flow, indices, self._shape(), name=scope)

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        """The element at `index`."""
        with name_scope(name, "TensorArrayReadV3", [self.flow]) as scope:
            return lists.TensorListGetItem(self.dtype)(self.flow, index, self._shape(), name=scope)

    def stack(self, name: str | None = None) -> Tensor:
        """All the elements, joined along a new first axis."""
        with name_scope(name, "TensorArrayStack", [self.flow]):
            known = None if self.dynamic_size else self._size.known
            length = -1 if known is None or known.item() is None else known.item()
            op = lists.TensorListStack(self.dtype, length)
            return op(self.flow, self._shape(), name="TensorArrayGatherV3")

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        with name_scope(name, "TensorArrayConcatV3", [self.flow]) as scope:
            op = lists.TensorListConcatV2(self.dtype)
            return op(self.flow, self._shape(), constant([], "int64"), name=scope)

    def close(self, name: str | None = None) -> Operation:
        """An op that does nothing: a list is freed when nothing needs it."""
        return dependencies.group(self.flow, name=name or "TensorArrayClose")
