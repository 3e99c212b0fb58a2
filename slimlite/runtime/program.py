"""Pruning: from fetches and feeds to the nodes that must run, in order."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from slimlite._types import Array
from slimlite.errors import InvalidArgumentError
from slimlite.graph import DType, Operation, Tensor, ancestors, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.graph.subgraph import HigherOrder, Subgraph, check_escapes
from slimlite.ops.base import Const
from slimlite.ops.stateful.resources import RunContext
from slimlite.ops.stateful.variables import Assign, ReadVariableOp, Updating, VariableV2
from slimlite.runtime.nodes import CONTEXT, Node, Values
from slimlite.runtime.store import Cell, Store

__all__ = ["Program", "Runner", "on_pruned"]


class Runner(Protocol):
    """A way to run a program: given the fed arrays, it returns the fetched ones.

    Attributes:
        fresh: The fetched slots whose arrays nothing else refers to, which need no copying.
    """

    program: Program
    fresh: frozenset[int]

    def __call__(self, run: RunContext, feeds: Sequence[Array]) -> list[Array]: ...


Compile = Callable[[Subgraph, Sequence[Tensor]], Runner]

on_pruned: list[Callable[[Sequence[Operation]], None]] = []
"""Functions told of the ops that a new program will run, before it first runs."""


class Program:
    """The part of a graph that some fetches need, with a numbered slot for each value.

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
    """

    def __init__(
        self,
        fetches: Sequence[Tensor | Operation],
        feeds: Sequence[Tensor],
        store: Store,
        compile_function: Compile,
        body: Subgraph | None = None,
    ) -> None:
        self.nodes: list[Node] = []
        self.constants: Values = [None]
        self.sizes: list[Sizes] = [()]
        self.dtypes: list[DType] = [dtypes.resource]
        self.variables: dict[int, Cell] = {}
        self.read: set[Cell] = set()
        self.written: set[Cell] = set()
        self._initialized: set[Cell] = set()

        slots = {tensor: self._slot(tensor) for tensor in feeds}
        self.feeds = list(slots.values())
        tensors = [each for each in fetches if isinstance(each, Tensor)]
        targets = [each for each in fetches if isinstance(each, Operation)]
        ops = _needed(tensors, targets, set(feeds), body)
        check_escapes(ops)
        self._fed = set(feeds)
        self._used = {*tensors, *(x for op in ops for x in (*op.inputs, *dict(op.guard)))}
        for listener in on_pruned:
            listener(ops)
        required = {*targets, *(earlier for op in ops for earlier in op.control_inputs)}
        for op in ops:
            if not isinstance(op.definition, VariableV2):
                self._add(op, op in required, slots, store, compile_function)
        self.fetches = [
            self._cell_slot(each, store, None)
            if each.op.type == "VariableV2" and each not in feeds
            else slots[each]
            for each in tensors
        ]
        del self._fed, self._used  # A cached plan keeps no tensor alive.
        self.read -= self._initialized
        self._fetch_names = [each.name for each in tensors]

    def _slot(self, tensor: Tensor, value: Any = None) -> int:
        self.constants.append(value)
        self.sizes.append(tensor.sizes)
        self.dtypes.append(tensor.dtype)
        return len(self.constants) - 1

    def _cell_slot(self, variable: Tensor, store: Store, user: Operation | None) -> int:
        cell = store.cell(variable.op)
        definition = user and user.definition
        if isinstance(definition, Updating):
            self.written.add(cell)
        if user is not None and user is vars(variable.op.definition)["initializer"]:
            self._initialized.add(cell)
        if not isinstance(definition, Assign) and (user and user.type) != "IsVariableInitialized":
            self.read.add(cell)
        return self._slot(variable, cell)

    def _value_slot(self, tensor: Tensor, slots: dict[Tensor, int], store: Store) -> int:
        if tensor not in slots:  # Only variables are first met as inputs.
            slots[tensor] = self._slot(tensor)
            self.variables[slots[tensor]] = store.cell(tensor.op)
            self.read.add(store.cell(tensor.op))
        return slots[tensor]

    def _add(
        self,
        op: Operation,
        required: bool,
        slots: dict[Tensor, int],
        store: Store,
        compile_function: Compile,
    ) -> None:
        definition, outputs = op.definition, op.outputs
        if isinstance(definition, Const):
            slots[outputs[0]] = self._slot(outputs[0], definition.value)
            return
        if isinstance(definition, ReadVariableOp) and op.inputs[0] in self._fed:
            slots.setdefault(outputs[0], slots[op.inputs[0]])
            return
        read, kernel = op.inputs, definition.compute
        if isinstance(definition, HigherOrder):
            own = definition.own_inputs(op)
            definition = definition.for_outputs([required or y in self._used for y in outputs])
            passed = [
                x
                for x in definition.captures()
                if x in self._fed or not isinstance(x.op.definition, VariableV2)
            ]
            runners = [compile_function(body, passed) for body in definition.bodies]
            for runner in runners:
                self.read |= runner.program.read
                self.written |= runner.program.written
            read, kernel = (
                (*own, *passed),
                functools.partial(
                    _with_bodies, kernel=definition.compute, runners=runners, own=len(own)
                ),
            )
        inputs = [
            self._cell_slot(x, store, op) if role == "V" else self._value_slot(x, slots, store)
            for x, role in zip(read, definition.roles(len(read)))
        ]
        guard = tuple((self._value_slot(x, slots, store), taken) for x, taken in op.guard)
        results = [self._slot(y) for y in outputs]
        for y, slot in zip(outputs, results):
            slots.setdefault(y, slot)  # A fed output keeps the feed's slot.
        generator = store.generator(op, vars(definition)["seeds"]) if definition.random else None
        self.nodes.append(
            Node(
                definition,
                kernel,
                op.name,
                op.site,
                op.call,
                inputs,
                results,
                [y.dtype.numpy for y in outputs],
                guard,
                required,
                generator,
            )
        )

    def start(self, run: RunContext, feeds: Sequence[Array]) -> tuple[Values, dict[int, Cell]]:
        """The table for a new run, and the variables to read only when a node first needs them.

        Those have no value yet, or this run gives them their first one.
        """
        values = self.constants.copy()
        values[CONTEXT] = run
        for slot, value in zip(self.feeds, feeds):
            values[slot] = value
        late = {}
        for slot, cell in self.variables.items():
            values[slot] = None if cell in self._initialized else cell.value
            if values[slot] is None:
                late[slot] = cell
        return values, late

    def results(self, values: Values) -> list[Array]:
        """The fetched values at the end of a run. They are not copies."""
        # A rewrite may leave a fetch in the slot of a variable that no node came to read.
        found: list[Any] = [
            self.variables.get(slot) if values[slot] is None else values[slot]
            for slot in self.fetches
        ]
        for name, value in zip(self._fetch_names, found):
            if value is None:
                raise InvalidArgumentError(
                    f"{name} has no value, because it is in a branch of cond that was not taken. "
                    "Fetch what cond returned."
                )
        return [value.read() if isinstance(value, Cell) else value for value in found]


class Body(NamedTuple):
    """A subgraph's plan with the values of its captures, as a kernel gets it."""

    run: RunContext
    runner: Runner
    captured: Sequence[Array]

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        self.run.check()
        return self.runner(self.run, [*arguments, *self.captured])


def _with_bodies(
    run: RunContext, *inputs: Array, kernel: Callable[..., Any], runners: list[Runner], own: int
) -> Any:
    return kernel(run, *(Body(run, each, inputs[own:]) for each in runners), *inputs[:own])


def _needed(
    tensors: Sequence[Tensor],
    targets: Sequence[Operation],
    fed: set[Tensor],
    body: Subgraph | None,
) -> list[Operation]:
    held = None if body is None else set(body.ops)

    def unfed(ops: Sequence[Operation]) -> Iterator[Operation]:
        inside = (op for op in ops if held is None or op in held)
        return (op for op in inside if not (op.outputs and fed.issuperset(op.outputs)))

    def before(op: Operation) -> Iterator[Operation]:
        yield from (x.op for x in op.inputs if x not in fed)
        yield from (x.op for x, _ in op.guard if x not in fed)
        yield from unfed(op.control_inputs)

    return ancestors([*(x.op for x in tensors if x not in fed), *unfed(targets)], before)
