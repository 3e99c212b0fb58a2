"""Building HTML in which text stays text: whatever is not `Markup` is escaped."""

from __future__ import annotations

import html
from collections.abc import Iterable

__all__ = ["Markup", "joined", "tag"]

_VOID = ("br", "img", "input", "wbr")


class Markup(str):
    """HTML that is safe as it is."""

    __slots__ = ()


def joined(parts: Iterable[str]) -> Markup:
    """Markup and text, one after another."""
    return Markup(
        "".join(each if isinstance(each, Markup) else html.escape(each) for each in parts)
    )


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """An element. Classes follow its name after dots, and an attribute of None is left out.

    >>> tag("p.note", "1 < 2", data_name='"')
    '<p class="note" data-name="&quot;">1 &lt; 2</p>'
    """
    name, *classes = name.split(".")
    written = "".join(
        f' {key.replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in {"class": " ".join(classes) or None, **attributes}.items()
        if value is not None
    )
    closing = "" if name in _VOID else f"{joined(children)}</{name}>"
    return Markup(f"<{name}{written}>{closing}")
