"""Aligned arrays, and each thread's reusable scratch space."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from functools import cache

import numpy as np

from slimlite._types import Array

__all__ = ["FLOAT", "aligned", "copy_runs", "dense", "scratch", "view"]

FLOAT = np.dtype(np.float32)
_LARGEST_KEPT = 1 << 21  # Floats in one slot. Tiles stay under this.
_SHORT_RUN = 128


def aligned(shape: Sequence[int]) -> Array:
    """An uninitialized float32 array that starts on a cache line."""
    size = math.prod(shape)
    raw = np.empty(size + 16, FLOAT)
    start = -raw.ctypes.data % 64 // 4
    return raw[start : start + size].reshape(shape)


class _Slots(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[str, Array] = {}


_slots = _Slots()


def scratch(slot: str, shape: Sequence[int]) -> Array:
    """A float32 array of garbage, valid until this thread next asks for the same slot."""
    try:
        return np.ndarray(shape, FLOAT, _slots.buffers[slot])
    except (KeyError, TypeError):  # The slot is new, or too small.
        size = math.prod(shape)
        if size > _LARGEST_KEPT:
            return aligned(shape)
        buffer = _slots.buffers[slot] = aligned([1 << size.bit_length()])
        return buffer[:size].reshape(shape)


def dense(x: Array) -> Array:
    """`x`, copied if it is not contiguous and aligned as BLAS and `view` need."""
    flags = x.flags
    return x if flags.c_contiguous and flags.aligned else x.copy()


@cache
def _opaque(floats: int) -> np.dtype[np.void]:
    return np.dtype((np.void, 4 * floats))


def copy_runs(source: Array, out: Array) -> None:
    """Copy strided arrays. A short last axis goes as one item, which halves NumPy's looping."""
    run = out.shape[-1]
    if 1 < run <= _SHORT_RUN and source.strides[-1] == out.strides[-1] == 4:
        source, out = source.view(_opaque(run)), out.view(_opaque(run))
    out[...] = source


def view(base: Array, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Array:
    """Like `as_strided` on a contiguous array, but bounds-checked and much quicker."""
    return np.ndarray(shape, FLOAT, base, offset, strides)
