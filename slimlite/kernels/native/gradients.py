"""The weight gradients of convolutions. Each is summed in parts, so that threads can share it."""

from __future__ import annotations

import math

import numpy as np

from slimlite._types import Array
from slimlite.kernels.native import _kernels
from slimlite.kernels.native.arguments import Axes, Engine, padded_length
from slimlite.kernels.native.columns import group_count
from slimlite.kernels.native.convolution import tile_count

__all__ = ["depthwise_filter_grad", "filter_grad"]

_PART_VALUES = 1 << 18  # The parts hold at most this many values, or one part's.
_PART_PIXELS, _PART_TILES = 256, 32
_TASK_WEIGHTS = 48 * 64  # About so many of each tap are one task in Winograd's method.


def winograd_tiles(axes: Axes, channels: int, shape: tuple[int, ...]) -> int:
    """Winograd's tiles in a gradient of this shape, or 0 if the direct method is quicker."""
    batch, height, width, filters = shape
    if min(channels, filters) < 16 or any((axis.taps, axis.stride) != (3, 1) for axis in axes):
        return 0
    tiles = tile_count(axes, shape, 4)
    # The transforms add half to each tile's products, and cost as much as six tiles at the end.
    return tiles if 36 * (1.5 * tiles + 6) < 0.75 * 9 * batch * height * width else 0


def filter_grad(engine: Engine, axes: Axes, x: Array, dy: Array, out: Array) -> None:
    """As `Backend.filter_grad`, for dense arrays that are not empty."""
    channels, filters = out.shape[2:]
    tiles = winograd_tiles(axes, channels, dy.shape)
    if not tiles:
        return _directly(engine, axes, x, dy, out)
    tasks = math.ceil(channels * filters / _TASK_WEIGHTS)
    groups = 1 if tasks >= 8 * engine.threads else engine.threads * (1 + (tasks < 4))
    parts = _parts(max(min(groups, tiles // _PART_TILES), 1), out)
    doubts = np.zeros(channels + filters, np.int32)
    _kernels.winograd_filter_grad(engine, axes, x, dy, doubts, parts)
    _add_up(parts, out)
    if len(again := np.flatnonzero(doubts[:channels])):
        redone = np.empty((3, 3, len(again), filters), np.float32)
        _directly(engine, axes, x.take(again, 3), dy, redone)
        out[:, :, again] = redone
    if len(again) < channels and len(again := np.flatnonzero(doubts[channels:])):
        redone = np.empty((3, 3, channels, len(again)), np.float32)
        _directly(engine, axes, x, dy.take(again, 3), redone)
        out[..., again] = redone


def _directly(engine: Engine, axes: Axes, x: Array, dy: Array, out: Array) -> None:
    pixels = dy.size // dy.shape[3]
    most = min(_PART_VALUES // out.size, pixels // _PART_PIXELS)
    parts = _parts(group_count(engine, pixels * out.size // 16, most), out)
    _kernels.filter_grad(engine, axes, x, dy, parts)
    _add_up(parts, out)


def _parts(groups: int, out: Array) -> Array:
    """Room for the parts. If there is one, and it needs no padding, that is a view of `out`."""
    height, width, channels, filters = out.shape
    shape = groups, height * width, channels, padded_length(filters)
    return out.reshape(shape) if math.prod(shape) == out.size else np.empty(shape, np.float32)


def _add_up(parts: Array, out: Array) -> None:
    if parts.size > out.size:
        with np.errstate(all="ignore"):
            parts[..., : out.shape[3]].sum(0, out=out.reshape(-1, *out.shape[2:]))


def depthwise_filter_grad(engine: Engine, axes: Axes, x: Array, dy: Array, out: Array) -> None:
    """As `Backend.depthwise_filter_grad`, for dense arrays that are not empty."""
    channels, taps = dy.shape[3], axes[0].taps * axes[1].taps
    x = x if x.shape[3] == channels else x.repeat(out.shape[3], axis=3)
    groups = group_count(engine, dy.size * taps, dy.shape[0] * dy.shape[1])
    parts = np.empty((groups, taps, 1, padded_length(channels)))
    _kernels.depthwise_filter_grad(engine, axes, x, dy, parts)
    with np.errstate(all="ignore"):
        out[...] = parts[..., :channels].sum(0).reshape(out.shape)
