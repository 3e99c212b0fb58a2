"""`Fused`: a call into the kernel backend that stands for one node or a few."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from slimlite._types import Array
from slimlite.graph import Definition
from slimlite.graph.sizes import Sizes
from slimlite.kernels.backend import Backend
from slimlite.runtime.nodes import Actual, Node, Values
from slimlite.runtime.store import Cell

__all__ = ["Band", "Fused", "Shape", "Shapes"]

Shape = tuple[int, ...]
Shapes = Mapping[int, Shape]
"""The shape of each slot that a group of nodes touches."""


class Band(NamedTuple):
    """What it takes for a kernel to give a band of its result's rows.

    Attributes:
        image: The slot of which it then needs only a band too, if there is one.
        span: The rows of that which one row of the result needs.
        weights: The floats that it reads again for each band.
    """

    image: int | None
    span: int = 1
    weights: int = 0


class Fused(Definition):
    """A faster way to compute some float32 nodes.

    Attributes:
        parts: The nodes, in order. The first output of the last one is the main result.
        fallback: What to run in its place, for inputs that it does not fit.
        layout: "NHWC", "NCHW", or "NC" for matrices. The backend sees all three as NHWC.
        retained: The input slots whose arrays it keeps from run to run.
        cells: The variables behind those.
        repeats: For the same shapes and retained arrays, it asks the same of the backend and does
            nothing else. So a tape can take its place.
        reads_slices: The input slots that may be some channels of a larger array, at no cost.
        writes_slices: Its result may be so too.
        is_heavy: It is worth binding anew for, when its shapes are first known during a run.
    """

    several = True
    keeps_inputs = False
    retained: Sequence[int] = ()
    cells: Sequence[Cell] = ()
    repeats = False
    reads_slices: Sequence[int] = ()
    writes_slices = False
    is_heavy = True

    def __init__(self, parts: list[Node], layout: str) -> None:
        self.parts = self.fallback = parts
        self.layout = layout
        self.result = parts[-1].outputs[0]
        self.views = all(part.definition.views for part in parts)

    @property
    def type(self) -> str:
        return "+".join(part.type for part in self.parts)

    @property
    def anchor(self) -> Node:
        """The part whose place in the program it takes."""
        return self.parts[-1]

    def as_node(self) -> Node:
        """The node that computes it. Slots that only its parts read stay empty."""
        first, made = self.parts[0], [slot for part in self.parts for slot in part.outputs]
        read = dict.fromkeys(x for part in self.parts for x in part.inputs if x not in made)
        types = [dtype for part in self.parts for dtype in part.dtypes]
        required = any(part.required for part in self.parts)
        return Node(
            self,
            self.compute,
            first.name,
            first.site,
            first.call,
            list(read),
            made,
            types,
            first.guard,
            required,
        )

    def sizes(self, inputs: Mapping[int, Actual]) -> dict[int, Sizes]:
        """Check every part, and return the shape of each slot that they touch."""
        found = dict(inputs)
        for part in self.parts:
            shapes = part.check([found[slot] for slot in part.inputs])
            found.update(zip(part.outputs, map(Actual, shapes)))
        return {slot: actual.sizes for slot, actual in found.items()}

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

    def buffer_shape(self, sizes: Shape) -> Shape:
        """The shape of that buffer, for a result of these sizes."""
        if self.layout == "NHWC":
            return sizes
        if self.layout == "NCHW":
            return sizes[0], *sizes[2:], sizes[1]
        return 1, sizes[0], 1, sizes[1]

    def fits(self, shapes: Shapes) -> bool:
        """Whether it can do the work for these shapes."""
        return True

    def pays(self, shapes: Shapes, native: bool) -> bool:
        """Whether it is quicker than its fallback, on the native backend or on another."""
        return True

    def overwrites(self, shapes: Shapes) -> int | None:
        """An input slot whose memory the native kernel can put its result in, if there is one."""
        return None

    def band(self, shapes: Shapes) -> Band | None:
        """How the native kernel gives a band of rows, if it can."""
        return None

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        """Fill `out`, and the slots of any other results. Return False if it cannot after all."""
        raise NotImplementedError
