"""Static shapes as plain tuples, the form in which shape rules work on them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

__all__ = [
    "Dims",
    "Size",
    "Sizes",
    "as_int",
    "broadcast",
    "compatible",
    "count",
    "defined",
    "merge",
    "normalize_axis",
    "relax",
    "show",
    "with_rank",
]

Size: TypeAlias = int | None
"""The size of one axis, or None if it is not known until the graph runs."""
Dims: TypeAlias = tuple[Size, ...]
Sizes: TypeAlias = Dims | None
"""A static shape, or None if not even the rank is known."""


def as_int(value: Any, what: str) -> int:
    """Read a whole number: an int, a NumPy integer, a Dimension, or a float such as 2.0."""
    try:
        return operator.index(value)
    except TypeError:
        if hasattr(value, "is_integer") and value.is_integer():
            return int(value)
    raise ValueError(f"{what} must be a whole number, not {value!r}.")


def show(sizes: Sizes) -> str:
    """A shape as messages print it, such as `[?, 224, 224, 3]`."""
    if sizes is None:
        return "<unknown>"
    return f"[{', '.join('?' if size is None else str(size) for size in sizes)}]"


def defined(sizes: Sizes) -> tuple[int, ...] | None:
    """The shape if all of it is known, and otherwise None."""
    return None if sizes is None or None in sizes else sizes  # type: ignore[return-value]


def count(sizes: Sizes) -> Size:
    """The number of elements, if it is known."""
    known = defined(sizes)
    return None if known is None else math.prod(known)


def compatible(a: Sizes, b: Sizes) -> bool:
    """Whether one array could have both shapes."""
    if a is None or b is None or a == b:
        return True
    return len(a) == len(b) and all(m is None or n is None or m == n for m, n in zip(a, b))


def merge(a: Sizes, b: Sizes) -> Sizes:
    """All that two descriptions of one shape say together."""
    if a is None or b is None:
        return b if a is None else a
    if not compatible(a, b):
        raise ValueError(f"Shapes {show(a)} and {show(b)} are incompatible.")
    return tuple(n if m is None else m for m, n in zip(a, b))


def relax(a: Sizes, b: Sizes) -> Sizes:
    """What holds for an array that has either shape."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b))


def with_rank(sizes: Sizes, rank: int, what: str = "the input") -> Dims:
    """The shape, which must have this rank."""
    if sizes is not None and len(sizes) != rank:
        raise ValueError(f"{what} must have rank {rank}, but its shape is {show(sizes)}.")
    return (None,) * rank if sizes is None else sizes


def broadcast(shapes: Iterable[Sizes]) -> Sizes:
    """The shape that NumPy's broadcasting gives."""
    result: Dims = ()
    for sizes in shapes:
        if sizes is None:
            return None
        rank = max(len(result), len(sizes))
        pairs = zip((1,) * (rank - len(result)) + result, (1,) * (rank - len(sizes)) + sizes)
        found = []
        for m, n in pairs:
            if m != n and m not in (1, None) and n not in (1, None):
                raise ValueError(
                    f"shapes {show(result)} and {show(sizes)} cannot be broadcast together: "
                    f"dimensions must be equal or 1, but are {m} and {n}."
                )
            found.append(n if m == 1 or (m is None and n != 1) else m)
        result = tuple(found)
    return result


def normalize_axis(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}.")
    return axis % rank
