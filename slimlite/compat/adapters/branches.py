"""`switch` and `merge`, the halves of `cond`, with which slim's preprocessing picks a method."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.ops import array, constant, convert_to_tensor
from slimlite.ops.flow.branching import Merge, branch

__all__ = ["merge", "switch"]


def switch(data: TensorLike, pred: TensorLike, *, name: str | None = None) -> tuple[Tensor, Tensor]:
    """`data` twice. Ops on the first run only if `pred` is false, and on the second if true."""
    with name_scope(name, "Switch", [data, pred]):
        data, predicate = convert_to_tensor(data), convert_to_tensor(pred, "bool")

        def passed(taken: bool) -> Tensor:
            with branch(predicate, taken):
                return array.identity(data)

        return passed(False), passed(True)


def merge(inputs: Sequence[TensorLike], name: str | None = None) -> tuple[Tensor, Tensor]:
    """The first of the inputs that its `switch` lets through, and that one's index."""
    if not inputs:
        raise ValueError("merge needs at least one input.")
    with name_scope(name, "Merge", inputs):
        tensors = [convert_to_tensor(each) for each in inputs]
        shared = set.intersection(*(set(each.op.guard) for each in tensors))

        def chosen(values: Sequence[Tensor]) -> Tensor:
            result = values[-1]
            for value, tensor in zip(values[-2::-1], tensors[-2::-1]):
                for predicate, taken in reversed(tensor.op.guard):
                    if (predicate, taken) not in shared:
                        value = Merge()(predicate, *((value, result) if taken else (result, value)))
                result = value
            return result

        return chosen(tensors), chosen([constant(index) for index in range(len(tensors))])
