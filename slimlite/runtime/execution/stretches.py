"""Stretches of steps that one native call repeats, and recording them as a stage runs."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.graph import dtypes
from slimlite.kernels.backend import Backend, Tape
from slimlite.ops.arrays.reshaping import ExpandDims, Reshape, Squeeze
from slimlite.runtime.execution.steps import Step, run_fallback, run_kernel, run_step
from slimlite.runtime.fused.base import Fused, Shape
from slimlite.runtime.fused.between import Concat, address
from slimlite.runtime.nodes import Values
from slimlite.runtime.program import Program

__all__ = ["Course", "Recorder", "Stretch"]

_FLOAT = np.dtype(np.float32)


class _View(NamedTuple):
    """A slot's array, as a part of one of a tape's arrays. With no shape, it is all of that."""

    slot: int
    base: int
    shape: Shape | None = None
    offset: int = 0
    strides: Shape | None = None


class _Recording(NamedTuple):
    """What a stretch needs to run. Its tape takes the block, the `reads` and the `fresh` arrays.

    Attributes:
        sources: The arrays that its weights were packed from, which the `pinned` slots must hold.
        constants: What its remembered nodes gave, as far as that is still needed.
        fresh: The shapes of the results that are not in the block.
        views: The results that later steps need.
        release: The slots, filled before its tape runs, that none does.
    """

    tape: Tape
    pinned: list[int]
    sources: list[Array]
    constants: dict[int, Array]
    reads: list[int]
    fresh: list[Shape]
    views: list[_View]
    release: list[int]


class Stretch:
    """Some steps, and a tape that does their work until one of their variables is assigned."""

    def __init__(self, steps: list[Step], recording: _Recording) -> None:
        self.steps = steps
        self._recording: _Recording | None = recording

    def drop(self) -> None:
        """Let go of the packed weights."""
        self._recording = None

    def __call__(self, values: Values, block: Array | None) -> bool:
        """Do the steps' work. If other weights or layouts prevent that, do none of it."""
        if (recording := self._recording) is None:
            return False
        tape, pinned, sources, constants, reads, fresh, views, release = recording
        if not all(map(operator.is_, map(values.__getitem__, pinned), sources)):
            return False
        for slot, value in constants.items():
            values[slot] = value
        arrays = [] if block is None else [block]
        arrays += map(values.__getitem__, reads)
        try:
            for sizes in fresh:
                arrays.append(np.empty(sizes, _FLOAT))
            if not tape(arrays):
                return False
        except MemoryError as error:
            raise self.steps[0].parts[0].failure(error, []) from None
        for slot, base, shape, offset, strides in views:
            x = arrays[base]
            values[slot] = x if shape is None else np.ndarray(shape, _FLOAT, x, offset, strides)
        for slot in release:
            values[slot] = None
        return True


Course: TypeAlias = list[Stretch | list[Step]]


class _Trace(NamedTuple):
    """What one step did. `fresh` is its buffer, if that is not in the block."""

    step: Step
    commands: list[object]
    pinned: dict[int, Array]
    reads: dict[int, Array]
    made: dict[int, Array]
    fresh: list[Array]


