"""Loops of a file, as slimlite's `While`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from slimlite.graph import Graph, Operation, Tensor, dtypes, name_scope
from slimlite.graph.sizes import Sizes, relax
from slimlite.graph.subgraph import Tracer
from slimlite.graphdef.reading.nodes import Built, Node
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
    if builder.rehearsing:
        last = [placeholder(x.dtype, sizes) for x, sizes in zip(first, invariants)]
        builder.job.follow([*first, *captures], last)
        return last
    with builder.after([], tuple(pair for x in (*first, *captures) for pair in x.op.guard)):
        tracer = Tracer(builder.graph)
        inner = [tracer.parameter(x.dtype, sizes) for x, sizes in zip(first, invariants)]
        builder.job.follow([*first, *captures], inner)
        turns = tracer.parameter(dtypes.int32, ())
        with tracer.entered():
            going, results = turn(builder.inner(False), inner, captures)
            results = [*results, turns + 1]
        cond, body = (tracer.close([*inner, turns], each) for each in ([going], results))
        loop = build_loop(cond, body, [*first, constant(0, name="turns")], "While")
    builder.job.follow(inner, loop.outputs)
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
            builder.job.follow([*first, *captures], [*values, *twins])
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

    def place_of(self, exit: Node, builder: Builder) -> int:
        """Which variable an `Exit` gives the last value of."""
        switch = builder.listing.nodes.get(exit.inputs[0].node)
        names = [merge.name for merge in self.merges]
        if switch is None or switch not in self.switches or switch.inputs[0].node not in names:
            raise ValueError(f"Node {exit.name!r} (Exit) does not follow a loop's variable.")
        return names.index(switch.inputs[0].node)


def add_frame(builder: Builder, frame: Frame) -> None:
    """Build the nodes between a loop's `Enter` and `Exit` nodes, and those too."""
    parts = _Parts(frame, builder)
    passing = {*parts.switches, parts.condition, *filter(None, parts.nexts)}
    rereads = builder.rereads or any(x.type.startswith(_UPDATES) for x in nodes_in(frame.steps))

    def turn(
        inner: Builder, values: list[Tensor], twins: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        inner.rereads = rereads
        inner.built.update({x.name: Built([]) for x in frame.enters})
        for node, x in (*zip(parts.constants, twins), *zip(parts.merges, values)):
            inner.built[node.name] = Built([x])
        for node, x in zip(parts.entries, values):
            inner.built[node.name] = Built([x])
        for step in frame.steps:
            if isinstance(step, Node) and step in passing:
                inner.built[step.name] = _passed_on(inner, step)
            else:
                inner.add_all([step])
        results = [inner.built[x.name].outputs[0] if x else y for x, y in zip(parts.nexts, values)]
        return inner.built[parts.condition.name].outputs[0], results

    first = [builder.tensor(node.inputs[0]) for node in parts.entries]
    captures = [builder.tensor(node.inputs[0]) for node in parts.constants]
    with name_scope(builder.name(parts.condition)), builder.after(builder.awaited(frame.enters)):
        last = add_loop(builder, frame, turn, first, captures)
    for node in frame.exits:
        y = identity(last[parts.place_of(node, builder)], builder.name(node))
        builder.job.follow(y.op.inputs, [y])
        builder.built[node.name] = Built([y], y.op, y.op)


def _passed_on(builder: Builder, node: Node) -> Built:
    """A node that only steers the loop gives its input, after whatever it waits for."""
    x = builder.tensor(node.inputs[0])
    earlier: Sequence[Operation] = builder.awaited([node])
    if earlier:
        with builder.graph.control_dependencies(earlier):
            x = identity(x, builder.name(node))
    return Built([x, x], None, x.op if earlier else None)
