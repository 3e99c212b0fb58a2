"""Finding outputs by name or by glob, and offering near names for a wrong one."""

from __future__ import annotations

import fnmatch
from collections.abc import Collection, Container
from typing import NoReturn, TypeVar

from slimlite.errors import suggest

__all__ = ["ByName", "matching", "near_names", "unknown", "unused_name"]

T = TypeVar("T")

_MOST_SUGGESTED = 3


class ByName(dict[str, T]):
    """A dict of something about each output, in which a wrong key suggests near names."""

    def __missing__(self, name: object) -> NoReturn:
        raise unknown(name, self)


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, or `name#2`, `name#3` and so on for a layer that is called again."""
    found, number = name, 1
    while found in taken:
        number += 1
        found = f"{name}#{number}"
    return found


def unknown(name: object, names: Collection[str], advice: str = "") -> KeyError:
    """The error for a name that is not among these, with `advice` in place of near names."""
    if not isinstance(name, str):
        advice = " Outputs are found by name; for a position, use list(outputs.values())."
    return KeyError(f"No output is named {name!r}.{advice or _near(str(name), names)}")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The names that a glob matches, in which `*` also matches slashes. None is a KeyError."""
    found = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
    if not found:
        raise KeyError(f"No output matches {pattern!r}.{near_names(pattern, names)}")
    return found


def near_names(pattern: str, names: Collection[str]) -> str:
    """A sentence that offers the names that a pattern may have been meant for."""
    return _near(pattern.strip("*/ "), names)


def _near(name: str, names: Collection[str]) -> str:
    if not names:
        return " No layer was called, so there are none."
    # People leave out the outer scopes, and may misspell what is left.
    depth = name.count("/") + 1
    tails = {each: "/".join(each.split("/")[-depth:]) for each in names}
    same = [each for each, tail in tails.items() if tail == name]
    if same:
        return f" Did you mean {' or '.join(map(repr, same[:_MOST_SUGGESTED]))}?"
    hint = suggest(name, names)
    if not hint and (near := suggest(name, set(tails.values()), 1)):
        hint = next(f" Did you mean {k!r}?" for k, tail in tails.items() if repr(tail) in near)
    return hint or f" The names run from {next(iter(names))!r} to {list(names)[-1]!r}."
