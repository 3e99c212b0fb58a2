"""Which variable scopes have been opened, so that a default name can be numbered: Conv, Conv_1."""

from __future__ import annotations

from slimlite.graph.names import Names

__all__ = ["OpenedScopes"]


class OpenedScopes:
    """The scopes opened so far, as one entered scope sees them.

    What is opened inside a scope is forgotten when it closes, so that entering it again with
    `reuse` gives its layers the same names again.
    """

    def __init__(self, outer: OpenedScopes | None = None) -> None:
        self._children: dict[str, Names] = dict(outer._children) if outer else {}
        self._owned: set[str] = set()  # The other entries are still shared with `outer`.

    def _own(self, parent: str) -> Names:
        if parent not in self._owned:
            self._children[parent] = Names(self._children.get(parent))
            self._owned.add(parent)
        return self._children[parent]

    def open(self, path: str) -> None:
        """Note that the scope with this full name has been opened."""
        parent, _, name = path.rpartition("/")
        self._own(parent).add(name)

    def suffix(self, path: str) -> str:
        """What to add to a full name so that no opened scope has it."""
        parent, _, name = path.rpartition("/")
        return self._own(parent).suffix(name)

    def close_within(self, path: str) -> None:
        """Forget the scopes inside this one."""
        for parent in [
            each for each in list(self._children) if not path or f"{each}/".startswith(f"{path}/")
        ]:
            del self._children[parent]
            self._owned.discard(parent)
