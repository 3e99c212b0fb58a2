"""Ops that bring values into a graph, pass them on, change their type or read their shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    DTypeLike,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    as_dtype,
    as_sizes,
    dtypes,
)
from slimlite.graph.composite import Composite
from slimlite.graph.sizes import Sizes, count, defined, merge, show, with_rank
from slimlite.ops.base import Op, constant, constant_value, convert_to_tensor, declare

__all__ = [
    "Cast",
    "EnsureShape",
    "Identity",
    "IdentityN",
    "Placeholder",
    "PlaceholderWithDefault",
    "Rank",
    "Shape",
    "Size",
    "StopGradient",
    "Typed",
    "cast",
    "ensure_shape",
    "identity",
    "identity_n",
    "of_rank",
    "placeholder",
    "placeholder_with_default",
    "rank",
    "shape",
    "shape_n",
    "size",
    "size_along",
    "sizes_of",
    "static_or_fed",
    "stop_gradient",
    "to_double",
    "to_float",
    "to_int32",
    "to_int64",
    "twin_of",
]


class Typed(Op):
    """An op whose output type is an attribute."""

    dtype: DType

    def output_dtype(self, *inputs: DType) -> DType:
        return self.dtype


@declare(
    "Placeholder(; shape as sizes: shape = None) -> output: dtype",
    "PlaceholderV2(; shape as sizes: shape) -> output: dtype",
)
class Placeholder(Typed):
    sizes: Sizes
    is_fed = True
    stateful = True

    def shape(self) -> Sizes:
        return self.sizes

    def compute(self) -> Array:
        raise ValueError(
            f"You must feed a value for this placeholder, with dtype {self.dtype} and shape "
            f"{show(self.sizes)}."
        )


def placeholder(dtype: DTypeLike, shape: Any = None, name: str | None = None) -> Tensor:
    """An input that is given its value in each run. None in `shape` leaves a size open."""
    return Placeholder(as_dtype(dtype), as_sizes(shape))(name=name)


def twin_of(x: Tensor) -> Tensor:
    """A placeholder in the default graph, of which all is known that is known of `x`."""
    twin = placeholder(x.dtype)
    vars(twin).update(vars(x), value_index=0)
    return twin


@declare("Identity(input: T) -> output: T")
class Identity(Op):
    moves = True

    def compute(self, x: Array) -> Array:
        return x

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy]


def identity(input: TensorLike, name: str | None = None) -> Tensor:
    """The same value under a new name, after any control dependencies now in force."""
    if isinstance(input, Composite):
        copy: Tensor = input.map_values(lambda values: identity(values, name))
        return copy
    return Identity()(input, name=name)


@declare("PlaceholderWithDefault(input: dtype; shape as sizes: shape) -> output: dtype")
class PlaceholderWithDefault(Identity):
    sizes: Sizes
    is_fed = True
    stateful = True

    def shape(self, default: Spec) -> Sizes:
        merge(default.sizes, self.sizes)
        return self.sizes


def placeholder_with_default(input: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    """An input that has the value of `input` unless it is fed."""
    return PlaceholderWithDefault(as_sizes(shape))(input, name=name)


@declare("StopGradient(input: T) -> output: T")
class StopGradient(Identity):
    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


def stop_gradient(input: TensorLike, name: str | None = None) -> Tensor:
    """The same value, treated as a constant by `gradients`."""
    return StopGradient()(input, name=name)


@declare("Cast(x: SrcT; DstT as dtype, Truncate=False) -> y: DstT")
class Cast(Typed):
    views = False
    accepts = "fiucb"

    def known_output(self, x: Spec) -> Array | None:
        partial = x.known is not None and x.known.dtype.kind == "O"
        return x.known if partial and self.dtype.is_integer else None

    def compute(self, x: Array) -> Array:
        return (x if self.dtype.is_complex else x.real).astype(self.dtype.numpy)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [cast(dy, op.inputs[0].dtype)]


def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """Change the element type. Floats become integers by dropping their fraction."""
    if isinstance(x, Composite):
        changed: Tensor = x.map_values(lambda values: cast(values, dtype, name))
        return changed
    x, dtype = convert_to_tensor(x), as_dtype(dtype)
    if dtype is dtypes.string and x.dtype is not dtype:
        raise TypeError(f"{x.name} is {x.dtype}, which cannot be cast to string.")
    result: Tensor = x if x.dtype is dtype else Cast(dtype)(x, name=name)
    return result


def _measured(op: Shape | Size, value: TensorLike, name: str | None) -> Tensor:
    """The op's result; a constant if the shape is static, so that `value` need not be computed."""
    if isinstance(value, Composite):
        return value.measured(op.type.lower(), op.dtype, name)
    x = convert_to_tensor(value)
    if defined(x.sizes) is None:
        return op(x, name=name)
    with x.graph.as_default():
        return constant(op.known_output(x), name=name or op.type)


@declare("Shape(input: T; out_type as dtype=int32) -> output: out_type")
class Shape(Typed):
    measures = True
    views = False

    def shape(self, x: Spec) -> Sizes:
        return (None if x.sizes is None else len(x.sizes),)

    def known_output(self, x: Spec) -> Array | None:
        if x.sizes is None:
            return None
        return np.array(x.sizes, object if defined(x.sizes) is None else self.dtype.numpy)

    def compute(self, x: Array) -> Any:
        return x.shape


