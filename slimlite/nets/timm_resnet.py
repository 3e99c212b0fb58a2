"""ResNet as PyTorch's libraries build it, which `slim.pretrained` has ImageNet weights for.

Unlike `resnet_v1`, a block has its stride in its first unit, and padding is even on all sides.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import batch_norm, conv2d, fully_connected, max_pool2d, softmax, utils
from slimlite.nets.parts import LINEAR, Output, image_size, pad_for_kernel, training_mode
from slimlite.nets.resnet_utils import conv2d_same, resnet_arg_scope
from slimlite.ops import convert_to_tensor, math, nn
from slimlite.scoping import ArgScope, add_arg_scope, arg_scope
from slimlite.variables import Reuse, variable_scope

__all__ = ["basic_unit", "bottleneck_unit", "resnet18", "resnet50", "timm_resnet_arg_scope"]


def timm_resnet_arg_scope(weight_decay: float = 0.0001, batch_norm_decay: float = 0.9) -> ArgScope:
    """Batch norm after each convolution, with PyTorch's constants."""
    return resnet_arg_scope(weight_decay, batch_norm_decay)


def _shortcut(inputs: Tensor, depth: int, stride: int) -> Tensor:
    if stride == 1 and depth == utils.last_dimension(inputs.shape, min_rank=4):
        return inputs
    return conv2d(inputs, depth, 1, stride, activation_fn=None, scope="shortcut")


@add_arg_scope
def basic_unit(
    inputs: TensorLike,
    width: int,
    stride: int = 1,
    outputs_collections: utils.Collections = None,
    scope: str | None = None,
) -> Tensor:
    """A residual unit of two 3x3 convolutions."""
    with variable_scope(scope, "basic_unit", [inputs]) as sc:
        inputs = convert_to_tensor(inputs)
        shortcut = _shortcut(inputs, width, stride)
        net = conv2d_same(inputs, width, 3, stride, scope="conv1")
        net = conv2d(net, width, 3, activation_fn=None, scope="conv2")
        return utils.collect_named_outputs(outputs_collections, sc.name, nn.relu(net + shortcut))


@add_arg_scope
def bottleneck_unit(
    inputs: TensorLike,
    width: int,
    stride: int = 1,
    outputs_collections: utils.Collections = None,
    scope: str | None = None,
) -> Tensor:
    """A residual unit that narrows to `width` channels and widens to four times as many."""
    with variable_scope(scope, "bottleneck_unit", [inputs]) as sc:
        inputs = convert_to_tensor(inputs)
        shortcut = _shortcut(inputs, 4 * width, stride)
        net = conv2d(inputs, width, 1, scope="conv1")
        net = conv2d_same(net, width, 3, stride, scope="conv2")
        net = conv2d(net, 4 * width, 1, activation_fn=None, scope="conv3")
        return utils.collect_named_outputs(outputs_collections, sc.name, nn.relu(net + shortcut))


def _resnet(
    inputs: TensorLike,
    unit_fn: Callable[..., Tensor],
    blocks: Sequence[int],
    num_classes: int | None,
    is_training: TensorLike,
    reuse: Reuse,
    scope: str | None,
) -> Output:
    with variable_scope(scope, "resnet", [inputs], reuse=reuse) as sc:
        collection = sc.original_name_scope + "_end_points"
        with (
            arg_scope(
                [conv2d, max_pool2d, unit_fn, fully_connected], outputs_collections=collection
            ),
            arg_scope([batch_norm], **training_mode(is_training)),
        ):
            net = conv2d_same(inputs, 64, 7, stride=2, scope="conv1")
            # After a ReLU, padding with zeros changes no maximum.
            net = max_pool2d(pad_for_kernel(net, 3), 3, 2, padding="VALID", scope="pool1")
            for block, units in enumerate(blocks):
                for unit in range(units):
                    stride = 2 if block and not unit else 1
                    net = unit_fn(
                        net, 64 << block, stride, scope=f"block{block + 1}/unit{unit + 1}"
                    )
            net = math.reduce_mean(net, [1, 2], name="pool5")
            utils.collect_named_outputs(collection, f"{sc.name}/pool5", net)
            if num_classes:
                net = fully_connected(net, num_classes, scope="logits", **LINEAR)
        end_points = utils.convert_collection_to_dict(collection)
        if num_classes:
            end_points["predictions"] = softmax(net, scope="predictions")
        return net, end_points


@image_size(224)
def resnet18(
    inputs: TensorLike,
    num_classes: int | None = 1000,
    is_training: TensorLike = True,
    reuse: Reuse = None,
    scope: str | None = "resnet18",
) -> Output:
    """ResNet-18, for use within `timm_resnet_arg_scope`.

    Args:
        inputs: Images, `[batch, height, width, channels]`.
        num_classes: The number of logits. With None, the features before them are returned.
        is_training: Passed to every batch norm. None leaves that to the `arg_scope`.
        reuse: Whether to use the variables that `scope` already has.
        scope: The network's name.

    Returns:
        The logits, `[batch, num_classes]`, and the end points by name.
    """
    return _resnet(inputs, basic_unit, (2, 2, 2, 2), num_classes, is_training, reuse, scope)


@image_size(224)
def resnet50(
    inputs: TensorLike,
    num_classes: int | None = 1000,
    is_training: TensorLike = True,
    reuse: Reuse = None,
    scope: str | None = "resnet50",
) -> Output:
    """ResNet-50, with the arguments and results of `resnet18`."""
    return _resnet(inputs, bottleneck_unit, (3, 4, 6, 3), num_classes, is_training, reuse, scope)
