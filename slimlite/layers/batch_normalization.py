"""The batch normalization layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from slimlite.errors import UnimplementedError
from slimlite.graph import GraphKeys, Tensor, TensorLike, add_to_collections, dtypes
from slimlite.graph.sizes import show
from slimlite.layers.arguments import Activation, Scope, channels, check_format, floats, layer_error
from slimlite.layers.utils import Collections, collect_named_outputs
from slimlite.layers.weights import ZEROS, Weights, activate, layer_scope
from slimlite.ops import array, assign_sub, constant_value, smart_cond, with_dependencies
from slimlite.ops.normalization import SMALLEST_FUSED_EPSILON, FusedBatchNormV3
from slimlite.scoping import add_arg_scope
from slimlite.variables import Reuse
from slimlite.variables.initializers import Ones

__all__ = ["batch_norm"]

_INITIALIZERS = {"beta": ZEROS, "gamma": Ones(), "moving_mean": ZEROS, "moving_variance": Ones()}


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
        fused: False follows TensorFlow's unfused layer, whose moving variance lacks Bessel's
            correction. The speed is the same.

    The other arguments are those of `conv2d`.

    Returns:
        A tensor of the input's shape.

    Raises:
        ValueError: If the input's rank or number of channels is not known, or the rank is below 2.
    """
    data_format = check_format(data_format)
    if batch_weights is not None or zero_debias_moving_mean or renorm or adjustment:
        raise UnimplementedError("batch_weights, zero_debias_moving_mean, renorm and adjustment")
    with layer_scope(scope, "BatchNorm", inputs, reuse) as sc:
        inputs = floats(inputs)
        if inputs.sizes is None or len(inputs.sizes) < 2:
            raise layer_error(
                f"the input needs a known rank of 2 or more, not {show(inputs.sizes)}."
            )
        rank, depth = len(inputs.sizes), channels(inputs, data_format)
        fused = fused is not False and rank in (2, 4)

        # TF-Slim has several implementations, which make beta and gamma in different orders.
        gamma_first = updates_collections == GraphKeys.UPDATE_OPS and not (fused and rank == 2)
        wanted = (
            {"gamma": scale, "beta": center} if gamma_first else {"beta": center, "gamma": scale}
        )
        dtype = dtypes.float32 if inputs.dtype is dtypes.float16 else inputs.dtype
        make = Weights(dtype, trainable, variables_collections)
        gamma, beta, *moving = _variables(
            make, depth, wanted, param_initializers, param_regularizers
        )

        epsilon = max(epsilon, SMALLEST_FUSED_EPSILON) if fused else epsilon
        x = _as_images(inputs, data_format) if fused and rank == 2 else inputs

        def normalized(training: bool) -> list[Tensor]:
            op = FusedBatchNormV3(float(epsilon), data_format, training)
            name = None if fused else "batchnorm_1/add_1"
            y, mean, unbiased, biased = op.build(
                x, gamma, beta, *moving * (not training), name=name
            ).outputs
            return [y, mean, unbiased if fused else biased]

        outputs, *statistics = smart_cond(
            is_training, lambda: normalized(True), lambda: normalized(False)
        )
        training = constant_value(is_training)
        if training is None or training:
            # Outside training the statistics are the averages themselves, so nothing moves.
            updates = [_moved(*pair, decay) for pair in zip(moving, statistics)]
            if updates_collections is None:
                outputs = with_dependencies(updates, outputs, name="Identity")
            else:
                for update in updates:
                    add_to_collections(updates_collections, update)
        if x is not inputs:
            outputs = array.reshape(outputs, [-1, depth])
            outputs.set_shape(inputs.shape)
        return collect_named_outputs(outputs_collections, sc.name, activate(outputs, activation_fn))


def _variables(
    make: Weights,
    depth: int,
    wanted: Mapping[str, bool],
    initializers: Mapping[str, Any] | None,
    regularizers: Mapping[str, Any] | None,
) -> list[Any]:
    """Gamma, beta and the moving mean and variance. Constants stand in for those not `wanted`."""
    initializers, regularizers = {**_INITIALIZERS, **(initializers or {})}, regularizers or {}
    unknown = (initializers.keys() - _INITIALIZERS.keys()) | (regularizers.keys() - wanted.keys())
    if unknown:
        raise layer_error(
            f"{sorted(unknown)} cannot be set in param_initializers or param_regularizers."
        )
    found = {
        name: make(name, [depth], initializers[name], regularizers.get(name))
        if present
        else _INITIALIZERS[name]([depth], make.dtype)
        for name, present in wanted.items()
    }
    fixed = make._replace(trainable=False)
    moving = [
        fixed(name, [depth], initializers[name]) for name in ("moving_mean", "moving_variance")
    ]
    return [found["gamma"], found["beta"], *moving]


def _as_images(rows: Tensor, data_format: str) -> Tensor:
    depth = channels(rows)
    return array.reshape(rows, [-1, depth, 1, 1] if data_format == "NCHW" else [-1, 1, 1, depth])


def _moved(average: Any, value: Tensor, decay: TensorLike) -> Tensor:
    return assign_sub(average, (average - value) * (1 - decay), name="AssignMovingAvg")
