"""Ops that work on each element alone. Each is a row: name, kernel and derivatives."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Sizes, broadcast, merge
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.ops.arrays import selection
from slimlite.ops.base import Op, convert_to_tensor, convert_together
from slimlite.ops.core import sources

__all__ = [
    "Binary",
    "Elementwise",
    "Unary",
    "abs_",
    "add",
    "add_n",
    "binary",
    "ceil",
    "clip_by_value",
    "cos",
    "div",
    "divide",
    "equal",
    "erf",
    "exp",
    "floor",
    "floordiv",
    "floormod",
    "greater",
    "greater_equal",
    "integer_safe",
    "is_finite",
    "is_inf",
    "is_nan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "pow_",
    "realdiv",
    "reciprocal",
    "round_",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tanh",
    "unary",
]

Derivative = Callable[..., Any] | None
"""`derivative(dy, *inputs, output)` gives the gradient for one input; None means it has none."""

NUMBERS, REALS, FLOATS, BOOLS = "fiuc", "fiu", "f", "b"


class Unary(Protocol):
    def __call__(self, x: TensorLike, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor: ...


class Elementwise(Op):
    """An op whose inputs are broadcast together."""

    broadcasts = True

    def shape(self, *inputs: Spec) -> Sizes:
        return broadcast(each.sizes for each in inputs)


def _define(
    kind: str, kernel: Callable[..., Any], accepts: str, derivatives: tuple[Derivative, ...]
) -> Op:
    """An op type. One with no derivatives at all is a test, and gives bools."""

    class Row(Elementwise):
        compute = staticmethod(kernel)

        def output_dtype(self, *inputs: DType) -> DType:
            return inputs[0] if derivatives else dtypes.bool_

        def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
            return [each and each(dy, *op.inputs, *op.outputs) for each in derivatives]

    Row.__name__ = Row.__qualname__ = kind
    Row.accepts, Row.broadcasts = accepts, len(derivatives) > 1
    return Row()


def _named(function: Any, name: str, doc: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def unary(
    name: str, kind: str, kernel: Callable[..., Any], accepts: str, *derivative: Derivative
) -> Unary:
    """Define an op of one input, and return its public function."""
    op = _define(kind, kernel, accepts, derivative)
    function: Unary = _named(
        lambda x, name=None: op(x, name=name), name, f"{kind} of each element."
    )
    return function


def binary(
    name: str, kind: str, kernel: Callable[..., Any], accepts: str, *derivatives: Derivative
) -> Binary:
    """Define an op of two inputs, and return its public function."""
    op, doc = _define(kind, kernel, accepts, derivatives), f"{kind} of `x` and `y`, broadcast."
    function: Binary = _named(lambda x, y, name=None: op(x, y, name=name), name, doc)
    return function


def integer_safe(kernel: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Any]:
    """A division that raises for an integer zero, where NumPy would give 0."""

    def divided(x: Array, y: Array) -> Any:
        if y.dtype.kind in "iu" and not y.all():
            raise ValueError("Integer division by zero.")
        return kernel(x, y)

    return divided


def _only(condition: Tensor, dy: Tensor) -> Tensor:
    return selection.where_v2(condition, dy, 0)


_erf = np.vectorize(math.erf, otypes=[float])

negative = unary("negative", "Neg", np.negative, NUMBERS, lambda dy, x, y: -dy)
abs_ = unary("abs", "Abs", np.abs, REALS, lambda dy, x, y: dy * sign(x))
square = unary("square", "Square", np.square, NUMBERS, lambda dy, x, y: dy * (x * 2))
sqrt = unary("sqrt", "Sqrt", np.sqrt, FLOATS, lambda dy, x, y: dy * 0.5 / y)
rsqrt = unary("rsqrt", "Rsqrt", lambda x: 1 / np.sqrt(x), FLOATS, lambda dy, x, y: dy * y**3 * -0.5)
reciprocal = unary("reciprocal", "Reciprocal", np.reciprocal, FLOATS, lambda dy, x, y: -dy * y * y)
exp = unary("exp", "Exp", np.exp, FLOATS, lambda dy, x, y: dy * y)
log = unary("log", "Log", np.log, FLOATS, lambda dy, x, y: dy / x)
log1p = unary("log1p", "Log1p", np.log1p, FLOATS, lambda dy, x, y: dy / (1 + x))
sin = unary("sin", "Sin", np.sin, FLOATS, lambda dy, x, y: dy * cos(x))
cos: Unary = unary("cos", "Cos", np.cos, FLOATS, lambda dy, x, y: -dy * sin(x))
tanh = unary("tanh", "Tanh", np.tanh, FLOATS, lambda dy, x, y: dy * (1 - y * y))
sigmoid = unary("sigmoid", "Sigmoid", CURVES["Sigmoid"], FLOATS, lambda dy, x, y: dy * y * (1 - y))
erf = unary("erf", "Erf", _erf, FLOATS, lambda dy, x, y: dy * exp(-x * x) * (2 / math.pi**0.5))
sign: Unary = unary("sign", "Sign", np.sign, REALS, lambda dy, x, y: dy * 0)
floor = unary("floor", "Floor", np.floor, FLOATS, None)
ceil = unary("ceil", "Ceil", np.ceil, FLOATS, None)
_round = unary("round", "Round", np.round, REALS, None)
is_nan = unary("is_nan", "IsNan", np.isnan, FLOATS)
is_inf = unary("is_inf", "IsInf", np.isinf, FLOATS)
is_finite = unary("is_finite", "IsFinite", np.isfinite, FLOATS)
logical_not = unary("logical_not", "LogicalNot", np.logical_not, BOOLS)

add = binary("add", "Add", np.add, NUMBERS, lambda dz, *_: dz, lambda dz, *_: dz)
subtract = binary("subtract", "Sub", np.subtract, NUMBERS, lambda dz, *_: dz, lambda dz, *_: -dz)
multiply = binary(
    "multiply", "Mul", np.multiply, NUMBERS, lambda dz, x, y, z: dz * y, lambda dz, x, y, z: dz * x
)
realdiv = binary(
    "realdiv",
    "RealDiv",
    np.divide,
    "fc",
    lambda dz, x, y, z: dz / y,
    lambda dz, x, y, z: -dz * z / y,
)
_floordiv = binary("floordiv", "FloorDiv", integer_safe(np.floor_divide), REALS, None, None)
floormod = binary(
    "floormod",
    "FloorMod",
    integer_safe(np.mod),
    REALS,
    lambda dz, x, y, z: dz,
    lambda dz, x, y, z: -dz * (x // y),
)
pow_ = binary(
    "pow",
    "Pow",
    np.power,
    NUMBERS,
    lambda dz, x, y, z: dz * y * x ** (y - 1),
    lambda dz, x, y, z: dz * z * log(selection.where_v2(x > 0, x, 1)),
)
squared_difference = binary(
    "squared_difference",
    "SquaredDifference",
    lambda x, y: np.square(x - y),
    REALS,
    lambda dz, x, y, z: dz * 2 * (x - y),
    lambda dz, x, y, z: dz * 2 * (y - x),
)
maximum = binary(
    "maximum",
    "Maximum",
    np.maximum,
    REALS,
    lambda dz, x, y, z: _only(x >= y, dz),
    lambda dz, x, y, z: _only(x < y, dz),
)
minimum = binary(
    "minimum",
    "Minimum",
    np.minimum,
    REALS,
    lambda dz, x, y, z: _only(x <= y, dz),
    lambda dz, x, y, z: _only(x > y, dz),
)
equal = binary("equal", "Equal", np.equal, Op.accepts)
not_equal = binary("not_equal", "NotEqual", np.not_equal, Op.accepts)
less = binary("less", "Less", np.less, REALS)
less_equal = binary("less_equal", "LessEqual", np.less_equal, REALS)
greater = binary("greater", "Greater", np.greater, REALS)
greater_equal = binary("greater_equal", "GreaterEqual", np.greater_equal, REALS)
logical_and = binary("logical_and", "LogicalAnd", np.logical_and, BOOLS)
logical_or = binary("logical_or", "LogicalOr", np.logical_or, BOOLS)
_logical_xor = binary("logical_xor", "LogicalXor", np.logical_xor, BOOLS)


def round_(x: TensorLike, name: str | None = None) -> Tensor:
    """The nearest whole number, with halves going to the even one. Integers are left alone."""
    tensor = convert_to_tensor(x)
    return tensor if tensor.dtype.is_integer else _round(tensor, name=name)


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    """Whether exactly one of `x` and `y` is true, broadcast."""
    return _logical_xor(x, y, name=name)


def floordiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x // y`, rounded toward minus infinity."""
    return _floordiv(x, y, name=name or "floordiv")


def divide(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x / y`. Integers give floats: float32 from 8 and 16 bits, and float64 from more."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = convert_together([x, y])
        if x.dtype.is_integer and x.dtype is y.dtype:
            dtype = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
            x, y = sources.cast(x, dtype), sources.cast(y, dtype)
        return realdiv(x, y, name=scope)


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Python 2's division: `x // y` for integers and `x / y` for floats."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = convert_together([x, y])
        return (floordiv if x.dtype.is_integer else realdiv)(x, y, name=scope)


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Tensor:
    """Limit each element to a range."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        return maximum(minimum(t, clip_value_max), clip_value_min, name=scope)


class AddN(Op):
    accepts = NUMBERS

    def shape(self, *terms: Spec) -> Sizes:
        return functools.reduce(merge, (term.sizes for term in terms))

    def compute(self, *terms: Array) -> Array:
        return functools.reduce(np.add, terms)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy] * len(op.inputs)


def add_n(inputs: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""
    terms = convert_together(list(inputs))
    if not terms:
        raise ValueError("add_n needs at least one tensor, but the list is empty.")
    return terms[0] if len(terms) == 1 and name is None else AddN()(*terms, name=name)
