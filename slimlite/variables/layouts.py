"""Giving an array the shape of a variable, without scrambling its elements."""

from __future__ import annotations

import itertools
import math
import operator

import numpy as np

from slimlite._types import Array
from slimlite.graph.sizes import show

__all__ = ["from_pytorch", "is_pytorchs", "reshaped"]

Shape = tuple[int, ...]


def from_pytorch(value: Array, wanted: Shape) -> Array:
    """A kernel `[out, in, *window]` as `[*window, in, out]`, in the form that `wanted` has.

    The same move serves a transposed convolution, whose `in` and `out` both libraries swap. The
    result has another shape than `wanted` if the kernel does not fit.
    """
    if value.ndim < 2 or len(wanted) < 2:
        return value
    *window, inputs, outputs = wanted
    if value.shape == (outputs, inputs * math.prod(window)):  # A linear layer as a convolution.
        value = value.reshape(outputs, inputs, *window)
    value = value.transpose(*range(2, value.ndim), 1, 0)
    depthwise = value.shape == (*window, 1, inputs * outputs) and bool(window)
    pointwise = value.shape == (*(1,) * (value.ndim - 2), *wanted)
    return value.reshape(wanted) if depthwise or pointwise else value


def reshaped(value: Array, wanted: Shape, name: str) -> Array:
    """The value for the variable `name`, with neighbouring axes merged or split as need be.

    Raises:
        ValueError: If it has another size, or its axes are in another order.
    """
    if value.shape == wanted:
        return value
    problem = f"{name} is {show(wanted)}, but its value is {show(value.shape)}."
    if value.size != math.prod(wanted):
        raise ValueError(problem)
    if is_pytorchs(value.shape, wanted):
        order = (*range(2, value.ndim), 1, 0)
        raise ValueError(
            f"{problem} That looks like PyTorch's layout, which reshaping would scramble. Pass "
            f'value.transpose{order}, or use slim.restore(values, layout="pytorch").'
        )
    given, needed = (
        set(itertools.accumulate((1, *s), operator.mul)) for s in (value.shape, wanted)
    )
    if not (given <= needed or needed <= given):
        raise ValueError(
            f"{problem} Its axes seem to be in another order, which reshaping would scramble. "
            "Transpose it, or reshape it yourself if the order is right."
        )
    return value.reshape(wanted)


def is_pytorchs(shape: Shape, wanted: Shape) -> bool:
    """Whether `from_pytorch` would make it fit, and would change the order of its elements."""
    if len(shape) != len(wanted) or sum(size > 1 for size in shape) < 2:
        return False
    return bool(from_pytorch(np.broadcast_to(False, shape), wanted).shape == wanted)
