"""Loops over a first axis."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope, nest
from slimlite.graph.sizes import merge
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.core import sources
from slimlite.ops.flow import lists, while_loop
from slimlite.ops.flow.tensor_arrays import TensorArray

__all__ = ["foldl", "foldr", "map_fn", "scan"]

_leaves = functools.partial(nest.flatten, sort_keys=True)
_packed = functools.partial(nest.pack_sequence_as, sort_keys=True)


def _rows(elems: Any) -> tuple[int | Tensor, Callable[[TensorLike], Any]]:
    """The length of nested tensors along their first axis, and a function to read them there."""
    tensors = [convert_to_tensor(each) for each in nest.flatten(elems)]
    if not tensors or any(each.sizes == () for each in tensors):
        raise ValueError("elems must be tensors of rank 1 or more. Stack a list of scalars first.")
    (length,) = functools.reduce(merge, [x.sizes and x.sizes[:1] for x in tensors]) or (None,)

    # Through a list, a turn's gradient is that of its own row, and not of the whole tensor.
    listed = [lists.TensorListFromTensor()(x, -1) for x in tensors]

    def read(index: TensorLike) -> Any:
        rows = [
            lists.TensorListGetItem(x.dtype)(
                items, index, lists.shape_input(x.sizes and x.sizes[1:])
            )
            for x, items in zip(tensors, listed)
        ]
        return nest.pack_sequence_as(elems, rows)

    return sources.size_along(tensors[0], 0) if length is None else length, read


def _written(arrays: list[TensorArray], index: TensorLike, result: Any) -> list[TensorArray]:
    values = _leaves(result)
    wanted = [array.dtype for array in arrays]
    found = [convert_to_tensor(x, dtype_hint=hint) for x, hint in zip(values, wanted)]
    if len(values) != len(arrays) or [x.dtype for x in found] != wanted:
        raise ValueError(
            f"fn must return values of types {wanted}, not {result!r}. For results unlike the "
            "elements, give map_fn a dtype, or scan an initializer."
        )
    return [array.write(index, x) for array, x in zip(arrays, found)]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """Stack what `fn` gives for each row of `elems`, a tensor or a nest of them.

    `dtype` is the nest of types that `fn` returns, if that is unlike `elems`.
    `parallel_iterations` and `swap_memory` are hints with no effect.
    """
    with name_scope(name, "map", nest.flatten(elems)):
        elems = nest.map_structure(convert_to_tensor, elems)
        length, read = _rows(elems)
        types = nest.map_structure(lambda x: x.dtype, elems) if dtype is None else dtype
        empty = [TensorArray(each, length, infer_shape=infer_shape) for each in _leaves(types)]
        _, filled = while_loop.while_loop(
            lambda index, _: index < length,
            lambda index, arrays: (index + 1, _written(arrays, index, fn(read(index)))),
            (0, empty),
        )
        return _finished(_packed(types, [x.stack() for x in filled]), back_prop)


def _finished(results: Any, back_prop: bool) -> Any:
    return results if back_prop else nest.map_structure(sources.stop_gradient, results)


def _accumulate(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any,
    reverse: bool,
    infer_shape: bool | None,
) -> Any:
    """The last accumulator or, unless `infer_shape` is None, all of them stacked."""
    length, read = _rows(elems)

    def place(step: TensorLike) -> TensorLike:
        return length - 1 - step if reverse else step

    first = (
        read(place(0))
        if initializer is None
        else nest.map_structure(convert_to_tensor, initializer)
    )
    kept = [] if infer_shape is None else _leaves(first)
    arrays = [TensorArray(x.dtype, length, infer_shape=bool(infer_shape)) for x in kept]
    if kept and initializer is None:
        arrays = _written(arrays, place(0), first)

    def body(step: Tensor, total: Any, arrays: list[TensorArray]) -> Any:
        total = fn(total, read(place(step)))
        return step + 1, total, _written(arrays, place(step), total) if kept else []

    start = int(initializer is None), first, arrays
    _, last, arrays = while_loop.while_loop(lambda step, *_: step < length, body, start)
    return _packed(first, [x.stack() for x in arrays]) if kept else last


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stack each `total = fn(total, row)`, starting from `initializer` or else the first row."""
    with name_scope(name, "scan", nest.flatten(elems)):
        return _finished(_accumulate(fn, elems, initializer, reverse, bool(infer_shape)), back_prop)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last `total = fn(total, row)`, going from the first row to the last."""
    with name_scope(name, "foldl", nest.flatten(elems)):
        return _finished(_accumulate(fn, elems, initializer, False, None), back_prop)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last `total = fn(total, row)`, going from the last row to the first."""
    with name_scope(name, "foldr", nest.flatten(elems)):
        return _finished(_accumulate(fn, elems, initializer, True, None), back_prop)
