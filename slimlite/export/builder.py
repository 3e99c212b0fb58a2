"""An ONNX graph in the making, as plain Python objects.

ONNX convolves channels first and slim channels last. So a `Value` remembers the order in which its
axes are stored, ops that do not mind keep that order, and only an op that does causes a transpose.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.graph.sizes import Sizes

__all__ = ["Branches", "Builder", "Node", "Order", "Unsupported", "Value", "channels_first"]

Order: TypeAlias = tuple[int, ...] | None
"""The tensor's axes in the order in which they are stored, or None for their own order."""
Branches: TypeAlias = frozenset[tuple[str, bool]]
"""The bodies that a node is in: each `If`'s predicate and its value there, or a loop's counter."""

_TESTS = {"And", "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"}
_INDICES = {"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape", "Size"}


class Unsupported(Exception):
    """An op cannot be exported. The message says why."""


def _operator(kind: str, flip: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        other = self.builder.constant(other, self.dtype)
        return self.builder.add(kind, *((other, self) if flip else (self, other)))

    return method


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the ONNX graph. Operators add nodes that work on it as it is stored.

    Attributes:
        order: How it is stored.
        sizes: What is known of its shape, in its own order. Set for the inputs of a converter.
        known: What is known of its entries, as in `Tensor.known`.
        array: Its value as stored, if it is a constant.
        is_list: It is a sequence of tensors of this dtype.
    """

    builder: Builder
    name: str
    dtype: np.dtype[Any]
    order: Order = None
    sizes: Sizes = None
    known: Array | None = None
    array: Array | None = None
    is_list: bool = False

    def listed(self, is_list: bool = True) -> Value:
        """The same result, known to be a sequence."""
        return dataclasses.replace(self, is_list=is_list)

    @property
    def rank(self) -> int:
        """The number of axes."""
        if self.sizes is None:
            raise Unsupported("the rank of its input is not known; call set_shape on that")
        return len(self.sizes)

    def stored(self, axis: int) -> int:
        """Where one of the tensor's axes is stored."""
        return axis if self.order is None else self.order.index(axis % len(self.order))

    def permuted(self, entries: Sequence[Any]) -> list[Any]:
        """One entry for each of the tensor's axes, put in the order in which those are stored."""
        return list(entries) if self.order is None else [entries[axis] for axis in self.order]

    def ordered(self, order: Sequence[int] | None) -> Value:
        """The same stored data, read as a tensor that is stored in this order."""
        plain = order is None or list(order) == sorted(order)
        return dataclasses.replace(self, order=None if plain else tuple(order or ()))

    def order_without(self, axes: Iterable[int]) -> Order:
        """The order of what is left when some axes are removed."""
        if self.order is None:
            return None
        gone = {axis % len(self.order) for axis in axes}
        return tuple(a - sum(g < a for g in gone) for a in self.order if a not in gone)

    def arranged(self, order: Order = None) -> Value:
        """The same tensor, stored in another order: by default, its own."""
        target = self.ordered(order)
        if target.order == self.order:
            return self
        axes = target.order or range(len(self.order or ()))
        moved = self.builder.transposed(self, tuple(self.stored(axis) for axis in axes))
        return dataclasses.replace(target, name=moved.name, array=moved.array)

    def cast(self, dtype: Any) -> Value:
        """The tensor in another element type."""
        if self.dtype == dtype or self.is_list:
            return self
        if self.array is not None:
            result = self.builder.constant(self.array.astype(dtype))
        else:
            result = self.builder.add("Cast", self, to=np.dtype(dtype), result=dtype)
        return dataclasses.replace(self, name=result.name, dtype=result.dtype, array=result.array)

    def apply(self, kind: str, *others: Any, **attributes: Any) -> Value:
        """Add a node with this as its first input, whose result is stored in the same order."""
        return self.builder.add(kind, self, *others, **attributes).ordered(self.order)

    def size(self, axis: int) -> int | Value:
        """The size of an axis: a number if it is known, and otherwise an int64 scalar."""
        size = None if self.sizes is None else self.sizes[axis]
        if size is not None:
            return size
        return self.builder.add("Gather", self.builder.add("Shape", self), self.stored(axis))

    def numbers(self, what: str) -> list[int]:
        """The elements of an input such as an axis, which ONNX needs before the file is run."""
        if self.array is None:
            raise Unsupported(f"its {what} must be fixed, not fed or computed while running")
        return [int(each) for each in self.array.flat]

    def entries(self) -> list[Any]:
        """The elements of an integer tensor: numbers where known, and otherwise int64 scalars."""
        known = self.known if self.array is None else self.arranged().array
        if known is None:
            if self.sizes is None or None in self.sizes:
                raise Unsupported("the length of a vector of sizes is not known")
            known = np.full(np.prod(np.array(self.sizes), dtype=int), None)
        flat = self.arranged().cast(np.int64).apply("Reshape", [-1])
        return [flat.apply("Gather", i) if n is None else int(n) for i, n in enumerate(known.flat)]

    __add__, __radd__ = _operator("Add"), _operator("Add", flip=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", flip=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", flip=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", flip=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__ = _operator("And"), _operator("Or")
    __mod__ = _operator("Mod")
    __floordiv__ = _operator("Div")  # For sizes, which are never negative.
    maximum, minimum, equals = _operator("Max"), _operator("Min"), _operator("Equal")


class Node(NamedTuple):
    """An ONNX node. The inputs of an `If` or a `Loop` end with the results of its bodies."""

    kind: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    branches: Branches


class Builder:
    """Collects nodes and constants. Those that no output needs are left out when it is written.

    Attributes:
        scope: The start of the names of new nodes.
        branches: The branches that new nodes go in.
    """

    def __init__(self, reserved: Iterable[str]) -> None:
        self.nodes: dict[str, Node] = {}
        self.constants: dict[str, Array] = {}
        self.scope = ""
        self.branches: Branches = frozenset()
        self._names = dict.fromkeys(reserved, 0)
        self._small: dict[Any, Value] = {}
        self._transposed: dict[tuple[str, tuple[int, ...]], Value] = {}

    def _name(self, name: str) -> str:
        unique = name
        while unique in self._names:
            self._names[name] += 1
            unique = f"{name}__{self._names[name]}"
        self._names[unique] = 0
        return unique

    def constant(self, value: Any, dtype: Any = None) -> Value:
        """A value for an array or numbers; Python's ints are int64. A `Value` is left as it is."""
        if isinstance(value, Value):
            return value
        array = np.asarray(value, dtype)
        if dtype is None and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.int64)
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= 4 else None
        if key in self._small:
            return self._small[key]
        name = self._name(self.scope if key is None else "constant")
        self.constants[name] = array
        made = Value(self, name, array.dtype, sizes=array.shape, array=array)
        return made if key is None else self._small.setdefault(key, made)

    def add(self, kind: str, *inputs: Any, result: Any = None, **attributes: Any) -> Value:
        """Add a node. `result` is its dtype, where that is not the obvious one."""
        return self.add_several(kind, 1, *inputs, result=result, **attributes)[0]

    def add_several(
        self, kind: str, count: int, *inputs: Any, result: Any = None, **attributes: Any
    ) -> list[Value]:
        """Add a node with `count` outputs. An input of None is an optional one, left out."""
        values = [None if each is None else self.constant(each) for each in inputs]
        if result is None:
            typed = [each for each in values if each is not None][-(kind in ("Where", "If"))]
            result = bool if kind in _TESTS else np.int64 if kind in _INDICES else typed.dtype
        names = [self._name(f"{self.scope}:{kind}") for _ in range(count)]
        sources = ["" if each is None else each.name for each in values]
        self.nodes.update(
            dict.fromkeys(names, Node(kind, sources, names, attributes, self.branches))
        )
        return [Value(self, name, np.dtype(result)) for name in names]

    @contextlib.contextmanager
    def branch(self, predicate: Value, taken: bool) -> Iterator[None]:
        """Put the nodes of a `with` block in one branch of an `If`."""
        outer, self.branches = self.branches, self.branches | {(predicate.name, taken)}
        yield
        self.branches = outer

    def loop(
        self,
        going: Value,
        first: Sequence[Value],
        step: Callable[..., Sequence[Value]],
        most: Value | None = None,
    ) -> list[Value]:
        """Add a loop, and return the last values of its variables.

        `step(turn, *values)` gives whether to go on, and then the next values.
        """
        first = [going, *(each.arranged() for each in first)]
        turn = self.add("Parameter", result=np.int64)
        with self.branch(turn, True):
            self.nodes[turn.name] = self.nodes[turn.name]._replace(branches=self.branches)
            inner = [self.add("Parameter", result=x.dtype).listed(x.is_list) for x in first]
            results = [y.arranged().cast(x.dtype) for x, y in zip(first, step(turn, *inner[1:]))]
        parameters = [turn, *inner]
        last = self.add_several(
            "Loop", len(first) - 1, most, *first, *results, result=bool, parameters=parameters
        )
        return [Value(self, y.name, x.dtype, is_list=x.is_list) for x, y in zip(first[1:], last)]

    def transposed(self, x: Value, perm: tuple[int, ...]) -> Value:
        """The stored data of `x`, transposed. Every user of it shares one node."""
        if (x.name, perm) not in self._transposed:
            if x.array is not None:
                made = self.constant(x.array.transpose(perm))
            else:
                made, source = self.add("Transpose", x, perm=perm), self.nodes.get(x.name)
                branches = source.branches if source else frozenset()
                self.nodes[made.name] = self.nodes[made.name]._replace(branches=branches)
            self._transposed[x.name, perm] = made
        return self._transposed[x.name, perm]

    def vector(self, entries: Sequence[int | Value]) -> Value:
        """An int64 vector of numbers and int64 scalars."""
        if not any(isinstance(each, Value) for each in entries):
            return self.constant(entries, np.int64)
        parts = (n.apply("Reshape", [1]) if isinstance(n, Value) else [n] for n in entries)
        return self.add("Concat", *parts, axis=0)

    def where(self, condition: Value, x: Any, y: Any) -> Value:
        """`x` where the condition holds, and `y` elsewhere. One of them may be a number."""
        dtype = (x if isinstance(x, Value) else y).dtype
        if dtype.kind == "b":  # ONNX Runtime cannot select bools.
            return self.add("Or", condition & x, condition.apply("Not") & y)
        return self.add("Where", condition, self.constant(x, dtype), self.constant(y, dtype))

    def aligned(self, values: Sequence[Value]) -> tuple[list[Value], Order]:
        """Values that are broadcast together, all stored in one order, and that order."""
        if any(each.sizes is None for each in values):
            return [each.arranged() for each in values], None
        rank = max(each.rank for each in values)
        orders = (x.order for x in values if x.order and x.rank == rank and x.array is None)
        order = next(orders, None)
        return [_broadcastable(each, order) for each in values], order


def _broadcastable(x: Value, order: Order) -> Value:
    if order is None or x.rank in (0, len(order)):
        return x.arranged(order if x.rank else None)
    x, extra = x.arranged(), len(order) - x.rank
    if x.array is not None:
        return x.builder.constant(x.array[(None,) * extra].transpose(order)).ordered(order)
    return x.apply("Unsqueeze", list(range(extra))).arranged(order)


def channels_first(rank: int) -> tuple[int, ...]:
    """The order in which ONNX wants a channels-last tensor to be stored."""
    return (0, rank - 1, *range(1, rank - 1))
