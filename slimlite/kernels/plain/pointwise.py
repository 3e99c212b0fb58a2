"""The activations that need an exponential."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from slimlite.kernels.window import Array

__all__ = ["CURVES", "softmax"]

CURVES: dict[str, Callable[[Array], Array]] = {
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
}
"""By op type. The C kernel numbers them in this order."""


def softmax(x: Array) -> Array:
    """Probabilities along the last axis."""
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(-1, keepdims=True))
