"""`TensorArray`, and the loops over a first axis that are built on it. They have no gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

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
    nest,
)
from slimlite.graph.sizes import (
    Sizes,
    defined,
    merge,
    with_rank,
)
from slimlite.kernels.window import Array
from slimlite.ops import basic, filling, indexing, layout, loops
from slimlite.ops.base import (
    Op,
    convert_to_tensor,
)
from slimlite.ops.control import Flowing

__all__ = ["foldl", "foldr", "map_fn", "scan"]


class _Items:
    """A TensorArray's value in a run. It travels in a scalar tensor of objects, its flow."""

    def __init__(self, items: Sequence[Array | None]) -> None:
        self.items = items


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
        return _Items([None] * size.item())


class TensorArraySizeV3(_FlowOp):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int32

    def compute(self, flow: Array) -> int:
        return len(flow.item().items)


class TensorArrayScatterV3(_FlowOp):
    dynamic_size: bool
    signature = "AIA"

    def compute(self, flow: Array, indices: Array, values: Array) -> _Items:
        items = list(flow.item().items)
        if len(indices) != len(values):
            raise ValueError(f"there are {len(indices)} indices for {len(values)} values.")
        for place, index in enumerate(indices.tolist()):
            if index < 0 or (index >= len(items) and not self.dynamic_size):
                raise ValueError(
                    f"Tried to write to index {index} of a TensorArray of size {len(items)}. Pass "
                    "dynamic_size=True to let it grow."
                )
            items += [None] * (index + 1 - len(items))
            items[index] = values[place, ...].copy()
        return _Items(items)


class TensorArrayGatherV3(basic.Typed):
    element_shape: Sizes
    signature = "AI"
    stateful = True

    def shape(self, flow: Spec, indices: Spec) -> Sizes:
        length = with_rank(indices.sizes, 1, "the indices")
        return None if self.element_shape is None else length + self.element_shape

    def picked(self, flow: Array, indices: Sequence[int]) -> list[Array]:
        """The items at some indices, with zeros for any not written whose shape is known."""
        items, sizes, found = flow.item().items, defined(self.element_shape), []
        for index in indices:
            if not 0 <= index < len(items):
                raise ValueError(f"Tried to read index {index} of {len(items)} in a TensorArray.")
            if items[index] is None and sizes is None:
                raise ValueError(f"Index {index} of the TensorArray has not been written to.")
            found.append(np.zeros(sizes or ()) if items[index] is None else items[index])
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


class TensorArray(Flowing):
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
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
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

    def identity(self) -> TensorArray:
        """The same array, after any control dependencies now in force."""
        return self.with_flow(basic.identity(self.flow))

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
            return self.scatter(filling.range_(basic.shape(value)[0]), value)

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The elements at `indices`, stacked."""
        return TensorArrayGatherV3(self.dtype, self._element[0])(self.flow, indices, name=name)

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        """The element at `index`."""
        with name_scope(name, "TensorArrayReadV3", [self.flow]) as scope:
            return layout.squeeze(self.gather([index]), 0, name=scope)

    def stack(self, name: str | None = None) -> Tensor:
        """All the elements, joined along a new first axis."""
        with name_scope(name, "TensorArrayStack", [self.flow]):
            return self.gather(filling.range_(self.size()))

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        op = TensorArrayConcatV3(self.dtype, self._element[0])
        return op(self.flow, filling.range_(self.size()), name=name)


def _rows(elems: Any) -> tuple[int | Tensor, Callable[[TensorLike], Any]]:
    """The length of nested tensors along their first axis, and a function to read them there."""
    tensors = [convert_to_tensor(each) for each in nest.flatten(elems)]
    if not tensors or any(each.sizes == () for each in tensors):
        raise ValueError("elems must be tensors of rank 1 or more. Stack a list of scalars first.")
    (length,) = functools.reduce(merge, [x.sizes and x.sizes[:1] for x in tensors]) or (None,)

    def read(index: TensorLike) -> Any:
        return nest.pack_sequence_as(elems, [indexing.gather(x, index) for x in tensors])

    return basic.size_along(tensors[0], 0) if length is None else length, read


def _written(arrays: list[TensorArray], index: TensorLike, result: Any) -> list[TensorArray]:
    values = nest.flatten(result)
    wanted = [array.dtype for array in arrays]
    found = [convert_to_tensor(x, dtype_hint=hint) for x, hint in zip(values, wanted)]
    if len(values) != len(arrays) or [x.dtype for x in found] != wanted:
        raise ValueError(
            f"fn must return values of types {wanted}, not {result!r}. For results unlike the "
            "elements, give map_fn a dtype, or scan an initializer."
        )
    return [array.write(index, x) for array, x in zip(arrays, found)]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """Stack what `fn` gives for each row of `elems`, a tensor or a nest of them.

    `dtype` is the nest of types that `fn` returns, if that is unlike `elems`.
    `parallel_iterations` and `swap_memory` are hints with no effect.
    """
    with name_scope(name, "map", nest.flatten(elems)):
        elems = nest.map_structure(convert_to_tensor, elems)
        length, read = _rows(elems)
        types = nest.map_structure(lambda x: x.dtype, elems) if dtype is None else dtype
        empty = [TensorArray(each, length, infer_shape=infer_shape) for each in nest.flatten(types)]
        _, filled = loops.while_loop(
            lambda index, _: index < length,
            lambda index, arrays: (index + 1, _written(arrays, index, fn(read(index)))),
            (0, empty),
        )
        return _finished(nest.pack_sequence_as(types, [x.stack() for x in filled]), back_prop)


def _finished(results: Any, back_prop: bool) -> Any:
    return results if back_prop else nest.map_structure(basic.stop_gradient, results)


def _accumulate(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any,
    reverse: bool,
    infer_shape: bool | None,
) -> Any:
    """The last accumulator or, unless `infer_shape` is None, all of them stacked."""
    length, read = _rows(elems)

    def place(step: TensorLike) -> TensorLike:
        return length - 1 - step if reverse else step

    first = (
        read(place(0))
        if initializer is None
        else nest.map_structure(convert_to_tensor, initializer)
    )
    kept = [] if infer_shape is None else nest.flatten(first)
    arrays = [TensorArray(x.dtype, length, infer_shape=bool(infer_shape)) for x in kept]
    if kept and initializer is None:
        arrays = _written(arrays, place(0), first)

    def body(step: Tensor, total: Any, arrays: list[TensorArray]) -> Any:
        total = fn(total, read(place(step)))
        return step + 1, total, _written(arrays, place(step), total) if kept else []

    start = int(initializer is None), first, arrays
    _, last, arrays = loops.while_loop(lambda step, *_: step < length, body, start)
    return nest.pack_sequence_as(first, [x.stack() for x in arrays]) if kept else last


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stack each `total = fn(total, row)`, starting from `initializer` or else the first row."""
    with name_scope(name, "scan", nest.flatten(elems)):
        return _finished(_accumulate(fn, elems, initializer, reverse, bool(infer_shape)), back_prop)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last `total = fn(total, row)`, going from the first row to the last."""
    with name_scope(name, "foldl", nest.flatten(elems)):
        return _finished(_accumulate(fn, elems, initializer, False, None), back_prop)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last `total = fn(total, row)`, going from the last row to the first."""
    with name_scope(name, "foldr", nest.flatten(elems)):
        return _finished(_accumulate(fn, elems, initializer, True, None), back_prop)
