"""Batch normalization over every axis but the last, with the batch's own statistics."""

from __future__ import annotations

import math

import numpy as np

from slimlite._types import Array

__all__ = ["batch_norm", "batch_norm_grad"]


def _total(x: Array) -> Array:
    # NumPy sums leading axes one row at a time, which loses digits in float32.
    return np.asarray(x.sum(tuple(range(x.ndim - 1)), np.float64), x.dtype)


def batch_norm(x: Array, scale: Array, offset: Array, epsilon: float) -> tuple[Array, Array, Array]:
    """Return the normalized `x`, its mean, and its variance without Bessel's correction."""
    count = math.prod(x.shape[:-1])
    mean = _total(x) / count
    centered = x - mean
    variance = _total(centered * centered) / count
    return centered * (scale / np.sqrt(variance + epsilon)) + offset, mean, variance


def batch_norm_grad(
    dy: Array, x: Array, scale: Array, mean: Array, variance: Array, epsilon: float
) -> tuple[Array, Array, Array]:
    """Return the gradients of `batch_norm` for `x`, the scale and the offset."""
    count, inverse = math.prod(x.shape[:-1]), 1 / np.sqrt(variance + epsilon)
    normalized = (x - mean) * inverse
    dscale, doffset = _total(dy * normalized), _total(dy)
    dx = (dy - doffset / count - normalized * (dscale / count)) * (scale * inverse)
    return dx, dscale, doffset
