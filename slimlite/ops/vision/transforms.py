"""Rotating, shifting and otherwise warping images, as `tf.contrib.image` does."""

from __future__ import annotations

from collections.abc import Callable

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, indexing, joining, reshaping, selection
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.core import sources

__all__ = [
    "angles_to_projective_transforms",
    "rotate",
    "transform",
    "translate",
    "translations_to_projective_transforms",
]

_TO_BATCH = {2: (None, ..., None), 3: (None,), 4: ()}
_FROM_BATCH = {2: (0, ..., 0), 3: (0,), 4: ()}


def _as_batch(x: Tensor) -> Tensor:
    if x.shape.rank not in _TO_BATCH:
        raise TypeError(f"Images must have a known rank of 2, 3 or 4, not shape {x.shape}.")
    return x[_TO_BATCH[len(x.shape)]]


def transform(
    images: TensorLike,
    transforms: TensorLike,
    interpolation: str = "NEAREST",
    output_shape: TensorLike = None,
    name: str | None = None,
) -> Tensor:
    """Warp an image or a batch. What comes from outside an image is zero.

    With `[a, b, c, d, e, f, g, h]` as its transform, an image's output pixel `(x, y)` is read from
    `((a x + b y + c) / k, (d x + e y + f) / k)`, where `k = g x + h y + 1`.

    >>> transform([[1, 2, 3]], [1, 0, 1, 0, 1, 0, 0, 0]).numpy().tolist()
    [[2, 3, 0]]
    """
    if interpolation.upper() not in ("NEAREST", "BILINEAR"):
        raise ValueError(f"interpolation must be NEAREST or BILINEAR, not {interpolation!r}.")
    with name_scope(name, "transform", [images, transforms]):
        given = convert_to_tensor(images)
        batch = _as_batch(given)
        count, height, width, channels = sources.sizes_of(batch)
        size = [height, width] if output_shape is None else sources.to_int32(output_shape)
        matrices = sources.stop_gradient(convert_to_tensor(transforms, "float32"))
        a, b, c, d, e, f, g, h = joining.unstack(reshaping.reshape(matrices, [-1, 8, 1, 1]), 8, 1)
        y, x = (sources.to_float(filling.range_(size[axis])) for axis in range(2))
        y = y[:, None]
        k = g * x + h * y + 1
        rows, columns = (d * x + e * y + f) / k, (a * x + b * y + c) / k
        pixels = reshaping.reshape(batch, [-1, channels])
        first_rows = filling.range_(count)[:, None, None] * height

        def read(row: Tensor, column: Tensor) -> Tensor:
            inside = (row >= 0) & (row < sources.to_float(height))
            inside &= (column >= 0) & (column < sources.to_float(width))
            row, column = (
                sources.to_int32(selection.where_v2(inside, n, 0)) for n in (row, column)
            )
            found = indexing.gather(pixels, (first_rows + row) * width + column)
            return selection.where_v2(inside[..., None], found, 0)

        if interpolation.upper() == "NEAREST":
            warped = read(_rounded(rows), _rounded(columns))
        else:
            warped = _between(rows, lambda row: _between(columns, lambda x: read(row, x)))
        return sources.cast(warped, given.dtype)[_FROM_BATCH[len(given.shape)]]


def _rounded(places: Tensor) -> Tensor:
    """Halves go away from zero."""
    return elementwise.sign(places) * elementwise.floor(abs(places) + 0.5)


def _between(places: Tensor, read: Callable[[Tensor], Tensor]) -> Tensor:
    """Interpolate between what is read at the whole numbers on either side."""
    low = elementwise.floor(places)
    before, after = read(low), read(low + 1)
    dtype = before.dtype if before.dtype.is_floating else places.dtype
    shares = (sources.cast(each[..., None], dtype) for each in (low + 1 - places, places - low))
    return next(shares) * sources.cast(before, dtype) + next(shares) * sources.cast(after, dtype)


def angles_to_projective_transforms(
    angles: TensorLike, image_height: TensorLike, image_width: TensorLike, name: str | None = None
) -> Tensor:
    """A row of `transform` for each counterclockwise turn, in radians, about an image's centre."""
    with name_scope(name, "angles_to_projective_transforms", [angles]):
        turns = reshaping.reshape(convert_to_tensor(angles, "float32"), [-1])
        cos, sin, zeros = elementwise.cos(turns), elementwise.sin(turns), filling.zeros_like(turns)
        bottom, right = sources.to_float(image_height) - 1, sources.to_float(image_width) - 1
        across = (right - (cos * right - sin * bottom)) / 2
        down = (bottom - (sin * right + cos * bottom)) / 2
        return joining.stack([cos, -sin, across, sin, cos, down, zeros, zeros], 1)


def translations_to_projective_transforms(
    translations: TensorLike, name: str | None = None
) -> Tensor:
    """A row of `transform` for each `[dx, dy]`."""
    with name_scope(name, "translations_to_projective_transforms", [translations]):
        shifts = reshaping.reshape(convert_to_tensor(translations, "float32"), [-1, 2])
        dx, dy = joining.unstack(shifts, 2, 1)
        ones, zeros = filling.ones_like(dx), filling.zeros_like(dx)
        return joining.stack([ones, zeros, -dx, zeros, ones, -dy, zeros, zeros], 1)


def rotate(
    images: TensorLike, angles: TensorLike, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    """Turn counterclockwise by an angle in radians, or by one for each image."""
    with name_scope(name, "rotate", [images, angles]):
        x = convert_to_tensor(images)
        _, height, width, _ = sources.sizes_of(_as_batch(x))
        return transform(x, angles_to_projective_transforms(angles, height, width), interpolation)


def translate(
    images: TensorLike,
    translations: TensorLike,
    interpolation: str = "NEAREST",
    name: str | None = None,
) -> Tensor:
    """Shift by `[dx, dy]`, or by a pair for each image."""
    with name_scope(name, "translate", [images, translations]):
        return transform(images, translations_to_projective_transforms(translations), interpolation)
