"""Writing each op of a graph as a node, or as a few."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from slimlite.errors import UnimplementedError
from slimlite.graph import Graph, Operation, Tensor, ancestors, dtypes
from slimlite.graph.operation import Gate, Guard
from slimlite.graph.schema import REQUIRED
from slimlite.graphdef.attributes import write_attribute
from slimlite.graphdef.ops.unknown import Unknown
from slimlite.graphdef.writing import loops
from slimlite.graphdef.writing.frames import Frame, Nodes, Value, tensor_name
from slimlite.graphdef.writing.lowering import lowering_of
from slimlite.ops.core.sources import Identity, twin_of
from slimlite.ops.flow.branching import Merge
from slimlite.ops.flow.while_loop import While
from slimlite.ops.neural.normalization import FusedBatchNormGradV3, FusedBatchNormV3
from slimlite.ops.stateful.variables import ReadVariableOp, VariableV2
from slimlite.protos import Message

__all__ = ["Place", "Writer", "attributes_of"]


class Place(NamedTuple):
    """Where some ops are written: in a frame, and perhaps on behalf of one that they stand for."""

    frame: Frame
    prefix: str = ""
    guard: Guard = ()
    waits: Sequence[Value] = ()


def attributes_of(op: Operation) -> dict[str, tuple[str, Any]]:
    """The kind and value of each attribute in an op's schema."""
    schema = op.definition.schema
    found = {} if schema is None else op.attributes()
    return {
        name: (schema.attributes[name].kind, value)
        for name, value in found.items()
        if schema and value is not REQUIRED
    }


