"""Winograd's F(m x m, 3 x 3): a 3x3 convolution in fewer multiplications (Lavin and Gray, 2016).

The output is cut into cells of m x m pixels. Each cell's input, and the weights, are transformed
to (m + 2) x (m + 2) points, where the convolution is one matrix product for each point. Every
transform is two products with a small matrix, one for each axis.

Each output is rounded as coarsely as the largest input of its whole cell. A window of zeros would
give noise, and a fill value would spoil its neighbours, so such outputs are found and left to the
direct method.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned.memory import FLOAT, copy_runs, scratch, view
from slimlite.kernels.tuned.tiles import Corner, Tile, overlap, patch, split

__all__ = ["F2", "F4", "Winograd", "channel_gains"]

_CONTRAST = 8  # How much larger than a window's largest pixel that of its cell may be.


def channel_gains(weights: Array) -> Array | None:
    """The largest weight on each input channel, or None if the weights do not suit the method.

    They do not if one is not finite, or if a filter leaves out a quarter of the inputs that others
    read: it may ignore the very inputs that make a window look as large as its cell.
    """
    taps = weights.reshape(9, *weights.shape[2:])
    gains: Array = np.maximum(taps.max(0), -taps.min(0)).max(1)
    used = taps != 0
    if not used.all():
        counts = used.sum((0, 1))
        if ((counts > 0) & (4 * counts <= 27 * np.count_nonzero(gains))).any():
            return None
    return gains if np.isfinite(gains).all() else None


def _running_max(sizes: Array, length: int, step: int) -> Array:
    """The largest of each square of this length in `[images, rows, columns]`, `step` apart."""
    for _ in range(2):
        stop = sizes.shape[1] - length + 1
        largest = sizes[:, :stop:step].copy()
        for start in range(1, length):
            np.maximum(largest, sizes[:, start : start + stop : step], out=largest)
        sizes = np.ascontiguousarray(largest.transpose(0, 2, 1))
    return sizes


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

    def weights_grad(self, grad: Array) -> tuple[Array, Array]:
        """The gradient of `transform_weights` as `[9, in, out]`, and the size of what it sums."""
        flat, shape = grad.reshape(self.points, -1), (9, *grad.shape[1:])
        sizes = np.abs(self._weights.T) @ np.abs(flat, out=scratch("patch", flat.shape))
        return (self._weights.T @ flat).reshape(shape), sizes.reshape(shape)

    def faint_outputs(self, x: Array, tile: Tile, start: Corner, gains: Array) -> Array | None:
        """A mask of the tile's outputs that see only pixels far below the largest of their cell."""
        cell, (batch, rows, columns) = self.cell, tile
        images, height, width = x[batch], rows.stop - rows.start, columns.stop - columns.start
        count, down, across = self.cells((len(images), height, width))
        to_rows, from_rows = overlap(start[0] + rows.start, 1, down * cell + 2, x.shape[1])
        to_columns, from_columns = overlap(
            start[1] + columns.start, 1, across * cell + 2, x.shape[2]
        )
        seen = images[:, from_rows, from_columns]
        magnitudes = np.abs(seen, out=scratch("patch", seen.shape))
        inside = (magnitudes.reshape(-1, len(gains)) @ gains).reshape(seen.shape[:3])
        if not inside.size or inside.max() < _CONTRAST * inside.min():
            # Then only a window that lies wholly in the padding could be faint.
            if min(start) >= -2 and all(
                start[axis] + tile[axis + 1].stop <= x.shape[axis + 1] for axis in range(2)
            ):
                return None
        sizes = np.zeros((count, down * cell + 2, across * cell + 2), FLOAT)
        sizes[:, to_rows, to_columns] = inside
        own = _running_max(sizes, 3, 1).reshape(count, down, cell, across, cell)
        least = _running_max(sizes, self.side, cell)[:, :, None, :, None] / _CONTRAST
        faint = (own < least) | ~np.isfinite(least)
        mask: Array = faint.reshape(count, down * cell, across * cell)[:, :height, :width]
        return mask if mask.any() else None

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
        """Turn `[points, cells, channels]` into the pixels of `out`; say if all are moderate."""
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
        moderate = bool(flat.dot(flat) < np.inf)

        pixels = cells.reshape(down * cell, cell, count, across, channels).transpose(2, 0, 3, 1, 4)
        _, height, width, _ = out.shape
        whole, rest = divmod(width, cell)
        inner = out[:, :, : whole * cell].reshape(count, height, whole, cell, channels)
        copy_runs(pixels[:, :height, :whole], inner)
        if rest:
            out[:, :, whole * cell :] = pixels[:, :height, whole, :rest]
        return moderate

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

# Cells of 4 interpolate at 0, +-near, +-far and infinity, which round less than +-1 and +-2 do.
_NEAR, _FAR = 0.625, 1.5
_A, _B = _NEAR**2, _FAR**2
_POINTS = (0, _NEAR, -_NEAR, _FAR, -_FAR)
_DIVISORS = (_A * _B, *[2 * _A * (_A - _B)] * 2, *[2 * _B * (_B - _A)] * 2)
F4 = Winograd(
    inputs=[
        [_A * _B, 0, -_A - _B, 0, 1, 0],
        [0, -_NEAR * _B, -_B, _NEAR, 1, 0],
        [0, _NEAR * _B, -_B, -_NEAR, 1, 0],
        [0, -_FAR * _A, -_A, _FAR, 1, 0],
        [0, _FAR * _A, -_A, -_FAR, 1, 0],
        [0, _A * _B, 0, -_A - _B, 0, 1],
    ],
    weights=[*([1 / by, at / by, at**2 / by] for at, by in zip(_POINTS, _DIVISORS)), [0, 0, 1]],
    outputs=[[*(at**power for at in _POINTS), power == 3] for power in range(4)],
)
