"""MobileNet v2: residual units that widen, filter each channel, and narrow again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import (
    batch_norm,
    conv2d,
    dropout,
    fully_connected,
    separable_conv2d,
    softmax,
    utils,
)
from slimlite.nets.parts import (
    LINEAR,
    EndPoints,
    Output,
    check_endpoint,
    image_size,
    pad_for_kernel,
    strides_and_rates,
    training_mode,
    variant,
)
from slimlite.ops import array, math, nn
from slimlite.scoping import ArgScope, add_arg_scope, arg_scope
from slimlite.variables import Reuse, variable_scope
from slimlite.variables.initializers import TruncatedNormal, Zeros, xavier_initializer
from slimlite.variables.regularizers import l2_regularizer

__all__ = [
    "mobilenet",
    "mobilenet_base",
    "mobilenet_v2_035",
    "mobilenet_v2_050",
    "mobilenet_v2_140",
    "training_scope",
]

# For each stage: its channels, its number of units, and the stride of the first.
_STAGES = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
_UNITS = [
    (depth, stride if n == 0 else 1) for depth, units, stride in _STAGES for n in range(units)
]


def training_scope(
    is_training: TensorLike = True,
    weight_decay: float = 0.00004,
    stddev: float = 0.09,
    dropout_keep_prob: TensorLike = 0.8,
    bn_decay: float = 0.997,
) -> ArgScope:
    """The defaults that MobileNet v2 was trained with. Inference needs no scope.

    A negative `stddev` chooses Xavier's initializer.
    """
    initializer = xavier_initializer() if stddev < 0 else TruncatedNormal(stddev=stddev)
    with (
        arg_scope(
            [conv2d, fully_connected, separable_conv2d],
            weights_initializer=initializer,
            normalizer_fn=batch_norm,
        ),
        arg_scope([mobilenet, batch_norm, dropout], **training_mode(is_training)),
        arg_scope([batch_norm], decay=bn_decay),
        arg_scope([dropout], keep_prob=dropout_keep_prob),
        arg_scope([conv2d], weights_regularizer=l2_regularizer(weight_decay)),
        arg_scope([separable_conv2d], weights_regularizer=None) as scope,
    ):
        return scope


def _rounded(depth: float, multiple: int, least: int) -> int:
    """The nearest multiple, but at least `least`, and never more than a tenth below `depth`."""
    nearest = max(least, int(depth + multiple / 2) // multiple * multiple)
    return nearest + multiple if nearest < 0.9 * depth else nearest


def _unit(
    inputs: Tensor, expansion: int, depth: int, stride: int, rate: int, explicit_padding: bool
) -> EndPoints:
    """One unit's tensors by name, the last of which is its output."""
    with variable_scope(None, "expanded_conv"):
        net = inputs = array.identity(inputs, "input")
        channels, points = utils.last_dimension(inputs.shape), {}
        if expansion > 1:
            net = conv2d(net, _rounded(channels * expansion, 8, 8), 1, stride=1, scope="expand")
            net = points["expansion_output"] = array.identity(net, "expansion_output")
        net = pad_for_kernel(net, 3, rate) if explicit_padding else net
        net = separable_conv2d(net, None, 3, 1, stride, rate=rate, scope="depthwise")
        net = points["depthwise_output"] = array.identity(net, "depthwise_output")
        net = conv2d(net, depth, 1, stride=1, activation_fn=array.identity, scope="project")
        net = net + inputs if stride == 1 and depth == channels else net
        return points | {"output": array.identity(net, "output")}


def _features(
    net: Tensor, depths: list[int], last: str, output_stride: int | None, explicit_padding: bool
) -> Output:
    """The layers up to the one named `last`, with these numbers of channels."""
    plan = strides_and_rates([2, *(stride for _, stride in _UNITS), 1], output_stride)
    names = [f"layer_{number + 1}" for number in range(len(plan))]
    check_endpoint(last, names)
    outputs: EndPoints = {}
    inner: EndPoints = {}
    for name, depth, (stride, rate) in zip(names[: names.index(last) + 1], depths, plan):
        if name == names[0]:
            net = conv2d(pad_for_kernel(net, 3) if explicit_padding else net, depth, 3, stride)
        elif name == names[-1]:
            net = conv2d(net, depth, 1, stride)
        else:
            points = _unit(net, 1 if name == names[1] else 6, depth, stride, rate, explicit_padding)
            inner |= {f"{name}/{key}": tensor for key, tensor in points.items()}
            net = points["output"]
        outputs[name] = net
    return net, outputs | inner


