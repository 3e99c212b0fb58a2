"""Building the nodes of a graph, a function or a loop, one by one."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from slimlite.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from slimlite.graph import Graph, Operation, Tensor, get_default_graph
from slimlite.graph.operation import Guard
from slimlite.graph.sizes import Sizes, compatible
from slimlite.graphdef.attributes import Parameter
from slimlite.graphdef.reading import branches, functions, loops, plain, variables
from slimlite.graphdef.reading.job import MAPPED, RESHAPED, Job
from slimlite.graphdef.reading.nodes import Built, Edge, Listing, Node
from slimlite.graphdef.reading.order import Frame, Step
from slimlite.graphdef.reading.stand_ins import stand_in
from slimlite.ops.core.raw import schema_of

__all__ = ["Builder"]

Rule = Callable[["Builder", Node, list[Tensor]], Built | Operation]

_RULES: dict[str, Rule] = {**branches.RULES, **functions.RULES, **plain.RULES, **variables.RULES}


@dataclass
class Builder:
    """Builds one copy of some nodes in the default graph.

    Attributes:
        names: The name of each node's op. One that is not here is named within the current scope.
        replaced: Tensors to read in place of some of the nodes' outputs.
        arguments: The attributes that a function was called with.
        rehearsing: The ops are built in a graph of their own, only to learn their shapes.
        rereads: The nodes are in a loop that updates variables.
    """

    job: Job
    listing: Listing
    names: Mapping[str, str] = field(default_factory=dict)
    built: dict[str, Built] = field(default_factory=dict)
    replaced: Mapping[Edge, Tensor] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    rehearsing: bool = False
    rereads: bool = False

    @property
    def graph(self) -> Graph:
        """The graph that is being added to."""
        return get_default_graph()

    def inner(self, rehearsing: bool) -> Builder:
        """A builder for a loop among these nodes."""
        if rehearsing:
            return replace(self, names={}, built={}, replaced={}, rehearsing=True)
        return replace(self)

    def name(self, node: Node) -> str:
        """The `name` with which to build a node's op."""
        if node.name not in self.names:
            return self.graph.unique_name(re.sub(r"^[^A-Za-z0-9]|[^\w./-]", ".", node.name)) + "/"
        return self.names[node.name] + "/"

    def tensor(self, edge: Edge) -> Tensor:
        """What a node reads for one of its inputs."""
        outputs, place = self._found(edge.node).outputs, edge.place + self._offset(edge)
        if place >= len(outputs):
            raise ValueError(f"There is no {edge}: {edge.node!r} has {len(outputs)} outputs.")
        if edge not in self.replaced:
            return outputs[place]
        given, own = self.replaced[edge], outputs[place]
        if given.dtype is not own.dtype:
            raise ValueError(f"{edge} is {own.dtype}, so {given!r} cannot take its place.")
        self.job.note(given.op, MAPPED | RESHAPED * (not _is_within(given.sizes, own.sizes)))
        return given

    def _found(self, name: str) -> Built:
        if name not in self.built:
            raise ValueError(f"Node {name!r} is needed within its loop, but runs only after it.")
        return self.built[name]

    def _offset(self, edge: Edge) -> int:
        """How many outputs come before the one that an edge of a function names."""
        op = self.built[edge.node].op
        if not edge.argument or op is None:
            return 0
        node, offset = self.listing.nodes[edge.node], 0
        if node.type in ("Merge", "Switch"):
            return int(edge.argument in ("output_true", "value_index"))
        schema, attributes = schema_of(node.type), self.attributes(node)
        for each in schema.outputs if schema else ():
            if each.name == edge.argument:
                return offset
            count = attributes.get(each.length or "", 1)
            offset += len(attributes.get(each.type, ())) if each.mixed else count
        return 0

    def attributes(self, node: Node) -> dict[str, Any]:
        """A node's attributes, with those of the call in place of a function's parameters."""
        return {
            name: self.arguments.get(value.name) if isinstance(value, Parameter) else value
            for name, value in node.attributes.items()
        }

    def awaited(self, nodes: Iterable[Node]) -> list[Operation]:
        """The ops that these nodes wait for."""
        found = (self._found(name).awaited for node in nodes for name in node.controls)
        return [op for op in found if op is not None]

    @contextlib.contextmanager
    def after(self, ops: Sequence[Operation], guard: Guard = ()) -> Iterator[None]:
        """Build after these ops and, as in TensorFlow, only in the branches that they are in."""
        graph = self.graph
        inherited = (pair for op in ops for pair in op.guard)
        with graph.within(guard=tuple(dict.fromkeys((*graph.frame.guard, *inherited, *guard)))):
            with graph.control_dependencies(ops):
                yield

    def add_all(self, steps: Iterable[Step]) -> None:
        """Build these steps, in order."""
        for step in steps:
            if isinstance(step, Frame):
                loops.add_frame(self, step)
            elif step.name not in self.built:
                self.built[step.name] = self._added(step)

    def _added(self, node: Node) -> Built:
        inputs, earlier = [self.tensor(edge) for edge in node.inputs], self.awaited([node])
        if not earlier:
            result = self._attempted(node, inputs)
        else:
            ignores_branches = node.type in ("ControlTrigger", "Merge")
            with (self.graph.control_dependencies if ignores_branches else self.after)(earlier):
                result = self._attempted(node, inputs)
        built = Built(result.outputs, result, result) if isinstance(result, Operation) else result
        past = self.job.follow([*(x.op for x in inputs), *earlier], built.outputs)
        if built.op is not None:
            self.job.note(built.op, past)
        if not past & RESHAPED:
            for y, sizes in zip(built.outputs, node.shapes):
                if y.sizes != sizes and compatible(y.sizes, sizes):
                    y.set_shape(sizes)
        return built

    def _attempted(self, node: Node, inputs: list[Tensor]) -> Built | Operation:
        """The node's op or, if that cannot be built, one that fails if it must run."""
        usual = variables.update if node.type.startswith("Resource") else plain.add
        rule = _RULES.get(node.type, usual)
        if node.type in self.job.contents.sources:
            rule = functions.call
        try:
            if node.problem:
                raise UnimplementedError(node.problem)
            return rule(self, node, inputs)
        except (NotFoundError, UnimplementedError) as error:
            return stand_in(self, node, inputs, type(error), str(error))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if self.job.follow(x.op for x in inputs) & MAPPED and not any(
                x.op.guard for x in inputs
            ):
                raise  # It is likely the user's tensor that does not fit.
            reason = str(error).partition("): ")[2] or str(error)
            if not isinstance(error, TypeError | ValueError):
                reason = f"Its inputs or attributes are not those of its type ({error!r})."
            return stand_in(self, node, inputs, InvalidArgumentError, reason)


def _is_within(sizes: Sizes, wider: Sizes) -> bool:
    """Whether every array of the first shape has the second too."""
    if sizes is None or wider is None or len(sizes) != len(wider):
        return wider is None
    return all(other is None or size == other for size, other in zip(sizes, wider))
