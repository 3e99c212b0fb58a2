"""Functions of single elements or rows, shared among threads in tiles that stay in the cache."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.kernels.plain import pointwise as plain
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import cuts, threads_for

__all__ = ["CURVES", "batch_product", "select", "softmax", "tiled"]

_TILE = 1 << 16
_LONG_ROW = 64  # NumPy reduces shorter rows slowly, one at a time.


def _tiles(shape: Sequence[int], most: int) -> list[tuple[Any, ...]]:
    """Indices of contiguous parts of an array, with at most `most` elements each."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    parts = cuts(shape[axis], -(-math.prod(shape[axis:]) // most))
    return [(*outer, part) for outer in np.ndindex(*shape[:axis]) for part in parts]


def tiled(kernel: Callable[..., object], inputs: Sequence[Array], out: Array, threads: int) -> None:
    """Call `kernel(*tiles, out=tile)` over inputs that broadcast to `out`, which has an axis."""
    inputs = [np.broadcast_to(x, out.shape) if x.ndim else x for x in inputs]

    def compute(at: tuple[Any, ...]) -> None:
        kernel(*(x[at] if x.ndim else x for x in inputs), out=out[at])

    for_each(compute, _tiles(out.shape, _TILE), threads_for(4 * out.size, threads))


def _sigmoid(x: Array, out: Array) -> None:
    np.exp(np.negative(x, out=out), out=out)
    out += 1
    np.divide(1, out, out=out)


def _swish(x: Array, out: Array) -> None:
    _sigmoid(x, out)
    out *= x


def _elu(x: Array, out: Array) -> None:
    # As in TensorFlow, exp less one: NumPy vectorizes expm1 on few CPUs.
    np.exp(np.minimum(x, 0, out=out), out=out)
    out -= 1
    out += np.maximum(x, 0)


CURVES: dict[str, Callable[..., object]] = {
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
    "elu": _elu,
    "swish": _swish,
}


def select(mask: Array, yes: Array, no: Array, out: Array) -> None:
    """`np.where` on the bits, which has no branch to mispredict."""
    bits, other = out.view(np.int32), no.view(np.int32)
    np.bitwise_xor(yes.view(np.int32), other, out=bits)
    bits *= mask
    bits ^= other


def softmax(x: Array, out: Array, threads: int) -> None:
    """Probabilities along the last axis, which is not empty."""
    classes = x.shape[-1]
    x, out = x.reshape(-1, classes), out.reshape(-1, classes)

    def compute(rows: slice) -> None:
        part = x[rows] if classes >= _LONG_ROW else x[rows].T.copy().T
        out[rows] = plain.softmax(part)

    for_each(compute, cuts(len(x), -(-x.size // _TILE)), threads_for(8 * x.size, threads))


def batch_product(a: Array, b: Array, out: Array, threads: int) -> None:
    """`a @ b` for stacks of matrices. Threads share the stack, or else the rows."""
    stack, threads = out.shape[:-2], threads_for(out.size * a.shape[-1] // 16, threads)
    a, b = (np.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))

    def compute(at: tuple[Any, ...]) -> None:
        np.matmul(a[at], b[at[: len(stack)]], out=out[at])

    rows = out.shape[:-1]
    for_each(compute, _tiles(rows, -(-math.prod(rows) // threads)), threads)
