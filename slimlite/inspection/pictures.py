"""Drawing arrays for the report: feature maps, strips of units and histograms."""

from __future__ import annotations

import base64
import io
import math
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.errors import import_extra

__all__ = [
    "Histogram",
    "heat",
    "histogram",
    "overlay",
    "photograph",
    "pillow",
    "planes",
    "strongest",
]

_BINS = 40
_MOST_SAMPLES = 1 << 18
_SHADES = 32  # For each sign.

# Zero is near black in every picture; positive values glow warm and negative ones cold.
_STOPS = {
    -1.0: (205, 245, 255),
    -0.6: (60, 165, 230),
    -0.25: (28, 72, 150),
    0.0: (13, 14, 28),
    0.2: (78, 24, 100),
    0.45: (186, 52, 96),
    0.72: (250, 140, 58),
    1.0: (255, 246, 190),
}
_NOT_FINITE = (60, 255, 120)


def pillow() -> Any:
    """`PIL.Image`, or an ImportError that gives the install command."""
    return import_extra("PIL.Image", "report", "Drawing a report")


def _palette() -> bytes:
    places = np.linspace(-1, 1, 2 * _SHADES + 1)
    colours = [np.interp(places, list(_STOPS), each) for each in zip(*_STOPS.values())]
    return np.stack(colours, axis=1).round().astype(np.uint8).tobytes() + bytes(_NOT_FINITE)


_PALETTE = _palette()


def _address(image: Any, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def planes(array: Array, channel_axis: int) -> Array | None:
    """The first example as `[channels, height, width]`, or None if it is no more than a vector.

    A volume gives its middle slice, and a sequence one map of its channels against time.
    """
    if array.ndim < 3:
        return None
    example: Array = np.moveaxis(array, channel_axis, 1)[0]
    while example.ndim > 3:
        example = example[:, example.shape[1] // 2]
    if example[0].size == 1:
        return None
    return example if example.ndim == 3 else example[None]


def strongest(maps: Array, most: int) -> list[int]:
    """All the channels if they are few, or else those that vary most. Broken ones come first."""
    if len(maps) <= most:
        return list(range(len(maps)))
    with np.errstate(all="ignore"):
        spread = np.nan_to_num(maps.std(axis=(1, 2), dtype=np.float64), nan=np.inf)
    return [int(channel) for channel in np.argsort(-spread, kind="stable")[:most]]


def _shrunk(plane: Array, height: int, width: int) -> Array:
    """A plane averaged down to at most this size. A value that is not finite spoils its cell."""
    for axis, most in enumerate((height, width)):
        if (length := plane.shape[axis]) > most:
            starts = np.arange(most) * length // most
            counts = np.expand_dims(np.diff(starts, append=length), 1 - axis)
            plane = np.add.reduceat(plane, starts, axis) / counts
    return plane


def heat(plane: Array, pixels: int) -> str:
    """The data address of a 2-D array in false colour, with about this many pixels at most."""
    scale = math.sqrt(pixels / plane.size)
    height, width = (min(max(1, round(size * scale)), pixels) for size in plane.shape)
    with np.errstate(all="ignore"):
        plane = _shrunk(plane.astype(np.float64), height, width)
        finite = np.isfinite(plane)
        reach = np.abs(plane[finite]).max(initial=0) or 1
        shades = np.where(finite, np.rint(plane / reach * _SHADES) + _SHADES, 2 * _SHADES + 1)
    image = pillow().frombytes("P", shades.shape[::-1], shades.astype(np.uint8).tobytes())
    image.putpalette(_PALETTE)
    return _address(image, "png")


def photograph(maps: Array, side: int) -> str:
    """The data address of one or three planes as a picture, stretched to their range."""
    values = np.nan_to_num(np.moveaxis(maps, 0, -1).astype(np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    levels = np.rint((values - low) / ((high - low) or 1) * 255).astype(np.uint8)
    image = pillow().fromarray(levels[..., 0] if len(maps) == 1 else levels)
    image.thumbnail((side, side))
    return _address(image, "jpeg", quality=88)


def overlay(maps: Array | None, plane: Array, side: int) -> str:
    """The data address of a map in false colour, stretched over a picture's planes in grey."""
    maps = np.zeros((1, *plane.shape)) if maps is None else maps
    grey = np.nan_to_num(maps.mean(0, dtype=np.float32), posinf=0, neginf=0)
    scale = side / max(grey.shape)
    size = [max(round(length * scale), 1) for length in grey.shape[::-1]]
    plane = np.nan_to_num(plane.astype(np.float32), posinf=0, neginf=0)
    grey, plane = (np.asarray(pillow().fromarray(x).resize(size, 2)) for x in (grey, plane))
    # In a map of single pixels, a few outliers would leave the rest dark.
    reach = np.quantile(np.abs(plane), 0.995) or np.abs(plane).max() or 1
    shades = np.rint(np.clip(plane / reach, -1, 1) * _SHADES).astype(int) + _SHADES
    colours = np.frombuffer(_PALETTE, np.uint8).reshape(-1, 3)[shades]
    grey = (grey - grey.min()) / (np.ptp(grey) or 1) * 255
    return _address(pillow().fromarray(np.uint8(0.6 * colours + 0.4 * grey[..., None])), "jpeg")


class Histogram(NamedTuple):
    """SVG paths in a box 100 wide and 30 high: the bars below zero, and the others."""

    negative: str
    positive: str


def histogram(array: Array, low: float, high: float) -> Histogram:
    """The finite values from `low` to `high`. Heights are logarithmic, so that tails show."""
    values = array.ravel()
    if values.size > _MOST_SAMPLES:  # A regular stride would see only some of the channels.
        values = values[np.random.default_rng(0).integers(values.size, size=_MOST_SAMPLES)]
    values = values[np.isfinite(values)].astype(np.float64)
    span = high / 2 - low / 2  # Halves, which cannot overflow.
    places = (values / 2 - low / 2) / span if span else np.full(values.shape, 0.5)
    bins = np.clip((places * _BINS).astype(int), 0, _BINS - 1)
    heights = np.log1p(np.bincount(bins, minlength=_BINS))
    paths, width = ["", ""], 100 / _BINS
    for place in np.flatnonzero(heights):
        height = 30 * heights[place] / heights.max()
        positive = low / 2 + span * ((int(place) + 0.5) / _BINS) >= 0
        paths[bool(positive)] += f"M{place * width:g} 30v-{height:.1f}h{width * 0.84:g}V30z"
    return Histogram(*paths)
