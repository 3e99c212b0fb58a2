"""Hooks that write checkpoints, summaries and timelines."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from slimlite import protos
from slimlite._paths import local_path
from slimlite.errors import OutOfRangeError
from slimlite.graph import Tensor, get_default_graph, nest
from slimlite.ops.summaries import MergeSummary
from slimlite.training import summary
from slimlite.training.hooks.base import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    StepHook,
)
from slimlite.training.loops.preparing import Scaffold, default_saver
from slimlite.training.loops.startup import log, write_graph_text
from slimlite.training.loops.timeline import traced
from slimlite.training.summary import events
from slimlite.variables import Saver, get_or_create_global_step
from slimlite.variables.restoring import Path

__all__ = [
    "CheckpointSaverHook",
    "CheckpointSaverListener",
    "FileWriterCache",
    "ProfilerHook",
    "StepCounterHook",
    "SummaryAtEndHook",
    "SummarySaverHook",
]


class FileWriterCache:
    """One `FileWriter` for each folder, which hooks share."""

    _writers: ClassVar[dict[str, summary.FileWriter]] = {}

    @staticmethod
    def get(logdir: Path) -> summary.FileWriter:
        """The folder's writer. A new one begins with the default graph."""
        writers, folder = FileWriterCache._writers, os.path.abspath(local_path(logdir))
        if folder not in writers:
            writers.setdefault(folder, summary.FileWriter(logdir, get_default_graph()))
        writers[folder].reopen()
        return writers[folder]

    @staticmethod
    def clear() -> None:
        """Close and forget them all."""
        while FileWriterCache._writers:
            FileWriterCache._writers.popitem()[1].close()


def _writer(given: Any, folder: Path | None) -> Any:
    return FileWriterCache.get(folder) if given is None and folder else given


class CheckpointSaverListener:
    """Is told of what a `CheckpointSaverHook` does. Override any of its methods."""

    def begin(self) -> None:
        """Called before the Session is made."""

    def before_save(self, session: Any, global_step_value: int) -> None:
        """Called before each checkpoint is written."""

    def after_save(self, session: Any, global_step_value: int) -> bool | None:
        """Called after each one. Returning True stops the training."""
        return None

    def end(self, session: Any, global_step_value: int) -> None:
        """Called at the end of the session."""


class CheckpointSaverHook(StepHook):
    """Saves at the start, every so many seconds or steps, and at the end.

    It uses `saver`, or the scaffold's, or else the one that the session restored with.
    """

    def __init__(
        self,
        checkpoint_dir: Path,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Scaffold | None = None,
        listeners: Iterable[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("You cannot provide both saver and scaffold.")
        self._checkpoint_dir = local_path(checkpoint_dir)
        self._save_path = os.path.join(self._checkpoint_dir, checkpoint_basename)
        self._saver, self._scaffold, self._listeners = saver, scaffold, list(listeners or ())
        self._timer = SecondOrStepTimer(save_secs, save_steps)

    def begin(self) -> None:
        super().begin()
        self._summary_writer = FileWriterCache.get(self._checkpoint_dir)
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Any, coord: Any) -> None:
        write_graph_text(session.graph, self._checkpoint_dir)
        self._save(session, self._step_in(session))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_in(run_context.session)
        if self._timer.should_trigger_for_step(step) and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Any) -> None:
        step = self._step_in(session)
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _get_saver(self) -> Saver:
        return self._saver or (default_saver() if self._scaffold is None else self._scaffold.saver)

    def _save(self, session: Any, step: int) -> bool:
        """Returns whether a listener asks to stop."""
        self._timer.update_last_triggered_step(step)
        log.info("Saving checkpoints for %d into %s.", step, self._save_path)
        for listener in self._listeners:
            listener.before_save(session, step)
        with session.graph.as_default():
            self._get_saver().save(session, self._save_path, global_step=step)
        saved = protos.SessionLog(status="CHECKPOINT", checkpoint_path=self._save_path)
        self._summary_writer.add_session_log(saved, step)
        wishes = [listener.after_save(session, step) for listener in self._listeners]
        return any(wishes)


