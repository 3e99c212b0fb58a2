"""Assertions on Python's own values: those that `unittest` has dropped, and absl's common ones."""

from __future__ import annotations

import re
import unittest
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import Any

from slimlite.errors import OpError

__all__ = ["PlainAssertions"]

_Case = unittest.TestCase


class PlainAssertions(unittest.TestCase):
    """Each method fails the test unless what its name says is true."""

    assert_ = failUnless = _Case.assertTrue
    failIf = _Case.assertFalse
    assertEquals = failUnlessEqual = _Case.assertEqual
    assertNotEquals = failIfEqual = _Case.assertNotEqual
    assertAlmostEquals = failUnlessAlmostEqual = _Case.assertAlmostEqual
    assertNotAlmostEquals = failIfAlmostEqual = _Case.assertNotAlmostEqual
    assertItemsEqual = _Case.assertCountEqual
    assertRegexpMatches = _Case.assertRegex
    assertNotRegexpMatches = _Case.assertNotRegex
    assertRaisesRegexp = _Case.assertRaisesRegex
    failUnlessRaises = _Case.assertRaises

    def _require(self, holds: object, problem: str, msg: object) -> None:
        if not holds:
            self.fail(problem if msg is None else f"{problem} : {msg}")

    def assertLen(self, container: Sized, expected_len: int, msg: object = None) -> None:
        problem = f"The length is {len(container)}, not {expected_len}"
        self._require(len(container) == expected_len, problem, msg)

    def assertEmpty(self, container: Sized, msg: object = None) -> None:
        self.assertLen(container, 0, msg)

    def assertNotEmpty(self, container: Sized, msg: object = None) -> None:
        self._require(len(container), f"{container!r} is empty", msg)

    def assertBetween(self, value: Any, minv: Any, maxv: Any, msg: object = None) -> None:
        self._require(minv <= value <= maxv, f"{value!r} is not within [{minv!r}, {maxv!r}]", msg)

    def assertStartsWith(self, actual: Any, expected_start: Any, msg: object = None) -> None:
        problem = f"{actual!r} does not start with {expected_start!r}"
        self._require(actual.startswith(expected_start), problem, msg)

    def assertNotStartsWith(self, actual: Any, unexpected_start: Any, msg: object = None) -> None:
        problem = f"{actual!r} starts with {unexpected_start!r}"
        self._require(not actual.startswith(unexpected_start), problem, msg)

    def assertEndsWith(self, actual: Any, expected_end: Any, msg: object = None) -> None:
        problem = f"{actual!r} does not end with {expected_end!r}"
        self._require(actual.endswith(expected_end), problem, msg)

    def assertNotEndsWith(self, actual: Any, unexpected_end: Any, msg: object = None) -> None:
        problem = f"{actual!r} ends with {unexpected_end!r}"
        self._require(not actual.endswith(unexpected_end), problem, msg)

    def assertContainsSubset(
        self, expected_subset: Iterable[Any], actual_set: Iterable[Any], msg: object = None
    ) -> None:
        actual = list(actual_set)  # Its elements need not be hashable.
        missing = [each for each in expected_subset if each not in actual]
        self._require(not missing, f"{missing} are not among {actual}", msg)

    def assertSameElements(
        self, expected_seq: Iterable[Any], actual_seq: Iterable[Any], msg: object = None
    ) -> None:
        """Neither their order nor their repeats matter."""
        expected, actual = list(expected_seq), list(actual_seq)
        self.assertContainsSubset(expected, actual, msg)
        self.assertContainsSubset(actual, expected, msg)

    def assertNoCommonElements(
        self, expected_seq: Iterable[Any], actual_seq: Iterable[Any], msg: object = None
    ) -> None:
        common = set(expected_seq).intersection(actual_seq)
        self._require(not common, f"Both have {common}", msg)

    def assertDictContainsSubset(
        self, subset: Mapping[Any, Any], dictionary: Mapping[Any, Any], msg: object = None
    ) -> None:
        shared = {key: dictionary[key] for key in subset if key in dictionary}
        self.assertEqual(dict(subset), shared, msg)

    def assertSequenceStartsWith(
        self, prefix: Collection[Any], whole: Iterable[Any], msg: object = None
    ) -> None:
        """An empty prefix is the start of an empty sequence alone."""
        self.assertEqual(list(prefix), list(whole)[: len(prefix) or None], msg)

    def assertSequenceAlmostEqual(
        self,
        expected_seq: Sequence[Any],
        actual_seq: Sequence[Any],
        places: Any = None,
        msg: object = None,
        delta: Any = None,
    ) -> None:
        self.assertLen(actual_seq, len(expected_seq), msg)
        for expected, actual in zip(expected_seq, actual_seq):
            self.assertAlmostEqual(expected, actual, places, msg, delta)

    def assertRaisesWithLiteralMatch(
        self,
        expected_exception: Any,
        expected_exception_message: str,
        callable_obj: Callable[..., object] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        pattern = rf"\A{re.escape(expected_exception_message)}\Z"
        call = () if callable_obj is None else (callable_obj, *args)
        return self.assertRaisesRegex(expected_exception, pattern, *call, **kwargs)

    @contextmanager
    def assertRaisesWithPredicateMatch(
        self, exception_type: Any, expected_err_re_or_predicate: Any
    ) -> Iterator[None]:
        """The second argument is a pattern for the message, or a function of the exception."""
        test = expected_err_re_or_predicate
        with self.assertRaises(exception_type) as caught:
            yield
        error = caught.exception
        fits = test(error) if callable(test) else re.search(test, str(error))
        self._require(fits, f"{error!r} does not match {test!r}", None)

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> Any:
        return self.assertRaisesWithPredicateMatch(OpError, expected_err_re_or_predicate)

    def assertProtoEquals(
        self, expected_message_maybe_ascii: Any, message: Any, msg: object = None
    ) -> None:
        """The expected message may be given in text format."""
        from google.protobuf import text_format

        expected = expected_message_maybe_ascii
        if isinstance(expected, str):
            expected = text_format.Merge(expected, type(message)())
        self.assertIsInstance(expected, type(message), msg)
        wanted, found = map(text_format.MessageToString, (expected, message))
        self.assertMultiLineEqual(wanted, found, msg)
