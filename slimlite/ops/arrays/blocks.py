"""Moving blocks of pixels to and from the channel or batch axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.graph.sizes import as_int, compatible
from slimlite.ops.arrays import indexing, joining, padding, reshaping
from slimlite.ops.base import convert_to_tensor, either, static_ints
from slimlite.ops.core import sources
from slimlite.ops.neural.windows import check_format

__all__ = [
    "batch_to_space",
    "batch_to_space_nd",
    "depth_to_space",
    "required_space_to_batch_paddings",
    "space_to_batch",
    "space_to_batch_nd",
    "space_to_depth",
]


def _block(block_size: Any) -> int:
    block = as_int(block_size, "block_size")
    if block < 2:
        raise ValueError(f"block_size must be at least 2, not {block}.")
    return block


def _divided(size: Any, parts: int, what: str) -> Any:
    if isinstance(size, int) and size % parts:
        raise ValueError(f"{what}, {size}, must be divisible by {parts}.")
    return size // parts


def _regrouped(
    x: Tensor, split: list[Any], order: Any, joined: list[Any], name: str | None
) -> Tensor:
    return reshaping.reshape(
        reshaping.transpose(reshaping.reshape(x, split), order), joined, name=name
    )


def depth_to_space(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Spread each pixel's channels over a square block of pixels: a pixel shuffle."""
    block, channels_first = _block(block_size), check_format(data_format) == "NCHW"
    with name_scope(name, "DepthToSpace", [input]) as scope:
        x = sources.of_rank(input, 4, "the input of depth_to_space")
        n, h, w, c = (sources.size_along(x, data_format.index(axis)) for axis in "NHWC")
        c = _divided(c, block * block, "The number of channels")
        if channels_first:
            joined = [n, c, h * block, w * block]
            return _regrouped(x, [n, block, block, c, h, w], [0, 3, 4, 1, 5, 2], joined, scope)
        joined = [n, h * block, w * block, c]
        return _regrouped(x, [n, h, w, block, block, c], [0, 1, 3, 2, 4, 5], joined, scope)


