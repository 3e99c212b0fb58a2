"""Normalizations that treat each example on its own, and so keep no statistics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from slimlite.graph import Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import defined, show
from slimlite.layers.arguments import (
    Activation,
    Scope,
    axis_of,
    channels,
    check_format,
    count,
    floats,
    known_size,
    layer_error,
    ranked,
)
from slimlite.layers.layouts import along_channels, channel_axis
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import Weights, activate
from slimlite.ops import array, math, nn
from slimlite.ops.core.sources import size_along
from slimlite.scoping import add_arg_scope
from slimlite.variables import Reuse, variable_scope

__all__ = ["group_norm", "instance_norm", "layer_norm", "poincare_normalize", "unit_norm"]


@add_arg_scope
def layer_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    activation_fn: Activation = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Scope = None,
) -> Tensor:
    """Give each example a mean of 0 and a variance of 1, then scale and shift it.

    Args:
        inputs: `[batch, ...]`.
        center: Whether to add the variable `beta`.
        scale: Whether to multiply by the variable `gamma`.
        begin_norm_axis: The first of the axes over which the statistics are taken.
        begin_params_axis: The first of the axes that `beta` and `gamma` have.

    The other arguments are those of `conv2d`.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If an axis is out of bounds, or the variables' shape is not known.
    """
    with variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as sc:
        inputs = floats(ranked(inputs))
        axes = range(axis_of(inputs, begin_norm_axis, "begin_norm_axis"), len(inputs.shape))
        first = axis_of(inputs, begin_params_axis, "begin_params_axis")
        shape = defined(inputs.shape[first:].sizes)
        if shape is None:
            raise layer_error(
                f"beta and gamma take their shape from axis {first} on, but there the input's "
                f"shape {show(inputs.sizes)} is not fully defined."
            )

        make = Weights(inputs.dtype, trainable, variables_collections)
        beta, gamma = make.beta_and_gamma(shape, center, scale)
        mean, variance = nn.moments(inputs, list(axes), keepdims=True)
        epsilon = 1e-3 if inputs.dtype is dtypes.float16 else 1e-12
        outputs = nn.batch_normalization(inputs, mean, variance, beta, gamma, epsilon)
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


@add_arg_scope
def instance_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Activation = None,
    param_initializers: Mapping[str, Any] | None = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Scope = None,
) -> Tensor:
    """Normalize each channel of each example over its positions, then scale and shift it.

    Args:
        inputs: `[batch, ..., channels]` in NHWC.
        center: Whether to add the variable `beta`.
        scale: Whether to multiply by the variable `gamma`.
        epsilon: Added to the variance, to avoid dividing by zero.
        param_initializers: By name: "beta" and "gamma".

    The other arguments are those of `conv2d`.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If an argument is not valid, or the input's rank or number of channels is not
            known.
    """
    data_format = check_format(data_format)
    with variable_scope(scope, "InstanceNorm", [inputs], reuse=reuse) as sc:
        inputs = floats(ranked(inputs, 2))
        shape = [channels(inputs, data_format)]
        axes = [a for a in range(1, len(inputs.shape)) if a != channel_axis(inputs, data_format)]

        make = Weights(inputs.dtype, trainable, variables_collections)
        vectors = make.beta_and_gamma(shape, center, scale, param_initializers)
        beta, gamma = (along_channels(vector, inputs, data_format) for vector in vectors)
        mean, variance = nn.moments(inputs, axes, keepdims=True)
        outputs = nn.batch_normalization(
            inputs, mean, variance, beta, gamma, epsilon, "instancenorm"
        )
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


@add_arg_scope
def group_norm(
    inputs: TensorLike,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Activation = None,
    param_initializers: Mapping[str, Any] | None = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalize each group of channels of each example, then scale and shift each channel.

    Args:
        inputs: Any float tensor of known rank. The default axes suit NHWC images.
        groups: The number of groups, each of consecutive channels.
        channels_axis: The axis of the channels. For NCHW it is -3.
        reduction_axes: The other axes to take statistics over. For NCHW they are `(-2, -1)`.
        mean_close_to_zero: A hint with no effect: the variance is exact for any mean.

    The other arguments are those of `instance_norm`.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If an axis is out of bounds or used twice, or the number of channels is not a
            known multiple of `groups`.
    """
    with variable_scope(scope, "GroupNorm", [inputs], reuse=reuse) as sc:
        inputs = floats(ranked(inputs))
        axis = axis_of(inputs, channels_axis, "channels_axis")
        others = [axis_of(inputs, each, "each of reduction_axes") for each in reduction_axes]
        if axis in others:
            raise layer_error(
                f"channels_axis and reduction_axes are mutually exclusive, but both have {axis}."
            )
        depth = known_size(inputs, axis, "channel dimension")
        split, shape = (
            _split(depth, groups),
            [size_along(inputs, a) for a in range(len(inputs.shape))],
        )

        make = Weights(inputs.dtype, trainable, variables_collections)
        beta, gamma = (
            None if vector is None else array.reshape(vector, split + [1] * len(shape[axis + 1 :]))
            for vector in make.beta_and_gamma([depth], center, scale, param_initializers)
        )
        grouped = array.reshape(inputs, [*shape[:axis], *split, *shape[axis + 1 :]], name="grouped")
        axes = [axis + 1, *(each + (each > axis) for each in others)]
        mean, variance = nn.moments(grouped, axes, keepdims=True)
        grouped = nn.batch_normalization(grouped, mean, variance, beta, gamma, epsilon)
        outputs = activate(array.reshape(grouped, shape), activation_fn)
        return collect_named_outputs(outputs_collections, sc.name, outputs)


