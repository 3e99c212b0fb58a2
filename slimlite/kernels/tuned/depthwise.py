"""Depthwise convolution: one `einsum` for each tile, over whole rows of pixels at once."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.elementwise import Epilogue
from slimlite.kernels.tuned.layer import SlidingLayer
from slimlite.kernels.tuned.memory import aligned, copy_runs, scratch
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import CACHE, Corner, Tile, split, threads_for, windows
from slimlite.kernels.window import Window

__all__ = ["Depthwise"]

_LONG_RUN = 1024  # Floats. On shorter runs `einsum` spends its time between them.
_WIDE_PIXEL = 256


class Depthwise(SlidingLayer):
    """A depthwise convolution with `[h, w, in, multiplier]` weights."""

    def __init__(self, weights: Array, window: Window, epilogue: Epilogue, threads: int) -> None:
        super().__init__(window, epilogue, threads)
        tall, wide, channels, self._multiplier = weights.shape
        filters = channels * self._multiplier
        self._weights = aligned((tall, wide, -(-_LONG_RUN // max(filters, 1)), filters))
        self._weights[...] = weights.reshape(tall, wide, 1, filters)

    def run(self, x: Array, start: Corner, residual: Array | None, out: Array) -> None:
        if self._multiplier > 1:
            x = x.repeat(self._multiplier, 3)

        def compute(tile: Tile) -> None:
            target = out[tile]
            y = target if target.flags.c_contiguous else scratch("result", target.shape)
            self._correlate(windows(x, tile, self.window, start), y)
            self.epilogue.apply(y, None if residual is None else residual[tile])
            if y is not target:
                copy_runs(y, target)

        tall, wide, _, filters = self._weights.shape
        down, across = self.window.stride
        threads = threads_for(2 * tall * wide * out.size, self.threads)
        pixels = CACHE // (filters * (1 + down * across))
        for_each(compute, split(out.shape, pixels, threads), threads)

    def _correlate(self, seen: Array, y: Array) -> None:
        count, height, width, tall, wide, channels = seen.shape
        seen = seen.transpose(0, 1, 3, 4, 2, 5)
        if seen.strides[4] != 4 * channels:  # The pixels of a row are not adjacent.
            if channels >= _WIDE_PIXEL:
                np.einsum("nhijwc,ijc->nhwc", seen, self._weights[:, :, 0], out=y)
                return
            adjacent = scratch("columns", seen.shape)
            copy_runs(seen, adjacent)
            seen = adjacent
        runs = -(-width // self._weights.shape[2])
        run = -(-width // runs)
        whole = width - width % run
        for start, stop, pixels in ((0, whole, run), (whole, width, width - whole)):
            if pixels:
                length = pixels * channels
                np.einsum(
                    "nhijrl,ijl->nhrl",
                    seen[:, :, :, :, start:stop].reshape(count, height, tall, wide, -1, length),
                    self._weights[:, :, :pixels].reshape(tall, wide, length),
                    out=y[:, :, start:stop].reshape(count, height, -1, length),
                )
