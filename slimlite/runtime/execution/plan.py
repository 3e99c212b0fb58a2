"""Running a program fast: fused kernels, reused buffers, and values freed after their last use.

A plan holds nothing that depends on the size of an image, so a new size costs only its checks.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from contextvars import ContextVar

from slimlite._types import Array
from slimlite.kernels.backend import Backend
from slimlite.ops.stateful.resources import RunContext
from slimlite.runtime.execution.memory import Arenas
from slimlite.runtime.execution.steps import FastStep, PlainStep, RememberedStep, Step
from slimlite.runtime.fused.base import Fast
from slimlite.runtime.nodes import Node, Values, ready
from slimlite.runtime.passes.fuse_layers import Fusion
from slimlite.runtime.passes.simplify import simplify
from slimlite.runtime.program import Program
from slimlite.runtime.store import Store

__all__ = ["Plan", "step_observer"]

step_observer: ContextVar[Callable[[Step, Values, float], None] | None] = ContextVar(
    "slimlite.step_observer", default=None
)
"""Told of each step that has run, while its slots are still filled, and of the seconds it took."""


class Plan:
    """A program, rewritten and cut into steps."""

    def __init__(
        self,
        program: Program,
        flags: Mapping[int, bool],
        store: Store,
        backend: Callable[[], Backend],
        arenas: Arenas,
    ) -> None:
        simplify(program, flags)
        fusion, fetched = Fusion(program, store), set(program.fetches)
        self.program = program
        self.steps = [_step(group, fusion, backend, fetched) for group in fusion.groups]
        results = {each.fast.result for each in self.steps if isinstance(each, FastStep)}
        self.fresh = frozenset(results & fetched)
        self._running = backend().running if results else nullcontext
        self._arenas = arenas

        last_use: dict[int, Step] = {}
        for each in self.steps:
            guards = (slot for slot, _ in each.guard)
            last_use.update(dict.fromkeys((*each.outputs, *each.inputs, *guards), each))
        for slot, each in last_use.items():
            lasting = program.constants[slot] is not None or slot in program.variables
            if slot not in fetched and not lasting:
                each.release.append(slot)

    def __call__(self, run: RunContext, feeds: Sequence[Array]) -> list[Array]:
        values, late = self.program.start(run, feeds)
        observer = step_observer.get()
        with self._running(), self._arenas.borrowed() as arena:
            for step in self.steps:
                if not (step.guard or late) or ready(step.guard, step.inputs, values, late):
                    if observer is None:
                        step.run(values, arena)
                    else:
                        started = time.perf_counter()
                        step.run(values, arena)
                        observer(step, values, time.perf_counter() - started)
                for slot in step.release:
                    values[slot] = None
        return self.program.results(values)


def _step(
    group: Fast | Node, fusion: Fusion, backend: Callable[[], Backend], fetched: set[int]
) -> Step:
    if isinstance(group, Node):
        cells = fusion.remembered.get(group)
        return PlainStep(group) if cells is None else RememberedStep(group, cells)
    singles = [fusion.alone(node) if len(group.nodes) > 1 else node for node in group.nodes]
    parts = [_step(single, fusion, backend, fetched) for single in singles]
    return FastStep(group, backend(), parts, group.result in fetched)
