"""Convolution: a matrix product for each tile, on its pixels' windows or Winograd's points."""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.elementwise import Epilogue
from slimlite.kernels.tuned.layer import SlidingLayer
from slimlite.kernels.tuned.matrix import PANEL, Matrix
from slimlite.kernels.tuned.memory import copy_runs, scratch
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import CACHE, Corner, Tile, cuts, split, threads_for, windows
from slimlite.kernels.tuned.winograd import F2, F4, Winograd, channel_gains
from slimlite.kernels.window import Window

__all__ = ["Convolution", "choose_winograd", "columns_of", "tile_cells", "tile_pixels"]

_LARGEST_TILE = 1 << 20  # Floats.
_FEWEST_PIXELS = 200
_FEWEST_CELLS = 64
_LARGEST_TRANSFORMED = 1 << 24  # Floats in the weights that Winograd has enlarged.


def columns_of(x: Array, tile: Tile, window: Window, start: Corner) -> Array:
    """A contiguous matrix with one row for each of a tile's outputs: all that its window sees."""
    seen = windows(x, tile, window, start)
    if not seen.flags.c_contiguous:
        if seen.strides[4] == 4 * seen.shape[5]:  # Each row of a window is one run.
            seen = seen.reshape(*seen.shape[:4], -1)
        columns = scratch("columns", seen.shape)
        copy_runs(seen, columns)
        seen = columns
    return seen.reshape(math.prod(seen.shape[:3]), -1)


def tile_pixels(depth: int, filters: int) -> int:
    """Pixels in a tile: as many as fit the cache, but enough to repay reading the weights."""
    floats = depth + filters
    return max(CACHE // floats, min(_FEWEST_PIXELS, _LARGEST_TILE // floats), 1)


def tile_cells(method: Winograd, channels: int, filters: int) -> int:
    """The same for Winograd's cells."""
    floats = method.points * (channels + filters)
    return max(2 * CACHE // floats, min(_FEWEST_CELLS, 3 * _LARGEST_TILE // floats), 1)


def choose_winograd(
    window: Window, channels: int, shape: tuple[int, ...], reused: bool
) -> Winograd | None:
    """The method that is quickest for an output of this shape, if any beats the direct one."""
    filters = shape[3]
    if window[:3] != ((3, 3), (1, 1), (1, 1)) or min(channels, filters) < 16:
        return None
    # Costs are in multiplications. Moving a float costs a few dozen, and so does reading a weight.
    pairs, pixels = channels * filters, math.prod(shape[:3])
    best, lowest = None, 9 * (pixels * (pairs + 12 * channels) + 16 * pairs)
    for method in (F2, F4):
        cells = math.prod(method.cells(shape))
        per_point = cells * (pairs + 36 * (channels + filters)) + (16 if reused else 64) * pairs
        cost = method.points * per_point + 2_000_000
        # A small gain is not worth the memory of transformed weights.
        if cost < 0.85 * lowest and method.points * pairs <= _LARGEST_TRANSFORMED:
            best, lowest = method, cost
    return best


class _Plan(NamedTuple):
    """How to fill an output. Each task is a tile, with a run of filters or with all of them."""

    method: Winograd | None
    tasks: tuple[tuple[Tile, slice | None], ...]
    threads: int


@lru_cache(maxsize=256)
def _plan(
    window: Window, channels: int, shape: tuple[int, ...], reused: bool, threads: int, direct: bool
) -> _Plan:
    method, filters = None if direct else choose_winograd(window, channels, shape, reused), shape[3]
    depth, pixels = math.prod(window.size) * channels, math.prod(shape[:3])
    work = pixels * (depth + 2 * filters) + (pixels + 16) * depth * filters // 8
    threads = threads_for(work, threads)
    if method is None:
        rows, most = pixels, tile_pixels(depth, filters)
    else:
        rows, most = math.prod(method.cells(shape)), tile_cells(method, channels, filters)

    # With few rows the weights are the larger operand, so each thread reads only its share.
    count = min(threads // -(-rows // most), filters // PANEL) if 2 * rows <= filters else 1
    parts: list[slice | None] = [None]
    if count > 1:
        panels = cuts(-(-filters // PANEL), count)
        parts = [slice(each.start * PANEL, min(each.stop * PANEL, filters)) for each in panels]
    tiles = (split if method is None else method.split)(shape, most, threads // len(parts))
    return _Plan(method, tuple(product(tiles, parts)), threads)


class Convolution(SlidingLayer):
    """A convolution that lays its weights out for each method when that is first used."""

    def __init__(
        self, weights: Array, window: Window, epilogue: Epilogue, reused: bool, threads: int
    ) -> None:
        super().__init__(window, epilogue, threads)
        self._shape, self._reused = weights.shape, reused
        self._weights: Array | None = weights
        self._matrices: dict[Winograd | None, Matrix] = {}
        self._gains: Array | None = None
        self._direct = False  # Whether the weights turned out not to suit Winograd's method.

    def _original(self) -> Array:
        weights = self._weights
        return self._matrices[None].unpacked().reshape(self._shape) if weights is None else weights

    def _matrix(self, method: Winograd | None) -> Matrix:
        if method in self._matrices:
            return self._matrices[method]
        weights = self._original()
        if method is None:
            self._matrices[None] = Matrix(weights.reshape(-1, self._shape[3]), self._reused)
            self._weights = None  # One copy is enough.
        else:
            self._matrices[method] = Matrix(method.transform_weights(weights), True)
        return self._matrices[method]

    def run(self, x: Array, start: Corner, residual: Array | None, out: Array) -> None:
        window = self.window
        method, tasks, threads = _plan(
            window, x.shape[3], out.shape, self._reused, self.threads, self._direct
        )
        if method is not None and self._gains is None:
            self._gains = channel_gains(self._original())
            self._direct = self._gains is None
            return self.run(x, start, residual, out)
        matrix, gains = self._matrix(method), self._gains

        def compute(task: tuple[Tile, slice | None]) -> None:
            tile, part = task
            place = tile if part is None else (*tile, part)
            target = out[place]
            y = target if target.flags.c_contiguous else scratch("result", target.shape)
            if method is None or gains is None:
                matrix.multiply(columns_of(x, tile, window, start), y.reshape(-1, y.shape[3]), part)
            else:
                faint = method.faint_outputs(x, tile, start, gains)
                points = method.transform_input(x, tile, start)
                products = scratch("products", (*points.shape[:2], y.shape[3]))
                matrix.multiply(points, products, part)
                if not method.transform_output(products, y):
                    # A NaN or an infinity spreads over its cell.
                    smeared = ~np.asarray(np.isfinite(y).all(3))
                    faint = smeared if faint is None else faint | smeared
                if faint is not None:
                    self._redo(windows(x, tile, window, start), faint, part, y)
            epilogue = self.epilogue if part is None else self.epilogue.part(part)
            epilogue.apply(y, None if residual is None else residual[place])
            if y is not target:
                copy_runs(y, target)

        for_each(compute, tasks, threads)

    def _redo(self, seen: Array, mask: Array, part: slice | None, y: Array) -> None:
        """Compute the outputs in a mask directly, from the windows that they have `seen`."""
        chosen = np.nonzero(mask)
        if count := len(chosen[0]):
            results = scratch("products", (count, y.shape[3]))
            self._matrix(None).multiply(seen[chosen].reshape(count, -1), results, part)
            y[chosen] = results
