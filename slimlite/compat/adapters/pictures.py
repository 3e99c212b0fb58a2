"""Reading and writing files and pictures inside the graph: `py_func` around Pillow."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from slimlite.compat.adapters import files
from slimlite.errors import InvalidArgumentError, UnimplementedError, import_extra
from slimlite.graph import DTypeLike, Operation, Tensor, TensorLike, as_dtype, dtypes
from slimlite.ops import convert_to_tensor, py_func

__all__ = [
    "decode_bmp",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "encode_jpeg",
    "encode_png",
    "read_file",
    "write_file",
]

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def _pillow() -> Any:
    return import_extra("PIL.Image", "report", "Decoding and encoding pictures")


def read_file(filename: TensorLike, name: str | None = None) -> Tensor:
    """A file's bytes, read anew in each run."""

    def read(path: bytes) -> bytes:
        with files.GFile(_scalar(path), "rb") as file:
            return bytes(file.read())

    contents: Tensor = py_func(read, [filename], dtypes.string, name=name or "ReadFile")
    contents.set_shape([])
    return contents


def write_file(filename: TensorLike, contents: TensorLike, name: str | None = None) -> Operation:
    """An op that writes a file, having made its folder."""

    def write(path: bytes, data: bytes) -> None:
        files.makedirs(_scalar(path).rpartition(b"/")[0])
        with files.GFile(_scalar(path), "wb") as file:
            file.write(_scalar(data))

    op: Operation = py_func(write, [filename, contents], [], name=name or "WriteFile")
    return op


def _scalar(value: Any) -> bytes:
    if not isinstance(value, bytes):
        raise InvalidArgumentError(f"Expected one string, not shape {list(np.shape(value))}.")
    return value


def _pixels(contents: bytes, channels: int) -> Any:
    try:
        picture = _pillow().open(io.BytesIO(_scalar(contents)), formats=["JPEG", "PNG", "BMP"])
        if channels == 1:
            picture.draft("L", picture.size)  # A JPEG file's own luminance.
        picture.load()
    except OSError as error:
        raise InvalidArgumentError(f"Expected a whole JPEG, PNG or BMP file: {error}") from None
    if picture.mode.startswith("I"):
        picture = _pillow().fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    colours = 1 if picture.mode in ("1", "L", "LA") else 3
    own = colours + (picture.mode in ("LA", "RGBA") or "transparency" in picture.info)
    return np.atleast_3d(picture.convert(_MODES[channels or own]))


def _decoded(contents: TensorLike, channels: int | None, dtype: DTypeLike, name: str) -> Tensor:
    if channels not in (None, 0, *_MODES):
        raise ValueError(f"channels must be 0, for the file's own, or 1 to 4, not {channels!r}.")
    if as_dtype(dtype) is not dtypes.uint8:
        raise UnimplementedError(f"Pictures are decoded to uint8 only, so dtype cannot be {dtype}.")
    _pillow()
    image: Tensor = py_func(lambda data: _pixels(data, channels or 0), [contents], dtype, name=name)
    image.set_shape([None, None, channels or None])
    return image


def decode_jpeg(
    contents: TensorLike, channels: int = 0, *, dct_method: str = "", name: str | None = None
) -> Tensor:
    """A picture as uint8 `[height, width, channels]`.

    `dct_method` is a hint with no effect: the result is always that of "INTEGER_ACCURATE".
    """
    return _decoded(contents, channels, dtypes.uint8, name or "DecodeJpeg")


def decode_png(
    contents: TensorLike, channels: int = 0, dtype: DTypeLike = "uint8", name: str | None = None
) -> Tensor:
    """A picture as uint8 `[height, width, channels]`."""
    return _decoded(contents, channels, dtype, name or "DecodePng")


def decode_bmp(contents: TensorLike, channels: int = 0, name: str | None = None) -> Tensor:
    """A picture as uint8 `[height, width, channels]`."""
    return _decoded(contents, channels, dtypes.uint8, name or "DecodeBmp")


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: DTypeLike = "uint8",
    name: str | None = None,
) -> Tensor:
    """A JPEG, PNG or BMP picture as uint8 `[height, width, channels]`."""
    return _decoded(contents, channels, dtype, name or "decode_image")


def _encoded(image: TensorLike, name: str, **options: Any) -> Tensor:
    def encode(pixels: Any) -> bytes:
        if pixels.ndim != 3 or pixels.shape[2] not in _MODES:
            raise InvalidArgumentError(f"A picture has 1 to 4 channels, not shape {pixels.shape}.")
        picture = _pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        picture.save(buffer := io.BytesIO(), **options)
        return buffer.getvalue()

    _pillow()
    contents: Tensor = py_func(encode, [convert_to_tensor(image, "uint8")], "string", name=name)
    contents.set_shape([])
    return contents


def encode_jpeg(image: TensorLike, *, quality: int = 95, name: str | None = None) -> Tensor:
    """The bytes of a JPEG file, from uint8 `[height, width, channels]`."""
    return _encoded(image, name or "EncodeJpeg", format="JPEG", quality=quality)


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Tensor:
    """The bytes of a PNG file, from uint8 `[height, width, channels]`."""
    return _encoded(image, name or "EncodePng", format="PNG", compress_level=compression)
