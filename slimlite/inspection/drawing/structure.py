"""What a drawing shows: a box for each layer and each join, within nested scopes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from slimlite.graph import Operation, Tensor
from slimlite.inspection.entries import Entry, function_name, host, is_builtin, needed
from slimlite.inspection.recording import enclosing, is_weight, marks
from slimlite.inspection.tables import counted, shape_text
from slimlite.ops.arithmetic.elementwise import Add, AddN, Mul
from slimlite.ops.arrays.joining import ConcatV2
from slimlite.ops.arrays.padding import Pad
from slimlite.ops.flow.branching import Merge
from slimlite.ops.neural.convolution import Conv, ConvBackpropInput
from slimlite.ops.neural.pooling import Pooling
from slimlite.scoping import Call

__all__ = ["Box", "Scope", "folded", "layers_of"]

_MOST_BOXES = 160
_DEEPEST = 32
_JOINS = {Add: "add", AddN: "add", Mul: "multiply", ConcatV2: "concat", Merge: "cond"}


@dataclass(eq=False)
class Box:
    """A layer, an op outside any layer, or a folded scope.

    Attributes:
        family: What decides its colour: "input", "weighted", "window", "join", "other" or "folded".
        sources: The boxes that it reads.
    """

    scopes: tuple[str, ...]
    label: str
    detail: str
    shape: str
    family: str
    sources: list[Box] = field(default_factory=list)


@dataclass(eq=False)
class Scope:
    """Boxes and scopes, in an order in which each reads only earlier ones."""

    label: str
    parts: list[Box | Scope]

    def boxes(self) -> Iterator[Box]:
        """The boxes at every level."""
        for part in self.parts:
            yield from part.boxes() if isinstance(part, Scope) else [part]


def _layer_calls(ops: Sequence[Operation]) -> dict[Operation, Call]:
    """The layer of each op that is in one. A call that holds other layers is only their scope."""
    innermost = {op: host(call) for op in ops if (call := next(enclosing(op.call), None))}
    holders = {outer for call in set(innermost.values()) for outer in enclosing(call.parent)}
    return {op: call for op, call in innermost.items() if is_builtin(call) or call not in holders}


def _shape(tensor: Tensor) -> str:
    return shape_text(tensor.sizes and (tensor.sizes[1:] or tensor.sizes))


def _scopes(op: Operation, label: str) -> tuple[str, ...]:
    """The name scopes around a layer. Entering a variable scope again repeats its name in them."""
    parts = op.name.split("/")[:-1]
    own = [i for i, part in enumerate(parts) if re.fullmatch(rf"{re.escape(label)}(_\d+)?", part)]
    return tuple(part for part, _ in itertools.groupby(parts[: own[-1]] if own else parts))


def _window(ops: Sequence[Operation]) -> str:
    for op in ops:
        if isinstance(each := op.definition, Pooling):
            window = each.pool_window
            sizes: Sequence[int | None] = window.size
        elif isinstance(each, Conv | ConvBackpropInput) and op.inputs[1].sizes:
            sizes = op.inputs[1].sizes[:-2]
            window = each.window([size or 1 for size in sizes])
        else:
            continue
        stride = max(window.stride)
        return f" {shape_text(tuple(sizes))}" + f"/{stride}" * (stride > 1)
    return ""


def _layer_box(call: Call, ops: Sequence[Operation], output: Tensor) -> Box:
    name = next((each.name for each in marks(output) if each.call is call), call.name)
    label = (name or function_name(call)).rpartition("/")[2]
    window = _window(ops)
    weighted = any(is_weight(x.op) for op in ops for x in op.inputs)
    family = "weighted" if weighted else "window" if window else "other"
    return Box(_scopes(ops[0], label), label, function_name(call) + window, _shape(output), family)


def _op_box(op: Operation, name: str | None, family: str) -> Box:
    *scopes, last = op.name.split("/")
    join = _JOINS.get(type(op.definition)) if family == "join" else None
    label = name.rpartition("/")[2] if name else join or last
    detail = "" if family == "input" or label == join else join or op.type + _window([op])
    unique = tuple(part for part, _ in itertools.groupby(scopes))
    return Box(unique, label, detail * (detail != label), _shape(op.outputs[0]), family)


def layers_of(entries: Sequence[Entry]) -> list[Box]:
    """The boxes behind some outputs, each after those that it reads.

    Only what the inputs flow through is drawn. An op outside any layer gets a box if it joins
    several, changes the shape, has weights or is one of the outputs.
    """
    ops = needed(entries)
    calls = _layer_calls(ops)
    named = {entry.value.op: entry.name for entry in entries if entry.call is None}
    boxes: list[Box] = []
    origin: dict[Operation, Box | Call] = {}
    inside: dict[Call, list[Operation]] = {}
    of_call: dict[Call, Box] = {}

    def box_of(op: Operation) -> Box:
        """A layer's box is made once something outside it reads it."""
        call = origin[op]
        if isinstance(call, Box):
            return call
        if call not in of_call:
            own = inside[call]
            outputs = [y for each in own for y in each.outputs if marks(y)] or op.outputs
            box = _layer_box(call, own, outputs[-1])
            of_call[call] = box
            box.sources = sources([x for each in own for x in each.inputs], call)
            boxes.append(box)
        return of_call[call]

    def sources(tensors: Sequence[Tensor], call: Call | None = None) -> list[Box]:
        outer = (x.op for x in tensors if x.op in origin and origin[x.op] is not call)
        return list(dict.fromkeys(map(box_of, outer)))

    def add(op: Operation, box: Box) -> None:
        origin[op] = box
        boxes.append(box)

    for op in ops:
        call = calls.get(op)
        if op.definition.is_fed and op.outputs[0].sizes != ():
            add(op, _op_box(op, None, "input"))
            continue
        roles = op.definition.roles(len(op.inputs))
        read = [x for x, role in zip(op.inputs, roles) if role != "I" and x.op in origin]
        if not read and op.inputs and len(op.inputs[0].sizes or ()) > 1:
            first = op.inputs[0].op  # The model may have been called on an array.
            is_own = call is not None and calls.get(first) is call and bool(first.inputs)
            if not (is_weight(first) or is_own) and (call or not first.inputs):
                add(first, Box((), "input", "", _shape(op.inputs[0]), "input"))
                read = [op.inputs[0]]
        if not read or not op.outputs or op.definition.measures:
            continue
        found = sources(read, call)
        if call is not None:
            origin[op] = call
            inside.setdefault(call, []).append(op)
            continue
        weighted = any(x.op.definition.is_variable for x in op.inputs)
        reshapes = op.outputs[0].sizes != read[0].sizes and not isinstance(op.definition, Pad)
        if len(found) > 1 or op in named or reshapes or (weighted and _window([op])):
            family = "join" if len(found) > 1 else "weighted" if weighted else "other"
            box = _op_box(op, named.get(op), family)
            box.sources = found
            add(op, box)
        else:
            origin[op] = found[0]
    for op in [*(own[-1] for own in inside.values()), *named]:
        if op in origin:
            box_of(op)
        else:
            add(op, _op_box(op, named[op], "other"))
    place = {box: op.id for op in reversed(ops) if op in origin for box in [box_of(op)]}
    place |= {of_call[call]: own[-1].id for call, own in inside.items()}
    return sorted(boxes, key=place.__getitem__)


