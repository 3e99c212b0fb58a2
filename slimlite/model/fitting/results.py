"""What `fit` and `evaluate` return."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from slimlite.inspection.tables import Column, Table, Tabular, counted, number_text
from slimlite.model.fitting.replica import Totals

__all__ = ["Epoch", "Evaluation", "History"]


def _percent(share: float | None) -> str:
    """It reads 100.0% only if there was no mistake."""
    return "" if share is None else f"{share if share == 1 else min(share, 0.999):.1%}"


def _skipped(damaged: Mapping[str, str]) -> list[str]:
    return [f"Skipped {counted(len(damaged), 'damaged picture')}."] if damaged else []


class Evaluation(Tabular):
    """How a model did on some data. It prints as a table of accuracy by class.

    Attributes:
        loss: The mean, without regularization.
        accuracy: The share that was classified rightly, or None if the labels are not classes.
        by_class: The same for each class that the data has, by name.
        examples: How many there were.
        damaged: Why each picture that was skipped could not be read, by path.
    """

    def __init__(self, totals: Totals, classes: Sequence[str] | None) -> None:
        self.loss, self.examples, self.damaged = totals.loss, totals.examples, dict(totals.damaged)
        seen, right = np.atleast_1d(totals.seen, totals.right)
        names = classes or map(str, range(len(seen)))
        self._rows = [(name, int(n), int(hits)) for name, n, hits in zip(names, seen, right) if n]
        self.accuracy = float(right.sum() / seen.sum()) if self._rows else None
        self.by_class = {name: float(hits / count) for name, count, hits in self._rows}

    def summary(self) -> str:
        """The loss and the accuracy in a few words."""
        accuracy = "" if self.accuracy is None else f", accuracy {_percent(self.accuracy)}"
        return f"loss {number_text(self.loss)}{accuracy}"

    def _tables(self) -> list[Table]:
        if not self._rows:
            row = [f"{self.examples:,}", number_text(self.loss)]
            columns = [Column("Examples", True), Column("Loss", True)]
            return [Table(columns, [row], notes=_skipped(self.damaged))]
        total = "All", sum(row[1] for row in self._rows), sum(row[2] for row in self._rows)
        *rows, last = (
            [name, f"{count:,}", f"{hits:,}", _percent(hits / count)]
            for name, count, hits in (*self._rows, total)
        )
        columns = [Column("Class"), *(Column(x, True) for x in ("Examples", "Right", "Accuracy"))]
        notes = [f"The mean loss is {number_text(self.loss)}.", *_skipped(self.damaged)]
        return [Table(columns, rows, last, notes=notes)]


class Epoch(NamedTuple):
    """One pass over the data, or as much of one as was made.

    Attributes:
        number: It counts from 1.
        step: The global step at its end.
        training: Its batches, each as it did in training mode before its own step.
        held_out: The held-out data at its end, if there is any.
    """

    number: int
    step: int
    training: Evaluation
    held_out: Evaluation | None


@dataclasses.dataclass(repr=False)
class History(Tabular):
    """What a call of `fit` did. It prints as a table of the epochs and one of the classes.

    Attributes:
        epochs: Those of this call, and not those before it resumed.
        held_out: How the final weights do on the held-out data, if there is any.
        damaged: Why each picture that was skipped could not be read, by path.
    """

    epochs: list[Epoch] = dataclasses.field(default_factory=list)
    held_out: Evaluation | None = None
    damaged: dict[str, str] = dataclasses.field(default_factory=dict)

    def closing_tables(self) -> list[Table]:
        """Accuracy by class, on the held-out data if there is any, and the count of damage."""
        last = self.held_out or (self.epochs[-1].training if self.epochs else None)
        if last is None:
            return []
        (table,) = last._tables()
        notes = [x for x in table.notes if x not in _skipped(last.damaged)] + _skipped(self.damaged)
        title = "Held out" if self.held_out else "The last epoch's training batches"
        return [table._replace(title=title, notes=notes)]

    def _tables(self) -> list[Table]:
        def cells(result: Evaluation | None) -> list[str]:
            return [number_text(result.loss), _percent(result.accuracy)] if result else []

        rows = [
            [str(each.number), f"{each.step:,}", *cells(each.training), *cells(each.held_out)]
            for each in self.epochs
        ]
        titles = ["Epoch", "Step", "Loss", "Accuracy", "Held-out loss", "Held-out accuracy"]
        columns = [Column(title, True) for title in titles[: 6 if self.held_out else 4]]
        return [Table(columns, rows), *self.closing_tables()]
