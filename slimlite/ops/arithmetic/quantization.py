"""Rounding floats as quantization would, with a gradient that passes straight through."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Tensor, TensorLike, name_scope
from slimlite.ops.arithmetic import elementwise, special
from slimlite.ops.arrays import selection
from slimlite.ops.base import Op, convert_to_tensor, convert_together
from slimlite.ops.core import sources

__all__ = [
    "fake_quant_with_min_max_args",
    "fake_quant_with_min_max_vars",
    "fake_quant_with_min_max_vars_per_channel",
]


class FakeQuant(Op):
    """Takes the values, then the lowest and the highest level, which broadcast against them."""

    steps: int
    accepts = "f"
    broadcasts = True

    def compute(self, x: Array, low: Array, high: Array) -> Any:
        scale = (high - low) / self.steps
        levels = np.floor((np.clip(x, low, high) - low) * (1 / scale) + 0.5)
        return np.where(scale == 0, 0, levels * scale + low)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        x, low, high = op.inputs
        ranged = low < high  # With no range yet, the gradient passes everywhere.
        below, above = ranged & (x < low), ranged & (x > high)
        regions = ~(below | above), below, above
        return [selection.where_v2(region, dy, 0) for region in regions]


def _quantized(inputs: Any, low: Any, high: Any, num_bits: int, narrow: bool, name: str) -> Tensor:
    if not 2 <= num_bits <= 16:
        raise ValueError(f"num_bits must be between 2 and 16, not {num_bits}.")
    with name_scope(name, values=[inputs, low, high]) as scope:
        x, low, high = convert_together(
            [convert_to_tensor(inputs, dtype_hint="float32"), low, high]
        )
        steps = 2**num_bits - 1 - bool(narrow)
        scale = (high - low) / steps
        # The range is nudged so that zero is a level. Its gradient is that of the range given.
        zero = elementwise.clip_by_value(special.div_no_nan(-low, scale), 0, steps)
        zero = elementwise.floor(zero + 0.5)
        nudged = [
            sources.stop_gradient(level * scale) + (bound - sources.stop_gradient(bound))
            for level, bound in ((-zero, low), (steps - zero, high))
        ]
        return FakeQuant(steps)(x, *nudged, name=scope)


def fake_quant_with_min_max_args(
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Round to `2**num_bits` levels, or one fewer with `narrow_range`, over a fixed range."""
    if min >= max:
        raise ValueError(f"min must be less than max, but they are {min} and {max}.")
    return _quantized(inputs, min, max, num_bits, narrow_range, name or "FakeQuantWithMinMaxArgs")


def fake_quant_with_min_max_vars(
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`fake_quant_with_min_max_args` over a range that may be trained."""
    return _quantized(inputs, min, max, num_bits, narrow_range, name or "FakeQuantWithMinMaxVars")


def fake_quant_with_min_max_vars_per_channel(
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`fake_quant_with_min_max_vars` with a range for each entry of the last axis."""
    name = name or "FakeQuantWithMinMaxVarsPerChannel"
    return _quantized(inputs, min, max, num_bits, narrow_range, name)
