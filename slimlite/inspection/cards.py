"""One layer's card in the report: its feature maps, histogram, statistics and arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from slimlite._types import Array
from slimlite.inspection import pictures
from slimlite.inspection.description import Layer, field_text
from slimlite.inspection.explanation import Argument, arguments_of, site_text
from slimlite.inspection.markup import Markup, joined, tag
from slimlite.inspection.measures import Evaluated, Measures
from slimlite.inspection.tables import counted, number_text, rounded_count, shape_text, share_text
from slimlite.scoping import Call

__all__ = ["MOST_MAPS", "MOST_UNITS", "card", "figures"]

MOST_MAPS = 16
MOST_UNITS = 4096
_MOST_RANKED = 5
_COARSE_PIXELS = 64 * 64  # Larger maps are smoothed, since a screen may have to shrink them.
_LONGEST_VALUE = 200


def card(
    anchor: str, found: Evaluated, measures: Measures, layer: Layer | None, pixels: int
) -> Markup:
    """The card of one output, whose pictures may have this many pixels in all."""
    entry, array = found.entry, found.array
    *scopes, last = entry.name.split("/")
    path = tag("span.scope", *(joined([scope, "/", tag("wbr")]) for scope in scopes))
    heading = tag(
        "header",
        tag("h2", tag("a", path, last, href=f"#{anchor}")),
        tag("span.chip.kind", entry.kind),
        tag("span.chip", shape_text(array.shape).replace("x", " x "), title=str(array.dtype)),
        tag("span.chip.alarm", measures.trouble()) if measures.trouble() else "",
    )
    body = tag("p.caption", f"No numbers to draw: it holds {array.size:,} of {array.dtype}.")
    if array.size and array.dtype.kind in "biufc":
        array = np.abs(array) if array.dtype.kind == "c" else array
        maps = array[:1] if found.is_plane else pictures.planes(array, found.channel_axis)
        picture = _units(array, pixels) if maps is None else _maps(maps, pixels)
        numbers = tag("div", _histogram(array, measures), _facts(measures), _costs(layer))
        body = tag("div.body", picture, numbers)
    return tag(
        "article.layer.broken" if measures.trouble() else "article.layer",
        heading,
        body,
        _arguments(entry.call) if entry.call else "",
        id=anchor,
        data_name=entry.name,
        data_kind=entry.kind,
    )


def _maps(maps: Array, pixels: int) -> Markup:
    # With very many layers, fewer maps keep the page small.
    channels = pictures.strongest(maps, min(MOST_MAPS, max(1, pixels // 1000)))
    each = pixels // len(channels)
    tiles = (
        tag(
            "span",
            tag("img", src=pictures.heat(maps[channel], each), alt="", loading="lazy"),
            tag("i", str(channel)),
        )
        for channel in channels
    )
    caption = counted(len(maps), "channel")
    if len(channels) < len(maps):
        caption = f"The {len(channels)} of {caption} that vary most"
    kind = "div.maps.few" if len(channels) <= 4 else "div.maps"
    kind += ".fine" if min(maps[0].size, each) > _COARSE_PIXELS else ""
    return tag("figure", tag(kind, *tiles), tag("figcaption", caption))


def _units(array: Array, pixels: int) -> Markup:
    values = (array[0] if array.ndim > 1 else array).astype(np.float64).ravel()
    halves = np.where(np.isfinite(values), values / 2, 0)  # Their range cannot overflow.
    lengths = halves - min(halves.min(), 0)
    lengths /= lengths.max() or 1
    rows = (
        tag(
            "li",
            tag("span", str(unit)),
            tag("b.negative" if values[unit] < 0 else "b", style=f"width:{lengths[unit]:.1%}"),
            tag("span", number_text(values[unit])),
        )
        for unit in np.argsort(-values, kind="stable")[:_MOST_RANKED]
    )
    caption = counted(values.size, "unit")
    if values.size > _MOST_RANKED:
        caption = f"All {caption}, and the {_MOST_RANKED} largest"
    strip = tag("img.strip", src=pictures.heat(values[None], min(pixels, MOST_UNITS)), alt="")
    return tag("figure", strip, tag("ol.ranked", *rows), tag("figcaption", caption))


def _histogram(array: Array, measures: Measures) -> Markup:
    if math.isnan(measures.min):
        return tag("p.caption", "No value is finite.")
    bars = pictures.histogram(array, measures.min, measures.max)
    paths = tag("path.negative", d=bars.negative), tag("path", d=bars.positive)
    options = {"viewBox": "0 0 100 30", "preserveAspectRatio": "none", "role": "img"}
    axis = (number_text(measures.min), "log count", number_text(measures.max))
    return joined(
        [
            tag("svg.histogram", *paths, aria_label="Histogram", **options),
            tag("div.axis", *(tag("span", each) for each in axis)),
        ]
    )


def _facts(measures: Measures) -> Markup:
    facts = {
        "mean": number_text(measures.mean),
        "std": number_text(measures.std),
        "zeros": share_text(measures.zeros),
        "dead": f"{measures.dead_channels}/{measures.channels}" if measures.channels else "",
    }
    return figures(facts)


def _costs(layer: Layer | None) -> str:
    if layer is None:
        return ""
    counts = {"params": layer.parameters, "mult-adds": layer.multiply_adds}
    facts = {name: rounded_count(count) for name, count in counts.items() if count}
    return figures({**facts, "field": field_text(layer.receptive_field)})


def figures(facts: Mapping[str, str]) -> Markup:
    """A row of labelled figures, less those that are empty."""
    return tag("dl", *(tag("div", tag("dt", k), tag("dd", v)) for k, v in facts.items() if v))


def _argument(name: str, argument: Argument) -> Markup:
    first, *lost = argument.origin()
    return tag(
        f"tr.{argument.source}",
        tag("th", name),
        tag("td", repr(argument.value)[:_LONGEST_VALUE]),
        tag("td", first, *(tag("small", line) for line in lost)),
    )


def _arguments(call: Call) -> Markup:
    arguments = arguments_of(call)
    chosen = (
        tag(f"code.{each.source}", f"{name}={each.value!r}", title="\n".join(each.origin()))
        for name, each in list(arguments.items())[1:]
        if each.source != "default" and name not in ("scope", "outputs_collections")
        if len(repr(each.value)) < 24
    )
    return tag(
        "details",
        tag("summary", tag("span.label", "Arguments"), *chosen),
        tag("table", *(_argument(name, each) for name, each in arguments.items())),
        tag("p.caption", f"Called at {site_text(call.site)}"),
    )
