"""`while_loop`: a body that is built once and run many times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from slimlite._types import Array
from slimlite.graph import (
    DType,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    ancestors,
    as_sizes,
    get_default_graph,
    name_scope,
)
from slimlite.graph.sizes import Sizes, compatible, show
from slimlite.ops.base import Op, convert_to_tensor
from slimlite.ops.core import sources
from slimlite.ops.flow import dependencies, structures
from slimlite.ops.stateful.resources import RunContext

__all__ = ["Function", "while_loop"]


@dataclass(eq=False)
class Function:
    """Part of a graph, as an op's attribute. The kernel runs it with `RunContext.call`.

    Attributes:
        parameters: The tensors that the callable takes values for.
        results: The tensors whose values it returns.
        start: Ops older than this one are outside, and have run already.
    """

    parameters: list[Tensor]
    results: list[Tensor]
    start: Operation


class LoopVariable(sources.Placeholder):
    def compute(self) -> Array:
        raise ValueError("It exists only inside its while_loop, so return it as a loop variable.")


class While(Op):
    """Takes the first values of the loop variables, then the outer tensors that the loop reads."""

    cond: Any
    body: Any
    invariants: list[Sizes]
    signature = "A*"
    several = True
    stateful = True
    contextual = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return inputs[: len(self.invariants)]

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return self.invariants

    def compute(self, run: RunContext, *inputs: Array) -> list[Array]:
        values, outer = list(inputs[: len(self.invariants)]), inputs[len(self.invariants) :]
        while run.call(self.cond, [*values, *outer])[0]:
            values = run.call(self.body, [*values, *outer])
            for value, invariant in zip(values, self.invariants):
                _check_shape(value.shape, invariant)
        return values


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

    A loop has no gradient: asking for one raises an error, or gives none if `back_prop` is False.
    `parallel_iterations` and `swap_memory` are hints with no effect.
    """
    with name_scope(name, "while", structures.flows(loop_vars)) as scope:
        graph = get_default_graph()
        first = [convert_to_tensor(each) for each in structures.flows(loop_vars)]
        shapes = first if shape_invariants is None else structures.leaves(shape_invariants)
        invariants = [as_sizes(getattr(each, "shape", each)) for each in shapes]
        if len(invariants) != len(first):
            raise ValueError("shape_invariants needs one TensorShape for each loop variable.")
        leaves = zip(structures.leaves(loop_vars), invariants)
        invariants = [() if isinstance(x, structures.Flowing) else sizes for x, sizes in leaves]
        first.append(convert_to_tensor(0))  # The number of iterations so far.
        invariants.append(())

        start = dependencies.no_op("start")
        with graph.within(control_inputs=(), in_loop=True):
            inner = [LoopVariable(x.dtype, sizes)() for x, sizes in zip(first, invariants)]
            arguments = structures.repacked(loop_vars, inner)
            arguments = arguments if isinstance(arguments, list | tuple) else [arguments]
            going = convert_to_tensor(cond(*arguments), "bool")
            if maximum_iterations is not None:
                going &= inner[-1] < sources.cast(maximum_iterations, "int32")
            returned = body(*arguments)
            structures.check_keys(loop_vars, returned, f"{scope[:-1]}: loop_vars and the results")
            results = [*structures.flows(returned), inner[-1] + 1]
            if len(results) != len(inner):
                raise ValueError(
                    f"The body of {scope[:-1]} returns {len(results) - 1} values for "
                    f"{len(inner) - 1} loop variables."
                )
            results = [convert_to_tensor(y, x.dtype) for x, y in zip(inner, results)]
        for result, invariant in zip(results, invariants):
            _check_shape(result.sizes, invariant)

        outer, earlier = _reads_from_outside([going, *results], start)
        test, step = (Function([*inner, *outer], each, start) for each in ([going], results))
        with graph.control_dependencies(earlier):
            op = While(test, step, invariants).build(*first, *outer, name=scope)
        last = [each if back_prop else sources.stop_gradient(each) for each in op.outputs[:-1]]
        packed = structures.repacked(loop_vars, last)
        single = isinstance(packed, list | tuple) and len(packed) == 1
        return packed[0] if single and not return_same_structure else packed


def _reads_from_outside(
    results: list[Tensor], start: Operation
) -> tuple[list[Tensor], list[Operation]]:
    """The older tensors that a loop reads, and the older ops that it waits for."""
    found = ancestors(
        (result.op for result in results), lambda op: op.dependencies() if op.id > start.id else ()
    )
    inside = [op for op in found if op.id > start.id]
    read = [*results, *(x for op in inside for x in (*op.inputs, *(p for p, _ in op.guard)))]
    outer = [x for x in read if x.op.id < start.id and x.op.type != "VariableV2"]
    earlier = [each for op in inside for each in op.control_inputs if each.id < start.id]
    return list(dict.fromkeys(outer)), earlier
