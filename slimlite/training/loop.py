"""The training loop."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from slimlite.errors import InvalidArgumentError, OutOfRangeError
from slimlite.graph import Graph, Operand, Operation, ancestors, graph_of, name_scope, nest
from slimlite.ops import array, math
from slimlite.ops.state import Updating
from slimlite.runtime import Session
from slimlite.training import events, summary
from slimlite.training.feeding import Feed, FeedingSession, each_feed
from slimlite.training.starting import (
    Checkpoints,
    Timer,
    hand_over,
    log,
    refuse_distribution,
    start,
)
from slimlite.training.terminal import AbandonedError, Progress, above_bars, interrupts_held
from slimlite.training.tracing import traced
from slimlite.training.train_ops import DEFAULT, NOT_FINITE, or_default
from slimlite.variables import Saver, get_or_create_global_step

__all__ = ["train", "train_step"]

StepFn = Callable[[Session, Any, Any, Any], tuple[Any, bool]]


def train_step(
    sess: Session, train_op: Any, global_step: Any, train_step_kwargs: Mapping[str, Any]
) -> tuple[Any, bool]:
    """Take one step, and return the loss and whether to stop.

    `train_step_kwargs` may hold the bool tensors "should_log" and "should_stop".
    """
    began = time.perf_counter()
    loss, step = sess.run([train_op, global_step])
    seconds = time.perf_counter() - began
    should = {key: train_step_kwargs.get(f"should_{key}") for key in ("log", "stop")}
    if should["log"] is not None and log.isEnabledFor(logging.INFO) and sess.run(should["log"]):
        with above_bars():
            log.info("global step %d: %s (%.3f sec/step)", step, _shown(loss), seconds)
    return loss, should["stop"] is not None and bool(sess.run(should["stop"]))


def _shown(loss: Any) -> str:
    return f"loss = {loss:.4f}" if isinstance(loss, float | np.floating) else ""


def train(
    train_op: Any,
    logdir: str | os.PathLike[str] | None,
    train_step_fn: StepFn = train_step,
    train_step_kwargs: Any = DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = DEFAULT,
    init_feed_dict: Feed | None = None,
    local_init_op: Any = DEFAULT,
    init_fn: Callable[[Session], Any] | None = None,
    ready_op: Any = DEFAULT,
    summary_op: Any = DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = DEFAULT,
    startup_delay_steps: int = 0,
    saver: Saver | None = None,
    save_interval_secs: float = 600,
    sync_optimizer: None = None,
    session_config: object = None,
    session_wrapper: Callable[[Session], Any] | None = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
    *,
    feeds: Iterable[Feed] | Callable[[int], Iterable[Feed]] | None = None,
) -> Any:
    """Run `train_op` over and over, resuming from `logdir` and saving to it.

    Ctrl-C finishes the step, saves and raises KeyboardInterrupt; a second one does not wait.
    Afterwards, `slim.run` and `slim.save` use the trained weights.

    Args:
        train_op: What `create_train_op` returned.
        logdir: The folder for checkpoints and summaries, or None to write nothing.
        train_step_fn: Stands in for `train_step`. Its Session adds the step's feeds to every run.
        train_step_kwargs: Its last argument.
        log_every_n_steps: How often to log the loss, at INFO level, to the logger "slimlite".
        graph: By default, that of `train_op`.
        global_step: The variable that counts steps; by default, the global step.
        number_of_steps: The global step at which to stop, if the feeds have not run out by then.
        init_op: Gives variables their first values, unless resuming. By default those that
            `slim.restore` has set keep their values, and the others are initialized.
        init_feed_dict: The feeds of `init_op`.
        local_init_op: Initializes the local variables, also when resuming.
        init_fn: Called with the Session after `init_op`, as `assign_from_checkpoint_fn` needs.
        ready_op: Gives the names of the variables that still have no value; None skips the check.
        summary_op: What to write for TensorBoard; by default all summaries, and None for none.
        save_summaries_secs: How often, besides at the first step and at `number_of_steps`.
        summary_writer: By default, a `FileWriter` on `logdir`.
        saver: By default, one for all global variables, which keeps five checkpoints.
        save_interval_secs: How often to save, besides at the end.
        session_wrapper: Makes what `train_step_fn` is given in place of the Session.
        trace_every_n_steps: How often to write a step's timeline, as `tf_trace-STEP.json`.
        feeds: A feed dict for each step, read from its start even when resuming. Or a function
            that is given the global step and returns the feeds from there on.

    `master`, `is_chief`, `startup_delay_steps` and `sync_optimizer` must keep their defaults.
    `session_config` and `ignore_live_threads` are hints with no effect.

    Returns:
        The last step's loss, or None if there was no step left to take.

    Raises:
        InvalidArgumentError: If the loss or a weight becomes NaN or infinite. That is not saved.
    """
    refuse_distribution(
        master=master,
        is_chief=is_chief,
        startup_delay_steps=startup_delay_steps,
        sync_optimizer=sync_optimizer,
    )
    if train_op is None:
        raise ValueError("train_op cannot be None.")
    counts = {"number_of_steps": number_of_steps, "trace_every_n_steps": trace_every_n_steps}
    for name, value in counts.items():
        if value is not None and value <= 0:
            raise ValueError(f"{name} must be either None or a positive number, not {value}.")
    folder = None if logdir is None else os.fspath(logdir)
    if folder is None:
        written = {"saver": saver, "trace_every_n_steps": trace_every_n_steps}
        if or_default(summary_writer, lambda: None) is None:
            written["summary_op"] = or_default(summary_op, lambda: None)
        for name, given in written.items():
            if given is not None:
                raise ValueError(f"Cannot provide {name} because logdir=None.")

    graph = graph or graph_of(nest.flatten(train_op))
    with contextlib.ExitStack() as stack:
        stack.enter_context(graph.as_default())
        global_step = get_or_create_global_step() if global_step is None else global_step
        if number_of_steps and train_step_fn is train_step:
            _check_counted(graph, train_op, global_step)
        kwargs = or_default(
            train_step_kwargs,
            lambda: _step_kwargs(global_step, number_of_steps, log_every_n_steps, folder),
        )
        prefix = None if folder is None else os.path.join(folder, "model.ckpt")
        checkpoints = Checkpoints(prefix, saver or Saver(), global_step, save_interval_secs)
        session = FeedingSession(graph, train_op)
        stack.callback(session.close)
        start(session, checkpoints, init_op, init_feed_dict, init_fn, local_init_op, ready_op)

        first = int(session.run(global_step))
        source = feeds(first) if callable(feeds) else feeds
        batches = itertools.repeat({}) if source is None else each_feed(source)
        last = first + len(source) if isinstance(source, Sized) else None
        last = min(filter(None, [last, number_of_steps]), default=None)
        writer = or_default(
            summary_writer,
            lambda: (
                None if folder is None else stack.enter_context(summary.FileWriter(folder, graph))
            ),
        )
        summary_op = or_default(summary_op, summary.merge_all) if save_summaries_secs else None
        board = _Board(writer, summary_op, Timer(save_summaries_secs, True), first, last)
        stepping = session_wrapper(session) if session_wrapper else session

        def take_step(step: int) -> tuple[Any, bool]:
            with contextlib.ExitStack() as extras:
                extras.enter_context(session.as_default())
                if trace_every_n_steps and step % trace_every_n_steps == 0:
                    extras.enter_context(
                        traced(os.path.join(folder or "", f"tf_trace-{step}.json"))
                    )
                return train_step_fn(stepping, train_op, global_step, kwargs)

        loop = _Loop(session, global_step, take_step, checkpoints, board, first)
        return loop.run(batches, number_of_steps, last)


def _check_counted(graph: Graph, train_op: Any, global_step: Any) -> None:
    elements = map(graph.as_graph_element, nest.flatten(train_op))
    ops = ancestors(each if isinstance(each, Operation) else each.op for each in elements)
    changed = {op.inputs[0] for op in ops if isinstance(op.definition, Updating)}
    if isinstance(global_step, Operand) and global_step.op.type == "VariableV2":  # type: ignore[attr-defined]
        if global_step.graph_element() not in changed:
            raise ValueError(
                f"train_op does not advance {global_step.name}, so number_of_steps would never be "
                "reached. Build it with create_train_op, or pass global_step to minimize."
            )


def _step_kwargs(step: Any, last: int | None, log_every: int, folder: str | None) -> dict[str, Any]:
    with name_scope("train_step"):
        stop = array.cast(step, "float64") >= float(last) if last else array.constant(False)
        kwargs: dict[str, Any] = {"should_stop": stop, "logdir": folder}
        if log_every > 0:
            kwargs["should_log"] = math.equal(step % int(log_every), 0)
        return kwargs


class _Board:
    """What training writes for TensorBoard."""

    def __init__(self, writer: Any, op: Any, timer: Timer, first: int, last: int | None) -> None:
        self._writer, self._op, self._timer, self._last = writer, op, timer, last
        self._since = first, time.perf_counter()
        if writer is not None and first:  # Hides what a killed run wrote after its last checkpoint.
            writer.add_session_log(events.SessionLog(status=events.SessionLog.START), first + 1)

    def wanted_after(self, step: int) -> Any:
        """The summary to compute in the step after this one, if any."""
        due = self._timer.due() or step + 1 == self._last
        return self._op if due and self._writer is not None else None

    def write(self, value: Any, step: int) -> None:
        """Write a summary's value, and the recent speed."""
        (earlier, then), now = self._since, time.perf_counter()
        speed = {"tag": "global_step/sec", "simple_value": (step - earlier) / (now - then)}
        for each in (*nest.flatten(value), events.Summary(value=[speed])):
            self._writer.add_summary(each, step)
        self._since = step, now
        self._timer.restart()


