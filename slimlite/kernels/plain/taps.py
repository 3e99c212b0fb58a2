"""A sliding window, seen as one strided slice of the padded input for each of its positions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.kernels.window import Window

__all__ = ["padded", "padded_zeros", "taps", "unpadded"]


def padded(x: Array, window: Window, fill: float = 0) -> Array:
    """`x` with the window's padding around its spatial axes."""
    pads = window.pads(x.shape[1:-1])
    if not any(map(any, pads)):
        return x
    return np.pad(x, ((0, 0), *pads, (0, 0)), constant_values=fill)


def padded_zeros(shape: Sequence[int], window: Window, like: Array) -> Array:
    """Zeros the size of a padded input of this shape, in which to sum a gradient."""
    sizes = [n + sum(pad) for n, pad in zip(shape[1:-1], window.pads(shape[1:-1]))]
    return np.zeros((shape[0], *sizes, shape[-1]), like.dtype)


def unpadded(x: Array, shape: Sequence[int], window: Window) -> Array:
    """The part of `x` that stands for an input of this shape."""
    sizes = shape[1:-1]
    inner = [slice(before, before + n) for n, (before, _) in zip(sizes, window.pads(sizes))]
    return x[(slice(None), *inner)]


def taps(x: Array, window: Window, sizes: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Yield each window position with the view of padded `x` that it meets in `sizes` outputs."""
    for tap in np.ndindex(*window.size):
        slices = [
            slice(at * rate, at * rate + count * stride, stride)
            for at, rate, stride, count in zip(tap, window.rate, window.stride, sizes)
        ]
        yield tap, x[(slice(None), *slices)]
