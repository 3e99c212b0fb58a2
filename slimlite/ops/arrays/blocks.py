"""Moving blocks of pixels to and from the channel or batch axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Dims, Size, Sizes, as_int, compatible, show, with_rank
from slimlite.ops.arrays import joining
from slimlite.ops.base import Op, convert_to_tensor, declare, either, known_entries, static_ints
from slimlite.ops.core import sources
from slimlite.ops.neural.windows import check_format

__all__ = [
    "BatchToSpaceND",
    "DepthToSpace",
    "Regrouping",
    "SpaceToBatchND",
    "SpaceToDepth",
    "batch_to_space",
    "batch_to_space_nd",
    "depth_to_space",
    "required_space_to_batch_paddings",
    "space_to_batch",
    "space_to_batch_nd",
    "space_to_depth",
]


class Regrouping(NamedTuple):
    """A reshape, a transposition and a reshape, which is what each of these ops does."""

    split: Sequence[Any]
    order: Sequence[int]
    joined: Sequence[Any]

    def apply(self, x: Array) -> Array:
        """The regrouped array."""
        return x.reshape(self.split).transpose(self.order).reshape(self.joined)


def _block(block_size: Any) -> int:
    block = as_int(block_size, "block_size")
    if block < 2:
        raise ValueError(f"block_size must be at least 2, not {block}.")
    return block


def _divided(size: Size, parts: Size, what: str) -> Size:
    if size is None or parts is None:
        return None
    if size % parts:
        raise ValueError(f"{what}, {size}, must be divisible by {parts}.")
    return size // parts


def _times(*sizes: Size) -> Size:
    return None if None in sizes else math.prod(size or 0 for size in sizes)


class _Shuffle(Op):
    block_size: int
    data_format: str

    def by_letter(self, sizes: Sizes) -> Dims:
        """An input's batch size, height, width and channels."""
        _block(self.block_size)
        layout = check_format(self.data_format)
        return tuple(with_rank(sizes, 4)[layout.index(letter)] for letter in "NHWC")

    def in_layout(self, *sizes: Size) -> Dims:
        """The reverse of `by_letter`."""
        return tuple(sizes["NHWC".index(letter)] for letter in self.data_format)

    def regrouping(self, sizes: Sequence[Any]) -> Regrouping:
        """How an input of these sizes is rearranged."""
        raise NotImplementedError


@declare("DepthToSpace(input: T; block_size: int, data_format='NHWC') -> output: T")
class DepthToSpace(_Shuffle):
    def shape(self, x: Spec) -> Sizes:
        (n, h, w, c), block = self.by_letter(x.sizes), self.block_size
        c = _divided(c, block * block, "the number of channels")
        return self.in_layout(n, _times(h, block), _times(w, block), c)

    def regrouping(self, sizes: Sequence[Any]) -> Regrouping:
        (n, h, w, c), k = self.by_letter(tuple(sizes)), self.block_size
        assert h is not None and w is not None and c is not None
        joined = self.in_layout(n, h * k, w * k, c // (k * k))
        if self.data_format == "NCHW":
            return Regrouping([n, k, k, joined[1], h, w], [0, 3, 4, 1, 5, 2], joined)
        return Regrouping([n, h, w, k, k, joined[3]], [0, 1, 3, 2, 4, 5], joined)

    def compute(self, x: Array) -> Array:
        return self.regrouping(x.shape).apply(x)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.sibling(SpaceToDepth)(dy)]


@declare("SpaceToDepth(input: T; block_size: int, data_format='NHWC') -> output: T")
class SpaceToDepth(_Shuffle):
    def shape(self, x: Spec) -> Sizes:
        (n, h, w, c), block = self.by_letter(x.sizes), self.block_size
        h, w = _divided(h, block, "the height"), _divided(w, block, "the width")
        return self.in_layout(n, h, w, _times(c, block, block))

    def regrouping(self, sizes: Sequence[Any]) -> Regrouping:
        (n, h, w, c), k = self.by_letter(tuple(sizes)), self.block_size
        assert h is not None and w is not None and c is not None
        h, w = h // k, w // k
        joined = self.in_layout(n, h, w, c * (k * k))
        if self.data_format == "NCHW":
            return Regrouping([n, c, h, k, w, k], [0, 3, 5, 1, 2, 4], joined)
        return Regrouping([n, h, k, w, k, c], [0, 1, 3, 2, 4, 5], joined)

    def compute(self, x: Array) -> Array:
        return self.regrouping(x.shape).apply(x)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.sibling(DepthToSpace)(dy)]


