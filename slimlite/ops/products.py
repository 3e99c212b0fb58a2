"""Matrix products."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, broadcast, compatible
from slimlite.kernels.window import Array
from slimlite.ops import basic, layout
from slimlite.ops.base import Op, convert_together, static_ints

__all__ = ["matmul", "tensordot"]


class MatMul(Op):
    transpose_a: bool
    transpose_b: bool
    accepts = "fiuc"
    broadcasts = True

    def shape(self, a: Spec, b: Spec) -> Sizes:
        left, right = ((None, None) if x.sizes is None else x.sizes for x in (a, b))
        if min(len(left), len(right)) < 2:
            raise ValueError("both inputs must have rank 2 or more.")
        rows, inner = left[-2:][:: -1 if self.transpose_a else 1]
        other, columns = right[-2:][:: -1 if self.transpose_b else 1]
        if not compatible((inner,), (other,)):
            raise ValueError(f"the inner dimensions must be equal, but are {inner} and {other}.")
        if a.sizes is None and b.sizes is None:
            return None
        return (*(broadcast([left[:-2], right[:-2]]) or ()), rows, columns)

    def compute(self, a: Array, b: Array) -> Any:
        if a.dtype == np.float16:  # BLAS has no half precision, and NumPy's own loop is very slow.
            a, b = a.astype(np.float32), b.astype(np.float32)
        a = a.swapaxes(-1, -2) if self.transpose_a else a
        return a @ (b.swapaxes(-1, -2) if self.transpose_b else b)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        (a, b), flip_a, flip_b = op.inputs, self.transpose_a, self.transpose_b
        da = matmul(b, dy, flip_b, True) if flip_a else matmul(dy, b, False, not flip_b)
        db = matmul(dy, a, True, flip_a) if flip_b else matmul(a, dy, not flip_a, False)
        return [da, db]


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes. The `*_is_sparse` hints have no effect."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An input of matmul cannot be both transposed and adjoint.")
    product = MatMul(transpose_a or adjoint_a, transpose_b or adjoint_b)(a, b, name=name)
    if product.dtype.is_complex and (adjoint_a or adjoint_b):
        raise ValueError("matmul does not support adjoint_a or adjoint_b for complex numbers.")
    return product


def tensordot(a: TensorLike, b: TensorLike, axes: Any, name: str | None = None) -> Tensor:
    """Sum products over the last `axes` axes of `a` and first of `b`, or over two lists of axes."""
    with name_scope(name, "Tensordot", [a, b]) as scope:
        a, b = convert_together([a, b])
        if not np.iterable(axes):
            axes = range(-axes, 0), range(axes)
        matrices: list[Tensor] = []
        free_sizes: list[int | Tensor] = []
        for x, summed in zip((a, b), axes):
            inner = [axis % len(x.shape) for axis in static_ints(summed, "axes")]
            free = [axis for axis in range(len(x.shape)) if axis not in inner]
            groups = (free, inner) if not matrices else (inner, free)
            sizes = [math.prod(basic.size_along(x, axis) for axis in group) for group in groups]
            free_sizes += [basic.size_along(x, axis) for axis in free]
            order = groups[0] + groups[1]
            moved = x if order == sorted(order) else layout.transpose(x, order)
            matrices.append(layout.reshape(moved, sizes))
        return layout.reshape(matmul(matrices[0], matrices[1]), free_sizes, name=scope)
