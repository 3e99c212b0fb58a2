"""What a Session remembers between runs: variable values, random generators and other resources."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, MutableMapping
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from slimlite._types import Array
from slimlite.errors import CancelledError, FailedPreconditionError
from slimlite.graph import Definition, Operation
from slimlite.ops.stateful.resources import Resource

__all__ = ["Cell", "Derived", "Generator", "Store"]

R = TypeVar("R", bound=Resource)


class Derived(Protocol):
    """Something computed from variables, such as packed weights."""

    def drop(self) -> None:
        """Let go of it, because one of those variables has a new value."""


class Cell(Resource):
    """One variable's value. The array is read-only and is replaced whole.

    So a run that took it earlier still sees the old value, and identity tells whether it changed.
    """

    def __init__(self, op: Operation, on_first_write: Callable[[Operation], None] | None) -> None:
        super().__init__()
        self.op = op
        self.shape = op.outputs[0].sizes
        self.dtype = op.outputs[0].dtype.numpy
        self.value: Array | None = None
        self.invented = False  # The value came from an initializer that nobody asked to run.
        self._derived: weakref.WeakSet[Derived] | None = None
        self._on_first_write = on_first_write

    def read(self) -> Array:
        """The value now."""
        value = self.value
        if value is None:
            raise FailedPreconditionError(
                f"Attempting to use uninitialized value {self.op.name}, built at {self.op.site}. "
                "Restore a checkpoint into this Session, or run global_variables_initializer() "
                "(local_variables_initializer() for metrics) in it first.",
                op=self.op,
            )
        return value

    def write(self, value: Array) -> Array:
        """Keep `value`, to which nothing else may write, and return it."""
        value = np.asarray(value, self.dtype)
        value.flags.writeable = False
        with self.changed:
            first = self.value is None
            self.clear(value)
        if first and self._on_first_write:
            self._on_first_write(self.op)
        return value

    def update(self, change: Callable[[Array], Any]) -> Array:
        """Write the new array `change(read())`, with no other thread's update in between."""
        with self.changed:
            return self.write(change(self.read()))

    def clear(self, value: Array | None = None) -> None:
        """Replace the value, by default with none, and drop all that was derived from it."""
        with self.changed:
            stale, self._derived = self._derived, None
            self.value, self.invented = value, False
        for each in stale or ():
            each.drop()

    def watch(self, derived: Derived) -> None:
        """Have `derived` dropped when the value next changes."""
        with self.changed:
            if self._derived is None:
                self._derived = weakref.WeakSet()
            self._derived.add(derived)


class Generator(Resource):
    """A stream of random numbers. In a forked child, one with no seeds starts afresh."""

    def __init__(self, seeds: tuple[int, ...] | None) -> None:
        super().__init__()
        self._seeded = seeds is not None
        self.numpy = np.random.default_rng(seeds)

    def after_fork(self) -> None:
        super().after_fork()
        # A seeded one is replaced too, since NumPy holds a lock of its own while it draws.
        inherited, self.numpy = self.numpy, np.random.default_rng()
        if self._seeded:
            self.numpy.bit_generator.state = inherited.bit_generator.state


class Store:
    """The resources of one Session.

    Attributes:
        packed: Prepared kernels by what they were made from, so that plans can share them.
    """

    def __init__(self, on_first_write: Callable[[Operation], None] | None) -> None:
        self.closed = False
        self.packed: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
        self._named: dict[str, Resource] = {}
        self._owned: weakref.WeakKeyDictionary[object, Resource] = weakref.WeakKeyDictionary()
        self._on_first_write = on_first_write
        self._lock = threading.RLock()
        _stores.add(self)

    def resource(self, key: Operation | Definition | str, make: Callable[[], R]) -> R:
        """The resource of a name, or of an op or a definition for as long as that lives."""
        table: MutableMapping[Any, Resource] = self._named if isinstance(key, str) else self._owned
        found = table.get(key)
        if found is None:
            with self._lock:
                if self.closed:
                    raise CancelledError("Session has been closed.")
                if (found := table.get(key)) is None:
                    found = table[key] = make()
        return cast(R, found)

    def cell(self, op: Operation) -> Cell:
        """The cell of a variable's op."""
        return self.resource(op, lambda: Cell(op, self._on_first_write))

    def existing_cell(self, op: Operation) -> Cell | None:
        """The cell of a variable's op, if a run has used it."""
        return cast("Cell | None", self._owned.get(op))

    def generator(self, op: Operation, seeds: tuple[int, ...] | None) -> Generator:
        """The generator of a random op. A seeded op has its own, which goes on from run to run."""
        return self.resource("unseeded" if seeds is None else op, lambda: Generator(seeds))

    def close(self) -> None:
        """Release every resource."""
        with self._lock:
            self.closed = True
            resources = self._resources()
            self._named.clear()
            self._owned.clear()
        for each in resources:
            each.release()

    def after_fork(self) -> None:
        """Replace the locks, which threads that a forked child lacks may have been holding."""
        self._lock = threading.RLock()
        for each in self._resources():
            each.after_fork()

    def _resources(self) -> list[Resource]:
        return [*self._named.values(), *self._owned.values()]


_stores: weakref.WeakSet[Store] = weakref.WeakSet()


def _after_fork() -> None:
    for store in _stores:
        store.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
