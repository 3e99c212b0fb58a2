"""OverFeat, with its dense layers written as convolutions."""

from __future__ import annotations

from slimlite.graph import TensorLike
from slimlite.layers import conv2d, fully_connected, max_pool2d
from slimlite.nets.parts import Output, dense_head, image_size, squeezed_fc8
from slimlite.ops import nn
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import variable_scope
from slimlite.variables.initializers import Constant, TruncatedNormal, Zeros
from slimlite.variables.regularizers import l2_regularizer

__all__ = ["overfeat", "overfeat_arg_scope"]


def overfeat_arg_scope(weight_decay: float = 0.0005) -> ArgScope:
    """The defaults that OverFeat was trained with."""
    with (
        arg_scope(
            [conv2d, fully_connected],
            activation_fn=nn.relu,
            weights_regularizer=l2_regularizer(weight_decay),
            biases_initializer=Zeros(),
        ),
        arg_scope([conv2d], padding="SAME"),
        arg_scope([max_pool2d], padding="VALID") as scope,
    ):
        return scope


@image_size(231)
def overfeat(
    inputs: TensorLike,
    num_classes: int = 1000,
    is_training: TensorLike = True,
    dropout_keep_prob: TensorLike = 0.5,
    spatial_squeeze: bool = True,
    scope: str | None = "overfeat",
) -> Output:
    """The logits and the end points by name, for 231x231 images.

    For larger images, turn off `spatial_squeeze` to get a map of logits.
    """
    with variable_scope(scope, "overfeat", [inputs]) as sc:
        collection = sc.original_name_scope + "_end_points"
        with arg_scope([conv2d, max_pool2d], outputs_collections=collection):
            net = conv2d(inputs, 64, 11, stride=4, padding="VALID", scope="conv1")
            net = max_pool2d(net, 2, scope="pool1")
            net = conv2d(net, 256, 5, padding="VALID", scope="conv2")
            net = max_pool2d(net, 2, scope="pool2")
            net = conv2d(net, 512, 3, scope="conv3")
            net = conv2d(net, 1024, 3, scope="conv4")
            net = conv2d(net, 1024, 3, scope="conv5")
            net = max_pool2d(net, 2, scope="pool5")
            with arg_scope(
                [conv2d],
                weights_initializer=TruncatedNormal(0.0, 0.005),
                biases_initializer=Constant(0.1),
            ):
                depths = 3072, 4096, num_classes
                net = dense_head(
                    net, 6, depths, dropout_keep_prob, is_training, biases_initializer=Zeros()
                )
        return squeezed_fc8(net, sc, collection, spatial_squeeze)
