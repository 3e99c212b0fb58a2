"""Collecting the commands that the C kernels return, for a tape to repeat."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

__all__ = ["note", "recording"]

_recorded: ContextVar[list[object] | None] = ContextVar("slimlite.commands", default=None)


def note(command: object) -> None:
    """Keep a command that has just run, if this thread is recording."""
    if (commands := _recorded.get()) is not None:
        commands.append(command)


@contextmanager
def recording() -> Iterator[list[object]]:
    """As `Backend.recording`."""
    commands: list[object] = []
    token = _recorded.set(commands)
    try:
        yield commands
    finally:
        _recorded.reset(token)
