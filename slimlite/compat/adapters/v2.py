"""The few functions of `tf.compat.v2.nn` that TensorFlow 1 programs call."""

from __future__ import annotations

from slimlite.graph import Tensor, TensorLike
from slimlite.ops import nn
from slimlite.ops.neural.windows import Ints

__all__ = ["avg_pool", "avg_pool2d", "max_pool", "max_pool2d"]

avg_pool, max_pool, max_pool2d = nn.avg_pool_v2, nn.max_pool_v2, nn.max_pool2d


def avg_pool2d(
    input: TensorLike,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """`tf.nn.avg_pool`, with its later keywords and name."""
    return nn.avg_pool(input, ksize, strides, padding, data_format, name or "AvgPool2D")
