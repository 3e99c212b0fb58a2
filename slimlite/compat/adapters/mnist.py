"""The MNIST tutorial's loader. It reads local files, and never downloads them."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.errors import DataLossError, NotFoundError
from slimlite.graph import DTypeLike, as_dtype, dtypes, get_default_graph

__all__ = [
    "DataSet",
    "Datasets",
    "dense_to_one_hot",
    "extract_images",
    "extract_labels",
    "read_data_sets",
]

_SOURCE = "https://storage.googleapis.com/cvdf-datasets/mnist/"


def _parsed(data: bytes, rank: int, name: object) -> Array:
    """The array in an IDX file of bytes."""
    start = 4 + 4 * rank
    if data[:4] != bytes([0, 0, 8, rank]) or len(data) < start:
        raise DataLossError(f"{name} is not an MNIST file of {'images' if rank > 1 else 'labels'}.")
    shape = np.frombuffer(data[4:start], ">u4").tolist()
    if len(data) - start != math.prod(shape):
        raise DataLossError(
            f"{name} should hold {math.prod(shape)} values, but has {len(data) - start}. Download "
            "it again."
        )
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def _extracted(file: BinaryIO, rank: int) -> Array:
    name = getattr(file, "name", "The file")
    try:
        return _parsed(gzip.decompress(file.read()), rank, name)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DataLossError(f"{name} cannot be unzipped: {error}. Download it again.") from None


def dense_to_one_hot(labels_dense: Array, num_classes: int) -> Array:
    """A row of floats for each label, with a one in that label's column."""
    return np.eye(num_classes).take(np.ravel(labels_dense), 0)


def extract_images(f: BinaryIO) -> Array:
    """The uint8 `[count, rows, columns, 1]` images in an open, gzipped file."""
    return _extracted(f, 3)[..., None]


def extract_labels(f: BinaryIO, one_hot: bool = False, num_classes: int = 10) -> Array:
    """The labels in an open, gzipped file."""
    labels = _extracted(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


class DataSet:
    """Images with their labels, handed out in batches.

    Args:
        images: uint8 `[count, rows, columns, 1]`.
        labels: One for each image.
        fake_data: Hold nothing, and give only batches that ask for `fake_data`.
        one_hot: Whether the labels of fake data are rows.
        dtype: uint8 keeps the pixels, and float32 scales them to `[0, 1]`.
        reshape: Make each image one row.
        seed: Fixes the shuffling, as the graph's seed otherwise does.
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: DTypeLike = "float32",
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        if as_dtype(dtype) not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"The dtype of the images must be uint8 or float32, not {dtype}.")
        if len(images) != len(labels):
            raise ValueError(f"There are {len(images)} images, but {len(labels)} labels.")
        if reshape and not fake_data:
            images = images.reshape(len(images), math.prod(images.shape[1:]))
        if as_dtype(dtype) is dtypes.float32 and not fake_data:
            images = images.astype(np.float32) * np.float32(1 / 255)
        # Old programs read and replace these under their private names.
        self._images, self._labels = images, labels
        self._num_examples = 10000 if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0
        self.one_hot = one_hot
        self._random = np.random.RandomState(get_default_graph().seed if seed is None else seed)

    images = property(lambda self: self._images, doc="The images, in this epoch's order.")
    labels = property(lambda self: self._labels, doc="Their labels.")
    num_examples = property(lambda self: self._num_examples, doc="How many there are.")
    epochs_completed = property(lambda self: self._epochs_completed, doc="The passes so far.")

    def _shuffle(self) -> None:
        order = self._random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> Any:
        """The next images and their labels. A batch may span the end of an epoch."""
        if fake_data:
            return [[1] * 784] * batch_size, [[1] + [0] * 9 if self.one_hot else 0] * batch_size
        if not len(self._images):
            raise ValueError("The data set is empty.")
        if shuffle and not (self._epochs_completed or self._index_in_epoch):
            self._shuffle()
        images, labels = [], []
        while True:
            span = slice(
                self._index_in_epoch, min(self._index_in_epoch + batch_size, self._num_examples)
            )
            images.append(self._images[span])
            labels.append(self._labels[span])
            self._index_in_epoch, batch_size = span.stop, batch_size - (span.stop - span.start)
            if not batch_size:
                return np.concatenate(images), np.concatenate(labels)
            self._epochs_completed, self._index_in_epoch = self._epochs_completed + 1, 0
            if shuffle:
                self._shuffle()


class Datasets(NamedTuple):
    """The three parts of the data."""

    train: DataSet
    validation: DataSet
    test: DataSet


def _read(folder: Path, stem: str, rank: int, source_url: str | None) -> Array:
    name = f"{stem}-idx{rank}-ubyte"
    if (zipped := folder / f"{name}.gz").is_file():
        with zipped.open("rb") as file:
            return _extracted(file, rank)
    for path in (folder / name, folder / name.replace("-idx", ".idx")):  # As unzippers name it.
        if path.is_file():
            return _parsed(path.read_bytes(), rank, path)
    raise NotFoundError(
        f"{folder} has no {name}.gz, and slimlite downloads nothing. Put MNIST's four files there, "
        f"such as {source_url or _SOURCE}{name}.gz."
    )


def read_data_sets(
    train_dir: str | os.PathLike[str],
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: DTypeLike = "float32",
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = _SOURCE,
) -> Datasets:
    """The data in a folder's four files, gzipped or not. The first training images validate.

    `source_url` is where the error for a missing file says to get it. `DataSet` has the others.
    """
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in range(3)))
    folder, parts = Path(local_path(train_dir)), []
    for split in ("train", "t10k"):
        images = _read(folder, f"{split}-images", 3, source_url)[..., None]
        labels = _read(folder, f"{split}-labels", 1, source_url)
        parts.append((images, dense_to_one_hot(labels, 10) if one_hot else labels))
    (images, labels), test = parts
    if not 0 <= validation_size <= len(images):
        raise ValueError(
            f"validation_size must be within [0, {len(images)}], not {validation_size}."
        )
    train = images[validation_size:], labels[validation_size:]
    validation = images[:validation_size], labels[:validation_size]
    pairs = train, validation, test
    return Datasets(*(DataSet(x, y, False, one_hot, dtype, reshape, seed) for x, y in pairs))
