"""How many floating-point operations TensorFlow 1.15 counts for each op type.

The table is by type, since TensorFlow counts `Add` and `BatchMatMul` but not their second versions.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from slimlite.graph import Operation, Tensor
from slimlite.graph.sizes import count, defined
from slimlite.inspection.costs import multiply_adds

__all__ = ["float_ops"]


def _size(x: Tensor) -> int:
    return count(x.sizes) or 0


def _each(operations: int) -> Callable[[Operation], int]:
    return lambda op: operations * _size(op.outputs[0])


def _products(op: Operation) -> int:
    return 2 * multiply_adds(op.definition, [x.sizes for x in op.inputs], op.outputs[0].sizes)


def _window(op: Operation) -> int:
    return int(math.prod(op.get_attr("ksize")))


def _convolution_gradient(op: Operation, image: Tensor, kernel: Tensor) -> int:
    positions = _size(image) // image.shape.as_list()[-1]
    return int(2 * positions * _size(kernel) // math.prod(op.get_attr("strides")))


_BY_TYPES: dict[str, Callable[[Operation], int]] = {
    """Add AssignAdd AssignSub BiasAdd Equal Greater GreaterEqual Less LessEqual Log Maximum Minimum
    Mul Neg NotEqual Pow RealDiv Reciprocal Square Sub""": _each(1),
    "Rsqrt SquaredDifference": _each(2),
    "Softmax": _each(5),
    "AddN": lambda op: _size(op.outputs[0]) * (len(op.inputs) - 1),
    "L2Loss": lambda op: 3 * _size(op.inputs[0]) - 1,
    "Mean": lambda op: _size(op.inputs[0]),
    "ArgMax ArgMin BiasAddGrad Sum": lambda op: _size(op.inputs[0]) - _size(op.outputs[0]),
    "AvgPool MaxPool": lambda op: _window(op) * _size(op.outputs[0]),
    "AvgPoolGrad": lambda op: 2 * _window(op) * _size(op.inputs[1]),
    "MaxPoolGrad": lambda op: (_window(op) + 1) * _size(op.inputs[1]),
    "BatchMatMul Conv2D Conv3D DepthwiseConv2dNative MatMul": _products,
    "Conv2DBackpropInput": lambda op: _convolution_gradient(op, op.outputs[0], op.inputs[1]),
    "Conv2DBackpropFilter": lambda op: _convolution_gradient(op, op.inputs[0], op.outputs[0]),
}
_FORMULAS = {name: formula for names, formula in _BY_TYPES.items() for name in names.split()}


def float_ops(op: Operation) -> int | None:
    """An op's count, or None if it would have one but its shapes are not all known."""
    schema = op.definition.schema
    if schema is None or schema.type not in _FORMULAS:
        return 0
    if any(defined(x.sizes) is None for x in (*op.inputs, *op.outputs)):
        return None
    return _FORMULAS[schema.type](op)
