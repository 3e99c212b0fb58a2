"""Small nets and data for the tests of training."""

import numpy as np
from PIL import Image

import slimlite as slim

COLOURS = {"blue": (40, 40, 200), "green": (40, 200, 40), "red": (200, 40, 40)}
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 4)).astype("float32")
Y = np.argmax(X[:, :3], 1)


def picture(colour, seed=0):
    noise = np.random.default_rng(seed).integers(-30, 30, (6, 6, 3))
    return Image.fromarray(np.uint8(noise + COLOURS[colour]))


def write_folder(root, count=10, classes=tuple(COLOURS)):
    for name in classes:
        (root / name).mkdir(parents=True)
        for n in range(count):
            picture(name, n).save(root / name / f"{n}.png")
    return slim.data.ImageFolder(root)


def dense(x, num_classes=3):
    hidden = slim.fully_connected(x, 8, weights_regularizer=slim.l2_regularizer(0.01), scope="fc")
    return slim.linear(hidden, num_classes, scope="logits")


def plain(images, num_classes):
    return dense(slim.flatten(slim.conv2d(images, 4, 3, 2, scope="conv")), num_classes)


def normalized(images, num_classes, is_training=True):
    with slim.arg_scope([slim.batch_norm], is_training=is_training, decay=0.9999):
        net = slim.conv2d(images, 4, 3, normalizer_fn=slim.batch_norm, scope="conv")
        net = slim.conv2d(net, 8, 1, normalizer_fn=slim.batch_norm, scope="conv2")
    return slim.linear(slim.math.reduce_mean(net, [1, 2]), num_classes, scope="logits")


def weights(model):
    return dict(model._weights.values)


def assert_same_weights(a, b, tolerance=0.0):
    assert weights(a).keys() == weights(b).keys() != set()
    for name, value in weights(a).items():
        np.testing.assert_allclose(value, weights(b)[name], 0, tolerance, err_msg=name)


def interrupting(step):
    """A constant schedule that stands for Ctrl-C once this many steps are done."""
    calls = iter(range(step))

    def schedule(done):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return 1

    return schedule
