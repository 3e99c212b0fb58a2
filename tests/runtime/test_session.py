import gc
import inspect
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slimlite as slim
from slimlite import errors
from slimlite.runtime import InteractiveSession, get_default_session


@pytest.fixture(params=[True, False], ids=["planned", "interpreted"])
def session(request):
    with slim.Session(optimize=request.param) as session:
        yield session


def test_results_come_in_the_structure_of_the_fetches(session):
    Pair = namedtuple("Pair", "first second")
    one, text = slim.constant(1, name="one"), slim.constant("é")
    found = session.run(OrderedDict(a=[one, (one.op, "one:0")], b=Pair(text, {}), c="one"))
    assert found == OrderedDict(a=[1, (None, 1)], b=Pair("é".encode(), {}), c=None)
    assert (type(found), type(found["b"]), type(found["a"][0])) == (OrderedDict, Pair, np.int32)


def test_any_tensor_can_be_fed_by_object_or_by_name(session):
    x, weight = slim.placeholder("float32", [None]), slim.Variable(5.0)
    inner = slim.nn.relu(x, name="inner")
    assert session.run(inner * weight, {"inner:0": [-1], weight: 2}) == [-2]
    assert session.run(inner * weight, {(x, weight): ([3], 2)}) == [6]


def test_feeding_one_output_leaves_the_others(session):
    first, second = slim.array.unstack(slim.constant([1, 2]))
    assert session.run(first + second, {first: 10}) == 12


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (np.zeros(3), ValueError, r"shape \[3\] for x:0.*\[\?, 3\]. Add a batch axis"),
        ([["a", "b", "c"]], ValueError, "to x:0, which is float32"),
        ([[1, 2, 3], [1]], ValueError, "to x:0"),
        (None, TypeError, "needs an array"),
    ],
)
def test_a_bad_feed_names_its_tensor(session, value, error, words):
    x = slim.placeholder("float32", [None, 3], "x")
    with pytest.raises(error, match=words):
        session.run(x, {x: value})


def test_a_constant_that_decided_the_graph_cannot_be_fed(session):
    training = slim.constant(False)
    y = slim.dropout([1.0], is_training=training)
    with pytest.raises(ValueError, match="may not be fed"):
        session.run(y, {training: True})


def test_bad_fetches(session):
    with pytest.raises(TypeError, match="overwritten with the result"):
        session.run(np.float32(1))
    with slim.Graph().as_default():
        stranger = slim.constant(1)
    with pytest.raises(ValueError, match="not an element of this graph"):
        session.run(stranger)
    with pytest.raises(NotImplementedError, match="run_metadata"):
        session.run([], None, slim.protos.RunOptions(trace_level=3), slim.protos.RunMetadata())


def test_a_missing_feed_names_the_placeholder(session):
    with pytest.raises(errors.InvalidArgumentError, match=r"images .*You must feed"):
        session.run(slim.placeholder("float32", [2], "images") + 1)


def test_a_failing_op_gives_its_name_shapes_and_the_line_that_built_it(session):
    x = slim.placeholder("float32", [1, None, None, 1])
    y, line = slim.max_pool2d(x, 5, scope="pool1"), inspect.currentframe().f_lineno
    assert session.run(y, {x: np.ones((1, 5, 5, 1))}).shape == (1, 1, 1, 1)
    with pytest.raises(ValueError) as failure:
        session.run(y, {x: np.ones((1, 4, 9, 1))})
    assert isinstance(failure.value, errors.InvalidArgumentError) and failure.value.op is y.op
    assert str(failure.value).startswith("pool1/MaxPool (MaxPool on [1, 4, 9, 1]): the 5x5 window")
    assert str(failure.value).endswith(f"{__file__}:{line}.")


def test_a_result_too_large_for_memory_names_the_layer(session):
    size = slim.placeholder("int32", [2])
    y = slim.resize2d(np.ones((1, 2, 2, 64), "float32"), size, scope="huge")
    session.run(y, {size: [3, 3]})
    with pytest.raises(errors.ResourceExhaustedError, match=r"huge/.* needs 238,418.6 GiB"):
        session.run(y, {size: [10**6, 10**6]})


def test_results_and_feeds_belong_to_the_caller(session):
    source = np.ones((1, 40, 40, 2), "float32")
    x, weights, fixed = (
        slim.placeholder("float32", source.shape),
        slim.Variable(source),
        slim.constant(source),
    )
    y = slim.max_pool2d(x, 1, 1)
    fetches = [x, weights, fixed, y, y, slim.array.identity(y), x[0], weights.assign(x)]
    session.run(weights.initializer)
    source += 1  # The constant and the variable took copies.
    first = session.run(fetches, {x: source})
    kept = [each.copy() for each in first]
    for each in session.run(fetches, {x: source}):
        each[...] = -1
    for place, (each, expected) in enumerate(zip(first, kept)):
        np.testing.assert_array_equal(each, expected)
        assert not any(np.shares_memory(each, other) for other in [source, *first[:place]])
    assert (source == 2).all() and (session.run(weights) == 2).all() and (fixed.numpy() == 1).all()


def test_a_run_reads_variables_as_they_were_unless_told_to_wait(session):
    count = slim.Variable(1)
    step = count.assign_add(1)
    before = count * 10
    with slim.control_dependencies([step]):
        after = count * 10
    session.run(count.initializer)
    assert session.run([step, before, after, count]) == [2, 10, 20, 2]


