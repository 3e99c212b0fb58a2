"""Numbers to strings, and strings to numbers."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, DTypeLike, Spec, Tensor, TensorLike, as_dtype, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.ops.base import convert_to_tensor, declare, either
from slimlite.ops.core.sources import Typed
from slimlite.ops.strings.text import StringOp, as_bytes, as_text, each, excerpt

__all__ = ["as_string", "read_number", "string_format", "string_to_number"]

_ESCAPES = {bytes([x]): b"\\%c" % y for x, y in zip(b"\n\r\t\\'\"", b"nrt\\'\"")}
_HEXADECIMAL = re.compile(rb"\s*[+-]?0[xX]")


def read_number(text: bytes, dtype: DType) -> int | float:
    """The number that a string spells. Raises ValueError if it spells none of this type."""
    with contextlib.suppress(ValueError, OverflowError):
        if b"_" not in text and dtype.is_floating:
            return float.fromhex(text.decode()) if _HEXADECIMAL.match(text) else float(text)
        if b"_" not in text and abs(2 * (number := int(text)) + 1) < 256**dtype.size:
            return number
    raise ValueError(f"{excerpt(text)} is not a valid {dtype}.")


@declare("StringToNumber(string_tensor: string; out_type as dtype=float32) -> output: out_type")
class StringToNumber(Typed):
    accepts = "O"

    def compute(self, x: Array) -> Array:
        return each(functools.partial(read_number, dtype=self.dtype), x, dtype=self.dtype.numpy)


def string_to_number(
    string_tensor: TensorLike = None,
    out_type: DTypeLike = dtypes.float32,
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """The number that each string spells."""
    dtype = as_dtype(out_type)
    if dtype not in (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64):
        raise TypeError(f"out_type must be float32, float64, int32 or int64, not {dtype}.")
    return StringToNumber(dtype)(either(input, string_tensor, "input", "string_tensor"), name=name)


@declare(
    "AsString(input: T; precision=-1, scientific=False, shortest=False, width=-1, fill='') -> "
    "output: string"
)
class AsString(StringOp):
    precision: int
    scientific: bool
    shortest: bool
    width: int
    fill: str
    accepts = "fiucb"

    def __post_init__(self) -> None:
        if self.fill not in ("", " ", "0", "+", "-", "#"):
            raise ValueError(f"fill must be one of the flags ' 0+-#', not {self.fill!r}.")
        if self.scientific and self.shortest:
            raise ValueError("Choose scientific or shortest, not both.")

    def compute(self, x: Array) -> Array:
        if x.dtype.kind not in "fc" and (self.scientific or self.shortest or self.precision >= 0):
            raise ValueError(f"precision, scientific and shortest are for floats, not {x.dtype}.")
        if x.dtype.kind == "b":
            return each(lambda flag: b"true" if flag else b"false", x)
        kind = "g" if self.shortest else "e" if self.scientific else "f"
        form = "%" + f"{self.fill}{self.width}" * (self.width >= 0)
        form += f".{self.precision}" * (self.precision >= 0) + (
            "d" if x.dtype.kind in "iu" else kind
        )
        if x.dtype.kind == "c":
            return each(lambda z: f"({form % z.real},{form % z.imag})".encode(), x)
        return each(form.encode().__mod__, x)


def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """Each number as `printf` writes it.

    >>> as_string([7, 42], width=3, fill="0").numpy().tolist()
    [b'007', b'042']
    """
    return AsString(precision, scientific, shortest, width, as_text(fill))(input, name=name)


def _shown(x: Array, edge: int, depth: int = 0) -> str:
    """An array as text, with `edge` entries at each end of every axis."""
    if not x.ndim:
        item = x.item()
        if isinstance(item, bytes):
            escaped = re.sub(
                rb"[^ -~]|[\\'\"]", lambda x: _ESCAPES.get(x[0]) or b"\\%03o" % x[0][0], item
            )
            return f'"{escaped.decode()}"'
        if isinstance(item, float) and x.dtype.itemsize < 8:
            return short if x.dtype.type(short := f"{item:.6g}") == x else f"{item:.9g}"
        if isinstance(item, float):
            return short if float(short := f"{item:.15g}") == item else f"{item:.17g}"
        return str(item + 0)
    cut = len(x) > 2 * edge
    places = [*range(edge), None, *range(len(x) - edge, len(x))] if cut else range(len(x))
    parts = ("..." if i is None else _shown(x[i, ...], edge, depth + 1) for i in places)
    return f"[{(chr(10) * (x.ndim - 1) + ' ' * (depth + 1 if x.ndim > 1 else 1)).join(parts)}]"


@declare("StringFormat(inputs: *T; template='%s', placeholder='%s', summarize=3) -> output: string")
class StringFormat(StringOp):
    template: str
    placeholder: str
    summarize: int
    signature = "A*"

    def shape(self, *inputs: Spec) -> Sizes:
        if (found := self.template.count(self.placeholder)) != len(inputs):
            raise ValueError(f"the template has {found} placeholders for {len(inputs)} tensors.")
        return ()

    def compute(self, *inputs: Array) -> Array:
        edge = sys.maxsize if self.summarize < 0 else self.summarize
        first, *others = self.template.split(self.placeholder)
        text = first + "".join(_shown(x, edge) + after for x, after in zip(inputs, others))
        return np.array(as_bytes(text), object)


def string_format(
    template: str,
    inputs: Sequence[TensorLike] | Any,
    placeholder: str = "{}",
    summarize: int = 3,
    name: str | None = None,
) -> Tensor:
    """The template, with a tensor in the place of each placeholder."""
    tensors = [
        convert_to_tensor(x) for x in (inputs if isinstance(inputs, list | tuple) else [inputs])
    ]
    return StringFormat(template, placeholder, summarize)(*tensors, name=name)
