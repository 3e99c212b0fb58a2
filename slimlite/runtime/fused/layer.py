"""A whole layer as one kernel: padding, convolution, batch norm, bias, residual and activation."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph.definition import fields_of
from slimlite.kernels.backend import Activation, Backend, Kind, Prepared
from slimlite.kernels.window import Pads, Window
from slimlite.ops.arithmetic.elementwise import Mul, Sigmoid, Sub, Tanh
from slimlite.ops.matrices.products import MatMul
from slimlite.ops.neural.activations import Elu, Relu, Relu6
from slimlite.ops.neural.convolution import Conv, ConvBackpropInput
from slimlite.ops.neural.normalization import FusedBatchNormV3
from slimlite.runtime.fused.base import Band, Fused, Shapes
from slimlite.runtime.nodes import Node, Values
from slimlite.runtime.store import Cell, Store

__all__ = ["Chain", "Layer"]

_NAMED: dict[tuple[type, ...], Kind] = {
    (Relu,): "relu",
    (Relu6,): "relu6",
    (Sigmoid,): "sigmoid",
    (Tanh,): "tanh",
    (Elu,): "elu",
    (Sigmoid, Mul): "swish",
}
_LARGEST_SCALE = 2.0**40
_POINTWISE = Window((1, 1), (1, 1), (1, 1), "VALID")
_SMALLEST_PRODUCT = 2**20  # Below this many multiply-adds, NumPy's own product is quicker.
_FEWEST_ROWS = 64  # With fewer, packing weights for one use costs more than it saves.


@dataclass
class Chain:
    """Nodes that compute `activation(linear(x) * scale + bias + residual)`. Any part may be absent.

    Attributes:
        affine: Nodes that scale or shift each channel. Each takes the result of the one before.
        activation: A ReLU6, a curve, the two nodes of a swish, or nodes that together are linear
            on each side of zero.
    """

    x: int
    layout: str
    nodes: list[Node] = field(default_factory=list)
    pads: Pads | None = None
    linear: Node | None = None
    affine: list[Node] = field(default_factory=list)
    residual: int | None = None
    activation: list[Node] = field(default_factory=list)

    @property
    def end(self) -> int:
        """The slot of the result so far."""
        return self.nodes[-1].outputs[0] if self.nodes else self.x

    def parameters(self) -> list[int]:
        """The slots that go into the prepared kernel: weights first, then per-channel values."""
        inner = {self.x, *(node.outputs[0] for node in self.nodes)}
        operands = [slot for node in (*self.affine, *self.activation) for slot in node.inputs]
        weights = self.linear.inputs[1:2] if self.linear else []
        return weights + [slot for slot in operands if slot not in inner]

    def recipe(self) -> tuple[Any, ...]:
        """All but the parameters' values that the prepared kernel depends on."""
        numbers = {slot: n for n, slot in enumerate(self.parameters())}
        numbers |= {node.outputs[0]: ~n for n, node in enumerate(self.nodes)}
        return (
            self.layout,
            self.pads,
            *(
                (node.kind, *fields_of(node.definition).values(), *map(numbers.get, node.inputs))
                for node in self.nodes
            ),
        )


class _Packed:
    """A prepared kernel, and the arrays that it was made from."""

    def __init__(self, sources: list[Array], kernel: Prepared | None) -> None:
        self.state: tuple[list[Array], Prepared | None] | None = sources, kernel

    def drop(self) -> None:
        self.state = None


