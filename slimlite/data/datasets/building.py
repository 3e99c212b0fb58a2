"""Adding a dataset's op to the graph, and tracing the functions that it calls."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from slimlite._types import Array
from slimlite.data.datasets import specs
from slimlite.data.datasets.streams import Recipe
from slimlite.errors import InvalidArgumentError
from slimlite.graph import (
    DType,
    Graph,
    GraphKeys,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    composite,
    dtypes,
    graph_of,
)
from slimlite.graph.sizes import Sizes, with_rank
from slimlite.graph.subgraph import HigherOrder, Subgraph, Tracer
from slimlite.ops import array
from slimlite.ops.base import Op, convert_to_tensor
from slimlite.ops.stateful.resources import RunContext, boxed
from slimlite.runtime.program import Body

__all__ = [
    "AUTOTUNE",
    "Function",
    "Make",
    "PipelineOp",
    "file_names",
    "inner_spec",
    "predicate",
    "stage",
    "traced",
]

AUTOTUNE = -1

Make: TypeAlias = Callable[..., Recipe]

_LEAST = {
    **dict.fromkeys(["batch_size", "block_length", "num_shards", "shift", "size", "stride"], 1),
    **dict.fromkeys(["buffer_size", "record_bytes"], 1),
    **dict.fromkeys(["depth", "footer_bytes", "header_bytes", "index"], 0),
    **dict.fromkeys(["cycle_length", "num_parallel_calls"], 1),
}
_OPTIONAL = {"footer_bytes", "header_bytes", "num_parallel_calls", "seed"}
_TUNED = ("cycle_length", "depth", "num_parallel_calls")


def _check_setting(name: str, value: int) -> None:
    if value < _LEAST.get(name, value) and not (value == AUTOTUNE and name in _TUNED):
        shown = "buffer_size" if name == "depth" else name
        raise InvalidArgumentError(f"{shown} must be at least {_LEAST[name]}, not {value}.")


class PipelineOp(Op, HigherOrder):
    """An op of an input pipeline that calls Python, so no graph file can hold it.

    Attributes:
        kind: TensorFlow's name for the type.
        bodies: The functions that it runs.
    """

    kind: str
    bodies: tuple[Subgraph, ...]
    signature = "A*"

    @property
    def type(self) -> str:
        return self.kind

    def gradient(self, *_: Any, **__: Any) -> list[Tensor]:
        return []

    def add(self, *inputs: Tensor, name: str | None = None) -> Operation:
        """Add the op, with what its bodies capture."""
        graph = graph_of([*inputs, *self.captures()])
        with graph.control_dependencies(self.control_inputs()):
            return self.build(*inputs, *self.captures(), name=name)


def _kept(value: Array | Body) -> Any:
    """An input that outlives its run. A fed array is the caller's own, who may change it."""
    if isinstance(value, Body):
        return value._replace(captured=[_kept(each) for each in value.captured])
    return value.copy() if value.flags.writeable else value


class _Stage(PipelineOp):
    """Gives a dataset. Its last own inputs are whole numbers, which `make` gets as keywords."""

    make: Make
    settings: tuple[str, ...]

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.variant

    def shape(self, *inputs: Spec) -> Sizes:
        return ()

    def compute(self, run: RunContext, *inputs: Any) -> Array:
        border = len(inputs) - len(self.settings)
        settings = {name: int(value.item()) for name, value in zip(self.settings, inputs[border:])}
        for name, value in settings.items():
            _check_setting(name, value)
        return boxed(self.make(*map(_kept, inputs[:border]), **settings))


def stage(
    kind: str,
    make: Make,
    inputs: Sequence[Tensor] = (),
    functions: Sequence[Function] = (),
    **settings: TensorLike,
) -> Tensor:
    """The tensor of a dataset, whose value is `make(*functions, *inputs, **settings)`.

    Args:
        kind: TensorFlow's name for the op.
        make: Gets an array for each input, and an int for each setting that is not None.
        inputs: Tensors, those of other datasets among them.
        functions: Traced functions.
        settings: Whole numbers and flags, which may be tensors.
    """
    given, numbers = {name: x for name, x in settings.items() if x is not None}, []
    if missing := settings.keys() - given.keys() - _OPTIONAL:
        raise ValueError(f"{' and '.join(sorted(missing))} cannot be None.")
    with graph_of([*inputs, *given.values()]).as_default():
        for name, value in given.items():
            hint = None if isinstance(value, bool) else dtypes.int64
            x = convert_to_tensor(value, name=name, dtype_hint=hint)
            if not (x.dtype.is_integer or x.dtype.is_bool):
                raise TypeError(f"{name} must be a whole number, not {value!r}.")
            with_rank(x.sizes, 0, name)
            if x.known is not None and x.known.item() is not None:
                _check_setting(name, x.known.item())
            numbers.append(x)
        op = _Stage(kind, tuple(each.body for each in functions), make, tuple(given))
        return op.add(*inputs, *numbers).outputs[0]


def file_names(names: Any) -> Tensor:
    """A vector of strings, from one path or from several."""
    if isinstance(names, list | tuple):
        names = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in names]
    x = convert_to_tensor(os.fspath(names) if isinstance(names, os.PathLike) else names, "string")
    return array.reshape(x, [-1])


class Function(NamedTuple):
    """A traced function, and the spec of what it returns."""

    body: Subgraph
    returns: Any


def traced(graph: Graph, function: Callable[..., Any], arguments: Any) -> Function:
    """Trace a function of an element that has these specs. A plain tuple gives an argument each."""
    if not callable(function):
        raise TypeError(f"Expected a function, but got {type(function).__name__}.")
    tracer = Tracer(graph)
    before = {key: len(graph.get_collection_ref(key)) for key in graph.collections}
    with graph.as_default(), graph.name_scope("dataset_function"):
        parameters = [tracer.parameter(*part, "args") for part in specs.flat_specs(arguments)]
        with tracer.entered():
            element = specs.packed(arguments, parameters)
            returned = function(*element) if type(element) is tuple else function(element)
            try:
                results = specs.as_element(tuple(returned) if type(returned) is list else returned)
            except (TypeError, ValueError) as error:
                name = getattr(function, "__name__", "The function")
                raise TypeError(f"{name} must return tensors, or a nest of them: {error}") from None
    _forget_collected(graph, tracer, before)
    body = tracer.close(parameters, composite.flatten(results, sort_keys=True))
    return Function(body, specs.specs_of(results))


def _forget_collected(graph: Graph, tracer: Tracer, before: Mapping[Any, int]) -> None:
    """Drop what a function collected, such as a summary, since that cannot run outside it."""
    for key in set(graph.collections) - {GraphKeys.TABLE_INITIALIZERS}:
        items, start = graph.get_collection_ref(key), before.get(key, 0)
        items[start:] = [
            x
            for x in items[start:]
            if not (isinstance(op := getattr(x, "op", x), Operation) and op in tracer)
        ]


def inner_spec(found: Function) -> Any:
    """The spec of the elements of the dataset that a function must return."""
    if not isinstance(found.returns, specs.DatasetSpec):
        raise TypeError(f"The function must return a Dataset, not {found.returns}.")
    return found.returns.element_spec


def predicate(found: Function) -> Function:
    """The same function, which must return one bool."""
    wanted = specs.TensorSpec([], dtypes.bool_)
    if not (isinstance(found.returns, specs.TypeSpec) and wanted.is_compatible_with(found.returns)):
        raise ValueError(f"The predicate must return a scalar bool tensor, not {found.returns}.")
    return found
