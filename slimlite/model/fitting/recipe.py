"""The arguments of `fit`, and the defaults that follow from the data and the weights."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from slimlite.data.preprocessing import Preprocessing
from slimlite.errors import suggest
from slimlite.graph import Tensor
from slimlite.model.methods import check_count
from slimlite.training.optimizers import OPTIMIZER_CLS_NAMES, Optimizer

__all__ = ["Request", "Start"]

Start: TypeAlias = Literal["scratch", "head", "restored"]
"""What is trained: new weights alone, new ones on a frozen trunk, or some that were restored."""

_OPTIMIZERS = {name.lower(): make for name, make in OPTIMIZER_CLS_NAMES.items()}
_ADAPTIVE_RATES = {"scratch": 0.003, "head": 0.01, "restored": 0.0005}
_PLAIN_RATES = {"scratch": 0.03, "head": 0.03, "restored": 0.003}
_STEPS = {"scratch": 1500, "head": 200, "restored": 200}
_MOST_EPOCHS = {"scratch": 50, "head": 20, "restored": 20}
_FEWEST_EPOCHS = 3
_WARM_UP = 0.05


def _cosine(done: float) -> float:
    return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


_SCHEDULES: dict[str, Callable[[float], float]] = {"cosine": _cosine, "constant": lambda done: 1}


def _check_among(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        remedy = suggest(name, known, 1) or f" There are {', '.join(known)}."
        raise ValueError(f"There is no {kind} named {name!r}.{remedy}")


class Request(NamedTuple):
    """The arguments of `Model.fit`, as they were given."""

    data: Any
    labels: Any
    epochs: int | None
    steps: int | None
    batch_size: int | None
    loss: Callable[[Any, Any], Any] | None
    optimizer: Any
    learning_rate: float | None
    schedule: str | Callable[[float], float] | None
    trainable_scopes: str | Sequence[str] | None
    new_scopes: str | Sequence[str] | None
    classes: Sequence[str] | int | None
    held_out: Any
    augment: str | Collection[str] | None
    preprocessing: Preprocessing | None
    seed: int
    logdir: Any
    workers: int | None
    scheduler: Any

    def check(self) -> None:
        """Raise for what is wrong whatever the data and the model are."""
        for name in ("epochs", "steps", "batch_size", "workers"):
            check_count(name, getattr(self, name))
        check_count("seed", -1 if self.seed is None else self.seed, 0)
        for first, second in (("epochs", "steps"), ("workers", "scheduler")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(f"Give either {first} or {second}, and not both.")
        rate = self.learning_rate
        if rate is not None and not (isinstance(rate, numbers.Real) and 0 < rate < math.inf):
            raise ValueError(f"learning_rate must be a positive number, not {rate!r}.")
        if not (self.schedule is None or callable(self.schedule)):
            _check_among("schedule", str(self.schedule), _SCHEDULES)
        if isinstance(self.optimizer, Optimizer):
            for name in ("learning_rate", "schedule"):
                if getattr(self, name) is not None:
                    raise ValueError(
                        f"An optimizer that is made already keeps its own rate, so {name} cannot "
                        "be given. Pass its name, or a function from the rate to an optimizer."
                    )
        elif not callable(self.optimizer):
            _check_among("optimizer", str(self.optimizer).lower(), _OPTIMIZERS)
        if not isinstance(self.preprocessing, Preprocessing | None):
            raise TypeError(
                f"preprocessing must be a slim.data.Preprocessing, not {self.preprocessing!r}."
            )

    def make_optimizer(self, rate: Tensor) -> Optimizer:
        """The optimizer, with this rate unless it has its own."""
        given = self.optimizer
        if isinstance(given, Optimizer):
            return given
        made = given(rate) if callable(given) else _OPTIMIZERS[given.lower()](rate)
        if not isinstance(made, Optimizer):
            raise TypeError(f"optimizer must give one of slim.optimizers, not {made!r}.")
        return made

    def highest_rate(self, start: Start, optimizer: Optimizer) -> float:
        """The learning rate before the schedule's factor."""
        rates = _ADAPTIVE_RATES if optimizer.get_name() in ("Adam", "RMSProp") else _PLAIN_RATES
        return float(self.learning_rate or rates[start])

    def total_epochs(self, start: Start, per_epoch: int | None) -> int | None:
        """How many epochs to make, unless `steps` decides."""
        if self.epochs or self.steps:
            return self.epochs
        if per_epoch is None:
            return 1
        return min(max(-(-_STEPS[start] // per_epoch), _FEWEST_EPOCHS), _MOST_EPOCHS[start])

    def factor(self, total: int | None) -> Callable[[int], float]:
        """The function from the steps that are done to the factor on the next one's rate."""
        given = self.schedule or ("cosine" if total else "constant")
        if total is None and given != "constant":
            raise ValueError(
                "A schedule needs to know how long training is, and this data has no length. Give "
                'steps=, or schedule="constant".'
            )
        schedule = given if callable(given) else _SCHEDULES[given]
        return lambda step: schedule((step + 0.5) / total if total else 0)
