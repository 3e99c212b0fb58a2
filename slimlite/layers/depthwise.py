"""Convolutions that filter each channel on its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, SupportsIndex

from slimlite.graph import Tensor, TensorLike
from slimlite.layers.arguments import (
    Activation,
    Normalizer,
    Scope,
    Size,
    channels,
    check_format,
    count,
    floats,
    images,
    padding_mode,
    sizes,
    stride_and_rate,
)
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import XAVIER, ZEROS, Weights, activate, layer_scope
from slimlite.ops import array, nn
from slimlite.scoping import REQUIRED, add_arg_scope
from slimlite.variables import Reuse

__all__ = ["convolution2d_in_plane", "separable_convolution2d"]


@add_arg_scope
def separable_convolution2d(
    inputs: TensorLike,
    num_outputs: SupportsIndex | None = REQUIRED,
    kernel_size: Size = REQUIRED,
    depth_multiplier: int = 1,
    stride: Size = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Size = 1,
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
        num_outputs = None if num_outputs is None else count(num_outputs, "num_outputs")

        make = Weights(inputs.dtype, trainable, variables_collections)
        depthwise = make(
            "depthwise_weights", shape, weights_initializer, weights_regularizer, "weights"
        )
        if num_outputs is None:
            outputs = nn.depthwise_conv2d(
                inputs, depthwise, stride, padding, rate, None, data_format
            )
        else:
            shape = 1, 1, depths[0] * depths[1], num_outputs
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


@add_arg_scope
def convolution2d_in_plane(
    inputs: TensorLike,
    kernel_size: Size = REQUIRED,
    stride: Size = 1,
    padding: str = "SAME",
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
    """Apply one filter to every channel on its own. Also named `conv2d_in_plane`.

    Args:
        inputs: Images, `[batch, height, width, channels]`.
        kernel_size: The filter's `[height, width]`. The weights are `[height, width, 1, 1]`.

    The other arguments are those of `conv2d`.

    Returns:
        Images with as many channels as the input.

    Raises:
        ValueError: If an argument is not valid, or the number of channels is not known.
    """
    with layer_scope(scope, "ConvInPlane", inputs, reuse) as sc:
        inputs, padding = floats(images(inputs, "NHWC")), padding_mode(padding)
        shape, stride = (*sizes(kernel_size, 2, "kernel_size"), 1, 1), sizes(stride, 2, "stride")
        copies = [1, 1, channels(inputs), 1]

        make = Weights(inputs.dtype, trainable, variables_collections)
        weights = make("weights", shape, weights_initializer, weights_regularizer)
        outputs = nn.depthwise_conv2d(inputs, array.tile(weights, copies), stride, padding)
        outputs = make.shift(
            outputs,
            "NHWC",
            normalizer_fn,
            normalizer_params,
            biases_initializer,
            biases_regularizer,
        )
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))
