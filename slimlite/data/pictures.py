"""Reading a picture as a camera or an editor saved it."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from slimlite._paths import PathLike, local_path
from slimlite._types import Array
from slimlite.errors import import_extra
from slimlite.ops.vision import png

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = ["as_channels", "pixels", "read_image"]

_GREY_WEIGHTS = (0.299, 0.587, 0.114)
_BITS_PER_SAMPLE = 258  # A TIFF tag.


def read_image(
    path: PathLike,
    channels: int = 3,
    resize: Callable[[Image], Image] | None = None,
    least: int | None = None,
    float_scale: float = 255,
) -> Array:
    """An image as `[height, width, channels]`, upright, with values from 0 to 255.

    Args:
        path: A file of any kind that Pillow reads.
        channels: One is grey and four are RGBA. Otherwise what is transparent becomes white.
        resize: What to do to the upright image before it becomes an array.
        least: Lets a JPEG shrink while it is decoded, to sides no shorter than this.
        float_scale: What a file of floats is multiplied by. In such a file, white is 1.

    Raises:
        ValueError: If the file cannot be read as an image.
    """
    if channels not in (1, 3, 4):
        raise ValueError(f"An image gives 1, 3 or 4 channels, not {channels}. Use a .npy array.")
    pillow, path = import_extra("PIL.Image", "report", "Reading an image"), local_path(path)
    try:
        with open(path, "rb") as file, pillow.open(_without_text(file)) as image:
            if least:
                image.draft(None, (least, least))
            return as_channels(pixels(_upright_srgb(image), resize, float_scale), channels)
    except pillow.UnidentifiedImageError:
        raise ValueError(
            f"{path} is not an image of a known kind. Save it as PNG or JPEG."
        ) from None
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"Cannot read the image {path}: {cause}") from None


def _without_text(file: io.BufferedReader) -> BinaryIO:
    is_png = file.peek().startswith(png.SIGNATURE)
    return io.BytesIO(png.without_text(file.read())) if is_png else file


def _upright_srgb(image: Image) -> Image:
    """An image turned as its EXIF says, and in sRGB if it has a colour profile of its own."""
    from PIL import ImageOps

    profile = image.info.get("icc_profile")
    ImageOps.exif_transpose(image, in_place=True)
    if profile and image.mode in ("RGB", "RGBA", "CMYK"):
        from PIL import ImageCms

        try:
            mode = "RGBA" if image.mode == "RGBA" else "RGB"
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
            return converted or image
        except (ImageCms.PyCMSError, ImportError):
            pass  # Viewers ignore a damaged profile too.
    return image


def pixels(
    image: Image, resize: Callable[[Image], Image] | None = None, float_scale: float = 255
) -> Array:
    """An image's RGB or RGBA values, from 0 to 255."""
    from PIL.Image import fromarray

    def values(image: Image) -> Array:
        return np.asarray(resize(image) if resize else image, np.float32)

    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips at 255.
        grey = np.asarray(image, np.float32)
        alpha = np.float32(255) * (grey != image.info.get("transparency", np.nan))
        bits = getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE, [16])[0]
        white = (
            2 ** (bits - (image.mode == "I" and image.format == "TIFF")) - 1
        )  # Those are signed.
        grey = values(fromarray(grey * (float_scale if image.mode == "F" else 255 / white)))
        return np.stack([grey, grey, grey, values(fromarray(alpha))], axis=-1)
    clear = image.mode in ("RGBA", "LA", "PA", "P") or "transparency" in image.info
    mode = "RGBA" if clear else "RGB"
    return values(image if image.mode == mode else image.convert(mode))


def as_channels(values: Array, channels: int) -> Array:
    """RGB or RGBA values as grey, RGB or RGBA ones."""
    rgb, alpha = values[..., :3], values[..., 3:]
    if channels == 4:
        return values if alpha.size else np.dstack([rgb, np.full_like(rgb[..., 0], 255)])
    if alpha.size:
        rgb = rgb * (alpha / 255) + (255 - alpha)
    return rgb if channels == 3 else (rgb @ np.array(_GREY_WEIGHTS, np.float32))[..., None]
