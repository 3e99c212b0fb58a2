"""Nodes that make, read and change variables, of both of TensorFlow's kinds.

A file passes a variable on, as a reference or a handle, through nodes that all become copies here.
So the variable that an edge stands for is found by going back through those.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slimlite.graph import Operation, Tensor, name_scope
from slimlite.graph.schema import Schema
from slimlite.graphdef.reading import plain
from slimlite.graphdef.reading.job import MAPPED, RESHAPED
from slimlite.graphdef.reading.nodes import Node
from slimlite.ops.base import Const, constant
from slimlite.ops.core.raw import build_op
from slimlite.ops.core.sources import Identity, IdentityN, identity
from slimlite.ops.stateful.variables import Assign, ReadVariableOp, Updating, VariableV2

if TYPE_CHECKING:
    from slimlite.graphdef.reading.builder import Builder

__all__ = ["RULES", "copied", "reread", "update", "updating"]

# What the updates that freezing leaves behind give, now that there is nothing to change.
_ON_CONSTANTS = {"AssignAdd": "Add", "AssignSub": "Sub", "Assign": "Identity"}
_ON_VARIABLES = {
    "AssignAddVariableOp": "AssignAdd",
    "AssignSubVariableOp": "AssignSub",
    "AssignVariableOp": "Assign",
    "VarIsInitializedOp": "IsVariableInitialized",
}


def copied(x: Tensor) -> Tensor:
    """The tensor that this one is a copy of, through any number of copies."""
    while type(x.op.definition) in (Identity, IdentityN):
        x = x.op.inputs[x.value_index]
    return x


def _source(x: Tensor) -> tuple[Tensor, list[Operation]]:
    """The variable that an edge stands for, and the ops that come before it along the edge."""
    earlier: list[Operation] = []
    while True:
        if isinstance(x.op.definition, Updating):
            earlier.append(x.op)
        elif type(x.op.definition) in (Identity, IdentityN):
            earlier += x.op.waits_for
        else:
            return x, earlier
        x = x.op.inputs[x.value_index]


def reread(builder: Builder, node: Node, inputs: list[Tensor], name: str) -> list[Tensor]:
    """A node's inputs, with a new reading of each variable that is updated before it runs.

    In TensorFlow, a reference variable's value changes under those that have yet to use it.
    """
    job, found = builder.job, list(inputs)
    before = [*(x.op for x in inputs), *builder.awaited([node])]
    past = -1 if builder.rereads else job.follow(before)
    for place, x in enumerate(inputs if past & ~(MAPPED | RESHAPED) else ()):
        variable = copied(x)
        if variable.op.definition.is_variable and variable not in job.handles:
            if past & job.bit_of(variable):
                earlier = [op for op in before if job.follow([op]) & job.bit_of(variable)]
                with name_scope(name), builder.after(earlier, x.op.guard):
                    found[place] = ReadVariableOp()(variable)
    return found


def updating(
    builder: Builder, schema: Schema, inputs: list[Tensor], attributes: dict[str, Any], name: str
) -> Operation:
    """Build an op that takes variables."""
    if schema.type in _ON_CONSTANTS and type(copied(inputs[0]).op.definition) is Const:
        return build_op(_ON_CONSTANTS[schema.type], inputs[schema.type == "Assign" :], {}, name)
    guard = tuple(pair for x in inputs for pair in x.op.guard)
    found = [_source(x) if each.ref else (x, []) for each, x in zip(schema.inputs, inputs)]
    with builder.after([op for _, earlier in found for op in earlier], guard):
        op = build_op(schema.type, [x for x, _ in found], attributes, name)
    for x, role in zip(op.inputs, op.definition.roles(len(op.inputs))):
        if role == "V" and isinstance(op.definition, Updating):
            builder.job.note(op, builder.job.bit_of(x))
    variable = op.inputs[0].op
    if type(op.definition) is Assign and op.name == f"{variable.name}/Assign":
        assert isinstance(variable.definition, VariableV2)
        variable.definition.initializer = op
    return op


def _handle(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    attributes, handles = builder.attributes(node), builder.job.handles
    shared = attributes.get("shared_name")
    key = f"{attributes.get('container', '')}/{shared}"
    if shared and key in handles and not builder.rehearsing:
        return identity(handles[key], builder.name(node)).op
    variable = VariableV2(attributes["dtype"], attributes["shape"])(name=builder.name(node))
    handles[variable] = variable
    if not builder.rehearsing:
        handles[key] = variable
    return variable.op


def _value(builder: Builder, handle: Tensor, name: str | None = None) -> Tensor:
    variable, earlier = _source(handle)
    if not variable.op.definition.is_variable:  # It has been frozen.
        return identity(handle, name)
    with builder.after(earlier, handle.op.guard):
        return ReadVariableOp()(variable, name=name)


def _read(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    (handle,) = inputs
    return _value(builder, handle, builder.name(node)).op


def _of_value(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    name, attributes = builder.name(node), builder.attributes(node)
    op_type = {"ResourceGather": "GatherV2", "ResourceGatherNd": "GatherNd"}.get(node.type, "Shape")
    with name_scope(name):
        inputs = [_value(builder, inputs[0]), *inputs[1:]]
        if op_type == "GatherV2":
            inputs.append(constant(attributes.get("batch_dims", 0), name="axis"))
    kept = {key: value for key, value in attributes.items() if key in ("batch_dims", "out_type")}
    return build_op(op_type, inputs, kept, name)


def update(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    """Build a node on resource variables as its twin for references."""
    op_type = _ON_VARIABLES.get(node.type) or node.type.removeprefix("Resource")
    attributes = builder.attributes(node)
    attributes.pop("dtype", None)
    if op_type == "Assign":
        attributes.setdefault("validate_shape", False)
    return plain.add_as(builder, node, op_type, inputs, attributes)


RULES = {
    **dict.fromkeys(_ON_VARIABLES, update),
    **dict.fromkeys(["ResourceGather", "ResourceGatherNd", "VariableShape"], _of_value),
    "ReadVariableOp": _read,
    "VarHandleOp": _handle,
}
