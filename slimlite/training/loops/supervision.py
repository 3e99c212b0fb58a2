"""`Supervisor`, and the other parts of `tf.train` around a hand-written training loop."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from slimlite import protos
from slimlite._paths import local_path
from slimlite.data.queueing.coordination import Coordinator, LooperThread
from slimlite.data.queueing.producers import limit_epochs
from slimlite.data.queueing.runners import start_queue_runners
from slimlite.graph import (
    Graph,
    GraphKeys,
    get_collection,
    get_default_graph,
)
from slimlite.runtime import Session, session_for
from slimlite.training import summary
from slimlite.training.hooks.writing import last_summaries
from slimlite.training.loops.preparing import Scaffold, SessionManager, closed_on_error
from slimlite.training.loops.startup import (
    Checkpoints,
    Timer,
    refuse_distribution,
    require_ready,
    start,
    values_in,
    write_graph_text,
)
from slimlite.training.loops.waiting import wait_for_new_checkpoint
from slimlite.training.optimizers.train_ops import DEFAULT, or_default
from slimlite.training.summary import events
from slimlite.variables import (
    Saver,
    get_global_step,
    global_variables,
    global_variables_initializer,
    report_uninitialized_variables,
)
from slimlite.variables.restoring import Path

__all__ = [
    "Coordinator",
    "Supervisor",
    "basic_train_loop",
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


class _SupervisedSession(Session):
    """Calls `between_runs` when a run has ended, in place of TensorFlow's timer threads."""

    def __init__(self, graph: Graph, config: object) -> None:
        super().__init__(graph=graph, config=config)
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


class Supervisor:
    """Gives a Session that is initialized or resumed from `logdir`, and saves it now and then.

    The arguments are those of `slim.learning.train`. `summary_op` is run without feeds, so make it
    None and call `summary_computed` if it needs any. A `session_manager` makes the Session in its
    place.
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
        session_manager: SessionManager | None = None,
        summary_writer: Any = DEFAULT,
        init_fn: Callable[[Session], Any] | None = None,
        local_init_run_options: object = None,
    ) -> None:
        refuse_distribution(is_chief=is_chief)
        self.graph, self.is_chief, self.coord = graph or get_default_graph(), True, Coordinator()
        with self.graph.as_default():
            init_op = _collected(init_op, GraphKeys.INIT_OP)
            self.saver = or_default(
                _collected(saver, GraphKeys.SAVERS), lambda: Saver() if global_variables() else None
            )
            self.global_step = or_default(global_step, get_global_step)
            self.summary_op = or_default(
                _collected(summary_op, GraphKeys.SUMMARY_OP), summary.merge_all
            )
            self.init_op = or_default(init_op, global_variables_initializer)
            self.ready_op = or_default(
                _collected(ready_op, GraphKeys.READY_OP), report_uninitialized_variables
            )
            self.ready_for_local_init_op = or_default(
                _collected(ready_for_local_init_op, GraphKeys.READY_FOR_LOCAL_INIT_OP), lambda: None
            )
            local_init_op = or_default(
                _collected(local_init_op, GraphKeys.LOCAL_INIT_OP), Scaffold.default_local_init_op
            )
            # The ops that this needs are built now, since programs finalize the graph next.
            values_in(session_for(self.graph))
        self._is_managed = session_manager is not None
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            self.graph,
            recovery_wait_secs,
            local_init_run_options,
        )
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
        self._init_op, self.init_feed_dict, self._init_fn = init_op, init_feed_dict, init_fn
        self._grace = stop_grace_secs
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
        """A ready Session.

        Without `start_standard_services`, it starts no queue runners, and neither saves nor
        summarizes. With `wait_for_checkpoint`, it waits `max_wait_secs` for one first.
        """
        refuse_distribution(master=master)
        self.coord.clear_stop()
        folder = os.path.dirname(self.save_path) if self.save_path else None
        if wait_for_checkpoint and folder:
            wait_for_new_checkpoint(folder, timeout=max_wait_secs)
        session = self._new_session(folder, config)
        if folder:
            write_graph_text(self.graph, folder)
        if isinstance(self.summary_writer, summary.FileWriter):
            self.summary_writer.reopen()  # An earlier session's end closed it.
        if start_standard_services:
            self.start_queue_runners(session)
            self.start_standard_services(session)
        return session

    def _new_session(self, folder: str | None, config: object) -> Session:
        feeds, init_fn = self.init_feed_dict, self._init_fn
        if self._is_managed:
            return self.session_manager.prepare_session(
                "", self.init_op, self.saver, folder, None, False, 0, config, feeds, init_fn
            )
        with closed_on_error(_SupervisedSession(self.graph, config)) as session:
            start(session, self._checkpoints, self._init_op, feeds, init_fn, None, None)
            require_ready(self.session_manager.start_locals(session))
        return session

    def start_standard_services(self, sess: Session) -> None:
        """From now on, save and summarize after those runs of `sess` at which it is due."""
        if self.summary_writer is not None and self.global_step is not None:
            events.mark_start(self.summary_writer, global_step(sess, self.global_step) + 1)
        if isinstance(sess, _SupervisedSession):
            sess.between_runs = lambda: self._serve(sess)
        else:
            self.loop(1, lambda: None if sess._closed else self._serve(sess))

    def _serve(self, session: Session) -> None:
        if self._checkpoints.timer.due():
            self._checkpoints.save(session)
        if self._summary_timer.due() and None not in (self.summary_op, self.summary_writer):
            self._summary_timer.restart()
            for value in last_summaries(session, self.summary_op, None):
                self.summary_computed(session, value)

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
            master, config, start_standard_services=start_standard_services
        )
        with contextlib.closing(session):
            with self.coord.stop_on_exception():
                yield session
            self.stop(close_summary_writer=close_summary_writer)

    def start_queue_runners(
        self, sess: Session, queue_runners: Iterable[Any] | None = None
    ) -> list[threading.Thread]:
        """Start these queue runners, by default the graph's, unless they are running."""
        if queue_runners is None:
            return start_queue_runners(sess, self.coord)
        return [
            t for each in queue_runners for t in each.create_threads(sess, self.coord, True, True)
        ]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Start a thread that calls a function at an interval, until this stops."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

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
    Loop = loop


def _collected(value: Any, key: str) -> Any:
    """`value`, or for a default the first item of a collection, if it has any."""
    return or_default(value, lambda: next(iter(get_collection(key)), DEFAULT))


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Callable[..., object],
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    master: str = "",
) -> None:
    """Call `train_step_fn(session, *args, **kwargs)` until the supervisor stops."""
    with supervisor.managed_session(master) as session:
        while not supervisor.should_stop():
            train_step_fn(session, *(args or ()), **(kwargs or {}))
