"""`slim.queues`."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from slimlite.data.queueing.runners import running
from slimlite.runtime import Session

__all__ = ["NestedQueueRunnerError", "QueueRunners"]

_entered: set[Session] = set()


class NestedQueueRunnerError(Exception):
    """`QueueRunners` was entered twice for one Session."""


@contextlib.contextmanager
def QueueRunners(session: Session) -> Iterator[list[threading.Thread]]:
    """Fill the graph's queues during a `with` block. They are closed at its end."""
    if session in _entered:
        raise NestedQueueRunnerError("QueueRunners cannot be nested.")
    _entered.add(session)
    try:
        with running(session) as threads:
            yield threads
    finally:
        _entered.remove(session)
