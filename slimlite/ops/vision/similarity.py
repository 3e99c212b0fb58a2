"""Measures of image quality, and edges."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph import Tensor, TensorLike, dtypes, name_scope
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arithmetic.reductions import reduce_mean, reduce_sum
from slimlite.ops.arrays import joining, padding, reshaping
from slimlite.ops.base import constant, convert_together
from slimlite.ops.core import sources
from slimlite.ops.neural import activations, convolution, pooling
from slimlite.ops.vision import colors, cropping

__all__ = ["image_gradients", "psnr", "sobel_edges", "ssim", "ssim_multiscale", "total_variation"]


def _as_floats(a: TensorLike, b: TensorLike, max_val: TensorLike) -> list[Tensor]:
    """Two images and their dynamic range, on the scale of float images."""
    a, b = convert_together([a, b])
    if any(x.sizes is not None and len(x.sizes) < 3 for x in (a, b)):
        raise ValueError(f"Images need 3 or more dimensions, not shapes {a.shape} and {b.shape}.")
    a.shape[-3:].assert_is_compatible_with(b.shape[-3:])
    dtype = dtypes.float64 if a.dtype is dtypes.float64 else dtypes.float32
    return [colors.convert_image_dtype(x, dtype) for x in (a, b, sources.cast(max_val, a.dtype))]


def psnr(a: TensorLike, b: TensorLike, max_val: TensorLike, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _as_floats(a, b, max_val)
        error = reduce_mean(elementwise.squared_difference(a, b), [-3, -2, -1])
        return sources.identity(
            (2 * elementwise.log(peak) - elementwise.log(error)) * (10 / math.log(10))
        )


def _as_batch(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a function of NHWC batches to images with any number of leading axes."""
    sizes = sources.shape(x)
    y = function(reshaping.reshape(x, [-1, sizes[-3], sizes[-2], sizes[-1]]))
    return reshaping.reshape(y, joining.concat([sizes[:-3], sources.shape(y)[1:]], 0))


def _each_channel(x: Tensor, kernels: Array) -> Tensor:
    """Correlate every channel with the same `[h, w, count]` kernels."""
    repeats = [1, 1, sources.size_along(x, 3), 1]
    weights = reshaping.tile(constant(kernels[:, :, None], x.dtype), repeats)
    return convolution.depthwise_conv2d(x, weights, 1, "VALID")


def _similarity(
    a: Tensor, b: Tensor, peak: Tensor, size: int, sigma: float, k1: float, k2: float
) -> tuple[Tensor, Tensor]:
    """Each channel's SSIM, and its part for contrast and structure."""
    bell = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    bell /= bell.sum()

    def blurred(x: Tensor) -> Tensor:
        return _as_batch(
            lambda x: _each_channel(_each_channel(x, bell[:, None, None]), bell[None, :, None]), x
        )

    mean_a, mean_b, c1, c2 = blurred(a), blurred(b), (k1 * peak) ** 2, (k2 * peak) ** 2
    product, squares = 2 * mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    structure = (2 * blurred(a * b) - product + c2) / (blurred(a * a + b * b) - squares + c2)
    luminance = (product + c1) / (squares + c1)
    return reduce_mean(luminance * structure, [-3, -2]), reduce_mean(structure, [-3, -2])


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity of each pair of images (Wang et al., 2004)."""
    with name_scope("SSIM", values=[img1, img2]):
        a, b, peak = _as_floats(img1, img2, max_val)
        return reduce_mean(_similarity(a, b, peak, filter_size, filter_sigma, k1, k2)[0], -1)


def _halved(x: Tensor) -> Tensor:
    # With SAME padding an odd last row is averaged alone, which is as if it were mirrored.
    return _as_batch(lambda x: pooling.avg_pool(x, 2, 2, "SAME"), x)


def ssim_multiscale(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """`ssim` over a scale for each power factor, halving the images each time."""
    with name_scope("MS-SSIM", values=[img1, img2]):
        a, b, peak = _as_floats(img1, img2, max_val)
        factors = []
        for scale, power in enumerate(power_factors, 1):
            a, b = (a, b) if scale == 1 else (_halved(a), _halved(b))
            whole, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
            factors.append(
                activations.relu(whole if scale == len(power_factors) else structure) ** power
            )
        return reduce_mean(functools.reduce(elementwise.multiply, factors), -1)


def total_variation(images: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the absolute differences between neighbouring pixels of each image."""
    with name_scope(name, "total_variation", [images]):
        x, axes = cropping.as_images(images), [-3, -2, -1]
        down, across = x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]
        return reduce_sum(abs(down), axes) + reduce_sum(abs(across), axes)


def image_gradients(image: TensorLike) -> tuple[Tensor, Tensor]:
    """The change from each pixel of a batch to the one below, and to the one on its right."""
    with name_scope("image_gradients", values=[image]):
        x = sources.of_rank(image, 4, "the input of image_gradients")
        down = padding.pad(x[:, 1:] - x[:, :-1], [[0, 0], [0, 1], [0, 0], [0, 0]])
        return down, padding.pad(x[:, :, 1:] - x[:, :, :-1], [[0, 0], [0, 0], [0, 1], [0, 0]])


def sobel_edges(image: TensorLike) -> Tensor:
    """The vertical and horizontal Sobel filters of a batch, along a new last axis."""
    with name_scope("sobel_edges", values=[image]):
        x = sources.of_rank(image, 4, "the input of sobel_edges")
        vertical = np.outer([-1, 0, 1], [1, 2, 1])
        framed = padding.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
        edges = _each_channel(framed, np.stack([vertical, vertical.T], -1))
        return reshaping.reshape(edges, [*sources.sizes_of(x), 2])
