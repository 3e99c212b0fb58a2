"""Calls into the kernel backend that stand in for one node or a few."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from slimlite._types import Array
from slimlite.kernels.backend import Backend
from slimlite.runtime.nodes import Node, Values

__all__ = ["DIRECT", "BatchNorm", "BatchNormGrad", "Direct", "Fast", "Shapes"]

Shapes = Mapping[int, Any]
"""The shape of each slot that a group of nodes touches."""


class Fast:
    """A faster way to compute some float32 nodes.

    Attributes:
        nodes: The nodes, in order. The first output of the last one is the main result.
        layout: "NHWC", "NCHW", or "NC" for matrices. The backend sees all three as NHWC.
    """

    def __init__(self, nodes: list[Node], layout: str) -> None:
        self.nodes = nodes
        self.layout = layout
        self.result = nodes[-1].outputs[0]

    def inward(self, x: Array) -> Array:
        """An NHWC view of an input."""
        if self.layout == "NHWC":
            return x
        return x.transpose(0, 2, 3, 1) if self.layout == "NCHW" else x[None, :, None]

    def outward(self, out: Array) -> Array:
        """The main result, as a view of the buffer that the backend filled."""
        if self.layout == "NHWC":
            return out
        return out.transpose(0, 3, 1, 2) if self.layout == "NCHW" else out[0, :, 0]

    def buffer_shape(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of that buffer, for a result of these sizes."""
        if self.layout == "NHWC":
            return sizes
        return (
            (sizes[0], *sizes[2:], sizes[1])
            if self.layout == "NCHW"
            else (1, sizes[0], 1, sizes[1])
        )

    def fits(self, shapes: Shapes) -> bool:
        """Whether it can do the work for these shapes."""
        return True

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        """Fill `out`, and the slots of any other results. Return False if it cannot after all."""
        raise NotImplementedError


def _max_pool_grad(backend: Backend, op: Any, inputs: Sequence[Array], out: Array) -> None:
    backend.max_pool_grad(inputs[0], inputs[1], inputs[2], op.pool_window, out)


def _avg_pool_grad(backend: Backend, op: Any, inputs: Sequence[Array], out: Array) -> None:
    backend.avg_pool_grad(inputs[1], op.pool_window, out)


def _depthwise_input_grad(backend: Backend, op: Any, inputs: Sequence[Array], out: Array) -> None:
    _, weights, dy = inputs
    backend.depthwise_input_grad(dy, weights, op.window(weights.shape[:2]), out)


def _filter_grad(backend: Backend, op: Any, inputs: Sequence[Array], out: Array) -> None:
    kernel = backend.depthwise_filter_grad if op.depthwise else backend.filter_grad
    kernel(inputs[0], inputs[2], op.window(out.shape[:2]), out)


def _resize(backend: Backend, op: Any, inputs: Sequence[Array], out: Array) -> None:
    backend.resize(inputs[0], op.sampling, out)


DIRECT: dict[
    str, tuple[Callable[[Backend, Any, Sequence[Array], Array], None], tuple[int, ...]]
] = {
    "MaxPool": (lambda backend, op, x, out: backend.max_pool(x[0], op.pool_window, out), (0,)),
    "AvgPool": (lambda backend, op, x, out: backend.avg_pool(x[0], op.pool_window, out), (0,)),
    "AvgPoolGrad": (_avg_pool_grad, (1,)),
    "MaxPoolGrad": (_max_pool_grad, (0, 1, 2)),
    "Conv2DBackpropFilter": (_filter_grad, (0, 2)),
    "DepthwiseConv2dNativeBackpropFilter": (_filter_grad, (0, 2)),
    "DepthwiseConv2dNativeBackpropInput": (_depthwise_input_grad, (2,)),
    "ResizeNearestNeighbor": (_resize, (0,)),
    "ResizeBilinear": (_resize, (0,)),
    "ResizeBicubic": (_resize, (0,)),
    "ResizeArea": (_resize, (0,)),
}
"""Op types with a backend kernel of their own: how to call it, and which inputs are images."""


class Direct(Fast):
    """One node of a type in `DIRECT`."""

    def __init__(self, node: Node) -> None:
        super().__init__([node], getattr(node.definition, "data_format", "NHWC"))
        self._call, self._images = DIRECT[node.type]
        self._gives_weights = node.type.endswith("Filter")

    def outward(self, out: Array) -> Array:
        return out if self._gives_weights else super().outward(out)

    def buffer_shape(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        return sizes if self._gives_weights else super().buffer_shape(sizes)

    def fits(self, shapes: Shapes) -> bool:
        channels = shapes[self.nodes[0].inputs[0]][self.layout.index("C") :][:1]
        return not self._gives_weights or channels == shapes[self.result][2:3]  # Not grouped.

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        (node,) = self.nodes
        inputs = [values[slot] for slot in node.inputs]
        for place in self._images:
            inputs[place] = self.inward(inputs[place])
        self._call(backend, node.definition, inputs, out)
        return True


class BatchNorm(Fast):
    """A batch norm in training mode, and perhaps the ReLU after it."""

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        node = self.nodes[0]
        op: Any = node.definition
        x, scale, offset = (values[slot] for slot in node.inputs[:3])
        x, relu = self.inward(x), len(self.nodes) > 1
        mean, variance = backend.batch_norm(x, scale, offset, op.epsilon, relu, out)
        for slot, value in zip(node.outputs[1:], op.statistics(mean, variance, x)):
            values[slot] = value
        return True


class BatchNormGrad(Fast):
    """The gradient of a batch norm in training mode, and perhaps of the ReLU after it."""

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        first, node = self.nodes[0], self.nodes[-1]
        x, scale, mean, variance = (values[slot] for slot in node.inputs[1:5])
        values[node.outputs[3]] = values[node.outputs[4]] = scale[:0]
        dy = self.inward(values[first.inputs[0]])
        relu_output = None if first is node else self.inward(values[first.inputs[1]])
        epsilon = vars(node.definition)["epsilon"]
        values[node.outputs[1]], values[node.outputs[2]] = backend.batch_norm_grad(
            dy, self.inward(x), scale, (mean, variance), epsilon, relu_output, out
        )
        return True
