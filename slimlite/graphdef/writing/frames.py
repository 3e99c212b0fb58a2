"""Writing nodes within branches and loops, as TensorFlow 1 marks those.

A node runs only if all its inputs are alive. `Switch` makes a value dead outside one branch, and
`Enter` brings one into a loop. A node with no such input waits for a "pivot" that is.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from slimlite import protos
from slimlite.graph import DType, Operation, Tensor, dtypes
from slimlite.graph.names import Names
from slimlite.graph.operation import Guard
from slimlite.graphdef.attributes import write_attribute
from slimlite.protos import Message

__all__ = ["Frame", "Nodes", "Value", "tensor_name"]

_KINDS = {DType: "type", bool: "bool", int: "int", str: "string"}


def tensor_name(node: str, place: int) -> str:
    """How a node's inputs name an output."""
    return f"{node}:{place}" if place else node


class Nodes:
    """A `GraphDef` that is being written, and the names that its own helpers must avoid."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.graph_def = protos.GraphDef()
        self._names = Names()
        for name in taken:
            self._names.add(name)

    def unique(self, name: str) -> str:
        """Take a name, numbered if need be."""
        name += self._names.suffix(name)
        self._names.add(name)
        return name

    def add(
        self, name: str, op_type: str, inputs: Sequence[str] = (), **attributes: Any
    ) -> Message:
        """Add a node. Each attribute is a plain value, or a pair of a kind and a value."""
        node = self.graph_def.node.add(name=name, op=op_type, input=inputs)
        for key, value in attributes.items():
            pair = value if isinstance(value, tuple) else (_KINDS[type(value)], value)
            write_attribute(node.attr[key], *pair)
        return node


class Value(NamedTuple):
    """An output of a node that has been written.

    Attributes:
        guard: The branches outside which it is dead.
        stage: Within its frame, 2 if it is dead once the loop has ended, 1 if it is alive then but
            differs from turn to turn, and otherwise 0.
        is_ref: It is a variable, and not a variable's value.
    """

    name: str
    dtype: DType
    frame: Frame
    guard: frozenset[tuple[Tensor, bool]] = frozenset()
    stage: int = 0
    is_ref: bool = False

    @property
    def control(self) -> str:
        """The input with which a node waits for it."""
        return "^" + self.name.partition(":")[0]


class Frame:
    """The graph's top level, or the inside of one loop.

    Attributes:
        values: What has been written for each tensor.
        done: What to wait for, for each op.
        updates: Whether it is in a loop that changes variables.
        pivot: What a node waits for, if none of its inputs is of the same stage.
    """

    def __init__(
        self, nodes: Nodes, parent: Frame | None = None, name: str = "", guard: Guard = ()
    ) -> None:
        self.nodes, self.parent, self.name, self.guard = nodes, parent, name, guard
        self.values: dict[Tensor, Value] = {}
        self.done: dict[Operation, Value] = {}
        self.updates = False
        self.pivot: Value | None = None
        self._written: dict[tuple[object, ...], Value] = {}

    def value(self, x: Tensor) -> Value:
        """What was written for a tensor, here or further out."""
        return self.values[x] if x in self.values or not self.parent else self.parent.value(x)

    def add(
        self,
        name: str,
        op_type: str,
        inputs: Sequence[Value] = (),
        guard: Guard = (),
        waits: Iterable[Value] = (),
        **attributes: Any,
    ) -> tuple[Message, Value]:
        """Add a node that runs in these branches, and return it with its first output.

        That output's dtype is the attribute `T`, if there is one.
        """
        inputs = [self.routed(x, guard) for x in inputs]
        earlier = [self._alive(x, guard) for x in waits]
        if not inputs:
            earlier += [self._pivot(*pair) for pair in guard if pair not in self.guard]
        if self.pivot and all(x.stage < self.pivot.stage for x in inputs):
            earlier.append(self.pivot)
        names = [*(x.name for x in inputs), *dict.fromkeys(x.control for x in earlier)]
        dtype = attributes.get("T")
        dtype = dtype if isinstance(dtype, DType) else dtypes.bool_
        stage = self.pivot.stage if self.pivot else 0
        value = Value(name, dtype, self, frozenset((*self.guard, *guard)), stage)
        return self.nodes.add(name, op_type, names, **attributes), value

    def enter(self, x: Value, name: str, is_constant: bool, waits: Iterable[Value] = ()) -> Value:
        """Bring a value of the frame around this one in: for every turn, or for the first."""
        assert self.parent is not None
        _, value = self.parent.add(
            self.nodes.unique(name),
            "RefEnter" if x.is_ref else "Enter",
            [x],
            self.guard,
            waits,
            T=x.dtype,
            frame_name=self.name,
            is_constant=is_constant,
            parallel_iterations=1,
        )
        return value._replace(frame=self, stage=0, is_ref=x.is_ref)

    def routed(self, x: Value, guard: Guard) -> Value:
        """The value as a node of this frame reads it, within these branches."""
        if x.frame is not self:
            if (x.name,) not in self._written:
                name = f"{self.name.rpartition('/')[0]}/Enter"
                self._written[(x.name,)] = self.enter(x, name, True)
            x = self._written[(x.name,)]
        for pair in guard:
            if pair not in x.guard:
                x = self._switched(x, *pair)
        return x

    def merge(self, name: str, branches: Sequence[Value], guard: Guard) -> tuple[Message, Value]:
        """Add a node that gives whichever of two values is alive."""
        dtype, stage = branches[0].dtype, self.pivot.stage if self.pivot else 0
        inputs = [
            self.add(self.nodes.unique(f"{name}/Identity"), "Identity", [x], T=dtype)[1]
            if x.stage < stage
            else x
            for x in branches
        ]
        node = self.nodes.add(name, "Merge", [x.name for x in inputs], T=dtype, N=2)
        return node, Value(name, dtype, self, frozenset((*self.guard, *guard)), stage)

    def _switched(self, x: Value, predicate: Tensor, taken: bool) -> Value:
        key = x.name, predicate
        if key not in self._written:
            condition = self.routed(self.value(predicate), ())
            if predicate.sizes != ():
                condition = self._scalar(condition)
            name = self.nodes.unique(f"{x.control[1:]}/Switch")
            op_type = "RefSwitch" if x.is_ref else "Switch"
            self.nodes.add(name, op_type, [x.name, condition.name], T=x.dtype)
            stage = max(x.stage, condition.stage)
            self._written[key] = x._replace(name=name, guard=x.guard | condition.guard, stage=stage)
        found = self._written[key]
        guard = found.guard | {(predicate, taken)}
        return found._replace(name=tensor_name(found.name, int(taken)), guard=guard)

    def _scalar(self, x: Value) -> Value:
        key = x.name, "Squeeze"
        if key not in self._written:
            name = self.nodes.unique(f"{x.control[1:]}/Squeeze")
            self.nodes.add(name, "Squeeze", [x.name], T=x.dtype)
            self._written[key] = x._replace(name=name)
        return self._written[key]

    def _pivot(self, predicate: Tensor, taken: bool) -> Value:
        key = predicate, taken
        if key not in self._written:
            x = self._switched(self.routed(self.value(predicate), ()), predicate, taken)
            name = self.nodes.unique(f"{x.control[1:]}_{'t' if taken else 'f'}")
            self.nodes.add(name, "Identity", [x.name], T=x.dtype)
            self._written[key] = x._replace(name=name)
        return self._written[key]

    def _alive(self, x: Value, guard: Guard) -> Value:
        """What to wait for, for a node that must run even if the one before is in a dead branch."""
        extra = x.guard.difference(guard, self.guard)
        for predicate, taken in sorted(extra, key=lambda pair: -pair[0].op.id):
            name, pivot = self.nodes.unique(f"{x.control[1:]}/ran"), self._pivot(predicate, taken)
            ran = self.nodes.unique(f"{name}/Identity")
            self.nodes.add(ran, "Identity", [pivot.name, x.control], T=pivot.dtype)
            branches = [pivot._replace(name=ran), self._pivot(predicate, not taken)]
            x = self.merge(name, branches, guard)[1]
        return x
