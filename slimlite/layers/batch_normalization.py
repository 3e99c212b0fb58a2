"""The batch normalization layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from slimlite.graph import GraphKeys, Tensor, TensorLike, dtypes, name_scope
from slimlite.layers.arguments import (
    Activation,
    Scope,
    channels,
    check_format,
    floats,
    fraction,
    ranked,
    switch,
)
from slimlite.layers.statistics import Averages, Normalization, Renorm, overruled
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import ONES, ZEROS, Weights, activate, by_name, layer_scope
from slimlite.ops import array, convert_to_tensor, smart_cond
from slimlite.scoping import add_arg_scope
from slimlite.variables import Reuse, variable_scope

__all__ = ["batch_norm"]

_INITIALIZERS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}


@add_arg_scope
def batch_norm(
    inputs: TensorLike,
    decay: TensorLike = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Activation = None,
    param_initializers: Mapping[str, Any] | None = None,
    param_regularizers: Mapping[str, Any] | None = None,
    updates_collections: Collections = GraphKeys.UPDATE_OPS,
    is_training: TensorLike = True,
    reuse: Reuse = None,
    variables_collections: Any = None,
    outputs_collections: Collections = None,
    trainable: bool = True,
    batch_weights: TensorLike = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Scope = None,
    renorm: bool = False,
    renorm_clipping: Mapping[str, TensorLike] | None = None,
    renorm_decay: float = 0.99,
    adjustment: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None,
) -> Tensor:
    """Normalize each channel: by the batch's statistics in training, else by moving averages.

    The averages move only when the ops in `updates_collections` run, as they do in
    `slim.learning.create_train_op`.

    Args:
        inputs: `[batch, ..., channels]` in NHWC.
        decay: How much of the moving averages each update keeps.
        center: Whether to add the variable `beta`.
        scale: Whether to multiply by the variable `gamma`.
        epsilon: Added to the variance, to avoid dividing by zero.
        param_initializers: By name: "beta", "gamma", "moving_mean" and "moving_variance".
        param_regularizers: By name: "beta" and "gamma".
        updates_collections: Where to put the updates. With None, computing the output runs them.
        is_training: A bool, or a tensor that gives one.
        trainable: Whether optimizers should change `beta` and `gamma`. As in TF-Slim, False also
            freezes the averages in the usual case: see docs/layers.md.
        batch_weights: `[batch]`: how much each example counts toward the batch's statistics.
        fused: False follows TensorFlow's unfused layer, whose moving variance lacks Bessel's
            correction. The speed is the same.
        zero_debias_moving_mean: Whether to correct the moving mean for having started at zero.
        renorm: Whether to train with batch renormalization, which corrects each batch's
            statistics toward moving ones: `normalized * r + d`.
        renorm_clipping: Bounds on that correction, by name: "rmin", "rmax" and "dmax".
        renorm_decay: The `decay` of the statistics that renormalization corrects toward.
        adjustment: From the input's shape, a scale and a bias for the normalized values. It is
            used in training alone.

    The other arguments are those of `conv2d`.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If an argument is not valid, or the input's rank or number of channels is not
            known.
    """
    data_format, inputs = check_format(data_format), convert_to_tensor(inputs)
    plain = batch_weights is None and not renorm and adjustment is None
    fused = (fused is None or bool(fused)) and plain and inputs.shape.rank in (2, 4)
    rows = fused and inputs.shape.rank == 2
    # TF-Slim hands the usual case to `tf.layers`, which differs a little from its own code.
    usual = updates_collections == GraphKeys.UPDATE_OPS and batch_weights is None
    usual = usual and not (rows or zero_debias_moving_mean)

    with (
        layer_scope(scope, "BatchNorm", inputs, reuse)
        if usual or not fused
        else variable_scope(scope, "BatchNorm", [inputs], reuse=reuse)
    ) as sc:
        depth = channels(floats(ranked(inputs, 2)), data_format)
        is_training, decay = overruled(sc.name, switch(is_training), fraction(decay, "decay"))
        first = by_name(param_initializers, _INITIALIZERS, "param_initializers")
        dtype = dtypes.float32 if inputs.dtype is dtypes.float16 else inputs.dtype
        make = Weights(dtype, trainable, variables_collections)
        wanted = {"gamma": scale, "beta": center} if usual else {"beta": center, "gamma": scale}
        gamma, beta = _gamma_and_beta(make, depth, wanted, first, param_regularizers)
        averages = Averages(make, depth, first, decay, zero_debias_moving_mean)
        if renorm:
            averages.renorm = Renorm(make, depth, first, epsilon, renorm_clipping, renorm_decay)

        x = _as_images(inputs, data_format) if rows else inputs
        norm = Normalization(x, gamma, beta, epsilon, data_format, fused)
        outputs, mean, variance = smart_cond(
            is_training,
            lambda: norm.by_batch(batch_weights, averages.renorm, adjustment),
            lambda: norm.by_averages(averages),
        )
        if trainable or not usual:
            outputs = averages.follow(mean, variance, is_training, updates_collections, outputs)
        if rows:
            outputs = array.reshape(outputs, [-1, depth])
            outputs.set_shape(inputs.shape)
        elif not fused:
            with name_scope("batchnorm"):
                outputs = array.identity(outputs, name="add_1")  # TensorFlow's name for it.
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


def _gamma_and_beta(
    make: Weights,
    depth: int,
    wanted: Mapping[str, bool],
    initializers: Mapping[str, Any],
    regularizers: Mapping[str, Any] | None,
) -> tuple[Any, Any]:
    """The variables, made in the order of `wanted`. Constants stand in for those not wanted."""
    penalties = by_name(regularizers, dict.fromkeys(wanted), "param_regularizers")
    made = {
        name: make(name, [depth], initializers[name], penalties[name])
        if present
        else _INITIALIZERS[name]([depth], make.dtype)
        for name, present in wanted.items()
    }
    return made["gamma"], made["beta"]


def _as_images(rows: Tensor, data_format: str) -> Tensor:
    depth = channels(rows)
    return array.reshape(rows, [-1, depth, 1, 1] if data_format == "NCHW" else [-1, 1, 1, depth])
