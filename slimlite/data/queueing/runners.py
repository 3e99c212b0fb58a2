"""Queue runners: the threads that keep queues filled."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from slimlite import errors, protos
from slimlite.data.queueing.coordination import Coordinator
from slimlite.errors import CancelledError, OpError, OutOfRangeError, UnknownError
from slimlite.graph import GraphKeys, Operation, Tensor, get_default_graph, graph_of
from slimlite.ops import array, math, summaries
from slimlite.ops.stateful.queue_state import QueueState
from slimlite.ops.stateful.queues import QueueHandle
from slimlite.ops.stateful.resources import origins
from slimlite.runtime import Session, get_default_session, session_for

__all__ = [
    "QueueRunner",
    "add_queue_runner",
    "keep_filled",
    "running",
    "start_queue_runners",
    "summarize_fullness",
]

_log = logging.getLogger("slimlite")

# A runner waits for as long as its queue is full, whatever limit the Session sets on a run.
_NO_TIMEOUT = SimpleNamespace(timeout_in_ms=-1)
_MOST_ORIGINS = 4


class QueueRunner:
    """Some ops that fill a queue, each of which a thread runs over and over.

    When all of them have raised one of `queue_closed_exception_types`, by default OutOfRangeError,
    it runs `close_op`. Any other error closes the queue at once, and reaches the run that finds it
    empty. `cancel_op` is run when the coordinator stops.

    Attributes:
        exceptions_raised: The errors of the latest threads, if they had no coordinator.
    """

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: tuple[type[OpError], ...] | None = None,
        queue_runner_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        closing = queue_closed_exception_types
        if queue_runner_def is not None:
            if queue is not None or enqueue_ops:
                raise ValueError("Give either queue_runner_def or a queue, and not both.")
            queue, enqueue_ops, close_op, cancel_op, closing = _read(queue_runner_def, import_scope)
        if queue is None or not isinstance(enqueue_ops, list | tuple) or not enqueue_ops:
            raise ValueError("A QueueRunner needs a queue and a list of enqueue_ops.")
        closing = (OutOfRangeError,) if closing is None else closing
        if not (
            isinstance(closing, tuple) and closing and all(issubclass(x, OpError) for x in closing)
        ):
            raise TypeError(
                f"queue_closed_exception_types must be a tuple of OpError types, not {closing!r}."
            )
        self.queue, self.enqueue_ops = queue, enqueue_ops
        self.close_op = queue.close() if close_op is None else close_op
        self.cancel_op = queue.close(True) if cancel_op is None else cancel_op
        self.queue_closed_exception_types = closing
        self.exceptions_raised: list[Exception] = []
        self._lock = threading.Lock()
        self._runs_per_session: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._handle: Tensor = queue.outputs[0] if isinstance(queue, Operation) else queue.queue_ref
        maker = self._handle.op.definition
        if (
            isinstance(maker, QueueHandle)
            and type(self).create_threads is QueueRunner.create_threads
        ):
            maker.has_runner = True

    @property
    def name(self) -> str:
        """The name of its queue."""
        return str(self.queue.name)

    def create_threads(
        self, sess: Any, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """A thread for each of `enqueue_ops`, or none if this Session has them running already."""
        state = _run(sess, self._handle)
        with self._lock:
            if self._runs_per_session.get(sess):
                return []
            self._runs_per_session[sess] = len(self.enqueue_ops)
            self.exceptions_raised = []
        threads = [
            threading.Thread(
                target=self._run,
                args=(sess, op, coord),
                name=f"QueueRunnerThread-{self.name}-{getattr(op, 'name', place)}",
                daemon=daemon,
            )
            for place, op in enumerate(self.enqueue_ops)
        ]
        state.threads = [*filter(threading.Thread.is_alive, state.threads), *threads]
        if coord is not None:
            coord.on_stop(lambda cause: self._cancel(sess, state, cause))
        for thread in threads:
            if coord is not None:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads

    def _run(self, sess: Any, enqueue_op: Any, coord: Coordinator | None = None) -> None:
        read: list[bytes] = []
        origins.set(read)
        state, ended = None, False
        try:
            state = _run(sess, self._handle)
            while coord is None or not coord.should_stop():
                read.clear()
                _run(sess, enqueue_op)
        except self.queue_closed_exception_types:
            ended = True
        except Exception as error:
            unwanted = isinstance(error, CancelledError) and state is not None and state.closed
            if not unwanted and not _is_closed(sess):
                self._fail(state, _explained(error, read), coord)
        finally:
            with self._lock:
                self._runs_per_session[sess] -= 1
                is_last = not self._runs_per_session[sess]
            if is_last and ended:
                _run_unless_closed(sess, self.close_op)

    def _fail(self, state: QueueState | None, error: OpError, coord: Coordinator | None) -> None:
        if coord is not None:
            coord.request_stop(error)
        else:
            self.exceptions_raised.append(error)
            _log.error("The input of %s failed: %s", self.name, error)
        if state is not None:
            state.close(True, error)

    def _cancel(self, sess: Any, state: QueueState, cause: BaseException | None) -> None:
        if isinstance(cause, OpError) and getattr(cause, "from_runner", False):
            state.close(True, cause)
        _run_unless_closed(sess, self.cancel_op)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """Its `QueueRunnerDef`, or None if its queue is not within `export_scope`."""
        prefix = f"{export_scope.rstrip('/')}/" if export_scope else ""
        if not self.name.startswith(prefix):
            return None
        return protos.QueueRunnerDef(
            queue_name=self.name.removeprefix(prefix),
            enqueue_op_name=[op.name.removeprefix(prefix) for op in self.enqueue_ops],
            close_op_name=self.close_op.name.removeprefix(prefix),
            cancel_op_name=self.cancel_op.name.removeprefix(prefix),
            queue_closed_exception_types=[x.error_code for x in self.queue_closed_exception_types],
        )

    @staticmethod
    def from_proto(queue_runner_def: Any, import_scope: str | None = None) -> QueueRunner:
        """The runner that a `QueueRunnerDef` describes, whose ops are in the default graph."""
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


def _read(message: Any, scope: str | None) -> tuple[Any, ...]:
    def element(name: str) -> Tensor | Operation:
        return get_default_graph().as_graph_element(
            f"{scope.rstrip('/')}/{name}" if scope else name
        )

    kinds = {x.error_code: x for x in OpError.__subclasses__() if x.__module__ == errors.__name__}
    return (
        element(message.queue_name),
        list(map(element, message.enqueue_op_name)),
        element(message.close_op_name),
        element(message.cancel_op_name),
        tuple(kinds.get(code, UnknownError) for code in message.queue_closed_exception_types)
        or None,
    )


def _run(sess: Any, fetch: Any) -> Any:
    """Run with no part in what a loop's Session does around each step, such as feeding it."""
    if isinstance(sess, Session):
        return Session.run(sess, fetch, options=_NO_TIMEOUT)
    return sess.run(fetch)


