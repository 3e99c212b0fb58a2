"""What all the builders of one import share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from slimlite.graph import Operation, Tensor
from slimlite.graph.sizes import Sizes
from slimlite.graphdef.reading.contents import Contents

__all__ = ["MAPPED", "RESHAPED", "Job"]

MAPPED = 1
"""In an op's past: one of the user's tensors has replaced one of the file's."""
RESHAPED = 2
"""That had another shape, so the shapes which the file records may no longer hold."""


@dataclass
class Job:
    """One import.

    What must have happened before an op runs is its "past", a set of bits: `MAPPED`, `RESHAPED`,
    and one for each variable that has been updated.

    Attributes:
        handles: The variables that the file passes around as resources, and by their shared names.
        invariants: The shapes that each loop's variables have been found to keep.
    """

    contents: Contents
    handles: dict[Tensor | str, Tensor] = field(default_factory=dict)
    invariants: dict[object, list[Sizes]] = field(default_factory=dict)
    _past: dict[Operation, int] = field(default_factory=dict)
    _bits: dict[Tensor, int] = field(default_factory=dict)

    def bit_of(self, variable: Tensor) -> int:
        """The bit that says that this variable has been updated."""
        return self._bits.setdefault(variable, 4 << len(self._bits))

    def note(self, op: Operation, past: int) -> None:
        """Add to an op's past."""
        if past:
            self._past[op] = self._past.get(op, 0) | past

    def note_updates(self, tensors: Iterable[Tensor]) -> None:
        """Take it that any variable may have been updated before these."""
        for x in tensors:
            self.note(x.op, ~(MAPPED | RESHAPED))

    def follow(self, before: Iterable[Operation], outputs: Iterable[Tensor] = ()) -> int:
        """The past of what comes after some ops, which `outputs` are given."""
        past = 0
        for op in before if self._past else ():
            past |= self._past.get(op, 0)
        for y in outputs:
            self.note(y.op, past)
        return past
