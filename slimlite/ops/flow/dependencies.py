"""Ops that make one part of a graph wait for another."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from slimlite._types import Array
from slimlite.graph import (
    DType,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    control_dependencies,
    graph_of,
    name_scope,
    nest,
)
from slimlite.graph.sizes import Sizes
from slimlite.ops.base import Op, convert_to_tensor, declare
from slimlite.ops.core import sources

__all__ = ["NoOp", "group", "no_op", "tuple_", "with_dependencies"]


@declare("NoOp()")
class NoOp(Op):
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return []

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return []

    def compute(self) -> list[Array]:
        return []


def no_op(name: str | None = None) -> Operation:
    """An op that does nothing but wait for the control dependencies now in force."""
    return NoOp().build(name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An op that runs all these ops and tensors, which may be nested in lists."""
    leaves = nest.flatten(inputs)
    graph = graph_of(leaves)
    with graph.as_default(), graph.control_dependencies(leaves):
        return no_op(name or "group_deps")


def with_dependencies(
    dependencies: Iterable[Any], output_tensor: TensorLike, name: str | None = None
) -> Tensor:
    """`output_tensor`, given only after `dependencies` have run."""
    with name_scope(name, "control_dependency", [output_tensor]) as scope:
        with control_dependencies(dependencies):
            return sources.identity(output_tensor, name=scope)


def tuple_(
    tensors: Sequence[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None
) -> list[Any]:
    """The tensors, each given only after all of them and `control_inputs` have been computed."""
    with name_scope(name, "tuple", tensors):
        items = [
            x if x is None or isinstance(x, Operation) else convert_to_tensor(x) for x in tensors
        ]
        gate = group([x for x in items if x is not None], list(control_inputs or ()))
        return [
            gate
            if isinstance(x, Operation)
            else None
            if x is None
            else with_dependencies([gate], x)
            for x in items
        ]
