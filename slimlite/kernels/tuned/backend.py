"""The backend that runs on NumPy alone."""

from __future__ import annotations

from contextlib import AbstractContextManager

from slimlite.kernels.backend import Backend
from slimlite.kernels.tuned import blas

__all__ = ["TunedBackend"]


class TunedBackend(Backend):
    """Tiled NumPy kernels that use up to `threads` threads."""

    name = "numpy"

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def running(self) -> AbstractContextManager[object]:
        return blas.single_threaded
