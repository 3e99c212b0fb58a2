"""Decoding and encoding pictures inside the graph, with Pillow."""

from __future__ import annotations

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from slimlite._types import Array
from slimlite.errors import UnimplementedError, import_extra
from slimlite.graph import DType, DTypeLike, Spec, Tensor, TensorLike, as_dtype, dtypes
from slimlite.graph.sizes import Sizes, show, with_rank
from slimlite.ops.base import Op, convert_to_tensor, declare, known_entries
from slimlite.ops.core.sources import ensure_shape
from slimlite.ops.flow.callbacks import py_func
from slimlite.ops.vision import jpeg, png
from slimlite.ops.vision.colors import convert_image_dtype

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = [
    "decode_and_crop_jpeg",
    "decode_bmp",
    "decode_gif",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "encode_jpeg",
    "encode_png",
    "extract_jpeg_shape",
    "is_jpeg",
]

_FORMATS = {"": None, "grayscale": 1, "rgb": 3}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_JPEG_ATTRIBUTES = (
    "channels=0, ratio=1, fancy_upscaling=True, try_recover_truncated=False, "
    "acceptable_fraction=1.0, hint dct_method=''"
)


def _pillow() -> Any:
    return import_extra("PIL.Image", "report", "Decoding and encoding pictures")


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[Image]:
    try:
        yield _pillow().open(io.BytesIO(data), formats=["JPEG", "BMP", "GIF"])
    except _pillow().UnidentifiedImageError:
        start = f"starts with {data[:16]!r}" if data else "is empty"
        raise ValueError(f"expected a JPEG, PNG or BMP file, or a GIF, but it {start}.") from None
    except (
        OSError,
        EOFError,
        SyntaxError,
        struct.error,
        _pillow().DecompressionBombError,
    ) as error:
        raise ValueError(f"the picture cannot be decoded: {error}") from None


def _frames(data: bytes) -> Array:
    """The frames of a GIF file, in RGB."""
    with _opened(data) as picture:
        count = getattr(picture, "n_frames", 1)
        if count * picture.width * picture.height > png.MOST_PIXELS:
            raise ValueError(f"its frames have more than {png.MOST_PIXELS:,} pixels in all.")
        frames = np.empty((count, picture.height, picture.width, 3), np.uint8)
        for place, frame in enumerate(frames):
            picture.seek(place)
            frame[...] = picture.convert("RGB")
        return frames


def _pixels(data: bytes, channels: int, wide: bool = False, ratio: int = 1) -> Array:
    """A picture of any kind. As in TensorFlow, the contents decide which, and not the op."""
    if ratio == 1 and not wide and (ordinary := jpeg.decode(data, channels)) is not None:
        return ordinary
    if data.startswith(png.SIGNATURE):
        try:
            return png.decode(data, channels, wide)
        except ValueError as error:
            raise ValueError(f"the PNG file cannot be decoded: {error}.") from None
    with _opened(data) as picture:
        if getattr(picture, "is_animated", False) and picture.format == "GIF":
            raise ValueError("the GIF file has several frames. Use decode_gif.")
        if picture.format == "BMP" and data[28:34] == b"\x20\0\0\0\0\0":  # Pillow drops the alpha.
            start, height = struct.unpack_from("<I8xi", data, 10)
            layout = "BGRA", 0, -1 if height > 0 else 1
            picture = _pillow().frombytes("RGBA", picture.size, data[start:], "raw", *layout)
        own = {"1": 1, "L": 1, "RGBA": 4}.get(picture.mode, 3)
        size = picture.width // ratio, picture.height // ratio
        if picture.format in ("JPEG", "MPO") and not min(size):
            raise ValueError(f"the picture has a side shorter than ratio={ratio}.")
        picture.draft("L" if channels == 1 else None, size)  # A JPEG file's own luminance.
        mode = _MODES[channels or own]
        pixels: Array = np.asarray(picture if picture.mode == mode else picture.convert(mode))
    pixels = np.atleast_3d(pixels)
    return pixels.astype(np.uint16) * 257 if wide else pixels


class _Decode(Op):
    channels: int = 0
    accepts = "O"
    views = False

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.uint8

    def shape(self, contents: Spec, *_: Spec) -> Sizes:
        with_rank(contents.sizes, 0, "contents")
        if self.channels not in (0, *_MODES):
            raise ValueError(f"channels must be 1 to 4, or 0 for its own, not {self.channels!r}.")
        return None, None, self.channels or None


@declare("DecodeBmp(contents: string; channels=0) -> image: uint8")
class DecodeBmp(_Decode):
    def compute(self, contents: Array) -> Array:
        return _pixels(contents.item(), self.channels)


