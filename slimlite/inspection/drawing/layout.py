"""Placing boxes in rows, from the top down. Each scope is laid out alone, and then as one box.

A *signal* is the output of a box. It has a lane of its own through each row that it skips, and a
port on the edge of each scope that it enters or leaves.
"""

from __future__ import annotations

import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from slimlite.inspection.drawing.structure import Box, Scope

__all__ = ["Placed", "laid_out", "second_line"]

_BOX_HEIGHT, _JOIN_HEIGHT = 38, 22
_ROW_GAP, _COLUMN_GAP, _LANE, _MARGIN, _TITLE = 16, 12, 2, 10, 16
_LETTER, _SMALL_LETTER = 7.3, 6.4
_SWEEPS = 4

Point = tuple[float, float]


@dataclass(eq=False)
class Placed:
    """A box, a scope or a lane. `x` and `y` are of its top left corner, within its scope.

    Attributes:
        entries: How far from its left edge each signal comes in; `exits`, where each goes out.
        wires: The lines within it, as the points that they pass, and whether they end at a box.
    """

    what: Box | Scope | None
    width: float
    height: float
    entries: dict[Box, float]
    exits: dict[Box, float]
    parts: list[Placed] = field(default_factory=list)
    wires: list[tuple[list[Point], bool]] = field(default_factory=list)
    x: float = 0
    y: float = 0


def second_line(box: Box) -> str:
    """What a box says beside its name."""
    return " \u00b7 ".join(filter(None, [box.detail, box.shape]))


def _width(text: str, letter: float) -> float:
    return letter * sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _leaf(box: Box) -> Placed:
    first, second = _width(box.label, _LETTER), _width(second_line(box), _SMALL_LETTER)
    is_join = box.family == "join"
    width = 20 + (first + 8 + second if is_join else max(first, second))
    entries = dict.fromkeys(box.sources, width / 2)
    return Placed(box, width, _JOIN_HEIGHT if is_join else _BOX_HEIGHT, entries, {box: width / 2})


def _lane(signal: Box) -> Placed:
    return Placed(None, _LANE, 0, {signal: _LANE / 2}, {signal: _LANE / 2})


def laid_out(root: Scope) -> Placed:
    """The whole drawing."""
    readers = defaultdict(set)
    for box in root.boxes():
        for source in box.sources:
            readers[source].add(box)
    return _scope(root, readers)


Link = tuple[Placed, Placed, Box]


def _rows(parts: Sequence[Placed], leaving: Sequence[Box]) -> tuple[list[list[Placed]], list[Link]]:
    """The parts in rows, with lanes so that every link joins one row to the next.

    The first row has a lane for each signal that enters, and the last for each that leaves.
    """
    rows: list[list[Placed]] = [[]]
    links: list[Link] = []
    carriers: dict[Box, dict[int, Placed]] = {}  # What holds each signal, by row.

    def carrier(signal: Box, row: int) -> Placed:
        known = carriers[signal]
        for below in range(next(reversed(known)) + 1, row + 1):
            known[below] = _lane(signal)
            rows[below].append(known[below])
            links.append((known[below - 1], known[below], signal))
        return known[row]

    for part in parts:
        for signal in part.entries:
            if signal not in carriers:
                carriers[signal] = {0: _lane(signal)}
                rows[0].append(carriers[signal][0])
        row = 1 + max((next(iter(carriers[signal])) for signal in part.entries), default=0)
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row].append(part)
        links += [(carrier(signal, row - 1), part, signal) for signal in part.entries]
        carriers.update({signal: {row: part} for signal in part.exits})
    rows.append([])
    for signal in leaving:
        carrier(signal, len(rows) - 1)
    return rows, links


