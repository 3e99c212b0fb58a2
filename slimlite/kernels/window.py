"""The geometry of a sliding window: output sizes and padding, in any number of dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

__all__ = ["Pads", "Window"]

Pads: TypeAlias = tuple[tuple[int, int], ...]


class Window(NamedTuple):
    """A window sliding over the spatial axes of a channels-last array.

    `padding` is "SAME", "VALID", or a `(before, after)` pair for each axis.

    >>> window = Window(size=(3, 3), stride=(2, 2), rate=(1, 1), padding="SAME")
    >>> window.output((7, 8)), window.pads((7, 8))
    ((4, 4), ((1, 1), (0, 1)))
    """

    size: tuple[int, ...]
    stride: tuple[int, ...]
    rate: tuple[int, ...]
    padding: str | Pads

    def span(self, axis: int) -> int:
        """How many input positions the window covers along `axis`, gaps included."""
        return (self.size[axis] - 1) * self.rate[axis] + 1

    def pad(self, axis: int, length: int) -> tuple[int, int]:
        """The padding before and after `length` inputs. SAME puts an odd unit at the end."""
        if not isinstance(self.padding, str):
            return self.padding[axis]
        if self.padding == "VALID":
            return 0, 0
        stride = self.stride[axis]
        total = max((-(-length // stride) - 1) * stride + self.span(axis) - length, 0)
        return total // 2, total - total // 2

    def length(self, axis: int, length: int) -> int:
        """How many outputs `length` inputs give along `axis`."""
        if self.padding == "SAME":
            return -(-length // self.stride[axis])
        padded = length + sum(self.pad(axis, length))
        if padded < self.span(axis):
            spans = "x".join(str(self.span(each)) for each in range(len(self.size)))
            raise ValueError(
                f"the {spans} window is larger than the input, which has size {padded} along "
                f"spatial axis {axis}. Use a larger input, a smaller kernel or padding='SAME'."
            )
        return (padded - self.span(axis)) // self.stride[axis] + 1

    def pads(self, sizes: Sequence[int]) -> Pads:
        """The padding of every spatial axis, for an input of these sizes."""
        return tuple(self.pad(axis, length) for axis, length in enumerate(sizes))

    def output(self, sizes: Sequence[int]) -> tuple[int, ...]:
        """The spatial sizes of the output, for an input of these sizes."""
        return tuple(self.length(axis, length) for axis, length in enumerate(sizes))

    def trimmed(self, sizes: Sequence[int]) -> Window:
        """For pooling: the same, without the positions of a SAME window that only meet padding."""
        if self.padding != "SAME" or max(self.rate) > 1 or 0 in sizes:
            return self
        size, pads = [], []
        for axis, length in enumerate(sizes):
            travel = (self.length(axis, length) - 1) * self.stride[axis]
            before, after = self.pad(axis, length)
            kept = min(before, travel), min(after, travel)
            size.append(self.size[axis] - (before + after - sum(kept)))
            pads.append(kept)
        if tuple(size) == self.size:
            return self
        return self._replace(size=tuple(size), padding=tuple(pads))
