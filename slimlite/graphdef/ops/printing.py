"""What `tf.print` is in a file."""

from __future__ import annotations

import sys

from slimlite._types import Array
from slimlite.errors import UnimplementedError
from slimlite.ops.base import declare
from slimlite.ops.flow.dependencies import NoOp

__all__ = ["PrintV2"]


@declare(r"PrintV2(input: string; output_stream='stderr', end='\n')")
class PrintV2(NoOp):
    output_stream: str
    end: str
    stateful = True

    def __post_init__(self) -> None:
        if self.output_stream.startswith("file:"):
            raise UnimplementedError(f"It would write to {self.output_stream}.")

    def compute(self, *inputs: Array) -> list[Array]:
        stream = sys.stdout if self.output_stream == "stdout" else sys.stderr
        stream.write(inputs[0].item().decode(errors="replace") + self.end)
        return []
