"""Checking a layer's arguments. Called within its scope, so that each error names the layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from slimlite.graph import Tensor, TensorLike, get_default_graph
from slimlite.graph.sizes import show
from slimlite.layers.utils import n_positive_integers
from slimlite.ops import convert_to_tensor
from slimlite.ops.sliding import check_format, check_padding
from slimlite.scoping.calls import brief
from slimlite.variables import VariableScope

__all__ = [
    "Activation",
    "Normalizer",
    "Scope",
    "channels",
    "check_format",
    "count",
    "floats",
    "images",
    "layer_error",
    "padding_mode",
    "sizes",
]

Scope = str | VariableScope | None
Activation = Callable[[Tensor], Tensor] | None
Normalizer = Callable[..., Tensor] | None


def layer_error(message: str, kind: type[Exception] = ValueError) -> Exception:
    """An error that begins with the name of the layer being built."""
    return kind(f"{get_default_graph().get_name_scope()}: {message}")


def sizes(value: Any, rank: int, what: str) -> tuple[int, ...]:
    """A positive size for each spatial axis, from one number or one each."""
    try:
        return n_positive_integers(rank, value)
    except ValueError:
        raise layer_error(
            f"{what} must be a positive whole number or {rank} of them, not {brief(value)!r}."
        ) from None


def count(value: Any, what: str) -> int:
    """A positive whole number."""
    try:
        return n_positive_integers(1, [value])[0]
    except ValueError:
        message = f"{what} must be a positive whole number, not {brief(value)!r}."
        raise layer_error(message) from None


def padding_mode(padding: str) -> str:
    """Either "SAME" or "VALID"."""
    try:
        return check_padding(padding)
    except ValueError as error:
        raise layer_error(str(error)) from None


def floats(inputs: TensorLike) -> Tensor:
    """The input as a tensor, which must be of a float type."""
    x = convert_to_tensor(inputs)
    if not x.dtype.is_floating:
        raise layer_error(
            f"the input is {x.dtype}, but this layer needs floats. Convert it first, as with "
            'pixels.astype("float32") / 255.',
            TypeError,
        )
    return x


def images(inputs: TensorLike, data_format: str) -> Tensor:
    """The input as a tensor, which must have an axis for each letter of `data_format`."""
    x, rank = convert_to_tensor(inputs), len(data_format)
    if x.sizes is not None and len(x.sizes) != rank:
        hint = " Add a batch axis with inputs[None]." if len(x.sizes) == rank - 1 else ""
        raise layer_error(
            f"this layer expects input with rank {rank}, got {len(x.sizes)}: the shape "
            f"{show(x.sizes)} is not {data_format}.{hint}"
        )
    return x


def channels(x: Tensor, data_format: str = "NHWC") -> int:
    """The number of channels, which a layer with weights must know while it is built."""
    size = x.sizes[1 if data_format.startswith("NC") else -1] if x.sizes else None
    if size is None:
        raise layer_error(
            f"the channel dimension of the input must be known, but its shape is {show(x.sizes)}. "
            "Give the placeholder that size, or call set_shape."
        )
    return size
