"""`tf.test`: each assertion passes on what is true and fails on what is not."""

import collections
import os
import unittest

import numpy as np
import pytest

import slimlite.compat.v1 as tf
from slimlite.compat.importer.modules import module_at

Pair = collections.namedtuple("Pair", "a b")
NAN, HALF = float("nan"), np.float16([1])

# The name, arguments that pass, and arguments that fail.
ASSERTIONS = [
    ("AllEqual", ([1, NAN], np.array([1, NAN])), ([1, 2], [1, 3])),
    ("AllEqual", ([[1]], [[1]]), ([[1]], [1])),
    ("AllEqual", ([None, 3], tf.TensorShape([None, 3])), ([None], [1])),
    ("AllEqual", ([b"a"], np.array([b"a"], object)), ([b"a"], [1])),
    ("AllEqual", ([b"a"], ["a"]), ([b"a"], ["b"])),
    ("NotAllEqual", ([1], [2]), ([1], [1])),
    ("AllClose", ([1, NAN], [1 + 1e-7, NAN]), ([1], [1.001])),
    ("AllClose", (0, 1e-3, 0, 1e-2), ([0], 0)),
    ("AllClose", (Pair([1], 2), {"a": [1], "b": 2}), ({"a": 1}, {"a": 2})),
    ("AllClose", ([[1], [2, 3]], ([1], np.array([2, 3]))), ([[1], [2, 3]], [[1], [2, 4]])),
    ("AllClose", ({"a": {"b": 1}}, {"a": {"b": 1}}), ({"a": 1}, {"a": 1, "b": 1})),
    ("NotAllClose", ([1], [2]), ([1], [1])),
    ("AllCloseAccordingToType", (HALF, [1.001]), (np.float32([1]), [1.001])),
    ("Near", (1, 1.05, 0.1), (1, NAN, 0.1)),
    ("ArrayNear", ([1], [1.05], 0.1), ([1], [1, 1], 0.1)),
    ("NDArrayNear", (HALF, HALF, 0.1), (HALF, -HALF, 0.1)),
    ("AllGreater", ([1, 2], 0), ([1, 2], 1)),
    ("AllGreaterEqual", ([1, 2], 1), ([1, NAN], 1)),
    ("AllLess", ([1, 2], 3), ([1, 2], 2)),
    ("AllLessEqual", ([1, 2], 2), ([1, 2], 1)),
    ("AllInRange", ([1, 2], 1, 2), ([1, 2], 1, 2, False, True)),
    ("AllInSet", ([1, 1], {1, 2}), ([3], {1, 2})),
    ("DTypeEqual", (HALF, np.float16), (HALF, np.float32)),
    ("Len", ("ab", 2), ("ab", 1)),
    ("Empty", ([],), ([0],)),
    ("NotEmpty", ([0],), ([],)),
    ("Between", (1, 1, 2), (3, 1, 2)),
    ("StartsWith", ("ab", "a"), ("ab", "b")),
    ("NotStartsWith", ("ab", "b"), ("ab", "a")),
    ("EndsWith", ("ab", "b"), ("ab", "a")),
    ("NotEndsWith", ("ab", "a"), ("ab", "b")),
    ("ContainsSubset", ([1], [1, 2]), ([3], [1, 2])),
    ("SameElements", ([[1], [1], 2], [2, [1]]), ([1], [1, 2])),
    ("NoCommonElements", ([1], [2]), ([1], [1])),
    ("ItemsEqual", ([1, 2], [2, 1]), ([1, 1], [1])),
    ("DictContainsSubset", ({1: 2}, {1: 2, 3: 4}), ({1: 2}, {3: 4})),
    ("SequenceStartsWith", ([1], [1, 2]), ([], [1])),
    ("SequenceAlmostEqual", ([1], [1.001], 2), ([1], [1.1])),
    ("ProtoEquals", ("step: 1", tf.Event(step=1)), (tf.Event(), tf.Event(step=1))),
    ("RaisesWithLiteralMatch", (KeyError, "1", {}.pop, 1), (KeyError, "1", {}.pop, 11)),
]


@pytest.mark.parametrize(("name", "true", "false"), ASSERTIONS, ids=[x[0] for x in ASSERTIONS])
def test_assertion(name, true, false):
    check = getattr(tf.test.TestCase(), f"assert{name}")
    check(*true)
    with pytest.raises(AssertionError):
        check(*false)


def outcome(kind):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(kind).run(result)
    problems = {test._testMethodName: text for test, text in result.errors + result.failures}
    return result.testsRun, problems, [test._testMethodName for test, _ in result.skipped]


def test_each_test_has_its_own_graph_seeds_session_and_folder():
    seen, test_util = [], module_at("tensorflow.python.framework.test_util")

    class Suite(test_util.TensorFlowTestCase):
        @test_util.run_deprecated_v1
        def test_first(self):
            v = tf.Variable(tf.random_uniform([2]), name="v")
            self.evaluate(v.initializer)
            with self.test_session() as session:
                self.assertAllClose({"v": [v, v * 1]}, {"v": [v.eval()] * 2})
                self.assertShapeEqual(v.eval(), v)
            with self.test_session(graph=tf.Graph()) as other:
                self.assertIs(tf.get_default_graph(), other.graph)
            with self.session(), self.assertRaisesOpError("uninitialized"):
                v.eval()
            drawn = [v.name, *session.run(v), np.random.rand()]
            seen.append((drawn, session, self.get_temp_dir()))

        test_second = test_util.run_v1_only("Because.")(test_first)

        @test_util.run_v2_only
        def test_later_version(self): ...

        def test_gpu(self):
            self.enter_context(self.cached_session(force_gpu=True))

        def test_failing_thread(self):
            thread = self.checkedThread({}.pop, ["key"])
            thread.start()
            thread.join()

        def test_forgotten_thread(self):
            self.checkedThread(list).start()

    count, problems, skipped = outcome(Suite)
    assert (count, skipped) == (6, ["test_gpu", "test_later_version"])
    assert list(problems) == ["test_failing_thread", "test_forgotten_thread"], problems
    assert "KeyError" in problems["test_failing_thread"]
    (first, session, folder), (second, _, other_folder) = seen
    assert first == second and session._closed
    assert folder != other_folder and os.path.dirname(folder) == tf.test.get_temp_dir()


def test_what_is_left_to_absl_is_named_and_is_found_in_a_later_base():
    class Absl(unittest.TestCase):
        def create_tempdir(self):
            return "made"

    with pytest.raises(tf.errors.UnimplementedError, match="absltest"):
        tf.test.TestCase().create_tempdir()
    assert type("Both", (tf.test.TestCase, Absl), {})().create_tempdir() == "made"


def test_the_gradient_checker_finds_a_wrong_gradient():
    x, w = tf.placeholder(tf.float64, [2]), tf.constant([[1.0, 2, 3], [4, 5, 6]], tf.float64)
    for jacobian in tf.test.compute_gradient(x, [2], x[None] @ w, [1, 3]):
        np.testing.assert_allclose(jacobian, w.numpy())
    y, start = x * tf.stop_gradient(x), np.array([1.0, 3.0])
    assert tf.test.compute_gradient_error([x], [[2]], y, [2], [start]) == pytest.approx(3)
