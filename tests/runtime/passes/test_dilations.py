"""A convolution between SpaceToBatchND and BatchToSpaceND runs as one dilated convolution."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.runtime import passes


@pytest.fixture
def types(monkeypatch):
    """The types of the nodes that the last plan runs."""
    found = []

    def note(program):
        found[:] = [node.type for node in program.nodes]
        return program

    monkeypatch.setattr(passes, "PASSES", [*passes.PASSES, note])
    return found


def by_blocks(x, rates, amounts, middle):
    paddings, crops = tf.required_space_to_batch_paddings(tf.shape(x)[1:3], rates, amounts)
    parts = middle(tf.space_to_batch_nd(x, rates, paddings))
    return parts, tf.nn.relu(tf.batch_to_space_nd(parts, rates, crops))


def assert_as_written(y, feeds):
    expected, found = (slim.Session(optimize=flag).run(y, feeds) for flag in (False, True))
    np.testing.assert_allclose(found, expected, 1e-4, 1e-4)


@pytest.mark.parametrize("seed", range(24))
def test_it_is_found_at_fixed_and_open_sizes(seed, types):
    rng = np.random.default_rng(seed)
    image = rng.standard_normal([2, *rng.integers(9, 15, 2), 4]).astype("float32")
    x = slim.placeholder("float32", image.shape if seed % 2 else [None, None, None, 4])
    kernel = rng.standard_normal([*rng.integers(1, 4, 2), 4, 2]).astype("float32")
    middle = [
        lambda y: tf.nn.conv2d(y, kernel, 1, "VALID"),
        lambda y: tf.nn.depthwise_conv2d(y, kernel, [1] * 4, "VALID"),
        lambda y: tf.nn.separable_conv2d(y, kernel, np.ones((1, 1, 8, 3), "f"), [1] * 4, "VALID"),
    ][seed % 3]
    rates, amounts = rng.integers(1, 5, 2).tolist(), rng.integers(0, 4, (2, 2)).tolist()
    assert_as_written(by_blocks(x, rates, amounts, middle)[1], {x: image})
    assert all("Conv" in each for each in types) and types[-1].endswith("Relu")


def test_it_is_left_alone_if_it_is_something_else_or_its_parts_are_wanted(types):
    rng = np.random.default_rng(0)
    x = slim.placeholder("float32", [None, None, None, 2])
    feeds, kernel = {x: rng.standard_normal((1, 8, 8, 2))}, rng.random((3, 3, 2, 2), "float32")
    parts, y = by_blocks(x, [2, 2], [[2, 2]] * 2, lambda y: tf.nn.conv2d(y, kernel, 1, "VALID"))
    same = by_blocks(x, [2, 2], [[0, 0]] * 2, lambda y: tf.nn.conv2d(y, kernel, 1, "SAME"))[1]
    crops = slim.placeholder("int32", [2, 2])
    feeds[crops] = [[1, 0], [0, 2]]
    fed, cut = (tf.batch_to_space_nd(parts, [2, 2], each) for each in (crops, [[3, 0], [0, 0]]))
    for wanted in (y + tf.reduce_sum(parts), same, fed, cut):
        assert_as_written(wanted, feeds)
        assert "SpaceToBatchND" in types
