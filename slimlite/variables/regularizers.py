"""Regularizers: functions from weights to a penalty, or to None for no penalty."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from typing import Any

from slimlite.graph import (
    GraphKeys,
    Tensor,
    TensorLike,
    add_to_collection,
    get_collection,
    name_scope,
)
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.base import constant, convert_to_tensor
from slimlite.ops.neural import normalization
from slimlite.scoping.calls import brief

__all__ = [
    "Regularizer",
    "apply_regularization",
    "l1_l2_regularizer",
    "l1_regularizer",
    "l2_regularizer",
    "sum_regularizer",
]

Regularizer = Callable[[TensorLike], Tensor | None]


class _Penalty:
    def __init__(self, kind: str, scale: TensorLike, scope: str | None) -> None:
        if isinstance(scale, numbers.Integral):
            raise ValueError(f"scale cannot be an integer: write {scale}.0 instead of {scale}.")
        if isinstance(scale, numbers.Real) and scale < 0:
            raise ValueError(f"A regularizer's scale cannot be negative, but is {scale}.")
        self.kind, self.scale, self.scope = kind, scale, scope

    def __call__(self, weights: TensorLike) -> Tensor | None:
        if isinstance(self.scale, numbers.Real) and self.scale == 0:
            return None
        with name_scope(self.scope, f"{self.kind}_regularizer", [weights]) as scope:
            if self.kind == "l1":
                size = reductions.reduce_sum(elementwise.abs_(weights))
            else:
                size = normalization.l2_loss(weights)
            return elementwise.multiply(self.scale, size, name=scope)

    def __brief__(self) -> str:
        return f"{self.kind}_regularizer({brief(self.scale)})"


def l1_regularizer(scale: TensorLike, scope: str | None = None) -> Regularizer:
    """The penalty `scale * sum(abs(weights))`. A scale of 0.0 turns it off."""
    return _Penalty("l1", scale, scope)


def l2_regularizer(scale: TensorLike, scope: str | None = None) -> Regularizer:
    """The penalty `scale * sum(weights ** 2) / 2`. A scale of 0.0 turns it off."""
    return _Penalty("l2", scale, scope)


def l1_l2_regularizer(
    scale_l1: TensorLike = 1.0, scale_l2: TensorLike = 1.0, scope: str | None = None
) -> Regularizer:
    """The sum of an L1 and an L2 penalty."""
    parts = [l1_regularizer(scale_l1), l2_regularizer(scale_l2)]
    both: Regularizer = sum_regularizer(parts, scope or "l1_l2_regularizer")
    return both


def sum_regularizer(
    regularizer_list: Iterable[Regularizer | None], scope: str | None = None
) -> Any:
    """The sum of several regularizers, or None if there are none."""
    parts = [each for each in regularizer_list if each is not None]

    def summed_regularizers(weights: TensorLike) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            penalties = [each for each in (part(weights) for part in parts) if each is not None]
            return elementwise.add_n(penalties, name=name) if penalties else None

    return summed_regularizers if parts else None


def apply_regularization(
    regularizer: Regularizer, weights_list: Iterable[TensorLike] | None = None
) -> Tensor:
    """Add the total penalty of some weights to the regularization losses, and return it.

    Raises:
        ValueError: If there are no weights here or in `GraphKeys.WEIGHTS`, or a penalty is not a
            scalar.
    """
    weights = list(weights_list or get_collection(GraphKeys.WEIGHTS))
    if not weights:
        raise ValueError("No weights to regularize. Pass a weights_list.")
    with name_scope("get_regularization_penalty", values=weights) as scope:
        found = (regularizer(each) for each in weights)
        penalties = [constant(0.0) if each is None else convert_to_tensor(each) for each in found]
        for penalty in penalties:
            if penalty.sizes != ():
                raise ValueError(f"A regularizer must return a scalar, not shape {penalty.shape}.")
        total = elementwise.add_n(penalties, name=scope)
        add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
        return total
