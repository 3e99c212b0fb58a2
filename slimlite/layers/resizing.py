"""The resizing layer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from numbers import Real

import numpy as np

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.layers.arguments import check_format, images, layer_error, sizes
from slimlite.layers.layouts import from_channels_last, to_channels_last
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.ops import array
from slimlite.ops.core.conversion import holds_tensors
from slimlite.ops.vision.resize import resize
from slimlite.scoping import add_arg_scope
from slimlite.scoping.calls import brief

__all__ = ["resize2d"]

_LARGEST_DENOMINATOR = 1 << 20


@add_arg_scope
def resize2d(
    inputs: TensorLike,
    size: TensorLike = None,
    method: str = "nearest",
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    data_format: str = "NHWC",
    outputs_collections: Collections = None,
    scope: str | None = None,
    scale: float | Sequence[float] | None = None,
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
        scale: In place of `size`, a factor for the height and the width, or one for both. The new
            sizes are rounded down.

    Returns:
        The resized images. float64 stays, and so does any dtype with "nearest"; else float32.

    Raises:
        ValueError: If an argument is not valid, or both alignments are asked for.
    """
    data_format = check_format(data_format)
    with name_scope(scope, "Resize2D", [inputs]) as sc:
        inputs = to_channels_last(images(inputs, data_format), data_format)
        if (size is None) == (scale is None):
            raise layer_error("give either a size or a scale, such as scale=2.")
        size = _scaled(inputs, scale) if size is None else size
        size = size if holds_tensors(size) else sizes(size, 2, "size")
        outputs = resize(inputs, size, method, align_corners, half_pixel_centers, None)
        outputs = from_channels_last(outputs, data_format)
        return collect_named_outputs(outputs_collections, sc, outputs)


def _scaled(images: Tensor, scale: object) -> list[int | Tensor]:
    """The height and width times `scale`, computed at run time if they are not known now."""
    factors = np.ravel(np.array(scale, object)).tolist()
    if len(factors) not in (1, 2) or not all(
        isinstance(each, Real) and 0 < float(each) < math.inf for each in factors
    ):
        raise layer_error(f"scale must be a positive number or 2 of them, not {brief(scale)!r}.")
    found: list[int | Tensor] = []
    for axis, factor in zip((1, 2), factors * 2):
        # In whole numbers, since 100 * 0.29 is just below 29 in floating point.
        ratio = Fraction(float(factor)).limit_denominator(_LARGEST_DENOMINATOR)
        top, bottom = ratio.as_integer_ratio()
        length = images.sizes[axis] if images.sizes else None
        if length is None:
            wide = array.shape(images, out_type="int64")[axis]
            found.append(array.cast(wide * top // bottom, "int32"))
        elif length * top < bottom:
            raise layer_error(f"scale {factor} leaves nothing of a size of {length}.")
        else:
            found.append(length * top // bottom)
    return found
