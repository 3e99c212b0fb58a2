"""Inverses, determinants and linear systems, for the matrices in the last two axes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import compatible, merge, with_rank
from slimlite.ops.arithmetic import elementwise, reductions, special
from slimlite.ops.arrays import grids, joining, selection
from slimlite.ops.base import Op, constant_value, convert_together, declare
from slimlite.ops.core import sources
from slimlite.ops.flow import branching
from slimlite.ops.matrices import factoring
from slimlite.ops.matrices.diagonals import matrix_band_part, matrix_diag_part, matrix_transpose
from slimlite.ops.matrices.products import matmul

__all__ = [
    "OfSquares",
    "cholesky",
    "cholesky_solve",
    "logdet",
    "matrix_determinant",
    "matrix_inverse",
    "matrix_solve",
    "matrix_solve_ls",
    "matrix_triangular_solve",
    "slogdet",
    "widened",
]


class OfSquares(Op):
    """An op on square matrices."""

    accepts = "f"

    def shape(self, x: Spec, *_: Spec) -> Any:
        if x.sizes is None:
            return None
        if len(x.sizes) < 2 or not compatible(x.sizes[-2:-1], x.sizes[-1:]):
            raise ValueError("the last two axes must hold square matrices.")
        return x.sizes[:-2] + with_rank(merge(x.sizes[-2:-1], x.sizes[-1:]), 1) * 2


def widened(x: Array) -> Array:
    """An array that LAPACK can take: it has no half precision."""
    return x.astype(np.promote_types(x.dtype, np.float32), copy=False)


def _adjoint_if(adjoint: bool, x: Tensor) -> Tensor:
    return matrix_transpose(x) if adjoint else x


@declare("MatrixInverse(input: T; adjoint=False) -> output: T")
class MatrixInverse(OfSquares):
    adjoint: bool

    def compute(self, x: Array) -> Any:
        try:
            return np.linalg.inv(widened(x.swapaxes(-1, -2) if self.adjoint else x))
        except np.linalg.LinAlgError:
            raise ValueError("Input is not invertible.") from None

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        (y,) = op.outputs
        dx = -matmul(y, matmul(dy, y, transpose_b=True), transpose_a=True)
        return [_adjoint_if(self.adjoint, dx)]


def matrix_inverse(input: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of each matrix, or of its transpose."""
    return MatrixInverse(bool(adjoint))(input, name=name)


@declare("MatrixDeterminant(input: T) -> output: T")
class MatrixDeterminant(OfSquares):
    def shape(self, x: Spec, *_: Spec) -> Any:
        return x.sizes if x.sizes is None else super().shape(x)[:-2]

    def compute(self, x: Array) -> Any:
        return np.linalg.det(widened(x))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [(dy * op.outputs[0])[..., None, None] * matrix_inverse(op.inputs[0], True)]


