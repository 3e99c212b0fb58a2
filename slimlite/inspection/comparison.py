"""`compare`: where two sets of named arrays first diverge."""

from __future__ import annotations

import itertools
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.graph import Operand
from slimlite.inspection.names import ByName
from slimlite.inspection.tables import (
    Column,
    Table,
    Tabular,
    counted,
    number_text,
    shape_text,
    share_text,
)
from slimlite.scoping.calls import brief

__all__ = ["Comparison", "Difference", "compare"]

Arrays = Mapping[str, Any] | str | os.PathLike[str]

_MOST_NAMED = 5
_MOST_TRANSPOSED_AXES = 5


class Difference(NamedTuple):
    """How the two arrays of one name differ.

    Attributes:
        matches: Whether they agree within the tolerance.
        absolute: The largest difference; NaN if the shapes differ.
        relative: That, over the largest finite magnitude in either array.
        remark: What else there is to see, such as a transposition that would make them agree.
    """

    matches: bool
    shape: tuple[int, ...]
    absolute: float
    relative: float
    remark: str = ""


class Comparison(Tabular, Mapping[str, Difference]):
    """The `Difference` of each name that both sides have, in the order of the first.

    Attributes:
        first_divergence: The first name whose arrays do not agree, or None.
        only_in_a: The names that the second side lacks, and `only_in_b` those that the first does.
    """

    def __init__(
        self, differences: dict[str, Difference], only_in_a: list[str], only_in_b: list[str]
    ) -> None:
        self._differences = ByName(differences)
        self.only_in_a, self.only_in_b = only_in_a, only_in_b
        self.first_divergence = next((name for name in self if not self[name].matches), None)

    def __getitem__(self, name: str) -> Difference:
        return self._differences[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._differences)

    def __len__(self) -> int:
        return len(self._differences)

    def __bool__(self) -> bool:
        """Whether every shared name agrees, so that `assert compare(a, b)` means what it says."""
        return self.first_divergence is None

    def _tables(self) -> list[Table]:
        rows = [
            [
                name,
                shape_text(each.shape),
                *("" if math.isnan(x) else number_text(x) for x in (each.absolute, each.relative)),
                "ok" if each.matches else f"DIFFERS: {each.remark}",
            ]
            for name, each in self.items()
        ]
        notes = [f"No divergence in {counted(len(self), 'output')}."]
        if self.first_divergence is not None:
            place = list(self).index(self.first_divergence)
            after = f", after {list(self)[place - 1]} agrees" if place else ""
            notes = [f"They first diverge at {self.first_divergence}{after}."]
        for side, names in (("a", self.only_in_a), ("b", self.only_in_b)):
            notes += [f"Only in {side}: {_some(names)}."] if names else []
        numbers = (Column(title, numbers=True) for title in ("Shape", "Difference", "Relative"))
        columns = [Column("Output", names=True), *numbers, Column("Verdict")]
        alarms = frozenset(place for place, each in enumerate(self.values()) if not each.matches)
        return [Table(columns, rows, notes=notes, alarms=alarms)]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return (", ".join(names[:_MOST_NAMED]) or "nothing") + more


def _read(source: Arrays, side: str) -> dict[str, Array]:
    if isinstance(source, str | os.PathLike):
        with open(local_path(source), "rb") as file:
            try:
                with np.lib.npyio.NpzFile(file) as archive:
                    return dict(archive)
            except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
                raise ValueError(
                    f"{os.fspath(source)} is not an .npz file of arrays: {error}"
                ) from None
    if not isinstance(source, Mapping):
        raise TypeError(
            f"{side} must be a mapping of arrays or the path of an .npz file, not "
            f"{brief(source)!r}. For one array, write {{'output': array}}."
        )
    for name, value in source.items():
        if isinstance(value, Operand):
            raise TypeError(f"{side}[{name!r}] is a tensor. Compare what slim.run gives for it.")
    return {str(name): np.asarray(value) for name, value in source.items()}


def _values(a: Array, b: Array, rtol: float, atol: float) -> Difference:
    """The difference between arrays of one shape."""
    kinds = a.dtype.kind + b.dtype.kind
    if not set(kinds) <= set("biufc"):
        same = a.tolist() == b.tolist()
        return Difference(same, a.shape, math.nan, math.nan, "" if same else "not equal")
    equal = a == b
    x, y = (each.astype(np.complex128 if "c" in kinds else np.float64) for each in (a, b))
    with np.errstate(all="ignore"):
        gaps = np.where(equal | (np.isnan(x) & np.isnan(y)), 0.0, np.abs(x - y))
    gaps = np.where(np.isnan(gaps), np.inf, gaps)
    scale = max(float(np.abs(each[np.isfinite(each)]).max(initial=0)) for each in (x, y))
    worst = float(gaps.max(initial=0))
    wrong = np.asarray(~equal if set(kinds) <= set("biu") else gaps > atol + rtol * scale)
    remark = ""
    if wrong.any():
        index = np.unravel_index(np.argmax(np.where(wrong, gaps, -1)), a.shape)
        remark = (
            f"{share_text(float(wrong.mean()))} of values; {a[index].item():.6g} against "
            f"{b[index].item():.6g} at {[int(each) for each in index]}"
        )
    return Difference(not remark, a.shape, worst, worst / scale if scale else worst, remark)


def _difference(a: Array, b: Array, rtol: float, atol: float) -> Difference:
    if a.shape == b.shape:
        return _values(a, b, rtol, atol)
    remark = f"b has shape {shape_text(b.shape)}"
    if a.ndim == b.ndim <= _MOST_TRANSPOSED_AXES:
        for order in itertools.permutations(range(b.ndim)):
            turned = b.transpose(order)
            if turned.shape == a.shape and _values(a, turned, rtol, atol).matches:
                remark += f", and agrees after transpose{order}"
                break
    elif a.size == b.size and _values(a, b.reshape(a.shape), rtol, atol).matches:
        remark += ", and agrees after a reshape"
    return Difference(False, a.shape, math.nan, math.nan, remark)


def compare(a: Arrays, b: Arrays, *, rtol: float = 1e-4, atol: float = 1e-6) -> Comparison:
    """Show where two sets of named arrays first diverge, as when checking a port.

    >>> ours = {"conv1": np.ones(4), "conv2": np.ones(4)}
    >>> slim.compare(ours, {**ours, "conv2": np.zeros(4)}).first_divergence
    'conv2'

    Args:
        a: A mapping of arrays, or the path of an `.npz` file. Its order is the one followed.
        b: The same.
        rtol: Floats agree if no difference exceeds `atol`, plus this share of the largest
            magnitude in either array. NaNs in the same places agree. Integers must be equal.
        atol: See `rtol`.

    Returns:
        A mapping by name, which prints as a table and is true if every shared name agrees.

    Raises:
        ValueError: If the two have no name in common.
    """
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"rtol and atol must be 0 or more, not {rtol!r} and {atol!r}.")
    left, right = _read(a, "a"), _read(b, "b")
    shared = [name for name in left if name in right]
    if not shared:
        raise ValueError(
            f"a and b have no name in common: a has {_some(list(left))}, and b has "
            f"{_some(list(right))}. Rename one side's keys."
        )
    return Comparison(
        {name: _difference(left[name], right[name], rtol, atol) for name in shared},
        [name for name in left if name not in right],
        [name for name in right if name not in left],
    )
