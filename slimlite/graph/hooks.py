"""What tensors can do only with the parts above: `ops` and `runtime` fill this in on import."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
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

    def __init__(self) -> None:
        self.on_imported: list[Callable[[Sequence[Operation]], None]] = []
        """Functions told of the ops that a graph file has added."""

    @functools.cached_property
    def graphdef(self) -> Any:
        """The part that reads and writes graph files, which is loaded on first use."""
        return importlib.import_module("slimlite.graphdef")


hooks = _Hooks()
