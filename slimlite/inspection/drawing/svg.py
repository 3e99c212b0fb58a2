"""Writing a laid-out drawing as SVG. It has no style sheet, which would leak into a page."""

from __future__ import annotations

from collections.abc import Iterator

from slimlite.inspection.drawing.layout import Placed, second_line
from slimlite.inspection.drawing.structure import Box, Scope
from slimlite.inspection.markup import Markup, tag
from slimlite.inspection.tables import printable

__all__ = ["svg"]

_INK, _SOFT, _WIRE = "#1b1b29", "#5c5c72", "#8a8aa0"
_FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_COLOURS = {  # The fill and the outline.
    "input": ("#e3f5e6", "#4c9a5b"),
    "weighted": ("#ffe9dc", "#e07b39"),
    "window": ("#dfeefc", "#2f82cc"),
    "join": ("#fff7d1", "#c29a16"),
    "other": ("#ffffff", "#9c9cb2"),
    "folded": ("#efe4fb", "#7a3fb4"),
}


def _text(words: str, x: float, y: float, **style: object) -> Markup:
    return tag("text", printable(words), x=round(x, 1), y=round(y, 1), **style)


def _rectangle(placed: Placed, x: float, y: float, **style: object) -> Markup:
    sizes = {"width": round(placed.width, 1), "height": round(placed.height, 1)}
    return tag("rect", x=round(x, 1), y=round(y, 1), **sizes, **style)


def _box(placed: Placed, box: Box, x: float, y: float) -> Markup:
    fill, stroke = _COLOURS[box.family]
    name = {"font_size": 12, "font_weight": 600, "fill": _INK}
    if box.family == "join":
        lines = [
            _text(box.label, x + 10, y + 15, **name),
            _text(second_line(box), x + placed.width - 10, y + 15, text_anchor="end"),
        ]
    else:
        middle = x + placed.width / 2
        lines = [
            _text(box.label, middle, y + 16, text_anchor="middle", **name),
            _text(second_line(box), middle, y + 30, text_anchor="middle"),
        ]
    shape = _rectangle(placed, x, y, rx=11 if box.family == "join" else 6, fill=fill, stroke=stroke)
    return tag("g.box", tag("title", printable("/".join([*box.scopes, box.label]))), shape, *lines)


def _wires(placed: Placed, x: float, y: float) -> Iterator[Markup]:
    lines, heads = [], []
    for points, arrives in placed.wires:
        (a, top), (_, turn), (b, end) = ((x + dx, y + dy) for dx, dy in points)
        tip, end = end, end - 5 * arrives
        half = (turn + end) / 2
        lines.append(
            f"M{a:.1f} {top:.1f}V{turn:.1f}C{a:.1f} {half:.1f} {b:.1f} {half:.1f} {b:.1f} {end:.1f}"
        )
        heads += [f"M{b:.1f} {tip:.1f}l-3.5 -6h7z"] * arrives
    if lines:
        yield tag("path", d="".join(lines), fill="none", stroke=_WIRE, stroke_width=1.3)
    if heads:
        yield tag("path", d="".join(dict.fromkeys(heads)), fill=_WIRE)


def _elements(placed: Placed, x: float, y: float) -> Iterator[Markup]:
    what = placed.what
    if isinstance(what, Box):
        yield _box(placed, what, x, y)
        return
    assert isinstance(what, Scope)
    if what.label:
        yield _rectangle(placed, x, y, rx=9, fill="#55558c", fill_opacity=0.05, stroke="#cfcfdd")
    yield from _wires(placed, x, y)
    for part in placed.parts:
        yield from _elements(part, x + part.x, y + part.y)
    if what.label:  # The outline keeps it legible where a wire passes behind.
        outline = {"stroke": "#f4f4f8", "stroke_width": 3, "paint_order": "stroke"}
        yield _text(what.label, x + 8, y + 13, font_weight=600, **outline)


def svg(placed: Placed) -> Markup:
    """The whole picture."""
    width, height = round(placed.width), round(placed.height)
    return tag(
        "svg",
        _rectangle(placed, 0, 0, fill="#fff"),
        *_elements(placed, 0, 0),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        font_family=_FONT,
        font_size=10.5,
        fill=_SOFT,
    )
