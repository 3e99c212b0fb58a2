"""`describe`: a table of layers, with their shapes, parameters, work and receptive fields."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from slimlite.graph import GraphKeys, Operation, ancestors
from slimlite.graph.sizes import Sizes, count
from slimlite.inspection.costs import multiply_adds_per_example
from slimlite.inspection.entries import Entry, function_name, host, needed, read_entries
from slimlite.inspection.geometry import Field, fields
from slimlite.inspection.names import ByName
from slimlite.inspection.recording import enclosing, is_weight
from slimlite.inspection.tables import (
    Column,
    Table,
    Tabular,
    bytes_text,
    counted,
    rounded_count,
    shape_text,
)
from slimlite.scoping import Call

__all__ = ["Description", "Layer", "describe", "describe_entries", "field_text"]

_REST = "(not listed)"
_COLUMNS = (
    Column("Layer", names=True),
    Column("Type"),
    Column("Output", numbers=True),
    Column("Parameters", numbers=True),
    Column("Multiply-adds", numbers=True),
    Column("Field", numbers=True),
)


class Layer(NamedTuple):
    """One row of a `Description`.

    Attributes:
        name: The output's name.
        type: The layer's function, or the type of the op if no layer made the output.
        shape: The output's shape, with None for what is not known.
        parameters: The size of the variables that the row is the first to use.
        shared: The size of those that another row has counted.
        multiply_adds: For one example; None if that depends on a size that is not known.
        receptive_field: The input pixels that one unit sees along each spatial axis, with inf for
            all of them and NaN if that is not known. None before any convolution or pooling.
    """

    name: str
    type: str
    shape: Sizes
    parameters: int
    shared: int
    multiply_adds: int | None
    receptive_field: tuple[float, ...] | None


class Description(Tabular):
    """A model's layers and totals.

    Attributes:
        layers: The rows, by name.
        parameters: The size of all the variables, each counted once.
        trainable_parameters: The size of those that optimizers change.
        multiply_adds: For one example; None if that depends on a size that is not known.
    """

    def __init__(self, layers: Sequence[Layer], trainable: int, size: int) -> None:
        self.layers = ByName((layer.name, layer) for layer in layers)
        self.parameters = sum(layer.parameters for layer in layers)
        self.trainable_parameters = trainable
        self.multiply_adds = _sum([layer.multiply_adds for layer in layers])
        self._size = size

    def _tables(self) -> list[Table]:
        rows = [
            [
                layer.name,
                layer.type,
                "" if layer.name == _REST else shape_text(layer.shape),
                "shared" if layer.shared and not layer.parameters else _cell(layer.parameters),
                _cell(layer.multiply_adds),
                field_text(layer.receptive_field),
            ]
            for layer in self.layers.values()
        ]
        total = ["Total", "", "", f"{self.parameters:,}", _cell(self.multiply_adds) or "0", ""]
        summary = f"{counted(self.parameters, 'parameter')} ({bytes_text(self._size)})"
        if self.trainable_parameters != self.parameters:
            summary += f", {self.trainable_parameters:,} of them trainable"
        if self.multiply_adds is None:
            summary += ". Multiply-adds need an input of known size."
        else:
            summary += f"; {rounded_count(self.multiply_adds)} multiply-adds for each example."
        return [Table(_COLUMNS, rows, total, notes=[summary])]


def _sum(values: Sequence[int | None]) -> int | None:
    return None if None in values else sum(value or 0 for value in values)


def _cell(value: int | None) -> str:
    return "?" if value is None else f"{value:,}" if value else ""


def field_text(sizes: Sequence[float] | None) -> str:
    """A receptive field, such as "7x7", "all" or "?"."""
    parts = ["?" if math.isnan(s) else "all" if math.isinf(s) else f"{s:.0f}" for s in sizes or ()]
    return parts[0] if set(parts) in ({"?"}, {"all"}) else "x".join(parts)


def describe(outputs: Any) -> Description:
    """A table of layers: output shape, parameters, multiply-adds and receptive field.

    Nothing is run. Each variable and each op is counted in one row, so the columns add up.

    >>> net = slim.conv2d(slim.placeholder("float32", [None, 8, 8, 3]), 4, 3, scope="conv1")
    >>> table = slim.describe(slim.max_pool2d(net, 2, scope="pool1"))
    >>> table.parameters, table.multiply_adds, table.layers["pool1"].receptive_field
    (112, 6912, (4, 4))

    Args:
        outputs: A tensor or several, for every layer behind them; or a mapping or a collection's
            name, for a row for each of its outputs.

    Returns:
        The table, which prints in a terminal and in Jupyter.
    """
    return describe_entries(read_entries(outputs))


def describe_entries(entries: Sequence[Entry]) -> Description:
    """The table for these tensors. A layer's normalizer or activation joins the layer's row."""
    ops, calls = needed(entries), {entry.call for entry in entries}
    entries = [
        entry
        for entry in entries
        if not entry.call or host(entry.call) is entry.call or host(entry.call) not in calls
    ]
    owned, found, made = _owners(entries, ops), fields(ops), _variables_by_call(ops)
    seen: set[Operation] = set()
    rows: dict[str, Layer] = {}
    # Whatever the rows' order, layers have first claim on variables, and gradients come later.
    for entry in [*sorted(entries, key=lambda each: (not each.call, each.value.op.id)), None]:
        own = owned[entry.name if entry else _REST]
        variables = set(_variables(own, made))
        new, shared = _size(variables - seen), _size(variables & seen)
        seen |= variables
        work = _sum([multiply_adds_per_example(op) for op in own])
        if entry:
            kind, field = _kind(entry, own), _pixels(found.get(entry.value))
            rows[entry.name] = Layer(entry.name, kind, entry.value.sizes, new, shared, work, field)
        elif new or work != 0:
            rows[_REST] = Layer(_REST, "", None, new, shared, work, None)
    layers = [rows[name] for name in (*(entry.name for entry in entries), _REST) if name in rows]
    trainable = ops[0].graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    size = sum(_size({op}) * op.outputs[0].dtype.numpy.itemsize for op in seen)
    return Description(layers, _size(seen & {each.op for each in trainable}), size)


def _pixels(field: Field | None) -> tuple[float, ...] | None:
    if field is None:
        return None
    return tuple(math.ceil(round(s, 6)) if math.isfinite(s) else s for s in field.size)


def _size(variables: set[Operation]) -> int:
    return sum(count(op.outputs[0].sizes) or 0 for op in variables)


def _kind(entry: Entry, ops: Sequence[Operation]) -> str:
    inner = (call for op in ops for call in enclosing(op.call))
    parts = (call for call in inner if call is not entry.call and host(call) is entry.call)
    return " + ".join(dict.fromkeys([entry.kind, *map(function_name, parts)]))


def _owners(entries: Sequence[Entry], ops: Sequence[Operation]) -> dict[str, list[Operation]]:
    """The ops of each row: those of its layer, or for another tensor, those that lead up to it."""
    by_call: dict[Call | None, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.value.op.id):
        by_call[entry.call].append(entry)
    owner: dict[Operation, str] = {}
    for op in ops:
        if rows := next((by_call[call] for call in enclosing(op.call) if call in by_call), None):
            owner[op] = next((row for row in rows if row.value.op.id >= op.id), rows[-1]).name
    for entry in sorted(by_call[None], key=lambda entry: entry.value.op.id):
        for op in ancestors([entry.value.op], lambda op: () if op in owner else op.dependencies()):
            owner.setdefault(op, entry.name)
    listed = {entry.value.op for entry in entries}
    owned = defaultdict(list)
    for op in ops:
        if not is_weight(op) or op in listed:  # A variable counts where it is read.
            owned[owner.get(op, _REST)].append(op)
    return owned


def _variables_by_call(ops: Sequence[Operation]) -> Mapping[Call | None, list[Operation]]:
    """The variables that layers made but do not read, as batch norm's averages when training."""
    made, read = defaultdict(list), set(ops)
    for variable in ops[0].graph.get_collection(GraphKeys.GLOBAL_VARIABLES):
        if variable.op not in read and (call := next(enclosing(variable.op.call), None)):
            made[call].append(variable.op)
    return dict(made.items())


def _variables(
    ops: Sequence[Operation], made: Mapping[Call | None, list[Operation]]
) -> Iterator[Operation]:
    for op in ops:
        yield from (each for each in (op, *op.dependencies()) if is_weight(each))
        yield from made.get(op.call, ())
