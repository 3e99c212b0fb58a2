"""Ops that work on each element alone. Each is a row: name, kernel and derivatives."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Sizes, broadcast, compatible, merge
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.ops.arrays import selection, slices
from slimlite.ops.base import Op, convert_to_tensor, convert_together, declare
from slimlite.ops.core import sources

__all__ = [
    "Abs",
    "Add",
    "AddN",
    "Binary",
    "Ceil",
    "Cos",
    "Elementwise",
    "Equal",
    "Erf",
    "Exp",
    "Floor",
    "FloorDiv",
    "FloorMod",
    "Greater",
    "GreaterEqual",
    "IsFinite",
    "IsInf",
    "IsNan",
    "Less",
    "LessEqual",
    "Log",
    "Log1p",
    "LogicalAnd",
    "LogicalNot",
    "LogicalOr",
    "Maximum",
    "Minimum",
    "Mul",
    "MulNoNan",
    "Neg",
    "NotEqual",
    "Pow",
    "RealDiv",
    "Reciprocal",
    "Round",
    "Rsqrt",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sqrt",
    "Square",
    "SquaredDifference",
    "Sub",
    "Tanh",
    "Unary",
    "abs_",
    "add",
    "add_n",
    "binary",
    "ceil",
    "clip_by_value",
    "cos",
    "define",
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
    "reciprocal_grad",
    "round_",
    "rsqrt",
    "rsqrt_grad",
    "sigmoid",
    "sign",
    "sin",
    "sqrt",
    "sqrt_grad",
    "square",
    "squared_difference",
    "subtract",
    "tanh",
    "unary",
    "unless_zero",
]

Function = TypeVar("Function", bound=Callable[..., Tensor])
Kernel = Callable[..., Any]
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
    views = False

    def shape(self, *inputs: Spec) -> Sizes:
        return broadcast(each.sizes for each in inputs)


def define(
    types: str, inputs: str, kernel: Kernel, accepts: str, *derivatives: Derivative
) -> type[Elementwise]:
    """An op class for one schema, or for some types whose inputs are all alike.

    One with no derivatives at all is a test, and gives bools.
    """

    class Row(Elementwise):
        compute = staticmethod(kernel)

        def output_dtype(self, *inputs: DType) -> DType:
            return inputs[0] if derivatives else dtypes.bool_

        def gradient(self, op: Operation, dy: Tensor) -> list[Tensor | None]:
            return [each and each(dy, *op.inputs, *op.outputs) for each in derivatives]

    listed = ", ".join(f"{name}: {'bool' if accepts == BOOLS else 'T'}" for name in inputs.split())
    output = f"{'y' if inputs == 'x' else 'z'}: {'T' if derivatives else 'bool'}"
    texts = [types] if "(" in types else [f"{each}({listed}) -> {output}" for each in types.split()]
    Row.__name__ = Row.__qualname__ = texts[0].partition("(")[0]
    Row.accepts, Row.broadcasts = accepts, len(derivatives) > 1
    return declare(*texts)(Row)


def _named(function: Function, name: str, doc: str) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def unary(name: str, kind: type[Elementwise], sparse: bool = False) -> Unary:
    """The public function for an op of one input. One that keeps zeros may take a sparse one."""
    op = kind()

    def function(x: TensorLike, name: str | None = None) -> Tensor:
        if sparse and hasattr(x, "map_values"):
            return x.map_values(functools.partial(op, name=name))  # type: ignore[no-any-return]
        return op(x, name=name)

    return _named(function, name, f"{op.type} of each element.")


def binary(name: str, kind: type[Elementwise]) -> Binary:
    """The public function for an op of two inputs."""
    op, doc = kind(), f"{kind.__name__} of `x` and `y`, broadcast."
    return _named(lambda x, y, name=None: op(x, y, name=name), name, doc)


def integer_safe(kernel: Callable[[Array, Array], Any]) -> Callable[[Array, Array], Any]:
    """A division that raises for an integer zero, where NumPy would give 0."""

    def divided(x: Array, y: Array) -> Any:
        if y.dtype.kind in "iu" and not y.all():
            raise ValueError("Integer division by zero.")
        return kernel(x, y)

    return divided


def _floor_quotient(x: Array, y: Array) -> Array:
    # NumPy would work from the remainder, and give 9 for `1.0 // 0.1`.
    return np.floor(x / y) if x.dtype.kind == "f" else integer_safe(np.floor_divide)(x, y)


def _only(condition: Tensor, dy: Tensor) -> Tensor:
    return selection.where_v2(condition, dy, 0)


def unless_zero(x: Array, result: Array) -> Array:
    """The result, with zeros where `x` has them."""
    return np.where(x == 0, result.dtype.type(0), result)


# As in TensorFlow, these three are zero where `dy` is, even if the slope is infinite there. So a
# norm that is zero but masked out does not make a gradient NaN.
def sqrt_grad(dy: Tensor, y: Tensor) -> Tensor:
    """The gradient of a root, from the root."""
    return MulNoNan()(0.5 / y, dy)


def rsqrt_grad(dy: Tensor, y: Tensor) -> Tensor:
    """The gradient of `rsqrt`, from its output."""
    return MulNoNan()(y * y * -0.5, MulNoNan()(y, dy))


def reciprocal_grad(dy: Tensor, y: Tensor) -> Tensor:
    """The gradient of a reciprocal, from the reciprocal."""
    return MulNoNan()(-y, MulNoNan()(y, dy))


_erf = np.vectorize(math.erf, otypes=[float])

Neg = define("Neg", "x", np.negative, NUMBERS, lambda dy, x, y: -dy)
Abs = define("Abs", "x", np.abs, REALS, lambda dy, x, y: dy * sign(x))
Square = define("Square", "x", np.square, NUMBERS, lambda dy, x, y: dy * (x * 2))
Sqrt = define("Sqrt", "x", np.sqrt, FLOATS, lambda dy, x, y: sqrt_grad(dy, y))
Rsqrt = define("Rsqrt", "x", lambda x: 1 / np.sqrt(x), FLOATS, lambda dy, x, y: rsqrt_grad(dy, y))
Reciprocal = define(
    "Reciprocal Inv", "x", np.reciprocal, FLOATS, lambda dy, x, y: reciprocal_grad(dy, y)
)
Exp = define("Exp", "x", np.exp, FLOATS, lambda dy, x, y: dy * y)
Log = define("Log", "x", np.log, FLOATS, lambda dy, x, y: dy / x)
Log1p = define("Log1p", "x", np.log1p, FLOATS, lambda dy, x, y: dy / (1 + x))
Sin = define("Sin", "x", np.sin, FLOATS, lambda dy, x, y: dy * cos(x))
Cos = define("Cos", "x", np.cos, FLOATS, lambda dy, x, y: -dy * sin(x))
Tanh = define("Tanh", "x", np.tanh, FLOATS, lambda dy, x, y: dy * (1 - y * y))
Sigmoid = define("Sigmoid", "x", CURVES["sigmoid"], FLOATS, lambda dy, x, y: dy * y * (1 - y))
Erf = define("Erf", "x", _erf, FLOATS, lambda dy, x, y: dy * exp(-x * x) * (2 / math.pi**0.5))
Sign = define("Sign", "x", np.sign, REALS, lambda dy, x, y: dy * 0)
Floor = define("Floor", "x", np.floor, FLOATS, None)
Ceil = define("Ceil", "x", np.ceil, FLOATS, None)
Round = define("Round", "x", np.round, REALS, None)
IsNan = define("IsNan", "x", np.isnan, FLOATS)
IsInf = define("IsInf", "x", np.isinf, FLOATS)
IsFinite = define("IsFinite", "x", np.isfinite, FLOATS)
LogicalNot = define("LogicalNot", "x", np.logical_not, BOOLS)

Add = define("Add AddV2", "x y", np.add, f"{NUMBERS}O", lambda dz, *_: dz, lambda dz, *_: dz)
Sub = define("Sub", "x y", np.subtract, NUMBERS, lambda dz, *_: dz, lambda dz, *_: -dz)
Mul = define(
    "Mul", "x y", np.multiply, NUMBERS, lambda dz, x, y, z: dz * y, lambda dz, x, y, z: dz * x
)
MulNoNan: type[Elementwise] = define(
    "MulNoNan",
    "x y",
    lambda x, y: unless_zero(y, x * y),
    FLOATS,
    lambda dz, x, y, z: MulNoNan()(dz, y),
    lambda dz, x, y, z: MulNoNan()(x, dz),
)
RealDiv = define(
    "RealDiv", "x y", np.divide, "fc", lambda dz, x, y, z: dz / y, lambda dz, x, y, z: -dz * z / y
)
FloorDiv = define("FloorDiv", "x y", _floor_quotient, REALS, None, None)
FloorMod = define(
    "FloorMod",
    "x y",
    integer_safe(np.mod),
    REALS,
    lambda dz, x, y, z: dz,
    lambda dz, x, y, z: -dz * (x // y),
)
Pow = define(
    "Pow",
    "x y",
    np.power,
    NUMBERS,
    lambda dz, x, y, z: dz * y * x ** (y - 1),
    lambda dz, x, y, z: dz * z * log(selection.where_v2(x > 0, x, 1)),
)
SquaredDifference = define(
    "SquaredDifference",
    "x y",
    lambda x, y: np.square(x - y),
    REALS,
    lambda dz, x, y, z: dz * 2 * (x - y),
    lambda dz, x, y, z: dz * 2 * (y - x),
)
Maximum = define(
    "Maximum",
    "x y",
    np.maximum,
    REALS,
    lambda dz, x, y, z: _only(x >= y, dz),
    lambda dz, x, y, z: _only(x < y, dz),
)
Minimum = define(
    "Minimum",
    "x y",
    np.minimum,
    REALS,
    lambda dz, x, y, z: _only(x <= y, dz),
    lambda dz, x, y, z: _only(x > y, dz),
)
Equal = define(
    "Equal(x: T, y: T; incompatible_shape_error=True) -> z: bool", "x y", np.equal, Op.accepts
)
NotEqual = define(
    "NotEqual(x: T, y: T; incompatible_shape_error=True) -> z: bool",
    "x y",
    np.not_equal,
    Op.accepts,
)
Less = define("Less", "x y", np.less, REALS)
LessEqual = define("LessEqual", "x y", np.less_equal, REALS)
Greater = define("Greater", "x y", np.greater, REALS)
GreaterEqual = define("GreaterEqual", "x y", np.greater_equal, REALS)
LogicalAnd = define("LogicalAnd", "x y", np.logical_and, BOOLS)
LogicalOr = define("LogicalOr", "x y", np.logical_or, BOOLS)

negative: Unary = unary("negative", Neg, sparse=True)
abs_: Unary = unary("abs", Abs, sparse=True)
square: Unary = unary("square", Square, sparse=True)
sqrt: Unary = unary("sqrt", Sqrt, sparse=True)
rsqrt: Unary = unary("rsqrt", Rsqrt)
reciprocal: Unary = unary("reciprocal", Reciprocal)
exp: Unary = unary("exp", Exp)
log: Unary = unary("log", Log)
log1p: Unary = unary("log1p", Log1p)
sin: Unary = unary("sin", Sin)
cos: Unary = unary("cos", Cos)
tanh: Unary = unary("tanh", Tanh, sparse=True)
sigmoid: Unary = unary("sigmoid", Sigmoid)
erf: Unary = unary("erf", Erf, sparse=True)
sign: Unary = unary("sign", Sign, sparse=True)
floor: Unary = unary("floor", Floor)
ceil: Unary = unary("ceil", Ceil)
_round: Unary = unary("round", Round)
is_nan: Unary = unary("is_nan", IsNan)
is_inf: Unary = unary("is_inf", IsInf)
is_finite: Unary = unary("is_finite", IsFinite)
logical_not: Unary = unary("logical_not", LogicalNot)
add: Binary = binary("add", Add)
subtract: Binary = binary("subtract", Sub)
multiply: Binary = binary("multiply", Mul)
realdiv: Binary = binary("realdiv", RealDiv)
_floordiv: Binary = binary("floordiv", FloorDiv)
floormod: Binary = binary("floormod", FloorMod)
pow_: Binary = binary("pow", Pow)
squared_difference: Binary = binary("squared_difference", SquaredDifference)
maximum: Binary = binary("maximum", Maximum)
minimum: Binary = binary("minimum", Minimum)
equal: Binary = binary("equal", Equal)
not_equal: Binary = binary("not_equal", NotEqual)
less: Binary = binary("less", Less)
less_equal: Binary = binary("less_equal", LessEqual)
greater: Binary = binary("greater", Greater)
greater_equal: Binary = binary("greater_equal", GreaterEqual)
logical_and: Binary = binary("logical_and", LogicalAnd)
logical_or: Binary = binary("logical_or", LogicalOr)


def round_(x: TensorLike, name: str | None = None) -> Tensor:
    """The nearest whole number, with halves going to the even one. Integers are left alone."""
    tensor = convert_to_tensor(x)
    return tensor if tensor.dtype.is_integer else _round(tensor, name=name)


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    """Whether exactly one of `x` and `y` is true, broadcast."""
    with name_scope(name, "LogicalXor", [x, y]) as scope:
        return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), name=scope)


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
        x = convert_to_tensor(t)

        def clipped(values: Tensor) -> Tensor:
            y = maximum(minimum(values, clip_value_max), clip_value_min, name=scope)
            if not compatible(y.sizes, values.sizes):
                raise ValueError(
                    f"{scope[:-1]}: the limits would broadcast {x.name}, of shape {values.shape}, "
                    f"to {y.shape}."
                )
            return y

        return slices.changed(x, clipped)


@declare("AddN(inputs: N*T) -> sum: T")
class AddN(Op):
    accepts = NUMBERS
    views = False

    def shape(self, *terms: Spec) -> Sizes:
        return functools.reduce(merge, (term.sizes for term in terms))

    def compute(self, *terms: Array) -> Array:
        return functools.reduce(np.add, terms) if len(terms) > 1 else terms[0].copy()

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy] * len(op.inputs)


def add_n(inputs: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""
    terms = convert_together(list(inputs))
    if not terms:
        raise ValueError("add_n needs at least one tensor, but the list is empty.")
    return terms[0] if len(terms) == 1 and name is None else AddN()(*terms, name=name)
