"""The converter of each op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

__all__ = ["CONVERTERS", "NO_FLOAT64", "converts"]

F = TypeVar("F", bound=Callable[..., Any])

NO_FLOAT64 = "ONNX runtimes lack it in float64; build the model in float32"

CONVERTERS: dict[type, Callable[..., Any]] = {}
"""`converter(definition, *inputs)` gives a `Value` for each output, or raises `Unsupported`.

Unless the op only moves elements, integers arrive as int32 or int64.
Its results are cast to the op's dtypes.
"""


def converts(*kinds: type) -> Callable[[F], F]:
    """Register a function as the converter of exactly these op classes."""

    def register(function: F) -> F:
        CONVERTERS.update(dict.fromkeys(kinds, function))
        return function

    return register
