"""Marks each layer's output with the call that returned it, as the model is built.

A mark refers to no tensor, so it keeps no array alive and makes no reference cycle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from slimlite.graph import Tensor
from slimlite.scoping import Call, current_call, on_named, on_return

__all__ = ["Mark", "enclosing", "marks", "watchers"]


class Mark(NamedTuple):
    """A name under which a layer call gave a tensor. Outside any layer, there is no call."""

    name: str
    call: Call | None


watchers: ContextVar[tuple[Callable[[str, Tensor], None], ...]] = ContextVar(
    "slimlite.watchers", default=()
)
"""Told of each output as it is marked."""


def marks(tensor: Tensor) -> tuple[Mark, ...]:
    """The marks of a tensor, oldest first, so an inner layer comes before the one around it."""
    found: tuple[Mark, ...] = vars(tensor).get("_marks", ())
    return found


def enclosing(call: Call | None) -> Iterator[Call]:
    """A call and those around it, innermost first, less those that only make variables."""
    while call is not None:
        if _is_layer(call):
            yield call
        call = call.parent


def _is_layer(call: Call) -> bool:
    module = getattr(call.function, "__module__", None) or ""
    return not module.startswith("slimlite.variables.")


def _mark(tensor: Tensor, name: str, call: Call | None) -> None:
    vars(tensor)["_marks"] = (*marks(tensor), Mark(name, call))
    for watcher in watchers.get():
        watcher(name, tensor)


def _invented_name(call: Call, tensor: Tensor) -> str:
    """For a layer that gives no name: the scope that it opened, or else its function's name."""
    outer = tensor.graph.get_name_scope()
    outer += "/" if outer else ""
    inner = list(enclosing(tensor.op.call))
    if call in inner and tensor.op.name.startswith(outer):
        scope = call.arguments.get("scope")
        depth = scope.count("/") + 1 if type(scope) is str else 1
        parts = tensor.op.name.removeprefix(outer).split("/")
        name = outer + "/".join(parts[:depth])
        # An inner layer's name may be its variable scope, which is not numbered as ops are.
        taken = any(_stem(each.name) == _stem(name) for each in inner[: inner.index(call)])
        if len(parts) > depth and (scope is not None or not taken):
            return name
    return outer + getattr(call.function, "__name__", "layer")


def _stem(name: str | None) -> str:
    return (name or "").rpartition("/")[2].rstrip("0123456789").removesuffix("_")


def _named(name: str, output: Any) -> None:
    if isinstance(output, Tensor):
        _mark(output, name, current_call())


def _returned(call: Call, result: Any) -> None:
    if not _is_layer(call):
        return
    if isinstance(result, Tensor):
        if not any(mark.call is call for mark in marks(result)):
            call.name = _invented_name(call, result)
            _mark(result, call.name, call)
    elif isinstance(result, Mapping | list | tuple):
        for key, item in result.items() if isinstance(result, Mapping) else enumerate(result):
            if isinstance(item, Tensor) and not marks(item) and call in enclosing(item.op.call):
                call.name = call.name or _invented_name(call, item)
                _mark(item, f"{call.name}/{key}", call)


on_named.append(_named)
on_return.append(_returned)