def _split(depth: int, groups: int) -> list[int]:
    """The number of groups, and the number of channels in each."""
    groups = count(groups, "groups")
    if depth % groups:
        problem = (
            f"Invalid groups {groups} for {depth} channels."
            if groups > depth
            else f"{depth} channels is not commensurate with {groups} groups."
        )
        divisors = [each for each in range(1, depth + 1) if depth % each == 0]
        raise layer_error(f"{problem} Choose groups from {divisors}.")
    return [groups, depth // groups]


@add_arg_scope
def unit_norm(inputs: TensorLike, dim: int, epsilon: float = 1e-7, scope: Scope = None) -> Tensor:
    """Scale the vectors along one axis to a length of 1.

    Args:
        inputs: Any float tensor of known rank.
        dim: The axis.
        epsilon: Added to the squared length, to avoid dividing by zero.
        scope: The layer's name.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If the input's rank is not known, or `dim` is out of bounds.
    """
    with variable_scope(scope, "UnitNorm", [inputs]) as sc:
        inputs = floats(ranked(inputs))
        squares = math.reduce_sum(math.square(inputs), axis_of(inputs, dim, "dim"), True)
        outputs = math.div(inputs, math.sqrt(squares + epsilon))
        return collect_named_outputs(None, sc.name, outputs)


@add_arg_scope
def poincare_normalize(
    x: TensorLike, axis: TensorLike = 1, epsilon: float = 1e-5, name: str | None = None
) -> Tensor:
    """Project vectors into the Poincaré ball: shorten those longer than `1 - epsilon` to that.

    Args:
        x: Any float tensor.
        axis: The axis, or the axes, along which the vectors lie.
        epsilon: The gap to leave to the ball's edge.
        name: The layer's name.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If `axis` is out of bounds.
    """
    with name_scope(name, "poincare_normalize", [x]) as sc:
        x = floats(x)
        radius, squares = 1 - epsilon, math.reduce_sum(math.square(x), axis, True)
        factor = radius * math.rsqrt(math.maximum(squares, radius**2))
        return collect_named_outputs(None, sc, math.multiply(x, factor, name=sc))
