"""What all optimizers share: from a loss to gradients, and from gradients to one op."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from slimlite.graph import (
    Graph,
    GraphKeys,
    Operand,
    Operation,
    Tensor,
    TensorLike,
    control_dependencies,
    get_default_graph,
    graph_of,
    name_scope,
    nest,
)
from slimlite.ops import array, assign, assign_add, convert_to_tensor, gradients, group, math
from slimlite.ops.arrays.slices import IndexedSlices
from slimlite.training.optimizers import forgotten_updates
from slimlite.training.optimizers.slots import filled_slot, make_slot
from slimlite.variables import Variable

__all__ = ["GradsAndVars", "Optimizer"]

GradsAndVars = list[tuple[Any, Any]]
"""Pairs of a gradient, which may be None, and its variable."""


class Optimizer:
    """The base of the optimizers.

    A subclass writes `_apply_dense(grad, var)`, and if it needs them `_create_slots`, `_prepare`
    and `_finish`, as in TensorFlow. `use_locking` is a hint with no effect: updates always lock.
    """

    GATE_NONE, GATE_OP, GATE_GRAPH = 0, 1, 2

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name.")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Operation, Variable]] = {}
        self._non_slots: dict[tuple[str, Graph], Variable] = {}

    def get_name(self) -> str:
        """The name of its ops' scope and of its slots."""
        return self._name

    def minimize(
        self,
        loss: TensorLike,
        global_step: Variable | None = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: TensorLike = None,
    ) -> Operation:
        """An op that takes one step down `loss`: `compute_gradients`, then `apply_gradients`.

        It does not run batch norm's `UPDATE_OPS`; `slim.learning.create_train_op` does.
        """
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: TensorLike,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: TensorLike = None,
    ) -> GradsAndVars:
        """Each variable's gradient, or None if the loss does not depend on it.

        Args:
            loss: A tensor, or a function of no arguments that builds one.
            var_list: The variables; by default, all trainable ones.
            grad_loss: The gradient to start from.

        The other arguments are hints with no effect.
        """
        loss = loss() if callable(loss) else loss
        if not isinstance(loss, Operand):
            raise TypeError(f"The loss must be a tensor, not {type(loss).__name__}.")
        if var_list is None:
            var_list = loss.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        variables = nest.flatten(var_list if isinstance(var_list, Operand | dict) else [*var_list])
        if not variables:
            raise ValueError(
                "No variables to optimize. The model has no trainable variables, or the scope "
                "that was to select them matches none."
            )
        for each in variables:
            if not isinstance(each, Operand):
                raise TypeError(f"var_list must hold variables, not {each!r}.")
        _check_floating(loss)
        variables = list(dict.fromkeys(variables))
        pairs = list(zip(gradients(loss, variables, grad_loss), variables))
        for gradient, variable in pairs:
            if gradient is not None:  # A step counter among the variables has none.
                _check_floating(variable)
        return pairs

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        """An op that updates each variable that has a gradient, then adds 1 to `global_step`.

        Raises:
            ValueError: If none has a gradient.
        """
        pairs = _with_gradients(list(grads_and_vars))
        variables = [variable for _, variable in pairs]
        graph = graph_of(variables)
        with graph.as_default():
            with control_dependencies(None):
                self._create_slots(variables)
            with name_scope(name, self._name) as scope:
                self._prepare()
                updates = [self._update(gradient, variable) for gradient, variable in pairs]
                if global_step is None:
                    step = self._finish(updates, scope)
                else:
                    with control_dependencies([self._finish(updates, "update")]):
                        step = assign_add(global_step, 1, name=scope).op
        graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        forgotten_updates.watch(step, variables)
        return step

    def _update(self, gradient: TensorLike, variable: Variable) -> Any:
        with name_scope(f"update_{variable.op.name}"):
            gradient = convert_to_tensor(gradient, variable.dtype)
            if isinstance(gradient, IndexedSlices):
                update = self._apply_sparse_duplicate_indices(gradient, variable)
            else:
                update = self._apply_dense(gradient, variable)
            if variable.constraint is None:
                return update
            with control_dependencies([update]):
                return assign(variable, variable.constraint(variable.read_value()))

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        """One of a variable's slots, such as "momentum", or None if it has no such slot."""
        return self._slots.get(name, {}).get(var.op)

    def get_slot_names(self) -> list[str]:
        """The names that `get_slot` takes."""
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """The variables that this optimizer has made in the default graph, sorted by name."""
        slots = (slot for named in self._slots.values() for slot in named.values())
        made = [v for v in (*self._non_slots.values(), *slots) if v.graph is get_default_graph()]
        return sorted(made, key=lambda variable: variable.name)

    # What a subclass overrides

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        """Make the slots of these variables."""

    def _prepare(self) -> None:
        """Build what the updates of all variables share."""

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        """Build the update of one variable."""
        raise NotImplementedError(f"{type(self).__name__} must define _apply_dense(grad, var).")

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        """Build the update of some rows, each of which comes once. By default, the dense one."""
        return self._apply_dense(grad, var)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        rows, places = array.unique(grad.indices)
        sums = math.unsorted_segment_sum(grad.values, places, array.size(rows))
        return self._apply_sparse(IndexedSlices(sums, rows, array.shape(var)), var)

    def _finish(self, update_ops: Sequence[Any], name_scope: str) -> Operation:
        """Build the op, with this name, that runs all the updates."""
        return group(*update_ops, name=name_scope)

    # What a subclass calls

    def _slot(self, var: Variable, slot_name: str, make: Callable[[], Variable]) -> Variable:
        named = self._slots.setdefault(slot_name, {})
        if var.op not in named:
            named[var.op] = make()
        return named[var.op]

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, lambda: filled_slot(var, op_name))

    def _get_or_make_slot(
        self, var: Variable, val: TensorLike, slot_name: str, op_name: str
    ) -> Variable:
        return self._slot(var, slot_name, lambda: make_slot(var, op_name, lambda: val))

    def _create_non_slot_variable(
        self, initial_value: TensorLike, name: str, colocate_with: Variable
    ) -> Variable:
        key = name, colocate_with.graph
        if key not in self._non_slots:
            self._non_slots[key] = Variable(initial_value, trainable=False, name=name)
        return self._non_slots[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Variable | None:
        return self._non_slots.get((name, graph or get_default_graph()))

    @staticmethod
    def _call_if_callable(param: Any) -> Any:
        return param() if callable(param) else param

    def _scalar(self, setting: Any, like: Variable) -> Tensor:
        """A setting in the type of a variable. As in TensorFlow, a number is float32 first."""
        return array.cast(self._call_if_callable(setting), like.dtype)


def _check_floating(value: Operand) -> None:
    dtype = value.graph_element().dtype
    if not dtype.is_floating:
        raise ValueError(f"Invalid type {dtype} for {value.name}: only floats can be optimized.")


def _with_gradients(pairs: GradsAndVars) -> GradsAndVars:
    if not pairs:
        raise ValueError("No variables provided.")
    for pair in pairs:
        if not isinstance(pair, tuple | list) or not isinstance(pair[-1], Variable):
            raise TypeError(f"apply_gradients needs (gradient, variable) pairs, not {pair!r}.")
    found = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
    if not found:
        names = ", ".join(variable.op.name for _, variable in pairs[:5]) + ", ..." * (
            len(pairs) > 5
        )
        raise ValueError(
            f"No gradients provided for any variable: the loss does not depend on {names}, or only "
            "through ops such as argmax, a cast to integers or stop_gradient. Check too that "
            "labels and logits are not swapped: slim.losses takes the logits first, and tf.losses "
            "the labels."
        )
    return found
