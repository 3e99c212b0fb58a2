"""Pooling layers."""

from __future__ import annotations

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.layers.arguments import (
    Size,
    check_format,
    images,
    layout_for,
    padding_mode,
    sizes,
    spatial_rank,
    stride_and_rate,
)
from slimlite.layers.layouts import from_channels_last, to_channels_last
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.ops import convert_to_tensor, nn
from slimlite.scoping import REQUIRED, add_arg_scope

__all__ = ["avg_pool2d", "avg_pool3d", "max_pool2d", "max_pool3d", "pool"]


@add_arg_scope
def max_pool2d(
    inputs: TensorLike,
    kernel_size: Size = REQUIRED,
    stride: Size = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Keep the largest value in each window of each channel.

    >>> max_pool2d(np.zeros((1, 8, 8, 3), "float32"), 2, scope="pool1")
    <Tensor 'pool1/MaxPool:0' shape=(1, 4, 4, 3) dtype=float32>

    Args:
        inputs: Images, `[batch, height, width, channels]` in NHWC.
        kernel_size: The window's `[height, width]`, or one number for both.
        stride: The step between windows, likewise.
        padding: "VALID" keeps windows inside the image; "SAME" gives `ceil(size / stride)` outputs.
        data_format: "NHWC" or "NCHW".
        outputs_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        The pooled images. A window that holds a NaN gives NaN.

    Raises:
        ValueError: If an argument is not valid, or a VALID window is larger than the input.
    """
    data_format = check_format(data_format)
    with name_scope(scope, "MaxPool2D", [inputs]) as sc:
        inputs = images(inputs, data_format)
        kernel_size, stride = sizes(kernel_size, 2, "kernel_size"), sizes(stride, 2, "stride")
        outputs = nn.max_pool(inputs, kernel_size, stride, padding_mode(padding), data_format)
        return collect_named_outputs(outputs_collections, sc, outputs)


@add_arg_scope
def avg_pool2d(
    inputs: TensorLike,
    kernel_size: Size = REQUIRED,
    stride: Size = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Average each window of each channel. Padding does not count toward the average.

    Args:
        inputs: Images, `[batch, height, width, channels]` in NHWC.
        kernel_size: The window's `[height, width]`, or one number for both.
        stride: The step between windows, likewise.
        padding: "VALID" keeps windows inside the image; "SAME" gives `ceil(size / stride)` outputs.
        data_format: "NHWC" or "NCHW".
        outputs_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        The pooled images.

    Raises:
        ValueError: If an argument is not valid, or a VALID window is larger than the input.
    """
    data_format = check_format(data_format)
    with name_scope(scope, "AvgPool2D", [inputs]) as sc:
        inputs = images(inputs, data_format)
        kernel_size, stride = sizes(kernel_size, 2, "kernel_size"), sizes(stride, 2, "stride")
        outputs = nn.avg_pool(inputs, kernel_size, stride, padding_mode(padding), data_format)
        return collect_named_outputs(outputs_collections, sc, outputs)


@add_arg_scope
def max_pool3d(
    inputs: TensorLike,
    kernel_size: Size = REQUIRED,
    stride: Size = 2,
    padding: str = "VALID",
    data_format: str = "NDHWC",
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Keep the largest value in each window of a volume.

    Args:
        inputs: Volumes, `[batch, depth, height, width, channels]` in NDHWC.
        kernel_size: The window's `[depth, height, width]`, or one number for all.
        data_format: "NDHWC" or "NCDHW".

    The other arguments are those of `max_pool2d`.

    Returns:
        The pooled volumes.

    Raises:
        ValueError: If an argument is not valid, or a VALID window is larger than the input.
    """
    data_format = check_format(data_format, 3)
    with name_scope(scope, "MaxPool3D", [inputs]) as sc:
        inputs = to_channels_last(images(inputs, data_format), data_format)
        kernel_size, stride = sizes(kernel_size, 3, "kernel_size"), sizes(stride, 3, "stride")
        outputs = nn.max_pool3d(inputs, kernel_size, stride, padding_mode(padding))
        outputs = from_channels_last(outputs, data_format)
        return collect_named_outputs(outputs_collections, sc, outputs)


@add_arg_scope
def avg_pool3d(
    inputs: TensorLike,
    kernel_size: Size = REQUIRED,
    stride: Size = 2,
    padding: str = "VALID",
    data_format: str = "NDHWC",
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Average each window of a volume. Padding does not count toward the average.

    Args:
        inputs: Volumes, `[batch, depth, height, width, channels]` in NDHWC.
        kernel_size: The window's `[depth, height, width]`, or one number for all.
        data_format: "NDHWC" or "NCDHW".

    The other arguments are those of `avg_pool2d`.

    Returns:
        The pooled volumes.

    Raises:
        ValueError: If an argument is not valid, or a VALID window is larger than the input.
    """
    data_format = check_format(data_format, 3)
    with name_scope(scope, "AvgPool3D", [inputs]) as sc:
        inputs = to_channels_last(images(inputs, data_format), data_format)
        kernel_size, stride = sizes(kernel_size, 3, "kernel_size"), sizes(stride, 3, "stride")
        outputs = nn.avg_pool3d(inputs, kernel_size, stride, padding_mode(padding))
        outputs = from_channels_last(outputs, data_format)
        return collect_named_outputs(outputs_collections, sc, outputs)


@add_arg_scope
def pool(
    inputs: TensorLike,
    kernel_size: Size = REQUIRED,
    pooling_type: str = REQUIRED,
    padding: str = "VALID",
    data_format: str | None = None,
    dilation_rate: Size = 1,
    stride: Size = 1,
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Pool over as many spatial axes as the input has: one, two or three.

    Args:
        inputs: `[batch, *spatial, channels]`, or with the channels second.
        kernel_size: The window's size along each spatial axis, or one number for all.
        pooling_type: "MAX" or "AVG".
        data_format: "NWC", "NHWC" or "NDHWC" for channels last; "NCW", "NCHW" or "NCDHW".
        dilation_rate: The spacing of the window's taps. It needs a stride of 1.

    The other arguments are those of `max_pool2d`.

    Returns:
        The pooled tensor.

    Raises:
        ValueError: If an argument is not valid, the input's rank is not known, or a VALID window
            is larger than the input.
    """
    if not isinstance(pooling_type, str) or pooling_type.upper() not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}.")
    with name_scope(scope, f"{pooling_type.lower()}_pool", [inputs]) as sc:
        inputs, padding = convert_to_tensor(inputs), padding_mode(padding)
        rank = spatial_rank(inputs)
        kernel_size, data_format = (
            sizes(kernel_size, rank, "kernel_size"),
            layout_for(data_format, rank),
        )
        stride, rate = stride_and_rate(stride, dilation_rate, rank, "dilation_rate")
        outputs = nn.pool(
            inputs, kernel_size, pooling_type.upper(), padding, rate, stride, sc, data_format
        )
        return collect_named_outputs(outputs_collections, sc, outputs)