@declare("DecodePng(contents: string; channels=0, dtype=uint8) -> image: dtype")
class DecodePng(_Decode):
    dtype: DType = dtypes.uint8

    def output_dtype(self, *inputs: DType) -> DType:
        if self.dtype not in (dtypes.uint8, dtypes.uint16):
            raise TypeError(f"dtype must be uint8 or uint16, not {self.dtype}.")
        return self.dtype

    def compute(self, contents: Array) -> Array:
        return _pixels(contents.item(), self.channels, self.dtype is dtypes.uint16)


@declare(f"DecodeJpeg(contents: string; {_JPEG_ATTRIBUTES}) -> image: uint8")
class DecodeJpeg(_Decode):
    ratio: int = 1

    def shape(self, contents: Spec, *_: Spec) -> Sizes:
        if self.ratio not in (1, 2, 4, 8):
            raise ValueError(f"ratio must be 1, 2, 4 or 8, not {self.ratio!r}.")
        return super().shape(contents)

    def compute(self, contents: Array, *_: Array) -> Array:
        return _pixels(contents.item(), self.channels, ratio=self.ratio)


@declare(
    f"DecodeAndCropJpeg(contents: string, crop_window: int32; {_JPEG_ATTRIBUTES}) -> image: uint8"
)
class DecodeAndCropJpeg(DecodeJpeg):
    signature = "TI"

    def shape(self, contents: Spec, *window: Spec) -> Sizes:
        super().shape(contents)
        if with_rank(window[0].sizes, 1, "crop_window")[0] not in (None, 4):
            raise ValueError("crop_window must be [top, left, height, width].")
        return (*(known_entries(window[0]) or (None,) * 4)[2:], self.channels or None)

    def compute(self, contents: Array, *window: Array) -> Array:
        top, left, height, width = window[0].tolist()
        data, pixels = contents.item(), None
        if self.ratio == 1 and (whole := jpeg.sizes_if_partial(data, self.channels)):
            pixels = jpeg.decode_top(data, whole, max(top + height, 0))
        pixels = super().compute(contents) if pixels is None else pixels
        crop = pixels[top : top + height, left : left + width]
        if min(top, left, height - 1, width - 1) < 0 or crop.shape[:2] != (height, width):
            sizes = show(super().compute(contents).shape)
            raise ValueError(
                f"crop_window {window[0].tolist()} is not within a picture of {sizes}."
            )
        return crop


@declare("DecodeGif(contents: string) -> image: uint8")
class DecodeGif(_Decode):
    def shape(self, contents: Spec, *_: Spec) -> Sizes:
        super().shape(contents)
        return None, None, None, 3

    def compute(self, contents: Array) -> Array:
        data = contents.item()
        return _frames(data) if data.startswith(b"GIF") else _pixels(data, 3)[None]


@declare("ExtractJpegShape(contents: string; output_type=int32) -> image_shape: output_type")
class ExtractJpegShape(Op):
    output_type: DType
    accepts = "O"

    def output_dtype(self, *inputs: DType) -> DType:
        return self.output_type

    def shape(self, contents: Spec) -> Sizes:
        with_rank(contents.sizes, 0, "contents")
        return (3,)

    def compute(self, contents: Array) -> Array:
        with _opened(contents.item()) as picture:
            return np.array([picture.height, picture.width, len(picture.getbands())])


class _Encode(Op):
    accepts = "u"

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.string

    def shape(self, image: Spec) -> Sizes:
        sizes = with_rank(image.sizes, 3, "image")
        if 0 in sizes or sizes[2] not in (None, *_MODES):
            raise ValueError("a picture needs some pixels, and 1 to 4 channels.")
        return ()


@declare("EncodePng(image: T; compression=-1, T=uint8) -> contents: string")
class EncodePng(_Encode):
    compression: int

    def compute(self, image: Array) -> Array:
        return np.array(png.encode(image, self.compression), object)


