"""Inception v2, the net of the batch normalization paper."""

from __future__ import annotations

from collections.abc import Callable

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import avg_pool2d, batch_norm, dropout, separable_conv2d, softmax
from slimlite.nets.inception_utils import Mixed, Stage, Step, build, inception_scope
from slimlite.nets.parts import Output, fitted_kernel, image_size, logits, thinning
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import Reuse, VariableScope, variable_scope
from slimlite.variables.initializers import TruncatedNormal

__all__ = ["inception_v2", "inception_v2_arg_scope", "inception_v2_base"]


class _Separable(Step):
    def apply(self, net: Tensor, depth: Callable[[int], int]) -> Tensor:
        return separable_conv2d(
            net,
            depth(self.depth),
            self.window,
            depth_multiplier=min(depth(self.depth) // 3, 8),
            stride=self.stride,
            padding=self.padding,
            weights_initializer=TruncatedNormal(0.0, 1.0),
            scope=self.name,
        )


def _narrow(depth: int) -> Step:
    return Step("Conv2d_0a_1x1", depth, stddev=0.09)


def _mixed(
    name: str,
    single: int,
    once: tuple[int, int],
    twice: tuple[int, int],
    pooled: int,
    pool: str = "AvgPool",
) -> Mixed:
    branches = [
        [Step("Conv2d_0a_1x1", single)],
        [_narrow(once[0]), Step("Conv2d_0b_3x3", once[1])],
        [_narrow(twice[0]), Step("Conv2d_0b_3x3", twice[1]), Step("Conv2d_0c_3x3", twice[1])],
        [Step(f"{pool}_0a_3x3"), Step("Conv2d_0b_1x1", pooled, stddev=0.1)],
    ]
    return Mixed(name, branches)


def _halving(name: str, once: tuple[int, int], twice: tuple[int, int]) -> Mixed:
    branches = [
        [_narrow(once[0]), Step("Conv2d_1a_3x3", once[1], stride=2)],
        [_narrow(twice[0]), Step("Conv2d_0b_3x3", twice[1]), Step("Conv2d_1a_3x3", twice[1], 2)],
        [Step("MaxPool_1a_3x3", stride=2)],
    ]
    return Mixed(name, branches)


_STAGES: list[Stage] = [
    _Separable("Conv2d_1a_7x7", 64, stride=2, kernel=7),
    Step("MaxPool_2a_3x3", stride=2),
    Step("Conv2d_2b_1x1", 64, stddev=0.1),
    Step("Conv2d_2c_3x3", 192),
    Step("MaxPool_3a_3x3", stride=2),
    _mixed("Mixed_3b", 64, (64, 64), (64, 96), 32),
    _mixed("Mixed_3c", 64, (64, 96), (64, 96), 64),
    _halving("Mixed_4a", (128, 160), (64, 96)),
    _mixed("Mixed_4b", 224, (64, 96), (96, 128), 128),
    _mixed("Mixed_4c", 192, (96, 128), (96, 128), 128),
    _mixed("Mixed_4d", 160, (128, 160), (128, 160), 96),
    _mixed("Mixed_4e", 96, (128, 192), (160, 192), 96),
    _halving("Mixed_5a", (128, 192), (192, 256)),
    _mixed("Mixed_5b", 352, (192, 320), (160, 224), 128),
    _mixed("Mixed_5c", 352, (192, 320), (192, 224), 128, pool="MaxPool"),
]


def inception_v2_arg_scope(
    weight_decay: float = 0.00004,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
) -> ArgScope:
    """The defaults that Inception v2 was trained with."""
    return inception_scope(weight_decay, batch_norm_var_collection, decay=batch_norm_decay)


@image_size(224)
def inception_v2_base(
    inputs: TensorLike,
    final_endpoint: str = "Mixed_5c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: str | VariableScope | None = None,
) -> Output:
    """The features at `final_endpoint`, and the end points up to it."""
    with variable_scope(scope, "InceptionV2", [inputs]):
        return build(inputs, _STAGES, final_endpoint, thinning(depth_multiplier, min_depth))


@image_size(224)
def inception_v2(
    inputs: TensorLike,
    num_classes: int = 1000,
    is_training: TensorLike = True,
    dropout_keep_prob: TensorLike = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Callable[..., Tensor] = softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: str | None = "InceptionV2",
) -> Output:
    """The logits and the end points by name, for 224x224 images. See `inception_v3`."""
    with (
        variable_scope(scope, "InceptionV2", [inputs], reuse=reuse) as sc,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        net, end_points = inception_v2_base(inputs, "Mixed_5c", min_depth, depth_multiplier, sc)
        with variable_scope("Logits"):
            kernel = fitted_kernel(net, 7)
            net = avg_pool2d(net, kernel, padding="VALID", scope="AvgPool_1a_{}x{}".format(*kernel))
            net = dropout(net, dropout_keep_prob, scope="Dropout_1b")
            net = end_points["Logits"] = logits(net, num_classes, spatial_squeeze, "Conv2d_1c_1x1")
        end_points["Predictions"] = prediction_fn(net, scope="Predictions")
        return net, end_points
