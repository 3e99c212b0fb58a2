"""Refusing an array that is larger than the machine's memory, before anything is allocated."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from slimlite.graph.sizes import Sizes, count, show

__all__ = ["check_memory"]

_ALWAYS_FITS = 2**27


@functools.cache
def _memory() -> float:
    """The bytes of memory that this machine, or the container, has."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def check_memory(sizes: Sizes, dtype: np.dtype[Any], what: str) -> None:
    """Raise MemoryError if an array, which the message calls `what`, could never be held."""
    needed = (count(sizes) or 0) * dtype.itemsize
    if needed > _ALWAYS_FITS and needed > _memory():
        raise MemoryError(
            f"{what}, {dtype}{show(sizes)}, needs {needed / 2**30:,.1f} GiB, and this machine "
            f"has {_memory() / 2**30:,.1f} GiB. Use a smaller batch, image or layer."
        )
