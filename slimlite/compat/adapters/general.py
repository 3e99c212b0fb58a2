"""Functions of `tf` that are older spellings of others, or a line or two on top of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from slimlite import graph, ops, variables
from slimlite.graph import DTypeLike, GraphKeys, Operand, Operation, Tensor, TensorLike
from slimlite.ops import array, math
from slimlite.variables import Variable

__all__ = [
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
    "report_uninitialized_variables",
    "sparse_to_dense",
    "tables_initializer",
    "variable_op_scope",
]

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
    """An op that runs those in `GraphKeys.TABLE_INITIALIZERS`, of which slimlite adds none."""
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


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of those variables, by default all the global and local ones, that lack values."""
    every = variables.global_variables() + variables.local_variables()
    listed = every if var_list is None else list(var_list)
    with graph.name_scope(name):
        names = ops.constant([each.op.name for each in listed], "string")
        if not listed:
            return names
        ready = array.stack([ops.is_variable_initialized(each) for each in listed])
        return array.boolean_mask(names, ~ready)


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor that holds the values at these indices, and `default_value` elsewhere.

    `validate_indices` is a hint with no effect: the indices may be in any order, and the last of
    equal ones counts.
    """
    with graph.name_scope(name, "SparseToDense", [sparse_indices, sparse_values]):
        shape = array.cast(output_shape, "int32")
        indices = array.reshape(array.cast(sparse_indices, "int32"), [-1, array.size(shape)])
        values = ops.convert_to_tensor(sparse_values)
        default = ops.convert_to_tensor(default_value, dtype_hint=values.dtype)
        return array.tensor_scatter_update(
            array.fill(shape, default),
            indices,
            array.broadcast_to(values, array.shape(indices)[:1]),
        )
