"""Sparse tensors in feeds and loops, and the sparse ops beside their dense forms."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf


def random_sparse(rng, shape):
    dense = (rng.normal(size=shape) * (rng.random(shape) < rng.random())).astype("float32")
    return dense, tf.SparseTensorValue(np.argwhere(dense), dense[dense != 0], shape)


def test_a_placeholder_is_fed_and_fetched_as_a_value():
    x = tf.sparse_placeholder(tf.int32, [None, 3], "ids")
    assert (x.shape.as_list(), x.values.name) == ([None, 3], "ids/values:0")
    found = slim.run({"x": x * 2}, {x: ([[1, 2]], [7], [2, 3])})["x"]
    assert isinstance(found, tf.SparseTensorValue)
    assert [each.tolist() for each in found] == [[[1, 2]], [14], [2, 3]]
    with pytest.raises(ValueError, match=r"dense_shape \[2, 4\].*\[\?, 3\]"):
        x.eval({x: ([[1, 2]], [7], [2, 4])})
    with pytest.raises(TypeError, match="SparseTensorValue"):
        x.eval({x: np.ones((2, 3))})


def test_unsorted_indices_are_told_the_remedy():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[1\] = \[0\].*sparse_reorder"):
        tf.sparse_tensor_to_dense(tf.SparseTensor([[1], [0]], [1, 2], [2])).eval()


def test_sparse_to_dense_takes_indices_in_any_order():
    assert tf.sparse_to_dense([2, 0, 2], 4, [5, 6, 7]).eval().tolist() == [6, 0, 7, 0]


def test_the_ops_agree_with_their_dense_forms():
    rng = np.random.default_rng(0)
    a, b = (tf.sparse_placeholder(tf.float32, [None] * 3) for _ in range(2))
    pairs = [
        (tf.sparse_add(a, b), np.add),
        (tf.sparse_maximum(a, b), np.maximum),
        (tf.sparse_concat(1, [a, b]), lambda x, y: np.concatenate([x, y], 1)),
        (tf.sparse_transpose(a), lambda x, _: x.T),
        (tf.sparse_reshape(a, [-1]), lambda x, _: x.ravel()),
        (tf.sparse_slice(a, [1, 0, 1], [2, 9, 1]), lambda x, _: x[1:3, :, 1:2]),
        (tf.sparse_reduce_sum_sparse(a, [0, 2]), lambda x, _: x.sum((0, 2))),
        (tf.deserialize_many_sparse(tf.serialize_many_sparse(a), tf.float32), lambda x, _: x),
    ]
    results = [tf.sparse_tensor_to_dense(y) for y, _ in pairs]
    for _ in range(40):
        shape = tuple(rng.integers([1, 0, 1], 5))
        (x, first), (y, second) = random_sparse(rng, shape), random_sparse(rng, shape)
        for found, (_, dense) in zip(slim.run(results, {a: first, b: second}), pairs):
            np.testing.assert_allclose(found, dense(x, y), atol=1e-5)
            assert found.shape == dense(x, y).shape


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.sparse_concat(1, [x, x * 3.0]),
        lambda x: tf.sparse_maximum(x, tf.sparse_transpose(x)),
        lambda x: tf.sparse_reduce_max_sparse(x, 0),
        lambda x: tf.sparse_split(sp_input=x, num_split=2, axis=1)[1],
    ],
)
def test_gradients_that_tensorflow_lacks_match_differences(function):
    values, start = tf.placeholder(tf.float64, [3]), np.array([0.3, -1.2, 0.8])
    y = function(tf.SparseTensor([[0, 1], [1, 0], [1, 1]], values, [2, 2])).values
    loss = tf.reduce_sum(tf.sin(y) * tf.cumsum(tf.ones_like(y)))
    steps = [[loss.eval({values: start + h * d}) for h in (1e-6, -1e-6)] for d in np.eye(3)]
    found = tf.gradients(loss, values)[0].eval({values: start})
    np.testing.assert_allclose(found, [(up - down) / 2e-6 for up, down in steps], atol=1e-6)
