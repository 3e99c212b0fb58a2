"""Checking a layer's arguments. Called within its scope, so that each error names the layer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

from slimlite.graph import Operand, Tensor, TensorLike, get_default_graph
from slimlite.graph.sizes import as_int, show
from slimlite.layers.utils import n_positive_integers
from slimlite.ops import convert_to_tensor
from slimlite.ops.neural.windows import check_format, check_padding
from slimlite.scoping.calls import brief
from slimlite.variables import VariableScope

__all__ = [
    "Activation",
    "Normalizer",
    "Scope",
    "Size",
    "axis_of",
    "channels",
    "channels_first",
    "check_format",
    "count",
    "floats",
    "fraction",
    "images",
    "known_size",
    "layer_error",
    "layout_for",
    "padding_mode",
    "ranked",
    "sizes",
    "spatial_rank",
    "stride_and_rate",
    "switch",
]

Scope = str | VariableScope | None
Activation = Callable[[Tensor], Tensor] | None
Normalizer = Callable[..., Tensor] | None
Size = SupportsIndex | Iterable[SupportsIndex]
"""One whole number for every spatial axis, or one for each."""


_DEFINE = "Give the placeholder that size, or call set_shape."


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


def fraction(value: TensorLike, what: str) -> TensorLike:
    """A number from 0 to 1, or a tensor."""
    if not isinstance(value, Operand) and (
        isinstance(value, str | bool | None) or not 0 <= value <= 1
    ):
        raise layer_error(f"{what} must be a number from 0 to 1, not {brief(value)!r}.")
    return value


def switch(is_training: TensorLike) -> TensorLike:
    """A bool, or a tensor. Text is refused, since "False" from a command line is true."""
    if isinstance(is_training, str | bytes):
        raise layer_error(f"is_training must be a bool or a tensor, not {is_training!r}.")
    return False if is_training is None else is_training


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
            f"the input has the non-floating point type {x.dtype}. Convert it first, as with "
            'pixels.astype("float32") / 255.',
            TypeError,
        )
    return x


def images(inputs: TensorLike, data_format: str, layer: str = "this layer") -> Tensor:
    """The input as a tensor, which must have an axis for each letter of `data_format`."""
    x, rank = convert_to_tensor(inputs), len(data_format)
    if x.sizes is not None and len(x.sizes) != rank:
        hint = " Add a batch axis with inputs[None]." if len(x.sizes) == rank - 1 else ""
        raise layer_error(
            f"{layer} expects input with rank {rank}, got {len(x.sizes)}: the shape "
            f"{show(x.sizes)} is not {data_format}.{hint}"
        )
    return x


def channels(x: Tensor, data_format: str = "NHWC") -> int:
    """The number of channels, which a layer with weights must know while it is built."""
    size = x.sizes[1 if data_format.startswith("NC") else -1] if x.sizes else None
    if size is None:
        raise layer_error(
            f"the input has an undefined channels dimension, in {show(x.sizes)}. {_DEFINE}"
        )
    return size


def known_size(x: Tensor, axis: int, what: str) -> int:
    """The size of an axis, which must be known while the layer is built."""
    size = x.shape[axis].value
    if size is None:
        raise layer_error(
            f"the input has an undefined {what}: axis {axis} of {show(x.sizes)}. {_DEFINE}"
        )
    return size


def ranked(inputs: TensorLike, least: int = 0) -> Tensor:
    """The input as a tensor, whose rank must be known and at least `least`."""
    x = convert_to_tensor(inputs)
    if x.sizes is None:
        raise layer_error(
            "the input has undefined rank. Give the placeholder a shape, or call set_shape."
        )
    if len(x.sizes) < least:
        hint = " Add a batch axis with inputs[None]." if len(x.sizes) == least - 1 else ""
        raise layer_error(
            f"the input must have at least {least} dimensions, but its shape is "
            f"{show(x.sizes)}.{hint}"
        )
    return x


def axis_of(x: Tensor, axis: Any, what: str) -> int:
    """An axis of a tensor of known rank, counted from the front."""
    rank = len(x.shape)
    try:
        return range(rank)[as_int(axis, what)]
    except ValueError as error:
        raise layer_error(str(error)) from None
    except IndexError:
        raise layer_error(
            f"Axis is out of bounds. {what} must be < rank(inputs), which is {rank}, and at least "
            f"{-rank}, but it is {axis}."
        ) from None


def spatial_rank(x: Tensor) -> int:
    """The number of axes besides the batch and the channels, which must be 1, 2 or 3."""
    rank = len(ranked(x, 3).shape) - 2
    if rank > 3:
        raise layer_error(f"the input's rank must be 3, 4 or 5, but its shape is {show(x.sizes)}.")
    return rank


def layout_for(data_format: str | None, rank: int) -> str:
    """The layout with `rank` spatial axes. As in TF-Slim, that of any rank stands for it."""
    if data_format in ("NWC", "NHWC", "NDHWC"):
        return check_format(None, rank)
    if data_format in ("NCW", "NCHW", "NCDHW"):
        return "NC" + "DHW"[-rank:]
    return check_format(data_format, rank)


def channels_first(data_format: str) -> bool:
    """Read a layout in the spelling that a few layers take."""
    if data_format not in ("channels_first", "channels_last"):
        raise ValueError(
            f"data_format has to be either channels_first or channels_last. Got {data_format!r}."
        )
    return data_format == "channels_first"


def stride_and_rate(
    stride: Any, rate: Any, rank: int, what: str = "rate"
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A layer's stride and rate for each spatial axis, only one of which may exceed 1."""
    stride, rate = sizes(stride, rank, "stride"), sizes(rate, rank, what)
    if max(stride) > 1 and max(rate) > 1:
        raise layer_error(f"stride {list(stride)} and {what} {list(rate)} cannot both exceed 1.")
    return stride, rate
