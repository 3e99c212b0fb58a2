"""What the BLAS under NumPy is good at, and holding it to one thread while ours do the sharing."""

from __future__ import annotations

import os
import threading
from functools import cache
from typing import Any

__all__ = ["single_threaded", "unpacked_limit"]

_AVX512_CORES = {"skylakex", "cooperlake", "sapphirerapids"}


@cache
def _libraries() -> list[Any]:
    import threadpoolctl

    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def unpacked_limit() -> int:
    """The most multiplications in a product that BLAS does without first copying its operands.

    OpenBLAS has such kernels for AVX-512. Elsewhere this is 0.
    """
    cores = {str(getattr(library, "architecture", "")).lower() for library in _libraries()}
    return 1_000_000 if cores & _AVX512_CORES else 0


class _SingleThreaded:
    """A re-entrant context: the first to enter sets the limit and the last to leave restores it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depths: dict[int, int] = {}
        self._saved: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            if not self._depths:
                self._limit()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._lock:
            depth = self._depths.pop(thread) - 1
            if depth:
                self._depths[thread] = depth
            elif not self._depths:
                self._restore()

    def _limit(self) -> None:
        for library in _libraries():
            count = library.get_num_threads()
            if count and count > 1:
                self._saved.append((library, count))
                library.set_num_threads(1)

    def _restore(self) -> None:
        while self._saved:
            library, count = self._saved.pop()
            library.set_num_threads(count)

    def forget_other_threads(self) -> None:
        """In a forked child, the runs of other threads will never end."""
        thread = threading.get_ident()
        self._lock = threading.RLock()
        self._depths = {thread: self._depths[thread]} if thread in self._depths else {}
        if not self._depths:
            self._restore()


single_threaded = _SingleThreaded()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded.forget_other_threads)
