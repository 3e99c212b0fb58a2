"""Transposed convolution, by gathering for each output or by scattering from each input."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from itertools import product

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.convolution import Convolution, tile_pixels
from slimlite.kernels.tuned.elementwise import Epilogue
from slimlite.kernels.tuned.layer import SlidingLayer
from slimlite.kernels.tuned.memory import aligned, dense, scratch
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import corner, cuts, overlap, split, threads_for
from slimlite.kernels.window import Window

__all__ = ["Phases", "Transposed"]

_FEW_CHANNELS = 4
_TOLERABLE_PADDING = 2  # How many times its work gathering may spend, by multiplying zeros.


def _taps(window: Window, axis: int, phase: int) -> list[int]:
    """The taps that reach padded outputs of this phase, last first."""
    stride, rate = window.stride[axis], window.rate[axis]
    return [tap for tap in range(window.size[axis]) if tap * rate % stride == phase][::-1]


class Phases:
    """The input gradient of a layer, as one small stride-1 layer for each phase of the output.

    With a stride of 2, the even output rows meet only every other row of the weights, and the odd
    rows meet the rest. `make` builds the layer of one phase from its flipped taps. The weights must
    be finite, since the phases multiply them by padding.
    """

    def __init__(
        self,
        weights: Array,
        window: Window,
        epilogue: Epilogue,
        make: Callable[[Array, Window], SlidingLayer],
    ) -> None:
        self._window, self._epilogue = window, epilogue
        self._phases: dict[tuple[int, int], tuple[SlidingLayer, int, int]] = {}
        rates = tuple(r // math.gcd(r, s) for r, s in zip(window.rate, window.stride))
        for i, j in product(*map(range, window.stride)):
            rows, columns = _taps(window, 0, i), _taps(window, 1, j)
            if rows and columns:
                part = Window((len(rows), len(columns)), (1, 1), rates, "VALID")
                layer = make(weights[[[row] for row in rows], columns], part)
                self._phases[i, j] = layer, rows[0] * window.rate[0], columns[0] * window.rate[1]

    def __call__(self, x: Array, residual: Array | None, out: Array) -> None:
        x, (down, across) = dense(x), self._window.stride
        (above, _), (before, _) = self._window.pads(out.shape[1:3])
        for i, j in product(range(min(down, out.shape[1])), range(min(across, out.shape[2]))):
            place = (slice(None), slice(i, None, down), slice(j, None, across))
            target, added = out[place], None if residual is None else residual[place]
            phase = self._phases.get(((i + above) % down, (j + before) % across))
            if phase is None:
                y = aligned(target.shape)
                self._epilogue.apply_to_zeros(y, added)
                target[...] = y
            else:
                layer, reach_up, reach_left = phase
                start = (i + above - reach_up) // down, (j + before - reach_left) // across
                layer.run(x, start, added, target)


class Transposed:
    """A transposed convolution with `[h, w, out, in]` weights."""

    def __init__(
        self, weights: Array, window: Window, epilogue: Epilogue, reused: bool, threads: int
    ) -> None:
        self._weights, self._window, self._epilogue = dense(weights), window, epilogue
        self._reused, self._threads = reused, threads

    @cached_property
    def _phases(self) -> Phases | None:
        if not np.isfinite(self._weights).all():
            return None
        epilogue, reused, threads = self._epilogue, self._reused, self._threads
        return Phases(
            self._weights.transpose(0, 1, 3, 2),
            self._window,
            epilogue,
            lambda taps, window: Convolution(taps, window, epilogue, reused, threads),
        )

    def __call__(self, x: Array, residual: Array | None, out: Array) -> None:
        if not (x.size and out.size):
            return self._epilogue.apply_to_zeros(out, residual)
        reached = math.prod(x.shape[1:3]) * math.prod(self._window.stride)
        mostly_padding = math.prod(out.shape[1:3]) > _TOLERABLE_PADDING * reached
        if mostly_padding or out.shape[3] <= _FEW_CHANNELS or self._phases is None:
            self._scatter(dense(x), residual, out)
        else:
            self._phases(x, residual, out)

    def _scatter(self, x: Array, residual: Array | None, out: Array) -> None:
        """Multiply each input by all the weights, and add the products into its window."""
        window, channels = self._window, out.shape[3]
        weights = self._weights.reshape(-1, x.shape[3])
        (top, left), pixels = corner(window, out.shape), tile_pixels(*weights.shape)
        # With few channels, NumPy's inner loops are only long if each channel is a plane.
        planar = channels <= _FEW_CHANNELS

        def products_of(inputs: Array) -> Array:
            """What a tile sends out, as `[images, rows, columns, *window, channels]`."""
            flat = inputs.reshape(-1, x.shape[3])
            first, second = (weights, flat) if planar else (flat, weights)
            result = scratch("columns", (len(first), len(second)))
            np.matmul(first, second.T, out=result)
            shape = (*inputs.shape[:3], *window.size, channels)
            return (result.T if planar else result).reshape(shape)

        def compute(group: slice) -> None:
            """Windows overlap within an image, so one thread does all of it."""
            inputs, total = x[group], out[group]
            if planar:
                total = scratch("result", (channels, *total.shape[:3])).transpose(1, 2, 3, 0)
            total[...] = 0
            for tile in split(inputs.shape, pixels, 1):
                products, (down, across) = products_of(inputs[tile]), window.stride
                for i, j in product(*map(range, window.size)):
                    row = top + tile[1].start * down + i * window.rate[0]
                    column = left + tile[2].start * across + j * window.rate[1]
                    rows, to_rows = overlap(row, down, products.shape[1], out.shape[1])
                    columns, to_columns = overlap(column, across, products.shape[2], out.shape[2])
                    target = total[tile[0], to_rows, to_columns]
                    target += products[:, rows, columns, i, j]
            if planar:
                for channel in range(channels):
                    out[group, :, :, channel] = total[..., channel]
            self._epilogue.apply(out[group], None if residual is None else residual[group])

        count = math.prod(x.shape[:3])
        threads = threads_for(count * (weights.size // 8 + 2 * len(weights)), self._threads)
        groups = -(-count // pixels)
        for_each(compute, cuts(len(x), groups + -groups % threads), threads)
