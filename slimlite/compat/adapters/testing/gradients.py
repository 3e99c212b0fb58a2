"""Holding an op's gradient to finite differences."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from slimlite import ops
from slimlite._types import Array
from slimlite.graph import Operation, Tensor
from slimlite.runtime.session import session_for

__all__ = ["compute_gradient", "compute_gradient_error"]


def _jacobians(
    x: Tensor,
    x_shape: Sequence[int],
    y: Tensor,
    y_shape: Sequence[int],
    start: Array | None,
    delta: float,
    feeds: Mapping[Any, Any],
) -> tuple[Array, Array]:
    if start is not None and list(np.shape(start)) != list(x_shape):
        raise ValueError(f"x_init_value has shape {np.shape(start)}, but x_shape is {x_shape}.")
    value = np.array(np.random.random_sample(x_shape) if start is None else start, x.dtype.numpy)
    session, feeds = session_for(x.graph), {**feeds, x: value}
    with x.graph.as_default():
        dy = ops.placeholder(y.dtype, y_shape)
        (dx,) = ops.gradients(y, x, dy, unconnected_gradients="zero")
    built, measured = np.zeros((2, value.size, math.prod(y_shape)), x.dtype.numpy)
    for column in range(built.shape[1]):
        one = np.eye(1, built.shape[1], column).reshape(y_shape)
        built[:, column] = np.ravel(session.run(dx, {**feeds, dy: one}))
    for row in range(value.size):
        step = np.eye(1, value.size, row).reshape(x_shape) * delta
        high, low = (session.run(y, {**feeds, x: value + each}) for each in (step, -step))
        measured[row] = np.ravel(high - low) / (2 * delta)
    return built, measured


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Iterable[Operation] | None = None,
    extra_feed_dict: Mapping[Any, Any] | None = None,
) -> Any:
    """The Jacobian from `gradients` and the one from finite differences, or a pair for each `x`.

    Each has a row for each element of `x` and a column for each of `y`. `init_targets` run first.
    """
    session_for(y.graph).run(list(init_targets or ()))
    rest = delta, extra_feed_dict or {}
    if not isinstance(x, list):
        return _jacobians(x, x_shape, y, y_shape, x_init_value, *rest)
    starts = [None] * len(x) if x_init_value is None else x_init_value
    return [
        _jacobians(each, shape, y, y_shape, start, *rest)
        for each, shape, start in zip(x, x_shape, starts, strict=True)
    ]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Iterable[Operation] | None = None,
    extra_feed_dict: Mapping[Any, Any] | None = None,
) -> float:
    """The largest difference between the two Jacobians of `compute_gradient`."""
    found = compute_gradient(
        x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict
    )
    pairs = found if isinstance(x, list) else [found]
    return float(np.max([np.abs(built - measured).max(initial=0) for built, measured in pairs]))
