"""What stands for a node that slimlite cannot run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from slimlite._types import Array
from slimlite.errors import OpError
from slimlite.graph import DType, Graph, Spec
from slimlite.graph.sizes import Sizes
from slimlite.ops.base import Op

__all__ = ["Unknown", "functions_kept"]


def functions_kept(graph: Graph) -> dict[str, bytes]:
    """For `Graph.attached`: the encoded functions that its unknown ops may name."""
    return {}


class Unknown(Op):
    """Keeps a node's place, so that its outputs can be fed and the graph can be written again.

    Attributes:
        op_type: The node's type.
        outputs: The dtype and shape of each output, as far as the file tells.
        source: The encoded `NodeDef`.
        error: What running it raises.
        reason: Why it cannot run.
    """

    op_type: str
    outputs: Sequence[tuple[DType, Sizes]]
    source: bytes
    error: type[OpError]
    reason: str
    signature = "A*"
    several = True
    stateful = True

    @property
    def type(self) -> str:
        return self.op_type

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtype for dtype, _ in self.outputs]

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [sizes for _, sizes in self.outputs]

    def compute(self, *inputs: Array) -> NoReturn:
        raise self.error(f"{self.reason} To do without it, feed its output or a later tensor.")
