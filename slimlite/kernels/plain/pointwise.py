"""The activations that need an exponential."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from slimlite._types import Array

__all__ = ["CURVES", "log_softmax", "softmax"]

CURVES: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "swish": lambda x: x * (1 / (1 + np.exp(-x))),
}
"""The C kernels number them in this order, from 1."""


def _shifted(logits: Array, axis: int) -> Array:
    """The logits less their maximum, so that `exp` cannot overflow."""
    wide = logits.astype(np.promote_types(logits.dtype, np.float32), copy=False)
    return np.asarray(wide - wide.max(axis, keepdims=True, initial=-np.inf))


def softmax(logits: Array, axis: int = -1) -> Array:
    """Probabilities along an axis."""
    powers = np.exp(_shifted(logits, axis))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


def log_softmax(logits: Array, axis: int) -> Array:
    """The logarithms of those."""
    shifted = _shifted(logits, axis)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))
