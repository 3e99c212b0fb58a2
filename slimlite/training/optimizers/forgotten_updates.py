"""The warning for a model that is trained while batch norm's `UPDATE_OPS` never run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from slimlite.graph import Graph, GraphKeys, Operand, Operation, ancestors
from slimlite.ops.neural.normalization import FusedBatchNormV3
from slimlite.runtime import pruning
from slimlite.scoping import warn
from slimlite.variables import Variable

__all__ = ["watch"]


class _Watcher:
    """Sees each new set of ops that is run in one graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.steps: dict[Operation, set[Operation]] = {}
        self.ran: set[Operation] = set()
        self.warned = False

    def see(self, ops: set[Operation]) -> None:
        collected = self.graph.get_collection(GraphKeys.UPDATE_OPS)
        updates = [
            each.graph_element().op if isinstance(each, Operand) else each for each in collected
        ]
        updates = [each for each in updates if isinstance(each, Operation)]
        self.ran.update(ops.intersection(updates))
        trained = {v for step, variables in self.steps.items() if step in ops for v in variables}
        if self.warned or not trained:
            return
        own = self._own(updates, trained, ops)
        if own and self.ran.isdisjoint(own):
            self.warned = True
            warn(
                f"This training step does not run the model's UPDATE_OPS ({own[0].name} and "
                f"{len(own) - 1} more), so batch norm's moving mean and variance will not change "
                "and is_training=False will give poor results. Use slim.learning.create_train_op, "
                "or call minimize inside `with control_dependencies(get_collection("
                "GraphKeys.UPDATE_OPS)):`."
            )

    def _own(
        self, updates: list[Operation], trained: set[Operation], ops: set[Operation]
    ) -> list[Operation]:
        """The updates of the model that `ops` train, and not those of another, as in a GAN."""
        before = ancestors(updates)
        mine = _reached(before, trained)
        others = _reached(before, set().union(*self.steps.values()))
        frozen = _reached(before, {op for op in ops if type(op.definition) is FusedBatchNormV3})
        return [op for op in updates if op in mine or (op in frozen and op not in others)]


def _reached(ops: Sequence[Operation], sources: set[Operation]) -> set[Operation]:
    found = set(sources)
    for op in ops:
        if not found.isdisjoint(op.dependencies()):
            found.add(op)
    return found


def watch(step: Operation, variables: Iterable[Variable]) -> None:
    """Note that running `step` trains these variables."""
    step.graph.attached(_Watcher).steps[step] = {variable.op for variable in variables}


def _see(ops: Sequence[Operation]) -> None:
    if ops and ops[0].graph.get_collection(GraphKeys.UPDATE_OPS):
        ops[0].graph.attached(_Watcher).see(set(ops))


pruning.on_pruned.append(_see)
