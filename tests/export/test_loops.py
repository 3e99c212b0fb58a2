"""Loops, lists and crops in ONNX Runtime, which a detector needs."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from tests.export.runtime import assert_same, check, load, noise
from tests.graphdef.conftest import recorded  # noqa: F401
from tests.graphdef.programs import PROGRAMS, X

LOOPS = ["loop_that_grows", "loop_of_constants", "loop_in_cond", "ragged_tensor_array"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("name", LOOPS)
def test_loops_match(name, path):
    check(lambda x: PROGRAMS[name](tf, x), [None, None, None, 3], [X, X[:1, :4] * 9], path)


def test_a_map_of_layers_matches_even_on_no_rows(path):
    def build(x):
        pooled = tf.map_fn(lambda y: slim.max_pool2d(slim.conv2d(y[None], 2, 3), 2)[0], x)
        return pooled, tf.scan(lambda a, b: a * 0.5 + b, x[:, 0], tf.zeros([6, 3]))

    check(build, [None, 6, 6, 3], [X, X[:0]], path)


@pytest.mark.parametrize("name", [*LOOPS, "trained_through_loops", "trained_through_tensor_arrays"])
def test_tensorflows_loops_match(name, recorded, path):  # noqa: F811
    outputs = ["result:0"] + ["result_1:0"] * ("trained" not in name)
    model = slim.Model.load(recorded / f"{name}.meta", outputs=outputs)
    model.export_onnx(path, X)
    for found, expected in zip(load(path)(x=X).values(), model(X), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(3, 4), (1, 2)])
def test_crops_match(method, size, path):
    boxes = np.concatenate([noise(7, 4) * 0.5 + 0.5, [[0, 0, 1, 1]]], dtype="float32")
    owners = np.arange(8, dtype="int32") % 2

    def build(x):
        images = slim.max_pool2d(x, 1, 1)
        return tf.image.crop_and_resize(images, boxes, owners, size, method, extrapolation_value=7)

    check(build, [None, None, None, 3], [X, noise(2, 9, 4, 3)], path)


def test_what_a_loop_cannot_do_there_is_named(path):
    x = slim.placeholder("float32", [None, None, None, 3])
    with pytest.raises(slim.errors.UnimplementedError, match="cannot change its variables"):
        slim.export_onnx(PROGRAMS["loop_that_updates"](tf, x), path)
    y = tf.while_loop(lambda y: tf.reduce_max(y) < 9, tf.exp, [x])
    with pytest.raises(slim.errors.UnimplementedError, match="gradient of a loop"):
        slim.export_onnx(tf.gradients(y, x), path)
