"""`tf.nest`, which always takes the values of a mapping in the order of its keys."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from slimlite.graph import nest

__all__ = [
    "assert_same_structure",
    "flatten",
    "is_nested",
    "is_sequence",
    "map_structure",
    "pack_sequence_as",
]

is_nested = is_sequence = nest.is_nested


def flatten(structure: Any) -> list[Any]:
    """The leaves.

    >>> flatten({"b": 1, "a": [2, (3,)]})
    [2, 3, 1]
    """
    return nest.flatten(structure, sort_keys=True)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """The reverse of `flatten`: the same structure with these leaves."""
    count = len(nest.flatten(structure))
    if count != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but got {len(flat_sequence)} values.")
    return nest.pack_sequence_as(structure, flat_sequence, sort_keys=True)


def _outline(structure: Any, check_types: bool) -> Any:
    if isinstance(structure, Mapping):
        return {key: _outline(item, check_types) for key, item in structure.items()}
    if not is_nested(structure):
        return None
    items = [_outline(item, check_types) for item in structure]
    return tuple(items) if check_types and isinstance(structure, tuple) else items


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise `ValueError` if they differ, or `TypeError` if only a list stands for a tuple."""
    for error, strictly in ((ValueError, False), (TypeError, check_types)):
        first, second = _outline(nest1, strictly), _outline(nest2, strictly)
        if first != second:
            raise error(f"The two structures differ: {first} and {second}.")


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """The first structure, holding `func` of the leaves that the structures have in each place."""
    first, *others = structure
    for other in others:
        assert_same_structure(first, other, check_types)
    return pack_sequence_as(first, [func(*leaves) for leaves in zip(*map(flatten, structure))])
