"""Transposed convolution, as one small stride-1 convolution for each phase of the output.

With a stride of 2, the even output rows meet only every other row of the weights, and the odd rows
meet the rest. Treating them apart multiplies no zeros and adds up no overlapping windows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product

from slimlite.kernels.tuned.elementwise import Epilogue
from slimlite.kernels.tuned.layer import SlidingLayer
from slimlite.kernels.tuned.memory import aligned, dense
from slimlite.kernels.window import Array, Window

__all__ = ["Transposed"]


def _taps(window: Window, axis: int, phase: int) -> list[int]:
    """The taps that reach padded outputs of this phase, last first."""
    stride, rate = window.stride[axis], window.rate[axis]
    return [tap for tap in range(window.size[axis]) if tap * rate % stride == phase][::-1]


class Transposed:
    """The input gradient of a layer. `make` builds the layer of one phase from its flipped taps.

    The weights must be finite, since the phases multiply them by padding.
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
        for i, j in product(range(down), range(across)):
            place = (slice(None), slice(i, None, down), slice(j, None, across))
            target, added = out[place], None if residual is None else residual[place]
            if not target.size:
                continue
            phase = self._phases.get(((i + above) % down, (j + before) % across))
            if phase is None or not x.size:
                y = aligned(target.shape)
                y[...] = 0
                self._epilogue.apply(y, added)
                target[...] = y
            else:
                layer, reach_up, reach_left = phase
                start = (i + above - reach_up) // down, (j + before - reach_left) // across
                layer.run(x, start, added, target)
