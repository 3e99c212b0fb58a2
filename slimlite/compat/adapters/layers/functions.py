"""The layers as functions. Each makes a layer from its arguments, and applies it to `inputs`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from slimlite.compat.adapters.layers import plain, weighted
from slimlite.compat.adapters.layers.base import Configured
from slimlite.compat.adapters.layers.normalization import BatchNormalization
from slimlite.graph import Tensor, graph_of

__all__ = [
    "average_pooling1d",
    "average_pooling2d",
    "average_pooling3d",
    "batch_normalization",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "dense",
    "dropout",
    "flatten",
    "max_pooling1d",
    "max_pooling2d",
    "max_pooling3d",
    "separable_conv1d",
    "separable_conv2d",
]


def _function(
    name: str, kind: type[Configured], last: str, until: str | None = None
) -> Callable[..., Tensor]:
    """The function for a class.

    Args:
        name: The function's name.
        kind: The class.
        last: The names of the arguments that follow those of the class.
        until: The first of the class's arguments that come after those instead.
    """
    fields = inspect.signature(kind).parameters.values()
    own = [each for each in fields if each.kind is each.POSITIONAL_OR_KEYWORD]
    own = [each for each in own if each.name not in ("trainable", "name")]
    defaults = {"training": False, "trainable": True, "name": None, "reuse": None}
    usual = inspect.Parameter.POSITIONAL_OR_KEYWORD
    place = [each.name for each in own].index(until) if until else len(own)
    own[place:place] = [inspect.Parameter(n, usual, default=defaults[n]) for n in last.split()]
    signature = inspect.Signature([inspect.Parameter("inputs", usual), *own])

    def function(*args: Any, **kwargs: Any) -> Tensor:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        inputs = given.pop("inputs")
        mode = {"training": given.pop("training")} if "training" in given else {}
        if "reuse" in signature.parameters:
            given.update(_scope=given.get("name"), _reuse=given.pop("reuse", None))
        with graph_of([inputs]).as_default():
            outputs: Tensor = kind(**given)(inputs, **mode)
        return outputs

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Apply a new `{kind.__name__}` layer to `inputs`."
    vars(function)["__signature__"] = signature
    return function


_SHARED = "trainable name reuse"

average_pooling1d = _function("average_pooling1d", plain.AveragePooling1D, "name")
average_pooling2d = _function("average_pooling2d", plain.AveragePooling2D, "name")
average_pooling3d = _function("average_pooling3d", plain.AveragePooling3D, "name")
batch_normalization = _function(
    "batch_normalization", BatchNormalization, f"training {_SHARED}", until="renorm"
)
conv1d = _function("conv1d", weighted.Conv1D, _SHARED)
conv2d = _function("conv2d", weighted.Conv2D, _SHARED)
conv2d_transpose = _function("conv2d_transpose", weighted.Conv2DTranspose, _SHARED)
conv3d = _function("conv3d", weighted.Conv3D, _SHARED)
conv3d_transpose = _function("conv3d_transpose", weighted.Conv3DTranspose, _SHARED)
dense = _function("dense", weighted.Dense, _SHARED)
dropout = _function("dropout", plain.Dropout, "training name")
flatten = _function("flatten", plain.Flatten, "name", until="data_format")
max_pooling1d = _function("max_pooling1d", plain.MaxPooling1D, "name")
max_pooling2d = _function("max_pooling2d", plain.MaxPooling2D, "name")
max_pooling3d = _function("max_pooling3d", plain.MaxPooling3D, "name")
separable_conv1d = _function("separable_conv1d", weighted.SeparableConv1D, _SHARED)
separable_conv2d = _function("separable_conv2d", weighted.SeparableConv2D, _SHARED)
