"""Resizing images, pixel for pixel as TensorFlow 1.15 does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Sizes, merge, show, with_rank
from slimlite.kernels.plain import resize as kernels
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import grids, reshaping
from slimlite.ops.base import Op, convert_to_tensor, declare, known_entries
from slimlite.ops.core import sources

__all__ = [
    "Resize",
    "ResizeMethod",
    "resize",
    "resize_area",
    "resize_bicubic",
    "resize_bilinear",
    "resize_images",
    "resize_nearest_neighbor",
    "resize_nearest_neighbor_grad",
]


class ResizeMethod:
    """The numbers that `resize_images` takes as methods."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


_METHODS = ("bilinear", "nearest", "bicubic", "area")


class _Sampled(Op):
    method: str
    align_corners: bool
    half_pixel_centers: bool
    signature = "TI"
    accepts = "fiu"
    suffix = ""

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        method = op_type.removeprefix("Resize").removesuffix("Grad").lower()
        method, (x, size) = method.removesuffix("neighbor"), inputs
        op = cls(method, **{"half_pixel_centers": False, **attributes})
        return op.build(x if method == "nearest" else _narrowed(x), size, name=name)

    def declared_type(self) -> str:
        method = "NearestNeighbor" if self.method == "nearest" else self.method.title()
        return f"Resize{method}{self.suffix}"

    @property
    def sampling(self) -> kernels.Sampling:
        """The method and alignment, as the kernels take them."""
        return kernels.Sampling(self.method, self.align_corners, self.half_pixel_centers)

    def shape(self, images: Spec, size: Spec, /) -> Sizes:
        if self.align_corners and self.half_pixel_centers:
            raise ValueError("If half_pixel_centers is True, align_corners must be False.")
        batch, height, width, channels = with_rank(images.sizes, 4, "an NHWC input")
        wanted = known_entries(size) or (None, None)
        if len(wanted) != 2 or any(each is not None and each < 1 for each in wanted):
            raise ValueError(f"size must be a positive [height, width], not {show(wanted)}.")
        if 0 in (height, width):
            raise ValueError("an image with no pixels cannot be resized.")
        return batch, *wanted, channels


_ALIGNMENT = "align_corners=False, half_pixel_centers=False"


@declare(
    f"ResizeBilinear(images: T, size: int32; {_ALIGNMENT}) -> resized_images: float32",
    f"ResizeBicubic(images: T, size: int32; {_ALIGNMENT}) -> resized_images: float32",
    f"ResizeNearestNeighbor(images: T, size: int32; {_ALIGNMENT}) -> resized_images: T",
    "ResizeArea(images: T, size: int32; align_corners=False) -> resized_images: float32",
)
class Resize(_Sampled):
    def output_dtype(self, *inputs: DType) -> DType:
        kept = self.method == "nearest" or inputs[0] is dtypes.float64
        return inputs[0] if kept else dtypes.float32

    def compute(self, images: Array, size: Array) -> Array:
        if self.method != "nearest" and images.dtype != np.float64:
            images = images.astype(np.float32, copy=False)
        return kernels.resize(images, size.tolist(), self.sampling)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        images = op.inputs[0]
        if self.method in ("bilinear", "bicubic"):
            dx = self.sibling(InterpolationGrad)(dy, images)
        else:
            kind = ResizeGrad if self.method == "nearest" else ResizeAreaGrad
            dx = self.sibling(kind)(dy, sources.shape(images)[1:3])
        return [sources.cast(dx, images.dtype)]


@declare(f"ResizeNearestNeighborGrad(grads: T, size: int32; {_ALIGNMENT}) -> output: T")
class ResizeGrad(_Sampled):
    suffix = "Grad"

    def compute(self, dy: Array, size: Array) -> Array:
        return kernels.resize_grad(dy, size.tolist(), self.sampling)

    def gradient(self, op: Operation, ddx: Tensor) -> list[Tensor]:
        dy = op.inputs[0]
        return [sources.cast(self.sibling(Resize)(ddx, sources.shape(dy)[1:3]), dy.dtype)]


