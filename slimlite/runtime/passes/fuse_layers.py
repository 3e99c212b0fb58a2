"""Passes that find whole layers: a product, then scaling, a residual and an activation.

On their own, shifts and a scale are computed as they are written, with the same roundings. After a
product, a scale goes into the weights and the shifts into one bias. That changes last bits, so it
is not done where a comparison, a rounding or a root would show them. No division is ever moved.
"""

from __future__ import annotations

import functools
import heapq

import numpy as np

from slimlite.graph.sizes import count, defined
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arithmetic.elementwise import (
    Abs,
    Add,
    AddN,
    Elementwise,
    Maximum,
    Minimum,
    Mul,
    Neg,
    Sigmoid,
    Sub,
    Tanh,
)
from slimlite.ops.arrays.padding import Pad
from slimlite.ops.core.sources import Cast
from slimlite.ops.matrices.products import MatMul
from slimlite.ops.neural.activations import BiasAdd, Elu, LeakyRelu, Relu, Relu6
from slimlite.ops.neural.convolution import Conv, ConvBackpropInput
from slimlite.ops.neural.normalization import FusedBatchNormV3
from slimlite.ops.neural.windows import Sliding
from slimlite.runtime.fused.layer import Chain, Layer
from slimlite.runtime.nodes import Node
from slimlite.runtime.passes.matching import Matcher
from slimlite.runtime.program import Program

__all__ = ["fuse_layers", "fuse_scalings"]

_BENDS = {Relu, LeakyRelu, Abs, Maximum, Minimum}
_STRAIGHT = {Neg, Add, Sub, Mul}
_MOST_NODES = 8  # In a layer's scaling, or in its activation.
# The elementwise ops that cannot turn a change in the last bits into a larger one.
_FORGIVING = {
    *_BENDS,
    *_STRAIGHT,
    elementwise.Square,
    Sigmoid,
    Tanh,
    elementwise.Exp,
    elementwise.SquaredDifference,
    elementwise.RealDiv,
}


def fuse_layers(program: Program) -> Program:
    """Make one node of each convolution or matrix product and of what follows it."""
    found = _Layers(program)
    return found.fused(found.layer)


def fuse_scalings(program: Program) -> Program:
    """Make one node of each run of scaling, sum and activation that follows no product."""
    found = _Layers(program)
    return found.fused(found.scaling)


