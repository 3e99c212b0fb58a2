"""Flipping, turning, cropping and padding one image or a batch."""

from __future__ import annotations

from typing import Any

from slimlite.graph import Operation, Tensor, TensorLike, control_dependencies, name_scope
from slimlite.graph.sizes import with_rank
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import indexing, padding, reshaping, selection
from slimlite.ops.base import constant_value, convert_to_tensor, known_entries
from slimlite.ops.core import sources
from slimlite.ops.flow import branching, checks
from slimlite.ops.stateful import random
from slimlite.ops.vision.resize import ResizeMethod, resize_images

__all__ = [
    "as_images",
    "central_crop",
    "crop_to_bounding_box",
    "flip_left_right",
    "flip_up_down",
    "pad_to_bounding_box",
    "random_crop",
    "random_flip_left_right",
    "random_flip_up_down",
    "resize_image_with_crop_or_pad",
    "resize_image_with_pad",
    "rot90",
    "transpose_image",
]


def as_images(value: TensorLike) -> Tensor:
    """One image or a batch. A tensor of unknown rank is taken to be one image."""
    x = convert_to_tensor(value)
    if x.sizes is None:
        return sources.of_rank(x, 3, "the image")
    if len(x.sizes) not in (3, 4):
        raise ValueError(
            f"An image must have 3 dimensions, [height, width, channels], or a batch 4, but "
            f"{x.name} has shape {x.shape}."
        )
    return x


def _height_and_width(x: Tensor) -> tuple[Any, Any]:
    return sources.size_along(x, -3), sources.size_along(x, -2)


def flip_left_right(image: TensorLike) -> Tensor:
    """Mirror along the width."""
    with name_scope("flip_left_right", values=[image]):
        return reshaping.reverse(as_images(image), [-2])


def flip_up_down(image: TensorLike) -> Tensor:
    """Mirror along the height."""
    with name_scope("flip_up_down", values=[image]):
        return reshaping.reverse(as_images(image), [-3])


