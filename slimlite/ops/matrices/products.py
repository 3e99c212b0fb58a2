"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, broadcast, compatible, normalize_axis, with_rank
from slimlite.ops.arrays import filling, joining, reshaping
from slimlite.ops.base import Op, convert_together, declare, static_ints
from slimlite.ops.core import sources
from slimlite.ops.matrices import diagonals

__all__ = ["cross", "einsum", "matmul", "matvec", "tensordot"]


_BATCHED = "(x: T, y: T; adj_x as transpose_a=False, adj_y as transpose_b=False) -> output: T"


@declare(
    "MatMul(a: T, b: T; transpose_a=False, transpose_b=False) -> product: T",
    f"BatchMatMulV2{_BATCHED}",
    f"BatchMatMul{_BATCHED}",
)
class MatMul(Op):
    transpose_a: bool
    transpose_b: bool
    accepts = "fiuc"
    broadcasts = True
    views = False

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
        if self._version and a.dtype.kind == "c" and (self.transpose_a or self.transpose_b):
            raise ValueError("stacks of complex matrices cannot be adjoint.")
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
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = convert_together([a, b])
        op = MatMul(bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b))
        if a.dtype.is_complex and (adjoint_a or adjoint_b):
            raise ValueError("matmul does not support adjoint_a or adjoint_b for complex numbers.")
        ranks = {a.shape.rank, b.shape.rank}
        if ranks in ({2}, {2, None}):
            return op(a, b, name=scope)
        if a.dtype.is_complex:  # The batched op would conjugate what it transposes.
            a = diagonals.matrix_transpose(a) if transpose_a else a
            b, op = diagonals.matrix_transpose(b) if transpose_b else b, MatMul(False, False)
        return op.as_type("BatchMatMulV2")(a, b, name=scope)


def tensordot(a: TensorLike, b: TensorLike, axes: Any, name: str | None = None) -> Tensor:
    """Sum products over the last `axes` axes of `a` and first of `b`, or over two lists of axes."""
    with name_scope(name, "Tensordot", [a, b]) as scope:
        a, b = convert_together([a, b])
        if not np.iterable(axes):
            axes = range(-axes, 0), range(axes)
        matrices: list[Tensor] = []
        free_sizes: list[int | Tensor] = []
        for x, summed in zip((a, b), axes):
            rank = len(sources.sizes_of(x))
            inner = [normalize_axis(axis, rank) for axis in static_ints(summed, "axes")]
            free = [axis for axis in range(rank) if axis not in inner]
            groups = (free, inner) if not matrices else (inner, free)
            sizes = [math.prod(sources.size_along(x, axis) for axis in group) for group in groups]
            free_sizes += [sources.size_along(x, axis) for axis in free]
            order = groups[0] + groups[1]
            moved = x if order == sorted(order) else reshaping.transpose(x, order)
            matrices.append(reshaping.reshape(moved, sizes))
        return reshaping.reshape(matmul(matrices[0], matrices[1]), free_sizes, name=scope)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of matrices and vectors. The `*_is_sparse` hints have no effect."""
    with name_scope(name, "MatVec", [a, b]):
        a, b = convert_together([a, b])
        return reshaping.squeeze(matmul(a, b[..., None], transpose_a, adjoint_a=adjoint_a), -1)


@declare("Cross(a: T, b: T) -> product: T")
def cross(a: TensorLike, b: TensorLike, name: str | None = None) -> Tensor:
    """The cross product of the 3-vectors along the last axis."""
    with name_scope(name, "Cross", [a, b]) as scope:
        pair = joining.stack(convert_together([a, b]))  # Which refuses shapes that differ.
        (ax, ay, az), (bx, by, bz) = (joining.unstack(x, 3, -1) for x in joining.unstack(pair, 2))
        return joining.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1, scope)


@declare("Einsum(inputs: N*T; equation: string) -> output: T")
class Einsum(Op):
    """Its equation has a letter for every axis, and an explicit output."""

    equation: str
    accepts = "fiuc"
    broadcasts = True

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        return cls(_explicit(attributes["equation"], inputs)).build(*inputs, name=name)

    def lowered(self, *inputs: Tensor) -> list[Tensor] | None:
        if len(inputs) < 3:
            return None
        (first, second, *rest), output = self.terms()
        kept = "".join(dict.fromkeys(x for x in first + second if x in "".join([*rest, output])))
        pair = Einsum(f"{first},{second}->{kept}")(*inputs[:2])
        return [Einsum(f"{','.join([kept, *rest])}->{output}")(pair, *inputs[2:])]

    def terms(self) -> tuple[list[str], str]:
        """The letters of each input, and of the output."""
        inputs, output = self.equation.split("->")
        return inputs.split(","), output

    def shape(self, *inputs: Spec) -> Sizes:
        terms, output = self.terms()
        found: dict[str, list[Sizes]] = {}
        for term, x in zip(terms, inputs):
            for letter, size in zip(term, with_rank(x.sizes, len(term), f"the input for {term!r}")):
                found.setdefault(letter, []).append((size,))
        sizes = {letter: with_rank(broadcast(each), 1)[0] for letter, each in found.items()}
        return tuple(sizes[letter] for letter in output)

    def compute(self, *inputs: Array) -> Any:
        return np.einsum(self.equation, *inputs, optimize=len(inputs) > 1)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        terms, output = self.terms()
        gradients = []
        for place, (term, x) in enumerate(zip(terms, op.inputs)):
            factors = [(output, dy), *zip(terms, op.inputs)]
            del factors[place + 1]
            spare, wanted = (each for each in ascii_letters if each not in self.equation), ""
            for axis, letter in enumerate(term):
                ones = filling.ones([sources.size_along(x, axis)], x.dtype)
                if letter in wanted:  # A repeated letter reads a diagonal.
                    wanted += next(spare)
                    factors.append((letter + wanted[-1], diagonals.matrix_diag(ones)))
                else:  # The ones bring back an axis that was summed away.
                    wanted += letter
                    factors += [] if letter in output else [(letter, ones)]
            equation = ",".join(letters for letters, _ in factors) + "->" + wanted
            gradients.append(Einsum(equation)(*(factor for _, factor in factors)))
        return gradients


def einsum(equation: str, *inputs: TensorLike, name: str | None = None) -> Tensor:
    """A sum of products in Einstein's notation, as in NumPy: "bij,bjk->bik"."""
    with name_scope(name, "einsum", inputs):
        tensors = convert_together(inputs)
        return Einsum(_explicit(equation, tensors))(*tensors)


def _explicit(equation: str, tensors: Sequence[Tensor]) -> str:
    """An equation with its output, and with letters in place of any ellipsis."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not arrow:
        once = sorted(each for each in left if each.isalpha() and left.count(each) == 1)
        output = "..." + "".join(once)
    spare, widest = "".join(each for each in ascii_letters if each not in equation), 0
    for place, (term, x) in enumerate(zip(terms, tensors)):
        if "..." in term:
            axes = max(len(sources.sizes_of(x)) - len(term) + 3, 0)
            terms[place], widest = term.replace("...", spare[:axes][::-1]), max(widest, axes)
    output, letters = output.replace("...", spare[:widest][::-1]), set("".join(terms))
    if len(terms) != len(tensors) or not set(output) <= letters <= set(ascii_letters):
        raise ValueError(f"{equation!r} is not an equation for {len(tensors)} inputs.")
    return f"{','.join(terms)}->{output}"
