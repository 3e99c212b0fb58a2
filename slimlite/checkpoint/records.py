"""The element types and shapes that a checkpoint's records name."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from slimlite.protos import Message

__all__ = ["BFLOAT16", "STRING", "TYPES", "Layout", "layout_of", "type_code"]

STRING = 7
BFLOAT16 = 14
# Each type's number, its name in TensorFlow, and the NumPy type that holds its values exactly.
_CATALOGUE = [
    (1, "float", "float32"),
    (2, "double", "float64"),
    (3, "int32", "int32"),
    (4, "uint8", "uint8"),
    (5, "int16", "int16"),
    (6, "int8", "int8"),
    (STRING, "string", "object"),
    (8, "complex64", "complex64"),
    (9, "int64", "int64"),
    (10, "bool", "bool"),
    (17, "uint16", "uint16"),
    (18, "complex128", "complex128"),
    (19, "half", "float16"),
    (22, "uint32", "uint32"),
    (23, "uint64", "uint64"),
    # These are read and never written.
    (11, "qint8", "int8"),
    (12, "quint8", "uint8"),
    (13, "qint32", "int32"),
    (BFLOAT16, "bfloat16", "float32"),
    (15, "qint16", "int16"),
    (16, "quint16", "uint16"),
]
TYPES: dict[int, np.dtype[Any]] = {code: np.dtype(dtype) for code, _, dtype in _CATALOGUE}
_NAMES = {code: name for code, name, _ in _CATALOGUE} | {20: "resource", 21: "variant"}
_CODES = {dtype: code for code, dtype in reversed(TYPES.items())}


def type_code(dtype: np.dtype[Any]) -> int | None:
    """Return TensorFlow's number for a NumPy type, if it has one."""
    return STRING if dtype.kind in "OSUT" else _CODES.get(dtype.newbyteorder("="))


class Layout(NamedTuple):
    """An entry's type number and shape."""

    code: int
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return TYPES.get(self.code, np.dtype(object))

    @property
    def type_name(self) -> str:
        return f"DT_{_NAMES.get(self.code, self.code)}".upper()


def layout_of(code: int, sizes: Message) -> Layout:
    """Return the layout of a type and a TensorShapeProto, or raise ValueError."""
    shape = tuple(dim.size for dim in sizes.dim)
    if len(shape) > 32 or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 2**58:
        raise ValueError(f"an entry has the impossible shape {list(shape[:32])}")
    if code <= 0:
        raise ValueError("an entry has no type")
    return Layout(code, shape)
