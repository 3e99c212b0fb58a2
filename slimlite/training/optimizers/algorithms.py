"""The optimizers, with TensorFlow's update rules and slot names.

A setting may be a number, a scalar tensor such as a schedule, or a function that gives either.
"""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from slimlite.graph import DType, Operand, Operation, Tensor, TensorLike, control_dependencies
from slimlite.ops import assign, group
from slimlite.ops.arrays.slices import IndexedSlices
from slimlite.ops.stateful import optimizer_steps
from slimlite.training.optimizers.base import Optimizer
from slimlite.training.optimizers.slots import filled_slot
from slimlite.variables import Variable

__all__ = [
    "AdadeltaOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "FtrlOptimizer",
    "GradientDescentOptimizer",
    "MomentumOptimizer",
    "RMSPropOptimizer",
]


class _RuleOptimizer(Optimizer):
    """Applies one op to each variable.

    Args:
        rule: The op.
        slots: The first value of each slot, in the order in which they are made.
        settings: The attributes that hold the op's scalars, under TensorFlow's private names,
            since scripts read `optimizer._lr`.
    """

    def __init__(
        self,
        use_locking: bool,
        name: str,
        rule: optimizer_steps.Apply,
        slots: Mapping[str, float],
        **settings: TensorLike,
    ) -> None:
        super().__init__(use_locking, name)
        for key, value in settings.items():
            if not (isinstance(value, numbers.Real | Operand) or callable(value)):
                if getattr(value, "shape", None) != ():
                    label = "learning_rate" if key == "_lr" else key[1:]
                    raise TypeError(f"{name}: {label} must be a number or a tensor, not {value!r}.")
        vars(self).update(settings)
        self._rule, self._first_values, self._settings = rule, slots, list(settings)
        self._slot_labels: dict[str, str | None] = {}
        self._scalars: dict[DType, dict[str, Tensor]] = {}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for variable in var_list:
            for slot in self._first_values:
                self._own_slot(variable, slot)

    def _own_slot(self, variable: Variable, slot: str) -> Variable:
        label, value = self._slot_labels.get(slot) or self._name, self._first_values[slot]
        return self._slot(variable, slot, lambda: filled_slot(variable, label, value))

    def _prepare(self) -> None:
        self._scalars = {}

    def _setting_values(self) -> dict[str, Any]:
        return {key[1:]: getattr(self, key) for key in self._settings}

    def _step(self, rule: optimizer_steps.Apply, var: Variable, **gradient: Tensor) -> Tensor:
        if var.dtype not in self._scalars:
            settings = self._setting_values().items()
            self._scalars[var.dtype] = {key: self._scalar(each, var) for key, each in settings}
        slots = {slot: self._own_slot(var, slot) for slot in self._first_values}
        count = rule.roles(0).count("V")
        values = {**self._scalars[var.dtype], **gradient}
        return rule(
            var,
            *(_named(slots, x) for x in rule.names[1:count]),
            *(_named(values, x) for x in rule.names[count:]),
        )

    def _apply_dense(self, grad: Tensor, var: Variable) -> Tensor:
        return self._step(self._rule, var, grad=grad)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Tensor:
        rule = self._rule.as_type(f"Sparse{self._rule.type}")
        if rule.schema is None:  # The rule gives the same for rows of zeros, or moves those too.
            return self._apply_dense(grad, var)
        return self._step(rule, var, grad=grad.values, indices=grad.indices)


# The optimizers' names for the inputs that the ops name otherwise.
_SYNONYMS = {
    "accum": ("momentum", "accumulator"),
    "alpha": ("learning_rate",),
    "l1": ("l1_regularization_strength",),
    "l2": ("l2_regularization_strength",),
    "l2_shrinkage": ("l2_shrinkage_regularization_strength",),
    "lr": ("learning_rate",),
    "lr_power": ("learning_rate_power",),
    "mom": ("momentum",),
    "ms": ("rms",),
    "rho": ("decay",),
}


def _named(values: Mapping[str, TensorLike], name: str) -> TensorLike:
    return next(values[key] for key in (name, *_SYNONYMS.get(name, ())) if key in values)


