"""`report`: one self-contained HTML page about a model's named outputs."""

from __future__ import annotations

import dataclasses
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.graph import Tensor
from slimlite.inspection import pictures
from slimlite.inspection.auditing import audit
from slimlite.inspection.cards import MOST_MAPS, MOST_UNITS, card, figures
from slimlite.inspection.description import Description, Layer, describe_entries
from slimlite.inspection.drawing import draw
from slimlite.inspection.entries import needed
from slimlite.inspection.files import check_writable, replacing
from slimlite.inspection.geometry import fields
from slimlite.inspection.markup import Markup, joined, tag
from slimlite.inspection.measures import Evaluated, Statistics, evaluate
from slimlite.inspection.tables import counted, number_text, rounded_count, shape_text
from slimlite.ops.base import Const
from slimlite.runtime.feeds import read_feeds

__all__ = ["report", "write_report"]

_ALL_PIXELS = 4_000_000  # Noise takes about a byte for each, once compressed and encoded.
_MAP_PIXELS = 112 * 112
_MOST_INPUTS = 3
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


@dataclasses.dataclass
class _Scope:
    """A node of the scope tree. `place` is that of the output with exactly its name."""

    children: dict[str, _Scope] = dataclasses.field(default_factory=dict)
    place: int | None = None


def _tree(found: Sequence[Evaluated], measured: Statistics) -> Markup:
    root = _Scope()
    for place, each in enumerate(found):
        scope = root
        for part in each.entry.name.split("/", 32):
            scope = scope.children.setdefault(part, _Scope())
        scope.place = place

    def item(label: str, scope: _Scope, depth: int) -> Markup:
        while scope.place is None and len(scope.children) == 1:
            ((inner, scope),) = scope.children.items()
            label = f"{label}/{inner}"
        row = tag("span", label)
        if scope.place is not None:
            measures = measured[found[scope.place].entry.name]
            size = tag("small", shape_text(measures.shape[1:] or measures.shape))
            kind = "a.broken" if measures.trouble() else "a"
            row = tag(kind, row, size, href=f"#layer{scope.place}")
        if not scope.children:
            return tag("li", row)
        opened = "" if depth < 2 and len(scope.children) > 1 else None
        return tag("li", tag("details", tag("summary", row), branch(scope, depth + 1), open=opened))

    def branch(scope: _Scope, depth: int) -> Markup:
        return tag("ul", *(item(label, child, depth) for label, child in scope.children.items()))

    return branch(root, 0)


def _inputs(found: Sequence[Evaluated], feeds: Mapping[Any, Any] | None) -> dict[str, Array]:
    """The planes of the images that the model was fed, or was called on, by their captions."""
    ops = needed(each.entry for each in found)
    if not ops:
        return {}
    arrays = read_feeds(ops[0].graph, feeds)
    for tensor in (op.inputs[0] for op in ops if op.inputs):
        if type(tensor.op.definition) is Const and tensor.known is not None:
            arrays.setdefault(tensor, tensor.known)
    first = any(field.channels_first for field in fields(ops).values())
    images: dict[str, Array] = {}
    for tensor, array in arrays.items():
        if array.ndim != 4 or not array.size or array.dtype.kind not in "biuf":
            continue
        is_first = array.shape[1] in (1, 3) and (first or array.shape[-1] not in (1, 3))
        maps = pictures.planes(array, 1 if is_first else -1)
        if maps is not None and len(maps) in (1, 3) and len(images) < _MOST_INPUTS:
            images[f"{tensor.op.name}, {shape_text(array.shape)}"] = maps
    return images


def _panel(kind: str, title: str, note: str, content: str, opened: bool) -> Markup:
    heading = tag("summary", tag("span.label", title), tag("span", note))
    return tag(f"details.panel.{kind}", heading, content, open="" if opened else None)


def _saliency(maps: Mapping[str, Array], picture: Array | None) -> Markup:
    """Each map over the picture. With very many, they are smaller."""
    side = 224 if len(maps) <= 24 else max(int(224 * math.sqrt(24 / len(maps))), 32)
    tiles = (
        tag(
            "figure",
            tag("img", src=pictures.overlay(picture, each[0], side), alt=""),
            tag("figcaption", name),
        )
        for name, each in maps.items()
    )
    return _panel("saliency", "Saliency", counted(len(maps), "map"), tag("div", *tiles), True)


def _model_panels(tensors: Mapping[str, Tensor]) -> list[Markup]:
    findings, drawing = audit(tensors), draw(tensors)
    listed = findings.listed() if findings else ""
    return [
        _panel("audit", "Audit", findings.summary(), listed, bool(findings)),
        _panel("graph", "Graph", "The layers and their scopes", tag("div", drawing.svg), False),
    ]


def _skyline(measured: Statistics) -> Markup:
    """A bar for each output's deviation, in which a signal that dies or explodes stands out."""
    logs = {name: math.log10(each.std) for name, each in measured.items() if each.std > 0}
    low, high = min(logs.values(), default=0.0), max(logs.values(), default=0.0)
    bars = []
    for place, (name, each) in enumerate(measured.items()):
        height = (logs[name] - low + 0.3) / (high - low + 0.3) if name in logs else 0.0
        bars.append(
            tag(
                "a.broken" if each.trouble() else "a",
                tag("b", style=f"height:{1 if each.trouble() else height:.0%}"),
                href=f"#layer{place}",
                title=f"{name}: {each.trouble() or number_text(each.std)}",
                tabindex=-1,
            )
        )
    caption = "Standard deviation of each output"
    if high > low:
        caption += f", on a log scale from {number_text(10**low)} to {number_text(10**high)}"
    return tag("figure", tag("div.skyline", *bars), tag("figcaption", caption))


