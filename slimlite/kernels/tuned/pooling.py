"""Pooling by tiles, down the rows and then across the columns; and the max pool's gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.elementwise import keep_where
from slimlite.kernels.tuned.memory import FLOAT, copy_runs, dense, scratch, view
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import (
    CACHE,
    Tile,
    corner,
    cuts,
    overlap,
    patch,
    read_tap,
    split,
    threads_for,
)
from slimlite.kernels.window import Window

__all__ = ["avg_pool", "counts", "max_pool", "max_pool_grad"]

_FEW_TAPS = 4


def _fold(ufunc: np.ufunc, taps: Array, out: Array) -> None:
    """Reduce along the first axis. `reduce` starts with a copy, which tells on a few taps."""
    if len(taps) == 1:
        out[...] = taps[0]
    elif len(taps) > _FEW_TAPS:
        ufunc.reduce(taps, 0, out=out)
    else:
        ufunc(taps[0], taps[1], out=out)
        for index in range(2, len(taps)):
            ufunc(out, taps[index], out=out)


def _pool(ufunc: np.ufunc, fill: float, x: Array, window: Window, out: Array, threads: int) -> None:
    x, (top, left), channels = dense(x), corner(window, x.shape), x.shape[3]
    (tall, wide), (down, across) = window.size, window.stride

    def compute(tile: Tile) -> None:
        y, images = out[tile], x[tile[0]]
        count, height, width, _ = y.shape
        start = (top + tile[1].start * down, left + tile[2].start * across)
        if tall == wide == 1:
            read_tap(images, start, window.stride, fill, y)
            return
        reach = (width - 1) * across + wide
        base, offset = patch(images, start, (height - 1) * down + tall, reach, fill)
        image, row, pixel, _ = base.strides
        rows = scratch("columns", (count, height, reach * channels))
        _fold(ufunc, view(base, (tall, *rows.shape), (row, image, down * row, 4), offset), rows)
        image, row, _ = rows.strides
        _fold(ufunc, view(rows, (wide, *y.shape), (pixel, image, row, across * pixel, 4)), y)

    threads = threads_for(out.size * (tall * across + 2 * wide), threads)
    pixels = CACHE // (channels * (down * across + across + 1))
    for_each(compute, split(out.shape, pixels, threads), threads)


def max_pool(x: Array, window: Window, out: Array, threads: int) -> None:
    """Max pooling. No array is empty."""
    _pool(np.maximum, -np.inf, x, window, out, threads)


def _counts(window: Window, axis: int, length: int) -> Array:
    """How many inputs each window holds along an axis."""
    outputs = window.length(axis, length)
    starts = np.arange(outputs) * window.stride[axis] - window.pad(axis, length)[0]
    inside = np.minimum(starts + window.size[axis], length) - np.maximum(starts, 0)
    return np.asarray(np.maximum(inside, 0), FLOAT)


def counts(window: Window, sizes: Sequence[int]) -> Array:
    """How many pixels of an image each window holds, as `[rows, columns, 1]`."""
    rows, columns = (_counts(window, axis, length) for axis, length in enumerate(sizes))
    return np.outer(rows, columns)[:, :, None]


def avg_pool(x: Array, window: Window, out: Array, threads: int) -> None:
    """Average pooling. No array is empty."""
    batch, height, width, channels = x.shape
    padded = any(map(any, window.pads((height, width))))
    with np.errstate(all="ignore"):
        if window.size == (height, width) and not padded:
            pixels = dense(x).reshape(batch, -1, channels)
            np.matmul(np.ones((1, height * width), FLOAT), pixels, out=out[:, 0])
        else:
            _pool(np.add, 0, x, window, out, threads)
        if padded:
            out /= counts(window, (height, width))
        else:
            out /= np.float32(math.prod(window.size))


def max_pool_grad(x: Array, y: Array, dy: Array, window: Window, out: Array, threads: int) -> None:
    """Send each window's gradient to its first maximum. No array is empty."""
    (top, left), (down, across) = corner(window, x.shape), window.stride
    overlapping = window.size[0] > down or window.size[1] > across
    covering = window.size == window.stride and all(
        outputs * step + start >= length
        for outputs, step, start, length in zip(
            y.shape[1:], (down, across), (top, left), x.shape[1:]
        )
    )

    def send(tile: Tile) -> None:
        images, best, grads = x[tile[0]], dense(y[tile]), dense(dy[tile])
        seen, undecided = scratch("columns", best.shape), np.ones(best.shape, bool)
        has_nan = np.isnan(best.max())
        for i, j in product(*map(range, window.size)):
            start = (top + tile[1].start * down + i, left + tile[2].start * across + j)
            rows, input_rows = overlap(start[0], down, best.shape[1], x.shape[1])
            columns, input_columns = overlap(start[1], across, best.shape[2], x.shape[2])
            # Padding must never win, and NaN equals nothing.
            read_tap(images, start, window.stride, np.nan, seen)
            wins = seen == best
            if has_nan:
                wins[:, rows, columns] |= np.isnan(seen[:, rows, columns])
            wins &= undecided
            undecided ^= wins
            keep_where(wins, grads, seen)
            if overlapping:
                out[tile[0], input_rows, input_columns] += seen[:, rows, columns]
            else:
                copy_runs(seen[:, rows, columns], out[tile[0], input_rows, input_columns])

    pixels = CACHE // (4 * x.shape[3])

    def compute(images: slice) -> None:
        """Windows may overlap within an image, so one thread does all of it."""
        if not covering:
            out[images] = 0
        for part, rows, columns in split(y[images].shape, pixels, 1):
            send((slice(images.start + part.start, images.start + part.stop), rows, columns))

    threads = threads_for(4 * y.size * math.prod(window.size), threads)
    groups = max(threads, math.prod(y.shape[:3]) // max(pixels, 1))
    for_each(compute, cuts(len(x), groups), threads)