def shape(input: TensorLike, name: str | None = None, out_type: DTypeLike = "int32") -> Tensor:
    """The shape at run time, as a vector."""
    return _measured(Shape(as_dtype(out_type)), input, name)


def size_along(x: Tensor, axis: int | Tensor) -> int | Tensor:
    """The size of an axis: an int if it is known now, and otherwise a tensor."""
    if isinstance(axis, Tensor):
        return shape(x)[axis]
    static = x.shape[axis].value
    return shape(x)[axis] if static is None else static


@declare("Size(input: T; out_type as dtype=int32) -> output: out_type")
class Size(Typed):
    measures = True
    views = False

    def shape(self, x: Spec) -> Sizes:
        return ()

    def known_output(self, x: Spec) -> Array | None:
        elements = count(x.sizes)
        return None if elements is None else np.array(elements).astype(self.dtype.numpy)

    def compute(self, x: Array) -> int:
        return x.size


def size(input: TensorLike, name: str | None = None, out_type: DTypeLike = "int32") -> Tensor:
    """The number of elements at run time."""
    return _measured(Size(as_dtype(out_type)), input, name)


@declare("Rank(input: T) -> output: int32")
class Rank(Op):
    measures = True
    views = False

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int32

    def shape(self, x: Spec) -> Sizes:
        return ()

    def compute(self, x: Array) -> int:
        return x.ndim


def rank(input: TensorLike, name: str | None = None) -> Tensor:
    """The number of axes at run time."""
    if isinstance(input, Composite):
        return input.measured("rank", dtypes.int32, name)
    x = convert_to_tensor(input)
    with x.graph.as_default():
        return (
            Rank()(x, name=name) if x.sizes is None else constant(len(x.sizes), name=name or "Rank")
        )


def static_or_fed(axis: Tensor) -> int | Tensor:
    """An op's input that names one axis: an int if it is known now, and otherwise a scalar."""
    known = constant_value(axis)
    if known is not None:
        return int(known.item())
    return axis[0] if axis.sizes else axis


@declare("ShapeN(input: N*T; out_type=int32) -> output: N*out_type")
def shape_n(
    input: Sequence[TensorLike], out_type: DTypeLike = "int32", name: str | None = None
) -> list[Tensor]:
    """The shape of each of several tensors."""
    return [shape(x, name or "ShapeN", out_type) for x in input]


def sizes_of(x: Tensor) -> list[int | Tensor]:
    """`size_along` for every axis of a tensor whose rank is known."""
    if x.sizes is None:
        raise ValueError(f"The rank of {x.name} must be known. Give it one with set_shape.")
    return [size_along(x, axis) for axis in range(len(x.sizes))]


@declare("EnsureShape(input: T; shape as sizes: shape) -> output: T")
class EnsureShape(Op):
    """Not an `Identity`, which the planner would drop along with its check."""

    sizes: Sizes
    moves = True

    def shape(self, x: Spec) -> Sizes:
        return merge(x.sizes, self.sizes)

    def compute(self, x: Array) -> Array:
        return x

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy]


def ensure_shape(x: TensorLike, shape: Any, name: str | None = None) -> Tensor:
    """The same value with more of its static shape known, which is checked when it runs."""
    return EnsureShape(as_sizes(shape))(x, name=name)


def of_rank(value: TensorLike, rank: int, what: str) -> Tensor:
    """A tensor that must have this rank."""
    x = convert_to_tensor(value)
    sizes = with_rank(x.sizes, rank, what)
    return ensure_shape(x, sizes) if x.sizes is None else x


@declare("IdentityN(input: *T) -> output: *T")
class IdentityN(Op):
    """Passes values on. `custom_gradient` gives it a `backward`, which is then its gradient."""

    backward: Callable[..., Sequence[Tensor | None]] | None = None
    signature = "A*"
    several = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return inputs

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [x.sizes for x in inputs]

    def compute(self, *inputs: Array) -> Sequence[Array]:
        return inputs

    def gradient(self, op: Operation, *gradients: Tensor | None) -> Sequence[Tensor | None]:
        return gradients if self.backward is None else self.backward(op, *gradients)


def identity_n(input: Sequence[TensorLike], name: str | None = None) -> list[Tensor]:
    """`identity` of each of several tensors."""
    return IdentityN().build(*input, name=name).outputs


def to_float(x: TensorLike, name: str | None = "ToFloat") -> Tensor:
    """Cast to float32."""
    return cast(x, dtypes.float32, name)


def to_double(x: TensorLike, name: str | None = "ToDouble") -> Tensor:
    """Cast to float64."""
    return cast(x, dtypes.float64, name)


def to_int32(x: TensorLike, name: str | None = "ToInt32") -> Tensor:
    """Cast to int32."""
    return cast(x, dtypes.int32, name)


def to_int64(x: TensorLike, name: str | None = "ToInt64") -> Tensor:
    """Cast to int64."""
    return cast(x, dtypes.int64, name)
