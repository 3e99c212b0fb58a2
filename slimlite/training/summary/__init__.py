"""`slim.summary` and `tf.summary`: tensors whose values a `FileWriter` shows in TensorBoard."""

from typing import Any

from slimlite.training.summary import events
from slimlite.training.summary.tensors import (
    FileWriter,
    histogram,
    image,
    merge,
    merge_all,
    scalar,
    text,
)

__all__ = ["FileWriter", "histogram", "image", "merge", "merge_all", "scalar", "text"]


def __getattr__(name: str) -> Any:
    """The message classes `Event`, `SessionLog` and `Summary`."""
    if name not in ("Event", "SessionLog", "Summary"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(events, name)
