"""What the environment asks of the kernels."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

__all__ = ["default_threads", "thread_count"]

_default: ContextVar[int | None] = ContextVar("slimlite.threads", default=None)


@contextmanager
def default_threads(count: int) -> Iterator[None]:
    """Use this many threads, instead of every core, in Sessions first run in a `with` block."""
    token = _default.set(count)
    try:
        yield
    finally:
        _default.reset(token)


def thread_count() -> int:
    """`SLIMLITE_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("SLIMLITE_THREADS", "").strip()
    if not setting:
        if count := _default.get():
            return count
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"SLIMLITE_THREADS must be a positive whole number, not {setting!r}.")
    return int(setting)
