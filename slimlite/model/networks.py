"""How a model function is called for training and for inference, and where its logits are."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from slimlite.graph import Operand, Tensor, nest
from slimlite.layers import batch_norm, dropout
from slimlite.ops.arrays.reshaping import Reshape, Squeeze
from slimlite.ops.core.sources import Identity
from slimlite.ops.neural.activations import Softmax
from slimlite.scoping import arg_scope

__all__ = ["MODE_PARAMETERS", "Bundled", "Network", "before_softmax", "main_output", "unpaired"]

MODE_PARAMETERS = ("is_training", "training", "is_train", "train", "phase_train")


@dataclasses.dataclass(frozen=True)
class Bundled:
    """The bundled net of this name, as a function that gives its logits alone."""

    name: str

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(
        self, images: Tensor, num_classes: int = 1000, is_training: bool = False, **options: Any
    ) -> Tensor:
        from slimlite.nets import get_net

        return get_net(self.name)(images, num_classes, is_training, **options)[0]


@dataclasses.dataclass(frozen=True)
class Network:
    """A function with its keywords, which builds for inference unless it is told otherwise."""

    function: Callable[..., Any]
    keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, fn: Callable[..., Any]) -> Network:
        """A model's function as a Network."""
        if isinstance(fn, Network):
            return fn
        if isinstance(fn, functools.partial) and not fn.args:
            return cls.of(fn.func).given(**fn.keywords)
        return cls(fn)

    def given(self, **keywords: Any) -> Network:
        """The same with more keywords. Those that set the mode are left to each call."""
        kept = {name: value for name, value in keywords.items() if name not in MODE_PARAMETERS}
        return Network(self.function, {**self.keywords, **kept})

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Those of the function."""
        return inspect.signature(self.function).parameters

    @property
    def __signature__(self) -> inspect.Signature:  # An ONNX file's inputs are named after it.
        return inspect.signature(self.function)

    @property
    def __name__(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def __call__(self, *inputs: Tensor, is_training: bool = False, **options: Any) -> Any:
        modes = {name: is_training for name in MODE_PARAMETERS if name in self.parameters}
        with arg_scope([batch_norm, dropout], is_training=is_training):
            return self.function(*inputs, **{**self.keywords, **options, **modes})


def unpaired(result: Any) -> Any:
    """What a function returned, less the end points of `(logits, end_points)`."""
    paired = type(result) in (tuple, list) and len(result) == 2 and isinstance(result[1], Mapping)
    return result[0] if paired else result


def main_output(result: Any) -> Tensor:
    """The tensor that scores the classes: the one named "logits", or else the first."""
    result = unpaired(result)
    result = result._asdict() if hasattr(result, "_asdict") else result
    if isinstance(result, Mapping):
        named = [value for key, value in result.items() if str(key).lower() == "logits"]
        result = named or list(result.values())
    return next(x for x in nest.flatten(result) if isinstance(x, Operand)).graph_element()


def before_softmax(output: Tensor) -> Tensor:
    """An output as it is, unless it is a softmax: then its logits, perhaps in another shape."""
    source = output
    while type(source.op.definition) in (Identity, Reshape, Squeeze):
        source = source.op.inputs[0]
    return source.op.inputs[0] if type(source.op.definition) is Softmax else output
