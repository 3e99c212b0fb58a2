"""Convolutions. A convolution and its two gradients are each other's gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Dims, Sizes, compatible, show, with_rank
from slimlite.kernels.plain import convolution as kernels
from slimlite.ops.arrays import joining, reshaping
from slimlite.ops.base import convert_to_tensor, declare, either, known_shape
from slimlite.ops.core import sources
from slimlite.ops.neural.windows import (
    Ints,
    Padding,
    Sliding,
    check_format,
    sliding_attributes,
    spatial_ints,
)

__all__ = [
    "Conv",
    "ConvBackpropFilter",
    "ConvBackpropInput",
    "atrous_conv2d",
    "attributes_of",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "convolution",
    "depthwise_conv2d",
    "depthwise_conv2d_native",
    "separable_conv2d",
]


class _Convolving(Sliding):
    depthwise: bool
    suffix = ""

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        depthwise = op_type.startswith("Depthwise")
        return super().from_node(op_type, inputs, {**attributes, "depthwise": depthwise}, name)

    def declared_type(self) -> str:
        if self.depthwise:
            return "DepthwiseConv2dNative" + self.suffix
        if len(self.data_format) == 4:
            return "Conv2D" + self.suffix
        return "Conv3D" + (self.suffix and self.suffix + "V2")

    def convolved(self, x: Sizes, weights: Sizes) -> Dims:
        """The shape of a convolution's output."""
        *kernel, inputs, outputs = with_rank(weights, len(self.data_format), "the kernel")
        if 0 in kernel:
            raise ValueError(f"the kernel's sizes must be positive, but are {show(tuple(kernel))}.")
        channels = self.last(x)[-1]
        if channels is not None and inputs is not None and channels != inputs:
            groups = channels // inputs if inputs and channels % inputs == 0 else 0
            if self.depthwise or not groups or (outputs or 0) % groups:
                axes = ", ".join(self.data_format.lower().replace("c", "")[1:])
                raise ValueError(
                    f"the input {show(x)} has {channels} channels, but the kernel {show(weights)} "
                    f"reads {inputs}. A kernel's layout is "
                    f"[{axes}, in, {'multiplier' if self.depthwise else 'out'}]."
                )
        if self.depthwise:
            outputs = None if inputs is None or outputs is None else inputs * outputs
        return self.slid(x, tuple(kernel), outputs)

    def check_gradient(self, x: Sizes, weights: Sizes, dy: Sizes) -> None:
        """Raise unless `dy` has the shape of the convolution's output."""
        expected = self.convolved(x, weights)
        if not compatible(expected, dy):
            raise ValueError(
                f"convolving shape {show(x)} with the kernel {show(weights)} gives "
                f"{show(expected)}, so {show(dy)} cannot be transposed back to it."
            )


@declare(
    "Conv2D(input: T, filter: T; strides: list(int), hint use_cudnn_on_gpu=True, padding: string,"
    " explicit_paddings: list(int) = [], data_format='NHWC', dilations=[1, 1, 1, 1]) -> output: T",
    "Conv3D(input: T, filter: T; strides: list(int), padding: string, data_format='NDHWC', "
    "dilations=[1, 1, 1, 1, 1]) -> output: T",
    "DepthwiseConv2dNative(input: T, filter: T; strides: list(int), padding: string, "
    "data_format='NHWC', dilations=[1, 1, 1, 1]) -> output: T",
)
class Conv(_Convolving):
    signature = "TT"

    def shape(self, x: Spec, weights: Spec) -> Sizes:
        return self.convolved(x.sizes, weights.sizes)

    def compute(self, x: Array, weights: Array) -> Array:
        kernel = kernels.depthwise if self.depthwise else kernels.convolve
        return self.outward(kernel(self.inward(x), weights, self.window(weights.shape[:-2])))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        x, weights = op.inputs
        return [
            self.sibling(ConvBackpropInput)(sources.shape(x), weights, dy),
            self.sibling(ConvBackpropFilter)(x, sources.shape(weights), dy),
        ]


