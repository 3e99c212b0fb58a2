"""Giving variables their values before training, and saving them while it goes on."""

from __future__ import annotations

import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from slimlite import checkpoint, errors
from slimlite._types import Array
from slimlite.checkpoint.prefixes import is_prefix, step_in, steps_of
from slimlite.graph import Graph, GraphKeys
from slimlite.ops.base import Const
from slimlite.ops.stateful.variables import is_variable_initialized
from slimlite.runtime import Session, session_for
from slimlite.training.optimizers.train_ops import DEFAULT, or_default
from slimlite.variables import Saver, Variable

__all__ = [
    "Checkpoints",
    "Timer",
    "hand_over",
    "initialize",
    "keep_values",
    "local_initializers",
    "log",
    "refuse_distribution",
    "require_ready",
    "start",
    "unready",
    "values_in",
    "write_graph_text",
]

log = logging.getLogger("slimlite")

_MOST_BYTES_AS_TEXT = 32 << 20


def refuse_distribution(**given: Any) -> None:
    """Raise for an argument that is set, and that only has a meaning with several machines."""
    for name, value in given.items():
        if (not value) if name == "is_chief" else value:
            remedy = 'Pass "" for it.' if name == "master" else "Leave it out."
            raise errors.UnimplementedError(
                f"slimlite runs in one process, so {name} cannot be {value!r}. {remedy}"
            )


class Timer:
    """Says when a period has passed. With a period of 0 or None, it never has."""

    def __init__(self, seconds: float | None, due_at_once: bool = False) -> None:
        self._seconds = seconds
        self._due = time.monotonic() + (0 if due_at_once else seconds or 0)

    def due(self) -> bool:
        """Whether the period has passed since `restart`."""
        return bool(self._seconds) and time.monotonic() >= self._due

    def restart(self) -> None:
        """Begin the next period."""
        self._due = time.monotonic() + (self._seconds or 0)


class Checkpoints:
    """The series of checkpoints in a training folder. Without a saver, it saves nothing."""

    def __init__(
        self, prefix: str | None, saver: Saver | None, global_step: Any, seconds: float | None
    ) -> None:
        self.timer = Timer(seconds)
        self._prefix, self._saver, self._global_step = prefix, saver, global_step
        self.latest: str | None = None
        self.has_folder = prefix is not None

    def resume(self, session: Session) -> bool:
        """Restore the newest one, if there is any."""
        if self._prefix is None or self._saver is None:
            return False
        folder = os.path.dirname(self._prefix) or os.curdir
        os.makedirs(folder, exist_ok=True)
        state = checkpoint.get_checkpoint_state(folder)
        self.latest = self._unlisted(self._prefix) if state is None else checkpoint.resolve(folder)
        if self.latest is None:
            return False
        try:
            self._saver.restore(session, self.latest)
        except (errors.NotFoundError, errors.InvalidArgumentError) as error:
            raise type(error)(
                f"{error.message}\nTraining resumes from {folder} because it holds a checkpoint. "
                "To fine-tune or to start again, train in a new folder."
            ) from None
        # Only the series' own are ever deleted, and never the checkpoint that it was tuned from.
        listed = state.all_model_checkpoint_paths if state else []
        self._saver.recover_last_checkpoints(
            path for path in listed if step_in(path, self._prefix) is not None
        )
        log.info("Resuming from %s", self.latest)
        return True

    def _unlisted(self, prefix: str) -> str | None:
        """The last of the series, in a folder that has lost its state file."""
        if self._global_step is None:
            return prefix if is_prefix(prefix) else None
        return next(reversed(steps_of(prefix)), None)

    def save(self, session: Session) -> None:
        """Write the next one, unless training has diverged."""
        if self._prefix is None or self._saver is None:
            return
        self.check_finite(session)
        self.latest = self._saver.save(session, self._prefix, self._global_step)
        self.timer.restart()
        log.info("Saved %s", self.latest)

    def check_finite(self, session: Session) -> None:
        """Raise if a weight is not finite. Other variables, such as a best loss, may be inf."""
        variables = session.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        for variable, value in values_in(session, variables).items():
            if variable.dtype.is_floating and not np.isfinite(value).all():
                if variable.trainable or np.isnan(value).any():
                    raise self.diverged(f"{variable.op.name} holds inf or nan")

    def diverged(self, cause: str) -> errors.InvalidArgumentError:
        """The error that ends a run whose numbers are no longer finite."""
        kept = (
            f"The last good checkpoint is {self.latest}." if self.latest else "Nothing was saved."
        )
        return errors.InvalidArgumentError(
            f"Training stopped: {cause}. {kept} Look for NaN in the inputs, lower the learning "
            "rate, or clip the gradients."
        )


def values_in(
    session: Session, variables: Iterable[Variable] | None = None
) -> dict[Variable, Array]:
    """The values of those variables, by default global and local, that have one."""
    variables = _all_variables(session.graph) if variables is None else list(variables)
    probes = session.graph.attached(_probes)
    with session.graph.as_default(), session.graph.control_dependencies(None):
        probes.update({v: is_variable_initialized(v) for v in variables if v not in probes})
    ready = Session.run(session, [probes[variable] for variable in variables])
    found = [variable for variable, has_value in zip(variables, ready) if has_value]
    return dict(zip(found, session.peek(found)))


