"""Converters for lists of tensors, which become ONNX's sequences.

A sequence has no gaps, so a scalar zero holds the place of each item that has not been written. In
a TensorArray from a file, it is the flow that carries the sequence, and the handle is not used.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from slimlite.export.builder import Builder, Value
from slimlite.export.converters.table import converts
from slimlite.graph.sizes import Sizes
from slimlite.graphdef.ops import tensor_arrays as arrays
from slimlite.ops.flow import lists

__all__: list[str] = []


def _length(items: Value) -> Value:
    return items.builder.add("SequenceLength", items, result=np.int64)


def _index(value: Value) -> Value:
    return value.cast(np.int64).apply("Reshape", np.zeros(0, np.int64))


def _repeated(count: Value, items: Value, step: Callable[[Value, Value], Value]) -> Value:
    """The list after `step(turn, items)` has changed it `count` times."""
    going = count.builder.constant(np.True_)
    return count.builder.loop(going, [items], lambda turn, x: [going, step(turn, x)], count)[0]


def _empty(graph: Builder, dtype: np.dtype[Any]) -> Value:
    return graph.add("SequenceEmpty", dtype=dtype, result=dtype).listed()


def _appended(items: Value, item: Any) -> Value:
    return items.apply("SequenceInsert", item).listed()


def _grown(items: Value, size: Value) -> Value:
    more = (size - _length(items)).maximum(0)
    return _repeated(more, items, lambda _, x: _appended(x, items.dtype.type(0)))


def _replaced(items: Value, index: Value, item: Value) -> Value:
    rest = items.apply("SequenceErase", index)
    return rest.apply("SequenceInsert", item.arranged(), index).listed()


def _scattered(items: Value, indices: Value, rows: Value, grows: bool) -> Value:
    indices, rows = indices.cast(np.int64), rows.arranged()

    def step(turn: Value, x: Value) -> Value:
        index = indices.apply("Gather", turn)
        return _replaced(_grown(x, index + 1) if grows else x, index, rows.apply("Gather", turn))

    return _repeated(indices.apply("Size"), items, step)


def _joined(items: Value, sizes: Sizes, new_axis: bool) -> Value:
    """The items as one tensor, which for no items has the given sizes after its first axis."""
    graph, has_items = items.builder, _length(items) > 0
    with graph.branch(has_items, True):
        joined = items.apply("ConcatFromSequence", axis=0, new_axis=int(new_axis))
    none = graph.constant(np.zeros([0, *(size or 0 for size in sizes or ())], items.dtype))
    return graph.add("If", has_items, joined, none, dtype=items.dtype)


def _gathered(items: Value, indices: Value, sizes: Sizes) -> Value:
    indices = indices.cast(np.int64)

    def step(turn: Value, x: Value) -> Value:
        return _appended(x, items.apply("SequenceAt", indices.apply("Gather", turn)))

    picked = _repeated(indices.apply("Size"), _empty(items.builder, items.dtype), step)
    return _joined(picked, sizes, new_axis=True)


def _concatenated(items: Value, sizes: Sizes) -> list[Value]:
    def step(turn: Value, x: Value) -> Value:
        return _appended(x, items.apply("SequenceAt", turn).apply("Shape").apply("Gather", 0))

    lengths = _repeated(_length(items), _empty(items.builder, np.dtype(np.int64)), step)
    return [_joined(items, sizes, new_axis=False), _joined(lengths, (), new_axis=True)]


def _sizes(shape: Value) -> Sizes:
    known = shape.known if shape.array is None else shape.array
    return None if known is None or not known.ndim else tuple(max(n or 0, 0) for n in known)


@converts(lists.TensorListReserve)
def _reserve(op: Any, shape: Value, size: Value) -> Value:
    return _grown(_empty(size.builder, op.element_dtype.numpy), _index(size))


@converts(lists.TensorListFromTensor)
def _from_tensor(op: Any, rows: Value, shape: Value) -> Value:
    return rows.arranged().apply("SplitToSequence", keepdims=0).listed()


@converts(lists.TensorListSplit)
def _split(op: Any, rows: Value, shape: Value, lengths: Value) -> Value:
    return rows.arranged().apply("SplitToSequence", lengths).listed()


@converts(lists.TensorListLength)
def _list_length(op: Any, items: Value) -> Value:
    return _length(items)


@converts(lists.TensorListResize)
def _resize(op: Any, items: Value, size: Value) -> Value:
    fewer = (_length(items) - _index(size)).maximum(0)
    items = _repeated(fewer, items, lambda _, x: x.apply("SequenceErase").listed())
    return _grown(items, _index(size))


@converts(lists.TensorListSetItem)
def _set_item(op: Any, items: Value, index: Value, item: Value) -> Value:
    return _replaced(items, _index(index), item)


@converts(lists.TensorListScatter)
def _scatter(op: Any, items: Value, rows: Value, indices: Value) -> Value:
    return _scattered(items, indices, rows, grows=False)


@converts(lists.TensorListGetItem)
def _get_item(op: Any, items: Value, index: Value, shape: Value) -> Value:
    item = items.apply("SequenceAt", _index(index))
    is_known = shape.array is not None and shape.array.ndim and (shape.array >= 0).all()
    return item.apply("Expand", shape.cast(np.int64)) if is_known else item


@converts(lists.TensorListGather)
def _gather(op: Any, items: Value, indices: Value, shape: Value) -> Value:
    return _gathered(items, indices, _sizes(shape))


@converts(lists.TensorListStack)
def _stack(op: Any, items: Value, shape: Value) -> Value:
    return _joined(items, _sizes(shape), new_axis=True)


@converts(lists.TensorListConcatV2)
def _concat(op: Any, items: Value, shape: Value, lengths: Value) -> list[Value]:
    return _concatenated(items, (_sizes(shape) or ())[1:])


@converts(arrays.TensorArrayV3)
def _array(op: Any, size: Value) -> list[Value]:
    return [size.builder.constant(0), _grown(_empty(size.builder, op.dtype.numpy), _index(size))]


@converts(arrays.TensorArraySizeV3)
def _array_size(op: Any, handle: Value, items: Value) -> Value:
    return _length(items)


@converts(arrays.TensorArrayWriteV3)
def _array_write(op: Any, handle: Value, index: Value, item: Value, items: Value) -> Value:
    return _replaced(_grown(items, _index(index) + 1), _index(index), item.cast(items.dtype))


@converts(arrays.TensorArrayScatterV3)
def _array_scatter(op: Any, handle: Value, indices: Value, rows: Value, items: Value) -> Value:
    return _scattered(items, indices, rows.cast(items.dtype), grows=True)


@converts(arrays.TensorArraySplitV3)
def _array_split(op: Any, handle: Value, rows: Value, lengths: Value, items: Value) -> Value:
    return _split(op, rows, lengths, lengths)


@converts(arrays.TensorArrayReadV3)
def _array_read(op: Any, handle: Value, index: Value, items: Value) -> Value:
    return items.apply("SequenceAt", _index(index))


@converts(arrays.TensorArrayGatherV3)
def _array_gather(op: Any, handle: Value, indices: Value, items: Value) -> Value:
    return _gathered(items, indices, op.item_sizes)


@converts(arrays.TensorArrayConcatV3)
def _array_concat(op: Any, handle: Value, items: Value) -> list[Value]:
    return _concatenated(items, op.item_sizes and op.item_sizes[1:])
