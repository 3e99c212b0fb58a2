"""NumPy's functions, given tensors. They compute them, which is a mistake inside a model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from slimlite.scoping.sites import warn

__all__ = ["call_numpy"]

# Functions that arrange values, and so look like a step of a model, with the op to use instead.
# Those that summarize or compare are how people look at results, and pass without a word.
_OPS = {
    **dict.fromkeys(["concatenate", "append", "block"], "array.concat"),
    **dict.fromkeys(["hstack", "vstack", "dstack", "column_stack"], "array.concat"),
    **dict.fromkeys(["split", "array_split", "hsplit", "vsplit", "dsplit"], "array.split"),
    **dict.fromkeys(["transpose", "moveaxis", "swapaxes"], "array.transpose"),
    **{name: f"array.{name}" for name in ["stack", "reshape", "expand_dims", "pad", "tile"]},
    "squeeze": "array.squeeze",
    "flip": "array.reverse",
    "where": "array.where",
}


def call_numpy(
    function: Callable[..., Any],
    types: Collection[type],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    operand: type,
) -> Any:
    """`__array_function__` for the class `operand`: what NumPy does anyway, and maybe a warning."""
    if not all(issubclass(each, np.ndarray | operand) for each in types):
        return NotImplemented
    unchanged = functools.partial(np.empty(0).__array_function__, function, ())
    name = function.__name__
    if name not in _OPS:
        return unchanged(args, kwargs)

    def computed(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(computed, value))
        return np.asarray(value) if isinstance(value, operand) else value

    result = unchanged(computed(args), {key: computed(each) for key, each in kwargs.items()})
    warn(
        f"np.{name} computed a tensor and returned an array, which cuts the graph: what is built "
        f"on it gets no gradients and does not follow the variables. Use slim.{_OPS[name]}, or "
        "call tensor.numpy() first if an array is what you want."
    )
    return result
