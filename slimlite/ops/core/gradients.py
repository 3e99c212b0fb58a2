"""`gradients`: reverse-mode differentiation that adds ops to the graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from slimlite.graph import (
    Operand,
    Operation,
    Tensor,
    TensorLike,
    ancestors,
    dtypes,
    get_default_graph,
    name_scope,
)
from slimlite.graph.operation import Guard
from slimlite.graph.sizes import compatible, defined
from slimlite.graph.subgraph import HigherOrder
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, joining, reshaping, slices
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.core import sources
from slimlite.ops.flow import branching, lists

__all__ = [
    "added",
    "backpropagate",
    "call_number",
    "filtered",
    "gradients",
    "hessians",
    "is_differentiable",
    "reached",
    "through",
]


_Filter = Callable[[Operation, Tensor], Tensor]
_filter: ContextVar[_Filter | None] = ContextVar("slimlite.gradient_filter", default=None)

call_number: ContextVar[int] = ContextVar("slimlite.gradients_call", default=0)
"""Tells the running call of `gradients` from the others on its graph."""


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _elements(values: Any) -> list[Tensor]:
    return [
        each.graph_element() if isinstance(each, Operand) else convert_to_tensor(each)
        for each in _listed(values)
    ]


def gradients(
    ys: TensorLike,
    xs: TensorLike,
    grad_ys: TensorLike = None,
    name: str | None = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: TensorLike = None,
    unconnected_gradients: str = "none",
) -> list[Any]:
    """Build the derivative of the sum of `ys` with respect to each of `xs`.

    >>> x = convert_to_tensor([1.0, 3.0])
    >>> gradients(x * x, x)[0].numpy().tolist()
    [2.0, 6.0]

    Args:
        ys: A tensor or a list of them.
        xs: A tensor or a variable, or a list of them.
        grad_ys: The gradient to start from for each of `ys`; ones by default.
        name: The name scope of the new ops.
        colocate_gradients_with_ops: A hint with no effect, like the next two.
        gate_gradients: Updates never overtake gradients here, so there is nothing to gate.
        aggregation_method: Gradients are always summed with `add_n`.
        stop_gradients: Tensors to treat as constants.
        unconnected_gradients: "none" or "zero": what an `x` gets that `ys` do not depend on.

    Returns:
        A list with a tensor, or None, for each of `xs`.

    Raises:
        LookupError: If an op on the way has no gradient.
    """
    if unconnected_gradients not in ("none", "zero"):
        raise ValueError(
            f"unconnected_gradients is 'none' or 'zero', not {unconnected_gradients!r}."
        )
    ys, xs = _elements(ys), _elements(xs)
    starts = [None] * len(ys) if grad_ys is None else _listed(grad_ys)
    if len(starts) != len(ys):
        raise ValueError(f"Passed {len(starts)} grad_ys for {len(ys)} ys.")
    stopped = set() if stop_gradients is None else set(_elements(stop_gradients))

    with name_scope(name, "gradients", [*ys, *xs]):
        token = call_number.set(get_default_graph().version)
        try:
            found = backpropagate(ys, starts, xs, stopped)
        finally:
            call_number.reset(token)
        if unconnected_gradients == "zero":
            return [filling.zeros_like(x) if dx is None else dx for x, dx in zip(xs, found)]
        return found


def hessians(
    ys: TensorLike,
    xs: TensorLike,
    name: str | None = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
) -> list[Tensor]:
    """The second derivatives of the sum of `ys`, in the shape of each of `xs` twice over.

    A gradient is built for each element, so `xs` must be small and have static shapes. The last
    three arguments are hints, as in `gradients`.
    """
    xs, found = _elements(xs), []
    with name_scope(name, "hessians", xs):
        for x, dx in zip(xs, gradients(ys, xs, unconnected_gradients="zero")):
            sizes = defined(x.sizes)
            if sizes is None:
                raise ValueError(f"hessians needs a static shape for {x.name}, not {x.shape}.")
            slopes = joining.unstack(reshaping.reshape(dx, [-1]))
            rows = [gradients(each, x, unconnected_gradients="zero")[0] for each in slopes]
            found.append(reshaping.reshape(rows, sizes * 2))
    return found


@contextmanager
def filtered(change: _Filter | None) -> Iterator[None]:
    """In a `with` block, each op that gradients go back through gets `change(op, gradient)`."""
    token = _filter.set(change)
    try:
        yield
    finally:
        _filter.reset(token)


def _starting_gradient(y: Tensor, given: TensorLike) -> Tensor:
    if given is None:
        return filling.ones_like(y, name="grad_ys")
    start = convert_to_tensor(given, y.dtype)
    if compatible(start.sizes, y.sizes):
        return start
    return filling.broadcast_to(start, sources.shape(y))


def is_differentiable(x: Tensor) -> bool:
    """Whether it holds floats, or is a list, which may."""
    return x.dtype.is_floating or x.dtype is dtypes.variant


def reached(ops: Iterable[Operation], xs: Iterable[Tensor]) -> set[Tensor]:
    """The tensors whose gradients could reach `xs`, among the outputs of `ops`, taken in order."""
    active = set(filter(is_differentiable, xs))
    for op in ops:
        if not active.isdisjoint(op.inputs):
            active.update(filter(is_differentiable, op.outputs))
    return active


def backpropagate(
    ys: Sequence[Tensor],
    starts: Sequence[TensorLike],
    xs: Sequence[Tensor],
    stopped: Collection[Tensor] = (),
    within: Sequence[Operation] | None = None,
) -> list[Tensor | None]:
    """The work of `gradients`, on tensors. It goes back through only the ops `within`, if given."""
    ops = within
    if ops is None:
        oldest = min((x.op.id for x in xs), default=0)
        ops = ancestors(
            (y.op for y in ys), lambda op: (x.op for x in op.inputs if x.op.id >= oldest)
        )
    tape = _Tape(reached(ops, xs), stopped)
    for y, start in zip(ys, starts):
        if y in tape.active:
            tape.send(y, _starting_gradient(y, start))
    for op in reversed(ops):
        tape.step_back(op)
    return [tape.total(x) for x in xs]


def added(terms: Sequence[Tensor]) -> Tensor:
    """The sum of some gradients of one tensor. It has only rows if each of them has."""
    rows = [each for each in terms if isinstance(each, slices.IndexedSlices)]
    if len(terms) == 1:
        return terms[0]
    if len(rows) == len(terms):
        return slices.added(rows)
    return (
        lists.AddLists()(*terms) if terms[0].dtype is dtypes.variant else elementwise.add_n(terms)
    )


class _Tape:
    """The gradients that have reached each tensor on the way back."""

    def __init__(self, active: set[Tensor], stopped: Collection[Tensor]) -> None:
        self.active, self.stopped = active, stopped
        # By the branches that they were made in, within those of the tensor.
        self.parts: dict[Tensor, dict[Guard, list[Tensor]]] = {}

    def send(self, x: Tensor, gradient: Tensor, branches: Guard = ()) -> None:
        self.parts.setdefault(x, {}).setdefault(branches, []).append(gradient)

    def total(self, x: Tensor) -> Tensor | None:
        """The sum. Parts are added in a branch before they leave it, which keeps this linear."""
        parts = self.parts.get(x)
        if not parts:
            return None
        graph = x.graph
        outer = (*graph.frame.guard, *_read_here(x.op.guard))
        by_depth: defaultdict[int, dict[Guard, None]] = defaultdict(dict)
        for branches in parts:
            by_depth[len(branches)][branches] = None
        for depth in range(max(by_depth), 0, -1):
            for above, predicate in {(b[:-1], b[-1][0]): None for b in by_depth[depth]}:
                with graph.within(guard=(*outer, *above)):
                    pair = []
                    for taken in (True, False):
                        terms = parts.pop((*above, (predicate, taken)), None)
                        with branching.branch(predicate, taken):
                            pair.append(added(terms) if terms else lists.zeros_like(x))
                    parts.setdefault(above, []).append(branching.Merge()(predicate, *pair))
                by_depth[depth - 1][above] = None
        parts[()] = [added(parts[()])]
        return parts[()][0]

    def step_back(self, op: Operation) -> None:
        if self.active.isdisjoint(op.inputs):
            return
        incoming = [None if y in self.stopped else self.total(y) for y in op.outputs]
        if all(each is None for each in incoming):
            return
        graph, definition = op.graph, op.definition
        outer, own = graph.frame.guard, _read_here(op.guard)
        with graph.name_scope(f"{op.name}_grad"), graph.within(guard=outer + own):
            if change := _filter.get():
                incoming = [dy if dy is None else change(op, dy) for dy in incoming]
            try:
                if isinstance(definition, HigherOrder):
                    outgoing = definition.gradient(op, *incoming, active=self.active)
                else:
                    outgoing = definition.gradient(op, *incoming)
            except NotImplementedError:
                raise LookupError(
                    f"No gradient defined for operation {op.name!r} (op type: {op.type}), built "
                    f"at {op.site}. Pass its result through stop_gradient to treat it as constant."
                ) from None
            for place, (x, gradient) in enumerate(zip(op.inputs, outgoing)):
                if gradient is None or x not in self.active:
                    continue
                if definition.broadcasts:
                    gradient = filling.unbroadcast(gradient, x)
                if gradient.sizes != x.sizes:
                    if not isinstance(gradient, slices.IndexedSlices):
                        gradient = sources.identity(gradient)
                    gradient.set_shape(x.shape)
                inner = own
                if isinstance(definition, branching.Merge):
                    inner = (*own, (graph.readable(op.inputs[0]), place == 1))
                settled = {*outer, *_read_here(x.op.guard)}
                self.send(x, gradient, tuple(dict.fromkeys(p for p in inner if p not in settled)))


def _read_here(guard: Guard) -> Guard:
    """A guard, with the predicates that the code now being built must read for its own."""
    return tuple((predicate.graph.readable(predicate), taken) for predicate, taken in guard)


def through(
    function: Callable[..., Sequence[Tensor]],
    inputs: Sequence[Tensor],
    incoming: Sequence[Tensor | None],
) -> list[Any]:
    """The gradients of an op, from a function that computes its outputs with simpler ops."""
    # The copies stand apart, even if the inputs are related.
    copies = [sources.identity(x) for x in inputs]
    used = [(y, dy) for y, dy in zip(function(*copies), incoming) if dy is not None]
    return gradients([y for y, _ in used], copies, [dy for _, dy in used])