@declare(
    f"ResizeBilinearGrad(grads: float32, original_image: T; {_ALIGNMENT}) -> output: T",
    f"ResizeBicubicGrad(grads: float32, original_image: T; {_ALIGNMENT}) -> output: T",
)
class InterpolationGrad(ResizeGrad):
    """Takes the images that were resized, in place of their size."""

    signature = "TA"

    def output_dtype(self, *inputs: DType) -> DType:
        return inputs[1]

    def shape(self, dy: Spec, images: Spec, /) -> Sizes:
        batch, _, _, channels = with_rank(dy.sizes, 4, "the gradient")
        return merge(images.sizes, (batch, None, None, channels))

    def compute(self, dy: Array, images: Array) -> Array:
        return kernels.resize_grad(dy, images.shape[1:3], self.sampling)


class ResizeAreaGrad(ResizeGrad):
    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        dy, size = inputs
        for axis in (1, 2):
            # Resizing the rows of an identity matrix shows each pixel's share in each output.
            identity = grids.eye(size[axis - 1])[None, :, None]
            shares = self.sibling(Resize)(identity, [sources.shape(dy)[axis], 1])[0, :, 0]
            rows = reshaping.swap_with_last(dy, axis) @ sources.cast(shares, dy.dtype)
            dy = reshaping.swap_with_last(rows, axis)
        return [dy]


def resize(
    images: TensorLike,
    size: TensorLike,
    method: str | int,
    align_corners: bool,
    half_pixel_centers: bool,
    name: str | None,
) -> Tensor:
    """Resize NHWC images by a method given as a name or a `ResizeMethod`. float64 is kept."""
    chosen = _METHODS[int(method)] if method in range(len(_METHODS)) else str(method)
    if chosen not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}.")
    if chosen == "area" and half_pixel_centers:
        raise ValueError("The area method has no half_pixel_centers option.")
    return Resize(chosen, bool(align_corners), bool(half_pixel_centers))(images, size, name=name)


def _narrowed(images: TensorLike) -> Tensor:
    """TensorFlow interpolates in float32 even for float64 images, and old programs rely on it."""
    images = convert_to_tensor(images)
    return sources.cast(images, "float32") if images.dtype is dtypes.float64 else images


def resize_nearest_neighbor(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize to `[height, width]` by copying the nearest pixel. The dtype stays."""
    return resize(images, size, "nearest", align_corners, half_pixel_centers, name)


def resize_bilinear(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize to `[height, width]` by interpolating between four pixels."""
    return resize(_narrowed(images), size, "bilinear", align_corners, half_pixel_centers, name)


def resize_bicubic(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize to `[height, width]` by interpolating between sixteen pixels."""
    return resize(_narrowed(images), size, "bicubic", align_corners, half_pixel_centers, name)


def resize_area(
    images: TensorLike, size: TensorLike, align_corners: bool = False, name: str | None = None
) -> Tensor:
    """Resize to `[height, width]` by averaging the pixels that each output covers."""
    return resize(_narrowed(images), size, "area", align_corners, False, name)


def resize_nearest_neighbor_grad(
    grads: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
) -> Tensor:
    """The gradient of `resize_nearest_neighbor` for an input of `size`.

    Each input pixel gets the sum of `grads` over the outputs that were copied from it.

    >>> grads = np.ones((1, 1, 5, 1), "float32")
    >>> resize_nearest_neighbor_grad(grads, [1, 2]).numpy().ravel().tolist()
    [3.0, 2.0]
    """
    op = ResizeGrad("nearest", bool(align_corners), bool(half_pixel_centers))
    return op(grads, size, name=name)


def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize one image or a batch. Images known to have that size already are returned as they are.

    With `preserve_aspect_ratio`, the result is the largest that fits within `size`.
    """
    with name_scope(name, "resize", [images, size]):
        given = convert_to_tensor(images)
        if given.shape.rank not in (3, 4):
            raise ValueError(f"images must have 3 or 4 dimensions, not shape {given.shape}.")
        batch = given if given.shape.rank == 4 else reshaping.expand_dims(given, 0)
        size = convert_to_tensor(size, dtype_hint="int32")
        if preserve_aspect_ratio:
            old = sources.cast(sources.shape(batch)[1:3], "float32")
            factor = reductions.reduce_min(sources.cast(size, "float32") / old)
            size = sources.cast(elementwise.round_(old * factor), "int32")
        source = batch if method in ("nearest", ResizeMethod.NEAREST_NEIGHBOR) else _narrowed(batch)
        resized = resize(source, size, method, align_corners, False, None)
        if resized.shape[1:3].is_fully_defined() and resized.shape[1:3] == batch.shape[1:3]:
            return given
        return resized if batch is given else reshaping.squeeze(resized, 0)
