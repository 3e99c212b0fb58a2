"""Ops that call Python: for a value, for a gradient, or to print."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from slimlite import errors
from slimlite._types import Array
from slimlite.graph import (
    DType,
    GraphKeys,
    Operand,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    as_dtype,
    dtypes,
    graph_of,
    nest,
)
from slimlite.graph.sizes import Sizes
from slimlite.graph.subgraph import Subgraph, Tracer
from slimlite.ops.arrays import filling
from slimlite.ops.base import Op, convert_to_tensor, declare
from slimlite.ops.core import sources
from slimlite.ops.core.conversion import as_strings
from slimlite.ops.flow import checks

__all__ = [
    "Print",
    "PrintValues",
    "custom_gradient",
    "grad_pass_through",
    "numpy_function",
    "print_",
    "py_func",
]


@declare(
    "PyFunc(input: *Tin; token: string, Tout as types) -> output: *Tout",
    "PyFuncStateless(input: *Tin; token: string, Tout as types) -> output: *Tout",
)
class PyFunc(Op):
    func: Callable[..., Any]
    types: tuple[DType, ...]
    signature = "A*"
    several = True
    stateful = True
    derived = ("token",)
    token = "slimlite"  # TensorFlow's number for the function, which means nothing in a file.

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        raise errors.UnimplementedError("It called a Python function, which no file can hold.")

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return self.types

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [None] * len(self.types)

    def compute(self, *inputs: Array) -> list[Array]:
        try:
            # Copies, both ways: the function may write to its arguments, or keep them.
            returned = self.func(*(np.array(x, order="C")[()] for x in inputs))
        except StopIteration as error:
            raise errors.OutOfRangeError("the function raised StopIteration.") from error
        results = returned if isinstance(returned, list | tuple) else [returned]
        if not self.types:
            return []
        if len(results) != len(self.types):
            raise ValueError(f"the function returns {len(results)} values, not {len(self.types)}.")
        arrays = [np.array(each) for each in results]
        for index, (array, dtype) in enumerate(zip(arrays, self.types)):
            if dtype is dtypes.string:
                arrays[index] = as_strings(results[index])
            elif array.dtype != dtype.numpy:
                raise ValueError(
                    f"value {index} that the function returns is {array.dtype}, but Tout says "
                    f"{dtype}. Convert it with astype."
                )
        return arrays

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        return []


def py_func(
    func: Callable[..., Any],
    inp: Iterable[TensorLike],
    Tout: Any,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """An op that calls `func` on arrays. Its results have unknown shapes, and no gradient.

    Args:
        func: Takes an array for each of `inp`, and returns one for each of `Tout`.
        inp: The tensors to pass.
        Tout: A dtype, which gives a tensor, or a list of them, which gives a list.
        stateful: A hint with no effect: the function is called in every run.
        name: The op's name.
    """
    listed = isinstance(Tout, list | tuple)
    types = tuple(map(as_dtype, Tout if listed else [] if Tout is None else [Tout]))
    definition = PyFunc(func, types).as_type("PyFunc" if stateful else "PyFuncStateless")
    op = definition.build(*inp, name=name)
    return op if not types else op.outputs if listed else op.outputs[0]


def numpy_function(
    func: Callable[..., Any], inp: Iterable[TensorLike], Tout: Any, name: str | None = None
) -> Any:
    """`py_func` under its later name."""
    return py_func(func, inp, Tout, name=name)


def _variables_read(body: Subgraph) -> list[Operand]:
    """The trainable variables that a body captures, or makes for itself."""
    read = {x for op in body.ops for x in op.inputs} | set(body.captures)
    trainable = body.tracer.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return [variable for variable in trainable if variable.graph_element() in read]


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that returns its result and a function for its gradient.

    The gradient function takes a gradient for each result, and returns one for each argument. If
    `f` reads trainable variables, it also takes `variables=` and returns a pair: the gradients of
    the arguments, and a list of those of the variables.

    >>> @custom_gradient
    ... def reverse_gradient(x):
    ...     return x, lambda dy: -dy
    >>> x = convert_to_tensor([1.0, 2.0])
    >>> slim.gradients(reverse_gradient(x), x)[0].numpy().tolist()
    [-1.0, -1.0]
    """

    @functools.wraps(f)
    def decorated(*args: TensorLike, **kwargs: Any) -> Any:
        inputs = [sources.identity(each) for each in args]
        tracer = Tracer(graph_of(inputs))
        with tracer.entered(deferred=False):
            result, gradient = f(*inputs, **kwargs)
            results = [convert_to_tensor(each) for each in nest.flatten(result)]
        variables = _variables_read(tracer.close(inputs, results))
        accepted = inspect.getfullargspec(gradient)
        if variables and not (accepted.varkw or "variables" in accepted.args + accepted.kwonlyargs):
            raise TypeError(
                f"{f.__name__} reads the variable {variables[0].name}, so its gradient function "
                "must take a keyword argument named variables."
            )

        def backward(op: Operation, *gradients: Tensor | None) -> list[Tensor | None]:
            incoming = [
                filling.zeros_like(y) if dy is None else dy
                for y, dy in zip(op.outputs[: len(results)], gradients)
            ]
            found = gradient(*incoming, variables=variables) if variables else gradient(*incoming)
            flat = nest.flatten(found)
            if len(flat) != len(inputs) + len(variables):
                raise ValueError(
                    f"The gradient function of {f.__name__} returns {len(flat)} gradients for "
                    f"{len(inputs)} arguments and {len(variables)} variables."
                )
            return [x if x is None else convert_to_tensor(x) for x in [None] * len(results) + flat]

        op = sources.IdentityN(backward).build(*results, *inputs, *variables)
        return nest.pack_sequence_as(result, op.outputs)

    return decorated


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with the gradient of the identity: a straight-through estimator."""

    def passed(*args: Tensor, **kwargs: Any) -> Any:
        def gradient(*incoming: Tensor, variables: Sequence[Any] = ()) -> Any:
            return incoming, [None] * len(variables)

        return f(*args, **kwargs), gradient

    return custom_gradient(passed)


@declare("Print(input: T, data: *U; message='', first_n=-1, summarize=3) -> output: T")
class PrintValues(Op):
    message: str
    first_n: int
    summarize: int
    signature = "TA*"
    stateful = True
    _runs = 0

    def compute(self, x: Array, *data: Array) -> Array:
        self._runs += 1
        if self.first_n < 0 or self._runs <= self.first_n:
            parts = (checks.summarized(each, self.summarize) for each in data)
            sys.stderr.write(f"{self.message}{''.join(parts)}\n")
        return x

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy]


def Print(
    input_: TensorLike,
    data: Iterable[TensorLike],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """The same value. Computing it prints `message` and `data` to standard error.

    It prints `summarize` entries of each tensor, three by default, in the `first_n` runs.
    """
    limits = -1 if first_n is None else first_n, 3 if summarize is None else summarize
    return PrintValues(message or "", *limits)(input_, *data, name=name)


def print_(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int | None = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """An op that prints tensors, which may be nested among other values, to standard error.

    It shows the first and last `summarize` entries along each axis, or all for -1.
    """
    if output_stream is not None and not hasattr(output_stream, "write"):
        raise ValueError(f"output_stream must be a stream like sys.stdout, not {output_stream!r}.")
    leaves, edge = nest.flatten(inputs), 3 if summarize is None else summarize

    def write(*values: Any) -> None:
        remaining = iter(values)
        filled = [next(remaining) if isinstance(each, Operand) else each for each in leaves]
        filled = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in filled]
        with np.printoptions(edgeitems=max(edge, 1), threshold=sys.maxsize if edge < 0 else 0):
            text = sep.join(map(str, nest.pack_sequence_as(inputs, filled)))
        (output_stream or sys.stderr).write(text + end)

    tensors = [each for each in leaves if isinstance(each, Operand)]
    return PyFunc(write, ()).build(*tensors, name=name or "PrintV2")
