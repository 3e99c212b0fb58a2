"""A program: the nodes that some fetches need, in order, with a numbered slot for each value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from slimlite._types import Array
from slimlite.errors import InvalidArgumentError
from slimlite.graph import DType
from slimlite.graph.sizes import Sizes
from slimlite.ops.stateful.resources import RunContext
from slimlite.runtime.nodes import CONTEXT, Node, Values
from slimlite.runtime.store import Cell, Store

__all__ = ["Body", "Program", "Runner"]


@dataclass(frozen=True, eq=False)
class Program:
    """What a pass takes and gives. It holds no tensor, so a cached plan keeps none alive.

    Attributes:
        nodes: What to run, in order.
        constants: The table that each run starts from.
        sizes: The static shape of each slot.
        dtypes: The dtype of each slot.
        feeds: The slot of each feed.
        fetches: The slot of each fetched tensor. That of a variable holds its cell, so that a
            fetched variable has the value that the run left it with.
        variables: The cell behind each slot that holds a variable's value at the start of the run.
        read: The cells that must have a value beforehand.
        written: The cells that the run may change.
        initialized: Those among them that it gives their first value.
    """

    nodes: Sequence[Node]
    constants: Values
    sizes: Sequence[Sizes]
    dtypes: Sequence[DType]
    feeds: Sequence[int]
    fetches: Sequence[int]
    fetch_names: Sequence[str]
    variables: Mapping[int, Cell]
    read: Set[Cell]
    written: Set[Cell]
    initialized: Set[Cell]
    store: Store

    def start(self, run: RunContext, feeds: Sequence[Array]) -> tuple[Values, dict[int, Cell]]:
        """The table for a new run, and the variables to read only when a node first needs them.

        Those have no value yet, or this run gives them their first one.
        """
        values = self.constants.copy()
        values[CONTEXT] = run
        for slot, fed in zip(self.feeds, feeds):
            values[slot] = fed
        late, initialized = {}, self.initialized
        for slot, cell in self.variables.items():
            values[slot] = value = None if initialized and cell in initialized else cell.value
            if value is None:
                late[slot] = cell
        return values, late

    def results(self, values: Values) -> list[Array]:
        """The fetched values at the end of a run. They are not copies."""
        found: list[Array] = []
        for slot in self.fetches:
            # A pass may leave a fetch in the slot of a variable that no node came to read.
            value = self.variables.get(slot) if values[slot] is None else values[slot]
            if value is None:
                name = self.fetch_names[len(found)]
                raise InvalidArgumentError(
                    f"{name} has no value, because it is in a branch of cond that was not taken. "
                    "Fetch what cond returned."
                )
            found.append(value.read() if isinstance(value, Cell) else value)
        return found


class Runner(Protocol):
    """A way to run a program: given the fed arrays, it returns the fetched ones.

    Attributes:
        fresh: The fetched slots whose arrays nothing else refers to, which need no copying.
    """

    program: Program
    fresh: frozenset[int]

    def __call__(self, run: RunContext, feeds: Sequence[Array]) -> list[Array]: ...


class Body(NamedTuple):
    """A subgraph's plan with the values of its captures, as a kernel gets it."""

    run: RunContext
    runner: Runner
    captured: Sequence[Array]

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        self.run.check()
        return self.runner(self.run, [*arguments, *self.captured])
