"""Sharing batches among replicas, and evaluating with them."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from slimlite._types import Array
from slimlite.data.folders import ImageFolder, read_pictures
from slimlite.model.fitting.examples import Examples, Order, Part, Stream, open_data
from slimlite.model.fitting.objective import Objective, Task
from slimlite.model.fitting.replica import Replica, Totals, Work
from slimlite.model.fitting.results import Evaluation
from slimlite.model.methods import check_count
from slimlite.model.networks import Network
from slimlite.runtime import Session
from slimlite.training.loops.terminal import above_bars

if TYPE_CHECKING:
    from slimlite.model.wrapper import Model

__all__ = ["Team", "check_classes", "evaluate_model", "note_damage", "with_next"]

T = TypeVar("T")


def with_next(items: Iterable[T]) -> Iterator[tuple[T, T | None]]:
    """Each item with the one after it, or None."""
    pairs: Iterator[Any] = itertools.pairwise(itertools.chain(items, [None]))
    return pairs


class Team:
    """The replicas that do the work: one in this process, or one on each Dask worker."""

    def __init__(self, task: Task, values: Mapping[str, Array], client: Any = None) -> None:
        self._first = values
        self._replicas: Any
        if client is None:
            self._replicas = _Here(Replica(task, values, read_early=True))
        else:
            from slimlite.parallel.replicas import Replicas

            # With one seed, every share would get the same dropout masks.
            make = functools.partial(Replica, task._replace(seed=None), values, read_early=False)
            self._replicas = Replicas(client, make)
        self._is_remote = client is not None
        self._damaged: set[str] = set()

    def run(
        self,
        work: Work,
        values: Mapping[str, Array],
        part: Part,
        following: Part | None,
        decay: float = 0,
    ) -> Totals:
        """Do some work on one batch with these weights. Only those that have changed are sent."""
        if following and self._is_remote and not following.on_disk:
            following = None  # Its arrays would be sent twice.

        def calls(workers: int) -> list[tuple[Any, ...]]:
            ahead = itertools.chain(
                following.shares(workers) if following else (), [None] * workers
            )
            return [(work, share, then, decay) for share, then in zip(part.shares(workers), ahead)]

        changed = {name: x for name, x in values.items() if x is not self._first[name]}
        totals = Totals.of(self._replicas.map(changed, calls))
        if self._is_remote:
            self._confirm(totals.damaged, part)
        return totals

    def _confirm(self, damaged: Mapping[str, str], part: Part) -> None:
        """Raise if a picture that a worker could not read is sound: the worker is at fault."""
        for path in damaged.keys() - self._damaged:
            if part.preprocessing and not read_pictures([path], part.preprocessing).damaged:
                raise FileNotFoundError(
                    f"A worker cannot read a picture that this process can. {damaged[path]}. Every "
                    "worker needs the folder at the same path, as on a shared file system."
                )
            self._damaged.add(path)

    def score(
        self, values: Mapping[str, Array], data: Examples | Stream, batch_size: int | None
    ) -> Totals:
        """Go through some data in inference mode."""
        totals = Totals()
        for part, following in with_next(data.parts(Order(batch_size))):
            found = self.run("scores", values, part, following)._replace(state={})
            note_damage(data.folder, found.damaged)
            totals = Totals.of([totals, found])
        return totals

    def close(self) -> None:
        """Free the replicas."""
        self._replicas.close()


class _Here:
    """One replica, used as `parallel.replicas.Replicas` are."""

    def __init__(self, replica: Replica) -> None:
        self._replica, self.close = replica, replica.close

    def map(self, shared: Any, calls: Callable[[int], list[tuple[Any, ...]]]) -> list[Totals]:
        return [self._replica(shared, *arguments) for arguments in calls(1)]


def note_damage(folder: ImageFolder | None, damaged: Mapping[str, str]) -> None:
    """Have a folder name those of its damaged pictures that are new."""
    if folder is not None and not damaged.keys() <= folder.damaged.keys():
        with above_bars():
            folder.note(damaged)


def check_classes(objective: Objective, classes: tuple[str, ...] | None) -> None:
    """Raise unless the network scores as many classes as are named."""
    if classes is not None and objective.count not in (0, len(classes)):
        raise ValueError(
            f"There are {len(classes)} classes, but the model scores {objective.count}. Give its "
            "function a parameter named num_classes, and use that for the last layer."
        )


def evaluate_model(
    model: Model, given: Any, labels: Any, batch_size: int | None, loss: Callable[..., Any] | None
) -> Evaluation:
    """`Model.evaluate`."""
    check_count("batch_size", batch_size)
    if isinstance(given, ImageFolder) and model.preprocessing is None:
        raise ValueError(
            "The model has no preprocessing, so it cannot take pictures. Give the one that it was "
            "trained with: Model(fn, preprocessing=slim.data.Preprocessing(size))."
        )
    data = open_data(given, labels, model.preprocessing, model.classes)
    data.batch_size(batch_size)
    classes = model.classes or (data.folder.classes if data.folder else None)
    with model._lock:
        task = Task.of(Network.of(model.fn), data.first(), model._weights.float_type(), loss)
        objective = Objective(task, training=False)
        check_classes(objective, classes)
        objective.trace.warn_of_training_mode()
        with Session(graph=objective.trace.graph) as session:
            model._weights.load(objective.trace, session)
            weights = model._weights = model._weights.updated(objective.trace, session)
    with contextlib.closing(Team(task, weights.values)) as team:
        totals = team.score(weights.values, data, batch_size)
    if not totals.examples:
        raise ValueError(f"None of the {len(totals.damaged)} pictures can be read.")
    return Evaluation(totals, classes)
