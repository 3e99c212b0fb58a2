"""What runs, and in what order: branches, loops, checks and calls of Python."""

import io

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite import ops

Invalid = tf.errors.InvalidArgumentError


@pytest.fixture(params=[True, False], ids=["planner", "interpreter"])
def run(request, fresh_graph):
    with tf.Session(optimize=request.param) as session:
        yield session.run


def noting(calls, number):
    """A branch that gives a number, and notes it down when it runs."""
    return lambda: tf.py_func(lambda: calls.append(number) or np.int32(number), [], "int32")


def test_cond_runs_one_branch(run):
    calls, flag = [], tf.placeholder("bool", [])
    y = tf.cond(flag, noting(calls, 1), noting(calls, 2))
    assert [run(y, {flag: each}) for each in (True, False, True)] == calls == [1, 2, 1]


def test_a_branch_not_taken_changes_nothing(run):
    flag, total = tf.placeholder("bool", []), tf.Variable(0)
    step = tf.cond(flag, lambda: tf.group(tf.assign_add(total, 1)), tf.no_op)
    run(total.initializer)
    for each in (True, False, True):
        run(step, {flag: each})
    assert run(total) == 2
    assert run(tf.cond(flag, lambda: tf.assign(total, 9), lambda: 0), {flag: False}) == 0
    assert run(total) == 2


def test_shapes_need_not_fit_in_a_branch_that_is_never_taken(run):
    x = tf.ones([3, 2])
    y = tf.cond(tf.shape(x)[0] > 0, lambda: x, lambda: tf.reshape(x, [-1, 4]))
    assert y.shape.as_list() == [None, None]
    assert run(y).shape == (3, 2)
    with pytest.raises(ValueError, match="Cannot reshape"):
        tf.cond(tf.shape(x)[0] < 0, lambda: x, lambda: tf.reshape(x, [-1, 4]))


def test_cond_unpacks_one_result_unless_strict():
    flag = tf.constant(True)
    assert isinstance(tf.cond(flag, lambda: [1], lambda: [2]), tf.Tensor)
    assert isinstance(tf.cond(flag, lambda: [1], lambda: [2], strict=True), list)


def test_smart_cond_builds_one_branch_if_it_can():
    assert ops.smart_cond(tf.constant(3) > 2, lambda: "built", pytest.fail) == "built"
    flag = tf.placeholder_with_default(True, [])
    assert slim.run(ops.smart_cond(flag, lambda: 1, lambda: 2), {flag: False}) == 2


def test_case_runs_the_first_true_branch(run):
    calls, n = [], tf.placeholder("int32", [])
    pairs = [(n < 0, noting(calls, 1)), (n < 5, noting(calls, 2))]
    y = tf.case(pairs, noting(calls, 3))
    assert [run(y, {n: each}) for each in (-1, 0, 5)] == calls == [1, 2, 3]
    with pytest.raises(Invalid, match="More than one case"):
        run(tf.case(pairs, lambda: 0, exclusive=True), {n: -1})
    with pytest.raises(Invalid, match="No case is true"):
        run(tf.case(pairs), {n: 5})


def test_a_loop_updates_a_variable_and_draws_anew_in_each_iteration(run):
    total = tf.Variable(0)

    def body(i, draws):
        with tf.control_dependencies([tf.assign_add(total, i)]):
            return i + 1, draws.write(i, tf.random_uniform([], seed=1))

    _, draws = tf.while_loop(lambda i, _: i < 5, body, [0, tf.TensorArray("float32", 5)])
    run(total.initializer)
    assert len(set(run(draws.stack()))) == 5
    assert run(total) == 10


def test_a_loop_in_a_branch_not_taken_does_not_run(run):
    calls, flag = [], tf.placeholder("bool", [])
    y = tf.cond(
        flag,
        lambda: tf.while_loop(lambda i: i < 3, lambda i: i + noting(calls, 1)(), [0]),
        lambda: -1,
    )
    assert (run(y, {flag: False}), calls) == (-1, [])
    assert (run(y, {flag: True}), calls) == (3, [1, 1, 1])


def test_a_loop_variable_keeps_its_shape(run):
    with pytest.raises(ValueError, match="shape_invariants"):
        tf.while_loop(lambda x: True, lambda x: tf.concat([x, x], 0), [tf.ones([2])])
    times = tf.placeholder("int32", [1])
    y = tf.while_loop(lambda x: True, lambda x: tf.tile(x, times), [tf.ones([2])])
    with pytest.raises(Invalid, match="shape_invariants"):
        run(y, {times: [2]})


