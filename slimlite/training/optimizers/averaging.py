"""An optimizer that also keeps a moving average of the weights."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from slimlite.graph import Operation, TensorLike, control_dependencies
from slimlite.ops import group
from slimlite.training.optimizers.base import GradsAndVars, Optimizer
from slimlite.training.optimizers.moving_averages import ExponentialMovingAverage
from slimlite.variables import Saver, Variable, global_variables

__all__ = ["MovingAverageOptimizer"]


class MovingAverageOptimizer(Optimizer):
    """Takes the steps of another optimizer, and updates the average of each variable.

    Args:
        opt: The other optimizer.
        average_decay: How much of the average each step keeps.
        num_updates: As in `ExponentialMovingAverage`.
        sequential_update: Average the weights as they are after the step. False asks for no order.
    """

    def __init__(
        self,
        opt: Optimizer,
        average_decay: TensorLike = 0.9999,
        num_updates: TensorLike = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(False, "MovingAverageOptimizer")
        self._optimizer = opt
        self._ema = ExponentialMovingAverage(average_decay, num_updates)
        self._sequential_update = sequential_update
        self._partners: dict[str, str] = {}  # From each variable to its average, and back.

    def compute_gradients(self, *args: Any, **kwargs: Any) -> GradsAndVars:
        """Those of the other optimizer."""
        return self._optimizer.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        """An op that takes the step and updates the averages."""
        pairs = list(grads_and_vars)
        step = self._optimizer.apply_gradients(pairs, global_step=global_step, name=name)
        moved = [variable for gradient, variable in pairs if gradient is not None]
        with step.graph.as_default():
            with control_dependencies([step] if self._sequential_update else []):
                averaging = self._ema.apply(moved)
            for variable in moved:
                own, average = variable.op.name, self._ema.average_name(variable)
                self._partners |= {own: average, average: own}
            return group(step, averaging, name="train_with_avg")

    def swapping_saver(
        self,
        var_list: Iterable[Variable] | Mapping[str, Variable] | None = None,
        name: str = "swapping_saver",
        **kwargs: Any,
    ) -> Saver:
        """A Saver that stores each average under its variable's name, and the reverse.

        A model that restores such a checkpoint with a plain Saver gets the averages.
        """
        if not self._partners:
            raise RuntimeError("Call apply_gradients or minimize before swapping_saver.")
        given = global_variables() if var_list is None else var_list
        stored = dict(given) if isinstance(given, Mapping) else {x.op.name: x for x in given}
        by_name = {variable.op.name: variable for variable in stored.values()}
        for key, variable in stored.items():
            partner = self._partners.get(variable.op.name, variable.op.name)
            if partner not in by_name:
                raise ValueError(f"var_list has {variable.op.name}, so it needs {partner} too.")
            stored[key] = by_name[partner]
        return Saver(stored, name=name, **kwargs)
