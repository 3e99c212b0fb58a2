"""Monitored sessions: Sessions that start themselves, fill their queues and call hooks."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from typing_extensions import Self

from slimlite._types import Array
from slimlite.data.queueing.coordination import Coordinator
from slimlite.data.queueing.runners import start_queue_runners
from slimlite.errors import OutOfRangeError
from slimlite.graph import Graph
from slimlite.runtime import Session
from slimlite.training.hooks.base import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from slimlite.training.hooks.writing import CheckpointSaverHook, StepCounterHook, SummarySaverHook
from slimlite.training.loops.preparing import ChiefSessionCreator, Scaffold, SessionCreator
from slimlite.training.loops.startup import refuse_distribution
from slimlite.training.optimizers.train_ops import DEFAULT
from slimlite.variables.restoring import Path

__all__ = ["MonitoredSession", "MonitoredTrainingSession", "SingularMonitoredSession"]

Hooks = Iterable[SessionRunHook] | None


class StepContext:
    """What the function given to `run_step_fn` works with. `session` calls no hooks."""

    def __init__(self, session: Session, run_with_hooks_fn: Callable[..., Any]) -> None:
        self.session, self.run_with_hooks = session, run_with_hooks_fn

    def request_stop(self) -> None:
        """Leave the function, and the session's `with` block."""
        raise StopIteration("step_fn has requested the iterations to stop.")


class MonitoredSession:
    """A Session that `session_creator` has made ready, with its queue runners started.

    Each `run` adds what the hooks ask for. Loop `while not session.should_stop()`. The end of the
    input ends its `with` block quietly, and a queue runner's error is raised there at the latest.
    """

    StepContext = StepContext

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Hooks = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._hooks, self._grace = list(hooks or ()), stop_grace_period_secs
        self._coord, self._stopped = Coordinator(), False
        for hook in self._hooks:
            hook.begin()
        self._sess = (session_creator or ChiefSessionCreator()).create_session()
        # Programs reach the plain Session through TensorFlow's wrappers, as `_sess._sess._sess`.
        vars(self._sess)["_sess"] = self._sess
        try:
            start_queue_runners(self._sess, self._coord)
            for hook in self._hooks:
                hook.after_create_session(self._sess, self._coord)
        except BaseException:
            self._close(failed=True)
            raise

    @property
    def graph(self) -> Graph:
        """The graph that it runs."""
        return self._sess.graph

    def _tf_sess(self) -> Session:  # Old programs call this, though it is private.
        return self._sess

    def load(self, values: Mapping[Any, Any], copy: bool = True, *, origin: str = "") -> None:
        """`Session.load`, so that a Saver can restore into it."""
        self._sess.load(values, copy, origin=origin)

    def peek(self, variables: Iterable[Any]) -> list[Array]:
        """`Session.peek`."""
        return self._sess.peek(variables)

    def should_stop(self) -> bool:
        """Whether a hook or a queue runner has asked to stop, or the session is closed."""
        return self._stopped or self._coord.should_stop()

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: object = None,
        run_metadata: object = None,
    ) -> Any:
        """`Session.run`, with the hooks called before and after."""
        if self.should_stop():
            self._coord.raise_requested_exception()
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._sess)
        feeds, added = dict(feed_dict or {}), {}
        with context.around_run:
            for place, hook in enumerate(self._hooks):
                if (wish := hook.before_run(context)) is None:
                    continue
                if wish.fetches is not None:
                    added[place] = wish.fetches
                if twice := feeds.keys() & (wish.feed_dict or {}).keys():
                    raise RuntimeError(
                        f"Same tensor is fed by {type(hook).__name__} and by the caller or another "
                        f"hook: {list(twice)}."
                    )
                feeds.update(wish.feed_dict or {})
                options = max(options, wish.options, key=_patience)
            result, extras = self._sess.run([fetches, added], feeds, options, run_metadata)
        for place, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(extras.get(place), options, run_metadata))
        self._stopped |= context.stop_requested
        return result

    def run_step_fn(self, step_fn: Callable[[Any], Any]) -> Any:
        """Call `step_fn(step_context)`, which may run with the hooks or without them."""
        if len(inspect.signature(step_fn).parameters) != 1:
            raise ValueError("step_fn may have only one argument, step_context.")
        return step_fn(self.StepContext(self._sess, self.run))

    def close(self) -> None:
        """End the hooks, stop the queue runners and close the Session."""
        if self._sess._closed:
            raise RuntimeError("Session is already closed.")
        self._close(failed=False)

    def _close(self, failed: bool) -> None:
        with contextlib.closing(self._sess):
            try:
                for hook in () if failed else self._hooks:
                    hook.end(self._sess)
            finally:
                self._coord.request_stop()
        if not failed:
            self._coord.join(None, self._grace, ignore_live_threads=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        failed = kind is not None and not issubclass(kind, OutOfRangeError | StopIteration)
        if not self._sess._closed:
            self._close(failed)
        return not failed


def _patience(options: object) -> int:
    return -1 if options is None else getattr(options, "timeout_in_ms", 0)


class SingularMonitoredSession(MonitoredSession):
    """A `MonitoredSession` that takes the arguments of a `ChiefSessionCreator`."""

    def __init__(
        self,
        hooks: Hooks = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: object = None,
        checkpoint_dir: Path | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: Path | None = None,
    ) -> None:
        source = checkpoint_dir, checkpoint_filename_with_path
        creator = ChiefSessionCreator(scaffold, master, config, *source)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Session:
        """The plain Session, whose runs call no hooks."""
        return self._sess


def _period(seconds: Any, steps: Any, default: tuple[int | None, int | None]) -> tuple[Any, Any]:
    """A period in seconds and one in steps, of which those that do not count are None."""
    if seconds is DEFAULT and steps is DEFAULT:
        return default
    seconds, steps = (x if x not in (DEFAULT, None) and x > 0 else None for x in (seconds, steps))
    return seconds, steps


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Path | None = None,
    scaffold: Scaffold | None = None,
    hooks: Hooks = None,
    chief_only_hooks: Hooks = None,
    save_checkpoint_secs: float | None = DEFAULT,
    save_summaries_steps: int | None = DEFAULT,
    save_summaries_secs: float | None = DEFAULT,
    config: object = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: int | None = DEFAULT,
    summary_dir: Path | None = None,
) -> MonitoredSession:
    """A `MonitoredSession` that resumes from `checkpoint_dir`, and saves and summarizes to it.

    By default it saves every 600 seconds and summarizes every 100 steps. Give either period in
    seconds or in steps, or None to do without. `master` and `is_chief` must keep their defaults,
    and `max_wait_secs` is a hint with no effect.
    """
    refuse_distribution(master=master, is_chief=is_chief)
    scaffold, own = scaffold or Scaffold(), list(chief_only_hooks or ())
    if folder := summary_dir or checkpoint_dir:
        if log_step_count_steps and log_step_count_steps > 0:
            own.append(StepCounterHook(log_step_count_steps, output_dir=folder))
        seconds, steps = _period(save_summaries_secs, save_summaries_steps, (None, 100))
        if seconds or steps:
            own.append(SummarySaverHook(steps, seconds, folder, scaffold=scaffold))
    seconds, steps = _period(save_checkpoint_secs, save_checkpoint_steps, (600, None))
    if checkpoint_dir and (seconds or steps):
        own.append(CheckpointSaverHook(checkpoint_dir, seconds, steps, scaffold=scaffold))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(creator, [*own, *(hooks or ())], stop_grace_period_secs)