class Recorder:
    """Runs the steps of a stage, and finds the stretches among them."""

    def __init__(self, program: Program, backend: Backend) -> None:
        self._program, self._backend = program, backend
        self._course: Course = []
        self._traces: list[_Trace] = []
        # The slots that hold the very same arrays in each run, until a variable is assigned.
        self._kept = {slot for slot, value in enumerate(program.constants) if value is not None}
        self._kept.update(program.variables)
        for node in program.nodes:
            if node.remembered is not None and self._kept.issuperset(node.inputs):
                self._kept.update(node.outputs)

    def run(self, step: Step, values: Values, backend: Backend, block: Array | None) -> bool:
        """As `run_step`, for a step with no guard."""
        node, op = step.node, step.node.definition
        if isinstance(op, Fused) and op.repeats and step.buffer is not None:
            with backend.recording() as commands:
                done = run_kernel(op, step, step.buffer, values, backend, block)
            if not done:
                run_fallback(op, step, values, backend)
            as_bound, pinned = True, op.retained
            repeats = done and (bool(commands) or isinstance(op, Concat))
        else:
            as_bound, commands = run_step(step, values, backend, block), []
            pinned = () if node.remembered is None else node.inputs
            repeats = node.remembered is not None or self._is_view(step, values)
        if repeats and self._kept.issuperset(pinned):
            trace = self._trace(step, commands, pinned, values)
            if self._recording([trace], block) is not None:
                self._traces.append(trace)
                return as_bound
        self.skip(step, block)
        return as_bound

    def skip(self, step: Step, block: Array | None) -> None:
        """Note a step that no tape can repeat."""
        self._end_stretch(block)
        self._add([step])

    def finish(self, block: Array | None) -> Course:
        """The course, once every step has run."""
        self._end_stretch(block)
        return self._course

    def _add(self, steps: list[Step]) -> None:
        if self._course and isinstance(self._course[-1], list):
            self._course[-1] += steps
        elif steps:
            self._course.append(steps)

    def _is_view(self, step: Step, values: Values) -> bool:
        node = step.node
        if node.kind not in (Reshape, ExpandDims, Squeeze) or not step.checked:
            return False
        x, y = values[node.inputs[0]], values[node.outputs[0]]
        return bool(x.dtype == _FLOAT and address(x) == address(y))

    def _trace(
        self, step: Step, commands: list[object], pinned: Sequence[int], values: Values
    ) -> _Trace:
        node, op, program = step.node, step.node.definition, self._program
        images = [x for x in node.inputs if program.dtypes[x] is dtypes.float32 and x not in pinned]
        made = {slot: values[slot] for slot in node.outputs if values[slot] is not None}
        fresh = []
        if isinstance(op, Fused) and step.offset is None:
            fresh = [y if (y := made[op.result]).base is None else y.base]
        sources = {x: values[x] for x in pinned if program.constants[x] is None}
        return _Trace(step, commands, sources, {x: values[x] for x in images}, made, fresh)

    def _end_stretch(self, block: Array | None) -> None:
        traces, self._traces = self._traces, []
        steps = [each.step for each in traces]
        recording = self._recording(traces, block) if any(x.commands for x in traces) else None
        if recording is None:
            return self._add(steps)
        self._course.append(stretch := Stretch(steps, recording))
        for node in (step.node for step in steps):
            op = node.definition
            for cell in op.cells if isinstance(op, Fused) else node.remembered or ():
                cell.watch(stretch)

    def _recording(self, traces: Sequence[_Trace], block: Array | None) -> _Recording | None:
        pinned, constants, reads, made = (dict[int, Array]() for _ in range(4))
        for each in traces:
            pinned |= {slot: x for slot, x in each.pinned.items() if slot not in constants}
            reads |= {slot: x for slot, x in each.reads.items() if slot not in made}
            (made if each.step.node.remembered is None else constants).update(each.made)
        fresh = [x for each in traces for x in each.fresh]
        arrays = [*([] if block is None else [block]), *reads.values(), *fresh]
        commands = [(x, each.step.follows) for each in traces for x in each.commands]
        tape = self._backend.tape(commands, arrays)
        released = {slot for each in traces for slot in each.step.release}
        views = [_view(slot, x, arrays) for slot, x in made.items() if slot not in released]
        if tape is None or None in views:
            return None
        return _Recording(
            tape,
            list(pinned),
            list(pinned.values()),
            {slot: x for slot, x in constants.items() if slot in reads or slot not in released},
            list(reads),
            [x.shape for x in fresh],
            [each for each in views if each is not None],
            [slot for slot in (*reads, *pinned) if slot in released],
        )


def _view(slot: int, x: Array, arrays: Sequence[Array]) -> _View | None:
    start = address(x)
    for base, whole in enumerate(arrays):
        if whole is x:
            return _View(slot, base)
        if whole.flags.c_contiguous and 0 <= start - address(whole) < whole.nbytes:
            return _View(slot, base, x.shape, start - address(whole), x.strides)
    return None
