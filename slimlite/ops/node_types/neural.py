"""The gradients of layers as TensorFlow's graphs hold them, and the fused and early layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from slimlite.graph import Tensor
from slimlite.ops.arithmetic import elementwise, quantization
from slimlite.ops.arrays import filling, indexing, reshaping
from slimlite.ops.arrays.padding import pad
from slimlite.ops.base import declare
from slimlite.ops.core import sources
from slimlite.ops.core.gradients import through
from slimlite.ops.neural import activations, convolution, normalization, patches, pooling
from slimlite.ops.neural.windows import sliding_attributes
from slimlite.ops.vision import resize

__all__: list[str] = []


def _backward(forward: Callable[..., Tensor], inputs: Sequence[Tensor], dy: Tensor) -> list[Tensor]:
    """The gradient of `forward` for each of its inputs."""
    found = through(lambda *copies: [forward(*copies)], inputs, [dy])
    return [filling.zeros_like(x) if dx is None else dx for x, dx in zip(inputs, found)]


@declare("EluGrad(gradients: T, outputs: T) -> backprops: T")
def _elu_grad(dy: Tensor, y: Tensor) -> Tensor:
    return activations.Elu.backward(dy, y)


@declare("SeluGrad(gradients: T, outputs: T) -> backprops: T")
def _selu_grad(dy: Tensor, y: Tensor) -> Tensor:
    return activations.Selu.backward(dy, y)


@declare("SoftplusGrad(gradients: T, features: T) -> backprops: T")
def _softplus_grad(dy: Tensor, x: Tensor) -> Tensor:
    return dy * elementwise.sigmoid(x)


@declare("SoftsignGrad(gradients: T, features: T) -> backprops: T")
def _softsign_grad(dy: Tensor, x: Tensor) -> Tensor:
    return dy / elementwise.square(1 + abs(x))


@declare(
    "LRNGrad(input_grads: T, input_image: T, output_image: T; depth_radius=5, bias=1.0, alpha=1.0,"
    " beta=0.5, T=float32) -> output: T"
)
def _lrn_grad(
    dy: Tensor, x: Tensor, y: Tensor, depth_radius: int, bias: float, alpha: float, beta: float
) -> Tensor:
    return _backward(lambda x: normalization.lrn(x, depth_radius, bias, alpha, beta), [x], dy)[0]


_GLOBAL = "variance_epsilon: float, scale_after_normalization: bool"


@declare(
    f"BatchNormWithGlobalNormalization(t: T, m: T, v: T, beta: T, gamma: T; {_GLOBAL}) -> result: T"
)
def _global_norm(*inputs: Tensor, variance_epsilon: float, scale_after_normalization: bool) -> Any:
    x, mean, variance, beta, gamma = inputs
    scale = gamma if scale_after_normalization else None
    return normalization.batch_normalization(x, mean, variance, beta, scale, variance_epsilon)


@declare(
    f"BatchNormWithGlobalNormalizationGrad(t: T, m: T, v: T, gamma: T, backprop: T; {_GLOBAL}) -> "
    "dx: T, dm: T, dv: T, db: T, dg: T"
)
def _global_norm_grad(
    *inputs: Tensor, variance_epsilon: float, scale_after_normalization: bool
) -> list[Tensor]:
    def forward(*copies: Tensor) -> Any:
        return _global_norm(
            *copies,
            variance_epsilon=variance_epsilon,
            scale_after_normalization=scale_after_normalization,
        )

    x, mean, variance, gamma, dy = inputs
    return _backward(forward, [x, mean, variance, filling.zeros_like(mean), gamma], dy)


_DILATION = "input: T, filter: T, out_backprop: T; strides: list(int), rates: list(int), padding"


def _dilation_grads(inputs: Sequence[Tensor], *window: Any) -> list[Tensor]:
    return _backward(lambda x, w: patches.dilation2d(x, w, *window), inputs[:2], inputs[2])


@declare(f"Dilation2DBackpropInput({_DILATION}: string) -> in_backprop: T")
def _dilation_input_grad(*inputs: Tensor, strides: Any, rates: Any, padding: str) -> Tensor:
    return _dilation_grads(inputs, strides, rates, padding)[0]


@declare(f"Dilation2DBackpropFilter({_DILATION}: string) -> filter_backprop: T")
def _dilation_filter_grad(*inputs: Tensor, strides: Any, rates: Any, padding: str) -> Tensor:
    return _dilation_grads(inputs, strides, rates, padding)[1]


_POOLED = (
    "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32; padding: string, "
    "data_format='NHWC'"
)


@declare(f"MaxPoolGradV2({_POOLED}, T=float32) -> output: T")
def _max_pool_grad(*inputs: Tensor, padding: str, data_format: str) -> Tensor:
    window = sliding_attributes(data_format, padding, ksize=inputs[3], strides=inputs[4])
    return pooling.MaxPoolGrad(**window)(*inputs[:3])


@declare(f"MaxPoolGradGradV2({_POOLED}) -> output: T")
def _max_pool_grad_grad(*inputs: Tensor, padding: str, data_format: str) -> Tensor:
    window = sliding_attributes(data_format, padding, ksize=inputs[3], strides=inputs[4])
    return pooling.MaxPoolGradGrad(**window)(*inputs[:3])


@declare(
    "MaxPoolGradWithArgmax(input: T, grad: T, argmax: Targmax; hint ksize: list(int), hint "
    "strides: list(int), hint padding: string, include_batch_in_index=False) -> output: T"
)
def _argmax_grad(x: Tensor, dy: Tensor, places: Tensor, include_batch_in_index: bool) -> Tensor:
    sizes = sources.shape(x, out_type=places.dtype)
    if not include_batch_in_index:
        starts = filling.range_(sizes[0]) * (sizes[1] * sizes[2] * sizes[3])
        places += starts[:, None, None, None]
    return reshaping.reshape(indexing.unsorted_segment_sum(dy, places, sources.size(x)), sizes)


_LEVELS = "num_bits=8, narrow_range=False"
_QUANTIZED = (
    f"(gradients: float32, inputs: float32, min: float32, max: float32; {_LEVELS}) -> "
    "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32"
)


@declare(
    "FakeQuantWithMinMaxArgsGradient(gradients: float32, inputs: float32; min=-6.0, max=6.0, "
    f"{_LEVELS}) -> backprops: float32"
)
def _fixed_quantization_grad(
    dy: Tensor, x: Tensor, min: float, max: float, num_bits: int, narrow_range: bool
) -> Tensor:
    op = quantization.FakeQuantWithMinMaxArgs(num_bits, narrow_range, min, max)
    return _backward(op, [x], dy)[0]


@declare(f"FakeQuantWithMinMaxVarsGradient{_QUANTIZED}")
def _quantization_grad(dy: Tensor, *inputs: Tensor, num_bits: int, narrow_range: bool) -> Any:
    return _backward(quantization.FakeQuant(num_bits, narrow_range), inputs, dy)


@declare(f"FakeQuantWithMinMaxVarsPerChannelGradient{_QUANTIZED}")
def _channel_quantization_grad(
    dy: Tensor, *inputs: Tensor, num_bits: int, narrow_range: bool
) -> list[Tensor]:
    op = quantization.FakeQuant(num_bits, narrow_range)
    return _backward(op.as_type("FakeQuantWithMinMaxVarsPerChannel"), inputs, dy)


_MIRRORED = "mode: string, strides: list(int), padding: string"


@declare(f"FusedPadConv2D(input: T, paddings: int32, filter: T; {_MIRRORED}) -> output: T")
def _pad_conv(x: Tensor, pairs: Tensor, w: Tensor, mode: str, strides: Any, padding: str) -> Tensor:
    return convolution.conv2d(pad(x, pairs, mode), w, strides, padding)


@declare(
    "FusedResizeAndPadConv2D(input: T, size: int32, paddings: int32, filter: T; "
    f"resize_align_corners=False, {_MIRRORED}) -> output: T"
)
def _resize_pad_conv(
    *inputs: Tensor, resize_align_corners: bool, mode: str, strides: Any, padding: str
) -> Tensor:
    x, size, pairs, w = inputs
    resized = resize.resize(x, size, "bilinear", resize_align_corners, False, None)
    return _pad_conv(sources.cast(resized, x.dtype), pairs, w, mode, strides, padding)
