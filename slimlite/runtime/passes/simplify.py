"""Passes that remove nodes: branches that are decided, copies, constants and dead code."""

from __future__ import annotations

from dataclasses import replace

from slimlite.errors import OpError
from slimlite.graph.folding import is_partial, known_outputs
from slimlite.ops.core.sources import Identity, IdentityN, PlaceholderWithDefault, StopGradient
from slimlite.ops.flow.branching import Merge
from slimlite.ops.stateful.variables import ReadVariableOp
from slimlite.runtime.nodes import Actual, Node, Values
from slimlite.runtime.program import Program

__all__ = ["drop_unused", "simplify"]


def simplify(program: Program) -> Program:
    """Decide branches, skip copies and fold constants. Each of the three opens the way for more."""
    constants, variables = program.constants.copy(), dict(program.variables)
    snapshots = {cell: slot for slot, cell in variables.items()}
    same: dict[int, int] = {}
    required: set[int] = set()  # What the copies that had to run were to pass on.
    kept = []
    for original in program.nodes:
        guard = [(same.get(slot, slot), taken) for slot, taken in original.guard]
        if any(constants[x] is not None and bool(constants[x].all()) is not y for x, y in guard):
            continue
        node = original.reading(
            [same.get(slot, slot) for slot in original.inputs],
            tuple(pair for pair in guard if constants[pair[0]] is None),
        )
        sources = _copied_slots(node, constants)
        if node.kind is ReadVariableOp and not node.guard:
            cell = constants[node.inputs[0]]
            if cell not in program.written:
                sources = [snapshots.setdefault(cell, node.outputs[0])]
                variables[sources[0]] = cell
        if sources:
            same.update(zip(node.outputs, sources))
            required.update(sources if node.required else ())
        elif not _fold(node, constants, program):
            kept.append(node)
    kept = [x if required.isdisjoint(x.outputs) else replace(x, required=True) for x in kept]
    fetches = [same.get(slot, slot) for slot in program.fetches]
    return replace(program, nodes=kept, constants=constants, variables=variables, fetches=fetches)


def _copied_slots(node: Node, constants: Values) -> list[int]:
    """The slots whose values the node merely passes on."""
    if node.guard:
        return []
    if node.kind in (Identity, IdentityN, PlaceholderWithDefault, StopGradient):
        return node.inputs
    predicate = constants[node.inputs[0]] if node.kind is Merge else None
    return [] if predicate is None else [node.inputs[1 if predicate.all() else 2]]


def _fold(node: Node, constants: Values, program: Program) -> bool:
    """Put a node's outputs among the constants, if they are small and its inputs are there."""
    if node.guard or not node.outputs or any(constants[slot] is None for slot in node.inputs):
        return False
    inputs = [Actual.of(constants[slot]) for slot in node.inputs]
    types = [program.dtypes[slot] for slot in node.outputs]
    try:
        values = known_outputs(node.definition, inputs, node.check(inputs), types)
    except OpError:
        return False  # It fails again when it is run.
    if any(value is None or is_partial(value, dtype) for value, dtype in zip(values, types)):
        return False
    for slot, value in zip(node.outputs, values):
        constants[slot] = value
    return True


def drop_unused(program: Program) -> Program:
    """Remove the nodes that have no effect, and whose outputs nothing reads."""
    wanted, alive = set(program.fetches), []
    for node in reversed(program.nodes):
        if node.required or node.definition.stateful or not wanted.isdisjoint(node.outputs):
            alive.append(node)
            wanted.update(node.inputs, (slot for slot, _ in node.guard))
    return replace(program, nodes=alive[::-1])
