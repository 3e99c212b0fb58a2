"""What a queue is within one Session: its elements, and the threads that wait for it."""

from __future__ import annotations

import collections
import contextlib
import copy
import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from slimlite._types import Array
from slimlite.errors import CancelledError, FailedPreconditionError, OpError, OutOfRangeError
from slimlite.graph import DType
from slimlite.graph.sizes import Sizes
from slimlite.ops.stateful.resources import Resource, RunContext

__all__ = ["Element", "PriorityState", "QueueState", "ShuffleState"]

# Another thread may be just about to start the runners.
_SECONDS_TO_START = 1.0
# A full queue of this capacity wakes those who fill it only once it has room for several.
_LARGE = 16


Ticket = Callable[[], bool]
"""A waiting call's place in line. It says whether waking the call would be worth it."""


class Element(NamedTuple):
    """An array for each component, and the files or records that they were made from."""

    values: Sequence[Array]
    origins: Sequence[bytes] = ()


class Description(Protocol):
    """The op that made a queue."""

    component_types: tuple[DType, ...]
    shapes: tuple[Sizes, ...]
    capacity: int
    has_runner: bool
    pads: bool

    @property
    def type(self) -> str: ...


class QueueState(Resource):
    """A first-in, first-out queue. Calls that wait are served in turn, each one whole.

    Attributes:
        closed: It takes no more elements, apart from those of calls that were waiting already.
        error: What ended its input early. Whoever finds it empty gets this error.
        threads: Those of its queue runners.
    """

    def __init__(self, description: Description) -> None:
        super().__init__()
        self.description = description
        self.closed = False
        self.error: OpError | None = None
        self.threads: list[threading.Thread] = []
        self._capacity = math.inf if description.capacity < 0 else description.capacity
        self._slack = description.capacity // 4 * (description.capacity >= _LARGE)
        self._cancelled = False
        self._elements: collections.deque[Element] = collections.deque()
        self._putting: list[Ticket] = []
        self._taking: list[Ticket] = []
        self._last_put = 0.0

    def __len__(self) -> int:
        return len(self._elements)

    def _add(self, element: Element) -> None:
        self._elements.append(element)

    def _remove(self) -> Element:
        return self._elements.popleft()

    def _give_back(self, elements: Sequence[Element]) -> None:
        self._elements.extendleft(reversed(elements))

    def _available(self) -> int:
        return len(self)

    @contextlib.contextmanager
    def _in_line(self, line: list[Ticket], ticket: Ticket) -> Iterator[None]:
        with self.changed:
            try:
                line.append(ticket)
                yield
            finally:
                line.remove(ticket)
                self._wake()

    def _wake(self) -> None:
        """Waking a thread for each element would cost as much as decoding a small picture."""
        if any(line and line[0]() for line in (self._putting, self._taking)):
            self.changed.notify_all()

    def put(self, run: RunContext, elements: Iterable[Element]) -> None:
        """Add elements, waiting for room. Raises CancelledError if the queue is closed."""

        def ticket() -> bool:
            return self._capacity - len(self) > (0 if self._taking else self._slack)

        def ready() -> bool:
            return self._cancelled or (self._putting[0] is ticket and len(self) < self._capacity)

        with self._in_line(self._putting, ticket):
            refused = self.closed
            for element in () if refused else elements:
                if not ready():
                    self._wake()
                    run.wait(self, ready)
                if refused := self._cancelled:
                    break
                self._add(element)
                self._last_put = time.monotonic()
        if refused:
            raise CancelledError(f"{self._kind} is closed.")

    def take(self, run: RunContext, count: int, or_fewer: bool = False) -> list[Element]:
        """Remove `count` elements, waiting for them. If that fails, none is lost.

        Raises:
            OutOfRangeError: If the queue is closed with too few; with `or_fewer`, with none.
        """
        taken: list[Element] = []

        def ticket() -> bool:
            enough = self._available() >= count - len(taken)
            return enough or len(self) >= self._capacity or self._ended()

        def ready() -> bool:
            return self._taking[0] is ticket and (self._available() > 0 or self._ended())

        with self._in_line(self._taking, ticket):
            try:
                while len(taken) < count:
                    if not ready():
                        self._wake()
                        run.wait(self, self._unless_deserted(ready))
                    if len(self):
                        taken.append(self._remove())
                    elif or_fewer and taken:
                        break
                    else:
                        raise self._end(count, len(taken))
            except BaseException:
                self._give_back(taken)
                raise
        return taken

    def _ended(self) -> bool:
        return self._cancelled or (self.closed and not self._putting)

    def _unless_deserted(self, ready: Callable[[], bool]) -> Callable[[], bool]:
        """`ready`, but raising if the wait is for queue runners that nobody has started."""
        if not self.description.has_runner or self._started():
            return ready
        began = time.monotonic()

        def checked() -> bool:
            if ready():
                return True
            idle = time.monotonic() - max(began, self._last_put)
            if idle > _SECONDS_TO_START and not self._started():
                raise FailedPreconditionError(
                    "The queue is empty, and the threads that fill it were never started in this "
                    "Session. Call tf.train.start_queue_runners(session) after building the whole "
                    "input pipeline and initializing the variables."
                )
            return False

        return checked

    def _started(self) -> bool:
        return any(thread.ident is not None for thread in self.threads)

    def _end(self, count: int, left: int) -> OpError:
        if self.error is not None:
            error = copy.copy(self.error)  # Each thread that raises it gives it a traceback.
            error.op = self.error.op
            return error
        return OutOfRangeError(
            f"{self._kind} is closed and has insufficient elements (requested {count}, current "
            f"size {left}): its input has ended."
        )

    @property
    def _kind(self) -> str:
        return self.description.type.removesuffix("V2")

    def close(self, cancel: bool = False, error: OpError | None = None) -> None:
        """Take no more elements. With `cancel`, not even from calls that are waiting."""
        with self.changed:
            if not self.closed:
                self.error = error
            self.closed = True
            self._cancelled |= cancel
            self.changed.notify_all()

    def after_fork(self) -> None:
        super().after_fork()
        self.threads, self._putting, self._taking = [], [], []


class ShuffleState(QueueState):
    """A queue that gives a random element, and keeps `least` of them until it is closed."""

    def __init__(self, description: Description, least: int, seeds: Sequence[int] | None) -> None:
        super().__init__(description)
        self._least, self._random = least, np.random.default_rng(seeds)
        self._slack = min(self._slack, (description.capacity - least) // 2)
        self._pool: list[Element] = []

    def __len__(self) -> int:
        return len(self._pool)

    def _add(self, element: Element) -> None:
        self._pool.append(element)

    def _remove(self) -> Element:
        pool = self._pool
        chosen = int(self._random.random() * len(pool))
        pool[chosen], pool[-1] = pool[-1], pool[chosen]
        return pool.pop()

    def _give_back(self, elements: Sequence[Element]) -> None:
        self._pool.extend(elements)

    def _available(self) -> int:
        return len(self) - (0 if self._ended() else self._least)


class PriorityState(QueueState):
    """A queue that gives the element whose first component is lowest."""

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._heap: list[tuple[int, int, Element]] = []
        self._arrivals = itertools.count()

    def __len__(self) -> int:
        return len(self._heap)

    def _add(self, element: Element) -> None:
        heapq.heappush(self._heap, (int(element.values[0]), next(self._arrivals), element))

    def _remove(self) -> Element:
        return heapq.heappop(self._heap)[-1]

    def _give_back(self, elements: Sequence[Element]) -> None:
        for element in elements:
            self._add(element)
