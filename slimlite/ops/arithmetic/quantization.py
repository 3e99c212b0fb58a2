"""Rounding floats as quantization would, with a gradient that passes straight through."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes, compatible, show
from slimlite.ops.arithmetic import elementwise, special
from slimlite.ops.arrays import selection
from slimlite.ops.base import Op, convert_to_tensor, convert_together, declare

__all__ = [
    "fake_quant_with_min_max_args",
    "fake_quant_with_min_max_vars",
    "fake_quant_with_min_max_vars_per_channel",
]


@declare(
    "FakeQuantWithMinMaxVars(inputs: float32, min: float32, max: float32; num_bits=8, "
    "narrow_range=False) -> outputs: float32",
    "FakeQuantWithMinMaxVarsPerChannel(inputs: float32, min: float32, max: float32; num_bits=8, "
    "narrow_range=False) -> outputs: float32",
)
class FakeQuant(Op):
    """Takes the values, then the lowest and the highest level: scalars, or one for each channel."""

    num_bits: int
    narrow_range: bool
    accepts = "f"
    broadcasts = True
    views = False

    @property
    def steps(self) -> int:
        """The number of levels, less one."""
        return (1 << self.num_bits) - 1 - self.narrow_range

    def shape(self, x: Spec, *limits: Spec) -> Sizes:
        if not 2 <= self.num_bits <= 16:
            raise ValueError(f"num_bits must be between 2 and 16, not {self.num_bits}.")
        wanted = () if self._version is None else x.sizes and x.sizes[-1:]
        if not all(compatible(each.sizes, wanted) for each in limits):
            raise ValueError(f"min and max must have shape {show(wanted)}.")
        return x.sizes

    def compute(self, x: Array, *limits: Array) -> Array:
        low, high = limits
        scale = (high - low) / self.steps
        # The range is nudged so that zero is a level.
        zero = np.floor(np.clip(-low / scale, 0, self.steps) + 0.5)
        low, high = -zero * scale, (self.steps - zero) * scale
        levels = np.floor((np.clip(x, low, high) - low) * (1 / scale) + 0.5)
        return np.where(scale == 0, 0, levels * scale + low)

    def limits(self, op: Operation) -> Sequence[Tensor]:
        """The range that was given."""
        return op.inputs[1:]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        x, (low, high) = op.inputs[0], self.limits(op)
        scale = (high - low) / self.steps
        zero = elementwise.clip_by_value(special.div_no_nan(-low, scale), 0, self.steps)
        zero = elementwise.floor(zero + 0.5)
        ranged = low < high  # With no range yet, the gradient passes everywhere.
        below, above = ranged & (x < -zero * scale), ranged & (x > (self.steps - zero) * scale)
        regions = ~(below | above), below, above
        return [selection.where_v2(region, dy, 0) for region in regions]


@declare(
    "FakeQuantWithMinMaxArgs(inputs: float32; min=-6.0, max=6.0, num_bits=8, narrow_range=False) "
    "-> outputs: float32"
)
class FakeQuantWithMinMaxArgs(FakeQuant):
    min: float
    max: float

    def compute(self, x: Array, *limits: Array) -> Array:
        return super().compute(x, np.array(self.min, x.dtype), np.array(self.max, x.dtype))

    def limits(self, op: Operation) -> Sequence[Tensor]:
        return convert_together([op.inputs[0], self.min, self.max])[1:]


def _floats(inputs: TensorLike) -> Tensor:
    return convert_to_tensor(inputs, dtype_hint="float32")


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
    op = FakeQuantWithMinMaxArgs(num_bits, bool(narrow_range), float(min), float(max))
    return op(_floats(inputs), name=name)


def fake_quant_with_min_max_vars(
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`fake_quant_with_min_max_args` over a range that may be trained."""
    return FakeQuant(num_bits, bool(narrow_range))(_floats(inputs), min, max, name=name)


def fake_quant_with_min_max_vars_per_channel(
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """`fake_quant_with_min_max_vars` with a range for each entry of the last axis."""
    op = FakeQuant(num_bits, bool(narrow_range)).as_type("FakeQuantWithMinMaxVarsPerChannel")
    return op(_floats(inputs), min, max, name=name)
