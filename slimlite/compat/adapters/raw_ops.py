"""`tf.raw_ops`: the resizing, pooling and convolution ops and their gradients, by op type."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from slimlite.graph import Tensor, TensorLike
from slimlite.ops import array, nn
from slimlite.ops.neural import convolution, pooling
from slimlite.ops.neural.windows import check_format, sliding_attributes
from slimlite.ops.vision import resize

__all__ = [
    "AvgPool",
    "AvgPool3D",
    "AvgPool3DGrad",
    "AvgPoolGrad",
    "Conv2D",
    "Conv2DBackpropFilter",
    "Conv2DBackpropInput",
    "Conv3D",
    "Conv3DBackpropFilterV2",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropFilter",
    "DepthwiseConv2dNativeBackpropInput",
    "MaxPool",
    "MaxPool3D",
    "MaxPool3DGrad",
    "MaxPoolGrad",
    "MaxPoolGradGrad",
    "ResizeArea",
    "ResizeBicubic",
    "ResizeBicubicGrad",
    "ResizeBilinear",
    "ResizeBilinearGrad",
    "ResizeNearestNeighbor",
    "ResizeNearestNeighborGrad",
]

Raw = Callable[..., Tensor]


def _raw(build: Callable[..., Any], inputs: str) -> Raw:
    """A function of these inputs and of the keywords of `build`, which defines the op."""
    names = inputs.split()

    def raw(*args: TensorLike, name: str | None = None, **keywords: Any) -> Tensor:
        # The private modules of TensorFlow, unlike tf.raw_ops, take arguments by position too.
        tensors = [*args[: len(names)], *(keywords.pop(key, None) for key in names[len(args) :])]
        if missing := [key for key, tensor in zip(names, tensors) if tensor is None]:
            raise TypeError(f"This op needs the inputs {', '.join(missing)}.")
        result: Tensor = build(*args[len(names) :], **keywords)(*tensors, name=name)
        return result

    return raw


def _pooling(kind: type[pooling.Pooling], rank: int, inputs: str) -> Raw:
    def build(ksize: Any, strides: Any, padding: str, data_format: str | None = None) -> Any:
        layout = check_format(data_format, rank)
        return kind(**sliding_attributes(layout, padding, ksize=ksize, strides=strides))

    return _raw(build, inputs)


def _convolutions(rank: int, depthwise: bool) -> tuple[Raw, Raw, Raw]:
    """A convolution, and its gradients for the input and for the filter."""

    def build(
        kind: type,
        strides: Any,
        padding: Any,
        *,
        use_cudnn_on_gpu: bool = True,  # A hint with no effect.
        explicit_paddings: Sequence[int] = (),
        data_format: str | None = None,
        dilations: Any = None,
    ) -> Any:
        if padding == "EXPLICIT":
            padding = list(zip(explicit_paddings[::2], explicit_paddings[1::2]))
        elif explicit_paddings:
            raise ValueError(f"explicit_paddings needs padding='EXPLICIT', not {padding!r}.")
        layout = check_format(data_format, rank)
        attributes = sliding_attributes(layout, padding, strides=strides, dilations=dilations)
        return kind(**attributes, depthwise=depthwise)

    def raw(kind: type, inputs: str) -> Raw:
        return _raw(functools.partial(build, kind), inputs)

    return (
        raw(convolution.Conv, "input filter"),
        raw(convolution.ConvBackpropInput, "input_sizes filter out_backprop"),
        raw(convolution.ConvBackpropFilter, "input filter_sizes out_backprop"),
    )


def _resizing(method: str) -> Raw:
    def build(align_corners: bool = False, half_pixel_centers: bool = False) -> Any:
        return functools.partial(
            resize.resize,
            method=method,
            align_corners=align_corners,
            half_pixel_centers=half_pixel_centers,
        )

    return _raw(build, "images size")


def _resizing_gradient(method: str) -> Raw:
    def build(align_corners: bool = False, half_pixel_centers: bool = False) -> Any:
        op = resize.ResizeGrad(method, bool(align_corners), bool(half_pixel_centers))
        return lambda grads, image, name: op(grads, array.shape(image)[1:3], name=name)

    return _raw(build, "grads original_image")


AvgPool, AvgPool3D, MaxPool, MaxPool3D = nn.avg_pool, nn.avg_pool3d, nn.max_pool, nn.max_pool3d
AvgPoolGrad = _pooling(pooling.AvgPoolGrad, 2, "orig_input_shape grad")
AvgPool3DGrad = _pooling(pooling.AvgPoolGrad, 3, "orig_input_shape grad")
MaxPoolGrad = _pooling(pooling.MaxPoolGrad, 2, "orig_input orig_output grad")
MaxPool3DGrad = _pooling(pooling.MaxPoolGrad, 3, "orig_input orig_output grad")
MaxPoolGradGrad = _pooling(pooling.MaxPoolGradGrad, 2, "orig_input orig_output grad")

Conv2D, Conv2DBackpropInput, Conv2DBackpropFilter = _convolutions(2, depthwise=False)
Conv3D, Conv3DBackpropInputV2, Conv3DBackpropFilterV2 = _convolutions(3, depthwise=False)
(
    DepthwiseConv2dNative,
    DepthwiseConv2dNativeBackpropInput,
    DepthwiseConv2dNativeBackpropFilter,
) = _convolutions(2, depthwise=True)

ResizeArea = resize.resize_area
ResizeBicubic, ResizeBicubicGrad = _resizing("bicubic"), _resizing_gradient("bicubic")
ResizeBilinear, ResizeBilinearGrad = _resizing("bilinear"), _resizing_gradient("bilinear")
ResizeNearestNeighbor = _resizing("nearest")
ResizeNearestNeighborGrad = resize.resize_nearest_neighbor_grad
