"""Converters for the ops that move blocks of pixels to and from the channel or batch axis."""

from __future__ import annotations

import dataclasses
from typing import Any

from slimlite.export.builder import Value
from slimlite.export.converters.table import converts
from slimlite.ops.arrays.blocks import (
    BatchToSpaceND,
    DepthToSpace,
    Regrouping,
    SpaceToBatchND,
    SpaceToDepth,
)

__all__: list[str] = []


def _sizes(x: Value) -> list[Any]:
    return [x.size(axis) for axis in range(x.rank)]


def _regrouped(x: Value, how: Regrouping) -> Value:
    split = x.arranged().apply("Reshape", x.builder.vector(how.split), allowzero=1)
    moved = split.apply("Transpose", perm=tuple(how.order))
    return moved.apply("Reshape", x.builder.vector(how.joined), allowzero=1)


@converts(DepthToSpace, SpaceToDepth)
def _shuffle(op: Any, x: Value) -> Value:
    return _regrouped(
        x, op.regrouping(_sizes(dataclasses.replace(x, sizes=x.sizes or (None,) * 4)))
    )


@converts(SpaceToBatchND)
def _space_to_batch(op: Any, x: Value, blocks: Value, paddings: Value) -> Value:
    amounts = paddings.entries()
    before, after = ([0, *amounts[side::2], *[0] * x.rank][: x.rank] for side in (0, 1))
    padded = x.apply("Pad", x.builder.vector(x.permuted(before) + x.permuted(after)))
    sizes = [size + low + high for size, low, high in zip(_sizes(x), before, after)]
    return _regrouped(padded, op.regrouping(sizes, blocks.numbers("block_shape")))


@converts(BatchToSpaceND)
def _batch_to_space(op: Any, x: Value, blocks: Value, crops: Value) -> Value:
    how, amounts = op.regrouping(_sizes(x), blocks.numbers("block_shape")), crops.entries()
    ends = [size - less for size, less in zip(how.joined[1:], amounts[1::2])]
    bounds = x.builder.vector(amounts[::2]), x.builder.vector(ends)
    return _regrouped(x, how).apply("Slice", *bounds, list(range(1, len(ends) + 1)))
