"""Nested lists, tuples and mappings of tensors, as fetches and branches are given."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, ValuesView
from typing import Any

__all__ = ["flatten", "map_structure", "pack_sequence_as"]


def map_structure(func: Callable[[Any], Any], structure: Any) -> Any:
    """The same structure with `func` applied to each leaf. Other mappings become dicts."""
    if isinstance(structure, Mapping):
        pairs = ((key, map_structure(func, item)) for key, item in structure.items())
        return OrderedDict(pairs) if isinstance(structure, OrderedDict) else dict(pairs)
    if not isinstance(structure, list | tuple | ValuesView):
        return func(structure)
    items = [map_structure(func, item) for item in structure]
    if hasattr(structure, "_make"):
        return structure._make(items)
    return tuple(items) if isinstance(structure, tuple) else items


def flatten(structure: Any) -> list[Any]:
    """The leaves, in order.

    >>> flatten({"a": [1, (2, 3)], "b": 4})
    [1, 2, 3, 4]
    """
    leaves: list[Any] = []
    map_structure(leaves.append, structure)
    return leaves


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    """The same structure with these leaves."""
    leaves = iter(flat_sequence)
    return map_structure(lambda _: next(leaves), structure)
