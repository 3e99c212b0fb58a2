"""What a hook is, and what it is given."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from slimlite.variables import get_global_step

__all__ = [
    "SecondOrStepTimer",
    "SessionRunArgs",
    "SessionRunContext",
    "SessionRunHook",
    "SessionRunValues",
]


class SessionRunArgs(NamedTuple):
    """The arguments of a run, or what a hook adds to them."""

    fetches: Any
    feed_dict: Mapping[Any, Any] | None = None
    options: Any = None


class SessionRunValues(NamedTuple):
    """The values of a hook's own fetches, and the options of the run."""

    results: Any
    options: Any
    run_metadata: Any


class SessionRunContext:
    """One run, as its hooks see it.

    Attributes:
        original_args: What the caller asked for.
        session: The plain Session, whose runs call no hooks.
        around_run: What `before_run` enters here is left when the run ends, however it does.
    """

    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self.original_args, self.session = original_args, session
        self.stop_requested = False
        self.around_run = contextlib.ExitStack()

    def request_stop(self) -> None:
        """Make the session's `should_stop` true after this run."""
        self.stop_requested = True


class SessionRunHook:
    """The base of hooks. Override any of its methods, which do nothing."""

    def begin(self) -> None:
        """Called before the Session is made. It may add ops and variables."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        """Called once the variables have values and the queue runners have started."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Called before each run. It may return fetches and feeds to add."""
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each run that raised nothing."""

    def end(self, session: Any) -> None:
        """Called before the Session closes, unless an error closes it. The input's end is none."""


class StepHook(SessionRunHook):
    """A hook that goes by the global step."""

    def begin(self) -> None:
        self._global_step_tensor = get_global_step()
        if self._global_step_tensor is None:
            raise RuntimeError(
                f"Global step should be created to use {type(self).__name__}. Call "
                "tf.train.get_or_create_global_step() first."
            )

    def _step_in(self, session: Any) -> int:
        return int(session.run(self._global_step_tensor))


class SecondOrStepTimer:
    """Triggers at once, and then every so many seconds or every so many steps."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError(
                "Exactly one of a period in seconds and a period in steps must be given, but they "
                f"are {every_secs} and {every_steps}."
            )
        self._every_secs, self._every_steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        """Forget when it last triggered."""
        self._last: tuple[float, int] | None = None

    def should_trigger_for_step(self, step: int) -> bool:
        """Whether a period has passed. It never triggers twice for one step."""
        if self._last is None:
            return True
        then, earlier = self._last
        if self._every_steps is not None:
            return step != earlier and step >= earlier + self._every_steps
        return step != earlier and time.monotonic() >= then + (self._every_secs or 0)

    def update_last_triggered_step(self, step: int) -> tuple[float, int] | tuple[None, None]:
        """Begin a period. Returns the seconds and steps that the last one took, if any."""
        last, now = self._last, time.monotonic()
        self._last = now, step
        return (None, None) if last is None else (now - last[0], step - last[1])

    def last_triggered_step(self) -> int | None:
        """The step at which the current period began."""
        return None if self._last is None else self._last[1]
