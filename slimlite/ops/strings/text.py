"""Ops that join, split, cut and measure strings, which are held as `bytes`."""

from __future__ import annotations

import base64
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.errors import UnimplementedError
from slimlite.graph import DType, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Sizes, broadcast, merge, normalize_axis, with_rank
from slimlite.ops import array
from slimlite.ops.arrays import filling
from slimlite.ops.base import Op, convert_to_tensor, declare, either, known_ints
from slimlite.ops.sparse.tensor import SparseTensor

__all__ = [
    "StringOp",
    "as_bytes",
    "as_text",
    "decode_base64",
    "each",
    "encode_base64",
    "excerpt",
    "ragged_rows",
    "reduce_join",
    "split",
    "string_join",
    "string_length",
    "string_lower",
    "string_split",
    "string_strip",
    "string_upper",
    "substr",
]


def as_text(value: str | bytes) -> str:
    """UTF-8 as text, in a form that `as_bytes` undoes even if it is not valid."""
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def as_bytes(text: str) -> bytes:
    """The reverse of `as_text`."""
    return text.encode(errors="surrogateescape")


def excerpt(data: bytes) -> str:
    """A string as an error quotes it."""
    return repr(data[:60]) + "..." * (len(data) > 60)


def each(function: Callable[..., Any], *arrays: Array, dtype: Any = object) -> Array:
    """`function` of the elements of arrays, which are broadcast."""
    spread = np.broadcast_arrays(*arrays) if len(arrays) > 1 else arrays
    results = list(map(function, *(x.ravel().tolist() for x in spread)))
    return np.array(results, dtype).reshape(spread[0].shape)


def ragged_rows(lengths: Sequence[int]) -> tuple[Array, list[int]]:
    """The indices and the shape of a sparse matrix whose rows have these lengths."""
    rows = np.repeat(np.arange(len(lengths)), np.array(lengths, int))
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return np.stack([rows, columns], 1), [len(lengths), max(lengths, default=0)]


class StringOp(Op):
    """An op on strings, whose result has the type `gives`."""

    accepts = "O"
    gives = dtypes.string

    def output_dtype(self, *inputs: DType) -> DType:
        return self.gives


@declare("StringJoin(inputs: N*string; separator='') -> output: string")
class StringJoin(StringOp):
    separator: str

    def shape(self, *inputs: Spec) -> Sizes:
        sizes: Sizes = ()
        for x in inputs:
            if x.sizes != ():
                sizes = merge(sizes or None, x.sizes)
        return sizes

    def compute(self, *inputs: Array) -> Array:
        return each(lambda *parts: as_bytes(self.separator).join(parts), *inputs)


def string_join(
    inputs: Sequence[TensorLike], separator: str | bytes = "", name: str | None = None
) -> Tensor:
    """Join tensors of one shape, and scalars, element by element.

    >>> string_join(["train", ["0.jpg", "1.jpg"]], "/").numpy().tolist()
    [b'train/0.jpg', b'train/1.jpg']
    """
    return StringJoin(as_text(separator))(*inputs, name=name)


@declare(
    "ReduceJoin(inputs: string, reduction_indices: int32; keep_dims=False, separator='') -> "
    "output: string"
)
class ReduceJoin(StringOp):
    keep_dims: bool
    separator: str
    signature = "TI"

    def _sizes(self, sizes: tuple[Any, ...], axes: Sequence[int]) -> tuple[Any, ...]:
        reduced = {normalize_axis(axis, len(sizes)) for axis in axes}
        if len(reduced) < len(axes):
            raise ValueError(f"the axes {list(axes)} must be distinct.")
        kept = (1 if axis in reduced else size for axis, size in enumerate(sizes))
        return tuple(x for axis, x in enumerate(kept) if self.keep_dims or axis not in reduced)

    def shape(self, x: Spec, axis: Spec) -> Sizes:
        axes = known_ints(axis)
        return None if x.sizes is None or axes is None else self._sizes(x.sizes, axes)

    def compute(self, x: Array, axis: Array) -> Array:
        axes = axis.ravel().tolist()
        sizes = self._sizes(x.shape, axes)
        moved = np.moveaxis(x, axes[::-1], range(-len(axes), 0))  # The first is joined first.
        outer = np.ndindex(moved.shape[: x.ndim - len(axes)])
        joined = [as_bytes(self.separator).join(moved[(*place, ...)].flat) for place in outer]
        return np.array(joined, object).reshape(sizes)


