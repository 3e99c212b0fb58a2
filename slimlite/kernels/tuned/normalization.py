"""Batch normalization in training, and ReLU's gradient, in two passes or fewer over memory."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.elementwise import Repeated, keep_where, relu, row_tiles
from slimlite.kernels.tuned.memory import FLOAT, dense, scratch
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import threads_for

__all__ = ["batch_norm", "batch_norm_grad", "relu_grad"]

_SAMPLE = 256


def _rows(x: Array) -> Array:
    return dense(x).reshape(-1, x.shape[-1])


class _Sums:
    """Two sums for each channel, taken in float32 within a tile and in float64 across tiles."""

    def __init__(self, shape: tuple[int, ...], threads: int) -> None:
        self.tiles = row_tiles(shape[0], shape[1], threads)
        self._ones = np.ones(-(-shape[0] // len(self.tiles)), FLOAT)
        self._sums = np.empty((2, len(self.tiles), shape[1]), FLOAT)

    def record(self, which: int, tile: int, values: Array) -> None:
        np.matmul(self._ones[: len(values)], values, out=self._sums[which, tile])

    def totals(self) -> Array:
        return np.asarray(self._sums.sum(1, np.float64))


def batch_norm(
    x: Array, scale: Array, offset: Array, epsilon: float, rectify: bool, out: Array, threads: int
) -> tuple[Array, Array]:
    """Normalize non-empty `x` by its own statistics, and return them."""
    x, out = _rows(x), out.reshape(-1, x.shape[-1])
    threads = threads_for(4 * x.size, threads)
    sums = _Sums(x.shape, threads)
    # Sums around a guess at the mean lose no digits when the mean is far from zero.
    # An odd step keeps the sample from landing on one column of the images.
    guess = x[:: len(x) // _SAMPLE | 1].mean(0, np.float64).astype(FLOAT)
    guess[~np.isfinite(guess)] = 0
    center = Repeated(guess)

    def measure(tile: int) -> None:
        centered = out[sums.tiles[tile]]
        center.apply(np.subtract, x[sums.tiles[tile]].ravel(), centered.ravel())
        sums.record(0, tile, centered)
        sums.record(1, tile, np.square(centered, out=scratch("columns", centered.shape)))

    for_each(measure, range(len(sums.tiles)), threads)
    error, square = sums.totals() / len(x)
    variance = np.maximum(square - error * error, 0)
    factor = scale / np.sqrt(variance + epsilon)
    times, plus = Repeated(factor), Repeated(offset - error * factor)

    def normalize(rows: slice) -> None:
        flat = out[rows].ravel()
        times.apply(np.multiply, flat, flat)
        plus.apply(np.add, flat, flat)
        if rectify:
            relu(flat, flat)

    for_each(normalize, sums.tiles, threads)
    return (guess + error).astype(FLOAT), variance.astype(FLOAT)


def batch_norm_grad(
    dy: Array,
    x: Array,
    scale: Array,
    moments: tuple[Array, Array],
    epsilon: float,
    relu_output: Array | None,
    out: Array,
    threads: int,
) -> tuple[Array, Array]:
    """Write the gradient for non-empty `x`; return those for the scale and the offset."""
    x, dy, out = _rows(x), _rows(dy), out.reshape(-1, x.shape[-1])
    y = None if relu_output is None else _rows(relu_output)
    threads = threads_for(4 * x.size, threads)
    sums, center = _Sums(x.shape, threads), Repeated(moments[0])

    def centered(rows: slice) -> Array:
        inputs = x[rows].ravel()
        result = scratch("columns", inputs.shape)
        center.apply(np.subtract, inputs, result)
        return result

    def measure(tile: int) -> None:
        rows = sums.tiles[tile]
        grads = dy[rows]
        if y is not None:
            keep_where(y[rows] > 0, grads, out[rows])
            grads = out[rows]
        sums.record(0, tile, grads)
        products = centered(rows).reshape(grads.shape)
        products *= grads
        sums.record(1, tile, products)

    for_each(measure, range(len(sums.tiles)), threads)
    inverse = 1 / np.sqrt(moments[1].astype(np.float64) + epsilon)
    doffset, dscale = sums.totals()
    dscale *= inverse
    slope, mean = Repeated(dscale * inverse / len(x)), Repeated(doffset / len(x))
    factor, masked = Repeated(scale * inverse), dy if y is None else out

    def finish(rows: slice) -> None:
        fitted, flat = centered(rows), out[rows].ravel()
        slope.apply(np.multiply, fitted, fitted)
        mean.apply(np.add, fitted, fitted)
        np.subtract(masked[rows].ravel(), fitted, out=flat)
        factor.apply(np.multiply, flat, flat)

    for_each(finish, sums.tiles, threads)
    return dscale.astype(FLOAT), doffset.astype(FLOAT)


def relu_grad(dy: Array, y: Array, out: Array, threads: int) -> None:
    """`dy` where `y` is positive, and zero elsewhere."""
    dy, y, out = dy.ravel(), y.ravel(), out.ravel()
    threads = threads_for(4 * out.size, threads)
    tiles = row_tiles(out.size, 1, threads)
    for_each(lambda part: keep_where(y[part] > 0, dy[part], out[part]), tiles, threads)
