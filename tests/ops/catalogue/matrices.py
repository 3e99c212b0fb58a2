"""Products, diagonals, linear systems and decompositions."""

import numpy as np

from tests.ops.catalogue.rows import each, flags, floats, ints, invertible, op, program, real, whole


def definite(tf, x):
    return tf.matmul(x, x, transpose_b=True)


def unsigned(tf, *factors):
    """Squares, since the sign of each vector of a decomposition is arbitrary."""
    return [tf.square(factor) for factor in factors]


PRODUCTS = [
    op("matmul", real(2, 3), real(3, 4)),
    op("matmul", real(3, 2), real(4, 3), True, True),
    op("matmul", real(2, 3, 2), real(2, 3, 1), adjoint_a=True),
    op("matmul", real(2, 1, 2, 3), real(3, 2, 3), adjoint_b=True),
    op("matmul", whole(2, 3), whole(3, 2)),
    op("linalg.matvec", real(2, 2, 3), real(2, 3)),
    op("linalg.matvec", real(3, 2), real(3), transpose_a=True),
    *[op("tensordot", real(2, 3, 3), real(3, 3, 2), axes) for axes in (0, 1, 2, [1, 0])],
    op("tensordot", real(2, 3, 4), real(4, 2), [[-1, 0], [0, 1]]),
    op("cross", real(2, 3), real(2, 3)),
    op("einsum", "bij,bjk->bik", real(2, 2, 3), real(2, 3, 2)),
    op("einsum", "ij,jk,k", real(2, 3), real(3, 2), real(2)),
    op("einsum", "ijk->ki", real(2, 3, 2)),
    op("einsum", "...j,jk->...k", real(2, 2, 3), real(3, 2)),
    op("einsum", "ii", real(3, 3)),
    op("einsum", "iij->ij", real(3, 3, 2)).unlike(tensorflow="It refuses a repeated letter."),
]

DIAGONALS = [
    *each("matrix_transpose linalg.adjoint matrix_diag_part trace", real(2, 2, 3)),
    *each("matrix_diag diag", real(2, 2)),
    op("matrix_diag", flags(3)),
    op("diag_part", real(2, 3, 2, 3)),
    op("matrix_set_diag", real(2, 3, 2), real(2, 2)),
    op("matrix_set_diag", real(2, 3), real(2)),
    op("matrix_band_part", real(2, 3, 4), 1, 0),
    op("matrix_band_part", real(4, 3), ints(-1, "int64"), ints(1, "int64")),
]

SYSTEMS = [
    *each("matrix_inverse matrix_determinant", invertible(2, 3, 3)),
    op("matrix_inverse", invertible(2, 2), adjoint=True).unlike(
        gradients="TensorFlow's ignores adjoint."
    ),
    op("linalg.slogdet", real(3, 2, 2)).unlike(gradients="TensorFlow has none."),
    op("matrix_solve", invertible(2, 3, 3), real(2, 3, 2)),
    op("matrix_solve", invertible(3, 3), real(3, 1), adjoint=True),
    op("matrix_triangular_solve", invertible(2, 3, 3), real(2, 3, 2)),
    op("matrix_triangular_solve", invertible(3, 3), real(3, 2), lower=False, adjoint=True),
    op("matrix_solve_ls", invertible(4, 2), real(4, 2)),
    op("matrix_solve_ls", invertible(2, 2, 3), real(2, 2, 1), l2_regularizer=0.5),
    op("matrix_solve_ls", floats([[1, 0], [0, 1], [0, 0]]), real(3, 1)),
    op("matrix_solve_ls", floats([[1, 2], [2, 4]]), real(2, 1), fast=False).kinked(),
    op("matrix_inverse", np.diag([2, 4]).astype("float16")).unlike(slope="float16 is too coarse."),
    op("cholesky_solve", invertible(3, 3), real(3, 2)),
    program("cholesky", lambda tf, x: tf.cholesky(definite(tf, x)), invertible(2, 3, 3)),
    program("linalg.logdet", lambda tf, x: tf.linalg.logdet(definite(tf, x)), invertible(2, 3, 3)),
]

FACTORS = [
    op("svd", real(2, 3, 2), compute_uv=False),
    *[
        program("svd", lambda tf, x: unsigned(tf, *tf.svd(x)), real(*shape))
        for shape in [(3, 3), (4, 2), (2, 2, 3)]
    ],
    program("svd", lambda tf, x: unsigned(tf, *tf.svd(x, full_matrices=True)), real(3, 3)),
    program("qr", lambda tf, x: unsigned(tf, *tf.qr(x)), real(2, 4, 2)),
    program("qr", lambda tf, x: unsigned(tf, *tf.qr(x, full_matrices=True)), real(3, 3)),
    program("self_adjoint_eig", lambda tf, x: unsigned(tf, *tf.self_adjoint_eig(x)), real(3, 3)),
    op("self_adjoint_eigvals", real(2, 3, 3)),
    op("self_adjoint_eigvals", np.diag(floats([3, 1, 2]))),
]

ROWS = [*PRODUCTS, *DIAGONALS, *SYSTEMS, *FACTORS]
