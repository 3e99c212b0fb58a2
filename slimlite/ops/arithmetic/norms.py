"""Norms of vectors and matrices, and clipping by them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.graph.sizes import normalize_axis
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arithmetic.reductions import reduce_max, reduce_sum
from slimlite.ops.arrays import joining, reshaping, selection, slices
from slimlite.ops.base import convert_to_tensor, either, static_ints
from slimlite.ops.core import sources
from slimlite.ops.matrices.factoring import svd
from slimlite.ops.neural import normalization

__all__ = [
    "clip_by_average_norm",
    "clip_by_global_norm",
    "clip_by_norm",
    "global_norm",
    "norm",
    "normalize",
]


def _vector_norm(x: Tensor, order: Any, axes: tuple[int, ...] | None) -> Tensor:
    if order in ("euclidean", 2):
        return elementwise.sqrt(reduce_sum(x * x, axes, True))
    if order == math.inf:
        return reduce_max(abs(x), axes, True)
    if order == 1:
        return reduce_sum(abs(x), axes, True)
    return elementwise.pow_(reduce_sum(abs(x) ** order, axes, True), 1 / order)


def _matrix_norm(x: Tensor, order: Any, axes: tuple[int, ...]) -> Tensor:
    if order in ("euclidean", "fro"):
        return _vector_norm(x, 2, axes)
    if order == 2:
        rank = len(sources.sizes_of(x))
        rows, columns = (normalize_axis(axis, rank) for axis in axes)
        others = [axis for axis in range(rank) if axis not in (rows, columns)]
        largest = svd(reshaping.transpose(x, [*others, rows, columns]), compute_uv=False)[..., 0]
        return reductions.with_axes_back(largest, x, (rows, columns))
    summed, compared = axes if order == 1 else axes[::-1]
    return reduce_max(reduce_sum(abs(x), summed, True), compared, True)


def norm(
    tensor: TensorLike,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The norm of all elements, of the vectors along one axis, or of the matrices along two.

    `ord` is "euclidean" or a positive number; for matrices, "euclidean", "fro", 1, 2 or infinity.
    """
    axes = None if axis is None else static_ints(axis, "axis")
    if axes is not None and (len(axes) not in (1, 2) or len(set(axes)) != len(axes)):
        raise ValueError(f"axis must be None, one axis or two different ones, not {axis!r}.")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        if axes is not None and len(axes) == 2:
            if ord not in ("euclidean", "fro", 1, 2, math.inf):
                raise ValueError(
                    f"ord of a matrix is 'euclidean', 'fro', 1, 2 or inf, not {ord!r}."
                )
            result = _matrix_norm(x, ord, axes)
        elif ord != "euclidean" and (isinstance(ord, str) or not ord > 0):
            raise ValueError(f"ord of a vector is 'euclidean' or a positive number, not {ord!r}.")
        else:
            result = _vector_norm(x, ord, axes)
        keep = either(keepdims, keep_dims, "keepdims", "keep_dims")
        return result if keep else reshaping.squeeze(result, axes)


def normalize(
    tensor: TensorLike, ord: Any = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The tensor divided by its `norm`, and that norm with its reduced axes kept."""
    with name_scope(name, "normalize", [tensor]):
        x = convert_to_tensor(tensor)
        length = norm(x, ord, axis, keepdims=True)
        return x / length, length


def global_norm(t_list: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the elements of several tensors. Any None is skipped."""
    tensors = [slices.stored(each) for each in t_list if each is not None]
    with name_scope(name, "global_norm", tensors):
        halves = joining.stack([normalization.l2_loss(each) for each in tensors])
        return elementwise.sqrt(reduce_sum(halves) * 2, name="global_norm")


def clip_by_norm(
    t: TensorLike, clip_norm: TensorLike, axes: Any = None, name: str | None = None
) -> Tensor:
    """Scale `t` down so that its Euclidean norm over `axes` is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        whole = convert_to_tensor(t)
        x = slices.stored(whole)
        squares = reduce_sum(x * x, axes, True)
        positive = squares > 0  # The root of zero would have an infinite gradient.
        root = elementwise.sqrt(selection.where_v2(positive, squares, 1))
        length = selection.where_v2(positive, root, squares)
        y = elementwise.realdiv(x * clip_norm, elementwise.maximum(length, clip_norm), scope)
        return slices.changed(whole, lambda _: y)


def clip_by_average_norm(t: TensorLike, clip_norm: TensorLike, name: str | None = None) -> Tensor:
    """Scale `t` down so that its Euclidean norm, divided by its size, is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        x = convert_to_tensor(t)
        return clip_by_norm(x, sources.cast(sources.size(x), x.dtype) * clip_norm, name=scope)


def _scaled(scale: Tensor, name: str, x: Tensor) -> Tensor:
    return elementwise.multiply(x, scale, name=name)


def clip_by_global_norm(
    t_list: Iterable[TensorLike],
    clip_norm: TensorLike,
    use_norm: TensorLike = None,
    name: str | None = None,
) -> tuple[list[Any], Tensor]:
    """Scale tensors by one factor so that their `global_norm` is at most `clip_norm`.

    Returns:
        The tensors, which are all NaN if the norm is not finite, and the norm before clipping.
    """
    tensors = list(t_list)
    length = global_norm(tensors, name) if use_norm is None else convert_to_tensor(use_norm)
    with name_scope(name, "clip_by_global_norm", [*tensors, clip_norm]) as scope:
        limit = convert_to_tensor(clip_norm, length.dtype)
        limit = limit if limit.sizes else sources.of_rank(limit, 0, "clip_norm")
        scale = limit * elementwise.minimum(1 / length, 1 / limit)
        scale = selection.where_v2(elementwise.is_finite(length), scale, math.nan)
        clipped = [
            None if x is None else slices.changed(x, partial(_scaled, scale, f"{scope}_{index}"))
            for index, x in enumerate(tensors)
        ]
        return clipped, length
