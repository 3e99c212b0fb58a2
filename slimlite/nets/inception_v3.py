"""Inception v3. Some layers' names belie their place or size: they are the checkpoint's."""

from __future__ import annotations

from collections.abc import Callable

from slimlite.graph import Tensor, TensorLike
from slimlite.layers import avg_pool2d, batch_norm, dropout, softmax, utils
from slimlite.nets.inception_utils import Fork, Mixed, Stage, Step, build, inception_scope
from slimlite.nets.parts import Output, fitted_kernel, image_size, logits, thinning
from slimlite.scoping import ArgScope, arg_scope
from slimlite.variables import Reuse, VariableScope, variable_scope
from slimlite.variables.initializers import TruncatedNormal

__all__ = ["inception_v3", "inception_v3_arg_scope", "inception_v3_base"]


def _chain(*layers: tuple[str, int]) -> list[Step]:
    """Convolutions named in order, from their sizes and depths."""
    return [Step(f"Conv2d_0{at}_{size}", depth) for at, (size, depth) in zip("abcde", layers)]


def _pooled(depth: int) -> list[Step]:
    return [Step("AvgPool_0a_3x3"), Step("Conv2d_0b_1x1", depth)]


def _halve(name: str, depth: int = 0) -> Step:
    return Step(name, depth, stride=2, padding="VALID", kernel=3)


def _mixed_5(
    name: str, pooled: int, names: tuple[str, str] = ("Conv2d_0a_1x1", "Conv2d_0b_5x5")
) -> Mixed:
    branches = [
        _chain(("1x1", 64)),
        [Step(names[0], 48), Step(names[1], 64)],
        _chain(("1x1", 64), ("3x3", 96), ("3x3", 96)),
        _pooled(pooled),
    ]
    return Mixed(name, branches)


def _mixed_6(name: str, inner: int) -> Mixed:
    branches = [
        _chain(("1x1", 192)),
        _chain(("1x1", inner), ("1x7", inner), ("7x1", 192)),
        _chain(("1x1", inner), ("7x1", inner), ("1x7", inner), ("7x1", inner), ("1x7", 192)),
        _pooled(192),
    ]
    return Mixed(name, branches)


def _mixed_7(name: str, column: str) -> Mixed:
    first = Fork(Step("Conv2d_0b_1x3", 384), Step(column, 384))
    second = Fork(Step("Conv2d_0c_1x3", 384), Step("Conv2d_0d_3x1", 384))
    return Mixed(
        name,
        [
            _chain(("1x1", 320)),
            [*_chain(("1x1", 384)), first],
            [*_chain(("1x1", 448), ("3x3", 384)), second],
            _pooled(192),
        ],
    )


_STAGES: list[Stage] = [
    _halve("Conv2d_1a_3x3", 32),
    Step("Conv2d_2a_3x3", 32, padding="VALID"),
    Step("Conv2d_2b_3x3", 64),
    _halve("MaxPool_3a_3x3"),
    Step("Conv2d_3b_1x1", 80, padding="VALID"),
    Step("Conv2d_4a_3x3", 192, padding="VALID"),
    _halve("MaxPool_5a_3x3"),
    _mixed_5("Mixed_5b", 32),
    _mixed_5("Mixed_5c", 64, names=("Conv2d_0b_1x1", "Conv_1_0c_5x5")),
    _mixed_5("Mixed_5d", 64),
    Mixed(
        "Mixed_6a",
        [
            [_halve("Conv2d_1a_1x1", 384)],
            [*_chain(("1x1", 64), ("3x3", 96)), _halve("Conv2d_1a_1x1", 96)],
            [_halve("MaxPool_1a_3x3")],
        ],
    ),
    _mixed_6("Mixed_6b", 128),
    _mixed_6("Mixed_6c", 160),
    _mixed_6("Mixed_6d", 160),
    _mixed_6("Mixed_6e", 192),
    Mixed(
        "Mixed_7a",
        [
            [*_chain(("1x1", 192)), _halve("Conv2d_1a_3x3", 320)],
            [*_chain(("1x1", 192), ("1x7", 192), ("7x1", 192)), _halve("Conv2d_1a_3x3", 192)],
            [_halve("MaxPool_1a_3x3")],
        ],
    ),
    _mixed_7("Mixed_7b", column="Conv2d_0b_3x1"),
    _mixed_7("Mixed_7c", column="Conv2d_0c_3x1"),
]


