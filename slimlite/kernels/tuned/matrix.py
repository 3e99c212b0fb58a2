"""Weight matrices, laid out for the quickest products that this machine's BLAS can do."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.kernels.tuned import blas
from slimlite.kernels.tuned.memory import aligned, dense, scratch

__all__ = ["PANEL", "Matrix"]

PANEL = 64
"""The columns of a packed panel, which is what OpenBLAS's unpacked kernel holds in registers."""

_DEEPEST_PANEL = 640
_LARGEST_PACKED = 1 << 22  # A second copy of a larger matrix costs too much memory.


def _panel_shape(depth: int, columns: int, packed: bool) -> tuple[int, int] | None:
    """The panels that tile a matrix exactly and suit the unpacked kernel, if there are any."""
    if not blas.unpacked_limit() or not depth * columns:
        return None
    if packed and columns % PANEL == 0:
        width = PANEL
    elif columns <= 2 * PANEL:
        width = columns
    else:
        return None
    fewest = -(-depth * max(width, PANEL) // (_DEEPEST_PANEL * PANEL))
    for count in range(fewest, 2 * fewest + 1):
        if depth % count == 0:
            return depth // count, width
    return None


class Matrix:
    """The right-hand side of many products: `[depth, columns]`, or a stack of such matrices.

    A large product makes BLAS repack the weights at every call, which dominates when the left side
    has few rows. Where BLAS has a kernel for small products that packs nothing, the weights are cut
    into panels once, and one `matmul` call runs that kernel on every block of rows and every panel.
    """

    def __init__(self, values: Array, pack: bool) -> None:
        *stack, self.depth, self.columns = values.shape
        pack = pack and self.depth * self.columns <= _LARGEST_PACKED
        self._panel = _panel_shape(self.depth, self.columns, pack)
        if self._panel is None:
            self._values = dense(values)
            return
        deep, wide = self._panel
        blocks = values.reshape(-1, self.depth // deep, deep, self.columns // wide, 1, wide)
        panels = blocks.transpose(0, 1, 3, 4, 2, 5)  # [stack, layer, panel, 1, deep, wide]
        if pack:
            self._values = aligned(panels.shape)
            self._values[...] = panels
        else:
            self._values = dense(panels)
        self._stack = stack
        self._rows = max(6, blas.unpacked_limit() // (deep * wide) // 6 * 6)

    def unpacked(self) -> Array:
        """The values that the matrix was made from."""
        if self._panel is None:
            return self._values
        blocks = self._values.transpose(0, 1, 4, 2, 3, 5)
        return blocks.reshape(*self._stack, self.depth, self.columns)

    def multiply(self, left: Array, out: Array, columns: slice | None = None) -> None:
        """Write `left @ self[:, columns]` to `out`. Both are contiguous; cut columns at panels."""
        if self._panel is None:
            np.matmul(
                left, self._values if columns is None else self._values[..., columns], out=out
            )
            return
        deep, wide = self._panel
        panels = self._values
        if columns is not None and wide < self.columns:
            panels = panels[:, :, columns.start // wide : columns.stop // wide]
        elif columns is not None:
            panels, wide = panels[..., columns], out.shape[-1]
        stack, layers, count = panels.shape[:3]
        rows = left.shape[-2]
        parts = out if layers == 1 else scratch("parts", (stack, layers, rows, count * wide))
        sources = left.reshape(stack, rows, layers, deep)
        targets = parts.reshape(stack, layers, rows, count, wide)
        block = min(rows, self._rows)
        whole = rows - rows % block
        for start, stop, size in ((0, whole, block), (whole, rows, rows - whole)):
            if size:
                a = sources[:, start:stop].reshape(stack, 1, -1, size, layers, deep)
                c = targets[:, :, start:stop].reshape(stack, layers, -1, size, count, wide)
                a, c = a.transpose(0, 4, 1, 2, 3, 5), c.transpose(0, 1, 4, 2, 3, 5)
                np.matmul(a, panels, out=c)
        if layers > 1:
            np.add.reduce(parts, 1, out=out.reshape(stack, rows, -1))
