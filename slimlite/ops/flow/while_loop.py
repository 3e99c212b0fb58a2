"""`while_loop`: a body that is built once and run many times."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

from slimlite._types import Array
from slimlite.graph import (
    DType,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    as_sizes,
    composite,
    dtypes,
    get_default_graph,
    name_scope,
    nest,
)
from slimlite.graph.sizes import Sizes, compatible, show
from slimlite.graph.subgraph import HigherOrder, Subgraph, Tracer
from slimlite.ops.base import Op, convert_to_tensor
from slimlite.ops.core import sources
from slimlite.ops.flow import lists, loop_gradients
from slimlite.ops.stateful.resources import RunContext, boxed

__all__ = ["While", "build_loop", "while_loop"]

Function: TypeAlias = Callable[[Sequence[Array]], list[Array]]


class While(Op, HigherOrder):
    """Takes the first values of the loop variables, and gives their last.

    Attributes:
        bodies: The condition and the step, whose parameters are the loop variables. The last
            of those counts the turns. Any further result of the step gives an output too: the list
            of its values on every turn.
        skipped: The further results that this run has no use for.
    """

    bodies: tuple[Subgraph, ...]
    skipped: frozenset[int] = frozenset()
    signature = "A*"
    several = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        step = self.bodies[1]
        listed = len(step.results) - len(step.parameters)
        return [each.dtype for each in step.parameters] + [dtypes.variant] * listed

    def shape(self, *inputs: Spec) -> list[Sizes]:
        step = self.bodies[1]
        listed = len(step.results) - len(step.parameters)
        return [*(each.sizes for each in step.parameters), *[()] * listed]

    def for_outputs(self, wanted: Sequence[bool]) -> While:
        cond, step = self.bodies
        skipped = {i for i in range(len(step.parameters), len(step.results)) if not wanted[i]}
        if not skipped:
            return self
        results = (step.parameters[-1] if i in skipped else y for i, y in enumerate(step.results))
        return While((cond, dataclasses.replace(step, results=tuple(results))), frozenset(skipped))

    def compute(
        self, run: RunContext, cond: Function, body: Function, *first: Array
    ) -> list[Array]:
        values, invariants = list(first), self.shape()
        listed: list[dict[int, Array | None]] = [{} for _ in invariants[len(first) :]]
        kept = [(i, items) for i, items in enumerate(listed, len(first)) if i not in self.skipped]
        turn = 0
        while cond(values)[0]:
            results = body(values)
            values = results[: len(first)]
            for value, invariant in zip(values, invariants):
                _check_shape(value.shape, invariant)
            for place, items in kept:
                items[turn] = results[place]
            turn += 1
        return values + [boxed(lists.Items(turn, items)) for items in listed]

    def gradient(
        self, op: Operation, *incoming: Tensor | None, active: Collection[Tensor]
    ) -> list[Tensor | None]:
        return loop_gradients.loop_gradient(op, incoming, active)


def build_loop(cond: Subgraph, body: Subgraph, first: Sequence[Tensor], name: str) -> Operation:
    """Add the op of a loop whose bodies have been traced."""
    definition = While((cond, body))
    with cond.tracer.graph.control_dependencies(definition.control_inputs()):
        return definition.build(*first, *definition.captures(), name=name)


def _check_shape(sizes: Sizes, invariant: Sizes) -> None:
    if not compatible(sizes, invariant):
        raise ValueError(
            f"a loop variable has shape {show(invariant)} before an iteration and {show(sizes)} "
            "after it. Allow that with shape_invariants."
        )


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: TensorLike = None,
    return_same_structure: bool = False,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` is true.

    Gradients flow to the first values, and to the tensors and variables that `body` reads, unless
    `back_prop` is False. `parallel_iterations` and `swap_memory` are hints with no effect.
    """
    flat = composite.flatten(loop_vars, sort_keys=True)
    with name_scope(name, "while", flat) as scope:
        first = [convert_to_tensor(each) for each in flat]
        invariants = _invariants(composite.pack(loop_vars, first, sort_keys=True), shape_invariants)
        first.append(convert_to_tensor(0, name="turns"))

        tracer = Tracer(get_default_graph())
        inner = [tracer.parameter(x.dtype, sizes) for x, sizes in zip(first, [*invariants, ()])]
        with tracer.entered():
            arguments = composite.pack(loop_vars, inner, sort_keys=True)
            bare = not isinstance(arguments, list | tuple)
            going = convert_to_tensor(cond(arguments) if bare else cond(*arguments), "bool")
            if maximum_iterations is not None:
                going &= inner[-1] < sources.cast(maximum_iterations, "int32")
            returned = body(arguments) if bare else body(*arguments)
            nest.assert_same_keys(loop_vars, returned, f"{scope[:-1]}: loop_vars and the results")
            results = [*composite.flatten(returned, sort_keys=True), inner[-1] + 1]
            if len(results) != len(inner):
                raise ValueError(
                    f"The body of {scope[:-1]} returns {len(results) - 1} values for "
                    f"{len(inner) - 1} loop variables."
                )
            results = [convert_to_tensor(y, x.dtype) for x, y in zip(inner, results)]
        for result, invariant in zip(results, invariants):
            _check_shape(result.sizes, invariant)

        op = build_loop(tracer.close(inner, [going]), tracer.close(inner, results), first, scope)
        leave = sources.identity if back_prop else sources.stop_gradient
        last = [leave(each, name="Exit") for each in op.outputs[:-1]]
        packed = composite.pack(loop_vars, last, sort_keys=True)
        single = isinstance(packed, list | tuple) and len(packed) == 1
        return packed[0] if single and not return_same_structure else packed


def _invariants(loop_vars: Any, shape_invariants: Any) -> list[Sizes]:
    """The shape that each tensor of the loop variables keeps."""
    leaves = nest.flatten(loop_vars, sort_keys=True)
    shapes = leaves if shape_invariants is None else nest.flatten(shape_invariants, sort_keys=True)
    if len(shapes) != len(leaves):
        raise ValueError("shape_invariants needs one TensorShape for each loop variable.")
    found: list[Sizes] = []
    for leaf, shape in zip(leaves, shapes):
        sizes = None if isinstance(shape, composite.Composite) else getattr(shape, "shape", shape)
        if isinstance(leaf, composite.Composite):
            found += leaf.invariants(as_sizes(sizes))
        else:
            found.append(as_sizes(sizes))
    return found
