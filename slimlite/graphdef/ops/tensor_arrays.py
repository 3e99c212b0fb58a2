"""TensorFlow 1's TensorArrays: objects that ops change in place, in the order that a float gives.

slimlite's own are lists that never change. A file's cannot become those, since its gradients find
each other's values through the array's handle, and pass on only the float, which is the "flow".
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, dtypes
from slimlite.graph.sizes import Sizes, compatible, count, defined, merge, relax
from slimlite.ops.base import Op, declare
from slimlite.ops.core.gradients import call_number
from slimlite.ops.core.sources import Identity
from slimlite.ops.stateful.resources import boxed

__all__ = [
    "TensorArrayCloseV3",
    "TensorArrayConcatV3",
    "TensorArrayGatherV3",
    "TensorArrayGradV3",
    "TensorArrayReadV3",
    "TensorArrayScatterV3",
    "TensorArraySizeV3",
    "TensorArraySplitV3",
    "TensorArrayV3",
    "TensorArrayWriteV3",
]

_FLOW = np.float32(0)


class _Items:
    """One array in one run. That of a gradient adds up what is written, and reads zeros."""

    def __init__(self, size: int, made_by: TensorArrayV3, forward: _Items | None = None) -> None:
        self.size, self.made_by, self.forward = size, made_by, forward
        self.written: dict[int, Array] = {}
        self.gradients: dict[str, _Items] = {}

    def write(self, indices: Iterable[int], values: Iterable[Array]) -> Any:
        for index, value in zip(indices, values, strict=True):
            if index < 0 or (index >= self.size and not self.made_by.dynamic_size):
                raise ValueError(
                    f"Tried to write to index {index} of a TensorArray of size {self.size}."
                )
            if index in self.written and not self.forward:
                raise ValueError(f"Index {index} of the TensorArray has been written to already.")
            self.size = max(self.size, index + 1)
            self.written[index] = self.written[index] + value if index in self.written else value
        return _FLOW

    def read(self, index: int) -> Array:
        if not 0 <= index < self.size:
            raise ValueError(f"Tried to read index {index} of {self.size} in a TensorArray.")
        if index in self.written:
            return self.written[index]
        if self.forward:
            return np.zeros_like(self.forward.read(index))
        sizes = defined(self.made_by.element_shape)
        if sizes is None and self.written and self.made_by.identical_element_shapes:
            sizes = next(iter(self.written.values())).shape
        if sizes is None:
            raise ValueError(f"Index {index} of the TensorArray has not been written to.")
        return np.zeros(sizes, self.made_by.dtype.numpy)


def _shapes_written(handle: Tensor) -> list[Sizes]:
    """While building: what the items that ops write to an array have in common, once any does."""
    while type(handle.op.definition) in (Identity, TensorArrayGradV3):
        handle = handle.op.inputs[0]
    found: list[Sizes] = vars(handle).setdefault("_shapes_written", [])
    return found


class _Access(Op):
    """An op whose first input is an array's handle, and whose last is the flow."""

    signature = "A*"
    stateful = True

    def output_dtype(self, *inputs: DType) -> DType | Sequence[DType]:
        return dtypes.float32

    def shape(self, *inputs: Spec) -> Any:
        return ()

    def of_gradients(self, op: Operation, flow: Tensor) -> list[Tensor]:
        """The handle and flow of the array of gradients, of which each `gradients` has its own."""
        source = f"call_{call_number.get()}"
        return TensorArrayGradV3(source).build(op.inputs[0], flow).outputs


@declare(
    "TensorArrayV3(size: int32; dtype: type, element_shape: shape = None, dynamic_size=False, "
    "hint clear_after_read=True, identical_element_shapes=False, hint tensor_array_name='')"
    " -> handle: resource, flow: float32"
)
class TensorArrayV3(_Access):
    dtype: DType
    element_shape: Sizes
    dynamic_size: bool
    identical_element_shapes: bool
    clear_after_read = False  # It is written so, since nothing here heeds it.
    several = True

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        op = super().from_node(op_type, inputs, attributes, name)
        _shapes_written(op.outputs[0])
        return op

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.resource, dtypes.float32]

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [(), ()]

    def compute(self, size: Array) -> list[Any]:
        if size < 0:
            raise ValueError(f"the size cannot be negative, but is {size}.")
        return [boxed(_Items(size.item(), self)), _FLOW]


@declare(
    "TensorArrayGradV3(handle: resource, flow_in: float32; source: string)"
    " -> grad_handle: resource, flow_out: float32"
)
class TensorArrayGradV3(_Access):
    source: str
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.resource, dtypes.float32]

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [(), ()]

    def compute(self, handle: Array, flow: Array) -> list[Any]:
        items: _Items = handle.item()
        blank = _Items(items.size, items.made_by, items)
        return [boxed(items.gradients.setdefault(self.source, blank)), _FLOW]


@declare("TensorArraySizeV3(handle: resource, flow_in: float32) -> size: int32")
class TensorArraySizeV3(_Access):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int32

    def compute(self, handle: Array, flow: Array) -> int:
        return int(handle.item().size)


@declare("TensorArrayCloseV3(handle: resource)")
class TensorArrayCloseV3(_Access):
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return []

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return []

    def compute(self, handle: Array) -> list[Array]:
        return []


class _Writing(_Access):
    def item_shape(self, *inputs: Tensor) -> Sizes:
        raise NotImplementedError

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        sizes, written = cls().item_shape(*inputs), _shapes_written(inputs[0])
        written[:] = [relax(written[0], sizes) if written else sizes]
        return super().from_node(op_type, inputs, attributes, name)


