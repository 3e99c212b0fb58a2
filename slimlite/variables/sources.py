"""What variables are restored from: a checkpoint, a file of arrays or a mapping."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from slimlite._paths import PathLike
from slimlite._types import Array
from slimlite.checkpoint import CheckpointReader, foreign
from slimlite.checkpoint.files import as_path

__all__ = ["Entry", "Layout", "Rename", "Source", "SourceLike", "entry_for", "open_source"]

SourceLike: TypeAlias = PathLike | Mapping[str, ArrayLike]
Rename: TypeAlias = Callable[[str], str | None] | Mapping[str, str | None]
Layout: TypeAlias = Literal["tensorflow", "pytorch"]


class Entry(NamedTuple):
    """A stored array, perhaps not read yet, and the name under which it is stored."""

    key: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    read: Callable[[], Array]


@dataclasses.dataclass(frozen=True)
class Source:
    """Stored arrays, under the names that a model would give them.

    Attributes:
        name: What messages call it.
        entries: The arrays.
        foreign: Whether it is something other than a checkpoint. Its floats are then converted to
            the model's type, and every entry is expected to have a variable.
        layout: The order of its kernels' axes.
    """

    name: str
    entries: Mapping[str, Entry]
    foreign: bool = False
    layout: Layout = "tensorflow"


def entry_for(key: str, value: Array) -> Entry:
    """The entry of an array that is in memory already."""
    return Entry(key, value.dtype, value.shape, functools.partial(np.asarray, value))


def open_source(
    source: SourceLike, rename: Rename | None = None, layout: Layout = "tensorflow"
) -> Source:
    """Open what `slim.restore` is given. A checkpoint's arrays are read only when asked for."""
    if layout not in ("tensorflow", "pytorch"):
        raise ValueError(f'layout must be "tensorflow" or "pytorch", not {layout!r}.')
    if not (rename is None or callable(rename) or isinstance(rename, Mapping)):
        raise TypeError(
            f"rename must be a function, or a dict from patterns to replacements, not {rename!r}."
        )
    if isinstance(source, Mapping):
        name, is_foreign = "the mapping", True
        entries = {key: entry_for(key, _copied(key, value)) for key, value in source.items()}
    elif foreign.is_array_file(name := as_path(source)):
        is_foreign = True
        entries = {key: entry_for(key, value) for key, value in foreign.read_arrays(name).items()}
    else:
        reader = CheckpointReader(name)
        name, is_foreign, entries = reader.prefix, False, _entries_in(reader)
    if layout == "pytorch":  # Its batch norm counts batches, and slim's has no use for that.
        entries = {k: v for k, v in entries.items() if not k.endswith("num_batches_tracked")}
    if rename is not None:
        entries = _renamed(entries.items(), rename)
    return Source(name, entries, is_foreign, layout)


def _copied(key: object, value: ArrayLike) -> Array:
    array = None if isinstance(value, Mapping) else np.asarray(value)
    if not isinstance(key, str) or array is None:
        raise TypeError(
            f"The weights must be one flat mapping from names to arrays, but {key!r} maps to a "
            f"{type(value).__name__}."
        )
    return array.copy()


def _entries_in(reader: CheckpointReader) -> dict[str, Entry]:
    """Each entry by its key and, in an object-based checkpoint, by its variable's name too."""
    dtypes = reader.get_variable_to_dtype_map()
    entries = {
        key: Entry(key, dtypes[key], tuple(shape), functools.partial(reader.get_tensor, key))
        for key, shape in reader.get_variable_to_shape_map().items()
    }
    return {name: entries[key] for name, key in reader.keys_by_variable_name().items()} | entries


def _renamed(entries: Iterable[tuple[str, Entry]], rename: Rename) -> dict[str, Entry]:
    renamed: dict[str, Entry] = {}
    for old, entry in entries:
        new = rename(old) if callable(rename) else _substituted(old, rename)
        if new is None:
            continue
        if not isinstance(new, str):
            raise TypeError(f"rename must give a name or None, but gives {new!r} for {old!r}.")
        if renamed.setdefault(new, entry) is not entry:
            raise ValueError(
                f"rename gives both {renamed[new].key!r} and {old!r} the name {new!r}."
            )
    return renamed


def _substituted(name: str, rules: Mapping[str, str | None]) -> str | None:
    for pattern, replacement in rules.items():
        if replacement is not None:
            name = re.sub(pattern, replacement, name)
        elif re.search(pattern, name):
            return None
    return name
