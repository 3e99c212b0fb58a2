"""TF-Slim's ways to make a variable, and the global step."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from slimlite.graph import (
    DTypeLike,
    Graph,
    GraphKeys,
    Operand,
    TensorLike,
    add_to_collection,
    get_collection,
    get_default_graph,
)
from slimlite.scoping import add_arg_scope
from slimlite.variables.core import Variable
from slimlite.variables.initializers import Zeros
from slimlite.variables.scopes import get_variable

__all__ = [
    "add_model_variable",
    "assert_global_step",
    "create_global_step",
    "get_global_step",
    "get_or_create_global_step",
    "global_variable",
    "local_variable",
    "model_variable",
    "variable",
]


@add_arg_scope
def variable(
    name: str,
    shape: Any = None,
    dtype: DTypeLike | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    device: object = None,
    partitioner: None = None,
    custom_getter: Callable[..., Any] | None = None,
    use_resource: bool | None = None,
    synchronization: object = None,
    aggregation: object = None,
) -> Any:
    """`get_variable`, taking defaults from `arg_scope`. `device` is a hint with no effect.

    `custom_getter(name, **options)` stands in for `get_variable`.
    """
    return (custom_getter or get_variable)(
        name,
        shape=shape,
        dtype=dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=trainable,
        collections=None if collections is None else list(dict.fromkeys(collections)),
        partitioner=partitioner,
    )


@add_arg_scope
def model_variable(
    name: str,
    shape: Any = None,
    dtype: DTypeLike | None = "float32",
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    device: object = None,
    partitioner: None = None,
    custom_getter: Callable[..., Any] | None = None,
    use_resource: bool | None = None,
    synchronization: object = None,
    aggregation: object = None,
) -> Any:
    """A `variable` that is part of the model, as opposed to an optimizer's or a counter."""
    keys = [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    options = {"partitioner": partitioner, "custom_getter": custom_getter}
    return variable(name, shape, dtype, initializer, regularizer, trainable, keys, **options)  # type: ignore[arg-type]


def add_model_variable(var: Variable) -> None:
    """Count a variable that was made some other way as part of the model."""
    if var not in get_collection(GraphKeys.MODEL_VARIABLES):
        add_to_collection(GraphKeys.MODEL_VARIABLES, var)


def local_variable(
    initial_value: TensorLike,
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Variable:
    """A variable that is neither trained nor saved."""
    return Variable(initial_value, False, [GraphKeys.LOCAL_VARIABLES], validate_shape, name=name)


def global_variable(
    initial_value: TensorLike,
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Variable:
    """A variable that is saved but not trained."""
    return Variable(initial_value, False, None, validate_shape, name=name)


def assert_global_step(global_step_tensor: Any) -> None:
    """Raise TypeError unless this can be a global step: a scalar integer variable or tensor."""
    if not isinstance(global_step_tensor, Operand):
        raise TypeError(
            f"Existing 'global_step' must be a Variable or Tensor: {global_step_tensor}."
        )
    step = global_step_tensor.graph_element()
    if not step.dtype.is_integer:
        raise TypeError(f"Existing 'global_step' does not have integer type: {step.dtype}.")
    if step.sizes:
        raise TypeError(f"Existing 'global_step' is not scalar: {step.shape}.")


def get_global_step(graph: Graph | None = None) -> Any:
    """The variable that counts training steps, or None if there is none."""
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP) or graph.get_collection(
        GraphKeys.GLOBAL_VARIABLES, "global_step:0"
    )
    if len(found) > 1:
        raise ValueError(f"There are several global steps: {[each.name for each in found]}.")
    if found:
        assert_global_step(found[0])
    return found[0] if found else None


def create_global_step(graph: Graph | None = None) -> Any:
    """Make the int64 variable `global_step`. Raises ValueError if there is one."""
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists. Use get_or_create_global_step.')
    keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
    with graph.as_default():
        return get_variable("global_step", [], "int64", Zeros(), lambda _: None, False, keys)


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    """The variable that counts training steps, made if need be."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step
