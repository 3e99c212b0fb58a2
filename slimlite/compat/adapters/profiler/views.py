"""Arranging the counts of a graph's ops as a tree of names, or as a list of op types."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from slimlite.compat.adapters.profiler.float_ops import float_ops
from slimlite.graph import Graph, GraphKeys
from slimlite.graph.sizes import count
from slimlite.protos.profiler import SCHEMA
from slimlite.protos.schema import Message

__all__ = ["by_scope", "by_type", "counts_of"]

Options = Mapping[str, Any]

_ROOT = "_TFProfRoot"
_FIELDS = {"params": "parameters", "float_ops": "float_ops"}


class Counts(NamedTuple):
    """What is counted for one op."""

    name: str
    type: str
    parameters: int = 0
    float_ops: int = 0


def _matches(patterns: Sequence[str], *texts: str) -> bool:
    return any(re.fullmatch(pattern, text) for pattern in patterns for text in texts)


def counts_of(graph: Graph, options: Options) -> tuple[list[Counts], int]:
    """The counts of the accounted ops, and how many of those have incomplete shapes."""
    trainable = {each.op for each in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
    found, incomplete = [], 0
    for op in graph.get_operations():
        types = [op.type, *["_trainable_variables"] * (op in trainable)]
        if _matches(options["account_type_regexes"], *types):
            parameters = count(op.outputs[0].sizes) if op in trainable else 0
            operations = float_ops(op)
            incomplete += operations is None
            found.append(Counts(op.name, op.type, parameters or 0, operations or 0))
    return found, incomplete


def _is_shown(node: Message, options: Options) -> bool:
    return (
        node.parameters >= options["min_params"]
        and node.float_ops >= options["min_float_ops"]
        and _matches(options["show_name_regexes"], node.name)
        and not _matches(options["hide_name_regexes"], node.name)
    )


def _add(total: Message, parameters: int, operations: int) -> None:
    total.total_parameters += parameters
    total.total_float_ops += operations


def _node(counts: Counts) -> Message:
    node = SCHEMA["GraphNodeProto"](
        name=counts.name, parameters=counts.parameters, float_ops=counts.float_ops
    )
    _add(node, counts.parameters, counts.float_ops)
    return node


def _ordered(nodes: Sequence[Message], options: Options) -> list[Message]:
    field = _FIELDS.get(options["order_by"])
    return sorted(nodes, key=lambda x: (-getattr(x, f"total_{field}") if field else 0, x.name))


def _short(number: int) -> str:
    for limit, unit in [(1e9, "b"), (1e6, "m"), (1e3, "k")]:
        if number >= limit:
            return f"{number / limit:.2f}{unit}"
    return str(number)


def _lines(node: Message, options: Options, depth: int = 0) -> Iterator[str]:
    figures = []
    for name in options["select"]:
        own, total = (getattr(node, start + _FIELDS[name]) for start in ("", "total_"))
        unit = "flops" if name == "float_ops" else name
        figures.append(f"{_short(own) if own else '--'}/{_short(total)} {unit}")
    yield f"{'  ' * depth}{node.name} ({', '.join(figures)})"
    for child in node.children:
        yield from _lines(child, options, depth + 1)


def by_scope(counts: Sequence[Counts], options: Options) -> tuple[Message, list[str]]:
    """The tree of names and its lines. What is below a hidden name moves up to a shown one."""
    own = {each.name: each for each in counts}
    below: dict[str, dict[str, None]] = {}
    for name in own:
        while name:
            parent = name.rpartition("/")[0]
            below.setdefault(parent, {})[name] = None
            name = parent

    def starts(name: str) -> Iterator[str]:
        for child in below.get(name, ()):
            yield from [child] if _matches(options["start_name_regexes"], child) else starts(child)

    def gather(holder: Message, names: Iterator[str], depth: int, trimmed: bool) -> list[Message]:
        """Add the counts of these names to the holder's totals, and return the nodes to show."""
        shown = []
        for name in names:
            node = _node(own.get(name, Counts(name, "")))
            visible = not trimmed and depth < options["max_depth"] and _is_shown(node, options)
            cut = trimmed or _matches(options["trim_name_regexes"], name)
            if options["account_displayed_op_only"] and not visible:
                node.total_parameters = node.total_float_ops = 0
            children = gather(node, iter(below.get(name, ())), depth + 1, cut)
            _add(holder, node.total_parameters, node.total_float_ops)
            if visible:
                node.children.extend(_ordered(children, options))
            shown += [node] if visible else children
        return shown

    root = _node(Counts(_ROOT, ""))
    root.children.extend(_ordered(gather(root, starts(""), 1, False), options))
    return root, list(_lines(root, options))


def by_type(counts: Sequence[Counts], options: Options) -> tuple[Message, list[str]]:
    """The op types and their lines. Each type is the one child of the type before it."""
    kinds: dict[str, Message] = {}
    for each in counts:
        if each.type not in kinds:
            kinds[each.type] = SCHEMA["MultiGraphNodeProto"](name=each.type)
        kind = kinds[each.type]
        kind.parameters += each.parameters
        kind.float_ops += each.float_ops
        _add(kind, each.parameters, each.float_ops)
        kind.graph_nodes.append(_node(each))
    listed = _ordered(list(kinds.values()), options)
    if options["order_by"] == "occurrence":
        listed.sort(key=lambda kind: -len(kind.graph_nodes))
    shown = [
        kind
        for kind in listed
        if _is_shown(kind, options) and len(kind.graph_nodes) >= options["min_occurrence"]
    ][: options["max_depth"]]
    counted = shown if options["account_displayed_op_only"] else listed
    root = node = SCHEMA["MultiGraphNodeProto"](name=_ROOT)
    for kind in counted:
        _add(root, kind.parameters, kind.float_ops)
    lines, totals = [], [root.total_parameters, root.total_float_ops]
    for kind in shown:
        node = node.children.add()
        node.CopyFrom(kind)
        node.total_parameters, node.total_float_ops = totals  # Those of the types from it on.
        totals = [totals[0] - kind.parameters, totals[1] - kind.float_ops]
        figures = (f"{_short(getattr(kind, _FIELDS[name]))} {name}" for name in options["select"])
        lines.append(f"{kind.name:30} {', '.join(figures)}")
    return root, [next(_lines(root, options)), *lines]
