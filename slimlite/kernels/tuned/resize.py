"""Resizing by bands of rows, with the plain kernel's sources and weights."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.kernels.plain.resize import Sampling, sources
from slimlite.kernels.tuned.memory import FLOAT, dense, scratch
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import CACHE, Tile, split, threads_for

__all__ = ["resize"]


def _blend(x: Array, axis: int, indices: Array, shares: Array | None, out: Array) -> None:
    """Sum `x.take(indices[tap], axis) * shares[tap]` over the taps."""
    x.take(indices[0], axis, out, "clip")  # The default mode copies through a buffer.
    if shares is not None:
        out *= shares[0]
        term = scratch("parts", out.shape)
        for tap in range(1, len(indices)):
            x.take(indices[tap], axis, term, "clip")
            term *= shares[tap]
            out += term


def resize(x: Array, how: Sampling, out: Array, threads: int) -> None:
    """Resize across and then down. No array is empty."""
    x, (_, height, width, channels) = dense(x), out.shape
    rows, row_weights = sources(x.shape[1], height, how)
    columns, column_weights = sources(x.shape[2], width, how)
    columns = np.ascontiguousarray(columns.T)
    down = across = None
    if how.method != "nearest":
        down = row_weights.T.astype(FLOAT)[:, :, None, None]
        across = column_weights.T.astype(FLOAT)[:, :, None].repeat(channels, 2)

    def compute(tile: Tile) -> None:
        images, band, part = tile
        needed = rows[band].T
        first, last = needed.min(), needed.max()
        if last - first < needed.size:
            source, needed = x[images, first : last + 1], needed - first
        else:  # Most rows are skipped.
            source = x[images].take(needed.ravel(), 1)
            needed = np.arange(needed.size).reshape(needed.shape)
        y = out[tile]
        narrowed = scratch("columns", (*source.shape[:2], *y.shape[2:]))
        _blend(source, 2, columns[:, part], None if across is None else across[:, part], narrowed)
        _blend(narrowed, 1, needed, None if down is None else down[:, band], y)

    threads = threads_for(4 * out.size * rows.shape[1], threads)
    # A band's first source row serves the band before it too, so bands should not be thin.
    pixels = max(CACHE // (2 * channels), 8 * width)
    for_each(compute, split(out.shape, pixels, threads), threads)
