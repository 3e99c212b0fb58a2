"""Decoding strings that hold raw numbers, lines of CSV, compressed data or JSON."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite import protos
from slimlite._types import Array
from slimlite.graph import DType, DTypeLike, Spec, Tensor, TensorLike, as_dtype
from slimlite.graph.sizes import Sizes, count
from slimlite.ops.base import Op, declare, either
from slimlite.ops.core.sources import Typed
from slimlite.ops.strings.numbers import read_number
from slimlite.ops.strings.text import StringOp, as_bytes, as_text, each, excerpt

__all__ = ["DecodeCSV", "decode_compressed", "decode_csv", "decode_json_example", "decode_raw"]

_QUOTED = re.compile(rb'"([^"]*(?:""[^"]*)*)"')
_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}


@declare(
    "DecodeRaw(bytes: string; out_type as dtype: type, little_endian=True) -> output: out_type"
)
class DecodeRaw(Typed):
    little_endian: bool
    accepts = "O"

    def shape(self, x: Spec) -> Sizes:
        return None if x.sizes is None else (*x.sizes, None)

    def compute(self, x: Array) -> Array:
        lengths = sorted({len(data) for data in x.flat}) or [0]
        if len(lengths) > 1:
            raise ValueError(
                f"the strings must have one length, not {lengths[0]} to {lengths[-1]}."
            )
        if lengths[0] % self.dtype.size:
            raise ValueError(
                f"{lengths[0]:,} bytes are not a multiple of {self.dtype.size}, the size of "
                f"{self.dtype}. Was the array written with another type?"
            )
        stored = np.dtype(np.uint8 if self.dtype.is_bool else self.dtype.numpy)
        stored = stored.newbyteorder("<" if self.little_endian else ">")
        values = np.frombuffer(b"".join(x.flat), stored)
        return values.reshape(*x.shape, lengths[0] // self.dtype.size)


def decode_raw(
    input_bytes: TensorLike = None,
    out_type: DTypeLike | None = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: TensorLike = None,
) -> Tensor:
    """The bytes of each string as numbers, along a new last axis."""
    if out_type is None or as_dtype(out_type).numpy.kind == "O":
        raise ValueError(f"decode_raw needs a numeric out_type, not {out_type}.")
    given = either(input_bytes, bytes, "input_bytes", "bytes")
    return DecodeRaw(as_dtype(out_type), bool(little_endian))(given, name=name)


@declare(
    "DecodeCSV(records: string, record_defaults: *OUT_TYPE; field_delim=',', "
    "use_quote_delim=True, na_value='', select_cols: list(int) = []) -> output: *OUT_TYPE"
)
class DecodeCSV(Op):
    field_delim: str
    use_quote_delim: bool
    na_value: str
    select_cols: tuple[int, ...]
    signature = "TA*"
    accepts = "O"
    several = True

    def __post_init__(self) -> None:
        if len(as_bytes(self.field_delim)) != 1:
            raise ValueError(f"field_delim must be one byte, not {self.field_delim!r}.")
        if any(a >= b for a, b in zip((-1, *self.select_cols), self.select_cols)):
            raise ValueError(f"select_cols must increase from 0, not {list(self.select_cols)}.")

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        for dtype in inputs[1:]:
            if dtype not in ("float32", "float64", "int32", "int64", "string"):
                raise TypeError(f"A column of CSV cannot be {dtype}.")
        return inputs[1:]

    def shape(self, records: Spec, *defaults: Spec) -> list[Sizes]:
        if any((count(x.sizes) or 0) > 1 for x in defaults):
            raise ValueError("each default must have one value, or none if it is required.")
        if len(self.select_cols) not in (0, len(defaults)):
            raise ValueError(
                f"{len(defaults)} defaults do not fit {len(self.select_cols)} columns."
            )
        return [records.sizes] * len(defaults)

    def fields(self, line: bytes) -> list[bytes]:
        """A line's fields, without their quotes."""
        delimiter = as_bytes(self.field_delim)
        if not (self.use_quote_delim and b'"' in line):
            return line.strip(b"\r\n").split(delimiter) if line else []
        line, start = line.strip(b"\r\n") + delimiter, 0
        fields: list[bytes] = []
        while start < len(line):
            quoted = _QUOTED.match(line, start)
            end = line.index(delimiter, quoted.end() if quoted else start)
            if end != quoted.end() if quoted else b'"' in line[start:end]:
                raise ValueError(f"field {len(fields)} has a quote that is stray or not closed.")
            fields.append(quoted[1].replace(b'""', b'"') if quoted else line[start:end])
            start = end + 1
        return fields

    def row(self, line: bytes, defaults: Sequence[Array]) -> list[Any]:
        """A line's values. A default that is empty makes its field required."""
        fields, row = self.fields(line), []
        if self.select_cols:
            fields = [fields[column] for column in self.select_cols if column < len(fields)]
        if len(fields) != len(defaults):
            raise ValueError(f"Expect {len(defaults)} fields but have {len(fields)}.")
        for column, (field, default) in enumerate(zip(fields, defaults)):
            if field in (b"", as_bytes(self.na_value)):
                if not default.size:
                    raise ValueError(f"field {column} is required but missing.")
                row.append(default.item())
            elif default.dtype.kind == "O":
                row.append(field)
            else:
                try:
                    row.append(read_number(field, as_dtype(default.dtype)))
                except ValueError as error:
                    raise ValueError(f"in field {column}, {error} Is the line a header?") from None
        return row

    def compute(self, records: Array, *defaults: Array) -> list[Array]:
        rows = []
        for line in records.flat:
            try:
                rows.append(self.row(line, defaults))
            except ValueError as error:
                raise ValueError(f"In record {len(rows)}, {excerpt(line)}: {error}") from None
        return [
            np.array([row[column] for row in rows], default.dtype).reshape(records.shape)
            for column, default in enumerate(defaults)
        ]


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str | bytes = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str | bytes = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """A tensor for each column of lines of CSV.

    Each default gives its column's type, and the value of an empty field; one that is empty itself
    makes the field required.

    >>> [x.numpy().item() for x in decode_csv('"a,b",,2.5', [[""], [7], [0.0]])]
    [b'a,b', 7, 2.5]
    """
    if select_cols is not None and not len(select_cols):
        raise ValueError("select_cols must name at least one column.")
    columns = () if select_cols is None else tuple(map(int, select_cols))
    op = DecodeCSV(as_text(field_delim), bool(use_quote_delim), as_text(na_value), columns)
    return op.build(records, *record_defaults, name=name).outputs