def depth_to_space(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Spread each pixel's channels over a square block of pixels: a pixel shuffle."""
    return DepthToSpace(_block(block_size), check_format(data_format))(input, name=name)


def space_to_depth(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Stack each square block of pixels along the channels of one pixel."""
    return SpaceToDepth(_block(block_size), check_format(data_format))(input, name=name)


def _margins(sizes: Dims, blocks: Dims, pairs: Spec) -> list[Size]:
    """How much is padded or cropped along each axis that is cut into blocks."""
    if any(block is not None and block < 1 for block in blocks):
        raise ValueError(f"block_shape must hold positive sizes, not {show(blocks)}.")
    if len(sizes) <= len(blocks) or not compatible(pairs.sizes, (len(blocks), 2)):
        raise ValueError(
            f"blocks along {len(blocks)} axes need an input of a higher rank and {len(blocks)} "
            f"[before, after] pairs, but the rank is {len(sizes)} and the pairs have shape "
            f"{show(pairs.sizes)}."
        )
    known: Any = [[None]] * len(blocks) if pairs.known is None else pairs.known.tolist()
    if any(amount is not None and amount < 0 for pair in known for amount in pair):
        raise ValueError(f"paddings and crops cannot be negative, but are {known}.")
    return [None if None in pair else sum(pair) for pair in known]


def _batch_order(blocks: int, rank: int) -> list[int]:
    """Takes `[batch, rows, block, columns, block, ...]` to `[block, block, batch, rows, ...]`."""
    within = list(range(2, 2 * blocks + 1, 2))
    return within + [axis for axis in range(rank + blocks) if axis not in within]


def _open(sizes: Sizes) -> Sizes:
    return None if sizes is None else (None,) * len(sizes)


@declare(
    "SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings; Tblock_shape=int32, "
    "Tpaddings=int32) -> output: T"
)
class SpaceToBatchND(Op):
    signature = "TII"

    def shape(self, x: Spec, block_shape: Spec, paddings: Spec) -> Sizes:
        sizes, blocks = x.sizes, known_entries(block_shape)
        if sizes is None or blocks is None:
            return _open(sizes)
        outer = [
            None if size is None or more is None else _divided(size + more, block, "a padded size")
            for more, size, block in zip(_margins(sizes, blocks, paddings), sizes[1:], blocks)
        ]
        return _times(sizes[0], *blocks), *outer, *sizes[len(blocks) + 1 :]

    @staticmethod
    def regrouping(sizes: Sequence[Any], blocks: Sequence[int]) -> Regrouping:
        """How a padded input of these sizes is rearranged."""
        outer = [size // block for size, block in zip(sizes[1:], blocks)]
        rest = sizes[len(blocks) + 1 :]
        split = [sizes[0], *(size for pair in zip(outer, blocks) for size in pair), *rest]
        joined = [sizes[0] * math.prod(blocks), *outer, *rest]
        return Regrouping(split, _batch_order(len(blocks), len(sizes)), joined)

    def compute(self, x: Array, blocks: Array, paddings: Array) -> Array:
        if paddings.any():
            x = np.pad(x, [(0, 0), *paddings.tolist(), *[(0, 0)] * (x.ndim - blocks.size - 1)])
        return self.regrouping(x.shape, blocks.tolist()).apply(x)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [BatchToSpaceND()(dy, *op.inputs[1:])]


@declare(
    "BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops; Tblock_shape=int32, "
    "Tcrops=int32) -> output: T"
)
class BatchToSpaceND(Op):
    signature = "TII"

    def shape(self, x: Spec, block_shape: Spec, crops: Spec) -> Sizes:
        sizes, blocks = x.sizes, known_entries(block_shape)
        if sizes is None or blocks is None:
            return _open(sizes)
        kept: list[Size] = []
        for less, size, block in zip(_margins(sizes, blocks, crops), sizes[1:], blocks):
            whole = _times(size, block)
            if whole is not None and (less or 0) > whole:
                raise ValueError(f"an axis of size {whole} cannot be cropped by {less}.")
            kept.append(None if whole is None or less is None else whole - less)
        batch = _divided(sizes[0], _times(*blocks), "the batch size")
        return batch, *kept, *sizes[len(blocks) + 1 :]

    @staticmethod
    def regrouping(sizes: Sequence[Any], blocks: Sequence[int]) -> Regrouping:
        """How an input of these sizes is rearranged, before it is cropped."""
        batch, rest = sizes[0] // math.prod(blocks), sizes[len(blocks) + 1 :]
        joined = [batch, *(size * block for size, block in zip(sizes[1:], blocks)), *rest]
        order = np.argsort(_batch_order(len(blocks), len(sizes))).tolist()
        return Regrouping([*blocks, batch, *sizes[1:]], order, joined)

    def compute(self, x: Array, blocks: Array, crops: Array) -> Array:
        y = self.regrouping(x.shape, blocks.tolist()).apply(x)
        kept = (slice(before, -after or None) for before, after in crops.tolist())
        return y[(slice(None), *kept)]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [SpaceToBatchND()(dy, *op.inputs[1:])]


def space_to_batch_nd(
    input: TensorLike, block_shape: TensorLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    """Pad the axes after the first, then make a batch item of each position within a block."""
    return SpaceToBatchND()(input, block_shape, paddings, name=name)


def batch_to_space_nd(
    input: TensorLike, block_shape: TensorLike, crops: TensorLike, name: str | None = None
) -> Tensor:
    """The reverse of `space_to_batch_nd`: interleave batch items, then crop."""
    return BatchToSpaceND()(input, block_shape, crops, name=name)


@declare(
    "SpaceToBatch(input: T, paddings: Tpaddings; Tpaddings=int32, block_size: int) -> output: T"
)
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


@declare("BatchToSpace(input: T, crops: Tidx; block_size: int, Tidx=int32) -> output: T")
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
    blocks = static_ints(block_shape, "block_shape")
    if min(blocks, default=0) < 1:
        raise ValueError(f"block_shape must hold positive sizes, not {list(blocks)}.")
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, base_paddings]):
        sizes = convert_to_tensor(input_shape, "int32")
        base = [[0, 0]] * len(blocks) if base_paddings is None else base_paddings
        pairs = joining.unstack(convert_to_tensor(base, "int32"), len(blocks))
        extra = [-(sizes[i] + pairs[i][0] + pairs[i][1]) % block for i, block in enumerate(blocks)]
        paddings = [[pair[0], pair[1] + more] for pair, more in zip(pairs, extra)]
        crops = [[0, more] for more in extra]
        return joining.stack(paddings, name="paddings"), joining.stack(crops, name="crops")
