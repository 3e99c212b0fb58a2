"""Diagonals, bands and transposes of the matrices in the last two axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import filling, grids, indexing, joining, reshaping, selection
from slimlite.ops.base import convert_to_tensor, convert_together, declare
from slimlite.ops.core import sources
from slimlite.ops.core.conversion import holds_tensors

__all__ = [
    "adjoint",
    "matrix_band_part",
    "matrix_diag",
    "matrix_diag_part",
    "matrix_set_diag",
    "matrix_transpose",
    "tensor_diag",
    "tensor_diag_part",
    "trace",
]


def _offsets(x: Tensor) -> Tensor:
    """How far above the diagonal each entry of the matrices in `x` is."""
    if x.sizes is not None and len(x.sizes) < 2:
        raise ValueError(f"{x.name} must have rank 2 or more, but its shape is {x.shape}.")
    rows, columns = (filling.range_(sources.size_along(x, axis)) for axis in (-2, -1))
    return columns - rows[:, None]


def _main_diagonal_only(**arguments: tuple[Any, int]) -> None:
    for name, (value, usual) in arguments.items():
        if holds_tensors(value) or not np.array_equal(value, usual):
            raise ValueError(f"Only the main diagonal is supported, so {name} must be {usual}.")


def matrix_transpose(
    a: TensorLike, name: str | None = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    """Swap the last two axes."""
    with name_scope(name, "matrix_transpose", [a]):
        x = convert_to_tensor(a)
        if x.sizes is None:
            batch, rows, columns = sources.shape(x)[:-2], sources.shape(x)[-2], sources.shape(x)[-1]
            flat = reshaping.reshape(x, [reductions.reduce_prod(batch), rows, columns])
            turned = reshaping.transpose(flat, [0, 2, 1], conjugate=conjugate)
            return reshaping.reshape(turned, joining.concat([batch, [columns, rows]], 0))
        rank = len(x.sizes)
        if rank < 2:
            raise ValueError(f"{x.name} must have rank 2 or more, but its shape is {x.shape}.")
        return reshaping.transpose(x, [*range(rank - 2), rank - 1, rank - 2], conjugate=conjugate)


def adjoint(matrix: TensorLike, name: str | None = None) -> Tensor:
    """The conjugate transpose of each matrix, which for real numbers is the transpose."""
    return matrix_transpose(matrix, name or "adjoint", conjugate=True)


@declare("MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex; Tindex=int64) -> band: T")
def matrix_band_part(
    input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, name: str | None = None
) -> Tensor:
    """Zero all but some diagonals below and above the main one. A negative number keeps all."""
    with name_scope(name, "MatrixBandPart", [input, num_lower, num_upper]) as scope:
        x, below, above = convert_to_tensor(input), *map(sources.to_int32, (num_lower, num_upper))
        offsets = _offsets(x)
        kept = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
        return selection.where_v2(kept, x, 0, name=scope)


@declare("MatrixDiag(diagonal: T) -> output: T")
def matrix_diag(
    diagonal: TensorLike,
    name: str | None = "diag",
    k: int = 0,
    num_rows: int = -1,
    num_cols: int = -1,
    padding_value: TensorLike = 0,
) -> Tensor:
    """Square matrices with the last axis of `diagonal` on their diagonals."""
    _main_diagonal_only(k=(k, 0), num_rows=(num_rows, -1), num_cols=(num_cols, -1))
    with name_scope(name, "diag", [diagonal]) as scope:
        x = convert_to_tensor(diagonal)
        on = grids.eye(sources.size_along(x, -1), dtype="bool")
        return selection.where_v2(on, x[..., None], padding_value, name=scope)


@declare("MatrixDiagPart(input: T) -> diagonal: T")
def matrix_diag_part(
    input: TensorLike, name: str | None = "diag_part", k: int = 0, padding_value: int = 0
) -> Tensor:
    """The diagonal of each matrix."""
    _main_diagonal_only(k=(k, 0), padding_value=(padding_value, 0))
    with name_scope(name, "diag_part", [input]) as scope:
        x = convert_to_tensor(input)
        rows, columns = sources.size_along(x, -2), sources.size_along(x, -1)
        flat = reshaping.reshape(x, joining.concat([sources.shape(x)[:-2], [rows * columns]], 0))
        places = filling.range_(elementwise.minimum(rows, columns)) * (columns + 1)
        return indexing.gather(flat, places, axis=-1, name=scope)


@declare("MatrixSetDiag(input: T, diagonal: T) -> output: T")
def matrix_set_diag(
    input: TensorLike, diagonal: TensorLike, name: str | None = "set_diag", k: int = 0
) -> Tensor:
    """The matrices with new diagonals."""
    _main_diagonal_only(k=(k, 0))
    with name_scope(name, "set_diag", [input, diagonal]) as scope:
        x, diagonal = convert_together([input, diagonal])
        matrix_diag_part(x).shape.assert_is_compatible_with(diagonal.shape)
        last = sources.size_along(diagonal, -1) - 1
        places = elementwise.minimum(filling.range_(sources.size_along(x, -2)), last)
        column = indexing.gather(diagonal, places, axis=-1)[..., None]
        return selection.where_v2(elementwise.equal(_offsets(x), 0), column, x, name=scope)


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """The sum of each matrix's diagonal."""
    with name_scope(name, "Trace", [x]) as scope:
        return reductions.reduce_sum(matrix_diag_part(x), -1, name=scope)


@declare("Diag(diagonal: T) -> output: T")
def tensor_diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, with `diagonal[i, j]` at `[i, j, i, j]` and zeros elsewhere."""
    with name_scope(name, "Diag", [diagonal]) as scope:
        sizes = joining.concat([sources.shape(diagonal)] * 2, 0)
        return reshaping.reshape(matrix_diag(reshaping.reshape(diagonal, [-1])), sizes, name=scope)


@declare("DiagPart(input: T) -> diagonal: T")
def tensor_diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    """The reverse of `tensor_diag`."""
    with name_scope(name, "DiagPart", [input]) as scope:
        x = convert_to_tensor(input)
        sizes = sources.sizes_of(x)
        half = sizes[: len(sizes) // 2]
        x.shape[: len(half)].assert_is_compatible_with(x.shape[len(half) :])
        square = reshaping.reshape(x, [math.prod(half)] * 2)
        return reshaping.reshape(matrix_diag_part(square), half, name=scope)
