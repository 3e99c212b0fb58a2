"""Converters for element-wise ops, reductions, products and normalization."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from slimlite.export.builder import Unsupported, Value, channels_first
from slimlite.export.converters.table import CONVERTERS, NO_FLOAT64, converts
from slimlite.ops.arithmetic import elementwise as e
from slimlite.ops.arithmetic import reductions as r
from slimlite.ops.arithmetic import special as s
from slimlite.ops.arithmetic.quantization import FakeQuant, FakeQuantWithMinMaxArgs
from slimlite.ops.arrays.selection import Select, SelectV2
from slimlite.ops.core.sources import Cast
from slimlite.ops.matrices.products import Einsum, MatMul
from slimlite.ops.neural import activations as a
from slimlite.ops.neural.cross_entropy import (
    SoftmaxCrossEntropyWithLogits,
    SparseSoftmaxCrossEntropyWithLogits,
)
from slimlite.ops.neural.normalization import FusedBatchNormV3, L2Loss

__all__: list[str] = []

_SAME_NAME: list[type] = [
    *(e.Abs, e.Add, e.Ceil, e.Cos, e.Equal, e.Erf, e.Exp, e.Floor, e.Greater, e.Less, e.Log, e.Mul),
    *(e.Neg, e.Pow, e.Reciprocal, e.Sigmoid, e.Sign, e.Sin, e.Sqrt, e.Sub, e.Tanh),
    *(s.Acos, s.Acosh, s.Asin, s.Asinh, s.Atan, s.Atanh, s.Cosh, s.Sinh, s.Tan),
    *(a.Elu, a.Selu, a.Softplus, a.Softsign),
]
_NAMES: dict[type, str] = {
    **{kind: kind.__name__ for kind in _SAME_NAME},
    e.GreaterEqual: "GreaterOrEqual",
    e.IsNan: "IsNaN",
    e.LessEqual: "LessOrEqual",
    e.LogicalAnd: "And",
    e.LogicalNot: "Not",
    e.LogicalOr: "Or",
    e.Maximum: "Max",
    e.Minimum: "Min",
    e.RealDiv: "Div",
    s.Rint: "Round",
    s.TruncateDiv: "Div",
}
_SINGLE_PRECISION_ONLY = (
    *(s.Acos, s.Acosh, s.Asin, s.Asinh, s.Atan, s.Atan2, s.Atanh, s.Cosh, e.Erf, s.Erfc, s.Sinh),
    s.Tan,
)
_REDUCTIONS: dict[type, str] = {
    r.All: "ReduceSum",
    r.Any_: "ReduceSum",
    **{kind: f"Reduce{kind.__name__}" for kind in (r.Sum, r.Mean, r.Prod, r.Max, r.Min)},
}


def _floor_mod(x: Value, y: Value) -> Value:
    if x.dtype.kind != "f":
        return x % y
    rest = x.apply("Mod", y, fmod=1)
    return x.builder.where(rest.apply("Sign") * y < 0, rest + y, rest)


def _floor_div(x: Value, y: Value) -> Value:
    return (x / y).apply("Floor") if x.dtype.kind == "f" else (x - _floor_mod(x, y)) / y


def _sum(*terms: Value) -> Value:
    return sum(terms[1:], terms[0])


def _square(x: Value) -> Value:
    return x * x


def _log1p(x: Value) -> Value:
    # Dividing by what was really added to 1 keeps the digits of a small x.
    added, log = (x + 1) - 1, (x + 1).apply("Log")
    small = x.builder.where(added.equals(0), x, log * (x / added))
    return x.builder.where(x < 1, small, log)


def _atan2(y: Value, x: Value) -> Value:
    # Adding the reciprocal brings out the sign of a zero.
    left, below = ((each + 1 / each) < 0 for each in (x, y))
    angle = x.builder.where(y.equals(0), y, (y / x).apply("Atan"))
    turned = x.builder.where(below, angle - math.pi, angle + math.pi)
    return x.builder.where(left, turned, angle)


_FORMULAS: dict[type, Callable[..., Value]] = {
    e.AddN: _sum,
    s.Atan2: _atan2,
    s.DivNoNan: lambda x, y: x.builder.where(y.equals(0), 0, x / y),
    s.Erfc: lambda x: 1 - x.apply("Erf"),
    s.Expm1: lambda x: (x / 2).apply("Tanh") * (x.apply("Exp") + 1),
    e.FloorDiv: _floor_div,
    e.FloorMod: _floor_mod,
    e.IsFinite: lambda x: x.apply("Abs") < np.inf,
    e.IsInf: lambda x: x.apply("Abs").equals(np.inf),
    e.Log1p: _log1p,
    s.MulNoNan: lambda x, y: x.builder.where(y.equals(0), 0, x * y),
    e.NotEqual: lambda x, y: x.equals(y).apply("Not"),
    a.Relu: lambda x: x.apply("Relu") if x.dtype.kind == "f" else x.maximum(0),
    a.Relu6: lambda x: x.apply("Clip", x.dtype.type(0), x.dtype.type(6)),
    a.ReluGrad: lambda dy, y: y.builder.where(y > 0, dy, 0),
    a.Relu6Grad: lambda dy, y: y.builder.where((y > 0) & (y < 6), dy, 0),
    e.Round: lambda x: x.apply("Round") if x.dtype.kind == "f" else x,
    e.Rsqrt: lambda x: x.apply("Sqrt").apply("Reciprocal"),
    SelectV2: lambda condition, x, y: x.builder.where(condition, x, y),
    e.Square: _square,
    e.SquaredDifference: lambda x, y: _square(x - y),
    s.TruncateMod: lambda x, y: x.apply("Mod", y, fmod=1),
    s.Xdivy: lambda x, y: x.builder.where(x.equals(0), 0, x / y),
    s.Xlogy: lambda x, y: x.builder.where(x.equals(0), 0, x * y.apply("Log")),
}


def _elementwise(op: Any, *inputs: Value) -> Value:
    (x, *others), order = inputs[0].builder.aligned(inputs)
    if x.dtype == np.float64 and type(op) in _SINGLE_PRECISION_ONLY:
        raise Unsupported(NO_FLOAT64)
    if type(op) in _FORMULAS:
        return _FORMULAS[type(op)](x, *others).ordered(order)
    return x.apply(_NAMES[type(op)], *others).ordered(order)


CONVERTERS.update(dict.fromkeys((*_NAMES, *_FORMULAS), _elementwise))


@converts(Cast)
def _cast(op: Any, x: Value) -> Value:
    return x.cast(op.dtype.numpy)


@converts(a.LeakyRelu)
def _leaky_relu(op: Any, x: Value) -> Value:
    return x.apply("LeakyRelu", alpha=float(op.alpha))


@converts(a.LeakyReluGrad)
def _leaky_relu_gradient(op: Any, *inputs: Value) -> Value:
    (dy, x), order = inputs[0].builder.aligned(inputs)
    return x.builder.where(x > 0, dy, dy * op.alpha).ordered(order)


@converts(FakeQuant, FakeQuantWithMinMaxArgs)
def _fake_quant(op: Any, x: Value, *limits: Value) -> Value:
    limits = limits or tuple(x.builder.constant(each, x.dtype) for each in (op.min, op.max))
    (x, low, high), order = x.builder.aligned([x, *limits])
    scale = (high - low) / op.steps
    zero = (((0 - low) / scale).maximum(0).minimum(op.steps) + 0.5).apply("Floor")
    low, high = (0 - zero) * scale, (op.steps - zero) * scale
    levels = ((x.maximum(low).minimum(high) - low) * (1 / scale) + 0.5).apply("Floor")
    return x.builder.where(scale.equals(0), 0, levels * scale + low).ordered(order)


@converts(a.Softmax, a.LogSoftmax)
def _softmax(op: Any, x: Value) -> Value:
    return x.apply(type(op).__name__, axis=x.stored(op.axis))


@converts(Select)
def _select(op: Any, condition: Value, x: Value, y: Value) -> Value:
    if condition.sizes is not None and len(condition.sizes) == 1 < x.rank:  # It chooses rows.
        rows = condition.apply("Unsqueeze", list(range(1, x.rank)))
        return x.builder.where(rows, x.arranged(), y.arranged())
    values, order = x.builder.aligned([condition, x, y])
    return x.builder.where(*values).ordered(order)


def _along(vector: Value, x: Value, axis: int) -> Value:
    """A vector, shaped to broadcast along one axis of `x` as that is stored."""
    if x.order is None and axis == -1:
        return vector
    sizes = [-1] + [1] * (x.rank - 1 - x.stored(axis))
    if vector.array is not None:
        return x.builder.constant(vector.array.reshape(sizes))
    return vector.apply("Reshape", sizes)


@converts(a.BiasAdd)
def _bias_add(op: Any, x: Value, bias: Value) -> Value:
    return x.apply("Add", _along(bias, x, op.channel_axis))


def _reduced(kind: str, x: Value, axes: Any, keep: bool) -> Value:
    if axes is None:
        return x.apply(kind, keepdims=int(keep)).ordered(None)
    if not axes:
        return x
    stored = sorted({x.stored(axis if x.sizes is None else axis % x.rank) for axis in axes})
    y = x.apply(kind, stored, keepdims=int(keep))
    return y if keep else y.ordered(x.order_without(axes))


@converts(*_REDUCTIONS)
def _reduction(op: Any, x: Value, axes: Value) -> Value:
    kind, along = _REDUCTIONS[type(op)], axes.numbers("axes")
    if x.dtype.kind == "b":  # By counting, since runtimes differ on the extremes of nothing.
        ones, every = x.cast(np.int64), type(op) is r.All
        y = _reduced(kind, (1 - ones).ordered(x.order) if every else ones, along, op.keep_dims)
        return (y.equals(0) if every else y > 0).ordered(y.order)
    y = _reduced(kind, x, along, op.keep_dims)
    if type(op) is not r.Mean or x.dtype.kind != "f" or x.sizes is None:
        return y
    terms = math.prod(x.size(axis) for axis in along)
    if isinstance(terms, Value):  # Runtimes give 0 for the mean of nothing.
        return x.builder.where(terms > 0, y, np.nan).ordered(y.order)
    return y if terms else (y * np.nan).ordered(y.order)


@converts(r.ArgMax, r.ArgMin)
def _arg_extreme(op: Any, x: Value, along: Value) -> Value:
    (axis,) = along.numbers("axis")
    return x.apply(type(op).__name__, axis=x.stored(axis), keepdims=0).ordered(
        x.order_without([axis])
    )


@converts(L2Loss)
def _l2_loss(op: Any, x: Value) -> Value:
    return _reduced("ReduceSumSquare", x, None, False) / 2


@converts(SoftmaxCrossEntropyWithLogits)
def _cross_entropy(op: Any, logits: Value, labels: Value) -> list[Value]:
    logs, wanted = logits.arranged().apply("LogSoftmax", axis=1), labels.arranged()
    return [
        _reduced("ReduceSum", logs * wanted, [1], False).apply("Neg"),
        logs.apply("Exp") - wanted,
    ]


@converts(SparseSoftmaxCrossEntropyWithLogits)
def _sparse_cross_entropy(op: Any, logits: Value, labels: Value) -> list[Value]:
    places = labels.arranged().cast(np.int64).apply("Unsqueeze", [1])
    logs = logits.arranged().apply("LogSoftmax", axis=1)
    wanted = places.equals(logs.builder.add("Range", 0, logits.size(1), 1)).cast(logs.dtype)
    picked = logs.apply("GatherElements", places, axis=1).apply("Squeeze", [1])
    return [picked.apply("Neg"), logs.apply("Exp") - wanted]


@converts(MatMul)
def _matmul(op: Any, a: Value, b: Value) -> Value:
    def matrix(x: Value, transpose: bool) -> Value:
        return x.arranged((*range(x.rank - 2), x.rank - 1, x.rank - 2) if transpose else None)

    return a.builder.add("MatMul", matrix(a, op.transpose_a), matrix(b, op.transpose_b))


@converts(Einsum)
def _einsum(op: Any, *inputs: Value) -> Value:
    return inputs[0].builder.add("Einsum", *(x.arranged() for x in inputs), equation=op.equation)


@converts(FusedBatchNormV3)
def _batch_norm(op: Any, x: Value, scale: Value, offset: Value, *given: Value) -> list[Value]:
    x, channel = x.cast(scale.dtype), 1 if op.channels_first else x.rank - 1
    empty = x.builder.constant(np.zeros(0, scale.dtype))
    if not op.is_training:
        x = x.arranged(None if op.channels_first else channels_first(x.rank))
        y = x.apply("BatchNormalization", scale, offset, *given, epsilon=float(op.epsilon))
        return [y, *given, *given, empty]
    axes = [axis for axis in range(x.rank) if axis != channel]
    stored = [x.stored(axis) for axis in axes]

    def mean_of(values: Value) -> Value:
        # An axis at a time: one float32 sum over a whole image loses digits.
        for axis in sorted(stored, reverse=True):
            values = values.apply("ReduceMean", [axis])
        return values

    mean = mean_of(x)
    centred = x - mean
    variance = mean_of(centred * centred)
    factor = _along(scale, x, channel) / (variance + op.epsilon).apply("Sqrt")
    y = (centred * factor + _along(offset, x, channel)).ordered(x.order)
    mean, variance = (x.builder.add("Reshape", each, [-1]) for each in (mean, variance))
    terms = x.builder.constant(math.prod(x.size(axis) for axis in axes)).cast(x.dtype)
    return [y, mean, variance * terms / (terms - 1).maximum(1), mean, variance, empty]
