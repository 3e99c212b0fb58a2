"""Writing a `While` as a frame, which is the form that can use variables in TensorFlow 1."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from slimlite.graph import DType, Operation, dtypes
from slimlite.graphdef.writing.frames import Frame, Value
from slimlite.ops.flow.while_loop import While
from slimlite.ops.stateful.variables import Updating

if TYPE_CHECKING:
    from slimlite.graphdef.writing.writer import Place, Writer

__all__ = ["write_loop"]


def write_loop(writer: Writer, op: Operation, name: str, inputs: list[Value], outer: Place) -> None:
    """Write a loop's nodes, within the scope `name`."""
    assert isinstance(op.definition, While)
    (cond, body), nodes = op.definition.bodies, writer.nodes
    count, listed = len(body.parameters), body.results[len(body.parameters) :]
    frame = Frame(nodes, outer.frame, nodes.unique(f"{name}/while_context"), outer.guard)
    frame.updates = outer.frame.updates or any(
        isinstance(each.definition, Updating) for each in (*cond.walk(), *body.walk())
    )
    inside = outer._replace(frame=frame, waits=())

    first = [*inputs[:count], *(_empty_list(outer, name, y.dtype) for y in listed)]
    nexts = [nodes.unique(f"{name}/NextIteration") for _ in first]
    merges = []
    for x, following in zip(first, nexts):
        entered = frame.enter(x, f"{name}/Enter", False, outer.waits)
        merges.append(entered._replace(name=nodes.unique(f"{name}/Merge"), stage=1))
        nodes.add(merges[-1].name, "Merge", [entered.name, following], T=x.dtype, N=2)
    frame.values.update(zip(cond.parameters, merges))
    frame.pivot = merges[count - 1]  # The count of turns, which needs nothing else.
    writer.write(cond.ops, inside)
    going = frame.value(cond.results[0])
    if cond.results[0].sizes != ():
        _, going = frame.add(nodes.unique(f"{name}/Squeeze"), "Squeeze", [going], T=going.dtype)
    _, going = frame.add(nodes.unique(f"{name}/LoopCond"), "LoopCond", [going])

    values, last = [], []
    for x in merges:
        switch, own, exit = (nodes.unique(f"{name}/{y}") for y in ("Switch", "Identity", "Exit"))
        nodes.add(switch, "Switch", [x.name, going.name], T=x.dtype)
        nodes.add(own, "Identity", [f"{switch}:1"], T=x.dtype)
        nodes.add(exit, "Exit", [switch], T=x.dtype)
        values.append(x._replace(name=own, stage=2))
        stage = outer.frame.pivot.stage if outer.frame.pivot else 0
        last.append(x._replace(name=exit, frame=outer.frame, stage=stage))
    frame.values.update(zip(body.parameters, values))
    frame.pivot = values[count - 1]
    writer.write(body.ops, inside)

    results = [frame.value(y) for y in body.results[:count]]
    for items, y in zip(values[count:], listed):
        own, pair = nodes.unique(f"{name}/TensorListPushBack"), [items, frame.value(y)]
        _, longer = frame.add(own, "TensorListPushBack", pair, element_dtype=y.dtype)
        results.append(longer._replace(dtype=dtypes.variant))
    for following, x in zip(nexts, results):
        frame.add(following, "NextIteration", [x], T=x.dtype)
    outer.frame.values.update(zip(op.outputs, last))
    # Waiting for a loop is waiting for all of it, as running it is here.
    types = "list(type)", [x.dtype for x in last]
    _, outer.frame.done[op] = outer.frame.add(name, "IdentityN", last, outer.guard, T=types)


def _empty_list(place: Place, scope: str, dtype: DType) -> Value:
    frame, unique = place.frame, place.frame.nodes.unique
    value = "tensor", np.array(-1, np.int32)
    _, unknown = frame.add(
        unique(f"{scope}/Const"), "Const", [], place.guard, dtype=dtypes.int32, value=value
    )
    _, items = frame.add(
        unique(f"{scope}/EmptyTensorList"),
        "EmptyTensorList",
        [unknown._replace(dtype=dtypes.int32)] * 2,
        place.guard,
        element_dtype=dtype,
        shape_type=dtypes.int32,
    )
    return items._replace(dtype=dtypes.variant)
