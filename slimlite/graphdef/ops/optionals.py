"""Optional values, in which TensorFlow 2's `If` keeps what the gradient of one branch needs."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite._types import Array
from slimlite.graph import DType, Spec, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.ops.base import Op, declare
from slimlite.ops.stateful.resources import boxed

__all__ = ["OptionalFromValue", "OptionalGetValue"]


@declare(
    "OptionalFromValue(components: *Toutput_types) -> optional: variant",
    "OptionalNone() -> optional: variant",
)
class OptionalFromValue(Op):
    signature = "A*"
    stateful = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.variant

    def shape(self, *inputs: Spec) -> Sizes:
        return ()

    def compute(self, *values: Array) -> Array:
        return boxed(values)


@declare(
    "OptionalGetValue(optional: variant; output_shapes: list(shape)) -> components: *output_types"
)
class OptionalGetValue(Op):
    output_types: tuple[DType, ...]
    output_shapes: tuple[Sizes, ...]
    signature = "A"
    several = True
    stateful = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return self.output_types

    def shape(self, optional: Spec) -> Sequence[Sizes]:
        return self.output_shapes

    def compute(self, optional: Array) -> Sequence[Array]:
        values: Sequence[Array] = optional.item()
        if len(values) != len(self.output_types):
            raise ValueError("it has no value.")
        return values
