"""The less common functions of each element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.graph import DTypeLike, Operation, Tensor, TensorLike, as_dtype, name_scope
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arithmetic.elementwise import (
    FLOATS,
    REALS,
    Binary,
    MulNoNan,
    Unary,
    binary,
    define,
    unary,
    unless_zero,
)
from slimlite.ops.arrays import filling
from slimlite.ops.base import Op, convert_to_tensor, convert_together, declare
from slimlite.ops.core import sources
from slimlite.ops.neural import activations

__all__ = [
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atan2",
    "Atanh",
    "Cosh",
    "DivNoNan",
    "Erfc",
    "Expm1",
    "Lgamma",
    "MulNoNan",
    "Polygamma",
    "Rint",
    "Sinh",
    "Tan",
    "TruncateDiv",
    "TruncateMod",
    "Xdivy",
    "Xlogy",
    "accumulate_n",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cosh",
    "digamma",
    "div_no_nan",
    "erfc",
    "expm1",
    "floor_div",
    "lbeta",
    "lgamma",
    "log_sigmoid",
    "multiply_no_nan",
    "polygamma",
    "polyval",
    "reciprocal_no_nan",
    "rint",
    "saturate_cast",
    "scalar_mul",
    "sinh",
    "tan",
    "truncatediv",
    "truncatemod",
    "xdivy",
    "xlogy",
]


def _each(function: Callable[[float], float]) -> Callable[[Array], Any]:
    return np.vectorize(function, otypes=[float])


def _lgamma(x: float) -> float:
    return math.inf if x <= 0 and x % 1 == 0 else math.lgamma(x)


def _digamma(x: Array) -> Any:
    x = x.astype(np.float64)
    reflected = x <= 0
    z = np.where(reflected, 1 - x, x)
    # Step up by ten, to where the asymptotic series is exact to double precision.
    steps, z = sum(1 / (z + step) for step in range(10)), z + 10
    series = np.polyval(
        [1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0], z**-2
    )
    y = np.log(z) - 0.5 / z - series - steps
    return np.where(reflected, np.where(x % 1 == 0, np.inf, y - np.pi / np.tan(np.pi * x)), y)


def _polygamma(order: float, x: float) -> float:
    if order == 0:
        return float(_digamma(np.array(x)))
    if order < 0 or order % 1 or not x > -1e6:
        return math.nan
    # Hurwitz's zeta function: the first terms one by one, and the rest by Euler and Maclaurin.
    s, terms = float(order) + 1, 20 + math.ceil(max(-x, 0))
    z = np.float64(x) + terms
    total = ((np.float64(x) + np.arange(terms)) ** -s).sum() + z ** (1 - s) / (s - 1) + z**-s / 2
    factor = s * z ** (-s - 1)
    for k, coefficient in enumerate([1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160]):
        total += coefficient * factor
        factor *= (s + 2 * k + 1) * (s + 2 * k + 2) / z**2
    return float((-1) ** s * math.gamma(s) * total)


def _truncated_quotient(x: Array, y: Array) -> Any:
    return (x - _truncated_remainder(x, y)) // y


def _truncated_remainder(x: Array, y: Array) -> Any:
    return elementwise.integer_safe(np.fmod)(x, y)


_rsqrt, _exp = elementwise.rsqrt, elementwise.exp

Tan = define("Tan", "x", np.tan, FLOATS, lambda dy, x, y: dy * (1 + y * y))
Asin = define("Asin", "x", np.arcsin, FLOATS, lambda dy, x, y: dy * _rsqrt(1 - x * x))
Acos = define("Acos", "x", np.arccos, FLOATS, lambda dy, x, y: -dy * _rsqrt(1 - x * x))
Atan = define("Atan", "x", np.arctan, FLOATS, lambda dy, x, y: dy / (1 + x * x))
Sinh = define("Sinh", "x", np.sinh, FLOATS, lambda dy, x, y: dy * cosh(x))
Cosh = define("Cosh", "x", np.cosh, FLOATS, lambda dy, x, y: dy * sinh(x))
Asinh = define("Asinh", "x", np.arcsinh, FLOATS, lambda dy, x, y: dy / cosh(y))
Acosh = define("Acosh", "x", np.arccosh, FLOATS, lambda dy, x, y: dy / sinh(y))
Atanh = define("Atanh", "x", np.arctanh, FLOATS, lambda dy, x, y: dy / (1 - x * x))
Expm1 = define("Expm1", "x", np.expm1, FLOATS, lambda dy, x, y: dy * _exp(x))
Erfc = define(
    "Erfc", "x", _each(math.erfc), FLOATS, lambda dy, x, y: dy * _exp(-x * x) * -2 / math.pi**0.5
)
Lgamma = define("Lgamma", "x", _each(_lgamma), FLOATS, lambda dy, x, y: dy * digamma(x))
Rint = define("Rint", "x", np.rint, FLOATS, None)

Atan2 = define(
    "Atan2",
    "y x",
    np.arctan2,
    FLOATS,
    lambda dz, y, x, z: dz * x / (x * x + y * y),
    lambda dz, y, x, z: -dz * y / (x * x + y * y),
)
DivNoNan = define(
    "DivNoNan",
    "x y",
    lambda x, y: unless_zero(y, x / y),
    FLOATS,
    lambda dz, x, y, z: _div_no_nan(dz, y),
    lambda dz, x, y, z: -dz * _div_no_nan(z, y),
)
Xdivy = define(
    "Xdivy",
    "x y",
    lambda x, y: unless_zero(x, x / y),
    FLOATS,
    lambda dz, x, y, z: dz * xdivy(_is_nonzero(x), y),
    lambda dz, x, y, z: -dz * xdivy(x, y * y),
)
Xlogy = define(
    "Xlogy",
    "x y",
    lambda x, y: unless_zero(x, x * np.log(y)),
    FLOATS,
    lambda dz, x, y, z: dz * xlogy(_is_nonzero(x), y),
    lambda dz, x, y, z: dz * xdivy(x, y),
)
TruncateDiv = define("TruncateDiv", "x y", _truncated_quotient, "iu", None, None)
TruncateMod = define(
    "TruncateMod Mod",
    "x y",
    _truncated_remainder,
    REALS,
    lambda dz, x, y, z: dz,
    lambda dz, x, y, z: dz * (z - x) / y,
)
Polygamma = define(
    "Polygamma",
    "a x",
    np.vectorize(_polygamma, otypes=[float]),
    FLOATS,
    None,
    lambda dz, a, x, z: dz * _polygamma_op(a + 1, x),
)

tan: Unary = unary("tan", Tan)
asin: Unary = unary("asin", Asin)
acos: Unary = unary("acos", Acos)
atan: Unary = unary("atan", Atan)
sinh: Unary = unary("sinh", Sinh)
cosh: Unary = unary("cosh", Cosh)
asinh: Unary = unary("asinh", Asinh)
acosh: Unary = unary("acosh", Acosh)
atanh: Unary = unary("atanh", Atanh)
expm1: Unary = unary("expm1", Expm1)
erfc: Unary = unary("erfc", Erfc)
lgamma: Unary = unary("lgamma", Lgamma)
rint: Unary = unary("rint", Rint)
_atan2: Binary = binary("atan2", Atan2)
_div_no_nan: Binary = binary("div_no_nan", DivNoNan)
xdivy: Binary = binary("xdivy", Xdivy)
xlogy: Binary = binary("xlogy", Xlogy)
truncatediv: Binary = binary("truncatediv", TruncateDiv)
truncatemod: Binary = binary("truncatemod", TruncateMod)
_polygamma_op: Binary = binary("polygamma", Polygamma)


def _is_nonzero(x: Tensor) -> Tensor:
    return sources.cast(elementwise.not_equal(x, 0), x.dtype)


@declare("Digamma(x: T) -> y: T")
class Digamma(Op):
    accepts = FLOATS

    def compute(self, x: Array) -> Any:
        return _digamma(x)

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [dy * polygamma(1, op.inputs[0])]


def digamma(x: TensorLike, name: str | None = None) -> Tensor:
    """The derivative of `lgamma`."""
    return Digamma()(x, name=name)


def polygamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The `a`th derivative of `digamma` at `x`."""
    return _polygamma_op(a, x, name=name)


