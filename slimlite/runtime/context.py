"""One run as its kernels see it: the Session's resources, its deadline and its subgraphs."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from slimlite._types import Array
from slimlite.errors import CancelledError, DeadlineExceededError
from slimlite.graph import Definition
from slimlite.ops.stateful.resources import Resource, while_blocked
from slimlite.runtime.program import Body
from slimlite.runtime.store import Store

if TYPE_CHECKING:
    from slimlite.runtime.planner import Planner

__all__ = ["Run"]

R = TypeVar("R", bound=Resource)

# A signal that another thread receives does not wake the main one, so no wait is longer than this.
_LONGEST_SLEEP = 0.1


class Run:
    """The `RunContext` of one call of `Session.run`.

    Attributes:
        deadline: The `time.monotonic` at which the run gives up, if it has a timeout.
    """

    __slots__ = ("_planner", "_store", "_timeout_in_ms", "deadline")

    def __init__(self, store: Store, planner: Planner, timeout_in_ms: int = 0) -> None:
        self._store, self._planner, self._timeout_in_ms = store, planner, timeout_in_ms
        self.deadline = time.monotonic() + timeout_in_ms / 1000 if timeout_in_ms > 0 else None

    def resource(self, key: Definition | str, make: Callable[[], R]) -> R:
        """The Session's resource for an op's definition or a shared name, made on first use."""
        return self._store.resource(key, make)

    def check(self) -> None:
        """Raise CancelledError if the Session is closed, or DeadlineExceededError if time is up."""
        if self._store.closed:
            raise CancelledError("Session has been closed.")
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise DeadlineExceededError(f"Timed out after {self._timeout_in_ms} ms.")

    def wait(self, resource: Resource, ready: Callable[[], object]) -> None:
        """Block until `ready()` is true, or `check` raises. Call it in `with resource.changed`."""
        while not ready():
            self.check()
            while_blocked.get()()
            left = _LONGEST_SLEEP if self.deadline is None else self.deadline - time.monotonic()
            resource.changed.wait(min(left, _LONGEST_SLEEP))

    def call(self, function: object, arguments: Sequence[Array]) -> list[Array]:
        """Call a body that a kernel was given in any run. Do not write to the results."""
        self.check()
        with np.errstate(all="ignore"):
            assert isinstance(function, Body)
            return function._replace(run=self)(arguments)

    def in_background(self) -> Run:
        """A context with no deadline, for a thread that goes on after this run has ended."""
        return Run(self._store, self._planner)
