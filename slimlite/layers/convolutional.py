"""Convolutions in which every filter reads every channel."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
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
    layer_error,
    layout_for,
    padding_mode,
    sizes,
    spatial_rank,
    stride_and_rate,
)
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import XAVIER, ZEROS, Weights, activate, layer_scope
from slimlite.ops import nn
from slimlite.scoping import REQUIRED, add_arg_scope
from slimlite.variables import Reuse

__all__ = ["convolution", "convolution1d", "convolution2d", "convolution3d"]


@add_arg_scope
def convolution2d(
    inputs: TensorLike,
    num_outputs: SupportsIndex = REQUIRED,
    kernel_size: Size = REQUIRED,
    stride: Size = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Size = 1,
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
    """Convolve images, add biases or normalize, and activate: `conv2d`, or `convolution2d`.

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
        inputs, padding = floats(images(inputs, data_format, "Convolution")), padding_mode(padding)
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


@add_arg_scope
def convolution(
    inputs: TensorLike,
    num_outputs: SupportsIndex = REQUIRED,
    kernel_size: Size = REQUIRED,
    stride: Size = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Size = 1,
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
    conv_dims: int | None = None,
) -> Tensor:
    """Convolve over as many spatial axes as the input has: one, two or three.

    Args:
        inputs: `[batch, *spatial, channels]`, or with the channels second.
        kernel_size: The filters' size along each spatial axis, or one number for all.
        data_format: "NWC", "NHWC" or "NDHWC" for channels last; "NCW", "NCHW" or "NCDHW".
        conv_dims: The number of spatial axes that the input must have.

    The other arguments are those of `conv2d`.

    Returns:
        A tensor with `num_outputs` channels.

    Raises:
        ValueError: If an argument is not valid, or the input's rank or number of channels is not
            known.
    """
    with layer_scope(scope, "Conv", inputs, reuse) as sc:
        inputs, padding = floats(inputs), padding_mode(padding)
        if conv_dims not in (None, 1, 2, 3):
            raise layer_error(f"conv_dims must be 1, 2, 3 or None, not {conv_dims!r}.")
        rank = conv_dims or spatial_rank(inputs)
        data_format = layout_for(data_format, rank)
        inputs = images(inputs, data_format, "Convolution")
        stride, rate = stride_and_rate(stride, rate, rank)
        depths = channels(inputs, data_format), count(num_outputs, "num_outputs")
        shape = sizes(kernel_size, rank, "kernel_size") + depths

        make = Weights(inputs.dtype, trainable, variables_collections)
        weights = make("weights", shape, weights_initializer, weights_regularizer)
        name = "conv1d" if rank == 1 else f"Conv{rank}D"
        outputs = nn.convolution(inputs, weights, padding, stride, rate, name, data_format)
        outputs = make.shift(
            outputs,
            data_format,
            normalizer_fn,
            normalizer_params,
            biases_initializer,
            biases_regularizer,
        )
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


_convolution: Callable[..., Tensor] = inspect.unwrap(convolution)  # It takes no scope's defaults.


@add_arg_scope
def convolution1d(
    inputs: TensorLike,
    num_outputs: SupportsIndex = REQUIRED,
    kernel_size: Size = REQUIRED,
    stride: Size = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Size = 1,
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
    """Convolve sequences, add biases or normalize, and activate. Also named `conv1d`.

    Args:
        inputs: `[batch, width, channels]`.
        kernel_size: The filters' width.
        data_format: "NWC" (the default) or "NCW".

    The other arguments are those of `conv2d`.

    Returns:
        Sequences with `num_outputs` channels.

    Raises:
        ValueError: If an argument is not valid, or the number of input channels is not known.
    """
    return _convolution(**locals(), conv_dims=1)


@add_arg_scope
def convolution3d(
    inputs: TensorLike,
    num_outputs: SupportsIndex = REQUIRED,
    kernel_size: Size = REQUIRED,
    stride: Size = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Size = 1,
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
    """Convolve volumes, add biases or normalize, and activate. Also named `conv3d`.

    Args:
        inputs: `[batch, depth, height, width, channels]`.
        kernel_size: The filters' `[depth, height, width]`, or one number for all.
        data_format: "NDHWC" (the default) or "NCDHW".

    The other arguments are those of `conv2d`.

    Returns:
        Volumes with `num_outputs` channels.

    Raises:
        ValueError: If an argument is not valid, or the number of input channels is not known.
    """
    return _convolution(**locals(), conv_dims=3)
