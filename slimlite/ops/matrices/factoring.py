"""Singular value, QR and eigenvalue decompositions. The signs of vectors are LAPACK's."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike
from slimlite.graph.sizes import Dims, Size, Sizes
from slimlite.ops.arithmetic import elementwise, special
from slimlite.ops.arrays import joining
from slimlite.ops.base import Op, declare
from slimlite.ops.core import sources
from slimlite.ops.flow import checks, dependencies
from slimlite.ops.matrices import solving
from slimlite.ops.matrices.diagonals import matrix_band_part, matrix_diag, matrix_transpose
from slimlite.ops.matrices.products import matmul

__all__ = ["qr", "self_adjoint_eig", "self_adjoint_eigvals", "svd"]


class _Factoring(Op):
    accepts = "f"
    several = True

    @staticmethod
    def measured(sizes: Dims) -> tuple[Dims, Size, Size, Size]:
        """The batch's shape, the numbers of rows and columns, and the smaller of those."""
        if len(sizes) < 2:
            raise ValueError("the input must have rank 2 or more.")
        rows, columns = sizes[-2:]
        return (
            sizes[:-2],
            rows,
            columns,
            None if None in (rows, columns) else min(rows or 0, columns or 0),
        )


def _inverse_gaps(values: Tensor) -> Tensor:
    """`1 / (values[j] - values[i])` at `[i, j]`, and zero where they are equal."""
    return special.reciprocal_no_nan(values[..., None, :] - values[..., None])


def _square_only(x: Tensor) -> Tensor:
    """`x`, for a gradient that exists only if its matrices are square."""
    square = elementwise.equal(sources.size_along(x, -1), sources.size_along(x, -2))
    if square.known is not None and not square.known:
        raise NotImplementedError
    check = checks.Assert(square, [f"There is no gradient unless {x.name} is square."])
    return dependencies.with_dependencies([check], x)


@declare("Svd(input: T; compute_uv=True, full_matrices=False) -> s: T, u: T, v: T")
class Svd(_Factoring):
    full_matrices: bool
    compute_uv: bool

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * 3

    def shape(self, x: Spec) -> list[Sizes]:
        shapes: list[Sizes] = [None] * 3
        if x.sizes is not None:
            batch, *sides, least = self.measured(x.sizes)
            vectors = [(*batch, side, side if self.full_matrices else least) for side in sides]
            shapes = [(*batch, least), *vectors]
        return shapes if self.compute_uv else [shapes[0], (0,), (0,)]

    def compute(self, x: Array) -> list[Array]:
        if not self.compute_uv:
            return [np.linalg.svd(solving.widened(x), compute_uv=False), *np.empty((2, 0))]
        u, s, vt = np.linalg.svd(solving.widened(x), self.full_matrices)
        return [s, u, vt.swapaxes(-1, -2)]

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        if all(each is None for each in gradients[1:]):
            _, u, v = svd(op.inputs[0])
            return [matmul(u @ matrix_diag(gradients[0]), v, transpose_b=True)]
        (s, u, v), (ds, du, dv) = op.outputs, joining.or_zeros(op, gradients)
        if self.full_matrices:
            s = dependencies.with_dependencies([_square_only(op.inputs[0])], s)
        row, column, gaps = s[..., None, :], s[..., None], _inverse_gaps(s * s)
        left, right = matmul(u, du, transpose_a=True), matmul(v, dv, transpose_a=True)
        turns = (left - matrix_transpose(left)) * row + column * (right - matrix_transpose(right))
        inside = u @ (matrix_diag(ds) + gaps * turns) + (du - u @ left) / row
        outside = matmul(u, (dv - v @ right) / row, transpose_b=True)
        return [matmul(inside, v, transpose_b=True) + outside]


def svd(
    tensor: TensorLike,
    full_matrices: bool = False,
    compute_uv: bool = True,
    name: str | None = None,
) -> Any:
    """`s, u, v` for which each matrix is `u @ diag(s) @ transpose(v)`, or `s` alone."""
    outputs = Svd(bool(full_matrices), bool(compute_uv)).build(tensor, name=name).outputs
    return tuple(outputs) if compute_uv else outputs[0]


class Factors(NamedTuple):
    q: Tensor
    r: Tensor


@declare("Qr(input: T; full_matrices=False) -> q: T, r: T")
class Qr(_Factoring):
    full_matrices: bool

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * 2

    def shape(self, x: Spec) -> list[Sizes]:
        if x.sizes is None:
            return [None, None]
        batch, rows, columns, least = self.measured(x.sizes)
        inner = rows if self.full_matrices else least
        return [(*batch, rows, inner), (*batch, inner, columns)]

    def compute(self, x: Array) -> Any:
        return np.linalg.qr(solving.widened(x), "complete" if self.full_matrices else "reduced")

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        (q, r), (dq, dr) = op.outputs, joining.or_zeros(op, gradients)
        r = _square_only(r)
        middle = matmul(r, dr, transpose_b=True) - matmul(dq, q, transpose_a=True)
        lower = matrix_band_part(middle, -1, 0)
        mirrored = lower + matrix_transpose(lower) - matrix_band_part(middle, 0, 0)
        return [matmul(dq + q @ mirrored, solving.matrix_inverse(r), transpose_b=True)]


def qr(input: TensorLike, full_matrices: bool = False, name: str | None = None) -> Factors:
    """An orthonormal `q` and an upper triangle `r` whose product is each matrix."""
    return Factors(*Qr(bool(full_matrices)).build(input, name=name).outputs)


@declare("SelfAdjointEigV2(input: T; compute_v=True) -> e: T, v: T")
class SelfAdjointEigV2(_Factoring):
    """Gives the eigenvectors whether or not `compute_v` asks for them. TensorFlow's does not."""

    compute_v: bool = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * 2

    def shape(self, x: Spec) -> list[Sizes]:
        sizes = solving.OfSquares().shape(x)
        return [sizes and sizes[:-1], sizes]

    def compute(self, x: Array) -> Any:
        return np.linalg.eigh(solving.widened(x))

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        full = op if self.compute_v else SelfAdjointEigV2().build(op.inputs[0])
        (values, v), (dvalues, dv) = full.outputs, joining.or_zeros(full, gradients)
        middle = matrix_diag(dvalues) + _inverse_gaps(values) * matmul(v, dv, transpose_a=True)
        dx = matmul(v @ middle, v, transpose_b=True)
        return [matrix_band_part(dx + matrix_transpose(dx), -1, 0) - matrix_band_part(dx, 0, 0)]


def self_adjoint_eig(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues and eigenvectors of symmetric matrices, from the lower triangle."""
    values, vectors = SelfAdjointEigV2().build(tensor, name=name).outputs
    return values, vectors


def self_adjoint_eigvals(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The rising eigenvalues of symmetric matrices."""
    return SelfAdjointEigV2(False)(tensor, name=name)
