"""Layers that work along the last axis, and dropout."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.layers.arguments import (
    Activation,
    Normalizer,
    Scope,
    channels,
    check_format,
    count,
    floats,
    ranked,
    switch,
)
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import XAVIER, ZEROS, Weights, activate, layer_scope
from slimlite.ops import array, convert_to_tensor, nn, smart_cond
from slimlite.ops.matrices.products import matmul, tensordot
from slimlite.scoping import REQUIRED, add_arg_scope
from slimlite.variables import Reuse, variable_scope

__all__ = [
    "bias_add",
    "dropout",
    "elu",
    "fully_connected",
    "linear",
    "one_hot_encoding",
    "relu",
    "relu6",
    "softmax",
]


@add_arg_scope
def fully_connected(
    inputs: TensorLike,
    num_outputs: SupportsIndex = REQUIRED,
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Multiply the last axis by a matrix, add biases or normalize, and activate.

    Args:
        inputs: `[batch, ..., depth]`. It is not flattened: use `flatten` first for that.
        num_outputs: The new size of the last axis. The weights are `[depth, num_outputs]`.

    The other arguments are those of `conv2d`.

    Returns:
        `[batch, ..., num_outputs]`.

    Raises:
        ValueError: If the input's rank is below 2, or its last size is not known.
    """
    with layer_scope(scope, "fully_connected", inputs, reuse) as sc:
        inputs = floats(ranked(inputs, 2))
        shape = channels(inputs), count(num_outputs, "num_outputs")

        make = Weights(inputs.dtype, trainable, variables_collections)
        weights = make("weights", shape, weights_initializer, weights_regularizer)
        outputs = (
            matmul(inputs, weights) if len(inputs.shape) == 2 else tensordot(inputs, weights, 1)
        )
        outputs = make.shift(
            outputs,
            "NHWC",
            normalizer_fn,
            normalizer_params,
            biases_initializer,
            biases_regularizer,
        )
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


def _dense_with(name: str, activation_fn: Activation) -> Callable[..., Tensor]:
    layer = functools.partial(fully_connected, activation_fn=activation_fn)
    layer.__doc__ = (
        f"The layer `fully_connected` with {name}, whatever `activation_fn` a scope gives it.\n\n"
        "The activations themselves are in `slim.nn`."
    )
    return layer


relu = _dense_with("a ReLU", nn.relu)
relu6 = _dense_with("a ReLU that stops at 6", nn.relu6)
elu = _dense_with("an ELU", nn.elu)
linear = _dense_with("no activation", None)


@add_arg_scope
def bias_add(
    inputs: TensorLike,
    activation_fn: Activation = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Scope = None,
) -> Tensor:
    """Add the variable `biases` to each channel, and activate.

    Args:
        inputs: `[batch, ..., channels]` in NHWC.
        initializer: For the biases.
        regularizer: Gives their penalty.

    The other arguments are those of `conv2d`.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If `data_format` is not valid, or the number of channels is not known.
    """
    data_format = check_format(data_format)
    with variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as sc:
        inputs = ranked(inputs, 2)
        make = Weights(inputs.dtype, trainable, variables_collections)
        biases = make("biases", [channels(inputs, data_format)], initializer, regularizer)
        outputs = activate(nn.bias_add(inputs, biases, data_format), activation_fn)
        return collect_named_outputs(outputs_collections, sc.name, outputs)


@add_arg_scope
def dropout(
    inputs: TensorLike,
    keep_prob: TensorLike = 0.5,
    noise_shape: TensorLike = None,
    is_training: TensorLike = True,
    outputs_collections: Collections = None,
    scope: Scope = None,
    seed: int | None = None,
) -> Tensor:
    """While training, zero random elements and scale the others by `1 / keep_prob`.

    Args:
        inputs: Any float tensor.
        keep_prob: The chance that an element is kept.
        noise_shape: The shape of the random mask. Along a size of 1, elements share their fate.
        is_training: A bool, or a tensor that gives one. If false, the input is passed on.
        outputs_collections: The collections to add the output to.
        scope: The layer's name.
        seed: Makes the masks repeatable.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If `keep_prob` is not in (0, 1].
    """
    with variable_scope(scope, "Dropout", [inputs]) as sc:
        inputs = convert_to_tensor(inputs)
        outputs = smart_cond(
            switch(is_training),
            lambda: nn.dropout(inputs, keep_prob, noise_shape, seed, name="dropout_1"),
            lambda: array.identity(inputs),
        )
        return collect_named_outputs(outputs_collections, sc.name, outputs)


@add_arg_scope
def softmax(logits: TensorLike, scope: str | None = None) -> Tensor:
    """Turn the last axis into probabilities.

    Args:
        logits: `[..., classes]`.
        scope: The layer's name.

    Returns:
        A tensor of the same shape, which sums to 1 along its last axis.

    Raises:
        ValueError: If the number of classes is not known.
    """
    with name_scope(scope, "softmax", [logits]) as sc:
        logits = floats(logits)
        # Programs look these ops up by name: `softmax/Softmax` and `softmax/Reshape_1`.
        rows = nn.softmax(array.reshape(logits, [-1, channels(logits)]))
        return collect_named_outputs(None, sc, array.reshape(rows, array.shape(logits)))


@add_arg_scope
def one_hot_encoding(
    labels: TensorLike,
    num_classes: TensorLike = REQUIRED,
    on_value: TensorLike = 1.0,
    off_value: TensorLike = 0.0,
    outputs_collections: Collections = None,
    scope: str | None = None,
) -> Tensor:
    """Turn class numbers into rows with one entry on.

    Args:
        labels: Integers, such as `[batch]`.
        num_classes: The length of each row.
        on_value: The entry at the label.
        off_value: The other entries.
        outputs_collections: The collections to add the output to.
        scope: The layer's name.

    Returns:
        `[batch, num_classes]`.

    Raises:
        TypeError: If the labels are not integers.
    """
    with name_scope(scope, "OneHotEncoding", [labels, num_classes]) as sc:
        outputs = array.one_hot(convert_to_tensor(labels), num_classes, on_value, off_value)
        return collect_named_outputs(outputs_collections, sc, outputs)