class GradientDescentOptimizer(_RuleOptimizer):
    """Subtracts `learning_rate * gradient`.

    >>> x = Variable(3.0)
    >>> GradientDescentOptimizer(0.25).minimize(x * x).run()
    >>> x.numpy().item()
    1.5
    """

    def __init__(
        self, learning_rate: TensorLike, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        rule = optimizer_steps.ApplyGradientDescent()
        super().__init__(use_locking, name, rule, {}, _learning_rate=learning_rate)


class MomentumOptimizer(_RuleOptimizer):
    """Steps along a decaying sum of the gradients, which is the slot "momentum"."""

    def __init__(
        self,
        learning_rate: TensorLike,
        momentum: TensorLike,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        settings = {"_learning_rate": learning_rate, "_momentum": momentum}
        rule = optimizer_steps.ApplyMomentum(bool(use_nesterov))
        super().__init__(use_locking, name, rule, {"momentum": 0}, **settings)


class AdamOptimizer(_RuleOptimizer):
    """Adam, with the slots "m" and "v". `epsilon` is added before the bias is corrected."""

    def __init__(
        self,
        learning_rate: TensorLike = 0.001,
        beta1: TensorLike = 0.9,
        beta2: TensorLike = 0.999,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        settings = {"_lr": learning_rate, "_beta1": beta1, "_beta2": beta2, "_epsilon": epsilon}
        super().__init__(
            use_locking, name, optimizer_steps.ApplyAdam(), {"m": 0, "v": 0}, **settings
        )

    def _betas(self) -> list[Any]:
        return [self._call_if_callable(getattr(self, key)) for key in ("_beta1", "_beta2")]

    def _get_beta_accumulators(self) -> list[Any]:
        return [self._get_non_slot_variable(name) for name in ("beta1_power", "beta2_power")]

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for name, beta in zip(("beta1_power", "beta2_power"), self._betas()):
            self._create_non_slot_variable(beta, name, var_list[0])
        super()._create_slots(var_list)

    def _setting_values(self) -> dict[str, Any]:
        powers = zip(("beta1_power", "beta2_power"), self._get_beta_accumulators())
        return {**super()._setting_values(), **dict(powers)}

    def _finish(self, update_ops: Sequence[Any], name_scope: str) -> Operation:
        with control_dependencies(update_ops):
            pairs = zip(self._get_beta_accumulators(), self._betas())
            powers = [assign(power, power * self._scalar(beta, power)) for power, beta in pairs]
        return group(*powers, name=name_scope)


class RMSPropOptimizer(_RuleOptimizer):
    """Divides the gradient by its recent root mean square.

    The slots are "rms", which starts at 1, "momentum" and, if `centered`, the mean gradient "mg".
    """

    def __init__(
        self,
        learning_rate: TensorLike,
        decay: TensorLike = 0.9,
        momentum: TensorLike = 0.0,
        epsilon: TensorLike = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(
            use_locking,
            name,
            optimizer_steps.ApplyCenteredRMSProp() if centered else optimizer_steps.ApplyRMSProp(),
            {"rms": 1, "mg": 0, "momentum": 0} if centered else {"rms": 1, "momentum": 0},
            _learning_rate=learning_rate,
            _decay=decay,
            _momentum=momentum,
            _epsilon=epsilon,
        )


class AdagradOptimizer(_RuleOptimizer):
    """Divides the gradient by the root of all its squares so far, the slot "accumulator"."""

    def __init__(
        self,
        learning_rate: TensorLike,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError(
                f"initial_accumulator_value must be positive, not {initial_accumulator_value}."
            )
        rule, slots = optimizer_steps.ApplyAdagrad(), {"accumulator": initial_accumulator_value}
        super().__init__(use_locking, name, rule, slots, _learning_rate=learning_rate)


class AdadeltaOptimizer(_RuleOptimizer):
    """Adadelta, with the slots "accum" and "accum_update". The paper's `learning_rate` is 1."""

    def __init__(
        self,
        learning_rate: TensorLike = 0.001,
        rho: TensorLike = 0.95,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        settings = {"_lr": learning_rate, "_rho": rho, "_epsilon": epsilon}
        slots = {"accum": 0, "accum_update": 0}
        super().__init__(use_locking, name, optimizer_steps.ApplyAdadelta(), slots, **settings)


class FtrlOptimizer(_RuleOptimizer):
    """Follow-the-regularized-leader, with the slots "accum" and "linear"."""

    def __init__(
        self,
        learning_rate: TensorLike,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        strengths = {
            "_l1_regularization_strength": l1_regularization_strength,
            "_l2_regularization_strength": l2_regularization_strength,
            "_l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power cannot be positive: {learning_rate_power}.")
        rule = optimizer_steps.ApplyFtrl()
        first = {"_initial_accumulator_value": initial_accumulator_value}
        for key, value in {**first, **strengths}.items():
            if value < 0:
                raise ValueError(f"{key[1:]} cannot be negative: {value}.")
        super().__init__(
            use_locking,
            name,
            rule.as_type("ApplyFtrlV2") if l2_shrinkage_regularization_strength else rule,
            {"accum": initial_accumulator_value, "linear": 0},
            _learning_rate=learning_rate,
            _learning_rate_power=learning_rate_power,
            **strengths,
        )
        self._slot_labels = {"accum": accum_name, "linear": linear_name}
