"""How `gradients` behaves. The catalogue holds each op's own to finite differences."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.ops.base import Op
from tests.ops.differences import check_gradients


def values(tensors, feeds=None):
    return [each.tolist() for each in slim.run(tensors, feeds)]


class Cube(Op):
    factor: float

    def compute(self, x):
        return x**3

    def gradient(self, op, dy):
        return [dy * op.inputs[0] ** 2 * self.factor]


def test_the_checker_catches_a_small_error():
    x = tf.placeholder("float64", [4])
    feeds = {x: np.array([0.5, -1, 2, 1.5])}
    check_gradients([Cube(3.0)(x)], [x], feeds, orders=2)
    with pytest.raises(AssertionError, match="Order 1"):
        check_gradients([Cube(3.0003)(x)], [x], feeds)


def test_the_checker_catches_an_error_of_the_second_order_alone():
    x = tf.placeholder("float64", [2])
    square = tf.custom_gradient(lambda x: (x * x, lambda dy: dy * 2 * tf.stop_gradient(x)))
    with pytest.raises(AssertionError, match="Order 2"):
        check_gradients([square(x)], [x], {x: np.array([0.5, -1])}, orders=2)


def test_pooling_has_a_third_order():
    x = tf.placeholder("float64", [1, 4, 4, 1])
    y = tf.nn.max_pool(tf.sin(x), 2, 1, "SAME") * tf.nn.avg_pool(x, 2, 1, "SAME")
    check_gradients([y], [x], {x: np.random.default_rng(0).normal(size=(1, 4, 4, 1))}, orders=3)


def test_several_ys_are_summed_from_their_grad_ys():
    x = tf.constant([1.0, 2.0])
    assert values(tf.gradients([x * x, 3 * x, x], x, [[1.0, 10.0], None, 100.0])) == [[105, 143]]
    with pytest.raises(ValueError, match="1 grad_ys for 2 ys"):
        tf.gradients([x, x], x, [x])
    with pytest.raises(ValueError, match="broadcast"):
        tf.gradients(x * x, x, [[1.0, 2.0, 3.0]])


def test_stopping():
    a = tf.constant(2.0)
    b = a * 3
    assert values(tf.gradients(a * tf.stop_gradient(b), a)) == [6]
    assert values(tf.gradients(a + b, [a, b])) == [4, 1]
    assert values(tf.gradients(a + b, [a, b], stop_gradients=[a, b])) == [1, 1]


def test_unconnected():
    x, other, count = tf.constant([1.0, 2.0]), tf.constant(3.0), tf.constant(2)
    assert tf.gradients(other * tf.to_float(count), [x, count]) == [None, None]
    assert tf.gradients(tf.stop_gradient(x), x) == [None]
    assert values(tf.gradients(other, x, unconnected_gradients="zero")) == [[0, 0]]
    with pytest.raises(ValueError, match="unconnected_gradients"):
        tf.gradients(other, x, unconnected_gradients="zeros")


@pytest.mark.parametrize("optimize", [True, False])
def test_the_branch_not_taken_sends_zero_even_where_it_would_be_nan(optimize):
    x, weight = tf.placeholder("float32", []), tf.Variable(3.0)
    y = tf.cond(x > 0, lambda: tf.sqrt(x) * weight, lambda: -x)
    with tf.Session(optimize=optimize) as session:
        session.run(weight.initializer)
        found = tf.gradients(y, [x, weight])
        assert session.run(found, {x: 4}) == [0.75, 2]
        assert session.run(found, {x: -4}) == [-1, 0]


def test_gradients_built_within_a_branch():
    x = tf.placeholder("float32", [])
    y = x**3
    slope = tf.cond(x > 0, lambda: tf.gradients(y, x)[0], lambda: 0.0)
    assert [slim.run(slope, {x: at}) for at in (2, -2)] == [12, 0]


def test_an_op_with_no_gradient_is_named():
    x = tf.constant([1.0, 2.0])
    with pytest.raises(LookupError, match=r"'mixed' \(op type: RandomShuffle\).*test_gradients.py"):
        tf.gradients(tf.random_shuffle(x, name="mixed"), x)
    with pytest.raises(LookupError, match=r"'map/while/mixed' \(op type: RandomShuffle\)"):
        tf.gradients(tf.map_fn(lambda row: tf.random_shuffle(row, name="mixed"), x), x)
    assert values(tf.gradients(x + tf.map_fn(tf.square, x, back_prop=False), x)) == [[1, 1]]


def test_a_decomposition_without_a_gradient_says_so_once_its_shape_is_known():
    x = tf.placeholder("float32", [None, None])
    found = tf.gradients(tf.svd(x, full_matrices=True)[1], x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="square"):
        slim.run(found, {x: np.ones((3, 1))})
    wide = tf.ones([2, 3])
    with pytest.raises(LookupError, match="Qr"):
        tf.gradients(tf.qr(wide), wide)


@pytest.mark.parametrize("optimize", [True, False])
def test_max_pool_ties_go_to_the_first_maximum(optimize):
    x = tf.placeholder("float32", [1, 2, 4, 1])
    (dx,) = tf.gradients(tf.nn.max_pool(x, 2, 2, "VALID"), x)
    image = np.reshape([[5, 5, 0, 7], [5, 5, 7, 7]], (1, 2, 4, 1))
    found = tf.Session(optimize=optimize).run(dx, {x: image})
    assert found.reshape(2, 4).tolist() == [[1, 0, 0, 1], [0, 0, 0, 0]]


def test_the_nearest_resizes_gradient_is_its_own_op():
    x = tf.ones([1, 2, 2, 1])
    (dx,) = tf.gradients(tf.image.resize_nearest_neighbor(x, [4, 6]), x)
    assert dx.op.type == "ResizeNearestNeighborGrad"
    assert dx.numpy().ravel().tolist() == [6] * 4


def test_unknown_ranks():
    x = tf.placeholder("float64")
    ys = [tf.reduce_mean(x, [0, -1]), tf.matrix_determinant(x), tf.tile(x, [1, 2, 1]) * x[0, 0]]
    check_gradients(ys, [x], {x: np.random.default_rng(0).normal(size=(2, 3, 3))}, orders=2)


def test_a_long_chain_needs_no_recursion():
    y = x = tf.constant(1.0)
    for _ in range(1200):
        y = tf.identity(y)
    assert values(tf.gradients(y * 2, x)) == [2]


def test_a_custom_gradient_reaches_variables():
    weight = tf.Variable(2.0)

    @tf.custom_gradient
    def scaled(x):
        return x * weight, lambda dy, variables: (dy * 10, [dy * 20 for _ in variables])

    x = tf.constant(3.0)
    assert values(tf.gradients(scaled(x), [x, weight])) == [10, 20]
    assert tf.gradients(tf.grad_pass_through(lambda x: x * weight)(x), weight) == [None]
    with pytest.raises(TypeError, match="keyword argument named variables"):
        tf.custom_gradient(lambda x: (x * weight, lambda dy: dy))(x)
