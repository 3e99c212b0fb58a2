"""The names that are taken, and the numbering that makes a new one unique."""

from __future__ import annotations

import re
from collections.abc import Collection

__all__ = ["Names"]

_NUMBERED = re.compile(r"(.*)_([1-9][0-9]{0,17})")
_NUMBERED_SCOPE = re.compile(r".*_[0-9]+(?=/)")


class Names:
    """A set of names in which `a`, `a_1`, `a_2` and so on take the room of one.

    >>> names = Names()
    >>> for _ in range(3):
    ...     names.add("pool" + names.suffix("pool"))
    >>> "pool_2" in names, names.suffix("pool"), len(names)
    (True, '_3', 1)
    """

    def __init__(self, others: Names | None = None) -> None:
        # For each name, a number below which all of its suffixes are taken.
        self._next: dict[str, int] = {} if others is None else dict(others._next)

    def __len__(self) -> int:
        return len(self._next)

    def __contains__(self, name: str) -> bool:
        if name in self._next:
            return True
        numbered = _NUMBERED.fullmatch(name)
        return numbered is not None and int(numbered[2]) < self._next.get(numbered[1], 0)

    def add(self, name: str) -> None:
        """Take a name."""
        numbered = _NUMBERED.fullmatch(name)
        following = self._next.get(numbered[1], 0) if numbered else 0
        if not numbered or int(numbered[2]) > following:
            self._next.setdefault(name, 1)
        elif int(numbered[2]) == following:
            self._next[numbered[1]] += 1

    def suffix(self, name: str) -> str:
        """The first of "", "_1", "_2" and so on that makes a name which is not taken."""
        if name not in self:
            return ""
        number = self._next.get(name, 1)
        while f"{name}_{number}" in self._next:
            number += 1
        self._next[name] = number
        return f"_{number}"

    def forget_unused_scopes(self, used: Collection[str]) -> None:
        """Free the names within each numbered scope that holds none of those that are `used`."""
        scopes = {name[:at] for name in used for at, sign in enumerate(name) if sign == "/"}
        self._next = {
            name: number
            for name, number in self._next.items()
            if not (scope := _NUMBERED_SCOPE.match(name)) or scope[0] in scopes
        }
