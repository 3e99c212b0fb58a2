"""ResNet, version 1: each unit ends with the ReLU after its sum."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import conv2d, utils
from slimlite.nets import resnet_utils as resnet_utils  # Old programs reach it from here.
from slimlite.nets.parts import Output, image_size
from slimlite.nets.resnet_utils import (
    Block,
    bottleneck_block,
    conv2d_same,
    network,
    of_depth,
    resnet_arg_scope,
    subsample,
)
from slimlite.ops import convert_to_tensor, nn
from slimlite.scoping import REQUIRED, add_arg_scope
from slimlite.variables import Reuse, variable_scope

__all__ = [
    "bottleneck",
    "resnet_arg_scope",
    "resnet_v1",
    "resnet_v1_50",
    "resnet_v1_101",
    "resnet_v1_152",
    "resnet_v1_200",
    "resnet_v1_block",
]


@add_arg_scope
def bottleneck(
    inputs: TensorLike,
    depth: int = REQUIRED,
    depth_bottleneck: int = REQUIRED,
    stride: int = REQUIRED,
    rate: int = 1,
    outputs_collections: utils.Collections = None,
    scope: str | None = None,
) -> Tensor:
    """A residual unit that narrows to `depth_bottleneck` channels and widens to `depth`."""
    with variable_scope(scope, "bottleneck_v1", [inputs]) as sc:
        inputs = convert_to_tensor(inputs)
        shortcut = (
            subsample(inputs, stride, "shortcut")
            if depth == utils.last_dimension(inputs.shape, min_rank=4)
            else conv2d(inputs, depth, 1, stride, activation_fn=None, scope="shortcut")
        )
        residual = conv2d(inputs, depth_bottleneck, 1, stride=1, scope="conv1")
        residual = conv2d_same(residual, depth_bottleneck, 3, stride, rate, scope="conv2")
        residual = conv2d(residual, depth, 1, stride=1, activation_fn=None, scope="conv3")
        outputs = nn.relu(shortcut + residual)
        return utils.collect_named_outputs(outputs_collections, sc.name, outputs)


def resnet_v1_block(scope: str, base_depth: int, num_units: int, stride: int) -> Block:
    """A block of bottleneck units, the last of which has the stride."""
    return bottleneck_block(scope, bottleneck, base_depth, num_units, stride)


@image_size(224)
def resnet_v1(
    inputs: TensorLike,
    blocks: Sequence[Block],
    num_classes: int | None = None,
    is_training: TensorLike = True,
    global_pool: bool = True,
    output_stride: int | None = None,
    include_root_block: bool = True,
    reuse: Reuse = None,
    scope: str | None = None,
) -> Output:
    """A ResNet of these blocks, for use within `resnet_arg_scope`.

    Args:
        inputs: Images, `[batch, height, width, channels]`.
        blocks: The blocks of units.
        num_classes: The number of logits. With None, the features before them are returned.
        is_training: Passed to every batch norm. None leaves that to the `arg_scope`.
        global_pool: Whether to average over the image before the logits.
        output_stride: The wanted ratio of input to output size, reached by dilating.
        include_root_block: Whether to begin with the 7x7 convolution and max pool.
        reuse: Whether to use the variables that `scope` already has.
        scope: The network's name.

    Returns:
        The output, `[batch, height, width, channels]`, and the end points by name.
    """
    options = num_classes, is_training, global_pool, output_stride, include_root_block, reuse, scope
    return network(inputs, blocks, bottleneck, False, *options)


resnet_v1_50 = of_depth(resnet_v1, resnet_v1_block, 50)
resnet_v1_101 = of_depth(resnet_v1, resnet_v1_block, 101)
resnet_v1_152 = of_depth(resnet_v1, resnet_v1_block, 152)
resnet_v1_200 = of_depth(resnet_v1, resnet_v1_block, 200)
