"""The stacks on which TensorFlow 1's loops keep the values that their gradients need."""

from __future__ import annotations

from slimlite._types import Array
from slimlite.graph import DType, Spec, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.ops.base import Op, declare
from slimlite.ops.stateful.resources import boxed

__all__ = ["StackPopV2", "StackPushV2", "StackV2"]


@declare("StackV2(max_size: int32; elem_type: type, hint stack_name='') -> handle: resource")
class StackV2(Op):
    """A new stack, which lasts for the run."""

    elem_type: DType
    signature = "I"
    stateful = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.resource

    def shape(self, size: Spec) -> Sizes:
        return ()

    def compute(self, size: Array) -> Array:
        return boxed([])


@declare("StackPushV2(handle: resource, elem: T; hint swap_memory=False) -> output: T")
class StackPushV2(Op):
    signature = "AT"
    stateful = True

    def shape(self, stack: Spec, item: Spec) -> Sizes:
        return item.sizes

    def compute(self, stack: Array, item: Array) -> Array:
        stack.item().append(item)
        return item


@declare("StackPopV2(handle: resource) -> elem: elem_type")
class StackPopV2(Op):
    elem_type: DType
    signature = "A"
    stateful = True

    def output_dtype(self, *inputs: DType) -> DType:
        return self.elem_type

    def shape(self, stack: Spec) -> Sizes:
        return None

    def compute(self, stack: Array) -> Array:
        item: Array = stack.item().pop()
        return item
