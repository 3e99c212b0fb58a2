"""Kernels with terms for each channel: scaling, activations and batch normalization."""

from __future__ import annotations

import math

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation, Prepared
from slimlite.kernels.native import _kernels
from slimlite.kernels.native.arguments import Engine, finish_of, padded, padded_length
from slimlite.kernels.tuned.memory import dense

__all__ = ["affine", "batch_norm", "batch_norm_grad", "group_count"]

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
    terms = [center, scale, bias, activation.slope]
    channels = max((np.size(term) for term in terms if term is not None), default=1)
    # Few channels are repeated into a row of whole vectors.
    period = channels if channels >= _SHORTEST_ROW else math.lcm(channels, 16)
    period *= -(-_SHORTEST_ROW // period)
    center, scale, bias, slope = (x if x is None else np.resize(x, period) for x in terms)
    center, factors = (x if x is None else padded(x, period) for x in (center, scale))
    finish = finish_of(bias, activation._replace(slope=slope), period)

    def kernel(x: Array, residual: Array | None, out: Array) -> None:
        x, residual = dense(x), None if residual is None else dense(residual)
        _kernels.affine(engine, period, center, factors, finish, x, residual, None, None, None, out)

    return kernel


def _sums(
    engine: Engine, x: Array, center: Array | None, dy: Array | None, gate: Array | None
) -> Array:
    channels = x.shape[-1]
    groups = group_count(engine, x.size, x.size // channels)
    parts = np.empty((groups, 2, padded_length(channels)))
    _kernels.column_sums(engine, channels, center, x, dy, gate, parts)
    return np.asarray(parts.sum(0)[:, :channels])


def batch_norm(
    engine: Engine, x: Array, scale: Array, offset: Array, epsilon: float, relu: bool, out: Array
) -> tuple[Array, Array]:
    """As `Backend.batch_norm`, for an `x` that is not empty."""
    x, channels = dense(x), x.shape[-1]
    count = x.size // channels
    mean = (_sums(engine, x, None, None, None)[0] / count).astype(np.float32)
    center = padded(mean, channels)
    variance = (_sums(engine, x, center, None, None)[1] / count).astype(np.float32)
    factors = padded(scale / np.sqrt(variance + epsilon), channels)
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
) -> tuple[Array, Array]:
    """As `Backend.batch_norm_grad`, for an `x` that is not empty."""
    x, dy, channels = dense(x), dense(dy), x.shape[-1]
    gate, count = None if relu_output is None else dense(relu_output), x.size // channels
    center, inverse = padded(moments[0], channels), 1 / np.sqrt(moments[1] + epsilon)
    doffset, moment = _sums(engine, x, center, dy, gate)
    dscale, gain = moment * inverse, scale * inverse
    factors = padded(-gain * inverse * dscale / count, channels)
    finish = finish_of(-gain * doffset / count, Activation(), channels)
    gains = padded(gain, channels)
    _kernels.affine(engine, channels, center, factors, finish, x, None, dy, gains, gate, out)
    return dscale.astype(np.float32), doffset.astype(np.float32)