def matrix_determinant(input: TensorLike, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return MatrixDeterminant()(input, name=name)


@declare("LogMatrixDeterminant(input: T) -> sign: T, log_abs_determinant: T")
class LogMatrixDeterminant(MatrixDeterminant):
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * 2

    def shape(self, x: Spec, *_: Spec) -> Any:
        return [super().shape(x)] * 2

    def compute(self, x: Array) -> Any:
        return np.linalg.slogdet(widened(x))

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        _, dlog = joining.or_zeros(op, gradients)
        return [dlog[..., None, None] * matrix_inverse(op.inputs[0], True)]


class SignedLog(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


def slogdet(input: TensorLike, name: str | None = None) -> SignedLog:
    """The sign of each matrix's determinant, and the logarithm of its absolute value."""
    return SignedLog(*LogMatrixDeterminant().build(input, name=name).outputs)


@declare("MatrixSolve(matrix: T, rhs: T; adjoint=False) -> output: T")
class MatrixSolve(OfSquares):
    adjoint: bool

    def shape(self, x: Spec, *rhs: Spec) -> Any:
        squares, sizes = super().shape(x), rhs[0].sizes
        if squares is None or sizes is None:
            return sizes
        if not compatible(squares[:-1], sizes[:-1]):
            raise ValueError("each matrix needs one right-hand side, with as many rows.")
        return merge((*squares[:-1], None), sizes)

    def compute(self, x: Array, rhs: Array) -> Any:
        try:
            return np.linalg.solve(widened(x.swapaxes(-1, -2) if self.adjoint else x), widened(rhs))
        except np.linalg.LinAlgError:
            raise ValueError("Input matrix is not invertible.") from None

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        drhs = matrix_solve(op.inputs[0], dy, adjoint=not self.adjoint)
        return [_adjoint_if(self.adjoint, -matmul(drhs, op.outputs[0], transpose_b=True)), drhs]


def matrix_solve(
    matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """The `x` for which `matrix @ x == rhs`."""
    return MatrixSolve(bool(adjoint))(matrix, rhs, name=name)


@declare("MatrixTriangularSolve(matrix: T, rhs: T; lower=True, adjoint=False) -> output: T")
def matrix_triangular_solve(
    matrix: TensorLike,
    rhs: TensorLike,
    lower: bool = True,
    adjoint: bool = False,
    name: str | None = None,
) -> Tensor:
    """`matrix_solve`, reading only the lower or the upper triangle."""
    with name_scope(name, "MatrixTriangularSolve", [matrix, rhs]) as scope:
        triangle = matrix_band_part(matrix, -1 if lower else 0, 0 if lower else -1)
        return matrix_solve(triangle, rhs, adjoint, name=scope)


def matrix_solve_ls(
    matrix: TensorLike,
    rhs: TensorLike,
    l2_regularizer: TensorLike = 0.0,
    fast: bool = True,
    name: str | None = None,
) -> Tensor:
    """The least-squares solution of smallest norm.

    Without `fast`, the matrices need not have full rank, and there is no regularizer.
    """
    if not fast and constant_value(l2_regularizer) != 0:
        raise ValueError("l2_regularizer needs fast=True.")
    with name_scope(name, "matrix_solve_ls" if fast else "MatrixSolveLs", [matrix, rhs]) as scope:
        a, b = convert_together([matrix, rhs])
        if not fast:
            s, u, v = factoring.svd(a)
            smallest = s[..., :1] * np.finfo(a.dtype.numpy).eps * 10
            gains = special.reciprocal_no_nan(selection.where_v2(s > smallest, s, 0))
            return matmul(v, gains[..., None] * matmul(u, b, transpose_a=True), name=scope)

        def damped(gram: Tensor) -> Tensor:
            identity = grids.eye(sources.size_along(gram, -1), dtype=a.dtype)
            return gram + identity * sources.cast(l2_regularizer, a.dtype)

        solution: Tensor = branching.smart_cond(
            sources.size_along(a, -2) >= sources.size_along(a, -1),
            lambda: matrix_solve(damped(matmul(a, a, True)), matmul(a, b, True)),
            lambda: matmul(a, matrix_solve(damped(matmul(a, a, False, True)), b), True),
        )
        return solution


@declare("Cholesky(input: T) -> output: T")
class Cholesky(OfSquares):
    def compute(self, x: Array) -> Any:
        try:
            return np.linalg.cholesky(widened(x))
        except np.linalg.LinAlgError:
            raise ValueError("the input is not positive definite.") from None

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        inverse = matrix_inverse(op.outputs[0])
        middle = matmul(op.outputs[0], dy, transpose_a=True)
        middle = matrix_band_part(middle, -1, 0) - matrix_band_part(middle, 0, 0) / 2
        dx = matmul(inverse, middle, transpose_a=True) @ inverse
        return [(dx + matrix_transpose(dx)) / 2]


def cholesky(input: TensorLike, name: str | None = None) -> Tensor:
    """The lower triangle `l` for which `l @ transpose(l)` is the positive definite input."""
    return Cholesky()(input, name=name)


def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """`matrix_solve`, from the matrix's `cholesky`."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def logdet(matrix: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of each positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        return 2 * reductions.reduce_sum(elementwise.log(matrix_diag_part(cholesky(matrix))), -1)
