"""Deciding what runs, and in what order.

`cond` builds both branches in the graph and gives their ops a guard: the runtime skips an op whose
guard does not hold, and `Merge` picks the result of the branch that ran.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from slimlite.graph import (
    DType,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    control_dependencies,
    graph_of,
    name_scope,
    nest,
)
from slimlite.graph.sizes import Sizes, count, relax
from slimlite.kernels.window import Array
from slimlite.ops import basic
from slimlite.ops.base import Op, constant_value, convert_to_tensor, either

__all__ = ["Merge", "branch", "cond", "group", "no_op", "smart_cond", "with_dependencies"]


class NoOp(Op):
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return []

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return []

    def compute(self) -> list[Array]:
        return []


def no_op(name: str | None = None) -> Operation:
    """An op that does nothing but wait for the control dependencies now in force."""
    return NoOp().build(name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An op that runs all these ops and tensors, which may be nested in lists."""
    leaves = nest.flatten(inputs)
    graph = graph_of(leaves)
    with graph.as_default(), graph.control_dependencies(leaves):
        return no_op(name or "group_deps")


def with_dependencies(
    dependencies: Iterable[Any], output_tensor: TensorLike, name: str | None = None
) -> Tensor:
    """`output_tensor`, given only after `dependencies` have run."""
    with name_scope(name, "control_dependency", [output_tensor]) as scope:
        with control_dependencies(dependencies):
            return basic.identity(output_tensor, name=scope)


class Merge(Op):
    """Takes a predicate and a value from each branch, only one of which has been computed."""

    signature = "BTT"

    def guarded_by(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs[:1]

    def shape(self, predicate: Spec, if_true: Spec, if_false: Spec) -> Sizes:
        if count(predicate.sizes) not in (None, 1):
            raise ValueError("the predicate must be a single bool. Use where to choose elements.")
        return relax(if_true.sizes, if_false.sizes)

    def compute(self, predicate: Array, if_true: Array, if_false: Array) -> Array:
        return if_true if predicate else if_false

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
        gradients: list[Tensor | None] = [None]
        for taken in (True, False):
            with branch(op.inputs[0], taken):
                gradients.append(basic.identity(dy))
        return gradients


def branch(predicate: Tensor, taken: bool) -> AbstractContextManager[None]:
    """Make ops built in a `with` block run only if the predicate has the value `taken`."""
    graph = predicate.graph
    return graph.within(guard=(*graph.frame.guard, (predicate, taken)))


def _branch_result(value: Any, predicate: Tensor) -> Tensor | None:
    if isinstance(value, Operation):
        return with_dependencies([value], predicate)
    return None if value is None else basic.identity(value)


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """What `true_fn` builds if `pred` is true at run time, and otherwise what `false_fn` builds.

    Both functions are called now, and only the ops of the branch that is taken run. They must
    return the same structure and dtypes. Unless `strict`, a list of one result is unpacked.
    """
    builders = either(true_fn, fn1, "true_fn", "fn1"), either(false_fn, fn2, "false_fn", "fn2")
    with name_scope(name, "cond", [pred]) as scope:
        predicate, results = convert_to_tensor(pred), []
        for taken, build in zip((True, False), builders):
            if not callable(build):
                raise TypeError(f"cond needs a function for each branch, not {build!r}.")
            with branch(predicate, taken):
                result = nest.map_structure(lambda x: _branch_result(x, predicate), build())
            single = not strict and isinstance(result, list | tuple) and len(result) == 1
            results.append(result[0] if single else result)
        if isinstance(results[0], dict) and results[0].keys() == getattr(results[1], "keys", set)():
            results[1] = {key: results[1][key] for key in results[0]}
        first, second = map(nest.flatten, results)
        kinds = [[getattr(each, "dtype", None) for each in leaves] for leaves in (first, second)]
        if kinds[0] != kinds[1]:
            raise ValueError(
                f"{scope[:-1]}: both branches must return the same number and types of values, "
                f"but they return {kinds[0]} and {kinds[1]}."
            )
        merged = [None if a is None else Merge()(predicate, a, b) for a, b in zip(first, second)]
        return nest.pack_sequence_as(results[0], merged)


def smart_cond(
    pred: TensorLike,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    name: str | None = None,
) -> Any:
    """Like `cond`, but if `pred` is known now, only the branch that is taken is built."""
    known = constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()
