"""Weight gradients: each thread sums the products of its own tiles, in a fixed order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.convolution import choose_winograd, columns_of, tile_cells, tile_pixels
from slimlite.kernels.tuned.memory import FLOAT, aligned, dense, scratch
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import CACHE, Tile, corner, cuts, split, threads_for, windows
from slimlite.kernels.tuned.winograd import Winograd
from slimlite.kernels.window import Window

__all__ = ["depthwise_filter_grad", "filter_grad"]

_PARTIAL_SUMS = 1 << 25  # The most floats in all the threads' sums together.
_CANCELLING = 256  # How much larger than Winograd's results the terms in them may be.


def _total(
    term: Callable[[Tile, Array], object],
    tiles: Iterable[Tile],
    shape: tuple[int, ...],
    threads: int,
) -> Array:
    """Sum what `term(tile, out)` writes for each tile. Timing has no effect on the order."""
    tiles = list(tiles)
    shares = cuts(len(tiles), min(threads, _PARTIAL_SUMS // math.prod(shape)))
    sums = aligned((len(shares), *shape))

    def add_up(index: int) -> None:
        first, *others = tiles[shares[index]]
        total = sums[index]
        term(first, total)
        addend = scratch("parts", shape if others else [0])
        for tile in others:
            term(tile, addend)
            total += addend

    for_each(add_up, range(len(shares)), threads)
    result: Array = sums[0]
    with np.errstate(all="ignore"):
        for other in sums[1:]:
            result += other
    return result


def filter_grad(x: Array, dy: Array, window: Window, out: Array, threads: int) -> None:
    """The weight gradient of a convolution. No array is empty."""
    x, dy = dense(x), dense(dy)
    method = choose_winograd(window, x.shape[3], dy.shape, reused=False)
    if method is None:
        return _directly(x, dy, window, out, threads)
    doubtful = _by_winograd(method, x, dy, window, out, threads)
    channels, filters = np.flatnonzero(doubtful.any(1)), np.flatnonzero(doubtful.any(0))
    if len(channels):
        part = np.empty((3, 3, len(channels), len(filters)), FLOAT)
        _directly(x.take(channels, 3), dy.take(filters, 3), window, part, threads)
        out[:, :, channels[:, None], filters] = part


def _threads(dy: Array, out: Array, threads: int) -> int:
    pixels = dy.size // dy.shape[3]
    return threads_for(pixels * out.size // dy.shape[3] + (pixels + 16) * out.size // 8, threads)


def _by_winograd(
    method: Winograd, x: Array, dy: Array, window: Window, out: Array, threads: int
) -> Array:
    """Fill `out`, and return a mask of the channels and filters whose results cannot be trusted.

    The method multiplies each input by gradients that it never meets, and cancels those products
    at the end. Rounding is all that is left if they are large, as where a masked loss hides a fill
    value. One result may be small by chance, but not all of a channel's, a filter's or a window's.
    """
    (channels, filters), start = out.shape[2:], corner(window, x.shape)
    threads = _threads(dy, out, threads)

    def at_points(tile: Tile, term: Array) -> None:
        points = method.transform_input(x, tile, start)
        np.matmul(points.transpose(0, 2, 1), method.output_grad(dy, tile), out=term)

    tiles = method.split(dy.shape, tile_cells(method, channels, filters), threads)
    total = _total(at_points, tiles, (method.points, channels, filters), threads)
    parts = cuts(channels, max(4 * total.size // CACHE, threads))
    doubtful = np.empty((channels, filters), bool)
    by_filter = np.empty((2, len(parts), 9, filters), FLOAT)

    def finish(index: int) -> None:
        part = parts[index]
        grad, terms = method.weights_grad(total[:, part])
        out.reshape(9, channels, filters)[:, part] = grad
        np.abs(grad, out=grad)
        by_filter[:, index] = grad.max(1), terms.max(1)
        doubtful[part] = _cancelled(grad.max(0), terms.max(0), _CANCELLING**2)
        by_channel = _cancelled(grad.max(2), terms.max(2), _CANCELLING)
        doubtful[part] |= np.any(by_channel.T, axis=1, keepdims=True)

    for_each(finish, range(len(parts)), threads)
    grad, terms = by_filter.max(1)
    doubtful |= _cancelled(grad, terms, _CANCELLING).any(0)
    return doubtful


def _cancelled(results: Array, terms: Array, ratio: float) -> Array:
    mask: Array = (terms / ratio > results) | ~np.isfinite(terms)
    return mask


def _directly(x: Array, dy: Array, window: Window, out: Array, threads: int) -> None:
    filters, start = out.shape[3], corner(window, x.shape)
    depth, pixels = out.size // filters, dy.size // filters
    threads = _threads(dy, out, threads)
    if pixels <= 2 * filters:  # The result outweighs the inputs, so threads share it instead.
        whole = (slice(0, len(dy)), slice(0, dy.shape[1]), slice(0, dy.shape[2]))
        seen = columns_of(x, whole, window, start).T
        grads, result = dy.reshape(pixels, filters), out.reshape(depth, filters)
        times: np.ufunc = np.matmul if pixels > 1 else np.multiply  # `matmul` is slow on one.
        parts = cuts(depth, threads)
        for_each(lambda rows: times(seen[rows], grads, out=result[rows]), parts, threads)
        return

    def directly(tile: Tile, term: Array) -> None:
        np.matmul(columns_of(x, tile, window, start).T, dy[tile].reshape(-1, filters), out=term)

    tiles = split(dy.shape, tile_pixels(depth, filters), threads)
    out[...] = _total(directly, tiles, (depth, filters), threads).reshape(out.shape)


def depthwise_filter_grad(x: Array, dy: Array, window: Window, out: Array, threads: int) -> None:
    """The weight gradient of a depthwise convolution. No array is empty."""
    (tall, wide, _, multiplier), filters = out.shape, dy.shape[3]
    x = dense(x) if multiplier == 1 else x.repeat(multiplier, 3)
    dy, start = dense(dy), corner(window, x.shape)

    def term(tile: Tile, total: Array) -> None:
        seen, grads = windows(x, tile, window, start), dy[tile]
        # Summing over columns last leaves `einsum` whole rows to run along.
        by_column = scratch("products", (tall, wide, grads.shape[2], filters))
        np.einsum("nhwijc,nhwc->ijwc", seen, grads, out=by_column)
        np.matmul(np.ones(grads.shape[2], FLOAT), by_column, out=total)

    threads = threads_for(2 * tall * wide * dy.size, threads)
    tiles = split(dy.shape, CACHE // filters, threads)
    out[...] = _total(term, tiles, (tall, wide, filters), threads).reshape(out.shape)
