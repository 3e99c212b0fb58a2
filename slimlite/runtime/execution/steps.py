"""The steps of a plan. Each checks its inputs when it meets new shapes, and otherwise just runs."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite.kernels.backend import Backend
from slimlite.runtime.execution.memory import Arena
from slimlite.runtime.fused.base import Fast
from slimlite.runtime.nodes import Actual, Node, Values
from slimlite.runtime.store import Cell

__all__ = ["FastStep", "PlainStep", "RememberedStep", "Step"]

_LONGEST_SIZE_VECTOR = 32
_MOST_SIGNATURES = 32  # Enough for the levels of an image pyramid.


class Step:
    """Nodes that run together.

    Attributes:
        inputs: The slots that they read from other steps.
        release: The slots that no later step reads.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.guard = nodes[0].guard
        self.outputs = [slot for node in nodes for slot in node.outputs]
        read = [slot for node in nodes for slot in node.inputs if slot not in self.outputs]
        self.inputs = list(dict.fromkeys(read))
        self.release: list[int] = []
        # One of a Merge's values is always missing.
        self._shaped = self.inputs[:1] if nodes[0].type == "Merge" else self.inputs
        self._latest: tuple[list[Any] | None, Any] = None, None
        self._seen: dict[tuple[Any, ...], tuple[list[Any], Any]] = {}
        self._sizes = [
            slot
            for node in nodes
            for slot, role in zip(node.inputs, node.definition.roles(len(node.inputs)))
            if role == "I" or node.type == "Range"
        ]

    def checked(self, values: Values) -> Any:
        """What `check` gives, which is called only for inputs unlike those seen lately."""
        signature = [values[slot].shape for slot in self._shaped]
        for slot in self._sizes:
            if values[slot].size <= _LONGEST_SIZE_VECTOR:
                signature.append(values[slot].tobytes())
        last = self._latest
        if signature != last[0]:
            key = tuple(signature)
            last = self._seen.get(key) or (signature, self.check(values))
            if len(self._seen) >= _MOST_SIGNATURES:
                self._seen.clear()
            self._latest = self._seen[key] = last
        return last[1]

    def check(self, values: Values) -> Any:
        """Run the shape rules on the actual inputs."""
        raise NotImplementedError

    def run(self, values: Values, arena: Arena) -> None:
        """Fill the output slots."""
        raise NotImplementedError


class PlainStep(Step):
    """One node and its plain kernel."""

    def __init__(self, node: Node) -> None:
        super().__init__([node])
        self._node = node

    def check(self, values: Values) -> None:
        self._node.check([Actual.of(values[slot]) for slot in self._node.inputs])

    def run(self, values: Values, arena: Arena) -> None:
        self.checked(values)
        self._node.compute(values)


class RememberedStep(PlainStep):
    """A node that runs again only when it is given other arrays."""

    def __init__(self, node: Node, cells: Sequence[Cell]) -> None:
        super().__init__(node)
        self._cells = cells
        self._last: tuple[list[Any], list[Any]] | None = None

    def drop(self) -> None:
        self._last = None

    def run(self, values: Values, arena: Arena) -> None:
        inputs, last = [values[slot] for slot in self.inputs], self._last
        if last and all(map(operator.is_, inputs, last[0])):
            for slot, value in zip(self.outputs, last[1]):
                values[slot] = value
            return
        super().run(values, arena)
        self._last = inputs, [values[slot] for slot in self.outputs]
        for cell in self._cells:
            cell.watch(self)


class FastStep(Step):
    """A backend kernel, with its nodes one by one as `parts` for inputs that it does not fit.

    The result of a `fresh` step goes to the caller, so it is not put in the arena.
    """

    def __init__(self, fast: Fast, backend: Backend, parts: Sequence[Step], fresh: bool) -> None:
        super().__init__(fast.nodes)
        self.fast = fast
        self._backend, self._parts, self._fresh = backend, parts, fresh

    def run(self, values: Values, arena: Arena) -> None:
        shape = self.checked(values)
        if shape is not None:
            fast = self.fast
            try:
                out = np.empty(shape, np.float32) if self._fresh else arena.empty(shape)
                done = fast(self._backend, values, out)
            except (MemoryError, ValueError) as error:
                raise self.nodes[0].failure(error, [values[self.inputs[0]].shape]) from None
            if done:
                values[fast.result] = fast.outward(out)
                return
        for part in self._parts:
            part.run(values, arena)

    def check(self, values: Values) -> tuple[int, ...] | None:
        """Check every node, and return the shape that the kernel fills if it fits."""
        found = {slot: Actual.of(values[slot]) for slot in self.inputs}
        for node in self.nodes:
            shapes = node.check([found[slot] for slot in node.inputs])
            found.update(zip(node.outputs, map(Actual, shapes)))
        sizes: dict[int, Any] = {slot: actual.sizes for slot, actual in found.items()}
        return self.fast.buffer_shape(sizes[self.fast.result]) if self.fast.fits(sizes) else None
