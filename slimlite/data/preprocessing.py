"""Turning a picture into what a net takes, with random changes while it is trained."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from slimlite._paths import PathLike
from slimlite._types import Array
from slimlite.data.pictures import as_channels, pixels, read_image
from slimlite.errors import import_extra, suggest

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = ["AUGMENTATIONS", "SCALINGS", "Preprocessing", "augmentations"]

SCALINGS: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {
    "unit": ((0.0,), (255.0,)),
    "signed": ((127.5,), (127.5,)),
    "raw": ((0.0,), (1.0,)),
    "vgg": ((123.68, 116.78, 103.94), (1.0,)),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
"""The mean and the deviation that each scaling takes from pixels between 0 and 255."""

AUGMENTATIONS = ("crop", "flip", "color")

_LARGEST_SIDE = 8192
_SMALLEST_CROP = 0.8  # Of each side.
_COLOR_RANGE = 0.2


def augmentations(names: str | Collection[str] | None) -> tuple[str, ...]:
    """The augmentations that a list, or a text such as "crop,flip" or "none", names."""
    given = names.replace(",", " ").split() if isinstance(names, str) else list(names or ())
    for name in given:
        if name not in AUGMENTATIONS and given != ["none"]:
            remedy = suggest(name, AUGMENTATIONS) or f" There are {', '.join(AUGMENTATIONS)}."
            raise ValueError(f"There is no augmentation named {name!r}.{remedy}")
    return tuple(name for name in AUGMENTATIONS if name in given)


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How pictures become a net's input. Call it with paths, Pillow images or uint8 arrays.

    >>> Preprocessing((4, 6), scaling="signed")(np.zeros((30, 40, 3), "uint8")).shape
    (1, 4, 6, 3)

    The middle of each picture is cut out in the input's proportions, and resized with an
    antialiased bicubic filter.

    Attributes:
        size: The input's height and width.
        channels: 1 for grey, 3 for RGB or 4 for RGBA.
        scaling: "unit" (0 to 1), "signed" (-1 to 1), "raw", "vgg" or "imagenet".
        crop: How much of the picture's side the middle takes.
    """

    size: tuple[int, int]
    channels: int = 3
    scaling: str = "unit"
    crop: float = 1.0

    def __post_init__(self) -> None:
        sides = np.ravel(self.size).tolist()
        if len(sides) not in (1, 2) or not all(
            type(n) is int and 0 < n <= _LARGEST_SIDE for n in sides
        ):
            raise ValueError(
                f"size must be a height and a width from 1 to {_LARGEST_SIDE}, not {self.size!r}."
            )
        object.__setattr__(self, "size", (sides[0], sides[-1]))
        if self.channels not in (1, 3, 4):
            raise ValueError(f"A picture gives 1, 3 or 4 channels, not {self.channels!r}.")
        if self.scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {', '.join(SCALINGS)}, not {self.scaling!r}.")
        if len(SCALINGS[self.scaling][0]) not in (1, self.channels):
            raise ValueError(f"The scaling {self.scaling!r} needs 3 channels, not {self.channels}.")
        if not 0 < self.crop <= 1:
            raise ValueError(f"crop must be above 0 and at most 1, not {self.crop!r}.")

    def __call__(self, *pictures: PathLike | Image | Array) -> Array:
        """A float32 batch, `[pictures, height, width, channels]`."""
        batch = np.empty((len(pictures), *self.size, self.channels), np.float32)
        for place, picture in enumerate(pictures):
            batch[place] = self.one(picture)
        return batch

    def one(
        self,
        picture: PathLike | Image | Array,
        augment: Collection[str] = (),
        seed: Sequence[int] = (),
    ) -> Array:
        """One picture as `[height, width, channels]`, changed as `augment` and `seed` say."""
        zoom, down, across, mirror, brightness, contrast = np.random.default_rng(seed).random(6)
        if "crop" in augment:
            share = _SMALLEST_CROP + (1 - _SMALLEST_CROP) * zoom
        else:
            share, down, across = self.crop, 0.5, 0.5
        values = self._window(picture, share, down, across)
        if "flip" in augment and mirror < 0.5:
            values = values[:, ::-1]
        if "color" in augment:
            colors, gains = (
                values[..., :3],
                1 + _COLOR_RANGE * (2 * np.r_[brightness, contrast] - 1),
            )
            colors[...] = gains[0] * (colors.mean() + gains[1] * (colors - colors.mean()))
        mean, deviation = (np.array(each, np.float32) for each in SCALINGS[self.scaling])
        scaled: Array = (np.clip(values, 0, 255) - mean) / deviation
        return scaled

    def _window(
        self, picture: PathLike | Image | Array, share: float, down: float, across: float
    ) -> Array:
        """Part of a picture at the input's size. `down` and `across`, from 0 to 1, place it."""
        pillow = import_extra("PIL.Image", "report", "Preparing a picture")
        height, width = self.size

        def resize(image: Image) -> Image:
            scale = share * min(image.height / height, image.width / width)
            rows, columns = min(height * scale, image.height), min(width * scale, image.width)
            top, left = (image.height - rows) * down, (image.width - columns) * across
            box = left, top, min(left + columns, image.width), min(top + rows, image.height)
            return image.resize((width, height), pillow.Resampling.BICUBIC, box)

        if isinstance(picture, str | bytes | os.PathLike):
            # Twice the size that is needed leaves the antialiasing to the filter.
            return read_image(picture, self.channels, resize, math.ceil(2 * max(self.size) / share))
        if not isinstance(picture, pillow.Image):
            array = np.asarray(picture)
            array = array[..., 0] if array.shape[2:] == (1,) else array
            if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
                raise TypeError(
                    "A picture is a path, a Pillow image or a uint8 array of [height, width, "
                    f"channels], not {array.dtype}{list(array.shape)}. Pass each one separately."
                )
            picture = pillow.fromarray(array)
        return as_channels(pixels(picture, resize), self.channels)