def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The angle of each point `(x, y)`, in `[-pi, pi]`."""
    return _atan2(y, x, name=name)


def div_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x / y`, or 0 where `y` is 0."""
    return _div_no_nan(x, y, name=name or "div_no_nan")


def multiply_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x * y`, or 0 where `y` is 0, even if `x` is infinite or NaN."""
    return MulNoNan()(x, y, name=name or "multiply_no_nan")


def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """`1 / x`, or 0 where `x` is 0."""
    return _div_no_nan(1, convert_to_tensor(x), name=name or "reciprocal_no_nan")


def floor_div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """`x // y`."""
    return elementwise.floordiv(x, y, name=name or "FloorDiv")


def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))`, computed without overflow."""
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return elementwise.negative(activations.softplus(elementwise.negative(x)), name=scope)


def lbeta(x: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of the beta function, over the last axis."""
    with name_scope(name, "lbeta", [x]):
        return reductions.reduce_sum(lgamma(x), -1) - lgamma(reductions.reduce_sum(x, -1))


def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """`scalar * x`, where `scalar` must be one number."""
    x = convert_to_tensor(x)
    scalar = sources.of_rank(convert_to_tensor(scalar, x.dtype), 0, "the scalar")
    return elementwise.multiply(scalar, x, name=name)


def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """`cast`, with values that the new type cannot hold set to the nearest that it can."""
    with name_scope(name, "saturate_cast", [value]) as scope:
        x, dtype = convert_to_tensor(value), as_dtype(dtype)
        if float(x.dtype.min) < float(dtype.min):
            x = elementwise.maximum(x, dtype.min)
        if float(x.dtype.max) > float(dtype.max):
            highest = x.dtype.numpy.type(dtype.max)
            if highest.item() > dtype.max:  # It was rounded up, and would overflow.
                highest = np.nextafter(highest, highest.dtype.type(0))
            x = elementwise.minimum(x, highest)
        return sources.cast(x, dtype, name=scope)


def accumulate_n(
    inputs: Iterable[TensorLike],
    shape: Any = None,
    tensor_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`add_n` of tensors that must have this shape and dtype."""
    terms = [convert_to_tensor(each, tensor_dtype) for each in inputs]
    total = elementwise.add_n(terms, name=name or "AccumulateNV2")
    total.set_shape(shape)
    return total


def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Tensor:
    """A polynomial at `x`, from its coefficients with the highest power first."""
    with name_scope(name, "polyval", [*coeffs, x]):
        x, *terms = convert_together([x, *coeffs])
        if not terms:
            return filling.zeros_like(x)
        return functools.reduce(lambda total, term: term + total * x, terms)
