"""Slots: variables that keep something about another, such as its momentum or its average."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from slimlite.graph import TensorLike
from slimlite.graph.sizes import defined
from slimlite.ops import array
from slimlite.variables import Variable, get_variable_scope

__all__ = ["filled_slot", "make_slot", "slot_name"]


def slot_name(primary: Any, name: str) -> str:
    """The name of a first slot, such as `conv1/weights/Adam`. Later ones are numbered."""
    return get_variable_scope().path(f"{primary.op.name}/{name}")


def make_slot(primary: Any, name: str, initial_value: Callable[[], TensorLike]) -> Variable:
    """A variable that is saved but not trained, named after `primary`."""
    graph = primary.graph
    with graph.as_default(), graph.name_scope(None):
        return Variable(
            initial_value,
            trainable=False,
            validate_shape=defined(primary.shape.sizes) is not None,
            name=slot_name(primary, name),
        )


def filled_slot(primary: Any, name: str, value: float = 0.0) -> Variable:
    """A slot of the shape and type of `primary`, which starts with one value throughout."""

    def initial_value() -> TensorLike:
        sizes = defined(primary.shape.sizes)
        if sizes is not None:
            return array.constant(value, primary.dtype, sizes)
        like = primary.initialized_value() if isinstance(primary, Variable) else primary
        return array.zeros_like(like) + value

    return make_slot(primary, name, initial_value)
