"""Memory for activations: how long each is needed, and where it goes within one block."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.runtime.fused.base import Fused
from slimlite.runtime.nodes import Node

__all__ = ["Arena", "Arenas", "Buffer", "lay_out", "lifetimes"]

_ALIGNMENT = 64
_MOST_IDLE_RUNS = 3
_WORTH_SHRINKING, _MOST_COMPARED = 1 << 24, 500  # A block's bytes, and its buffers.


def lifetimes(nodes: Sequence[Node], later: Mapping[int, float]) -> dict[int, float]:
    """The last place at which each slot's memory is needed, itself or through a view of it.

    `later` gives that for slots that are needed after these nodes. Infinity means after the run.
    """
    last: dict[int, float] = {}
    for place in reversed(range(len(nodes))):
        node, op = nodes[place], nodes[place].definition
        until: float = place
        if op.keeps_inputs or node.remembered is not None:
            until = np.inf
        elif op.views:
            until = max([place, *(last.get(y) or later.get(y, 0) for y in node.outputs)])
        for slot in node.inputs:
            last[slot] = max(last.get(slot) or later.get(slot, 0), until)
        if isinstance(op, Fused):
            last.update(dict.fromkeys(op.retained, np.inf))
    return last


class Buffer(NamedTuple):
    """Some bytes that are in use from one step through another."""

    size: int
    first: int
    last: float


def lay_out(buffers: Iterable[Buffer]) -> tuple[list[int], int]:
    """An offset for each buffer, given in order of `first`, and the bytes that all of them need.

    >>> lay_out([Buffer(128, 0, 1), Buffer(64, 1, 2), Buffer(100, 2, 3)])
    ([0, 128, 0], 192)
    """
    aligned = [Buffer(max(x.size + -x.size % _ALIGNMENT, _ALIGNMENT), *x[1:]) for x in buffers]
    layouts = [_in_turn(aligned)]
    if layouts[0][1] > _WORTH_SHRINKING and len(aligned) <= _MOST_COMPARED:
        layouts.append(_largest_first(aligned))
    return min(layouts, key=lambda layout: layout[1])


def _largest_first(buffers: Sequence[Buffer]) -> tuple[list[int], int]:
    """Each goes as low as it can. That leaves fewer gaps, but compares every pair."""
    placed: list[tuple[int, Buffer]] = []
    offsets = [0] * len(buffers)
    for index, new in sorted(enumerate(buffers), key=lambda pair: -pair[1].size):
        for start, old in placed:
            if start >= offsets[index] + new.size:
                break
            if old.first <= new.last and new.first <= old.last:
                offsets[index] = max(offsets[index], start + old.size)
        bisect.insort(placed, (offsets[index], new))
    return offsets, max(start + each.size for start, each in placed)


def _in_turn(buffers: Sequence[Buffer]) -> tuple[list[int], int]:
    """Each takes the gap that fits it best when its first step comes."""
    gaps: list[tuple[int, int]] = []  # Below `top`, as (start, stop) in order.
    ending: list[tuple[float, int, int]] = []
    offsets, top, most = [], 0, 0
    for size, first, last in buffers:
        while ending and ending[0][0] < first:
            _, start, stop = heapq.heappop(ending)
            place = bisect.bisect(gaps, (start, stop))
            if place < len(gaps) and gaps[place][0] == stop:
                stop = gaps.pop(place)[1]
            if place and gaps[place - 1][1] == start:
                place -= 1
                start = gaps.pop(place)[0]
            if stop == top:
                top = start
            else:
                gaps.insert(place, (start, stop))
        fitting = [(b - a, place) for place, (a, b) in enumerate(gaps) if b - a >= size]
        if fitting:
            spare, place = min(fitting)
            start, stop = gaps[place]
            gaps[place : place + 1] = [(start + size, stop)] if spare > size else []
        else:
            start, top = top, top + size
        heapq.heappush(ending, (last, start, start + size))
        offsets.append(start)
        most = max(most, top)
    return offsets, most


class Arena:
    """The memory of one run at a time: a block for each of its stages."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[Array, int]] = {}  # Each with the last run that filled it.
        self._run = 0

    def block(self, stage: int, size: int) -> Array:
        """So many aligned bytes."""
        memory, filled = self._blocks.pop(stage, (None, 0))
        if memory is None or len(memory) < size:
            del memory  # Before there is a larger one.
            whole = np.empty(size + _ALIGNMENT, np.uint8)
            memory = whole[-whole.ctypes.data % _ALIGNMENT :][:size]
        self._blocks[stage] = memory, self._run if 2 * size >= len(memory) else filled
        return memory if len(memory) == size else memory[:size]

    def finish_run(self) -> None:
        """Give back blocks that have been much larger than recent runs needed."""
        self._run += 1
        for stage, (_, filled) in list(self._blocks.items()):
            if self._run - filled > _MOST_IDLE_RUNS:
                del self._blocks[stage]


class Arenas:
    """An arena for each run that is under way."""

    def __init__(self) -> None:
        self._idle: list[Arena] = []

    def take(self) -> Arena:
        """An arena that no other run is using."""
        try:
            return self._idle.pop()
        except IndexError:
            return Arena()

    def give_back(self, arena: Arena) -> None:
        """Keep the arena of a run that has succeeded."""
        arena.finish_run()
        self._idle.append(arena)