class StepCounterHook(StepHook):
    """Logs the steps per second, and writes them as the summary `global_step/sec`."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Path | None = None,
        summary_writer: Any = None,
    ) -> None:
        self._timer = SecondOrStepTimer(every_n_secs, every_n_steps)
        self._summary_writer, self._output_dir = summary_writer, output_dir

    def begin(self) -> None:
        super().begin()
        self._summary_writer = _writer(self._summary_writer, self._output_dir)
        self._summary_tag = f"{self._global_step_tensor.op.name}/sec"

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_in(run_context.session)
        if self._timer.should_trigger_for_step(step):
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds and steps is not None:
                self._log_and_record(steps, seconds, step)

    def _log_and_record(self, elapsed_steps: int, elapsed_time: float, global_step: int) -> None:
        speed = elapsed_steps / elapsed_time
        if self._summary_writer is not None:
            value = {"tag": self._summary_tag, "simple_value": speed}
            self._summary_writer.add_summary(protos.Summary(value=[value]), global_step)
        log.info("%s: %g", self._summary_tag, speed)


class SummarySaverHook(StepHook):
    """Computes `summary_op`, or the scaffold's, along with a run every so many steps or seconds."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Path | None = None,
        summary_writer: Any = None,
        scaffold: Scaffold | None = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Exactly one of scaffold or summary_op must be provided.")
        self._summary_op, self._scaffold = summary_op, scaffold
        self._summary_writer, self._output_dir = summary_writer, output_dir
        self._timer = SecondOrStepTimer(save_secs, save_steps)

    def begin(self) -> None:
        super().begin()
        self._summary_writer = _writer(self._summary_writer, self._output_dir)
        self._next_step: int | None = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        step = self._next_step
        self._request_summary = step is None or self._timer.should_trigger_for_step(step)
        wanted = self._summary_op if self._scaffold is None else self._scaffold.summary_op
        return SessionRunArgs(wanted) if self._request_summary else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._summary_writer is None:
            return
        step = self._step_in(run_context.session)
        if self._next_step is None:
            events.mark_start(self._summary_writer, step)
        if self._request_summary:
            self._timer.update_last_triggered_step(step)
            for value in filter(None, nest.flatten(run_values.results)):
                self._summary_writer.add_summary(value, step)
        self._next_step = step + 1

    def end(self, session: Any = None) -> None:
        if self._summary_writer is not None:
            self._summary_writer.flush()


def last_summaries(session: Any, summary_op: Any, feeds: Mapping[Any, Any] | None) -> list[bytes]:
    """The values of summaries, less those that read an input which has ended."""
    with contextlib.suppress(OutOfRangeError):
        return nest.flatten(session.run(summary_op, feeds))
    parts = nest.flatten(summary_op)
    if len(parts) == 1:
        is_merged = isinstance(parts[0], Tensor) and type(parts[0].op.definition) is MergeSummary
        parts = parts[0].op.inputs if is_merged else []
    return [value for part in parts for value in last_summaries(session, part, feeds)]


class SummaryAtEndHook(SessionRunHook):
    """Writes `summary_op`, by default all summaries, at the global step when the session ends."""

    def __init__(
        self,
        log_dir: Path | None = None,
        summary_writer: Any = None,
        summary_op: Any = None,
        feed_dict: Mapping[Any, Any] | None = None,
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("One of log_dir or summary_writer should be used.")
        self._log_dir, self._summary_writer = log_dir, summary_writer
        self._given, self._feed_dict = summary_op, feed_dict

    def begin(self) -> None:
        self._summary_op = summary.merge_all() if self._given is None else self._given
        self._global_step = get_or_create_global_step()

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._summary_writer = _writer(self._summary_writer, self._log_dir)

    def end(self, session: Any) -> None:
        if self._summary_op is not None:
            step = session.run(self._global_step)
            for value in last_summaries(session, self._summary_op, self._feed_dict):
                if self._summary_writer is not None:
                    self._summary_writer.add_summary(value, step)
        if self._summary_writer is not None:
            self._summary_writer.flush()


class ProfilerHook(StepHook):
    """Writes a run's timeline as `timeline-STEP.json`, every so many steps or seconds.

    `show_dataflow` and `show_memory` are hints with no effect: it shows when each kernel ran.
    """

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Path = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer, self._folder = SecondOrStepTimer(save_secs, save_steps), local_path(output_dir)

    def before_run(self, run_context: SessionRunContext) -> None:
        step = self._step_in(run_context.session) + 1
        if self._timer.last_triggered_step() is None:  # The first run mostly makes its plan.
            self._timer.update_last_triggered_step(step)
        elif self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            os.makedirs(self._folder or os.curdir, exist_ok=True)
            run_context.around_run.enter_context(traced(self._folder, step, "timeline"))
