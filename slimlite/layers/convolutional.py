"""Convolution layers for images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from slimlite.graph import Tensor, TensorLike
from slimlite.layers.arguments import (
    Activation,
    Normalizer,
    Scope,
    channels,
    check_format,
    count,
    floats,
    images,
    layer_error,
    padding_mode,
    sizes,
)
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import XAVIER, ZEROS, Weights, activate, layer_scope
from slimlite.ops import array, convert_to_tensor, nn
from slimlite.ops.basic import size_along
from slimlite.scoping import add_arg_scope
from slimlite.variables import Reuse

__all__ = [
    "convolution2d",
    "convolution2d_transpose",
    "separable_convolution2d",
    "stride_and_rate",
    "transposed_shape",
]


def stride_and_rate(stride: Any, rate: Any, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A layer's stride and rate for each spatial axis, only one of which may exceed 1."""
    stride, rate = sizes(stride, rank, "stride"), sizes(rate, rank, "rate")
    if max(stride) > 1 and max(rate) > 1:
        raise layer_error(f"stride {list(stride)} and rate {list(rate)} cannot both exceed 1.")
    return stride, rate


@add_arg_scope
def convolution2d(
    inputs: TensorLike,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Any = 1,
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Convolve images, add biases or normalize, and activate. Also named `conv2d`.

    Each output channel has its own filter, which reads every input channel.

    >>> convolution2d(np.zeros((1, 8, 8, 3), "float32"), 16, 3, stride=2, scope="conv1")
    <Tensor 'conv1/Relu:0' shape=(1, 4, 4, 16) dtype=float32>

    Args:
        inputs: Images, `[batch, height, width, channels]` in NHWC.
        num_outputs: The number of filters.
        kernel_size: The filters' `[height, width]`, or one number for both.
        stride: The step between outputs, likewise.
        padding: "SAME" gives `ceil(size / stride)` outputs; "VALID" keeps filters inside the image.
        data_format: "NHWC" (the default) or "NCHW".
        rate: The spacing of a dilated filter's taps. It needs a stride of 1.
        activation_fn: The function to apply last, or None.
        normalizer_fn: A function such as `batch_norm`, to apply instead of biases.
        normalizer_params: Keyword arguments for that function.
        weights_initializer: For the variable `weights`, `[height, width, in, num_outputs]`.
        weights_regularizer: Gives the weights' penalty.
        biases_initializer: For the variable `biases`. None leaves them out.
        biases_regularizer: Gives the biases' penalty.
        reuse: Whether to use the variables that `scope` already has.
        variables_collections: More collections for the variables: a list, or a dict by name.
        outputs_collections: The collections to add the output to.
        trainable: Whether optimizers should change the variables.
        scope: The layer's name, or a `VariableScope`.

    Returns:
        Images with `num_outputs` channels.

    Raises:
        ValueError: If an argument is not valid, the number of input channels is not known, or a
            VALID filter is larger than the input.
    """
    data_format = check_format(data_format)
    with layer_scope(scope, "Conv", inputs, reuse) as sc:
        inputs, padding = floats(images(inputs, data_format)), padding_mode(padding)
        stride, rate = stride_and_rate(stride, rate, 2)
        depths = channels(inputs, data_format), count(num_outputs, "num_outputs")
        shape = sizes(kernel_size, 2, "kernel_size") + depths

        make = Weights(inputs.dtype, trainable, variables_collections)
        weights = make("weights", shape, weights_initializer, weights_regularizer)
        outputs = nn.conv2d(
            inputs, weights, stride, padding, data_format=data_format, dilations=rate
        )
        outputs = make.shift(
            outputs,
            data_format,
            normalizer_fn,
            normalizer_params,
            biases_initializer,
            biases_regularizer,
        )
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


def transposed_shape(
    inputs: Tensor,
    filters: int,
    window: tuple[Sequence[int], Sequence[int], str],
    data_format: str,
    output_shape: TensorLike = None,
) -> list[Any]:
    """The output shape of a transposed convolution with this kernel size, stride and padding."""
    kernel_size, stride, padding = window
    axes = [axis for axis, letter in enumerate(data_format) if letter not in "NC"]
    if output_shape is None:
        overhang = [max(k - s, 0) if padding == "VALID" else 0 for k, s in zip(kernel_size, stride)]
        spatial: list[Any] = [
            size_along(inputs, a) * s + more for a, s, more in zip(axes, stride, overhang)
        ]
    else:
        given = (
            output_shape if hasattr(output_shape, "__len__") else convert_to_tensor(output_shape)
        )
        entries = array.unstack(given) if isinstance(given, Tensor) else list(given)
        if len(entries) not in (len(axes), len(data_format)):
            raise layer_error(f"output_shape must give {len(axes)} sizes, or all of {data_format}.")
        spatial = entries if len(entries) == len(axes) else [entries[axis] for axis in axes]
    shape = [size_along(inputs, 0), *spatial]
    shape.insert(data_format.index("C"), filters)
    return shape


@add_arg_scope
def convolution2d_transpose(
    inputs: TensorLike,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
    output_shape: TensorLike = None,
) -> Tensor:
    """Upsample images with the transpose of a convolution. Also named `conv2d_transpose`.

    Args:
        inputs: Images, `[batch, height, width, channels]` in NHWC.
        num_outputs: The number of output channels. The weights are `[height, width, out, in]`.
        stride: The factor by which the images grow.
        padding: "SAME" gives `size * stride` outputs; "VALID" adds the kernel's overhang.
        output_shape: The `[height, width]` to give instead, or a whole shape to take them from. A
            convolution with this kernel, stride and padding must map them to the input's size.

    The other arguments are those of `conv2d`.

    Returns:
        Images with `num_outputs` channels.

    Raises:
        ValueError: If an argument is not valid, or the number of input channels is not known.
    """
    data_format = check_format(data_format)
    with layer_scope(scope, "Conv2d_transpose", inputs, reuse) as sc:
        inputs, padding = floats(images(inputs, data_format)), padding_mode(padding)
        kernel_size, stride = sizes(kernel_size, 2, "kernel_size"), sizes(stride, 2, "stride")
        depths = count(num_outputs, "num_outputs"), channels(inputs, data_format)
        window = kernel_size, stride, padding
        output_shape = transposed_shape(inputs, depths[0], window, data_format, output_shape)

        make = Weights(inputs.dtype, trainable, variables_collections)
        weights = make("weights", kernel_size + depths, weights_initializer, weights_regularizer)
        outputs = nn.conv2d_transpose(inputs, weights, output_shape, stride, padding, data_format)
        outputs = make.shift(
            outputs,
            data_format,
            normalizer_fn,
            normalizer_params,
            biases_initializer,
            biases_regularizer,
        )
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


@add_arg_scope
def separable_convolution2d(
    inputs: TensorLike,
    num_outputs: int | None,
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Filter each channel on its own, then mix the channels. Also named `separable_conv2d`.

    Args:
        inputs: Images, `[batch, height, width, channels]` in NHWC.
        num_outputs: The number of channels that the 1x1 `pointwise_weights` mix. None leaves
            that step out, which makes this a depthwise convolution.
        depth_multiplier: The number of filters that `depthwise_weights` has for each channel.
        pointwise_initializer: By default, `weights_initializer`.

    The other arguments are those of `conv2d`.

    Returns:
        Images with `num_outputs` channels, or else with `channels * depth_multiplier`.

    Raises:
        ValueError: If an argument is not valid, or the number of input channels is not known.
    """
    data_format = check_format(data_format)
    with layer_scope(scope, "SeparableConv2d", inputs, reuse) as sc:
        inputs, padding = floats(images(inputs, data_format)), padding_mode(padding)
        stride, rate = stride_and_rate(stride, rate, 2)
        depths = channels(inputs, data_format), count(depth_multiplier, "depth_multiplier")
        shape = sizes(kernel_size, 2, "kernel_size") + depths

        make = Weights(inputs.dtype, trainable, variables_collections)
        depthwise = make(
            "depthwise_weights", shape, weights_initializer, weights_regularizer, "weights"
        )
        if num_outputs is None:
            outputs = nn.depthwise_conv2d(
                inputs, depthwise, stride, padding, rate, None, data_format
            )
        else:
            shape = 1, 1, depths[0] * depths[1], count(num_outputs, "num_outputs")
            initializer = (
                weights_initializer if pointwise_initializer is None else pointwise_initializer
            )
            pointwise = make(
                "pointwise_weights", shape, initializer, weights_regularizer, "weights"
            )
            outputs = nn.separable_conv2d(
                inputs, depthwise, pointwise, stride, padding, rate, None, data_format
            )
        outputs = make.shift(
            outputs,
            data_format,
            normalizer_fn,
            normalizer_params,
            biases_initializer,
            biases_regularizer,
        )
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))
