"""The order in which to build nodes, with the nodes of each loop gathered into one step."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from slimlite.graphdef.reading.nodes import Listing, Node

__all__ = ["MOST_NESTING", "Frame", "Step", "in_order", "nodes_in", "steps_of"]

T = TypeVar("T", bound=Hashable)

MOST_NESTING = 32
"""How deep loops and the calls of functions may lie within each other."""


@dataclass(eq=False)
class Frame:
    """A loop of TensorFlow 1: the nodes between some `Enter` nodes and their `Exit` nodes."""

    name: str
    parent: Frame | None = None
    depth: int = 0
    steps: list[Step] = field(default_factory=list)
    enters: list[Node] = field(default_factory=list)
    exits: list[Node] = field(default_factory=list)
    children: dict[str, Frame] = field(default_factory=dict)


Step = Node | Frame


def nodes_in(steps: Iterable[Step]) -> Iterator[Node]:
    """The nodes among these steps, and those of the loops among them."""
    for step in steps:
        if isinstance(step, Node):
            yield step
        else:
            yield from (*step.enters, *nodes_in(step.steps), *step.exits)


def in_order(
    items: Iterable[T], before: Callable[[T], Iterable[T]], name: Callable[[T], str]
) -> list[T]:
    """The items, each after those that it needs, and otherwise in the order given.

    Raises:
        ValueError: If one needs itself.
    """
    done: dict[T, None] = {}
    for item in items:
        path = {} if item in done else {item: iter(before(item))}
        while path:
            last = next(reversed(path))
            needed = next((each for each in path[last] if each not in done), None)
            if needed is None:
                done[path.popitem()[0]] = None
            elif needed in path:
                cycle = [name(each) for each in list(path)[list(path).index(needed) :]]
                shown = " needs ".join([*cycle[:5], *["..."] * (len(cycle) > 5), cycle[0]])
                raise ValueError(f"The graph has a cycle: {shown}.")
            else:
                path[needed] = iter(before(needed))
    return list(done)


def steps_of(listing: Listing) -> list[Step]:
    """The outermost steps, in an order in which they can be built."""
    nodes = listing.nodes

    def sources(node: Node) -> list[Node]:
        found = [nodes[name] for name in node.needs() if name in nodes]
        return [x for x in found if x.type != "NextIteration"] if node.type == "Merge" else found

    root = Frame("")
    home: dict[Node, Frame] = {}  # The frame in which each node's outputs can be read.
    step: dict[Node, Step] = {}  # What builds it, as that frame sees it.
    for node in in_order(nodes.values(), sources, _name):
        frames = {home[each] for each in sources(node)} or {root}
        frame = frames.pop()
        if frames or (frame is root and node.type in ("Exit", "NextIteration", "LoopCond")):
            raise ValueError(f"Node {node.name!r} ({node.type}) mixes a loop's inside and outside.")
        home[node], step[node] = frame, node
        if node.type == "Enter":
            home[node] = _child(frame, str(node.attributes.get("frame_name")))
            home[node].enters.append(node)
        elif node.type == "Exit":
            home[node], step[node] = frame.parent or root, frame
            frame.exits.append(node)
        else:
            frame.steps.append(node)

    def before(each: Step) -> Iterator[Step]:
        for node in each.enters if isinstance(each, Frame) else [each]:
            yield from (step[source] for source in sources(node) if source.type != "Enter")

    pending = [root]
    while pending:
        frame = pending.pop()
        frame.steps = in_order([*frame.steps, *frame.children.values()], before, _name)
        pending += frame.children.values()
    return root.steps


def _name(step: Step) -> str:
    return repr(step.name)


def _child(frame: Frame, name: str) -> Frame:
    if frame.depth >= MOST_NESTING:
        raise ValueError(f"The loop {name!r} lies within more than {MOST_NESTING} others.")
    return frame.children.setdefault(name, Frame(name, frame, frame.depth + 1))
