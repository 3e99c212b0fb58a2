"""Bodies: parts of a graph that an op runs as functions, such as those of a loop.

A body's ops belong to the graph around it, so names, variables and collections work in it as they
do outside. It reads outer tensors directly, and the op that holds it takes those as inputs.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NoReturn

from typing_extensions import Self

from slimlite.errors import InvalidArgumentError
from slimlite.graph.definition import Definition
from slimlite.graph.dtypes import DType
from slimlite.graph.hooks import hooks
from slimlite.graph.operation import Operation, ancestors
from slimlite.graph.sizes import Sizes, compatible
from slimlite.graph.tensor import Tensor

if TYPE_CHECKING:
    from slimlite.graph.graph import Graph

__all__ = ["HigherOrder", "Parameter", "Subgraph", "Tracer", "check_escapes", "trace"]


class Parameter(Definition):
    """An argument of a body. The op that runs the body gives it a value for each call."""

    stateful = True

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer

    def shape(self) -> Sizes:
        return None

    def compute(self) -> NoReturn:
        raise ValueError("It exists only inside its loop or function, so return it from there.")


@dataclass(frozen=True, eq=False, repr=False)
class Subgraph:
    """A function from tensors to tensors.

    Attributes:
        parameters: The tensors that each call gives values to.
        results: The tensors that it returns. One may be a parameter or a capture.
        ops: The ops that compute those, in an order in which they can run.
        captures: The outer tensors that it reads, those of variables among them.
        control_inputs: The outer ops that must have run before it does.
        tracer: What recorded it, which can add to it.
    """

    parameters: tuple[Tensor, ...]
    results: tuple[Tensor, ...]
    ops: tuple[Operation, ...]
    captures: tuple[Tensor, ...]
    control_inputs: tuple[Operation, ...]
    tracer: Tracer

    def with_results(self, results: Iterable[Tensor]) -> Subgraph:
        """The body that takes the same parameters and returns other tensors of this one."""
        return self.tracer.close(self.parameters, results)

    def with_result(self, result: Tensor) -> Subgraph:
        """The body with one more result, computed from its own tensors."""
        known = {*self.ops, *(x.op for x in (*self.parameters, *self.captures))}
        needed = ancestors([result.op], lambda op: () if op in known else op.dependencies())
        added = tuple(op for op in needed if op not in known and op in self.tracer)
        return replace(self, results=(*self.results, result), ops=self.ops + added)

    def walk(self) -> Iterator[Operation]:
        """Its ops, and those of the bodies within it."""
        for op in self.ops:
            yield op
            if isinstance(op.definition, HigherOrder):
                for body in op.definition.bodies:
                    yield from body.walk()

    def inline(
        self, arguments: Sequence[Tensor], captures: Mapping[Tensor, Tensor] | None = None
    ) -> list[Tensor]:
        """Build its ops again in the current scope, and return the new results.

        Args:
            arguments: A tensor for each parameter.
            captures: Tensors to read in place of some captures.
        """
        copies = {**(captures or {}), **dict(zip(self.parameters, arguments, strict=True))}
        ops: dict[Operation, Operation] = {}
        for op in self.ops:
            ops[op] = _copy(op, copies, ops)
            for old, new in zip(op.outputs, ops[op].outputs):
                if compatible(new.sizes, old.sizes):
                    new.set_shape(old.sizes)  # It may have been told more than its op can infer.
                copies[old] = new
        return [copies.get(each, each) for each in self.results]

    def clone(self, captures: Mapping[Tensor, Tensor] | None = None) -> Subgraph:
        """A copy with parameters of its own, which reads other tensors in place of `captures`."""
        specs = [(each.dtype, each.sizes) for each in self.parameters]
        return trace(self.tracer.graph, lambda *inner: self.inline(inner, captures), specs)

    def __repr__(self) -> str:
        given, returned = ([x.name for x in each] for each in (self.parameters, self.results))
        return f"<Subgraph of {len(self.ops)} ops from {given} to {returned}>"


def _copy(
    op: Operation, tensors: Mapping[Tensor, Tensor], ops: Mapping[Operation, Operation]
) -> Operation:
    graph, definition = op.graph, op.definition
    inputs = tuple(tensors.get(x, x) for x in op.inputs)
    if isinstance(definition, HigherOrder):
        own = inputs[: len(definition.own_inputs(op))]
        definition = definition.with_bodies([body.clone(tensors) for body in definition.bodies])
        inputs = (*own, *definition.captures())
    guard = (*graph.frame.guard, *((tensors.get(x, x), taken) for x, taken in op.guard))
    earlier = [ops.get(each, each) for each in op.control_inputs]
    with graph.control_dependencies(earlier), graph.within(guard=guard):
        return hooks.build(definition, *inputs, name=op.name.rpartition("/")[2])


class Tracer:
    """Records the ops that are built within `entered()`, to make bodies of them.

    Attributes:
        substitute: If set, it is given each tensor that an op is about to read within, and returns
            the one to read. This is how a loop's gradient gets the values of an earlier turn.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.substitute: Callable[[Tensor], Tensor] | None = None
        self._around = graph.frame
        self._ops: set[Operation] = set()

    def entered(self, deferred: bool = True) -> AbstractContextManager[None]:
        """Build in the body for the length of a `with` block. It may be entered again later.

        Args:
            deferred: False if the ops will run where they stand, and are only being listed.
        """
        around = self._around
        tracers = (*around.tracers, self)
        if not deferred:
            return self.graph.within(tracers=tracers)
        return self.graph.within(
            tracers=tracers, guard=around.guard, control_inputs=(), in_loop=True
        )

    def add(self, op: Operation) -> None:
        """Take note of a new op."""
        self._ops.add(op)

    @property
    def ops(self) -> Set[Operation]:
        """All that were built within it, whether or not a body needs them."""
        return self._ops

    def __contains__(self, op: Operation) -> bool:
        return op in self._ops

    def parameter(self, dtype: DType, sizes: Sizes, name: str = "Parameter") -> Tensor:
        """A new parameter for the body."""
        graph = self.graph
        output = {"value_index": 0, "dtype": dtype, "sizes": sizes, "known": None}
        with self.entered():
            op = Operation(graph, graph.claim_name(name), Parameter(self), (), [output], (), ())
            graph.add(op)
        return op.outputs[0]

    def close(self, parameters: Iterable[Tensor], results: Iterable[Tensor]) -> Subgraph:
        """The body that computes `results` from `parameters`."""
        parameters, results = tuple(parameters), tuple(results)
        given = {each.op for each in parameters}
        first = min((op.id for op in self._ops), default=None)

        def before(op: Operation) -> Iterable[Operation]:
            return op.dependencies() if first is not None and op.id >= first else ()

        # An op built under control_dependencies(None) is outside, unless it needs what is inside.
        inside, ops = set(given), []
        for op in ancestors((each.op for each in results), before):
            if op not in given and (op in self._ops or not inside.isdisjoint(before(op))):
                inside.add(op)
                ops.append(op)
        read = (x for op in ops for x in (*op.inputs, *(x for x, _ in op.guard)))
        captures = dict.fromkeys(x for x in itertools.chain(read, results) if x.op not in inside)
        earlier = dict.fromkeys(x for op in ops for x in op.waits_for if x not in inside)
        return Subgraph(parameters, results, tuple(ops), tuple(captures), tuple(earlier), self)


