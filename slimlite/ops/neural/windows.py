"""What convolution and pooling ops share: their attributes, and reading those from arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Tensor
from slimlite.graph.sizes import Dims, Sizes, with_rank
from slimlite.kernels.window import Window
from slimlite.ops.base import Op, static_ints

__all__ = [
    "Ints",
    "Padding",
    "Sliding",
    "check_format",
    "check_padding",
    "sliding_attributes",
    "spatial_ints",
]

T = TypeVar("T")

Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | Array | Tensor | None
"""A window's size, strides or rates: one number, or one for each spatial axis or each axis."""

Padding: TypeAlias = str | Sequence[Sequence[int]] | None
"""Either "SAME" or "VALID", or the amounts before and after each axis."""

_FORMATS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


def check_format(data_format: str | None, rank: int = 2) -> str:
    """The layout of an input with `rank` spatial axes; None means channels last."""
    last, first = _FORMATS[rank]
    if data_format not in (None, last, first):
        raise ValueError(f"data_format has to be either {first} or {last}. Got {data_format!r}.")
    return data_format or last


def check_padding(padding: Padding) -> str:
    """ "SAME" or "VALID", given in either case."""
    padding = padding.decode() if isinstance(padding, bytes) else padding  # As get_attr gives it.
    if not isinstance(padding, str) or padding.upper() not in ("SAME", "VALID"):
        raise ValueError(
            f"padding must be 'SAME' or 'VALID', not {padding!r}. For other amounts, pad the "
            "input first."
        )
    return padding.upper()


def spatial_ints(value: Any, data_format: str, what: str) -> tuple[int, ...]:
    """A positive size for each spatial axis, from one number, one each, or one for every axis."""
    sizes, rank = static_ints(1 if value is None else value, what), len(data_format) - 2
    if len(sizes) == rank + 2:
        if sizes[0] != 1 or sizes[data_format.index("C")] != 1:
            raise ValueError(
                f"{what} must be 1 along the batch and channel axes of {data_format}, but is "
                f"{list(sizes)}."
            )
        sizes = sizes[2:] if data_format[1] == "C" else sizes[1:-1]
    if len(sizes) not in (1, rank) or min(sizes) < 1:
        raise ValueError(f"{what} must be one positive number or {rank} of them, not {value!r}.")
    return sizes * (rank // len(sizes))


def _every_axis(spatial: Sequence[T], other: T, data_format: str) -> tuple[T, ...]:
    return (other, other, *spatial) if data_format[1] == "C" else (other, *spatial, other)


def sliding_attributes(data_format: str, padding: Padding, **sizes: Ints) -> dict[str, Any]:
    """The attributes of a `Sliding` op, checked. `sizes` are its strides, dilations or ksize."""
    attributes: dict[str, Any] = {
        what: _every_axis(spatial_ints(value, data_format, what), 1, data_format)
        for what, value in {"dilations": None, **sizes}.items()
    }
    explicit: tuple[int, ...] = ()
    if isinstance(padding, list | tuple) and list(np.shape(padding)) == [len(data_format), 2]:
        explicit = static_ints([amount for pair in padding for amount in pair], "padding")
        if min(explicit) < 0 or any(padding[0]) or any(padding[data_format.index("C")]):
            raise ValueError(f"Only spatial axes can be padded, by 0 or more, not by {padding}.")
    padding = "EXPLICIT" if explicit else check_padding(padding)
    return dict(attributes, padding=padding, explicit_paddings=explicit, data_format=data_format)


class Sliding(Op):
    """An op with a window. Its attributes have an entry for every axis, as in TensorFlow."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str
    explicit_paddings: tuple[int, ...]
    data_format: str
    accepts = "f"
    views = False

    @classmethod
    def from_node(
        cls, op_type: str, inputs: Sequence[Tensor], attributes: dict[str, Any], name: str | None
    ) -> Operation:
        others = dict(attributes)
        sizes = {key: others.pop(key) for key in ("strides", "dilations", "ksize") if key in others}
        data_format = check_format(others.pop("data_format", None), 3 if "3D" in op_type else 2)
        padding, amounts = others.pop("padding"), others.pop("explicit_paddings", ())
        if padding == "EXPLICIT":
            padding = list(zip(amounts[::2], amounts[1::2]))
        elif amounts:
            raise ValueError(f"explicit_paddings needs padding='EXPLICIT', not {padding!r}.")
        checked = sliding_attributes(data_format, padding, **sizes)
        return cls(**checked, **others).build(*inputs, name=name)

    @property
    def channels_first(self) -> bool:
        """Whether the channel axis is axis 1."""
        return self.data_format[1] == "C"

    def spatial(self, entries: Sequence[T]) -> tuple[T, ...]:
        """The entries for spatial axes, from those for every axis."""
        return tuple(entries[2:] if self.channels_first else entries[1:-1])

    def window(self, size: Sequence[int]) -> Window:
        """The op's window, for a kernel of these spatial sizes."""
        pairs = list(zip(self.explicit_paddings[::2], self.explicit_paddings[1::2]))
        padding = self.spatial(pairs) if pairs else self.padding
        return Window(
            tuple(size), self.spatial(self.strides), self.spatial(self.dilations), padding
        )

    def last(self, sizes: Sizes) -> Any:
        """A shape of the op's layout, with the channels moved last."""
        batch, *rest = with_rank(sizes, len(self.data_format), f"an {self.data_format} input")
        return (batch, *rest[1:], rest[0]) if self.channels_first else (batch, *rest)

    def slid(self, sizes: Sizes, kernel: Dims, channels: int | None) -> Dims:
        """The output's shape, in the op's layout, for an input shape and spatial kernel sizes."""
        batch, *lengths, _ = self.last(sizes)
        window = self.window([size or 1 for size in kernel])
        spatial = [
            None
            if length is None or (kernel[axis] is None and self.padding != "SAME")
            else window.length(axis, length)
            for axis, length in enumerate(lengths)
        ]
        return (batch, channels, *spatial) if self.channels_first else (batch, *spatial, channels)

    def inward(self, x: Array) -> Array:
        """An input as the kernels take it: channels last, and not in half precision."""
        x = x.astype(np.float32) if x.dtype == np.float16 else x
        return np.moveaxis(x, 1, -1) if self.channels_first else x

    def outward(self, y: Array) -> Array:
        """A kernel's result in the op's layout."""
        return np.moveaxis(y, -1, 1) if self.channels_first else y
