"""The entries of a table of modules.

A reference is "module" or "module:name". The module is one of the tables' paths or, with a leading
dot, one of slimlite's.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

__all__ = ["Contents", "Table", "each", "messages", "names_in"]


class Contents:
    """What a module offers, besides the modules below it.

    Args:
        sources: References to modules whose `__all__` it offers. The first to have a name wins.
        only: If given, the only names to take from the sources, parted by spaces.
        values: Constants, by name.
        shadows: Whether a name from the sources hides a module of the same name.
        names: References, by the name to offer them under.
    """

    def __init__(
        self,
        *sources: str,
        only: str = "",
        values: Mapping[str, object] | None = None,
        shadows: bool = False,
        **names: str,
    ) -> None:
        self.sources = sources
        self.only = only
        self.values = values or {}
        self.shadows = shadows
        self.names = names
        self.parts = [self]  # Several tables may each give a part of one module.

    @functools.cached_property
    def _allowed(self) -> frozenset[str]:
        return frozenset(self.only.split())

    def allows(self, name: str) -> bool:
        """Whether a source may supply this name."""
        return not self.only or name in self._allowed


Table = dict[str, Contents | str]
"""Each path's contents, or a reference to the module that it is another name for."""


def each(prefix: str, names: str, entry: Contents | str) -> Table:
    """The same entry for several modules below `prefix`."""
    return {f"{prefix}.{name}": entry for name in names.split()}


def names_in(module: str, names: str) -> dict[str, Any]:
    """References to some names of one of slimlite's modules. "new=old" renames one.

    Looking for another name then does not load the module.
    """
    pairs = (name.partition("=") for name in names.split())
    return {new: f".{module}:{old or new}" for new, _, old in pairs}


def messages(names: str) -> dict[str, Any]:
    """References to the protocol buffer messages of these names."""
    return names_in("protos", names)
