"""Pooling and its gradients. Padding never wins a maximum and never counts in an average."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.kernels.plain.taps import padded, padded_zeros, taps, unpadded
from slimlite.kernels.window import Window

__all__ = [
    "avg_pool",
    "avg_pool_grad",
    "max_pool",
    "max_pool3d_grad",
    "max_pool_grad",
    "max_pool_grad_grad",
]


def max_pool(x: Array, window: Window) -> Array:
    """The largest value in each window, or NaN if it holds one."""
    window = window.trimmed(x.shape[1:-1])
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    views = taps(padded(x, window, lowest), window, window.output(x.shape[1:-1]))
    y = next(views)[1].copy()
    for _, seen in views:
        np.maximum(y, seen, out=y)
    return y


def _inside(shape: Sequence[int], window: Window, like: Array) -> Iterator[Array]:
    """Yield, for each window position, 1 where it meets the input and 0 where it meets padding."""
    ones = np.ones((1, *shape[1:-1], 1), like.dtype)
    return (seen for _, seen in taps(padded(ones, window), window, window.output(shape[1:-1])))


def _winners(x: Array, window: Window) -> Iterator[Array]:
    """Yield, for each window position, where it holds its window's first maximum (or NaN)."""
    y = max_pool(x, window)
    undecided = np.ones(y.shape, bool)
    views = taps(padded(x, window), window, y.shape[1:-1])
    for (_, seen), inside in zip(views, _inside(x.shape, window, x)):
        wins = undecided & (inside > 0) & ((seen == y) | np.isnan(seen))
        undecided &= ~wins
        yield wins


def max_pool_grad(x: Array, dy: Array, window: Window) -> Array:
    """Send each window's gradient to its first maximum."""
    window = window.trimmed(x.shape[1:-1])
    dx = padded_zeros(x.shape, window, dy)
    for (_, seen), wins in zip(taps(dx, window, dy.shape[1:-1]), _winners(x, window)):
        seen += np.where(wins, dy, 0)
    return unpadded(dx, x.shape, window)


def max_pool3d_grad(x: Array, y: Array, dy: Array, window: Window) -> Array:
    """Send each window's gradient to all within 1e-5 of its maximum, as TensorFlow does in 3-D."""
    window = window.trimmed(x.shape[1:-1])
    dx, sizes = padded_zeros(x.shape, window, dy), dy.shape[1:-1]
    views = zip(taps(dx, window, sizes), taps(padded(x, window), window, sizes))
    for (_, sums), (_, seen) in views:
        sums += np.where(np.abs(seen - y) < 1e-5, dy, 0)
    return unpadded(dx, x.shape, window)


def max_pool_grad_grad(x: Array, values: Array, window: Window) -> Array:
    """Pick from `values` at the place of each window's first maximum in `x`."""
    window = window.trimmed(x.shape[1:-1])
    sizes = window.output(x.shape[1:-1])
    y = np.zeros((len(x), *sizes, x.shape[-1]), values.dtype)
    for (_, seen), wins in zip(taps(padded(values, window), window, sizes), _winners(x, window)):
        np.copyto(y, seen, where=wins)
    return y


def avg_pool(x: Array, window: Window) -> Array:
    """The mean of the inputs in each window."""
    window = window.trimmed(x.shape[1:-1])
    sizes = window.output(x.shape[1:-1])
    y = np.zeros((len(x), *sizes, x.shape[-1]), x.dtype)
    for _, seen in taps(padded(x, window), window, sizes):
        y += seen
    y /= sum(_inside(x.shape, window, x))
    return y


def avg_pool_grad(dy: Array, window: Window, shape: Sequence[int]) -> Array:
    """Spread each window's gradient evenly over an input of this shape."""
    window = window.trimmed(shape[1:-1])
    dx, share = padded_zeros(shape, window, dy), dy / sum(_inside(shape, window, dy))
    for _, seen in taps(dx, window, dy.shape[1:-1]):
        seen += share
    return unpadded(dx, shape, window)
