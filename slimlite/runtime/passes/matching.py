"""What the fusing passes share: who writes and reads each slot, and putting groups in place.

A value is fused away only if nothing else reads it, so any inner tensor can be fetched or fed.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from slimlite.graph import dtypes
from slimlite.runtime.fused.base import Fused
from slimlite.runtime.nodes import Node
from slimlite.runtime.program import Program
from slimlite.runtime.store import Cell

__all__ = ["Matcher"]


class Matcher:
    """An index of one program, and the groups that a pass has found in it so far."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.place = {node: place for place, node in enumerate(program.nodes)}
        self.producer = {slot: node for node in program.nodes for slot in node.outputs}
        self.readers: defaultdict[int, list[Node]] = defaultdict(list)
        for node in program.nodes:
            for slot in node.inputs:
                self.readers[slot].append(node)
        self.fetched = set(program.fetches)
        self._taken: set[Node] = set()
        self._remembered: dict[Node, list[Cell]] = {}

    @functools.cached_property
    def stable(self) -> set[int]:
        """The slots whose values are the same in each run, until a variable is assigned."""
        program = self.program
        found = {slot for slot, value in enumerate(program.constants) if value is not None}
        found |= {slot for slot, cell in program.variables.items() if cell not in program.written}
        for node in program.nodes:
            if not (node.definition.stateful or node.guard) and found.issuperset(node.inputs):
                found.update(node.outputs)
        return found

    def is_float32(self, slot: int, rank: int) -> bool:
        """Whether a slot is known to hold float32 values of this rank."""
        sizes = self.program.sizes[slot]
        return self.program.dtypes[slot] is dtypes.float32 and len(sizes or ()) == rank

    def is_free(self, node: Node, guard: object) -> bool:
        """Whether a node may join a group that has this guard."""
        plain = node.remembered is None and node not in self._remembered
        return plain and node not in self._taken and node.guard == guard

    def only_reader(self, slot: int, guard: object) -> Node | None:
        """The one node that needs a slot, if it may join a group that has this guard."""
        readers = self.readers[slot]
        if slot in self.fetched or len(readers) != 1 or not self.is_free(readers[0], guard):
            return None
        return readers[0]

    def remember(self, slots: Iterable[int]) -> list[Cell]:
        """Have the nodes behind stable slots keep their results, and return their variables."""
        pending, cells = list(slots), list[Cell]()
        seen = set(pending)
        while pending:
            slot = pending.pop()
            if slot in self.program.variables:
                cells.append(self.program.variables[slot])
            elif node := self.producer.get(slot):
                if not isinstance(node.definition, Fused) and self.is_free(node, ()):
                    self._remembered[node] = cells
                pending += set(node.inputs) - seen
                seen.update(node.inputs)
        return cells

    def fused(self, match: Callable[[Node], Fused | None]) -> Program:
        """The program with a node for each group that `match` finds from its main node."""
        placed = {}
        for node in self.program.nodes:
            if self.is_free(node, node.guard) and (group := match(node)) is not None:
                self._taken.update(group.parts)
                placed[group.anchor] = group.as_node()
        placed |= {node: replace(node, remembered=x) for node, x in self._remembered.items()}
        kept = (node for node in self.program.nodes if node in placed or node not in self._taken)
        return replace(self.program, nodes=[placed.get(node, node) for node in kept])
