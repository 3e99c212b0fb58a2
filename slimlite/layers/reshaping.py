"""Layers that rearrange their input, or reduce it to a few numbers for each channel."""

from __future__ import annotations

from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.graph.sizes import count as count_elements
from slimlite.layers.arguments import (
    Scope,
    axis_of,
    channels,
    channels_first,
    check_format,
    count,
    floats,
    images,
    known_size,
    layer_error,
    ranked,
)
from slimlite.layers.layouts import from_channels_last, to_channels_last
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import Weights
from slimlite.ops import array, constant_value, convert_to_tensor, math, nn
from slimlite.ops.core.sources import size_along
from slimlite.scoping import REQUIRED, add_arg_scope
from slimlite.variables import variable_scope
from slimlite.variables.initializers import Constant

__all__ = [
    "_inner_flatten",
    "flatten",
    "images_to_sequence",
    "maxout",
    "sequence_to_images",
    "spatial_softmax",
]


@add_arg_scope
def flatten(
    inputs: TensorLike, outputs_collections: Collections = None, scope: str | None = None
) -> Tensor:
    """Join all axes but the first into one.

    Args:
        inputs: `[batch, ...]`.
        outputs_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        `[batch, elements]`.

    Raises:
        ValueError: If the input is a scalar.
    """
    with name_scope(scope, "Flatten", [inputs]) as sc:
        inputs = convert_to_tensor(inputs)
        if inputs.sizes == ():
            raise layer_error("the input is a scalar, so it has no batch axis to keep.")
        width = count_elements(inputs.sizes and inputs.sizes[1:])
        with name_scope("flatten"):
            rest = math.reduce_prod(array.shape(inputs)[1:]) if width is None else width
            outputs = array.reshape(inputs, [size_along(inputs, 0), rest])
        return collect_named_outputs(outputs_collections, sc, outputs)


