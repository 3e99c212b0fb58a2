"""Labelled pictures, kept as one folder for each class."""

from __future__ import annotations

import collections
import copy
import functools
import hashlib
import logging
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from slimlite._paths import PathLike, local_path
from slimlite._types import Array
from slimlite.data.ahead import read_ahead
from slimlite.data.preprocessing import Preprocessing, augmentations
from slimlite.errors import import_extra
from slimlite.kernels.settings import thread_count

__all__ = ["ImageFolder", "Pictures", "find_pictures", "read_pictures"]

_log = logging.getLogger("slimlite")

# HEIC is listed so that, without a plugin for it, a phone's pictures are named and not overlooked.
_PICTURE = re.compile(
    r"\.(jpe?g|jpe|jfif|png|bmp|gif|tiff?|webp|avif|hei[cf]|jp2|p[bgpn]m|tga)\Z", re.IGNORECASE
)
_CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_MOST_SAMPLED = 64
_LARGEST_OWN_SIDE, _USUAL_SIDE = 256, 224


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds, less what file managers leave, in the same order on every system."""
    with os.scandir(folder) as found:
        kept = [e for e in found if not e.name.startswith(".") and e.name not in _CLUTTER]
    return sorted(kept, key=lambda entry: _plain(entry.name))


def _plain(name: str) -> str:
    """A name with its accents composed: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode("utf-8", "backslashreplace"))


def find_pictures(folder: str, outside: Iterable[str] = ()) -> Iterator[str]:
    """The pictures at any depth. Links are followed, but into no folder twice or `outside`."""
    seen, pending = {os.path.realpath(each) for each in outside}, [folder]
    while pending:
        folder = pending.pop()
        if os.path.realpath(folder) not in seen:
            seen.add(os.path.realpath(folder))
            entries = _entries(folder)
            yield from (e.path for e in entries if _PICTURE.search(e.name) and not e.is_dir())
            pending += (entry.path for entry in reversed(entries) if entry.is_dir())


class Pictures(NamedTuple):
    """Pictures that were read together.

    Attributes:
        images: Those that could be read, as a batch.
        kept: Their places among those that were asked for.
        damaged: Why each of the others could not be read, by path.
    """

    images: Array
    kept: Array
    damaged: dict[str, str]


def read_pictures(
    paths: Sequence[str],
    preprocessing: Preprocessing,
    augment: Collection[str] = (),
    seeds: Sequence[Sequence[int]] | None = None,
) -> Pictures:
    """Read pictures on every core. Each one's augmentation follows from its own seed."""
    images = np.empty((len(paths), *preprocessing.size, preprocessing.channels), np.float32)

    def read(place: int) -> str | None:
        seed = () if seeds is None else seeds[place]
        try:
            images[place] = preprocessing.one(paths[place], augment, seed)
        except ValueError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(thread_count(), "slimlite-pictures") as pool:
        problems = list(pool.map(read, range(len(paths))))
    kept = np.flatnonzero([problem is None for problem in problems])
    damaged = {path: problem for path, problem in zip(paths, problems) if problem}
    return Pictures(images[kept] if damaged else images, kept, damaged)


