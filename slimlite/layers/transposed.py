"""Transposed convolutions, which make their input larger."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, SupportsIndex

import numpy as np

from slimlite.graph import Operand, Tensor, TensorLike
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
    padding_mode,
    sizes,
)
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import XAVIER, ZEROS, Weights, activate, layer_scope
from slimlite.ops import array, nn
from slimlite.ops.core.sources import size_along
from slimlite.scoping import REQUIRED, add_arg_scope
from slimlite.scoping.calls import brief
from slimlite.variables import Reuse

__all__ = ["convolution2d_transpose", "convolution3d_transpose", "transposed_shape"]


@add_arg_scope
def convolution2d_transpose(
    inputs: TensorLike,
    num_outputs: SupportsIndex = REQUIRED,
    kernel_size: Size = REQUIRED,
    stride: Size = 1,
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
def convolution3d_transpose(
    inputs: TensorLike,
    num_outputs: SupportsIndex = REQUIRED,
    kernel_size: Size = REQUIRED,
    stride: Size = 1,
    padding: str = "SAME",
    data_format: str = "NDHWC",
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
    """Upsample volumes with the transpose of a convolution. Also named `conv3d_transpose`.

    Args:
        inputs: Volumes, `[batch, depth, height, width, channels]` in NDHWC.
        data_format: "NDHWC" or "NCDHW".

    The other arguments are those of `conv2d_transpose`, with three sizes in place of two.

    Returns:
        Volumes with `num_outputs` channels.

    Raises:
        ValueError: If an argument is not valid, or the number of input channels is not known.
    """
    data_format = check_format(data_format, 3)
    with layer_scope(scope, "Conv3d_transpose", inputs, reuse) as sc:
        inputs, padding = floats(images(inputs, data_format)), padding_mode(padding)
        kernel_size, stride = sizes(kernel_size, 3, "kernel_size"), sizes(stride, 3, "stride")
        depths = count(num_outputs, "num_outputs"), channels(inputs, data_format)
        window = kernel_size, stride, padding
        output_shape = transposed_shape(inputs, depths[0], window, data_format, output_shape)

        make = Weights(inputs.dtype, trainable, variables_collections)
        weights = make("weights", kernel_size + depths, weights_initializer, weights_regularizer)
        outputs = nn.conv3d_transpose(inputs, weights, output_shape, stride, padding, data_format)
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
        spatial = _given_sizes(output_shape, filters, data_format)
    shape = [size_along(inputs, 0), *spatial]
    shape.insert(data_format.index("C"), filters)
    return shape


def _given_sizes(output_shape: Any, filters: int, data_format: str) -> list[Any]:
    """The spatial sizes, from those alone or from a whole shape. They may be tensors."""
    if isinstance(output_shape, Operand):
        output_shape = array.unstack(output_shape)
    entries = list(output_shape) if np.iterable(output_shape) else []
    if len(entries) == len(data_format):
        depth = entries.pop(data_format.index("C"))
        if isinstance(depth, Integral) and depth != filters:
            raise layer_error(f"output_shape has {depth} channels, but num_outputs is {filters}.")
        del entries[0]
    elif len(entries) != len(data_format) - 2:
        raise layer_error(
            f"output_shape must give {len(data_format) - 2} sizes, or all of {data_format}, but is "
            f"{brief(output_shape)!r}."
        )
    what = "each size in output_shape"
    return [each if isinstance(each, Operand) else count(each, what) for each in entries]
