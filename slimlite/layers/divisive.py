"""Generalized divisive normalization, as used in learned image compression."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from slimlite._members import KERAS_MEMBERS, lacks
from slimlite.graph import GraphKeys, Tensor, TensorLike, add_to_collection
from slimlite.layers.arguments import (
    Scope,
    channels,
    channels_first,
    floats,
    layout_for,
    spatial_rank,
)
from slimlite.layers.gradient_rules import lower_bound
from slimlite.layers.utils import collect_named_outputs
from slimlite.ops import array, math, nn
from slimlite.scoping import add_arg_scope
from slimlite.variables import Reuse, Variable, get_variable, variable_scope
from slimlite.variables.initializers import Constant

__all__ = ["GDN", "gdn"]


@add_arg_scope
def gdn(
    inputs: TensorLike,
    inverse: bool = False,
    beta_min: float = 1e-6,
    gamma_init: float = 0.1,
    reparam_offset: float = 2**-18,
    data_format: str = "channels_last",
    activity_regularizer: Callable[[Tensor], Tensor] | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Divide each channel by a learned norm: `x[i] / sqrt(beta[i] + sum(gamma[:, i] * x**2))`.

    Args:
        inputs: A float tensor of rank 3, 4 or 5.
        inverse: Whether to multiply by the norm instead.
        beta_min: The least that `beta` may be.
        gamma_init: `gamma` starts as this times the identity matrix.
        reparam_offset: The variables `reparam_beta` and `reparam_gamma` hold
            `sqrt(value + reparam_offset**2)`, so that small values learn slowly but never stall.
        data_format: "channels_last" or "channels_first".
        activity_regularizer: Gives the output's penalty, which is divided by the batch size.
        trainable: Whether optimizers should change the variables.
        name: The layer's name.
        reuse: Whether to use the variables that `name` already has.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If an argument is not valid, or the input's rank or number of channels is not
            known.
    """
    layout = "NCHW" if channels_first(data_format) else "NHWC"
    with variable_scope(name or ("gdn" if reuse else None), "gdn", [inputs], reuse=reuse) as sc:
        inputs = floats(inputs)
        rank = spatial_rank(inputs)
        depth, pedestal = channels(inputs, layout), reparam_offset**2

        def parameter(name: str, first: Any, least: float) -> Tensor:
            start = Constant(np.sqrt(first + pedestal))
            root = get_variable(name, first.shape, inputs.dtype, start, trainable=trainable)
            return math.square(lower_bound(root, (least + pedestal) ** 0.5)) - pedestal

        beta = parameter("reparam_beta", np.ones(depth), beta_min)
        gamma = parameter("reparam_gamma", gamma_init * np.eye(depth), 0)
        kernel = array.reshape(gamma, [1] * rank + [depth, depth])
        sums = nn.convolution(
            math.square(inputs), kernel, "VALID", data_format=layout_for(layout, rank)
        )
        norm = math.sqrt(nn.bias_add(sums, beta, layout))
        outputs = inputs * norm if inverse else inputs / norm
        if activity_regularizer is not None:
            batch = array.cast(array.shape(outputs)[0], outputs.dtype)
            add_to_collection(
                GraphKeys.REGULARIZATION_LOSSES, activity_regularizer(outputs) / batch
            )
        return collect_named_outputs(None, sc.name, outputs)


@lacks(KERAS_MEMBERS, "Keras is not included.")
@lacks(
    """activity_regularizer add_loss add_update add_variable add_weight build call dtype graph name
    compute_output_shape count_params get_weights losses non_trainable_variables scope_name updates
    non_trainable_weights set_weights trainable trainable_variables trainable_weights weights""",
    "Call the layer, and then read its variables.",
)
class GDN:
    """`gdn` as an object, whose calls all share the variables that the first one made.

    It takes the arguments of `gdn`, less `inputs` and `reuse`.
    """

    def __init__(
        self,
        inverse: bool = False,
        beta_min: float = 1e-6,
        gamma_init: float = 0.1,
        reparam_offset: float = 2**-18,
        data_format: str = "channels_last",
        activity_regularizer: Callable[[Tensor], Tensor] | None = None,
        trainable: bool = True,
        name: str | None = None,
    ) -> None:
        channels_first(data_format)
        self._settings = inverse, beta_min, gamma_init, reparam_offset, data_format
        self._training = activity_regularizer, trainable
        self._name = name
        self._scope: Any = None

    def __call__(self, inputs: TensorLike) -> Tensor:
        """Normalize the input."""
        with variable_scope(
            self._scope, self._name or "gdn", [inputs], auxiliary_name_scope=False
        ) as sc:
            reuse = self._scope is not None or None
            outputs = gdn(inputs, *self._settings, *self._training, name=sc, reuse=reuse)
        self._scope = sc
        return outputs

    apply = __call__

    @property
    def variables(self) -> list[Variable]:
        """The layer's variables, once it has been called."""
        found = self._scope.global_variables() if self._scope else []
        return [each for each in found if each.op.name.rpartition("/")[0] == self._scope.name]
