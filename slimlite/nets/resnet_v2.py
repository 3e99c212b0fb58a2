"""ResNet, version 2: each unit begins with a batch norm and a ReLU, and ends with its sum."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import batch_norm, conv2d, utils
from slimlite.nets import resnet_utils as resnet_utils  # Old programs reach it from here.
from slimlite.nets.parts import LINEAR, Output, image_size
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
    "resnet_v2",
    "resnet_v2_50",
    "resnet_v2_101",
    "resnet_v2_152",
    "resnet_v2_200",
    "resnet_v2_block",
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
    with variable_scope(scope, "bottleneck_v2", [inputs]) as sc:
        inputs = convert_to_tensor(inputs)
        activated = batch_norm(inputs, activation_fn=nn.relu, scope="preact")
        shortcut = (
            subsample(inputs, stride, "shortcut")
            if depth == utils.last_dimension(inputs.shape, min_rank=4)
            else conv2d(activated, depth, 1, stride, scope="shortcut", **LINEAR)
        )
        residual = conv2d(activated, depth_bottleneck, 1, stride=1, scope="conv1")
        residual = conv2d_same(residual, depth_bottleneck, 3, stride, rate, scope="conv2")
        outputs = shortcut + conv2d(residual, depth, 1, stride=1, scope="conv3", **LINEAR)
        return utils.collect_named_outputs(outputs_collections, sc.name, outputs)


def resnet_v2_block(scope: str, base_depth: int, num_units: int, stride: int) -> Block:
    """A block of bottleneck units, the last of which has the stride."""
    return bottleneck_block(scope, bottleneck, base_depth, num_units, stride)


@image_size(224)
def resnet_v2(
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
    """A ResNet of these blocks, for use within `resnet_arg_scope`. See `resnet_v1`."""
    options = num_classes, is_training, global_pool, output_stride, include_root_block, reuse, scope
    return network(inputs, blocks, bottleneck, True, *options)


resnet_v2_50 = of_depth(resnet_v2, resnet_v2_block, 50)
resnet_v2_101 = of_depth(resnet_v2, resnet_v2_block, 101)
resnet_v2_152 = of_depth(resnet_v2, resnet_v2_block, 152)
resnet_v2_200 = of_depth(resnet_v2, resnet_v2_block, 200)
