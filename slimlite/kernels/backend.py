"""The kernels that the planner calls, and a plain implementation for faster ones to override.

Images are NHWC float32. Inputs may be empty, strided, unaligned or read-only, and are never
written to. `out` has the result's shape, is C-contiguous, holds garbage and overlaps no input.
Shapes have been checked already. Any number of threads may call one kernel at once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.kernels.plain import convolution, normalization, pointwise, pooling, resize
from slimlite.kernels.window import Window

__all__ = ["Activation", "Backend", "Prepared"]

Prepared: TypeAlias = Callable[[Array, Array | None, Array], None]
"""A kernel that holds its weights: `kernel(x, residual, out)`, for an `x` of any size.

It computes `activation(layer(x) + bias + residual)`. A residual has the shape of `out`.
"""


class Activation(NamedTuple):
    """What a kernel applies last. "leaky" multiplies negative values by `slope`.

    The slope is one number, or one for each channel (PReLU). NaN passes through every kind.
    """

    kind: Literal["linear", "relu", "relu6", "leaky"] = "linear"
    slope: Array | None = None

    def apply(self, y: Array) -> None:
        """Apply the activation in place."""
        if self.kind == "relu":
            np.maximum(y, 0, out=y)
        elif self.kind == "relu6":
            np.clip(y, 0, 6, out=y)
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

    def running(self) -> AbstractContextManager[object]:
        """Entered around each run, to hold process-wide settings such as BLAS's thread count."""
        return nullcontext()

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
    ) -> tuple[Array, Array]:
        """Write the gradient of `batch_norm` for `x`; return those for the scale and the offset.

        With `relu_output`, `dy` first goes back through the ReLU that gave it.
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
