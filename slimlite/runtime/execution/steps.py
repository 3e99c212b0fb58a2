"""Steps: the records that binding makes, and running one."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from slimlite._types import Array
from slimlite.graph.sizes import Sizes
from slimlite.kernels.backend import Backend
from slimlite.ops.arrays.filling import Range
from slimlite.runtime.fused.base import Fused, Shape, Shapes
from slimlite.runtime.nodes import Actual, Node, Values

__all__ = ["Step", "buffer_for", "run_fallback", "run_kernel", "run_step", "size_inputs"]

_LONGEST_SIZE_VECTOR = 32
_MOST_SIGNATURES = 32  # Enough for the levels of an image pyramid.


@dataclass(slots=True, eq=False)
class Step:
    """A node, and what binding has settled for it.

    Attributes:
        place: Where in the program the node stands, or the fused node that it is a part of.
        checked: Its shape rule has accepted the inputs. Otherwise that is asked as it runs.
        buffer: The shape that a fused node's kernel fills.
        offset: Where that goes in the stage's block. With none, it gets memory of its own.
        strides: Those of the buffer, if it is some channels of a concatenation's.
        follows: On a tape, it takes the result of the fused step before it in bands of rows.
        expected: The shapes that later steps were bound to, for a plain node's outputs.
        release: The slots that no later step reads.
    """

    node: Node
    place: int
    checked: bool = False
    buffer: Shape | None = None
    offset: int | None = None
    strides: Shape | None = None
    follows: bool = False
    expected: list[tuple[int, Sizes]] = field(default_factory=list)
    release: list[int] = field(default_factory=list)

    @property
    def parts(self) -> list[Node]:
        """The nodes of the ops that it computes."""
        op = self.node.definition
        return op.parts if isinstance(op, Fused) else [self.node]


def size_inputs(node: Node) -> list[int]:
    """The slots whose values, and not only shapes, a node's shape rule may look at."""
    if isinstance(node.definition, Fused):
        return [slot for part in node.definition.parts for slot in size_inputs(part)]
    roles = node.definition.roles(len(node.inputs))
    return [slot for slot, role in zip(node.inputs, roles) if role == "I" or node.kind is Range]


def buffer_for(op: Fused, sizes: Mapping[int, Sizes], backend: Backend) -> Shape | None:
    """The shape that a kernel fills, or None if it does not fit these shapes, all of them known."""
    shapes = cast(Shapes, sizes)
    suits = op.fits(shapes) and op.pays(shapes, backend.is_native)
    return op.buffer_shape(shapes[op.result]) if suits else None


def _checked_now(node: Node, values: Values, backend: Backend) -> Shape | None:
    """Check a node on its actual inputs, unless it has met their like lately. Gives its buffer."""
    signature: list[Hashable] = [getattr(values[slot], "shape", None) for slot in node.inputs]
    for slot in node.cached(size_inputs):
        if values[slot].size <= _LONGEST_SIZE_VECTOR:
            signature.append(values[slot].tobytes())
    key, seen, op = tuple(signature), node.cached(_signatures), node.definition
    try:
        return seen[key]
    except KeyError:
        inputs, buffer = [Actual.of(values[slot]) for slot in node.inputs], None
    if isinstance(op, Fused):
        buffer = buffer_for(op, op.sizes(dict(zip(node.inputs, inputs))), backend)
    else:
        node.check(inputs)
    if len(seen) >= _MOST_SIGNATURES:
        seen.clear()
    seen[key] = buffer
    return buffer


def _signatures(node: Node) -> dict[Hashable, Shape | None]:
    return {}


class _Remembered:
    """The last inputs and outputs of a node that runs again only when it is given other arrays."""

    def __init__(self, node: Node) -> None:
        self.last: tuple[list[Array], list[Array]] | None = None

    def drop(self) -> None:
        self.last = None


def _recall(node: Node, values: Values) -> None:
    memory = node.cached(_Remembered)
    inputs, last = [values[slot] for slot in node.inputs], memory.last
    if last and all(map(operator.is_, inputs, last[0])):
        for slot, value in zip(node.outputs, last[1]):
            values[slot] = value
        return
    node.compute(values)
    memory.last = inputs, [values[slot] for slot in node.outputs]
    for cell in node.remembered or ():
        cell.watch(memory)


def run_step(step: Step, values: Values, backend: Backend, block: Array | None) -> bool:
    """Fill a step's output slots. Return whether they have the shapes that it was bound to."""
    node, op = step.node, step.node.definition
    buffer = step.buffer if step.checked else _checked_now(node, values, backend)
    if not isinstance(op, Fused):
        if node.remembered is None:
            node.compute(values)
        else:
            _recall(node, values)
        for slot, sizes in step.expected:  # noqa: SIM110, as a generator takes longer than many ops
            if values[slot].shape != sizes:
                return False
        return True
    if buffer is None or not run_kernel(op, step, buffer, values, backend, block):
        run_fallback(op, step, values, backend)
    return True


def run_kernel(
    op: Fused, step: Step, buffer: Shape, values: Values, backend: Backend, block: Array | None
) -> bool:
    """Fill a fused step's output slots, unless its kernel cannot after all."""
    try:
        if step.offset is None:
            out = np.empty(buffer, np.float32)
        else:
            out = np.ndarray(buffer, np.float32, block, step.offset, step.strides)
        if done := op(backend, values, out):
            values[op.result] = op.outward(out)
    except (MemoryError, ValueError) as error:
        raise op.parts[0].failure(error, [values[step.node.inputs[0]].shape]) from None
    return done


def run_fallback(op: Fused, step: Step, values: Values, backend: Backend) -> None:
    """Fill them by its parts instead."""
    for part in op.fallback:
        run_step(Step(part, step.place), values, backend, None)
