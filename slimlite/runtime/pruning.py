"""From fetches and feeds to a program: the ops that must run, with slots in place of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.errors import PermissionDeniedError
from slimlite.graph import DType, Operation, Tensor, ancestors, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.graph.subgraph import HigherOrder, Subgraph, check_escapes
from slimlite.ops.base import Const
from slimlite.ops.stateful.resources import RunContext
from slimlite.ops.stateful.variables import (
    Assign,
    IsVariableInitialized,
    ReadVariableOp,
    Updating,
    initializer_of,
)
from slimlite.runtime.nodes import Node, Values
from slimlite.runtime.program import Body, Program, Runner
from slimlite.runtime.store import Cell, Store

__all__ = ["on_pruned", "prune"]

Compile = Callable[[Subgraph, Sequence[Tensor]], Runner]

on_pruned: list[Callable[[Sequence[Operation]], None]] = []
"""Functions told of the ops that a new program will run, before it first runs."""


def prune(
    fetches: Sequence[Tensor | Operation],
    feeds: Sequence[Tensor],
    flags: Mapping[Tensor, bool],
    store: Store,
    compile_body: Compile,
    body: Subgraph | None = None,
) -> Program:
    """The program for some fetches, in runs where the feeds among `flags` have those values."""
    tensors = [each for each in fetches if isinstance(each, Tensor)]
    targets = [each for each in fetches if isinstance(each, Operation)]
    ops = _needed(tensors, targets, set(feeds), body)
    check_escapes(ops)
    for op in ops:
        if op.definition.needs_fetching and op not in targets:
            raise PermissionDeniedError(
                f"{op.name} ({op.type}) came from a graph file and would write a file, though no "
                "fetch names it. If that is wanted, add it to the fetches.",
                op=op,
            )
    for listener in on_pruned:
        listener(ops)
    used = {*tensors, *(x for op in ops for x in (*op.inputs, *dict(op.guard)))}
    required = {*targets, *(earlier for op in ops for earlier in op.waits_for)}
    table = _Table(store, compile_body, set(feeds), used)
    fed = [
        table.slots.setdefault(x, table.new(x, np.array(flags[x]) if x in flags else None))
        for x in feeds
    ]
    for op in ops:
        if not op.definition.is_variable:
            table.add(op, op in required)
    fetched = [
        table.cell(x, None) if x.op.definition.is_variable and x not in feeds else table.slots[x]
        for x in tensors
    ]
    return Program(
        table.nodes,
        table.constants,
        table.sizes,
        table.dtypes,
        fed,
        fetched,
        [each.name for each in tensors],
        table.variables,
        table.read - table.initialized,
        table.written,
        table.initialized,
        store,
    )


class _Table:
    """The parts of a program, as they are gathered."""

    def __init__(
        self, store: Store, compile_body: Compile, fed: set[Tensor], used: set[Tensor]
    ) -> None:
        self._store, self._compile_body, self._fed, self._used = store, compile_body, fed, used
        self.slots: dict[Tensor, int] = {}
        self.nodes: list[Node] = []
        self.constants: Values = [None]
        self.sizes: list[Sizes] = [()]
        self.dtypes: list[DType] = [dtypes.resource]
        self.variables: dict[int, Cell] = {}
        self.read: set[Cell] = set()
        self.written: set[Cell] = set()
        self.initialized: set[Cell] = set()

    def new(self, tensor: Tensor, value: Array | Cell | None = None) -> int:
        """A new slot."""
        self.constants.append(value)
        self.sizes.append(tensor.sizes)
        self.dtypes.append(tensor.dtype)
        return len(self.constants) - 1

    def cell(self, variable: Tensor, user: Operation | None) -> int:
        """A slot that holds a variable's cell, for an op that takes it or else for a fetch."""
        cell, definition = self._store.cell(variable.op), user and user.definition
        if isinstance(definition, Updating):
            self.written.add(cell)
        if user is not None and user is initializer_of(variable.op):
            self.initialized.add(cell)
        if not isinstance(definition, Assign | IsVariableInitialized):
            self.read.add(cell)
        return self.new(variable, cell)

    def _value(self, tensor: Tensor) -> int:
        if tensor not in self.slots:  # Only variables are first met as inputs.
            slot = self.slots[tensor] = self.new(tensor)
            self.variables[slot] = self._store.cell(tensor.op)
            self.read.add(self.variables[slot])
        return self.slots[tensor]

    def add(self, op: Operation, required: bool) -> None:
        """Add an op's node."""
        definition, outputs = op.definition, op.outputs
        if type(definition) is Const:
            self.slots[outputs[0]] = self.new(outputs[0], definition.value)
            return
        if type(definition) is ReadVariableOp and op.inputs[0] in self._fed:
            self.slots.setdefault(outputs[0], self.slots[op.inputs[0]])
            return
        read, kernel = op.inputs, definition.compute
        if isinstance(definition, HigherOrder):
            own = definition.own_inputs(op)
            definition = definition.for_outputs([y in self._used for y in outputs])
            captures = definition.captures()
            passed = [x for x in captures if x in self._fed or not x.op.definition.is_variable]
            runners = [self._compile_body(body, passed) for body in definition.bodies]
            for runner in runners:
                self.read |= runner.program.read
                self.written |= runner.program.written
            read = (*own, *passed)
            kernel = functools.partial(_with_bodies, definition.compute, runners, len(own))
        inputs = [
            self.cell(x, op) if role == "V" else self._value(x)
            for x, role in zip(read, definition.roles(len(read)))
        ]
        guard = tuple((self._value(x), taken) for x, taken in op.guard)
        results = [self.new(y) for y in outputs]
        for y, slot in zip(outputs, results):
            self.slots.setdefault(y, slot)  # A fed output keeps the feed's slot.
        generator = self._store.generator(op, definition.seeds) if definition.random else None
        types = [y.dtype.numpy for y in outputs]
        self.nodes.append(
            Node(
                definition,
                kernel,
                op.name,
                op.site,
                op.call,
                inputs,
                results,
                types,
                guard,
                required,
                generator,
            )
        )


def _with_bodies(
    kernel: Callable[..., object], runners: list[Runner], own: int, run: RunContext, *inputs: Array
) -> object:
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
        yield from unfed(op.waits_for)

    return ancestors([*(x.op for x in tensors if x not in fed), *unfed(targets)], before)
