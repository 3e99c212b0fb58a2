"""Functions of `tf` that are older spellings of others, or a line or two on top of them."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from slimlite import graph, ops, variables
from slimlite.graph import DTypeLike, GraphKeys, Operand, Operation, Tensor, TensorLike
from slimlite.ops import math
from slimlite.variables import Variable

__all__ = [
    "add_check_numerics_ops",
    "all_variables",
    "arg_max",
    "arg_min",
    "dimension_at_index",
    "get_local_variable",
    "get_static_value",
    "init_scope",
    "initialize_all_tables",
    "initialize_all_variables",
    "initialize_local_variables",
    "initialize_variables",
    "is_numeric_tensor",
    "is_tensor",
    "moving_average_variables",
    "op_scope",
    "tables_initializer",
    "variable_op_scope",
]

T = TypeVar("T")

all_variables = variables.global_variables
get_static_value = ops.constant_value
initialize_all_variables = variables.global_variables_initializer
initialize_local_variables = variables.local_variables_initializer
initialize_variables = variables.variables_initializer


def arg_max(
    input: TensorLike, dimension: Any, output_type: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """`argmax` with its older arguments."""
    return math.argmax(input, dimension, name=name, output_type=output_type)


def arg_min(
    input: TensorLike, dimension: Any, output_type: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """`argmin` with its older arguments."""
    return math.argmin(input, dimension, name=name, output_type=output_type)


def dimension_at_index(shape: graph.TensorShape, index: int) -> Any:
    """`shape[index]`."""
    return shape[index]


def is_tensor(x: object) -> bool:
    """Whether it is a tensor or a variable."""
    return isinstance(x, Operand)


def get_local_variable(
    name: str, *args: Any, collections: Iterable[str] = (), **kwargs: Any
) -> Any:
    """`get_variable` for one that is neither trained nor saved."""
    keys = [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    kwargs.update(trainable=False, collections=keys)
    return variables.get_variable(name, *args, **kwargs)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    """The variables whose moving averages are kept."""
    return graph.get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """An op that runs those in `GraphKeys.TABLE_INITIALIZERS`."""
    return ops.group(graph.get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


initialize_all_tables = tables_initializer


def init_scope() -> AbstractContextManager[None]:
    """Build outside all control flow and control dependencies."""
    return graph.control_dependencies(None)


def op_scope(
    values: Iterable[Any], name: str | None, default_name: str | None = None
) -> AbstractContextManager[str]:
    """`name_scope` with its older order of arguments."""
    return graph.name_scope(name, default_name, values)


@contextmanager
def variable_op_scope(
    values: Iterable[Any], name_or_scope: Any, default_name: str | None = None, **kwargs: Any
) -> Iterator[variables.VariableScope]:
    """`variable_scope` with its older order of arguments."""
    with variables.variable_scope(name_or_scope, default_name, values, **kwargs) as scope:
        yield scope


def is_numeric_tensor(tensor: object) -> bool:
    """Whether it is a tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype.numpy.kind in "iufc"


def add_check_numerics_ops() -> Operation:
    """An op that runs `check_numerics` on every float tensor of the default graph."""
    checks: list[Tensor] = []
    for op in graph.get_default_graph().get_operations():
        for y in op.outputs:
            if y.dtype.is_floating and op.guard:
                raise ValueError(f"add_check_numerics_ops cannot check {y.name}, within a cond.")
            if y.dtype.is_floating:
                with graph.control_dependencies(checks[-1:]):  # So the first fault is reported.
                    checks.append(ops.check_numerics(y, y.name))
    return ops.group(checks[-1:])


def outside_compilation(computation: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Call a function. TensorFlow does no more than that where there is no TPU."""
    return computation(*args, **kwargs)


def __getattr__(name: str) -> Any:
    """The functions that an earlier release had here, which pickles may still name."""
    homes = {"report_uninitialized_variables": "variables", "sparse_to_dense": "ops.sparse.dense"}
    if name not in homes:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"slimlite.{homes[name]}:{name}")
