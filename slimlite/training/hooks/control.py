"""Hooks that stop a loop, feed it, or watch its values."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from slimlite.errors import OutOfRangeError
from slimlite.graph import get_default_graph
from slimlite.training.hooks.base import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    StepHook,
)
from slimlite.training.loops.startup import log

__all__ = [
    "FeedFnHook",
    "FinalOpsHook",
    "GlobalStepWaiterHook",
    "LoggingTensorHook",
    "NanLossDuringTrainingError",
    "NanTensorHook",
    "StopAfterNEvalsHook",
    "StopAtStepHook",
]


class StopAtStepHook(StepHook):
    """Stops after `num_steps` more steps, or once the global step is `last_step`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Exactly one of num_steps and last_step must be specified.")
        self._num_steps, self._last_step = num_steps, last_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._last_step is None:
            self._last_step = self._step_in(session) + (self._num_steps or 0)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._step_in(run_context.session) >= (self._last_step or 0):
            run_context.request_stop()


class StopAfterNEvalsHook(SessionRunHook):
    """Stops each evaluation after `num_evals` runs. With None, only the input's end does."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals, self._log_progress, self._done = num_evals, log_progress, 0

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._done = 0

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._done += 1
        total = self._num_evals
        period = 1 if total is None or total < 20 else total // 10
        if self._log_progress and (self._done % period == 0 or self._done == total):
            log.info("Evaluation [%d%s]", self._done, "" if total is None else f"/{total:.0f}")
        if total is not None and self._done >= total:
            run_context.request_stop()


class GlobalStepWaiterHook(StepHook):
    """Holds each run back until another thread has brought the global step to a number."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def before_run(self, run_context: SessionRunContext) -> None:
        if self._step_in(run_context.session) < self._wait_until_step:
            log.warning("Waiting for the global step to reach %d.", self._wait_until_step)
            while self._step_in(run_context.session) < self._wait_until_step:
                time.sleep(0.1)


class NanLossDuringTrainingError(RuntimeError):
    """What `NanTensorHook` raises."""

    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """Raises if the loss is NaN or, without `fail_on_nan_loss`, only stops."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError
            log.warning("Model diverged with loss = NaN.")
            run_context.request_stop()


class FeedFnHook(SessionRunHook):
    """Adds the feeds that a function returns to each run."""

    def __init__(self, feed_fn: Callable[[], Mapping[Any, Any]]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` at the end, and keeps what they give as `final_ops_values`."""

    def __init__(
        self, final_ops: Any, final_ops_feed_dict: Mapping[Any, Any] | None = None
    ) -> None:
        self._final_ops, self._final_ops_feed_dict = final_ops, final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Any) -> None:
        if self._final_ops is None:
            return
        try:
            self.final_ops_values = session.run(self._final_ops, self._final_ops_feed_dict)
        except OutOfRangeError as error:
            raise OutOfRangeError(
                error.node_def,
                error.op,
                f"{error.message}\nThe final ops read input, which has ended. They should be the "
                "metrics' values, and not their updates.",
            ) from None


class LoggingTensorHook(SessionRunHook):
    """Logs the values of some tensors at INFO level, every so many runs or seconds.

    Args:
        tensors: Tensors or their names, in a list or by the labels to print.
        at_end: Whether to log them at the end too.
        formatter: Makes the line from a dict of the values.
    """

    def __init__(
        self,
        tensors: Mapping[Any, Any] | Iterable[Any],
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"every_n_iter must be positive, not {every_n_iter}.")
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        self._tensors = (
            {label: tensors[label] for label in sorted(tensors)}
            if isinstance(tensors, Mapping)
            else {each: each for each in tensors}
        )
        self._log_at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        if self._timer is not None:
            self._timer.reset()
        self._iter_count, graph = 0, get_default_graph()
        self._current_tensors = {
            label: graph.as_graph_element(x)
            if not isinstance(x, str) or ":" in x
            else graph.get_tensor_by_name(f"{x}:0")
            for label, x in self._tensors.items()
        }

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        timer = self._timer
        self._should_trigger = timer is not None and timer.should_trigger_for_step(self._iter_count)
        return SessionRunArgs(self._current_tensors) if self._should_trigger else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._should_trigger:
            self._log_tensors(run_values.results)
        self._iter_count += 1

    def end(self, session: Any) -> None:
        if self._log_at_end:
            self._log_tensors(session.run(self._current_tensors))

    def _log_tensors(self, tensor_values: dict[Any, Any]) -> None:
        seconds = self._timer and self._timer.update_last_triggered_step(self._iter_count)[0]
        with np.printoptions(suppress=True):
            if self._formatter is not None:
                log.info("%s", self._formatter(tensor_values))
            else:
                line = ", ".join(f"{label} = {value!s}" for label, value in tensor_values.items())
                log.info("%s%s", line, "" if seconds is None else f" ({seconds:.3f} sec)")
