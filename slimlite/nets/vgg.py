"""VGG, with its dense layers written as convolutions, so that it runs on larger images too."""

from __future__ import annotations

from collections.abc import Callable

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import conv2d, dropout, fully_connected, max_pool2d, repeat, utils
from slimlite.ops import array, nn
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import variable_scope
from slimlite.variables.initializers import Zeros
from slimlite.variables.regularizers import l2_regularizer

__all__ = ["vgg_16", "vgg_19", "vgg_a", "vgg_arg_scope", "vgg_d", "vgg_e"]


def vgg_arg_scope(weight_decay: float = 0.0005) -> ArgScope:
    """The defaults that VGG was trained with."""
    with (
        arg_scope(
            [conv2d, fully_connected],
            activation_fn=nn.relu,
            weights_regularizer=l2_regularizer(weight_decay),
            biases_initializer=Zeros(),
        ),
        arg_scope([conv2d], padding="SAME") as scope,
    ):
        return scope


def _vgg(name: str, repeats: tuple[int, ...]) -> Callable[..., tuple[Tensor, dict[str, Tensor]]]:
    def vgg(
        inputs: TensorLike,
        num_classes: int = 1000,
        is_training: TensorLike = True,
        dropout_keep_prob: TensorLike = 0.5,
        spatial_squeeze: bool = True,
        scope: str | None = name,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits and the end points by name, for 224x224 images.

        For larger images, turn off `spatial_squeeze` to get a map of logits.
        """
        with variable_scope(scope, name, [inputs]) as sc:
            collection, net = sc.original_name_scope + "_end_points", inputs
            with arg_scope([conv2d, max_pool2d], outputs_collections=collection):
                for stage, (times, depth) in enumerate(zip(repeats, (64, 128, 256, 512, 512)), 1):
                    net = repeat(net, times, conv2d, depth, 3, scope=f"conv{stage}")
                    net = max_pool2d(net, 2, scope=f"pool{stage}")
                net = conv2d(net, 4096, 7, padding="VALID", scope="fc6")
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout6")
                net = conv2d(net, 4096, 1, scope="fc7")
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout7")
                net = conv2d(
                    net, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8"
                )
            end_points = utils.convert_collection_to_dict(collection)
            if spatial_squeeze:
                net = end_points[f"{sc.name}/fc8"] = array.squeeze(net, [1, 2], name="fc8/squeezed")
            return net, end_points

    vgg.__name__ = vgg.__qualname__ = name
    vars(vgg)["default_image_size"] = 224
    return vgg


vgg_a = _vgg("vgg_a", (1, 1, 2, 2, 2))
vgg_16 = vgg_d = _vgg("vgg_16", (2, 2, 3, 3, 3))
vgg_19 = vgg_e = _vgg("vgg_19", (2, 2, 4, 4, 4))
