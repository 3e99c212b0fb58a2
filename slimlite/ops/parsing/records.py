"""Reading the features of serialized `Example`s and `SequenceExample`s as arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite import protos
from slimlite._types import Array
from slimlite.errors import suggest
from slimlite.graph import DType, dtypes
from slimlite.graph.sizes import Sizes, show
from slimlite.ops.strings.text import excerpt

__all__ = ["KINDS", "Features", "padded_rows", "parsed", "zeros"]

KINDS = {dtypes.float32: "float_list", dtypes.int64: "int64_list", dtypes.string: "bytes_list"}

_LONG = 256  # Longer lists of numbers are read from their bytes, not one at a time.


def parsed(kind: Any, data: bytes, where: str) -> Any:
    """The message in a record."""
    try:
        return protos.parse(kind, data)
    except ValueError:
        raise ValueError(
            f"Could not parse example input{where}: its {len(data):,} bytes, {excerpt(data)}, are "
            f"not a serialized {kind.__name__}."
        ) from None


def zeros(shape: Sequence[int], dtype: DType) -> Array:
    """An array of zeros or of empty strings."""
    return np.full(shape, b"" if dtype is dtypes.string else 0, dtype.numpy)


def _numbers(numbers: protos.Message, dtype: DType) -> Array:
    numbers.DiscardUnknownFields()
    data, length = np.frombuffer(numbers.SerializeToString(), np.uint8), len(numbers.value)
    if dtype is dtypes.float32:
        return data[-4 * length :].view("<f4").astype(np.float32)
    # Varints, of which the first two are the field's tag and length.
    ends = np.flatnonzero(data < 0x80)[1:] + 1
    starts, sizes = ends[:-1], np.diff(ends)
    values = (data[starts] & 0x7F).astype(np.uint64)
    for place in range(1, sizes.max()):
        longer = np.flatnonzero(sizes > place)
        values[longer] |= (data[starts[longer] + place] & 0x7F).astype(np.uint64) << np.uint64(
            7 * place
        )
    return values.view(np.int64)


class Features:
    """The features, or the feature lists, of one record.

    Args:
        table: The message's map from keys.
        where: Words that say in an error which record this is.
    """

    def __init__(self, table: Any, where: str = "") -> None:
        self._table, self._where = table, where

    def _values(self, feature: Any, key: str, dtype: DType) -> Array | None:
        kind = feature.WhichOneof("kind")
        if kind is None:
            return None
        if kind != KINDS[dtype]:
            held = next(each for each in KINDS if KINDS[each] == kind)
            raise self._error(key, f"Data types don't match: it holds {held}, not {dtype}.")
        holder = getattr(feature, kind)
        values = holder.value
        if len(values) > _LONG and dtype is not dtypes.string:
            return _numbers(holder, dtype)
        return np.array(values[:], dtype.numpy)

    def _error(self, key: str, why: str) -> ValueError:
        return ValueError(f"Key: {key}{self._where}. {why}")

    def _absent(self, key: str, what: str, remedy: str) -> ValueError:
        keys = sorted(map(str, self._table))
        others = suggest(key, set(keys) - {key}) or f" The record has {keys[:20]}."
        return self._error(key, f"{what} is required but could not be found. {remedy}{others}")

    def _shaped(self, values: Array, key: str, sizes: Sizes, step: str = "") -> Array:
        assert sizes is not None
        shape = [-1 if size is None else size for size in sizes]
        needed = abs(math.prod(shape))
        if values.size % max(needed, 1) if None in sizes else values.size != needed:
            raise self._error(
                key,
                f"Can't parse serialized Example: it holds {values.size:,} values{step}, but the "
                f"shape {show(sizes)} needs {'a multiple of ' * (None in sizes)}{needed:,}.",
            )
        return values.reshape(shape)

    def listed(self, key: str, dtype: DType) -> Array:
        """A feature's values, however many there are."""
        values = self._values(self._table[key], key, dtype) if key in self._table else None
        return np.empty(0, dtype.numpy) if values is None else values

    def dense(self, key: str, dtype: DType, sizes: Sizes, default: Array) -> Array:
        """A feature's values in a shape, whose first size may be open. An empty default is none."""
        if sizes and sizes[0] is None:
            return self._shaped(self.listed(key, dtype), key, sizes)
        values = self._values(self._table[key], key, dtype) if key in self._table else None
        if values is None and not default.size:
            what = f"Feature: {key} (data type: {dtype})"
            raise self._absent(key, what, "A default_value would make it optional.")
        return self._shaped(default if values is None else values, key, sizes)

    def steps(self, key: str, dtype: DType) -> list[Array]:
        """The values at each step of a feature list."""
        features = self._table[key].feature if key in self._table else ()
        found = (self._values(feature, key, dtype) for feature in features)
        return [np.empty(0, dtype.numpy) if values is None else values for values in found]

    def dense_steps(self, key: str, dtype: DType, sizes: Sizes, may_lack: bool) -> Array:
        """The steps of a feature list, each in this shape, stacked."""
        if key not in self._table and not may_lack:
            raise self._absent(key, "The feature list", "allow_missing would make it optional.")
        steps = enumerate(self.steps(key, dtype))
        rows = [self._shaped(values, key, sizes, f" at step {step}") for step, values in steps]
        return np.stack(rows) if rows else np.empty([0, *map(int, sizes or ())], dtype.numpy)  # type: ignore[arg-type]


def padded_rows(rows: Sequence[Array], sizes: Sizes, fill: Array) -> Array:
    """Arrays whose first sizes differ, stacked. `sizes` is the shape of what follows that axis."""
    shape: list[Any] = [len(rows), max(map(len, rows), default=0), *(sizes or ())]
    batch = np.full(shape, fill.reshape(()), fill.dtype)
    for target, row in zip(batch, rows):
        target[: len(row)] = row
    return batch
