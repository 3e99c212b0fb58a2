"""Ops on images that have a backend kernel of their own: pooling, resizing and some gradients."""

from __future__ import annotations

from slimlite._types import Array
from slimlite.graph import Definition
from slimlite.kernels.backend import Backend
from slimlite.ops.neural.convolution import ConvBackpropFilter, ConvBackpropInput
from slimlite.ops.neural.pooling import AvgPool, AvgPoolGrad, MaxPool, MaxPoolGrad
from slimlite.ops.neural.windows import Sliding
from slimlite.ops.vision.resize import Resize
from slimlite.runtime.fused.base import Band, Fused, Shape, Shapes
from slimlite.runtime.nodes import Node, Values

__all__ = ["Single", "image_inputs"]

_IMAGES: dict[type, tuple[int, ...]] = {
    AvgPool: (0,),
    AvgPoolGrad: (1,),
    ConvBackpropFilter: (0, 2),
    ConvBackpropInput: (2,),
    MaxPool: (0,),
    MaxPoolGrad: (0, 1, 2),
    Resize: (0,),
}


def image_inputs(op: Definition) -> tuple[int, ...]:
    """Which inputs are images, if `Single` can compute the op."""
    is_a_layer = type(op) is ConvBackpropInput and not op.depthwise
    return () if is_a_layer else _IMAGES.get(type(op), ())


class Single(Fused):
    """One node that has `image_inputs`."""

    def __init__(self, node: Node) -> None:
        op = node.definition
        super().__init__([node], op.data_format if isinstance(op, Sliding) else "NHWC")
        self._images = image_inputs(op)
        self._gives_weights = node.kind is ConvBackpropFilter
        self.repeats = node.kind in (AvgPool, MaxPool, Resize)
        if self.layout == "NHWC" and node.kind in (AvgPool, MaxPool):
            self.reads_slices, self.writes_slices = node.inputs[:1], True

    def outward(self, out: Array) -> Array:
        return out if self._gives_weights else super().outward(out)

    def buffer_shape(self, sizes: Shape) -> Shape:
        return sizes if self._gives_weights else super().buffer_shape(sizes)

    def fits(self, shapes: Shapes) -> bool:
        channels = shapes[self.parts[0].inputs[0]][self.layout.index("C") :][:1]
        return not self._gives_weights or channels == shapes[self.result][2:3]  # Not grouped.

    def band(self, shapes: Shapes) -> Band | None:
        (node,) = self.parts
        if isinstance(op := node.definition, AvgPool | MaxPool) and self.writes_slices:
            return Band(node.inputs[0], op.pool_window.size[0])
        return Band(None) if node.kind is Resize else None

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        (node,) = self.parts
        op, inputs = node.definition, [values[slot] for slot in node.inputs]
        for place in self._images:
            inputs[place] = self.inward(inputs[place])
        match op:
            case MaxPool():
                backend.max_pool(inputs[0], op.pool_window, out)
            case AvgPool():
                backend.avg_pool(inputs[0], op.pool_window, out)
            case MaxPoolGrad():
                backend.max_pool_grad(inputs[0], inputs[1], inputs[2], op.pool_window, out)
            case AvgPoolGrad():
                backend.avg_pool_grad(inputs[1], op.pool_window, out)
            case ConvBackpropFilter():
                kernel = backend.depthwise_filter_grad if op.depthwise else backend.filter_grad
                kernel(inputs[0], inputs[2], op.window(out.shape[:2]), out)
            case ConvBackpropInput():
                _, weights, dy = inputs
                backend.depthwise_input_grad(dy, weights, op.window(weights.shape[:2]), out)
            case Resize():
                backend.resize(inputs[0], op.sampling, out)
        return True
