"""Cutting a batch of images into tiles that fit the cache, and reading what a tile needs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import TypeAlias

from slimlite._types import Array
from slimlite.kernels.tuned.memory import copy_runs, scratch, view
from slimlite.kernels.window import Window

__all__ = [
    "CACHE",
    "Corner",
    "Tile",
    "corner",
    "cuts",
    "overlap",
    "patch",
    "read_tap",
    "split",
    "threads_for",
    "windows",
]

CACHE = 1 << 19
"""How many floats a tile's work may touch.

This is more than a core's own cache holds. Smaller tiles mean more NumPy calls, and after each one
a thread may find the GIL taken and fall asleep, which costs more than the shared cache does.
"""

_WAKING = 200_000  # What waking a thread costs, in floats.

Tile: TypeAlias = tuple[slice, slice, slice]
"""Some images, rows and columns."""

Corner: TypeAlias = tuple[int, int]
"""The input row and column at which the first window starts: negative inside the padding."""


def threads_for(work: int, threads: int) -> int:
    """How many threads repay their waking, for `work` floats read or written in cache."""
    return max(1, min(threads, math.isqrt(work // _WAKING)))


@lru_cache(maxsize=512)
def cuts(length: int, count: int) -> tuple[slice, ...]:
    """Cut `length` items into `count` nearly equal runs, or fewer if some would be empty.

    >>> cuts(7, 2)
    (slice(0, 3, None), slice(3, 7, None))
    """
    count = max(1, min(count, length))
    return tuple(slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1)))


def split(shape: Sequence[int], pixels: int, threads: int) -> Iterable[Tile]:
    """Cut `[batch, height, width, ...]` into contiguous tiles of at most about `pixels` pixels.

    Where it can, it makes a number of tiles that `threads` share evenly.
    """
    batch, height, width = shape[:3]
    pixels = max(1, min(pixels, -(-batch * height * width // threads)))

    def even(length: int, most: int, repeats: int) -> tuple[slice, ...]:
        count = -(-length // most)
        return cuts(length, count + (-count % threads if count * repeats % threads else 0))

    if pixels >= height * width:
        images = even(batch, pixels // (height * width), 1)
        return product(images, cuts(height, 1), cuts(width, 1))
    if pixels >= width:
        rows = even(height, -(-pixels // width), batch)
        return product(cuts(batch, batch), rows, cuts(width, 1))
    return product(cuts(batch, batch), cuts(height, height), even(width, pixels, batch * height))


def corner(window: Window, shape: Sequence[int]) -> Corner:
    """Where the window starts on an input of this shape."""
    return -window.pad(0, shape[1])[0], -window.pad(1, shape[2])[0]


def overlap(start: int, step: int, count: int, length: int) -> tuple[slice, slice]:
    """Which of `count` positions `start + i * step` lie in `range(length)`, and where.

    >>> overlap(-1, 2, 4, 5)
    (slice(1, 3, None), slice(1, 5, 2))
    """
    first = min(max(0, -(start // step)), count)
    last = max(min(count, -((start - length) // step)), first)
    return slice(first, last), slice(start + first * step, start + last * step, step)


def read_tap(images: Array, start: Corner, step: Sequence[int], fill: float, out: Array) -> None:
    """Copy the grid of pixels that begins at `start` to `out`, with `fill` beyond the edges."""
    _, height, width, _ = out.shape
    rows, source_rows = overlap(start[0], step[0], height, images.shape[1])
    columns, source_columns = overlap(start[1], step[1], width, images.shape[2])
    if step[1] == 1 and out.flags.c_contiguous:  # NumPy copies these a whole row at a time.
        out[:, rows, columns] = images[:, source_rows, source_columns]
    else:
        copy_runs(images[:, source_rows, source_columns], out[:, rows, columns])
    if rows.start:
        out[:, : rows.start] = fill
    if rows.stop < height:
        out[:, rows.stop :] = fill
    if columns.start:
        out[:, :, : columns.start] = fill
    if columns.stop < width:
        out[:, :, columns.stop :] = fill


def patch(
    images: Array, start: Corner, height: int, width: int, fill: float = 0
) -> tuple[Array, int]:
    """A contiguous array that holds a rectangle of padded `images`, and its offset in bytes."""
    top, left = start
    count, rows, columns, channels = images.shape
    if top >= 0 and left >= 0 and top + height <= rows and left + width <= columns:
        return images, 4 * channels * (top * columns + left)
    padded = scratch("patch", (count, height, width, channels))
    read_tap(images, start, (1, 1), fill, padded)
    return padded, 0


def windows(x: Array, tile: Tile, window: Window, start: Corner) -> Array:
    """What a tile's outputs see of zero-padded `x`: `[images, rows, columns, *window, channels]`.

    The result is a view of `x` or of scratch space.
    """
    batch, rows, columns = tile
    (tall, wide), (down, across), (rate_down, rate_across), _ = window
    images, height, width = x[batch], rows.stop - rows.start, columns.stop - columns.start
    top, left = start[0] + rows.start * down, start[1] + columns.start * across
    shape = (len(images), height, width, tall, wide, x.shape[3])
    reach_down = (height - 1) * down + (tall - 1) * rate_down + 1
    reach_across = (width - 1) * across + (wide - 1) * rate_across + 1
    if reach_down * reach_across > height * width * tall * wide:  # Mostly gaps: copy no patch.
        seen = scratch("patch", shape)
        for i, j in product(range(tall), range(wide)):
            tap = (top + i * rate_down, left + j * rate_across)
            read_tap(images, tap, window.stride, 0, seen[:, :, :, i, j])
        return seen
    base, offset = patch(images, (top, left), reach_down, reach_across)
    image, row, pixel, channel = base.strides
    strides = (image, row * down, pixel * across, row * rate_down, pixel * rate_across, channel)
    return view(base, shape, strides, offset)