def _probes(graph: Graph) -> dict[Variable, Any]:
    return {}


class _LastRun:
    """Lets training in a new folder start as the last run did, and not where that one ended."""

    def __init__(self, graph: Graph) -> None:
        self.started_from: dict[Variable, Array] = {}
        self.left: weakref.WeakValueDictionary[Variable, Array] = weakref.WeakValueDictionary()

    def undone(self, values: dict[Variable, Array]) -> dict[Variable, Array]:
        """The values, with those that it left set back or, if it initialized them, dropped."""
        others = {v: value for v, value in values.items() if self.left.get(v) is not value}
        if len(others) < len(values):
            log.warning(
                "A new logdir starts a new run, and not from the weights that the last one left. "
                "To go on from those, call slim.restore on its folder first."
            )
        self.started_from = {v: x for v, x in self.started_from.items() if v in values} | others
        return self.started_from


def _all_variables(graph: Graph) -> list[Variable]:
    keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES
    return [variable for key in keys for variable in graph.get_collection(key)]


def keep_values(graph: Graph) -> None:
    """Have `slim.run` keep the values that it initialized, though a loop's Session sets its own."""
    session = session_for(graph)
    session.load(values_in(session), copy=False)


def start(
    session: Session,
    checkpoints: Checkpoints,
    init_op: Any,
    init_feed_dict: Mapping[Any, Any] | None,
    init_fn: Callable[[Session], Any] | None,
    local_init_op: Any,
    ready_op: Any,
) -> None:
    """Resume, or else initialize. The arguments are those of `train`."""
    graph = session.graph
    variables = graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
    if not checkpoints.resume(session):
        if or_default(init_op, lambda: DEFAULT) is DEFAULT:
            given = values_in(session_for(graph), variables)
            if checkpoints.has_folder:
                given = graph.attached(_LastRun).undone(given)
            session.load(given, copy=False)
            init_op = [variable.initializer for variable in variables if variable not in given]
        initialize(session, init_op, init_feed_dict, init_fn)
    local_init_op = or_default(local_init_op, lambda: local_initializers(graph))
    if local_init_op is not None:
        session.run(local_init_op)
    require_ready(unready(session, ready_op))


def initialize(
    session: Session,
    init_op: Any,
    feeds: Mapping[Any, Any] | None,
    init_fn: Callable[[Session], Any] | None,
) -> None:
    """Run `init_op` and call `init_fn`, where there are such."""
    if init_op is not None:
        session.run(init_op, feeds)
    if init_fn is not None:
        with session.as_default():  # So slim.restore and Variable.load act on it too.
            init_fn(session)


def local_initializers(graph: Graph) -> list[Any]:
    """The ops that set up what no checkpoint holds: local variables and tables."""
    variables = graph.get_collection(GraphKeys.LOCAL_VARIABLES)
    return [v.initializer for v in variables] + graph.get_collection(GraphKeys.TABLE_INITIALIZERS)


def unready(session: Session, ready_op: Any) -> list[str]:
    """The names that `ready_op` gives; by default, those of all variables that have no value."""
    if or_default(ready_op, lambda: DEFAULT) is DEFAULT:
        ready = values_in(session)
        return [v.op.name for v in _all_variables(session.graph) if v not in ready]
    names = None if ready_op is None else session.run(ready_op)
    found = np.ravel(np.asarray([] if names is None else names, object))
    return [name.decode() if isinstance(name, bytes) else str(name) for name in found]


def require_ready(missing: list[str]) -> None:
    """Raise if there are variables that have no value."""
    if missing:
        raise RuntimeError(
            "Init operations did not make model ready. These variables have no value: "
            f"{', '.join(missing)}. init_op, init_fn or the saver must cover them."
        )


def write_graph_text(graph: Graph, folder: str) -> None:
    """Write `graph.pbtxt`, from which programs freeze a trained model."""
    from slimlite.graphdef import write_graph  # Training with no folder has no use for it.

    definitions = (op.definition for op in graph.get_operations())
    held = sum(x.value.nbytes for x in definitions if type(x) is Const and all(x.value.strides))
    if held > _MOST_BYTES_AS_TEXT:
        log.warning("No graph.pbtxt is written: the graph's constants take %d MB.", held >> 20)
        return
    try:
        write_graph(graph, folder, "graph.pbtxt")
    except Exception as error:  # Nothing about this file may keep a model from training.
        log.info("No graph.pbtxt is written: %s", error)


def hand_over(session: Session, saved: bool) -> None:
    """Give the trained values to the Session that `slim.run` uses. `saved`: a folder has them."""
    values, heir = values_in(session), session_for(session.graph)
    heir.load(values, copy=False)
    if saved:
        session.graph.attached(_LastRun).left.update(zip(values, heir.peek(values)))
