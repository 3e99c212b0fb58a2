"""What layers with weights share: their scope, their variables, biases and activation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from slimlite.errors import suggest
from slimlite.graph import DType, GraphKeys, Operand, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import compatible, show
from slimlite.layers.arguments import Activation, Normalizer, Scope, channels, layer_error
from slimlite.layers.utils import get_variable_collections
from slimlite.ops import nn
from slimlite.scoping.calls import brief
from slimlite.variables import Reuse, VariableScope, model_variable, variable_scope
from slimlite.variables.initializers import Ones, Zeros, xavier_initializer

__all__ = ["ONES", "XAVIER", "ZEROS", "Weights", "activate", "by_name", "layer_scope"]

XAVIER, ZEROS, ONES = xavier_initializer(), Zeros(), Ones()

_SLIM_NAMES = {"kernel": "weights", "bias": "biases"}


def _model_getter(getter: Callable[..., Any], name: str, **options: Any) -> Any:
    scope, slash, short = name.rpartition("/")
    keys = [*(options["collections"] or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    return getter(scope + slash + _SLIM_NAMES.get(short, short), **options | {"collections": keys})


@contextmanager
def layer_scope(
    scope: Scope, default_name: str, inputs: TensorLike, reuse: Reuse
) -> Iterator[VariableScope]:
    """A `variable_scope` in which, as in TF-Slim, an activation's variables join the model's."""
    with variable_scope(
        scope, default_name, [inputs], reuse=reuse, custom_getter=_model_getter
    ) as sc:
        # TensorFlow uses up the layer's name within it, hence `BatchNorm/batchnorm_1/add_1`.
        with name_scope(sc.name.rpartition("/")[2]):
            pass
        yield sc


def _check_callable(function: object, what: str, example: str) -> None:
    if not callable(function):
        raise layer_error(
            f"{what} must be a function such as {example}, or None, not {brief(function)!r}.",
            TypeError,
        )


def _check_first_value(value: TensorLike, name: str, shape: Sequence[int]) -> None:
    """An array or a tensor may stand for an initializer, if it has the variable's shape."""
    found = value.shape.sizes if isinstance(value, Operand) else np.shape(value)
    if found == () != tuple(shape) and not isinstance(value, Operand):
        raise layer_error(
            f"the initializer of {name} must be one such as slim.initializers.Constant(0.1), an "
            f"array or None, not {brief(value)!r}."
        )
    if not compatible(found, tuple(shape)):
        raise layer_error(
            f"the initializer of {name} has shape {show(found)}, but the layer's input and "
            f"arguments need {show(tuple(shape))}."
        )


def activate(outputs: Tensor, activation_fn: Activation) -> Tensor:
    """Apply the activation, if there is one."""
    if activation_fn is None:
        return outputs
    _check_callable(activation_fn, "activation_fn", "slim.nn.relu")
    return activation_fn(outputs)


def by_name(
    given: Mapping[str, Any] | None, defaults: Mapping[str, Any], what: str
) -> dict[str, Any]:
    """A setting for each name in `defaults`, from a dict that may override some."""
    if not isinstance(given or {}, Mapping):
        raise layer_error(
            f"{what} must be a dict with keys among {list(defaults)}, not {brief(given)!r}.",
            TypeError,
        )
    for name in given or {}:
        if name not in defaults:
            remedy = suggest(str(name), defaults, 1) or f" Its keys may be {list(defaults)}."
            raise layer_error(f"{what} has the unknown key {name!r}.{remedy}")
    return {**defaults, **(given or {})}


class Weights(NamedTuple):
    """Makes the variables of one layer call."""

    dtype: DType
    trainable: bool
    collections: Any

    def __call__(
        self,
        name: str,
        shape: Sequence[int],
        initializer: Any,
        regularizer: Any = None,
        listed_as: str | None = None,
    ) -> Any:
        """A variable. `listed_as` is its key in `variables_collections`, if not its name."""
        collections = get_variable_collections(self.collections, listed_as or name)
        given = initializer is not None and not callable(initializer)
        if given:
            _check_first_value(initializer, name, shape)
        return model_variable(
            name,
            shape=None if given else shape,
            dtype=self.dtype,
            initializer=initializer,
            regularizer=regularizer,
            trainable=self.trainable,
            collections=[collections] if isinstance(collections, str) else collections,
        )

    def beta_and_gamma(
        self, shape: Sequence[int], center: bool, scale: bool, initializers: Any = None
    ) -> tuple[Any, Any]:
        """A normalization's offset and scale. Each is None if it is not wanted."""
        first = by_name(initializers, {"beta": ZEROS, "gamma": ONES}, "param_initializers")
        beta = self("beta", shape, first["beta"]) if center else None
        gamma = self("gamma", shape, first["gamma"]) if scale else None
        return beta, gamma

    def shift(
        self,
        outputs: Tensor,
        data_format: str,
        normalizer_fn: Normalizer,
        normalizer_params: Mapping[str, Any] | None,
        biases_initializer: Any,
        biases_regularizer: Any,
    ) -> Tensor:
        """Normalize the outputs, or else add biases if those have an initializer."""
        if normalizer_fn is not None:
            _check_callable(normalizer_fn, "normalizer_fn", "slim.batch_norm")
            return normalizer_fn(outputs, **(normalizer_params or {}))
        if biases_initializer is None:
            return outputs
        shape = [channels(outputs, data_format)]
        biases = self("biases", shape, biases_initializer, biases_regularizer)
        return nn.bias_add(outputs, biases, data_format)
