"""Variables, and the collections that list them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from slimlite._members import lacks
from slimlite.errors import checked_flag
from slimlite.graph import (
    DType,
    DTypeLike,
    GraphKeys,
    Operand,
    Operation,
    Tensor,
    TensorLike,
    as_sizes,
    get_collection,
    graph_of,
    name_scope,
)
from slimlite.graph.hooks import hooks
from slimlite.graph.sizes import defined, merge
from slimlite.ops.arrays import filling, gathering, indexing, joining, reshaping, scattering
from slimlite.ops.arrays.slices import IndexedSlices
from slimlite.ops.base import constant, convert_to_tensor
from slimlite.ops.core import sources
from slimlite.ops.flow import branching, dependencies
from slimlite.ops.stateful import scatter, variables
from slimlite.runtime import Session, session_for

__all__ = [
    "Variable",
    "global_variables",
    "global_variables_initializer",
    "local_variables",
    "local_variables_initializer",
    "model_variables",
    "report_uninitialized_variables",
    "trainable_variables",
    "variables_initializer",
]


def _scattering(update: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(
        self: Variable,
        sparse_delta: IndexedSlices,
        use_locking: bool = False,
        name: str | None = None,
    ) -> Tensor:
        """An op that updates the rows that an `IndexedSlices` names."""
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be an IndexedSlices, not {sparse_delta!r}.")
        return update(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    return method


def _scattering_nd(update: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(
        self: Variable, indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> Tensor:
        """An op that updates the parts at these coordinates."""
        return update(self, indices, updates, name=name)

    return method


@lacks("SaveSliceInfo", "It has no partitioned variables.")
@lacks("batch_scatter_update", "Use scatter_nd_update.")
class Variable(Operand):
    """A tensor whose value a Session keeps from run to run. The name scope names it.

    >>> count = Variable(0, name="count")
    >>> count.assign_add(2).numpy().item(), count.numpy().item()
    (2, 2)

    Args:
        initial_value: Its first value, or a function of no arguments that builds that.
        trainable: Whether optimizers should change it. True by default.
        collections: The collections to add it to; by default, the global variables.
        validate_shape: If False, it may hold values of any shape.
        name: Its name within the current name scope.
        variable_def: A `VariableDef` that names ops of the graph, in place of all the others.
        dtype: The type to convert the initial value to.
        import_scope: The scope that the ops of `variable_def` were imported under.
        constraint: A function that optimizers apply to it after each update.
        shape: A less specific shape than that of the initial value.

    `caching_device`, `use_resource`, `synchronization` and `aggregation` are hints with no effect.
    """

    def __init__(
        self,
        initial_value: TensorLike = None,
        trainable: bool | None = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        caching_device: object = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: DTypeLike | None = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: object = None,
        aggregation: object = None,
        shape: Any = None,
    ) -> None:
        if variable_def is not None:
            if initial_value is not None:
                raise ValueError("Give either a variable_def or an initial_value, not both.")
            hooks.graphdef.adopt_variable(self, variable_def, import_scope)
            return
        if import_scope is not None:
            raise ValueError("import_scope is the scope of a variable_def, but none was given.")
        if initial_value is None:
            raise ValueError("initial_value must be specified.")
        if isinstance(collections, str):
            raise ValueError(f"collections must be a list of names, such as [{collections!r}].")
        self.trainable = trainable is None or bool(checked_flag(trainable, "trainable"))
        self.constraint = constraint
        self.synchronization, self.aggregation = synchronization, aggregation

        graph = graph_of([initial_value])
        with graph.as_default(), graph.control_dependencies(None):
            with graph.name_scope(name or "Variable") as scope:
                if callable(initial_value):
                    with graph.name_scope("Initializer"):
                        initial_value = initial_value()
                self.initial_value = convert_to_tensor(initial_value, dtype, "initial_value")
                sizes = self._sizes(scope[:-1], validate_shape, shape, expected_shape)
                definition = variables.VariableV2(self.initial_value.dtype, sizes)
                self._tensor = definition(name=scope)
                first = variables.assign(self, self.initial_value, validate_shape)
                self.initializer = definition.initializer = first.op

        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * self.trainable, self)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """The `VariableDef` that names its ops, or None if it is outside `export_scope`."""
        return hooks.graphdef.variable_def_of(self, export_scope)

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        """The variable whose ops, in the default graph, a `VariableDef` names."""
        return Variable(variable_def=variable_def, import_scope=import_scope)

    def _sizes(self, name: str, validate: bool, shape: Any, expected: Any) -> Any:
        sizes = self.initial_value.sizes
        if self.initial_value.op.guard:
            raise ValueError(
                f"The initial value of {name} was built inside a cond. Pass a function that builds "
                "it, or use get_variable."
            )
        merge(merge(sizes, as_sizes(shape)), as_sizes(expected))
        if validate and defined(sizes) is None:
            raise ValueError(
                f"The initial value of {name} must have a fully known shape, not "
                f"{self.initial_value.shape}, unless validate_shape is False."
            )
        return as_sizes(shape) if shape is not None else sizes if validate else None

    @property
    def op(self) -> Operation:
        """The variable's op, whose name is the one in checkpoints."""
        return self._tensor.op

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self._tensor.dtype

    def graph_element(self) -> Tensor:
        """The variable's own tensor."""
        return self._tensor

    def as_tensor(self) -> Tensor:
        """Its value when the run began; or after control dependencies, its value by then."""
        frame = self.graph.frame
        return self.read_value() if frame.control_inputs or frame.in_loop else self._tensor

    value = as_tensor

    def read_value(self) -> Tensor:
        """Its value after whatever updates were built before this call."""
        return variables.ReadVariableOp()(self)

    def initialized_value(self) -> Tensor:
        """Its value, or its initial value if it has none yet: for initializing another variable."""
        with self.graph.as_default(), self.graph.control_dependencies(None):
            ready = variables.is_variable_initialized(self)
            value: Tensor = branching.cond(ready, self.read_value, lambda: self.initial_value)
            return sources.identity(value)

    def eval(self, session: Session | None = None) -> Any:
        """Its value in `session`, or else in the one that `numpy` uses."""
        return self._tensor.eval(session=session)

    def load(self, value: Any, session: Session | None = None) -> None:
        """Set its value at once, without adding an op to the graph."""
        (session or session_for(self.graph)).load({self: value})

    def assign(
        self,
        value: TensorLike,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        """An op that sets it. That gives the new value if `read_value`."""
        return _updated(variables.assign(self, value, name=name), read_value)

    def assign_add(
        self,
        delta: TensorLike,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        """An op that adds to it."""
        return _updated(variables.assign_add(self, delta, name=name), read_value)

    def assign_sub(
        self,
        delta: TensorLike,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        """An op that subtracts from it."""
        return _updated(variables.assign_sub(self, delta, name=name), read_value)

    scatter_add = _scattering(scatter.scatter_add)
    scatter_div = _scattering(scatter.scatter_div)
    scatter_max = _scattering(scatter.scatter_max)
    scatter_min = _scattering(scatter.scatter_min)
    scatter_mul = _scattering(scatter.scatter_mul)
    scatter_sub = _scattering(scatter.scatter_sub)
    scatter_update = _scattering(scatter.scatter_update)
    scatter_nd_add = _scattering_nd(scatter.scatter_nd_add)
    scatter_nd_sub = _scattering_nd(scatter.scatter_nd_sub)
    scatter_nd_update = _scattering_nd(scatter.scatter_nd_update)

    def count_up_to(self, limit: int) -> Tensor:
        """An op that gives its value and adds one, or at `limit` raises OutOfRangeError."""
        return variables.count_up_to(self, limit)

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """These rows of its value."""
        return indexing.gather(self, indices, name=name)

    def gather_nd(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The parts of its value at these coordinates."""
        return scattering.gather_nd(self, indices, name=name)

    def __getitem__(self, key: Any) -> Tensor:
        """A slice of its value, with an `assign` that makes an op to set that slice."""
        part: Tensor = self.as_tensor()[key]

        def assign(value: TensorLike, name: str | None = None) -> Tensor:
            sizes, flat = sources.shape(self), reshaping.reshape(self.read_value(), [-1])
            places = reshaping.reshape(filling.range_(sources.size(self)), sizes)[key]
            values = filling.broadcast_to(
                convert_to_tensor(value, self.dtype), sources.shape(places)
            )
            flat = scattering.tensor_scatter_nd_update(flat, places[..., None], values)
            return variables.assign(self, reshaping.reshape(flat, sizes), name=name)

        vars(part)["assign"] = assign
        return part

    def __deepcopy__(self, memo: Any) -> Variable:
        return self

    def __repr__(self) -> str:
        return f"<Variable {self.name!r} shape={self.shape} dtype={self.dtype}>"


def _updated(value: Tensor, read_value: bool) -> Tensor | Operation:
    return value if read_value else value.op


def global_variables(scope: str | None = None) -> list[Variable]:
    """The variables that checkpoints hold, in order of creation."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    """The variables that are not saved, such as those of metrics."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    """The variables that layers made: weights and moving statistics."""
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    """The variables that optimizers change by default."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    """An op that gives these variables their initial values."""
    return dependencies.group([variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    """An op that initializes the global variables that exist now."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """An op that initializes the local variables that exist now."""
    return variables_initializer(local_variables())


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of those variables, by default all the global and local ones, that lack values."""
    listed = global_variables() + local_variables() if var_list is None else list(var_list)
    with name_scope(name, values=listed):
        names = constant([each.op.name for each in listed], "string")
        if not listed:
            return names
        ready = joining.stack([variables.is_variable_initialized(each) for each in listed])
        return gathering.boolean_mask(names, ~ready)
