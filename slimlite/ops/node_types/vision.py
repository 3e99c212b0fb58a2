"""The gradients and early forms of the ops on boxes, and the op that warps images."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite.graph import DType, Tensor
from slimlite.ops.arrays import filling
from slimlite.ops.base import declare
from slimlite.ops.core import sources
from slimlite.ops.core.gradients import through
from slimlite.ops.vision import boxes, transforms

__all__: list[str] = []


def _cropping_grads(
    dy: Tensor, inputs: Sequence[Tensor], owners: Tensor, method: str
) -> list[Tensor]:
    op, size = boxes.CropAndResize(method, 0), sources.shape(dy)[1:3]
    return through(lambda x, corners: [op.composed(x, corners, owners, size)], inputs, [dy])


@declare(
    "CropAndResizeGradImage(grads: float32, boxes: float32, box_ind: int32, image_size: int32; "
    "method='bilinear') -> output: T"
)
def _image_grad(
    dy: Tensor, corners: Tensor, owners: Tensor, sizes: Tensor, method: str, T: DType
) -> Tensor:
    images = filling.zeros(sizes, dy.dtype)  # The crops are linear in them, so any will do.
    return sources.cast(_cropping_grads(dy, [images, corners], owners, method)[0], T)


@declare(
    "CropAndResizeGradBoxes(grads: float32, image: T, boxes: float32, box_ind: int32; "
    "method='bilinear') -> output: float32"
)
def _boxes_grad(dy: Tensor, images: Tensor, corners: Tensor, owners: Tensor, method: str) -> Tensor:
    return _cropping_grads(dy, [sources.cast(images, dy.dtype), corners], owners, method)[1]


@declare(
    "SampleDistortedBoundingBox(image_size: T, bounding_boxes: float32; seed=0, seed2=0, "
    "min_object_covered=0.1, aspect_ratio_range=[0.75, 1.33], area_range=[0.05, 1.0], "
    "max_attempts=100, use_image_if_no_bounding_boxes=False) -> begin: T, size: T, bboxes: float32"
)
def _sample_box(
    size: Tensor,
    objects: Tensor,
    seed: int,
    seed2: int,
    min_object_covered: float,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
) -> Sequence[Tensor]:
    ranges = min_object_covered, aspect_ratio_range, area_range
    return boxes.sample_distorted_bounding_box(
        size, objects, seed, seed2, *ranges, max_attempts, use_image_if_no_bounding_boxes
    )


_IMAGES = "images: dtype, transforms: float32"
_WARPED = "interpolation: string) -> transformed_images: dtype"


@declare(
    f"ImageProjectiveTransform({_IMAGES}; {_WARPED}",
    f"ImageProjectiveTransformV2({_IMAGES}, output_shape: int32; {_WARPED}",
)
def _transform(images: Tensor, matrices: Tensor, *size: Tensor, interpolation: str) -> Tensor:
    batch = sources.of_rank(images, 4, "the images")
    return transforms.transform(batch, matrices, interpolation, size[0] if size else None)
