"""VGG, with its dense layers written as convolutions, so that it runs on larger images too."""

from __future__ import annotations

from typing import Protocol

from slimlite.graph import TensorLike
from slimlite.layers import conv2d, fully_connected, max_pool2d, repeat
from slimlite.nets.parts import Output, dense_head, image_size, squeezed_fc8
from slimlite.ops import nn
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


class _Vgg(Protocol):
    def __call__(
        self,
        inputs: TensorLike,
        num_classes: int = ...,
        is_training: TensorLike = ...,
        dropout_keep_prob: TensorLike = ...,
        spatial_squeeze: bool = ...,
        scope: str | None = ...,
    ) -> Output: ...


def _vgg(name: str, repeats: tuple[int, ...]) -> _Vgg:
    @image_size(224)
    def vgg(
        inputs: TensorLike,
        num_classes: int = 1000,
        is_training: TensorLike = True,
        dropout_keep_prob: TensorLike = 0.5,
        spatial_squeeze: bool = True,
        scope: str | None = name,
    ) -> Output:
        """The logits and the end points by name, for 224x224 images.

        For larger images, turn off `spatial_squeeze` to get a map of logits.
        """
        with variable_scope(scope, name, [inputs]) as sc:
            collection, net = sc.original_name_scope + "_end_points", inputs
            with arg_scope([conv2d, max_pool2d], outputs_collections=collection):
                for stage, (times, depth) in enumerate(zip(repeats, (64, 128, 256, 512, 512)), 1):
                    net = repeat(net, times, conv2d, depth, 3, scope=f"conv{stage}")
                    net = max_pool2d(net, 2, scope=f"pool{stage}")
                net = dense_head(net, 7, (4096, 4096, num_classes), dropout_keep_prob, is_training)
            return squeezed_fc8(net, sc, collection, spatial_squeeze)

    vgg.__name__ = vgg.__qualname__ = name
    return vgg


vgg_a = _vgg("vgg_a", (1, 1, 2, 2, 2))
vgg_16 = vgg_d = _vgg("vgg_16", (2, 2, 3, 3, 3))
vgg_19 = vgg_e = _vgg("vgg_19", (2, 2, 4, 4, 4))
