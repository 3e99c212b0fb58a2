"""Inception v1, or GoogLeNet."""

from __future__ import annotations

from collections.abc import Callable

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import avg_pool2d, batch_norm, conv2d, dropout, softmax
from slimlite.nets.inception_utils import Mixed, Stage, Step, build, inception_scope
from slimlite.nets.parts import Output, image_size, logits
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import Reuse, VariableScope, variable_scope
from slimlite.variables.initializers import TruncatedNormal

__all__ = ["inception_v1", "inception_v1_arg_scope", "inception_v1_base"]


def _mixed(
    name: str, single: int, wide: tuple[int, int], narrow: tuple[int, int], pooled: int
) -> Mixed:
    last = "Conv2d_0a_3x3" if name == "Mixed_5b" else "Conv2d_0b_3x3"  # So in the checkpoint.
    branches = [
        [Step("Conv2d_0a_1x1", single)],
        [Step("Conv2d_0a_1x1", wide[0]), Step("Conv2d_0b_3x3", wide[1])],
        [Step("Conv2d_0a_1x1", narrow[0]), Step(last, narrow[1])],
        [Step("MaxPool_0a_3x3"), Step("Conv2d_0b_1x1", pooled)],
    ]
    return Mixed(name, branches)


_STAGES: list[Stage] = [
    Step("Conv2d_1a_7x7", 64, stride=2),
    Step("MaxPool_2a_3x3", stride=2),
    Step("Conv2d_2b_1x1", 64),
    Step("Conv2d_2c_3x3", 192),
    Step("MaxPool_3a_3x3", stride=2),
    _mixed("Mixed_3b", 64, (96, 128), (16, 32), 32),
    _mixed("Mixed_3c", 128, (128, 192), (32, 96), 64),
    Step("MaxPool_4a_3x3", stride=2),
    _mixed("Mixed_4b", 192, (96, 208), (16, 48), 64),
    _mixed("Mixed_4c", 160, (112, 224), (24, 64), 64),
    _mixed("Mixed_4d", 128, (128, 256), (24, 64), 64),
    _mixed("Mixed_4e", 112, (144, 288), (32, 64), 64),
    _mixed("Mixed_4f", 256, (160, 320), (32, 128), 128),
    Step("MaxPool_5a_2x2", stride=2),
    _mixed("Mixed_5b", 256, (160, 320), (32, 128), 128),
    _mixed("Mixed_5c", 384, (192, 384), (48, 128), 128),
]


def inception_v1_arg_scope(
    weight_decay: float = 0.00004,
    use_batch_norm: bool = True,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
) -> ArgScope:
    """The defaults that Inception v1 was trained with."""
    return inception_scope(
        weight_decay, batch_norm_var_collection, use_batch_norm, decay=batch_norm_decay
    )


@image_size(224)
def inception_v1_base(
    inputs: TensorLike,
    final_endpoint: str = "Mixed_5c",
    scope: str | VariableScope | None = "InceptionV1",
) -> Output:
    """The features at `final_endpoint`, and the end points up to it."""
    with (
        variable_scope(scope, "InceptionV1", [inputs]),
        arg_scope([conv2d], weights_initializer=TruncatedNormal(0.0, 0.01)),
    ):
        return build(inputs, _STAGES, final_endpoint, int)


@image_size(224)
def inception_v1(
    inputs: TensorLike,
    num_classes: int = 1000,
    is_training: TensorLike = True,
    dropout_keep_prob: TensorLike = 0.8,
    prediction_fn: Callable[..., Tensor] = softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: str | None = "InceptionV1",
) -> Output:
    """The logits and the end points by name, for 224x224 images. See `inception_v3`."""
    with (
        variable_scope(scope, "InceptionV1", [inputs], reuse=reuse) as sc,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        net, end_points = inception_v1_base(inputs, scope=sc)
        with variable_scope("Logits"):
            net = avg_pool2d(net, 7, stride=1, scope="MaxPool_0a_7x7")  # So named in TF-Slim.
            net = dropout(net, dropout_keep_prob, scope="Dropout_0b")
            net = end_points["Logits"] = logits(net, num_classes, spatial_squeeze, "Conv2d_0c_1x1")
            end_points["Predictions"] = prediction_fn(net, scope="Predictions")
        return net, end_points
