"""Batch normalization, and the moments and norms that other normalizations are made of."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.errors import checked_flag
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, compatible, merge, show
from slimlite.kernels.plain import normalization as kernels
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import padding, reshaping
from slimlite.ops.base import Op, as_ints, convert_to_tensor, declare, either, static_ints
from slimlite.ops.core import sources
from slimlite.ops.core.gradients import through
from slimlite.ops.neural.windows import check_format

__all__ = [
    "SMALLEST_FUSED_EPSILON",
    "FusedBatchNormGradV3",
    "FusedBatchNormV3",
    "L2Loss",
    "batch_norm_with_global_normalization",
    "batch_normalization",
    "fused_batch_norm",
    "l2_loss",
    "l2_normalize",
    "lrn",
    "moments",
]

SMALLEST_FUSED_EPSILON = 1.001e-5  # TensorFlow raises anything smaller to this, for cuDNN's sake.


class _Normalizing(Op):
    epsilon: float
    data_format: str
    is_training: bool
    accepts = "f"
    several = True
    views = False

    @property
    def channels_first(self) -> bool:
        """Whether the channel axis is axis 1."""
        return self.data_format == "NCHW"

    def channels(self, x: Spec, vectors: tuple[Spec, ...]) -> Sizes:
        """The shape of a vector with an entry for each channel, which all `vectors` must have."""
        if x.sizes is not None and len(x.sizes) < 2:
            raise ValueError("the input needs a batch axis and a channel axis.")
        sizes = (x.sizes[1 if self.channels_first else -1] if x.sizes else None,)
        for vector in vectors:
            if not compatible(vector.sizes, sizes):
                raise ValueError(f"{show(vector.sizes)} does not fit {sizes[0]} channels.")
        return sizes

    def inward(self, x: Array, like: Array) -> Array:
        """An input as the kernels take it: channels last, in the type of the statistics."""
        return np.moveaxis(x, 1 if self.channels_first else -1, -1).astype(like.dtype, copy=False)

    def outward(self, y: Array) -> Array:
        """A kernel's result in the op's layout."""
        return np.moveaxis(y, -1, 1) if self.channels_first else y

    def composed(self, x: Tensor, vectors: list[Tensor]) -> list[Tensor]:
        """The outputs of `FusedBatchNormV3` made from simple ops, whose gradients are known."""
        rank, dtype = len(x.shape), x.dtype
        axes = [axis for axis in range(rank) if axis != (1 if self.channels_first else rank - 1)]
        x = sources.cast(x, vectors[0].dtype)
        scale, offset, mean, variance = (*vectors, *moments(x, axes))[:4]
        terms = sources.cast(sources.size(x) // sources.size(scale), x.dtype)
        unbiased = variance * terms / elementwise.maximum(terms - 1, 1)
        sizes = [-1] + [1] * (rank - 2) * self.channels_first
        aligned = (reshaping.reshape(each, sizes) for each in (mean, variance, offset, scale))
        y = batch_normalization(x, *aligned, self.epsilon)  # type: ignore[call-arg, arg-type]
        unbiased = unbiased if self.is_training else variance
        return [sources.cast(y, dtype), mean, unbiased, mean, variance]


_OUTPUTS = "y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U"
_GRADIENTS = (
    "x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_{}: U, reserve_space_{}: U"
)
_FORWARD = "x: T, scale: U, offset: U, mean: U, variance: U"
_BACKWARD = "y_backprop: T, x: T, scale: float32, reserve_space_1: U, reserve_space_2: U"
_ATTRIBUTES = "epsilon=0.0001, data_format='NHWC', is_training=True"


def _of_one_type(text: str) -> str:
    return text.replace(": U", ": T").replace(": float32", ": T")


@declare(
    f"FusedBatchNormV3({_FORWARD}; {_ATTRIBUTES}) -> {_OUTPUTS}, reserve_space_3: U",
    f"FusedBatchNormV2({_FORWARD}; {_ATTRIBUTES}) -> {_OUTPUTS}",
    _of_one_type(f"FusedBatchNorm({_FORWARD}; {_ATTRIBUTES}) -> {_OUTPUTS}"),
)
class FusedBatchNormV3(_Normalizing):
    """While training, it does not read its mean and variance, which are usually empty.

    After y come the mean and the variance with Bessel's correction, then the mean and the plain
    variance for the gradient, and in the third version an empty vector.

    Attributes:
        trains_moments: A given mean and variance have gradients, as if the op were not fused.
    """

    trains_moments: bool = False
    signature = "AT*"

    def apply(self, x: Tensor, *vectors: TensorLike, name: str | None = None) -> list[Tensor]:
        """y, the mean, and the variance with and without Bessel's correction.

        `vectors` are the scale and offset, and a mean and variance unless it is training.
        """
        y, mean, unbiased, _, variance, *_ = self.build(
            x, *(*vectors, [], [])[:4], name=name
        ).outputs
        return [y, mean, unbiased, variance]

    @property
    def _empty_outputs(self) -> int:
        return int(self._version is None)

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] + [inputs[1]] * (4 + self._empty_outputs)

    def shape(self, x: Spec, *vectors: Spec) -> list[Sizes]:
        channels = self.channels(x, vectors[:2] if self.is_training else vectors)
        return [x.sizes, *[channels] * 4, *[(0,)] * self._empty_outputs]

    def compute(self, x: Array, scale: Array, offset: Array, *given: Array) -> list[Array]:
        x = self.inward(x, scale)
        if self.is_training:
            y, mean, variance = kernels.batch_norm(x, scale, offset, self.epsilon)
        else:
            mean, variance = (each.copy() for each in given)
            y = (x - mean) * (scale / np.sqrt(variance + self.epsilon)) + offset
        return [self.outward(y), *self.statistics(mean, variance, x)]

    def statistics(self, mean: Array, variance: Array, x: Array) -> list[Array]:
        """The outputs after y, for a channels-last `x`."""
        unbiased = self.unbiased(variance, x) if self.is_training else variance
        return [mean, unbiased, mean, variance, *[np.empty(0, mean.dtype)] * self._empty_outputs]

    @staticmethod
    def unbiased(variance: Array, x: Array) -> Array:
        """The variance of a channels-last `x`, with Bessel's correction."""
        terms = math.prod(x.shape[:-1])
        return variance * (terms / max(terms - 1, 1))

    def gradient(self, op: Operation, dy: Tensor | None, *others: Tensor | None) -> list[Tensor]:
        if dy is None or any(each is not None for each in others) or not self.is_training:
            varied = 5 if self.trains_moments and not self.is_training else 3
            given = () if self.is_training else op.inputs[varied:]
            return through(
                lambda x, *vectors: self.composed(x, [*vectors, *given]),
                op.inputs[:varied],
                [dy, *others],
            )
        saved = [*op.outputs[3:], op.outputs[3]][:3]
        return self.sibling(FusedBatchNormGradV3).build(dy, *op.inputs[:2], *saved).outputs[:3]


