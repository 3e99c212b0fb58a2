"""`slim.learning`: building a training step, and running it in a loop."""

from slimlite.training.loops.train import train, train_step
from slimlite.training.optimizers.train_ops import (
    add_gradients_summaries,
    clip_gradient_norms,
    create_train_op,
    multiply_gradients,
)

__all__ = [
    "add_gradients_summaries",
    "clip_gradient_norms",
    "create_train_op",
    "multiply_gradients",
    "train",
    "train_step",
]