def _spread(row: Sequence[Placed], wishes: Sequence[float]) -> None:
    """Put each part as near to its wish as the order and the gaps allow: isotonic regression."""
    offsets, pools, offset = [], [(0.0, 0.0, 0)][:0], 0.0
    for part, wish in zip(row, wishes):
        weight = 0.02 if part.what is None else 1.0
        offsets.append(offset)
        mean, count = wish - offset, 1
        while pools and pools[-1][0] > mean:
            other, other_weight, other_count = pools.pop()
            mean = (mean * weight + other * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + other_count
        pools.append((mean, weight, count))
        offset += part.width + _COLUMN_GAP
    starts = (mean for mean, _, count in pools for _ in range(count))
    for part, start, offset in zip(row, starts, offsets):
        part.x = start + offset


def _arrange(rows: Sequence[list[Placed]], links: Sequence[Link]) -> None:
    """Order each row by what it reads, and then straighten the links, down and up in turn."""
    above: dict[Placed, list[tuple[Placed, float]]] = defaultdict(list)
    below: dict[Placed, list[tuple[Placed, float]]] = defaultdict(list)
    for start, end, signal in links:
        shift = start.exits[signal] - end.entries[signal]
        above[end].append((start, shift))
        below[start].append((end, -shift))

    # A lane that bypasses something gives way, so that the main path of a residual net is straight.
    bypasses: set[Placed] = set()
    for start, end, _ in links:
        if end.what is None and (start in bypasses or len(below[start]) > 1):
            bypasses.add(end)

    def wish(part: Placed, pulls: Sequence[tuple[Placed, float]]) -> float:
        firm = [each for each in pulls if each[0] not in bypasses]
        return statistics.fmean([x.x + shift for x, shift in firm or pulls] or [part.x])

    for sweep in range(2 * _SWEEPS + 1):
        pulls = below if sweep % 2 else above
        for row in reversed(rows) if sweep % 2 else rows:
            if not sweep:
                row.sort(key=lambda x: (round(wish(x, above[x]) + x.width / 2), x.what is None))
            _spread(row, [wish(part, pulls[part]) for part in row])
    _straighten(rows, above)


def _straighten(
    rows: Sequence[list[Placed]], above: dict[Placed, list[tuple[Placed, float]]]
) -> None:
    """Move each lane that is right of every box out to the furthest place that it needs."""
    first: dict[Placed, Placed] = {}
    for row in rows[1:-1]:
        for part in reversed(row):
            if part.what is not None:
                break
            first[part] = first.get(above[part][0][0], part) if len(row) > 1 else part
    for _ in range(max(map(len, rows))):
        reach: dict[Placed, float] = {}
        for lane, head in first.items():
            reach[head] = max(reach.get(head, lane.x), lane.x)
        moved = False
        for row in rows:
            for place, part in enumerate(row):
                if part in first:
                    least = (
                        row[place - 1].x + row[place - 1].width + _COLUMN_GAP if place else part.x
                    )
                    x = max(reach[first[part]], least)
                    moved, part.x = moved or x > part.x + 0.1, x
        if not moved:
            return


def _scope(scope: Scope, readers: dict[Box, set[Box]]) -> Placed:
    parts = [_scope(x, readers) if isinstance(x, Scope) else _leaf(x) for x in scope.parts]
    own = dict.fromkeys(scope.boxes())
    rows, links = _rows(parts, [box for box in own if not readers[box] <= own.keys()])
    _arrange(rows, links)

    everything = [part for row in rows for part in row]
    left = min(part.x for part in everything) - _MARGIN
    width = max(part.x + part.width for part in everything) + _MARGIN - left
    wanted = _width(scope.label, _SMALL_LETTER) + 2 * _MARGIN
    left, width = left - max(wanted - width, 0) / 2, max(width, wanted)
    for part in everything:
        part.x -= left
    row_of = {part: place for place, row in enumerate(rows) for part in row}
    swings = [0.0] * len(rows)  # A wire that moves far sideways needs a taller gap.
    for start, end, signal in links:
        swing = abs(start.x + start.exits[signal] - end.x - end.entries[signal])
        swings[row_of[start]] = max(swings[row_of[start]], swing)
    bottoms, y = [], 0.0
    for place, row in enumerate(rows):
        for part in row:
            part.y = y
        y += max((part.height for part in row), default=0) if place else _TITLE * bool(scope.label)
        bottoms.append(y)
        gap = _ROW_GAP if 0 < place < len(rows) - 2 else _MARGIN
        y += gap + min(swings[place] / 12, 24)

    entries = {signal: x.x + at for x in rows[0] for signal, at in x.entries.items()}
    exits = {signal: x.x + at for x in rows[-1] for signal, at in x.exits.items()}
    placed = Placed(scope, width, bottoms[-1], entries, exits, parts)
    for start, end, signal in links:
        x = start.x + start.exits[signal]
        points = [(x, start.y + start.height), (x, bottoms[row_of[start]])]
        placed.wires.append(
            ([*points, (end.x + end.entries[signal], end.y)], isinstance(end.what, Box))
        )
    return placed
