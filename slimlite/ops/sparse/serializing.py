"""Tensors as strings. A sparse one is three strings, so that queues can hold and batch it."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from slimlite import protos
from slimlite._types import Array
from slimlite.checkpoint.encoding import read_varint, varint
from slimlite.graph import DType, DTypeLike, Spec, Tensor, TensorLike, as_dtype, dtypes
from slimlite.graph.sizes import Sizes, compatible, show, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.core.sources import Typed
from slimlite.ops.core.tensor_protos import make_ndarray
from slimlite.ops.sparse.dense import check_bounds
from slimlite.ops.sparse.tensor import SparseTensor, as_sparse, entries_and_rank
from slimlite.ops.strings.text import StringOp

__all__ = [
    "decoded_tensor",
    "deserialize_many_sparse",
    "deserialize_sparse",
    "encoded_tensor",
    "parse_tensor",
    "serialize_many_sparse",
    "serialize_sparse",
    "serialize_tensor",
    "sparse_rows",
    "stacked_sparse",
]

Parts = Sequence[Array]


def sparse_rows(indices: Array, values: Array, shape: Array) -> list[Parts]:
    """The parts of each slice along the first axis of a sparse tensor."""
    if len(shape) < 2:
        raise ValueError(f"a batch of sparse tensors needs a rank above 1, not {len(shape)}.")
    check_bounds(indices[:, :1], shape[:1])
    order = np.argsort(indices[:, 0], kind="stable")
    ends = np.searchsorted(indices[order, 0], np.arange(shape[0] + 1))
    return [(indices[order[a:b], 1:], values[order[a:b]], shape[1:]) for a, b in pairwise(ends)]


def stacked_sparse(items: Sequence[Parts], outer: Sequence[int]) -> list[Array]:
    """The parts of the sparse tensor that holds these along new first axes of the shape `outer`."""
    if not items:
        raise ValueError("there must be at least one sparse tensor.")
    indices, values, shapes = zip(*items)
    if len(ranks := {len(shape) for shape in shapes}) > 1:
        raise ValueError(f"the sparse tensors must have one rank, not {sorted(ranks)}.")
    places = np.array(list(np.ndindex(*outer)), np.int64).reshape(len(items), len(outer))
    joined = np.hstack([places.repeat([len(x) for x in values], 0), np.concatenate(indices)])
    return [joined, np.concatenate(values), np.array([*outer, *np.max(shapes, 0)], np.int64)]


def _packed(strings: Sequence[bytes]) -> bytes:
    """Strings as `tensor_content` holds them: all their lengths, and then all their bytes."""
    return b"".join([*(varint(len(each)) for each in strings), *strings])


def _unpacked(content: bytes, number: int) -> list[bytes]:
    file = io.BytesIO(content)
    lengths = [read_varint(file) for _ in range(min(number, len(content) + 1))]
    if file.tell() + sum(lengths) != len(content):
        raise ValueError("the lengths of a tensor's strings do not fit its bytes.")
    return list(map(file.read, lengths))


def encoded_tensor(x: Array, packed: bool = False) -> bytes:
    """An array as a serialized `TensorProto`. The strings of sparse tensors are `packed`."""
    shape, held = {"dim": [{"size": size} for size in x.shape]}, dict[str, Any]()
    if x.dtype.kind != "O":
        held["tensor_content"] = x.tobytes()
    elif packed:
        held["tensor_content"] = _packed(x.ravel().tolist())
    else:
        held["string_val"] = x.ravel().tolist()
    dtype = as_dtype(x.dtype).as_datatype_enum
    return bytes(protos.TensorProto(dtype=dtype, tensor_shape=shape, **held).SerializeToString())


def decoded_tensor(data: bytes, dtype: DType) -> Array:
    """The array in a serialized `TensorProto`, which must have this type."""
    message = protos.parse(protos.TensorProto, data)
    if message.dtype != dtype.as_datatype_enum:
        raise ValueError(f"the string holds a tensor of another type than {dtype}.")
    if dtype is dtypes.string and (content := message.tensor_content):
        number = math.prod(each.size for each in message.tensor_shape.dim)
        message.string_val.extend(_unpacked(content, number))
        message.ClearField("tensor_content")
    return make_ndarray(message)


@declare("SerializeTensor(tensor: T) -> serialized: string")
class SerializeTensor(StringOp):
    accepts = Op.accepts

    def shape(self, x: Spec) -> Sizes:
        return ()

    def compute(self, x: Array) -> Array:
        return np.array(encoded_tensor(x), object)


def serialize_tensor(tensor: TensorLike, name: str | None = None) -> Tensor:
    """A tensor as a serialized `TensorProto`."""
    return SerializeTensor()(tensor, name=name)


@declare("ParseTensor(serialized: string; out_type as dtype: type) -> output: out_type")
class ParseTensor(Typed):
    accepts = "O"

    def shape(self, x: Spec) -> Sizes:
        with_rank(x.sizes, 0, "serialized")
        return None

    def compute(self, x: Array) -> Array:
        return decoded_tensor(x.item(), self.dtype)


def parse_tensor(serialized: TensorLike, out_type: DTypeLike, name: str | None = None) -> Tensor:
    """The tensor in a serialized `TensorProto`."""
    return ParseTensor(as_dtype(out_type))(serialized, name=name)


_SERIALIZING = (
    "(sparse_indices: int64, sparse_values: T, sparse_shape: int64; out_type as dtype=string) -> "
    "serialized_sparse: out_type"
)
_PARTS = "sparse_indices: int64, sparse_values: dtype, sparse_shape: int64"


@declare("SerializeSparse" + _SERIALIZING)
class SerializeSparse(Typed):
    signature = "ATA"

    def shape(self, *parts: Spec) -> Sizes:
        entries_and_rank(*parts)
        return (3,)

    def compute(self, *parts: Array) -> Array:
        return np.array([encoded_tensor(part, packed=True) for part in parts], object)


@declare("SerializeManySparse" + _SERIALIZING)
class SerializeManySparse(SerializeSparse):
    def shape(self, *parts: Spec) -> Sizes:
        entries_and_rank(*parts)
        return None, 3

    def compute(self, *parts: Array) -> Array:
        encoded = [encoded_tensor(part, packed=True) for row in sparse_rows(*parts) for part in row]
        return np.array(encoded, object).reshape(-1, 3)


def serialize_sparse(
    sp_input: Any, name: str | None = None, out_type: DTypeLike = dtypes.string
) -> Tensor:
    """A sparse tensor as a vector of three strings."""
    return SerializeSparse(as_dtype(out_type))(*as_sparse(sp_input).components(), name=name)


def serialize_many_sparse(
    sp_input: Any, name: str | None = None, out_type: DTypeLike = dtypes.string
) -> Tensor:
    """Three strings for each slice along the first axis of a sparse tensor."""
    return SerializeManySparse(as_dtype(out_type))(*as_sparse(sp_input).components(), name=name)


@declare(
    f"DeserializeSparse(serialized_sparse: Tserialized; Tserialized=string) -> {_PARTS}",
    f"DeserializeManySparse(serialized_sparse: string) -> {_PARTS}",
)
class DeserializeSparse(Op):
    dtype: DType
    accepts = "O"
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.int64, self.dtype, dtypes.int64]

    def shape(self, x: Spec) -> list[Sizes]:
        if x.sizes is not None and not compatible(x.sizes[-1:], (3,)):
            raise ValueError(f"the last axis must have three strings: {show(x.sizes)}.")
        return [(None, None), (None,), (None,)]

    def compute(self, x: Array) -> list[Array]:
        items = [list(map(decoded_tensor, row, self.output_dtype())) for row in x.reshape(-1, 3)]
        for indices, values, shape in items:
            if indices.shape != values.shape + shape.shape or values.ndim != 1 or shape.ndim != 1:
                raise ValueError("the strings are not the parts of a sparse tensor.")
        return stacked_sparse(items, x.shape[:-1])


def _deserialized(
    op: Op, serialized: TensorLike, rank: int | None, name: str | None
) -> SparseTensor:
    x = SparseTensor(*op.build(serialized, name=name).outputs)
    return x if rank is None else x.shaped((None,) * rank)


def deserialize_sparse(
    serialized_sparse: TensorLike,
    dtype: DTypeLike,
    rank: int | None = None,
    name: str | None = None,
) -> SparseTensor:
    """The reverse of `serialize_sparse`. Further axes become the result's first."""
    return _deserialized(DeserializeSparse(as_dtype(dtype)), serialized_sparse, rank, name)


def deserialize_many_sparse(
    serialized_sparse: TensorLike,
    dtype: DTypeLike,
    rank: int | None = None,
    name: str | None = None,
) -> SparseTensor:
    """One sparse tensor of this `rank` from a matrix of serialized ones. It is as large as any."""
    op = DeserializeSparse(as_dtype(dtype)).as_type("DeserializeManySparse")
    return _deserialized(op, serialized_sparse, rank, name)
