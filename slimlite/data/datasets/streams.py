"""What a dataset is while it runs: a stream of elements, and the threads that read ahead in one.

An error is an item of a stream like any element. So it reaches the consumer in its turn, and the
generators that it passes through live on, as `ignore_errors` and the next `get_next` need.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.errors import CancelledError, OpError
from slimlite.ops.stateful.resources import Resource, RunContext

__all__ = [
    "INFINITE",
    "UNKNOWN",
    "Ahead",
    "Element",
    "Item",
    "Pass",
    "Recipe",
    "Stream",
    "raised",
    "source_of",
]

INFINITE, UNKNOWN = -1, -2

_IDLE_SECONDS = 1.0  # A thread with nothing to do ends, and another starts when there is work.
_JOIN_SECONDS = 2.0  # A user's function may never return.


class Element(NamedTuple):
    """The arrays of an element, and the file and place of each record that it was made from."""

    arrays: Sequence[Array]
    origins: tuple[tuple[str, str, int], ...] = ()


Item: TypeAlias = Element | OpError
Stream: TypeAlias = Iterator[Item]


def raised(item: Item) -> Element:
    """An item that is an element. One that is an error is raised."""
    if isinstance(item, OpError):
        raise item
    return item


def source_of(element: Element) -> str:
    """Where an element was read, as words to end a sentence with; or "" if that is not known."""
    if len(element.origins) == 1:
        path, unit, place = element.origins[0]
        return f" from {path}, at {unit} {place}"
    paths = list(dict.fromkeys(path for path, _, _ in element.origins))
    return f" from {', '.join(paths[:4])}{' and others' * (len(paths) > 4)}" if paths else ""


class Recipe(NamedTuple):
    """The value of a dataset's tensor.

    Attributes:
        open: Starts a stream of its items. No work is done until the first is asked for.
        length: How many it has, or INFINITE or UNKNOWN.
    """

    open: Callable[[Pass], Stream]
    length: int = UNKNOWN


class Pass:
    """One reading of a dataset, from an iterator's initializer to the next, or to its end."""

    def __init__(self, run: RunContext) -> None:
        self.run, self.stopped = run.in_background(), False
        self._buffers: weakref.WeakSet[_Buffer] = weakref.WeakSet()
        self._lock = threading.RLock()  # The collector may close the Session from any line.

    def check(self) -> None:
        """Raise CancelledError if the pass has been stopped, or the Session closed."""
        self.run.check()
        if self.stopped:
            raise CancelledError("The iterator has been initialized again.")

    def checked(self, stream: Stream) -> Stream:
        """A source that may be endless, which a reader that gives nothing for long must leave."""
        for item in stream:
            self.check()
            yield item

    def apply(self, function: object, element: Element, *before: Array) -> Item:
        """A function's results for an element, or its error, which says where that was read."""
        self.check()
        try:
            return Element(self.run.call(function, [*before, *element.arrays]), element.origins)
        except OpError as error:
            self.check()
            if source := source_of(element):
                error.message += f"\nThe element was read{source}."
                error.args = (error.message,)
            return error

    def add(self, buffer: _Buffer) -> None:
        """Take note of a buffer, to stop it along with the pass."""
        with self._lock:
            self._buffers.add(buffer)

    def stop(self) -> None:
        """Wake all that wait, and let the threads finish what they are computing."""
        self.stopped, threads = True, []
        with self._lock:
            buffers = list(self._buffers)
        for buffer in buffers:
            with buffer.changed:
                buffer.changed.notify_all()
                threads += buffer.threads
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in threads:
            if thread is not threading.current_thread():
                thread.join(max(deadline - time.monotonic(), 0))


