"""Telling the outputs of a node that cannot be built, from its attributes and its readers."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from slimlite.errors import OpError
from slimlite.graph import DType, Operation, Tensor, dtypes
from slimlite.graph.schema import Schema
from slimlite.graph.sizes import Sizes
from slimlite.graphdef.attributes import FunctionName
from slimlite.graphdef.ops.unknown import Unknown, functions_kept
from slimlite.graphdef.reading.nodes import Node
from slimlite.ops.core.raw import schema_of

if TYPE_CHECKING:
    from slimlite.graphdef.reading.builder import Builder

__all__ = ["stand_in"]

_MOST_OUTPUTS = 4096
_MISFITS = (LookupError, TypeError, ValueError)


def stand_in(
    builder: Builder, node: Node, inputs: list[Tensor], error: type[OpError], reason: str
) -> Operation:
    """Build an op that has the node's name and outputs, and raises `error` if it must run."""
    attributes, graph = builder.attributes(node), builder.graph
    if any(isinstance(each, FunctionName) for each in attributes.values()):
        graph.attached(functions_kept).update(builder.job.contents.sources)
    definition = Unknown(node.type, _outputs(builder, node, attributes), node.source, error, reason)
    name = builder.name(node)
    if graph.has_op(name[:-1]):
        name = f"{graph.unique_name(name + node.type)}/"  # An op was added before it was refused.
    return definition.build(*inputs, name=name)


def _outputs(builder: Builder, node: Node, attributes: dict[str, Any]) -> list[tuple[DType, Sizes]]:
    types: dict[int, DType] = {}
    schema, count = schema_of(node.type), max(len(node.shapes), 1)
    listed = _first(attributes, "Tout", "component_types", "output_types", "dtypes")
    if schema is not None:
        with contextlib.suppress(*_MISFITS):
            values = _with_defaults(schema, attributes)
            types = dict(enumerate(x for each in schema.outputs for x in each.dtypes(values)))
            count = len(types)
    elif any(word in node.type for word in ("Call", "Dequeue", "Func", "GetNext", "If")):
        types = dict(enumerate(listed)) if isinstance(listed, tuple) else {}
        count = max(count, len(types))
    for reader, place in builder.listing.readers[node.name]:
        index = min(reader.inputs[place].place, _MOST_OUTPUTS)
        count = max(count, index + 1)
        if not isinstance(types.get(index), DType) and (wanted := _wanted(builder, reader, place)):
            types[index] = wanted
    usual = _first(attributes, "dtype", "T")
    usual = usual if isinstance(usual, DType) else dtypes.float32
    shapes = _first(attributes, "output_shapes")
    if not ("GetNext" in node.type and isinstance(shapes, tuple) and len(shapes) == count):
        shapes = [None] * count
    found = ((types.get(index), shapes[index]) for index in range(count))
    return [
        (x if isinstance(x, DType) else usual, sizes if isinstance(sizes, tuple) else None)
        for x, sizes in found
    ]


def _first(attributes: Mapping[str, Any], *names: str) -> Any:
    return next((attributes[name] for name in names if name in attributes), None)


def _with_defaults(schema: Schema, attributes: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: each.default for name, each in schema.attributes.items()} | dict(attributes)
    for each in (*schema.inputs, *schema.outputs):
        if each.length and values[each.length] > _MOST_OUTPUTS:
            raise ValueError(f"{each.length} is too large.")
    return values


def _wanted(builder: Builder, reader: Node, place: int) -> DType | None:
    """The dtype that a node takes as one of its inputs, if it says."""
    attributes, schema, found = builder.attributes(reader), schema_of(reader.type), None
    with contextlib.suppress(*_MISFITS):
        if schema is not None:
            values = _with_defaults(schema, attributes)
            found = [x for each in schema.inputs for x in each.dtypes(values)][place]
        elif reader.type == "Switch" and place:
            found = dtypes.bool_
        elif reader.type.endswith("PartitionedCall"):
            found = attributes["Tin"][place]
        elif reader.type in ("Enter", "Merge", "NextIteration", "Switch"):
            found = attributes["T"]
    return found if isinstance(found, DType) else None
