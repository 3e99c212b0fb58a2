"""MobileNet v1: depthwise convolutions, each followed by a 1x1 convolution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from slimlite.graph import GraphKeys, Tensor, TensorLike
from slimlite.layers import (
    avg_pool2d,
    batch_norm,
    conv2d,
    dropout,
    separable_conv2d,
    softmax,
    utils,
)
from slimlite.nets.parts import (
    EndPoints,
    Output,
    check_endpoint,
    fitted_kernel,
    image_size,
    logits,
    pad_for_kernel,
    strides_and_rates,
    thinning,
    training_mode,
    variant,
)
from slimlite.ops import convert_to_tensor, math, nn
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import Reuse, VariableScope, variable_scope
from slimlite.variables.initializers import TruncatedNormal
from slimlite.variables.regularizers import l2_regularizer

__all__ = [
    "MOBILENETV1_CONV_DEFS",
    "Conv",
    "DepthSepConv",
    "mobilenet_v1",
    "mobilenet_v1_025",
    "mobilenet_v1_050",
    "mobilenet_v1_075",
    "mobilenet_v1_arg_scope",
    "mobilenet_v1_base",
]


class Conv(NamedTuple):
    """An ordinary convolution."""

    kernel: Any
    stride: int
    depth: int


class DepthSepConv(NamedTuple):
    """A depthwise convolution, then a 1x1 convolution to `depth` channels."""

    kernel: Any
    stride: int
    depth: int


MOBILENETV1_CONV_DEFS: list[Conv | DepthSepConv] = [Conv([3, 3], 2, 32)] + [
    DepthSepConv([3, 3], stride if unit == 0 else 1, depth)
    for depth, units, stride in [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
    for unit in range(units)
]


def mobilenet_v1_arg_scope(
    is_training: TensorLike = True,
    weight_decay: float = 0.00004,
    stddev: float = 0.09,
    regularize_depthwise: bool = False,
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 0.001,
    batch_norm_updates_collections: utils.Collections = GraphKeys.UPDATE_OPS,
    normalizer_fn: Callable[..., Tensor] | None = batch_norm,
) -> ArgScope:
    """The defaults that MobileNet v1 was trained with."""
    penalty = l2_regularizer(weight_decay)
    with (
        arg_scope(
            [conv2d, separable_conv2d],
            weights_initializer=TruncatedNormal(stddev=stddev),
            activation_fn=nn.relu6,
            normalizer_fn=normalizer_fn,
        ),
        arg_scope(
            [batch_norm],
            center=True,
            scale=True,
            decay=batch_norm_decay,
            epsilon=batch_norm_epsilon,
            updates_collections=batch_norm_updates_collections,
            **training_mode(is_training),
        ),
        arg_scope([conv2d], weights_regularizer=penalty),
        arg_scope(
            [separable_conv2d], weights_regularizer=penalty if regularize_depthwise else None
        ) as scope,
    ):
        return scope


@image_size(224)
def mobilenet_v1_base(
    inputs: TensorLike,
    final_endpoint: str = "Conv2d_13_pointwise",
    min_depth: int = 8,
    depth_multiplier: float = 1.0,
    conv_defs: Sequence[Conv | DepthSepConv] | None = None,
    output_stride: int | None = None,
    use_explicit_padding: bool = False,
    scope: str | VariableScope | None = None,
) -> Output:
    """The features at `final_endpoint`, and the end points up to it.

    Args:
        inputs: Images, `[batch, height, width, channels]`.
        final_endpoint: The last layer to build.
        min_depth: The fewest channels that thinning leaves a layer.
        depth_multiplier: Scales every layer's number of channels.
        conv_defs: The layers, if not `MOBILENETV1_CONV_DEFS`.
        output_stride: The wanted ratio of input to output size, reached by dilating.
        use_explicit_padding: Whether to pad alike at every input size, unlike "SAME".
        scope: The network's name.

    Raises:
        ValueError: If the net has no such end point or stride, or a multiplier is not positive.
    """
    depth, units = thinning(depth_multiplier, min_depth), conv_defs or MOBILENETV1_CONV_DEFS
    plan = strides_and_rates([unit.stride for unit in units], output_stride)
    layers: dict[str, tuple[Any, ...]] = {}
    for number, (unit, (stride, rate)) in enumerate(zip(units, plan)):
        name = f"Conv2d_{number}"
        if isinstance(unit, Conv):
            layers[name] = conv2d, depth(unit.depth), unit.kernel, stride, rate
        else:
            layers[f"{name}_depthwise"] = separable_conv2d, None, unit.kernel, stride, rate
            layers[f"{name}_pointwise"] = conv2d, depth(unit.depth), 1, 1, 1
    check_endpoint(final_endpoint, list(layers))

    padding = "VALID" if use_explicit_padding else "SAME"
    end_points: EndPoints = {}
    with variable_scope(scope, "MobilenetV1", [inputs]):
        net = convert_to_tensor(inputs)
        for name, (layer, filters, kernel, stride, rate) in layers.items():
            if use_explicit_padding and kernel != 1:
                net = pad_for_kernel(net, kernel, rate)
            net = layer(net, filters, kernel, stride=stride, padding=padding, rate=rate, scope=name)
            end_points[name] = net
            if name == final_endpoint:
                break
        return net, end_points


@image_size(224)
def mobilenet_v1(
    inputs: TensorLike,
    num_classes: int | None = 1000,
    dropout_keep_prob: TensorLike = 0.999,
    is_training: TensorLike = True,
    min_depth: int = 8,
    depth_multiplier: float = 1.0,
    conv_defs: Sequence[Conv | DepthSepConv] | None = None,
    prediction_fn: Callable[..., Tensor] | None = softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: str | None = "MobilenetV1",
    global_pool: bool = False,
) -> Output:
    """MobileNet v1, for use within `mobilenet_v1_arg_scope`.

    Args:
        num_classes: The number of logits. The published checkpoints have 1001. With None or 0,
            the pooled features are returned.
        global_pool: Whether to average over the whole image, rather than over 7x7 windows.

    The other arguments are those of `mobilenet_v1_base` and `inception_v3`.

    Returns:
        The logits, and the end points by name.
    """
    with (
        variable_scope(scope, "MobilenetV1", [inputs], reuse=reuse) as sc,
        arg_scope([batch_norm, dropout], **training_mode(is_training)),
    ):
        last = f"Conv2d_{len(conv_defs or MOBILENETV1_CONV_DEFS) - 1}"
        last += "" if conv_defs and isinstance(conv_defs[-1], Conv) else "_pointwise"
        net, end_points = mobilenet_v1_base(
            inputs, last, min_depth, depth_multiplier, conv_defs, scope=sc
        )
        with variable_scope("Logits"):
            if global_pool:
                net = math.reduce_mean(net, [1, 2], keepdims=True, name="global_pool")
            else:
                net = avg_pool2d(net, fitted_kernel(net, 7), padding="VALID", scope="AvgPool_1a")
            end_points["global_pool" if global_pool else "AvgPool_1a"] = net
            if not num_classes:
                return net, end_points
            net = dropout(net, dropout_keep_prob, scope="Dropout_1b")
            net = end_points["Logits"] = logits(net, num_classes, spatial_squeeze, "Conv2d_1c_1x1")
        if prediction_fn:
            end_points["Predictions"] = prediction_fn(net, scope="Predictions")
        return net, end_points


mobilenet_v1_075 = variant(mobilenet_v1, "mobilenet_v1_075", depth_multiplier=0.75)
mobilenet_v1_050 = variant(mobilenet_v1, "mobilenet_v1_050", depth_multiplier=0.5)
mobilenet_v1_025 = variant(mobilenet_v1, "mobilenet_v1_025", depth_multiplier=0.25)
