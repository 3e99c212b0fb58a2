"""What both versions of ResNet are built from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from slimlite.graph import GraphKeys, Tensor, TensorLike
from slimlite.layers import batch_norm, conv2d, max_pool2d, softmax, utils
from slimlite.nets.parts import (
    LINEAR,
    Output,
    image_size,
    pad_for_kernel,
    strides_and_rates,
    training_mode,
)
from slimlite.ops import convert_to_tensor, math, nn
from slimlite.scoping import REQUIRED, ArgScope, add_arg_scope, arg_scope
from slimlite.variables import Reuse, variable_scope
from slimlite.variables.initializers import variance_scaling_initializer
from slimlite.variables.regularizers import l2_regularizer

__all__ = [
    "Block",
    "bottleneck_block",
    "conv2d_same",
    "network",
    "of_depth",
    "resnet_arg_scope",
    "stack_blocks_dense",
    "subsample",
]

_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}


class Block(NamedTuple):
    """A named run of units: `unit_fn` is called with each dict of keywords in `args`."""

    scope: str
    unit_fn: Callable[..., Tensor]
    args: Sequence[dict[str, Any]]


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> ArgScope:
    """The defaults that ResNets were trained with: batch norm after each convolution."""
    normalization = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": GraphKeys.UPDATE_OPS,
    }
    with (
        arg_scope(
            [conv2d],
            weights_regularizer=l2_regularizer(weight_decay),
            weights_initializer=variance_scaling_initializer(),
            activation_fn=nn.relu,
            normalizer_fn=batch_norm,
            normalizer_params=normalization,
        ),
        arg_scope([batch_norm], **normalization),
        arg_scope([max_pool2d], padding="SAME") as scope,
    ):
        return scope


def subsample(inputs: TensorLike, factor: int, scope: str | None = None) -> Tensor:
    """Keep every `factor`-th row and column."""
    return convert_to_tensor(inputs) if factor == 1 else max_pool2d(inputs, 1, factor, scope=scope)


def conv2d_same(
    inputs: TensorLike,
    num_outputs: int,
    kernel_size: int,
    stride: int,
    rate: int = 1,
    scope: str | None = None,
) -> Tensor:
    """A strided convolution that equals an unstrided SAME one, subsampled, at any input size."""
    if stride > 1:
        inputs = pad_for_kernel(inputs, kernel_size, rate)
    padding = "VALID" if stride > 1 else "SAME"
    return conv2d(inputs, num_outputs, kernel_size, stride, padding, rate=rate, scope=scope)


@add_arg_scope
def stack_blocks_dense(
    net: Tensor,
    blocks: Sequence[Block] = REQUIRED,
    output_stride: float | None = None,
    outputs_collections: utils.Collections = None,
) -> Tensor:
    """Apply blocks in turn. Once the strides reach `output_stride`, units dilate instead.

    Raises:
        ValueError: If the strides never multiply to `output_stride`.
    """
    strides = [unit.get("stride", 1) for block in blocks for unit in block.args]
    plan = iter(strides_and_rates(strides, output_stride))
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as sc:
            for number, (unit, (stride, rate)) in enumerate(zip(block.args, plan), 1):
                with variable_scope(f"unit_{number}", values=[net]):
                    strided = {**unit, "stride": stride} if "stride" in unit else unit
                    net = block.unit_fn(net, rate=rate, **strided)
            net = utils.collect_named_outputs(outputs_collections, sc.name, net)
    return net


def bottleneck_block(
    scope: str, unit_fn: Callable[..., Tensor], base_depth: int, num_units: int, stride: int
) -> Block:
    """A block of bottleneck units, the last of which has the stride."""
    unit = {"depth": base_depth * 4, "depth_bottleneck": base_depth}
    return Block(scope, unit_fn, [{**unit, "stride": s} for s in [1] * (num_units - 1) + [stride]])


def network(
    inputs: TensorLike,
    blocks: Sequence[Block],
    unit_fn: Callable[..., Tensor],
    preactivated: bool,
    num_classes: int | None,
    is_training: TensorLike,
    global_pool: bool,
    output_stride: float | None,
    include_root_block: bool,
    reuse: Reuse,
    scope: str | None,
) -> Output:
    """A ResNet. Version 2 is `preactivated`: its units normalize and activate their own input."""
    with variable_scope(scope, f"resnet_v{1 + preactivated}", [inputs], reuse=reuse) as sc:
        collection = sc.original_name_scope + "_end_points"
        with (
            arg_scope([conv2d, unit_fn, stack_blocks_dense], outputs_collections=collection),
            arg_scope([batch_norm], **training_mode(is_training)),
        ):
            net = convert_to_tensor(inputs)
            if include_root_block:
                if output_stride is not None and output_stride % 4:
                    raise ValueError(
                        f"The output_stride needs to be a multiple of 4, not {output_stride}."
                    )
                output_stride = output_stride and output_stride / 4
                with arg_scope([conv2d], **(LINEAR if preactivated else {})):
                    net = conv2d_same(net, 64, 7, stride=2, scope="conv1")
                net = max_pool2d(net, 3, stride=2, scope="pool1")
            net = stack_blocks_dense(net, blocks, output_stride)
            if preactivated:
                net = batch_norm(net, activation_fn=nn.relu, scope="postnorm")
            if global_pool:
                net = math.reduce_mean(net, [1, 2], keepdims=True, name="pool5")
            if num_classes is not None:
                net = conv2d(net, num_classes, 1, scope="logits", **LINEAR)
        end_points = utils.convert_collection_to_dict(collection)
        if num_classes is not None:
            end_points["predictions"] = softmax(net, scope="predictions")
        return net, end_points


class _Standard(Protocol):
    def __call__(
        self,
        inputs: TensorLike,
        num_classes: int | None = ...,
        is_training: TensorLike = ...,
        global_pool: bool = ...,
        output_stride: int | None = ...,
        reuse: Reuse = ...,
        scope: str | None = ...,
    ) -> Output: ...


def of_depth(resnet: Callable[..., Output], block: Callable[..., Block], layers: int) -> _Standard:
    """The function that builds the standard ResNet with this many layers."""
    name = f"{resnet.__name__}_{layers}"

    @image_size(224)
    def standard(
        inputs: TensorLike,
        num_classes: int | None = None,
        is_training: TensorLike = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        reuse: Reuse = None,
        scope: str | None = name,
    ) -> Output:
        blocks = [
            block(f"block{n + 1}", 64 << n, units, stride=2 if n < 3 else 1)
            for n, units in enumerate(_UNITS[layers])
        ]
        return resnet(
            inputs, blocks, num_classes, is_training, global_pool, output_stride, True, reuse, scope
        )

    standard.__name__ = standard.__qualname__ = name
    standard.__module__ = resnet.__module__
    standard.__doc__ = f"ResNet-{layers}, for 224x224 images. See `{resnet.__name__}`."
    return standard
