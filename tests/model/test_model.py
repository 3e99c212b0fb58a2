import copy
import functools
import gc
import pickle
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slimlite as slim
from slimlite import errors
from slimlite.model import tracing


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def network(images):
    net = slim.conv2d(images, 4, 3) * slim.Variable(1.5)
    return slim.conv2d(slim.max_pool2d(net, 2, scope="pool"), 2, 1, activation_fn=None)


def needs_sizes(images):
    net = network(images)
    return slim.avg_pool2d(net, net.shape.as_list()[1:3])


def branches_on_size(images):
    net = network(images)
    return net * 2 if net.shape[1] > 4 else net


def classifier(images):
    return slim.fully_connected(slim.flatten(network(images)), 3)


def by_hand(fn, checkpoint, images):
    with slim.Graph().as_default():
        outputs = fn(slim.constant(images))
        slim.restore(checkpoint)
        return slim.run(outputs)


@pytest.mark.parametrize("fn", [network, needs_sizes, branches_on_size])
def test_every_size_uses_one_set_of_weights(fn, tmp_path):
    model = slim.Model(fn)
    model(pixels(1, 6, 6, 3))
    prefix = model.save(tmp_path)
    names = ["Conv/biases", "Conv/weights", "Conv_1/biases", "Conv_1/weights", "Variable"]
    assert [name for name, _ in slim.list_variables(prefix)] == names
    for shape in [(2, 8, 5, 3), (1, 20, 7, 3), (3, 6, 6, 3), (1, 4, 4, 3)]:
        images = pixels(*shape)
        np.testing.assert_allclose(model(images), by_hand(fn, prefix, images), atol=1e-5)


def test_sizes_share_a_build_where_the_function_allows():
    model, fixed = slim.Model(network), slim.Model(classifier)
    for size in range(4, 9):
        model(pixels(size, size, 6, 3))
        fixed(pixels(size, 6, 6, 3))
    assert len(model._loaded) == len(fixed._loaded) == 1


def test_without_rebuild_a_new_size_does_not_call_the_function():
    calls = []
    model = slim.Model(lambda x: calls.append(x) or network(x), rebuild=False)
    model(pixels(1, 6, 6, 3))
    calls.clear()
    assert model(pixels(2, 8, 10, 3)).shape == (2, 4, 5, 2)
    assert not calls


def test_a_stream_of_sizes_keeps_few_graphs():
    graphs = weakref.WeakSet()

    def fn(x):
        graphs.add(x.graph)
        return x * float(int(x.shape[0]))

    model = slim.Model(fn)
    for size in range(1, 60):
        assert model(np.ones(size))[0] == size
    gc.collect()
    assert len(graphs) <= 16


def test_the_result_keeps_its_structure_and_inputs_their_order():
    model = slim.Model(lambda a, b: (a - b, {"rows": a.shape.as_list()[0], "b": [b, None, "text"]}))
    for rows in (2, 3):
        difference, rest = model(np.full(rows, 5.0), 1.0)
        assert difference.tolist() == [4] * rows
        assert rest == {"rows": rows, "b": [1, None, "text"]}


def test_the_callers_scopes_graph_and_session_make_no_difference():
    model = slim.Model(network)
    with slim.Session() as session, slim.variable_scope("outer", reuse=True):
        with slim.arg_scope([slim.conv2d], stride=2), slim.capture() as captured:
            points = model.end_points(pixels(1, 8, 8, 3))
        assert not session.graph.get_operations()
    assert not captured
    assert list(points) == ["Conv", "pool", "Conv_1"]
    assert points["Conv"].shape == (1, 8, 8, 4)


def test_describe_uses_the_real_sizes():
    text = str(slim.Model(network).describe(pixels(1, 38, 38, 3)))
    assert "Conv_1" in text
    assert "19" in text


def test_restore_before_the_first_call_reads_at_once(tmp_path):
    images, trained = pixels(2, 6, 6, 3), slim.Model(network)
    expected = trained(images)
    trained.save(tmp_path / "run" / "model.ckpt", global_step=3)
    model = slim.Model(network).restore(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    result = model(images.astype("float64"))
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, expected)
    with pytest.raises(errors.NotFoundError, match="run"):
        model.restore(tmp_path / "run")


def test_restore_after_a_call_is_all_or_nothing(tmp_path):
    images, model, other = pixels(1, 6, 6, 3), slim.Model(classifier), slim.Model(classifier)
    before, small = model(images), slim.Model(network)
    small(images)
    with pytest.raises(errors.NotFoundError, match="fully_connected/weights not found"):
        model.restore(small.save(tmp_path / "small"))
    np.testing.assert_array_equal(model(images), before)
    expected = other(images)
    np.testing.assert_array_equal(model.restore(other.save(tmp_path / "other"))(images), expected)


def test_a_checkpoint_that_does_not_fit_never_gives_random_weights(tmp_path):
    small = slim.Model(network)
    small(pixels(1, 6, 6, 3))
    model = slim.Model(network).restore(small.save(tmp_path))
    for _ in range(2):
        with pytest.raises(errors.InvalidArgumentError, match=r"Conv/weights is float32\[3, 3, 3"):
            model(pixels(1, 6, 6, 1))
    np.testing.assert_array_equal(model(pixels(1, 6, 6, 3)), small(pixels(1, 6, 6, 3)))


