"""What the restore op of a file's Saver does, so that slimlite's Saver can do the same."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from slimlite.errors import PermissionDeniedError
from slimlite.graph import Operation, Tensor, ancestors
from slimlite.graphdef.ops.restoring import RestoreV2
from slimlite.graphdef.ops.unknown import Unknown
from slimlite.graphdef.reading.variables import copied
from slimlite.ops.stateful.variables import Assign
from slimlite.runtime import Session

__all__ = ["restored_by", "run_unasked"]


def restored_by(restore: Operation) -> list[tuple[str, Tensor]] | None:
    """Each entry's name with the variable that it goes to; None if the op does more than that."""
    pairs = []
    for op in ancestors([restore]):
        definition = op.definition
        if type(definition) is Assign:
            name = _entry(copied(op.inputs[1]))
            if name is None:
                return None
            pairs.append((name, op.inputs[0]))
        elif definition.stateful and not (definition.is_variable or definition.is_fed):
            if not _restores(op):
                return None
    return pairs


def _restores(op: Operation) -> bool:
    is_old = isinstance(op.definition, Unknown) and op.type in ("Restore", "RestoreSlice")
    return is_old or type(op.definition) is RestoreV2


def _entry(value: Tensor) -> str | None:
    """The name of the entry that a tensor is the whole of."""
    known = [copied(x).known for x in value.op.inputs[1:]] if _restores(value.op) else []
    found = [
        x.flat[value.value_index] for x in known if x is not None and x.size > value.value_index
    ]
    if not found or len(found) != len(known) or any(found[1:]) or not isinstance(found[0], bytes):
        return None
    return found[0].decode(errors="surrogateescape")


def run_unasked(session: Session, target: Tensor | Operation, feeds: Mapping[Any, Any]) -> None:
    """Run an op that a file names and the user did not, which therefore may not write files."""
    op = target if isinstance(target, Operation) else target.op
    if op.definition.needs_fetching:
        raise PermissionDeniedError(f"The file asks to run {op.name}, which writes a file.", op=op)
    session.run(op, feeds)
