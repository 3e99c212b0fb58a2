"""`Switch` and `Merge` nodes, as the guards and the `Merge` op of `cond`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slimlite.errors import UnimplementedError
from slimlite.graph import Operation, Tensor, name_scope
from slimlite.graphdef.reading.nodes import Built, Node
from slimlite.graphdef.reading.variables import copied
from slimlite.ops.core.sources import Identity, cast, identity
from slimlite.ops.flow.branching import Merge

if TYPE_CHECKING:
    from slimlite.graphdef.reading.builder import Builder

__all__ = ["RULES"]


def _switch(builder: Builder, node: Node, inputs: list[Tensor]) -> Built:
    """A copy in each branch. The one for False has the node's name, since it is output 0."""
    (x, predicate), name = inputs, builder.name(node)
    if not predicate.dtype.is_bool:
        raise TypeError(f"its predicate is {predicate.dtype}, not bool.")
    guard, earlier = (*x.op.guard, *predicate.op.guard), list[Operation]()
    # TensorFlow switches some of a cond's values by the predicate, and the rest by this copy of it.
    if type(predicate.op.definition) is Identity and "pred_id" in predicate.op.name.split("/")[-1]:
        earlier, predicate = list(predicate.op.waits_for), predicate.op.inputs[0]
    with name_scope(name), builder.after(earlier, guard):
        with builder.after([], ((predicate, False),)):
            if_false = identity(x, name)
        with builder.after([], ((predicate, True),)):
            if_true = identity(x, "true")
    return Built([if_false, if_true], if_false.op, x.op)


def _merge(builder: Builder, node: Node, inputs: list[Tensor]) -> Built | Operation:
    name = builder.name(node)
    if len(inputs) == 1:
        return identity(inputs[0], name).op
    others = {(copied(predicate), taken) for predicate, taken in inputs[-1].op.guard}
    deciding = [(x, taken) for x, taken in inputs[0].op.guard if (copied(x), not taken) in others]
    if len(inputs) != 2 or not deciding:
        raise UnimplementedError("Its inputs are not the two branches of one cond.")
    predicate, first_taken = deciding[0]
    merged = Merge()(predicate, *(inputs if first_taken else inputs[::-1]), name=name)
    readers = builder.listing.readers[node.name]
    if not any(x.inputs[at].place or x.inputs[at].argument == "value_index" for x, at in readers):
        return merged.op
    with name_scope(name), builder.after([merged.op]):
        index = cast(~predicate if first_taken else predicate, "int32", "value_index")
    return Built([merged, index], merged.op, merged.op)


RULES = {"Merge": _merge, "Switch": _switch}
