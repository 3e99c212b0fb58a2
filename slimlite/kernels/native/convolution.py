"""Weights in the layouts of the C kernels, and the choice between direct and Winograd."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Prepared
from slimlite.kernels.native import _kernels
from slimlite.kernels.native.arguments import (
    Axes,
    Engine,
    Finish,
    axes_of,
    padded,
    padded_length,
    sliced,
)
from slimlite.kernels.native.commands import note
from slimlite.kernels.tuned.memory import aligned, dense
from slimlite.kernels.window import Window

__all__ = ["Bound", "DepthwiseFilters", "Filters", "forward", "tile_count", "winograd_side"]

# Costs, in multiplications: to fetch a weight from memory, to make a transformed weight in memory
# or in the cache, and to transform one value of a tile on the way in or out.
_FETCH, _TRANSFORM_WEIGHT, _TRANSFORM_IN_CACHE, _TRANSFORM_VALUE = 24, 30, 8, 12
_ONE_BLOCK = 60  # So many tiles meet each weight together, so it need be transformed only once.
_SHAPES_KEPT = 16

Bound: TypeAlias = Callable[[Array, Array | None, Array], object]


def tile_count(axes: Axes, shape: tuple[int, ...], side: int) -> int:
    """Winograd's tiles of this side in an output of this shape."""
    count = shape[0]
    for axis, length in zip(axes, shape[1:3]):
        stretches, rest = divmod(length, side * axis.rate)
        count *= stretches * axis.rate + min(rest, axis.rate)
    return count


@lru_cache(maxsize=1024)
def winograd_side(axes: Axes, channels: int, shape: tuple[int, ...], reused: bool) -> int:
    """The side of the quickest Winograd tile for an output of this shape, or 0 for none.

    >>> same = axes_of(Window((3, 3), (1, 1), (1, 1), "SAME"), (56, 56))
    >>> [winograd_side(same, 256, (1, n, n, 256), reused=True) for n in (56, 12, 4)]
    [4, 2, 0]
    """
    if channels < 8 or any((axis.taps, axis.stride, axis.step) != (3, 1, 1) for axis in axes):
        return 0
    batch, height, width, filters = shape
    if filters <= 3:  # The direct method has a quicker way for these.
        return 0
    filters = padded_length(filters)
    weights, values = channels * filters, padded_length(channels) + filters
    # Transformed weights take memory, so they must save a good part of the time.
    costs = {0: 0.8 * 9 * weights * max(batch * height * width, _FETCH)}
    for side in (2, 4):
        tiles = tile_count(axes, shape, side)
        each_weight = max(tiles, _FETCH) + (0 if reused else _TRANSFORM_WEIGHT)
        if not reused and tiles <= _ONE_BLOCK:
            each_weight = max(tiles, 6) + _TRANSFORM_IN_CACHE
        costs[side] = (side + 2) ** 2 * (weights * each_weight + tiles * values * _TRANSFORM_VALUE)
    return min(costs, key=costs.__getitem__)


class Filters:
    """Packed `[h, w, in, out]` weights. Winograd's forms are derived from them on first use."""

    def __init__(self, engine: Engine, weights: Array, reused: bool) -> None:
        self._channels, self._filters = weights.shape[2:]
        if engine.instruction_set == "avx512" and 3 < self._filters <= 8:
            engine = engine._replace(instruction_set="avx2")  # Wider vectors would be half empty.
        self._engine, self._reused = engine, reused
        self._packed = aligned((*weights.shape[:3], padded_length(self._filters)))
        self._transformed: dict[int, Array | None] = {0: None}
        self.finite = _kernels.pack(
            engine, weights if weights.flags.aligned else weights.copy(), self._packed
        )

    def bind(self, axes: Axes, finish: Finish, shape: tuple[int, ...]) -> Bound:
        """The kernel for an output of this shape. It returns its command."""
        engine, packed = self._engine, self._packed
        side = winograd_side(axes, self._channels, shape, self._reused) if self.finite else 0
        if side not in self._transformed:
            size = padded_length(self._channels)
            if self._reused or tile_count(axes, shape, side) > _ONE_BLOCK:
                size += (side + 2) ** 2 * packed[0, 0].size
            transformed = aligned((size,))
            suits = _kernels.winograd_pack(engine, packed, self._filters, side, transformed)
            self._transformed[side] = transformed if suits else None
        weights = (packed, self.finite, side, self._transformed[side])
        return partial(_kernels.convolve, engine, axes, *weights, finish)


class DepthwiseFilters:
    """Padded `[h, w, in * multiplier]` weights."""

    def __init__(self, engine: Engine, weights: Array, multiplier: int = 1) -> None:
        channels = weights.shape[2]
        self._engine, self._multiplier = engine, multiplier
        self._weights = aligned((*weights.shape[:2], padded_length(channels)))
        self._weights[...] = padded(weights, channels)
        self.finite = bool(np.isfinite(self._weights).all())

    def bind(self, axes: Axes, finish: Finish, shape: tuple[int, ...]) -> Bound:
        """The kernel for an output of this shape. It returns its command."""
        kernel = partial(_kernels.depthwise, self._engine, axes, self._weights, finish)
        multiplier = self._multiplier
        if multiplier == 1:
            return kernel
        return lambda x, residual, out: kernel(x.repeat(multiplier, axis=3), residual, out)


def forward(filters: Filters | DepthwiseFilters, window: Window, finish: Finish) -> Prepared:
    """The kernel that slides these filters over its input."""
    bound: dict[tuple[int, ...], Bound] = {}

    def kernel(x: Array, residual: Array | None, out: Array) -> None:
        shape = x.shape
        call = bound.get(shape)
        if call is None:
            if len(bound) >= _SHAPES_KEPT:
                bound.clear()
            call = bound[shape] = filters.bind(axes_of(window, shape[1:3]), finish, out.shape)
        note(call(sliced(x), None if residual is None else dense(residual), out))

    return kernel
