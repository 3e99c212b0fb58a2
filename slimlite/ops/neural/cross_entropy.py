"""Cross-entropies between logits and labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, broadcast, compatible, merge, normalize_axis
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, reshaping
from slimlite.ops.base import Op, convert_to_tensor, convert_together, either
from slimlite.ops.core import sources
from slimlite.ops.neural import activations

__all__ = [
    "log_poisson_loss",
    "sigmoid_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2",
    "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
]


class SoftmaxCrossEntropyWithLogits(Op):
    axis: int
    accepts = "f"
    broadcasts = True

    def shape(self, logits: Spec, labels: Spec) -> Sizes:
        both = broadcast([logits.sizes, labels.sizes]) or logits.sizes
        if both is None:
            return None
        axis = normalize_axis(self.axis, len(both))
        return both[:axis] + both[axis + 1 :]

    def compute(self, logits: Array, labels: Array) -> Any:
        return -(labels * activations.LogSoftmax(self.axis).compute(logits)).sum(self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        # As in TensorFlow, this takes the labels to sum to 1.
        (logits, labels), dy = op.inputs, reshaping.expand_dims(dy, self.axis)
        dlogits = dy * (activations.softmax(logits, self.axis) - labels)
        return [dlogits, -dy * activations.log_softmax(logits, self.axis)]


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike,
    logits: TensorLike,
    axis: int | None = None,
    name: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """The cross-entropy between `softmax(logits)` and label probabilities, along the class axis."""
    axis = either(axis, dim, "axis", "dim")
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits)
        op = SoftmaxCrossEntropyWithLogits(-1 if axis is None else axis)
        return op(logits, sources.cast(labels, logits.dtype), name=scope)


def softmax_cross_entropy_with_logits(
    *,
    labels: TensorLike,
    logits: TensorLike,
    dim: int | None = None,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """Like `softmax_cross_entropy_with_logits_v2`, but no gradient flows into the labels."""
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        fixed = sources.stop_gradient(labels)
        return softmax_cross_entropy_with_logits_v2(fixed, logits, axis, scope, dim)


class SparseSoftmaxCrossEntropyWithLogits(Op):
    signature = "TI"
    accepts = "f"

    def shape(self, logits: Spec, labels: Spec) -> Sizes:
        rows = None if logits.sizes is None else logits.sizes[:-1]
        if logits.sizes == () or not compatible(rows, labels.sizes):
            raise ValueError(
                "the labels must be class numbers, in the shape of the logits without their last "
                "axis. For one-hot labels, use softmax_cross_entropy_with_logits."
            )
        return merge(rows, labels.sizes)

    def compute(self, logits: Array, labels: Array) -> Any:
        outside = labels[(labels < 0) | (labels >= logits.shape[-1])]
        if outside.size:
            raise ValueError(f"label {outside.flat[0]} is not in [0, {logits.shape[-1]}).")
        logs = activations.LogSoftmax(-1).compute(logits)
        return -np.take_along_axis(logs, labels[..., None].astype(np.intp), -1)[..., 0]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        logits, labels = op.inputs
        wanted = filling.one_hot(labels, sources.size_along(logits, -1), dtype=logits.dtype)
        return [reshaping.expand_dims(dy, -1) * (activations.softmax(logits) - wanted)]


def sparse_softmax_cross_entropy_with_logits(
    *, labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    """The cross-entropy between `softmax(logits)` and class numbers."""
    return SparseSoftmaxCrossEntropyWithLogits()(logits, labels, name=name)


def sigmoid_cross_entropy_with_logits(
    *, labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    """The cross-entropy between each `sigmoid(logits)` and its label, computed without overflow."""
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _of_one_shape(logits, labels)
        # Unlike `softplus(logits) - logits * labels`, this keeps the digits of a small loss.
        if_false, if_true = activations.softplus(logits), activations.softplus(-logits)
        return elementwise.add((1 - labels) * if_false, labels * if_true, name=scope)


def weighted_cross_entropy_with_logits(
    labels: TensorLike = None,
    logits: TensorLike = None,
    pos_weight: TensorLike = None,
    name: str | None = None,
    targets: TensorLike = None,
) -> Tensor:
    """`sigmoid_cross_entropy_with_logits`, with the positive term multiplied by `pos_weight`."""
    labels = either(labels, targets, "labels", "targets")
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _of_one_shape(logits, labels)
        weights = 1 + (convert_to_tensor(pos_weight, logits.dtype) - 1) * labels
        return elementwise.add(
            (1 - labels) * logits, weights * activations.softplus(-logits), scope
        )


def log_poisson_loss(
    targets: TensorLike,
    log_input: TensorLike,
    compute_full_loss: bool = False,
    name: str | None = None,
) -> Tensor:
    """The negative log-likelihood of counts. The full loss adds Stirling's `log(targets!)`."""
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        logs, counts = _of_one_shape(log_input, targets)
        loss = elementwise.exp(logs) - logs * counts
        if not compute_full_loss:
            return loss
        safe = elementwise.maximum(counts, 1)
        stirling = safe * elementwise.log(safe) - safe + 0.5 * elementwise.log(2 * np.pi * safe)
        return loss + stirling * sources.cast(counts > 1, loss.dtype)


def _of_one_shape(logits: TensorLike, labels: TensorLike) -> tuple[Tensor, Tensor]:
    logits, labels = convert_together([logits, labels])
    if not compatible(logits.sizes, labels.sizes):
        raise ValueError(
            f"logits and labels must have one shape, not {logits.shape} and {labels.shape}."
        )
    return logits, labels
