"""3-D convolutions and their gradients, on the 2-D kernels.

The slices that a kernel meets along the depth are laid side by side as channels. Each depth of the
output is then one image of an ordinary convolution.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation, Backend
from slimlite.kernels.tuned.tiles import overlap
from slimlite.kernels.window import Window
from slimlite.ops.neural.convolution import Conv, ConvBackpropFilter, ConvBackpropInput
from slimlite.ops.neural.windows import Sliding
from slimlite.runtime.fused.base import Fused, Shapes
from slimlite.runtime.nodes import Node, Values

__all__ = ["VOLUMES", "Volume"]

VOLUMES: dict[type, tuple[int | None, int | None]] = {
    Conv: (0, 1),
    ConvBackpropInput: (None, 1),
    ConvBackpropFilter: (0, None),
}
"""The ops, and which inputs are the volume and the weights. None stands for the result."""


def _slices(window: Window, depth: int) -> Iterator[tuple[int, slice, slice]]:
    """Yield each tap along the depth, the outputs at which it meets the input, and those inputs."""
    before, count = window.pad(0, depth)[0], window.length(0, depth)
    for tap in range(window.size[0]):
        yield tap, *overlap(tap * window.rate[0] - before, window.stride[0], count, depth)


def _side_by_side(x: Array, window: Window) -> Array:
    batch, depth, height, width, channels = x.shape
    count, taps = window.length(0, depth), window.size[0]
    images = np.zeros((batch, count, height, width, taps, channels), x.dtype)
    for tap, outputs, inputs in _slices(window, depth):
        images[:, outputs, :, :, tap] = x[:, inputs]
    return images.reshape(batch * count, height, width, taps * channels)


def _as_images(volumes: Array) -> Array:
    return volumes.reshape(-1, *volumes.shape[2:])


def _as_2d(weights: Array) -> Array:
    return weights.transpose(1, 2, 0, 3, 4).reshape(*weights.shape[1:3], -1, weights.shape[4])


class Volume(Fused):
    """One NDHWC node of an op in `VOLUMES`."""

    def __init__(self, node: Node) -> None:
        super().__init__([node], "NHWC")
        self._x, self._weights = (
            self.result if place is None else node.inputs[place] for place in VOLUMES[node.kind]
        )

    def fits(self, shapes: Shapes) -> bool:
        x, weights = shapes[self._x], shapes[self._weights]
        return bool(x[4] == weights[3] and 0 not in x + weights)  # Not grouped, and not empty.

    def __call__(self, backend: Backend, values: Values, out: Array) -> bool:
        op = self.parts[0].definition
        assert isinstance(op, Sliding)
        x, weights = (out if s == self.result else values[s] for s in (self._x, self._weights))
        window: Window = op.window(weights.shape[:3])
        pads = window.pads(x.shape[1:4])
        flat = Window(window.size[1:], window.stride[1:], window.rate[1:], pads[1:])
        taps, height, width, channels, filters = weights.shape
        if self._weights == self.result:
            grad = np.empty((height, width, taps * channels, filters), np.float32)
            dy = _as_images(values[self.parts[0].inputs[2]])
            backend.filter_grad(_side_by_side(x, window), dy, flat, grad)
            out[...] = grad.reshape(height, width, taps, channels, filters).transpose(2, 0, 1, 3, 4)
        elif self._x == self.result:
            dy = values[self.parts[0].inputs[2]]
            grad = np.empty((*dy.shape[:2], *x.shape[2:4], taps, channels), np.float32)
            kernel = backend.transposed(_as_2d(weights), flat, None, Activation(), False)
            kernel(_as_images(dy), None, grad.reshape(-1, *x.shape[2:4], taps * channels))
            out[...] = 0
            for tap, outputs, inputs in _slices(window, x.shape[1]):
                out[:, inputs] += grad[:, outputs, :, :, tap]
        else:
            kernel = backend.convolution(_as_2d(weights), flat, None, Activation(), False)
            kernel(_side_by_side(x, window), None, _as_images(out))
        return True
