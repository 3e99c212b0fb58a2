"""What tensors can do only with the parts above: `ops` and `runtime` fill this in on import."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slimlite.graph import Operation

__all__ = ["hooks"]


class _Hooks:
    operators: dict[str, Callable[..., Any]]
    """The function behind each Python operator, by its special method's name, such as "add"."""
    build: Callable[..., Operation]
    """`build(definition, *inputs, name=name)` adds an op to the graph."""
    evaluate: Callable[[Any, Any, Any], Any]
    """`evaluate(fetch, feeds, session)`, where a session of None means the usual one."""


hooks = _Hooks()
