"""The kernels that the planner calls, and a plain implementation for faster ones to override.

Images are NHWC float32. Inputs may be empty, strided, unaligned or read-only, and are never
written to. `out` has the result's shape, is C-contiguous, holds garbage and overlaps no input.
Shapes have been checked already. Any number of threads may call one kernel at once.

A backend that `is_native` allows two more kinds of `out`:
- Some channels of a contiguous array: for pooling, `copy`, and a prepared kernel with no residual.
- The very array that is the residual of `affine` or of 1x1 weights, or the `dy` of the gradient of
  a ReLU or a batch norm.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.kernels.plain import convolution, normalization, pointwise, pooling, resize
from slimlite.kernels.window import Pads, Window

__all__ = ["Activation", "Backend", "Kind", "Prepared", "Rule", "Tape"]

Kind: TypeAlias = Literal["linear", "relu", "relu6", "leaky", "sigmoid", "tanh", "elu", "swish"]
Prepared: TypeAlias = Callable[[Array, Array | None, Array], None]
"""A kernel that holds its weights: `kernel(x, residual, out)`, for an `x` of any size.

It computes `activation(layer(x) + bias + residual)`. A residual has the shape of `out`.
"""

Tape: TypeAlias = Callable[[list[Array]], bool]
"""Repeats some kernels on other arrays. If those are laid out otherwise, it only returns False."""


class Rule(NamedTuple):
    """An optimizer's step. `first` and `second` are the decays of its slots."""

    kind: Literal["descent", "momentum", "nesterov", "adam", "rmsprop"]
    rate: float
    first: float = 0.0
    second: float = 0.0
    epsilon: float = 0.0


class Activation(NamedTuple):
    """What a kernel applies last. "leaky" multiplies negative values by `slope`.

    The slope is one number, or one for each channel (PReLU). NaN passes through every kind.
    """

    kind: Kind = "linear"
    slope: Array | None = None

    def apply(self, y: Array) -> None:
        """Apply the activation in place."""
        if self.kind == "relu":
            np.maximum(y, 0, out=y)
        elif self.kind == "relu6":
            np.clip(y, 0, 6, out=y)
        elif self.kind in pointwise.CURVES:
            y[...] = pointwise.CURVES[self.kind](y)
        elif self.slope is not None:
            np.copyto(y, y * self.slope, where=y < 0)


def _prepared(
    layer: Callable[[Array, Array], Array], bias: Array | None, activation: Activation
) -> Prepared:
    def kernel(x: Array, residual: Array | None, out: Array) -> None:
        out[...] = layer(x, out)
        for term in (bias, residual):
            if term is not None:
                out += term
        activation.apply(out)

    return kernel


