"""The bundled nets by name."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from slimlite.errors import suggest
from slimlite.graph import TensorLike
from slimlite.nets import (
    alexnet,
    inception,
    mobilenet_v1,
    mobilenet_v2,
    overfeat,
    resnet_v1,
    resnet_v2,
    timm_resnet,
    vgg,
)
from slimlite.nets.parts import Output
from slimlite.ops.base import either
from slimlite.scoping import ArgScope, arg_scope

__all__ = ["NETS", "Net", "get_net"]


class Net(NamedTuple):
    """A net's function, and the function that gives its `arg_scope`."""

    function: Callable[..., Output]
    arg_scope: Callable[..., ArgScope]

    @property
    def default_image_size(self) -> int:
        """The height and width of the images that the net was designed for."""
        return int(vars(self.function)["default_image_size"])

    def __call__(
        self,
        inputs: TensorLike,
        num_classes: int | None = 1000,
        is_training: TensorLike = False,
        **options: Any,
    ) -> Output:
        """Build the net within its scope, and return its output and its end points."""
        with arg_scope(self.arg_scope()):
            return self.function(inputs, num_classes, is_training=is_training, **options)


def _family(scope: Callable[..., ArgScope], *functions: Callable[..., Output]) -> dict[str, Net]:
    return {function.__name__: Net(function, scope) for function in functions}


NETS: dict[str, Net] = {
    **_family(alexnet.alexnet_v2_arg_scope, alexnet.alexnet_v2),
    **_family(overfeat.overfeat_arg_scope, overfeat.overfeat),
    **_family(vgg.vgg_arg_scope, vgg.vgg_a, vgg.vgg_16, vgg.vgg_19),
    **_family(inception.inception_v1_arg_scope, inception.inception_v1),
    **_family(inception.inception_v2_arg_scope, inception.inception_v2),
    **_family(inception.inception_v3_arg_scope, inception.inception_v3),
    **_family(
        resnet_v1.resnet_arg_scope,
        resnet_v1.resnet_v1_50,
        resnet_v1.resnet_v1_101,
        resnet_v1.resnet_v1_152,
        resnet_v1.resnet_v1_200,
        resnet_v2.resnet_v2_50,
        resnet_v2.resnet_v2_101,
        resnet_v2.resnet_v2_152,
        resnet_v2.resnet_v2_200,
    ),
    **_family(timm_resnet.timm_resnet_arg_scope, timm_resnet.resnet18, timm_resnet.resnet50),
    **_family(
        mobilenet_v1.mobilenet_v1_arg_scope,
        mobilenet_v1.mobilenet_v1,
        mobilenet_v1.mobilenet_v1_075,
        mobilenet_v1.mobilenet_v1_050,
        mobilenet_v1.mobilenet_v1_025,
    ),
    "mobilenet_v2": Net(mobilenet_v2.mobilenet, mobilenet_v2.training_scope),
    **_family(
        mobilenet_v2.training_scope,
        mobilenet_v2.mobilenet_v2_140,
        mobilenet_v2.mobilenet_v2_050,
        mobilenet_v2.mobilenet_v2_035,
    ),
}
"""Every bundled net, by name."""


def get_net(name: str, **scope_options: object) -> Net:
    """The bundled net of this name.

    >>> logits, end_points = get_net("mobilenet_v1")(slim.placeholder("float32", [1, 224, 224, 3]))
    >>> logits
    <Tensor 'MobilenetV1/Logits/SpatialSqueeze:0' shape=(1, 1000) dtype=float32>

    Args:
        name: One of `NETS`.
        **scope_options: For the function that gives the net's arg scope, such as `weight_decay`
            and `batch_norm_decay`.

    Raises:
        ValueError: If there is no such net.
        TypeError: If its arg scope has no such option.
    """
    if name not in NETS:
        remedy = suggest(str(name), NETS) or f" There are {', '.join(NETS)}."
        raise ValueError(f"There is no bundled net named {name!r}.{remedy}")
    net = NETS[name]
    known = inspect.signature(net.arg_scope).parameters
    if "bn_decay" in known and "batch_norm_decay" in scope_options:  # MobileNet v2's name for it.
        decays = scope_options.pop("batch_norm_decay"), scope_options.get("bn_decay")
        scope_options["bn_decay"] = either(*decays, "batch_norm_decay", "bn_decay")
    for option in scope_options:
        if option not in known:
            raise TypeError(
                f"The arg scope of {name} has no option {option!r}. It has {', '.join(known)}. "
                "Give the net's own options when you call it."
            )
    if not scope_options:
        return net
    return net._replace(arg_scope=functools.partial(net.arg_scope, **scope_options))
