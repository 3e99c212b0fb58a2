"""From pictures to classes and their probabilities."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.data.ahead import read_ahead
from slimlite.data.folders import ImageFolder, read_pictures
from slimlite.graph.sizes import show
from slimlite.model.methods import check_count
from slimlite.model.networks import Network, before_softmax, main_output
from slimlite.model.tracing import Trace

if TYPE_CHECKING:
    from slimlite.model.wrapper import Model

__all__ = ["Prediction", "each_prediction", "predictions"]


class Prediction(NamedTuple):
    """A picture's likeliest class.

    Attributes:
        name: The class's name, or its number as text if the model has no names.
        probability: Its probability.
        label: Its number.
        probabilities: Those of all the classes.
    """

    name: str
    probability: float
    label: int
    probabilities: Array

    def __repr__(self) -> str:
        return f"<Prediction {self.name!r}: {self.probability:.3f}>"


def predictions(model: Model, given: Sequence[Any], batch_size: int) -> list[Prediction]:
    """`Model.predict`."""
    check_count("batch_size", batch_size)
    if not isinstance(model.fn, Network):
        original, model = model, copy.copy(model)
        model._become(Network.of(model.fn), original._weights, original._latest)
    found: list[Prediction] = []
    for each in given if any(map(_is_input, given)) else [given]:
        if not _is_input(each) and model.preprocessing is not None:
            for result in each_prediction(model, list(_pictures(each)), batch_size):
                if isinstance(result, str):
                    raise ValueError(result)
                found.append(result)
            continue
        batches = [each] if isinstance(each, np.ndarray) else each
        if not isinstance(batches, list | tuple) or not all(hasattr(x, "shape") for x in batches):
            raise ValueError(
                "The model has no preprocessing, so it cannot take pictures. Write Model(fn, "
                "preprocessing=slim.data.Preprocessing(size)), or pass a batch as an array."
            )
        for batch in batches:
            for start in range(0, len(batch), batch_size):
                found += _classified(model, np.asarray(batch[start : start + batch_size]))
    return found


def _is_input(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _pictures(value: Any) -> Iterator[Any]:
    if isinstance(value, ImageFolder):
        yield from value.paths
    elif isinstance(value, np.ndarray) and value.dtype.kind not in "OU":
        batched = value.ndim == 4 or (value.ndim == 3 and value.shape[-1] > 4)
        yield from value if batched else [value]
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        for each in value:
            yield from _pictures(each)
    else:
        yield value


def each_prediction(
    model: Model, pictures: Sequence[Any], batch_size: int
) -> Iterator[Prediction | str]:
    """Each picture's prediction, or why it cannot be read. The model must have a preprocessing."""
    preprocessing = model.preprocessing
    assert preprocessing is not None
    parts = [pictures[start : start + batch_size] for start in range(0, len(pictures), batch_size)]
    for part, read in zip(parts, read_ahead(lambda x: read_pictures(x, preprocessing), parts)):
        found = dict(zip(read.kept, _classified(model, read.images) if len(read.kept) else ()))
        yield from (found.get(place) or read.damaged[x] for place, x in enumerate(part))


def _logits(trace: Trace) -> Any:
    return before_softmax(main_output(trace.result))


def _classified(model: Model, batch: Array) -> list[Prediction]:
    logits = model._run([batch], _logits)[1]
    count = logits.shape[-1] if logits.ndim > 1 else 0
    names = model.classes or [str(label) for label in range(count)]
    if count < 2 or count != len(names) or logits.size != len(batch) * count:
        wanted = f"the {len(names)} classes" if model.classes else "two or more classes"
        raise ValueError(
            f"predict needs a score for each of {wanted}, but for a batch of {len(batch)} the "
            f"model gives {show(logits.shape)}. Call the model itself for other results."
        )
    rows = logits.reshape(-1, count).astype(np.float64)
    rows = np.exp(rows - rows.max(1, keepdims=True))
    rows /= rows.sum(1, keepdims=True)
    return [Prediction(names[n], float(x[n]), int(n), x) for n, x in zip(rows.argmax(1), rows)]
