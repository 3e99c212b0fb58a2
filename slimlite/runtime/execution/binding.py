"""Binding: given real shapes, settle the kernels, their fallbacks and the buffers' offsets.

Shapes follow from those of the feeds until they depend on data, as a dataset's do. So a program is
bound in stages, each of which reaches as far as the shapes of its heavy kernels are known.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, cast

from slimlite._types import Array
from slimlite.errors import OpError
from slimlite.graph.folding import is_partial, known_outputs
from slimlite.kernels.backend import Backend
from slimlite.runtime.collector import collector_paused
from slimlite.runtime.execution.memory import lifetimes
from slimlite.runtime.execution.placing import place_buffers
from slimlite.runtime.execution.steps import Step, buffer_for, size_inputs
from slimlite.runtime.execution.stretches import Course
from slimlite.runtime.fused.base import Fused, Shape, Shapes
from slimlite.runtime.nodes import Actual, Node, Values
from slimlite.runtime.program import Program

__all__ = ["Binder", "Stage"]


@dataclass(slots=True, eq=False)
class Stage:
    """Some nodes of a program, bound to the shapes of the slots that they read.

    Attributes:
        reads: Those slots.
        constants: The values that follow from their shapes, whose nodes need not run.
        size: The bytes that the steps' buffers take.
        end: The place in the program of the first node that it leaves out.
        course: Its steps, with a tape in the place of those that one can repeat; once recorded.
        wait: The runs to go before it is recorded.
        stale: How often a course has been outdated, as by new weights.
    """

    reads: tuple[int, ...]
    constants: Mapping[int, Array]
    steps: list[Step]
    size: int
    end: int
    course: Course | None = None
    wait: int = 1
    stale: int = 0


class Binder:
    """Binds the stages of one program."""

    def __init__(self, program: Program, backend: Backend) -> None:
        self.program, self.backend = program, backend
        fetched = dict.fromkeys(program.fetches, math.inf)
        self.lifetimes = {**lifetimes(program.nodes, fetched), **fetched}
        self.last_read: dict[int, float] = {
            slot: place
            for place, node in enumerate(program.nodes)
            for slot in (*node.inputs, *(x for x, _ in node.guard))
        }
        self.last_read |= fetched
        self._lasting = {slot for slot, value in enumerate(program.constants) if value is not None}
        # A written variable's old array is let go, so that the next update can reuse its memory.
        self._lasting.update(
            x for x, cell in program.variables.items() if cell not in program.written
        )

    @collector_paused()
    def bind(self, start: int, values: Values) -> Stage:
        """The stage that begins at this place, in a run whose table now holds `values`."""
        stage, nodes, end = _Draft(self, values), self.program.nodes, start
        while end < len(nodes) and stage.add(nodes[end], end, may_stop=end > start):
            end += 1
        last = self._last_steps(stage.steps, end)
        size = place_buffers(stage.steps, stage.shapes, last, self.backend)
        self._note_releases(stage.steps)
        return Stage(tuple(stage.reads), stage.constants, stage.steps, size, end)

    def _last_steps(self, steps: list[Step], end: int) -> Mapping[int, float]:
        """The last step that needs each slot's memory."""
        made = (slot for step in steps for slot in step.node.outputs)
        # Whatever a later stage needs stays until the end of this one, and so of the run.
        later = {
            slot: until + len(steps)
            for slot in made
            if (until := self.lifetimes.get(slot, -1)) >= end
        }
        return ChainMap(lifetimes([step.node for step in steps], later), later)

    def _note_releases(self, steps: list[Step]) -> None:
        last, places = {}, [step.place for step in steps]
        for index, step in enumerate(steps):
            node = step.node
            for slot in (*node.outputs, *node.inputs, *(x for x, _ in node.guard)):
                if slot not in self._lasting:
                    last[slot] = index
        for slot, index in last.items():
            # A stage may be left early, and then the nodes that it folded run after all.
            if (read := self.last_read.get(slot, -1)) > places[index]:
                index = bisect.bisect_left(places, read)
            if index < len(steps):
                steps[index].release.append(slot)


def _all_known(shapes: Collection[Any]) -> bool:
    return None not in shapes and None not in itertools.chain.from_iterable(shapes)


class _Draft:
    """A stage in the making."""

    def __init__(self, binder: Binder, values: Values) -> None:
        self._program, self._backend, self._values = binder.program, binder.backend, values
        self._known: dict[int, Actual] = {}
        self.reads: list[int] = []
        self.constants: dict[int, Array] = {}
        self.steps: list[Step] = []
        self.shapes: dict[int, Shape] = {}  # Of the slots that fused kernels touch.

    def _actual(self, slot: int) -> Actual:
        if (found := self._known.get(slot)) is None:
            if (constant := self._program.constants[slot]) is None:
                self.reads.append(slot)
                found = Actual(getattr(self._values[slot], "shape", None))
            else:
                found = Actual.of(constant)
            self._known[slot] = found
        return found

    def add(self, node: Node, place: int, may_stop: bool = False) -> bool:
        """Add a node's steps, unless the stage should stop before it."""
        inputs, op = [self._actual(slot) for slot in node.inputs], node.definition
        sized = _all_known([each.sizes for each in inputs])
        if not isinstance(op, Fused):
            self._add_plain(node, place, inputs, sized)
            return True
        sizes = None
        try:
            sizes = op.sizes(dict(zip(node.inputs, inputs))) if sized else None
        except OpError:
            may_stop = False  # It will fail when it runs, unless its branch is not taken.
        if sizes is None or not _all_known(sizes.values()):
            if may_stop and op.is_heavy:
                return False
            self._known.update(dict.fromkeys(node.outputs, Actual(None)))
            self.steps.append(Step(node, place))
        elif (buffer := buffer_for(op, sizes, self._backend)) is None:
            for part in op.fallback:
                self.add(part, place)
        else:
            self._known.update((slot, Actual(sizes[slot])) for slot in node.outputs)
            self.shapes.update(cast(Shapes, sizes))
            self.steps.append(Step(node, place, checked=True, buffer=buffer))
        return True

    def _add_plain(self, node: Node, place: int, inputs: list[Actual], sized: bool) -> None:
        program = self._program
        try:
            shapes = node.check(inputs) if sized else None
        except OpError:
            shapes = None
        if shapes is None:
            self._known.update(dict.fromkeys(node.outputs, Actual(None)))
            self.steps.append(Step(node, place))
            return
        types = [program.dtypes[slot] for slot in node.outputs]
        values = known_outputs(node.definition, inputs, shapes, types)
        whole = [x for x, dtype in zip(values, types) if x is not None and not is_partial(x, dtype)]
        if whole and len(whole) == len(values) and node.remembered is None:
            self._known.update(zip(node.outputs, map(Actual.of, whole)))
            if not node.guard:
                self.constants.update(zip(node.outputs, whole))
                return
        else:
            self._known.update(zip(node.outputs, map(Actual, shapes)))
        expected = [(y, sizes) for y, sizes in zip(node.outputs, shapes) if sizes is not None]
        settled = all(self._known[slot].known is not None for slot in size_inputs(node))
        step = Step(node, place, checked=settled)
        step.expected = [(y, sizes) for y, sizes in expected if None not in sizes]
        self.steps.append(step)
