"""What the BLAS under NumPy is good at, and holding it to one thread while ours do the sharing."""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeAlias

__all__ = ["helping", "single_threaded", "unpacked_limit"]

_AVX512_CORES = {"skylakex", "cooperlake", "sapphirerapids"}

_Counts: TypeAlias = list[tuple[Any, int]]  # Libraries, with the thread counts to give back.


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


def _impose(libraries: list[Any], saved: _Counts) -> None:
    for library in libraries:
        count = library.get_num_threads()
        if count and count > 1:
            saved.append((library, count))
            _set_threads(library, 1)


def _lift(saved: _Counts) -> None:
    while saved:
        _set_threads(*saved[-1])
        saved.pop()


class _SingleThreaded:
    """A re-entrant context: the first to enter sets the limit and the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._saved: _Counts = []
        self._runs: dict[int, list[_Counts]] = {}  # For each thread, what each of its runs saved.

    def __enter__(self) -> None:
        own: _Counts = []
        if libraries := _limited(True):
            _impose(libraries, own)
        with self._lock:
            if not self._runs:
                _impose(_limited(False), self._saved)
            self._runs.setdefault(threading.get_ident(), []).append(own)

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._lock:
            runs = self._runs[thread]
            if own := runs.pop():
                _lift(own)
            if not runs:
                del self._runs[thread]
            if not self._runs:
                _lift(self._saved)

    def forget_other_threads(self) -> None:
        """In a forked child, the runs of other threads will never end."""
        thread = threading.get_ident()
        self._lock = threading.RLock()
        self._runs = {thread: self._runs[thread]} if thread in self._runs else {}
        if not self._runs:
            _lift(self._saved)


single_threaded = _SingleThreaded()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded.forget_other_threads)


def helping() -> AbstractContextManager[object]:
    """The context in which one thread helps another, whose limit may not extend to it."""
    return single_threaded if _limited(True) else nullcontext()
