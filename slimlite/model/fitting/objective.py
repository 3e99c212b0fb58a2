"""The graph of a network with its loss: what every process that takes part builds for itself."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from slimlite._types import Array
from slimlite.graph import GraphKeys, Operand, Tensor, ancestors, get_default_graph
from slimlite.graph.sizes import compatible, show
from slimlite.layers.statistics import Regime, regimes
from slimlite.model.builds import Builds
from slimlite.model.fitting.examples import Part
from slimlite.model.networks import Network, before_softmax, main_output, unpaired
from slimlite.model.tracing import Input, Signature, Trace
from slimlite.ops import array, gradients, math, nn, placeholder
from slimlite.ops.core.gradients import reached
from slimlite.scoping.calls import brief
from slimlite.variables import Variable

__all__ = ["Objective", "Task", "within"]

_LABELS_FIRST = ("labels", "onehot_labels", "multi_class_labels", "y_true")  # As in tf.losses.


def within(name: str, scopes: Sequence[str] | None) -> bool:
    """Whether a name is one of the scopes or lies in one. None stands for every scope."""
    return scopes is None or any(f"{name}/".startswith(f"{scope}/") for scope in scopes)


class Task(NamedTuple):
    """All that is needed to build an `Objective`.

    Attributes:
        inputs, labels: The types of a batch, whose size is open.
        scopes: Those to train; None for all.
        seed: The graph's.
    """

    network: Network
    inputs: Signature
    labels: Input
    loss: Callable[[Any, Any], Any] | None
    scopes: tuple[str, ...] | None = None
    seed: int | None = None

    @classmethod
    def of(
        cls, network: Network, part: Part, floats: np.dtype[Any], loss: Callable[..., Any] | None
    ) -> Task:
        """The task for batches like this one."""
        if not (loss is None or callable(loss)):
            raise TypeError(f"loss must be a function of the outputs and the labels, not {loss!r}.")

        def typed(x: Array) -> Input:
            dtype = floats if x.dtype.kind == "f" else x.dtype.newbyteorder("=")
            return Input(dtype, (None, *x.shape[1:]))

        inputs = tuple(map(typed, part.inputs))
        if (way := part.preprocessing) is not None:
            inputs = (Input(floats, (None, *way.size, way.channels)),)
        return cls(network, inputs, typed(part.labels), loss)

    def types(self) -> str:
        """Those of a batch, for a message."""
        return ", ".join(f"{dtype}{show(sizes)}" for dtype, sizes in (*self.inputs, self.labels))


class Objective:
    """A network and its loss, in a graph of their own.

    Attributes:
        trace: The network.
        labels: Their placeholder.
        decay: In training, the placeholder for the decay of every batch norm.
        loss: The batch's mean, without regularization.
        count: The number of classes, if the labels are classes.
        classified: In that case, each example's class and the class that scores highest.
        updates: What else a training step runs.
        has_statistics: Whether some batch norm is trained.
    """

    def __init__(self, task: Task, training: bool) -> None:
        self._task, self._training = task, training
        self.has_statistics = False
        self.trace: Trace = Builds(self._build, True).exact(task.inputs)
        graph = self.trace.graph
        self.updates = graph.get_collection(GraphKeys.UPDATE_OPS)
        graph.clear_collection(GraphKeys.UPDATE_OPS)  # They are run apart from the optimizer.
        self._penalties = graph.get_collection(GraphKeys.REGULARIZATION_LOSSES)
        self._penalties += graph.get_collection(GraphKeys.LOSSES)
        self.count = 0
        self.classified: list[Tensor] = []
        with graph.as_default(), graph.name_scope("objective"):
            self.labels = placeholder(*task.labels, name="labels")
            output = main_output(self.trace.result)
            self.loss = math.reduce_mean(
                self._given(output) if task.loss else self._entropy(output)
            )

    def _build(self, *inputs: Tensor) -> Any:
        task = self._task
        get_default_graph().seed = task.seed
        if not self._training:
            return task.network(*inputs)
        self.decay = placeholder("float32", [], "batch_norm_decay")
        with regimes.pushed(Regime(self._trains, self.decay)):
            return task.network(*inputs, is_training=True)

    def _trains(self, scope: str) -> bool:
        trains = within(scope, self._task.scopes)
        self.has_statistics |= trains
        return trains

    def _given(self, output: Tensor) -> Any:
        """The user's loss."""
        assert self._task.loss is not None
        first = next(iter(inspect.signature(self._task.loss).parameters), None)
        pair = unpaired(self.trace.result), self.labels
        loss = self._task.loss(*(pair[::-1] if first in _LABELS_FIRST else pair))
        if not isinstance(loss, Operand):
            raise TypeError(f"loss must give a tensor, built with slim's ops, not {brief(loss)!r}.")
        sizes = output.sizes or (None,)
        scored = len(sizes) > 1 and compatible(sizes[:-1], self.labels.sizes)
        if scored and (sizes[-1] or 0) > 1 and not self.labels.dtype.is_floating:
            self._classify(output, self.labels)
        return loss

    def _entropy(self, output: Tensor) -> Tensor:
        """Softmax cross-entropy, with labels that are class numbers or rows of probabilities."""
        sizes, given = output.sizes or (None,), self._task.labels.sizes
        rows, count = _without_ones(sizes[1:-1]), sizes[-1] or 0
        numbered = compatible(_without_ones(given[1:]), rows)
        if len(sizes) < 2 or count < 2 or not (numbered or compatible(given[1:], (*rows, count))):
            raise ValueError(
                f"The default loss needs a score for each of two or more classes, and labels that "
                f"are class numbers or one-hot, but the model gives {show(output.sizes)} for "
                f"labels of {show(given)}. For another task, pass loss=, a function of outputs and "
                "labels."
            )
        logits = array.reshape(before_softmax(output), [-1, count])
        if numbered:
            labels = array.reshape(array.cast(self.labels, "int64"), [-1])
            self._classify(logits, labels)
            self._numbered = True
            return nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        labels = array.reshape(array.cast(self.labels, logits.dtype), [-1, count])
        self._classify(logits, math.argmax(labels, -1))
        self._numbered = False
        return nn.softmax_cross_entropy_with_logits_v2(labels=labels, logits=logits)

    def _classify(self, scores: Tensor, labels: Tensor) -> None:
        self.count = int(scores.shape[-1])
        self.classified = [labels, math.argmax(scores, -1)]

    def check_labels(self, labels: Array) -> None:
        """Raise if the default loss would give a number that means nothing."""
        if self._task.loss is not None:
            return
        if self._numbered:
            wrong = (labels < 0) | (labels >= self.count) | (labels != np.floor(labels))
            problem = f"numbers from 0 to {self.count - 1}, but one is"
        else:
            wrong = ~np.isclose(labels.sum(-1), 1, atol=0.01) | (labels < 0).any(-1)
            problem = "rows of probabilities that add up to 1, but one is"
        if wrong.any():
            raise ValueError(
                f"For a model of {self.count} classes, labels must be {problem} "
                f"{labels[wrong][0]}. If they are not classes, pass loss=, a function of outputs "
                "and labels."
            )

    def trained(self) -> list[Variable]:
        """The trainable variables in the task's scopes that the loss or a penalty depends on."""
        graph = self.trace.graph
        used = set(ancestors(each.op for each in (self.loss, *self._penalties)))
        trainable = graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        return [x for x in trainable if x.op in used and within(x.op.name, self._task.scopes)]

    def gradients(self) -> dict[str, Tensor]:
        """Those of the trained variables, by name. Nothing is built for a frozen trunk."""
        variables = self.trained()
        with self.trace.graph.as_default():
            before = ancestors(each.op for each in self._penalties)
            moving = reached(before, [each.graph_element() for each in variables])
            found = gradients([self.loss, *(x for x in self._penalties if x in moving)], variables)
        return {x.op.name: dx for x, dx in zip(variables, found) if dx is not None}


def _without_ones(sizes: Sequence[int | None]) -> tuple[int | None, ...]:
    return tuple(size for size in sizes if size != 1)
