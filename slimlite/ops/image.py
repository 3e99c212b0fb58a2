"""Image ops, as in `tf.image`."""

from slimlite.ops.resize import (
    ResizeMethod,
    resize_area,
    resize_bicubic,
    resize_bilinear,
    resize_images,
    resize_nearest_neighbor,
    resize_nearest_neighbor_grad,
)

__all__ = [
    "ResizeMethod",
    "resize",
    "resize_area",
    "resize_bicubic",
    "resize_bilinear",
    "resize_images",
    "resize_nearest_neighbor",
    "resize_nearest_neighbor_grad",
]

resize = resize_images
