"""Finding the rows of a table that a batch has used, for optimizers that leave the others alone.

TensorFlow's gradient of `gather` is sparse, and most of its optimizers then skip the other rows,
whose momentum would still move them. Here gradients are dense, so the rows are read off the graph.
"""

from __future__ import annotations

from slimlite.graph import Tensor
from slimlite.graph.sizes import count
from slimlite.ops import array, math

__all__ = ["row_uses"]


def row_uses(gradient: Tensor) -> Tensor | None:
    """How often each row was gathered, or None unless only gathers, perhaps scaled, gave this."""
    pending, sums = [gradient.op], []
    while pending:
        op = pending.pop()
        if op.type == "UnsortedSegmentSum":
            sums.append(op)
        elif op.type in ("AddN", "Identity"):
            pending.extend(each.op for each in op.inputs)
        elif op.type in ("Mul", "RealDiv") and count(op.inputs[1].sizes) == 1:
            pending.append(op.inputs[0].op)
        else:
            return None
    return math.add_n(
        [
            math.unsorted_segment_sum(array.ones_like(rows, gradient.dtype), rows, size)
            for _, rows, size in (op.inputs for op in sums)
        ]
    )
