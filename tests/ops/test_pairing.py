"""Ops that must pair their inputs, and not broadcast them; and gradients that have only rows."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.graph import ancestors


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize(
    ("shape", "label_shape"),
    [((4, 1, 1, 4), (4, 4)), ((4, 4), (4, 1, 1, 4)), ((1, 2, 2, 4), (4, 4))],
)
def test_cross_entropy_pairs_rows_whatever_the_leading_axes(shape, label_shape, sized):
    logits, labels = (
        tf.placeholder("float32", each if sized else None) for each in (shape, label_shape)
    )
    losses = tf.nn.softmax_cross_entropy_with_logits_v2(labels, logits)
    feeds = {logits: 10 * np.eye(4).reshape(shape), labels: np.eye(4).reshape(label_shape)}
    values, (gradient,) = slim.run([losses, tf.gradients(losses, logits)], feeds)
    assert values.shape == shape[:-1] and max(values.max(), abs(gradient).max()) < 1e-3


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (tf.nn.softmax_cross_entropy_with_logits_v2, [(3, 1, 4), (1, 2, 4)]),
        (
            lambda x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(
                labels=tf.to_int32(x * 0), logits=y
            ),
            [(3, 2), (2, 3, 4)],
        ),
        (tf.matrix_solve, [(1, 2, 2), (3, 2, 1)]),
        (tf.cross, [(1, 3), (2, 3)]),
        (lambda x, y: tf.clip_by_value(x, y, 2), [(3,), (2, 3)]),
        (lambda x, y: tf.fake_quant_with_min_max_vars(x, -y, y), [(3, 1), (2,)]),
        (lambda x, y: tf.fake_quant_with_min_max_vars_per_channel(x, -y, y), [(3, 1), (2,)]),
    ],
)
def test_shapes_that_tensorflow_does_not_broadcast_are_refused(function, shapes):
    with pytest.raises(ValueError):
        function(*map(tf.ones, shapes))


CLIPS = {
    "value": lambda g: tf.clip_by_value(g, -0.5, 0.5),
    "norm": lambda g: tf.clip_by_norm(g, 0.5**0.5),
    "global norm": lambda g: tf.clip_by_global_norm([g], 0.5**0.5)[0][0],
    "by hand": lambda g: tf.IndexedSlices(g.values / 2, g.indices, g.dense_shape),
}


@pytest.mark.parametrize("clip", CLIPS)
def test_clipping_works_on_each_use_of_a_row_and_leaves_unused_rows_alone(clip):
    table, ids = tf.Variable(np.zeros((3, 1), "float32")), tf.placeholder(tf.int32, [None])
    optimizer = tf.train.MomentumOptimizer(1.0, 0.5)
    ((gradient, _),) = optimizer.compute_gradients(tf.reduce_sum(tf.gather(table, ids)))
    assert isinstance(gradient, tf.IndexedSlices)
    assert gradient.eval({ids: [2, 2]}).ravel().tolist() == [0, 0, 2]
    step = optimizer.apply_gradients([(CLIPS[clip](gradient), table)])
    for row in range(3):
        slim.run(step, {ids: [row, row]})
    np.testing.assert_allclose(table.numpy(), -1, rtol=1e-6)


def test_the_links_under_many_control_dependencies_grow_linearly():
    def links(depth):
        with tf.Graph().as_default():
            net = slim.repeat(tf.ones([2, 3]), depth, slim.batch_norm)
            updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
            with tf.control_dependencies(updates):
                loss = tf.reduce_sum(net)
                step = tf.train.AdamOptimizer().minimize(loss)
            assert loss.op.control_inputs == [getattr(each, "op", each) for each in updates]
            return sum(len(list(op.dependencies())) for op in ancestors([step]))

    assert links(40) < 4.2 * links(10)
