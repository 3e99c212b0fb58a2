"""The base of the `tf.layers` classes, with their rules for naming and sharing variables."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from inspect import Parameter
from typing import Any, TypeVar

from slimlite._members import KERAS_MEMBERS, lacks
from slimlite._types import Array
from slimlite.compat.adapters import initializers
from slimlite.errors import UnimplementedError, checked_flag
from slimlite.graph import (
    DTypeLike,
    Graph,
    GraphKeys,
    Operand,
    Tensor,
    add_to_collection,
    get_default_graph,
    graph_of,
    name_scope,
    nest,
)
from slimlite.layers.arguments import Scope, layer_error
from slimlite.ops import array, convert_to_tensor, math, placeholder
from slimlite.runtime import session_for
from slimlite.variables import Reuse, Variable, VariableScope, get_variable, variable_scope
from slimlite.variables.sharing import shared_variables

__all__ = ["Configured", "Layer", "layout", "with_keywords"]


Kind = TypeVar("Kind", bound="type[Configured]")


class _KeywordError(UnimplementedError, TypeError):
    """A keyword is misspelt, or is one of those that only Keras's models use."""


def _names_taken(graph: Graph) -> collections.Counter[str]:
    return collections.Counter()


def _snake_case(name: str) -> str:
    """A class's name as it appears in checkpoints.

    >>> _snake_case("Conv2DTranspose"), _snake_case("ReLU6"), _snake_case("_Hidden")
    ('conv2d_transpose', 're_l_u6', 'private__hidden')
    """
    words = re.sub(r"(.)([A-Z][a-z0-9]+)", r"\1_\2", name)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", words).lower()
    return "private" * words.startswith("_") + words


