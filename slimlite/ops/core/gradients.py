"""`gradients`: reverse-mode differentiation that adds ops to the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from slimlite.graph import Operand, Operation, Tensor, TensorLike, ancestors, name_scope
from slimlite.graph.operation import Guard
from slimlite.graph.sizes import compatible, defined
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, joining, reshaping
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.core import sources
from slimlite.ops.flow import branching

__all__ = ["gradients", "hessians", "through"]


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
        oldest = min((x.op.id for x in xs), default=0)
        ops = ancestors(
            (y.op for y in ys), lambda op: (x.op for x in op.inputs if x.op.id >= oldest)
        )
        tape = _Tape(ops, xs, stopped)
        for y, start in zip(ys, starts):
            if y in tape.active:
                tape.send(y, _starting_gradient(y, start))
        for op in reversed(ops):
            tape.step_back(op)
        found = [tape.total(x) for x in xs]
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


def _starting_gradient(y: Tensor, given: TensorLike) -> Tensor:
    if given is None:
        return filling.ones_like(y, name="grad_ys")
    start = convert_to_tensor(given, y.dtype)
    if compatible(start.sizes, y.sizes):
        return start
    return filling.broadcast_to(start, sources.shape(y))


class _Tape:
    """The gradients that have reached each tensor on the way back."""

    def __init__(
        self, ops: Sequence[Operation], xs: Sequence[Tensor], stopped: set[Tensor]
    ) -> None:
        self.stopped = stopped
        self.parts: dict[Tensor, list[Tensor]] = {}
        self.active = {x for x in xs if x.dtype.is_floating}
        for op in ops:
            if not self.active.isdisjoint(op.inputs):
                # A TensorArray travels as an object: following it gives an error, not None.
                self.active.update(y for y in op.outputs if y.dtype.numpy.kind in "fO")

    def send(self, x: Tensor, gradient: Tensor) -> None:
        self.parts.setdefault(x, []).append(gradient)

    def total(self, x: Tensor) -> Tensor | None:
        parts = self.parts.get(x)
        if parts and len(parts) > 1:
            parts[:] = [elementwise.add_n(parts)]
        return parts[0] if parts else None

    def step_back(self, op: Operation) -> None:
        if self.active.isdisjoint(op.inputs):
            return
        incoming = [None if y in self.stopped else self.total(y) for y in op.outputs]
        if all(each is None for each in incoming):
            return
        graph = op.graph
        outer = graph.frame.guard
        with graph.name_scope(f"{op.name}_grad"), graph.within(guard=outer + op.guard):
            try:
                outgoing = op.definition.gradient(op, *incoming)
            except NotImplementedError:
                raise LookupError(
                    f"No gradient defined for operation {op.name!r} (op type: {op.type}), built "
                    f"at {op.site}. Pass its result through stop_gradient to treat it as constant."
                ) from None
            for x, gradient in zip(op.inputs, outgoing):
                if gradient is None or x not in self.active:
                    continue
                if op.definition.broadcasts:
                    gradient = filling.unbroadcast(gradient, x)
                if not isinstance(op.definition, branching.Merge):
                    gradient = _out_of_branches(gradient, x, outer + op.guard, outer + x.op.guard)
                if gradient.sizes != x.sizes:
                    gradient = sources.identity(gradient)
                    gradient.set_shape(x.shape)
                self.send(x, gradient)


def _out_of_branches(gradient: Tensor, x: Tensor, inner: Guard, outer: Guard) -> Tensor:
    """The gradient that a branch sends to a tensor outside it: zero if it is not taken."""
    leaving = [pair for pair in dict.fromkeys(inner) if pair not in outer]
    while leaving:
        predicate, taken = leaving.pop()
        with x.graph.within(guard=(*outer, *leaving)):
            with branching.branch(predicate, not taken):
                zeros = filling.zeros_like(x)
            pair = (gradient, zeros) if taken else (zeros, gradient)
            gradient = branching.Merge()(predicate, *pair)
    return gradient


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
