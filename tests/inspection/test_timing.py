import numpy as np
import pytest

import slimlite as slim

IMAGES = np.ones((2, 8, 8, 3), "float32")


def test_counts_the_work_of_each_layer_at_the_fed_size():
    x = slim.placeholder("float32", [None, None, None, 3])
    net = slim.array.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    with slim.arg_scope([slim.batch_norm], is_training=False):
        net = slim.conv2d(net, 4, 3, padding="VALID", normalizer_fn=slim.batch_norm, scope="conv")
    found = slim.profile(slim.max_pool2d(net, 2, scope="pool"), {x: IMAGES})
    assert found.layers["conv"].flops == 2 * (2 * 64 * 4 * 27)
    assert (found.layers["pool"].flops, found.layers["pool"].ops) == (0, ("MaxPool",))
    assert "GFLOP/s" in str(found)


def test_a_train_op_trains_nothing():
    loss = slim.math.reduce_sum(slim.conv2d(IMAGES, 4, 3, activation_fn=None, scope="conv"))
    weights = slim.get_model_variables()[0]
    step = weights.assign_sub(slim.gradients(loss, weights)[0])
    before = weights.numpy()
    found = slim.profile(step.op)
    np.testing.assert_array_equal(weights.numpy(), before)
    assert found.layers["gradients/conv"].flops == 2 * (2 * 64 * 4 * 27)
    assert not np.array_equal(slim.run(step), before)


def test_counts_each_turn_of_a_loop():
    x = slim.placeholder("float32", [4, 4])
    _, y = slim.while_loop(lambda i, _: i < 5, lambda i, y: (i + 1, y @ x), [0, x])
    found = slim.profile(y, {x: np.eye(4)})
    assert sum(each.flops for each in found.layers.values()) == 5 * 2 * 64


def test_mistakes():
    x = slim.constant(1.0)
    with pytest.raises(ValueError, match="runs"):
        slim.profile(x, runs=0)
    with slim.Session(optimize=False), pytest.raises(ValueError, match="optimize=False"):
        slim.profile(x)
