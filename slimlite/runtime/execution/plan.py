"""Running a program fast: rewritten once, bound for each set of shapes, then a loop of steps."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar

from slimlite._types import Array
from slimlite.kernels.backend import Backend
from slimlite.ops.stateful.resources import RunContext
from slimlite.runtime.execution.binding import Binder, Stage
from slimlite.runtime.execution.memory import Arenas
from slimlite.runtime.execution.steps import Step, run_step
from slimlite.runtime.fused.base import Fused
from slimlite.runtime.nodes import Values, ready
from slimlite.runtime.passes import rewritten
from slimlite.runtime.program import Program
from slimlite.runtime.store import Cell

__all__ = ["Plan", "step_observer"]

_MOST_BINDINGS = 32  # Of one stage. Enough for the levels of an image pyramid.

step_observer: ContextVar[Callable[[Step, Values, float], None] | None] = ContextVar(
    "slimlite.step_observer", default=None
)
"""Told of each step that has run, while its slots are still filled, and of the seconds it took."""


class Plan:
    """A rewritten program, and the stages that it has been bound in."""

    def __init__(self, program: Program, backend: Callable[[], Backend], arenas: Arenas) -> None:
        self.program = program = rewritten(program)
        fused = [op for node in program.nodes if isinstance(op := node.definition, Fused)]
        self.fresh = frozenset(op.result for op in fused if not op.views) & set(program.fetches)
        self._backend = backend() if fused else Backend()
        self._arenas, self._binder = arenas, Binder(program)
        # By where they start, then by the slots that they read, then by the shapes of those.
        self._stages: dict[int, dict[tuple[int, ...], dict[Hashable, Stage]]] = {}

    def stage(self, start: int, values: Values) -> Stage:
        """The stage that begins at this place, bound to the shapes that the table now holds."""
        known = self._stages.setdefault(start, {})
        for reads, stages in list(known.items()):
            if stage := stages.get(_shapes(reads, values)):
                return stage
        stage = self._binder.bind(start, values)
        stages = known.setdefault(stage.reads, {})
        if len(stages) >= _MOST_BINDINGS:
            stages.clear()
        stages[_shapes(stage.reads, values)] = stage
        return stage

    def __call__(self, run: RunContext, feeds: Sequence[Array]) -> list[Array]:
        values, late = self.program.start(run, feeds)
        place, blocks = 0, 0
        with self._backend.running(), self._arenas.borrowed() as arena:
            while place < len(self.program.nodes):
                stage, block = self.stage(place, values), None
                if stage.size:
                    block, blocks = arena.block(blocks, stage.size), blocks + 1
                place = self._run(stage, values, late, block)
        return self.program.results(values)

    def _run(self, stage: Stage, values: Values, late: dict[int, Cell], block: Array | None) -> int:
        """Run a stage, and return the place in the program at which to go on."""
        observer, backend = step_observer.get(), self._backend
        for slot, value in stage.constants.items():
            values[slot] = value
        for step in stage.steps:
            node, as_bound = step.node, True
            if not (node.guard or late) or ready(node.guard, node.inputs, values, late):
                if observer is None:
                    as_bound = run_step(step, values, backend, block)
                else:
                    started = time.perf_counter()
                    as_bound = run_step(step, values, backend, block)
                    observer(step, values, time.perf_counter() - started)
            if not as_bound:  # A declared shape was wrong, so what follows is bound anew.
                return step.place + 1
            for slot in step.release:
                values[slot] = None
        return stage.end


def _shapes(slots: Sequence[int], values: Values) -> Hashable:
    return tuple([getattr(values[slot], "shape", None) for slot in slots])
