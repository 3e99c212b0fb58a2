import numpy as np
import pytest

import slimlite as slim


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_numpy(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 7, seed % 4 + 1)
    array = np.maximum(random.normal(size=shape) * 50, 0).astype(["f2", "f4", "i4"][seed % 3])
    found, exact = slim.statistics({"a": array})["a"], array.astype(float)
    expected = exact.min(), exact.max(), exact.mean(), exact.std(), np.mean(exact == 0)
    assert found[1:6] == pytest.approx(expected)


def test_odd_values():
    arrays = {"empty": np.ones((0, 3)), "text": "a", "huge": [1e308, -1e308], "flag": True}
    found = slim.statistics({**arrays, "mixed": [1.0, 3.0, np.nan, -np.inf]})
    assert found["huge"].std == 1e308
    assert found["mixed"][1:5] == (1, 3, 2, 1)
    assert found.first_non_finite == "mixed"
    assert "1 NaN, 1 inf" in str(found)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_dead_channels_follow_the_layout(layout):
    biases = slim.initializers.Constant([-99.0, 99.0, -99.0])
    net = slim.conv2d(
        np.ones((2, 5, 5, 5), "f"), 3, 1, data_format=layout, biases_initializer=biases
    )
    found = slim.statistics({"net": net * 2})["net"]
    assert (found.dead_channels, found.channels) == (2, 3)


def test_names_the_first_layer_that_is_not_finite_and_why():
    x = slim.placeholder("float32", [1, 4, 4, 1])
    with slim.capture() as outputs:
        net = slim.repeat(x, 3, slim.conv2d, 2, 1, normalizer_fn=slim.batch_norm, scope="c")
    feeds = {x: np.ones((1, 4, 4, 1))}
    assert slim.statistics(net, feeds).first_non_finite is None
    assert "fed to Placeholder" in slim.statistics(net, {x: feeds[x] * np.nan}).verdict

    slim.get_unique_variable("c/c_2/weights").load(np.full((1, 1, 2, 2), np.nan))
    found = slim.statistics(dict(reversed(list(outputs.items()))), feeds)
    assert found.first_non_finite == "c/c_2"
    assert "variable c/c_2/weights" in str(found)


def test_runs_once():
    count = slim.Variable(0.0)
    step = count.assign_add(1.0)
    slim.statistics({"a": step, "b": step * 2})
    assert count.numpy() == 1


def test_feeds_that_are_no_mapping_are_named():
    x = slim.placeholder("float32", [2])
    with pytest.raises(TypeError, match="feed"):
        slim.statistics(x + 1, np.ones(2))
