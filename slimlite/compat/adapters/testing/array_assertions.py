"""Assertions on arrays, and on tensors, which are evaluated first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.compat.adapters.testing.plain_assertions import PlainAssertions
from slimlite.graph import Operand, Tensor, TensorShape, nest
from slimlite.runtime import run

__all__ = ["ArrayAssertions"]

_MOST_SHOWN = 8


def _is_ragged(value: object) -> bool:
    """Whether it is a list whose items make no single array."""
    if not isinstance(value, list | tuple):
        return False
    if any(isinstance(each, Mapping) or _is_ragged(each) for each in value):
        return True
    return len({np.shape(each) for each in value}) > 1


class ArrayAssertions(PlainAssertions):
    """Each method fails the test unless what its name says is true. NaN equals NaN."""

    def evaluate(self, tensors: Any) -> Any:
        """The values of a nest of tensors."""
        return run(tensors)

    def _evaluated(self, value: Any) -> Any:
        leaves = nest.flatten(value)
        if not any(isinstance(each, Operand) for each in leaves):
            return value
        found = iter(self.evaluate([each for each in leaves if isinstance(each, Operand)]))
        return nest.map_structure(lambda x: next(found) if isinstance(x, Operand) else x, value)

    def _array(self, value: Any) -> Array:
        value = value.as_list() if isinstance(value, TensorShape) else self._evaluated(value)
        return np.array(value, object) if _is_ragged(value) else np.asarray(value)

    def _pair(self, a: Any, b: Any, msg: object) -> tuple[Array, Array]:
        a, b = self._array(a), self._array(b)
        self._require(a.shape == b.shape, f"Shape mismatch: {a.shape} and {b.shape}", msg)
        return a, b

    def _all(self, holds: Any, problem: str, msg: object, *arrays: Array) -> None:
        wrong = ~np.asarray(holds, bool)
        if wrong.any():
            places = np.argwhere(wrong)[:_MOST_SHOWN].tolist()
            values = " and ".join(str(each[wrong][:_MOST_SHOWN].tolist()) for each in arrays)
            counted = f"{wrong.sum()} of {wrong.size} elements are {problem}"
            self._require(False, f"{counted}, first at {places}: {values}", msg)

    def assertAllEqual(self, a: Any, b: Any, msg: object = None) -> None:
        a, b = self._pair(a, b, msg)
        if {a.dtype.kind, b.dtype.kind} == {"S", "U"}:  # NumPy used to find these comparable.
            a, b = (np.char.encode(x, "utf-8") if x.dtype.kind == "U" else x for x in (a, b))
        self._all((a == b) | ((a != a) & (b != b)), "not equal", msg, a, b)

    def assertNotAllEqual(self, a: Any, b: Any, msg: object = None) -> None:
        with self.assertRaises(AssertionError, msg=f"All elements are equal. {msg or ''}"):
            self.assertAllEqual(a, b)

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: object = None
    ) -> None:
        """They may be nests of arrays, with the same structure."""
        a, b = (x._asdict() if hasattr(x, "_asdict") else x for x in map(self._evaluated, (a, b)))
        if isinstance(a, Mapping) or isinstance(b, Mapping):
            self._require(isinstance(a, Mapping) == isinstance(b, Mapping), "One is a dict", msg)
            self.assertCountEqual(a, b, msg)
            for key in a:
                self.assertAllClose(a[key], b[key], rtol, atol, f"{msg or ''}[{key!r}]")
        elif _is_ragged(a) or _is_ragged(b):
            self.assertLen(b, len(a), msg)
            for place, pair in enumerate(zip(a, b)):
                self.assertAllClose(*pair, rtol, atol, f"{msg or ''}[{place}]")
        else:
            a, b = (x.astype(float) if x.dtype == object else x for x in self._pair(a, b, msg))
            close = np.isclose(a, b, rtol, atol, equal_nan=True)
            self._all(close, f"not close with rtol={rtol} and atol={atol}", msg, a, b)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        with self.assertRaises(AssertionError, msg="All elements are close."):
            self.assertAllClose(a, b, **kwargs)

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: object = None,
    ) -> None:
        """The tolerances are the widest of those for the types of `a` and `b`."""
        a, b = self._pair(a, b, msg)
        by_type = {
            "float32": (float_rtol, float_atol),
            "complex64": (float_rtol, float_atol),
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        pairs = [(rtol, atol), *(by_type.get(x.dtype.name, (0, 0)) for x in (a, b))]
        self.assertAllClose(a, b, *np.max(pairs, 0), msg=msg)  # type: ignore[misc]

    def assertNear(self, f1: float, f2: float, err: float, msg: object = None) -> None:
        self._require(f1 == f2 or abs(f1 - f2) <= err, f"{f1} is not within {err} of {f2}", msg)

    def assertArrayNear(
        self, farray1: Sequence[float], farray2: Sequence[float], err: float, msg: object = None
    ) -> None:
        self.assertLen(farray2, len(farray1), msg)
        for f1, f2 in zip(farray1, farray2):
            self.assertNear(float(f1), float(f2), err, msg)

    def assertNDArrayNear(
        self, ndarray1: Array, ndarray2: Array, err: float, msg: object = None
    ) -> None:
        """The norm of their difference is less than `err`."""
        self.assertLess(np.linalg.norm(ndarray1 - ndarray2), err, msg)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        self.assertGreater(self._array(a).min(), comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        self.assertGreaterEqual(self._array(a).min(), comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        self.assertLess(self._array(a).max(), comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        self.assertLessEqual(self._array(a).max(), comparison_target)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: float,
        upper_bound: float,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        x = self._array(target)
        above = x > lower_bound if open_lower_bound else x >= lower_bound
        below = x < upper_bound if open_upper_bound else x <= upper_bound
        self._all(above & below, f"not between {lower_bound} and {upper_bound}", None, x)

    def assertAllInSet(self, target: Any, expected_set: Iterable[Any]) -> None:
        x, expected = self._array(target), list(expected_set)
        self._all(np.isin(x, expected), f"not among {expected}", None, x)

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        self.assertEqual(self._array(target).dtype, expected_dtype)

    def assertShapeEqual(self, np_array: Array, tf_tensor: Tensor, msg: object = None) -> None:
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)
