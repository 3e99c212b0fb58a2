"""Cropping, drawing and sampling boxes, given as `[top, left, bottom, right]` in `[0, 1]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Sizes, merge, show, with_rank
from slimlite.ops.arithmetic import elementwise, special
from slimlite.ops.arrays import filling, indexing, reshaping, selection
from slimlite.ops.base import Op, convert_to_tensor, declare, either, known_entries
from slimlite.ops.core import gradients, sources
from slimlite.ops.stateful import random

__all__ = ["crop_and_resize", "draw_bounding_boxes", "sample_distorted_bounding_box"]


@declare(
    "CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32; method='bilinear',"
    " extrapolation_value=0.0) -> crops: float32"
)
class CropAndResize(Op):
    method: str
    extrapolation_value: float
    signature = "TTII"
    accepts = "f"
    views = False

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        images, boxes, owners, size = inputs
        cropped = crop_and_resize(
            sources.to_float(images), boxes, owners, size, name=name, **attributes
        )
        return cropped.op

    def shape(self, images: Spec, boxes: Spec, owners: Spec, size: Spec) -> Sizes:
        channels = with_rank(images.sizes, 4, "the image")[3]
        number = with_rank(merge(boxes.sizes, (None, 4)), 2)[:1]
        wanted = known_entries(size) or (None, None)
        if len(wanted) != 2 or any(each is not None and each < 1 for each in wanted):
            raise ValueError(f"crop_size must be a positive [height, width], not {show(wanted)}.")
        return (*with_rank(merge(number, owners.sizes), 1), *wanted, channels)

    def _sample(self, x: Array, places: Array, axis: int) -> Array:
        if self.method == "nearest":
            return x.take(np.floor(places + 0.5).astype(np.intp), axis)
        low = np.floor(places)
        before, after = (x.take(each.astype(np.intp), axis) for each in (low, np.ceil(places)))
        after -= before
        after *= (places - low).reshape(-1, *[1] * (2 - axis))
        after += before
        return after

    def compute(self, images: Array, boxes: Array, owners: Array, size: Array) -> Array:
        if ((owners < 0) | (owners >= len(images))).any():
            raise ValueError(f"box_ind has values outside [0, {len(images)}).")
        crops = np.empty((len(boxes), *size, images.shape[3]), images.dtype)
        places, outside = [], []
        for axis, steps in enumerate(size.tolist()):
            start, end, last = (
                boxes[:, axis, None],
                boxes[:, axis + 2, None],
                images.shape[axis + 1] - 1,
            )
            along = 0.5 * (start + end) * last
            if steps > 1:
                step = (end - start) * last / (steps - 1)
                along = start * last + np.arange(steps, dtype=boxes.dtype) * step
            outside.append(~((along >= 0) & (along <= last)))
            places.append(np.where(outside[-1], 0, along))
        for crop, owner, rows, columns in zip(crops, owners, *places):
            crop[...] = self._sample(self._sample(images[owner], rows, 0), columns, 1)
        crops[outside[0][:, :, None] | outside[1][:, None]] = self.extrapolation_value
        return crops

    def composed(self, images: Tensor, boxes: Tensor, owners: Tensor, size: Tensor) -> Tensor:
        """The crops, with zeros outside the image, from simple ops whose gradients are known."""
        sizes, taps = sources.shape(images), []
        for axis in range(2):
            start, end = boxes[:, axis, None], boxes[:, axis + 2, None]
            last, gaps = (sources.cast(n - 1, boxes.dtype) for n in (sizes[axis + 1], size[axis]))
            step = special.div_no_nan((end - start) * last, gaps)
            spread = start * last + filling.range_(gaps + 1) * step
            along = selection.where_v2(gaps > 0, spread, 0.5 * (start + end) * last)
            along = along[:, None] if axis else along[:, :, None]
            inside = sources.cast((along >= 0) & (along <= last), boxes.dtype)
            along *= inside
            low = elementwise.floor(along + 0.5 if self.method == "nearest" else along)
            part = (along - low) * inside
            pairs = [(low, inside - part), (elementwise.ceil(along), part)]
            taps.append([(low, inside)] if self.method == "nearest" else pairs)
        pixels = reshaping.reshape(images, [-1, sizes[3]])
        first_rows = sources.to_int32(owners)[:, None, None] * sizes[1]
        return elementwise.add_n(
            indexing.gather(
                pixels, (first_rows + sources.to_int32(y)) * sizes[2] + sources.to_int32(x)
            )
            * (y_weight * x_weight)[..., None]
            for y, y_weight in taps[0]
            for x, x_weight in taps[1]
        )

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        images, boxes, owners, size = op.inputs
        return gradients.through(
            lambda x, b: [self.composed(x, b, owners, size)], [images, boxes], [dy]
        )


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike = None,
    crop_size: TensorLike = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: TensorLike = None,
) -> Tensor:
    """Sample each box, from the image that `box_ind` names, on a grid of `crop_size`.

    The corners of the grid are those of the box. The result is float32, or float64 for float64.
    """
    if method not in ("bilinear", "nearest"):
        raise ValueError(f"method must be 'bilinear' or 'nearest', not {method!r}.")
    owners = either(box_indices, box_ind, "box_indices", "box_ind")
    with name_scope(name, "CropAndResize", [image, boxes, owners]) as scope:
        x = convert_to_tensor(image)
        x = x if x.dtype is dtypes.float64 else sources.to_float(x)
        op = CropAndResize(method, float(extrapolation_value))
        return op(x, sources.cast(boxes, x.dtype), owners, crop_size, name=scope)


_PALETTE: list[list[float]] = [
    [1, 1, 0],
    [0, 0, 1],
    [1, 0, 0],
    [0, 1, 0],
    [0.5, 0, 0.5],
    [0.5, 0.5, 0],
    [0.5, 0, 0],
    [0, 0, 0.5],
    [0, 1, 1],
    [1, 0, 1],
]
_OPAQUE = np.pad(_PALETTE, [(0, 0), (0, 1)], constant_values=1)


@declare(
    "DrawBoundingBoxes(images: T, boxes: float32; T=float32) -> output: T",
    "DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32; T=float32) -> output: T",
)
class DrawBoundingBoxes(Op):
    signature = "TAA"
    accepts = "f"

    def shape(self, images: Spec, boxes: Spec, colors: Spec | None = None) -> Sizes:
        sizes = with_rank(images.sizes, 4, "the images")
        merge(boxes.sizes, (sizes[0], None, 4))
        with_rank(None if colors is None else colors.sizes, 2, "the colors")
        return sizes

    def compute(self, images: Array, boxes: Array, colors: Array = _OPAQUE) -> Array:
        drawn, (height, width, channels) = images.copy(), images.shape[1:]
        corners: Array = (boxes * np.array([height - 1, width - 1] * 2, boxes.dtype)).astype(int)
        rows, columns = np.arange(height)[:, None], np.arange(width)
        for item, number in np.ndindex(*boxes.shape[:2]):
            top, left, bottom, right = corners[item, number].tolist()
            inside = (top <= rows) & (rows <= bottom) & (left <= columns) & (columns <= right)
            edge = (rows == top) | (rows == bottom) | (columns == left) | (columns == right)
            drawn[item][inside & edge] = colors[number % len(colors), :channels]
        return drawn

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, name: str | None = None, colors: TensorLike = None
) -> Tensor:
    """A batch of images with `[batch, count, 4]` boxes outlined, in colours taken in turn."""
    if colors is None:
        return DrawBoundingBoxes()(images, boxes, name=name)
    return DrawBoundingBoxes().as_type("DrawBoundingBoxesV2")(images, boxes, colors, name=name)


class Distortion(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


@declare(
    "SampleDistortedBoundingBoxV2(image_size: T, bounding_boxes: float32, min_object_covered: "
    "float32; seed=0, seed2=0, aspect_ratio_range=[0.75, 1.33], area_range=[0.05, 1.0], "
    "max_attempts=100, use_image_if_no_bounding_boxes=False) -> begin: T, size: T, bboxes: "
    "float32"
)
class SampleDistortedBoundingBoxV2(random.Seeded):
    aspect_ratio_range: Sequence[float]
    area_range: Sequence[float]
    max_attempts: int
    use_image_if_no_bounding_boxes: bool
    signature = "IAA"
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0], inputs[0], dtypes.float32]

    def shape(self, size: Spec, boxes: Spec, covered: Spec) -> list[Sizes]:
        merge(size.sizes, (3,))
        limits = {"aspect_ratio_range": math.inf, "area_range": 1}
        for what, most in limits.items():
            pair = getattr(self, what)
            if len(pair) != 2 or not 0 < pair[0] <= pair[1] <= most:
                raise ValueError(f"{what} must be a rising pair within (0, {most}], not {pair}.")
        return [(3,), (3,), (1, 1, 4)]

    def _attempt(self, rng: np.random.Generator, height: int, width: int) -> list[int] | None:
        """The corners of a random crop in pixels, if one fits the ranges."""
        ratio = rng.uniform(self.aspect_ratio_range[0], self.aspect_ratio_range[1])
        least, most = (share * height * width for share in self.area_range)
        tallest = min(round(math.sqrt(most / ratio)), int((width + 0.4999) / ratio), height)
        rows = int(rng.integers(min(round(math.sqrt(least / ratio)), tallest), tallest + 1))
        columns = round(rows * ratio)
        if not (rows and 0 < columns <= width and least <= rows * columns <= most):
            return None
        top, left = rng.integers([height - rows + 1, width - columns + 1]).tolist()
        return [top, left, top + rows, left + columns]

    def compute(self, rng: np.random.Generator, size: Array, boxes: Array, covered: Array) -> Any:
        height, width = size[:2].tolist()
        if not boxes.size and not self.use_image_if_no_bounding_boxes:
            raise ValueError("there are no boxes. Pass use_image_if_no_bounding_boxes=True.")
        scale, chosen = np.array([height, width] * 2), [0, 0, height, width]
        objects = (
            (boxes.reshape(-1, 4) if boxes.size else np.array([[0, 0, 1, 1]])) * scale
        ).astype(int)
        areas = (objects[:, 2:] - objects[:, :2]).prod(1)
        for _ in range(self.max_attempts):
            if crop := self._attempt(rng, height, width):
                sides = np.minimum(objects[:, 2:], crop[2:]) - np.maximum(objects[:, :2], crop[:2])
                if ((areas > 0) & (sides.clip(0).prod(1) >= covered * areas)).any():
                    chosen = crop
                    break
        top, left, bottom, right = chosen
        return [top, left, 0], [bottom - top, right - left, -1], [[chosen / scale]]


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Distortion:
    """A random crop that covers enough of one of the boxes, or the whole image if none is found.

    Returns:
        Its `begin` and `size`, for `slice`, and the crop as a box of shape `[1, 1, 4]`.
    """
    with name_scope(name, "sample_distorted_bounding_box", [image_size, bounding_boxes]):
        op = SampleDistortedBoundingBoxV2(
            random.seeds_for(((seed or 0) << 32) + (seed2 or 0) or None),
            (0.75, 1.33) if aspect_ratio_range is None else tuple(aspect_ratio_range),
            (0.05, 1.0) if area_range is None else tuple(area_range),
            100 if max_attempts is None else max_attempts,
            bool(use_image_if_no_bounding_boxes),
        )
        return Distortion(*op.build(image_size, bounding_boxes, min_object_covered).outputs)