class ImageFolder:
    """Pictures in a folder for each class, such as `photos/cats/2019/a.jpg`. None is read yet.

    Hidden files, and those without a picture's suffix, are passed over. A picture that turns out
    to be damaged is skipped, named once in the log, and kept in `damaged`.

    Args:
        root: The folder that holds the classes' folders.
        classes: The folders to take, in the order of their labels; by default all, sorted.

    Attributes:
        classes: The name of each label.
        paths: Each picture's file.
        labels: Each picture's label.
        damaged: Why each picture that was skipped so far could not be read, by path.

    Raises:
        ValueError: If there are fewer than two classes, or one has no pictures.
    """

    def __init__(self, root: PathLike, classes: Sequence[str] | None = None) -> None:
        self.root = os.path.abspath(local_path(root))
        entries = _entries(self.root)
        folders = {_plain(entry.name): entry.path for entry in entries if entry.is_dir()}
        self.classes = tuple(folders if classes is None else map(_plain, classes))
        loose = [e.name for e in entries if _PICTURE.search(e.name) and not e.is_dir()]
        self._check_classes(folders, loose)
        found = [list(find_pictures(folders[name], [self.root])) for name in self.classes]
        for name, paths in zip(self.classes, found):
            if not paths:
                raise ValueError(
                    f"The class {name!r} has no pictures: {folders[name]} holds no JPEG, PNG or "
                    "other image file. Add some, or move that folder away."
                )
        if loose:
            _log.warning("Left out %d pictures in no class's folder, as %s.", len(loose), loose[0])
        self.paths = [path for paths in found for path in paths]
        self.labels: Array = np.repeat(np.arange(len(found)), list(map(len, found)))
        self.damaged: dict[str, str] = {}

    def _check_classes(self, folders: Mapping[str, str], loose: Sequence[str]) -> None:
        for name, count in collections.Counter(self.classes).items():
            if name not in folders:
                raise ValueError(f"{self.root} has no folder for the class {name!r}.")
            if count > 1:
                raise ValueError(f"classes names {name!r} twice.")
        if len(self.classes) < 2:
            found = f"only one, {self.classes[0]!r}" if self.classes else "none"
            found += ", and its pictures lie loose in it" if loose else ""
            raise ValueError(
                f"{self.root} needs a folder for each of at least two classes, but it has {found}. "
                "Keep pictures as FOLDER/CLASS/picture.jpg."
            )
        names = {name.lower() for name in self.classes}
        if "train" in names and names <= {"train", "test", "val", "valid", "validation"}:
            inner = next(path for name, path in folders.items() if name.lower() == "train")
            if any(entry.is_dir() for entry in _entries(inner)):
                raise ValueError(
                    f"{self.root} holds the splits {', '.join(self.classes)}, and not classes. "
                    f"Use {inner}."
                )

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        return f"<ImageFolder {self.root}: {len(self)} pictures in {len(self.classes)} classes>"

    def split(self, held_out: float = 0.2) -> tuple[ImageFolder, ImageFolder]:
        """The pictures to train on, and this share of each class to hold out.

        The choice follows from the files' names within the root, so it is the same in every run
        and after the root has moved. A class keeps at least one picture to train on.
        """
        if not 0 < held_out < 1:
            raise ValueError(f"held_out must be a share between 0 and 1, not {held_out!r}.")
        order = np.lexsort((np.array([self._lot(path) for path in self.paths]), self.labels))
        sizes = np.bincount(self.labels)
        held = np.zeros(len(self), bool)
        for members in np.split(order, np.cumsum(sizes)[:-1]):
            held[members[: min(max(round(held_out * len(members)), 1), len(members) - 1)]] = True
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))

    def _lot(self, path: str) -> bytes:
        name = _plain(path[len(self.root) :]).replace(os.sep, "/")
        return hashlib.sha256(name.encode()).digest()[:8]

    def take(self, places: Sequence[int] | Array) -> ImageFolder:
        """These pictures alone, with the same classes and the same record of damage."""
        part = copy.copy(self)
        part.paths = [self.paths[place] for place in places]
        part.labels = self.labels[np.asarray(places, int)]
        return part

    def own_preprocessing(self) -> Preprocessing:
        """What suits a sample of the pictures: their size if small and shared, grey if all are."""
        pillow = import_extra("PIL.Image", "report", "Reading pictures")
        sizes, modes = set(), set()
        for path in self.paths[:: -(-len(self) // _MOST_SAMPLED)]:
            try:
                with pillow.open(path) as image:
                    sizes.add(image.size[::-1])
                    modes.add(pillow.getmodebase(image.mode))
            except (OSError, ValueError, pillow.DecompressionBombError):
                continue  # It is named when it is read.
        shared = len(sizes) == 1 and max(*sizes) <= _LARGEST_OWN_SIDE
        size = sizes.pop() if shared else (_USUAL_SIDE, _USUAL_SIDE)
        return Preprocessing(size, 1 if modes == {"L"} else 3)

    def batches(
        self,
        preprocessing: Preprocessing,
        batch_size: int = 32,
        *,
        shuffle: bool = False,
        augment: str | Collection[str] | None = None,
        seed: int | None = None,
    ) -> Iterator[tuple[Array, Array]]:
        """One pass of `(images, labels)`. The next batch is read while this one is used.

        Args:
            preprocessing: How to prepare each picture.
            batch_size: The most pictures in a batch.
            shuffle: Whether to take them in random order.
            augment: Any of "crop", "flip" and "color".
            seed: Fixes the order and the augmentation.
        """
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size!r}.")
        random = np.random.default_rng(seed)
        order = random.permutation(len(self)) if shuffle else np.arange(len(self))
        read = functools.partial(
            self._read, preprocessing, augmentations(augment), int(random.integers(2**63))
        )
        parts = (order[start : start + batch_size] for start in range(0, len(self), batch_size))
        return (batch for batch in read_ahead(read, parts) if len(batch[1]))

    def _read(
        self, preprocessing: Preprocessing, augment: Collection[str], seed: int, places: Array
    ) -> tuple[Array, Array]:
        paths, seeds = [self.paths[n] for n in places], [(seed, n) for n in places]
        pictures = read_pictures(paths, preprocessing, augment, seeds)
        self.note(pictures.damaged)
        return pictures.images, self.labels[places[pictures.kept]]

    def note(self, damaged: Mapping[str, str]) -> None:
        """Record pictures that could not be read, and name those that are new."""
        for path, problem in damaged.items():
            if path not in self.damaged:
                self.damaged[path] = problem
                _log.warning("Skipped a damaged picture. %s", problem)
