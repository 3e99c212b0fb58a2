"""The record of a layer call. It outlives the call, so it describes arguments and keeps none."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from slimlite.scoping.sites import Site

__all__ = ["Brief", "Call", "Setting", "brief", "current_call", "on_named", "on_return", "running"]

_PLAIN = (type(None), bool, int, float, str)
_MOST_ITEMS = 16
_MOST_DEPTH = 3


class Brief(str):
    """A short description standing in for an argument that may be large or hold arrays."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def brief(value: Any, depth: int = 0) -> Any:
    """Return `value` if it is small and plain, or else a copy with `Brief`s for what is not.

    >>> brief({"size": [3, 3], "activation": abs})
    {'size': [3, 3], 'activation': abs}
    """
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind in (list, tuple, dict):
        if len(value) > _MOST_ITEMS or depth >= _MOST_DEPTH:
            return Brief(f"<{kind.__name__} of {len(value)}>")
        if kind is dict:
            return {brief(key): brief(item, depth + 1) for key, item in value.items()}
        return kind(brief(item, depth + 1) for item in value)
    if hasattr(kind, "__brief__"):
        return Brief(value.__brief__())
    if hasattr(kind, "shape") and hasattr(kind, "dtype"):
        return value.item() if value.shape == () else Brief(f"{value.dtype}{list(value.shape)}")
    if isinstance(value, functools.partial):
        settings = (f"{name}={brief(item, depth + 1)!r}" for name, item in value.keywords.items())
        return Brief(f"{brief(value.func)}({', '.join(settings)})")
    return Brief(getattr(value, "__name__", None) or f"<{kind.__name__}>")


class Setting(NamedTuple):
    """A default given by an `arg_scope` block, and the outer one that it overrode."""

    value: Any
    site: Site
    overrode: Setting | None


@dataclass(slots=True, eq=False)
class Call:
    """One call of an `@add_arg_scope` function.

    Attributes:
        function: The undecorated function.
        site: The line that made the call.
        parent: The call during which this one was made.
        arguments: Every argument passed, by the caller or by a scope, reduced by `brief`.
        settings: Where those arguments that a scope supplied, or would have, came from.
        explicit: The names of the arguments that the caller passed.
        name: The name under which the layer offered its output to `collect_named_outputs`.
    """

    function: Callable[..., Any]
    site: Site
    parent: Call | None
    arguments: dict[str, Any]
    settings: dict[str, Setting]
    explicit: frozenset[str]
    name: str | None = None


running: ContextVar[Call | None] = ContextVar("slimlite.call", default=None)

on_return: list[Callable[[Call, Any], Any]] = []
"""Functions given each finished call and its result. They return what the caller is to get."""

on_named: list[Callable[[str, Any], Any]] = []
"""Functions given each output as it is named. They return what is to have that name."""


def current_call() -> Call | None:
    """The innermost `@add_arg_scope` call now running."""
    return running.get()
