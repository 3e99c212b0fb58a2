"""A graph as a `GraphDef`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from slimlite import protos
from slimlite.graph import Graph, Operation, ancestors
from slimlite.graph.subgraph import HigherOrder, Parameter
from slimlite.graphdef.attributes import write_attribute
from slimlite.graphdef.ops.unknown import Unknown, functions_kept
from slimlite.graphdef.writing.frames import Frame, Nodes, Value, tensor_name
from slimlite.graphdef.writing.savers import write_saver
from slimlite.graphdef.writing.writer import Place, Writer, attributes_of
from slimlite.ops.stateful.variables import Updating, initializer_of
from slimlite.protos import Message
from slimlite.runtime.collector import collector_paused
from slimlite.variables.saver import savers_of

__all__ = ["Exported", "exported", "graph_def_of", "node_def_of", "versions"]


def versions() -> Message:
    """The version of the format that is written, which is TensorFlow 1.15's."""
    return protos.VersionDef(producer=134)


class Exported(NamedTuple):
    """A `GraphDef`, and the name of the node that gives each variable's value."""

    graph_def: Message
    snapshots: dict[Operation, str]


def graph_def_of(graph: Graph, add_shapes: bool = False, drawing: bool = False) -> Message:
    """The whole graph, with the nodes of its Savers. See `Writer` for the arguments."""
    return exported(graph, add_shapes, drawing).graph_def


@collector_paused()
def exported(
    graph: Graph,
    add_shapes: bool = False,
    drawing: bool = False,
    targets: Iterable[Operation] | None = None,
    savers: Iterable[str] | None = None,
) -> Exported:
    """Write the graph or what some `targets` need, and all Savers or those of these scopes."""
    everything = graph.get_operations()
    ops = ancestors(_outside_bodies(everything) if targets is None else targets)
    saved = {scope: each for each, scope in graph.attached(savers_of).items() if each.pairs}
    saved = saved if savers is None else {name: saved[name] for name in savers if name in saved}
    ends = ("Const", "control_dependency", "restore_all")
    nodes = Nodes([*(op.name for op in everything), *(f"{x}/{y}" for x in saved for y in ends)])
    writer = Writer(nodes, add_shapes, drawing)
    writer.gates.update(_gates(ops))
    writer.write(ops, Place(Frame(nodes)))
    for scope, each in saved.items():
        write_saver(nodes, scope, each)
    for source in graph.attached(functions_kept).values():
        nodes.graph_def.library.function.add().MergeFromString(source)
    nodes.graph_def.versions.CopyFrom(versions())
    return Exported(nodes.graph_def, writer.snapshots)


def _outside_bodies(ops: Sequence[Operation]) -> Iterator[Operation]:
    inside = {
        inner
        for op in ops
        if isinstance(op.definition, HigherOrder)
        for body in op.definition.bodies
        for inner in body.ops
    }
    bound = set[Operation]()  # Those that need a body's parameter, though it may not need them.
    for op in ops:
        if isinstance(op.definition, Parameter) or not bound.isdisjoint(op.dependencies()):
            bound.add(op)
        elif op not in inside and bound.isdisjoint(op.control_inputs):
            yield op


def _gates(ops: Sequence[Operation]) -> Iterator[tuple[Operation, Callable[[Frame], Value]]]:
    """Make the updates of one step wait for all its gradients.

    Here an op reads the value that a variable had when the run began. TensorFlow changes variables
    in place, so there an update could overtake a gradient that still needs the old value.
    """
    seen: set[Operation] = set()
    for op in ops:
        updates = [
            each
            for each in op.waits_for
            if isinstance(each.definition, Updating)
            and each is not initializer_of(each.inputs[0].op)
            and each.guard == op.guard
            and each not in seen
        ]
        seen.update(updates)
        first = min((each.id for each in updates), default=0)
        values = (x.op for each in updates for x in each.inputs)
        before = [x for x in dict.fromkeys(values) if x.id < first and x.inputs]
        if len(updates) > 1 and before:
            gate = functools.cache(functools.partial(_gate, op, before))
            yield from ((each, gate) for each in updates)


def _gate(step: Operation, before: Sequence[Operation], frame: Frame) -> Value:
    name = frame.nodes.unique(f"{step.name}/gradients_done")
    return frame.add(name, "NoOp", [], step.guard, [frame.done[x] for x in before])[1]


def node_def_of(op: Operation) -> Message:
    """An op's own name, type, inputs and attributes."""
    node = protos.NodeDef()
    if isinstance(op.definition, Unknown):
        node.MergeFromString(op.definition.source)
        node.ClearField("input")
    node.name, node.op = op.name, op.type
    node.input.extend(tensor_name(x.op.name, x.value_index) for x in op.inputs)
    node.input.extend(f"^{each.name}" for each in op.control_inputs)
    for key, (kind, value) in attributes_of(op).items():
        write_attribute(node.attr[key], kind, value)
    return node
