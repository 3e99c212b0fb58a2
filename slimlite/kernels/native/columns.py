"""Kernels with terms for each channel: scaling, activations and batch normalization."""

from __future__ import annotations

import math
from functools import lru_cache, partial

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation, Prepared
from slimlite.kernels.native import _kernels
from slimlite.kernels.native.arguments import Engine, finish_of, padded, padded_length, sliced
from slimlite.kernels.native.commands import note
from slimlite.kernels.native.convolution import Bound
from slimlite.kernels.tuned.memory import dense

__all__ = ["affine", "as_image", "batch_norm", "batch_norm_grad", "group_count"]

_SHORTEST_ROW = 128
_GROUP_VALUES = 1 << 15


def group_count(engine: Engine, values: int, most: int) -> int:
    """In how many parts to sum over this many values, so that every thread has a few."""
    groups = max(min(values // _GROUP_VALUES, 4 * engine.threads, most), 1)
    return groups - groups % engine.threads or groups


def affine(
    engine: Engine,
    center: Array | None,
    scale: Array | None,
    bias: Array | None,
    activation: Activation,
) -> Prepared:
    """`activation((x - center) * scale + bias + residual)`."""

    @lru_cache(maxsize=16)
    def for_channels(channels: int) -> Bound:
        # Few channels are repeated into a row of whole vectors.
        period = channels if channels >= _SHORTEST_ROW else math.lcm(channels, 16)
        period *= -(-_SHORTEST_ROW // period)
        places = np.arange(padded_length(period)) % channels
        terms = center, scale, bias, activation.slope
        mean, factors, shift, slope = (x if x is None else _taken(x, places) for x in terms)
        finish = finish_of(shift, activation._replace(slope=slope), len(places))
        return partial(_kernels.scale, engine, period, mean, factors, finish)

    def kernel(x: Array, residual: Array | None, out: Array) -> None:
        if not out.size:
            return
        x, out = as_image(x), as_image(out)
        residual = None if residual is None else dense(residual)
        note(for_channels(out.shape[3])(sliced(x), residual, out))

    return kernel


def _taken(term: Array, places: Array) -> Array:
    return np.asarray(term, np.float32).take(places, mode="wrap")


def as_image(x: Array) -> Array:
    """An array that is not empty, with four axes and the same last one."""
    return x if x.ndim == 4 else x.reshape(1, -1, 1, x.shape[-1] if x.ndim else 1)


def _sums(
    engine: Engine,
    x: Array,
    center: Array,
    dy: Array | None,
    gate: Array | tuple[Array, Array] | None,
) -> Array:
    channels = x.shape[-1]
    groups = group_count(engine, x.size, x.size // channels)
    parts = np.empty((groups, 2, padded_length(channels)))
    _kernels.column_sums(engine, channels, center, x, dy, gate, parts)
    return np.asarray(parts.sum(0)[:, :channels])


def _factors(scale: Array, variance: Array, epsilon: float) -> Array:
    return padded(scale / np.sqrt(variance + epsilon), len(variance))


def batch_norm(
    engine: Engine, x: Array, scale: Array, offset: Array, epsilon: float, relu: bool, out: Array
) -> tuple[Array, Array]:
    """As `Backend.batch_norm`, for an `x` that is not empty."""
    x, channels = dense(x), x.shape[-1]
    count = x.size // channels
    first = x.reshape(-1)[:channels]
    shift, squares = _sums(engine, x, padded(first, channels), None, None) / count
    mean = (first + shift).astype(np.float32)
    variance = np.maximum(squares - shift * shift, 0).astype(np.float32)
    if not np.isfinite(mean).all():  # An infinity, less itself, has become a NaN.
        mean = x.reshape(-1, channels).mean(0, np.float64).astype(np.float32)
    center, factors = padded(mean, channels), _factors(scale, variance, epsilon)
    finish = finish_of(offset, Activation("relu" if relu else "linear"), channels)
    _kernels.affine(engine, channels, center, factors, finish, x, None, None, None, None, out)
    return mean, variance


def batch_norm_grad(
    engine: Engine,
    dy: Array,
    x: Array,
    scale: Array,
    moments: tuple[Array, Array],
    epsilon: float,
    relu_output: Array | None,
    out: Array,
    offset: Array | None,
) -> tuple[Array, Array]:
    """As `Backend.batch_norm_grad`, for an `x` that is not empty."""
    x, dy, channels = dense(x), dense(dy), x.shape[-1]
    count = x.size // channels
    gate: Array | tuple[Array, Array] | None = None
    if relu_output is not None and offset is not None:  # Computing it beats reading it.
        gate = _factors(scale, moments[1], epsilon), padded(offset, channels)
    elif relu_output is not None:
        gate = dense(relu_output)
    center, inverse = padded(moments[0], channels), 1 / np.sqrt(moments[1] + epsilon)
    doffset, moment = _sums(engine, x, center, dy, gate)
    dscale, gain = moment * inverse, scale * inverse
    factors = padded(-gain * inverse * dscale / count, channels)
    finish = finish_of(-gain * doffset / count, Activation(), channels)
    gains = padded(gain, channels)
    _kernels.affine(engine, channels, center, factors, finish, x, None, dy, gains, gate, out)
    return dscale.astype(np.float32), doffset.astype(np.float32)