class Backend:
    """Every kernel that the planner uses, computed with the plain kernels.

    In the methods that return a `Prepared` kernel, `reused` says whether it will serve many runs.
    If not (weights under training), it is called once, so packing them must be cheap.
    """

    name = "plain"
    is_native = False
    threads = 1

    def running(self) -> AbstractContextManager[object]:
        """Entered around each run, to hold process-wide settings such as BLAS's thread count."""
        return nullcontext()

    def recording(self) -> AbstractContextManager[list[object]]:
        """Gives a list of the native commands that this thread runs in the `with` block."""
        return nullcontext([])

    def tape(self, commands: list[tuple[object, bool]], arrays: list[Array]) -> Tape | None:
        """What repeats recorded commands, or None if they touch images outside these arrays.

        A command that is paired with True may take the output of the one before in bands of rows,
        so that this output is never written. The last output of such a chain must overlap nothing
        that the chain reads.
        """
        return None

    def convolution(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        """A convolution with `[h, w, in, out]` weights, not grouped."""
        return _prepared(lambda x, _: convolution.convolve(x, weights, window), bias, activation)

    def depthwise(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        """A depthwise convolution with `[h, w, in, multiplier]` weights."""
        return _prepared(lambda x, _: convolution.depthwise(x, weights, window), bias, activation)

    def transposed(
        self,
        weights: Array,
        window: Window,
        bias: Array | None,
        activation: Activation,
        reused: bool,
    ) -> Prepared:
        """The input gradient of a convolution, so its weights are `[h, w, out, in]`."""
        return _prepared(
            lambda x, out: convolution.input_grad(x, weights, window, out.shape), bias, activation
        )

    def affine(
        self,
        scale: Array | None,
        bias: Array | None,
        activation: Activation,
        center: Array | None = None,
    ) -> Prepared:
        """`(x - center) * scale` for each channel. Each step is rounded, as is adding the bias."""

        def scaled(x: Array, _: Array) -> Array:
            x = x if center is None else x - center
            return x if scale is None else x * scale

        return _prepared(scaled, bias, activation)

    def filter_grad(self, x: Array, dy: Array, window: Window, out: Array) -> None:
        """The weight gradient of a convolution, not grouped."""
        out[...] = convolution.filter_grad(x, dy, window, out.shape)

    def depthwise_input_grad(self, dy: Array, weights: Array, window: Window, out: Array) -> None:
        """The input gradient of a depthwise convolution."""
        out[...] = convolution.depthwise_input_grad(dy, weights, window, out.shape)

    def depthwise_filter_grad(self, x: Array, dy: Array, window: Window, out: Array) -> None:
        """The weight gradient of a depthwise convolution."""
        out[...] = convolution.depthwise_filter_grad(x, dy, window, out.shape)

    def max_pool(self, x: Array, window: Window, out: Array) -> None:
        """Max pooling. Pooling windows are never dilated."""
        out[...] = pooling.max_pool(x, window)

    def max_pool_grad(self, x: Array, y: Array, dy: Array, window: Window, out: Array) -> None:
        """The gradient of max pooling, where `y` is the pooled `x`."""
        out[...] = pooling.max_pool_grad(x, dy, window)

    def avg_pool(self, x: Array, window: Window, out: Array) -> None:
        """Average pooling."""
        out[...] = pooling.avg_pool(x, window)

    def avg_pool_grad(self, dy: Array, window: Window, out: Array) -> None:
        """The gradient of average pooling."""
        out[...] = pooling.avg_pool_grad(dy, window, out.shape)

    def resize(self, x: Array, how: resize.Sampling, out: Array) -> None:
        """Resize to the size of `out`."""
        out[...] = resize.resize(x, out.shape[1:3], how)

    def mirror(self, x: Array, pads: Pads, symmetric: bool, out: Array) -> None:
        """Pad the height and the width by mirroring, with the edge itself if `symmetric`."""
        out[...] = np.pad(x, [(0, 0), *pads, (0, 0)], "symmetric" if symmetric else "reflect")

    def copy(self, x: Array, out: Array) -> None:
        """The same image in another place."""
        out[...] = x

    def gate(self, x: Array, factors: Array, out: Array) -> None:
        """Multiply by `[batch, 1, 1, channels]` factors."""
        out[...] = x * factors

    def mean(self, x: Array, centers: Array | None, out: Array) -> None:
        """The mean of each image's pixels, or of their squared differences from its center.

        Both `centers` and `out` are `[batch, 1, 1, channels]`, and the images have pixels.
        """
        terms = x if centers is None else np.square(x - centers)
        out[...] = terms.mean((1, 2), np.float64, keepdims=True)

    def batch_norm(
        self, x: Array, scale: Array, offset: Array, epsilon: float, relu: bool, out: Array
    ) -> tuple[Array, Array]:
        """Normalize by the batch's statistics, then maybe ReLU; return the mean and variance."""
        out[...], mean, variance = normalization.batch_norm(x, scale, offset, epsilon)
        Activation("relu" if relu else "linear").apply(out)
        return mean, variance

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
        """Write the gradient of `batch_norm` for `x`; return those for the scale and the offset.

        With `relu_output`, `dy` first goes back through the ReLU that gave it. An `offset` says
        that this ReLU came straight after this backend's `batch_norm` of `x`, with that offset.
        """
        if relu_output is not None:
            dy = np.where(relu_output > 0, dy, np.float32(0))
        out[...], dscale, doffset = normalization.batch_norm_grad(dy, x, scale, *moments, epsilon)
        return dscale, doffset

    # The rest take arrays of any rank but zero.

    def relu_grad(self, dy: Array, y: Array, out: Array) -> None:
        """`dy` where the ReLU's output `y` is positive, and zero elsewhere."""
        out[...] = np.where(y > 0, dy, np.float32(0))

    def pointwise(self, kernel: Callable[..., Array], inputs: Sequence[Array], out: Array) -> None:
        """`kernel(*inputs)`, for a function that broadcasts and treats every element alike."""
        out[...] = kernel(*inputs)

    def curve(self, name: str, x: Array, out: Array) -> None:
        """One of `plain.pointwise.CURVES`."""
        out[...] = pointwise.CURVES[name](x)

    def select(self, mask: Array, yes: Array, no: Array, out: Array) -> None:
        """`np.where(mask, yes, no)`."""
        out[...] = np.where(mask, yes, no)

    def softmax(self, x: Array, out: Array) -> None:
        """Probabilities along the last axis."""
        out[...] = pointwise.softmax(x)

    def batch_product(self, a: Array, b: Array, out: Array) -> None:
        """`a @ b`, for stacks of matrices."""
        out[...] = a @ b

    def update(
        self, rule: Rule, gradient: Array, before: Sequence[Array], after: Sequence[Array]
    ) -> bool:
        """Step a variable and its slots into `after`. False leaves that to the op's own rule."""
        return False
