"""Nodes that call functions. Each call is inlined, within the scope of the node's name."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from slimlite.graph import Operation, Tensor, name_scope
from slimlite.graphdef.attributes import FunctionName, Parameter
from slimlite.graphdef.reading import loops
from slimlite.graphdef.reading.nodes import Built, Node
from slimlite.graphdef.reading.variables import copied
from slimlite.ops.base import constant
from slimlite.ops.core.sources import IdentityN, cast, identity, size
from slimlite.ops.flow import branching

if TYPE_CHECKING:
    from slimlite.graphdef.reading.builder import Builder

__all__ = ["RULES", "call"]


def _inlined(
    builder: Builder, called: FunctionName, arguments: Sequence[Tensor]
) -> tuple[list[Tensor], list[Operation]]:
    """A function's results, and the ops that it runs for their effects."""
    function = builder.job.contents.function(called.name)
    if len(arguments) != len(function.parameters):
        raise ValueError(
            f"{called.name} takes {len(function.parameters)} inputs, not {len(arguments)}."
        )
    inner = replace(
        builder,
        listing=function.listing,
        names={},
        built={name: Built([x]) for name, x in zip(function.parameters, arguments)},
        replaced={},
        arguments={
            key: builder.arguments.get(value.name) if isinstance(value, Parameter) else value
            for key, value in called.attributes.items()
        },
    )
    inner.add_all(function.steps)
    effects = (inner.built[name].awaited for name in function.effects)
    return [inner.tensor(edge) for edge in function.results], [op for op in effects if op]


def _finished(
    builder: Builder, results: list[Tensor], effects: list[Operation], name: str
) -> Operation:
    with builder.graph.control_dependencies(effects):
        return IdentityN().build(*results, name=name)


def call(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    """Build a call."""
    (called,), name = builder.job.contents.called_by(node), builder.name(node)
    with name_scope(name), builder.after([], tuple(x for each in inputs for x in each.op.guard)):
        return _finished(builder, *_inlined(builder, called, inputs), name)


def _branch(builder: Builder, called: FunctionName, arguments: list[Tensor]) -> list[Tensor]:
    """A function's results and one more, so that there is one to wait for, after its effects."""
    results, effects = _inlined(builder, called, arguments)
    return _finished(builder, [*results, constant(True)], effects, "results").outputs


def _choose(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    (choice, *arguments), name = inputs, builder.name(node)
    called = builder.job.contents.called_by(node)
    branches = [functools.partial(_branch, builder, each, arguments) for each in called]
    with name_scope(name), builder.after([], tuple(x for each in inputs for x in each.op.guard)):
        if node.type.endswith("Case"):
            merged = branching.switch_case(choice, branches)
        else:
            is_true = size(choice) > 0 if choice.sizes else cast(choice, "bool")
            merged = branching.cond(is_true, branches[0], branches[1])
        *results, done = [merged] if isinstance(merged, Tensor) else merged
        return _finished(builder, results, [done.op], name)


def _loop(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    (condition, body), name = builder.job.contents.called_by(node), builder.name(node)
    function = builder.job.contents.function(body.name)
    if not len(inputs) == len(function.results) == len(function.parameters):
        raise ValueError(f"{body.name} does not take and return {len(inputs)} values.")
    # A body gets all that it reads as loop variables, its weights and variables too.
    fixed = [place for place in range(len(inputs)) if function.passes_on(place)]
    varying = sorted(set(range(len(inputs))) - set(fixed))

    def joined(values: Sequence[Tensor], captures: Sequence[Tensor]) -> list[Tensor]:
        found = {**dict(zip(varying, values)), **dict(zip(fixed, captures))}
        return [found[place] for place in range(len(inputs))]

    def turn(
        inner: Builder, values: list[Tensor], twins: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        (going,), checks = _inlined(inner, condition, joined(values, twins))
        results, effects = _inlined(inner, body, joined(values, twins))
        with inner.graph.control_dependencies(checks):
            going = identity(cast(going, "bool"))
        return going, _finished(inner, [results[i] for i in varying], effects, "results").outputs

    if any(copied(inputs[place]) in builder.job.handles for place in varying):
        raise ValueError("a loop cannot change which variable it works on.")
    first, captures = [inputs[place] for place in varying], [inputs[place] for place in fixed]
    with name_scope(name):
        last = loops.add_loop(builder, node, turn, first, captures)
        return IdentityN().build(*joined(last, captures), name=name)


RULES = {
    **dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall"], call),
    **dict.fromkeys(["Case", "If", "StatelessCase", "StatelessIf"], _choose),
    **dict.fromkeys(["StatelessWhile", "While"], _loop),
}
