"""What several families of nets are built from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from slimlite.errors import suggest
from slimlite.graph import Tensor, TensorLike
from slimlite.layers import conv2d, dropout, utils
from slimlite.ops import array
from slimlite.variables import VariableScope

__all__ = [
    "LINEAR",
    "EndPoints",
    "Output",
    "check_endpoint",
    "dense_head",
    "fitted_kernel",
    "image_size",
    "logits",
    "pad_for_kernel",
    "squeezed_fc8",
    "strides_and_rates",
    "thinning",
    "training_mode",
    "variant",
]

F = TypeVar("F", bound=Callable[..., Any])
EndPoints = dict[str, Tensor]
Output = tuple[Tensor, EndPoints]
"""What a net returns: its last tensor, and its end points by name."""

LINEAR: dict[str, Any] = {"activation_fn": None, "normalizer_fn": None}
"""The keywords that leave a convolution with its biases alone."""


def image_size(size: int) -> Callable[[F], F]:
    """A decorator that gives a net its `default_image_size`."""

    def mark(net: F) -> F:
        vars(net)["default_image_size"] = size
        return net

    return mark


def variant(net: Callable[..., Output], name: str, **settings: Any) -> Callable[..., Output]:
    """A net with other defaults."""

    def preset(*args: Any, **kwargs: Any) -> Output:
        return net(*args, **settings | kwargs)

    preset.__name__ = preset.__qualname__ = name
    preset.__module__ = net.__module__
    preset.__doc__ = f"`{net.__name__}` with {settings}."
    return image_size(vars(net)["default_image_size"])(preset)


def training_mode(is_training: TensorLike) -> dict[str, Any]:
    """Keywords for an `arg_scope`. None sets nothing, and so leaves the mode to an outer scope."""
    return {} if is_training is None else {"is_training": is_training}


def thinning(depth_multiplier: float, min_depth: int) -> Callable[[int], int]:
    """The function from a layer's usual number of channels to its number in a thinner net."""
    if depth_multiplier <= 0:
        raise ValueError(f"depth_multiplier is not greater than zero: it is {depth_multiplier}.")
    return lambda depth: max(int(depth * depth_multiplier), min_depth)


def check_endpoint(name: str, known: Sequence[str]) -> None:
    """Raise unless a net can be stopped at this end point."""
    if name not in known:
        remedy = suggest(str(name), known) or f" This net has {', '.join(known)}."
        raise ValueError(f"Unknown final endpoint {name!r}.{remedy}")


def fitted_kernel(net: Tensor, size: int) -> list[int]:
    """A square kernel, cut down to the images if they are known to be smaller."""
    _, height, width, _ = net.shape.as_list()
    if height is None or width is None:
        return [size, size]
    return [min(height, size), min(width, size)]


def pad_for_kernel(net: TensorLike, kernel_size: Any, rate: int = 1) -> Tensor:
    """Pad images so that a VALID convolution is centred as an unstrided SAME one is."""
    totals = [(size - 1) * rate for size in utils.two_element_tuple(kernel_size)]
    return array.pad(net, [[0, 0], *([total // 2, total - total // 2] for total in totals), [0, 0]])


def logits(net: Tensor, num_classes: int, squeeze: bool, scope: str, **options: Any) -> Tensor:
    """A linear 1x1 convolution, without its spatial axes if `squeeze`."""
    net = conv2d(net, num_classes, 1, scope=scope, **LINEAR, **options)
    return array.squeeze(net, [1, 2], name="SpatialSqueeze") if squeeze else net


def dense_head(
    net: Tensor,
    kernel_size: int,
    depths: tuple[int, int, int],
    keep_prob: TensorLike,
    is_training: TensorLike,
    **last: Any,
) -> Tensor:
    """The dense layers `fc6` to `fc8`, as convolutions. `last` are more keywords for `fc8`."""
    net = conv2d(net, depths[0], kernel_size, padding="VALID", scope="fc6")
    net = dropout(net, keep_prob, is_training=is_training, scope="dropout6")
    net = conv2d(net, depths[1], 1, scope="fc7")
    net = dropout(net, keep_prob, is_training=is_training, scope="dropout7")
    return conv2d(net, depths[2], 1, scope="fc8", **LINEAR, **last)


def squeezed_fc8(net: Tensor, scope: VariableScope, collection: str, squeeze: bool) -> Output:
    """The output of a net that ends with `dense_head`."""
    end_points = utils.convert_collection_to_dict(collection)
    if squeeze:
        net = end_points[f"{scope.name}/fc8"] = array.squeeze(net, [1, 2], name="fc8/squeezed")
    return net, end_points


def strides_and_rates(strides: Sequence[int], output_stride: float | None) -> list[tuple[int, int]]:
    """Each layer's stride and rate. Once the strides reach `output_stride`, layers dilate instead.

    >>> strides_and_rates([2, 2, 1, 2], output_stride=2)
    [(2, 1), (1, 1), (1, 2), (1, 2)]
    """
    plan, reached, rate = [], 1, 1
    for stride in strides:
        if reached == output_stride:
            plan.append((1, rate))
            rate *= stride
        else:
            plan.append((stride, 1))
            reached *= stride
    if output_stride not in (None, reached):
        raise ValueError(
            f"The target output_stride cannot be reached: the layers give {reached}, and never "
            f"{output_stride}."
        )
    return plan
