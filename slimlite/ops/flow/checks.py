"""Ops that check values as the graph runs. A check that fails on constants raises at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from slimlite import errors
from slimlite._types import Array
from slimlite.graph import DTypeLike, Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes, count
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.base import Op, convert_to_tensor, convert_together, declare, either
from slimlite.ops.core import sources
from slimlite.ops.flow import dependencies

__all__ = [
    "Assert",
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_integer",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_negative",
    "assert_non_negative",
    "assert_non_positive",
    "assert_none_equal",
    "assert_positive",
    "assert_rank",
    "assert_rank_at_least",
    "assert_rank_in",
    "assert_scalar",
    "assert_type",
    "check_numerics",
    "summarized",
    "verify_tensor_all_finite",
]

_Data = Sequence[TensorLike] | None


def summarized(value: Array, entries: int | None) -> str:
    """The first entries of an array as text: three by default, and all for a negative number."""
    entries = 3 if entries is None else value.size if entries < 0 else entries
    items = value.ravel()[:entries]
    words = (x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in items)
    return f"[{' '.join(words)}{'...' if value.size > entries else ''}]"


@declare("Assert(condition: bool, data: *T; summarize=3)")
class _Assert(dependencies.NoOp):
    summarize: int
    signature = "BA*"
    stateful = True

    def shape(self, *inputs: Spec) -> list[Sizes]:
        if count(inputs[0].sizes) not in (None, 1):
            raise ValueError("the condition must be a single bool. Use reduce_all on it.")
        return []

    def compute(self, *inputs: Array) -> list[Array]:
        if not inputs[0]:
            data = " ".join(summarized(each, self.summarize) for each in inputs[1:])
            raise errors.InvalidArgumentError(f"assertion failed: {data}")
        return []


def Assert(
    condition: TensorLike,
    data: Sequence[TensorLike],
    summarize: int | None = None,
    name: str | None = None,
) -> Operation:
    """An op that raises InvalidArgumentError, showing `data`, unless the condition holds.

    Like every check, it runs only if it is fetched or is a control dependency.
    """
    with name_scope(name, "Assert", [condition, *data]):
        return _Assert(3 if summarize is None else summarize).build(condition, *data)


def _assert_all(
    holds: Tensor,
    claim: str,
    shown: Sequence[Tensor],
    data: _Data,
    summarize: int | None,
    message: Any,
) -> Operation:
    if data is None:
        data = [] if message is None else [message]
        data.append(f"Condition {claim} did not hold element-wise:")
        for letter, tensor in zip("xy", shown):
            data += [f"{letter} ({tensor.name}) = ", tensor]
    op = Assert(reductions.reduce_all(holds), data, summarize)
    known = [each.known for each in op.inputs]
    if known[0] is not None and not known[0]:
        op.definition.compute(*(each for each in known if each is not None))
    return op


class _Comparison(Protocol):
    def __call__(
        self,
        x: TensorLike,
        y: TensorLike,
        data: _Data = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation: ...


def _comparison(public_name: str, claim: str, test: elementwise.Binary) -> _Comparison:
    def check(
        x: TensorLike,
        y: TensorLike,
        data: _Data = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, public_name, [x, y]):
            x, y = convert_together([x, y])
            return _assert_all(test(x, y), claim, [x, y], data, summarize, message)

    check.__name__ = check.__qualname__ = public_name
    check.__doc__ = f"An `Assert` that `{claim}` everywhere."
    return check


class _Sign(Protocol):
    def __call__(
        self,
        x: TensorLike,
        data: _Data = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation: ...


def _sign(public_name: str, claim: str, test: elementwise.Binary) -> _Sign:
    def check(
        x: TensorLike,
        data: _Data = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, public_name, [x]):
            x = convert_to_tensor(x)
            return _assert_all(test(x, 0), claim, [x], data, summarize, message)

    check.__name__ = check.__qualname__ = public_name
    check.__doc__ = f"An `Assert` that `{claim}` everywhere."
    return check


assert_equal = _comparison("assert_equal", "x == y", elementwise.equal)
assert_none_equal = _comparison("assert_none_equal", "x != y", elementwise.not_equal)
assert_less = _comparison("assert_less", "x < y", elementwise.less)
assert_less_equal = _comparison("assert_less_equal", "x <= y", elementwise.less_equal)
assert_greater = _comparison("assert_greater", "x > y", elementwise.greater)
assert_greater_equal = _comparison("assert_greater_equal", "x >= y", elementwise.greater_equal)
assert_positive = _sign("assert_positive", "x > 0", elementwise.greater)
assert_negative = _sign("assert_negative", "x < 0", elementwise.less)
assert_non_negative = _sign("assert_non_negative", "x >= 0", elementwise.greater_equal)
assert_non_positive = _sign("assert_non_positive", "x <= 0", elementwise.less_equal)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    data: _Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An `Assert` that `|x - y| < atol + rtol * |y|`. Both default to ten machine epsilons."""
    with name_scope(name, "assert_near", [x, y]):
        x, y = convert_together([x, y])
        rtol, atol = (10 * np.finfo(x.dtype.numpy).eps if t is None else t for t in (rtol, atol))
        near = abs(x - y) < abs(y) * rtol + atol
        return _assert_all(near, "x near y", [x, y], data, summarize, message)


