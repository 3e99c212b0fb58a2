"""Checking and converting the values that a run is fed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Graph, Operand, Tensor, dtypes
from slimlite.graph.composite import Composite
from slimlite.graph.sizes import compatible, show
from slimlite.ops.core.conversion import as_strings, holds_tensors
from slimlite.scoping.calls import brief

__all__ = ["as_value_of", "read_feeds"]


def as_value_of(tensor: Tensor, value: Any, verb: str = "feed") -> Array:
    """`value` as an array of the tensor's dtype. It may be the caller's own array."""
    if type(value) is np.ndarray and value.dtype is tensor.dtype.numpy:
        if not value.dtype.hasobject and compatible(value.shape, tensor.sizes):
            return value
    if isinstance(value, Operand) or value is None or holds_tensors(_first(value)):
        raise TypeError(f"Cannot {verb} {brief(value)!r} to {tensor.name}: it needs an array.")
    try:
        if tensor.dtype is dtypes.string:
            array = as_strings(value)
        else:
            array = np.asarray(value, tensor.dtype.numpy)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(
            f"Cannot {verb} {brief(value)!r} to {tensor.name}, which is {tensor.dtype}: {error}"
        ) from None
    if not compatible(array.shape, tensor.sizes):
        hint = ""
        if compatible((1, *array.shape), tensor.sizes):
            hint = " Add a batch axis with value[None]."
        raise ValueError(
            f"Cannot {verb} value of shape {show(array.shape)} for {tensor.name}, which has shape "
            f"{show(tensor.sizes)}.{hint}"
        )
    return array


def _first(value: Any) -> Any:
    return value[:1] if isinstance(value, list | tuple) else value


def read_feeds(graph: Graph, feeds: Mapping[Any, Any] | None) -> dict[Tensor, Array]:
    """The arrays to feed, from a mapping whose keys are tensors, names, or tuples of these."""
    if feeds is None:
        return {}
    if not isinstance(feeds, (dict, Mapping)):  # The first is the quicker test.
        raise TypeError(
            f"feeds must be a dict such as {{placeholder: array}}, not {brief(feeds)!r}."
        )
    pending, found = list(feeds.items()), {}
    for key, value in pending:
        if type(key) is not Tensor and isinstance(key, Composite):
            value, key = key.fed(value), tuple(key.components())
        if isinstance(key, tuple):
            pending.extend(zip(key, value, strict=True))
            continue
        tensor = graph.as_graph_element(key, allow_operation=False)
        assert isinstance(tensor, Tensor)
        if not tensor.feedable:
            raise ValueError(
                f"Tensor {tensor.name} may not be fed: its value was used to build the graph. "
                "Make it a placeholder_with_default."
            )
        found[tensor] = as_value_of(tensor, value)
    return found
