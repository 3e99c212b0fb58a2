"""Layers whose gradient is, on purpose, not their derivative."""

from __future__ import annotations

from typing import Any

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.layers.arguments import floats
from slimlite.layers.utils import collect_named_outputs
from slimlite.ops import array, convert_to_tensor, custom_gradient, math
from slimlite.scoping import add_arg_scope

__all__ = ["lower_bound", "scale_gradient"]


@add_arg_scope
def scale_gradient(inputs: TensorLike, gradient_multiplier: TensorLike) -> Tensor:
    """Pass the input on, and multiply the gradient that comes back.

    Args:
        inputs: Any float tensor.
        gradient_multiplier: The factor. With -1, the layers before this learn to raise the loss.

    Returns:
        A tensor equal to the input.

    Raises:
        TypeError: If the input is not of a float type.
    """
    with name_scope(None, "scale_gradient", [inputs]) as sc:
        inputs = floats(inputs)
        factor = convert_to_tensor(gradient_multiplier, inputs.dtype)
        scaled = custom_gradient(lambda x: (array.identity(x), lambda dy: dy * factor))
        return collect_named_outputs(None, sc, scaled(inputs))


def lower_bound(inputs: TensorLike, bound: float) -> Tensor:
    """`maximum(inputs, bound)`, whose gradient can still lift values from below the bound."""

    def bounded(x: Tensor) -> tuple[Tensor, Any]:
        def gradient(dy: Tensor) -> Tensor:
            return array.where(math.logical_or(x >= bound, dy < 0), dy, array.zeros_like(dy))

        return math.maximum(x, bound), gradient

    outputs: Tensor = custom_gradient(bounded)(convert_to_tensor(inputs))
    return outputs
