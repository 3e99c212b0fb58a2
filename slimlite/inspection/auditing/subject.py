"""The graph under audit: its layers, what trains them, and their moving statistics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from slimlite.graph import GraphKeys, Operation, Tensor, ancestors
from slimlite.inspection.entries import OutputsLike, is_builtin, read_elements
from slimlite.inspection.recording import enclosing
from slimlite.ops.arithmetic.elementwise import Mul
from slimlite.ops.core.sources import Cast, Identity
from slimlite.ops.stateful.optimizer_steps import Apply
from slimlite.ops.stateful.variables import Assign, AssignAdd, AssignSub, ReadVariableOp, Updating

__all__ = ["Moving", "Subject", "descendants", "layer_name", "producers"]

_STATISTICS = ("moving_mean", "moving_variance")
_COPIES = (Identity, ReadVariableOp, Cast)


def producers(op: Operation) -> Iterator[Operation]:
    """The ops whose values an op reads."""
    return (x.op for x in op.inputs)


def descendants(
    ops: Sequence[Operation],
    sources: Iterable[Operation],
    before: Callable[[Operation], Iterable[Operation]] = producers,
) -> set[Operation]:
    """`sources`, and those of `ops`, which are in order, that depend on them."""
    found = set(sources)
    for op in ops:
        if not found.isdisjoint(before(op)):
            found.add(op)
    return found


def layer_name(op: Operation) -> str:
    """The name of the bundled layer that made an op, or else the op's scope."""
    call = next(enclosing(op.call), None)
    if call and call.name and is_builtin(call):
        return call.name
    return op.name.rpartition("/")[0] or op.name


def _variable_behind(tensor: Tensor) -> Operation | None:
    op = tensor.op
    while type(op.definition) in _COPIES:
        op = op.inputs[0].op
    return op if op.definition.is_variable else None


class Moving(NamedTuple):
    """The moving statistics of one batch norm.

    Attributes:
        layer: The scope of their variables.
        updates: The ops that move them, for every call of the layer.
        sources: The ops that take a batch's statistics for those.
        weights: The layer's other variables, and those of the layer that it normalizes.
    """

    layer: str
    updates: list[Operation]
    sources: list[Operation]
    weights: set[Operation]

    def decay(self) -> float | None:
        """How much each update keeps, if that is a constant."""
        for update in self.updates:
            step = update.inputs[1].op
            if type(update.definition) is AssignSub and type(step.definition) is Mul:
                share = step.inputs[1].known
                if share is not None and share.size == 1:
                    return 1 - float(share.item())
        return None


class Subject:
    """What the checks need to know of some outputs and their graph.

    Attributes:
        planned_steps: The `steps` that the user gave.
        ops: The ops behind the outputs, in order; `behind` is the same as a set.
        everything: All the ops of the graph, in order.
        all_steps: The ops that train a variable, anywhere in the graph.
        steps: Those among `ops`, or all of them if there are none there.
        run: The ops that run along with `steps`.
        losses: The outputs that are float scalars, made from trainable variables.
        moving: The statistics of each batch norm among `ops` that can be in training mode.
    """

    def __init__(self, outputs: OutputsLike, planned_steps: int | None) -> None:
        elements = read_elements(outputs)
        self.graph, self.planned_steps = elements[0].graph, planned_steps
        self.ops = ancestors(each.op if isinstance(each, Tensor) else each for each in elements)
        self.behind = set(self.ops)
        self.everything = sorted(self.graph.get_operations(), key=lambda op: op.id)
        self.trainable = {v.op for v in self.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
        self._writes = [op for op in self.everything if isinstance(op.definition, Updating)]

        self.all_steps = self._steps()
        given = [step for step in self.all_steps if step in self.behind]
        self.steps = given or self.all_steps
        after = descendants(self.everything, self.steps, Operation.dependencies)
        self.run = self.behind if given else set(ancestors(after))

        learnt = self.learnt_from(self.trainable)
        tensors = (each for each in elements if isinstance(each, Tensor))
        self.losses = [
            x for x in tensors if x.sizes == () and x.dtype.is_floating and x.op in learnt
        ]
        self.moving = list(self._moving())

    def learnt_from(self, variables: Iterable[Operation]) -> set[Operation]:
        """The ops that depend on these variables through floats, as a gradient would."""
        return descendants(
            self.everything, variables, lambda op: (x.op for x in op.inputs if x.dtype.is_floating)
        )

    def trained(self, steps: Iterable[Operation]) -> set[Operation]:
        """The variables that these steps change."""
        return {step.inputs[0].op for step in steps}

    def _steps(self) -> list[Operation]:
        """Optimizers' updates, those written by hand, and sums of gradients for a later update."""
        steps = [
            op
            for op in self._writes
            if isinstance(op.definition, Apply)
            or (op.inputs[0].op in self.trainable and type(op.definition) is not Assign)
        ]
        read = set(ancestors(steps, producers)) - self.trainable
        learnt = descendants(self.everything, self.trainable)
        sums = (op for op in self._writes if type(op.definition) is AssignAdd)
        return steps + [op for op in sums if op.inputs[0].op in read and op in learnt]

    def _moving(self) -> Iterator[Moving]:
        updates, weights = defaultdict(list), defaultdict(set)
        for op in self._writes:
            scope, _, name = op.inputs[0].op.name.rpartition("/")
            if name in _STATISTICS and _sources(op):
                updates[scope].append(op)
        for op in self.everything:
            scope, _, name = op.name.rpartition("/")
            if op.definition.is_variable and name in ("beta", "gamma"):
                weights[scope].add(op)
        for scope, ops in updates.items():
            sources = list(dict.fromkeys(source for op in ops for source in _sources(op)))
            if not self.behind.isdisjoint(sources):
                before = _weights_before(sources[0].inputs[0])
                yield Moving(scope or sources[0].name, ops, sources, weights[scope] | before)


def _reads_a_batch(op: Operation) -> bool:
    return any(len(x.sizes or ()) > 1 for x in op.inputs)


def _sources(update: Operation) -> list[Operation]:
    """The ops that reduce a batch to the vectors that an update is made from."""
    found = ancestors([update], lambda op: () if _reads_a_batch(op) else producers(op))
    return list(filter(_reads_a_batch, found))


def _weights_before(tensor: Tensor) -> set[Operation]:
    """The variables of the nearest op that has any, along first inputs."""
    op = tensor.op
    while op.inputs:
        found = {each for each in map(_variable_behind, op.inputs) if each}
        if found:
            return found
        op = op.inputs[0].op
    return set()
