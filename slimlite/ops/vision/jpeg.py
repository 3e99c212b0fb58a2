"""The quick way to decode ordinary JPEG files: simplejpeg, which writes straight into an array."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any

from slimlite._types import Array

__all__ = ["decode"]

_MOST_PIXELS = 2**26  # Pillow warns of larger ones, and then refuses them.


@functools.cache
def _library() -> Any:
    with contextlib.suppress(ImportError):
        return importlib.import_module("simplejpeg")


def decode(data: bytes, channels: int) -> Array | None:
    """The pixels that Pillow would give, without its copies, which hold the GIL.

    None for a file that is unusual or damaged, and if simplejpeg is not installed.
    """
    if channels in (0, 1, 3) and data.startswith(b"\xff\xd8\xff") and (library := _library()):
        with contextlib.suppress(ValueError, KeyError):
            height, width, space, _ = library.decode_jpeg_header(data)
            if space in ("YCbCr", "Gray") and height * width <= _MOST_PIXELS:
                gray = channels == 1 or (not channels and space == "Gray")
                pixels: Array = library.decode_jpeg(data, "GRAY" if gray else "RGB")
                return pixels
    return None
