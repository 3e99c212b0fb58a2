"""Computing ops ahead of a run: while building, while planning and while exporting."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph.definition import Definition, Spec
from slimlite.graph.dtypes import DType
from slimlite.graph.sizes import Sizes, count, defined

__all__ = ["computed", "is_partial", "known_outputs"]

_MOST_FOLDED = 64  # Enough for shapes and paddings; images are never computed ahead.


def is_partial(value: Array, dtype: DType) -> bool:
    """Whether it holds integers of which some are not known, as a shape may."""
    return dtype.is_integer and value.dtype.kind == "O" and None in value.flat


def computed(
    definition: Definition, values: Sequence[Array], types: Sequence[DType]
) -> list[Array] | None:
    """The outputs of a pure op. None if it fails, in which case it will say why when it is run."""
    try:
        with np.errstate(all="ignore"):
            results = definition.compute(*values)
    except (ArithmeticError, IndexError, ValueError):
        return None
    results = results if definition.several else [results]
    # NumPy's own type for bytes would drop the zeros that end one.
    arrays = (np.asarray(each, object if type(each) is bytes else None) for each in results)
    return [
        array if is_partial(array, dtype) else array.astype(dtype.numpy, copy=False)
        for array, dtype in zip(arrays, types)
    ]


def known_outputs(
    definition: Definition, inputs: Sequence[Spec], shapes: Sequence[Sizes], types: Sequence[DType]
) -> Sequence[Array | None]:
    """What follows of an op's small outputs from its inputs' shapes and small known values."""
    unknown = [None] * len(shapes)
    if definition.measures and (sizes := defined(inputs[0].sizes)) is not None:
        return computed(definition, [np.broadcast_to(False, sizes)], types) or unknown
    if definition.stateful or not inputs or not all(map(_is_small, shapes)):
        return unknown
    values = []
    for x, role in zip(inputs, definition.roles(len(inputs))):
        if not _is_small(x.sizes):
            return unknown
        value = x.known
        if value is None or (value.dtype.kind == "O" and None in value.flat):
            if not (definition.moves and role == "T" and types[0].is_integer):
                return unknown
            value = np.full(defined(x.sizes) or (), None) if value is None else value
        values.append(value)
    return computed(definition, values, types) or unknown


def _is_small(sizes: Sizes) -> bool:
    elements = count(sizes)
    return elements is not None and elements <= _MOST_FOLDED
