"""Running a program fast: rewritten once, bound for each set of shapes, then a loop of steps.

The second run of a stage is recorded. From the third on, each stretch of native steps is one call.
"""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import TypeAlias

from slimlite._types import Array
from slimlite.kernels.backend import Backend
from slimlite.ops.stateful.resources import RunContext
from slimlite.runtime.execution.binding import Binder, Stage
from slimlite.runtime.execution.memory import Arenas
from slimlite.runtime.execution.steps import Step, run_step
from slimlite.runtime.execution.stretches import Recorder, Stretch
from slimlite.runtime.fused.base import Fused
from slimlite.runtime.nodes import Values, ready
from slimlite.runtime.passes import rewritten
from slimlite.runtime.program import Program
from slimlite.runtime.store import Cell

__all__ = ["Plan", "step_observer"]

_MOST_BINDINGS = 128  # Of one stage. Enough for the sizes of photographs that share one side.

_LONGEST_WAIT = 30  # In runs, between recordings.
_SHAPE, _NONE = itertools.repeat("shape"), itertools.repeat(None)

Observer: TypeAlias = Callable[[Step, Values, float], None]

step_observer: ContextVar[Observer | None] = ContextVar("slimlite.step_observer", default=None)
"""Told of each step that has run, while its slots are still filled, and of the seconds it took."""


class Plan:
    """A rewritten program, and the stages that it has been bound in."""

    def __init__(self, program: Program, backend: Callable[[], Backend], arenas: Arenas) -> None:
        self.program = program = rewritten(program)
        fused = [op for node in program.nodes if isinstance(op := node.definition, Fused)]
        new = [op.result for op in fused if not op.views]
        new += [y for node in program.nodes if node.definition.allocates for y in node.outputs]
        self.fresh = frozenset(new) & set(program.fetches)
        self._backend = backend() if fused else Backend()
        self._arenas, self._binder = arenas, Binder(program, self._backend)
        # By where they start, then by the slots that they read, then by the shapes of those.
        self._stages: dict[int, dict[tuple[int, ...], dict[Hashable, Stage]]] = {}

    def stage(self, start: int, values: Values) -> Stage:
        """The stage that begins at this place, bound to the shapes that the table now holds."""
        known = self._stages.get(start) or self._stages.setdefault(start, {})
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
        arena, place, blocks = self._arenas.take(), 0, 0
        while place < len(self.program.nodes):
            stage, block = self.stage(place, values), None
            if stage.size:
                block, blocks = arena.block(blocks, stage.size), blocks + 1
            for slot, value in stage.constants.items():
                values[slot] = value
            place = self._run(stage, values, late, block)
        self._arenas.give_back(arena)
        return self.program.results(values)

    def _run(self, stage: Stage, values: Values, late: dict[int, Cell], block: Array | None) -> int:
        """Run a stage, and return the place in the program at which to go on."""
        observer = step_observer.get()
        course = None if observer or late else stage.course
        if course and len(course) == 1 and isinstance(course[0], Stretch):
            if course[0](values, block):  # No NumPy kernel runs, so the backend needs no settings.
                return stage.end
        with self._backend.running():
            if observer is not None:
                run = functools.partial(_observed, observer)
                return self._run_steps(stage.steps, run, values, late, block) or stage.end
            if course is None and stage.wait <= 0 and self._backend.is_native and not late:
                return self._record(stage, values, block)
            stage.wait -= 1
            for part in course or [stage.steps]:
                if isinstance(part, Stretch):
                    if part(values, block):
                        continue
                    if stage.course is not None:  # Weights that keep changing are not worth it.
                        stage.course, stage.wait = None, min(2**stage.stale - 1, _LONGEST_WAIT)
                        stage.stale = min(stage.stale + 1, _LONGEST_WAIT)
                    part = part.steps
                if early := self._run_steps(part, run_step, values, late, block):
                    return early
        return stage.end

    def _record(self, stage: Stage, values: Values, block: Array | None) -> int:
        recorder = Recorder(self.program, self._backend)
        for step in stage.steps:
            if step.node.guard:  # It may not run this time.
                recorder.skip(step, block)
            run = run_step if step.node.guard else recorder.run
            if early := self._run_steps([step], run, values, {}, block):
                return early
        stage.course = recorder.finish(block)
        return stage.end

    def _run_steps(
        self,
        steps: Sequence[Step],
        run: Callable[[Step, Values, Backend, Array | None], bool],
        values: Values,
        late: dict[int, Cell],
        block: Array | None,
    ) -> int | None:
        """If a declared shape proves wrong, returns the place from which to bind anew."""
        backend = self._backend
        for step in steps:
            node = step.node
            if not (node.guard or late) or ready(node.guard, node.inputs, values, late):
                if not run(step, values, backend, block):
                    return step.place + 1
            for slot in step.release:
                values[slot] = None
        return None


def _observed(
    observer: Observer, step: Step, values: Values, backend: Backend, block: Array | None
) -> bool:
    started = time.perf_counter()
    as_bound = run_step(step, values, backend, block)
    observer(step, values, time.perf_counter() - started)
    return as_bound


def _shapes(slots: Sequence[int], values: Values) -> Hashable:
    found = map(values.__getitem__, slots)
    return tuple(map(getattr, found, _SHAPE, _NONE))
