"""Applying one layer several times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from slimlite.graph import Tensor, TensorLike
from slimlite.graph.sizes import as_int
from slimlite.ops import convert_to_tensor
from slimlite.variables import VariableScope, variable_scope

__all__ = ["repeat", "stack"]


def repeat(
    inputs: TensorLike, repetitions: int, layer: Callable[..., Tensor], *args: Any, **kwargs: Any
) -> Tensor:
    """Apply a layer several times with the same arguments.

    `repeat(x, 2, conv2d, 64, 3, scope="conv1")` makes `conv1/conv1_1` and `conv1/conv1_2`.

    Args:
        inputs: The first layer's input.
        repetitions: How many layers to make.
        layer: A function `(inputs, *args, scope=..., **kwargs)`.
        *args: Passed to every layer.
        **kwargs: Passed to every layer, except `scope`, which names them.

    Returns:
        The last layer's output.

    Raises:
        ValueError: If `repetitions` is not a whole number.
    """
    return _applied(inputs, layer, [args] * as_int(repetitions, "repetitions"), "Repeat", kwargs)


def stack(
    inputs: TensorLike, layer: Callable[..., Tensor], stack_args: Sequence[Any], **kwargs: Any
) -> Tensor:
    """Apply a layer several times with different arguments.

    `stack(x, fully_connected, [32, 64], scope="fc")` makes `fc/fc_1` and `fc/fc_2`.

    Args:
        inputs: The first layer's input.
        layer: A function `(inputs, *args, scope=..., **kwargs)`.
        stack_args: For each layer, one argument or a list or tuple of them.
        **kwargs: Passed to every layer, except `scope`, which names them.

    Returns:
        The last layer's output.

    Raises:
        ValueError: If `stack_args` is not a list or a tuple.
    """
    if not isinstance(stack_args, list | tuple):
        raise ValueError(
            f"stack_args must be a list or a tuple, not {stack_args!r}. To join tensors along a "
            "new axis, use slim.array.stack."
        )
    arguments = [each if isinstance(each, list | tuple) else [each] for each in stack_args]
    return _applied(inputs, layer, arguments, "Stack", kwargs)


def _applied(
    inputs: TensorLike,
    layer: Callable[..., Tensor],
    arguments: Sequence[Sequence[Any]],
    default_name: str,
    keywords: dict[str, Any],
) -> Tensor:
    scope = keywords.pop("scope", None)
    with variable_scope(scope, default_name, [inputs]):
        stem = scope.name.rpartition("/")[2] if isinstance(scope, VariableScope) else scope
        if stem is None:
            stem = getattr(getattr(layer, "func", layer), "__name__", default_name.lower())
        outputs = convert_to_tensor(inputs)
        for number, args in enumerate(arguments, 1):
            outputs = layer(outputs, *args, scope=f"{stem}_{number}", **keywords)
        return outputs
