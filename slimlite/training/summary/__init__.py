"""`slim.summary` and `tf.summary`: tensors whose values a `FileWriter` shows in TensorBoard."""

from typing import Any

from slimlite.ops.summaries import (
    histogram,
    image,
    merge,
    merge_all,
    scalar,
    text,
)
from slimlite.training.summary import events
from slimlite.training.summary.events import FileWriter

__all__ = ["FileWriter", "histogram", "image", "merge", "merge_all", "scalar", "text"]


def __getattr__(name: str) -> Any:
    """The message classes `Event`, `SessionLog` and `Summary`."""
    if name not in ("Event", "SessionLog", "Summary"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(events, name)
