"""`TensorShape` and `Dimension`, as TensorFlow 1 programs use them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, overload

from slimlite import protos
from slimlite.graph import sizes as rules
from slimlite.graph.sizes import Size, Sizes

__all__ = ["Dimension", "TensorShape", "as_sizes", "dimension_value"]


def dimension_value(dimension: Any) -> Size:
    """The size in a Dimension or a number, or None if it is unknown."""
    if isinstance(dimension, Dimension):
        return dimension.value
    if dimension is None:
        return None
    size = rules.as_int(dimension, "A dimension")
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0. Use None for a size that is not known.")
    return size


def _binary(function: Callable[[int, int], Any], flip: bool = False) -> Callable[..., Any]:
    """An operator on dimensions, whose result is unknown if either side is."""

    def method(self: Dimension, other: Any) -> Any:
        if isinstance(other, float) and not other.is_integer() and self.value is not None:
            right: Any = other
        elif other is None or isinstance(other, Dimension):
            right = dimension_value(other)
        else:
            try:
                right = rules.as_int(other, "A dimension")
            except ValueError:
                return NotImplemented
        compares = function.__name__ in ("eq", "ne", "lt", "le", "gt", "ge")
        if self.value is None or right is None:
            return None if compares else Dimension(None)
        result = function(right, self.value) if flip else function(self.value, right)
        return Dimension(result) if type(result) is int and result >= 0 else result

    return method


class Dimension:
    """The size of one axis. It works as an int once known; `value` is None until then.

    As in TensorFlow 1.15, every Dimension is true, even an unknown one.
    """

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value: Size = dimension_value(value)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether both could be the same size."""
        return rules.compatible((self.value,), (dimension_value(other),))

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise ValueError unless both could be the same size."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible.")

    def merge_with(self, other: Any) -> Dimension:
        """Whichever of two compatible dimensions is known."""
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError(
                "This dimension is not known until the graph runs. Give the input a static size, "
                "or read the size as a tensor with shape(x)[axis]."
            )
        return self.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)

    __brief__ = __str__
    __int__ = __index__
    __add__ = __radd__ = _binary(operator.add)
    __mul__ = __rmul__ = _binary(operator.mul)
    __sub__, __rsub__ = _binary(operator.sub), _binary(operator.sub, flip=True)
    __mod__, __rmod__ = _binary(operator.mod), _binary(operator.mod, flip=True)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv), _binary(operator.floordiv, flip=True)
    __truediv__, __rtruediv__ = _binary(operator.truediv), _binary(operator.truediv, flip=True)
    __eq__, __ne__ = _binary(operator.eq), _binary(operator.ne)
    __lt__, __le__ = _binary(operator.lt), _binary(operator.le)
    __gt__, __ge__ = _binary(operator.gt), _binary(operator.ge)


def as_sizes(shape: Any) -> Sizes:
    """Read a TensorShape or its message, a sequence of sizes, a single size or None."""
    if shape is None or isinstance(shape, TensorShape):
        return None if shape is None else shape.sizes
    try:
        dimensions = iter(shape)
    except TypeError:
        if hasattr(shape, "unknown_rank"):
            sizes = (None if each.size < 0 else each.size for each in shape.dim)
            return None if shape.unknown_rank else tuple(sizes)
        return (dimension_value(shape),)
    return tuple(map(dimension_value, dimensions))


class TensorShape:
    """What is known of a tensor's shape while the graph is built.

    >>> shape = TensorShape([None, 28, 28, 3])
    >>> print(shape, shape[1:].num_elements(), shape[-1].value, shape.as_list())
    (?, 28, 28, 3) 2352 3 [None, 28, 28, 3]
    """

    __slots__ = ("sizes",)

    def __init__(self, dims: Any) -> None:
        self.sizes: Sizes = as_sizes(dims)

    @property
    def rank(self) -> int | None:
        """The number of axes, if it is known."""
        return None if self.sizes is None else len(self.sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        """The dimensions, if the rank is known."""
        return None if self.sizes is None else list(self)

    def as_list(self) -> list[Any]:
        """The sizes as ints, with None for those not known."""
        if self.sizes is None:
            raise ValueError("as_list() is not defined on an unknown TensorShape.")
        return list(self.sizes)

    def as_proto(self) -> Any:
        """The shape as a `TensorShapeProto`."""
        sizes = [{"size": -1 if size is None else size} for size in self.sizes or ()]
        return protos.TensorShapeProto(dim=sizes, unknown_rank=self.sizes is None)

    def num_elements(self) -> Size:
        """The product of the sizes, if all are known."""
        return rules.count(self.sizes)

    def is_fully_defined(self) -> bool:
        """Whether every size is known."""
        return self.num_elements() is not None

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one array could have both shapes."""
        return rules.compatible(self.sizes, as_sizes(other))

    def merge_with(self, other: Any) -> TensorShape:
        """All that two compatible shapes say together."""
        return TensorShape(rules.merge(self.sizes, as_sizes(other)))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """What both shapes agree on."""
        return TensorShape(rules.relax(self.sizes, as_sizes(other)))

    def concatenate(self, other: Any) -> TensorShape:
        """These axes followed by the other's."""
        more = as_sizes(other)
        return TensorShape(None if self.sizes is None or more is None else self.sizes + more)

    def with_rank(self, rank: int) -> TensorShape:
        """This shape, which must have the given rank."""
        return TensorShape(rules.with_rank(self.sizes, rank, "The tensor"))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        """This shape, which must have at least the given rank."""
        if self.sizes is not None and len(self) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}.")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        """This shape, which must have at most the given rank."""
        if self.sizes is not None and len(self) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}.")
        return self

    def assert_has_rank(self, rank: int) -> None:
        """Raise ValueError if the rank is known to differ."""
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}.")

    def assert_same_rank(self, other: Any) -> None:
        """Raise ValueError if the two ranks are known to differ."""
        rank = TensorShape(other).rank
        if rank is not None:
            self.assert_has_rank(rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise ValueError unless one array could have both shapes."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {TensorShape(other)} are incompatible.")

    def assert_is_fully_defined(self) -> None:
        """Raise ValueError unless every size is known."""
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined.")

    @overload
    def __getitem__(self, key: int) -> Dimension: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Dimension | TensorShape:
        if not isinstance(key, slice):
            return Dimension(None if self.sizes is None else self.sizes[key])
        if self.sizes is not None:
            return TensorShape(self.sizes[key])
        start = key.start or 0
        bounded = key.stop is not None and min(start, key.stop) >= 0
        return TensorShape([None] * len(range(start, key.stop, key.step or 1)) if bounded else None)

    def __len__(self) -> int:
        if self.sizes is None:
            raise ValueError("Cannot take the length of shape with unknown rank.")
        return len(self.sizes)

    def __iter__(self) -> Iterator[Dimension]:
        if self.sizes is None:
            raise ValueError("Cannot iterate over a shape with unknown rank.")
        return map(Dimension, self.sizes)

    def __bool__(self) -> bool:
        return self.sizes is not None

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self.sizes == as_sizes(other)
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.sizes)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        if self.sizes is None:
            return "<unknown>"
        return f"({', '.join(map(str, self))}{',' if len(self) == 1 else ''})"

    __brief__ = __str__
