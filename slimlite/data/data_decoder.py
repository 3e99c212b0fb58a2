"""The interface of what turns a record into tensors."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

__all__ = ["DataDecoder"]


class DataDecoder(abc.ABC):
    """Decodes named items, such as "image" and "label", from a serialized record."""

    @abc.abstractmethod
    def decode(self, data: Any, items: Sequence[str]) -> list[Any]:
        """A tensor for each of `items`."""

    @abc.abstractmethod
    def list_items(self) -> list[str]:
        """The names of the items that it can decode."""
