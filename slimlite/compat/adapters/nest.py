"""`tf.nest`, which always takes the values of a mapping in the order of its keys."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from slimlite.errors import UnimplementedError
from slimlite.graph import composite, nest
from slimlite.ops.arrays.slices import IndexedSlices

__all__ = [
    "assert_same_structure",
    "flatten",
    "is_nested",
    "is_sequence",
    "map_structure",
    "pack_sequence_as",
]

is_nested = is_sequence = nest.is_nested


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves. With `expand_composites`, a `TensorArray` or the like gives its tensors.

    >>> flatten({"b": 1, "a": [2, (3,)]})
    [2, 3, 1]
    """
    leaves = (composite.flatten if expand_composites else nest.flatten)(structure, sort_keys=True)
    if expand_composites and any(isinstance(each, IndexedSlices) for each in leaves):
        raise UnimplementedError(
            "expand_composites cannot expand an IndexedSlices. Use its values."
        )
    return leaves


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """The reverse of `flatten`: the same structure with these leaves."""
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but got {len(flat_sequence)} values.")
    pack = composite.pack if expand_composites else nest.pack_sequence_as
    return pack(structure, flat_sequence, sort_keys=True)


def _outline(structure: Any, check_types: bool, expand: bool) -> Any:
    if isinstance(structure, Mapping):
        return {key: _outline(item, check_types, expand) for key, item in structure.items()}
    if not is_nested(structure):
        return type(structure) if expand and isinstance(structure, composite.Composite) else None
    items = [_outline(item, check_types, expand) for item in structure]
    return tuple(items) if check_types and isinstance(structure, tuple) else items


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise `ValueError` if they differ, or `TypeError` if only a list stands for a tuple."""
    for error, strictly in ((ValueError, False), (TypeError, check_types)):
        first, second = (_outline(each, strictly, expand_composites) for each in (nest1, nest2))
        if first != second:
            raise error(f"The two structures differ: {first} and {second}.")


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """The first structure, holding `func` of the leaves that the structures have in each place."""
    first, *others = structure
    for other in others:
        assert_same_structure(first, other, check_types, expand_composites)
    flat = [flatten(each, expand_composites) for each in structure]
    return pack_sequence_as(first, [func(*leaves) for leaves in zip(*flat)], expand_composites)
