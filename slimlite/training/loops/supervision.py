"""The parts of `tf.train` around a hand-written training loop, for one process with no queues."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from slimlite import protos
from slimlite._members import lacks
from slimlite._paths import local_path
from slimlite.errors import OutOfRangeError, UnimplementedError
from slimlite.graph import (
    Graph,
    GraphKeys,
    Tensor,
    TensorLike,
    get_collection,
    get_default_graph,
    name_scope,
)
from slimlite.ops import array, convert_to_tensor, with_dependencies
from slimlite.ops.stateful.variables import count_up_to
from slimlite.runtime import Session
from slimlite.training import summary
from slimlite.training.evaluation import wait_for_new_checkpoint
from slimlite.training.loops.startup import Checkpoints, Timer, refuse_distribution, start
from slimlite.training.optimizers.train_ops import DEFAULT, or_default
from slimlite.training.summary import events
from slimlite.variables import (
    Saver,
    get_global_step,
    global_variables,
    local_variable,
)
from slimlite.variables.restoring import Path

__all__ = [
    "Coordinator",
    "Supervisor",
    "global_step",
    "limit_epochs",
    "replica_device_setter",
    "start_queue_runners",
]


def __getattr__(name: str) -> protos.Message:
    """`SaverDef`, which programs written for the first release import from here."""
    if name != "SaverDef":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return protos.SaverDef


def replica_device_setter(*args: object, **kwargs: object) -> str:
    """A hint with no effect, for `tf.device`: everything runs in this process."""
    return ""


def global_step(sess: Session, global_step_tensor: Any) -> int:
    """The number of steps taken so far."""
    return int(sess.run(global_step_tensor))


def limit_epochs(
    tensor: TensorLike, num_epochs: int | None = None, name: str | None = None
) -> Tensor:
    """The tensor for `num_epochs` runs, after which it raises OutOfRangeError."""
    if num_epochs is None:
        return convert_to_tensor(tensor)
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be positive, not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = local_variable(array.constant(0, "int64"), name="epochs")
        return with_dependencies([count_up_to(epochs, num_epochs)], tensor, name=scope)


def start_queue_runners(
    sess: Session | None = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """No threads, since a graph without queues has no runners. Many fed programs still call it."""
    if sess.graph.get_collection(collection) if sess else get_collection(collection):
        raise UnimplementedError("slimlite has no queues. Feed batches to placeholders instead.")
    return []


class Coordinator:
    """Lets threads ask each other to stop, and brings the first one's error to `join`."""

    def __init__(self, clean_stop_exception_types: Iterable[type[Exception]] | None = None) -> None:
        given = clean_stop_exception_types
        self._clean = (OutOfRangeError,) if given is None else tuple(given)
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._error: BaseException | None = None
        self._threads: list[threading.Thread] = []
        self.joined = False

    def request_stop(self, ex: Any = None) -> None:
        """Ask all threads to stop, perhaps because of an exception or a `sys.exc_info()`."""
        error = ex[1] if isinstance(ex, tuple) else ex
        with self._lock:
            if not self._stop.is_set() and not isinstance(error, self._clean):
                self._error = error
            self._stop.set()

    def should_stop(self) -> bool:
        """Whether a stop was requested."""
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait for a request to stop, and return whether one came."""
        return self._stop.wait(timeout)

    def clear_stop(self) -> None:
        """Forget the request and its error."""
        with self._lock:
            self._error, self.joined = None, False
            self._stop.clear()

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turn an exception in a `with` block into a request to stop."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        """Have `join` wait for this thread."""
        self._threads.append(thread)

    def raise_requested_exception(self) -> None:
        """Raise the error that the stop was requested with, if any."""
        if self._error is not None:
            raise self._error

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for the threads, but only for the grace period once a stop is requested."""
        waited, self._threads = [*self._threads, *(threads or ())], []
        for thread in waited:
            while thread.is_alive() and not self.should_stop():
                thread.join(0.1)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, waited):
            thread.join(max(0, deadline - time.monotonic()))
        self.joined = True
        self.raise_requested_exception()
        alive = [thread.name for thread in waited if thread.is_alive()]
        if alive and not ignore_live_threads:
            raise RuntimeError(f"Coordinator stopped with threads still running: {alive}.")


