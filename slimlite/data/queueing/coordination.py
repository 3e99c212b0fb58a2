"""Stopping a set of threads together."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from slimlite.errors import OutOfRangeError

__all__ = ["Coordinator", "LooperThread"]


class Coordinator:
    """Lets threads ask each other to stop, and brings the first one's error to `join`."""

    def __init__(self, clean_stop_exception_types: Iterable[type[Exception]] | None = None) -> None:
        given = clean_stop_exception_types
        self._clean = (OutOfRangeError,) if given is None else tuple(given)
        self._stop, self._lock = threading.Event(), threading.RLock()
        self._error: BaseException | None = None
        self._threads: list[threading.Thread] = []
        self._listeners: list[Callable[[BaseException | None], None]] = []
        self.joined = False

    def request_stop(self, ex: Any = None) -> None:
        """Ask all threads to stop, perhaps because of an exception or a `sys.exc_info()`."""
        error = ex[1] if isinstance(ex, tuple) else ex
        with self._lock:
            if not self._stop.is_set() and not isinstance(error, self._clean):
                self._error = error
            self._stop.set()
            listeners, self._listeners, cause = self._listeners, [], self._error
        for listener in listeners:
            listener(cause)

    def on_stop(self, listener: Callable[[BaseException | None], None]) -> None:
        """Call a function once a stop is requested, with the error that caused it, if any."""
        with self._lock:
            self._listeners.append(listener)
        if self.should_stop():
            self.request_stop()

    def should_stop(self) -> bool:
        """Whether a stop was requested."""
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait for a request to stop, and return whether one came."""
        return self._stop.wait(timeout)

    def clear_stop(self) -> None:
        """Forget the request and its error."""
        with self._lock:
            self._error, self.joined = None, False
            self._stop.clear()

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turn an exception in a `with` block into a request to stop."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        """Have `join` wait for this thread."""
        self._threads.append(thread)

    def raise_requested_exception(self) -> None:
        """Raise the error that the stop was requested with, if any."""
        if self._error is not None:
            raise self._error

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for the threads, but only for the grace period once a stop is requested."""
        waited, self._threads = list(dict.fromkeys([*self._threads, *(threads or ())])), []
        for thread in waited:
            while thread.is_alive() and not self.should_stop():
                thread.join(0.1)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, waited):
            thread.join(max(0, deadline - time.monotonic()))
        self.joined = True
        self.raise_requested_exception()
        alive = [thread.name for thread in waited if thread.is_alive()]
        if alive and not ignore_live_threads:
            raise RuntimeError(f"Coordinator stopped with threads still running: {alive}.")


class LooperThread(threading.Thread):
    """Calls `target`, or a subclass's `run_loop`, at an interval until the coordinator stops.

    With an interval of None it does not pause. An exception in it stops the coordinator.
    """

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object] | None = None,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"coord must be a Coordinator, not {coord!r}.")
        if target is None and (args or kwargs):
            raise ValueError("args and kwargs are for a target, and none is given.")
        super().__init__(daemon=True)
        self._coord, self._interval = coord, timer_interval_secs or 0
        self._call = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Make one and start it."""
        thread = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        thread.start()
        return thread

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(max(0, due - time.monotonic())):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    isAlive = threading.Thread.is_alive

    def start_loop(self) -> None:
        """Called before the first turn."""

    def run_loop(self) -> None:
        """One turn."""
        target, args, kwargs = self._call
        if target is not None:
            target(*args, **kwargs)

    def stop_loop(self) -> None:
        """Called after the last turn."""
