"""The `--input` file: an image as a camera or an editor saved it, or a `.npy` array."""

from __future__ import annotations

import argparse
import io
from pathlib import Path
from typing import Any

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.cli.sources import Source
from slimlite.errors import import_extra

__all__ = ["add_arguments", "read", "read_image"]

# The mean and the deviation that each scaling takes from pixels between 0 and 255.
_SCALINGS: dict[str, tuple[Any, Any]] = {
    "unit": (0.0, 255.0),
    "signed": (127.5, 127.5),
    "raw": (0.0, 1.0),
    "vgg": ((123.68, 116.78, 103.94), 1.0),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
_GREY_WEIGHTS = (0.299, 0.587, 0.114)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--input`, and the options that prepare it."""
    add = parser.add_argument
    add("--input", required=True, metavar="FILE", help="an image, or a .npy array")
    add(
        "--scale",
        choices=list(_SCALINGS),
        help="make pixels 0..1 (unit) or -1..1 (signed), leave them (raw), subtract VGG's mean or "
        "standardize as for ImageNet (default: raw for a float array, a bundled net's own, "
        "or else unit)",
    )
    add("--bgr", action="store_true", help="reverse the channels, for models trained with OpenCV")


def _upright_srgb(image: Any) -> Any:
    """An image turned as its EXIF says, and in sRGB if it has a colour profile of its own."""
    from PIL import ImageOps

    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if profile and image.mode in ("RGB", "RGBA", "CMYK"):
        from PIL import ImageCms

        try:
            mode = "RGBA" if image.mode == "RGBA" else "RGB"
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
        except (ImageCms.PyCMSError, ImportError):
            pass  # Viewers ignore a damaged profile too.
    return image


def _pixels(image: Any) -> Array:
    """RGBA values from 0 to 255."""
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips at 255.
        grey = np.asarray(image, np.float32)
        alpha = np.where(grey == image.info.get("transparency", np.nan), 0, 255)
        top = float(grey.max())
        if image.mode == "F":
            grey = grey * 255 if top <= 1 else grey
        else:
            grey = grey * (255 / (65535 if top <= 65535 else 2**31 - 1))
        return np.stack([grey, grey, grey, alpha], axis=-1, dtype=np.float32)
    image = image.convert("RGB") if image.mode == "LAB" else image
    return np.asarray(image.convert("RGBA"), np.float32)


def read_image(path: Path, channels: int = 3) -> Array:
    """An image as `[height, width, channels]`, upright, with values from 0 to 255.

    One channel is grey and four are RGBA. Otherwise what is transparent becomes white.
    """
    if channels not in (1, 3, 4):
        raise ValueError(f"An image gives 1, 3 or 4 channels, not {channels}. Use a .npy array.")
    pillow = import_extra("PIL.Image", "report", "Reading an image")
    try:
        with pillow.open(path) as image:
            rgba = _pixels(_upright_srgb(image))
    except pillow.UnidentifiedImageError:
        raise ValueError(
            f"{path} is neither a .npy array nor an image of a known kind. Save it as PNG or JPEG."
        ) from None
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        raise ValueError(f"Cannot read the image {path}: {error}") from None
    if channels == 4:
        return rgba
    alpha = rgba[..., 3:] / 255
    rgb: Array = rgba[..., :3] * alpha + 255 * (1 - alpha)
    return rgb if channels == 3 else (rgb @ np.array(_GREY_WEIGHTS, np.float32))[..., None]


def _read_array(path: Path, options: argparse.Namespace) -> Array:
    """A `.npy` file as a batch, with its channels last."""
    try:
        array: Array = np.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"Cannot read the array {path}: {error}") from None
    if array.dtype.kind not in "biuf" or not array.size or not array.ndim:
        raise ValueError(f"{path} holds {array.dtype}{list(array.shape)}; a model needs numbers.")
    first = options.layout == "NCHW"
    if array.ndim == 2 and (options.size or options.channels):  # A grey image, not rows.
        return np.repeat(array[None, :, :, None], options.channels or 1, axis=-1)
    one_image = array.ndim == 3 and array.shape[0 if first else -1] in (1, 3, 4, options.channels)
    array = array[None] if one_image or array.ndim == 1 else array
    array = np.moveaxis(array, 1, -1) if first else array
    if options.channels not in (None, array.shape[-1]):
        raise ValueError(f"{path} has {array.shape[-1]} channels, not {options.channels}.")
    return array


def _resized(batch: Array, size: tuple[int, ...]) -> Array:
    """Images at another size. Averaging when they shrink keeps a large photograph smooth."""
    from slimlite.kernels.plain import resize

    if batch.shape[1:3] == size:
        return batch
    shrinks = batch.shape[1] >= size[0] and batch.shape[2] >= size[1]
    sampling = resize.Sampling("area" if shrinks else "bilinear", False, not shrinks)
    return resize.resize(batch, size, sampling)


def read(options: argparse.Namespace, source: Source) -> tuple[Array, str]:
    """The batch that the options describe, and a sentence that says how it was made."""
    path = Path(local_path(options.input)).expanduser()
    with open(path, "rb") as file:
        is_array = file.read(6) == b"\x93NUMPY"
    if is_array:
        batch = _read_array(path, options)
    else:
        batch = read_image(path, options.channels or 3)[None]
    prepared = is_array and not (batch.dtype == np.uint8 and batch.ndim == 4)
    batch = batch.astype(np.float32)

    steps = []
    if options.size and batch.ndim != 4:
        raise ValueError(f"--size needs images, but {path} has shape {list(batch.shape)}.")
    size = options.size or (None if prepared else source.default_size)
    if size and batch.ndim == 4 and batch.shape[1:3] != size:
        steps.append(f"resized from {batch.shape[1]}x{batch.shape[2]}")
        batch = _resized(batch, size)
    scaling = options.scale or ("raw" if prepared else source.scaling)
    mean, deviation = (np.array(each, np.float32) for each in _SCALINGS[scaling])
    if (mean.ndim or options.bgr) and batch.shape[-1] != 3:
        option = "--bgr" if options.bgr else f"--scale {scaling}"
        raise ValueError(f"{option} needs 3 channels, and the input has {batch.shape[-1]}.")
    batch = (batch - mean) / deviation
    if options.bgr:
        batch = batch[..., ::-1]
        steps.append("in BGR order")
    batch = np.moveaxis(batch, -1, 1) if options.layout == "NCHW" else batch
    steps.append(f"from {batch.min():.3g} to {batch.max():.3g} (--scale {scaling})")
    shape = "x".join(map(str, batch.shape))
    return batch, f"The input is {path.name}: {shape}, {', '.join(steps)}."
