"""Rewrites that remove nodes: branches decided by a feed, copies, constants and dead code."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from slimlite.errors import OpError
from slimlite.graph.sizes import count
from slimlite.ops.core.sources import Identity
from slimlite.runtime.nodes import Actual, Node
from slimlite.runtime.program import Program

__all__ = ["simplify"]

_MOST_FOLDED = 64


def simplify(program: Program, flags: Mapping[int, bool]) -> None:
    """Rewrite a program in place, for runs in which these fed slots hold these bools."""
    for slot, flag in flags.items():
        program.constants[slot] = np.array(flag)
    same: dict[int, int] = {}
    snapshots = {cell: slot for slot, cell in program.variables.items()}
    kept = []
    for node in program.nodes:
        node.inputs = [same.get(slot, slot) for slot in node.inputs]
        node.guard = tuple((same.get(slot, slot), taken) for slot, taken in node.guard)
        if not _decide_guard(node, program):
            continue
        source = _copied_slot(node, program)
        if node.type == "ReadVariableOp" and not node.guard:
            cell = program.constants[node.inputs[0]]
            if cell not in program.written:
                source = snapshots.setdefault(cell, node.outputs[0])
                program.variables[source] = cell
        if source is not None:
            same[node.outputs[0]] = source
        elif not _fold(node, program):
            kept.append(node)
    program.fetches = [same.get(slot, slot) for slot in program.fetches]
    program.nodes = _alive(kept, program.fetches)


def _decide_guard(node: Node, program: Program) -> bool:
    """Drop the conditions that always hold; return False if one never does."""
    known = [(program.constants[slot], taken) for slot, taken in node.guard]
    node.guard = tuple(pair for pair in node.guard if program.constants[pair[0]] is None)
    return all(value is None or bool(value.all()) is taken for value, taken in known)


def _copied_slot(node: Node, program: Program) -> int | None:
    """The slot whose value the node merely passes on."""
    if node.guard or node.required:
        return None
    if isinstance(node.definition, Identity):
        return node.inputs[0]
    predicate = program.constants[node.inputs[0]] if node.type == "Merge" else None
    return None if predicate is None else node.inputs[1 if predicate.all() else 2]


def _fold(node: Node, program: Program) -> bool:
    """Compute now a node with small results whose inputs are all small constants."""
    values = program.constants
    if node.definition.stateful or node.guard or any(values[s] is None for s in node.inputs):
        return False
    sizes = [count(program.sizes[slot]) for slot in (*node.inputs, *node.outputs)]
    if any(size is None or size > _MOST_FOLDED for size in sizes):
        return False
    try:
        node.check([Actual.of(values[slot]) for slot in node.inputs])
        node.compute(values)
    except OpError:
        return False  # It fails again when it is run.
    return True


def _alive(nodes: list[Node], fetches: list[int]) -> list[Node]:
    wanted, alive = set(fetches), []
    for node in reversed(nodes):
        if node.required or node.definition.stateful or not wanted.isdisjoint(node.outputs):
            alive.append(node)
            wanted.update(node.inputs, (slot for slot, _ in node.guard))
    return alive[::-1]
