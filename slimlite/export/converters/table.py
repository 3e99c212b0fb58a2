"""The converter of each op type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

__all__ = ["CONVERTERS", "NO_FLOAT64", "converts"]

F = TypeVar("F", bound=Callable[..., Any])

NO_FLOAT64 = "ONNX runtimes lack it in float64; build the model in float32"

CONVERTERS: dict[str, Callable[..., Any]] = {}
"""`converter(definition, *inputs)` gives a `Value` for each output, or raises `Unsupported`.

Integers narrower than int32 may arrive widened. Its results are cast to the op's dtypes.
"""


def converts(*op_types: str) -> Callable[[F], F]:
    """Register a function as the converter of these op types."""

    def register(function: F) -> F:
        CONVERTERS.update(dict.fromkeys(op_types, function))
        return function

    return register
