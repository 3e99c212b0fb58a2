"""Ops that read and change variables. The values themselves live in a Session's cells."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from slimlite._types import Array
from slimlite.errors import OutOfRangeError
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes
from slimlite.graph.sizes import Sizes, compatible, show, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.core.sources import Typed, identity

__all__ = [
    "Assign",
    "Cell",
    "IsVariableInitialized",
    "ReadVariableOp",
    "Updating",
    "VariableV2",
    "assign",
    "assign_add",
    "assign_sub",
    "count_up_to",
    "initializer_of",
    "is_variable_initialized",
]


class Cell(Protocol):
    """Where one Session keeps one variable. Its array is replaced, and never changed in place."""

    value: Array | None

    def read(self) -> Array:
        """The value now. Raises FailedPreconditionError if there is none."""

    def write(self, value: Array) -> Array:
        """Keep `value`, to which nothing else may write, and return it."""

    def update(self, change: Callable[[Array], Any]) -> Array:
        """Write the new array `change(read())`, with no other thread's update in between."""


@declare(
    "VariableV2(; shape as sizes: shape, hint container='', hint shared_name='') -> ref: ref dtype"
)
class VariableV2(Typed):
    """A variable. Ops that take its tensor get the value that it had when the run began.

    Attributes:
        initializer: The op that gives it its first value.
    """

    sizes: Sizes
    initializer: Operation | None = None
    is_variable = True
    stateful = True

    def shape(self) -> Sizes:
        return self.sizes


def initializer_of(variable: Operation) -> Operation | None:
    """The op that gives a variable's op its first value."""
    assert isinstance(variable.definition, VariableV2)
    return variable.definition.initializer


class ReadVariableOp(Op):
    """The value that a variable has at this point of the run."""

    signature = "V"
    stateful = True

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        return [identity(inputs[0])]

    def compute(self, cell: Cell) -> Array:
        return cell.read()

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy]


@declare("IsVariableInitialized(ref: ref dtype) -> is_initialized: bool")
class IsVariableInitialized(Op):
    signature = "V"
    stateful = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.bool_

    def shape(self, variable: Spec) -> Sizes:
        return ()

    def compute(self, cell: Cell) -> bool:
        return cell.value is not None


def is_variable_initialized(variable: TensorLike, name: str | None = None) -> Tensor:
    """Whether the variable has a value in the Session that runs this."""
    return IsVariableInitialized()(variable, name=name)


class Updating(Op):
    """An op that changes the variables among its inputs, and gives the first one's new value."""

    signature = "VT"
    stateful = True
    views = False
    keeps_inputs = False

    def shape(self, variable: Spec, *values: Spec) -> Sizes:
        value = values[0]
        if not compatible(variable.sizes, value.sizes):
            raise ValueError(
                f"the variable has shape {show(variable.sizes)}, but the value {show(value.sizes)}."
            )
        return variable.sizes

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return []


@declare(
    "Assign(ref: ref T, value: T; validate_shape=True, hint use_locking=True) -> output_ref: ref T"
)
class Assign(Updating):
    validate_shape: bool

    def shape(self, variable: Spec, *values: Spec) -> Sizes:
        return super().shape(variable, *values) if self.validate_shape else values[0].sizes

    def compute(self, cell: Cell, value: Array) -> Array:
        return cell.write(np.array(value, order="C"))


@declare("AssignAdd(ref: ref T, value: T; hint use_locking=False) -> output_ref: ref T")
class AssignAdd(Updating):
    accepts = "fiuc"

    def compute(self, cell: Cell, value: Array) -> Array:
        return cell.update(lambda old: old + value)


@declare("AssignSub(ref: ref T, value: T; hint use_locking=False) -> output_ref: ref T")
class AssignSub(Updating):
    accepts = "fiuc"

    def compute(self, cell: Cell, value: Array) -> Array:
        return cell.update(lambda old: old - value)


@declare("CountUpTo(ref: ref T; limit: int) -> output: T")
class CountUpTo(Updating):
    """Adds 1 to a scalar and gives what it was, or fails once that is `limit`."""

    limit: int
    signature = "V"
    accepts = "i"

    def shape(self, variable: Spec, *_: Spec) -> Sizes:
        return with_rank(variable.sizes, 0, "the counter")

    def compute(self, cell: Cell) -> Array:
        def counted(count: Array) -> Array:
            if count >= self.limit:
                raise OutOfRangeError(f"Reached limit of {self.limit}.")
            return count + 1

        return cell.update(counted) - 1


def count_up_to(ref: TensorLike, limit: int, name: str | None = None) -> Tensor:
    """An op that adds 1 to a variable and gives its old value. At `limit`, OutOfRangeError."""
    return CountUpTo(int(limit))(ref, name=name)


def assign(
    ref: TensorLike,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """An op that sets a variable, and gives its new value. Updates always lock."""
    return Assign(validate_shape is not False)(ref, value, name=name)


def assign_add(
    ref: TensorLike, value: TensorLike, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    """An op that adds to a variable, and gives its new value."""
    return AssignAdd()(ref, value, name=name)


def assign_sub(
    ref: TensorLike, value: TensorLike, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    """An op that subtracts from a variable, and gives its new value."""
    return AssignSub()(ref, value, name=name)
