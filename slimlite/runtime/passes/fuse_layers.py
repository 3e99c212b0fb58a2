"""Finding the groups of nodes that a backend kernel can compute at once.

A value is fused away only if nothing else reads it, so any inner tensor can be fetched or fed.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from slimlite.graph import dtypes
from slimlite.graph.sizes import count, defined
from slimlite.runtime.fused.base import DIRECT, BatchNorm, BatchNormGrad, Direct, Fast
from slimlite.runtime.fused.conv3d import VOLUMES, Volume
from slimlite.runtime.fused.layer import Chain, Layer
from slimlite.runtime.fused.pointwise import Pointwise, suits
from slimlite.runtime.nodes import Node
from slimlite.runtime.program import Program
from slimlite.runtime.store import Cell, Store

__all__ = ["Fusion"]

_LINEAR = {"Conv2D": 0, "DepthwiseConv2dNative": 0, "Conv2DBackpropInput": 2, "MatMul": 0}
"""The op types that can begin a layer, and which of their inputs is the image."""

_BENDS = {"Relu", "LeakyRelu", "Abs", "Maximum", "Minimum"}
_STRAIGHT = {"Neg", "Add", "Sub", "Mul"}
_MOST_NODES = 8  # In a layer's scaling, or in its activation.


class Fusion:
    """The grouping of one program.

    Attributes:
        groups: Every node, alone or within a `Fast` kernel, in an order in which they can run.
        remembered: Nodes that compute a kernel's parameters from variables and constants, and so
            need not run again until one of the variables beside them is assigned.
    """

    def __init__(self, program: Program, store: Store) -> None:
        self._program, self._store = program, store
        self._place = {node: place for place, node in enumerate(program.nodes)}
        self._producer = {slot: node for node in program.nodes for slot in node.outputs}
        self._readers: defaultdict[int, list[Node]] = defaultdict(list)
        self._fetched = set(program.fetches)
        self._stable = {slot for slot, value in enumerate(program.constants) if value is not None}
        self._stable |= {s for s, cell in program.variables.items() if cell not in program.written}
        for node in program.nodes:
            for slot in node.inputs:
                self._readers[slot].append(node)
            if not (node.definition.stateful or node.guard) and self._stable.issuperset(
                node.inputs
            ):
                self._stable.update(node.outputs)
        self._taken: set[Node] = set()
        self.remembered: dict[Node, list[Cell]] = {}

        placed: list[tuple[int, Fast | Node]] = []
        for match in (self._layer, self._batch_norm, self._other, self._pointwise):
            for node in program.nodes:
                fast = None if node in self._taken or node in self.remembered else match(node)
                if fast is not None:
                    self._taken.update(fast.nodes)
                    # Other nodes may read a batch norm's statistics before its ReLU was built.
                    anchor = fast.nodes[0 if isinstance(fast, BatchNorm) else -1]
                    placed.append((self._place[anchor], fast))
        placed += [(place, node) for node, place in self._place.items() if node not in self._taken]
        self.groups = [group for _, group in sorted(placed, key=lambda pair: pair[0])]

    def alone(self, node: Node) -> Fast | Node:
        """How to run one node of a group whose kernel does not fit the actual shapes."""
        chain = self._begin(node)
        if chain is None or node.type == "MatMul":
            return node
        return self._as_layer(chain)

    # What the nodes are

    def _is_float32(self, slot: int, rank: int) -> bool:
        sizes = self._program.sizes[slot]
        return (
            self._program.dtypes[slot] is dtypes.float32
            and sizes is not None
            and len(sizes) == rank
        )

    def _free(self, node: Node, guard: object) -> bool:
        return node not in self._taken and node not in self.remembered and node.guard == guard

    def _only_reader(self, slot: int, guard: object) -> Node | None:
        readers = self._readers[slot]
        if slot in self._fetched or len(readers) != 1 or not self._free(readers[0], guard):
            return None
        return readers[0]

    def _is_per_channel(self, slot: int, chain: Chain) -> bool:
        """Whether a slot holds one number or one for each channel, and may go into the kernel."""
        sizes = defined(self._program.sizes[slot])
        if sizes is None or len(sizes) > len(chain.layout) or not self._may_pack(slot, chain):
            return False
        from_end = chain.layout.index("C") - len(chain.layout)
        return count(sizes) == (sizes[from_end] if len(sizes) >= -from_end else 1)

    def _may_pack(self, slot: int, chain: Chain) -> bool:
        """A value that changes must not go into a kernel whose weights could have been kept."""
        weights = chain.linear.inputs[1] if chain.linear else None
        return slot != chain.x and (slot in self._stable or weights not in self._stable)

    # Layers

    def _begin(self, node: Node) -> Chain | None:
        layout = "NC" if node.type == "MatMul" else getattr(node.definition, "data_format", "NHWC")
        if node.type not in _LINEAR or not self._is_float32(node.outputs[0], len(layout)):
            return None
        if node.type == "MatMul" and not all(self._is_float32(slot, 2) for slot in node.inputs):
            return None
        return Chain(node.inputs[_LINEAR[node.type]], layout, [node], linear=node)

    def _layer(self, node: Node) -> Fast | None:
        chain = self._begin(node)
        if chain is None:
            return None
        self._take_padding(chain, node)
        self._extend(chain, None)
        return self._as_layer(chain)

    def _take_padding(self, chain: Chain, convolution: Node) -> None:
        pad = self._producer.get(chain.x)
        if pad is None or pad.type != "Pad" or not self._free(pad, convolution.guard):
            return
        amounts, op = self._program.constants[pad.inputs[1]], vars(convolution.definition)
        if amounts is None or op.get("padding") != "VALID" or _LINEAR[convolution.type] != 0:
            return
        if (
            self._only_reader(chain.x, pad.guard)
            and not amounts[[0, chain.layout.index("C")]].any()
        ):
            chain.pads = tuple(tuple(amounts[chain.layout.index(axis)].tolist()) for axis in "HW")
            chain.x = pad.inputs[0]
            chain.nodes.insert(0, pad)

    def _extend(self, chain: Chain, first: Node | None) -> None:
        """Add what follows. A chain with no nodes yet begins with `first`, whoever else reads x."""
        guard = (first or chain.nodes[-1]).guard
        node = first or self._only_reader(chain.end, guard)
        while node and len(chain.affine) < _MOST_NODES and self._is_affine(node, chain):
            chain.affine.append(node)
            chain.nodes.append(node)
            node = self._only_reader(chain.end, guard)
        if node is not None and node.type in ("Add", "AddN") and len(set(node.inputs)) == 2:
            other = next(slot for slot in node.inputs if slot != chain.end)
            if len(node.inputs) == 2 and self._is_float32(other, len(chain.layout)):
                chain.residual = other
                chain.nodes.append(node)
                node = self._only_reader(chain.end, guard)
        if node is not None and (node.type == "Relu6" or (node is first and node.type in _BENDS)):
            chain.activation = [node] if len(node.inputs) == 1 else []
        elif chain.nodes:
            chain.activation = self._bent_line(chain, guard)
        chain.nodes += chain.activation

    def _is_affine(self, node: Node, chain: Chain) -> bool:
        operands = [slot for slot in node.inputs if slot != chain.end]
        if len(operands) != len(node.inputs) - 1:
            return False
        if node.type in ("Add", "Mul"):
            return self._is_per_channel(operands[0], chain)
        if node.inputs[0] != chain.end:
            return False
        if node.type in ("Sub", "RealDiv"):
            return self._is_per_channel(operands[0], chain)
        if node.type not in ("BiasAdd", "FusedBatchNormV3"):
            return False
        op, statistics = vars(node.definition), node.outputs[1:]
        return (
            (op["data_format"] == chain.layout or chain.layout == "NC")
            and not op.get("is_training")
            and not any(self._readers[slot] or slot in self._fetched for slot in statistics)
            and all(self._may_pack(slot, chain) for slot in operands)
        )

    def _bent_line(self, chain: Chain, guard: object) -> list[Node]:
        """The fewest nodes after the chain that have one result and bend a line at zero."""
        inside, nodes = {chain.end}, list[Node]()
        waiting: list[int] = []
        latest = chain.end
        while len(nodes) < _MOST_NODES and latest not in self._fetched:
            for place in {self._place[reader] for reader in self._readers[latest]} - set(waiting):
                heapq.heappush(waiting, place)
            if not waiting:
                break
            node = self._program.nodes[heapq.heappop(waiting)]
            if not self._free(node, guard) or not self._keeps_zero(node, inside, chain):
                break
            nodes.append(node)
            latest = node.outputs[0]
            inside.add(latest)
            if not waiting:
                return nodes if any(each.type in _BENDS for each in nodes) else []
        return []

    def _keeps_zero(self, node: Node, inside: set[int], chain: Chain) -> bool:
        """Whether a node of lines bent at zero is such a line too."""
        outside = [slot for slot in node.inputs if slot not in inside]
        if node.type == "Mul":
            return len(outside) == 1 and self._is_per_channel(outside[0], chain)
        if outside and node.type in ("Maximum", "Minimum"):
            value = self._program.constants[outside[0]]
            return isinstance(value, np.ndarray) and value.shape == () and not value
        return not outside and node.type in _BENDS | _STRAIGHT

    def _as_layer(self, chain: Chain) -> Layer:
        parameters = chain.parameters()
        kept = self._stable.issuperset(parameters)
        return Layer(chain, self._remember(parameters) if kept else None, self._store)

    def _remember(self, slots: Iterable[int]) -> list[Cell]:
        """Mark the nodes behind stable slots as remembered, and return their variables."""
        pending, seen = list(slots), set(slots)
        cells: list[Cell] = []
        while pending:
            slot = pending.pop()
            if slot in self._program.variables:
                cells.append(self._program.variables[slot])
            elif node := self._producer.get(slot):
                if node not in self._taken:
                    self.remembered.setdefault(node, cells)
                pending += set(node.inputs) - seen
                seen.update(node.inputs)
        return cells

    # Everything else

    def _batch_norm(self, node: Node) -> Fast | None:
        op = vars(node.definition)
        if not op.get("is_training") or not self._is_float32(node.outputs[0], 4):
            return None
        if node.type == "FusedBatchNormV3":
            after = self._only_reader(node.outputs[0], node.guard)
            nodes = [node, after] if after and after.type == "Relu" else [node]
            return BatchNorm(nodes, op["data_format"])
        before = self._producer.get(node.inputs[0])
        if before and before.type == "ReluGrad" and self._free(before, node.guard):
            if self._only_reader(node.inputs[0], node.guard):
                return BatchNormGrad([before, node], op["data_format"])
        return BatchNormGrad([node], op["data_format"])

    def _other(self, node: Node) -> Fast | None:
        if node.type in DIRECT:
            images = [node.inputs[place] for place in DIRECT[node.type][1]]
            return Direct(node) if all(self._is_float32(slot, 4) for slot in images) else None
        layout = getattr(node.definition, "data_format", "NHWC")
        if node.type in VOLUMES:
            fits = layout == "NDHWC" and self._is_float32(node.outputs[0], 5)
            return Volume(node) if fits else None
        x = next((slot for slot in node.inputs if self._is_float32(slot, 4)), None)
        if x is None or layout not in ("NHWC", "NCHW") or not node.outputs:
            return None
        sizes = self._program.sizes[x] or ()
        if sizes[layout.index("C")] is None:  # A kernel is prepared for one number of channels.
            return None
        chain = Chain(x, layout)
        self._extend(chain, node)
        return self._as_layer(chain) if chain.nodes else None

    def _pointwise(self, node: Node) -> Fast | None:
        if not node.outputs or self._program.dtypes[node.outputs[0]] is not dtypes.float32:
            return None
        return Pointwise(node) if suits(node, self._program.sizes[node.outputs[0]]) else None
