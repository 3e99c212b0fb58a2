"""`slim.dataset`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

__all__ = ["Dataset"]


class Dataset:
    """Says where a data set's files are, and how to read them. Other keywords become attributes.

    Args:
        data_sources: Paths or patterns: one, or a list.
        reader: A reader's class, such as `tf.TFRecordReader`.
        decoder: Turns a record into named items, as a `TFExampleDecoder` does.
        num_samples: How many records there are.
        items_to_descriptions: A description of each item.
    """

    def __init__(
        self,
        data_sources: Any,
        reader: Any,
        decoder: Any,
        num_samples: int,
        items_to_descriptions: Mapping[str, str] | None,
        **kwargs: Any,
    ) -> None:
        self.data_sources, self.reader, self.decoder = data_sources, reader, decoder
        self.num_samples, self.items_to_descriptions = num_samples, items_to_descriptions
        vars(self).update(kwargs)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
