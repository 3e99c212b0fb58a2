"""`Model.fit`, `evaluate` and `predict`. What does their work is loaded on first use."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slimlite.data.preprocessing import Preprocessing
    from slimlite.model.fitting.results import Evaluation, History
    from slimlite.model.prediction import Prediction
    from slimlite.model.wrapper import Model
    from slimlite.training.optimizers import Optimizer

__all__ = ["check_count", "class_names", "evaluate", "fit", "predict"]


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Raise unless an argument is None or a whole number of at least this."""
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if value is not None and not (whole and operator.index(value) >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def class_names(classes: Iterable[str] | int) -> tuple[str, ...]:
    """The names of classes that are given by name or by their number."""
    if isinstance(classes, str):
        raise TypeError(f"classes must be a list of names, or their number, not {classes!r}.")
    if not isinstance(classes, Iterable):
        check_count("classes", classes, 2)
    return tuple(map(str, classes if isinstance(classes, Iterable) else range(classes)))


def fit(
    self: Model,
    data: Any,
    labels: Any = None,
    *,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    loss: Callable[[Any, Any], Any] | None = None,
    optimizer: str | Optimizer | Callable[[Any], Optimizer] = "adam",
    learning_rate: float | None = None,
    schedule: str | Callable[[float], float] | None = None,
    trainable_scopes: str | Sequence[str] | None = None,
    new_scopes: str | Sequence[str] | None = None,
    classes: Sequence[str] | int | None = None,
    held_out: Any = None,
    augment: str | Collection[str] | None = None,
    preprocessing: Preprocessing | None = None,
    seed: int = 0,
    logdir: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> History:
    """Train the model in place. docs/fine_tuning.md has the defaults and the details.

    >>> x = np.random.default_rng(0).normal(size=(200, 4))
    >>> model = slim.Model(lambda x: slim.linear(x, 2))
    >>> history = model.fit(x, x[:, 0] > 0, learning_rate=0.1, epochs=10)
    >>> model.evaluate(x, x[:, 0] > 0).accuracy > 0.95
    True

    The function is given `is_training` and `num_classes` if it takes them, and from then on the
    model builds it for inference. Ctrl-C saves, and leaves the model with the weights so far.

    Args:
        data: An `ImageFolder`; an array, or a tuple of one for each input; or an iterable of
            `(*inputs, labels)` batches.
        labels: Those of the arrays. They may also come last in the tuple.
        epochs: How many passes to make over the data.
        steps: How many steps to take, instead.
        batch_size: The most examples in a step, over all workers; by default 32.
        loss: `loss(outputs, labels)` gives a tensor; by default, softmax cross-entropy.
        optimizer: A name such as "adam", "momentum" or "sgd"; a function from the rate to an
            optimizer; or an optimizer, which keeps its own rate.
        learning_rate: The highest rate.
        schedule: "cosine", "constant", or a function from the share done to the rate's factor.
        trainable_scopes: The scopes to train, among which "head" and "all" may be. By default,
            a new head on restored weights is trained alone, and otherwise everything is.
        new_scopes: Scopes that start afresh, besides a head that does not fit the classes.
        classes: The names or the number of the classes, for data other than an `ImageFolder`.
        held_out: What to evaluate on after each epoch: a share of `data`, or other data. By
            default, a fifth of an `ImageFolder`, and none of anything else.
        augment: Any of "crop", "flip" and "color", or "none", for pictures; by default "crop".
        preprocessing: By default the model's, or else what suits an `ImageFolder`.
        seed: Fixes the first weights, the order and the augmentation.
        logdir: The run folder to write, and to resume from.
        workers: Train on a local Dask cluster of this many processes.
        scheduler: Train on the Dask cluster with this address, or of this `Client`.

    Returns:
        Each epoch's loss and accuracy, and the last evaluation.
    """
    arguments = locals()
    from slimlite.model.fitting.driver import Driver
    from slimlite.model.fitting.recipe import Request

    return Driver(self, Request(*(arguments[name] for name in Request._fields))).run()


def evaluate(
    self: Model,
    data: Any,
    labels: Any = None,
    *,
    batch_size: int | None = None,
    loss: Callable[[Any, Any], Any] | None = None,
) -> Evaluation:
    """The loss and the accuracy by class, in inference mode. The arguments are those of `fit`.

    An `ImageFolder`'s classes are matched to the model's by name.
    """
    from slimlite.model.fitting.scoring import evaluate_model

    return evaluate_model(self, data, labels, batch_size, loss)


def predict(self: Model, *pictures: Any, batch_size: int = 32) -> list[Prediction]:
    """The likeliest class of each picture, in order.

    Args:
        *pictures: Paths, Pillow images or uint8 arrays, or lists or batches of these. A float
            array is a batch of inputs that need no preprocessing.
        batch_size: How many to run at once.

    Raises:
        ValueError: If a picture cannot be read.
    """
    from slimlite.model.prediction import predictions

    return predictions(self, pictures, batch_size)
