"""`tf.graph_util`: cutting a `GraphDef` down, and turning its variables into constants."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from slimlite import protos
from slimlite.errors import UnimplementedError, suggest
from slimlite.graph import Graph, Tensor, TensorShape, graph_of
from slimlite.graphdef.exporting import exported
from slimlite.graphdef.files import write_message
from slimlite.graphdef.importing import Imported, as_message
from slimlite.graphdef.reading.contents import Contents
from slimlite.ops.core.sources import identity
from slimlite.ops.core.tensor_protos import write_tensor
from slimlite.protos import Message
from slimlite.runtime import Session, session_for

__all__ = [
    "convert_variables_to_constants",
    "extract_sub_graph",
    "remove_training_nodes",
    "tensor_shape_from_node_def_name",
    "write_frozen",
]

# What becomes of the nodes that took a variable, once that is a constant.
_ON_CONSTANTS = {
    **{f"Ref{each}": each for each in ("Enter", "Identity", "Switch")},
    "Assign": "Identity",
    "AssignAdd": "Add",
    "AssignSub": "Sub",
}


class _NoNodeError(ValueError, AssertionError):
    """TensorFlow raises AssertionError for a name that is not in the graph."""


def _node_of(name: str) -> str:
    return name.removeprefix("^").partition(":")[0]


def _beside(node: Message) -> list[str]:
    """The nodes that TensorFlow must find, to place this one beside them."""
    listed = node.attr["_class"].list.s if "_class" in node.attr else ()
    return [each.decode().removeprefix("loc:@") for each in listed]


def _with_nodes(graph_def: Message, nodes: Iterable[Message]) -> Message:
    result = protos.GraphDef()
    result.node.extend(nodes)
    result.library.CopyFrom(graph_def.library)
    result.versions.CopyFrom(graph_def.versions)
    return result


def extract_sub_graph(graph_def: Message, dest_nodes: Sequence[str]) -> Message:
    """A new `GraphDef` of the nodes with these names, and of all that they need."""
    graph_def = as_message(protos.GraphDef, graph_def, "graph_def")
    if isinstance(dest_nodes, str):
        raise TypeError(f"The nodes' names must be a list, such as [{dest_nodes!r}].")
    nodes, kept = {node.name: node for node in graph_def.node}, set(dest_nodes)
    for name in kept - nodes.keys():
        hint = suggest(name, nodes)
        if _node_of(name) in nodes:
            hint = f" That names a tensor; its node is {_node_of(name)!r}."
        raise _NoNodeError(f"{name} is not in graph.{hint}")
    pending = list(kept)
    while pending:
        node = nodes[pending.pop()]
        needed = {*map(_node_of, node.input), *_beside(node)} - kept
        kept |= needed
        pending += (name for name in needed if name in nodes)
    return _with_nodes(graph_def, (node for name, node in nodes.items() if name in kept))


def convert_variables_to_constants(
    sess: Session,
    input_graph_def: Message,
    output_node_names: Sequence[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Message:
    """A frozen graph: what some nodes need, with each variable's present value as a constant.

    An update of such a variable that is left, as of batch norm's averages, becomes the sum or the
    difference that it would have stored. So TensorFlow can import the result.

    Args:
        sess: The Session that holds the values.
        input_graph_def: Its graph.
        output_node_names: The nodes to keep.
        variable_names_whitelist: If given, the only variables to convert.
        variable_names_blacklist: Variables to leave as they are.
    """
    frozen = extract_sub_graph(input_graph_def, output_node_names)
    if any(node.op == "VarHandleOp" for node in frozen.node):
        frozen = extract_sub_graph(_without_resources(frozen), output_node_names)
    variables = {
        node.name: node
        for node in frozen.node
        if node.op in ("Variable", "VariableV2")
        and (variable_names_whitelist is None or node.name in variable_names_whitelist)
        and node.name not in (variable_names_blacklist or ())
    }
    for node, value in zip(variables.values(), sess.peek(f"{name}:0" for name in variables)):
        node.op, node.device = "Const", ""
        node.ClearField("attr")
        write_tensor(node.attr["value"].tensor, np.asarray(value))
        node.attr["dtype"].type = node.attr["value"].tensor.dtype
    takers: dict[str, list[Message]] = {}
    for node in frozen.node:
        if node.op in _ON_CONSTANTS and node.input:
            takers.setdefault(_node_of(node.input[0]), []).append(node)
    pending = list(variables)
    while pending:
        for node in takers.pop(pending.pop(), ()):
            if node.op == "Assign":
                del node.input[0]
            node.op = _ON_CONSTANTS[node.op]
            for name in {"use_locking", "validate_shape"} & set(node.attr):
                del node.attr[name]
            pending.append(node.name)
    return frozen


def write_frozen(outputs: Mapping[str, Tensor], path: str) -> dict[str, Tensor]:
    """Write a frozen graph with the current weights, and return the outputs by their nodes' names.

    Raises:
        UnimplementedError: If it has an op that calls Python, and so could never run.
    """
    graph, nodes = graph_of(outputs.values()), {}
    with graph.as_default():
        for name, y in outputs.items():
            name = re.sub(r"^[^A-Za-z0-9]+|[^A-Za-z0-9_./-]", "_", name).strip("_/") or "output"
            y = y if y.name == f"{name}:0" else identity(y, name)
            nodes[y.op.name] = y
    graph_def = exported(graph, targets=[y.op for y in nodes.values()], savers=()).graph_def
    for node in graph_def.node:
        if node.op.startswith("PyFunc"):
            raise UnimplementedError(f"{node.name} calls Python, which a frozen graph cannot.")
    frozen = convert_variables_to_constants(session_for(graph), graph_def, list(nodes))
    write_message(path, frozen, as_text=path.lower().endswith(".pbtxt"))
    return nodes


def _without_resources(graph_def: Message) -> Message:
    """The same graph with reference variables, and with its functions inlined."""
    with Graph().as_default() as graph:
        Imported(Contents.of(graph_def), None, "")
    return exported(graph).graph_def


def remove_training_nodes(
    input_graph: Message, protected_nodes: Collection[str] | None = None
) -> Message:
    """A new `GraphDef` without `CheckNumerics` nodes, or copies that order nothing.

    As in TensorFlow, an `Identity` that is an output goes too, unless its name is protected.
    """
    graph_def = as_message(protos.GraphDef, input_graph, "input_graph")
    protected = set(protected_nodes or ())
    awaited = {name[1:] for node in graph_def.node for name in node.input if name.startswith("^")}
    removed = {
        node.name: node.input[0]
        for node in graph_def.node
        if node.name not in protected
        and node.input
        and (
            node.op == "CheckNumerics"
            or (node.op == "Identity" and len(node.input) == 1 and node.name not in awaited)
        )
    }

    def spliced(name: str) -> str:
        for _ in range(len(removed) + 1):
            if _node_of(name) not in removed:
                return name
            name = removed[_node_of(name)]
        raise ValueError(f"The graph has a cycle through {_node_of(name)!r}.")

    result = _with_nodes(graph_def, (node for node in graph_def.node if node.name not in removed))
    for node in result.node:
        node.input[:] = [spliced(x) for x in node.input if x[:1] != "^" or x[1:] not in removed]
        if not removed.keys().isdisjoint(_beside(node)):
            del node.attr["_class"]
    return result


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """The static shape of what one of a node's inputs names."""
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape
