"""All that a GraphDef holds: its nodes and its functions, within the limits on their size."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from slimlite import protos
from slimlite.graph.registry import SCHEMAS
from slimlite.graphdef.attributes import FunctionName, read_attribute
from slimlite.graphdef.reading.nodes import Edge, Listing, Node, edge_of, read_node
from slimlite.graphdef.reading.order import MOST_NESTING, Frame, Step, steps_of
from slimlite.protos import Message
from slimlite.runtime.collector import collector_paused

__all__ = ["CALLS", "Contents", "Function"]

_MOST_INLINED = 1_000_000

CALLS = {
    "Case": ["branches"],
    "If": ["then_branch", "else_branch"],
    "PartitionedCall": ["f"],
    "StatefulPartitionedCall": ["f"],
    "StatelessCase": ["branches"],
    "StatelessIf": ["then_branch", "else_branch"],
    "StatelessWhile": ["cond", "body"],
    "While": ["cond", "body"],
}
"""The types of node that are built from functions, and the attributes that name those."""


class Function:
    """A `FunctionDef`.

    Attributes:
        parameters: The names of its arguments.
        results: What it returns.
        effects: The nodes that must run, though no result needs them.
    """

    def __init__(self, source: bytes, producer: int) -> None:
        message = protos.parse(protos.FunctionDef, source)
        self.name: str = message.signature.name
        self.parameters = [each.name for each in message.signature.input_arg]
        self.effects = sorted(message.control_ret.values())
        try:
            self.results = [edge_of(message.ret[x.name]) for x in message.signature.output_arg]
            returns = Node("^", "NoOp", self.results, self.effects)  # So that these are checked.
            nodes = [read_node(each, producer) for each in message.node_def]
            Listing([*nodes, returns], self.parameters)
            self.listing = Listing(nodes, self.parameters)
            self.steps = steps_of(self.listing)
        except ValueError as error:
            raise ValueError(f"In the function {self.name!r}: {error}") from None

    def passes_on(self, place: int) -> bool:
        """Whether its result at this place is just its argument at the same place."""
        edge = self.results[place]
        while edge.argument and (node := self.listing.nodes.get(edge.node)):
            if node.type != "Identity" or not node.inputs:
                return False
            edge = node.inputs[0]
        return edge == Edge(self.parameters[place])


class Contents:
    """The nodes and functions of a graph, ready to be built any number of times.

    Attributes:
        sources: The encoded functions, by name.

    Raises:
        ValueError: If they are not a graph, or are past a limit.
    """

    def __init__(self, nodes: Sequence[Node], sources: Mapping[str, bytes], producer: int) -> None:
        self.listing = Listing(nodes)
        self.steps = steps_of(self.listing)
        self.sources, self.producer = sources, producer
        self._functions: dict[str, Function] = {}
        self._measured: dict[str, tuple[int, int]] = {}
        if self._measure(self.steps, ())[0] > len(nodes) + _MOST_INLINED:
            raise ValueError(
                f"The graph's functions call each other so often that they come to more than "
                f"{_MOST_INLINED:,} nodes, which is the limit."
            )

    @classmethod
    @collector_paused()
    def of(cls, graph_def: Message, op_list: Message = None) -> Contents:
        """The contents of a `GraphDef`, whose writer defined its ops as in `op_list`."""
        producer = graph_def.versions.producer
        sources = {x.signature.name: x.SerializeToString() for x in graph_def.library.function}
        nodes = [read_node(each, producer) for each in graph_def.node]
        if op_list is not None:
            _drop_later_defaults(nodes, op_list)
        return cls(nodes, sources, producer)

    def having(self, nodes: Sequence[Node]) -> Contents:
        """Other nodes, with the same functions."""
        return Contents(nodes, self.sources, self.producer)

    def function(self, name: str) -> Function:
        """A function that some node calls."""
        if name not in self._functions:
            self._functions[name] = Function(self.sources[name], self.producer)
        return self._functions[name]

    def called_by(self, node: Node) -> list[FunctionName]:
        """The functions that a node is built from, if it is."""
        if node.type in self.sources:
            return [FunctionName(node.type, node.attributes)]
        found = list(_flat([node.attributes.get(name) for name in CALLS.get(node.type, ())]))
        for each in found:
            if not isinstance(each, FunctionName) or each.name not in self.sources:
                raise ValueError(
                    f"Node {node.name!r} ({node.type}) calls the function "
                    f"{getattr(each, 'name', each)!r}, which is not in the graph."
                )
        return found

    def _measure(self, steps: Sequence[Step], callers: tuple[str, ...]) -> tuple[int, int]:
        """How many nodes these come to once every call is inlined, and how deep they nest."""
        size, depth = len(steps), 0
        for step in steps:
            if isinstance(step, Frame):
                inner = [self._measure(step.steps, (*callers, step.name))]
            else:
                inner = [self._measure_call(x.name, callers) for x in self.called_by(step)]
            size += sum(count for count, _ in inner)
            depth = max([depth, *(below + 1 for _, below in inner)])
            if len(callers) + depth > MOST_NESTING:
                raise _too_deep(step.name)
        return size, depth

    def _measure_call(self, name: str, callers: tuple[str, ...]) -> tuple[int, int]:
        if name in callers:
            raise ValueError(f"The function {name!r} calls itself, which slimlite cannot run.")
        if len(callers) >= MOST_NESTING:
            raise _too_deep(name)
        if name not in self._measured:
            self._measured[name] = self._measure(self.function(name).steps, (*callers, name))
        return self._measured[name]


def _drop_later_defaults(nodes: Sequence[Node], op_list: Message) -> None:
    """TensorFlow gives an attribute that it adds the default at which ops behave as before."""
    definitions = {each.name: each for each in op_list.op}
    for node in nodes:
        schema = SCHEMAS.get(node.type)
        if schema and node.type in definitions and node.attributes.keys() - schema.attributes:
            for each in definitions[node.type].attr:
                if each.name not in schema.attributes and each.HasField("default_value"):
                    if node.attributes.get(each.name) == read_attribute(each.default_value):
                        del node.attributes[each.name]


def _too_deep(name: str) -> ValueError:
    return ValueError(
        f"Functions and loops are nested more than {MOST_NESTING} deep at {name!r}, which is the "
        "limit."
    )


def _flat(values: Sequence[Any]) -> Iterator[Any]:
    for each in values:
        yield from each if type(each) is tuple else [each]
