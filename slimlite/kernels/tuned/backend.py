"""The backend that runs on NumPy alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation, Backend, Prepared
from slimlite.kernels.plain.resize import Sampling
from slimlite.kernels.tuned import blas, filter_grad, normalization, pointwise, pooling, resize
from slimlite.kernels.tuned.convolution import Convolution
from slimlite.kernels.tuned.depthwise import Depthwise
from slimlite.kernels.tuned.elementwise import Affine, Epilogue
from slimlite.kernels.tuned.memory import aligned
from slimlite.kernels.tuned.transposed import Phases, Transposed
from slimlite.kernels.window import Window

__all__ = ["TunedBackend"]

_LONGEST_SPREAD = 5  # In strides. The plain gradient of average pooling suits wider windows.


class TunedBackend(Backend):
    """Tiled NumPy kernels that use up to `threads` threads.

    Empty arrays, and other cases where speed is of no use, are left to the plain kernels.
    """

    name = "numpy"

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def running(self) -> AbstractContextManager[object]:
        return blas.single_threaded

    def convolution(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        return Convolution(weights, window, Epilogue(bias, activation), reused, self.threads)

    def depthwise(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        return Depthwise(weights, window, Epilogue(bias, activation), self.threads)

    def transposed(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        return Transposed(weights, window, Epilogue(bias, activation), reused, self.threads)

    def affine(
        self,
        scale: Array | None,
        bias: Array | None,
        activation: Activation,
        center: Array | None = None,
    ) -> Prepared:
        return Affine(center, scale, Epilogue(bias, activation), self.threads)

    def filter_grad(self, x: Array, dy: Array, window: Window, out: Array) -> None:
        if not (x.size and dy.size):
            return super().filter_grad(x, dy, window, out)
        filter_grad.filter_grad(x, dy, window, out, self.threads)

    def depthwise_input_grad(self, dy: Array, weights: Array, window: Window, out: Array) -> None:
        if not (dy.size and out.size and np.isfinite(weights).all()):
            return super().depthwise_input_grad(dy, weights, window, out)
        epilogue, (tall, wide, _, multiplier) = Epilogue(None, Activation()), weights.shape

        def phase(taps: Array, part: Window) -> Depthwise:
            return Depthwise(taps, part, epilogue, self.threads)

        kernel = Phases(weights.reshape(tall, wide, -1, 1), window, epilogue, phase)
        if multiplier == 1:
            return kernel(dy, None, out)
        each = aligned((*out.shape[:3], dy.shape[3]))
        kernel(dy, None, each)
        np.einsum("nhwcm->nhwc", each.reshape(*out.shape, multiplier), out=out)

    def depthwise_filter_grad(self, x: Array, dy: Array, window: Window, out: Array) -> None:
        if not (x.size and dy.size):
            return super().depthwise_filter_grad(x, dy, window, out)
        filter_grad.depthwise_filter_grad(x, dy, window, out, self.threads)

    def max_pool(self, x: Array, window: Window, out: Array) -> None:
        if not (x.size and out.size):
            return super().max_pool(x, window, out)
        pooling.max_pool(x, window.trimmed(x.shape[1:3]), out, self.threads)

    def max_pool_grad(self, x: Array, y: Array, dy: Array, window: Window, out: Array) -> None:
        if not (x.size and y.size):
            return super().max_pool_grad(x, y, dy, window, out)
        pooling.max_pool_grad(x, y, dy, window.trimmed(x.shape[1:3]), out, self.threads)

    def avg_pool(self, x: Array, window: Window, out: Array) -> None:
        if not (x.size and out.size):
            return super().avg_pool(x, window, out)
        pooling.avg_pool(x, window.trimmed(x.shape[1:3]), out, self.threads)

    def avg_pool_grad(self, dy: Array, window: Window, out: Array) -> None:
        limits = (min(_LONGEST_SPREAD * s, n) for s, n in zip(window.stride, out.shape[1:3]))
        if not dy.size or any(size > limit for size, limit in zip(window.size, limits)):
            return super().avg_pool_grad(dy, window, out)
        ones = np.ones((*window.size, out.shape[3], 1), np.float32)
        shares = dy / pooling.counts(window, out.shape[1:3])
        self.depthwise_input_grad(shares, ones, window, out)

    def resize(self, x: Array, how: Sampling, out: Array) -> None:
        if not (x.size and out.size):
            return super().resize(x, how, out)
        resize.resize(x, how, out, self.threads)

    def batch_norm(
        self, x: Array, scale: Array, offset: Array, epsilon: float, relu: bool, out: Array
    ) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            if not x.size:
                return super().batch_norm(x, scale, offset, epsilon, relu, out)
            return normalization.batch_norm(x, scale, offset, epsilon, relu, out, self.threads)

    def batch_norm_grad(
        self,
        dy: Array,
        x: Array,
        scale: Array,
        moments: tuple[Array, Array],
        epsilon: float,
        relu_output: Array | None,
        out: Array,
        offset: Array | None = None,
    ) -> tuple[Array, Array]:
        arguments = (dy, x, scale, moments, epsilon, relu_output, out)
        with np.errstate(all="ignore"):
            if not x.size:
                return super().batch_norm_grad(*arguments)
            return normalization.batch_norm_grad(*arguments, self.threads)

    def relu_grad(self, dy: Array, y: Array, out: Array) -> None:
        normalization.relu_grad(dy, y, out, self.threads)

    def pointwise(self, kernel: Callable[..., Array], inputs: Sequence[Array], out: Array) -> None:
        def into(*tiles: Array, out: Array) -> None:
            out[...] = kernel(*tiles)

        pointwise.tiled(kernel if isinstance(kernel, np.ufunc) else into, inputs, out, self.threads)

    def curve(self, name: str, x: Array, out: Array) -> None:
        pointwise.tiled(pointwise.CURVES[name], [x], out, self.threads)

    def select(self, mask: Array, yes: Array, no: Array, out: Array) -> None:
        pointwise.tiled(pointwise.select, [mask, yes, no], out, self.threads)

    def softmax(self, x: Array, out: Array) -> None:
        if x.size:
            pointwise.softmax(x, out, self.threads)

    def batch_product(self, a: Array, b: Array, out: Array) -> None:
        if out.size:
            pointwise.batch_product(a, b, out, self.threads)
