"""Reading and writing files and pictures inside the graph: `py_func` around Pillow."""

from __future__ import annotations

import functools
import io
import os
from typing import Any

import numpy as np

from slimlite._paths import local_path
from slimlite.checkpoint.files import explained
from slimlite.errors import InvalidArgumentError, UnimplementedError, import_extra
from slimlite.graph import DTypeLike, Operation, Tensor, TensorLike, as_dtype, dtypes
from slimlite.ops import convert_to_tensor, py_func
from slimlite.ops.array import ensure_shape
from slimlite.ops.image import convert_image_dtype

__all__ = [
    "decode_bmp",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "encode_jpeg",
    "encode_png",
    "is_jpeg",
    "read_file",
    "write_file",
]

_FORMATS = {"": None, "grayscale": 1, "rgb": 3}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def _pillow() -> Any:
    return import_extra("PIL.Image", "report", "Decoding and encoding pictures")


def read_file(filename: TensorLike, name: str | None = None) -> Tensor:
    """A file's bytes, read anew in each run."""

    def read(path: bytes) -> bytes:
        local = local_path(_scalar(path))
        with explained("read", local), open(local, "rb") as file:
            return file.read()

    contents: Tensor = py_func(read, [filename], dtypes.string, name=name or "ReadFile")
    contents.set_shape([])
    return contents


def write_file(filename: TensorLike, contents: TensorLike, name: str | None = None) -> Operation:
    """An op that writes a file, having made its folder."""

    def write(path: bytes, data: bytes) -> None:
        local = local_path(_scalar(path))
        with explained("write", local):
            os.makedirs(os.path.dirname(local) or os.curdir, exist_ok=True)
            with open(local, "wb") as file:
                file.write(_scalar(data))

    op: Operation = py_func(write, [filename, contents], [], name=name or "WriteFile")
    return op


def _scalar(value: Any) -> bytes:
    if not isinstance(value, bytes):
        raise InvalidArgumentError(f"Expected one string, not shape {list(np.shape(value))}.")
    return value


def _only(function: str, **arguments: tuple[object, object]) -> None:
    """Refuse each argument whose given value, the first of its pair, is not the second."""
    for name, (given, supported) in arguments.items():
        if given != supported:
            raise UnimplementedError(f"{function} supports {name}={supported!r}, not {given!r}.")


def _pixels(contents: bytes, channels: int, wide: bool) -> Any:
    try:
        picture = _pillow().open(io.BytesIO(_scalar(contents)), formats=["JPEG", "PNG", "BMP"])
        if channels == 1:
            picture.draft("L", picture.size)  # A JPEG file's own luminance.
        picture.load()
    except OSError as error:
        raise InvalidArgumentError(f"Expected a whole JPEG, PNG or BMP file: {error}") from None
    if picture.mode.startswith("I"):
        if wide and channels in (0, 1, 3):
            return np.atleast_3d(np.asarray(picture, np.uint16)).repeat(channels or 1, axis=2)
        picture = _pillow().fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if wide and contents[1:4] == b"PNG" and contents[24] == 16:
        raise UnimplementedError("Of 16-bit PNG files, only grey ones are decoded to dtype uint16.")
    colours = 1 if picture.mode in ("1", "L", "LA") else 3
    channels = channels or colours + (
        picture.mode in ("LA", "RGBA") or "transparency" in picture.info
    )
    pixels = np.atleast_3d(np.array(picture.convert(_MODES[channels])))
    if channels < 3 and colours == 3:  # By libpng's weights, which round down.
        pixels[..., 0] = np.asarray(picture.convert("RGB")) @ [9797, 19234, 3737] >> 15
    return pixels.astype(np.uint16) * 257 if wide else pixels


