"""Convolutions and their gradients, as one matrix product for each window position."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.kernels.plain.taps import padded, padded_zeros, taps, unpadded
from slimlite.kernels.window import Window

__all__ = [
    "convolve",
    "depthwise",
    "depthwise_filter_grad",
    "depthwise_input_grad",
    "filter_grad",
    "input_grad",
]


def _groups(channels: int, filter_shape: Sequence[int]) -> Iterator[tuple[slice, slice]]:
    """Yield the input and output channels of each group; most convolutions have one."""
    width, filters = filter_shape[-2:]
    count = channels // width if width else 1
    step = filters // count
    for group in range(count):
        yield slice(group * width, (group + 1) * width), slice(group * step, (group + 1) * step)


def convolve(x: Array, weights: Array, window: Window) -> Array:
    """Correlate `x` with `[*window, in, out]` weights."""
    sizes = window.output(x.shape[1:-1])
    y = np.zeros((len(x), *sizes, weights.shape[-1]), x.dtype)
    for tap, seen in taps(padded(x, window), window, sizes):
        for ins, outs in _groups(x.shape[-1], weights.shape):
            y[..., outs] += np.tensordot(seen[..., ins], weights[tap][:, outs], 1)
    return y


def input_grad(dy: Array, weights: Array, window: Window, shape: Sequence[int]) -> Array:
    """The gradient of `convolve` for an input of this shape: a transposed convolution."""
    dx = padded_zeros(shape, window, dy)
    for tap, seen in taps(dx, window, dy.shape[1:-1]):
        for ins, outs in _groups(shape[-1], weights.shape):
            seen[..., ins] += np.tensordot(dy[..., outs], weights[tap][:, outs].T, 1)
    return unpadded(dx, shape, window)


def filter_grad(x: Array, dy: Array, window: Window, shape: Sequence[int]) -> Array:
    """The gradient of `convolve` for weights of this shape."""
    dw, pixels = np.zeros(shape, x.dtype), list(range(x.ndim - 1))
    for tap, seen in taps(padded(x, window), window, dy.shape[1:-1]):
        for ins, outs in _groups(x.shape[-1], shape):
            dw[tap][:, outs] = np.tensordot(seen[..., ins], dy[..., outs], (pixels, pixels))
    return dw


def depthwise(x: Array, weights: Array, window: Window) -> Array:
    """Correlate each channel with its own filters, given as `[*window, in, multiplier]`."""
    sizes, (channels, multiplier) = window.output(x.shape[1:-1]), weights.shape[-2:]
    y = np.zeros((len(x), *sizes, channels, multiplier), x.dtype)
    for tap, seen in taps(padded(x, window), window, sizes):
        y += seen[..., None] * weights[tap]
    return y.reshape(len(x), *sizes, channels * multiplier)


def depthwise_input_grad(dy: Array, weights: Array, window: Window, shape: Sequence[int]) -> Array:
    """The gradient of `depthwise` for an input of this shape."""
    dx, split = padded_zeros(shape, window, dy), dy.reshape(dy.shape[:-1] + weights.shape[-2:])
    for tap, seen in taps(dx, window, dy.shape[1:-1]):
        seen += (split * weights[tap]).sum(-1)
    return unpadded(dx, shape, window)


def depthwise_filter_grad(x: Array, dy: Array, window: Window, shape: Sequence[int]) -> Array:
    """The gradient of `depthwise` for weights of this shape."""
    dw, split = np.zeros(shape, x.dtype), dy.reshape(*dy.shape[:-1], *shape[-2:])
    for tap, seen in taps(padded(x, window), window, dy.shape[1:-1]):
        dw[tap] = (seen[..., None] * split).sum(tuple(range(x.ndim - 1)), np.float64)
    return dw
