"""Fitting a network to its classes: which variables start afresh, and which are trained."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from slimlite.errors import suggest
from slimlite.graph import GraphKeys, ancestors
from slimlite.model.fitting.objective import Objective, Task, within
from slimlite.model.networks import main_output
from slimlite.model.tracing import Trace

__all__ = ["head_scopes", "named_scopes"]


def _layers(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.rpartition("/")[0] or name for name in names))


def head_scopes(task: Task, objective: Objective) -> tuple[str, ...]:
    """The layers whose shapes follow `num_classes`, or else the last one before the output."""
    trace, count = objective.trace, task.network.keywords.get("num_classes")
    if count and "num_classes" in task.network.parameters:
        wider = task.network.given(num_classes=count + 1)
        other = Trace(lambda *inputs: wider(*inputs, is_training=True), task.inputs).variables
        return _layers(k for k, x in trace.variables.items() if x.sizes != other.get(k, x).sizes)
    used = set(ancestors([main_output(trace.result).op]))
    trainable = trace.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return _layers([x.op.name for x in trainable if x.op in used and len(x.shape) > 1][-1:])


def named_scopes(
    argument: str, given: str | Sequence[str], names: Iterable[str], head: Sequence[str]
) -> tuple[str, ...] | None:
    """The scopes that a list, or a text with commas, names; None for all.

    Raises:
        ValueError: If one holds none of the variables with these names.
    """
    listed = given.split(",") if isinstance(given, str) else given
    scopes, names = [x.strip().strip("/") for x in listed if x.strip()], list(names)
    if not scopes:
        raise ValueError(f'{argument} names no scope. Give some, or "head" or "all".')
    for scope in scopes:
        if scope not in ("all", "head") and not any(within(name, [scope]) for name in names):
            paths = (name.split("/") for name in names)
            known = dict.fromkeys("/".join(x[:end]) for x in paths for end in range(1, len(x)))
            inner = [each for each in known if each.lower().endswith(f"/{scope.lower()}")]
            remedy = f" Did you mean {inner[0]!r}?" if inner else suggest(scope, known, 1)
            remedy = (
                remedy or f" There are {', '.join(list(known)[:5])}{', ...' * (len(known) > 5)}."
            )
            raise ValueError(f"{argument} has {scope!r}, which holds no variable.{remedy}")
    if "all" in scopes:
        return None
    own = [scope for scope in scopes if any(within(name, [scope]) for name in names)]
    return tuple(dict.fromkeys([*own, *(head if "head" in scopes else ())]))