class Layer(Fused):
    """Runs a chain as one prepared kernel.

    Given `cells`, the variables behind its parameters, the kernel is kept until one of them is
    assigned, and is shared with the Session's other plans. Given None, each run prepares it anew.
    """

    def __init__(self, chain: Chain, cells: Sequence[Cell] | None, store: Store) -> None:
        super().__init__(chain.nodes, chain.layout)
        self.chain = chain
        self.parameters = chain.parameters()
        self.retained = () if cells is None else self.parameters
        self.views, self.is_heavy = False, chain.linear is not None
        self.cells, self.repeats = cells or (), cells is not None
        if chain.layout == "NHWC":
            self.reads_slices = [chain.x] * (chain.x != chain.residual)
            self.writes_slices = chain.residual is None
        self._shared = store.packed
        self._packed: _Packed | None = None

    def fits(self, shapes: Shapes) -> bool:
        chain, result = self.chain, shapes[self.result]
        first = chain.linear.outputs[0] if chain.linear else chain.x
        if any(shapes[slot] != result for slot in (first, chain.residual) if slot is not None):
            return False  # Something is broadcast.
        if chain.linear is None:
            return 0 not in result
        x, weights = shapes[chain.x], shapes[self.parameters[0]]
        if self.layout == "NC":
            return 0 not in x + weights
        unconvolved = result if chain.linear.kind is ConvBackpropInput else x
        return bool(unconvolved[self.layout.index("C")] == weights[2] and 0 not in weights)

    def pays(self, shapes: Shapes, native: bool) -> bool:
        if self.layout != "NC" or (native and self.repeats):
            return True
        rows, columns = shapes[self.result]
        products = math.prod(shapes[self.chain.x]) * columns
        return (self.repeats or rows >= _FEWEST_ROWS) and products >= _SMALLEST_PRODUCT

    def overwrites(self, shapes: Shapes) -> int | None:
        chain = self.chain
        # Winograd's method may finish an output twice, and would then add to its own result.
        pointwise = chain.linear is None or shapes[self.parameters[0]][:2] == (1, 1)
        return chain.residual if pointwise and chain.residual != chain.x else None

    def band(self, shapes: Shapes) -> Band | None:
        chain, op = self.chain, self.chain.linear and self.chain.linear.definition
        if not (self.repeats and chain.x in self.reads_slices) or isinstance(op, ConvBackpropInput):
            return None
        if not isinstance(op, Conv):
            return Band(chain.x)
        weights = shapes[self.parameters[0]]
        window = op.window(weights[:2])
        if not op.depthwise and (window.size, window.stride) == ((3, 3), (1, 1)):
            # Winograd's weights are larger, and its tiles need too many rows to take them in bands.
            return Band(None, weights=4 * math.prod(weights))
        return Band(chain.x, window.span(0), math.prod(weights))

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        kernel = self._kernel(backend, values, out.shape[-1])
        if kernel is None:
            return False
        chain = self.chain
        x = values[chain.x]
        if chain.linear and type(op := chain.linear.definition) is MatMul and op.transpose_a:
            x = x.T
        residual = None if chain.residual is None else self.inward(values[chain.residual])
        kernel(self.inward(x), residual, out)
        return True

    def _kernel(self, backend: Backend, values: Values, channels: int) -> Prepared | None:
        if not self.repeats:
            return self._prepare(backend, values, channels)
        sources = [values[slot] for slot in self.parameters]
        state = self._packed and self._packed.state
        if state and all(map(operator.is_, sources, state[0])):
            return state[1]
        # Each plan computes its own copy of a vector such as a fixed gamma, so those go by value.
        marks = (
            id(each) if each.size > channels else (each.shape, each.tobytes()) for each in sources
        )
        key = self.chain.recipe(), channels, *marks
        shared = self._shared.get(key)
        state = shared and shared.state
        kernel: Prepared | None = state[1] if state else self._prepare(backend, values, channels)
        self._packed = self._shared[key] = packed = _Packed(sources, kernel)
        for cell in self.cells:
            cell.watch(packed)
        return kernel

    def _prepare(self, backend: Backend, values: Values, channels: int) -> Prepared | None:
        chain = self.chain
        activation = _activation(chain.activation, self.parameters, values)
        if activation is None:
            return None
        if chain.linear is None:
            center, scale, bias = _per_channel(
                _as_written(chain.affine, self.parameters, values), channels
            )
            return backend.affine(scale, bias, activation, center)

        scale, bias = _per_channel(_scale_and_bias(chain.affine, self.parameters, values), channels)
        op, weights = chain.linear.definition, values[self.parameters[0]]
        prepare, per_output = backend.convolution, tuple[int, ...]([channels])
        if isinstance(op, MatMul):
            weights, window = (weights.T if op.transpose_b else weights)[None, None], _POINTWISE
        else:
            assert isinstance(op, Conv | ConvBackpropInput)
            window = op.window(weights.shape[:2])
            window = window if chain.pads is None else window._replace(padding=chain.pads)
            if op.depthwise:
                prepare, per_output = backend.depthwise, weights.shape[2:]
            elif isinstance(op, ConvBackpropInput):
                prepare, per_output = backend.transposed, (channels, 1)
        if scale is not None:
            if (
                not np.abs(scale).max() < _LARGEST_SCALE
            ):  # The weights might overflow, or it is NaN.
                return None
            weights = weights * scale.reshape(per_output)
        return prepare(weights, window, bias, activation, self.repeats)


