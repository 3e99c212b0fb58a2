"""Winograd's F(m x m, 3 x 3): a 3x3 convolution in fewer multiplications (Lavin and Gray, 2016).

The output is cut into cells of m x m pixels. Each cell's input, and the weights, are transformed
to (m + 2) x (m + 2) points, where the convolution is one matrix product for each point. Every
transform is two products with a small matrix, one for each axis.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.memory import FLOAT, copy_runs, scratch, view
from slimlite.kernels.tuned.tiles import Corner, Tile, patch, split

__all__ = ["F2", "F4", "Winograd"]


class Winograd:
    """The transforms for one size of cell."""

    def __init__(
        self,
        inputs: Sequence[Sequence[float]],
        weights: Sequence[Sequence[float]],
        outputs: Sequence[Sequence[float]],
    ) -> None:
        self._inputs, self._outputs = np.array(inputs, FLOAT), np.array(outputs, FLOAT)
        self._weights = np.kron(weights, weights).astype(FLOAT)
        self.cell, self.side = self._outputs.shape
        self.points = self.side**2

    def cells(self, shape: Sequence[int]) -> tuple[int, int, int]:
        """How many images, and rows and columns of cells, cover an output of this shape."""
        return shape[0], -(-shape[1] // self.cell), -(-shape[2] // self.cell)

    def split(self, shape: Sequence[int], cells: int, threads: int) -> Iterable[Tile]:
        """Cut an output into contiguous or nearly contiguous tiles of whole cells."""
        cell = self.cell
        for images, rows, columns in split(self.cells(shape), cells, threads):
            yield (
                images,
                slice(rows.start * cell, min(rows.stop * cell, shape[1])),
                slice(columns.start * cell, min(columns.stop * cell, shape[2])),
            )

    def transform_weights(self, weights: Array) -> Array:
        """From `[3, 3, in, out]` to `[points, in, out]`."""
        with np.errstate(all="ignore"):
            flat: Array = self._weights @ weights.reshape(9, -1)
        return flat.reshape(self.points, *weights.shape[2:])

    def weights_grad(self, grad: Array) -> Array:
        """The gradient of `transform_weights`."""
        flat: Array = self._weights.T @ grad.reshape(self.points, -1)
        return flat.reshape(3, 3, *grad.shape[1:])

    def transform_input(self, x: Array, tile: Tile, start: Corner) -> Array:
        """What a tile of outputs sees, as `[points, cells, channels]` in the slot "columns"."""
        cell, side = self.cell, self.side
        batch, rows, columns = tile
        images, channels = x[batch], x.shape[3]
        count, down, across = self.cells(
            (len(images), rows.stop - rows.start, columns.stop - columns.start)
        )
        height, length = down * cell + 2, count * across * channels
        first = (start[0] + rows.start, start[1] + columns.start)
        base, offset = patch(images, first, height, across * cell + 2)
        image, row, pixel, _ = base.strides
        shape = (height, side, count, across, channels)
        strips = scratch("columns", shape)
        copy_runs(view(base, shape, (row, pixel, image, cell * pixel, 4), offset), strips)

        half = scratch("patch", (height, side, length))
        np.matmul(self._inputs, strips.reshape(half.shape), out=half)
        row, point, _ = half.strides
        overlapping = view(half, (down, side, side, length), (cell * row, point, row, 4))
        points = scratch("columns", (side, side, down, length))
        np.matmul(self._inputs, overlapping, out=points.transpose(2, 1, 0, 3))
        return points.reshape(self.points, -1, channels)

    def transform_output(self, points: Array, out: Array) -> bool:
        """Turn `[points, cells, channels]` into the pixels of `out`, unless some are not finite."""
        cell, side = self.cell, self.side
        count, down, across = self.cells(out.shape)
        channels = out.shape[3]
        length = count * across * channels
        half = scratch("columns", (cell, side, down, length))
        source = points.reshape(side, side, down, length).transpose(1, 2, 0, 3)
        np.matmul(self._outputs, source, out=half.transpose(1, 2, 0, 3))
        cells = scratch("patch", (down, cell, cell, length))
        np.matmul(self._outputs, half.transpose(2, 0, 1, 3), out=cells)
        flat = cells.ravel()
        if not flat.dot(flat) < np.inf:
            return False

        pixels = cells.reshape(down * cell, cell, count, across, channels).transpose(2, 0, 3, 1, 4)
        _, height, width, _ = out.shape
        whole, rest = divmod(width, cell)
        inner = out[:, :, : whole * cell].reshape(count, height, whole, cell, channels)
        copy_runs(pixels[:, :height, :whole], inner)
        if rest:
            out[:, :, whole * cell :] = pixels[:, :height, whole, :rest]
        return True

    def output_grad(self, dy: Array, tile: Tile) -> Array:
        """The gradient of `transform_output` for a tile of `dy`, in the slot "products"."""
        cell, side = self.cell, self.side
        count, down, across = self.cells(dy[tile].shape)
        channels, first = dy.shape[3], (tile[1].start, tile[2].start)
        length = count * across * channels
        base, offset = patch(dy[tile[0]], first, down * cell, across * cell)
        image, row, pixel, _ = base.strides
        shape = (down * cell, cell, count, across, channels)
        strips = scratch("products", shape)
        copy_runs(view(base, shape, (row, pixel, image, cell * pixel, 4), offset), strips)

        half = scratch("patch", (down, cell, side, length))
        spread = self._outputs.T.copy()
        np.matmul(spread, strips.reshape(down, cell, cell, length), out=half)
        points = scratch("products", (side, side, down, length))
        np.matmul(spread, half.transpose(0, 2, 1, 3), out=points.transpose(2, 1, 0, 3))
        return points.reshape(self.points, -1, channels)


F2 = Winograd(
    inputs=[[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
    weights=[[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
    outputs=[[1, 1, 1, 0], [0, 1, -1, -1]],
)
F4 = Winograd(
    inputs=[
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    weights=[
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ],
    outputs=[[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
)
