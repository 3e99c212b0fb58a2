"""A process-wide pool of sleeping threads that help a caller through a list of tasks.

The caller works too, and waits only for helpers that have begun a task. So a helper that is slow
to wake, or busy with another caller's tasks, delays nobody.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from slimlite.kernels.tuned import blas

__all__ = ["for_each"]

_Item = TypeVar("_Item")


class _Job:
    """The items that nobody has taken yet, and what helpers raised on the others."""

    __slots__ = ("errors", "items", "task")

    def __init__(self, task: Callable[[Any], object], items: deque[Any]) -> None:
        self.task: Callable[[Any], object] | None = task
        self.items = items
        self.errors: list[BaseException] = []

    def work(self) -> None:
        task, items = self.task, self.items
        while task is not None and items:
            try:
                item = items.popleft()
            except IndexError:
                return
            task(item)

    def finish(self, seats: list[threading.Lock]) -> None:
        """Wait for the helpers, even through Ctrl-C: they write to the caller's arrays."""
        interrupt = None
        while self.task is not None:
            try:
                self.items.clear()
                for seat in seats:
                    with seat:
                        pass
                self.task = None  # An invitation still in the queue must not keep arrays alive.
            except BaseException as error:  # Only a signal handler can raise here.
                interrupt = error
        if interrupt is not None:
            raise interrupt


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start with no threads, as a forked child must."""
        self.invitations: SimpleQueue[tuple[_Job, threading.Lock]] = SimpleQueue()
        self.size = 0
        self._growing = threading.Lock()

    def grow(self, size: int) -> None:
        with self._growing:
            while self.size < size:
                name = f"slimlite-{self.size + 1}"
                try:
                    threading.Thread(target=self._serve, name=name, daemon=True).start()
                except RuntimeError:  # Python is exiting, or the system has no thread to spare.
                    return
                self.size += 1

    def _serve(self) -> None:
        np.seterr(all="ignore")
        while True:
            self._help(*self.invitations.get())

    @staticmethod
    def _help(job: _Job, seat: threading.Lock) -> None:
        with seat:
            try:
                if job.items:
                    with blas.helping():
                        job.work()
            except BaseException as error:
                job.items.clear()
                job.errors.append(error)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def for_each(task: Callable[[_Item], object], items: Iterable[_Item], threads: int) -> None:
    """Call `task` on every item, in up to `threads` threads and without NumPy's float warnings.

    When this returns or raises, no call is still running.

    >>> squares = {}
    >>> for_each(lambda n: squares.update({n: n * n}), range(4), threads=2)
    >>> sorted(squares.values())
    [0, 1, 4, 9]
    """
    if threads == 1:
        with np.errstate(all="ignore"):
            for item in items:
                task(item)
        return
    job = _Job(task, deque(items))
    helpers = min(threads, len(job.items)) - 1
    if helpers > _pool.size:
        _pool.grow(helpers)
    seats = [threading.Lock() for _ in range(min(helpers, _pool.size))]
    try:
        for seat in seats:
            _pool.invitations.put((job, seat))
        with np.errstate(all="ignore"):
            job.work()
    finally:
        job.finish(seats)
    if job.errors:
        raise job.errors.pop()