@dataclass
class _Loop:
    """Takes steps, and saves whenever it is left with the variables between two of them."""

    session: FeedingSession
    global_step: Any
    take_step: Callable[[int], tuple[Any, bool]]
    checkpoints: Checkpoints
    board: _Board
    step: int
    loss: Any = None
    unsaved: bool = False
    sound: bool = True

    def run(self, batches: Iterator[Feed], limit: int | None, last: int | None) -> Any:
        try:
            with contextlib.closing(Progress("Training", "step", self.step, last)) as progress:
                self._run(batches, limit, progress)
        except KeyboardInterrupt:
            self._finish()
            if self.sound and self.checkpoints.latest:
                log.warning("Interrupted. Training will resume from %s", self.checkpoints.latest)
            raise
        except BaseException:
            self._finish()
            raise
        self._finish()
        return self.loss

    def _run(self, batches: Iterator[Feed], limit: int | None, progress: Progress) -> None:
        stop = False
        while not stop and (limit is None or self.step < limit):
            batch = next(batches, None)
            if batch is None:
                if limit is not None or not (self.unsaved or self.checkpoints.latest):
                    with above_bars():
                        log.warning("The feeds ran out at step %d.", self.step)
                return
            with interrupts_held():
                stop = self._step(batch)
                progress.show(self.step, _shown(self.loss))
                if self.checkpoints.timer.due():
                    with above_bars():
                        self._save()

    def _step(self, batch: Feed) -> bool:
        session = self.session
        session.batch, session.summary_op = batch, self.board.wanted_after(self.step)
        self.sound = False  # Until the step is known to have ended well.
        try:
            self.loss, stop = self.take_step(self.step)
        except OutOfRangeError:
            stop = True
        except InvalidArgumentError as error:
            if NOT_FINITE not in error.message:
                raise
            raise self._diverged() from None
        except KeyboardInterrupt as error:  # The step function's own way to stop.
            self.sound, self.unsaved = not isinstance(error, AbandonedError), True
            raise
        finally:
            session.batch = {}
        if isinstance(self.loss, float | np.floating) and not np.isfinite(self.loss):
            raise self._diverged()
        self.sound = self.unsaved = True
        self.step = int(session.run(self.global_step))
        if session.summary is not None:
            self.board.write(session.summary, self.step)
            session.summary = None
        return stop

    def _diverged(self) -> InvalidArgumentError:
        return self.checkpoints.diverged(
            f"{NOT_FINITE} (the loss is NaN or infinite) in step {self.step + 1}"
        )

    def _save(self) -> None:
        self.sound = False  # If saving fails, it is not tried again on the way out.
        self.checkpoints.save(self.session)
        self.sound, self.unsaved = True, False

    def _finish(self) -> None:
        if self.sound:
            with interrupts_held():
                hand_over(self.session)
                if self.unsaved:
                    self._save()
