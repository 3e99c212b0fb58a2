"""`switch` and `merge`, the halves of `cond`, with which slim's preprocessing picks a method."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.graph.operation import Guard
from slimlite.ops import array, constant, convert_to_tensor
from slimlite.ops.flow.branching import branch, cond

__all__ = ["merge", "switch"]


def switch(data: TensorLike, pred: TensorLike, *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """`data` twice. Ops on the first run only if `pred` is false, and on the second if true."""
    with name_scope(name, "Switch", [data, pred]):
        data, predicate = convert_to_tensor(data), convert_to_tensor(pred, "bool")

        def passed(taken: bool) -> Tensor:
            with branch(predicate, taken):
                return array.identity(data)

        return passed(False), passed(True)


def _holds(guard: Guard) -> Any:
    """Whether an op in these branches runs. A predicate is read only within those before it."""
    (predicate, taken), rest = guard[0], guard[1:]
    holds = predicate if taken else ~predicate
    return cond(holds, lambda: _holds(rest), lambda: False) if rest else holds


def merge(inputs: Sequence[TensorLike], name: str | None = None) -> tuple[Tensor, Tensor]:
    """The first of the inputs that its `switch` lets through, and that one's index."""
    if not inputs:
        raise ValueError("merge needs at least one input.")
    with name_scope(name, "Merge", inputs):
        tensors = [convert_to_tensor(each) for each in inputs]
        shared = set.intersection(*(set(each.op.guard) for each in tensors))

        def first_from(index: int) -> tuple[Tensor, Tensor]:
            def found() -> tuple[Tensor, Tensor]:
                return tensors[index], constant(index)

            own = tuple(pair for pair in tensors[index].op.guard if pair not in shared)
            if not own or index == len(tensors) - 1:
                return found()
            value, place = cond(_holds(own), found, lambda: first_from(index + 1))
            return value, place

        graph = tensors[0].graph
        around = tuple(pair for pair in tensors[0].op.guard if pair in shared)
        with graph.within(guard=(*graph.frame.guard, *around)):
            return first_from(0)
