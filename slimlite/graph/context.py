"""Name scopes, control dependencies and collections of the default graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from slimlite.graph.graph import Graph, get_default_graph
from slimlite.graph.operation import Operation
from slimlite.graph.tensor import Operand

__all__ = [
    "GraphKeys",
    "add_to_collection",
    "add_to_collections",
    "control_dependencies",
    "get_collection",
    "get_collection_ref",
    "graph_of",
    "name_scope",
]


class GraphKeys:
    """The names of the standard collections."""

    ACTIVATIONS = "activations"
    ASSET_FILEPATHS = "asset_filepaths"
    BIASES = "biases"
    CONCATENATED_VARIABLES = "concatenated_variables"
    COND_CONTEXT = "cond_context"
    EVAL_STEP = "eval_step"
    GLOBAL_STEP = "global_step"
    GLOBAL_VARIABLES = VARIABLES = "variables"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    LOCAL_RESOURCES = "local_resources"
    LOCAL_VARIABLES = "local_variables"
    LOSSES = "losses"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    QUEUE_RUNNERS = "queue_runners"
    READY_FOR_LOCAL_INIT_OP = "ready_for_local_init_op"
    READY_OP = "ready_op"
    REGULARIZATION_LOSSES = "regularization_losses"
    RESOURCES = "resources"
    SAVEABLE_OBJECTS = "saveable_objects"
    SAVERS = "savers"
    SUMMARIES = "summaries"
    SUMMARY_OP = "summary_op"
    TABLE_INITIALIZERS = "table_initializer"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    TRAIN_OP = "train_op"
    UPDATE_OPS = "update_ops"
    WEIGHTS = "weights"
    WHILE_CONTEXT = "while_context"


def graph_of(values: Iterable[Any] | None) -> Graph:
    """The graph of the tensors among `values`, or the default graph if there are none.

    Raises:
        ValueError: If they belong to different graphs.
    """
    first: Operand | Operation | None = None
    for value in [values] if isinstance(values, Operand) else () if values is None else values:
        for each in value if isinstance(value, list | tuple) else (value,):
            if not isinstance(each, Operand | Operation):
                continue
            if first is None:
                first = each
            elif each.graph is not first.graph:
                raise ValueError(
                    f"{each.name} must be from the same graph as {first.name}. One was built in "
                    "another Graph, or before reset_default_graph()."
                )
    return get_default_graph() if first is None else first.graph


@contextmanager
def name_scope(
    name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
) -> Iterator[str]:
    """Prefix the names of the ops made in a `with` block. `get_variable` takes no notice of it.

    >>> with name_scope("block") as first, name_scope(None, "Pool") as second:
    ...     first, second
    ('block/', 'block/Pool/')

    Args:
        name: The scope's name, which is numbered if it is taken. One that ends in "/" re-enters
            exactly that scope, and "" or None is the root.
        default_name: The name to use if `name` is None.
        values: The block's inputs. It builds in their graph.
    """
    if default_name is not None and not isinstance(default_name, str):
        raise TypeError(
            f"default_name must be a string, not {type(default_name).__name__}. The order is "
            "name_scope(name, default_name, values)."
        )
    if name is None and default_name is None and values is not None:
        raise ValueError("name_scope needs a name or a default_name when it is given values.")
    graph = graph_of(values)
    chosen = default_name if name is None else name
    if graph is get_default_graph():
        with graph.name_scope(chosen) as scope:
            yield scope
    else:
        with graph.as_default(), graph.name_scope(chosen) as scope:
            yield scope


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Make the ops built in a `with` block run after `control_inputs`; None clears them."""
    return get_default_graph().control_dependencies(control_inputs)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    """A copy of a collection: all of it, or the items whose names `re.match` the scope."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    """A collection itself, to change in place."""
    return get_default_graph().get_collection_ref(key)


def add_to_collection(name: Any, value: Any) -> None:
    """Append a value to a collection."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[Any], value: Any) -> None:
    """Append a value to one collection or to each of several."""
    get_default_graph().add_to_collections(names, value)
