"""Batch norm in training mode, and its gradient."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Backend
from slimlite.ops.neural.normalization import FusedBatchNormGradV3, FusedBatchNormV3
from slimlite.runtime.fused.base import Fused, Shapes
from slimlite.runtime.nodes import Node, Values

__all__ = ["BatchNorm", "BatchNormGrad"]


class BatchNorm(Fused):
    """A batch norm, and perhaps the ReLU after it."""

    def __init__(self, parts: list[Node], op: FusedBatchNormV3) -> None:
        super().__init__(parts, op.data_format)
        self._op = op

    @property
    def anchor(self) -> Node:
        return self.parts[0]  # Other nodes may read its statistics before the ReLU was built.

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        node, op = self.parts[0], self._op
        x, scale, offset = (values[slot] for slot in node.inputs[:3])
        x, relu = self.inward(x), len(self.parts) > 1
        mean, variance = backend.batch_norm(x, scale, offset, op.epsilon, relu, out)
        for slot, value in zip(node.outputs[1:], op.statistics(mean, variance, x)):
            values[slot] = value
        return True


class BatchNormGrad(Fused):
    """The gradient of a batch norm, and perhaps of the ReLU after it.

    `offset` is the slot of the batch norm's offset, if the ReLU is known to be that of its result.
    """

    def __init__(
        self, parts: list[Node], op: FusedBatchNormGradV3, offset: int | None = None
    ) -> None:
        super().__init__(parts, op.data_format)
        self._epsilon, self._offset = op.epsilon, offset

    def as_node(self) -> Node:
        node = super().as_node()
        if self._offset is not None and self._offset not in node.inputs:
            node.inputs.append(self._offset)
        return node

    def overwrites(self, shapes: Shapes) -> int | None:
        dy, *others = self.parts[0].inputs
        return None if dy in (*others, *self.parts[-1].inputs[1:]) else dy

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        first, node = self.parts[0], self.parts[-1]
        x, scale, mean, variance = (values[slot] for slot in node.inputs[1:5])
        values[node.outputs[3]] = values[node.outputs[4]] = np.empty(0, np.float32)
        dy = self.inward(values[first.inputs[0]])
        relu_output = None if first is node else self.inward(values[first.inputs[1]])
        offset = None if self._offset is None else values[self._offset]
        values[node.outputs[1]], values[node.outputs[2]] = backend.batch_norm_grad(
            dy, self.inward(x), scale, (mean, variance), self._epsilon, relu_output, out, offset
        )
        return True
