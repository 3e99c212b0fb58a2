"""Colour spaces, and adjustments of brightness, contrast, hue and saturation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from slimlite.graph import DTypeLike, Tensor, TensorLike, as_dtype, dtypes, graph_of, name_scope
from slimlite.graph.sizes import compatible
from slimlite.ops.arithmetic import elementwise, reductions, special, statistics
from slimlite.ops.arrays import joining, reshaping
from slimlite.ops.arrays.selection import where_v2
from slimlite.ops.base import constant, constant_value, convert_to_tensor, declare
from slimlite.ops.core import sources
from slimlite.ops.stateful.random import random_uniform

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_saturation",
    "convert_image_dtype",
    "grayscale_to_rgb",
    "hsv_to_rgb",
    "per_image_standardization",
    "random_brightness",
    "random_contrast",
    "random_hue",
    "random_saturation",
    "rgb_to_grayscale",
    "rgb_to_hsv",
    "rgb_to_yiq",
    "rgb_to_yuv",
    "yiq_to_rgb",
    "yuv_to_rgb",
]

_GRAY = [0.2989, 0.5870, 0.1140]
# Each row gives one channel of the result.
_RGB_TO_YUV = [
    [0.299, 0.587, 0.114],
    [-0.14714119, -0.28886916, 0.43601035],
    [0.61497538, -0.51496512, -0.10001026],
]
_RGB_TO_YIQ = [
    [0.299, 0.587, 0.114],
    [0.59590059, -0.27455667, -0.32134392],
    [0.21153661, -0.52273617, 0.31119955],
]


def convert_image_dtype(
    image: TensorLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Cast and rescale: floats span `[0, 1]`, and integers go up to their type's highest value.

    With `saturate`, values that the new type cannot hold are clipped instead of overflowing.
    """
    x, dtype = convert_to_tensor(image), as_dtype(dtype)
    if dtype is x.dtype:
        return sources.identity(x, name=name)
    cast = special.saturate_cast if saturate else sources.cast
    with name_scope(name, "convert_image", [x]) as scope:
        if x.dtype.is_integer and dtype.is_integer:
            old, new = x.dtype.max + 1, dtype.max + 1
            if old > new:
                return cast(x // (old // new), dtype, scope)
            return elementwise.multiply(cast(x, dtype), new // old, name=scope)
        if x.dtype.is_integer:
            return elementwise.multiply(sources.cast(x, dtype), 1 / x.dtype.max, name=scope)
        if dtype.is_integer:
            return cast(x * (dtype.max + 0.5), dtype, scope)
        return sources.cast(x, dtype, scope)


def _in_floats(
    change: Callable[[Tensor], Tensor], image: TensorLike, name: str, saturate: bool = True
) -> Tensor:
    """Apply a change to an image's values as floats, and return it in its own type."""
    with name_scope(name, values=[image]):
        x = convert_to_tensor(image)
        floats = x if x.dtype.is_floating else convert_image_dtype(x, "float32")
        return convert_image_dtype(change(floats), x.dtype, saturate)


def _amount(value: TensorLike, like: Tensor, what: str) -> Tensor:
    return sources.cast(sources.of_rank(value, 0, what), like.dtype)


def _with_channels(images: TensorLike, channels: int) -> Tensor:
    x = convert_to_tensor(images)
    if x.sizes is not None and not compatible(x.sizes[-1:], (channels,)):
        raise ValueError(
            f"The last axis of {x.name} must have size {channels}, not shape {x.shape}."
        )
    known = x.sizes is None or x.sizes[-1] is not None
    return x if known else sources.ensure_shape(x, [*x.shape[:-1], channels])


def _mixed(images: TensorLike, rows: Any, name: str | None = None) -> Tensor:
    """Each pixel's three channels, multiplied by a matrix."""
    with name_scope(name, "Tensordot", [images]) as scope:
        x = _with_channels(images, 3)
        weights = constant(np.transpose(rows), x.dtype)
        sizes = joining.concat([sources.shape(x)[:-1], [len(rows)]], 0)
        return reshaping.reshape(reshaping.reshape(x, [-1, 3]) @ weights, sizes, name=scope)


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    """The luminance, in one channel."""
    with name_scope(name, "rgb_to_grayscale", [images]) as scope:
        x = convert_to_tensor(images)
        floats = x if x.dtype is dtypes.float64 else convert_image_dtype(x, "float32")
        return convert_image_dtype(_mixed(floats, [_GRAY]), x.dtype, name=scope)


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Repeat the one channel three times."""
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        return joining.concat([_with_channels(images, 1)] * 3, -1, name=scope)


def rgb_to_yuv(images: TensorLike) -> Tensor:
    """Luma and two chroma channels, as in PAL, from floats in `[0, 1]`."""
    return _mixed(images, _RGB_TO_YUV)


def yuv_to_rgb(images: TensorLike) -> Tensor:
    """The reverse of `rgb_to_yuv`."""
    return _mixed(images, np.linalg.inv(_RGB_TO_YUV))


def rgb_to_yiq(images: TensorLike) -> Tensor:
    """Luma and two chroma channels, as in NTSC, from floats in `[0, 1]`."""
    return _mixed(images, _RGB_TO_YIQ)


def yiq_to_rgb(images: TensorLike) -> Tensor:
    """The reverse of `rgb_to_yiq`."""
    return _mixed(images, np.linalg.inv(_RGB_TO_YIQ))


def _hue_chroma_value(images: TensorLike) -> tuple[Tensor, Tensor, Tensor]:
    x = _with_channels(images, 3)
    red, green, blue = joining.split(x, 3, -1)
    value = reductions.reduce_max(x, -1, True)
    chroma = value - reductions.reduce_min(x, -1, True)
    others = where_v2(
        elementwise.equal(green, value), blue - red + 2 * chroma, red - green + 4 * chroma
    )
    sixths = where_v2(elementwise.equal(red, value), green - blue, others)
    hue = special.div_no_nan(sixths, 6 * chroma)
    return where_v2(hue < 0, hue + 1, hue), chroma, value


def _rgb(hue: Tensor, chroma: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    ramps = abs(hue * 6 - [3, 2, 4]) * [1, -1, -1] + [-1, 2, 2]
    return elementwise.add(value, chroma * (elementwise.clip_by_value(ramps, 0, 1) - 1), name=name)


def _saturation(chroma: Tensor, value: Tensor) -> Tensor:
    return special.div_no_nan(chroma, elementwise.maximum(value, 0))


@declare("RGBToHSV(images: T; T=float32) -> output: T")
def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each in `[0, 1]` for floats in that range."""
    with name_scope(name, "RGBToHSV", [images]) as scope:
        hue, chroma, value = _hue_chroma_value(images)
        return joining.concat([hue, _saturation(chroma, value), value], -1, name=scope)


@declare("HSVToRGB(images: T; T=float32) -> output: T")
def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """The reverse of `rgb_to_hsv`."""
    with name_scope(name, "HSVToRGB", [images]) as scope:
        hue, saturation, value = joining.split(_with_channels(images, 3), 3, -1)
        return _rgb(hue, saturation * value, value, scope)


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    """Add `delta`, on the scale where white is 1."""
    return _in_floats(lambda x: x + sources.cast(delta, x.dtype), image, "adjust_brightness")


@declare("AdjustContrastv2(images: T, contrast_factor: float32; T=float32) -> output: T")
def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    """Scale each channel's distance from its mean."""

    def change(x: Tensor) -> Tensor:
        mean = reductions.reduce_mean(x, [-3, -2], True)
        return (x - mean) * _amount(contrast_factor, x, "contrast_factor") + mean

    return _in_floats(change, images, "adjust_contrast")


def adjust_gamma(image: TensorLike, gamma: TensorLike = 1, gain: TensorLike = 1) -> Tensor:
    """`gain * image**gamma`, on the scale where white is 1."""
    known = constant_value(gamma)
    if known is not None and (known < 0).any():
        raise ValueError(f"gamma cannot be negative, but is {known}.")
    return _in_floats(lambda x: x**gamma * gain, image, "adjust_gamma")


@declare("AdjustHue(images: T, delta: float32; T=float32) -> output: T")
def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Tensor:
    """Turn the hue of an RGB image by `delta` full turns."""

    def change(x: Tensor) -> Tensor:
        hue, chroma, value = _hue_chroma_value(x)
        return _rgb((hue + _amount(delta, x, "delta")) % 1, chroma, value)

    return _in_floats(change, image, name or "adjust_hue")


@declare("AdjustSaturation(images: T, scale: float32; T=float32) -> output: T")
def adjust_saturation(
    image: TensorLike, saturation_factor: TensorLike, name: str | None = None
) -> Tensor:
    """Scale the saturation of an RGB image, up to at most 1."""

    def change(x: Tensor) -> Tensor:
        hue, chroma, value = _hue_chroma_value(x)
        scaled = _saturation(chroma, value) * _amount(saturation_factor, x, "saturation_factor")
        return _rgb(hue, elementwise.clip_by_value(scaled, 0, 1) * value, value)

    return _in_floats(change, image, name or "adjust_saturation")


def _factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError(f"Need 0 <= lower < upper, but they are {lower} and {upper}.")
    return random_uniform([], lower, upper, seed=seed)


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by one random amount within `max_delta` of zero."""
    if max_delta < 0:
        raise ValueError(f"max_delta cannot be negative, but is {max_delta}.")
    with graph_of([image]).as_default():
        return adjust_brightness(image, random_uniform([], -max_delta, max_delta, seed=seed))


def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by one random amount within `max_delta` of zero."""
    if not 0 <= max_delta <= 0.5:
        raise ValueError(f"max_delta must be within [0, 0.5], not {max_delta}.")
    with graph_of([image]).as_default():
        return adjust_hue(image, random_uniform([], -max_delta, max_delta, seed=seed))


def random_contrast(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    """`adjust_contrast` by one random factor in `[lower, upper)`."""
    with graph_of([image]).as_default():
        return adjust_contrast(image, _factor(lower, upper, seed))


def random_saturation(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    """`adjust_saturation` by one random factor in `[lower, upper)`."""
    with graph_of([image]).as_default():
        return adjust_saturation(image, _factor(lower, upper, seed))


def per_image_standardization(image: TensorLike) -> Tensor:
    """Give each image a mean of 0 and a variance of 1. Cast integers first: the dtype stays."""

    def change(x: Tensor) -> Tensor:
        axes = [-3, -2, -1]
        pixels = sources.cast(reductions.reduce_prod(sources.shape(x)[-3:]), x.dtype)
        variance = statistics.reduce_variance(x, axes, True)
        spread = elementwise.sqrt(elementwise.maximum(variance, 1 / pixels))
        return (x - reductions.reduce_mean(x, axes, True)) / spread

    return _in_floats(change, image, "per_image_standardization")