@lacks(KERAS_MEMBERS, "Keras is not included. Keep the tensors that the layer takes and returns.")
class Layer:
    """Makes its variables when it is first applied, and uses the same ones from then on.

    A subclass makes variables with `add_weight` in `build`, and ops in `call`.

    Args:
        trainable: Whether optimizers should change its variables.
        name: The name of its scope, which is numbered if it is taken.
        dtype: That of its variables; by default, that of its first input.
        activity_regularizer: Gives a penalty for each output, to be divided by the batch size.
        _scope: Its scope, which is never numbered.
        _reuse: Whether to use the variables that its scope already has.
        keras: `input_shape` and `batch_input_shape` are hints with no effect, as they are in
            TensorFlow outside Keras's models. Its other keywords are refused.
    """

    def __init__(
        self,
        trainable: bool = True,
        name: Scope = None,
        dtype: DTypeLike | None = None,
        *,
        activity_regularizer: Any = None,
        _scope: Scope = None,
        _reuse: Reuse = None,
        **keras: object,
    ) -> None:
        if refused := sorted(keras.keys() - {"input_shape", "batch_input_shape"}):
            raise _KeywordError(f"{type(self).__name__} does not take {', '.join(refused)}.")
        kind = _snake_case(type(self).__name__)
        self._base_name = name.name if isinstance(name, VariableScope) else name or kind
        if not name or isinstance(name, VariableScope):
            taken = get_default_graph().attached(_names_taken)
            taken[kind] += 1
            name = f"{kind}_{taken[kind]}"
        self.name: Scope = name
        self.trainable = checked_flag(trainable, "trainable")
        self.dtype, self.built = dtype, False
        self.activity_regularizer = activity_regularizer
        self.trainable_variables: list[Variable] = []
        self.non_trainable_variables: list[Variable] = []
        self.losses: list[Tensor] = []
        self.updates: list[Any] = []
        self._reuse = _reuse
        self._own_scope: VariableScope | None = None
        if _scope:
            with variable_scope(_scope) as self._own_scope:
                pass

    @property
    def variables(self) -> list[Variable]:
        """Its variables, the trainable ones first."""
        return self.trainable_variables + self.non_trainable_variables

    weights = variables
    trainable_weights = property(lambda self: self.trainable_variables)
    non_trainable_weights = property(lambda self: self.non_trainable_variables)

    @property
    def graph(self) -> Graph:
        """The graph of its variables."""
        return graph_of(self.variables)

    def count_params(self) -> int:
        """The number of values in its variables."""
        if not self.built:
            raise ValueError(f"Layer {self.name} has no variables until it is first applied.")
        return sum(each.shape.num_elements() or 0 for each in self.variables)

    def get_weights(self) -> list[Array]:
        """The values of its variables, in the Session that `Variable.numpy` uses."""
        return [each.numpy() for each in self.variables]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """The reverse of `get_weights`. If any does not fit, none is set."""
        if len(weights) != len(self.variables):
            raise ValueError(f"{self.name} has {len(self.variables)} weights, not {len(weights)}.")
        session_for(self.graph).load(dict(zip(self.variables, weights)))

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The shape that an input of this shape gives. A copy is applied, in a graph of its own."""
        with Graph().as_default():
            trial = copy.copy(self)
            Layer.__init__(trial, dtype=self.dtype)
            outputs = trial(placeholder(self.dtype or "float32", input_shape))
        return nest.map_structure(lambda each: each.shape, outputs)

    @property
    def scope_name(self) -> str:
        """The name of its variable scope."""
        if self._own_scope is None:
            raise ValueError(f"Layer {self.name} has no scope until it is first applied.")
        return self._own_scope.name

    @contextlib.contextmanager
    def _entered(self, scope: Scope = None) -> Iterator[None]:
        if self._own_scope is None:
            scope = self._base_name if self._reuse and scope is None else scope
            with variable_scope(scope, self._base_name) as self._own_scope:
                pass
        reuse = self.built or self._reuse
        with variable_scope(self._own_scope, reuse=reuse, auxiliary_name_scope=False) as entered:
            with name_scope(entered.original_name_scope):
                yield

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: DTypeLike | None = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: object = None,
        aggregation: object = None,
        partitioner: None = None,
    ) -> Any:
        """Make a variable in the layer's scope, or under reuse get the one that is there."""
        trainable = self.trainable and trainable is not False
        if isinstance(initializer, str):
            initializer = initializers.named(initializer)
        count = len(shared_variables())
        with self._entered():
            dtype = dtype or self.dtype or "float32"
            variable = get_variable(
                name,
                shape,
                dtype,
                initializer,
                trainable=trainable,
                constraint=constraint,
                partitioner=partitioner,
            )
            if regularizer is not None and len(shared_variables()) > count:
                with name_scope(f"{name}/Regularizer"):
                    self.add_loss(regularizer(variable))
        (self.trainable_variables if trainable else self.non_trainable_variables).append(variable)
        return variable

    add_variable = add_weight

    def add_loss(self, losses: Any, inputs: object = None) -> None:
        """Add one or several tensors to the regularization losses. `inputs` is a hint."""
        for loss in nest.flatten(losses):
            if loss is not None:
                self.losses.append(loss)
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)

    def add_update(self, updates: Any, inputs: object = None) -> None:
        """Add ops to `UPDATE_OPS`, unless the layer is not trainable. `inputs` is a hint."""
        for update in nest.flatten(updates) if self.trainable else ():
            self.updates.append(update)
            add_to_collection(GraphKeys.UPDATE_OPS, update)

    def build(self, input_shape: Any) -> None:
        """Make the variables for inputs of this shape."""
        self.built = True

    def call(self, inputs: Any) -> Any:
        """Build the ops."""
        return inputs

    def __call__(self, inputs: Any, *args: Any, scope: Scope = None, **kwargs: Any) -> Any:
        with graph_of([inputs]).as_default(), self._entered(scope):
            inputs = self._converted(inputs)
            if not self.built:
                self.dtype = self.dtype or nest.flatten(inputs)[0].dtype
                self.build(nest.map_structure(lambda each: each.shape, inputs))
                self.built = True
            outputs = self.call(inputs, *args, **kwargs)
            if self.activity_regularizer is not None:
                with name_scope("ActivityRegularizer"):
                    loss = self.activity_regularizer(outputs)
                    self.add_loss(
                        math.divide(loss, array.cast(array.shape(outputs)[0], loss.dtype))
                    )
            return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Call the layer."""
        return self(inputs, *args, **kwargs)

    def _converted(self, inputs: Any) -> Any:
        several = any(isinstance(each, Operand) for each in nest.flatten(inputs))
        return (
            nest.map_structure(convert_to_tensor, inputs) if several else convert_to_tensor(inputs)
        )


@dataclass(eq=False, repr=False)
class Configured(Layer):
    """A layer whose arguments are its fields."""

    _: KW_ONLY
    trainable: bool = True
    name: Scope = None
    dtype: DTypeLike | None = None
    _scope: Scope = None
    _reuse: Reuse = None

    def __post_init__(self) -> None:
        Layer.__init__(
            self,
            self.trainable,
            self.name,
            self.dtype,
            _scope=self._scope,
            _reuse=self._reuse,
            **{
                "activity_regularizer": vars(self).get("activity_regularizer"),
                **vars(self).get("_keywords", {}),
            },
        )


def with_keywords(last: str) -> Callable[[Kind], Kind]:
    """Let a dataclass take `Layer`'s other keywords, and those in `last` by position too."""

    def decorate(kind: Kind) -> Kind:
        plain = kind.__init__
        fields = dict(inspect.signature(plain).parameters)
        order = [name for name, each in fields.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
        order += last.split()
        usual = [fields.pop(x).replace(kind=Parameter.POSITIONAL_OR_KEYWORD) for x in order]
        rest = Parameter("keras", Parameter.VAR_KEYWORD)
        signature = inspect.Signature([*usual, *fields.values(), rest])

        @functools.wraps(plain)
        def initialize(*args: Any, **kwargs: Any) -> None:
            given = signature.bind(*args, **kwargs).arguments
            vars(args[0])["_keywords"] = given.pop("keras", {})
            plain(**given)

        vars(initialize)["__signature__"] = signature
        kind.__init__ = initialize  # type: ignore[method-assign]
        return kind

    return decorate


def layout(data_format: str | None, rank: int) -> str:
    """The letters, such as NHWC, for "channels_last" or "channels_first"."""
    spatial, chosen = "DHW"[3 - rank :], str(data_format or "channels_last").lower()
    if chosen not in ("channels_last", "channels_first"):
        raise layer_error(
            f"data_format must be 'channels_last' or 'channels_first', not {data_format!r}."
        )
    return f"N{spatial}C" if chosen == "channels_last" else f"NC{spatial}"
