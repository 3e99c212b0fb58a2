"""Ops that reduce axes to one value."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from slimlite._types import Array
from slimlite.graph import DType, DTypeLike, Operation, Spec, Tensor, TensorLike, as_dtype
from slimlite.graph.sizes import Sizes, normalize_axis
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, reshaping, selection
from slimlite.ops.base import (
    Op,
    as_ints,
    constant,
    constant_value,
    convert_to_tensor,
    declare,
    either,
    known_axis,
    known_ints,
)
from slimlite.ops.core import sources

__all__ = [
    "All",
    "Any_",
    "ArgMax",
    "ArgMin",
    "Max",
    "Mean",
    "Min",
    "Prod",
    "Reduction",
    "Sum",
    "argmax",
    "argmin",
    "every_axis",
    "product_of_others",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "total",
    "with_axes_back",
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


def _reduced_shape(sizes: Sizes, axes: Spec, keep_dims: bool) -> Sizes:
    known = known_ints(axes)
    if sizes is None or known is None:
        return (
            tuple(1 if n == 1 else None for n in sizes) if keep_dims and sizes is not None else None
        )
    gone = {normalize_axis(axis, len(sizes)) for axis in known}
    if keep_dims:
        return tuple(1 if axis in gone else size for axis, size in enumerate(sizes))
    return tuple(size for axis, size in enumerate(sizes) if axis not in gone)


def with_axes_back(y: Tensor, x: Tensor, axes: TensorLike) -> Tensor:
    """The result of reducing `x`, with the reduced axes put back so that it broadcasts."""
    known = constant_value(axes)
    if y.sizes == ():
        return y
    if known is None or x.sizes is None:
        rank = sources.rank(x)
        named = reshaping.reshape(sources.to_int32(axes), [-1]) % elementwise.maximum(rank, 1)
        reduced = reduce_any(elementwise.equal(filling.range_(rank)[:, None], named), 1)
        return reshaping.reshape(y, selection.where_v2(reduced, 1, sources.shape(x)))
    for axis in sorted({axis % len(x.sizes) for axis in known.flat}):
        y = reshaping.expand_dims(y, axis)
    return y


def _reduction(op_type: str) -> str:
    return f"{op_type}(input: T, reduction_indices: Tidx; keep_dims=False, Tidx=int32) -> output: T"


class Reduction(Op):
    """An op over the axes that its second input lists."""

    keep_dims: bool
    signature = "TI"
    accepts = "fiuc"
    views = False

    def shape(self, x: Spec, axes: Spec) -> Sizes:
        return _reduced_shape(x.sizes, axes, self.keep_dims)

    def compute(self, x: Array, axes: Array) -> Array:
        # NumPy refuses an axis that is named twice.
        return np.asarray(self.reduced(x, tuple({axis % x.ndim for axis in axes.ravel().tolist()})))

    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        """The kernel, for distinct axes."""
        raise NotImplementedError

    def aligned(self, y: Tensor, op: Operation) -> Tensor:
        """The op's output or its gradient, in a shape that broadcasts against the op's input."""
        return y if self.keep_dims else with_axes_back(y, *op.inputs)


@declare(_reduction("Sum"))
class Sum(Reduction):
    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        return total(x, axes, self.keep_dims)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [filling.broadcast_to(self.aligned(dy, op), sources.shape(op.inputs[0]))]


@declare(_reduction("Mean"))
class Mean(Sum):
    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        terms = math.prod(x.shape[axis] for axis in axes)
        if x.dtype.kind in "fc":
            return total(x, axes, self.keep_dims) / terms
        # The sum is wide, since a mean fits the type even where the sum does not.
        sums = x.sum(axes, np.uint64 if x.dtype.kind == "u" else np.int64, keepdims=self.keep_dims)
        divisor = sums.dtype.type(max(terms, 1))
        return np.asarray((sums - np.fmod(sums, divisor)) // divisor, x.dtype)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        terms = sources.size(op.inputs[0]) // elementwise.maximum(sources.size(op.outputs[0]), 1)
        return super().gradient(op, dy / sources.cast(terms, dy.dtype))


@declare(_reduction("Prod"))
class Prod(Reduction):
    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        return np.asarray(x.prod(axes, x.dtype, keepdims=self.keep_dims))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        x, axes = op.inputs
        others = product_of_others(x, lambda v: Sum(True)(v, axes), lambda v: Prod(True)(v, axes))
        return [self.aligned(dy, op) * others]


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


@declare(_reduction("Max"))
class Max(Reduction):
    accepts = "fiu"

    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
        return np.asarray(x.max(axes, keepdims=self.keep_dims, initial=lowest))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        x, axes = op.inputs
        chosen = sources.cast(elementwise.equal(x, self.aligned(op.outputs[0], op)), dy.dtype)
        return [chosen * (self.aligned(dy, op) / Sum(True)(chosen, axes))]


@declare(_reduction("Min"))
class Min(Max):
    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        highest = np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max
        return np.asarray(x.min(axes, keepdims=self.keep_dims, initial=highest))


@declare("All(input: bool, reduction_indices: Tidx; keep_dims=False, Tidx=int32) -> output: bool")
class All(Reduction):
    accepts = "b"

    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        return x.all(axes, keepdims=self.keep_dims)


@declare("Any(input: bool, reduction_indices: Tidx; keep_dims=False, Tidx=int32) -> output: bool")
class Any_(Reduction):
    accepts = "b"

    def reduced(self, x: Array, axes: tuple[int, ...]) -> ArrayLike:
        return x.any(axes, keepdims=self.keep_dims)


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


def every_axis(x: Tensor) -> Tensor:
    """The vector `[0, 1, ...]`, with an entry for each axis of `x`."""
    with x.graph.as_default():
        if x.sizes is None:
            return filling.range_(sources.rank(x))
        return constant(np.arange(len(x.sizes), dtype=np.int32))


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
        if axis is not None:
            return op(keep)(input_tensor, as_ints(axis, "axis"), name=name)
        x = convert_to_tensor(input_tensor)
        y = op(keep)(x, every_axis(x), name=name)
        y.set_shape(None if keep else ())
        return y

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


@declare("ArgMax(input: T, dimension: Tidx; Tidx=int32, output_type=int64) -> output: output_type")
class ArgMax(Op):
    output_type: DType
    signature = "TI"
    accepts = "fiu"

    def output_dtype(self, *inputs: DType) -> DType:
        return self.output_type

    def shape(self, x: Spec, axis: Spec) -> Sizes:
        if known_axis(axis) is None and x.sizes:
            return (None,) * (len(x.sizes) - 1)
        return _reduced_shape(x.sizes, axis, keep_dims=False)

    def compute(self, x: Array, axis: Array) -> Array:
        return np.asarray(x.argmax(axis.item()))


@declare("ArgMin(input: T, dimension: Tidx; Tidx=int32, output_type=int64) -> output: output_type")
class ArgMin(ArgMax):
    def compute(self, x: Array, axis: Array) -> Array:
        return np.asarray(x.argmin(axis.item()))


def _axis(axis: TensorLike, dimension: TensorLike) -> TensorLike:
    axis = either(axis, dimension, "axis", "dimension")
    return 0 if axis is None else as_ints(axis, "axis")


def argmax(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: DTypeLike = "int64",
) -> Tensor:
    """The index of the first largest element along an axis, by default axis 0."""
    return ArgMax(as_dtype(output_type))(input, _axis(axis, dimension), name=name)


def argmin(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: DTypeLike = "int64",
) -> Tensor:
    """The index of the first smallest element along an axis, by default axis 0."""
    return ArgMin(as_dtype(output_type))(input, _axis(axis, dimension), name=name)
