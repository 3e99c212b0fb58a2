"""A transposed convolution, as one ordinary convolution for each phase of its stride.

Output `y` receives input `(y + pad - tap * rate) / stride` wherever that is a whole number. So the
outputs with one value of `(y + pad) % stride` share their taps, which they meet in reverse order.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import product

from slimlite._types import Array
from slimlite.kernels.native.arguments import Axes, Axis, Finish, sliced
from slimlite.kernels.native.commands import note
from slimlite.kernels.native.convolution import DepthwiseFilters, Filters
from slimlite.kernels.tuned.memory import dense
from slimlite.kernels.window import Window

__all__ = ["Transposed"]


def _phases(window: Window, axis: int) -> list[range]:
    """The taps of each phase, last first. A window narrower than its stride leaves some empty."""
    size, stride, rate = window.size[axis], window.stride[axis], window.rate[axis]
    period, phases = stride // math.gcd(stride, rate), [range(0)] * stride
    for tap in range(min(size, period)):
        phases[tap * rate % stride] = range(tap, size, period)[::-1]
    return phases


def _phase_axes(window: Window, axis: int, length: int) -> list[Axis]:
    stride, rate, pad = window.stride[axis], window.rate[axis], window.pad(axis, length)[0]
    axes = []
    for phase, taps in enumerate(_phases(window, axis)):
        first = (phase - pad) % stride
        before = (taps[0] * rate - first - pad) // stride if taps else 0
        axes.append(Axis(len(taps), 1, rate // math.gcd(stride, rate), before, first, stride))
    return axes


@lru_cache(maxsize=256)
def _all_axes(window: Window, sizes: tuple[int, ...]) -> list[Axes]:
    return list(product(*(_phase_axes(window, axis, size) for axis, size in enumerate(sizes))))


def _as_slice(taps: range) -> slice:
    return slice(taps.start, None, taps.step) if taps else slice(0)


class Transposed:
    """A `Prepared` kernel. `pack` makes each phase's filters from its part of the weights.

    It multiplies padding by the weights, so it is right only if they are `finite`.
    """

    def __init__(
        self,
        weights: Array,
        window: Window,
        finish: Finish,
        pack: Callable[[Array], Filters | DepthwiseFilters],
    ) -> None:
        self._window, self._finish = window, finish
        self._phases = [
            pack(weights[_as_slice(down), _as_slice(across)])
            for down, across in product(_phases(window, 0), _phases(window, 1))
        ]
        self.finite = all(phase.finite for phase in self._phases)

    def __call__(self, x: Array, residual: Array | None, out: Array) -> None:
        x, residual = sliced(x), None if residual is None else dense(residual)
        for phase, axes in zip(self._phases, _all_axes(self._window, out.shape[1:3])):
            note(phase.bind(axes, self._finish, out.shape)(x, residual, out))
