"""`statistics`: each output's range, mean, deviation, zeros and dead channels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import Tensor
from slimlite.inspection.entries import Entry, host, needed, read_entries
from slimlite.inspection.geometry import fields, is_plane
from slimlite.inspection.names import ByName
from slimlite.inspection.recording import enclosing
from slimlite.inspection.tables import Column, Table, Tabular, number_text, shape_text, share_text
from slimlite.ops.base import Const
from slimlite.runtime import run, session_for
from slimlite.runtime.feeds import read_feeds

__all__ = ["Evaluated", "Measures", "Statistics", "evaluate", "measure", "statistics"]

_CHUNK = 1 << 18  # Sums are taken in double precision, a cache-sized piece at a time.
_COLUMNS = (
    Column("Output", names=True),
    *(Column(title, numbers=True) for title in ("Shape", "Min", "Max", "Mean", "Std", "Zeros")),
    Column("Dead", numbers=True),
)


class Evaluated(NamedTuple):
    """An output with its value, and which axis holds its channels."""

    entry: Entry
    array: Array
    channel_axis: int
    is_plane: bool = False  # It is [batch, height, width].


class Measures(NamedTuple):
    """One output's statistics. The range, mean and deviation are of its finite values.

    Attributes:
        zeros: The share of values that are 0.
        dead_channels: How many channels are 0 everywhere in the batch.
        channels: How many there are; 0 for a scalar or a vector.
        nans: How many values are NaN, and `infs` how many are infinite.
    """

    shape: tuple[int, ...]
    min: float
    max: float
    mean: float
    std: float
    zeros: float
    dead_channels: int
    channels: int
    nans: int
    infs: int

    def trouble(self) -> str:
        """Its values that are not finite, such as "3 NaN, 1 inf", or ""."""
        counts = {"NaN": self.nans, "inf": self.infs}
        return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)


def measure(array: Array, channel_axis: int = -1) -> Measures:
    """The statistics of an array. Complex values count by magnitude, and text has none."""
    shape, nan = array.shape, math.nan
    if array.dtype.kind not in "biufc" or not array.size:
        return Measures(shape, nan, nan, nan, nan, 0.0, 0, 0, 0, 0)
    array = np.abs(array) if array.dtype.kind == "c" else array
    nonzero = array != 0
    zeros = 1 - np.count_nonzero(nonzero) / array.size
    dead = channels = 0
    if array.ndim > 1:
        channels = shape[channel_axis]
        others = tuple(axis for axis in range(array.ndim) if axis != channel_axis % array.ndim)
        dead = channels - int(np.count_nonzero(nonzero.any(axis=others)))

    values, nans, infs = array.ravel(), 0, 0
    low, high = float(values.min()), float(values.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        nans, infs = int(np.isnan(values).sum()), int(np.isinf(values).sum())
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if values.size else (nan, nan)
    mean, std = _moments(values, max(abs(low), abs(high)) or 1.0) if values.size else (nan, nan)
    return Measures(shape, low, high, mean, std, float(zeros), dead, channels, nans, infs)


def _moments(values: Array, scale: float) -> tuple[float, float]:
    """The mean and deviation. Dividing by the largest value keeps the squares from overflowing."""
    pieces = [values[start : start + _CHUNK] for start in range(0, values.size, _CHUNK)]

    def scaled() -> Iterator[Array]:
        return (np.divide(piece, scale, dtype=np.float64) for piece in pieces)

    mean = sum(float(piece.sum()) for piece in scaled()) / values.size
    variance = sum(float(np.square(piece - mean).sum()) for piece in scaled()) / values.size
    return mean * scale, math.sqrt(variance) * scale


def evaluate(outputs: Any, feeds: Mapping[Any, Any] | None) -> list[Evaluated]:
    """Compute the outputs in one run. Those that are arrays already are taken as they are."""
    entries = read_entries(outputs, arrays=True)
    if not isinstance(outputs, Mapping | str):  # A layer in a branch of cond may have no value.
        entries = [entry for entry in entries if not entry.value.op.guard] or entries
    tensors = [entry.value for entry in entries if isinstance(entry.value, Tensor)]
    if not tensors and feeds is not None and len(feeds):
        raise ValueError("feeds cannot be used, because outputs holds arrays and no tensors.")
    values = dict(zip(tensors, run(tensors, feeds))) if tensors else {}
    found = fields(needed(entries))
    first = {tensor for tensor, field in found.items() if field.channels_first}
    return [
        Evaluated(entry, np.asarray(values[x]), 1 if x in first else -1, is_plane(x, found))
        if isinstance(x := entry.value, Tensor)
        else Evaluated(entry, x, -1, x.ndim == 3)
        for entry in entries
    ]


class Statistics(Tabular, Mapping[str, Measures]):
    """The `Measures` of each output, by name.

    Attributes:
        first_non_finite: The name of the first output to hold a NaN or an inf, or None.
        verdict: A sentence that says so, and what is known of the cause.
    """

    def __init__(self, found: Sequence[Evaluated], feeds: Mapping[Any, Any] | None) -> None:
        self._measures = ByName((e.entry.name, measure(e.array, e.channel_axis)) for e in found)
        culprit = _first([each.entry for each in found if self[each.entry.name].trouble()])
        self.first_non_finite = culprit.name if culprit else None
        self.verdict = "No output holds a NaN or an inf."
        if culprit:
            self.verdict = (
                f"The first output that is not finite is {culprit.name}, with "
                f"{self[culprit.name].trouble()}.{_cause(culprit, feeds)}"
            )

    def __getitem__(self, name: str) -> Measures:
        return self._measures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._measures)

    def __len__(self) -> int:
        return len(self._measures)

    def _tables(self) -> list[Table]:
        rows = [
            [
                name,
                shape_text(each.shape),
                *("" if math.isnan(value) else number_text(value) for value in each[1:5]),
                share_text(each.zeros) if each.zeros else "",
                f"{each.dead_channels}/{each.channels}" if each.dead_channels else "",
                *([each.trouble()] if self.first_non_finite is not None else []),
            ]
            for name, each in self.items()
        ]
        alarms = frozenset(place for place, each in enumerate(self.values()) if each.trouble())
        columns = [*_COLUMNS, *([Column("Not finite")] if alarms else [])]
        return [Table(columns, rows, notes=[self.verdict], alarms=alarms)]


def _first(entries: Sequence[Entry]) -> Entry | None:
    """The entry that is computed first. A normalizer stands for the layer that it is part of."""
    if not entries or not all(isinstance(entry.value, Tensor) for entry in entries):
        return next(iter(entries), None)
    first = min(entries, key=lambda entry: entry.value.op.id)
    if first.call is None or host(first.call) is first.call:
        return first
    return next((entry for entry in entries if entry.call is host(first.call)), first)


def _finite(array: Array) -> bool:
    return array.dtype.kind not in "fc" or bool(np.isfinite(array).all())


def _cause(entry: Entry, feeds: Mapping[Any, Any] | None) -> str:
    if not isinstance(entry.value, Tensor):
        return ""
    graph, ops = entry.value.graph, needed([entry])
    fed = read_feeds(graph, feeds)
    for tensor, array in fed.items():
        if tensor.op in ops and not _finite(array):
            return f" The value fed to {tensor.op.name} is not finite either."
    own = (op for op in ops if entry.call is None or entry.call in enclosing(op.call))
    read = dict.fromkeys(x for op in own for x in op.inputs if x not in fed)
    for tensor in read:
        if (
            type(tensor.op.definition) is Const
            and tensor.known is not None
            and len(tensor.sizes or ()) > 1
        ):
            if not _finite(tensor.known):
                return " The array that it was given is not finite either."
        elif tensor.op.definition.is_variable and not _finite(session_for(graph).peek([tensor])[0]):
            return f" The variable {tensor.op.name} is not finite either."
    return ""


def statistics(outputs: Any, feeds: Mapping[Any, Any] | None = None) -> Statistics:
    """Each output's range, mean, deviation, share of zeros and dead channels, from one run.

    >>> x = slim.constant([[0.0, 1.0], [0.0, 3.0]])
    >>> found = slim.statistics({"x": x, "log": slim.math.log(x)})
    >>> found["x"].mean, found["x"].dead_channels, found.first_non_finite
    (1.0, 1, 'log')

    Args:
        outputs: A tensor or several, for every layer behind them; a mapping of tensors or of
            arrays; or a collection's name.
        feeds: Values for placeholders.

    Returns:
        A mapping by name, which prints as a table and names the first NaN or inf.
    """
    return Statistics(evaluate(outputs, feeds), feeds)
