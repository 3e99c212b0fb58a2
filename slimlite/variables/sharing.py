"""The variables that `get_variable` has made in a graph, by full name."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterable
from typing import Any

from slimlite.errors import suggest
from slimlite.graph import DTypeLike, Graph, GraphKeys, as_dtype, as_sizes, get_default_graph
from slimlite.graph.sizes import compatible, defined, show
from slimlite.scoping.calls import brief
from slimlite.variables import initializers
from slimlite.variables.core import Variable

__all__ = ["get_or_make", "shared_variables"]


def _table(graph: Graph) -> dict[str, Variable]:
    return {}


def shared_variables() -> dict[str, Variable]:
    """The default graph's table."""
    return get_default_graph().attached(_table)


def get_or_make(
    name: str,
    shape: Any = None,
    dtype: DTypeLike | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    partitioner: None = None,
    **options: Any,
) -> Variable:
    """The getter that custom getters are given. `options` go to `Variable`."""
    graph, table = get_default_graph(), shared_variables()
    try:
        sizes = as_sizes(shape)
    except ValueError as error:
        raise ValueError(f"Variable {name}: {error}") from None
    if regularizer is not None and not callable(regularizer):
        raise _bad_regularizer(name, regularizer)
    with graph.lock:
        if name in table:
            return _existing(table[name], name, sizes, dtype, reuse)
        if reuse is True:
            raise ValueError(
                f"Variable {name} does not exist, or was not created with get_variable, so it "
                f"cannot be reused.{suggest(name, table, 1)} To make it where it is missing, use "
                "reuse=AUTO_REUSE."
            )
        if initializer is None or callable(initializer):
            initializer = _first_value(name, initializer, sizes, as_dtype(dtype or "float32"))
        elif shape is not None:
            raise ValueError(
                f"Variable {name}: if initializer is a constant, do not specify shape."
            )
        with graph.name_scope(None):
            variable = table[name] = Variable(
                initializer, trainable, collections, name=name, dtype=dtype, **options
            )
    if regularizer is not None:
        with graph.control_dependencies(None), graph.name_scope(f"{variable.op.name}/Regularizer/"):
            loss = regularizer(variable)
        if callable(loss):
            raise _bad_regularizer(name, regularizer)
        if loss is not None:
            graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _bad_regularizer(name: str, regularizer: object) -> TypeError:
    return TypeError(
        f"Variable {name}: a regularizer takes the variable and gives its penalty, which "
        f"{brief(regularizer)!r} does not. Make one with a call such as slim.l2_regularizer(1e-4)."
    )


def _existing(variable: Variable, name: str, sizes: Any, dtype: Any, reuse: Any) -> Variable:
    if not reuse:
        raise ValueError(
            f"Variable {name} already exists, disallowed. It was made at {variable.op.site}.\n"
            "  To share it, pass reuse=True or reuse=AUTO_REUSE to the layer or its scope.\n"
            "  To start again, as when re-running a notebook cell, call reset_default_graph().\n"
            "  To keep two models apart, give each its own slim.Model or slim.Graph."
        )
    if not compatible(sizes, variable.shape.sizes):
        raise ValueError(
            f"Trying to share variable {name}, but specified shape {show(sizes)} and found shape "
            f"{show(variable.shape.sizes)}, made at {variable.op.site}."
        )
    if dtype is not None and as_dtype(dtype) is not variable.dtype:
        raise ValueError(
            f"Trying to share variable {name}, but specified dtype {as_dtype(dtype)} and found "
            f"dtype {variable.dtype}, made at {variable.op.site}."
        )
    return variable


def _first_value(name: str, initializer: Any, sizes: Any, dtype: Any) -> Any:
    """A function of no arguments that builds the initial value."""
    if initializer is None:
        initializer = initializers.GlorotUniform if dtype.is_floating else initializers.Zeros
    if isinstance(initializer, type):
        initializer = initializer()
    parameters = inspect.signature(initializer).parameters
    if not parameters:
        return initializer
    if defined(sizes) is None:
        raise ValueError(
            f"Shape of a new variable ({name}) must be fully defined, but was {show(sizes)}."
        )
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    offered = {"dtype": dtype, "partition_info": None}
    extras = {key: value for key, value in offered.items() if takes_any or key in parameters}
    return functools.partial(initializer, list(sizes), **extras)
