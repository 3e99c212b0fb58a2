"""The registry: which of TensorFlow's op types each built-in op class stands for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from slimlite.graph.schema import Schema

__all__ = ["SCHEMAS", "declare", "own_schema"]

Builder = TypeVar("Builder", bound=Callable[..., Any])

SCHEMAS: dict[str, Schema] = {}
"""The schemas that have been declared, by op type. `ops.core.raw.schemas` loads them all."""

_FIRST: dict[object, Schema] = {}


def declare(*texts: str) -> Callable[[Builder], Builder]:
    """Give an op class the `Schema` of each type that it stands for, the usual one first.

    A subclass does not inherit them. A function may stand for a type too, if it builds the results
    from other ops: it takes the inputs in order, and the attributes that it names as keywords.
    """

    def register(builder: Builder) -> Builder:
        for text in texts:
            schema = Schema(text, builder)
            if SCHEMAS.setdefault(schema.type, schema) is not schema:
                raise ValueError(f"The op type {schema.type} is declared twice.")
            _FIRST.setdefault(builder, schema)
        return builder

    return register


def own_schema(kind: type, version: str | None = None) -> Schema | None:
    """The schema of exactly this class: its usual one, or that of the type `version`."""
    first = _FIRST.get(kind)
    return first if first is None or version is None else SCHEMAS.get(version)
