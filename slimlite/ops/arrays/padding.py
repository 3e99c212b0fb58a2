"""Padding a tensor with a constant or with its own reflection."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Size, Sizes, merge, with_rank
from slimlite.ops.arithmetic import reductions
from slimlite.ops.arrays import indexing
from slimlite.ops.base import Op, constant_value, declare
from slimlite.ops.core import sources

__all__ = ["pad"]


def _amounts(x: Spec, paddings: Spec) -> list[tuple[Size, Size, Size]] | None:
    """The size of each axis, and the padding before and after it."""
    rank = (merge(paddings.sizes, (None if x.sizes is None else len(x.sizes), 2)) or (None,))[0]
    if rank is None:
        return None
    pairs = [(None, None)] * rank if paddings.known is None else paddings.known.tolist()
    if any(amount is not None and amount < 0 for pair in pairs for amount in pair):
        raise ValueError(f"paddings cannot be negative, but are {pairs}.")
    return [(size, before, after) for size, (before, after) in zip(with_rank(x.sizes, rank), pairs)]


@declare("Pad(input: T, paddings: Tpaddings; Tpaddings=int32) -> output: T")
class Pad(Op):
    signature = "TIT"

    def shape(self, x: Spec, paddings: Spec, *value: Spec) -> Sizes:
        amounts = _amounts(x, paddings)
        if amounts is None:
            return None
        return tuple(None if None in parts else sum(filter(None, parts)) for parts in amounts)

    def compute(self, x: Array, paddings: Array, value: Any = None) -> Array:
        if value is None:
            value = np.array(b"", object) if x.dtype == object else 0
        return np.pad(x, paddings, constant_values=value) if x.ndim else x

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        x, paddings = op.inputs[:2]
        dx = indexing.slice_(dy, paddings[:, 0], sources.shape(x))
        return [dx, None, reductions.reduce_sum(dy) - reductions.reduce_sum(dx)][: len(op.inputs)]


@declare("PadV2(input: T, paddings: Tpaddings, constant_values: T; Tpaddings=int32) -> output: T")
class PadV2(Pad):
    """Padding with a value other than zero, which is its third input."""


@declare("MirrorPad(input: T, paddings: Tpaddings; Tpaddings=int32, mode: string) -> output: T")
class MirrorPad(Pad):
    mode: str

    def shape(self, x: Spec, paddings: Spec) -> Sizes:  # type: ignore[override]
        for size, before, after in _amounts(x, paddings) or ():
            most = None if size is None else max(size - (self.mode == "REFLECT"), 0)
            if most is not None and max(before or 0, after or 0) > most:
                raise ValueError(
                    f"{self.mode} padding of an axis of size {size} can be at most {most}, but is "
                    f"{[before, after]}."
                )
        return super().shape(x, paddings)

    def compute(self, x: Array, paddings: Array) -> Any:  # type: ignore[override]
        mode: Any = self.mode.lower()
        return np.pad(x, paddings, mode) if x.ndim else x

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        return [MirrorPadGrad(self.mode)(dy, op.inputs[1])]


@declare("MirrorPadGrad(input: T, paddings: Tpaddings; Tpaddings=int32, mode: string) -> output: T")
class MirrorPadGrad(Op):
    mode: str
    signature = "TI"

    def shape(self, dy: Spec, paddings: Spec) -> Sizes:
        amounts = _amounts(dy, paddings)
        if amounts is None:
            return None
        return tuple(
            None if size is None or before is None or after is None else size - before - after
            for size, before, after in amounts
        )

    def compute(self, dy: Array, paddings: Array) -> Array:
        edge = int(self.mode == "REFLECT")
        for axis, (before, after) in enumerate(paddings.tolist()):
            if not (before or after):
                continue
            rows = np.moveaxis(dy, axis, 0)
            inner = rows[before : len(rows) - after].copy("K")
            inner[edge : edge + before] += rows[:before][::-1]
            inner[::-1][edge : edge + after] += rows[len(rows) - after :]
            dy = np.moveaxis(inner, 0, axis)
        return dy

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [MirrorPad(self.mode)(dy, op.inputs[1])]


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: TensorLike = 0,
) -> Tensor:
    """Pad each axis by a `[before, after]` pair.

    "CONSTANT" pads with `constant_values`. "REFLECT" mirrors the tensor about its edge, and
    "SYMMETRIC" repeats the edge too.
    """
    value = constant_value(constant_values)
    zero = value is not None and not value.any()
    if mode.upper() == "CONSTANT":
        if zero:
            return Pad()(tensor, paddings, name=name)
        return PadV2()(tensor, paddings, constant_values, name=name)
    if mode.upper() not in ("REFLECT", "SYMMETRIC"):
        raise ValueError(f"mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}.")
    if not zero:
        raise ValueError(f"constant_values needs mode='CONSTANT', not {mode!r}.")
    return MirrorPad(mode.upper())(tensor, paddings, name=name)