class Writer:
    """Writes the ops of one graph, each after those that it needs.

    Args:
        nodes: Where to write.
        add_shapes: Whether to record each output's static shape.
        drawing: The result is only for looking at, so any op may be written under its type's name.

    Attributes:
        gates: For some ops, what else to wait for. It is called when the op is written.
        snapshots: For each variable, the name of the node that gives its value.
    """

    def __init__(self, nodes: Nodes, add_shapes: bool, drawing: bool) -> None:
        self.nodes, self._add_shapes, self._drawing = nodes, add_shapes, drawing
        self.gates: dict[Operation, Callable[[Frame], Value]] = {}
        self.snapshots: dict[Operation, str] = {}
        self._variables: dict[Tensor, Value] = {}
        self._written: set[Operation] = set()

    def write(self, ops: Iterable[Operation], place: Place) -> None:
        """Write those of these ops that the frame does not have yet."""
        for op in ops:
            if op not in place.frame.done:
                name = place.prefix + op.name
                is_own = not (place.prefix or op in self._written or type(op.definition) is Gate)
                self._written.add(op)
                self._write(op, name if is_own else self.nodes.unique(name), place)

    def _write(self, op: Operation, name: str, place: Place) -> None:
        frame, definition = place.frame, op.definition
        guard = tuple(dict.fromkeys((*place.guard, *op.guard)))
        waits = [*place.waits, *(frame.done[x] for x in _own_waits(op) if x in frame.done)]
        if op in self.gates:
            waits.append(self.gates[op](frame))
        inputs = [self._input(op, x, at, frame) for at, x in enumerate(op.inputs)]
        if type(definition) is While:
            loops.write_loop(self, op, name, inputs, Place(frame, place.prefix, guard, waits))
            return
        if type(definition) is Merge:
            node, value = self._merge(op, name, inputs, Place(frame, "", guard, waits))
        else:
            op_type, attributes = definition.type, attributes_of(op)
            lowered = self._lowered(op, name, inputs, Place(frame, f"{name}/", guard, waits))
            if lowered is not None or type(definition) is ReadVariableOp:
                inputs = inputs if lowered is None else lowered
                op_type, attributes = _passing_on(inputs)
            elif definition.schema is None and not isinstance(definition, Gate | Unknown):
                op_type, attributes = self._stand_in(op)
            elif definition.schema and any(x.dtype.is_integer for x in inputs):
                inputs = self._of_one_width(op, name, inputs, Place(frame, "", guard))
            node, value = frame.add(name, op_type, inputs, guard, waits)
            for key, (kind, item) in attributes.items():
                write_attribute(node.attr[key], kind, item)
        if isinstance(definition, Unknown):
            _restore_attributes(node, definition.source)
        elif self._add_shapes and op.outputs:
            shapes = [None if y.dtype is dtypes.resource else y.sizes for y in op.outputs]
            if isinstance(definition, FusedBatchNormV3 | FusedBatchNormGradV3):
                shapes[3:] = [None] * len(shapes[3:])  # These differ by mode and device there.
            shapes += [()] * (type(definition) is Merge)
            write_attribute(node.attr["_output_shapes"], "list(shape)", shapes)
        frame.done[op] = value
        for y in op.outputs:
            frame.values[y] = value._replace(name=tensor_name(name, y.value_index), dtype=y.dtype)
        if definition.is_variable:
            self._snapshot(op, frame)

    def _input(self, op: Operation, x: Tensor, place: int, frame: Frame) -> Value:
        """A variable itself for an op that must see its latest value, and otherwise a value."""
        if x not in self._variables:
            return frame.value(x)
        definition = op.definition
        if type(definition) is ReadVariableOp:  # A reference in a branch or loop cannot be frozen.
            is_ref = bool(op.waits_for) or frame.updates
        else:
            is_ref = (
                isinstance(definition, Unknown) or definition.roles(len(op.inputs))[place] == "V"
            )
        return self._variables[x] if is_ref else frame.value(x)

    def _of_one_width(
        self, op: Operation, name: str, inputs: list[Value], place: Place
    ) -> list[Value]:
        """Ops here take indices and sizes of any width, and TensorFlow's only as declared."""
        assert op.definition.schema is not None
        attributes, found = op.attributes(), []
        wanted = (x for each in op.definition.schema.inputs for x in each.dtypes(attributes))
        for x, dtype in zip(inputs, wanted, strict=True):
            if x.dtype is not dtype and x.dtype.is_integer and dtype.is_integer:
                own, types = self.nodes.unique(f"{name}/Cast"), {"SrcT": x.dtype, "DstT": dtype}
                x = place.frame.add(own, "Cast", [x], place.guard, (), **types)[1]._replace(
                    dtype=dtype
                )
            found.append(x)
        return found

    def _snapshot(self, op: Operation, frame: Frame) -> None:
        (variable,), name = op.outputs, f"{op.name}/read"
        own = frame.values[variable]
        self._variables[variable] = own._replace(is_ref=True)
        read = op.graph.get_operation_by_name(name) if op.graph.has_op(name) else None
        if read and type(read.definition) is Identity and set(read.dependencies()) == {op}:
            self._written.add(read)  # The graph came from a file, and has the node already.
        else:
            read, name = None, self.nodes.unique(f"{own.name}/read")
        _, frame.values[variable] = frame.add(name, "Identity", [own], T=own.dtype)
        self.snapshots[op] = name
        if read:
            frame.done[read] = frame.values[read.outputs[0]] = frame.values[variable]

    def _merge(
        self, op: Operation, name: str, inputs: list[Value], place: Place
    ) -> tuple[Message, Value]:
        branches = []
        for x, taken in ((inputs[2], False), (inputs[1], True)):
            guard = (*place.guard, (op.inputs[0], taken))
            x = place.frame.routed(x, guard)
            if place.waits:  # A Merge takes no notice of what it waits for.
                own = self.nodes.unique(f"{name}/Identity")
                _, x = place.frame.add(own, "Identity", [x], guard, place.waits, T=x.dtype)
            branches.append(x)
        return place.frame.merge(name, branches, place.guard)

    def _lowered(
        self, op: Operation, name: str, inputs: list[Value], place: Place
    ) -> list[Value] | None:
        """Write the ops that stand for one, if any do, and return their results."""
        lower = None if type(op.definition) is ReadVariableOp else lowering_of(op)
        if lower is None:
            return None
        with Graph().as_default():  # The graph that is being written stays as it is.
            twins = [
                VariableV2(x.dtype, x.sizes)() if value.is_ref else twin_of(x)
                for x, value in zip(op.inputs, inputs)
            ]
            try:
                results = lower(*twins)
            except (UnimplementedError, ValueError) as error:
                if self._drawing or op.definition.schema is None:
                    return None
                raise UnimplementedError(f"{op.name}, built at {op.site}: {error}") from None
        if results is None:
            return None
        for twin, x, value in zip(twins, op.inputs, inputs):
            place.frame.values[twin] = place.frame.value(x)
            if value.is_ref:
                self._variables[twin] = value
        given = {x.op for x in twins}
        self.write((x for x in ancestors(y.op for y in results) if x not in given), place)
        return [place.frame.value(y) for y in results]

    def _stand_in(self, op: Operation) -> tuple[str, dict[str, tuple[str, Any]]]:
        """An op that no file can hold is written as a Python function is: to import, not to run."""
        if self._drawing:
            return op.type, {}
        if not type(op.definition).__module__.startswith("slimlite."):
            raise UnimplementedError(
                f"{op.name}, built at {op.site}, is a {op.type}, which TensorFlow lacks. To write "
                f"it to a file, give {op.type} a lowered method that builds it from other ops."
            )
        return "PyFunc", {
            "token": ("string", f"slimlite.{op.type}"),
            "Tin": ("list(type)", [x.dtype for x in op.inputs]),
            "Tout": ("list(type)", [y.dtype for y in op.outputs]),
        }


def _passing_on(values: Sequence[Value]) -> tuple[str, dict[str, tuple[str, Any]]]:
    if len(values) == 1:
        return "Identity", {"T": ("type", values[0].dtype)}
    return (
        ("IdentityN", {"T": ("list(type)", [x.dtype for x in values])}) if values else ("NoOp", {})
    )


def _restore_attributes(node: Message, source: bytes) -> None:
    for key, value in type(node).FromString(source).attr.items():
        if key != "_class":  # It names nodes, which may have been renamed.
            node.attr[key].CopyFrom(value)


def _own_waits(op: Operation) -> list[Operation]:
    """What no input has waited for already. TensorFlow fuses no node that has a control input."""
    if type(op.definition) is Merge:  # Only one of its inputs need have run.
        return list(op.waits_for)
    implied = {earlier for x in op.inputs for earlier in x.op.waits_for} if op.waits_for else ()
    return [each for each in op.waits_for if each not in implied]
