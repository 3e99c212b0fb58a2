"""What the convolution kernels have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

from slimlite._types import Array
from slimlite.kernels.tuned.elementwise import Epilogue
from slimlite.kernels.tuned.memory import dense
from slimlite.kernels.tuned.tiles import Corner, corner
from slimlite.kernels.window import Window

__all__ = ["SlidingLayer"]


class SlidingLayer(ABC):
    """A `Prepared` kernel that slides a window over its input."""

    def __init__(self, window: Window, epilogue: Epilogue, threads: int) -> None:
        self.window, self.epilogue, self.threads = window, epilogue, threads

    def __call__(self, x: Array, residual: Array | None, out: Array) -> None:
        if x.size and out.size:
            self.run(dense(x), corner(self.window, x.shape), residual, out)
        else:
            self.epilogue.apply_to_zeros(out, residual)

    @abstractmethod
    def run(self, x: Array, start: Corner, residual: Array | None, out: Array) -> None:
        """Fill `out`, which may be strided, from the windows of dense `x` that begin at `start`."""
