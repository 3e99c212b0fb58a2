"""PNG files, with the channels and the numbers that libpng gives TensorFlow.

Pillow undoes the compression and the filters. Its own reader would drop the low bytes of 16-bit
colour, refuse long metadata, and turn colour to grey by another rule.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from slimlite._types import Array
from slimlite.errors import import_extra

__all__ = ["MOST_PIXELS", "SIGNATURE", "decode", "encode", "without_text"]

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MOST_PIXELS = 2**28

_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 1, _GREY_ALPHA: 2, _RGBA: 4}
_DEPTHS = {_GREY: (1, 2, 4, 8, 16), _PALETTE: (1, 2, 4, 8)}
_GREY_WEIGHTS = np.array([9797, 19234, 3737])  # Out of 2**15.
_MOST_COMPRESSION = 1032  # Of deflate.


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    place = len(SIGNATURE)
    while place + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, place)
        body, place = data[place + 8 : place + 8 + length], place + 12 + length
        if data[place - 4 : place] == _crc(kind, body):
            yield kind, body
        elif kind[:1].isupper():  # The others are not needed for the pixels.
            raise ValueError(f"its {kind.decode('latin-1')!r} chunk is cut short or damaged")
        if kind == b"IEND":
            return


def _crc(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", zlib.crc32(body, zlib.crc32(kind)))


def _file(chunks: list[tuple[bytes, bytes]]) -> bytes:
    parts = (struct.pack(">I", len(body)) + kind + body + _crc(kind, body) for kind, body in chunks)
    return SIGNATURE + b"".join(parts)


def without_text(data: bytes) -> bytes:
    """The same file without its compressed text, of which Pillow refuses more than a megabyte."""
    return _file([each for each in _chunks(data) if each[0] not in (b"zTXt", b"iTXt")])


def _samples(header: bytes, packed: bytes) -> Array:
    """The stored numbers, as `[height, width, channels]`."""
    if len(header) != 13:
        raise ValueError("it has no header")
    width, height, depth, kind, _, _, interlaced = struct.unpack(">IIBBBBB", header)
    if kind not in _CHANNELS or depth not in _DEPTHS.get(kind, (8, 16)):
        raise ValueError(f"there is no colour type {kind} of {depth} bits")
    if not 0 < width * height <= MOST_PIXELS:
        raise ValueError(f"it has {height}x{width} pixels, and the limit is {MOST_PIXELS:,}")
    channels = _CHANNELS[kind]
    if width * height * channels * depth > 8 * _MOST_COMPRESSION * len(packed):
        raise ValueError(f"it is too short for {height}x{width} pixels")
    pillow = import_extra("PIL.Image", "report", "Decoding a picture")

    def unpacked(mode: str, layout: str) -> Array:
        picture = pillow.frombytes(mode, (width, height), packed, "zip", layout, interlaced)
        return np.asarray(picture).reshape(height, width, -1)

    modes = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
    if depth < 8:
        return unpacked("P", f"P;{depth}")
    if depth == 8 or channels < 3:
        mode = modes[channels * depth // 8]
        return unpacked(mode, mode).view(f">u{depth // 8}").astype(f"u{depth // 8}")
    high, low = (unpacked(modes[channels], f"{modes[channels]};16{end}") for end in "BL")
    return np.asarray(high.astype(np.uint16) << 8 | low)


def _grey(colours: Array, gamma: float) -> Array:
    """libpng mixes the channels in linear light, if the file states its gamma."""
    top = np.iinfo(colours.dtype).max
    if abs(gamma - 1) <= 0.05:
        grey = (colours @ _GREY_WEIGHTS + (2**14 if top > 255 else 0)) >> 15
    else:
        levels = np.arange(top + 1) / top
        linear, encoded = (np.int64(top * levels**power + 0.5) for power in (1 / gamma, gamma))
        grey = np.take(encoded, (np.take(linear, colours) @ _GREY_WEIGHTS + 2**14) >> 15)
        grey = np.where(np.ptp(colours, axis=-1), grey, colours[..., 0])
    result: Array = grey.astype(colours.dtype)[..., None]
    return result


def decode(data: bytes, channels: int, wide: bool) -> Array:
    """The pixels, in uint16 if `wide`. Zero `channels` means the file's own.

    Raises:
        ValueError: If the file is damaged.
    """
    chunks = list(_chunks(data))
    found = dict(chunks)
    header, key = found.get(b"IHDR", b""), found.get(b"tRNS")
    samples = _samples(header, b"".join(body for kind, body in chunks if kind == b"IDAT"))
    depth, kind, top = header[8], header[9], np.iinfo(samples.dtype).max
    if kind == _PALETTE:
        palette = np.frombuffer(found.get(b"PLTE", b"").ljust(768, b"\0"), np.uint8, 768)
        alpha = np.frombuffer((key or b"").ljust(256, b"\xff"), np.uint8)[samples]
        colours, own = palette.reshape(256, 3)[samples[..., 0]], 4 if key else 3
    elif kind in (_GREY_ALPHA, _RGBA):
        colours, alpha, own = samples[..., :-1], samples[..., -1:], _CHANNELS[kind]
    else:
        own = _CHANNELS[kind]
        colours = samples * (255 // (2**depth - 1)) if depth < 8 else samples
        alpha = np.full_like(samples[..., :1], top)
        if key and len(key) == 2 * own:
            alpha[...] = top * (samples != np.frombuffer(key, ">u2")).any(-1, keepdims=True)
    channels = channels or own
    if channels < 3 and colours.shape[-1] == 3:
        stated = int.from_bytes(found.get(b"gAMA", b""), "big") or 100_000
        colours = _grey(colours, (45455 if b"sRGB" in found else stated) / 100_000)
    elif channels > 2 and colours.shape[-1] == 1:
        colours = colours.repeat(3, axis=-1)
    pixels = colours if channels % 2 else np.concatenate([colours, alpha], axis=-1)
    if depth == 16:
        return pixels if wide else (pixels >> 8).astype(np.uint8)
    return pixels.astype(np.uint16) * 257 if wide else pixels


def encode(pixels: Array, compression: int) -> bytes:
    """A file of `[height, width, channels]` pixels in uint8 or uint16."""
    height, width, channels = pixels.shape
    kind = (_GREY, _GREY_ALPHA, _RGB, _RGBA)[channels - 1]
    rows = np.ascontiguousarray(pixels, f">u{pixels.itemsize}").reshape(height, -1).view(np.uint8)
    # Filter 2 stores each row's difference from the one above.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, kind, 0, 0, 0)
    packed = zlib.compress(filtered.tobytes(), compression)
    return _file([(b"IHDR", header), (b"IDAT", packed), (b"IEND", b"")])
