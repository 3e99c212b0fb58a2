"""Pooling layers."""

from __future__ import annotations

from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.layers.arguments import check_format, images, padding_mode, sizes
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.ops import nn
from slimlite.scoping import add_arg_scope

__all__ = ["avg_pool2d", "max_pool2d"]


@add_arg_scope
def max_pool2d(
    inputs: TensorLike,
    kernel_size: Any,
    stride: Any = 2,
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
    kernel_size: Any,
    stride: Any = 2,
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