@declare(
    "Conv2DBackpropInput(input_sizes: int32, filter: T, out_backprop: T; strides: list(int), hint"
    " use_cudnn_on_gpu=True, padding: string, explicit_paddings: list(int) = [], "
    "data_format='NHWC', dilations=[1, 1, 1, 1]) -> output: T",
    "Conv3DBackpropInputV2(input_sizes: Tshape, filter: T, out_backprop: T; strides: list(int), "
    "padding: string, data_format='NDHWC', dilations=[1, 1, 1, 1, 1], Tshape=int32) -> output: T",
    "DepthwiseConv2dNativeBackpropInput(input_sizes: int32, filter: T, out_backprop: T; strides: "
    "list(int), padding: string, data_format='NHWC', dilations=[1, 1, 1, 1]) -> output: T",
)
class ConvBackpropInput(_Convolving):
    signature = "ITT"
    suffix = "BackpropInput"

    def shape(self, sizes: Spec, weights: Spec, dy: Spec) -> Sizes:
        wanted = with_rank(known_shape(sizes), len(self.data_format), "the output")
        self.check_gradient(wanted, weights.sizes, dy.sizes)
        return wanted

    def compute(self, sizes: Array, weights: Array, dy: Array) -> Array:
        kernel = kernels.depthwise_input_grad if self.depthwise else kernels.input_grad
        window, shape = self.window(weights.shape[:-2]), self.last(tuple(sizes.tolist()))
        return self.outward(kernel(self.inward(dy), weights, window, shape))

    def gradient(self, op: Operation, ddx: Tensor) -> list[Tensor | None]:
        _, weights, dy = op.inputs
        dweights = self.sibling(ConvBackpropFilter)(ddx, sources.shape(weights), dy)
        return [None, dweights, self.sibling(Conv)(ddx, weights)]


@declare(
    "Conv2DBackpropFilter(input: T, filter_sizes: int32, out_backprop: T; strides: list(int), "
    "hint use_cudnn_on_gpu=True, padding: string, explicit_paddings: list(int) = [], "
    "data_format='NHWC', dilations=[1, 1, 1, 1]) -> output: T",
    "Conv3DBackpropFilterV2(input: T, filter_sizes: int32, out_backprop: T; strides: list(int), "
    "padding: string, data_format='NDHWC', dilations=[1, 1, 1, 1, 1]) -> output: T",
    "DepthwiseConv2dNativeBackpropFilter(input: T, filter_sizes: int32, out_backprop: T; strides:"
    " list(int), padding: string, data_format='NHWC', dilations=[1, 1, 1, 1]) -> output: T",
)
class ConvBackpropFilter(_Convolving):
    signature = "TIT"
    suffix = "BackpropFilter"

    def shape(self, x: Spec, sizes: Spec, dy: Spec) -> Sizes:
        wanted = with_rank(known_shape(sizes), len(self.data_format), "the kernel")
        self.check_gradient(x.sizes, wanted, dy.sizes)
        return wanted

    def compute(self, x: Array, sizes: Array, dy: Array) -> Array:
        kernel = kernels.depthwise_filter_grad if self.depthwise else kernels.filter_grad
        shape = sizes.tolist()
        return kernel(self.inward(x), self.inward(dy), self.window(shape[:-2]), shape)

    def gradient(self, op: Operation, ddw: Tensor) -> list[Tensor | None]:
        x, _, dy = op.inputs
        dx = self.sibling(ConvBackpropInput)(sources.shape(x), ddw, dy)
        return [dx, None, self.sibling(Conv)(x, ddw)]


def attributes_of(
    rank: int,
    strides: Ints,
    padding: Padding,
    data_format: str | None,
    dilations: Ints,
    depthwise: bool = False,
) -> dict[str, Any]:
    """The checked attributes of a convolution over `rank` spatial axes."""
    data_format = check_format(data_format, rank)
    attributes = sliding_attributes(data_format, padding, strides=strides, dilations=dilations)
    return dict(attributes, depthwise=depthwise)


def conv2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Ints = None,
    padding: Padding = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """Correlate images with a `[h, w, in, out]` kernel.

    If the input has a multiple of `in` channels, the convolution is grouped. `padding` is "SAME",
    "VALID", or a `[before, after]` pair for each of the four axes.
    """
    op = Conv(**attributes_of(2, strides, padding, data_format, dilations))
    return op(input, either(filters, filter, "filters", "filter"), name=name)


def conv3d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Ints = None,
    padding: Padding = None,
    data_format: str | None = "NDHWC",
    dilations: Ints = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    """Correlate volumes with a `[d, h, w, in, out]` kernel."""
    op = Conv(**attributes_of(3, strides, padding, data_format, dilations))
    return op(input, either(filters, filter, "filters", "filter"), name=name)


def conv1d(
    value: TensorLike = None,
    filters: TensorLike = None,
    stride: Ints = None,
    padding: Padding = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike = None,
    dilations: Ints = None,
) -> Tensor:
    """Correlate sequences with a `[w, in, out]` kernel."""
    value = either(input, value, "input", "value")
    data_format = check_format(data_format and data_format.replace("H", ""), 1)
    axis = data_format.index("W")
    with name_scope(name, "conv1d", [value, filters]):
        y = conv2d(
            reshaping.expand_dims(value, axis),
            reshaping.expand_dims(filters, 0),
            (1, *spatial_ints(stride, data_format, "stride")),
            padding,
            data_format=data_format.replace("W", "HW"),
            dilations=(1, *spatial_ints(dilations, data_format, "dilations")),
        )
        return reshaping.squeeze(y, axis)


