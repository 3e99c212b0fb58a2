"""Nodes that become the op of their type."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from slimlite.errors import NotFoundError, UnimplementedError
from slimlite.graph import Operation, Tensor, dtypes, name_scope
from slimlite.graph.schema import Schema
from slimlite.graphdef.reading import variables
from slimlite.graphdef.reading.nodes import Node
from slimlite.ops.arithmetic.elementwise import maximum
from slimlite.ops.arrays import padding, reshaping
from slimlite.ops.base import Const
from slimlite.ops.core.raw import build_op, schema_of
from slimlite.ops.core.tensor_protos import Filled
from slimlite.ops.flow.dependencies import no_op
from slimlite.ops.flow.lists import AddLists, TensorListLength, TensorListResize
from slimlite.ops.stateful.files import WriteFile

if TYPE_CHECKING:
    from slimlite.graphdef.reading.builder import Builder

__all__ = ["RULES", "add", "add_as"]

_MOST_FILLED = 4096  # A larger constant that lists few values is filled only if a run needs it.
_ANY: Any = object()
# Attributes from after TensorFlow 1.15, and the values at which they change nothing.
_LATER = {
    "bad_indices_policy": "",
    "explicit_paddings": (),
    "exponential_avg_factor": 1.0,
    "grad_a": _ANY,
    "grad_b": _ANY,
    "grad_x": _ANY,
    "grad_y": _ANY,
}


def add(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    """Build a node from the schema of its type."""
    return add_as(builder, node, node.type, inputs, builder.attributes(node))


def add_as(
    builder: Builder, node: Node, op_type: str, inputs: list[Tensor], attributes: dict[str, Any]
) -> Operation:
    """Build a node as an op of this type, with these attributes."""
    schema = schema_of(op_type)
    if schema is None:
        raise NotFoundError(f"slimlite has no op of the type {node.type!r}.")
    name, attributes = builder.name(node), _known(schema, attributes)
    if any(each.ref for each in schema.inputs):
        op = variables.updating(builder, schema, inputs, attributes, name)
    else:
        op = build_op(op_type, variables.reread(builder, node, inputs, name), attributes, name)
    if type(op.definition) is WriteFile:
        op.definition.needs_fetching = True
    return op


def _known(schema: Schema, attributes: dict[str, Any]) -> dict[str, Any]:
    later = attributes.keys() - schema.attributes.keys()
    for name in later:
        is_unused = name == "exponential_avg_factor" and attributes.get("is_training") is False
        if not (is_unused or _LATER.get(name) is _ANY or _LATER.get(name) == attributes[name]):
            raise UnimplementedError(f"{schema.type} does not support {name}={attributes[name]!r}.")
    return {name: value for name, value in attributes.items() if name not in later}


def _constant(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    value, name = builder.attributes(node)["value"], builder.name(node)
    if not isinstance(value, Filled):
        return Const(value).build(name=name)
    size = math.prod(value.shape)
    if size <= _MOST_FILLED:
        return Const(value.array()).build(name=name)
    with name_scope(name):
        amounts, last = [[0, size - value.first.size]], value.first[-1]
        values = padding.pad(Const(value.first)(), amounts, constant_values=last)
        return reshaping.reshape(values, value.shape, name=name).op


def _trigger(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    return no_op(builder.name(node))


def _exit(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    return add_as(builder, node, "Identity", inputs, {})


def _sum(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    if inputs[0].dtype is dtypes.variant:
        return AddLists().build(*inputs, name=builder.name(node))
    return add(builder, node, inputs)


def _set_item(builder: Builder, node: Node, inputs: list[Tensor]) -> Operation:
    (items, index, item), attributes = inputs, builder.attributes(node)
    if attributes.pop("resize_if_index_out_of_bounds", False):
        items = TensorListResize()(items, maximum(TensorListLength()(items), index + 1))
    return add_as(builder, node, node.type, [items, index, item], attributes)


RULES = {
    "TensorListSetItem": _set_item,
    "AddN": _sum,
    "Exit": _exit,
    "Const": _constant,
    "ControlTrigger": _trigger,
    "HostConst": _constant,
}
