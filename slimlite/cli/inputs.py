"""The `--input` file: an image as a camera or an editor saved it, or a `.npy` array."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.cli.sources import Source
from slimlite.data.pictures import read_image
from slimlite.data.preprocessing import SCALINGS, Preprocessing

__all__ = ["add_arguments", "read", "read_image"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--input`, and the options that prepare it."""
    add = parser.add_argument
    add("--input", required=True, metavar="FILE", help="an image, or a .npy array")
    add(
        "--scale",
        choices=list(SCALINGS),
        help="make pixels 0..1 (unit) or -1..1 (signed), leave them (raw), subtract VGG's mean or "
        "standardize as for ImageNet (default: raw for a float array, a bundled net's or a "
        "run's own, or else unit)",
    )
    add("--bgr", action="store_true", help="reverse the channels, for models trained with OpenCV")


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
    own, steps = source.run.preprocessing if source.run else None, []
    channels = options.channels or source.default_channels
    if is_array:
        batch = _read_array(path, options)
    elif own is None:
        float_scale = 1 if options.scale == "raw" else 255
        batch = read_image(path, channels, float_scale=float_scale)[None]
    prepared = is_array and not (batch.dtype == np.uint8 and batch.ndim == 4)
    if own is not None and not prepared:
        cut = Preprocessing(options.size or own.size, channels, "raw", own.crop)
        batch = cut(*batch) if is_array else cut(path)
        steps.append("cropped and resized as in the run")
    batch = batch.astype(np.float32)

    if options.size and batch.ndim != 4:
        raise ValueError(f"--size needs images, but {path} has shape {list(batch.shape)}.")
    size = options.size or (None if prepared else source.default_size)
    if size and batch.ndim == 4 and batch.shape[1:3] != size:
        steps.append(f"resized from {batch.shape[1]}x{batch.shape[2]}")
        batch = _resized(batch, size)
    scaling = options.scale or ("raw" if prepared else source.scaling)
    mean, deviation = (np.array(each, np.float32) for each in SCALINGS[scaling])
    if (mean.size > 1 or options.bgr) and batch.shape[-1] != 3:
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
