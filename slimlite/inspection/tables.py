"""Tables that print well in a terminal and in Jupyter, and the wording of the numbers in them."""

from __future__ import annotations

import html
import math
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from slimlite.graph.sizes import Sizes

__all__ = [
    "Column",
    "Table",
    "Tabular",
    "bar",
    "bytes_text",
    "counted",
    "number_text",
    "printable",
    "printed",
    "rounded_count",
    "shape_text",
    "share_text",
]

_BLOCKS = "▏▎▍▌▋▊▉█"
_ASCII = str.maketrans("─" + _BLOCKS, "-" + "   #####")
_CELL = "padding:.2em .8em;white-space:nowrap;font-variant-numeric:tabular-nums;"
_RULE = "1px solid rgba(128,128,128,.6);"


class Column(NamedTuple):
    """A column's heading, whether it holds numbers, and whether it holds scoped names."""

    title: str
    numbers: bool = False
    names: bool = False


class Table(NamedTuple):
    """Rows of text, with lines above and below. `alarms` are the rows to draw the eye to."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    total: Sequence[str] | None = None
    title: str = ""
    notes: Sequence[str] = ()
    alarms: frozenset[int] = frozenset()

    def text(self) -> str:
        """The table in aligned columns."""
        rows = [[column.title for column in self.columns], *self.rows]
        rows = [list(map(printable, row)) for row in rows + ([self.total] if self.total else [])]
        widths = [max(map(len, cells)) for cells in zip(*rows)]
        lines = [
            "  ".join(
                cell.rjust(width) if column.numbers else cell.ljust(width)
                for cell, width, column in zip(row, widths, self.columns)
            ).rstrip()
            for row in rows
        ]
        rule = "─" * max(map(len, lines))
        if self.total:
            lines.insert(-1, rule)
        lines.insert(1, rule)
        above = [printable(self.title), ""] if self.title else []
        below = ["", *map(printable, self.notes)] if self.notes else []
        return "\n".join(above + lines + below)

    def html(self) -> str:
        """The table with inline styles, which suit light and dark notebooks."""
        titles = [column.title for column in self.columns]
        head = self._row(titles, f"border-bottom:{_RULE}", "th")
        body = "".join(
            self._row(row, "background:rgba(230,70,60,.18);" if place in self.alarms else "")
            for place, row in enumerate(self.rows)
        )
        if self.total:
            body += self._row(self.total, f"border-top:{_RULE}font-weight:600;")
        title = f"<p><b>{html.escape(self.title)}</b></p>" if self.title else ""
        notes = f"<p>{'<br>'.join(map(html.escape, self.notes))}</p>" if self.notes else ""
        return (
            f'{title}<table style="border-collapse:collapse">'
            f"<thead>{head}</thead><tbody>{body}</tbody></table>{notes}"
        )

    def _row(self, cells: Iterable[str], style: str, tag: str = "td") -> str:
        parts = []
        for cell, column in zip(cells, self.columns):
            content = html.escape(cell)
            if column.names and "/" in cell:
                scope, _, last = content.rpartition("/")
                content = f'<span style="opacity:.55">{scope}/</span>{last}'
            elif cell and not cell.strip(_BLOCKS):
                length = sum(_BLOCKS.index(block) + 1 for block in cell)
                content = f'<div style="width:{length}px;height:.7em;background:#c23c62"></div>'
            side = "right" if column.numbers else "left"
            parts.append(f'<{tag} style="{_CELL}text-align:{side}">{content}</{tag}>')
        return f'<tr style="{style}">{"".join(parts)}</tr>'


class Tabular:
    """A result that shows itself as tables."""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return printed(self._tables())

    def _repr_html_(self) -> str:
        tables = "".join(table.html() for table in self._tables())
        # The classes stop notebooks from typesetting names that hold dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def printed(tables: Iterable[Table]) -> str:
    """Tables as text. Their rules and bars are ASCII if standard output cannot encode others."""
    text = "\n\n".join(table.text() for table in tables)
    try:
        _BLOCKS.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return text.translate(_ASCII)
    return text


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a name cannot command the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def shape_text(sizes: Sizes) -> str:
    """A shape, with a question mark for what is not known.

    >>> shape_text((None, 7, 7, 64)), shape_text(()), shape_text(None)
    ('?x7x7x64', 'scalar', '?')
    """
    if sizes is None:
        return "?"
    return "x".join("?" if size is None else str(size) for size in sizes) or "scalar"


def number_text(value: float) -> str:
    """A measurement, to about three figures.

    >>> [number_text(each) for each in (0.0, 0.01234, 2.5, 1234.5, 1e-7)]
    ['0', '0.0123', '2.50', '1234', '1.00e-07']
    """
    if math.isnan(value):
        return "NaN"
    if value == 0:
        return "0"
    if 99.95 <= abs(value) < 1e5:
        return f"{value:.0f}"
    return f"{value:.2e}" if abs(value) < 1e-3 else f"{value:#.3g}"


def share_text(share: float) -> str:
    """A percentage that reads 0% or 100% only if it is exactly that."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _scaled(value: float, units: Sequence[str]) -> str:
    for unit in units:
        if value < 999.5 or unit == units[-1]:
            break
        value /= 1000
    return f"{value:.3g} {unit}".rstrip()


def rounded_count(value: float) -> str:
    """A large count in a few characters, such as "15.5 G"."""
    return _scaled(value, ["", "k", "M", "G", "T"])


def bytes_text(value: float) -> str:
    """An amount of memory, such as "553 MB"."""
    return _scaled(value, ["bytes", "kB", "MB", "GB", "TB"])


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 layer" or "2 layers"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def bar(share: float, width: int = 12) -> str:
    """A bar that is `width` characters long when `share` is 1."""
    whole, part = divmod(round(share * width * 8), 8)
    return _BLOCKS[-1] * whole + (_BLOCKS[part - 1] if part else "")
