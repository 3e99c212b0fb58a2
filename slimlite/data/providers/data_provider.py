"""`slim.data_provider`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from slimlite.errors import suggest

__all__ = ["DataProvider"]


class DataProvider:
    """The tensors of one example, by name."""

    def __init__(self, items_to_tensors: Mapping[str, Any], num_samples: int) -> None:
        self._items_to_tensors, self._num_samples = items_to_tensors, num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        """The tensors of these items. Within one run, they belong to the same example."""
        if not isinstance(items, list | tuple):
            raise ValueError(f"items must be a list or tuple, such as [{items!r}].")
        known = self.list_items()
        for item in items:
            if item not in known:
                raise ValueError(
                    f"Item [{item}] is invalid. Valid entries include: {known}."
                    f"{suggest(str(item), known, 1)}"
                )
        return [self._items_to_tensors[item] for item in items]

    def list_items(self) -> list[str]:
        """The names that `get` takes."""
        return list(self._items_to_tensors)

    def num_samples(self) -> int:
        """How many examples there are."""
        return self._num_samples
