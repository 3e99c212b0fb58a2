"""Giving a picture the artefacts of JPEG compression."""

from __future__ import annotations

from slimlite._types import Array
from slimlite.graph import DType, Spec, Tensor, TensorLike, dtypes, graph_of, name_scope
from slimlite.graph.sizes import Sizes, with_rank
from slimlite.ops.base import Op, convert_to_tensor, declare
from slimlite.ops.stateful.random import random_uniform
from slimlite.ops.vision.codecs import EncodeJpeg, decode_jpeg
from slimlite.ops.vision.colors import convert_image_dtype

__all__ = ["adjust_jpeg_quality", "random_jpeg_quality"]


def _encoder(quality: int) -> EncodeJpeg:
    return EncodeJpeg("", quality, False, False, True, "in", 300, 300, "")


@declare("EncodeJpegVariableQuality(images: uint8, quality: int32) -> contents: string")
class EncodeJpegVariableQuality(Op):
    signature = "AI"

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.string

    def shape(self, image: Spec, quality: Spec) -> Sizes:
        with_rank(quality.sizes, 0, "the quality")
        return _encoder(100).shape(image)

    def compute(self, image: Array, quality: Array) -> Array:
        if not 0 <= quality <= 100:
            raise ValueError(f"the quality must be within [0, 100], not {quality}.")
        return _encoder(quality.item()).compute(image)


def adjust_jpeg_quality(
    image: TensorLike, jpeg_quality: TensorLike, name: str | None = None
) -> Tensor:
    """Encode one picture with a quality from 0 to 100, and decode it to its own type."""
    with name_scope(name, "adjust_jpeg_quality", [image]):
        x = convert_to_tensor(image)
        encoded = EncodeJpegVariableQuality()(convert_image_dtype(x, "uint8"), jpeg_quality)
        decoded = decode_jpeg(encoded)
        decoded.set_shape(x.shape)
        return convert_image_dtype(decoded, x.dtype)


def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    """`adjust_jpeg_quality` with one random quality in `[min_jpeg_quality, max_jpeg_quality)`."""
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError(
            f"Need 0 <= min_jpeg_quality < max_jpeg_quality <= 100, but they are "
            f"{min_jpeg_quality} and {max_jpeg_quality}."
        )
    with graph_of([image]).as_default():
        quality = random_uniform([], min_jpeg_quality, max_jpeg_quality, "int32", seed)
        return adjust_jpeg_quality(image, quality)
