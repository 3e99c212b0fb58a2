"""Values made of several tensors, and how feeds, fetches and control flow take them apart."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from typing_extensions import Self

from slimlite._types import Array
from slimlite.graph import nest
from slimlite.graph.dtypes import DTypeLike
from slimlite.graph.sizes import Sizes
from slimlite.graph.tensor import Tensor

__all__ = ["Composite", "flatten", "pack", "pack_values"]


class Composite:
    """An object that stands for a few tensors, such as a `SparseTensor` or a `TensorArray`.

    A subclass says how it is taken apart and rebuilt. That lets it pass through `cond` and loops,
    and with `fetched` and `fed` it can also leave and enter a Session.
    """

    def components(self) -> Sequence[Tensor]:
        """The tensors that hold its value."""
        raise NotImplementedError

    def with_components(self, tensors: Sequence[Tensor]) -> Self:
        """The same kind of object, held by other tensors."""
        raise NotImplementedError

    def invariants(self, shape: Sizes) -> list[Sizes]:
        """The shapes that its components keep through a loop in which it keeps `shape`.

        `shape` is None if the loop was given none. By default each component keeps its own.
        """
        return [each.sizes for each in self.components()]

    def map_values(self, function: Callable[[Tensor], Tensor]) -> Any:
        """The same kind of object, with a function such as a cast applied to its values."""
        raise TypeError(f"A {type(self).__name__} is not a tensor.")

    def measured(self, what: str, dtype: DTypeLike, name: str | None) -> Tensor:
        """Its "shape", "size" or "rank"."""
        raise TypeError(f"A {type(self).__name__} has no {what}.")

    def fetched(self, arrays: Sequence[Array]) -> object:
        """What a Session returns for it, given the values of its components."""
        raise TypeError(f"A {type(self).__name__} cannot be fetched.")

    def fed(self, value: Any) -> Sequence[Any]:
        """A value for each component, from the one that a Session is fed for it."""
        raise TypeError(f"A {type(self).__name__} cannot be fed.")


def flatten(structure: Any, sort_keys: bool = False) -> list[Any]:
    """The leaves of a nest, with each composite's components in its place."""
    flat: list[Any] = []
    for leaf in nest.flatten(structure, sort_keys):
        flat.extend(leaf.components() if isinstance(leaf, Composite) else (leaf,))
    return flat


def pack(structure: Any, tensors: Iterable[Any], sort_keys: bool = False) -> Any:
    """The reverse of `flatten`: the same nest, with its composites rebuilt from other tensors."""
    return _packed(structure, tensors, sort_keys, lambda leaf, parts: leaf.with_components(parts))


def pack_values(structure: Any, arrays: Iterable[Any], sort_keys: bool = False) -> Any:
    """The nest that a Session returns, given a value for each of `flatten(structure)`."""
    return _packed(structure, arrays, sort_keys, lambda leaf, parts: leaf.fetched(parts))


def _packed(
    structure: Any,
    flat: Iterable[Any],
    sort_keys: bool,
    rebuild: Callable[[Composite, list[Any]], object],
) -> Any:
    rest = iter(flat)

    def replaced(leaf: object) -> object:
        if isinstance(leaf, Composite):
            return rebuild(leaf, list(itertools.islice(rest, len(leaf.components()))))
        return next(rest)

    return nest.map_structure(replaced, structure, sort_keys)
