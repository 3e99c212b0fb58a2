"""Single float32 nodes that a backend computes on large arrays of any rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from slimlite._types import Array
from slimlite.graph.sizes import Sizes, count
from slimlite.kernels.backend import Backend
from slimlite.ops.arithmetic import elementwise as e
from slimlite.ops.arrays.selection import Select, SelectV2
from slimlite.ops.matrices.products import MatMul
from slimlite.ops.neural import activations as a
from slimlite.runtime.fused.base import Band, Fused, Shapes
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
    if fits := _rows_are_dense(inputs) and (node.kind is SelectV2 or mask.ndim == out.ndim):
        backend.select(mask, yes, no, out)
    return fits


def _relu_grad(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    backend.relu_grad(inputs[0], inputs[1], out)
    return True


def _curve(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    backend.curve(_CURVES[node.kind], inputs[0], out)
    return True


def _softmax(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    assert isinstance(node.definition, a.Softmax)
    if fits := node.definition.axis in (-1, out.ndim - 1):
        backend.softmax(inputs[0], out)
    return fits


def _product(backend: Backend, node: Node, inputs: Sequence[Array], out: Array) -> bool:
    assert isinstance(node.definition, MatMul)
    flips = node.definition.transpose_a, node.definition.transpose_b
    left, right = (x.swapaxes(-1, -2) if flip else x for x, flip in zip(inputs, flips))
    backend.batch_product(left, right, out)
    return True


# Each gives a new array, and treats every element alike.
_ARITHMETIC: list[type] = [
    *(e.Abs, e.Add, e.Cos, e.Exp, e.Log, e.Log1p, e.Maximum, e.Minimum, e.Mul, e.Neg, e.Pow),
    *(e.RealDiv, e.Rsqrt, e.Sin, e.Sqrt, e.Square, e.SquaredDifference, e.Sub),
    *(a.LeakyRelu, a.LeakyReluGrad, a.Relu, a.Relu6, a.Relu6Grad, a.Selu, a.Softplus),
]
_CURVES: dict[type, str] = {e.Sigmoid: "sigmoid", e.Tanh: "tanh", a.Elu: "elu"}

_CALLS: dict[type, _Call] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_CURVES, _curve),
    MatMul: _product,
    Select: _select,
    SelectV2: _select,
    a.ReluGrad: _relu_grad,
    a.Softmax: _softmax,
}


_TAPED = {*_CURVES, a.Softmax}


def suits(node: Node, sizes: Sizes, on_tape: bool) -> bool:
    """Whether `Pointwise` may be the quicker way to a result of these sizes."""
    size = count(sizes)
    worthwhile = size is None or size >= _SMALLEST or (on_tape and node.kind in _TAPED)
    return node.kind in _CALLS and sizes != () and worthwhile


class Pointwise(Fused):
    """One node that works on each element, row or matrix alone."""

    is_heavy = False

    def __init__(self, node: Node) -> None:
        super().__init__([node], "NHWC")
        self._call = _CALLS[node.kind]
        self.views, self.repeats = False, node.kind in _TAPED

    def pays(self, shapes: Shapes, native: bool) -> bool:
        return suits(self.parts[0], shapes[self.result], native)

    def overwrites(self, shapes: Shapes) -> int | None:
        return self.parts[0].inputs[0] if self.parts[0].kind is a.ReluGrad else None

    def band(self, shapes: Shapes) -> Band | None:
        is_image = self.repeats and len(shapes[self.result]) == 4
        return Band(self.parts[0].inputs[0]) if is_image else None

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        (node,) = self.parts
        return self._call(backend, node, [values[slot] for slot in node.inputs], out)