def _random_flip(image: TensorLike, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(name, values=[image]):
        x = as_images(image)
        chosen = random.random_uniform([*sources.sizes_of(x)[:-3], 1, 1, 1], seed=seed) < 0.5
        if x.sizes is not None and len(x.sizes) == 3:  # Half of the time, there is nothing to do.
            flag = reshaping.reshape(chosen, [])
            y: Tensor = branching.cond(flag, lambda: reshaping.reverse(x, [axis]), lambda: x)
            return y
        return selection.where_v2(chosen, reshaping.reverse(x, [axis]), x)


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    """Mirror each image along the width, half of the time."""
    return _random_flip(image, -2, seed, "random_flip_left_right")


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    """Mirror each image along the height, half of the time."""
    return _random_flip(image, -3, seed, "random_flip_up_down")


def transpose_image(image: TensorLike, name: str | None = None) -> Tensor:
    """Swap the height and the width."""
    with name_scope(name, "transpose", [image]):
        x = as_images(image)
        return reshaping.transpose(x, [1, 0, 2] if len(x.shape) == 3 else [0, 2, 1, 3], name=name)


def rot90(image: TensorLike, k: TensorLike = 1, name: str | None = None) -> Tensor:
    """Turn counterclockwise by `k` quarter turns."""
    with name_scope(name, "rot90", [image, k]):
        x = as_images(image)
        turns = [
            lambda: sources.identity(x),
            lambda: transpose_image(reshaping.reverse(x, [-2])),
            lambda: reshaping.reverse(x, [-3, -2]),
            lambda: reshaping.reverse(transpose_image(x), [-2]),
        ]
        k = sources.to_int32(k) % 4
        known = constant_value(k)
        turned: Tensor = branching.switch_case(k, turns) if known is None else turns[known.item()]()
        return turned


def _require(*claims: tuple[Any, str]) -> list[Operation]:
    """Raise for a claim that is false now, and return checks for those known only in a run."""
    asserts = []
    for holds, message in claims:
        known = constant_value(holds)
        if known is None:
            asserts.append(checks.Assert(holds, [message]))
        elif not known:
            raise ValueError(message)
    return asserts


def _window(x: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    *batch, _, _, channels = sources.sizes_of(x)
    return indexing.slice_(x, [0] * len(batch) + [top, left, 0], [*batch, height, width, channels])


def crop_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Tensor:
    """The part of a given size whose top left corner is at the offsets."""
    with name_scope("crop_to_bounding_box", values=[image]):
        x = as_images(image)
        height, width = _height_and_width(x)
        checked = _require(
            ((offset_height >= 0) & (offset_width >= 0), "The offsets must be >= 0."),
            ((target_height > 0) & (target_width > 0), "The target sizes must be > 0."),
            (height >= offset_height + target_height, "height must be >= target + offset."),
            (width >= offset_width + target_width, "width must be >= target + offset."),
        )
        with control_dependencies(checked):
            return _window(x, offset_height, offset_width, target_height, target_width)


def pad_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Tensor:
    """Put the image at the offsets on a black one of a given size."""
    with name_scope("pad_to_bounding_box", values=[image]):
        x = as_images(image)
        height, width = _height_and_width(x)
        below, right = target_height - offset_height - height, target_width - offset_width - width
        checked = _require(
            ((offset_height >= 0) & (offset_width >= 0), "The offsets must be >= 0."),
            (below >= 0, "height must be <= target - offset."),
            (right >= 0, "width must be <= target - offset."),
        )
        pairs = [[0, 0], [offset_height, below], [offset_width, right], [0, 0]]
        with control_dependencies(checked):
            y = padding.pad(x, pairs[-len(x.shape) :])
        target = known_entries(convert_to_tensor([target_height, target_width]))
        y.set_shape([*x.shape[:-3], *with_rank(target, 2), None])
        return y


def resize_image_with_crop_or_pad(
    image: TensorLike, target_height: TensorLike, target_width: TensorLike
) -> Tensor:
    """Crop around the centre, or pad evenly with zeros, to a given size."""
    with name_scope("resize_image_with_crop_or_pad", values=[image]):
        x, targets = as_images(image), (target_height, target_width)
        pairs = list(zip(_height_and_width(x), targets))
        cuts = [elementwise.maximum((size - target) // 2, 0) for size, target in pairs]
        margins = [elementwise.maximum((target - size) // 2, 0) for size, target in pairs]
        kept = [elementwise.minimum(size, target) for size, target in pairs]
        cropped = crop_to_bounding_box(x, cuts[0], cuts[1], kept[0], kept[1])
        return pad_to_bounding_box(cropped, margins[0], margins[1], *targets)


def resize_image_with_pad(
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """Resize to fit a given size without distortion, and pad the rest evenly with zeros."""
    with name_scope("resize_image_with_pad", values=[image]):
        x = as_images(image)
        old = sources.to_float(list(_height_and_width(x)))
        target = sources.to_float([target_height, target_width])
        fitted = old / reductions.reduce_max(old / target)
        margins = sources.to_int32(elementwise.maximum((target - fitted) / 2, 0))
        resized = resize_images(x, sources.to_int32(fitted), method, align_corners)
        return pad_to_bounding_box(resized, margins[0], margins[1], target_height, target_width)


def central_crop(image: TensorLike, central_fraction: float) -> Tensor:
    """The middle part, with this fraction of the height and of the width."""
    if not 0 < central_fraction <= 1:
        raise ValueError(f"central_fraction must be within (0, 1], not {central_fraction}.")
    with name_scope("central_crop", values=[image]):
        if central_fraction == 1:
            return convert_to_tensor(image)
        x = as_images(image)
        height, width = _height_and_width(x)
        sizes = map(sources.to_double, (height, width))
        top, left = (sources.to_int32((size - size * central_fraction) / 2) for size in sizes)
        return _window(x, top, left, height - 2 * top, width - 2 * left)


def random_crop(
    value: TensorLike, size: TensorLike, seed: int | None = None, name: str | None = None
) -> Tensor:
    """A block of `size`, which has an entry for every axis, from a random place."""
    with name_scope(name, "random_crop", [value, size]) as scope:
        x, size = convert_to_tensor(value), convert_to_tensor(size, "int32")
        spare = sources.shape(x) - size
        enough = checks.Assert(
            reductions.reduce_all(spare >= 0),
            ["Need value.shape >= size, got", sources.shape(x), size],
            summarize=-1,
        )
        with control_dependencies([enough]):
            draws = random.random_uniform(sources.shape(size), 0, 2**31 - 1, "int32", seed)
        return indexing.slice_(x, draws % (spare + 1), size, name=scope)
