"""Cross-entropies between logits and labels."""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.graph import (
    DType,
    Operation,
    Spec,
    Tensor,
    TensorLike,
    control_dependencies,
    name_scope,
)
from slimlite.graph.sizes import (
    Sizes,
    broadcast,
    compatible,
    defined,
    merge,
    normalize_axis,
    with_rank,
)
from slimlite.kernels.plain import pointwise
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import joining, reshaping
from slimlite.ops.base import (
    Op,
    convert_to_tensor,
    convert_together,
    declare,
    describe_inputs,
    either,
    static_ints,
)
from slimlite.ops.core import sources
from slimlite.ops.flow import checks
from slimlite.ops.neural import activations

__all__ = [
    "log_poisson_loss",
    "sigmoid_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2",
    "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
]


class _CrossEntropy(Op):
    """Takes a row of logits for each example. Gives the losses, and their gradient for the rows."""

    accepts = "f"
    several = True
    views = False

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * 2

    def for_logits(self, op: Operation, dy: Tensor | None, dslope: Tensor | None) -> Tensor:
        """The gradient of the logits, from those of the two outputs."""
        terms = [] if dy is None else [dy[:, None] * op.outputs[1]]
        if dslope is not None:
            p = activations.softmax(op.inputs[0])
            terms.append((dslope - reductions.reduce_sum(dslope * p, -1, True)) * p)
        return elementwise.add_n(terms)


@declare("SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> loss: T, backprop: T")
class SoftmaxCrossEntropyWithLogits(_CrossEntropy):
    broadcasts = True

    def shape(self, logits: Spec, labels: Spec) -> list[Sizes]:
        try:
            both = broadcast([logits.sizes or (None, None), labels.sizes or (None, None)])
        except ValueError:
            raise ValueError(
                "logits and labels must have as many rows, and as many classes. For class "
                "numbers, use sparse_softmax_cross_entropy_with_logits."
            ) from None
        both = with_rank(both, 2, "the logits")
        return [both[:1], both]

    def compute(self, logits: Array, labels: Array) -> list[Array]:
        logs = pointwise.log_softmax(np.broadcast_arrays(logits, labels)[0], -1)
        # As in TensorFlow, the gradient takes the labels to sum to 1.
        return [-(labels * logs).sum(-1), np.exp(logs) - labels]

    def gradient(self, op: Operation, dy: Tensor | None, dslope: Tensor | None) -> list[Tensor]:
        terms = [] if dy is None else [dy[:, None] * activations.log_softmax(op.inputs[0])]
        terms += [] if dslope is None else [dslope]
        return [self.for_logits(op, dy, dslope), -elementwise.add_n(terms)]


def _as_rows(x: Tensor) -> Tensor:
    if x.sizes == ():
        raise ValueError(f"{x.name} is a scalar, but logits and labels need an axis of classes.")
    if x.shape.rank == 2:
        return x
    sizes = sources.shape(x)
    return reshaping.reshape(x, [reductions.reduce_prod(sizes[:-1]), sizes[-1]])


def _with_classes_last(x: Tensor, axis: int) -> Tensor:
    if axis == -1 or axis + 1 == x.shape.rank:
        return x
    if x.sizes is None:
        every, axis_now = reductions.every_axis(x), axis % sources.rank(x)
        order = joining.concat([every[:axis_now], every[axis_now + 1 :], [axis_now]], 0)
        return reshaping.transpose(x, order)
    axis = normalize_axis(axis, len(x.sizes))
    return reshaping.transpose(x, [*(a for a in range(len(x.sizes)) if a != axis), axis])


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike,
    logits: TensorLike,
    axis: int | None = None,
    name: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """The cross-entropy between `softmax(logits)` and label probabilities, along the class axis.

    The rows of the two are paired in order, whatever their other axes. The result has the logits'.
    """
    axis = either(axis, dim, "axis", "dim")
    (position,) = static_ints(-1 if axis is None else axis, "axis")
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]):
        scores = _with_classes_last(convert_to_tensor(logits), position)
        wanted = _with_classes_last(sources.cast(labels, scores.dtype), position)
        losses = SoftmaxCrossEntropyWithLogits()(_as_rows(scores), _as_rows(wanted))
        return reshaping.reshape(losses, sources.shape(scores)[:-1])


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


_NEEDS_CLASS_NUMBERS = (
    "the labels must be class numbers, in the shape of the logits without their last axis. For "
    "one-hot labels, use softmax_cross_entropy_with_logits."
)


@declare(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels; Tlabels=int64) -> loss: T,"
    " backprop: T"
)
class SparseSoftmaxCrossEntropyWithLogits(_CrossEntropy):
    signature = "TI"

    def shape(self, logits: Spec, labels: Spec) -> list[Sizes]:
        rows, classes = with_rank(logits.sizes, 2, "the logits")
        if not compatible((rows,), labels.sizes):
            raise ValueError(_NEEDS_CLASS_NUMBERS)
        both = with_rank(merge((rows,), labels.sizes), 1)
        return [both, (*both, classes)]

    def compute(self, logits: Array, labels: Array) -> list[Array]:
        outside = labels[(labels < 0) | (labels >= logits.shape[-1])]
        if outside.size:
            raise ValueError(f"label {outside.flat[0]} is not in [0, {logits.shape[-1]}).")
        logs, own = pointwise.log_softmax(logits, -1), (np.arange(len(labels)), labels)
        slope = np.exp(logs)
        slope[own] -= 1
        return [-logs[own], slope]

    def gradient(self, op: Operation, dy: Tensor | None, dslope: Tensor | None) -> list[Tensor]:
        return [self.for_logits(op, dy, dslope)]


def sparse_softmax_cross_entropy_with_logits(
    *, labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    """The cross-entropy between `softmax(logits)` and class numbers."""
    op = SparseSoftmaxCrossEntropyWithLogits()
    with name_scope(name, op.type, [logits, labels]) as scope:
        scores, classes = convert_to_tensor(logits), convert_to_tensor(labels)
        if scores.shape.rank == 2:
            return op(scores, classes)
        rows = scores.sizes and scores.sizes[:-1]
        if scores.sizes == () or not compatible(rows, classes.sizes):
            shown = describe_inputs([scores.sizes, classes.sizes])
            raise ValueError(f"{scope[:-1]} ({op.type}{shown}): {_NEEDS_CLASS_NUMBERS}")
        sizes, unchecked = sources.shape(classes), []
        if defined(rows) is None or defined(classes.sizes) is None:
            same = elementwise.equal(sizes, sources.shape(scores)[:-1])
            unchecked.append(checks.Assert(reductions.reduce_all(same), [_NEEDS_CLASS_NUMBERS]))
        with control_dependencies(unchecked):
            losses = op(_as_rows(scores), reshaping.reshape(classes, [-1]))
        result = reshaping.reshape(losses, sizes)
        result.set_shape(rows)
        return result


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