def inception_v3_arg_scope(
    weight_decay: float = 0.00004,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 0.001,
    updates_collections: utils.Collections = "update_ops",
    use_fused_batchnorm: bool = True,
) -> ArgScope:
    """The defaults that Inception v3 was trained with."""
    return inception_scope(
        weight_decay,
        batch_norm_var_collection,
        decay=batch_norm_decay,
        epsilon=batch_norm_epsilon,
        updates_collections=updates_collections,
        fused=use_fused_batchnorm,
    )


@image_size(299)
def inception_v3_base(
    inputs: TensorLike,
    final_endpoint: str = "Mixed_7c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: str | VariableScope | None = None,
) -> Output:
    """The features at `final_endpoint`, and the end points up to it."""
    with variable_scope(scope, "InceptionV3", [inputs]):
        return build(inputs, _STAGES, final_endpoint, thinning(depth_multiplier, min_depth))


def _aux_logits(
    net: Tensor, num_classes: int, spatial_squeeze: bool, depth: Callable[[int], int]
) -> Tensor:
    with variable_scope("AuxLogits"):
        net = avg_pool2d(net, 5, 3, "VALID", scope="AvgPool_1a_5x5")
        net = Step("Conv2d_1b_1x1", 128).apply(net, depth)
        name = "Conv2d_2a_{}x{}".format(*fitted_kernel(net, 5))
        net = Step(name, 768, padding="VALID", stddev=0.01).apply(net, depth)
        small = TruncatedNormal(0.0, 0.001)
        return logits(net, num_classes, spatial_squeeze, "Conv2d_2b_1x1", weights_initializer=small)


@image_size(299)
def inception_v3(
    inputs: TensorLike,
    num_classes: int = 1000,
    is_training: TensorLike = True,
    dropout_keep_prob: TensorLike = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Callable[..., Tensor] = softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: str | None = "InceptionV3",
    create_aux_logits: bool = True,
) -> Output:
    """Inception v3, for use within `inception_v3_arg_scope`.

    Args:
        inputs: Images, usually `[batch, 299, 299, 3]`.
        num_classes: The number of logits. The published checkpoints have 1001.
        is_training: Passed to every batch norm and to dropout.
        dropout_keep_prob: For the dropout before the logits.
        min_depth: The fewest channels that thinning leaves a layer.
        depth_multiplier: Scales every layer's number of channels.
        prediction_fn: Makes the end point "Predictions" from the logits.
        spatial_squeeze: Whether to give `[batch, classes]`, rather than a map of logits.
        reuse: Whether to use the variables that `scope` already has.
        scope: The network's name.
        create_aux_logits: Whether to build the second head. It may also come before `scope`.

    Returns:
        The logits, and the end points by name. "AuxLogits" is a second head, for training.

    Raises:
        ValueError: If `depth_multiplier` is not positive, or the images are too small.
    """
    if isinstance(scope, bool):  # By position, in tf-slim's order.
        text = create_aux_logits if isinstance(create_aux_logits, str) else "InceptionV3"
        scope, create_aux_logits = text, scope
    depth = thinning(depth_multiplier, min_depth)
    with (
        variable_scope(scope, "InceptionV3", [inputs], reuse=reuse) as sc,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        net, end_points = inception_v3_base(inputs, "Mixed_7c", min_depth, depth_multiplier, sc)
        if create_aux_logits:
            side = end_points["Mixed_6e"]
            end_points["AuxLogits"] = _aux_logits(side, num_classes, spatial_squeeze, depth)
        with variable_scope("Logits"):
            kernel = fitted_kernel(net, 8)
            net = avg_pool2d(net, kernel, padding="VALID", scope="AvgPool_1a_{}x{}".format(*kernel))
            net = end_points["PreLogits"] = dropout(net, dropout_keep_prob, scope="Dropout_1b")
            net = end_points["Logits"] = logits(net, num_classes, spatial_squeeze, "Conv2d_1c_1x1")
        end_points["Predictions"] = prediction_fn(net, scope="Predictions")
        return net, end_points
