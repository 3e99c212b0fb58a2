"""Dealing the rows of a tensor out to several, and putting them together again."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, compatible, merge, show
from slimlite.ops.arrays import filling, indexing, joining, reshaping
from slimlite.ops.base import Op, declare
from slimlite.ops.core import sources

__all__ = ["dynamic_partition", "dynamic_stitch"]


def _row_shape(data: Spec, numbers: Spec) -> Sizes:
    """The shape of the part of `data` that each of the numbers is for."""
    if data.sizes is None or numbers.sizes is None:
        return None
    if not compatible(data.sizes[: len(numbers.sizes)], numbers.sizes):
        raise ValueError(
            f"the data's shape, {show(data.sizes)}, must begin with one that is compatible "
            f"with {show(numbers.sizes)}."
        )
    return data.sizes[len(numbers.sizes) :]


@declare("DynamicPartition(data: T, partitions: int32) -> outputs: num_partitions*T")
class DynamicPartition(Op):
    num_partitions: int
    signature = "TI"
    several = True
    views = False

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * self.num_partitions

    def shape(self, data: Spec, numbers: Spec) -> list[Sizes]:
        row = _row_shape(data, numbers)
        return [None if row is None else (None, *row)] * self.num_partitions

    def compute(self, data: Array, numbers: Array) -> list[Array]:
        outside = numbers[(numbers < 0) | (numbers >= self.num_partitions)]
        if outside.size:
            raise ValueError(f"partition {outside[0]} is not in [0, {self.num_partitions}).")
        return [data[numbers == each] for each in range(self.num_partitions)]

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        data, numbers = op.inputs
        places = reshaping.reshape(filling.range_(sources.size(numbers)), sources.shape(numbers))
        rows = dynamic_stitch(self.build(places, numbers).outputs, joining.or_zeros(op, gradients))
        return [reshaping.reshape(rows, sources.shape(data))]


def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """The rows of `data` that have each partition number, as a list."""
    return DynamicPartition(int(num_partitions)).build(data, partitions, name=name).outputs


@declare(
    "DynamicStitch(indices: N*int32, data: N*T) -> merged: T",
    "ParallelDynamicStitch(indices: N*int32, data: N*T) -> merged: T",
)
class DynamicStitch(Op):
    moves = True
    views = False

    def roles(self, count: int) -> str:
        return "I" * (count // 2) + "T" * (count // 2)

    def shape(self, *inputs: Spec) -> Sizes:
        indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        row = functools.reduce(merge, map(_row_shape, data, indices))
        known = [each.known for each in indices if each.known is not None]
        if row is None or len(known) < len(indices) or any(x.dtype == object for x in known):
            return None if row is None else (None, *row)
        return 1 + max(int(each.max(initial=-1)) for each in known), *row

    def compute(self, *inputs: Array) -> Array:
        indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        places = np.concatenate(indices, None)
        if places.min(initial=0) < 0:
            raise ValueError(f"indices cannot be negative, but one is {places.min()}.")
        dtype = np.result_type(*data)
        shape = places.max(initial=-1) + 1, *data[0].shape[indices[0].ndim :]
        merged = np.full(shape, b"" if dtype.kind == "O" else 0, dtype)
        for numbers, rows in zip(indices, data):
            merged[numbers.ravel()] = rows.reshape(numbers.size, *shape[1:])
        return merged

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        # As in TensorFlow, a row that a later one replaced gets that one's gradient too.
        indices = op.inputs[: len(op.inputs) // 2]
        return [*[None] * len(indices), *(indexing.gather(dy, each) for each in indices)]


def dynamic_stitch(
    indices: Sequence[TensorLike], data: Sequence[TensorLike], name: str | None = None
) -> Tensor:
    """One tensor with each row of `data` at its index. Where indices repeat, the last wins."""
    if len(indices) != len(data) or not len(data):
        raise ValueError(f"dynamic_stitch got {len(indices)} indices for {len(data)} tensors.")
    return DynamicStitch()(*indices, *data, name=name)
