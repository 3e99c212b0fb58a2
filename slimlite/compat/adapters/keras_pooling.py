"""The one Keras layer that the Object Detection API's slim models use. It has no weights."""

from __future__ import annotations

from typing import Any

from slimlite.compat.adapters import layers

__all__ = ["MaxPooling2D"]


class MaxPooling2D(layers.MaxPooling2D):
    """That of `tf.layers`, with Keras's defaults: the stride is the window's size."""

    def __init__(
        self,
        pool_size: Any = (2, 2),
        strides: Any = None,
        padding: str = "valid",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        strides = pool_size if strides is None else strides
        super().__init__(pool_size, strides, padding, data_format or "channels_last", **kwargs)
