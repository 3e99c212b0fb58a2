"""Loops of a file, as slimlite's `While`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from slimlite.graph import Graph, Operation, Tensor, dtypes, name_scope
from slimlite.graph.sizes import Sizes, relax
from slimlite.graph.subgraph import Tracer
from slimlite.graphdef.reading.nodes import Built, Edge, Node
from slimlite.graphdef.reading.order import Frame, nodes_in
from slimlite.ops.base import constant
from slimlite.ops.core.sources import identity, placeholder, twin_of
from slimlite.ops.flow.while_loop import build_loop

if TYPE_CHECKING:
    from slimlite.graphdef.reading.builder import Builder

__all__ = ["add_frame", "add_loop"]

Turn: TypeAlias = Callable[["Builder", list[Tensor], list[Tensor]], tuple[Tensor, list[Tensor]]]
"""From a builder, the loop's variables and its captures, to the condition and the next values."""

_UPDATES = ("Assign", "Apply", "Scatter", "SparseApply")


def add_loop(
    builder: Builder, key: object, turn: Turn, first: list[Tensor], captures: list[Tensor]
) -> list[Tensor]:
    """Build a loop within the current name scope, and return its variables' last values."""
    invariants = _invariants(builder, key, turn, first, captures)
    before = [*(x.op for x in (*first, *captures)), *builder.graph.frame.control_inputs]
    if builder.rehearsing:
        last = [placeholder(x.dtype, sizes) for x, sizes in zip(first, invariants)]
        builder.job.follow(before, last)
        return last
    with builder.after([], tuple(pair for x in (*first, *captures) for pair in x.op.guard)):
        tracer = Tracer(builder.graph)
        inner = [tracer.parameter(x.dtype, sizes) for x, sizes in zip(first, invariants)]
        builder.job.follow(before, inner)
        turns = tracer.parameter(dtypes.int32, ())
        with tracer.entered():
            going, results = turn(builder.inner(False), inner, captures)
            results = [*results, turns + 1]
        cond, body = (tracer.close([*inner, turns], each) for each in ([going], results))
        loop = build_loop(cond, body, [*first, constant(0, name="turns")], "While")
    builder.job.follow(before, loop.outputs)
    return loop.outputs[:-1]


def _invariants(
    builder: Builder, key: object, turn: Turn, first: list[Tensor], captures: list[Tensor]
) -> list[Sizes]:
    """The shapes that a loop's variables keep. A file does not say, so the body is tried out."""
    found = [x.sizes for x in first]
    found = list(map(relax, found, builder.job.invariants.get(key, found)))
    while True:
        with Graph().as_default():
            values = [placeholder(x.dtype, sizes) for x, sizes in zip(first, found)]
            twins = [twin_of(x) for x in captures]
            builder.job.follow((x.op for x in (*first, *captures)), [*values, *twins])
            going, results = turn(builder.inner(True), values, twins)
        if not going.dtype.is_bool or [y.dtype for y in results] != [x.dtype for x in first]:
            raise ValueError("A loop's body does not return what its variables hold.")
        wider = [relax(sizes, y.sizes) for sizes, y in zip(found, results)]
        if wider == found:
            builder.job.invariants[key] = found
            return found
        found = wider


class _Parts:
    """The nodes that make a frame a loop.

    Attributes:
        merges: A `Merge` for each variable.
        entries: The `Enter` node of each.
        nexts: Its `NextIteration` node, if it has one.
        constants: The other `Enter` nodes.
        switches: The `Switch` nodes that end the loop.
        after: The nodes that run only once it has ended, on the way to an `Exit`.
    """

    def __init__(self, frame: Frame, builder: Builder) -> None:
        nodes, own = builder.listing.nodes, [x for x in frame.steps if isinstance(x, Node)]
        conditions = [node for node in own if node.type == "LoopCond" and node.inputs]
        if len(conditions) != 1 or not all(len(x.inputs) == 1 for x in frame.enters + frame.exits):
            raise ValueError(f"The loop {frame.name!r} is incomplete, or has several conditions.")
        self.condition = conditions[0]
        varying = {x.name for x in frame.enters if not x.attributes.get("is_constant")}
        self.constants = [x for x in frame.enters if x.name not in varying]
        self.merges = [x for x in own if x.type == "Merge" and not varying.isdisjoint(x.needs())]
        sources = [[nodes.get(edge.node) for edge in merge.inputs] for merge in self.merges]
        self.entries = [next(x for x in each if x and x.name in varying) for each in sources]
        self.nexts = [
            next((x for x in each if x and x.type == "NextIteration" and x.inputs), None)
            for each in sources
        ]
        self.switches = [x for x, at in builder.listing.readers[self.condition.name] if at == 1]
        self.switches = [x for x in self.switches if x.type == "Switch"]
        self.after: dict[str, Node] = {}
        ended = {x.name for x in self.switches}
        for node in own:
            reads_last = any(
                x.node in ended and not x.place and x.argument != "output_true" for x in node.inputs
            )
            if reads_last or not self.after.keys().isdisjoint(node.needs()):
                self.after[node.name] = node


def add_frame(builder: Builder, frame: Frame) -> None:
    """Build the nodes between a loop's `Enter` and `Exit` nodes, and those too."""
    parts = _Parts(frame, builder)
    passing = {*parts.switches, parts.condition, *filter(None, parts.nexts)}
    updates = any(x.type.startswith(_UPDATES) for x in nodes_in(frame.steps))

    def entered(inner: Builder, values: list[Tensor], captures: list[Tensor]) -> None:
        inner.built.update({x.name: Built([]) for x in frame.enters})
        given = zip(
            (*parts.constants, *parts.merges, *parts.entries), (*captures, *values, *values)
        )
        inner.built.update({node.name: Built([x]) for node, x in given})

    def turn(
        inner: Builder, values: list[Tensor], twins: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        entered(inner, values, twins)
        inner.rereads |= updates
        for step in frame.steps:
            if isinstance(step, Node) and step in passing:
                inner.built[step.name] = _passed_on(inner, step)
            elif step.name not in parts.after:
                inner.add_all([step])
        results = [inner.tensor(Edge(x.name)) if x else y for x, y in zip(parts.nexts, values)]
        return inner.tensor(Edge(parts.condition.name)), results

    first = [builder.tensor(node.inputs[0]) for node in parts.entries]
    captures = [builder.tensor(node.inputs[0]) for node in parts.constants]
    with name_scope(builder.name(parts.condition)), builder.after(builder.awaited(frame.enters)):
        last = add_loop(builder, frame, turn, first, captures)
    if updates:
        builder.job.note_updates(last)

    leaving = [*parts.after.values(), *frame.exits]
    outside = replace(builder, built={name: Built([]) for x in leaving for name in x.needs()})
    entered(outside, last, captures)
    for node in parts.switches:
        outside.built[node.name] = Built(
            list(outside.built.get(node.inputs[0].node, Built([])).outputs) * 2
        )
    for node in leaving:
        outside.built.pop(node.name, None)
        outside.add_all([node])
        builder.built[node.name] = outside.built[node.name]


def _passed_on(builder: Builder, node: Node) -> Built:
    """A node that only steers the loop gives its input, after whatever it waits for."""
    x = builder.tensor(node.inputs[0])
    earlier: Sequence[Operation] = builder.awaited([node])
    if earlier:
        with builder.graph.control_dependencies(earlier):
            x = identity(x, builder.name(node))
    return Built([x, x], None, x.op if earlier else None)
