"""`draw`: the layers as a graph, in SVG."""

from __future__ import annotations

import os

from slimlite.inspection.drawing.layout import laid_out
from slimlite.inspection.drawing.structure import folded, layers_of
from slimlite.inspection.drawing.svg import svg
from slimlite.inspection.entries import OutputsLike, read_entries
from slimlite.inspection.files import check_writable, replacing
from slimlite.inspection.markup import Markup

__all__ = ["Drawing", "draw"]


class Drawing:
    """A picture of a model, which shows itself in Jupyter.

    Attributes:
        svg: Its text.
        depth: How many levels of scopes it shows.
    """

    def __init__(self, text: Markup, depth: int) -> None:
        self.svg, self.depth = text, depth

    def _repr_svg_(self) -> str:
        return str(self.svg)

    def __repr__(self) -> str:
        return f"<Drawing to depth {self.depth}>"


def draw(
    outputs: OutputsLike, path: str | os.PathLike[str] | None = None, *, depth: int | None = None
) -> Drawing:
    """Draw the layers behind some outputs, with their shapes, skip connections and scopes.

    >>> net = slim.conv2d(slim.placeholder("float32", [None, 8, 8, 3]), 4, 3, scope="conv1")
    >>> ">conv1<" in slim.draw(net).svg
    True

    Args:
        outputs: A tensor or several, a mapping of named outputs, or a collection's name.
        path: An SVG file to write.
        depth: How many levels of scopes to show, below any that the whole model is in. A scope at
            the last level is folded into one box. By default, as many as keep it to 160 boxes.

    Returns:
        The drawing.
    """
    if depth is not None and (type(depth) is not int or depth < 1):
        raise ValueError(f"depth must be a whole number from 1, not {depth!r}.")
    if path is not None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError("path must be a file's name: write draw(outputs, 'net.svg').")
        if os.path.splitext(path)[1].lower() not in ("", ".svg"):
            raise ValueError(f"draw writes SVG, so {os.fspath(path)} should end in .svg.")
        check_writable(path)
    root, depth = folded(layers_of(read_entries(outputs)), depth)
    drawing = Drawing(svg(laid_out(root)), depth)
    if path is not None:
        with replacing(path) as file:
            file.write(drawing.svg.encode())
    return drawing
