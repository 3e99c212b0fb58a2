"""What `with` blocks have put in force, for each thread or asyncio task."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

__all__ = ["Stack"]

T = TypeVar("T")


class Stack(Generic[T]):
    """A stack whose blocks may end in any order, and never bring back one that has ended.

    Some programs enter a scope by hand and leave the garbage collector to end it, much later.

    Args:
        nested: Whether the end of a block also ends those that began within it.
    """

    def __init__(self, name: str, nested: bool) -> None:
        # Each value is in a list of its own, whose identity is that of its block.
        self._entries: ContextVar[tuple[list[T], ...]] = ContextVar(name, default=())
        self._nested = nested

    def top(self) -> T | None:
        """The innermost value, if there is one."""
        entries = self._entries.get()
        return entries[-1][0] if entries else None

    @contextmanager
    def pushed(self, value: T) -> Iterator[T]:
        """Make `value` the innermost for the length of a `with` block."""
        own = [value]
        self._entries.set((*self._entries.get(), own))
        try:
            yield value
        finally:
            entries = self._entries.get()
            for place in reversed(range(len(entries))):
                if entries[place] is own:
                    later = () if self._nested else entries[place + 1 :]
                    self._entries.set(entries[:place] + later)
                    break
