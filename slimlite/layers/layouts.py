"""Moving between layouts that have the channels last and second."""

from __future__ import annotations

from slimlite.graph import Tensor, TensorLike
from slimlite.ops import array

__all__ = ["along_channels", "channel_axis", "from_channels_last", "to_channels_last"]


def channel_axis(x: Tensor, data_format: str) -> int:
    """The axis of the channels, counted from the front."""
    return 1 if data_format.startswith("NC") else len(x.shape) - 1


def along_channels(vector: TensorLike, x: Tensor, data_format: str) -> TensorLike:
    """A vector with an entry for each channel, shaped to broadcast against `x`. None stays None."""
    after = len(x.shape) - 1 - channel_axis(x, data_format)
    return array.reshape(vector, [-1] + [1] * after) if after and vector is not None else vector


def to_channels_last(x: Tensor, data_format: str) -> Tensor:
    """A tensor of this layout, with its channels last."""
    if data_format.endswith("C"):
        return x
    return array.transpose(x, [0, *range(2, len(data_format)), 1])


def from_channels_last(x: Tensor, data_format: str) -> Tensor:
    """A tensor with its channels last, in this layout."""
    if data_format.endswith("C"):
        return x
    last = len(data_format) - 1
    return array.transpose(x, [0, last, *range(1, last)])
