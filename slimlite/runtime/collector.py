"""Holding off Python's garbage collector while a plan is made."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["collector_paused"]

_pauses: set[object] = set()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Planning makes many objects and no garbage. Each collection would walk the whole graph."""
    if not gc.isenabled():  # Whoever turned it off, perhaps another thread, will turn it on.
        yield
        return
    _pauses.add(pause := object())
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


def _after_fork() -> None:
    """A forked child lacks the threads that would have ended their pauses."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