@declare(
    "EncodeJpeg(image: uint8; format='', quality=95, progressive=False, optimize_size=False, "
    "chroma_downsampling=True, density_unit='in', x_density=300, y_density=300, xmp_metadata='') "
    "-> contents: string"
)
class EncodeJpeg(_Encode):
    format: str
    quality: int
    progressive: bool
    optimize_size: bool
    chroma_downsampling: bool
    density_unit: str
    x_density: int
    y_density: int
    xmp_metadata: str

    def shape(self, image: Spec) -> Sizes:
        if self.format not in _FORMATS:
            raise ValueError(f"format must be 'grayscale', 'rgb' or '', not {self.format!r}.")
        if self.density_unit not in ("in", "cm"):
            raise ValueError(f"density_unit must be 'in' or 'cm', not {self.density_unit!r}.")
        allowed = [_FORMATS[self.format]] if self.format else [1, 3]
        if with_rank(image.sizes, 3, "image")[2] not in (None, *allowed):
            raise ValueError(f"the picture must have {' or '.join(map(str, allowed))} channels.")
        return super().shape(image)

    def compute(self, image: Array) -> Array:
        _pillow().fromarray(image[..., 0] if image.shape[2] == 1 else image).save(
            file := io.BytesIO(),
            "JPEG",
            quality=self.quality,
            progressive=self.progressive,
            optimize=self.optimize_size,
            subsampling="4:2:0" if self.chroma_downsampling else "4:4:4",
        )
        # The density is in the first segment, which ends at byte 20, and the metadata follows it.
        data = file.getvalue()
        density = 1 if self.density_unit == "in" else 2, self.x_density, self.y_density
        head = data[:13] + struct.pack(">BHH", *density) + data[18:20]
        if self.xmp_metadata:
            text = b"http://ns.adobe.com/xap/1.0/\0" + self.xmp_metadata.encode()
            head += struct.pack(">HH", 0xFFE1, len(text) + 2) + text
        return np.array(head + data[20:], object)


def _refuse_recovery(fancy_upscaling: bool, recover: bool, acceptable_fraction: float) -> None:
    for name, given, supported in [
        ("fancy_upscaling", fancy_upscaling, True),
        ("try_recover_truncated", recover, False),
        ("acceptable_fraction", acceptable_fraction, 1),
    ]:
        if given != supported:
            raise UnimplementedError(f"JPEG decoding supports {name}={supported}, not {given!r}.")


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
    """A picture as uint8 `[height, width, channels]`, with its sides divided by `ratio`.

    `dct_method` is a hint with no effect: the result is always that of "INTEGER_ACCURATE". The
    three arguments before it take only their defaults.
    """
    _refuse_recovery(fancy_upscaling, try_recover_truncated, acceptable_fraction)
    return DecodeJpeg(channels or 0, ratio or 1)(contents, name=name)


def decode_and_crop_jpeg(
    contents: TensorLike,
    crop_window: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The part `[top, left, height, width]` of what `decode_jpeg` gives."""
    _refuse_recovery(fancy_upscaling, try_recover_truncated, acceptable_fraction)
    return DecodeAndCropJpeg(channels or 0, ratio or 1)(contents, crop_window, name=name)


def decode_png(
    contents: TensorLike, channels: int = 0, dtype: DTypeLike = "uint8", name: str | None = None
) -> Tensor:
    """A picture as `[height, width, channels]`, in uint8 or uint16."""
    return DecodePng(channels or 0, as_dtype(dtype))(contents, name=name)


def decode_bmp(contents: TensorLike, channels: int = 0, name: str | None = None) -> Tensor:
    """A picture as uint8 `[height, width, channels]`."""
    return DecodeBmp(channels or 0)(contents, name=name)


def decode_gif(contents: TensorLike, name: str | None = None) -> Tensor:
    """An animation as uint8 `[frames, height, width, 3]`."""
    return DecodeGif()(contents, name=name)


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: DTypeLike = "uint8",
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """A still picture as `[height, width, channels]`, scaled to the range of `dtype`.

    `expand_animations` is a hint with no effect, since animations are refused.
    """
    stored = dtypes.uint8 if as_dtype(dtype) is dtypes.uint8 else dtypes.uint16
    return convert_image_dtype(
        decode_png(contents, channels or 0, stored, name or "decode_image"), dtype
    )


def extract_jpeg_shape(
    contents: TensorLike, output_type: DTypeLike = "int32", name: str | None = None
) -> Tensor:
    """`[height, width, channels]`, from the file's header alone."""
    return ExtractJpegShape(as_dtype(output_type))(contents, name=name)


def is_jpeg(contents: TensorLike, name: str | None = None) -> Tensor:
    """Whether these bytes start as a JPEG file does."""
    answer = py_func(lambda data: data.startswith(b"\xff\xd8\xff"), [contents], "bool", name=name)
    return ensure_shape(answer, [])


def encode_jpeg(
    image: TensorLike,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """The bytes of a JPEG file, from uint8 `[height, width, channels]`."""
    coding = format, quality, progressive, optimize_size, chroma_downsampling
    op = EncodeJpeg(*coding, density_unit, x_density, y_density, xmp_metadata)
    return op(convert_to_tensor(image, "uint8"), name=name)


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Tensor:
    """The bytes of a PNG file, from `[height, width, channels]` in uint8 or uint16."""
    pixels = convert_to_tensor(image, None if hasattr(image, "dtype") else "uint8")
    if pixels.dtype not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"encode_png needs uint8 or uint16, not {pixels.dtype}.")
    return EncodePng(compression)(pixels, name=name)