def _per_channel(terms: Sequence[Array | None], channels: int) -> list[Array | None]:
    return [x if x is None else np.broadcast_to(x, channels).astype(np.float32) for x in terms]


def _terms(node: Node, operands: Sequence[Array]) -> list[Array | None]:
    """The `center`, `scale` and `bias` for which a node computes `(x - center) * scale + bias`."""
    if isinstance(node.definition, FusedBatchNormV3):
        gamma, beta, mean, variance = operands
        return [mean, gamma / np.sqrt(variance + node.definition.epsilon), beta]
    if node.kind is Mul:
        return [None, operands[0], None]
    return [None, None, -operands[0] if node.kind is Sub else operands[0]]


def _as_written(
    nodes: Sequence[Node], parameters: Sequence[int], values: Values
) -> list[Array | None]:
    """`_terms` for a batch norm, or for a scale with at most one shift on each side."""
    center = scale = bias = None
    for node in nodes:
        mean, factor, shift = _terms(
            node, [values[s].ravel() for s in node.inputs if s in parameters]
        )
        if mean is not None or bias is not None:  # A shift that something follows is the center.
            center = mean if bias is None else -bias
        scale, bias = scale if factor is None else factor, shift
    return [center, scale, bias]


def _scale_and_bias(
    nodes: Sequence[Node], parameters: Sequence[int], values: Values
) -> list[Array | None]:
    """The `scale` and `bias` for which the nodes compute `x * scale + bias`."""
    scale = bias = None
    for node in nodes:
        operands = [values[s].astype(np.float64).ravel() for s in node.inputs if s in parameters]
        center, factor, shift = _terms(node, operands)
        if center is not None:
            bias = -center if bias is None else bias - center
        if factor is not None:
            scale = factor if scale is None else scale * factor
            bias = None if bias is None else bias * factor
        if shift is not None:
            bias = shift if bias is None else bias + shift
    return [scale, bias]


def _activation(
    nodes: Sequence[Node], parameters: Sequence[int], values: Values
) -> Activation | None:
    """The activation that the nodes compute, or None if the backend has none like it.

    Most are linear on each side of zero, so their values at 1 and -1 say everything. That
    recognizes PReLU and leaky ReLU however they are spelt.
    """
    if not nodes:
        return Activation()
    if kind := _NAMED.get(tuple(node.kind for node in nodes)):
        return Activation(kind)
    probe = np.array([[1], [-1]], np.float32)
    found = {s: values[s].ravel() for node in nodes for s in node.inputs if s in parameters}
    for node in nodes:
        found[node.outputs[0]] = node.kernel(*(found.get(slot, probe) for slot in node.inputs))
    positive, negative = found[nodes[-1].outputs[0]]
    if not (np.abs(positive - 1) <= 1e-7).all():
        return None
    return Activation("leaky", -negative) if negative.any() else Activation("relu")
