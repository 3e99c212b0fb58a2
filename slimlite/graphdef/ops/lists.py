"""TensorFlow 2's further ops on lists, from those that slimlite has."""

from __future__ import annotations

from slimlite.graph import DType, Tensor
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.base import declare
from slimlite.ops.flow import lists

__all__ = ["empty", "pop_back", "push_back", "scatter"]


@declare(
    "EmptyTensorList(element_shape: shape_type, max_num_elements: int32; element_dtype: type)"
    " -> handle: variant"
)
def empty(element_shape: Tensor, max_num_elements: Tensor, element_dtype: DType) -> Tensor:
    """A list with no items. It may grow past `max_num_elements`."""
    return lists.TensorListReserve(element_dtype)(element_shape, 0)


@declare(
    "TensorListPushBack(input_handle: variant, tensor: element_dtype) -> output_handle: variant"
)
def push_back(items: Tensor, item: Tensor) -> Tensor:
    """The list with one more item."""
    size = lists.TensorListLength()(items)
    return lists.TensorListSetItem()(lists.TensorListResize()(items, size + 1), size, item)


@declare(
    "TensorListPopBack(input_handle: variant, element_shape: int32)"
    " -> output_handle: variant, tensor: element_dtype"
)
def pop_back(items: Tensor, element_shape: Tensor, element_dtype: DType) -> list[Tensor]:
    """The list without its last item, and that item."""
    last = lists.TensorListLength()(items) - 1
    item = lists.TensorListGetItem(element_dtype)(items, last, element_shape)
    return [lists.TensorListResize()(items, last), item]


@declare(
    "TensorListScatterV2(tensor: element_dtype, indices: int32, element_shape: shape_type, "
    "num_elements: int32) -> output_handle: variant"
)
def scatter(rows: Tensor, indices: Tensor, element_shape: Tensor, size: Tensor) -> Tensor:
    """A new list, with the rows at `indices`."""
    needed = elementwise.maximum(reductions.reduce_max(indices) + 1, elementwise.maximum(size, 0))
    blank = lists.TensorListReserve(rows.dtype)(element_shape, needed)
    return lists.TensorListScatter()(blank, rows, indices)
