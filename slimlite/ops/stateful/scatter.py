"""Ops that change part of a variable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes
from slimlite.ops.arrays import scattering
from slimlite.ops.base import declare
from slimlite.ops.stateful.variables import Cell, Updating

__all__ = [
    "scatter_add",
    "scatter_div",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd_add",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
]


_COMBINING: dict[str, np.ufunc | None] = {
    "Update": None,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Min": np.minimum,
    "Max": np.maximum,
}


@declare(
    *(
        f"Scatter{kind}(ref: ref T, indices: Tindices, updates: T; "
        f"hint use_locking={'Update' in kind}) -> output_ref: ref T"
        for kind in (*_COMBINING, "NdUpdate", "NdAdd", "NdSub")
    )
)
class Scatter(Updating):
    """Combines updates with some of a variable's rows or, if `by_coordinates`, any slices."""

    kind: str
    by_coordinates: bool
    signature = "VIT"

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        kind = op_type.removeprefix("Scatter")
        return cls(kind.removeprefix("Nd"), kind.startswith("Nd")).build(*inputs, name=name)

    def declared_type(self) -> str:
        return ("ScatterNd" if self.by_coordinates else "Scatter") + self.kind

    def shape(self, variable: Spec, *values: Spec) -> Sizes:
        indices, updates = values
        if self.by_coordinates:
            scattering.check_updates(variable.sizes, indices.sizes, updates.sizes)
        elif indices.sizes is not None and updates.sizes != ():
            scattering.check_updates(variable.sizes, (*indices.sizes, 1), updates.sizes)
        return variable.sizes

    def compute(self, cell: Cell, indices: Array, updates: Array) -> Array:
        places = indices if self.by_coordinates else indices[..., None]
        combine = _COMBINING[self.kind]
        if combine is np.divide and updates.dtype.kind in "iu" and not updates.all():
            raise ValueError("Integer division by zero.")
        return cell.update(lambda old: scattering.scattered(old, places, updates, combine))


class _Scattering(Protocol):
    def __call__(
        self,
        ref: TensorLike,
        indices: TensorLike,
        updates: TensorLike,
        use_locking: bool = ...,
        name: str | None = None,
    ) -> Tensor: ...


def _scatter(kind: str, by_coordinates: bool = False) -> _Scattering:
    combine = _COMBINING[kind]
    locks = combine is None  # TensorFlow's default. It is a hint: updates always lock.

    def scatter(
        ref: TensorLike,
        indices: TensorLike,
        updates: TensorLike,
        use_locking: bool = locks,
        name: str | None = None,
    ) -> Tensor:
        return Scatter(kind, by_coordinates)(ref, indices, updates, name=name)

    scatter.__name__ = scatter.__qualname__ = f"scatter_{'nd_' * by_coordinates}{kind.lower()}"
    scatter.__doc__ = (
        f"An op that applies `{combine.__name__ if combine else '='}` to a variable's "
        f"{'slices' if by_coordinates else 'rows'} at `indices`, and gives its new value."
    )
    return scatter


scatter_update = _scatter("Update")
scatter_add = _scatter("Add")
scatter_sub = _scatter("Sub")
scatter_mul = _scatter("Mul")
scatter_div = _scatter("Div")
scatter_min = _scatter("Min")
scatter_max = _scatter("Max")
scatter_nd_update = _scatter("Update", by_coordinates=True)
scatter_nd_add = _scatter("Add", by_coordinates=True)
scatter_nd_sub = _scatter("Sub", by_coordinates=True)