def trace(
    graph: Graph,
    function: Callable[..., Iterable[Tensor]],
    parameters: Iterable[tuple[DType, Sizes]],
) -> Subgraph:
    """The body that `function` builds, given a tensor of each of these dtypes and shapes.

    >>> scale = slim.constant(2.0, name="scale")
    >>> body = trace(scale.graph, lambda x: [x * scale], [(scale.dtype, (3,))])
    >>> [op.type for op in body.ops], [each.name for each in body.captures]
    (['Mul'], ['scale:0'])
    """
    tracer = Tracer(graph)
    inner = [tracer.parameter(dtype, sizes) for dtype, sizes in parameters]
    with graph.as_default(), tracer.entered():
        return tracer.close(inner, function(*inner))


class HigherOrder(Definition):
    """An op that runs bodies. Its inputs are its own, and then the tensors that the bodies capture.

    The kernel is `compute(run, *functions, *own_inputs)`, with a function for each body that maps a
    list of arrays for its parameters to a list of its results. The runtime supplies the captures.
    `gradient` also gets the keyword `active`: a set that has each input whose gradient is wanted.
    """

    bodies: tuple[Subgraph, ...]
    stateful = True
    contextual = True
    keeps_inputs = True

    def captures(self) -> list[Tensor]:
        """The outer tensors that the bodies read."""
        return list(dict.fromkeys(x for body in self.bodies for x in body.captures))

    def control_inputs(self) -> list[Operation]:
        """The outer ops that the bodies wait for, which the op must be built to wait for too."""
        return [op for body in self.bodies for op in body.control_inputs]

    def own_inputs(self, op: Operation) -> Sequence[Tensor]:
        """The inputs that the kernel gets."""
        return op.inputs[: len(op.inputs) - len(self.captures())]

    def with_bodies(self, bodies: Sequence[Subgraph]) -> Self:
        """The same definition with other bodies."""
        other = copy.copy(self)
        other.bodies = tuple(bodies)
        return other

    def for_outputs(self, wanted: Sequence[bool]) -> Self:
        """A definition that may skip the work for unwanted outputs, and give them any value."""
        return self


def check_escapes(ops: Sequence[Operation]) -> None:
    """Raise InvalidArgumentError if the ops of a run, in order, include a body's parameter."""
    parameter = next((op for op in ops if isinstance(op.definition, Parameter)), None)
    if parameter is None:
        return
    assert isinstance(parameter.definition, Parameter)
    escaped = next(op for op in reversed(ops) if op in parameter.definition.tracer)
    loop = parameter.name.rpartition("/")[0] or "a function"
    remedy = "Return it from the body, as a loop variable or a result, and use what the loop gives."
    if escaped in {getattr(x, "op", x) for x in escaped.graph.get_collection("update_ops")}:
        remedy = (
            "It is in the UPDATE_OPS collection. Have the body run its own updates, with "
            "updates_collections=None for batch_norm, or apply the layer outside the loop, to all "
            "the rows as one batch."
        )
    raise InvalidArgumentError(
        f"{escaped.name} is needed outside {loop}, but it was built inside and can run only there. "
        f"{remedy}\nIt was built at {escaped.site}.",
        op=escaped,
    )
