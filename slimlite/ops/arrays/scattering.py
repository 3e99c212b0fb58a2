"""Reading and writing at coordinates: each row of `indices` names an element or a slice."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, compatible, show
from slimlite.ops.arrays import filling, joining, reshaping
from slimlite.ops.base import Op, convert_to_tensor, declare, known_shape
from slimlite.ops.core import sources

__all__ = [
    "check_updates",
    "gather_nd",
    "picked_shape",
    "scatter_nd",
    "scattered",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
]


def picked_shape(sizes: Sizes, indices: Sizes) -> Sizes:
    """The shape of the slices that `indices` name in a tensor of shape `sizes`."""
    if indices == ():
        raise ValueError("the indices need a last axis, which holds coordinates.")
    if sizes is None or indices is None or indices[-1] is None:
        return None
    if indices[-1] > len(sizes):
        raise ValueError(f"{indices[-1]} coordinates are too many for shape {show(sizes)}.")
    return indices[:-1] + sizes[indices[-1] :]


def check_updates(sizes: Sizes, indices: Sizes, updates: Sizes) -> None:
    """Raise unless there is an update for each slice that `indices` name."""
    wanted = picked_shape(sizes, indices)
    if not compatible(wanted, updates):
        raise ValueError(f"the updates must have shape {show(wanted)}, not {show(updates)}.")


def _rows(x: Array, indices: Array) -> tuple[Array, Array]:
    """`x` with its indexed axes joined into one, and the indices along that axis."""
    sizes = x.shape[: indices.shape[-1]]
    outside = ((indices < 0) | (indices >= np.array(sizes, int))).any(-1)
    if outside.any():
        raise ValueError(f"{indices[outside][0].tolist()} does not index into {show(x.shape)}.")
    steps = np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.intp)
    return x.reshape(math.prod(sizes), *x.shape[len(sizes) :]), indices.astype(np.intp) @ steps


def scattered(x: Array, indices: Array, updates: Array, combine: np.ufunc | None) -> Array:
    """A copy of `x`, with updates combined with its slices or, for None, put in their place."""
    rows, places = _rows(np.array(x, order="C"), indices)
    if combine is None:
        rows[places] = updates
    else:
        combine.at(rows, places, updates)
    return rows.reshape(x.shape)


@declare("GatherNd(params: Tparams, indices: Tindices) -> output: Tparams")
class GatherNd(Op):
    signature = "TI"

    def shape(self, params: Spec, indices: Spec) -> Sizes:
        return picked_shape(params.sizes, indices.sizes)

    def compute(self, params: Array, indices: Array) -> Any:
        rows, places = _rows(params, indices)
        return rows[places]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [scatter_nd(op.inputs[1], dy, sources.shape(op.inputs[0]))]


def gather_nd(
    params: TensorLike, indices: TensorLike, name: str | None = None, batch_dims: int = 0
) -> Tensor:
    """The elements or slices of `params` at the coordinates along the last axis of `indices`.

    The first `batch_dims` axes of both go together: each item is gathered with its own indices.
    """
    if not batch_dims:
        return GatherNd()(params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]) as scope:
        indices = sources.to_int32(indices)
        outer = sources.sizes_of(indices)[:-1]
        if not 0 < batch_dims <= len(outer):
            raise ValueError(f"batch_dims={batch_dims} does not fit indices of {indices.shape}.")
        params = convert_to_tensor(params)
        params.shape[:batch_dims].assert_is_compatible_with(indices.shape[:batch_dims])
        items = [
            reshaping.reshape(filling.range_(size), [size] + [1] * (len(outer) - axis))
            for axis, size in enumerate(outer[:batch_dims])
        ]
        columns = [filling.broadcast_to(each, [*outer, 1]) for each in items]
        return GatherNd()(params, joining.concat([*columns, indices], -1), name=scope)


@declare("ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> output: T")
class ScatterNd(Op):
    signature = "ITI"
    accepts = "fiucb"

    def shape(self, indices: Spec, updates: Spec, shape: Spec) -> Sizes:
        check_updates(known_shape(shape), indices.sizes, updates.sizes)
        return known_shape(shape)

    def compute(self, indices: Array, updates: Array, shape: Array) -> Array:
        return scattered(np.broadcast_to(updates.dtype.type(0), shape), indices, updates, np.add)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        return [None, gather_nd(dy, op.inputs[0])]


def scatter_nd(
    indices: TensorLike, updates: TensorLike, shape: TensorLike, name: str | None = None
) -> Tensor:
    """Zeros of a shape, with `updates` added at the coordinates in `indices`."""
    return ScatterNd()(indices, updates, shape, name=name)


@declare("TensorScatterUpdate(tensor: T, indices: Tindices, updates: T) -> output: T")
class TensorScatterUpdate(Op):
    signature = "TIT"

    def shape(self, x: Spec, indices: Spec, updates: Spec) -> Sizes:
        check_updates(x.sizes, indices.sizes, updates.sizes)
        return x.sizes

    def compute(self, x: Array, indices: Array, updates: Array) -> Array:
        return scattered(x, indices, updates, None)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        _, indices, updates = op.inputs
        return [self(dy, indices, filling.zeros_like(updates)), None, gather_nd(dy, indices)]


@declare("TensorScatterAdd(tensor: T, indices: Tindices, updates: T) -> output: T")
class TensorScatterAdd(TensorScatterUpdate):
    accepts = "fiuc"

    def compute(self, x: Array, indices: Array, updates: Array) -> Array:
        return scattered(x, indices, updates, np.add)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        return [dy, None, gather_nd(dy, op.inputs[1])]


@declare("TensorScatterSub(tensor: T, indices: Tindices, updates: T) -> output: T")
class TensorScatterSub(TensorScatterAdd):
    def compute(self, x: Array, indices: Array, updates: Array) -> Array:
        return scattered(x, indices, updates, np.subtract)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        return [dy, None, -gather_nd(dy, op.inputs[1])]


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """`tensor` with `updates` at the coordinates in `indices`."""
    return TensorScatterUpdate()(tensor, indices, updates, name=name)


def tensor_scatter_nd_add(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """`tensor` with `updates` added at the coordinates in `indices`."""
    return TensorScatterAdd()(tensor, indices, updates, name=name)


def tensor_scatter_nd_sub(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """`tensor` with `updates` subtracted at the coordinates in `indices`."""
    return TensorScatterSub()(tensor, indices, updates, name=name)
