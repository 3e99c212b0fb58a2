"""Single float32 nodes that a backend computes on large arrays of any rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from slimlite._types import Array
from slimlite.graph.sizes import Sizes, count
from slimlite.kernels.backend import Backend
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.runtime.fused.base import Fast, Shapes
from slimlite.runtime.nodes import Node, Values

__all__ = ["Pointwise", "suits"]

_SMALLEST = 1 << 14  # With fewer elements, the plain kernel is as quick.

_Call = Callable[[Backend, Node, Sequence[Array], Array], bool]


def _rows_are_dense(inputs: Sequence[Array]) -> bool:
    """A plain kernel keeps the order in memory of a transposed input, which beats reordering it."""
    return all(x.shape[-1] == 1 or x.strides[-1] in (0, x.itemsize) for x in inputs if x.ndim)


def _arithmetic(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    if fits := _rows_are_dense(inputs):
        backend.pointwise(node.kernel, inputs, out)
    return fits


def _select(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    mask, yes, no = inputs
    if fits := _rows_are_dense(inputs) and (node.type == "SelectV2" or mask.ndim == out.ndim):
        backend.select(mask, yes, no, out)
    return fits


def _relu_grad(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    backend.relu_grad(inputs[0], inputs[1], out)
    return True


def _curve(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    backend.curve(node.type, inputs[0], out)
    return True


def _softmax(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    if fits := vars(node.definition)["axis"] in (-1, out.ndim - 1):
        backend.softmax(inputs[0], out)
    return fits


def _product(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    op = vars(node.definition)
    flips = op["transpose_a"], op["transpose_b"]
    a, b = (x.swapaxes(-1, -2) if flip else x for x, flip in zip(inputs, flips))
    backend.batch_product(a, b, out)
    return True


# Each gives a new array, and treats every element alike.
_ARITHMETIC = """Abs Add Cos Exp LeakyRelu Log Log1p Maximum Minimum Mul Neg Pow RealDiv Relu Relu6
Rsqrt Selu Sin Softplus Sqrt Square SquaredDifference Sub"""

_CALLS: dict[str, _Call] = {
    **dict.fromkeys(_ARITHMETIC.split(), _arithmetic),
    **dict.fromkeys(CURVES, _curve),
    "MatMul": _product,
    "ReluGrad": _relu_grad,
    "Select": _select,
    "SelectV2": _select,
    "Softmax": _softmax,
}


def suits(node: Node, sizes: Sizes) -> bool:
    """Whether `Pointwise` may be the quicker way to a result of these sizes."""
    size = count(sizes)
    return node.type in _CALLS and sizes != () and (size is None or size >= _SMALLEST)


class Pointwise(Fast):
    """One node that works on each element, row or matrix alone."""

    def __init__(self, node: Node) -> None:
        super().__init__([node], "NHWC")
        self._call = _CALLS[node.type]

    def fits(self, shapes: Shapes) -> bool:
        return suits(self.nodes[0], shapes[self.result])

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        (node,) = self.nodes
        return self._call(backend, node, [values[slot] for slot in node.inputs], out)
