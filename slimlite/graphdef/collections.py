"""A graph's collections, to a MetaGraph's and back."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

from slimlite import protos
from slimlite.errors import UnimplementedError
from slimlite.graph import Graph, GraphKeys, Operand, Operation, Tensor, get_default_graph
from slimlite.graphdef.reading.variables import copied
from slimlite.ops.stateful.variables import Assign, VariableV2
from slimlite.protos import Message
from slimlite.variables import Saver, Variable

__all__ = [
    "Finder",
    "adopt_variable",
    "as_variable",
    "finder",
    "prefix_of",
    "read_collections",
    "variable_def_of",
    "write_collections",
]

Finder = Callable[[str], Tensor | Operation]
"""Gives the tensor or the op for a name in a file."""

_VARIABLES = {
    GraphKeys.GLOBAL_STEP,
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
}
_CONTEXTS = {GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT}  # They list Switch and Enter nodes.


def prefix_of(scope: str | None) -> str:
    """What the names within a scope begin with."""
    return f"{scope.rstrip('/')}/" if scope else ""


def finder(import_scope: str | None) -> Finder:
    """Finds a file's names in the default graph, into which it was imported under this scope."""
    return lambda name: get_default_graph().as_graph_element(prefix_of(import_scope) + name)


def variable_def_of(variable: Variable, export_scope: str | None = None) -> Message:
    """A variable's `VariableDef`, or None if it is not within the scope or has no initializer."""
    prefix = prefix_of(export_scope)
    if not variable.name.startswith(prefix) or variable.initializer is None:
        return None
    name, value = variable.op.name.removeprefix(prefix), variable.initial_value
    return protos.VariableDef(
        variable_name=f"{name}:0",
        snapshot_name=f"{name}/read:0",
        initializer_name=variable.initializer.name.removeprefix(prefix),
        initial_value_name=value.name.removeprefix(prefix) if value is not None else "",
        trainable=variable.trainable,
    )


def adopt_variable(variable: Any, message: Message, scope: str | Finder | None) -> None:
    """Fill in a new `Variable` from the ops that a `VariableDef` names."""
    find = scope if callable(scope) else finder(scope)
    tensor = _variable(find, message.variable_name)
    assert isinstance(tensor.op.definition, VariableV2)
    initializer = find(message.initializer_name.partition(":")[0])
    assert isinstance(initializer, Operation)
    _fill(variable, tensor, message.trainable)
    variable.initializer = initializer
    if type(initializer.definition) is Assign:  # It is run unasked, so it can be nothing else.
        tensor.op.definition.initializer, variable.initial_value = (
            initializer,
            initializer.inputs[1],
        )


def as_variable(tensor: Tensor, trainable: bool) -> Variable:
    """A `Variable` for an imported variable's op, with no initializer."""
    _fill(variable := object.__new__(Variable), tensor, trainable)
    return variable


def _fill(variable: Any, tensor: Tensor, trainable: bool) -> None:
    variable._tensor, variable.trainable = tensor, trainable
    variable.initializer = variable.initial_value = variable.constraint = None
    variable.synchronization = variable.aggregation = None


def _variable(find: Finder, name: str) -> Tensor:
    found = find(name if ":" in name else f"{name}:0")
    if not isinstance(found, Tensor) or not copied(found).op.definition.is_variable:
        raise _FrozenError(f"{name} is listed as a variable, but its node is not one.")
    return copied(found)


class _FrozenError(ValueError):
    """A graph may have been frozen or cut after its collections were written."""


def read_collections(
    graph: Graph, collections: Mapping[str, Message], find: Finder, scope: str | None
) -> None:
    """Add a MetaGraph's collections to a graph that has its nodes."""
    variables: dict[Operand | Operation, Variable] = {}
    # Variables come first, since other collections hold them by name.
    for key in sorted(collections.keys() - _CONTEXTS, key=lambda key: (key not in _VARIABLES, key)):
        kind = collections[key].WhichOneof("kind")
        for item in getattr(collections[key], kind).value if kind else ():
            if kind == "node_list":
                item = find(item)
                item = variables.get(item, item)
            elif kind == "bytes_list" and key in _VARIABLES:
                variable = object.__new__(Variable)
                try:
                    adopt_variable(variable, protos.parse(protos.VariableDef, item), find)
                except _FrozenError:
                    continue
                item = variables.setdefault(variable.graph_element(), variable)
                item.trainable |= key == GraphKeys.TRAINABLE_VARIABLES
            elif kind == "bytes_list" and key == GraphKeys.QUEUE_RUNNERS:
                item = _queue_runner(protos.parse(protos.QueueRunnerDef, item), scope)
            elif kind == "bytes_list" and key == GraphKeys.SAVERS:
                item = Saver.from_proto(protos.parse(protos.SaverDef, item), scope)
            elif kind == "any_list":
                item = protos.copy_of(protos.Any, item)
            graph.add_to_collection(key, item)
    for key in _VARIABLES:  # Old files list some variables by name, before they describe them.
        items = graph.get_collection_ref(key) if graph.get_collection(key) else []
        items[:] = [variables.get(each, each) for each in items]


def _queue_runner(message: Message, scope: str | None) -> Any:
    runners = importlib.import_module("slimlite.data.queueing.runners")  # It is a higher part.
    return runners.QueueRunner.from_proto(message, scope)


def write_collections(
    meta_graph: Message,
    collections: Mapping[str, list[Any]],
    snapshots: Mapping[Operation, str],
    scope: str | None,
) -> None:
    """Add collections to a MetaGraph that has its nodes. One of other objects is left out."""
    names, prefix = {node.name for node in meta_graph.graph_def.node}, prefix_of(scope)
    for key, items in collections.items():
        written = protos.CollectionDef()
        try:
            for item in items:
                kind, value = _item(key, item, snapshots, scope)
                if written.WhichOneof("kind") not in (None, kind):
                    raise UnimplementedError("things of several kinds")
                if kind == "node_list":  # One within a loop may not have been written.
                    inside, value = value.startswith(prefix), value.removeprefix(prefix)
                    value = value if inside and value.partition(":")[0] in names else None
                if value is not None:
                    getattr(written, kind).value.append(value)
        except UnimplementedError as error:
            message = "The collection %r is left out of the MetaGraph, since it holds %s."
            logging.getLogger("slimlite").info(message, key, error)
        else:
            if written.WhichOneof("kind"):
                meta_graph.collection_def[key].CopyFrom(written)


def _item(
    key: str, item: Any, snapshots: Mapping[Operation, str], scope: str | None
) -> tuple[str, Any]:
    if key in (*_VARIABLES, GraphKeys.QUEUE_RUNNERS, GraphKeys.SAVERS):
        if not hasattr(item, "to_proto"):
            raise UnimplementedError(f"a {type(item).__name__}")
        message = item.to_proto(scope)
        if message is not None and isinstance(item, Variable) and item.op in snapshots:
            message.snapshot_name = f"{snapshots[item.op].removeprefix(prefix_of(scope))}:0"
        return "bytes_list", message and message.SerializeToString()
    if isinstance(item, Operand | Operation):
        return "node_list", item.name
    if isinstance(item, str | bytes):
        return "bytes_list", item.encode() if isinstance(item, str) else item
    if isinstance(item, Integral):
        return "int64_list", int(item)
    if isinstance(item, Real):
        return "float_list", float(item)
    if type(item).__name__ == "Any":
        return "any_list", protos.copy_of(protos.Any, item)
    raise UnimplementedError(f"a {type(item).__name__}")
