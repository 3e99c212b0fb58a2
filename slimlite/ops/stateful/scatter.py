"""Ops that change part of a variable."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from slimlite._types import Array
from slimlite.graph import Spec, Tensor, TensorLike
from slimlite.graph.sizes import Sizes
from slimlite.ops.arrays import scattering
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


class Scatter(Updating):
    """Combines updates with some of a variable's rows or, if `by_coordinates`, any slices."""

    kind: str
    combine: np.ufunc | None
    by_coordinates: bool
    signature = "VIT"

    @property
    def type(self) -> str:
        return ("ScatterNd" if self.by_coordinates else "Scatter") + self.kind

    def shape(self, variable: Spec, indices: Spec, *updates: Spec) -> Sizes:
        if self.by_coordinates:
            scattering.check_updates(variable.sizes, indices.sizes, updates[0].sizes)
        elif indices.sizes is not None and updates[0].sizes != ():
            scattering.check_updates(variable.sizes, (*indices.sizes, 1), updates[0].sizes)
        return variable.sizes

    def compute(self, cell: Cell, indices: Array, updates: Array) -> Array:
        places, combine = indices if self.by_coordinates else indices[..., None], self.combine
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


def _scatter(kind: str, combine: np.ufunc | None, by_coordinates: bool = False) -> _Scattering:
    locks = combine is None  # TensorFlow's default. It is a hint: updates always lock.

    def scatter(
        ref: TensorLike,
        indices: TensorLike,
        updates: TensorLike,
        use_locking: bool = locks,
        name: str | None = None,
    ) -> Tensor:
        return Scatter(kind, combine, by_coordinates)(ref, indices, updates, name=name)

    scatter.__name__ = scatter.__qualname__ = f"scatter_{'nd_' * by_coordinates}{kind.lower()}"
    scatter.__doc__ = (
        f"An op that applies `{combine.__name__ if combine else '='}` to a variable's "
        f"{'slices' if by_coordinates else 'rows'} at `indices`, and gives its new value."
    )
    return scatter


scatter_update = _scatter("Update", None)
scatter_add = _scatter("Add", np.add)
scatter_sub = _scatter("Sub", np.subtract)
scatter_mul = _scatter("Mul", np.multiply)
scatter_div = _scatter("Div", np.divide)
scatter_min = _scatter("Min", np.minimum)
scatter_max = _scatter("Max", np.maximum)
scatter_nd_update = _scatter("Update", None, by_coordinates=True)
scatter_nd_add = _scatter("Add", np.add, by_coordinates=True)
scatter_nd_sub = _scatter("Sub", np.subtract, by_coordinates=True)