def space_to_depth(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Stack each square block of pixels along the channels of one pixel."""
    block, channels_first = _block(block_size), check_format(data_format) == "NCHW"
    with name_scope(name, "SpaceToDepth", [input]) as scope:
        x = sources.of_rank(input, 4, "the input of space_to_depth")
        n, h, w, c = (sources.size_along(x, data_format.index(axis)) for axis in "NHWC")
        h, w = _divided(h, block, "The height"), _divided(w, block, "The width")
        if channels_first:
            joined = [n, c * block * block, h, w]
            return _regrouped(x, [n, c, h, block, w, block], [0, 3, 5, 1, 2, 4], joined, scope)
        joined = [n, h, w, c * block * block]
        return _regrouped(x, [n, h, block, w, block, c], [0, 1, 3, 2, 4, 5], joined, scope)


def _block_shape(block_shape: TensorLike) -> tuple[int, ...]:
    blocks = static_ints(block_shape, "block_shape")
    if min(blocks, default=0) < 1:
        raise ValueError(f"block_shape must hold positive sizes, not {list(blocks)}.")
    return blocks


def _for_every_axis(pairs: TensorLike, blocks: int, rank: int) -> Tensor:
    """`[before, after]` for every axis, from those for the axes that are cut into blocks."""
    pairs = sources.to_int32(pairs)
    if rank <= blocks or not compatible(pairs.sizes, (blocks, 2)):
        raise ValueError(
            f"Blocks along {blocks} axes need an input of a higher rank and {blocks} [before, "
            f"after] pairs, but the rank is {rank} and the pairs have shape {pairs.shape}."
        )
    pairs = pairs if pairs.sizes == (blocks, 2) else sources.ensure_shape(pairs, (blocks, 2))
    return joining.concat([[[0, 0]], pairs, np.zeros((rank - blocks - 1, 2), "int32")], 0)


def _batch_order(blocks: int, rank: int) -> list[int]:
    """Takes `[batch, rows, block, columns, block, ...]` to `[block, block, batch, rows, ...]`."""
    within = list(range(2, 2 * blocks + 1, 2))
    return within + [axis for axis in range(rank + blocks) if axis not in within]


def space_to_batch_nd(
    input: TensorLike, block_shape: TensorLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    """Pad the axes after the first, then make a batch item of each position within a block."""
    blocks = _block_shape(block_shape)
    with name_scope(name, "SpaceToBatchND", [input, paddings]) as scope:
        x = convert_to_tensor(input)
        rank = len(sources.sizes_of(x))
        x = padding.pad(x, _for_every_axis(paddings, len(blocks), rank))
        batch, *sizes = sources.sizes_of(x)
        outer = [_divided(size, block, "A padded size") for size, block in zip(sizes, blocks)]
        rest = sizes[len(blocks) :]
        split = [batch, *(size for pair in zip(outer, blocks) for size in pair), *rest]
        joined = [batch * math.prod(blocks), *outer, *rest]
        return _regrouped(x, split, _batch_order(len(blocks), rank), joined, scope)


def batch_to_space_nd(
    input: TensorLike, block_shape: TensorLike, crops: TensorLike, name: str | None = None
) -> Tensor:
    """The reverse of `space_to_batch_nd`: interleave batch items, then crop."""
    blocks = _block_shape(block_shape)
    with name_scope(name, "BatchToSpaceND", [input, crops]) as scope:
        x = convert_to_tensor(input)
        batch, *sizes = sources.sizes_of(x)
        crops = _for_every_axis(crops, len(blocks), len(x.shape))
        batch = _divided(batch, math.prod(blocks), "The batch size")
        joined = [
            batch,
            *(size * block for size, block in zip(sizes, blocks)),
            *sizes[len(blocks) :],
        ]
        order = np.argsort(_batch_order(len(blocks), len(x.shape)))
        x = _regrouped(x, [*blocks, batch, *sizes], order, joined, None)
        kept = [size - crops[axis, 0] - crops[axis, 1] for axis, size in enumerate(joined)]
        kept = [batch, *kept[1 : len(blocks) + 1], *sizes[len(blocks) :]]
        return indexing.slice_(x, crops[:, 0], kept, name=scope)


def space_to_batch(
    input: TensorLike,
    paddings: TensorLike,
    block_size: Any = None,
    name: str | None = None,
    block_shape: Any = None,
) -> Tensor:
    """`space_to_batch_nd` for images and square blocks."""
    block = _block(either(block_shape, block_size, "block_shape", "block_size"))
    x = sources.of_rank(input, 4, "the input of space_to_batch")
    return space_to_batch_nd(x, [block, block], paddings, name)


def batch_to_space(
    input: TensorLike,
    crops: TensorLike,
    block_size: Any = None,
    name: str | None = None,
    block_shape: Any = None,
) -> Tensor:
    """`batch_to_space_nd` for images and square blocks."""
    block = _block(either(block_shape, block_size, "block_shape", "block_size"))
    x = sources.of_rank(input, 4, "the input of batch_to_space")
    return batch_to_space_nd(x, [block, block], crops, name)


def required_space_to_batch_paddings(
    input_shape: TensorLike,
    block_shape: TensorLike,
    base_paddings: TensorLike = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The paddings that make sizes multiples of the blocks, and the crops that undo the extra."""
    blocks = _block_shape(block_shape)
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, base_paddings]):
        sizes = convert_to_tensor(input_shape, "int32")
        base = [[0, 0]] * len(blocks) if base_paddings is None else base_paddings
        pairs = joining.unstack(convert_to_tensor(base, "int32"), len(blocks))
        extra = [-(sizes[i] + pairs[i][0] + pairs[i][1]) % block for i, block in enumerate(blocks)]
        paddings = [[pair[0], pair[1] + more] for pair, more in zip(pairs, extra)]
        crops = [[0, more] for more in extra]
        return joining.stack(paddings, name="paddings"), joining.stack(crops, name="crops")
