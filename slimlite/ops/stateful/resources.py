"""What a Session keeps between runs, and how a kernel reaches it.

Variables, random generators, queues, iterators, readers and tables are all a `Resource`. An op
whose definition is `contextual` gets the `RunContext` as its kernel's first argument.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Protocol, TypeVar

import numpy as np

from slimlite._types import Array
from slimlite.graph import Definition, DType, Spec, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.ops.base import Op

__all__ = [
    "Resource",
    "ResourceHandle",
    "RunContext",
    "boxed",
    "note_origins",
    "origins",
    "while_blocked",
]

R = TypeVar("R", bound="Resource")

while_blocked: ContextVar[Callable[[], None]] = ContextVar(
    "slimlite.while_blocked", default=lambda: None
)
"""Called again and again while a run of this thread waits. It may raise, to end the wait."""

origins: ContextVar[list[bytes] | None] = ContextVar("slimlite.origins", default=None)
"""Collects the files and records that this thread's run has read, for an error to name them."""


def note_origins(*keys: bytes) -> None:
    """Say which files or records the run now works on."""
    if (noted := origins.get()) is not None:
        noted.extend(keys)


class Resource:
    """State that belongs to one Session, and that several threads may use at once.

    Attributes:
        changed: Guards the state. Whoever changes it calls `notify_all`, for `RunContext.wait`.
    """

    def __init__(self) -> None:
        self.changed = threading.Condition()

    def release(self) -> None:
        """Called once, when the Session closes: let go of files, and wake the threads that wait."""
        with self.changed:
            self.changed.notify_all()

    def after_fork(self) -> None:
        """Called in a forked child, which has none of the threads that may have held the lock."""
        self.changed = threading.Condition()


class RunContext(Protocol):
    """One call of `Session.run`, as a kernel sees it. Any thread may use it."""

    def resource(self, key: Definition | str, make: Callable[[], R]) -> R:
        """The Session's resource for an op's definition or a shared name, made on first use."""

    def check(self) -> None:
        """Raise CancelledError if the Session is closed, or DeadlineExceededError if time is up."""

    def wait(self, resource: Resource, ready: Callable[[], object]) -> None:
        """Block until `ready()` is true, or `check` raises. Call it in `with resource.changed`."""

    def call(self, function: object, arguments: Sequence[Array]) -> list[Array]:
        """Run a subgraph that is an attribute of an op. Do not write to the results."""

    def in_background(self) -> RunContext:
        """A context with no deadline, for a thread that goes on after this run has ended."""


def boxed(value: object) -> Array:
    """The value of a scalar `resource` or `variant` tensor. `.item()` takes the object out."""
    box = np.empty((), object)
    box[()] = value
    return box


class ResourceHandle(Op):
    """An op that gives a scalar `resource` tensor: what `create` made, once in each Session.

    Ops with the same `shared_name` give the same resource, unless that name is empty.
    """

    stateful = True
    contextual = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.resource

    def shape(self, *inputs: Spec) -> Sizes:
        return ()

    def create(self, run: RunContext) -> Resource:
        """A new resource, as this op's attributes describe it."""
        raise NotImplementedError

    def compute(self, run: RunContext) -> Array:
        shared_name = getattr(self, "shared_name", "")
        key = f"{self.type}/{shared_name}" if shared_name else self
        return boxed(run.resource(key, lambda: self.create(run)))
