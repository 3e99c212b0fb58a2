"""Where the fused steps of a stage put their results.

Each gets an offset in the stage's block. For the native kernels, three things also spare the
memory. A result that is concatenated is written straight into its channels there. A large one that
only the next step reads is passed on in bands of rows, which stay in the cache. And a sum takes the
place of a term that nothing else needs.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from slimlite.kernels.backend import Backend
from slimlite.runtime.execution.memory import Buffer, lay_out
from slimlite.runtime.execution.steps import Step
from slimlite.runtime.fused.base import Fused, Shape, Shapes
from slimlite.runtime.fused.between import Concat

__all__ = ["place_buffers"]

_FEWEST_SHARED_CHANNELS = 32  # Kernels read fewer channels faster if the pixels lie side by side.
_CACHED = 1 << 18  # The floats in one core's cache.
_LARGE = _CACHED // 2  # With more for each thread, a result and its input cannot both stay there.
_LONGEST_CHAIN = 6


class _Result(NamedTuple):
    """That of the fused step at an index, which is needed until another."""

    step: Step
    op: Fused
    shape: Shape
    first: int
    last: float


def place_buffers(
    steps: Sequence[Step], shapes: Shapes, last: Mapping[int, float], backend: Backend
) -> int:
    """Settle the steps' offsets, and return the bytes that the block needs."""
    results = {
        op.result: _Result(step, op, step.buffer, index, last.get(op.result, index))
        for index, step in enumerate(steps)
        if step.buffer is not None and isinstance(op := step.node.definition, Fused)
    }
    placed = {slot: each for slot, each in results.items() if each.last < math.inf}
    homes, ends = dict[int, tuple[int, int]](), dict[float, int]()
    if backend.is_native:
        readers = defaultdict(list)
        for step in steps:
            for slot in step.node.inputs:
                readers[slot].append(step)
        homes = _homes(placed, readers, shapes)
        for chain in _chains(steps, results, readers, shapes, backend.threads):
            ends.update((each.first, chain[-1].first) for each in chain)
            for each in chain[1:]:
                each.step.follows = True
        for slot, each in placed.items():
            if each.first not in ends and (old := _overwritten(each, placed, readers, shapes)):
                homes[slot] = homes.get(old, (old, 0))

    spans: dict[int, tuple[int, float]] = {}  # In the order of their first steps.
    for slot, each in placed.items():
        # A chain writes its result while it still reads its inputs.
        is_inner = ends.get(each.first, each.first) > each.first
        until = each.last if is_inner else ends.get(each.last, each.last)
        owner = homes[slot][0] if slot in homes else slot
        first, before = spans.get(owner, (each.first, until))
        spans[owner] = first, max(before, until)
    offsets, size = lay_out(Buffer(4 * math.prod(placed[x].shape), *spans[x]) for x in spans)
    for slot, offset in zip(spans, offsets):
        placed[slot].step.offset = offset
    for slot, (owner, channel) in homes.items():
        step, shape = placed[slot].step, placed[owner].shape
        step.offset = (placed[owner].step.offset or 0) + 4 * channel
        step.strides = tuple(4 * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return size


def _homes(
    placed: Mapping[int, _Result], readers: Mapping[int, list[Step]], shapes: Shapes
) -> dict[int, tuple[int, int]]:
    """For some slots, the outermost concatenation that holds them, and their first channel."""
    homes: dict[int, tuple[int, int]] = {}
    for whole in reversed([*placed.values()]):
        if not isinstance(whole.op, Concat) or whole.step.node.guard:
            continue
        owner, start = homes.get(whole.op.result, (whole.op.result, 0))
        for slot, channels in whole.op.pieces(shapes):
            part = placed.get(slot)
            if part is None or slot in homes or not part.op.writes_slices:
                continue
            others = [x.node.definition for x in readers[slot] if x is not whole.step]
            if not others or (
                part.shape[3] >= _FEWEST_SHARED_CHANNELS
                and all(isinstance(op, Fused) and slot in op.reads_slices for op in others)
            ):
                homes[slot] = owner, start + channels.start
    return homes


def _overwritten(
    new: _Result, placed: Mapping[int, _Result], readers: Mapping[int, list[Step]], shapes: Shapes
) -> int | None:
    """The slot whose memory a result can take over, as it is read for the last time."""
    slot = new.op.overwrites(shapes)
    old = None if slot is None else placed.get(slot)
    if old is None or isinstance(old.op, Concat) or (old.last, old.shape) != (new.first, new.shape):
        return None
    has_views = any(step.node.definition.views for step in readers[old.op.result])
    return slot if old.op.layout == new.op.layout == "NHWC" and not has_views else None


def _chains(
    steps: Sequence[Step],
    results: Mapping[int, _Result],
    readers: Mapping[int, list[Step]],
    shapes: Shapes,
    threads: int,
) -> list[list[_Result]]:
    """The runs of steps that are better done in bands."""
    chains: list[list[_Result]] = []
    load = 0  # The floats that the last chain keeps in the cache.
    for each in results.values():
        before = chains[-1][-1] if chains else None
        if before is not None and math.prod(before.shape) <= threads * _LARGE:
            before = None
        leads = math.prod(each.shape) > threads * _LARGE
        band = each.op.band(shapes) if (leads or before) and not each.step.node.guard else None
        if band is None:
            continue
        if (
            before is not None
            and band.image == before.op.result
            and before.last == each.first
            and len(readers[band.image]) == 1
            and all(x.node.remembered is not None for x in steps[before.first + 1 : each.first])
        ):
            batch, height, width, channels = before.shape
            more = band.weights + (band.span + 1) * width * channels
            # Each thread computes the rows at the edges of its part anew.
            tall = 8 * (band.span - 1) * threads <= batch * height
            if tall and load + more <= _CACHED and len(chains[-1]) < _LONGEST_CHAIN:
                chains[-1].append(each)
                load += more
                continue
        chains.append([each])
        load = band.weights
    return [chain for chain in chains if len(chain) > 1]