def test_map_fn_applies_a_layer_to_each_image(run):
    images = tf.placeholder("float32", [None, 4, 4, 1])
    with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
        each = tf.map_fn(lambda image: slim.conv2d(image[None], 2, 3, scope="conv")[0], images)
        whole = slim.conv2d(images, 2, 3, scope="conv")
    run(tf.global_variables_initializer())
    for count in (3, 0):
        found = run([each, whole], {images: np.random.default_rng(0).random((count, 4, 4, 1))})
        np.testing.assert_allclose(*found, atol=1e-6)


def test_scan_matches_dicts_by_key(run):
    def step(state, x):
        return {"sum": state["sum"] + x, "last": x}

    found = run(tf.scan(step, tf.constant([1, 2, 3]), {"last": 0, "sum": 0}))
    assert (found["last"].tolist(), found["sum"].tolist()) == ([1, 2, 3], [1, 3, 6])


def test_writing_leaves_the_earlier_tensor_array_as_it_was(run):
    first = tf.TensorArray("int32", 3, element_shape=[]).write(0, 1)
    second, sibling = first.write(1, 2), first.write(2, 3)
    arrays = [first, second, sibling, second.write(0, 4).write(2, 5)]
    found = run([each.stack() for each in arrays])
    assert np.array(found).tolist() == [[1, 0, 0], [1, 2, 0], [1, 0, 3], [4, 2, 5]]


def test_with_dependencies_and_tuple_wait(run):
    calls = []
    assert run(ops.with_dependencies([noting(calls, 1)()], 7)) == 7
    assert run(tf.tuple([tf.constant(8), noting(calls, 2)()])[0]) == 8
    assert calls == [1, 2]


def test_py_func_gets_copies_and_runs_every_time(run):
    calls, x = [], tf.constant([1.0, 2.0])

    def double(array):
        calls.append(array)
        array *= 2
        return array

    y = tf.py_func(double, [x], "float32")
    assert [np.array(run([x, y])).tolist() for _ in range(2)] == [[[1, 2], [2, 4]]] * 2
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda: np.ones(1), Invalid, "is float64, but Tout says float32"),
        (lambda: (1, 2), Invalid, "returns 2 values, not 1"),
        (lambda: {}["key"], tf.errors.UnknownError, "KeyError"),
        (lambda: next(iter([])), tf.errors.OutOfRangeError, "StopIteration"),
    ],
)
def test_py_func_errors(function, error, message):
    with pytest.raises(error, match=message):
        tf.py_func(function, [], "float32").numpy()


def test_printing(run, capsys):
    x, stream = tf.range(10), io.StringIO()
    y = tf.Print(x, [x, "text"], "x is ", first_n=2, summarize=4)
    assert [run(y).tolist() for _ in range(3)] == [list(range(10))] * 3
    assert capsys.readouterr().err == "x is [0 1 2 3...][text]\n" * 2
    run(tf.print("x:", x, output_stream=stream, summarize=2, sep="", end="!"))
    assert stream.getvalue() == "x:[0 1 ... 8 9]!"


@pytest.mark.parametrize(
    ("name", "others", "good", "bad"),
    [
        ("equal", [1], [1, 1], [1, 2]),
        ("none_equal", [1], [0, 2], [0, 1]),
        ("less", [1], 0, 1),
        ("less_equal", [1], 1, 2),
        ("greater", [1], 2, 1),
        ("greater_equal", [1], 1, 0),
        ("near", [1], 1 + 1e-7, 1.001),
        ("positive", [], 1, 0),
        ("negative", [], -1, 0),
        ("non_negative", [], 0, -1),
        ("non_positive", [], 0, 1),
        ("rank", [1], [0], 0),
        ("rank_at_least", [1], [[0]], 0),
        ("rank_in", [(0, 2)], [[0]], [0]),
    ],
)
def test_an_assert_fails_in_the_run_or_at_once_if_it_can(name, others, good, bad):
    check, x = getattr(tf, f"assert_{name}"), tf.placeholder("float32")
    with tf.control_dependencies([check(x, *others, message="Mind this.")]):
        y = tf.identity(x)
    np.testing.assert_allclose(slim.run(y, {x: good}), good, rtol=1e-6)
    with pytest.raises(Invalid, match="Mind this"):
        slim.run(y, {x: bad})
    with pytest.raises(ValueError if "rank" in name else Invalid, match="Mind this"):
        check(np.float32(bad), *others, message="Mind this.")


def test_check_numerics(run):
    x = tf.placeholder("float32")
    y = tf.sqrt(tf.check_numerics(x, "the input"))
    with pytest.raises(Invalid, match="the input : Tensor had Inf and NaN values"):
        run(y, {x: [np.nan, np.inf]})
    with pytest.raises(Invalid, match="gradient is not finite"):
        run(tf.gradients(y, x), {x: 0})
