"""The backend that runs on the C extension."""

from __future__ import annotations

from functools import partial

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation, Prepared
from slimlite.kernels.native import _kernels, columns
from slimlite.kernels.native.arguments import Engine, axes_of, finish_of, padded_length
from slimlite.kernels.native.convolution import DepthwiseFilters, Filters, forward
from slimlite.kernels.native.transposed import Transposed
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.kernels.plain.resize import Sampling, sources
from slimlite.kernels.tuned import TunedBackend
from slimlite.kernels.tuned.convolution import choose_winograd
from slimlite.kernels.tuned.memory import dense
from slimlite.kernels.window import Window

__all__ = ["NativeBackend"]

_PART_VALUES = 1 << 20  # A weight gradient's parts hold at most this many values, or one part's.
_PART_PIXELS = 96
_SMALLEST_WINOGRAD_GRAD = 1 << 23  # Multiplications for each tap.


class NativeBackend(TunedBackend):
    """The C kernels of one instruction set, in up to `threads` threads.

    Arrays with no channels are left to NumPy, and so are weights with a NaN or an infinity where
    the C kernels treat padding differently from the plain ones.
    """

    name = "native"

    def __init__(self, threads: int, instruction_set: str) -> None:
        super().__init__(threads)
        self.engine = Engine(instruction_set, threads)

    def convolution(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        if not weights.size:
            return super().convolution(weights, window, bias, activation, reused)
        finish = finish_of(bias, activation, weights.shape[3])
        return forward(Filters(self.engine, weights, reused), window, finish)

    def depthwise(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        channels, multiplier = weights.shape[2] * weights.shape[3], weights.shape[3]
        filters = DepthwiseFilters(self.engine, weights.reshape(*window.size, channels), multiplier)
        if not (channels and filters.finite):
            return super().depthwise(weights, window, bias, activation, reused)
        return forward(filters, window, finish_of(bias, activation, channels))

    def transposed(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        finish = finish_of(bias, activation, weights.shape[2])
        pack = partial(Filters, self.engine, reused=reused)
        kernel = Transposed(weights.transpose(0, 1, 3, 2), window, finish, pack)
        if not (weights.size and kernel.finite):
            return super().transposed(weights, window, bias, activation, reused)
        return kernel

    def affine(
        self,
        scale: Array | None,
        bias: Array | None,
        activation: Activation,
        center: Array | None = None,
    ) -> Prepared:
        terms = center, scale, bias, activation.slope
        if any(term is not None and not np.size(term) for term in terms):
            return super().affine(scale, bias, activation, center)
        return columns.affine(self.engine, center, scale, bias, activation)

    def filter_grad(self, x: Array, dy: Array, window: Window, out: Array) -> None:
        channels, filters = out.shape[2:]
        # Only NumPy has Winograd's method for this, which on a large layer outweighs its overhead.
        large = dy.size * channels >= _SMALLEST_WINOGRAD_GRAD
        if not (x.size and dy.size) or (
            large and choose_winograd(window, channels, dy.shape, reused=False)
        ):
            return super().filter_grad(x, dy, window, out)
        shape = (window.size[0] * window.size[1], channels, padded_length(filters))
        most = min(_PART_VALUES // out.size, dy.size // filters // _PART_PIXELS)
        groups = columns.group_count(self.engine, dy.size * shape[0] * channels // 16, most)
        in_place = groups == 1 and shape[2] == filters
        parts = out.reshape(1, *shape) if in_place else np.empty((groups, *shape), np.float32)
        _kernels.filter_grad(self.engine, axes_of(window, x.shape[1:3]), dense(x), dense(dy), parts)
        if not in_place:
            with np.errstate(all="ignore"):
                parts[..., :filters].sum(0, out=out.reshape(-1, channels, filters))

    def depthwise_input_grad(self, dy: Array, weights: Array, window: Window, out: Array) -> None:
        channels, pack = dy.shape[3], partial(DepthwiseFilters, self.engine)
        finish = finish_of(None, Activation(), channels)
        kernel = Transposed(weights.reshape(*window.size, channels), window, finish, pack)
        if not (channels and kernel.finite):
            return super().depthwise_input_grad(dy, weights, window, out)
        if channels == out.shape[3]:
            return kernel(dy, None, out)
        each = np.empty((*out.shape, weights.shape[3]), np.float32)
        kernel(dy, None, each.reshape(*out.shape[:3], channels))
        np.einsum("nhwcm->nhwc", each, out=out)

    def depthwise_filter_grad(self, x: Array, dy: Array, window: Window, out: Array) -> None:
        if not (x.size and dy.size):
            return super().depthwise_filter_grad(x, dy, window, out)
        channels, taps = dy.shape[3], window.size[0] * window.size[1]
        x = dense(x) if x.shape[3] == channels else x.repeat(out.shape[3], axis=3)
        groups = columns.group_count(self.engine, dy.size * taps, dy.shape[0] * dy.shape[1])
        parts = np.empty((groups, taps, 1, padded_length(channels)))
        axes = axes_of(window, x.shape[1:3])
        _kernels.depthwise_filter_grad(self.engine, axes, x, dense(dy), parts)
        with np.errstate(all="ignore"):
            out[...] = parts[..., :channels].sum(0).reshape(out.shape)

    def max_pool(self, x: Array, window: Window, out: Array) -> None:
        if out.size:
            _kernels.max_pool(self.engine, axes_of(window, x.shape[1:3]), dense(x), out)

    def max_pool_grad(self, x: Array, y: Array, dy: Array, window: Window, out: Array) -> None:
        if out.size:
            axes = axes_of(window, x.shape[1:3])
            _kernels.max_pool_grad(self.engine, axes, dense(x), dense(y), dense(dy), out)

    def avg_pool(self, x: Array, window: Window, out: Array) -> None:
        if out.size:
            _kernels.avg_pool(self.engine, axes_of(window, x.shape[1:3]), dense(x), out)

    def resize(self, x: Array, how: Sampling, out: Array) -> None:
        if not (x.size and out.size):
            return super().resize(x, how, out)
        tables = (sources(x.shape[axis], out.shape[axis], how) for axis in (1, 2))
        down, across = ((dense(at), shares.astype(np.float32, "C")) for at, shares in tables)
        _kernels.resize(self.engine, down, across, dense(x), out)

    def batch_norm(
        self, x: Array, scale: Array, offset: Array, epsilon: float, relu: bool, out: Array
    ) -> tuple[Array, Array]:
        if not x.size:
            return super().batch_norm(x, scale, offset, epsilon, relu, out)
        with np.errstate(all="ignore"):
            return columns.batch_norm(self.engine, x, scale, offset, epsilon, relu, out)

    def batch_norm_grad(
        self,
        dy: Array,
        x: Array,
        scale: Array,
        moments: tuple[Array, Array],
        epsilon: float,
        relu_output: Array | None,
        out: Array,
    ) -> tuple[Array, Array]:
        arguments = (dy, x, scale, moments, epsilon, relu_output, out)
        if not x.size:
            return super().batch_norm_grad(*arguments)
        with np.errstate(all="ignore"):
            return columns.batch_norm_grad(self.engine, *arguments)

    def relu_grad(self, dy: Array, y: Array, out: Array) -> None:
        dy, y = dense(dy).reshape(-1), dense(y).reshape(-1)
        _kernels.relu_grad(self.engine, dy, y, out.reshape(-1))

    def curve(self, name: str, x: Array, out: Array) -> None:
        _kernels.curve(self.engine, list(CURVES).index(name), dense(x).reshape(-1), out.reshape(-1))
