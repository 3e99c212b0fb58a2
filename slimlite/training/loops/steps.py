"""Taking training steps so that, however they end, what is saved lies between two of them."""

from __future__ import annotations

import contextlib
import logging
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slimlite.errors import InvalidArgumentError, OutOfRangeError
from slimlite.graph import nest
from slimlite.ops.summaries import NOT_FINITE_HISTOGRAM
from slimlite.runtime import Session
from slimlite.runtime.feeds import read_feeds
from slimlite.training.loops.feeding import Feed, FeedingSession
from slimlite.training.loops.startup import Checkpoints, Timer, hand_over, log, values_in
from slimlite.training.loops.terminal import AbandonedError, Progress, above_bars, interrupts_held
from slimlite.training.optimizers.train_ops import NOT_FINITE
from slimlite.training.summary import events
from slimlite.variables import Variable

__all__ = ["Board", "Loop", "shown"]


def shown(loss: Any) -> str:
    """A step's result for a log or a bar, or "" unless it is one number."""
    return f"loss = {loss:.4f}" if isinstance(loss, float | np.floating) else ""


class Board:
    """What training writes for TensorBoard."""

    def __init__(self, writer: Any, op: Any, timer: Timer, first: int, last: int | None) -> None:
        self._writer, self._op, self._timer, self._last = writer, op, timer, last
        self._since = first, time.perf_counter()
        if writer is not None:
            events.mark_start(writer, first + 1)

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


class _Snapshot:
    """The variables before a step.

    A step that fails on a bad batch has at most moved some statistics, which are vectors. Larger
    arrays are held weakly, or the weights and slots would need twice their memory.
    """

    def __init__(self, session: Session, variables: Sequence[Variable]) -> None:
        self._session = session
        values = list(zip(variables, session.peek(variables)))
        self._small = {variable: x for variable, x in values if x.ndim <= 1}
        self._large = {variable: weakref.ref(x) for variable, x in values if x.ndim > 1}

    def roll_back(self) -> bool:
        """Undo the step if that is still possible, and return whether it was."""
        now = self._session.peek(self._large)
        if any(held() is not x for held, x in zip(self._large.values(), now)):
            return False
        self._session.load(self._small, copy=False)
        return True


@dataclass
class Loop:
    """Takes steps, and saves whenever it is left with the variables between two of them."""

    session: FeedingSession
    global_step: Any
    take_step: Callable[[int], tuple[Any, bool]]
    checkpoints: Checkpoints
    board: Board
    step: int
    loss: Any = None
    unsaved: bool = False
    sound: bool = True

    def run(self, batches: Iterator[Feed], limit: int | None, last: int | None) -> Any:
        """Train until the step `limit`, with a bar that ends at `last`. Returns the last loss."""
        try:
            with contextlib.closing(Progress("Training", "step", self.step, last)) as progress:
                self._run(batches, limit, progress)
        except KeyboardInterrupt:
            self._finish()
            if self.checkpoints.latest:
                log.warning("Interrupted. Training will resume from %s", self.checkpoints.latest)
            raise
        except BaseException:
            self._finish()
            raise
        self._finish()
        return self.loss

    def _run(self, batches: Iterator[Feed], limit: int | None, progress: Progress) -> None:
        variables, stop, began = list(values_in(self.session)), False, False
        while not stop and (limit is None or self.step < limit):
            batch = next(batches, None)
            if batch is None:
                if limit is not None or not began:
                    with above_bars():
                        log.warning("The feeds ran out at step %d.", self.step)
                return
            with interrupts_held():
                stop, began = self._step(batch, variables), True
                progress.show(self.step, shown(self.loss))
                if self.checkpoints.timer.due():
                    with above_bars():
                        self._save()

    def _step(self, batch: Feed, variables: Sequence[Variable]) -> bool:
        session, before = self.session, _Snapshot(self.session, variables)
        session.batch = read_feeds(session.graph, batch)
        session.summary_op, session.broken_off = self.board.wanted_after(self.step), False
        self.sound = False  # Until the step is known to have ended well.
        try:
            self.loss, stop = self.take_step(self.step)
        except OutOfRangeError as error:
            with above_bars():
                level = logging.INFO if self.unsaved or self.loss is not None else logging.WARNING
                log.log(level, "The input ended at step %d: %s", self.step, error.message)
            stop = True
        except AbandonedError:
            raise
        except BaseException as error:
            if isinstance(error, InvalidArgumentError) and NOT_FINITE in error.message:
                raise self._diverged() from None
            if isinstance(error, InvalidArgumentError) and NOT_FINITE_HISTOGRAM in error.message:
                raise self._diverged(f"the histogram {error.op.name} holds inf or nan") from None
            self.sound = not session.broken_off or before.roll_back()
            self.unsaved |= not session.broken_off  # The step function itself raised it.
            raise
        finally:
            session.batch = {}
        results = (x for x in nest.flatten(self.loss) if isinstance(x, float | np.floating))
        if not np.isfinite(next(results, 0.0)):
            raise self._diverged()
        self.sound = self.unsaved = True
        self.step = int(session.run(self.global_step))
        if session.summary is not None:
            self.board.write(session.summary, self.step)
            session.summary = None
        return stop

    def _diverged(self, cause: str = "") -> InvalidArgumentError:
        cause = cause or f"{NOT_FINITE} (the loss is NaN or infinite)"
        return self.checkpoints.diverged(f"{cause} in step {self.step + 1}")

    def _save(self) -> None:
        self.sound = False  # If saving fails, it is not tried again on the way out.
        self.checkpoints.save(self.session)
        self.sound, self.unsaved = True, False

    def _finish(self) -> None:
        if self.sound:
            with interrupts_held():
                self.checkpoints.check_finite(self.session)
                hand_over(self.session, saved=self.checkpoints.has_folder)
                if self.unsaved:
                    self._save()
