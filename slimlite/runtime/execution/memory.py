"""Memory for activations, reused within a run and from one run to the next."""

from __future__ import annotations

import bisect
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from slimlite._types import Array

__all__ = ["Arena", "Arenas"]

_ALIGNMENT = 64
_SMALLEST_POOLED = 4096
_MOST_IDLE_RUNS = 3


class _Block:
    """Aligned memory. Every view of it refers to `memory`, so it is free when nothing else does."""

    __slots__ = ("last_run", "memory", "offset", "size", "unused")

    def __init__(self, size: int) -> None:
        self.size = size
        self.memory = np.empty(size + _ALIGNMENT, np.uint8)
        self.offset = -self.memory.ctypes.data % _ALIGNMENT
        self.unused = sys.getrefcount(self.memory)
        self.last_run = 0


class Arena:
    """The blocks of one run at a time."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        self._sizes: list[int] = []
        self._run = 0

    def empty(self, shape: tuple[int, ...]) -> Array:
        """A float32 array in the smallest free block that holds it."""
        size = math.prod(shape) * 4
        if size < _SMALLEST_POOLED:
            return np.empty(shape, np.float32)
        place = bisect.bisect_left(self._sizes, size)
        for block in self._blocks[place:]:
            if sys.getrefcount(block.memory) == block.unused:
                break
        else:
            block = _Block(size)
            self._blocks.insert(place, block)
            self._sizes.insert(place, size)
        block.last_run = self._run
        return np.ndarray(shape, np.float32, block.memory, block.offset)

    def finish_run(self) -> None:
        """Give back blocks that recent runs have had no use for."""
        self._run += 1
        self._blocks = [b for b in self._blocks if self._run - b.last_run <= _MOST_IDLE_RUNS]
        self._sizes = [block.size for block in self._blocks]


class Arenas:
    """An arena for each run that is under way."""

    def __init__(self) -> None:
        self._idle: list[Arena] = []

    @contextmanager
    def borrowed(self) -> Iterator[Arena]:
        """An arena that no other run is using."""
        try:
            arena = self._idle.pop()
        except IndexError:
            arena = Arena()
        yield arena
        arena.finish_run()
        self._idle.append(arena)
