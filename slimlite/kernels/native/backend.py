"""The backend that runs on the C extension."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import cast

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation, Kind, Prepared, Rule, Tape
from slimlite.kernels.native import _kernels, columns, gradients
from slimlite.kernels.native.arguments import Engine, axes_of, finish_of, sliced
from slimlite.kernels.native.commands import note, recording
from slimlite.kernels.native.convolution import DepthwiseFilters, Filters, forward
from slimlite.kernels.native.transposed import Transposed
from slimlite.kernels.plain.resize import Sampling, sources
from slimlite.kernels.tuned import TunedBackend
from slimlite.kernels.tuned.memory import dense
from slimlite.kernels.window import Pads, Window

__all__ = ["NativeBackend"]

_RULES = ("descent", "momentum", "nesterov", "adam", "rmsprop")  # As the C kernel numbers them.


def _into_any(kernel: Prepared) -> Prepared:
    """A NumPy kernel, for an output that need not be contiguous, or apart from the residual."""

    def through_a_copy(x: Array, residual: Array | None, out: Array) -> None:
        if out.flags.c_contiguous and residual is None:
            return kernel(x, residual, out)
        kernel(x, residual, whole := np.empty(out.shape, np.float32))
        out[...] = whole

    return through_a_copy


@lru_cache(maxsize=64)
def _unary(engine: Engine, kind: Kind) -> Prepared:
    return columns.affine(engine, None, None, None, Activation(kind))


@lru_cache(maxsize=256)
def _mirrored(length: int, pad: tuple[int, int], symmetric: bool) -> tuple[Array, Array]:
    """Mirror padding, as the sources of a resizing."""
    places = np.pad(np.arange(length, dtype=np.int64), pad, "symmetric" if symmetric else "reflect")
    return places[:, None], np.ones((len(places), 1), np.float32)


class NativeBackend(TunedBackend):
    """The C kernels of one instruction set, in up to `threads` threads.

    Arrays with no channels are left to NumPy, and so are weights with a NaN or an infinity where
    the C kernels treat padding differently from the plain ones.
    """

    name = "native"
    is_native = True

    def __init__(self, threads: int, instruction_set: str) -> None:
        super().__init__(threads)
        self.engine = Engine(instruction_set, threads)

    def recording(self) -> AbstractContextManager[list[object]]:
        return recording()

    def tape(self, commands: list[tuple[object, bool]], arrays: list[Array]) -> Tape | None:
        tape = _kernels.make_tape(commands, arrays)
        return None if tape is None else partial(_kernels.replay, tape)

    def convolution(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        if not weights.size:
            return _into_any(super().convolution(weights, window, bias, activation, reused))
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
            return _into_any(super().depthwise(weights, window, bias, activation, reused))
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
            return _into_any(super().transposed(weights, window, bias, activation, reused))
        return kernel

    def affine(
        self,
        scale: Array | None,
        bias: Array | None,
        activation: Activation,
        center: Array | None = None,
    ) -> Prepared:
        return columns.affine(self.engine, center, scale, bias, activation)

    def filter_grad(self, x: Array, dy: Array, window: Window, out: Array) -> None:
        if not (x.size and dy.size):
            return super().filter_grad(x, dy, window, out)
        gradients.filter_grad(self.engine, axes_of(window, x.shape[1:3]), dense(x), dense(dy), out)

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
        axes = axes_of(window, x.shape[1:3])
        gradients.depthwise_filter_grad(self.engine, axes, dense(x), dense(dy), out)

    def max_pool(self, x: Array, window: Window, out: Array) -> None:
        if out.size:
            note(_kernels.max_pool(self.engine, axes_of(window, x.shape[1:3]), sliced(x), out))

    def max_pool_grad(self, x: Array, y: Array, dy: Array, window: Window, out: Array) -> None:
        if out.size:
            axes = axes_of(window, x.shape[1:3])
            _kernels.max_pool_grad(self.engine, axes, dense(x), dense(y), dense(dy), out)

    def avg_pool(self, x: Array, window: Window, out: Array) -> None:
        if out.size:
            note(_kernels.avg_pool(self.engine, axes_of(window, x.shape[1:3]), sliced(x), out))

    def resize(self, x: Array, how: Sampling, out: Array) -> None:
        if not (x.size and out.size):
            return super().resize(x, how, out)
        tables = (sources(x.shape[axis], out.shape[axis], how) for axis in (1, 2))
        down, across = ((dense(at), shares.astype(np.float32, "C")) for at, shares in tables)
        note(_kernels.resize(self.engine, down, across, dense(x), out))

    def mirror(self, x: Array, pads: Pads, symmetric: bool, out: Array) -> None:
        if out.size:
            down, across = (_mirrored(x.shape[1 + axis], pads[axis], symmetric) for axis in (0, 1))
            note(_kernels.resize(self.engine, down, across, dense(x), out))

    def copy(self, x: Array, out: Array) -> None:
        _unary(self.engine, "linear")(x, None, out)

    def gate(self, x: Array, factors: Array, out: Array) -> None:
        if out.size:
            note(_kernels.gate(self.engine, sliced(x), dense(factors), out))

    def mean(self, x: Array, centers: Array | None, out: Array) -> None:
        if out.size:
            centers = None if centers is None else dense(centers)
            note(_kernels.mean(self.engine, sliced(x), centers, out))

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
        offset: Array | None = None,
    ) -> tuple[Array, Array]:
        arguments = (dy, x, scale, moments, epsilon, relu_output, out)
        if not x.size:
            return super().batch_norm_grad(*arguments)
        with np.errstate(all="ignore"):
            return columns.batch_norm_grad(self.engine, *arguments, offset)

    def relu_grad(self, dy: Array, y: Array, out: Array) -> None:
        dy, y = dense(dy).reshape(-1), dense(y).reshape(-1)
        _kernels.relu_grad(self.engine, dy, y, out.reshape(-1))

    def curve(self, name: str, x: Array, out: Array) -> None:
        if x.ndim != 4:  # Then no chain needs its rows, and any channels are as good as one.
            x, out = x.reshape(-1, 1), out.reshape(-1, 1)
        _unary(self.engine, cast(Kind, name))(x, None, out)

    def softmax(self, x: Array, out: Array) -> None:
        if out.size:
            note(_kernels.softmax(self.engine, sliced(columns.as_image(x)), columns.as_image(out)))

    def update(
        self, rule: Rule, gradient: Array, before: Sequence[Array], after: Sequence[Array]
    ) -> bool:
        numbered = (_RULES.index(rule.kind), *rule[1:])
        _kernels.update(self.engine, numbered, dense(gradient), (*map(dense, before),), (*after,))
        return True