def _is_closed(sess: Any) -> bool:
    return bool(getattr(sess, "_closed", False))


def _run_unless_closed(sess: Any, fetch: Any) -> None:
    try:
        _run(sess, fetch)
    except (OpError, RuntimeError):
        if not _is_closed(sess):
            raise


def _explained(error: Exception, read: Sequence[bytes]) -> OpError:
    """The error as it is passed down the pipeline, with the records that were being handled."""
    if not isinstance(error, OpError):
        cause, error = error, UnknownError(f"A queue runner raised {error!r}")
        error.__cause__ = cause
    if read and not hasattr(error, "from_runner"):
        names = ", ".join(map(os.fsdecode, read[-_MOST_ORIGINS:]))
        error.message += f"\nThe input was {names}."
        error.args = (error.message,)
    vars(error)["from_runner"] = True
    return error


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Have `start_queue_runners` start this one."""
    graph_of([getattr(qr, "close_op", None)]).add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Start filling all of a graph's queues, and return the threads that do.

    They end with their input, when `coord` stops, or when the Session closes. Without `sess`, it
    uses the default Session, or else that of `slim.run`.
    """
    sess = sess or get_default_session() or session_for(get_default_graph())
    if not (hasattr(sess, "run") and hasattr(sess, "graph")):
        raise TypeError(f"sess must be a Session, not {sess!r}. Write coord=... for a Coordinator.")
    if hasattr(sess, "run_step_fn"):
        return []  # A monitored session has started them.
    with sess.graph.as_default():
        return [
            thread
            for runner in sess.graph.get_collection(collection)
            for thread in runner.create_threads(sess, coord=coord, daemon=daemon, start=start)
        ]


@contextlib.contextmanager
def running(session: Session, ignore_live_threads: bool = True) -> Iterator[list[threading.Thread]]:
    """Fill the queues during a `with` block. Its end raises an error of theirs that no run met."""
    coord = Coordinator()
    try:
        yield start_queue_runners(session, coord)
    finally:
        coord.request_stop()
    coord.join(ignore_live_threads=ignore_live_threads)


def keep_filled(queue: Any, enqueue_ops: Iterable[Any], cancel_op: Any = None) -> None:
    """Add a runner for a queue."""
    add_queue_runner(QueueRunner(queue, list(enqueue_ops), cancel_op=cancel_op))


def summarize_fullness(queue: Any, capacity: int, name: str | None = None, least: int = 0) -> None:
    """Add a summary of how full a queue is, above the `least` elements that it keeps."""
    spare = array.cast(queue.size(), "float32")
    if least:
        spare = math.maximum(spare - least, 0.0)
    summaries.scalar(name or f"fraction_of_{capacity}_full", spare * (1.0 / (capacity - least)))