class _SupervisedSession(Session):
    """Calls `between_runs` when a run has ended, in place of TensorFlow's timer threads."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph=graph)
        self.between_runs: Callable[[], None] | None = None
        self._busy = threading.Lock()  # Held during the chores, which make runs of their own.

    def run(self, *args: Any, **kwargs: Any) -> Any:
        results = super().run(*args, **kwargs)
        if self.between_runs is not None and self._busy.acquire(blocking=False):
            try:
                self.between_runs()
            finally:
                self._busy.release()
        return results


@lacks("Loop loop", "Start a threading.Thread that runs until coord.should_stop().")
@lacks("ready_for_local_init_op session_manager", "It runs in one process.")
class Supervisor:
    """Gives a Session that is initialized or resumed from `logdir`, and saves it now and then.

    The arguments are those of `slim.learning.train`. `summary_op` is run without feeds, so make it
    None and call `summary_computed` if it needs any. `recovery_wait_secs` and
    `local_init_run_options` are hints with no effect.
    """

    USE_DEFAULT = DEFAULT

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = DEFAULT,
        ready_for_local_init_op: Any = DEFAULT,
        is_chief: bool = True,
        init_op: Any = DEFAULT,
        init_feed_dict: Mapping[Any, Any] | None = None,
        local_init_op: Any = DEFAULT,
        logdir: Path | None = None,
        summary_op: Any = DEFAULT,
        saver: Any = DEFAULT,
        global_step: Any = DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: None = None,
        summary_writer: Any = DEFAULT,
        init_fn: Callable[[Session], Any] | None = None,
        local_init_run_options: object = None,
    ) -> None:
        refuse_distribution(
            is_chief=is_chief,
            session_manager=session_manager,
            ready_for_local_init_op=or_default(ready_for_local_init_op, lambda: None) is not None,
        )
        self.graph, self.is_chief, self.coord = graph or get_default_graph(), True, Coordinator()
        with self.graph.as_default():
            self.saver = or_default(saver, lambda: Saver() if global_variables() else None)
            self.global_step = or_default(global_step, get_global_step)
            self.summary_op = or_default(summary_op, summary.merge_all)
        logdir = local_path(logdir) if logdir else None
        self.save_path = os.path.join(logdir, checkpoint_basename) if logdir else None
        self.summary_writer = or_default(
            summary_writer,
            lambda: summary.FileWriter(logdir, self.graph) if logdir else None,
        )
        self._checkpoints = Checkpoints(
            self.save_path, self.saver, self.global_step, save_model_secs
        )
        self._summary_timer = Timer(save_summaries_secs, due_at_once=True)
        self._starting = init_op, init_feed_dict, init_fn, local_init_op, ready_op
        self._grace, self.ready_op = stop_grace_secs, or_default(ready_op, lambda: None)
        self.init_op, self.init_feed_dict = or_default(init_op, lambda: None), init_feed_dict
        self.save_model_secs, self.save_summaries_secs = save_model_secs, save_summaries_secs
        self.ShouldStop, self.RequestStop = self.coord.should_stop, self.coord.request_stop
        self.StopOnException, self.WaitForStop = (
            self.coord.stop_on_exception,
            self.coord.wait_for_stop,
        )
        self.should_stop, self.request_stop = self.coord.should_stop, self.coord.request_stop
        self.stop_on_exception = self.coord.stop_on_exception
        self.wait_for_stop = self.coord.wait_for_stop

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: object = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """A ready Session. Without `start_standard_services`, it neither saves nor summarizes.

        With `wait_for_checkpoint`, it waits `max_wait_secs` for one before it initializes.
        """
        refuse_distribution(master=master)
        self.coord.clear_stop()
        if wait_for_checkpoint and self.save_path:
            wait_for_new_checkpoint(os.path.dirname(self.save_path), timeout=max_wait_secs)
        session = _SupervisedSession(self.graph)
        start(session, self._checkpoints, *self._starting)
        if isinstance(self.summary_writer, summary.FileWriter):
            self.summary_writer.reopen()  # An earlier session's end closed it.
        if start_standard_services:
            self.start_standard_services(session)
        return session

    def start_standard_services(self, sess: Session) -> None:
        """From now on, save and summarize after those runs of `sess` at which it is due."""
        if not isinstance(sess, _SupervisedSession):
            raise TypeError("sess must be a Session that this Supervisor prepared.")
        if self.summary_writer is not None and self.global_step is not None:
            events.mark_start(self.summary_writer, global_step(sess, self.global_step) + 1)
        sess.between_runs = lambda: self._serve(sess)

    def _serve(self, session: Session) -> None:
        if self._checkpoints.timer.due():
            self._checkpoints.save(session)
        if self._summary_timer.due() and None not in (self.summary_op, self.summary_writer):
            self._summary_timer.restart()
            self.summary_computed(session, session.run(self.summary_op))

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: object = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """A ready Session for a `with` block, which an OutOfRangeError ends quietly."""
        session = self.prepare_or_wait_for_session(
            master, start_standard_services=start_standard_services
        )
        with contextlib.closing(session):
            with self.coord.stop_on_exception():
                yield session
            self.stop(close_summary_writer=close_summary_writer)

    def start_queue_runners(
        self, sess: Session, queue_runners: Iterable[Any] | None = None
    ) -> list[threading.Thread]:
        """See the function of that name."""
        if queue_runners:
            raise UnimplementedError("slimlite has no queues, so queue_runners must be empty.")
        return start_queue_runners(sess)

    def summary_computed(self, sess: Session, summary: Any, global_step: int | None = None) -> None:
        """Write a summary's value, by default at the current global step."""
        if self.summary_writer is None:
            raise RuntimeError("Writing a summary requires a summary writer: give a logdir.")
        if global_step is None and self.global_step is not None:
            global_step = sess.run(self.global_step)
        self.summary_writer.add_summary(summary, global_step)

    def stop(
        self,
        threads: Iterable[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Request a stop, and wait for the threads."""
        self.coord.request_stop()
        if close_summary_writer and self.summary_writer is not None:
            self.summary_writer.close()
        self.coord.join(threads, self._grace, ignore_live_threads)

    PrepareSession, StartStandardServices = prepare_or_wait_for_session, start_standard_services
    StartQueueRunners, SummaryComputed, Stop = start_queue_runners, summary_computed, stop