@image_size(224)
@add_arg_scope
def mobilenet(
    input_tensor: TensorLike,
    num_classes: int | None = 1001,
    depth_multiplier: float = 1.0,
    scope: str | None = "MobilenetV2",
    *,
    finegrain_classification_mode: bool = False,
    min_depth: int | None = None,
    divisible_by: int | None = None,
    activation_fn: Callable[[Tensor], Tensor] | None = None,
    prediction_fn: Callable[..., Tensor] | None = softmax,
    reuse: Reuse = None,
    base_only: bool = False,
    final_endpoint: str | None = None,
    output_stride: int | None = None,
    use_explicit_padding: bool = False,
    is_training: TensorLike = False,
) -> Output:
    """MobileNet v2. It is built for inference, unless it is within `training_scope`.

    Args:
        input_tensor: Images, `[batch, height, width, channels]`.
        num_classes: The number of logits. With None or 0, the pooled features are returned.
        depth_multiplier: Scales every layer's number of channels.
        scope: The network's name.
        finegrain_classification_mode: Whether the last layer keeps 1280 channels in a thin net.
        min_depth: The fewest channels that thinning leaves a layer, 8 by default.
        divisible_by: Numbers of channels are rounded to a multiple of this, 8 by default.
        activation_fn: Replaces `relu6`.
        prediction_fn: Makes the end point "Predictions" from the logits.
        reuse: Whether to use the variables that `scope` already has.
        base_only: Whether to stop before pooling.
        final_endpoint: The last layer before pooling, from "layer_1" to "layer_19".
        output_stride: The wanted ratio of input to output size, reached by dilating.
        use_explicit_padding: Whether to pad alike at every input size, unlike "SAME".
        is_training: Passed to every batch norm and to dropout. None leaves that to the scope.

    Returns:
        The logits, and the end points by name.

    Raises:
        ValueError: If the net has no such end point or stride, or a multiplier is not positive.
    """
    if depth_multiplier <= 0:
        raise ValueError(f"depth_multiplier is not greater than zero: it is {depth_multiplier}.")
    wanted = [depth_multiplier * depth for depth in (32, *(depth for depth, _ in _UNITS), 1280)]
    if finegrain_classification_mode:
        wanted[-1] = max(wanted[-1], 1280)
    depths = [_rounded(depth, divisible_by or 8, min_depth or 8) for depth in wanted]
    with (
        variable_scope(scope, "Mobilenet", [input_tensor], reuse=reuse),
        arg_scope([batch_norm, dropout], **training_mode(is_training)),
    ):
        net = array.identity(input_tensor, "input")
        with (
            arg_scope([batch_norm], center=True, scale=True),
            arg_scope(
                [conv2d, separable_conv2d],
                padding="VALID" if use_explicit_padding else "SAME",
                normalizer_fn=batch_norm,
                activation_fn=activation_fn or nn.relu6,
            ),
        ):
            last = final_endpoint or "layer_19"
            net, end_points = _features(net, depths, last, output_stride, use_explicit_padding)
        if base_only:
            return net, end_points

        net = array.identity(net, "embedding")
        with variable_scope("Logits"):
            net = math.reduce_mean(net, [1, 2], keepdims=True, name="AvgPool")
            end_points["global_pool"] = net
            if not num_classes:
                return net, end_points
            net = dropout(net, scope="Dropout")
            net = conv2d(
                net, num_classes, 1, biases_initializer=Zeros(), scope="Conv2d_1c_1x1", **LINEAR
            )
            net = end_points["Logits"] = array.identity(array.squeeze(net, [1, 2]), "output")
        if prediction_fn:
            end_points["Predictions"] = prediction_fn(net, "Predictions")
        return net, end_points


@image_size(224)
@add_arg_scope
def mobilenet_base(
    input_tensor: TensorLike, depth_multiplier: float = 1.0, **kwargs: Any
) -> Output:
    """The features before pooling, and the end points. The keywords are those of `mobilenet`."""
    return mobilenet(input_tensor, depth_multiplier=depth_multiplier, base_only=True, **kwargs)


_THIN = {"finegrain_classification_mode": True}
mobilenet_v2_140 = variant(mobilenet, "mobilenet_v2_140", depth_multiplier=1.4)
mobilenet_v2_050 = variant(mobilenet, "mobilenet_v2_050", depth_multiplier=0.5, **_THIN)
mobilenet_v2_035 = variant(mobilenet, "mobilenet_v2_035", depth_multiplier=0.35, **_THIN)
