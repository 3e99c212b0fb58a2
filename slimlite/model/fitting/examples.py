"""The data of `fit` and `evaluate`, cut into batches that are read where they are used."""

from __future__ import annotations

import dataclasses
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.data.folders import ImageFolder, read_pictures
from slimlite.data.preprocessing import Preprocessing
from slimlite.errors import suggest
from slimlite.graph.sizes import show
from slimlite.scoping.calls import brief

__all__ = ["Batch", "Examples", "Order", "Part", "Stream", "open_data"]

_BATCH_SIZE = 32


class Batch(NamedTuple):
    """Examples as a net takes them, and why each damaged picture was left out."""

    inputs: tuple[Array, ...]
    labels: Array
    damaged: dict[str, str]


@dataclasses.dataclass(frozen=True, eq=False)
class Part:
    """A batch, or a worker's share of one, before its pictures are read.

    Attributes:
        inputs: With a `preprocessing`, one array of paths or of uint8 pictures.
        seeds: A row for each picture, so that its augmentation is the same in any share.
        key: The same in its copies, and in no other part.
    """

    inputs: tuple[Array, ...]
    labels: Array
    preprocessing: Preprocessing | None = None
    augment: tuple[str, ...] = ()
    seeds: Array | None = None
    key: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def on_disk(self) -> bool:
        """Whether it names files."""
        return self.preprocessing is not None and self.inputs[0].dtype == object

    def shares(self, workers: int) -> list[Part]:
        """A share for each worker, or fewer: batch norm needs two examples in each."""
        count = max(min(workers, len(self.labels) // 2), 1)
        bounds = [len(self.labels) * n // count for n in range(count + 1)]
        return [self._rows(slice(*pair)) for pair in itertools.pairwise(bounds)]

    def _rows(self, rows: slice) -> Part:
        return dataclasses.replace(
            self,
            inputs=tuple(x[rows] for x in self.inputs),
            labels=self.labels[rows],
            seeds=None if self.seeds is None else self.seeds[rows],
            key=f"{self.key} {rows}",
        )

    def read(self) -> Batch:
        """Read, prepare and augment the pictures, if it has any."""
        if self.preprocessing is None:
            return Batch(self.inputs, self.labels, {})
        seeds = None if self.seeds is None else self.seeds.tolist()
        found = read_pictures(list(self.inputs[0]), self.preprocessing, self.augment, seeds)
        return Batch((found.images,), self.labels[found.kept], found.damaged)


class Order(NamedTuple):
    """How to go through the data. Without a seed, it is taken as it comes."""

    batch_size: int | None
    seed: int | None = None
    epoch: int = 0
    augment: tuple[str, ...] = ()

    def seeds(self, places: Array) -> Array:
        """Those of the examples at these places."""
        return np.stack(np.broadcast_arrays(self.seed or 0, self.epoch, places), 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Data that can be taken in any order: the rows `places` of arrays, or of a folder's paths."""

    inputs: tuple[Any, ...]
    labels: Array
    places: Array
    preprocessing: Preprocessing | None
    folder: ImageFolder | None = None
    repeats = True

    def first(self) -> Part:
        """Something of the type of every batch."""
        return self.part(self.places[:1], Order(None))

    def batch_size(self, asked: int | None) -> int:
        """The most examples in a batch."""
        return int(asked or _BATCH_SIZE)

    def steps(self, batch_size: int | None) -> int:
        """The batches in an epoch."""
        return -(-len(self.places) // self.batch_size(batch_size))

    def parts(self, order: Order, skip: int = 0) -> Iterator[Part]:
        """An epoch's batches. They are as even as can be, so the last is not left tiny."""
        places = self.places
        if order.seed is not None:
            places = np.random.default_rng([order.seed, order.epoch]).permutation(places)
        count = self.steps(order.batch_size)
        for n in range(skip, count):
            yield self.part(
                places[len(places) * n // count : len(places) * (n + 1) // count], order
            )

    def part(self, places: Array, order: Order) -> Part:
        """These rows."""
        rows = np.sort(places)  # Arrays on disk are read in order,
        back = np.searchsorted(rows, places)  # and a worker's share is still a random one.
        inputs = tuple(np.asarray(x[rows])[back] for x in self.inputs)
        seeds = order.seeds(places) if order.augment else None
        return Part(inputs, self.labels[places], self.preprocessing, order.augment, seeds)

    def split(self, share: float) -> tuple[Examples, Examples]:
        """The examples to train on, and a share to hold out that is the same in every run."""
        if self.folder is not None:
            paths = set(self.folder.split(share)[1].paths)
            held = np.array([path in paths for path in self.folder.paths])
        else:
            lots = np.random.default_rng(0).permutation(len(self.places))
            held = lots < min(max(round(share * len(lots)), 1), len(lots) - 1)
        kept, out = (dataclasses.replace(self, places=self.places[x]) for x in (~held, held))
        return kept, out


class Stream:
    """Batches that come ready-made from an iterable, in its order."""

    folder = None

    def __init__(self, batches: Iterable[Any], preprocessing: Preprocessing | None) -> None:
        self._batches, self._opened = batches, iter(batches)
        self.repeats = self._opened is not batches
        first = next(self._opened, None)
        if first is None:
            raise ValueError("The data has no batches. A generator can be used only once.")
        self._opened = itertools.chain([first], self._opened)
        inputs, labels = _batch(first)
        self.preprocessing = _for_pictures(inputs, preprocessing)
        self._first, self._begun = Part(inputs, labels, self.preprocessing), False

    def first(self) -> Part:
        """Something of the type of every batch."""
        return self._first

    def batch_size(self, asked: int | None) -> None:
        """Raise if a size is asked for."""
        if asked is not None:
            raise ValueError("batch_size cannot be given with data that is in batches already.")

    def steps(self, batch_size: int | None) -> int | None:
        """The batches in an epoch, if that is known."""
        self.batch_size(batch_size)
        return len(self._batches) if self.repeats and isinstance(self._batches, Sized) else None

    def parts(self, order: Order) -> Iterator[Part]:
        """An epoch's batches."""
        batches, self._begun = self._batches if self._begun else self._opened, True
        done = 0
        for inputs, labels in map(_batch, batches):
            self._check_like_first((*inputs, labels))
            seeds = order.seeds(done + np.arange(len(labels))) if order.augment else None
            done += len(labels)
            yield Part(inputs, labels, self.preprocessing, order.augment, seeds)

    def _check_like_first(self, arrays: Sequence[Array]) -> None:
        def kinds(batch: Sequence[Array]) -> str:
            skipped = self.preprocessing is not None  # Pictures may be of any size.
            shown = [
                f"{x.dtype.name.rstrip('1234567890')}{show((None, *x.shape[1:]))}" for x in batch
            ]
            return ", ".join(["uint8"] * (skipped and batch[0].dtype == np.uint8) + shown[skipped:])

        first, now = kinds((*self._first.inputs, self._first.labels)), kinds(arrays)
        if now != first:
            raise ValueError(f"Every batch must be like the first, {first}, but one is {now}.")


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape") or hasattr(value, "__array__")


def _indexable(value: Any) -> Any:
    """An array as it is if its rows can be picked, so that one on disk stays there."""
    return value if isinstance(getattr(value, "dtype", None), np.dtype) else np.asarray(value)


def _checked(inputs: Sequence[Any], given: Any) -> Array:
    """The labels as an array, once every input is known to have as many rows."""
    labels = np.asarray(given)
    shapes = [tuple(x.shape) for x in (*inputs, labels)]
    if not all(shapes) or len({shape[0] for shape in shapes}) > 1 or not len(labels):
        raise ValueError(
            "The inputs and the labels need the same number of examples along axis 0, and at least "
            f"one, but their shapes are {', '.join(map(show, shapes))}."
        )
    if labels.dtype.kind not in "biuf":
        raise TypeError(
            f"Labels must be numbers, not {brief(labels.flat[0])!r}. Number the classes with "
            "np.unique(labels, return_inverse=True), and give their names as classes=."
        )
    return labels


def _batch(item: Any) -> tuple[tuple[Array, ...], Array]:
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise TypeError(f"Each batch must be (inputs, labels), not {brief(item)!r}.")
    # A generator may fill the same arrays again while these are still waiting.
    *inputs, labels = (np.asarray(each).copy() for each in item)
    return tuple(inputs), _checked(inputs, labels)


def _for_pictures(
    inputs: Sequence[Any], preprocessing: Preprocessing | None
) -> Preprocessing | None:
    """The preprocessing if these are pictures: any other arrays are taken to be prepared."""
    are_pictures = len(inputs) == 1 and inputs[0].dtype == np.uint8 and len(inputs[0].shape) > 2
    return preprocessing if are_pictures else None


def _relabelled(folder: ImageFolder, classes: Sequence[str] | None) -> Array:
    if classes is None:
        return folder.labels
    numbers = {name: label for label, name in reversed(list(enumerate(classes)))}
    for name in folder.classes:
        if name not in numbers:
            raise ValueError(
                f"{folder.root} has the class {name!r}, which is not among the model's "
                f"{len(classes)}.{suggest(name, classes, 1)}"
            )
    labels: Array = np.array([numbers[name] for name in folder.classes])[folder.labels]
    return labels


def open_data(
    data: Any, labels: Any, preprocessing: Preprocessing | None, classes: Sequence[str] | None
) -> Examples | Stream:
    """Whatever `fit` is given. A folder's labels become the places of their names in `classes`."""
    if isinstance(data, ImageFolder):
        if labels is not None:
            raise TypeError("An ImageFolder has its own labels, so labels cannot be given.")
        if not len(data):
            raise ValueError(f"{data!r} is empty.")
        paths, preprocessing = (
            np.array(data.paths, object),
            preprocessing or data.own_preprocessing(),
        )
        return Examples(
            (paths,), _relabelled(data, classes), np.arange(len(data)), preprocessing, data
        )
    if isinstance(data, str | bytes | os.PathLike):
        raise TypeError(f"To use a folder of pictures, pass slim.data.ImageFolder({str(data)!r}).")
    if labels is None and isinstance(data, tuple | list) and len(data) > 1 and _is_array(data[0]):
        data, labels = tuple(data[:-1]), data[-1]
    if labels is not None:
        inputs = tuple(map(_indexable, data if isinstance(data, tuple) else [data]))
        labels = _checked(inputs, labels)
        return Examples(
            inputs, labels, np.arange(len(labels)), _for_pictures(inputs, preprocessing)
        )
    if _is_array(data) or isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise TypeError(
            "The data must be an ImageFolder, arrays with their labels, or an iterable of "
            f"(inputs, labels) batches, not {brief(data)!r} alone."
        )
    return Stream(data, preprocessing)
