"""Old programs feed rates and sizes through placeholders with no shape. Static shapes survive."""

import numpy as np
import pytest

import slimlite.compat.v1 as tf

IMAGES, ANY_SIZE = [None, 6, 8, 3], [None, None, None, 3]

# A function of images, a float and an int; and the static shape that TensorFlow gives.
CASES = {
    "dropout": (lambda x, f, n: tf.nn.dropout(x, f), IMAGES),
    "dropout by rate": (lambda x, f, n: tf.nn.dropout(x, rate=f, noise_shape=[n, 1, 1, 3]), IMAGES),
    "pad": (lambda x, f, n: tf.pad(x, [[0, 0], [n, n], [n, n], [0, 0]], "REFLECT"), ANY_SIZE),
    "space_to_batch": (lambda x, f, n: tf.space_to_batch(x, [[n, n], [n, n]], 2), ANY_SIZE),
    "linspace": (lambda x, f, n: tf.linspace(0.0, 1.0, n), [None]),
    "contrast": (lambda x, f, n: tf.image.adjust_contrast(x, f), IMAGES),
    "hue": (lambda x, f, n: tf.image.adjust_hue(x, f), IMAGES),
    "saturation": (lambda x, f, n: tf.image.adjust_saturation(x, f), IMAGES),
    "global norm": (lambda x, f, n: tf.clip_by_global_norm([x], f)[0][0], IMAGES),
    "schedule": (lambda x, f, n: tf.train.piecewise_constant(n, [1], [1.0, 2.0]), []),
}


@pytest.mark.parametrize("name", CASES)
def test_the_static_shape_is_kept(name):
    build, expected = CASES[name]
    inputs = tf.placeholder("float32", IMAGES), tf.placeholder("float32"), tf.placeholder("int32")
    y = build(*inputs)
    assert y.shape.as_list() == expected
    assert y.shape.is_compatible_with(y.eval({inputs: (np.ones((1, 6, 8, 3)), 0.5, 1)}).shape)
