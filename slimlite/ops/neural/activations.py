"""Activation functions, and the bias that comes before them."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, compatible, merge, normalize_axis, with_rank
from slimlite.kernels.plain import pointwise
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import filling, joining, reshaping, selection
from slimlite.ops.base import Op, constant_value, convert_to_tensor, declare, either, static_ints
from slimlite.ops.core import sources
from slimlite.ops.matrices import products

__all__ = [
    "bias_add",
    "crelu",
    "elu",
    "leaky_relu",
    "log_softmax",
    "relu",
    "relu6",
    "relu_layer",
    "selu",
    "softmax",
    "softplus",
    "softsign",
    "swish",
    "xw_plus_b",
]


@declare("Relu(features: T) -> activations: T")
class Relu(Op):
    accepts = "fiu"
    views = False

    def compute(self, x: Array) -> Any:
        return np.maximum(x, x.dtype.type(0))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [ReluGrad()(dy, op.outputs[0])]


class _Gated(Op):
    """The gradient of an activation: takes dy, and the activation's input or its output."""

    views = False

    def shape(self, dy: Spec, y: Spec) -> Sizes:
        return merge(dy.sizes, y.sizes)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self(dy, op.inputs[1]), filling.zeros_like(op.inputs[1])]


@declare("ReluGrad(gradients: T, features: T) -> backprops: T")
class ReluGrad(_Gated):
    def compute(self, dy: Array, y: Array) -> Array:
        return np.where(y > 0, dy, dy.dtype.type(0))


def relu(features: TensorLike, name: str | None = None) -> Tensor:
    """`max(features, 0)`."""
    return Relu()(features, name=name)


@declare("Relu6(features: T) -> activations: T")
class Relu6(Op):
    accepts = "fiu"
    views = False

    def compute(self, x: Array) -> Any:
        return np.clip(x, 0, 6)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [Relu6Grad()(dy, op.outputs[0])]


@declare("Relu6Grad(gradients: T, features: T) -> backprops: T")
class Relu6Grad(_Gated):
    def compute(self, dy: Array, y: Array) -> Array:
        return np.where((y > 0) & (y < 6), dy, dy.dtype.type(0))


def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    """`min(max(features, 0), 6)`."""
    return Relu6()(features, name=name)


@declare("LeakyRelu(features: T; alpha=0.2, T=float32) -> activations: T")
class LeakyRelu(Op):
    alpha: float
    accepts = "f"

    def compute(self, x: Array) -> Array:
        return np.where(x > 0, x, x * x.dtype.type(self.alpha))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        # Reading the sign off the output lets the planner fuse the op with the one before it.
        signed = op.outputs[0] if self.alpha >= 0 else op.inputs[0]
        return [LeakyReluGrad(self.alpha)(dy, signed)]


@declare("LeakyReluGrad(gradients: T, features: T; alpha=0.2, T=float32) -> backprops: T")
class LeakyReluGrad(_Gated):
    alpha: float

    def compute(self, dy: Array, x: Array) -> Array:
        return np.where(x > 0, dy, dy * dy.dtype.type(self.alpha))


def leaky_relu(features: TensorLike, alpha: TensorLike = 0.2, name: str | None = None) -> Tensor:
    """`features` where positive, and `alpha * features` elsewhere."""
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        x, slope = convert_to_tensor(features), constant_value(alpha)
        x = sources.cast(x, "float32") if x.dtype.is_integer else x
        if slope is None or slope.ndim:
            return elementwise.maximum(x * alpha, x, name=scope)
        return LeakyRelu(float(alpha if isinstance(alpha, float) else slope))(x, name=scope)


@declare("Elu(features: T) -> activations: T")
class Elu(Op):
    accepts = "f"

    def compute(self, x: Array) -> Array:
        return pointwise.CURVES["elu"](x)

    @staticmethod
    def backward(dy: Tensor, y: Tensor) -> Tensor:
        """The gradient, from the output."""
        return selection.where_v2(y < 0, dy * (y + 1), dy)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.backward(dy, op.outputs[0])]


def elu(features: TensorLike, name: str | None = None) -> Tensor:
    """`features` where positive, and `exp(features) - 1` elsewhere."""
    return Elu()(features, name=name)


@declare("Softplus(features: T) -> activations: T")
class Softplus(Op):
    accepts = "f"

    def compute(self, x: Array) -> Any:
        return np.logaddexp(x, x.dtype.type(0))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy * elementwise.sigmoid(op.inputs[0])]


def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    """`log(1 + exp(features))`."""
    return Softplus()(features, name=name)


@declare("LogSoftmax(logits: T) -> logsoftmax: T")
class LogSoftmax(Op):
    axis: int = -1
    accepts = "f"
    views = False

    def lowered(self, *inputs: Tensor) -> list[Tensor] | None:
        if self.axis in (-1, len(inputs[0].sizes or ()) - 1):
            return None
        swapped = type(self)()(reshaping.swap_with_last(inputs[0], self.axis))
        return [reshaping.swap_with_last(swapped, self.axis)]

    def shape(self, logits: Spec) -> Sizes:
        if logits.sizes is not None:
            normalize_axis(self.axis, len(logits.sizes))
        return logits.sizes

    def compute(self, logits: Array) -> Any:
        return pointwise.log_softmax(logits, self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy - reductions.reduce_sum(dy, self.axis, True) * elementwise.exp(op.outputs[0])]


