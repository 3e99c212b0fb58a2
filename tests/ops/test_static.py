"""What is known while building, and seeded comparisons with NumPy."""

import numpy as np

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.ops import constant_value


def test_sizes_are_followed_through_arithmetic():
    sizes = tf.shape(tf.placeholder("float32", [None, 6, 4]))
    assert tf.zeros([sizes[0], sizes[1] * 2 // 3, sizes[-1]]).shape.as_list() == [None, 4, 4]
    assert constant_value(sizes[1:] + 1).tolist() == [7, 5]
    assert constant_value(sizes) is None
    assert constant_value(sizes, partial=True).tolist() == [None, 6, 4]


def test_sizes_of_unknown_rank_leave_the_others_known():
    x, n = tf.placeholder("float32"), tf.placeholder("int32")
    kernel = tf.ones([1, 1, 3, 3])
    images = tf.reshape(x, [1, n, n, 3])
    for y in (
        images,
        tf.zeros([1, n * 2, n // 2, 3]),
        tf.fill(tf.stack([1, n, n, 3]), 1.0),
        tf.tile(tf.ones([1, 1, 1, 3]), [1, n, n, 1]),
        tf.reshape(x, tf.concat([[1], [n, n], [3]], 0)),
        tf.image.resize_bilinear(images, [n, n]),
        tf.nn.conv2d_transpose(images, kernel, [1, n, n, 3], 1),
    ):
        assert y.shape.as_list() == [1, None, None, 3]
        assert slim.run(y, {x: np.ones(12), n: 2}).shape[::3] == (1, 3)
    assert tf.reshape(x, [n, n]).shape.as_list() == [None, None]


def test_long_float32_sums_are_accurate():
    array = np.random.default_rng(0).random((67, 301, 5), "float32") + 100
    for axes in [None, (0,), (1,), (0, 1), (-1, 1)]:
        found = tf.reduce_sum(array, axes).numpy()
        np.testing.assert_allclose(found, array.sum(axes, "float64"), rtol=1e-6)


def test_broadcast_static_shape():
    found = tf.broadcast_static_shape(tf.TensorShape([None, 1, 3]), tf.TensorShape([2, None]))
    assert found.as_list() == [None, 2, 3]


def test_indexing_is_numpys():
    rng, array = np.random.default_rng(0), np.arange(60.0).reshape(3, 4, 5)
    x = tf.placeholder("float64", array.shape)

    def entry():
        start, stop = (None if n == 7 else int(n) for n in rng.integers(-6, 8, 2))
        step = [None, 2, -1, -3][rng.integers(4)]
        return [slice(start, stop, step), int(rng.integers(-3, 3)), None][rng.choice([0, 0, 1, 2])]

    for _ in range(100):
        entries = [entry() for _ in range(rng.integers(4))]
        if rng.random() < 0.4:
            entries.insert(rng.integers(len(entries) + 1), ...)
        key = tuple(entries)
        y, marked = x[key], np.zeros_like(array)
        marked[key] = 1
        found, gradient = slim.run([y, tf.gradients(y, x)[0]], {x: array})
        assert y.shape.as_list() == list(array[key].shape)
        assert np.array_equal(found, array[key]) and np.array_equal(gradient, marked)
