"""What a Session remembers between runs: variable values and random generators."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from slimlite._types import Array
from slimlite.errors import FailedPreconditionError
from slimlite.graph import Operation

__all__ = ["Cell", "Derived", "Store"]


class Derived(Protocol):
    """Something computed from variables, such as packed weights."""

    def drop(self) -> None:
        """Let go of it, because one of those variables has a new value."""


class Cell:
    """One variable's value. The array is read-only and is replaced whole.

    So a run that took it earlier still sees the old value, and identity tells whether it changed.
    """

    def __init__(self, op: Operation, on_first_write: Callable[[Operation], None] | None) -> None:
        self.op = op
        self.shape = op.outputs[0].sizes
        self.dtype = op.outputs[0].dtype.numpy
        self.value: Array | None = None
        self.invented = False  # The value came from an initializer that nobody asked to run.
        self._derived: weakref.WeakSet[Derived] | None = None
        self._on_first_write = on_first_write
        self._lock = threading.RLock()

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
        with self._lock:
            first = self.value is None
            self.clear(value)
        if first and self._on_first_write:
            self._on_first_write(self.op)
        return value

    def update(self, change: Callable[[Array], Any]) -> Array:
        """Write the new array `change(read())`, with no other thread's update in between."""
        with self._lock:
            return self.write(change(self.read()))

    def clear(self, value: Array | None = None) -> None:
        """Replace the value, by default with none, and drop all that was derived from it."""
        with self._lock:
            stale, self._derived = self._derived, None
            self.value, self.invented = value, False
        for each in stale or ():
            each.drop()

    def watch(self, derived: Derived) -> None:
        """Have `derived` dropped when the value next changes."""
        with self._lock:
            if self._derived is None:
                self._derived = weakref.WeakSet()
            self._derived.add(derived)


class Store:
    """The state of one Session."""

    def __init__(self, on_first_write: Callable[[Operation], None] | None) -> None:
        self.cells: dict[Operation, Cell] = {}
        self.packed: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
        """Prepared kernels by what they were made from, so that plans can share them."""
        self._generators: weakref.WeakKeyDictionary[Operation, Any] = weakref.WeakKeyDictionary()
        self._unseeded: Any = None
        self._on_first_write = on_first_write

    def cell(self, op: Operation) -> Cell:
        """The cell of a variable's op."""
        return self.cells.get(op) or self.cells.setdefault(op, Cell(op, self._on_first_write))

    def generator(self, op: Operation, seeds: tuple[int, ...] | None) -> Any:
        """The generator of a random op. A seeded op has its own, which goes on from run to run."""
        if seeds is not None:
            return self._generators.setdefault(op, np.random.default_rng(seeds))
        if self._unseeded is None:
            self._unseeded = np.random.default_rng()
        return self._unseeded