def _refuse_stride_with_rate(strides: Ints, rate: Ints, data_format: str) -> None:
    steps, gaps = (
        spatial_ints(strides, data_format, "stride"),
        spatial_ints(rate, data_format, "rate"),
    )
    if max(steps) > 1 and max(gaps) > 1:
        raise ValueError(
            f"strides > 1 are not supported together with a rate > 1, but the stride is "
            f"{list(steps)} and the rate {list(gaps)}."
        )


def convolution(
    input: TensorLike,
    filter: TensorLike = None,
    padding: Padding = None,
    strides: Ints = None,
    dilation_rate: Ints = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: TensorLike = None,
    dilations: Ints = None,
) -> Tensor:
    """Correlate over one, two or three spatial axes, as many as the input has."""
    filters = either(filters, filter, "filters", "filter")
    rate = either(dilations, dilation_rate, "dilations", "dilation_rate")
    x = convert_to_tensor(input)
    filters = convert_to_tensor(filters, dtype_hint=x.dtype)
    rank = (x.shape.rank or filters.shape.rank or 0) - 2
    if rank not in (1, 2, 3):
        raise ValueError(f"convolution needs an input of rank 3, 4 or 5, not shape {x.shape}.")
    data_format = check_format(data_format, rank)
    _refuse_stride_with_rate(strides, rate, data_format)
    function: Any = {1: conv1d, 2: conv2d, 3: conv3d}[rank]
    options = {"data_format": data_format, "dilations": rate, "name": name or "convolution"}
    y: Tensor = function(x, filters, strides, padding, **options)
    return y


def atrous_conv2d(
    value: TensorLike, filters: TensorLike, rate: Ints, padding: str, name: str | None = None
) -> Tensor:
    """A convolution whose kernel has `rate - 1` gaps between its taps."""
    return convolution(value, filters, padding, dilation_rate=rate, name=name)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Ints,
    padding: Padding,
    rate: Ints = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Ints = None,
) -> Tensor:
    """Correlate each channel with its own filters: `[h, w, in, m]` gives `in * m` channels."""
    rate = either(dilations, rate, "dilations", "rate")
    _refuse_stride_with_rate(strides, rate, check_format(data_format))
    name = name or "depthwise"
    return depthwise_conv2d_native(input, filter, strides, padding, data_format, rate, name)


def depthwise_conv2d_native(
    input: TensorLike,
    filter: TensorLike,
    strides: Ints,
    padding: Padding,
    data_format: str | None = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The op behind `depthwise_conv2d`."""
    op = Conv(**attributes_of(2, strides, padding, data_format, dilations, depthwise=True))
    return op(input, filter, name=name)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Ints,
    padding: Padding,
    rate: Ints = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Ints = None,
) -> Tensor:
    """A depthwise convolution, then a 1x1 convolution that mixes its channels."""
    with name_scope(name, "separable_conv2d", [input, depthwise_filter]) as scope:
        x = depthwise_conv2d(
            input, depthwise_filter, strides, padding, rate, None, data_format, dilations
        )
        return conv2d(x, pointwise_filter, 1, "VALID", data_format=data_format, name=scope)


def _transposed(x: Any, weights: Any, shape: Any, name: str, attributes: dict[str, Any]) -> Tensor:
    with name_scope(name, values=[x, weights, shape]) as scope:
        x = convert_to_tensor(x)
        if isinstance(shape, list | tuple) and shape and isinstance(shape[0], int) and shape[0] < 0:
            shape = joining.stack([sources.size_along(x, 0), *shape[1:]])
        return ConvBackpropInput(**attributes)(shape, weights, x, name=scope)


def conv2d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Ints = None,
    padding: Padding = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Ints = None,
) -> Tensor:
    """The gradient of `conv2d` for an input of `output_shape`. The kernel is `[h, w, out, in]`."""
    x, weights = (
        either(input, value, "input", "value"),
        either(filters, filter, "filters", "filter"),
    )
    attributes = attributes_of(2, strides, padding, data_format, dilations)
    return _transposed(x, weights, output_shape, name or "conv2d_transpose", attributes)


def conv3d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Ints = None,
    padding: Padding = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Ints = None,
) -> Tensor:
    """The gradient of `conv3d` for an input of `output_shape`."""
    x, weights = (
        either(input, value, "input", "value"),
        either(filters, filter, "filters", "filter"),
    )
    attributes = attributes_of(3, strides, padding, data_format, dilations)
    return _transposed(x, weights, output_shape, name or "conv3d_transpose", attributes)
