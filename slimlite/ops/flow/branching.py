"""Choosing what runs: `cond` and `case`.

`cond` builds both branches in the graph and gives their ops a guard: the runtime skips an op whose
guard does not hold, and `Merge` picks the result of the branch that ran.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from slimlite._types import Array
from slimlite.graph import (
    Operation,
    Spec,
    Tensor,
    TensorLike,
    composite,
    control_dependencies,
    name_scope,
    nest,
)
from slimlite.graph.sizes import Sizes, count, relax
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import joining
from slimlite.ops.base import Op, constant_value, convert_to_tensor, either
from slimlite.ops.core import sources
from slimlite.ops.flow.checks import Assert
from slimlite.ops.flow.dependencies import with_dependencies

__all__ = [
    "Merge",
    "branch",
    "case",
    "cond",
    "smart_cond",
    "switch_case",
]


class Merge(Op):
    """Takes a predicate and a value from each branch, only one of which has been computed."""

    signature = "BTT"
    keeps_inputs = False

    def inherited_guard(self, inputs: Sequence[Tensor]) -> list[tuple[Tensor, bool]]:
        predicate, if_true, if_false = (tensor.op.guard for tensor in inputs)
        return [*predicate, *(pair for pair in if_true if pair in if_false)]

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
                gradients.append(sources.identity(dy))
        return gradients


def branch(predicate: Tensor, taken: bool) -> AbstractContextManager[None]:
    """Make ops built in a `with` block run only if the predicate has the value `taken`."""
    graph = predicate.graph
    return graph.within(guard=(*graph.frame.guard, (graph.readable(predicate), taken)))


def _branch_result(value: Any, predicate: Tensor) -> Tensor | None:
    if isinstance(value, Operation):
        return with_dependencies([value], predicate)
    return None if value is None else sources.identity(value)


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
                built = build()
                leaves = [_branch_result(x, predicate) for x in composite.flatten(built)]
                result = composite.pack(built, leaves)
            single = not strict and isinstance(result, list | tuple) and len(result) == 1
            results.append(result[0] if single else result)
        nest.assert_same_keys(results[0], results[1], f"{scope[:-1]}: both branches")
        first, second = (composite.flatten(each, sort_keys=True) for each in results)
        kinds = [[getattr(each, "dtype", None) for each in leaves] for leaves in (first, second)]
        if kinds[0] != kinds[1]:
            raise ValueError(
                f"{scope[:-1]}: both branches must return the same number and types of values, "
                f"but they return {kinds[0]} and {kinds[1]}."
            )
        merged = [None if a is None else Merge()(predicate, a, b) for a, b in zip(first, second)]
        return composite.pack(results[0], merged, sort_keys=True)


def smart_cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Like `cond`, but if `pred` is known now, only the branch that is taken is built."""
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("true_fn and false_fn must both be functions of no arguments.")
    known = constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def _first_true(
    pairs: Sequence[tuple[TensorLike, Callable[[], Any]]], default: Callable[[], Any], strict: bool
) -> Any:
    build = default
    for predicate, function in reversed(pairs):
        build = functools.partial(cond, predicate, function, build, strict)
    return build()


def case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """What the function of the first true predicate builds, or else what `default` builds.

    It is an error in a run if none is true and there is no default, or if several are true and
    the case is `exclusive`. A plain dict of pairs is tried in order of the predicates' names.
    """
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    if type(pred_fn_pairs) is dict:
        pairs.sort(key=lambda pair: pair[0].name)
    if not pairs:
        raise ValueError("case needs at least one pair of a predicate and a function.")
    with name_scope(name, "case", [predicate for predicate, _ in pairs]):
        predicates = joining.stack([predicate for predicate, _ in pairs])
        true, checked = reductions.reduce_sum(sources.to_int32(predicates)), []
        if exclusive:
            checked.append(Assert(true <= 1, ["More than one case is true:", predicates], -1))
        if default is None:
            checked.append(Assert(true >= 1, ["No case is true, and there is no default."]))
            default = pairs.pop()[1]
        with control_dependencies(checked):
            return _first_true(pairs, default, strict)


def switch_case(
    branch_index: TensorLike,
    branch_fns: Any,
    default: Callable[[], Any] | None = None,
    name: str | None = "switch_case",
) -> Any:
    """What the numbered function builds. Any other number picks `default`, or else the last."""
    items = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    functions: dict[Any, Any] = dict(enumerate(items) if all(map(callable, items)) else items)
    if not items or sorted(functions) != list(range(len(items))):
        raise ValueError(
            f"The branches must be numbered from 0 with no gaps, not {list(functions)}."
        )
    with name_scope(name, "switch_case", [branch_index]):
        last = default or functions.pop(len(items) - 1)
        pairs = [(elementwise.equal(branch_index, key), each) for key, each in functions.items()]
        return _first_true(pairs, last, False)