def _assert_rank(
    x: Tensor, holds: Tensor, wanted: str, data: _Data, summarize: int | None, message: Any
) -> Operation:
    claim = f"Tensor {x.name} must have rank {wanted}."
    if holds.known is not None and not holds.known:
        raise ValueError(f"{message or ''} {claim} Received shape {x.shape}.".lstrip())
    usual = ["" if message is None else message, claim, "Received shape:", sources.shape(x)]
    return Assert(holds, usual if data is None else data, summarize)


def assert_rank(
    x: TensorLike,
    rank: TensorLike,
    data: _Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An `Assert` that `x` has this rank."""
    with name_scope(name, "assert_rank", [x, rank]):
        x = convert_to_tensor(x)
        holds = elementwise.equal(sources.rank(x), rank)
        return _assert_rank(x, holds, str(rank), data, summarize, message)


def assert_rank_at_least(
    x: TensorLike,
    rank: TensorLike,
    data: _Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An `Assert` that `x` has this rank or more."""
    with name_scope(name, "assert_rank_at_least", [x, rank]):
        x = convert_to_tensor(x)
        return _assert_rank(
            x, sources.rank(x) >= rank, f"at least {rank}", data, summarize, message
        )


def assert_rank_in(
    x: TensorLike,
    ranks: Sequence[TensorLike],
    data: _Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An `Assert` that `x` has one of these ranks."""
    with name_scope(name, "assert_rank_in", [x]):
        x = convert_to_tensor(x)
        holds = reductions.reduce_any(elementwise.equal(sources.rank(x), list(ranks)))
        return _assert_rank(x, holds, f"in {tuple(ranks)}", data, summarize, message)


def assert_scalar(tensor: TensorLike, name: str | None = None, message: Any = None) -> Tensor:
    """The tensor, after raising ValueError unless it is known to be a scalar."""
    x = convert_to_tensor(tensor, name=name or "assert_scalar")
    if x.sizes != ():
        raise ValueError(
            f"{message or ''} Expected scalar shape for {x.name}, saw {x.shape}.".lstrip()
        )
    return x


def assert_type(
    tensor: TensorLike, tf_type: DTypeLike, message: Any = None, name: str | None = None
) -> Operation:
    """Raise TypeError now unless the tensor has this dtype."""
    with name_scope(name, "assert_type", [tensor]):
        x = convert_to_tensor(tensor)
        if x.dtype != tf_type:
            raise TypeError(f"{message or ''} {x.name} must be of type {tf_type}.".lstrip())
        return dependencies.no_op("statically_determined_correct_type")


def assert_integer(x: TensorLike, message: Any = None, name: str | None = None) -> Operation:
    """Raise TypeError now unless the tensor holds integers."""
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x)
        if not x.dtype.is_integer:
            raise TypeError(f"{message or ''} {x.name} must be integers, not {x.dtype}.".lstrip())
        return dependencies.no_op("statically_determined_was_integer")


@declare("CheckNumerics(tensor: T; message: string) -> output: T")
class CheckNumerics(Op):
    message: str
    accepts = "f"
    stateful = True

    def compute(self, x: Array) -> Array:
        if not np.isfinite(x).all():
            found = [word for word, test in (("Inf", np.isinf), ("NaN", np.isnan)) if test(x).any()]
            raise ValueError(f"{self.message} : Tensor had {' and '.join(found)} values")
        return x

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [check_numerics(dy, f"The gradient is not finite. {self.message}")]


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """The same value, or InvalidArgumentError with this message if it holds NaN or infinity."""
    return CheckNumerics(message)(tensor, name=name)


def verify_tensor_all_finite(
    t: TensorLike = None,
    msg: str | None = None,
    name: str | None = None,
    x: TensorLike = None,
    message: str | None = None,
) -> Tensor:
    """`check_numerics` under its other name."""
    value, text = either(x, t, "x", "t"), either(message, msg, "message", "msg")
    with name_scope(name, "VerifyFinite", [value]):
        return check_numerics(value, text or "", name="control_dependency")