def _tree(label: str, boxes: Sequence[Box], level: int) -> Scope:
    """A scope that is left and entered again is drawn twice, so that no edge goes back up."""
    parts: list[Box | Scope] = []
    for key, group in itertools.groupby(
        boxes, lambda box: box.scopes[:_DEEPEST][level : level + 1]
    ):
        if not key:
            parts += group
            continue
        inner = _tree(key[0], list(group), level + 1)
        only = inner.parts[0] if len(inner.parts) == 1 else None
        if only is not None:
            only.label = f"{inner.label}/{only.label}" if isinstance(only, Scope) else only.label
        parts.append(only or inner)
    return Scope(label, parts)


def _count(scope: Scope, depth: int) -> int:
    return sum(
        _count(x, depth - 1) if isinstance(x, Scope) and depth > 1 else 1 for x in scope.parts
    )


def _fold(scope: Scope, depth: int, stand_ins: dict[Box, Box]) -> None:
    for place, part in enumerate(scope.parts):
        if isinstance(part, Scope) and depth > 1:
            _fold(part, depth - 1, stand_ins)
            continue
        own = list(part.boxes()) if isinstance(part, Scope) else [part]
        box = own[0]
        if isinstance(part, Scope):
            layers = counted(sum(each.family != "join" for each in own), "layer")
            box = Box(own[0].scopes, part.label, layers, own[-1].shape, "folded")
        stand_ins.update(dict.fromkeys(own, box))
        read = dict.fromkeys(stand_ins.get(x) for each in own for x in each.sources)
        box.sources = [each for each in read if each is not None and each is not box]
        scope.parts[place] = box


def folded(boxes: Sequence[Box], depth: int | None) -> tuple[Scope, int]:
    """The boxes within their scopes down to `depth`, and the depth that was taken for None."""
    root = _tree("", boxes, 0)
    others = [x for x in root.parts if isinstance(x, Scope) or x.family != "input"]
    spare = int(len(others) == 1 and isinstance(others[0], Scope))  # The whole model's scope.
    if depth is None:
        depth, whole = 1, len(boxes)
        while (
            _count(root, depth + spare) < whole and _count(root, depth + spare + 1) <= _MOST_BOXES
        ):
            depth += 1
    _fold(root, depth + spare, {})
    return root, depth
