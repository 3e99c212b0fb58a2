"""AlexNet, in its one-tower version, with its dense layers written as convolutions."""

from __future__ import annotations

from slimlite.graph import TensorLike
from slimlite.layers import conv2d, fully_connected, max_pool2d
from slimlite.nets.parts import Output, dense_head, image_size, squeezed_fc8
from slimlite.ops import nn
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import variable_scope
from slimlite.variables.initializers import Constant, TruncatedNormal, Zeros
from slimlite.variables.regularizers import l2_regularizer

__all__ = ["alexnet_v2", "alexnet_v2_arg_scope"]


def alexnet_v2_arg_scope(weight_decay: float = 0.0005) -> ArgScope:
    """The defaults that AlexNet was trained with."""
    with (
        arg_scope(
            [conv2d, fully_connected],
            activation_fn=nn.relu,
            weights_regularizer=l2_regularizer(weight_decay),
            biases_initializer=Constant(0.1),
        ),
        arg_scope([conv2d], padding="SAME"),
        arg_scope([max_pool2d], padding="VALID") as scope,
    ):
        return scope


@image_size(224)
def alexnet_v2(
    inputs: TensorLike,
    num_classes: int = 1000,
    is_training: TensorLike = True,
    dropout_keep_prob: TensorLike = 0.5,
    spatial_squeeze: bool = True,
    scope: str | None = "alexnet_v2",
) -> Output:
    """The logits and the end points by name, for 224x224 images.

    For larger images, turn off `spatial_squeeze` to get a map of logits.
    """
    with variable_scope(scope, "alexnet_v2", [inputs]) as sc:
        collection = sc.original_name_scope + "_end_points"
        with arg_scope([conv2d, max_pool2d], outputs_collections=collection):
            net = conv2d(inputs, 64, 11, stride=4, padding="VALID", scope="conv1")
            net = max_pool2d(net, 3, stride=2, scope="pool1")
            net = conv2d(net, 192, 5, scope="conv2")
            net = max_pool2d(net, 3, stride=2, scope="pool2")
            net = conv2d(net, 384, 3, scope="conv3")
            net = conv2d(net, 384, 3, scope="conv4")
            net = conv2d(net, 256, 3, scope="conv5")
            net = max_pool2d(net, 3, stride=2, scope="pool5")
            with arg_scope(
                [conv2d],
                weights_initializer=TruncatedNormal(0.0, 0.005),
                biases_initializer=Constant(0.1),
            ):
                depths = 4096, 4096, num_classes
                net = dense_head(
                    net, 5, depths, dropout_keep_prob, is_training, biases_initializer=Zeros()
                )
        return squeezed_fc8(net, sc, collection, spatial_squeeze)