@add_arg_scope
def _inner_flatten(
    inputs: TensorLike,
    new_rank: TensorLike = REQUIRED,
    output_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Join the last axes into one, so that `new_rank` axes remain. TF-Slim keeps this private.

    Args:
        inputs: Any tensor.
        new_rank: The output's rank. It may be computed at run time.
        output_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        The same elements, in a tensor of rank `new_rank`.

    Raises:
        ValueError: If the input's rank is known to be less than `new_rank`.
    """
    with name_scope(scope, "InnerFlatten", [inputs, new_rank]) as sc:
        inputs, known = convert_to_tensor(inputs), constant_value(new_rank)
        shape, static = array.shape(inputs), None
        if known is not None and inputs.sizes is not None:
            kept = count(known, "new_rank") - 1
            if kept >= len(inputs.sizes):
                raise layer_error(
                    f"inputs has rank less than new_rank: {inputs.shape} and {known}."
                )
            static = (*inputs.sizes[:kept], count_elements(inputs.sizes[kept:]))
        # Indexing makes a rank that proves too small at run time an error.
        joined = shape[new_rank - 1] * math.reduce_prod(shape[new_rank:])
        outputs = array.reshape(inputs, array.concat([shape[: new_rank - 1], [joined]], 0))
        outputs.set_shape(static)
        return collect_named_outputs(output_collections, sc, outputs)


@add_arg_scope
def images_to_sequence(
    inputs: TensorLike,
    data_format: str = "NHWC",
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Read each row of each image as a sequence, from left to right.

    Args:
        inputs: Images, `[batch, height, width, channels]` in NHWC.
        data_format: "NHWC" or "NCHW".
        outputs_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        `[width, batch * height, channels]`.

    Raises:
        ValueError: If `data_format` is not valid, or the input's rank is not 4.
    """
    data_format = check_format(data_format)
    with name_scope(scope, "ImagesToSequence", [inputs]) as sc:
        inputs = to_channels_last(images(inputs, data_format), data_format)
        batch, height, width, depth = (size_along(inputs, axis) for axis in range(4))
        columns = array.transpose(inputs, [2, 0, 1, 3])
        outputs = array.reshape(columns, [width, batch * height, depth])
        return collect_named_outputs(outputs_collections, sc, outputs)


@add_arg_scope
def sequence_to_images(
    inputs: TensorLike,
    height: int = REQUIRED,
    output_data_format: str = "channels_last",
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Undo `images_to_sequence`.

    Args:
        inputs: `[width, batch * height, channels]`.
        height: The height of the images.
        output_data_format: "channels_last" or "channels_first".
        outputs_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        `[batch, height, width, channels]`, or else `[batch, channels, height, width]`.

    Raises:
        ValueError: If an argument is not valid, or `height` does not divide the number of rows.
    """
    with name_scope(scope, "SequenceToImages", [inputs]) as sc:
        inputs, height = images(inputs, "WNC"), count(height, "height")
        order = [1, 3, 2, 0] if channels_first(output_data_format) else [1, 2, 0, 3]
        width, rows, depth = (size_along(inputs, axis) for axis in range(3))
        if isinstance(rows, int) and rows % height:
            raise layer_error(f"{rows} rows cannot be split into images of height {height}.")
        outputs = array.transpose(
            array.reshape(inputs, [width, rows // height, height, depth]), order
        )
        return collect_named_outputs(outputs_collections, sc, outputs)


@add_arg_scope
def maxout(inputs: TensorLike, num_units: int, axis: int = -1, scope: Scope = None) -> Tensor:
    """Keep the largest of each run of consecutive features, so that `num_units` remain.

    >>> maxout([[1.0, 4.0, 3.0, 2.0]], 2).numpy()
    array([[4., 3.]], dtype=float32)

    Args:
        inputs: Any tensor of known rank.
        num_units: The new size of `axis`.
        axis: The axis that shrinks. As in TF-Slim, the runs are of elements that are consecutive
            in memory, whichever axis this is.
        scope: The layer's name.

    Returns:
        A tensor with `num_units` entries along `axis`.

    Raises:
        ValueError: If the size of `axis` is not a known multiple of `num_units`.
    """
    with variable_scope(scope, "MaxOut", [inputs]) as sc:
        inputs, num_units = ranked(inputs, 1), count(num_units, "num_units")
        axis = axis_of(inputs, axis, "axis")
        features = known_size(inputs, axis, "number of features")
        if features % num_units:
            raise layer_error(
                f"the number of features, {features}, is not a multiple of num_units, {num_units}."
            )
        shape = [
            num_units if a == axis else size_along(inputs, a) for a in range(len(inputs.shape))
        ]
        outputs = math.reduce_max(array.reshape(inputs, [*shape, features // num_units]), -1)
        return collect_named_outputs(None, sc.name, outputs)


@add_arg_scope
def spatial_softmax(
    features: TensorLike,
    temperature: float | None = None,
    name: Scope = None,
    variables_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
) -> Tensor:
    """Find where each channel is active: its expected position under a softmax over the image.

    Args:
        features: Images, `[batch, height, width, channels]` in NHWC.
        temperature: The first value of the variable that divides the features, 1 by default.
        name: The layer's name.
        variables_collections: More collections for that variable.
        trainable: Whether optimizers should change it.
        data_format: "NHWC" or "NCHW".

    Returns:
        `[batch, 2 * channels]`: a row and a column for each channel in turn, from -1 to 1.

    Raises:
        ValueError: If `data_format` is not valid, or the number of channels is not known.
    """
    data_format = check_format(data_format)
    with (
        variable_scope(name, "spatial_softmax", [features]) as sc,
        name_scope("spatial_softmax_op"),
    ):
        features = floats(images(features, data_format))
        depth = channels(features, data_format)
        planes = features if data_format == "NCHW" else from_channels_last(features, "NCHW")
        batch, _, height, width = (size_along(planes, axis) for axis in range(4))

        make = Weights(features.dtype, trainable, variables_collections)
        divisor = make("temperature", [], Constant(1.0 if temperature is None else temperature))
        attention = nn.softmax(array.reshape(planes / divisor, [-1, height * width]))
        attention = array.reshape(attention, [-1, height, width])
        points = [_centre(math.reduce_sum(attention, axis)) for axis in (2, 1)]
        outputs = array.reshape(array.stack(points, 1), [batch, 2 * depth], name="Reshape_3")
        return collect_named_outputs(None, sc.name, outputs)


def _centre(weights: Tensor) -> Tensor:
    """The weighted mean position in each row, where the ends are -1 and 1."""
    size = size_along(weights, 1)
    steps = array.cast(math.maximum(size - 1, 1), weights.dtype)
    positions = array.cast(array.range(size), weights.dtype) * 2 / steps - 1
    return math.reduce_sum(weights * positions, 1)
