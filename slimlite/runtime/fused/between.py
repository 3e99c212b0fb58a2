"""What lies between the layers of a net, which only the native kernels do better than NumPy."""

from __future__ import annotations

from collections.abc import Iterator

from slimlite._types import Array
from slimlite.kernels.backend import Backend
from slimlite.kernels.window import Pads
from slimlite.runtime.fused.base import Band, Fused, Shape, Shapes
from slimlite.runtime.nodes import Node, Values

__all__ = ["Concat", "Gate", "ImageMean", "Mirror", "address"]


def address(x: Array) -> int:
    """Where an array begins in memory."""
    return int(x.__array_interface__["data"][0])


class _Between(Fused):
    repeats = True
    is_heavy = False

    def __init__(self, parts: list[Node]) -> None:
        super().__init__(parts, "NHWC")
        self.views = False

    def pays(self, shapes: Shapes, native: bool) -> bool:
        return native


class Concat(_Between):
    """Images joined along their channels. Binding may have had some written in their places."""

    writes_slices = True

    def __init__(self, node: Node) -> None:
        super().__init__([node])
        self.reads_slices = node.inputs[:-1]

    def fits(self, shapes: Shapes) -> bool:
        return 0 not in shapes[self.result]

    def pieces(self, shapes: Shapes) -> Iterator[tuple[int, slice]]:
        """The slot of each input, and its channels in the result."""
        start = 0
        for slot in self.reads_slices:
            yield slot, slice(start, start := start + shapes[slot][3])

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        for slot, channels in self.pieces({x: values[x].shape for x in self.reads_slices}):
            x, place = values[slot], out[..., channels]
            if address(x) != address(place) or x.strides != place.strides:
                backend.copy(x, place)
        return True


class Gate(_Between):
    """A product of images and a factor for each of their channels, as in squeeze and excite."""

    def __init__(self, node: Node) -> None:
        super().__init__([node])

    def _ordered(self, first: Shape) -> list[int]:
        """The slots of the images and of the factors."""
        inputs = self.parts[0].inputs
        return inputs[::-1] if first[1:3] == (1, 1) else inputs

    def fits(self, shapes: Shapes) -> bool:
        x, factors = (shapes[slot] for slot in self._ordered(shapes[self.parts[0].inputs[0]]))
        return factors == (x[0], 1, 1, x[3])

    def band(self, shapes: Shapes) -> Band:
        return Band(self._ordered(shapes[self.parts[0].inputs[0]])[0])

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        x, factors = self._ordered(values[self.parts[0].inputs[0]].shape)
        backend.gate(values[x], values[factors], out)
        return True


class ImageMean(_Between):
    """A mean over the height and the width, perhaps of the squared differences from a center."""

    def __init__(self, parts: list[Node], keep_dims: bool) -> None:
        super().__init__(parts)
        self._x, self._keep_dims = parts[0].inputs[0], keep_dims
        self._centers = parts[0].inputs[1] if len(parts) > 1 else None
        self.reads_slices = [self._x]

    def outward(self, out: Array) -> Array:
        return out if self._keep_dims else out[:, 0, 0]

    def buffer_shape(self, sizes: Shape) -> Shape:
        return sizes[0], 1, 1, sizes[-1]

    def fits(self, shapes: Shapes) -> bool:
        x, centers = shapes[self._x], self._centers
        return 0 not in x and (centers is None or shapes[centers] == self.buffer_shape(x))

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        backend.mean(values[self._x], None if self._centers is None else values[self._centers], out)
        return True


class Mirror(_Between):
    """Mirror padding of the height and the width, by constant amounts."""

    def __init__(self, node: Node, pads: Pads, symmetric: bool) -> None:
        super().__init__([node])
        self._pads, self._symmetric = pads, symmetric

    def band(self, shapes: Shapes) -> Band:
        return Band(None)

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        backend.mirror(values[self.parts[0].inputs[0]], self._pads, self._symmetric, out)
        return True