@declare("DecodeCompressed(bytes: string; compression_type='') -> output: string")
class DecodeCompressed(StringOp):
    compression_type: str

    def __post_init__(self) -> None:
        if self.compression_type not in ("", *_WINDOW_BITS):
            raise ValueError(f'compression_type cannot be {self.compression_type!r}. Try "GZIP".')

    def compute(self, x: Array) -> Array:
        bits = _WINDOW_BITS.get(self.compression_type)
        try:
            return x if bits is None else each(lambda data: zlib.decompress(data, bits), x)
        except zlib.error as error:
            raise ValueError(f"a string is not valid {self.compression_type}: {error}.") from None


def decode_compressed(
    bytes: TensorLike, compression_type: str = "", name: str | None = None
) -> Tensor:
    """Each string, decompressed from "GZIP" or "ZLIB"."""
    return DecodeCompressed(as_text(compression_type))(bytes, name=name)


@declare("DecodeJSONExample(json_examples: string) -> binary_examples: string")
class DecodeJSONExample(StringOp):
    def compute(self, x: Array) -> Array:
        from google.protobuf import json_format

        try:
            return each(
                lambda text: json_format.Parse(text, protos.Example()).SerializeToString(), x
            )
        except json_format.ParseError as error:
            raise ValueError(f"a string is not an Example in JSON: {error}") from None


def decode_json_example(json_examples: TensorLike, name: str | None = None) -> Tensor:
    """Each `Example` in JSON as a serialized one."""
    return DecodeJSONExample()(json_examples, name=name)