def test_float64_weights_keep_float64_inputs(tmp_path):
    images = pixels(1, 4, 4, 2).astype("float64")
    expected = slim.conv2d(images, 2, 3).numpy()
    model = slim.Model(lambda x: slim.conv2d(x, 2, 3)).restore(slim.save(tmp_path))
    np.testing.assert_allclose(model(images), expected, rtol=1e-12)


def test_uint8_works_if_the_function_converts_it_and_is_explained_if_not():
    images = np.full((1, 4, 4, 3), 255, np.uint8)
    assert slim.Model(lambda x: x / 255)(images).max() == 1
    for fn in (network, lambda x: network(x * 0.5)):
        with pytest.raises(TypeError, match=r'astype\("float32"\) / 255'):
            slim.Model(fn)(images)


def test_a_size_that_needs_other_weights_is_refused():
    model = slim.Model(classifier)
    model(pixels(1, 6, 6, 3))
    with pytest.raises(ValueError, match=r"fully_connected/weights to be float32\[32, 3\]"):
        model(pixels(1, 8, 8, 3))


def test_assignments_carry_over_between_sizes_and_threads():
    def count(x):
        return slim.Variable(0).assign_add(int(x.shape[0]))

    model = slim.Model(count)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model, [np.ones(1 + n % 3) for n in range(30)]))
    assert model(np.ones(1)) == 61


def test_threads_agree_from_the_first_call_on():
    model, batches = slim.Model(needs_sizes), [pixels(1, 4 + n % 20, 6, 3) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model, batches))
    for batch, result in zip(batches[:20], results):
        np.testing.assert_array_equal(result, model(batch))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("fn", [network, functools.partial(network), lambda x: network(x)])
def test_a_copy_has_the_weights_and_no_plans(clone, fn):
    model, images = slim.Model(fn), pixels(1, 6, 6, 3)
    expected = model(images)
    assert len(pickle.dumps(model)) < 4000
    np.testing.assert_array_equal(clone(model)(images), expected)


def test_mistakes_are_named(tmp_path):
    outside = slim.constant(1.0)
    with pytest.raises(TypeError, match=r"not Model\(network\(images\)\)"):
        slim.Model(outside)
    with pytest.raises(TypeError, match=r"call model\.fn"):
        slim.Model(network)(outside)
    with pytest.raises(TypeError, match="returned NoneType"):
        slim.Model(lambda x: None)(1.0)
    with pytest.raises(ValueError, match="did not build"):
        slim.Model(lambda x: outside)(1.0)
    with pytest.raises(ValueError, match="no weights to save"):
        slim.Model(network).save(tmp_path)


@pytest.mark.parametrize(
    ("fn", "same"),
    [
        (lambda a, b: slim.flatten(a + b), True),
        (lambda a, b: slim.conv2d_transpose(a - b, 2, 3, stride=2), True),
        (lambda a, b: a - b if a.shape[1].value else b - a, False),
        (lambda a, b: a[:, : a.shape[1].value or 1], False),
        (lambda a, b: slim.max_pool2d(a, 2 if a.shape[1].value else 3), False),
        (lambda a, b: a * (a.shape[1].value or 1), False),
    ],
)
def test_open_sizes_are_used_only_for_the_same_computation(fn, same):
    signature = (tracing.Input(np.dtype("float32"), (2, 5, 5, 3)),) * 2
    loose = tracing.Trace(fn, tracing.loosened(signature)[0])
    assert loose.stands_for(tracing.Trace(fn, signature)) is same


def test_options_belong_to_the_function():
    with pytest.raises(TypeError, match=r"functools.partial\(fn, is_training="):
        slim.Model(slim.dropout)(np.ones(3), is_training=False)


@pytest.mark.parametrize(
    "resized",
    [
        lambda x, step: slim.resize2d(x, slim.array.shape(x)[1:3] // step),
        lambda x, step: slim.resize2d(x, [slim.array.shape(x)[1] // step] * 2),
        lambda x, step: x[:, : slim.array.shape(x)[1] // step, : slim.array.shape(x)[2] // step],
    ],
)
def test_a_branch_on_size_inside_shape_arithmetic_is_followed(resized):
    model = slim.Model(lambda x: resized(x, 2 if x.shape[1] > 8 else 1))
    sizes = [model(pixels(1, size, size, 1)).shape[1:3] for size in (16, 6, 12, 8)]
    assert sizes == [(8, 8), (6, 6), (6, 6), (8, 8)]


def test_sizes_share_a_build_that_computes_them():
    def fn(x):
        small = network(x)
        return slim.resize2d(small, slim.array.shape(small)[1:3] * 2)

    model = slim.Model(fn)
    assert [model(pixels(1, size, size, 3)).shape[1] for size in (4, 7, 10)] == [4, 6, 10]
    assert len(model._loaded) == 1
