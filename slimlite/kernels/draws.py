"""Drawing many normal values. For weights, that is the largest part of a program's start."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.kernels.settings import thread_count

__all__ = ["normal"]

_BLOCK = 1 << 16


def _fill(rng: np.random.Generator, out: Array, limit: float) -> None:
    """Box and Muller's method, which vectorizes in float32 and so beats NumPy's own."""
    while out.size:
        pairs = rng.random((2, out.size * 17 // 32 + 1), out.dtype)  # With some to spare.
        radius, angle = np.sqrt(-2 * np.log(1 - pairs[0])), 2 * np.pi * pairs[1]
        np.cos(angle, out=pairs[0])
        np.sin(angle, out=pairs[1])
        pairs *= radius
        kept = pairs[np.abs(pairs) <= limit][: out.size]
        out[: kept.size] = kept
        out = out[kept.size :]


def normal(rng: np.random.Generator, shape: Sequence[int], dtype: Any, limit: float) -> Array:
    """Standard normal values within `limit`. They do not depend on the number of threads."""
    values = np.empty(shape, dtype)
    flat = values.reshape(-1)
    if flat.size <= _BLOCK:
        _fill(rng, flat, limit)
        return values
    from slimlite.kernels.tuned.threads import for_each  # Small programs need not load these.

    blocks = np.array_split(flat, -(-flat.size // _BLOCK))
    parts = zip(map(np.random.default_rng, rng.integers(2**63, size=(len(blocks), 2))), blocks)
    for_each(lambda part: _fill(*part, limit), parts, thread_count())
    return values
