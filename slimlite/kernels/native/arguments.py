"""Arrays, windows and activations in the forms that the C kernels take."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.kernels.window import Window

__all__ = [
    "Axes",
    "Axis",
    "Engine",
    "Finish",
    "axes_of",
    "finish_of",
    "padded",
    "padded_length",
    "sliced",
]

_PADDING = 16
_CURVES = {name: number for number, name in enumerate(CURVES, 1)}
_BOUNDS = {"relu": (0.0, math.inf), "relu6": (0.0, 6.0)}


class Engine(NamedTuple):
    """Which variant of the kernels runs, and in how many threads."""

    instruction_set: str
    threads: int


class Axis(NamedTuple):
    """Step `i` reads `i * stride - pad + tap * rate` and writes output `first + i * step`."""

    taps: int
    stride: int
    rate: int
    pad: int
    first: int = 0
    step: int = 1


Axes: TypeAlias = tuple[Axis, ...]


class Finish(NamedTuple):
    """After the bias and the residual, negative values get the slope, or else all are clamped.

    Last comes the curve, unless its number is 0.
    """

    bias: Array
    slope: Array | None
    low: float
    high: float
    curve: int = 0


def padded_length(channels: int) -> int:
    """The number of channels, rounded up to whole vectors."""
    return -(-channels // _PADDING) * _PADDING


def padded(values: Array | float, channels: int) -> Array:
    """Float32 values for each channel along the last axis, repeated to fill whole vectors.

    >>> padded(np.array([1, 2, 3]), 3)[:7].tolist()
    [1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 1.0]
    """
    length = padded_length(channels)
    result = np.empty((*np.shape(values)[:-1], length), np.float32)
    result[..., :channels] = values
    if length > channels:
        result[..., channels:] = result[..., np.arange(length - channels) % channels]
    return result


def sliced(x: Array) -> Array:
    """An image, copied unless it is aligned, and is a dense one or some of the channels of one."""
    flags = x.flags
    if flags.c_contiguous and flags.aligned:
        return x
    (_, height, width, channels), pitch = x.shape, x.strides[2]
    even = x.strides == (height * width * pitch, width * pitch, pitch, 4) and pitch >= 4 * channels
    return x if even and flags.aligned and not pitch % 4 else x.copy()


def finish_of(bias: Array | None, activation: Activation, channels: int) -> Finish:
    """The bias and the activation for this many channels."""
    low, high = _BOUNDS.get(activation.kind, (-math.inf, math.inf))
    slope = None
    if activation.kind not in _BOUNDS and activation.slope is not None:
        slope = padded(activation.slope, channels)
    # Adding -0.0 changes no number, whereas 0.0 would change the sign of a zero.
    return Finish(
        padded(-0.0 if bias is None else bias, channels),
        slope,
        low,
        high,
        _CURVES.get(activation.kind, 0),
    )


@lru_cache(maxsize=1024)
def axes_of(window: Window, sizes: tuple[int, ...]) -> Axes:
    """The window over an image of this height and width.

    >>> axes_of(Window((3, 3), (2, 2), (1, 1), "SAME"), (7, 8))[0]
    Axis(taps=3, stride=2, rate=1, pad=1, first=0, step=1)
    """
    pads = [before for before, _ in window.pads(sizes)]
    return tuple(map(Axis, window.size, window.stride, window.rate, pads))