@declare("Softmax(logits: T) -> softmax: T")
class Softmax(LogSoftmax):
    def compute(self, logits: Array) -> Any:
        return pointwise.softmax(logits, self.axis)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        (y,) = op.outputs
        return [(dy - reductions.reduce_sum(dy * y, self.axis, True)) * y]


def _class_axis(axis: TensorLike, dim: TensorLike) -> int:
    axis = either(axis, dim, "axis", "dim")
    return -1 if axis is None else static_ints(axis, "axis")[0]


def softmax(
    logits: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None
) -> Tensor:
    """Probabilities that sum to 1 along an axis, by default the last."""
    return Softmax(_class_axis(axis, dim))(logits, name=name)


def log_softmax(
    logits: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None
) -> Tensor:
    """The logarithm of `softmax`, computed without overflow."""
    return LogSoftmax(_class_axis(axis, dim))(logits, name=name)


@declare(
    "BiasAdd(value: T, bias: T; data_format='NHWC') -> output: T",
    "BiasAddV1(value: T, bias: T) -> output: T",
)
class BiasAdd(Op):
    data_format: str = "NHWC"
    accepts = "fiuc"
    views = False

    @property
    def channel_axis(self) -> int:
        return 1 if self.data_format == "NCHW" else -1

    def shape(self, x: Spec, bias: Spec) -> Sizes:
        (count,) = with_rank(bias.sizes, 1, "the bias")
        if x.sizes is None:
            return None
        sizes = list(x.sizes)
        channels = sizes[normalize_axis(self.channel_axis, len(sizes))]
        if not compatible((channels,), (count,)):
            raise ValueError(f"there are {count} biases for {channels} channels.")
        sizes[self.channel_axis] = count if channels is None else channels
        return tuple(sizes)

    def compute(self, x: Array, bias: Array) -> Any:
        return x + (bias.reshape(-1, *[1] * (x.ndim - 2)) if self.channel_axis == 1 else bias)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy, BiasAddGrad(self.data_format)(dy)]


@declare("BiasAddGrad(out_backprop: T; data_format='NHWC') -> output: T")
class BiasAddGrad(BiasAdd):
    def shape(self, dy: Spec) -> Sizes:  # type: ignore[override]
        return (None if dy.sizes is None else dy.sizes[self.channel_axis],)

    def compute(self, dy: Array) -> Array:  # type: ignore[override]
        return reductions.total(np.moveaxis(dy, self.channel_axis, -1), tuple(range(dy.ndim - 1)))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [BiasAdd(self.data_format)(filling.zeros_like(op.inputs[0]), dy)]


def bias_add(
    value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Add a vector along the channel axis: the last, or axis 1 in a format such as "NCHW"."""
    layout_name = data_format or "NHWC"
    if not (layout_name.startswith("NC") or (layout_name[0], layout_name[-1]) == ("N", "C")):
        raise ValueError(f"data_format has to be either NCHW or NHWC. Got {data_format!r}.")
    return BiasAdd("NCHW" if layout_name.startswith("NC") else "NHWC")(value, bias, name=name)


@declare("Selu(features: T) -> activations: T")
class Selu(Op):
    accepts = "f"
    scale, alpha = 1.0507009873554805, 1.6732632423543772

    def compute(self, x: Array) -> Any:
        return self.scale * np.where(x < 0, self.alpha * np.expm1(x), x)

    @classmethod
    def backward(cls, dy: Tensor, y: Tensor) -> Tensor:
        """The gradient, from the output."""
        return dy * selection.where_v2(y < 0, y + cls.scale * cls.alpha, cls.scale)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [self.backward(dy, op.outputs[0])]


def selu(features: TensorLike, name: str | None = None) -> Tensor:
    """The scaled `elu` of self-normalizing networks."""
    return Selu()(features, name=name)


@declare("Softsign(features: T) -> activations: T")
class Softsign(Op):
    accepts = "f"

    def compute(self, x: Array) -> Array:
        return x / (1 + abs(x))

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy / elementwise.square(1 + abs(op.inputs[0]))]


def softsign(features: TensorLike, name: str | None = None) -> Tensor:
    """`features / (1 + abs(features))`."""
    return Softsign()(features, name=name)


def swish(features: TensorLike, name: str | None = None) -> Tensor:
    """`features * sigmoid(features)`."""
    with name_scope(name, "swish", [features]) as scope:
        return elementwise.multiply(features, elementwise.sigmoid(features), name=scope)


def crelu(features: TensorLike, name: str | None = None, axis: int = -1) -> Tensor:
    """The `relu` of `features` and of their negatives, joined along an axis."""
    with name_scope(name, "CRelu", [features]) as scope:
        x = convert_to_tensor(features)
        return relu(joining.concat([x, -x], axis, name=scope))


def xw_plus_b(
    x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None
) -> Tensor:
    """`x @ weights + biases`."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(products.matmul(x, weights), biases, name=scope)


def relu_layer(
    x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None
) -> Tensor:
    """`relu(x @ weights + biases)`."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(xw_plus_b(x, weights, biases), name=scope)
