"""The recipes of datasets that start from arrays, numbers, files and generators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from slimlite._paths import local_path, matching_paths
from slimlite._types import Array
from slimlite.data.datasets import specs
from slimlite.data.datasets.streams import Element, Recipe, Stream
from slimlite.errors import InvalidArgumentError, OpError, UnknownError
from slimlite.graph import dtypes
from slimlite.graph.sizes import compatible, show
from slimlite.ops.core.conversion import as_strings
from slimlite.ops.sparse.serializing import sparse_rows

__all__ = ["counted", "generated", "grouped", "matching", "one", "read", "rows", "sliced"]

Read = Callable[..., Iterable[tuple[int, Sequence[Array] | OpError]]]


def one(*arrays: Array) -> Recipe:
    """These arrays, as the only element."""
    return Recipe(lambda _: iter([Element(arrays)]), 1)


def counted(start: int, stop: int, step: int) -> Recipe:
    """The numbers of a range."""
    if not step:
        raise ValueError("step must not be 0.")
    numbers = range(start, stop, step)
    length = min(max(-((start - stop) // step), 0), 2**63 - 1)
    return Recipe(
        lambda owner: owner.checked(Element([np.array(x, np.int64)]) for x in numbers), length
    )


def grouped(element_spec: Any, arrays: Iterable[Any]) -> list[list[Any]]:
    """An element's arrays, in a list for each leaf: one for a tensor, three for a sparse one."""
    rest = iter(arrays)
    return [[next(rest) for _ in spec.parts()] for spec in specs.leaves(element_spec)]


def rows(element_spec: Any, arrays: Sequence[Array]) -> tuple[int, Callable[[int], list[Array]]]:
    """How many slices an element has along its first axis, and a function that gives each."""
    if not all(x.ndim for x in arrays):
        raise InvalidArgumentError("A scalar has no first axis to slice along.")
    leaves = [x[0] if len(x) == 1 else sparse_rows(*x) for x in grouped(element_spec, arrays)]
    if len(set(lengths := [len(leaf) for leaf in leaves])) != 1:
        raise InvalidArgumentError(f"All components must have one first size, not {lengths}.")

    def row(place: int) -> list[Array]:
        parts = (x[place] if isinstance(x, list) else [x[place, ...]] for x in leaves)
        return [array for part in parts for array in part]

    return lengths[0], row


def sliced(element_spec: Any, *arrays: Array) -> Recipe:
    """The slices of arrays along their first axis."""
    length, row = rows(element_spec, arrays)
    return Recipe(lambda _: (Element(row(place)) for place in range(length)), length)


def matching(patterns: Array) -> Recipe:
    """The paths that match any of some patterns, in order."""
    paths = sorted(path for pattern in patterns for path in matching_paths(pattern))
    if not paths:
        shown = ", ".join(map(local_path, patterns))
        raise InvalidArgumentError(f"No files matched pattern: {shown}")
    return sliced(specs.TensorSpec([], dtypes.string), as_strings(paths))


def read(reader: Read, unit: str, name: Array, *others: Array, **settings: int) -> Recipe:
    """The records of a file. `reader` gives the place of each, in this `unit`, and its values."""

    def records() -> Stream:
        try:
            path = local_path(name.item())
            for place, arrays in reader(path, *others, **settings):
                yield (
                    arrays
                    if isinstance(arrays, OpError)
                    else Element(arrays, ((path, unit, place),))
                )
        except OpError as error:
            yield error

    return Recipe(lambda owner: owner.checked(records()))


def _converted(element_spec: Any, value: Any) -> Element:
    arrays = []
    for spec, x in zip(specs.leaves(element_spec), specs.paired(element_spec, value, "It")):
        if x is None:
            raise TypeError(f"None is not {spec.dtype}.")
        array = as_strings(x) if spec.dtype is dtypes.string else np.array(x, spec.dtype.numpy)
        if not compatible(array.shape, spec.sizes):
            raise ValueError(f"It has shape {show(array.shape)}, not {show(spec.sizes)}.")
        arrays.append(array)
    return Element(arrays)


def _generate(generator: Callable[..., Any], element_spec: Any, args: Sequence[Array]) -> Stream:
    try:
        values: Iterator[Any] = iter(generator(*(x.copy()[()] for x in args)))
        for number, value in enumerate(values):
            try:
                yield _converted(element_spec, value)
            except (TypeError, ValueError, OverflowError) as error:
                yield InvalidArgumentError(
                    f"Element {number} that the generator yielded does not fit output_types and "
                    f"output_shapes: {error}"
                )
    except Exception as error:
        kind = InvalidArgumentError if isinstance(error, TypeError | ValueError) else UnknownError
        failure = error if isinstance(error, OpError) else kind(f"The generator raised {error!r}")
        failure.__cause__ = error.__cause__ if failure is error else error
        yield failure


def generated(generator: Callable[..., Any], element_spec: Any, *args: Array) -> Recipe:
    """What a Python generator yields, copied to arrays."""
    return Recipe(lambda owner: owner.checked(_generate(generator, element_spec, args)))