@declare(
    f"FusedBatchNormGradV3({_BACKWARD}, reserve_space_3: U; {_ATTRIBUTES})"
    f" -> {_GRADIENTS.format(4, 5)}",
    f"FusedBatchNormGradV2({_BACKWARD}; {_ATTRIBUTES}) -> {_GRADIENTS.format(3, 4)}",
    _of_one_type(f"FusedBatchNormGrad({_BACKWARD}; {_ATTRIBUTES}) -> {_GRADIENTS.format(3, 4)}"),
)
class FusedBatchNormGradV3(_Normalizing):
    """Takes dy, x, the scale, and the mean and plain variance that normalized x.

    Gives the gradients of x, the scale and the offset, and two empty vectors.
    """

    signature = "AAT*"

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] + [inputs[2]] * 4

    def shape(self, dy: Spec, x: Spec, *vectors: Spec) -> list[Sizes]:
        channels = self.channels(x, vectors[:3])
        return [merge(x.sizes, dy.sizes), channels, channels, (0,), (0,)]

    def compute(
        self, dy: Array, x: Array, scale: Array, mean: Array, variance: Array, *_: Array
    ) -> list[Array]:
        dy, x = self.inward(dy, scale), self.inward(x, scale)
        dx, dscale, doffset = kernels.batch_norm_grad(dy, x, scale, mean, variance, self.epsilon)
        if not self.is_training:
            dx = dy * (scale / np.sqrt(variance + self.epsilon))
        return [self.outward(dx), dscale, doffset, *np.empty((2, 0), scale.dtype)]

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        given = [] if self.is_training else list(op.inputs[3:5])

        def backward(dy: Tensor, x: Tensor, scale: Tensor) -> list[Tensor]:
            def forward(x: Tensor, *vectors: Tensor) -> list[Tensor]:
                return self.composed(x, [*vectors, *given])[:1]

            return through(forward, [x, scale, sources.stop_gradient(scale)], [dy])

        return through(backward, op.inputs[:3], gradients)


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike = None,
    variance: TensorLike = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalize each channel by the batch's statistics if training, and else by those given.

    Returns:
        The result, the mean, and the variance with Bessel's correction.
    """
    given = [each for each in (mean, variance) if each is not None]
    if len(given) != (0 if checked_flag(is_training, "is_training") else 2):
        raise ValueError("Pass both mean and variance if is_training is False, and else neither.")
    x = convert_to_tensor(x)
    if not x.dtype.is_floating:
        raise TypeError(f"fused_batch_norm needs floats, but {x.name} is {x.dtype}.")
    scale = convert_to_tensor(scale, dtype_hint="float64" if x.dtype.size == 8 else "float32")
    epsilon = max(float(epsilon), SMALLEST_FUSED_EPSILON)
    op = FusedBatchNormV3(epsilon, check_format(data_format), bool(is_training))
    y, batch_mean, batch_variance, _ = op.apply(x, scale, offset, *given, name=name)
    return y, batch_mean, batch_variance


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike,
    scale: TensorLike,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * scale + offset`; scale and offset may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, offset, scale]):
        x = convert_to_tensor(x)
        factor = elementwise.rsqrt(
            convert_to_tensor(variance, dtype_hint=x.dtype) + variance_epsilon
        )
        factor = factor if scale is None else factor * scale
        shift = -(factor * mean) if offset is None else offset - factor * mean
        scaled: Tensor = x * sources.cast(factor, x.dtype)
        return scaled + sources.cast(shift, x.dtype)


def moments(
    x: TensorLike,
    axes: TensorLike,
    shift: TensorLike = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and variance over some axes. `shift` is a numerical hint with no effect."""
    keep = either(keepdims, keep_dims, "keepdims", "keep_dims")
    axes = as_ints(axes, "axes") if keep else static_ints(axes, "axes")
    with name_scope(name, "moments", [x]):
        x = convert_to_tensor(x)
        wide = sources.cast(x, "float32") if x.dtype.size == 2 else x
        mean = reductions.reduce_mean(wide, axes, True, name="mean")
        squares = elementwise.squared_difference(wide, mean)
        variance = reductions.reduce_mean(squares, axes, True, name="variance")
        if not keep and axes:
            mean, variance = reshaping.squeeze(mean, axes), reshaping.squeeze(variance, axes)
        return sources.cast(mean, x.dtype), sources.cast(variance, x.dtype)


