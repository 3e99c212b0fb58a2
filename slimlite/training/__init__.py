"""Losses, optimizers, training and evaluation loops, metrics and summaries."""

from slimlite.training import learning, losses

__all__ = ["learning", "losses"]