class _Layers(Matcher):
    def layer(self, node: Node) -> Layer | None:
        chain = self._begin(node)
        if chain is None:
            return None
        self._take_padding(chain, node)
        self._extend(chain, None)
        layer = self._as_layer(chain)
        if len(chain.nodes) > 1 and node.kind is not MatMul and (bare := self._begin(node)):
            alone = self._as_layer(bare).as_node()
            layer.fallback = [alone if each is node else each for each in chain.nodes]
        return layer

    def scaling(self, node: Node) -> Layer | None:
        op = node.definition
        layout = op.data_format if isinstance(op, BiasAdd | FusedBatchNormV3) else "NHWC"
        x = next((slot for slot in node.inputs if self.is_float32(slot, 4)), None)
        # A kernel is prepared for one number of channels.
        if (
            x is None
            or not node.outputs
            or (self.program.sizes[x] or ())[layout.index("C")] is None
        ):
            return None
        chain = Chain(x, layout)
        self._extend(chain, node)
        is_gate = chain.nodes == [node] and node.kind is Mul and self.stable.isdisjoint(node.inputs)
        if is_gate and all(self.is_float32(slot, 4) for slot in node.inputs):
            return None  # Its own kernel needs no preparing.
        return self._as_layer(chain) if chain.nodes else None

    def _as_layer(self, chain: Chain) -> Layer:
        parameters = chain.parameters()
        kept = self.stable.issuperset(parameters)
        return Layer(chain, self.remember(parameters) if kept else None, self.program.store)

    def _begin(self, node: Node) -> Chain | None:
        op = node.definition
        if node.kind is MatMul:
            fits = all(self.is_float32(slot, 2) for slot in node.inputs)
            return Chain(node.inputs[0], "NC", [node], linear=node) if fits else None
        if not isinstance(op, Sliding) or not self.is_float32(node.outputs[0], 4):
            return None
        if type(op) is Conv:
            return Chain(node.inputs[0], op.data_format, [node], linear=node)
        if type(op) is ConvBackpropInput and not op.depthwise:
            return Chain(node.inputs[2], op.data_format, [node], linear=node)
        return None

    def _take_padding(self, chain: Chain, convolution: Node) -> None:
        pad, op = self.producer.get(chain.x), convolution.definition
        if pad is None or pad.kind is not Pad or not self.is_free(pad, convolution.guard):
            return
        amounts = self.program.constants[pad.inputs[1]]
        if amounts is None or type(op) is not Conv or op.padding != "VALID":
            return
        if self.only_reader(chain.x, pad.guard) and not amounts[[0, chain.layout.index("C")]].any():
            chain.pads = tuple(tuple(amounts[chain.layout.index(axis)].tolist()) for axis in "HW")
            chain.x = pad.inputs[0]
            chain.nodes.insert(0, pad)

    def _extend(self, chain: Chain, first: Node | None) -> None:
        """Add what follows. A chain with no nodes yet begins with `first`, whoever else reads x."""
        guard = (first or chain.nodes[-1]).guard
        node = first or self.only_reader(chain.end, guard)
        while node and self._is_affine(node, chain) and self._may_join(node, chain):
            chain.affine.append(node)
            chain.nodes.append(node)
            node = self.only_reader(chain.end, guard)
        if node is not None and node.kind in (Add, AddN) and len(set(node.inputs)) == 2:
            other = next(slot for slot in node.inputs if slot != chain.end)
            if len(node.inputs) == 2 and self.is_float32(other, len(chain.layout)):
                chain.residual = other
                chain.nodes.append(node)
                node = self.only_reader(chain.end, guard)
        if curve := self._curve(chain, node, guard):
            chain.activation = curve
        elif node is not None and (node.kind is Relu6 or (node is first and node.kind in _BENDS)):
            chain.activation = [node] if len(node.inputs) == 1 else []
        elif chain.nodes:
            chain.activation = self._bent_line(chain, guard)
        chain.nodes += chain.activation

    # Scaling

    @functools.cached_property
    def _exposed(self) -> set[int]:
        """The slots whose last bits may decide a comparison, a rounding or a root."""
        found: set[int] = set()
        for node in reversed(self.program.nodes):
            op = node.definition
            passes_on = op.moves or node.kind in (*_FORGIVING, BiasAdd, Relu6, AddN)
            shows = not passes_on and isinstance(op, Elementwise | Cast)
            if shows or (passes_on and not found.isdisjoint(node.outputs)):
                found.update(node.inputs)
        return found

    def _may_join(self, node: Node, chain: Chain) -> bool:
        """Whether one kernel can compute the chain's scaling and then this node."""
        steps = "".join(
            "n" if each.kind is FusedBatchNormV3 else "*" if each.kind is Mul else "+"
            for each in (*chain.affine, node)
        )
        if chain.linear is None:
            return steps in ("n", "+", "*", "++", "+*", "*+", "+*+")
        if steps in ("+", "n", "+n"):
            return True
        return len(steps) <= _MOST_NODES and node.outputs[0] not in self._exposed

    def _is_affine(self, node: Node, chain: Chain) -> bool:
        operands, op = [slot for slot in node.inputs if slot != chain.end], node.definition
        if len(operands) != len(node.inputs) - 1:
            return False
        if node.kind in (Add, Mul) or (node.kind is Sub and node.inputs[0] == chain.end):
            return self._is_per_channel(operands[0], chain)
        if not (type(op) is BiasAdd or (type(op) is FusedBatchNormV3 and not op.is_training)):
            return False
        return (
            node.inputs[0] == chain.end
            and chain.layout in (op.data_format, "NC")
            and not any(self.readers[slot] or slot in self.fetched for slot in node.outputs[1:])
            and all(self._may_pack(slot, chain) for slot in operands)
        )

    def _is_per_channel(self, slot: int, chain: Chain) -> bool:
        """Whether a slot holds one number or one for each channel, and may go into the kernel."""
        sizes = defined(self.program.sizes[slot])
        if sizes is None or len(sizes) > len(chain.layout) or not self._may_pack(slot, chain):
            return False
        from_end = chain.layout.index("C") - len(chain.layout)
        return count(sizes) == (sizes[from_end] if len(sizes) >= -from_end else 1)

    def _may_pack(self, slot: int, chain: Chain) -> bool:
        """A value that changes must not go into a kernel whose weights could have been kept."""
        weights = chain.linear.inputs[1] if chain.linear else None
        return slot != chain.x and (slot in self.stable or weights not in self.stable)

    # Activations

    def _curve(self, chain: Chain, node: Node | None, guard: object) -> list[Node]:
        """The nodes of a curve after the chain, or of a swish that begins it with `node`."""
        if chain.nodes and node is not None:
            return [node] if node.kind in (Sigmoid, Tanh, Elu) else []
        readers = self.readers[chain.end]
        first = node or next((each for each in readers if each.kind is Sigmoid), None)
        if first is None or first.kind is not Sigmoid or not self.is_free(first, guard):
            return []
        second = self.only_reader(first.outputs[0], guard)
        if second is None or second.kind is not Mul or chain.end not in second.inputs:
            return []
        alone = not chain.nodes or (len(readers) == 2 and chain.end not in self.fetched)
        return [first, second] if alone else []

    def _bent_line(self, chain: Chain, guard: object) -> list[Node]:
        """The fewest nodes after the chain that have one result and bend a line at zero."""
        inside, nodes = {chain.end}, list[Node]()
        waiting: list[int] = []
        latest = chain.end
        while len(nodes) < _MOST_NODES and latest not in self.fetched:
            for place in {self.place[reader] for reader in self.readers[latest]} - set(waiting):
                heapq.heappush(waiting, place)
            if not waiting:
                break
            node = self.program.nodes[heapq.heappop(waiting)]
            if not self.is_free(node, guard) or not self._keeps_zero(node, inside, chain):
                break
            nodes.append(node)
            latest = node.outputs[0]
            inside.add(latest)
            if not waiting:
                exact = len(nodes) == 1 or latest not in self._exposed
                return nodes if exact and any(each.kind in _BENDS for each in nodes) else []
        return []

    def _keeps_zero(self, node: Node, inside: set[int], chain: Chain) -> bool:
        """Whether a node of lines bent at zero is such a line too."""
        outside = [slot for slot in node.inputs if slot not in inside]
        if node.kind is Mul:
            return len(outside) == 1 and self._is_per_channel(outside[0], chain)
        if outside and node.kind in (Maximum, Minimum):
            value = self.program.constants[outside[0]]
            return isinstance(value, np.ndarray) and value.shape == () and not value
        return not outside and node.kind in _BENDS | _STRAIGHT
