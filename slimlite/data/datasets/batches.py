"""The recipes of datasets that gather elements into batches and windows, or take those apart."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.data.datasets import sources
from slimlite.data.datasets.streams import Element, Item, Pass, Recipe, Stream, raised, source_of
from slimlite.errors import DataLossError, InvalidArgumentError, OpError
from slimlite.graph.sizes import show
from slimlite.ops.sparse.serializing import stacked_sparse
from slimlite.ops.stateful.resources import boxed

__all__ = ["batched", "by_key", "padded", "unbatched", "windowed"]


def _joined(group: Sequence[Element], join: Callable[[Sequence[Element]], list[Array]]) -> Item:
    try:
        return Element(join(group), tuple(x for each in group for x in each.origins))
    except OpError as error:
        return error
    except ValueError as error:
        return InvalidArgumentError(f"Cannot make a batch: {error}")


def _batches(
    source: Array, join: Callable[[Sequence[Element]], list[Array]], size: int, drop: int
) -> Recipe:
    recipe: Recipe = source.item()

    def items(owner: Pass) -> Stream:
        group: list[Element] = []
        for item in recipe.open(owner):
            if isinstance(item, OpError):
                group.clear()  # As in TensorFlow, the batch that an error falls in is lost.
                yield item
                continue
            group.append(item)
            if len(group) == size:
                batch, group = _joined(group, join), []
                yield batch
        if group and not drop:
            yield _joined(group, join)

    length = recipe.length
    return Recipe(items, length if length < 0 else (length + (size - 1) * (not drop)) // size)


def _stacked(group: Sequence[Element], place: int) -> Array:
    first = group[0].arrays[place]
    batch = np.empty((len(group), *first.shape), first.dtype)
    for number, element in enumerate(group):
        x = element.arrays[place]
        if x.shape != first.shape:
            raise InvalidArgumentError(
                f"Cannot batch tensors with different shapes in component {place}. The first "
                f"element{source_of(group[0])} has shape {show(first.shape)}, and element {number}"
                f"{source_of(element)} has shape {show(x.shape)}. Resize them, or use padded_batch."
            )
        batch[number, ...] = x
    return batch


def batched(element_spec: Any, source: Array, batch_size: int, drop_remainder: int) -> Recipe:
    """`batch`."""
    leaves = sources.grouped(element_spec, itertools.count())

    def join(group: Sequence[Element]) -> list[Array]:
        arrays = []
        for places in leaves:
            if len(places) == 1:
                arrays.append(_stacked(group, places[0]))
            else:
                parts = [[each.arrays[place] for place in places] for each in group]
                arrays += stacked_sparse(parts, [len(group)])
        return arrays

    return _batches(source, join, batch_size, drop_remainder)


def _padded(group: Sequence[Element], place: int, wanted: list[int], fill: Array) -> Array:
    arrays = [each.arrays[place] for each in group]
    for element, x in zip(group, arrays):
        if x.ndim != len(wanted) or any(0 <= most < size for size, most in zip(x.shape, wanted)):
            raise (DataLossError if x.ndim == len(wanted) else InvalidArgumentError)(
                f"Component {place} of an element{source_of(element)} has shape {show(x.shape)}, "
                f"which cannot be padded to {show(tuple(None if n < 0 else n for n in wanted))}."
            )
    largest = map(max, zip(wanted, *(x.shape for x in arrays)))
    batch = np.full((len(group), *largest), fill, fill.dtype)
    for number, x in enumerate(arrays):
        batch[number, ...][tuple(map(slice, x.shape))] = x if x.ndim else x.item()
    return batch


def padded(source: Array, *paddings: Array, batch_size: int, drop_remainder: int) -> Recipe:
    """`padded_batch`, given a shape and a value for each tensor in turn."""
    pairs = list(enumerate(zip(paddings[::2], paddings[1::2])))

    def join(group: Sequence[Element]) -> list[Array]:
        return [_padded(group, place, shape.tolist(), fill) for place, (shape, fill) in pairs]

    return _batches(source, join, batch_size, drop_remainder)


def unbatched(element_spec: Any, source: Array) -> Recipe:
    """`unbatch`."""

    def items(owner: Pass) -> Stream:
        for item in source.item().open(owner):
            try:
                length, row = sources.rows(element_spec, raised(item).arrays)
            except OpError as error:
                yield error
                continue
            matched = len(item.origins) == length
            for place in range(length):
                yield Element(
                    row(place), item.origins[place : place + 1] if matched else item.origins
                )

    return Recipe(items)


def _dataset(elements: Sequence[Element]) -> Array:
    return boxed(Recipe(lambda _: iter(elements), len(elements)))


def windowed(
    element_spec: Any, source: Array, size: int, shift: int, stride: int, drop_remainder: int
) -> Recipe:
    """`window`. Each leaf of an element becomes a dataset of its own."""
    leaves, span = sources.grouped(element_spec, itertools.count()), (size - 1) * stride + 1

    def window(buffer: deque[Element]) -> Element:
        kept = list(itertools.islice(buffer, 0, span, stride))
        columns = (
            [Element([x.arrays[i] for i in leaf], x.origins) for x in kept] for leaf in leaves
        )
        return Element(list(map(_dataset, columns)))

    def items(owner: Pass) -> Stream:
        stream, buffer, surplus = source.item().open(owner), deque[Element](), 0
        while True:
            while len(buffer) < span and (item := next(stream, None)) is not None:
                if isinstance(item, OpError):
                    yield item
                elif surplus:
                    surplus -= 1
                else:
                    buffer.append(item)
            if not buffer or (drop_remainder and len(buffer) < span):
                return
            yield window(buffer)
            surplus = max(shift - len(buffer), 0)
            for _ in range(shift - surplus):
                buffer.popleft()

    return Recipe(items)


def by_key(key_of: object, reduce: object, size_of: object, source: Array) -> Recipe:
    """`group_by_window`. The windows that are left at the end come in the order of their keys."""

    def number(owner: Pass, function: object, element: Element) -> int:
        return int(raised(owner.apply(function, element)).arrays[0].item())

    def reduced(owner: Pass, key: int, group: list[Element]) -> Iterator[Item]:
        result = owner.apply(reduce, Element([np.array(key, np.int64), _dataset(group)]))
        yield from [result] if isinstance(result, OpError) else result.arrays[0].item().open(owner)

    def items(owner: Pass) -> Stream:
        groups: dict[int, list[Element]] = {}
        sizes: dict[int, int] = {}
        for item in source.item().open(owner):
            try:
                if (key := number(owner, key_of, raised(item))) not in sizes:
                    sizes[key] = number(owner, size_of, Element([np.array(key, np.int64)]))
                if sizes[key] < 1:
                    raise InvalidArgumentError(f"window_size must be positive, not {sizes[key]}.")
            except OpError as error:
                owner.check()
                yield error
                continue
            groups.setdefault(key, []).append(item)
            if len(groups[key]) == sizes[key]:
                yield from reduced(owner, key, groups.pop(key))
        for key in sorted(groups):
            yield from reduced(owner, key, groups.pop(key))

    return Recipe(items)
