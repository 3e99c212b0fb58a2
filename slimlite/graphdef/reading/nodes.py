"""A GraphDef as plain Python values, checked and put in order before anything is built."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from slimlite.errors import UnimplementedError, suggest
from slimlite.graph import Operation, Tensor
from slimlite.graphdef.attributes import read_attribute
from slimlite.protos import Message

__all__ = ["Built", "Edge", "Listing", "Node", "edge_of", "read_node"]

_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*(?<!/)")
_FIRST_WITH_SCALAR_SHAPES = 22  # Before this version, an empty shape was an unknown one.
_ALIASES = {
    **{f"Ref{each}": each for each in ("Enter", "Exit", "Merge", "NextIteration", "Switch")},
    "Variable": "VariableV2",
}


class Edge(NamedTuple):
    """One output of a node. In a function, `index` counts within the output named `argument`."""

    node: str
    place: int = 0
    argument: str = ""

    def __str__(self) -> str:
        return f"{self.node}:{self.place}"


def edge_of(name: str) -> Edge:
    """The output that "conv", "conv:1" or, in a function, "conv:output:1" names."""
    node, *rest = name.split(":")
    place = rest.pop() if rest and rest[-1].isdecimal() and len(rest[-1]) < 10 else "0"
    if len(rest) > 1:
        raise ValueError(f"{name!r} is not the name of a tensor")
    return Edge(node, int(place), *rest)


@dataclass(eq=False)
class Node:
    """A `NodeDef`. It refers to no message, since any part of one keeps all the weights alive.

    Attributes:
        controls: The nodes that must run first.
        shapes: The shapes that the writer knew of its outputs.
        source: The encoded message, unless it is a constant's.
        problem: Why its attributes could not be read, if they could not.
    """

    name: str
    type: str
    inputs: list[Edge] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    shapes: Sequence[Any] = ()
    source: bytes = b""
    problem: str = ""

    def needs(self) -> list[str]:
        """The names of the nodes that it reads or waits for."""
        return [*(edge.node for edge in self.inputs), *self.controls]


class Built(NamedTuple):
    """What a node has become.

    Attributes:
        outputs: A tensor for each of its outputs.
        op: The op that has its name, if one has.
        awaited: What a node that waits for it must wait for, if anything.
    """

    outputs: Sequence[Tensor]
    op: Operation | None = None
    awaited: Operation | None = None


def read_node(message: Message, producer: int) -> Node:
    """A node of a file that this version of TensorFlow's format wrote."""
    node = Node(message.name, _ALIASES.get(message.op, message.op))
    try:
        for name in message.input:
            if name.startswith("^"):
                node.controls.append(name[1:])
            else:
                node.inputs.append(edge_of(name))
        for name, value in message.attr.items():
            try:
                if name == "_output_shapes":
                    shapes = value.list.shape and read_attribute(value)
                    node.shapes = shapes if isinstance(shapes, tuple) else ()
                elif not name.startswith("_"):
                    node.attributes[name] = read_attribute(value)
            except UnimplementedError as error:
                node.problem = str(error)
    except ValueError as error:
        raise ValueError(f"Node {node.name!r} ({node.type}): {str(error).rstrip('.')}.") from None
    is_old = node.type == "Placeholder" and producer < _FIRST_WITH_SCALAR_SHAPES
    if (is_old or message.op == "Variable") and _is_empty(node.attributes.get("shape")):
        node.attributes["shape"] = None
    if node.type != "Const" or node.problem:
        node.source = message.SerializeToString()
    return node


def _is_empty(shape: object) -> bool:
    return isinstance(shape, tuple) and not shape


class Listing:
    """The nodes of a graph or of a function, by name, in the order of the file.

    Args:
        nodes: The nodes.
        arguments: For a function, the names of its parameters.

    Raises:
        ValueError: If a name is invalid or is used twice, or a node needs one that is not there.
    """

    def __init__(self, nodes: Iterable[Node], arguments: Sequence[str] | None = None) -> None:
        self.nodes: dict[str, Node] = {}
        given = set(arguments or ())
        for node in nodes:
            if not (node.type and (_NAME.fullmatch(node.name) or arguments is not None)):
                raise ValueError(f"{node.name!r} of the type {node.type!r} is not a valid node.")
            if self.nodes.setdefault(node.name, node) is not node:
                raise ValueError(f"There are two nodes named {node.name!r}.")
        for node in self.nodes.values():
            for name in node.needs():
                if name not in self.nodes and name not in given:
                    raise ValueError(
                        f"Node {node.name!r} ({node.type}) needs the input {name!r}, which is not "
                        f"in the graph.{suggest(name, self.nodes)}"
                    )

    def check(self, name: str, what: str) -> None:
        """Raise ValueError unless there is a node of this name, which came from `what`."""
        if name not in self.nodes:
            hint = suggest(name, self.nodes)
            raise ValueError(f"{what} names {name!r}, which is not in the graph.{hint}")

    @functools.cached_property
    def readers(self) -> Mapping[str, list[tuple[Node, int]]]:
        """For each node, the nodes that read it, each with the place among its inputs."""
        found = defaultdict(list)
        for node in self.nodes.values():
            for place, edge in enumerate(node.inputs):
                found[edge.node].append((node, place))
        return found

    def behind(self, names: Iterable[str], cut: Iterable[Edge] = ()) -> list[Node]:
        """These nodes and all that they need, short of the outputs in `cut`, in order."""
        found, given = set(names), set(cut)
        pending = list(found)
        while pending:
            node = self.nodes[pending.pop()]
            for name in (*(x.node for x in node.inputs if x not in given), *node.controls):
                if name not in found:
                    found.add(name)
                    pending.append(name)
        return [node for name, node in self.nodes.items() if name in found]
