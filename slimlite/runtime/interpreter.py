"""Running a program op by op with the plain kernels: the reference for the planner."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite._types import Array
from slimlite.ops.stateful.resources import RunContext
from slimlite.runtime.nodes import Actual, ready
from slimlite.runtime.program import Program

__all__ = ["Interpreter"]


class Interpreter:
    """Runs each node as it stands."""

    fresh: frozenset[int] = frozenset()

    def __init__(self, program: Program) -> None:
        self.program = program
        self._last_reader = {slot: node for node in program.nodes for slot in node.inputs}
        for slot in (*program.fetches, *(slot for node in program.nodes for slot, _ in node.guard)):
            self._last_reader.pop(slot, None)

    def __call__(self, run: RunContext, feeds: Sequence[Array]) -> list[Array]:
        values, late = self.program.start(run, feeds)
        for node in self.program.nodes:
            if ready(node.guard, node.inputs, values, late):
                node.check([Actual.of(values[slot]) for slot in node.inputs])
                node.compute(values)
            for slot in node.inputs:
                if self._last_reader.get(slot) is node:
                    values[slot] = None
        return self.program.results(values)
