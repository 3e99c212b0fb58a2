"""The quick way to decode ordinary JPEG files: simplejpeg, which writes straight into an array."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array

__all__ = ["decode", "decode_top", "sizes_if_partial"]

_MOST_PIXELS = 2**26  # Pillow warns of larger ones, and then refuses them.
_BASELINE_FRAME, _START_OF_SCAN = 0xC0, 0xDA
_RESTART_INTERVAL = 0xDD
_ONLY_THE_REST_IS_UNREAD = "extraneous bytes before marker 0xd9"
_ROWS_OF_CONTEXT = 4  # A row's colours are interpolated from the rows below it too.


@functools.cache
def _library() -> Any:
    with contextlib.suppress(ImportError):
        return importlib.import_module("simplejpeg")


def _sizes(data: bytes, channels: int) -> tuple[int, int, int] | None:
    """The shape of the pixels, if the file is an ordinary one and simplejpeg is installed."""
    if channels in (0, 1, 3) and data.startswith(b"\xff\xd8\xff") and (library := _library()):
        with contextlib.suppress(ValueError, KeyError):
            height, width, space, _ = library.decode_jpeg_header(data)
            if space in ("YCbCr", "Gray") and height * width <= _MOST_PIXELS:
                return height, width, channels or (1 if space == "Gray" else 3)
    return None


def decode(data: bytes, channels: int) -> Array | None:
    """The pixels that Pillow would give, without its copies, which hold the GIL.

    None for a file that is unusual or damaged, and if simplejpeg is not installed.
    """
    sizes = _sizes(data, channels)
    return None if sizes is None else _decoded(data, sizes)


def _decoded(data: bytes, sizes: Sequence[int], harmless: str | None = None) -> Array | None:
    """None if libjpeg finds any fault, unless the first is a `harmless` one at the very end."""
    pixels = np.empty(sizes, np.uint8)
    try:
        _library().decode_jpeg(data, "GRAY" if sizes[2] == 1 else "RGB", buffer=pixels)
    except ValueError as error:
        return pixels if harmless and harmless in str(error) else None
    return pixels


def _segments(data: bytes) -> dict[int, int]:
    """Where each kind of segment starts, up to the first scan."""
    at, found = 2, dict[int, int]()
    while _START_OF_SCAN not in found and at + 4 < len(data) and data[at] == 0xFF != data[at + 1]:
        found[data[at + 1]] = at
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return found


def sizes_if_partial(data: bytes, channels: int) -> tuple[int, int, int] | None:
    """The shape of the whole picture, if `decode_top` may be given it: a plain baseline file."""
    starts = _segments(data)
    plain = {_BASELINE_FRAME, _START_OF_SCAN} <= starts.keys() and _RESTART_INTERVAL not in starts
    return _sizes(data, channels) if plain and data.endswith(b"\xff\xd9") else None


def decode_top(data: bytes, sizes: Sequence[int], rows: int) -> Array | None:
    """At least so many of the first rows that `decode` gives, in less time; or else None."""
    at = _segments(data)[_BASELINE_FRAME] + 5
    # Told that the picture is shorter, libjpeg passes over the rest of the scan with a warning.
    height, whole = min(rows + _ROWS_OF_CONTEXT, sizes[0]), memoryview(data)
    shorter = b"".join([whole[:at], height.to_bytes(2, "big"), whole[at + 2 :]])
    return _decoded(shorter, (height, *sizes[1:]), _ONLY_THE_REST_IS_UNREAD)
