"""Tensors stored in pieces, as partitioned variables are. Malformed input raises ValueError."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

__all__ = ["Region", "assemble", "check_tiling", "region_of"]


class Region(NamedTuple):
    """A box within a tensor, and the table key that its values are stored under."""

    key: bytes
    start: tuple[int, ...]
    shape: tuple[int, ...]


def region_of(name: bytes, record: Any, shape: Sequence[int]) -> Region:
    """Interpret a Slice record of the tensor that has this name and shape."""
    if len(record.extent) != len(shape):
        raise ValueError(f"a slice of {name.decode(errors='replace')!r} has the wrong rank")
    escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in name.split(b"\0"))
    key = b"\0" + escaped + b"\0\1" + (bytes([1, len(shape)]) if shape else b"\0")
    starts, lengths = [], []
    for extent, size in zip(record.extent, shape):
        stored = extent.length if extent.HasField("length") else -1
        length = size if stored == -1 else stored
        if not 0 <= extent.start <= extent.start + length <= size:
            raise ValueError(f"a slice of {name.decode(errors='replace')!r} lies outside it")
        key += _sortable(extent.start) + _sortable(stored)
        starts.append(extent.start)
        lengths.append(length)
    return Region(key, tuple(starts), tuple(lengths))


def _sortable(number: int) -> bytes:
    """Encode -1 or more so that bytes sort as numbers do: n ones lead a number of n bytes."""
    if number == -1:
        return b"\x7f"
    width = number.bit_length() // 7 + 1
    return (((1 << width) - 1) << 7 * width | number).to_bytes(width, "big")


def check_tiling(name: str, regions: Sequence[Region], shape: Sequence[int]) -> None:
    """Check that the regions cover each element of the tensor exactly once."""
    if not regions or sum(math.prod(region.shape) for region in regions) != math.prod(shape):
        raise ValueError(f"the slices of {name!r} do not add up to its shape {list(shape)}")
    starts = np.array([region.start for region in regions], np.int64)
    ends = starts + np.array([region.shape for region in regions], np.int64)
    for i in range(1, len(regions)):
        meets = np.maximum(starts[:i], starts[i]) < np.minimum(ends[:i], ends[i])
        if meets.all(axis=1).any():
            raise ValueError(f"the slices of {name!r} overlap")


def assemble(pieces: list[tuple[Region, NDArray[Any]]], shape: Sequence[int]) -> NDArray[Any]:
    """Join pieces that tile a tensor, emptying the list so that each is freed once copied."""
    if len(pieces) == 1:
        return pieces.pop()[1].reshape(shape)
    whole = np.empty(shape, pieces[0][1].dtype)
    while pieces:
        region, values = pieces.pop()
        whole[tuple(slice(i, i + n) for i, n in zip(region.start, region.shape))] = values
    return whole
