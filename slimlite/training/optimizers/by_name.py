"""`optimize_loss`: a training step from a loss and an optimizer's name."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from slimlite.errors import suggest
from slimlite.graph import Operand, Tensor, TensorLike
from slimlite.ops import array, convert_to_tensor, math, with_dependencies
from slimlite.training import summary
from slimlite.training.optimizers import algorithms
from slimlite.training.optimizers.base import GradsAndVars, Optimizer
from slimlite.training.optimizers.moving_averages import assign_moving_average
from slimlite.training.optimizers.train_ops import after_updates, multiply_gradients
from slimlite.variables import (
    Variable,
    assert_global_step,
    get_global_step,
    get_variable,
    variable_scope,
)

__all__ = ["OPTIMIZER_CLS_NAMES", "OPTIMIZER_SUMMARIES", "adaptive_clipping_fn", "optimize_loss"]

OPTIMIZER_CLS_NAMES: dict[str, Callable[..., Optimizer]] = {
    "Adagrad": algorithms.AdagradOptimizer,
    "Adam": algorithms.AdamOptimizer,
    "Ftrl": algorithms.FtrlOptimizer,
    "Momentum": functools.partial(algorithms.MomentumOptimizer, momentum=0.9),
    "RMSProp": algorithms.RMSPropOptimizer,
    "SGD": algorithms.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = [
    "learning_rate",
    "loss",
    "gradients",
    "gradient_norm",
    "global_gradient_norm",
]

Clip = Callable[[GradsAndVars], GradsAndVars]


class _NotAVariableError(TypeError, AttributeError):
    """TF-Slim raises AttributeError for a global step that is not a variable."""


def optimize_loss(
    loss: TensorLike,
    global_step: Variable | None,
    learning_rate: TensorLike,
    optimizer: Any,
    gradient_noise_scale: float | None = None,
    gradient_multipliers: Mapping[Any, TensorLike] | None = None,
    clip_gradients: float | Clip | None = None,
    learning_rate_decay_fn: Callable[[Any, Any], Tensor] | None = None,
    update_ops: Iterable[Any] | None = None,
    variables: Iterable[Variable] | None = None,
    name: str | None = None,
    summaries: Sequence[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """A tensor that takes one training step when it is run, and gives the loss before that step.

    Args:
        loss: A scalar.
        global_step: The variable that counts steps; if None, the graph's, if it has one.
        learning_rate: A scalar tensor; a number, which is kept in a variable; or None.
        optimizer: A key of `OPTIMIZER_CLS_NAMES`, an optimizer, its class, or a function that makes
            one and is given the learning rate unless that is None.
        gradient_noise_scale: The scale of truncated normal noise to add to the gradients.
        gradient_multipliers: Factors for the gradients of some variables.
        clip_gradients: The most that the norm of all gradients together may be, or a function from
            (gradient, variable) pairs to such pairs, such as `adaptive_clipping_fn()`.
        learning_rate_decay_fn: A schedule, called with the learning rate and the global step.
        update_ops: What else each step runs; by default `UPDATE_OPS`, for batch norm.
        variables: By default, all trainable variables.
        name: The variable scope.
        summaries: Some of `OPTIMIZER_SUMMARIES`; by default the loss, rate and global norm.
        colocate_gradients_with_ops: A hint with no effect.
        increment_global_step: False if another op counts the steps.
    """
    loss = convert_to_tensor(loss)
    if loss.sizes:
        raise ValueError(f"The loss must be a scalar, not of shape {loss.shape}.")
    if global_step is None:
        global_step = get_global_step(loss.graph)
    elif isinstance(global_step, Variable):
        assert_global_step(global_step)
    elif increment_global_step:
        raise _NotAVariableError(f"global_step must be a variable, not {global_step!r}.")
    wanted = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    for each in wanted:
        if each not in OPTIMIZER_SUMMARIES:
            raise ValueError(f"summaries must be among {OPTIMIZER_SUMMARIES}, but one is {each!r}.")

    with variable_scope(name, "OptimizeLoss", [loss, global_step]):
        loss = after_updates(loss, update_ops)
        rate = _rate(learning_rate)
        if learning_rate_decay_fn is not None:
            if global_step is None or rate is None:
                missing = "learning_rate" if rate is None else "global_step"
                raise ValueError(f"{missing} is required for learning_rate_decay_fn.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in wanted:
                summary.scalar("learning_rate", rate)
        made = _optimizer(optimizer, rate)

        pairs = made.compute_gradients(loss, variables)
        if gradient_noise_scale is not None:
            pairs = _mapped(pairs, lambda g: g + _noise(g) * gradient_noise_scale)
        if gradient_multipliers:
            pairs = multiply_gradients([p for p in pairs if p[0] is not None], gradient_multipliers)
        norms = "global_gradient_norm" in wanted or "gradient_norm" in wanted
        if norms:
            summary.scalar("global_norm/gradient_norm", _norm(pairs))
        if clip_gradients is not None:
            pairs = _clipped(pairs, clip_gradients)
        _summarize(loss, pairs, wanted)
        if norms and clip_gradients is not None:
            summary.scalar("global_norm/clipped_gradient_norm", _norm(pairs))

        counter = global_step if increment_global_step else None
        return with_dependencies([made.apply_gradients(pairs, counter, "train")], loss)


def _rate(given: TensorLike) -> Any:
    if given is None or (isinstance(given, Operand) and not given.graph_element().sizes):
        return given
    if not isinstance(given, numbers.Real) or given < 0:
        raise ValueError(f"learning_rate must be a scalar that is not negative, not {given!r}.")
    return get_variable("learning_rate", initializer=float(given), trainable=False)


def _optimizer(given: Any, rate: Any) -> Optimizer:
    made = given
    if isinstance(given, str) or (isinstance(given, type) and issubclass(given, Optimizer)):
        if isinstance(given, str) and given not in OPTIMIZER_CLS_NAMES:
            hint = suggest(given, OPTIMIZER_CLS_NAMES)
            raise ValueError(f"optimizer {given!r} is none of {list(OPTIMIZER_CLS_NAMES)}.{hint}")
        if rate is None:
            raise ValueError(f"The optimizer {given!r} needs a learning_rate.")
        make: Any = OPTIMIZER_CLS_NAMES[given] if isinstance(given, str) else given
        made = make(learning_rate=rate)
    elif callable(given):
        made = given() if rate is None else given(rate)
    if not isinstance(made, Optimizer):
        raise ValueError(
            "optimizer must be a name, an Optimizer, its class or a function that makes one, not "
            f"{given!r}."
        )
    return made


def _mapped(pairs: GradsAndVars, change: Callable[[Tensor], Tensor]) -> GradsAndVars:
    return [(None if gradient is None else change(gradient), v) for gradient, v in pairs]


def _noise(gradient: Tensor) -> Tensor:
    return array.truncated_normal(array.shape(gradient), dtype=gradient.dtype)


def _norm(pairs: GradsAndVars) -> Tensor:
    found = [gradient for gradient, _ in pairs if gradient is not None]
    return math.global_norm(found) if found else array.constant(0.0)


def _clipped(pairs: GradsAndVars, clip: Any) -> GradsAndVars:
    if callable(clip):
        return list(clip(pairs))
    if not isinstance(clip, numbers.Real):
        raise ValueError(f"clip_gradients must be a number or a function, not {clip!r}.")
    gradients, _ = math.clip_by_global_norm([gradient for gradient, _ in pairs], clip)
    return [(gradient, variable) for gradient, (_, variable) in zip(gradients, pairs)]


def _summarize(loss: Tensor, pairs: GradsAndVars, wanted: Sequence[str]) -> None:
    if "loss" in wanted:
        summary.scalar("loss", loss)
    for gradient, variable in pairs:
        if gradient is not None and "gradients" in wanted:
            summary.histogram(f"gradients/{variable.name}", gradient)
        if gradient is not None and "gradient_norm" in wanted:
            summary.scalar(f"gradient_norm/{variable.name}", math.global_norm([gradient]))


def adaptive_clipping_fn(
    std_factor: float = 2.0,
    decay: float = 0.95,
    static_max_norm: float | None = None,
    global_step: TensorLike = None,
    report_summary: bool = False,
    epsilon: float = 1e-8,
    name: str | None = None,
) -> Clip:
    """A `clip_gradients` that scales an unusually large gradient back to the recent typical norm.

    Args:
        std_factor: How many standard deviations above its mean the norm's logarithm may be.
        decay: The decay of the moving averages of that logarithm and its square.
        static_max_norm: A fixed limit to apply as well.
        global_step: A step count, with which the averages adapt faster at first.
        report_summary: Whether to add a summary of the limit.
        epsilon: Keeps the logarithm and the deviation away from zero.
        name: The variable scope of the averages.
    """

    def clip(pairs: GradsAndVars) -> GradsAndVars:
        norm = _norm(pairs)
        with variable_scope(name, "AdaptiveMaxNorm", [norm]):
            keep: TensorLike = decay
            if global_step is not None:
                count = array.cast(global_step, "float32")
                keep = math.minimum(decay, count / (count + 1.0))

            def averaged(label: str, value: Tensor) -> Tensor:
                average = get_variable(
                    label, initializer=array.zeros([], norm.dtype), trainable=False
                )
                return assign_moving_average(average, value, keep, zero_debias=False)

            log_norm = math.log(norm + epsilon)
            mean = averaged("mean", log_norm)
            variance = averaged("sq_mean", math.square(log_norm)) - math.square(mean)
            limit = math.exp(mean + std_factor * math.sqrt(math.maximum(variance, epsilon)))
        if report_summary:
            summary.scalar("global_norm/adaptive_max_gradient_norm", limit)
        factor = array.where_v2(norm < limit, array.ones_like(norm), math.exp(mean) / norm)
        if static_max_norm is not None:
            factor = math.minimum(static_max_norm / norm, factor)
        return _mapped(pairs, lambda gradient: gradient * factor)

    return clip
