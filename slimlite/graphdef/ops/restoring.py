"""The op with which a graph reads a checkpoint for itself."""

from __future__ import annotations

import os
from collections.abc import Sequence

from slimlite._types import Array
from slimlite.checkpoint import CheckpointReader
from slimlite.graph import DType, Spec
from slimlite.graph.sizes import Sizes, show
from slimlite.ops.base import Op, declare

__all__ = ["RestoreV2"]


@declare(
    "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> tensors: *dtypes"
)
class RestoreV2(Op):
    """Gives entries by name. A slice such as "4 6 0,2:-" is a shape, then starts and lengths."""

    dtypes: tuple[DType, ...]
    signature = "AAA"
    several = True
    stateful = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return self.dtypes

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [None] * len(self.dtypes)

    def compute(self, prefix: Array, names: Array, slices: Array) -> list[Array]:
        reader, found = CheckpointReader(os.fsdecode(prefix.item())), []
        for name, part, dtype in zip(names.flat, slices.flat, self.dtypes, strict=True):
            value = reader.get_tensor(name)
            *sizes, spans = part.decode().split() or [""]
            if value.dtype != dtype.numpy or (spans and value.shape != tuple(map(int, sizes))):
                raise ValueError(
                    f"{name.decode()} is {value.dtype}{show(value.shape)} in {reader.prefix}, "
                    "which is not what the graph saved."
                )
            found.append(value[tuple(map(_span, spans.split(":")))] if spans else value)
        return found


def _span(text: str) -> slice:
    start, _, length = text.partition(",")
    return slice(int(start), int(start) + int(length)) if length else slice(None)
