"""Ops that reduce axes to one value."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, DTypeLike, Operation, Spec, Tensor, TensorLike, as_dtype
from slimlite.graph.sizes import Sizes, normalize_axis
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, reshaping, selection
from slimlite.ops.base import Op, either, static_ints
from slimlite.ops.core import sources

__all__ = [
    "Reduction",
    "argmax",
    "argmin",
    "product_of_others",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "total",
]

_MOST_NARROW_TERMS = 256
_MOST_FOLDED, _SHORTEST_RUN, _SMALLEST_FOLDED = 32, 32, 1 << 14


def _folded(x: Array, axes: Sequence[int]) -> Array:
    """A smaller array with the same sum over `axes`, made by adding a few long runs together."""
    for axis in sorted(axes):
        length, inner = x.shape[axis], x.shape[axis + 1 :]
        run = -(-length // _MOST_FOLDED)
        if length > 1 and x.size >= _SMALLEST_FOLDED and run * math.prod(inner) >= _SHORTEST_RUN:
            head, rest = np.split(x, [length - length % run], axis)
            runs = head.reshape(*x.shape[:axis], -1, run, *inner)
            x = np.concatenate([runs.sum(axis), rest], axis) if rest.size else runs.sum(axis)
    return x


def total(x: Array, axes: tuple[int, ...] | None, keepdims: bool = False) -> Array:
    """A sum that stays accurate over long axes, where NumPy adds float32 rows one by one."""
    terms = x.size if axes is None else math.prod(x.shape[axis] for axis in axes)
    if x.dtype == np.float32 and terms > _MOST_NARROW_TERMS and x.flags.c_contiguous:
        x = _folded(x, range(x.ndim) if axes is None else [axis % x.ndim for axis in axes])
    wide = x.dtype.kind == "f" and (terms > _MOST_NARROW_TERMS or x.itemsize < 4)
    return np.asarray(x.sum(axes, np.float64 if wide else x.dtype, keepdims=keepdims))


class Reduction(Op):
    """An op over some axes, or over all of them if `axis` is None."""

    axis: tuple[int, ...] | None
    keep_dims: bool
    accepts = "fiuc"

    def shape(self, x: Spec) -> Sizes:
        if x.sizes is None:
            return () if self.axis is None and not self.keep_dims else None
        every = range(len(x.sizes))
        axes = every if self.axis is None else [normalize_axis(a, len(every)) for a in self.axis]
        if self.keep_dims:
            return tuple(1 if axis in axes else x.sizes[axis] for axis in every)
        return tuple(x.sizes[axis] for axis in every if axis not in axes)

    def axes(self, x: Array) -> tuple[int, ...] | None:
        """The axes for NumPy, which refuses one that is named from both ends."""
        return self.axis and tuple({axis % x.ndim for axis in self.axis})

    def aligned(self, y: Tensor, x: Tensor) -> Tensor:
        """`y` with the reduced axes put back, so that it broadcasts against `x`."""
        if self.keep_dims or self.axis is None:
            return y
        if x.sizes is None and self.axis:
            places = filling.range_(sources.rank(x))[:, None]
            reduced = reduce_any(elementwise.equal(places, self.axis % sources.rank(x)), 1)
            return reshaping.reshape(y, selection.where_v2(reduced, 1, sources.shape(x)))
        for axis in sorted({axis % len(x.shape) for axis in self.axis}):
            y = reshaping.expand_dims(y, axis)
        return y


class Sum(Reduction):
    def compute(self, x: Array) -> Array:
        return total(x, self.axes(x), self.keep_dims)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        (x,) = op.inputs
        return [filling.broadcast_to(self.aligned(dy, x), sources.shape(x))]


class Mean(Sum):
    def compute(self, x: Array) -> Any:
        sums = super().compute(x)
        terms = x.size // max(sums.size, 1)
        return sums / terms if x.dtype.kind in "fc" else np.sign(sums) * (abs(sums) // terms)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        terms = sources.size(op.inputs[0]) // elementwise.maximum(sources.size(op.outputs[0]), 1)
        return super().gradient(op, dy / sources.cast(terms, dy.dtype))


class Prod(Reduction):
    def compute(self, x: Array) -> Any:
        return x.prod(self.axes(x), x.dtype, keepdims=self.keep_dims)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        (x,) = op.inputs
        others = product_of_others(x, Sum(self.axis, True), Prod(self.axis, True))
        return [self.aligned(dy, x) * others]


def product_of_others(
    x: Tensor, sums: Callable[[Tensor], Tensor], products: Callable[[Tensor], Tensor]
) -> Tensor:
    """For each element, the product of the rest of its group, found without dividing by a zero.

    `sums` and `products` give each element the result for its whole group.
    """
    is_zero = elementwise.equal(x, 0)
    safe, flags = selection.where_v2(is_zero, 1, x), sources.cast(is_zero, x.dtype)
    zeros, other_zeros = selection.where_v2(is_zero, x, 0), sums(flags) - flags
    # Where one other element is zero, the product is zero but its own gradient is not.
    lone = selection.where_v2(elementwise.equal(other_zeros, 1), sums(zeros) - zeros, 0)
    others = products(safe) / safe
    return selection.where_v2(other_zeros > 0, others * lone, others)


class Max(Reduction):
    accepts = "fiu"

    def compute(self, x: Array) -> Any:
        lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
        return x.max(self.axes(x), keepdims=self.keep_dims, initial=lowest)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        (x,) = op.inputs
        chosen = sources.cast(elementwise.equal(x, self.aligned(op.outputs[0], x)), dy.dtype)
        return [chosen * (self.aligned(dy, x) / Sum(self.axis, True)(chosen))]


class Min(Max):
    def compute(self, x: Array) -> Any:
        highest = np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max
        return x.min(self.axes(x), keepdims=self.keep_dims, initial=highest)


class All(Reduction):
    accepts = "b"

    def compute(self, x: Array) -> Any:
        return x.all(self.axes(x), keepdims=self.keep_dims)


class Any_(Reduction):
    accepts = "b"
    type = "Any"

    def compute(self, x: Array) -> Any:
        return x.any(self.axes(x), keepdims=self.keep_dims)


class _Reducer(Protocol):
    def __call__(
        self,
        input_tensor: TensorLike,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: TensorLike = None,
        keep_dims: bool | None = None,
    ) -> Tensor: ...


def _reducer(op: type[Reduction], public_name: str, what: str) -> _Reducer:
    def reduce(
        input_tensor: TensorLike,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: TensorLike = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = either(axis, reduction_indices, "axis", "reduction_indices")
        keep = bool(either(keepdims, keep_dims, "keepdims", "keep_dims"))
        axes = None if axis is None else tuple(dict.fromkeys(static_ints(axis, "axis")))
        return op(axes, keep)(input_tensor, name=name)

    reduce.__name__ = reduce.__qualname__ = public_name
    reduce.__doc__ = f"{what} over some axes, or over all. `keepdims` leaves them with size 1."
    return reduce


reduce_sum = _reducer(Sum, "reduce_sum", "The sum")
reduce_mean = _reducer(Mean, "reduce_mean", "The mean")
reduce_prod = _reducer(Prod, "reduce_prod", "The product")
reduce_max = _reducer(Max, "reduce_max", "The maximum")
reduce_min = _reducer(Min, "reduce_min", "The minimum")
reduce_all = _reducer(All, "reduce_all", "Whether all are true")
reduce_any = _reducer(Any_, "reduce_any", "Whether any is true")


class ArgMax(Op):
    axis: int
    output_type: DType
    accepts = "fiu"

    def output_dtype(self, *inputs: DType) -> DType:
        return self.output_type

    def shape(self, x: Spec) -> Sizes:
        return Reduction((self.axis,), False).shape(x)

    def compute(self, x: Array) -> Any:
        return x.argmax(self.axis)


class ArgMin(ArgMax):
    def compute(self, x: Array) -> Any:
        return x.argmin(self.axis)


def _axis(axis: TensorLike, dimension: TensorLike) -> int:
    axis = either(axis, dimension, "axis", "dimension")
    return 0 if axis is None else static_ints(axis, "axis")[0]


def argmax(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: DTypeLike = "int64",
) -> Tensor:
    """The index of the first largest element along an axis, by default axis 0."""
    return ArgMax(_axis(axis, dimension), as_dtype(output_type))(input, name=name)


def argmin(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: DTypeLike = "int64",
) -> Tensor:
    """The index of the first smallest element along an axis, by default axis 0."""
    return ArgMin(_axis(axis, dimension), as_dtype(output_type))(input, name=name)
