"""Named outputs, and small helpers for writing layers."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from slimlite.errors import checked_flag
from slimlite.graph import (
    DTypeLike,
    Operand,
    Tensor,
    TensorLike,
    TensorShape,
    as_dtype,
    get_default_graph,
)
from slimlite.graph.sizes import as_int
from slimlite.ops import base
from slimlite.ops.flow import branching
from slimlite.scoping import current_call, on_named

__all__ = [
    "Collections",
    "NamedOutputs",
    "append_tensor_alias",
    "channel_dimension",
    "collect_named_outputs",
    "constant_value",
    "convert_collection_to_dict",
    "gather_tensors_aliases",
    "get_tensor_aliases",
    "get_variable_collections",
    "last_dimension",
    "n_positive_integers",
    "smart_cond",
    "static_cond",
    "two_element_tuple",
]

T = TypeVar("T")
Collections = str | Iterable[str] | None
"""The name of a collection, several names, or None."""


class NamedOutputs(NamedTuple):
    """A layer's output with its name."""

    name: str
    outputs: Tensor


def collect_named_outputs(collections: Collections, alias: str, outputs: Tensor) -> Tensor:
    """Add a layer's output to collections under a name, and return it.

    >>> from slimlite.ops import constant
    >>> _ = collect_named_outputs("points", "logits", constant([1.0, 2.0]))
    >>> list(convert_collection_to_dict("points"))
    ['logits']

    Args:
        collections: Where to add it. With None, nothing is collected.
        alias: Its name, usually the layer's scope.
        outputs: The tensor.

    Returns:
        The tensor to go on with: `outputs`, or what `slim.override` puts in its place.
    """
    if not isinstance(alias, str):
        raise TypeError(f"alias must be a string, such as a scope's `name`, not {alias!r}.")
    if call := current_call():
        call.name = alias.removesuffix("/")
    if collections:
        outputs = outputs if isinstance(outputs, Operand) else base.convert_to_tensor(outputs)
    for listener in on_named:
        outputs = listener(alias.removesuffix("/"), outputs)
    if collections:
        outputs.graph.add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def append_tensor_alias(tensor: Tensor, alias: str) -> Tensor:
    """Add a name, less any final slash, to `tensor.aliases`, and return the tensor."""
    vars(tensor).setdefault("aliases", []).append(alias.removesuffix("/"))
    return tensor


def get_tensor_aliases(tensor: Tensor) -> list[str]:
    """The names under which a tensor was collected, or else its own name."""
    return getattr(tensor, "aliases", None) or [tensor.name.removesuffix(":0")]


def gather_tensors_aliases(tensors: Iterable[Tensor]) -> list[str]:
    """The aliases of all these tensors, in one list."""
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def convert_collection_to_dict(
    collection: str, clear_collection: bool = False
) -> OrderedDict[str, Tensor]:
    """The tensors of a collection by alias, in the order in which they were collected."""
    graph = get_default_graph()
    tensors = graph.get_collection(collection)
    if clear_collection:
        graph.clear_collection(collection)
    return OrderedDict((alias, each) for each in tensors for alias in get_tensor_aliases(each))


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    """The collections for one of a layer's variables, from a list for all or a dict by name."""
    if isinstance(variables_collections, Mapping):
        return variables_collections.get(name)
    return variables_collections


def constant_value(value_or_tensor_or_var: TensorLike, dtype: DTypeLike | None = None) -> Any:
    """A Python value as it is, a tensor's value if that is known now, and otherwise None."""
    value = value_or_tensor_or_var
    if value is None:
        raise ValueError("value_or_tensor_or_var cannot be None.")
    if not isinstance(value, Operand):
        return value
    if dtype is not None and value.graph_element().dtype is not as_dtype(dtype):
        raise ValueError(f"{value.name} is {value.graph_element().dtype}, not {as_dtype(dtype)}.")
    known = base.constant_value(value)
    return known if known is None else known[()]


def static_cond(pred: object, fn1: Callable[[], T], fn2: Callable[[], T]) -> T:
    """`fn1()` if `pred` is true, and otherwise `fn2()`."""
    if not (callable(fn1) and callable(fn2)):
        raise TypeError("fn1 and fn2 must be callable.")
    return fn1() if checked_flag(pred, "pred") else fn2()


def smart_cond(
    pred: TensorLike, fn1: Callable[[], Any], fn2: Callable[[], Any], name: str | None = None
) -> Any:
    """`static_cond` if `pred` is known now, and otherwise a `cond` that decides at run time."""
    return branching.smart_cond(checked_flag(pred, "pred"), fn1, fn2, name)


def _dimension(shape: TensorShape, axis: int, min_rank: int) -> int:
    if shape.sizes is None or len(shape.sizes) < min_rank:
        raise ValueError(f"The rank of shape {shape} must be known and at least {min_rank}.")
    size = shape.sizes[axis]
    if size is None:
        raise ValueError(f"The channel dimension of shape {shape} must be known, but is None.")
    return size


def last_dimension(shape: TensorShape, min_rank: int = 1) -> int:
    """The size of the last axis, which must be known."""
    return _dimension(shape, -1, min_rank)


def channel_dimension(shape: TensorShape, data_format: str, min_rank: int = 1) -> int:
    """The number of channels, which must be known."""
    return _dimension(shape, 1 if data_format.startswith("NC") else -1, min_rank)


def n_positive_integers(n: int, value: Any) -> tuple[int, ...]:
    """`n` positive ints, from one number or from `n` of them.

    >>> n_positive_integers(2, 3), n_positive_integers(2, [1, 7])
    ((3, 3), (1, 7))
    """
    if not isinstance(n, int) or n < 1:
        raise ValueError(f"n must be a positive integer, not {n!r}.")
    try:
        several = hasattr(value, "__len__") and getattr(value, "shape", None) != ()
        items = list(value) if several else [value] * n
        sizes = tuple(as_int(item, "A size") for item in items)
    except (TypeError, ValueError):
        sizes = ()
    if len(sizes) != n or min(sizes) < 1:
        raise ValueError(f"Expected a positive whole number or {n} of them, not {value!r}.")
    return sizes


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    """A height and a width, from one number or two."""
    return n_positive_integers(2, int_or_tuple)
