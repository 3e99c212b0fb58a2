"""Ops on the bits of integers."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.ops.arithmetic.elementwise import Binary, Unary, binary, define, unary

__all__ = ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"]


def _places(y: Array) -> Array:
    """A shift that is negative or too wide is the nearest one that is not."""
    return np.clip(y, 0, 8 * y.itemsize - 1).astype(y.dtype)


Invert = define("Invert", "x", np.invert, "iu", None)
BitwiseAnd = define("BitwiseAnd", "x y", np.bitwise_and, "iu", None, None)
BitwiseOr = define("BitwiseOr", "x y", np.bitwise_or, "iu", None, None)
BitwiseXor = define("BitwiseXor", "x y", np.bitwise_xor, "iu", None, None)
LeftShift = define("LeftShift", "x y", lambda x, y: x << _places(y), "iu", None, None)
RightShift = define("RightShift", "x y", lambda x, y: x >> _places(y), "iu", None, None)

invert: Unary = unary("invert", Invert)
bitwise_and: Binary = binary("bitwise_and", BitwiseAnd)
bitwise_or: Binary = binary("bitwise_or", BitwiseOr)
bitwise_xor: Binary = binary("bitwise_xor", BitwiseXor)
left_shift: Binary = binary("left_shift", LeftShift)
right_shift: Binary = binary("right_shift", RightShift)
