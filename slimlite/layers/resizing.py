"""The resizing layer."""

from __future__ import annotations

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.layers.arguments import check_format, images, sizes
from slimlite.layers.layouts import from_channels_last, to_channels_last
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.ops.core.conversion import holds_tensors
from slimlite.ops.vision.resize import resize
from slimlite.scoping import add_arg_scope

__all__ = ["resize2d"]


@add_arg_scope
def resize2d(
    inputs: TensorLike,
    size: TensorLike,
    method: str = "nearest",
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    data_format: str = "NHWC",
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Resize images, pixel for pixel as the ops in `slim.image` do.

    Args:
        inputs: Images, `[batch, height, width, channels]` in NHWC.
        size: The new `[height, width]`, or one number for both. It may be computed at run time.
        method: "nearest", "bilinear", "bicubic" or "area".
        align_corners: Line up the centres of the corner pixels.
        half_pixel_centers: Line up the outer edges of the images, as most image libraries do.
        data_format: "NHWC" or "NCHW".
        outputs_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        The resized images. float64 stays, and so does any dtype with "nearest"; else float32.

    Raises:
        ValueError: If an argument is not valid, or both alignments are asked for.
    """
    data_format = check_format(data_format)
    with name_scope(scope, "Resize2D", [inputs]) as sc:
        inputs = to_channels_last(images(inputs, data_format), data_format)
        size = size if holds_tensors(size) else sizes(size, 2, "size")
        outputs = resize(inputs, size, method, align_corners, half_pixel_centers, None)
        outputs = from_channels_last(outputs, data_format)
        return collect_named_outputs(outputs_collections, sc, outputs)
