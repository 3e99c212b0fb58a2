"""Resizing NHWC images. Each method is a linear map along one axis, applied to both in turn.

Positions are computed in float32 on purpose: TensorFlow does so, and in float64 some of them land
on the other side of a pixel's edge.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from slimlite._types import Array

__all__ = ["Sampling", "resize", "resize_grad", "sources"]

_HALF = np.float32(0.5)
_CUBIC_STEPS = 1024  # TensorFlow looks bicubic weights up in a table of this many entries.


class Sampling(NamedTuple):
    """A method ("nearest", "bilinear", "bicubic" or "area") and how the two grids line up."""

    method: str
    align_corners: bool = False
    half_pixel_centers: bool = False


def _scale(old: int, new: int, how: Sampling) -> np.float32:
    shrink = int(how.align_corners and new > 1)
    return np.float32(old - shrink) / np.float32(new - shrink)


def _positions(old: int, new: int, how: Sampling) -> Array:
    steps, scale = np.arange(new, dtype=np.float32), _scale(old, new, how)
    return (steps + _HALF) * scale - _HALF if how.half_pixel_centers else steps * scale


def _nearest(old: int, new: int, how: Sampling) -> tuple[Array, Array]:
    steps = np.arange(new, dtype=np.float32) + _HALF * how.half_pixel_centers
    at = (steps * _scale(old, new, how)).astype(np.float64)
    return np.floor(at + 0.5 * how.align_corners)[:, None], np.ones((new, 1))


def _bilinear(old: int, new: int, how: Sampling) -> tuple[Array, Array]:
    at = _positions(old, new, how)
    fraction = (at - np.floor(at)).astype(np.float64)
    return np.stack([np.floor(at), np.ceil(at)], 1), np.stack([1 - fraction, fraction], 1)


def _bicubic(old: int, new: int, how: Sampling) -> tuple[Array, Array]:
    at, neighbours = _positions(old, new, how), np.arange(-1, 3)
    fraction = np.rint((at - np.floor(at)) * _CUBIC_STEPS) / _CUBIC_STEPS
    indices, t = np.floor(at)[:, None] + neighbours, np.abs(fraction[:, None] - neighbours)
    a = -0.5 if how.half_pixel_centers else -0.75
    near, far = ((a + 2) * t - (a + 3)) * t * t + 1, ((a * t - 5 * a) * t + 8 * a) * t - 4 * a
    weights = np.where(t <= 1, near, far)
    if how.half_pixel_centers:  # Here pixels beyond the edge are left out, not repeated.
        weights *= (indices >= 0) & (indices < old)
        weights /= weights.sum(1, keepdims=True)
    return indices, weights


def _area(old: int, new: int, how: Sampling) -> tuple[Array, Array]:
    scale = _scale(old, new, how)
    edges = (np.arange(new + 1, dtype=np.float32) * scale).astype(np.float64)[:, None]
    start, stop = edges[:-1], edges[1:]
    indices = np.floor(start) + np.arange(max((np.ceil(stop) - np.floor(start)).max(), 1))
    covered = np.maximum(np.minimum(indices + 1, stop) - np.maximum(indices, start), 0)
    # A column that covers nothing repeats the first, so that it cannot bring in a stray NaN.
    indices = np.where(covered > 0, indices, indices[:, :1])
    return indices, covered / scale if scale else np.ones_like(covered)


_METHODS: dict[str, Callable[[int, int, Sampling], tuple[Array, Array]]] = {
    "nearest": _nearest,
    "bilinear": _bilinear,
    "bicubic": _bicubic,
    "area": _area,
}


@lru_cache(maxsize=128)
def sources(old: int, new: int, how: Sampling) -> tuple[Array, Array]:
    """The input indices that each of `new` outputs reads, and their weights, both `[new, taps]`.

    >>> sources(2, 5, Sampling("nearest"))[0].ravel().tolist()
    [0, 0, 0, 1, 1]
    """
    indices, weights = _METHODS[how.method](old, new, how)
    return np.clip(indices, 0, old - 1).astype(np.int64), weights


def resize(x: Array, size: Sequence[int], how: Sampling) -> Array:
    """Resize to `size`. Every method but "nearest" needs a float array."""
    for axis in (2, 1):
        indices, weights = sources(x.shape[axis], size[axis - 1], how)
        y = x.take(indices[:, 0], axis)
        if how.method != "nearest":
            shares = weights.astype(x.dtype).T.reshape(weights.shape[::-1] + (1,) * (3 - axis))
            y *= shares[0]
            for column, share in zip(indices.T[1:], shares[1:]):
                y += x.take(column, axis) * share
        x = y
    return x


def resize_grad(dy: Array, size: Sequence[int], how: Sampling) -> Array:
    """The gradient of `resize` for an input of this size: each input sums what it was sent to."""
    for axis in (1, 2):
        indices, weights = sources(size[axis - 1], dy.shape[axis], how)
        rows = np.moveaxis(dy, axis, 0)
        total = np.zeros((size[axis - 1], *rows.shape[1:]), dy.dtype)
        for row, targets, shares in zip(rows, indices, weights.astype(dy.dtype)):
            for target, share in zip(targets, shares):
                total[target] += row * share
        dy = np.moveaxis(total, 0, axis)
    return dy