def _totals(measured: Statistics, description: Description | None) -> Markup:
    facts = {"outputs": f"{len(measured):,}"}
    if description:
        facts["parameters"] = rounded_count(description.parameters)
        if description.multiply_adds is not None:
            facts["multiply-adds"] = rounded_count(description.multiply_adds)
    if broken := sum(bool(each.trouble()) for each in measured.values()):
        facts["not finite"] = f"{broken:,}"
    return figures(facts)


def _pixels_each(found: Sequence[Evaluated]) -> int:
    """The most pixels that one card may draw. What small outputs leave goes to the large ones."""
    left, most = _ALL_PIXELS, MOST_MAPS * _MAP_PIXELS
    planes = (pictures.planes(e.array, e.channel_axis) if e.array.size else None for e in found)
    wanted = sorted(MOST_UNITS if each is None else each[:MOST_MAPS].size for each in planes)
    for place, pixels in enumerate(wanted):
        share = left // (len(wanted) - place)
        if min(pixels, most) > share:
            return max(share, 1)
        left -= min(pixels, most)
    return most


def _default_title(names: Sequence[str], path: str | os.PathLike[str]) -> str:
    """The scope that nearly all the outputs are in, or else the file's name."""
    scope, count = Counter(name[: name.find("/") + 1] for name in names).most_common(1)[0]
    return (scope[:-1] if count > 0.75 * len(names) else "") or Path(path).stem


def _asset(name: str) -> Markup:
    return Markup(resources.files("slimlite.inspection").joinpath(name).read_text("utf-8"))


def write_report(
    found: Sequence[Evaluated],
    path: str | os.PathLike[str],
    feeds: Mapping[Any, Any] | None,
    title: str | None = None,
    note: str = "",
    saliency: Mapping[str, Array] | None = None,
) -> None:
    """Write the page for outputs that have been computed, with a `note` under its title."""
    measured = Statistics(found, feeds)
    tensors = [each.entry for each in found if isinstance(each.entry.value, Tensor)]
    description = describe_entries(tensors) if tensors else None
    layers: Mapping[str, Layer] = description.layers if description else {}
    title = _default_title(list(measured), path) if title is None else title

    pixels = _pixels_each(found)
    cards = (
        card(f"layer{place}", each, measured[name], layers.get(name), pixels)
        for place, (name, each) in enumerate(zip(measured, found))
    )
    alarm = ""
    if measured.first_non_finite is not None:
        place = list(measured).index(measured.first_non_finite)
        alarm = tag("a.verdict", measured.verdict, href=f"#layer{place}")
    inputs = _inputs(found, feeds)
    photographs = (
        tag("img", src=pictures.photograph(x, 320), alt=k, title=k) for k, x in inputs.items()
    )
    panels = [*_model_panels({each.name: each.value for each in tensors})] if tensors else []
    panels += [_saliency(saliency, next(iter(inputs.values()), None))] if saliency else []
    overview = tag(
        "section.overview",
        tag("div.inputs", *photographs),
        tag("div.summary", _totals(measured, description), _skyline(measured)),
    )
    parts = {
        "policy": Markup(_POLICY),
        "title": title,
        "style": _asset("report.css"),
        "script": _asset("report.js"),
        "tree": _tree(found, measured),
        "content": joined([tag("p.note", note) if note else "", alarm, overview, *panels, *cards]),
    }
    page = _asset("report.html").format_map({key: joined([part]) for key, part in parts.items()})
    with replacing(path) as file:
        file.write(page.encode("utf-8", "backslashreplace"))


def report(
    outputs: Any,
    path: str | os.PathLike[str],
    feeds: Mapping[Any, Any] | None = None,
    *,
    title: str | None = None,
    saliency: Mapping[str, Array] | None = None,
) -> Path:
    """Write one HTML file, which needs no network, about these outputs.

    It has the scope tree, the audit, the drawing, and each layer's feature maps, histogram,
    statistics and arguments. Pictures show the first example; the numbers cover the whole batch.

    Args:
        outputs: A tensor or several, for every layer behind them; a mapping of tensors or of
            arrays; or a collection's name.
        path: The file to write.
        feeds: Values for placeholders.
        title: The page's heading; by default, the model's scope or the file's name.
        saliency: What `slim.saliency` gave, to lay over the picture that the model was fed.

    Returns:
        The path.

    Raises:
        ImportError: If the `report` extra is not installed.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError("path must be a file's name: write report(outputs, 'report.html', feeds).")
    path = local_path(path)
    pictures.pillow()
    check_writable(path)
    if saliency is not None and not (
        isinstance(saliency, Mapping)
        and all(getattr(each, "ndim", 0) == 3 and each.size for each in saliency.values())
    ):
        raise TypeError(
            "saliency must map names to [batch, height, width] arrays, as slim.saliency does."
        )
    write_report(evaluate(outputs, feeds), path, feeds, title, saliency=saliency)
    return Path(path)