def test_each_session_has_its_own_values(session):
    count = slim.Variable(1, name="count")
    session.run(count.initializer)
    with pytest.raises(errors.FailedPreconditionError, match="uninitialized value count"):
        slim.Session().run(count + 1)


def test_variables_may_be_initialized_from_others(session):
    first = slim.Variable(slim.array.random_normal([3]))
    second, third = slim.Variable(first * 2), slim.Variable(first.initialized_value() * 3)
    for _ in range(2):
        session.run(slim.global_variables_initializer())
        a, b, c = session.run([first, second, third])
        np.testing.assert_allclose([b, c], [a * 2, a * 3])


def test_cond_runs_only_the_branch_taken(session):
    flag, left, right = slim.placeholder("bool", []), slim.Variable(0), slim.Variable(0)
    outside = right.assign_add(100)  # Built outside, so it runs either way, as in TensorFlow.
    inside = []

    def taken():
        inside.append(left.assign_add(1))
        return inside[0] + outside * 0

    y = slim.cond(flag, taken, lambda: slim.constant(-1))
    session.run(slim.global_variables_initializer())
    assert [session.run(y, {flag: value}) for value in (True, False, True)] == [1, -1, 2]
    assert session.run([left, right]) == [2, 300]
    with pytest.raises(errors.InvalidArgumentError, match="branch of cond that was not taken"):
        session.run(inside[0], {flag: False})


def test_a_loop_reads_and_updates_variables(session):
    total, limit = slim.Variable(0), slim.placeholder("int32", [])

    def body(i, _):
        with slim.control_dependencies([total.assign_add(i)]):
            return i + 1, total * 1

    last = slim.while_loop(lambda i, _: i < limit, body, [0, 0])
    session.run(total.initializer)
    assert session.run([last, total], {limit: 5}) == [[5, 10], 10]


def test_threads_lose_no_update(session):
    count = slim.Variable(0)
    step = count.assign_add(1)
    session.run(count.initializer)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: session.run(step), range(200))) == list(range(1, 201))


def test_loading_is_all_or_nothing(session):
    a, b = slim.Variable([1.0]), slim.Variable([1.0], name="b")
    session.load({a: [2], b: [2]})
    with pytest.raises(ValueError, match=r"shape \[2\] for b:0"):
        session.load({a: [3], b: [3, 3]})
    assert session.run(a) == [2]


def test_a_closed_session_refuses_to_run():
    with slim.Session() as session:
        assert get_default_session() is session
    assert get_default_session() is None
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(slim.constant(1))


def test_an_interactive_session_is_the_default_until_closed():
    count, session = slim.Variable(1), InteractiveSession()
    count.load(5)
    assert session.run(count) == count.eval() == 5
    session.close()
    assert get_default_session() is None


def test_without_a_session_variables_are_initialized_once_on_first_use():
    first = slim.Variable(slim.array.random_normal([3]))
    second = slim.Variable(first * 2)
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: np.asarray(second + 0), range(8)))
    np.testing.assert_array_equal(seen, [first.numpy() * 2] * 8)


@pytest.mark.parametrize("used_before", [False, True])
def test_weights_are_never_invented_for_a_variable_that_a_session_has_set(used_before):
    weights = slim.Variable(1.0, name="weights")
    y = weights * 2
    if used_before:
        assert y.numpy() == 2
    session, line = slim.Session(), inspect.currentframe().f_lineno
    session.load({weights: 5})
    with pytest.raises(errors.FailedPreconditionError, match=f"weights .*{__file__}:{line}"):
        y.numpy()
    with session.as_default():
        assert y.numpy() == 10


def test_values_that_were_loaded_without_a_session_are_kept():
    weights = slim.Variable(1.0)
    weights.load(3)
    slim.Session().load({weights: 5})
    assert weights.numpy() == 3


def test_a_callable_feeds_its_arguments_in_order():
    a, b = slim.placeholder("int32"), slim.placeholder("int32")
    assert slim.Session().make_callable(a - b, [a, b])(5, 3) == 2


def test_graph_def_has_the_static_shapes():
    x = slim.placeholder("float32", [None, 3], "x")
    (node,) = slim.Session().graph_def.node
    assert (node.name, list(node.attr["_output_shapes"].list.shape)) == ("x", [x.shape.as_proto()])


def test_interactive_sessions_can_close_in_any_order():
    first, second = (InteractiveSession(graph=slim.Graph()) for _ in range(2))
    first.close()
    assert (get_default_session(), slim.get_default_graph()) == (second, second.graph)
    second.close()
    assert get_default_session() is None
    assert slim.get_default_graph() not in (first.graph, second.graph)


def test_numpy_sums_a_list_of_scalar_tensors_into_an_op():
    a, b = slim.placeholder("float32", []), slim.constant(2.0)
    assert slim.run(np.sum([a, b, 4.0]), {a: 1}) == 7
    assert np.sum(b) == 2


def test_numpy_cannot_read_a_tensor_that_needs_a_feed():
    with pytest.raises(errors.InvalidArgumentError, match="was given to NumPy"):
        np.mean(slim.placeholder("float32", [2]) * 2)


@pytest.mark.parametrize("enabled", [True, False])
def test_planning_leaves_the_garbage_collector_as_it_was(enabled, request):
    request.addfinalizer(gc.enable)
    (gc.enable if enabled else gc.disable)()
    x = slim.placeholder("float32", [1])
    assert slim.run(x + 1, {x: [1]}) == 2 and gc.isenabled() is enabled
