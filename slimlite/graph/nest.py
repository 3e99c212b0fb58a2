"""Nested lists, tuples and mappings, as fetches, branches and loop variables are given.

A mapping's values are taken in its own order. With `sort_keys` they are taken in the order of its
keys, which pairs the leaves of two nests however their dicts were written.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, ValuesView
from typing import Any

__all__ = ["assert_same_keys", "flatten", "is_nested", "map_structure", "pack_sequence_as"]


def is_nested(seq: object) -> bool:
    """Whether it is a list, a tuple, a mapping or a mapping's values."""
    return isinstance(seq, list | tuple | Mapping | ValuesView)


def _key_order(key: object) -> tuple[bool, float, str]:
    return (False, key, "") if isinstance(key, int | float) else (True, 0, str(key))


def map_structure(func: Callable[[Any], Any], structure: Any, sort_keys: bool = False) -> Any:
    """The same structure with `func` applied to each leaf. Other mappings become dicts."""
    if isinstance(structure, Mapping):
        keys = sorted(structure, key=_key_order) if sort_keys else structure
        mapped = {key: map_structure(func, structure[key], sort_keys) for key in keys}
        pairs = ((key, mapped[key]) for key in structure)
        return OrderedDict(pairs) if isinstance(structure, OrderedDict) else dict(pairs)
    if not isinstance(structure, list | tuple | ValuesView):
        return func(structure)
    items = [map_structure(func, item, sort_keys) for item in structure]
    if hasattr(structure, "_make"):
        return structure._make(items)
    return tuple(items) if isinstance(structure, tuple) else items


def flatten(structure: Any, sort_keys: bool = False) -> list[Any]:
    """The leaves, in order.

    >>> flatten({"b": [1, (2, 3)], "a": 4}), flatten({"b": 1, "a": 4}, sort_keys=True)
    ([1, 2, 3, 4], [4, 1])
    """
    leaves: list[Any] = []
    map_structure(leaves.append, structure, sort_keys)
    return leaves


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any], sort_keys: bool = False) -> Any:
    """The same structure with these leaves."""
    leaves = iter(flat_sequence)
    return map_structure(lambda _: next(leaves), structure, sort_keys)


def _key_paths(structure: Any, path: str = "") -> list[str]:
    """The dict keys that lead to each leaf that is in a dict."""
    if isinstance(structure, Mapping):
        keys = sorted(structure, key=_key_order)
        return [each for key in keys for each in _key_paths(structure[key], f"{path}/{key}")]
    if is_nested(structure):
        return [each for item in structure for each in _key_paths(item, path)]
    return [path[1:]] if path else []


def assert_same_keys(first: Any, second: Any, what: str) -> None:
    """Raise ValueError unless two nests have the same dict keys."""
    found = _key_paths(first), _key_paths(second)
    if found[0] != found[1]:
        raise ValueError(f"{what} must have the same dict keys, not {found[0]} and {found[1]}.")
