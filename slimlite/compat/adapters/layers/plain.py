"""The layers without variables: pooling, dropout and flattening."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from slimlite.compat.adapters.layers.base import Configured, layout, with_keywords
from slimlite.errors import checked_flag
from slimlite.graph import Tensor, TensorLike
from slimlite.graph.sizes import defined
from slimlite.layers.arguments import images, layer_error, padding_mode, sizes
from slimlite.ops import array, nn, smart_cond
from slimlite.ops.arithmetic.reductions import reduce_prod
from slimlite.ops.core.sources import size_along

__all__ = [
    "AveragePooling1D",
    "AveragePooling2D",
    "AveragePooling3D",
    "Dropout",
    "Flatten",
    "MaxPooling1D",
    "MaxPooling2D",
    "MaxPooling3D",
    "Pooling",
]


@with_keywords("name")
@dataclass(eq=False, repr=False)
class Pooling(Configured):
    """The base of the pooling layers."""

    rank: ClassVar[int]
    pool: ClassVar[Any]

    pool_size: Any
    strides: Any
    padding: str = "valid"
    data_format: str = "channels_last"

    def call(self, inputs: Tensor) -> Tensor:
        inputs, padding = images(inputs, layout(self.data_format, self.rank)), self.padding
        size = sizes(self.pool_size, self.rank, "pool_size")
        strides = sizes(self.strides, self.rank, "strides")
        letters = layout(self.data_format, max(self.rank, 2))
        if self.rank == 1:  # As images of one row.
            inputs = array.expand_dims(inputs, letters.index("H"))
            size, strides = (1, *size), (1, *strides)
        outputs: Tensor = type(self).pool(inputs, size, strides, padding_mode(padding), letters)
        return array.squeeze(outputs, letters.index("H")) if self.rank == 1 else outputs


@with_keywords("name")
@dataclass(eq=False, repr=False)
class Dropout(Configured):
    """In training, zeroes each element with probability `rate` and scales up the others."""

    rate: TensorLike = 0.5
    noise_shape: Any = None
    seed: int | None = None

    def call(self, inputs: Tensor, training: TensorLike = False) -> Tensor:
        shape = self.noise_shape
        if isinstance(shape, list | tuple):
            shape = [size_along(inputs, axis) if n is None else n for axis, n in enumerate(shape)]
        outputs: Tensor = smart_cond(
            False if training is None else checked_flag(training, "training"),
            lambda: nn.dropout(inputs, noise_shape=shape, seed=self.seed, rate=self.rate),
            lambda: array.identity(inputs),
        )
        return outputs


@with_keywords("name")
@dataclass(eq=False, repr=False)
class Flatten(Configured):
    """Joins every axis but the first, having moved the channels to the end."""

    data_format: str | None = None

    def call(self, inputs: Tensor) -> Tensor:
        if inputs.sizes == ():
            raise layer_error("the input needs a batch axis, but is a scalar.")
        if layout(self.data_format, 2) == "NCHW" and len(inputs.shape) > 2:
            inputs = array.transpose(inputs, [0, *range(2, len(inputs.shape)), 1])
        rest = None if inputs.sizes is None else defined(inputs.sizes[1:])
        width = reduce_prod(array.shape(inputs)[1:]) if rest is None else math.prod(rest)
        return array.reshape(inputs, [size_along(inputs, 0), width])


class AveragePooling1D(Pooling):
    """The mean of each window of sequences."""

    rank, pool = 1, nn.avg_pool


class AveragePooling2D(Pooling):
    """The mean of each window of images."""

    rank, pool = 2, nn.avg_pool


class AveragePooling3D(Pooling):
    """The mean of each window of volumes."""

    rank, pool = 3, nn.avg_pool3d


class MaxPooling1D(Pooling):
    """The largest value in each window of sequences."""

    rank, pool = 1, nn.max_pool


class MaxPooling2D(Pooling):
    """The largest value in each window of images."""

    rank, pool = 2, nn.max_pool


class MaxPooling3D(Pooling):
    """The largest value in each window of volumes."""

    rank, pool = 3, nn.max_pool3d
