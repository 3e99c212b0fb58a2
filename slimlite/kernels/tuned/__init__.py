"""Fast NumPy kernels for float32 images: cache-sized tiles, shared among a few threads."""

from slimlite.kernels.tuned.backend import TunedBackend

__all__ = ["TunedBackend"]
