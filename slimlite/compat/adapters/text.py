"""`tf.compat`: turning bytes into text and back, and telling versions apart."""

from __future__ import annotations

import numbers
import os

import numpy as np

__all__ = [
    "as_bytes",
    "as_str",
    "as_str_any",
    "as_text",
    "bytes_or_text_types",
    "forward_compatible",
    "integral_types",
    "path_to_str",
    "real_types",
]

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)


def as_bytes(bytes_or_text: bytes | str, encoding: str = "utf-8") -> bytes:
    """Bytes as they are, and text encoded."""
    if not isinstance(bytes_or_text, bytes | bytearray | str):
        raise TypeError(f"Expected bytes or text, not {bytes_or_text!r}.")
    return (
        bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)
    )


def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Text as it is, and bytes decoded."""
    return as_bytes(bytes_or_text, encoding).decode(encoding)


as_str = as_text


def as_str_any(value: object) -> str:
    """`str(value)`, but bytes are decoded."""
    return as_text(value) if isinstance(value, bytes) else str(value)


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether TensorFlow 1.15 has what was to be the default after this date."""
    return (year, month, day) < (2019, 8, 21)


def path_to_str(path: object) -> object:
    """A path object as text, and anything else as it is."""
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path
