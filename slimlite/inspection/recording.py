"""Marks each layer's output with the call that returned it, as the model is built.

A mark refers to no tensor, so it keeps no array alive and makes no reference cycle.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from slimlite.graph import Operation, Tensor
from slimlite.graph.hooks import hooks
from slimlite.scoping import Call, Site, current_call, on_named, on_return

__all__ = [
    "Mark",
    "Override",
    "enclosing",
    "is_weight",
    "mark",
    "mark_as_weight",
    "marks",
    "replacers",
    "watchers",
]


class Override(NamedTuple):
    """A replacement of an output: the pattern, its function's name and the `override` block."""

    pattern: str
    function: str
    site: Site


class Mark(NamedTuple):
    """A name under which a layer call gave a tensor. Outside any layer, there is no call."""

    name: str
    call: Call | None
    overrides: tuple[Override, ...] = ()


class _Replacer(Protocol):
    replaced: dict[tuple[Call | None, Tensor], Tensor]

    def replace(
        self, name: str, tensor: Tensor, call: Call | None
    ) -> tuple[Tensor, list[Override]]: ...


watchers: ContextVar[tuple[Callable[[str, Tensor], None], ...]] = ContextVar(
    "slimlite.watchers", default=()
)
"""Told of each output as it is marked."""

replacers: ContextVar[tuple[_Replacer, ...]] = ContextVar("slimlite.replacers", default=())
"""The `override` blocks in force, outermost first."""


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


def mark(tensor: Tensor, new: Mark) -> None:
    """Give a tensor one more mark."""
    vars(tensor)["_marks"] = (*marks(tensor), new)
    for watcher in watchers.get():
        watcher(new.name, tensor)


def mark_as_weight(op: Operation) -> None:
    """Have a constant count as a layer's weights, as those of a frozen graph are."""
    vars(op.outputs[0])["_is_weight"] = True


def is_weight(op: Operation) -> bool:
    """Whether an op is a variable, or was one before its graph was frozen."""
    return op.definition.is_variable or (
        not op.inputs and any("_is_weight" in vars(y) for y in op.outputs)
    )


def _imported(ops: Sequence[Operation]) -> None:
    from slimlite.inspection.recovering import recover_layers

    recover_layers(ops)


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


def _offer(tensor: Tensor, name: str, call: Call | None) -> Tensor:
    """Mark a layer's output, or else what the `override` blocks in force put in its place."""
    applied: list[Override] = []
    for replacer in reversed(replacers.get()):
        tensor, overrides = replacer.replace(name, tensor, call)
        applied += overrides
    mark(tensor, Mark(name, call, tuple(applied)))
    return tensor


def _named(name: str, output: object) -> object:
    return _offer(output, name, current_call()) if isinstance(output, Tensor) else output


def _returned(call: Call, result: object) -> object:
    if not _is_layer(call):
        return result
    if isinstance(result, Tensor):
        result = _followed(call, result)
        if any(each.call is call for each in marks(result)):
            return result
        call.name = _invented_name(call, result)
        return _offer(result, call.name, call)
    if not isinstance(result, Mapping | list | tuple):
        return result
    items = dict(result.items() if isinstance(result, Mapping) else enumerate(result))
    changed = {}
    for key, item in items.items():
        if isinstance(item, Tensor):
            tensor = _followed(call, item)
            if not marks(tensor) and call in enclosing(tensor.op.call):
                call.name = call.name or _invented_name(call, tensor)
                tensor = _offer(tensor, f"{call.name}/{key}", call)
            if tensor is not item:
                changed[key] = tensor
    return _rebuilt(result, items | changed) if changed else result


def _followed(call: Call, tensor: Tensor) -> Tensor:
    """A layer may name a tensor, drop the replacement that it gets back, and return the tensor."""
    for replacer in reversed(replacers.get()):
        tensor = replacer.replaced.get((call, tensor), tensor)
    return tensor


def _rebuilt(container: Any, items: dict[object, object]) -> object:
    if isinstance(container, dict):
        container = copy.copy(container)
        container.update(items)
        return container
    if isinstance(container, Mapping):
        return items
    return getattr(container, "_make", type(container))(items.values())


on_named.append(_named)
on_return.append(_returned)
hooks.on_imported.append(_imported)
