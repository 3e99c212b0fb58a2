"""Building the op that takes one training step."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.errors import suggest
from slimlite.graph import GraphKeys, Operand, Tensor, TensorLike, graph_of, name_scope
from slimlite.ops import array, check_numerics, convert_to_tensor, math, with_dependencies
from slimlite.ops.arrays import slices
from slimlite.ops.base import Op
from slimlite.training import summary
from slimlite.training.optimizers.base import GradsAndVars, Optimizer
from slimlite.variables import get_or_create_global_step

__all__ = [
    "DEFAULT",
    "NOT_FINITE",
    "add_gradients_summaries",
    "after_updates",
    "clip_gradient_norms",
    "create_train_op",
    "multiply_gradients",
    "or_default",
]


NOT_FINITE = "LossTensor is inf or nan"


class _Default(enum.Enum):
    DEFAULT = 0

    def __repr__(self) -> str:
        return self.name


DEFAULT: Any = _Default.DEFAULT
"""The default of an argument for which None means "do without"."""


def or_default(value: Any, make: Callable[[], Any]) -> Any:
    """`value`, unless it is `DEFAULT` or the 0 that TF-Slim uses for that."""
    return make() if value is DEFAULT or (type(value) is int and value == 0) else value


class CheckLoss(Op):
    """Passes a loss on, and fails if it is not finite."""

    stateful = True
    type = "CheckNumerics"

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        return [check_numerics(inputs[0], NOT_FINITE)]

    def compute(self, x: Array) -> Array:
        if not np.isfinite(x).all():
            raise ValueError(
                f"{NOT_FINITE}: the loss is {x}. Look for NaN in the inputs, or lower "
                "the learning rate."
            )
        return x


def clip_gradient_norms(
    gradients_to_variables: Iterable[tuple[Any, Any]], max_norm: TensorLike
) -> GradsAndVars:
    """Scale down each gradient whose own L2 norm is above `max_norm`."""
    return [
        (None if gradient is None else math.clip_by_norm(gradient, max_norm), variable)
        for gradient, variable in gradients_to_variables
    ]


def multiply_gradients(
    grads_and_vars: GradsAndVars, gradient_multipliers: Mapping[Any, TensorLike]
) -> GradsAndVars:
    """Multiply the gradients of some variables, which are given as such or by name.

    Raises:
        ValueError: If one of those variables has no gradient.
    """
    if not isinstance(grads_and_vars, list):
        raise ValueError("grads_and_vars must be a list of (gradient, variable) pairs.")
    if not isinstance(gradient_multipliers, Mapping) or not gradient_multipliers:
        raise ValueError(
            "gradient_multipliers must be a dict from variables, or their names, to factors, not "
            f"{gradient_multipliers!r}."
        )
    multiplied, unused = [], set(gradient_multipliers)
    for gradient, variable in grads_and_vars:
        keys = [k for k in (variable, variable.op.name, variable.name) if k in gradient_multipliers]
        if keys and gradient is None:
            raise ValueError(f"{variable.op.name} has no gradient to multiply.")
        if keys:
            factor = array.cast(gradient_multipliers[keys[0]], gradient.dtype)
            gradient = slices.changed(gradient, factor.__rmul__)
        unused.difference_update(keys)
        multiplied.append((gradient, variable))
    known = [each.op.name for each in graph_of(grads_and_vars).get_collection(GraphKeys.VARIABLES)]
    for key in unused:
        if isinstance(key, str) and key.removesuffix(":0") not in known:
            raise ValueError(
                f"gradient_multipliers names no variable {key!r}.{suggest(key, known)}"
            )
    return multiplied


def add_gradients_summaries(grads_and_vars: Iterable[tuple[Any, Any]]) -> list[Tensor]:
    """Add a histogram of each gradient, and a scalar summary of its norm."""
    summaries = []
    for gradient, variable in grads_and_vars:
        if gradient is not None:
            name, norm = variable.op.name, math.global_norm([gradient])
            summaries.append(summary.histogram(f"{name}_gradient", slices.stored(gradient)))
            summaries.append(summary.scalar(f"{name}_gradient_norm", norm))
    return summaries


def after_updates(loss: TensorLike, update_ops: Iterable[Any] | None) -> Tensor:
    """The loss, given only after `update_ops` have run; by default, the graph's `UPDATE_OPS`."""
    if update_ops is None:
        update_ops = graph_of([loss]).get_collection(GraphKeys.UPDATE_OPS)
    update_ops = list(update_ops)
    return with_dependencies(update_ops, loss) if update_ops else convert_to_tensor(loss)


def create_train_op(
    total_loss: TensorLike,
    optimizer: Optimizer,
    global_step: Any = DEFAULT,
    update_ops: Iterable[Any] | None = None,
    variables_to_train: Iterable[Any] | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: object = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Mapping[Any, TensorLike] | None = None,
    check_numerics: bool = True,
) -> Tensor:
    """A tensor that takes one training step when it is run, and gives the loss before that step.

    Args:
        total_loss: What to minimize.
        optimizer: An optimizer, such as `slim.optimizers.AdamOptimizer()`.
        global_step: The variable that counts steps: by default the global step; None for none.
        update_ops: What else each step runs; by default `UPDATE_OPS`, for batch norm.
        variables_to_train: By default, all trainable variables.
        clip_gradient_norm: If above 0, the most that each gradient's norm may be.
        summarize_gradients: Whether to add summaries of the gradients.
        gradient_multipliers: Factors for the gradients of some variables, applied before clipping.
        check_numerics: Fail on a NaN or infinite loss, before the optimizer changes any weight.

    The other arguments are hints with no effect.
    """
    if not isinstance(total_loss, Operand):
        raise TypeError(f"total_loss must be a tensor, not {type(total_loss).__name__}.")
    if isinstance(optimizer, type) or not hasattr(optimizer, "apply_gradients"):
        raise TypeError(
            f"optimizer must be one such as slim.optimizers.AdamOptimizer(), not {optimizer!r}."
        )
    graph = total_loss.graph
    with graph.as_default():
        global_step = or_default(global_step, get_or_create_global_step)
        loss = after_updates(total_loss, update_ops)
        pairs = optimizer.compute_gradients(loss, variables_to_train)
        if gradient_multipliers:
            with name_scope("multiply_grads"):
                pairs = multiply_gradients(pairs, gradient_multipliers)
        if clip_gradient_norm > 0:
            with name_scope("clip_grads"):
                pairs = clip_gradient_norms(pairs, clip_gradient_norm)
        if summarize_gradients:
            with name_scope("summarize_grads"):
                add_gradients_summaries(pairs)
        if check_numerics:  # Built before the updates, so it runs before them.
            loss = CheckLoss()(loss, name="CheckNumerics")
        step = optimizer.apply_gradients(pairs, global_step=global_step)
        with name_scope("train_op"):
            train_op = with_dependencies([step], loss)
    graph.add_to_collection(GraphKeys.TRAIN_OP, train_op)
    return train_op
