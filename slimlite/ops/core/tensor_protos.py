"""Arrays, shapes and dtypes, to protocol buffers and back."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from slimlite import protos
from slimlite._types import Array
from slimlite.checkpoint.records import TYPES, layout_of
from slimlite.errors import UnimplementedError
from slimlite.graph import DType, DTypeLike, Graph, as_dtype, as_sizes, dtypes
from slimlite.graph.memory import check_memory
from slimlite.graph.sizes import Sizes, show
from slimlite.ops.base import constant
from slimlite.protos import Message

__all__ = [
    "Filled",
    "make_ndarray",
    "make_tensor_proto",
    "read_dtype",
    "read_shape",
    "read_tensor",
    "write_shape",
    "write_tensor",
]

_MOST_AXES = 32
_BFLOAT16 = 14
_FIELDS = {
    "bool": "bool_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
    "float16": "half_val",
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "object": "string_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}


class Filled(NamedTuple):
    """A constant that lists its first few values, the last of which fills the rest."""

    first: Array
    shape: tuple[int, ...]

    def array(self) -> Array:
        """All the values."""
        rest = math.prod(self.shape) - self.first.size
        return np.pad(self.first, (0, rest), "edge").reshape(self.shape)


def read_dtype(code: int) -> DType:
    """The dtype of a number. A reference has its value's, and a quantized type its integers'."""
    code = code - 100 if code > 100 else code
    if code in TYPES and code != _BFLOAT16:
        return as_dtype(TYPES[code])
    for each in (dtypes.resource, dtypes.variant):
        if code == each.as_datatype_enum:
            return each
    name = "bfloat16" if code == _BFLOAT16 else f"number {code}"
    raise UnimplementedError(f"slimlite has no dtype {name}.")


def read_shape(shape: Message) -> Sizes:
    """The sizes in a `TensorShapeProto`."""
    if len(shape.dim) > _MOST_AXES:
        raise ValueError(f"a shape has {len(shape.dim)} axes, and the limit is {_MOST_AXES}")
    return as_sizes(shape)


def write_shape(shape: Message, sizes: Sizes) -> None:
    """Fill in an empty `TensorShapeProto`."""
    shape.SetInParent()
    shape.unknown_rank = sizes is None
    for size in sizes or ():
        shape.dim.add(size=-1 if size is None else size)


def read_tensor(tensor: Message) -> Array | Filled:
    """The read-only value of a `TensorProto`. It takes no more memory than the message does."""
    dtype = read_dtype(tensor.dtype)
    if not dtype.is_numpy_compatible:
        raise UnimplementedError(f"slimlite has no constants of the type {dtype}.")
    kind = dtype.numpy
    try:
        shape = layout_of(tensor.dtype, tensor.tensor_shape).shape
        check_memory(shape, kind, "its value")
    except MemoryError as error:
        raise ValueError(str(error)) from None
    size, content = math.prod(shape), tensor.tensor_content
    if content:
        if kind.hasobject or len(content) != size * kind.itemsize:
            raise ValueError(f"its {len(content)} bytes are not a {dtype}{show(shape)}")
        values = np.frombuffer(content, kind)
        return (values.view(np.uint8) != 0 if dtype.is_bool else values).reshape(shape)
    values = _listed(getattr(tensor, _FIELDS.get(kind.name, "int_val")), kind)
    values.flags.writeable = False
    values = values[:size] if values.size == 1 else values
    if values.size > size:
        raise ValueError(f"its {values.size} values do not fit the shape {show(shape)}")
    if values.size == size:
        return values.reshape(shape)
    if values.size > 1:
        return Filled(values, shape)
    blank = np.array([b"" if kind.hasobject else 0], kind)
    return np.broadcast_to((values if values.size else blank).reshape(()), shape)


def _listed(field: Any, kind: np.dtype[Any]) -> Array:
    if kind == np.float16:
        return np.fromiter(field, np.int64, len(field)).astype(np.uint16).view(kind)
    if kind.kind == "c":
        return np.fromiter(field, np.finfo(kind).dtype, len(field) // 2 * 2).view(kind)
    narrow = kind.kind in "iu" and kind.itemsize < 4
    return np.fromiter(field, np.int32 if narrow else kind, len(field)).astype(kind, copy=False)


def write_tensor(tensor: Message, value: Array) -> None:
    """Fill in an empty `TensorProto`. A value that is one number broadcast is written once."""
    tensor.dtype = as_dtype(value.dtype).as_datatype_enum
    write_shape(tensor.tensor_shape, value.shape)
    is_single = value.size == 1 or (value.size > 1 and not any(value.strides))
    if not (is_single or value.dtype.hasobject):
        tensor.tensor_content = value.tobytes()
        return
    items = np.array(value.flat[:1] if is_single else value.ravel())
    if value.dtype == np.float16 or value.dtype.kind == "c":
        items = items.view(np.uint16 if value.dtype == np.float16 else items.real.dtype)
    getattr(tensor, _FIELDS.get(value.dtype.name, "int_val")).extend(items.tolist())


def make_ndarray(tensor: Message) -> Array:
    """The value of a `TensorProto`, as a new array."""
    value = read_tensor(tensor)
    return value.array() if isinstance(value, Filled) else value.copy()


def make_tensor_proto(
    values: Any,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Message:
    """A `TensorProto` of what `constant` makes from these arguments.

    >>> make_ndarray(make_tensor_proto(7, shape=[2])).tolist()
    [7, 7]

    With `allow_broadcast`, there must be one value or as many as `shape` holds.
    """
    if isinstance(values, protos.TensorProto):
        return values
    with Graph().as_default():
        value = constant(values, dtype, shape, verify_shape=verify_shape).known
    assert value is not None
    if allow_broadcast and np.size(values) not in (1, value.size):
        raise TypeError(f"{np.size(values)} values cannot be broadcast to {show(value.shape)}.")
    tensor = protos.TensorProto()
    write_tensor(tensor, value)
    return tensor
