"""Losses, optimizers, training and evaluation loops, metrics and summaries."""

from typing import TYPE_CHECKING

from slimlite._moved import old_attributes
from slimlite.training import evaluation, learning, losses, metrics, optimizers, summaries, summary
from slimlite.training.optimizers.by_name import (
    OPTIMIZER_CLS_NAMES,
    OPTIMIZER_SUMMARIES,
    adaptive_clipping_fn,
    optimize_loss,
)
from slimlite.training.summary.collected import (
    summarize_activation,
    summarize_activations,
    summarize_biases,
    summarize_collection,
    summarize_tensor,
    summarize_tensors,
    summarize_variables,
    summarize_weights,
)

__all__ = [
    "OPTIMIZER_CLS_NAMES",
    "OPTIMIZER_SUMMARIES",
    "adaptive_clipping_fn",
    "evaluation",
    "learning",
    "losses",
    "metrics",
    "optimize_loss",
    "optimizers",
    "summaries",
    "summarize_activation",
    "summarize_activations",
    "summarize_biases",
    "summarize_collection",
    "summarize_tensor",
    "summarize_tensors",
    "summarize_variables",
    "summarize_weights",
    "summary",
]

if not TYPE_CHECKING:
    __getattr__ = old_attributes(__name__)
