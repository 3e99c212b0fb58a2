"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from slimlite.graph import GraphKeys, Operand, Operation, Tensor, TensorLike, graph_of, name_scope
from slimlite.ops import array, assign, assign_add, assign_sub, group, math
from slimlite.training.optimizers.slots import filled_slot, make_slot, slot_name
from slimlite.variables import Variable, global_variables, trainable_variables

__all__ = ["ExponentialMovingAverage", "assign_moving_average"]


def assign_moving_average(
    variable: Any,
    value: TensorLike,
    decay: TensorLike,
    zero_debias: bool = True,
    name: str | None = None,
) -> Tensor:
    """An op that moves a variable `1 - decay` of the way to `value`, and gives its new value.

    With `zero_debias`, two more variables correct for the average having started at zero.
    """
    with name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope:
        share = array.cast(1.0 - decay, variable.dtype)
        if not zero_debias:
            return assign_sub(variable, (variable - value) * share, name=scope)
        biased = filled_slot(variable, "biased")
        steps = make_slot(variable, "local_step", lambda: array.zeros([], variable.dtype))
        moved = assign_sub(biased, (biased - value) * share)
        return assign(variable, moved / (1.0 - (1.0 - share) ** assign_add(steps, 1.0)), name=scope)


class ExponentialMovingAverage:
    """Keeps a shadow copy of variables, which often evaluates better than the latest weights.

    >>> x = Variable(8.0, name="x")
    >>> averages = ExponentialMovingAverage(0.75)
    >>> update = averages.apply([x])
    >>> averages.average(x).numpy().item()
    8.0
    >>> x.load(0.0)
    >>> update.run()
    >>> averages.average(x).numpy().item()
    6.0

    Args:
        decay: How much of the average each update keeps.
        num_updates: A step count. The decay is then at most `(1 + n) / (10 + n)`.
        zero_debias: Correct the averages of tensors, which start at zero, for that start.
        name: The last part of the shadow variables' names.
    """

    def __init__(
        self,
        decay: TensorLike,
        num_updates: TensorLike = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self.name = name
        self._decay = decay
        self._num_updates = num_updates
        self._zero_debias = zero_debias
        self._averages: dict[Operand, Variable] = {}

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        """An op that updates the average of each variable or tensor; by default, the trainables.

        Build it under `control_dependencies([step])` to average the weights after that step.
        """
        values = trainable_variables() if var_list is None else list(var_list)
        values = list(dict.fromkeys(values))
        with graph_of(values).as_default():
            for value in values:
                if value not in self._averages:
                    self._averages[value] = self._shadow(value)
            with name_scope(self.name) as scope:
                decay = array.cast(self._decay, "float32")
                if self._num_updates is not None:
                    count = array.cast(self._num_updates, "float32")
                    decay = math.minimum(decay, (1.0 + count) / (10.0 + count))
                updates = []
                for value in values:
                    debias = self._zero_debias and not isinstance(value, Variable)
                    updates.append(
                        assign_moving_average(self._averages[value], value, decay, debias)
                    )
                return group(updates, name=scope)

    def _shadow(self, value: Any) -> Variable:
        if not isinstance(value, Operand) or not value.graph_element().dtype.is_floating:
            raise TypeError(f"Only float variables and tensors can be averaged, not {value!r}.")
        if not isinstance(value, Variable):
            return filled_slot(value, self.name)
        value.graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, value)
        return make_slot(value, self.name, value.initialized_value)

    def average(self, var: Any) -> Variable | None:
        """The variable that holds an average, or None if `apply` was not given `var`."""
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        """The name that the average has in checkpoints, whether or not it is in this graph."""
        if var in self._averages:
            return self._averages[var].op.name
        return slot_name(var, self.name)

    def variables_to_restore(
        self, moving_avg_variables: Iterable[Variable] | None = None
    ) -> dict[str, Variable]:
        """A `var_list` that restores averages into the model's own variables, for evaluation.

        Args:
            moving_avg_variables: Those that were averaged; by default the trainable variables and
                `MOVING_AVERAGE_VARIABLES`. The others are restored under their own names.
        """
        if moving_avg_variables is None:
            averaged = graph_of(()).get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES)
            moving_avg_variables = trainable_variables() + averaged
        names = {self.average_name(variable): variable for variable in moving_avg_variables}
        taken = set(names.values())
        for variable in global_variables():
            if variable not in taken:
                names.setdefault(variable.op.name, variable)
        return names
