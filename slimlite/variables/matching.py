"""Finding each variable's value among stored arrays. Either all get one, or none does."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.errors import InvalidArgumentError, NotFoundError
from slimlite.graph.sizes import Sizes, compatible, count, defined, show
from slimlite.scoping import warn
from slimlite.variables import causes
from slimlite.variables.layouts import from_pytorch, is_pytorchs
from slimlite.variables.sources import Entry, Source

__all__ = ["Wanted", "check_all_used", "matched"]

_MOST_HINTS = 20  # Finding near names takes long enough to notice beyond this.
_NARROW = 'A layer\'s variables have the type of its input: convert that with astype("float32").'
_PYTORCH = 'Kernels in PyTorch\'s layout need restore(..., layout="pytorch").'


class Wanted(NamedTuple):
    """A variable that needs a value, by its name in the source."""

    name: str
    dtype: np.dtype[Any]
    sizes: Sizes


def matched(
    source: Source,
    wanted: Sequence[Wanted],
    *,
    reshape: bool = False,
    error_type: type[Exception] | None = None,
    remedy: str = "",
) -> list[Array]:
    """The value of each variable, after checking that all of them fit.

    Args:
        source: The stored arrays.
        wanted: The variables.
        reshape: Accept a stored value of another shape with as many elements.
        error_type: What to raise in place of the errors below.
        remedy: The advice to end an error with, if no likelier cause is found.

    Raises:
        NotFoundError: If the source lacks some variables. It lists every problem.
        InvalidArgumentError: If it has them all, but some in another shape or dtype.
    """
    entries = source.entries
    present = [(each, entries[each.name]) for each in wanted if each.name in entries]
    absent = [each for each in wanted if each.name not in entries]
    misfits = [pair for pair in present if not _fits(source, *pair, reshape)]
    if not absent and not misfits:
        return [_converted(source, each, entry, reshape) for each, entry in present]

    used = {each.name for each, _ in present}
    unused = [name for name in entries if name not in used]
    where = "the source" if source.foreign else "the checkpoint"
    problems = [
        f"Key {each.name} not found in {source.name if source.foreign else 'checkpoint'}."
        + (causes.near(each.name, unused) if place < _MOST_HINTS else "")
        for place, each in enumerate(absent)
    ]
    problems += [
        f"{_shown(each.name, entry)} is {entry.dtype}{show(entry.shape)} in {where}, but "
        f"{each.dtype}{show(each.sizes)} in the model."
        for each, entry in misfits
    ]
    if source.foreign:
        problems += [f"{_shown(name, entries[name])} is left over." for name in unused]
    advice = causes.of_missing([(each.name, each.sizes) for each in absent], source)
    if any(entry.dtype == "float32" and each.dtype == "float64" for each, entry in misfits):
        advice += [] if source.foreign else [_NARROW]
    if any(is_pytorchs(entry.shape, defined(each.sizes) or ()) for each, entry in misfits):
        advice += [_PYTORCH] if source.foreign and source.layout != "pytorch" else []
    heading = f"{source.name} does not fit the model, so nothing was restored:"
    message = "\n".join(["\n  ".join([heading, *problems]), *(advice or filter(None, [remedy]))])
    raise (error_type or (NotFoundError if absent else InvalidArgumentError))(message)


def check_all_used(source: Source, restored: Collection[str], known: Collection[str]) -> None:
    """Warn of stored weights without which the `restored` ones give other numbers.

    `known` has the names of all the model's variables, whether they were restored or not.
    """
    unused = [name for name in source.entries if name not in restored and name not in known]
    if source.foreign:
        left = [name for name in unused if not causes.is_training_state(name, source.entries)]
        advice = "If that is meant, have rename give None for them."
    else:
        left = causes.left_out_of_layers(unused, restored)
        advice = causes.OTHER_SCOPE
    if left:
        shown = [_shown(name, source.entries[name]) for name in left[:_MOST_HINTS]]
        more = f" and {len(left) - len(shown)} more" * (len(left) > len(shown))
        warn(f"The model has no variable for {', '.join(shown)}{more} in {source.name}. {advice}")


def _shown(name: str, entry: Entry) -> str:
    return name if name == entry.key else f"{name} (stored as {entry.key})"


def _arranged(source: Source, wanted: Wanted, value: Array) -> Array:
    """The value in TensorFlow's layout. A table of embeddings has the same in both."""
    if source.layout != "pytorch" or (value.ndim == 2 and causes.is_embedding(wanted.name)):
        return value
    return from_pytorch(value, defined(wanted.sizes) or value.shape)


def _fits(source: Source, wanted: Wanted, entry: Entry, reshape: bool) -> bool:
    shape = _arranged(source, wanted, np.broadcast_to(False, entry.shape)).shape
    if not (
        compatible(shape, wanted.sizes) or (reshape and math.prod(shape) == count(wanted.sizes))
    ):
        return False
    if source.foreign:  # A file of arrays has strings as bytes of a fixed width.
        return bool(np.can_cast(entry.dtype, wanted.dtype, "same_kind"))
    return bool(entry.dtype == wanted.dtype)


def _converted(source: Source, wanted: Wanted, entry: Entry, reshape: bool) -> Array:
    value = _arranged(source, wanted, entry.read())
    if reshape:
        value = value.reshape(defined(wanted.sizes) or value.shape)
    return np.asarray(value, wanted.dtype, order="C")