class _Buffer(Resource):
    """The items that threads have begun on, in order. A slot is a list, empty until it is done."""

    def __init__(
        self, owner: Pass, stream: Stream, depth: int, work: Callable[[Item], Item | None]
    ):
        super().__init__()
        self.owner, self.stream, self.depth, self.work = owner, stream, depth, work
        self.slots: deque[list[Any]] = deque()
        self.threads: list[threading.Thread] = []
        self.working = self.waiting = self.idle = 0
        self.pulling = self.ended = False
        owner.add(self)

    def _over(self) -> bool:
        return self.ended or self.owner.stopped

    def _has_room(self) -> bool:
        return not self.pulling and len(self.slots) < max(self.depth, self.waiting)

    def hire(self, most: int) -> None:
        """Have so many threads at work. Call it in `with changed`."""
        while self.working < most and not self._over():
            thread = threading.Thread(target=self._fill, name="slimlite-dataset", daemon=True)
            thread.start()
            self.threads = [*filter(threading.Thread.is_alive, self.threads), thread]
            self.working += 1
        self._wake_idle()

    def _wake_idle(self) -> None:
        """Waking a thread in vain costs as much as several ops."""
        if self.idle and (self._over() or self._has_room()):
            self.changed.notify_all()

    def _claim(self) -> list[Any] | None:
        with self.changed:
            self.idle += 1
            ready = self.changed.wait_for(lambda: self._over() or self._has_room(), _IDLE_SECONDS)
            self.idle -= 1
            if not ready or self._over():
                self.working -= 1
                return None
            self.pulling = True
            self.slots.append([])
            return self.slots[-1]

    def _fill(self) -> None:
        while (slot := self._claim()) is not None:
            result: Any
            try:
                with np.errstate(all="ignore"):
                    result = next(self.stream, None)
                    with self.changed:
                        self.pulling, self.ended = False, self.ended or result is None
                        self._wake_idle()
                    result = None if result is None else self.work(result)
            except BaseException as error:
                result = [error]  # Unlike an error that is an item, this has ended the stream.
            with self.changed:
                self.ended |= not isinstance(result, Element | OpError)
                slot.append(result)
                if self.ended or slot is self.slots[0]:
                    self.changed.notify_all()
            del slot, result


class Ahead(Iterator[Item]):
    """A stream that is read in other threads, so that waiting for it can always be cut short.

    Args:
        owner: The pass that it belongs to.
        stream: The items.
        depth: How many to have ready. With 0, none is read until it is asked for.
        work: Applied to each item, in parallel. It returns None to end the stream.
        threads: How many threads do that.
    """

    def __init__(
        self,
        owner: Pass,
        stream: Stream,
        depth: int,
        work: Callable[[Item], Item | None] = lambda item: item,
        threads: int = 1,
    ) -> None:
        self._buffer, self._threads = _Buffer(owner, stream, depth, work), threads

    def start(self) -> Ahead:
        """Begin before the first item is asked for."""
        with self._buffer.changed:
            self._buffer.hire(self._threads)
        return self

    def take(self, run: RunContext) -> Item | None:
        """The next item, or None at the end. If the run gives up, the item waits for another."""
        buffer = self._buffer
        slots, owner = buffer.slots, buffer.owner
        with buffer.changed:
            if not (slots and slots[0]):
                buffer.waiting += 1
                try:
                    buffer.hire(self._threads)
                    run.wait(buffer, lambda: owner.stopped or (slots and slots[0]))
                finally:
                    buffer.waiting -= 1
            owner.check()
            (result,) = slots[0]
            if isinstance(result, list):
                raise result[0]
            if result is not None:
                slots.popleft()
                if buffer.depth or buffer.waiting:
                    buffer.hire(self._threads)
                if buffer.waiting:  # Another consumer's item may be ready.
                    buffer.changed.notify_all()
        item: Item | None = result
        return item

    def __next__(self) -> Item:
        item = self.take(self._buffer.owner.run)
        if item is None:
            raise StopIteration
        return item

    def __del__(self) -> None:
        self._buffer.ended = True  # Its threads know only the buffer, so they do not keep this.
