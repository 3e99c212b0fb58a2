"""Learning rates that change with the global step."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from slimlite.graph import Operand, Tensor, TensorLike, name_scope
from slimlite.ops import array, convert_to_tensor, math
from slimlite.ops.base import convert_together
from slimlite.ops.core.sources import of_rank

__all__ = [
    "cosine_decay",
    "cosine_decay_restarts",
    "exponential_decay",
    "inverse_time_decay",
    "natural_exp_decay",
    "piecewise_constant",
    "polynomial_decay",
]


@contextlib.contextmanager
def _schedule(
    name: str | None, default: str, rate: TensorLike, step: TensorLike, period: TensorLike
) -> Iterator[tuple[str, Tensor, Tensor, Tensor]]:
    """Opens the scope, and gives it with the rate, the step and the period in one float type."""
    if step is None:
        raise ValueError(f"global_step is required for {default}: see get_or_create_global_step.")
    if not isinstance(period, Operand) and period <= 0:
        raise ValueError(f"{default} needs a positive number of decay steps, not {period}.")
    with name_scope(name, default, [rate, step, period]) as scope:
        rate = convert_to_tensor(rate, name="learning_rate")
        rate = rate if rate.dtype.is_floating else array.cast(rate, "float32")
        yield scope, rate, _like(step, rate), _like(period, rate)


def _like(value: TensorLike, rate: Tensor) -> Tensor:
    return array.cast(value, rate.dtype)


def _periods(step: Tensor, period: Tensor, staircase: bool) -> Tensor:
    return math.floor(step / period) if staircase else step / period


def _cosine(fraction: Tensor) -> Tensor:
    return 0.5 * (1.0 + math.cos(np.pi * fraction))


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiplies the rate by `decay_rate` every `decay_steps`: at once if `staircase`.

    >>> exponential_decay(1.0, 250, 100, 0.5, staircase=True).numpy().item()
    0.25
    """
    schedule = _schedule(name, "ExponentialDecay", learning_rate, global_step, decay_steps)
    with schedule as (scope, rate, step, period):
        factor = _like(decay_rate, rate) ** _periods(step, period, staircase)
        return math.multiply(rate, factor, name=scope)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`."""
    schedule = _schedule(name, "NaturalExpDecay", learning_rate, global_step, decay_steps)
    with schedule as (scope, rate, step, period):
        factor = math.exp(-_like(decay_rate, rate) * _periods(step, period, staircase))
        return math.multiply(rate, factor, name=scope)


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`."""
    schedule = _schedule(name, "InverseTimeDecay", learning_rate, global_step, decay_steps)
    with schedule as (scope, rate, step, period):
        divisor = 1.0 + _like(decay_rate, rate) * _periods(step, period, staircase)
        return math.divide(rate, divisor, name=scope)


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Falls to `end_learning_rate` in `decay_steps`. With `cycle`, aims at each later multiple."""
    schedule = _schedule(name, "PolynomialDecay", learning_rate, global_step, decay_steps)
    with schedule as (scope, rate, step, period):
        if cycle:
            period *= math.maximum(math.ceil(step / period), 1.0)
        left = 1.0 - math.minimum(step, period) / period
        end = _like(end_learning_rate, rate)
        return math.add((rate - end) * left ** _like(power, rate), end, name=scope)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls along half a cosine to `alpha * learning_rate` in `decay_steps`."""
    schedule = _schedule(name, "CosineDecay", learning_rate, global_step, decay_steps)
    with schedule as (scope, rate, step, period):
        alpha, height = _like(alpha, rate), _cosine(math.minimum(step, period) / period)
        return math.multiply(rate, (1.0 - alpha) * height + alpha, name=scope)


def cosine_decay_restarts(
    learning_rate: TensorLike,
    global_step: TensorLike,
    first_decay_steps: TensorLike,
    t_mul: TensorLike = 2.0,
    m_mul: TensorLike = 1.0,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """`cosine_decay` over and over, each time `t_mul` times as long and `m_mul` times as high."""
    schedule = _schedule(name, "SGDRDecay", learning_rate, global_step, first_decay_steps)
    with schedule as (scope, rate, step, period):
        stretch, shrink, alpha = (_like(each, rate) for each in (t_mul, m_mul, alpha))
        elapsed, even = step / period, math.equal(stretch, 1.0)
        geometric = math.log(1.0 - elapsed * (1.0 - stretch)) / math.log(stretch)
        restarts = math.floor(array.where_v2(even, elapsed, geometric))
        start = array.where_v2(even, restarts, (1.0 - stretch**restarts) / (1.0 - stretch))
        height = shrink**restarts * _cosine((elapsed - start) / stretch**restarts)
        return math.multiply(rate, (1.0 - alpha) * height + alpha, name=scope)


def piecewise_constant(
    x: TensorLike,
    boundaries: Sequence[TensorLike],
    values: Sequence[TensorLike],
    name: str | None = None,
) -> Tensor:
    """`values[0]` up to and including `boundaries[0]`, then `values[1]`, and so on.

    >>> [piecewise_constant(step, [10], [1.0, 0.5]).numpy().item() for step in (10, 11)]
    [1.0, 0.5]
    """
    boundaries, values = list(boundaries), list(values)
    if len(values) != len(boundaries) + 1:
        raise ValueError(
            f"piecewise_constant needs one more value than boundaries, but has {len(values)} "
            f"values and {len(boundaries)} boundaries."
        )
    with name_scope(name, "PiecewiseConstant", [x, boundaries, values]) as scope:
        step = array.cast(of_rank(x, 0, "the step"), "float64")
        rates = convert_together(values)
        rate = rates[-1]
        for boundary, earlier in reversed(list(zip(boundaries, rates))):
            rate = array.where_v2(step <= array.cast(boundary, "float64"), earlier, rate)
        return array.identity(rate, name=scope)