@declare(
    "TensorArrayWriteV3(handle: resource, index: int32, value: T, flow_in: float32)"
    " -> flow_out: float32"
)
class TensorArrayWriteV3(_Writing):
    def item_shape(self, *inputs: Tensor) -> Sizes:
        return inputs[2].sizes

    def compute(self, handle: Array, index: Array, value: Array, flow: Array) -> Any:
        return handle.item().write([index.item()], [value])

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        handle, flow = self.of_gradients(op, dy + op.outputs[0])
        return [None, None, TensorArrayReadV3(op.inputs[2].dtype)(handle, op.inputs[1], flow), dy]


@declare(
    "TensorArrayScatterV3(handle: resource, indices: int32, value: T, flow_in: float32)"
    " -> flow_out: float32"
)
class TensorArrayScatterV3(_Writing):
    def item_shape(self, *inputs: Tensor) -> Sizes:
        return inputs[2].sizes and inputs[2].sizes[1:]

    def compute(self, handle: Array, indices: Array, rows: Array, flow: Array) -> Any:
        return handle.item().write(indices.tolist(), (rows[i, ...] for i in range(len(rows))))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        handle, flow = self.of_gradients(op, dy + op.outputs[0])
        gather = TensorArrayGatherV3(op.inputs[2].dtype, self.item_shape(*op.inputs))
        return [None, None, gather(handle, op.inputs[1], flow), dy]


@declare(
    "TensorArraySplitV3(handle: resource, value: T, lengths: int64, flow_in: float32)"
    " -> flow_out: float32"
)
class TensorArraySplitV3(_Writing):
    def item_shape(self, *inputs: Tensor) -> Sizes:
        return inputs[1].sizes and (None, *inputs[1].sizes[1:])

    def compute(self, handle: Array, rows: Array, lengths: Array, flow: Array) -> Any:
        if (lengths < 0).any() or lengths.sum() != len(rows):
            raise ValueError(f"the lengths {lengths.tolist()} do not add up to {len(rows)} rows.")
        return handle.item().write(range(len(lengths)), np.split(rows, np.cumsum(lengths))[:-1])

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        concat = TensorArrayConcatV3(op.inputs[1].dtype, None)
        return [None, concat(*self.of_gradients(op, dy + op.outputs[0])), None, dy]


class _Reading(_Access):
    dtype: DType
    item_sizes = cast(Sizes, None)  # What was known of the items when it was built.

    def output_dtype(self, *inputs: DType) -> DType | Sequence[DType]:
        return self.dtype

    def shape(self, *inputs: Spec) -> Any:
        return None

    def result_shape(self, item: tuple[int | None, ...], *inputs: Tensor) -> Sizes:
        return item

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        definition = cls(**attributes)
        op = definition.build(*inputs, name=name)
        for item in _shapes_written(inputs[0]):
            definition.item_sizes = item
            if item is not None:
                op.outputs[0].set_shape(definition.result_shape(item, *inputs))
        return op


def _none(items: _Items, told: Sizes, axes_dropped: int) -> Array:
    """The result of joining no items."""
    declared = items.made_by.element_shape
    declared = declared and declared[axes_dropped:]
    sizes = merge(declared, told) if compatible(declared, told) else told
    return np.zeros([0, *(size or 0 for size in sizes or ())])


@declare("TensorArrayReadV3(handle: resource, index: int32, flow_in: float32) -> value: dtype")
class TensorArrayReadV3(_Reading):
    def compute(self, handle: Array, index: Array, flow: Array) -> Any:
        return handle.item().read(index.item())

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        handle, flow = self.of_gradients(op, op.inputs[2])
        return [None, None, TensorArrayWriteV3()(handle, op.inputs[1], dy, flow)]


@declare(
    "TensorArrayGatherV3(handle: resource, indices: int32, flow_in: float32; "
    "element_shape: shape = None) -> value: dtype"
)
class TensorArrayGatherV3(_Reading):
    element_shape: Sizes

    def result_shape(self, item: tuple[int | None, ...], *inputs: Tensor) -> Sizes:
        return (count(inputs[1].sizes), *item)

    def compute(self, handle: Array, indices: Array, flow: Array) -> Array:
        found = list(map(handle.item().read, indices.tolist()))
        return np.stack(found) if found else _none(handle.item(), self.element_shape, 0)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        handle, flow = self.of_gradients(op, op.inputs[2])
        return [None, None, TensorArrayScatterV3()(handle, op.inputs[1], dy, flow)]


@declare(
    "TensorArrayConcatV3(handle: resource, flow_in: float32; element_shape_except0: shape = None)"
    " -> value: dtype, lengths: int64"
)
class TensorArrayConcatV3(_Reading):
    element_shape_except0: Sizes
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [self.dtype, dtypes.int64]

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [None, (None,)]

    def result_shape(self, item: tuple[int | None, ...], *inputs: Tensor) -> Sizes:
        return (None, *item[1:])

    def compute(self, handle: Array, flow: Array) -> list[Any]:
        items: _Items = handle.item()
        found = list(map(items.read, range(items.size)))
        joined = np.concatenate(found) if found else _none(items, self.element_shape_except0, 1)
        return [joined, [len(each) for each in found]]

    def gradient(self, op: Operation, dy: Tensor, _: None) -> list[Tensor | None]:
        handle, flow = self.of_gradients(op, op.inputs[1])
        return [None, TensorArraySplitV3()(handle, dy, op.outputs[1], flow)]
