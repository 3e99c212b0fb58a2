"""Values at the edges of arithmetic, where NumPy's own answer is not TensorFlow's."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("repeats", [1, 50_000])
def test_floor_division_of_floats_rounds_the_quotient_first(dtype, optimize, repeats):
    x = tf.placeholder(dtype, [None])
    with slim.Session(optimize=optimize) as session:
        found = session.run(x // 0.1, {x: [1, 4, -1, 0.25] * repeats})
    assert found.tolist() == [10, 40, -10, 2] * repeats


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_the_mean_of_more_integers_than_their_type_can_count(dtype):
    x = tf.placeholder(dtype, [None, None])
    found = slim.run(tf.reduce_mean(x, 1), {x: np.full((2, 40_000), 3)})
    assert (found.tolist(), found.dtype) == ([3, 3], dtype)


@pytest.mark.parametrize("divisor", [7, 41, 49, 255])
def test_multiples_of_a_divisor_fall_in_their_own_bins(divisor):
    bins = np.arange(4096.0).reshape(1, 32, 32, 4)
    x, d = tf.placeholder("float32", bins.shape), tf.placeholder("float32", [])
    found = slim.run([tf.floor(x / d), tf.floor(x / divisor)], {x: bins * divisor, d: divisor})
    np.testing.assert_array_equal(found, [bins, bins])


@pytest.mark.parametrize("training", [True, False, None])
def test_moving_statistics_get_no_gradient(training):
    flag = tf.placeholder("bool", []) if training is None else training
    y = slim.batch_norm(tf.ones([2, 3, 3, 2]), is_training=flag)
    beta, *statistics = tf.gradients(y, tf.global_variables())
    assert beta is not None and statistics == [None, None]
