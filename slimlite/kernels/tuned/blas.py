"""What the BLAS under NumPy is good at, and holding it to one thread while ours do the sharing."""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

__all__ = ["helping", "single_threaded", "unpacked_limit"]

_AVX512_CORES = {"skylakex", "cooperlake", "sapphirerapids"}


@cache
def _libraries() -> list[Any]:
    import threadpoolctl

    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _limited(per_thread: bool) -> list[Any]:
    """The libraries whose limit holds for the thread that sets it, or else for the process."""
    return [
        each
        for each in _libraries()
        if per_thread
        == (each.internal_api == "mkl" or getattr(each, "threading_layer", "") == "openmp")
    ]


@cache
def unpacked_limit() -> int:
    """The most multiplications in a product that BLAS does without first copying its operands.

    OpenBLAS has such kernels for AVX-512. Elsewhere this is 0.
    """
    cores = {str(getattr(library, "architecture", "")).lower() for library in _libraries()}
    return 1_000_000 if cores & _AVX512_CORES else 0


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Recent threadpoolctl ignores every other thread until the one that set a limit lets go.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


class _Limit:
    """A limit of one thread on some libraries, and the number of runs that rely on it."""

    __slots__ = ("runs", "saved")

    def __init__(self) -> None:
        self.runs = 0
        self.saved: list[tuple[Any, int]] = []

    def impose(self, libraries: list[Any]) -> None:
        for library in libraries:
            count = library.get_num_threads()
            if count and count > 1:
                self.saved.append((library, count))
                _set_threads(library, 1)

    def lift(self) -> None:
        while self.saved:
            _set_threads(*self.saved[-1])
            self.saved.pop()


class _SingleThreaded:
    """A re-entrant context: the first to enter sets the limit and the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process = _Limit()
        self._threads: dict[int, _Limit] = {}

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            own = self._threads.get(thread)
            if own is None:
                if not self._threads:
                    self._process.impose(_limited(False))
                own = _Limit()
                own.impose(_limited(True))
                self._threads[thread] = own
            own.runs += 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._lock:
            own = self._threads[thread]
            own.runs -= 1
            if not own.runs:
                del self._threads[thread]
                own.lift()
                if not self._threads:
                    self._process.lift()

    def forget_other_threads(self) -> None:
        """In a forked child, the runs of other threads will never end."""
        thread = threading.get_ident()
        self._lock = threading.RLock()
        self._threads = {thread: self._threads[thread]} if thread in self._threads else {}
        if not self._threads:
            self._process.lift()


single_threaded = _SingleThreaded()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded.forget_other_threads)


def helping() -> AbstractContextManager[object]:
    """The context in which one thread helps another, whose limit may not extend to it."""
    return single_threaded if _limited(True) else nullcontext()
