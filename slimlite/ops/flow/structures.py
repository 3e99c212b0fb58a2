"""The nests that branches and loops pass along. Dicts are matched by key, whatever their order."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from typing_extensions import Self

from slimlite.graph import Tensor, nest

__all__ = ["Flowing", "check_keys", "flows", "leaves", "repacked"]


class Flowing:
    """An object that `cond` and `while_loop` can pass along, as the one tensor that holds it."""

    flow: Tensor

    def with_flow(self, flow: Tensor) -> Self:
        """The same object, held by another tensor."""
        other = copy.copy(self)
        other.flow = flow
        return other


def _keyed(structure: Any, keys: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each leaf, after the dict keys that lead to it."""
    if isinstance(structure, Mapping):
        for key in sorted(structure, key=str):
            yield from _keyed(structure[key], (*keys, key))
    elif isinstance(structure, list | tuple):
        for item in structure:
            yield from _keyed(item, keys)
    else:
        yield from ((keys, leaf) for leaf in nest.flatten(structure))


def leaves(structure: Any) -> list[Any]:
    """The leaves of a nest, with those of a dict in the order of its sorted keys."""
    return [leaf for _, leaf in _keyed(structure)]


def check_keys(first: Any, second: Any, what: str) -> None:
    """Raise unless two nests have the same dict keys."""
    found = [[keys for keys, _ in _keyed(each) if keys] for each in (first, second)]
    if found[0] != found[1]:
        shown = [["/".join(map(str, keys)) for keys in each] for each in found]
        raise ValueError(f"{what} must have the same dict keys, not {shown[0]} and {shown[1]}.")


def flows(structure: Any) -> list[Any]:
    """`leaves`, with its tensor in place of each `Flowing`."""
    return [each.flow if isinstance(each, Flowing) else each for each in leaves(structure)]


def repacked(structure: Any, tensors: Sequence[Any]) -> Any:
    """The reverse of `flows`: the same nest, holding other tensors."""
    flat = nest.flatten(structure)
    for place, new in zip(leaves(nest.pack_sequence_as(structure, range(len(flat)))), tensors):
        flat[place] = flat[place].with_flow(new) if isinstance(flat[place], Flowing) else new
    return nest.pack_sequence_as(structure, flat)