def l2_normalize(
    x: TensorLike,
    axis: TensorLike = None,
    epsilon: float = 1e-12,
    name: str | None = None,
    dim: TensorLike = None,
) -> Tensor:
    """`x / sqrt(max(sum(x**2), epsilon))` along some axes."""
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x)
        squares = reductions.reduce_sum(x * x, either(axis, dim, "axis", "dim"), True)
        inverse = elementwise.rsqrt(elementwise.maximum(squares, epsilon))
        return elementwise.multiply(x, inverse, name=scope)


@declare("L2Loss(t: T) -> output: T")
class L2Loss(Op):
    accepts = "f"
    views = False

    def shape(self, x: Spec) -> Sizes:
        return ()

    def compute(self, x: Array) -> Any:
        return np.square(x).sum() / 2

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [op.inputs[0] * dy]


def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """Half the sum of squares."""
    return L2Loss()(t, name=name)


def batch_norm_with_global_normalization(
    t: TensorLike = None,
    m: TensorLike = None,
    v: TensorLike = None,
    beta: TensorLike = None,
    gamma: TensorLike = None,
    variance_epsilon: TensorLike = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: TensorLike = None,
    mean: TensorLike = None,
    variance: TensorLike = None,
) -> Tensor:
    """The earliest form of `batch_normalization`."""
    t, m = either(input, t, "input", "t"), either(mean, m, "mean", "m")
    v = either(variance, v, "variance", "v")
    scale = gamma if scale_after_normalization else None
    return batch_normalization(t, m, v, beta, scale, variance_epsilon, name)


@declare("LRN(input: T; depth_radius=5, bias=1.0, alpha=1.0, beta=0.5, T=float32) -> output: T")
def lrn(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """`x / (bias + alpha * s) ** beta`, where `s` sums the squares of the nearby channels."""
    (radius,) = static_ints(depth_radius, "depth_radius")
    with name_scope(name, "LRN", [input]) as scope:
        x = sources.of_rank(input, 4, "the input of local response normalization")
        squares = padding.pad(x * x, [[0, 0]] * 3 + [[radius, radius]])
        shifted = (squares[..., at : at - 2 * radius or None] for at in range(2 * radius + 1))
        scale = (elementwise.add_n(shifted) * alpha + bias) ** -beta
        return elementwise.multiply(x, scale, name=scope)
