"""A copy of the model that computes on its share of each batch, here or on a worker."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.graph import GraphKeys
from slimlite.model.fitting.examples import Batch, Part
from slimlite.model.fitting.objective import Objective, Task
from slimlite.runtime import Session

__all__ = ["Replica", "Totals", "Work"]

Work: TypeAlias = Literal["gradients", "statistics", "scores"]


class Totals(NamedTuple):
    """What came of some examples.

    Attributes:
        examples: How many could be read.
        loss: Their mean loss.
        seen, right: How many there were of each class, and how many of those scored highest.
        gradients: The mean gradient of each trained variable, by name.
        state: The variables that the network itself has changed, such as moving averages.
        damaged: Why each picture that was left out could not be read.
    """

    examples: int = 0
    loss: float = 0.0
    seen: Any = 0
    right: Any = 0
    gradients: Mapping[str, Array] = {}
    state: Mapping[str, Array] = {}
    damaged: Mapping[str, str] = {}

    @classmethod
    def of(cls, shares: Sequence[Totals]) -> Totals:
        """Several together. Each counts by its number of examples."""
        damaged = {path: why for each in shares for path, why in each.damaged.items()}
        shares = [each for each in shares if each.examples]
        examples = sum(each.examples for each in shares)
        if len(shares) < 2:
            return (shares[0] if shares else cls())._replace(damaged=damaged)

        def mean(values: Sequence[Any]) -> Any:
            if np.asarray(values[0]).dtype.kind != "f":
                return values[0]  # A counter, which every share has moved alike.
            total = values[0] * (shares[0].examples / examples)
            for value, share in zip(values[1:], shares[1:]):
                total += value * (share.examples / examples)
            return total

        return cls(
            examples,
            mean([each.loss for each in shares]),
            sum(each.seen for each in shares),
            sum(each.right for each in shares),
            {name: mean([x.gradients[name] for x in shares]) for name in shares[0].gradients},
            {name: mean([x.state[name] for x in shares]) for name in shares[0].state},
            damaged,
        )


class _Loaded:
    """An objective in a Session, whose plans and packed weights last from step to step."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.session = objective, Session(graph=objective.trace.graph)
        self._variables = objective.trace.variables
        self._held: dict[str, Array] = {}
        self.session.run(objective.trace.graph.get_collection(GraphKeys.TABLE_INITIALIZERS))

    @functools.cached_property
    def gradients(self) -> dict[str, Any]:
        return self.objective.gradients()

    def load(self, values: Mapping[str, Array]) -> None:
        new = {k: values[k] for k in self._variables if values[k] is not self._held.get(k)}
        self.session.load({self._variables[k]: value for k, value in new.items()}, copy=False)
        self._held |= new
        self._before = self.session.peek(self._variables.values())

    def changed(self) -> dict[str, Array]:
        """The variables that have been assigned to since `load`, which will set them again."""
        now = zip(self._variables, self._before, self.session.peek(self._variables.values()))
        found = {name: value for name, before, value in now if value is not before}
        self._held = {name: value for name, value in self._held.items() if name not in found}
        return found


class Replica:
    """Its results follow from a call's arguments alone, so any other replica can stand in for it.

    Args:
        task: What to build.
        values: Every variable's value. Each call brings those that have changed since.
        read_early: Read the next part while computing, and not only afterwards.
    """

    def __init__(self, task: Task, values: Mapping[str, Array], read_early: bool) -> None:
        self._task, self._values, self._read_early = task, values, read_early
        self._loaded: dict[bool, _Loaded] = {}
        self._reader = ThreadPoolExecutor(1, "slimlite-ahead")
        self._ahead: dict[str, Future[Batch]] = {}

    def __call__(
        self,
        changed: Mapping[str, Array],
        work: Work,
        part: Part,
        following: Part | None = None,
        decay: float = 0,
    ) -> Totals:
        """Do some work on a part, and start to read the one that is likely to follow."""
        ahead = self._ahead.pop(part.key, None)
        batch = part.read() if ahead is None else ahead.result()
        with self._reading(following):
            if not len(batch.labels):
                return Totals(damaged=batch.damaged)
            training = work != "scores"
            if training not in self._loaded:
                self._loaded[training] = _Loaded(Objective(self._task, training))
            self._loaded[training].load({**self._values, **changed})
            return self._compute(self._loaded[training], work, batch, decay)

    @contextlib.contextmanager
    def _reading(self, part: Part | None) -> Iterator[None]:
        def start() -> None:
            if part is not None and part.preprocessing is not None:
                context = contextvars.copy_context()
                self._ahead = {part.key: self._reader.submit(context.run, part.read)}

        if self._read_early:
            start()
        yield
        if not self._read_early:
            start()

    def _compute(self, loaded: _Loaded, work: Work, batch: Batch, decay: float) -> Totals:
        objective = loaded.objective
        objective.check_labels(batch.labels)
        feeds = {**dict(zip(objective.trace.inputs, batch.inputs)), objective.labels: batch.labels}
        if work != "scores":
            feeds[objective.decay] = np.array(decay, np.float32)
        fetches = [
            objective.loss,
            objective.classified,
            loaded.gradients if work == "gradients" else {},
            objective.updates if work != "scores" else [],
        ]
        try:
            loss, classified, gradients, _ = loaded.session.run(fetches, feeds)
        finally:
            state = loaded.changed()
        totals = Totals(len(batch.labels), float(loss), 0, 0, gradients, state, batch.damaged)
        if not classified:
            return totals
        labels, chosen = (np.ravel(each).astype(np.int64) for each in classified)
        known = (labels >= 0) & (labels < objective.count)  # A user's loss may ignore others.
        seen, right = (
            np.bincount(labels[among], minlength=objective.count)
            for among in (known, labels == chosen)
        )
        return totals._replace(seen=seen, right=right)

    def close(self) -> None:
        """Free the plans and the reading thread."""
        self._reader.shutdown(wait=False, cancel_futures=True)
        for each in self._loaded.values():
            each.session.close()
