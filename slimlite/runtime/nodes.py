"""An op as the runtime sees it: checked against real shapes, and run with its plain kernel."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from slimlite import errors
from slimlite._types import Array
from slimlite.graph import Definition
from slimlite.graph.memory import check_memory
from slimlite.graph.sizes import Sizes
from slimlite.ops.base import describe_inputs
from slimlite.runtime.store import Cell, Generator
from slimlite.scoping import Call, Site

__all__ = ["CONTEXT", "Actual", "Node", "Values", "ready"]

T = TypeVar("T")

Values = list[Any]
"""The table of a run, by slot: arrays, the cells of variables, and None for what is not there."""

CONTEXT = 0
"""The slot that holds the `RunContext`."""


class Actual(NamedTuple):
    """What a shape rule is told of an input at run time."""

    sizes: Sizes
    known: Array | None = None

    @classmethod
    def of(cls, value: Any) -> Actual:
        """The shape and value of an array, or the shape of a cell."""
        return cls(getattr(value, "shape", None), value if isinstance(value, np.ndarray) else None)


@dataclass(slots=True, eq=False)
class Node:
    """An op whose tensors are slots. It holds no `Operation`, so a cached plan keeps none alive.

    Attributes:
        kernel: The plain kernel.
        guard: The node runs only if each of these slots holds the value beside it.
        required: It was asked for, or waited for, so it runs even if nothing reads its outputs.
        remembered: If set, its results are kept until one of these variables is assigned.
    """

    definition: Definition
    kernel: Callable[..., Any]
    name: str
    site: Site
    call: Call | None
    inputs: list[int]
    outputs: list[int]
    dtypes: list[np.dtype[Any]]
    guard: tuple[tuple[int, bool], ...]
    required: bool
    generator: Generator | None = None
    remembered: Sequence[Cell] | None = None
    _cache: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def kind(self) -> builtins.type[Definition]:
        """The op's exact class, by which passes know it. A user's subclass is another op."""
        return type(self.definition)

    def cached(self, make: Callable[[Node], T]) -> T:
        """`make(node)`, called once."""
        if make not in self._cache:
            self._cache[make] = make(self)
        found: T = self._cache[make]
        return found

    def reading(self, inputs: list[int], guard: tuple[tuple[int, bool], ...]) -> Node:
        """The same node on other slots."""
        same = inputs == self.inputs and guard == self.guard
        return self if same else replace(self, inputs=inputs, guard=guard)

    @property
    def type(self) -> str:
        """The op type."""
        return self.definition.type

    def check(self, inputs: Sequence[Actual]) -> list[Sizes]:
        """The shapes of the outputs. Raises if the inputs do not fit, or the outputs cannot."""
        try:
            found = self.definition.shape(*inputs)
            shapes: list[Sizes] = found if self.definition.several else [found]
            for sizes, dtype in zip(shapes, self.dtypes):
                check_memory(sizes, dtype, "its result")
        except (ValueError, MemoryError) as error:
            raise self.failure(error, [each.sizes for each in inputs]) from None
        return shapes

    def compute(self, values: Values) -> None:
        """Run the plain kernel on the node's slots."""
        inputs = [values[slot] for slot in self.inputs]
        state = [values[CONTEXT]] if self.definition.contextual else []
        if self.generator is not None:
            state.append(self.generator.numpy)
        try:
            results = self.kernel(*state, *inputs)
            if not self.definition.several:
                results = (results,)
            for slot, result, dtype in zip(self.outputs, results, self.dtypes):
                values[slot] = np.asarray(result, dtype)
        except errors.OpError as error:
            if error.op is not None:
                raise
            raise self.failure(error, [Actual.of(each).sizes for each in inputs]) from error
        except Exception as error:
            failure = self.failure(error, [Actual.of(each).sizes for each in inputs])
            raise failure from (None if type(error) in (ValueError, MemoryError) else error)

    def failure(self, error: BaseException, shapes: Sequence[Sizes]) -> errors.OpError:
        """The error to raise: the op, its shapes, what went wrong and the line that built it."""
        kind: type[errors.OpError] = errors.UnknownError
        if isinstance(error, errors.OpError):
            kind = type(error)
        elif isinstance(error, MemoryError):
            kind = errors.ResourceExhaustedError
        elif isinstance(error, ValueError | TypeError | IndexError | ArithmeticError):
            kind = errors.InvalidArgumentError
        cause = repr(error) if kind is errors.UnknownError else str(error)
        where = f"{self.name} ({self.type}{describe_inputs(shapes)})"
        return kind(f"{where}: {cause}\nIt was built at {self.site}.", op=self.name)


def ready(
    guard: Sequence[tuple[int, bool]], inputs: Sequence[int], values: Values, late: dict[int, Cell]
) -> bool:
    """Whether all the branches in a guard are taken. If so, `late` inputs are read."""
    for slot, taken in guard:
        if slot in late:
            values[slot] = late.pop(slot).read()
        if values[slot] is None or bool(values[slot].all()) is not taken:
            return False
    for slot in inputs:
        if slot in late:
            values[slot] = late.pop(slot).read()
    return True
