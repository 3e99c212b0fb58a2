"""Linear algebra, as in `tf.linalg`."""

from slimlite.ops.arithmetic.norms import global_norm, norm, normalize
from slimlite.ops.arrays.grids import eye
from slimlite.ops.matrices.diagonals import (
    adjoint,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
    matrix_transpose,
    tensor_diag,
    tensor_diag_part,
    trace,
)
from slimlite.ops.matrices.factoring import qr, self_adjoint_eig, self_adjoint_eigvals, svd
from slimlite.ops.matrices.products import cross, einsum, matmul, matvec, tensordot
from slimlite.ops.matrices.solving import (
    cholesky,
    cholesky_solve,
    logdet,
    matrix_determinant,
    matrix_inverse,
    matrix_solve,
    matrix_solve_ls,
    matrix_triangular_solve,
    slogdet,
)
from slimlite.ops.neural.normalization import l2_normalize

__all__ = [
    "adjoint",
    "band_part",
    "cholesky",
    "cholesky_solve",
    "cross",
    "det",
    "diag",
    "diag_part",
    "eigh",
    "eigvalsh",
    "einsum",
    "eye",
    "global_norm",
    "inv",
    "l2_normalize",
    "logdet",
    "lstsq",
    "matmul",
    "matrix_transpose",
    "matvec",
    "norm",
    "normalize",
    "qr",
    "set_diag",
    "slogdet",
    "solve",
    "svd",
    "tensor_diag",
    "tensor_diag_part",
    "tensordot",
    "trace",
    "transpose",
    "triangular_solve",
]

band_part = matrix_band_part
det = matrix_determinant
diag = matrix_diag
diag_part = matrix_diag_part
eigh = self_adjoint_eig
eigvalsh = self_adjoint_eigvals
inv = matrix_inverse
lstsq = matrix_solve_ls
set_diag = matrix_set_diag
solve = matrix_solve
transpose = matrix_transpose
triangular_solve = matrix_triangular_solve
