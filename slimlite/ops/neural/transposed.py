"""Transposed convolutions, and the gradients of convolutions as ops of their own."""

from __future__ import annotations

from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.graph.sizes import count
from slimlite.ops.arrays import joining, reshaping
from slimlite.ops.base import convert_to_tensor, either
from slimlite.ops.neural.convolution import (
    ConvBackpropFilter,
    ConvBackpropInput,
    attributes_of,
    conv2d_transpose,
    conv3d_transpose,
)
from slimlite.ops.neural.windows import Ints, Padding, check_format, spatial_ints

__all__ = [
    "atrous_conv2d_transpose",
    "conv1d_transpose",
    "conv2d_backprop_filter",
    "conv2d_backprop_input",
    "conv3d_backprop_filter",
    "conv_transpose",
    "depthwise_conv2d_native_backprop_filter",
    "depthwise_conv2d_native_backprop_input",
]


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Ints,
    padding: Padding = "SAME",
    data_format: str | None = "NWC",
    dilations: Ints = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv1d` for an input of `output_shape`. The kernel is `[w, out, in]`."""
    data_format = check_format(data_format, 1)
    axis = data_format.index("W")
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        sizes = (
            output_shape
            if isinstance(output_shape, list | tuple)
            else joining.unstack(output_shape, 3)
        )
        y = conv2d_transpose(
            reshaping.expand_dims(input, axis),
            reshaping.expand_dims(filters, 0),
            [*sizes[:axis], 1, *sizes[axis:]],
            (1, *spatial_ints(strides, data_format, "strides")),
            padding,
            data_format.replace("W", "HW"),
            name=scope,
            dilations=(1, *spatial_ints(dilations, data_format, "dilations")),
        )
        return reshaping.squeeze(y, axis)


def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Ints,
    padding: Padding = "SAME",
    data_format: str | None = None,
    dilations: Ints = None,
    name: str | None = None,
) -> Tensor:
    """A transposed convolution over as many spatial axes as `output_shape` has."""
    functions: dict[Any, Any] = {3: conv1d_transpose, 4: conv2d_transpose, 5: conv3d_transpose}
    rank = count(convert_to_tensor(output_shape).sizes)
    if rank not in functions:
        raise ValueError(f"output_shape must have 3, 4 or 5 sizes, not {output_shape!r}.")
    options = {"dilations": dilations, "name": name or "conv_transpose"}
    y: Tensor = functions[rank](
        input, filters, output_shape, strides, padding, data_format, **options
    )
    return y


def atrous_conv2d_transpose(
    value: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    rate: Ints,
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The gradient of `atrous_conv2d` for an input of `output_shape`."""
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        last = "conv2d_transpose" if rate == 1 else "BatchToSpaceND"
        return conv2d_transpose(value, filters, output_shape, 1, padding, name=last, dilations=rate)


def conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike = None,
    out_backprop: TensorLike = None,
    strides: Ints = None,
    padding: Padding = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its input."""
    op = ConvBackpropInput(**attributes_of(2, strides, padding, data_format, dilations))
    return op(input_sizes, either(filters, filter, "filters", "filter"), out_backprop, name=name)


def conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Ints,
    padding: Padding,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its kernel."""
    op = ConvBackpropFilter(**attributes_of(2, strides, padding, data_format, dilations))
    return op(input, filter_sizes, out_backprop, name=name)


def conv3d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Ints,
    padding: Padding,
    data_format: str = "NDHWC",
    dilations: Ints = (1, 1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` with respect to its kernel."""
    op = ConvBackpropFilter(**attributes_of(3, strides, padding, data_format, dilations))
    return op(input, filter_sizes, out_backprop, name=name)


def depthwise_conv2d_native_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike,
    out_backprop: TensorLike,
    strides: Ints,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` with respect to its input."""
    op = ConvBackpropInput(**attributes_of(2, strides, padding, data_format, dilations, True))
    return op(input_sizes, filter, out_backprop, name=name)


def depthwise_conv2d_native_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Ints,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` with respect to its kernel."""
    op = ConvBackpropFilter(**attributes_of(2, strides, padding, data_format, dilations, True))
    return op(input, filter_sizes, out_backprop, name=name)
