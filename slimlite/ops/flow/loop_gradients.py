"""The gradient of a loop: another loop, which takes the turns of the first from last to first.

Its body is the gradient of the first one's. For each value of a turn that this needs, the first
loop gains an output that lists it for every turn. Nothing is computed twice, so random ops and
updates in the body are differentiated as they ran.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from slimlite.graph import Operation, Tensor, dtypes
from slimlite.graph.subgraph import Tracer
from slimlite.ops.base import Const, constant, convert_to_tensor
from slimlite.ops.core import gradients, sources
from slimlite.ops.flow import branching, lists, while_loop

__all__ = ["loop_gradient"]


class _Replay:
    """Gives the body of a gradient the values that a loop's body had on one turn."""

    def __init__(self, loop: Operation, tracer: Tracer, turn: Tensor) -> None:
        assert isinstance(loop.definition, while_loop.While)
        self._loop, self._tracer, self._turn = loop, tracer, turn
        self._body = loop.definition.bodies[1]
        self._inside = {*self._body.ops, *(each.op for each in self._body.parameters)}
        self._found: dict[Tensor, Tensor] = {}

    def __call__(self, x: Tensor) -> Tensor:
        if x.op not in self._inside:
            return x
        if x not in self._found:
            graph = x.graph
            branches = [pair for pair in x.op.guard if pair not in self._loop.guard]
            with self._tracer.entered():
                own = ((graph.readable(predicate), taken) for predicate, taken in branches)
                with graph.within(guard=(*graph.frame.guard, *own)):
                    self._found[x] = self._replayed(x, branches)
        return self._found[x]

    def _replayed(self, x: Tensor, branches: Sequence[tuple[Tensor, bool]]) -> Tensor:
        if x.known is not None and (type(x.op.definition) is Const or x.known.dtype != object):
            return constant(x.known, x.dtype)
        listed = self._listed(x, branches)
        value = lists.TensorListGetItem(x.dtype)(listed, self._turn, lists.shape_input(x.sizes))
        value.known = x.known
        return value

    def _listed(self, x: Tensor, branches: Sequence[tuple[Tensor, bool]]) -> Tensor:
        """A new output of the loop, which lists `x`, or anything if its branch is not taken."""
        loop, graph = self._loop, x.graph
        with self._body.tracer.entered(), graph.within(name_scope=loop.name):
            around = graph.frame.guard
            for depth, (predicate, taken) in reversed(list(enumerate(branches))):
                with graph.within(guard=(*around, *branches[:depth])):
                    with branching.branch(predicate, not taken):
                        pair = x, _anything(x)
                    x = branching.Merge()(predicate, *(pair if taken else pair[::-1]))
        assert isinstance(loop.definition, while_loop.While)
        cond, body = loop.definition.bodies
        if x not in body.results[len(body.parameters) :]:
            body = body.with_result(x)
            loop.extend(loop.definition.with_bodies([cond, body]), [(dtypes.variant, ())])
        return loop.outputs[body.results.index(x, len(body.parameters))]


def _anything(x: Tensor) -> Tensor:
    if x.dtype is dtypes.variant:
        return lists.TensorListReserve(dtypes.float32)(-1, 0)
    return constant("" if x.dtype is dtypes.string else 0, x.dtype)


def loop_gradient(
    loop: Operation, incoming: Sequence[Tensor | None], active: Collection[Tensor]
) -> list[Tensor | None]:
    """The gradient of each input of a `While`, of which those that are `active` are wanted."""
    assert isinstance(loop.definition, while_loop.While)
    body, graph, outputs = loop.definition.bodies[1], loop.graph, loop.outputs
    count = len(body.parameters)
    captures = [x for x in body.captures if x in active]

    # A loop variable has a gradient if its first value has, or if any later one does.
    carried = {place for place in range(count) if loop.inputs[place] in active}
    while True:
        varied = gradients.reached(body.ops, [*captures, *(body.parameters[i] for i in carried)])
        more = {place for place in range(count) if body.results[place] in varied} - carried
        if not more:
            break
        carried |= more
    places = sorted(carried)
    listed = [(y, dy) for y, dy in list(zip(body.results, incoming))[count:] if dy is not None]

    first = [outputs[count - 1]]
    for place in places:
        given = incoming[place]
        first.append(lists.zeros_like(outputs[place]) if given is None else given)
    tracer = Tracer(graph)
    left = tracer.parameter(dtypes.int32, ())
    carries = [tracer.parameter(outputs[place].dtype, outputs[place].sizes) for place in places]
    with tracer.entered():
        going, turn = left > 0, left - 1
        tracer.substitute = _Replay(loop, tracer, turn)
        ys = [*(body.results[place] for place in places), *(y for y, _ in listed)]
        starts = [*carries, *(lists.item_like(dy, turn, y) for y, dy in listed)]
        xs = [*(body.parameters[place] for place in places), *captures]
        found = gradients.backpropagate(ys, starts, xs, within=body.ops)
        results = [
            lists.zeros_like(x) if dx is None else dx for x, dx in zip(xs, found[: len(places)])
        ]

    shares = {x: dx for x, dx in zip(captures, found[len(places) :]) if dx is not None}
    for x, share in shares.items():
        first.append(lists.zeros_like(x))
        carries.append(tracer.parameter(x.dtype, x.sizes))
        with tracer.entered():
            results.append(gradients.added([carries[-1], share]))
    with tracer.entered():
        results = [sources.identity(convert_to_tensor(each)) for each in results]
    inner = [left, *carries, tracer.parameter(dtypes.int32, ())]
    with tracer.entered():
        results = [turn, *results, inner[-1] + 1]
    bodies = tracer.close(inner, [going]), tracer.close(inner, results)
    totals = while_loop.build_loop(*bodies, [*first, constant(0)], "while").outputs[1:]

    of_variables, of_captures = dict(zip(places, totals)), dict(zip(shares, totals[len(places) :]))
    return [
        of_variables.get(place) if place < count else of_captures.get(x)
        for place, x in enumerate(loop.inputs)
    ]
