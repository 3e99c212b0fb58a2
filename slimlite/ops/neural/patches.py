"""Image patches, and the grayscale morphology that is built on them."""

from __future__ import annotations

import math

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, defined, with_rank
from slimlite.kernels.plain.taps import padded, padded_zeros, taps, unpadded
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import filling, grids, reshaping, selection
from slimlite.ops.base import convert_together, declare, either, known_shape
from slimlite.ops.core import sources
from slimlite.ops.neural.convolution import ConvBackpropInput, attributes_of
from slimlite.ops.neural.pooling import Pooling
from slimlite.ops.neural.windows import Ints, Padding, check_padding, sliding_attributes

__all__ = ["dilation2d", "erosion2d", "extract_image_patches", "extract_patches"]


@declare(
    "ExtractImagePatches(images: T; ksizes as ksize: list(int), strides: list(int), rates as "
    "dilations: list(int), padding: string) -> patches: T"
)
class ExtractImagePatches(Pooling):
    accepts = "fiu"

    def shape(self, x: Spec, *_: Spec) -> Sizes:
        channels = self.last(x.sizes)[-1]
        return self.slid(
            x.sizes, self.spatial(self.ksize), channels and channels * math.prod(self.ksize)
        )

    def compute(self, x: Array) -> Array:
        window = self.pool_window
        views = taps(padded(x, window), window, window.output(x.shape[1:-1]))
        return np.concatenate([view for _, view in views], -1)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.sibling(ExtractImagePatchesGrad)(sources.shape(op.inputs[0]), dy)]


class ExtractImagePatchesGrad(Pooling):
    signature = "IT"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        sizes, dy = inputs
        depth = sources.size_along(dy, 3)
        kernel = [*self.spatial(self.ksize), -1, depth]
        picks = reshaping.reshape(grids.eye(depth, dtype=dy.dtype), kernel)
        options = attributes_of(2, self.strides, self.padding, "NHWC", self.dilations)
        return [ConvBackpropInput(**options)(sizes, picks, dy)]

    def shape(self, sizes: Spec, *_: Spec) -> Sizes:
        return known_shape(sizes)

    def compute(self, sizes: Array, dy: Array) -> Array:
        window, shape = self.pool_window, sizes.tolist()
        dx, parts = padded_zeros(shape, window, dy), np.split(dy, math.prod(self.ksize), -1)
        for (_, view), part in zip(taps(dx, window, dy.shape[1:-1]), parts):
            view += part
        return unpadded(dx, shape, window)

    def gradient(self, op: Operation, ddx: Tensor) -> list[Tensor | None]:
        return [None, self.sibling(ExtractImagePatches)(ddx)]


def extract_patches(
    images: TensorLike,
    sizes: Ints,
    strides: Ints,
    rates: Ints,
    padding: Padding,
    name: str | None = None,
) -> Tensor:
    """The pixels of each window, row by row, stacked along the channels."""
    options = {"ksize": sizes, "strides": strides, "dilations": rates}
    op = ExtractImagePatches(**sliding_attributes("NHWC", check_padding(padding), **options))
    return op(images, name=name)


def extract_image_patches(
    images: TensorLike,
    ksizes: Ints = None,
    strides: Ints = None,
    rates: Ints = None,
    padding: Padding = None,
    name: str | None = None,
    sizes: Ints = None,
) -> Tensor:
    """`extract_patches` under its earlier name."""
    sizes = either(sizes, ksizes, "sizes", "ksizes")
    return extract_patches(images, sizes, strides, rates, padding, name)


@declare(
    "Dilation2D(input: T, filter: T; strides: list(int), rates: list(int), padding: string) -> "
    "output: T"
)
def dilation2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Ints = None,
    rates: Ints = None,
    padding: Padding = None,
    name: str | None = None,
    filters: TensorLike = None,
    dilations: Ints = None,
) -> Tensor:
    """The maximum of each window plus an `[h, w, channels]` filter."""
    filters = either(filters, filter, "filters", "filter")
    rates = either(dilations, rates, "dilations", "rates")
    with name_scope(name, "Dilation2D", [input, filters]) as scope:
        x, filters = convert_together([sources.of_rank(input, 4, "the input"), filters])
        window = defined(with_rank(filters.sizes, 3, "the filter")[:2])
        if window is None:
            raise ValueError(f"The filter's height and width must be known, not {filters.shape}.")
        patches = extract_patches(x, window, strides, rates, padding)
        real = extract_patches(filling.ones_like(x[:1, :, :, :1]), window, strides, rates, padding)
        split = [math.prod(window), sources.size_along(x, 3)]
        patches = reshaping.reshape(patches, [*sources.sizes_of(patches)[:3], *split])
        sums = patches + reshaping.reshape(filters, split)
        sums = selection.where_v2(real[..., None] > 0, sums, x.dtype.min)
        # Only the first of equal maxima is kept, so that it gets the whole gradient.
        first = filling.one_hot(reductions.argmax(sums, 3), split[0], True, False, axis=3)
        return reductions.reduce_max(selection.where_v2(first, sums, x.dtype.min), 3, name=scope)


def erosion2d(
    value: TensorLike,
    kernel: TensorLike,
    strides: Ints,
    rates: Ints,
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The minimum of each window less the reflected `[h, w, channels]` kernel."""
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        x, kernel = convert_together([value, kernel])
        reflected = reshaping.reverse(kernel, [0, 1])
        return elementwise.negative(dilation2d(-x, reflected, strides, rates, padding, scope))