def reduce_join(
    inputs: TensorLike,
    axis: TensorLike = None,
    keep_dims: bool | None = None,
    separator: str | bytes = "",
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Join the strings along some axes; by default, all of them in order."""
    axis = either(axis, reduction_indices, "axis", "reduction_indices")
    keep = bool(either(keepdims, keep_dims, "keepdims", "keep_dims"))
    x = convert_to_tensor(inputs)
    axes = filling.range_(array.rank(x) - 1, -1, -1) if axis is None else axis
    return ReduceJoin(keep, as_text(separator))(x, axes, name=name)


class _Splitting(Op):
    accepts = "O"
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.int64, dtypes.string, dtypes.int64]

    def shape(self, x: Spec, separator: Spec) -> list[Sizes]:
        with_rank(x.sizes, 1, "the strings to split")
        with_rank(separator.sizes, 0, "the separator")
        return [(None, 2), (None,), (2,)]

    def parts(self, text: bytes, separator: bytes) -> list[bytes]:
        raise NotImplementedError

    def compute(self, x: Array, separator: Array) -> list[Any]:
        rows = [self.parts(text, separator.item()) for text in x]
        indices, shape = ragged_rows([len(row) for row in rows])
        return [indices, np.array([part for row in rows for part in row], object), shape]


_PARTS = "indices: int64, values: string, shape: int64"


@declare(f"StringSplit(input: string, delimiter: string; skip_empty=True) -> {_PARTS}")
class StringSplit(_Splitting):
    skip_empty: bool

    def parts(self, text: bytes, separator: bytes) -> list[bytes]:
        if not separator or not text:
            return [bytes([byte]) for byte in text]
        parts = re.split(b"[%s]" % re.escape(separator), text)
        return list(filter(None, parts)) if self.skip_empty else parts


@declare(f"StringSplitV2(input: string, sep: string; maxsplit=-1) -> {_PARTS}")
class StringSplitV2(_Splitting):
    maxsplit: int

    def parts(self, text: bytes, separator: bytes) -> list[bytes]:
        return text.split(separator or None, self.maxsplit if self.maxsplit > 0 else -1)


def _split(op: Op, x: Tensor, separator: TensorLike, kind: str, scope: str) -> SparseTensor:
    if kind != "SparseTensor":
        raise UnimplementedError(f"result_type must be 'SparseTensor', not {kind!r}.")
    return SparseTensor(*op.build(x, separator, name=scope).outputs)


def string_split(
    source: TensorLike,
    sep: TensorLike = None,
    skip_empty: bool = True,
    delimiter: TensorLike = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor:
    """A row for each string, split at any byte of `sep`. An empty `sep` gives every byte."""
    sep = either(sep, delimiter, "sep", "delimiter")
    with name_scope(name, "StringSplit", [source]) as scope:
        x = convert_to_tensor(source, dtypes.string)
        return _split(StringSplit(skip_empty), x, " " if sep is None else sep, result_type, scope)


def split(
    input: TensorLike = None,
    sep: TensorLike = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: TensorLike = None,
    name: str | None = None,
) -> SparseTensor:
    """A row for each string, split as Python splits."""
    given = either(input, source, "input", "source")
    with name_scope(name, "StringSplit", [given]) as scope:
        x = convert_to_tensor(given, dtypes.string)
        x = x[None] if x.sizes == () else x
        return _split(StringSplitV2(maxsplit), x, "" if sep is None else sep, result_type, scope)


class _Counting(StringOp):
    unit: str

    def __post_init__(self) -> None:
        if self.unit not in ("BYTE", "UTF8_CHAR"):
            raise ValueError(f'unit must be "BYTE" or "UTF8_CHAR", not {self.unit!r}.')

    def starts(self, text: bytes) -> Sequence[int]:
        """Where each unit begins."""
        if self.unit == "BYTE":
            return range(len(text))
        return [place for place, byte in enumerate(text) if byte & 0xC0 != 0x80]


@declare("Substr(input: string, pos: T, len: T; unit='BYTE') -> output: string")
class Substr(_Counting):
    signature = "TII"

    def shape(self, x: Spec, pos: Spec, length: Spec) -> Sizes:
        return broadcast([x.sizes, merge(pos.sizes, length.sizes)])

    def _cut(self, text: bytes, pos: int, length: int) -> bytes:
        starts = self.starts(text)
        if abs(pos) > len(starts):
            raise ValueError(f"pos {pos} is out of range for a string of length {len(starts)}.")
        first = pos + len(starts) * (pos < 0)
        last = len(starts) if length < 0 else first + length
        begin, end = (starts[i] if i < len(starts) else len(text) for i in (first, last))
        return text[begin:end]

    def compute(self, x: Array, pos: Array, length: Array) -> Array:
        return each(self._cut, x, pos, length)


def substr(
    input: TensorLike, pos: TensorLike, len: TensorLike, name: str | None = None, unit: str = "BYTE"
) -> Tensor:
    """Up to `len` bytes or characters of each string, from `pos`, which may be negative."""
    return Substr(unit)(input, pos, len, name=name)


@declare("StringLength(input: string; unit='BYTE') -> output: int32")
class StringLength(_Counting):
    gives = dtypes.int32

    def compute(self, x: Array) -> Array:
        return each(lambda text: len(self.starts(text)), x, dtype=np.int32)


def string_length(input: TensorLike, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """The number of bytes or characters in each string."""
    return StringLength(unit)(input, name=name)


@declare("StringStrip(input: string) -> output: string")
class StringStrip(StringOp):
    def compute(self, x: Array) -> Array:
        return each(bytes.strip, x)


def string_strip(input: TensorLike, name: str | None = None) -> Tensor:
    """Each string without the white space around it."""
    return StringStrip()(input, name=name)


@declare("StringLower(input: string; encoding='') -> output: string")
class StringLower(StringOp):
    encoding: str
    change = operator.methodcaller("lower")

    def __post_init__(self) -> None:
        if self.encoding not in ("", "utf-8"):
            raise ValueError(f'encoding must be "" or "utf-8", not {self.encoding!r}.')

    def compute(self, x: Array) -> Array:
        if self.encoding:
            return each(lambda text: as_bytes(self.change(as_text(text))), x)
        return each(self.change, x)


@declare("StringUpper(input: string; encoding='') -> output: string")
class StringUpper(StringLower):
    change = operator.methodcaller("upper")


def string_lower(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case. Only ASCII changes, unless `encoding` is "utf-8"."""
    return StringLower(encoding)(input, name=name)


def string_upper(input: TensorLike, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case. Only ASCII changes, unless `encoding` is "utf-8"."""
    return StringUpper(encoding)(input, name=name)


@declare("EncodeBase64(input: string; pad=False) -> output: string")
class EncodeBase64(StringOp):
    pad: bool

    def compute(self, x: Array) -> Array:
        return each(lambda data: base64.urlsafe_b64encode(data).rstrip(b"=" * (not self.pad)), x)


def encode_base64(input: TensorLike, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe base64, which has "-" and "_" for "+" and "/"."""
    return EncodeBase64(pad)(input, name=name)


@declare("DecodeBase64(input: string) -> output: string")
class DecodeBase64(StringOp):
    def compute(self, x: Array) -> Array:
        def decoded(text: bytes) -> bytes:
            if bad := re.search(rb"[^\w-]", text := text.rstrip(b"=")):
                raise ValueError(f"{bad[0]!r} is not in web-safe base64, which has - and _.")
            return base64.urlsafe_b64decode(text + b"==")

        return each(decoded, x)


def decode_base64(input: TensorLike, name: str | None = None) -> Tensor:
    """The bytes that each string of web-safe base64 stands for."""
    return DecodeBase64()(input, name=name)