def _decoded(contents: TensorLike, channels: int | None, dtype: DTypeLike, name: str) -> Tensor:
    if channels not in (None, 0, *_MODES):
        raise ValueError(f"channels must be 0, for the file's own, or 1 to 4, not {channels!r}.")
    if as_dtype(dtype) not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"dtype must be uint8 or uint16, not {as_dtype(dtype)}.")
    _pillow()
    decode = functools.partial(_pixels, channels=channels or 0, wide=as_dtype(dtype).size == 2)
    image: Tensor = py_func(decode, [contents], dtype, name=name)
    image.set_shape([None, None, channels or None])
    return image


def decode_jpeg(
    contents: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """A picture as uint8 `[height, width, channels]`.

    `dct_method` is a hint with no effect: the result is always that of "INTEGER_ACCURATE". The
    four arguments before it take only their defaults.
    """
    _only(
        "decode_jpeg",
        ratio=(ratio, 1),
        fancy_upscaling=(fancy_upscaling, True),
        try_recover_truncated=(try_recover_truncated, False),
        acceptable_fraction=(acceptable_fraction, 1),
    )
    return _decoded(contents, channels, dtypes.uint8, name or "DecodeJpeg")


def decode_png(
    contents: TensorLike, channels: int = 0, dtype: DTypeLike = "uint8", name: str | None = None
) -> Tensor:
    """A picture as `[height, width, channels]`, in uint8 or uint16."""
    return _decoded(contents, channels, dtype, name or "DecodePng")


def decode_bmp(contents: TensorLike, channels: int = 0, name: str | None = None) -> Tensor:
    """A picture as uint8 `[height, width, channels]`."""
    return _decoded(contents, channels, dtypes.uint8, name or "DecodeBmp")


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: DTypeLike = "uint8",
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """A JPEG, PNG or BMP picture as `[height, width, channels]`, scaled to the range of `dtype`.

    `expand_animations` is a hint with no effect, since GIF files are refused.
    """
    stored = dtypes.uint8 if as_dtype(dtype) is dtypes.uint8 else dtypes.uint16
    return convert_image_dtype(_decoded(contents, channels, stored, name or "decode_image"), dtype)


def is_jpeg(contents: TensorLike, name: str | None = None) -> Tensor:
    """Whether these bytes start as a JPEG file does."""
    answer: Tensor = py_func(
        lambda data: _scalar(data).startswith(b"\xff\xd8\xff"), [contents], "bool", name=name
    )
    answer.set_shape([])
    return answer


def _encoded(image: Tensor, name: str, **options: Any) -> Tensor:
    def encode(pixels: Any) -> bytes:
        if pixels.ndim != 3 or pixels.shape[2] not in _MODES:
            raise InvalidArgumentError(f"A picture has 1 to 4 channels, not shape {pixels.shape}.")
        if pixels.dtype == np.uint16 and pixels.shape[2] > 1:
            raise UnimplementedError("Of uint16 pictures, only those of one channel are encoded.")
        picture = _pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        picture.save(buffer := io.BytesIO(), **options)
        return buffer.getvalue()

    _pillow()
    contents: Tensor = py_func(encode, [image], "string", name=name)
    contents.set_shape([])
    return contents


def encode_jpeg(
    image: TensorLike,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    *,
    name: str | None = None,
) -> Tensor:
    """The bytes of a JPEG file, from uint8 `[height, width, channels]`."""
    if format not in _FORMATS:
        raise ValueError(f"format must be 'grayscale', 'rgb' or '', not {format!r}.")
    return _encoded(
        ensure_shape(convert_to_tensor(image, "uint8"), [None, None, _FORMATS[format]]),
        name or "EncodeJpeg",
        format="JPEG",
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling else "4:4:4",
    )


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Tensor:
    """The bytes of a PNG file, from `[height, width, channels]` in uint8 or uint16."""
    pixels = convert_to_tensor(image, None if hasattr(image, "dtype") else "uint8")
    if pixels.dtype not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"encode_png needs uint8 or uint16, not {pixels.dtype}.")
    return _encoded(pixels, name or "EncodePng", format="PNG", compress_level=compression)
