"""What the catalogue cannot show of loops' gradients: variables, randomness and cost."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.ops.flow.lists import Items


def test_a_layer_inside_a_loop_is_trained_as_one_outside_is():
    frames = np.random.default_rng(0).standard_normal((3, 2, 5, 5, 2)).astype("float32")

    def layer(x):
        return slim.conv2d(x, 3, 3, scope="each", reuse=slim.AUTO_REUSE)

    looped, unrolled = tf.map_fn(layer, frames), tf.stack([layer(each) for each in frames])
    found, expected = slim.run(
        [tf.gradients(y * y, tf.trainable_variables()) for y in (looped, unrolled)]
    )
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_gradient_sees_the_random_numbers_that_the_loop_drew():
    x = tf.ones([6, 50])
    y = tf.map_fn(lambda row: tf.nn.dropout(row, 0.5), x)
    np.testing.assert_array_equal(*slim.run([y, tf.gradients(y, x)[0]]))


def test_the_gradient_sees_a_variable_as_each_turn_left_it_and_repeats_no_update():
    v, x = tf.Variable(1.0), tf.constant(1.0)
    _, y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * v.assign_add(1.0)), [0, x])
    assert slim.run([y, tf.gradients(y, x)[0], v]) == [24, 24, 4]


def test_a_loop_that_has_run_can_be_differentiated_more_than_once():
    x = tf.placeholder("float32", [])
    y = tf.foldl(lambda a, b: a * b * x, tf.ones(1), 2.0) * tf.foldr(
        lambda a, _: a * x, tf.ones(2), x
    )
    assert y.eval({x: 2}) == 32
    (first,), (again,) = tf.gradients(y, x), tf.gradients(y * 2, x)
    assert slim.run([y, first, again, tf.gradients(first, x)[0]], {x: 2}) == [32, 64, 128, 96]


def test_a_mask_made_in_a_loop_does_not_block_gradients():
    x = tf.constant([[1.0, 2.0], [3.0, 0.5]])
    mask = tf.map_fn(lambda row: tf.cast(row < 2.5, tf.float32), x)
    assert tf.gradients(mask * x * x, x)[0].numpy().tolist() == [[2, 4], [0, 1]]


def test_an_overwritten_item_gets_no_gradient():
    a, b = tf.constant(1.0), tf.constant(2.0)
    first = tf.TensorArray(tf.float32, 1).write(0, a)
    y = first.write(0, b).read(0) * 3 + first.read(0) * 5
    assert slim.run(tf.gradients(y, [a, b])) == [5, 3]


def test_a_fed_variable_is_seen_in_a_loop_and_in_its_gradient():
    v, x = tf.Variable(2.0), tf.ones([2])
    y = tf.map_fn(lambda each: each * v, x)
    assert np.array(slim.run([y, tf.gradients(y, x)[0]], {v: 10.0})).tolist() == [[10, 10]] * 2


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 4), st.booleans()), max_size=30))
def test_versions_of_a_list_behave_as_copies(steps):
    versions = [(Items(5), {})]
    for number, (which, index, writes) in enumerate(steps):
        items, plain = versions[which % len(versions)]
        if writes:
            versions.append((items.changed({index: number}), plain | {index: number}))
        assert items.present() == plain


@pytest.mark.parametrize("kind", ["case", "switch_case"])
def test_the_gradient_of_a_case_is_right_and_grows_linearly(kind):
    def built(count):
        with tf.Graph().as_default() as graph:
            which, x = tf.placeholder(tf.int32, []), tf.constant(1.0)
            branches = [lambda k=k: x * k for k in range(count)]
            pairs = [(tf.equal(which, k), each) for k, each in enumerate(branches)]
            y = (
                tf.case(pairs, lambda: -x)
                if kind == "case"
                else tf.switch_case(which, branches, lambda: -x)
            )
            (slope,) = tf.gradients(y, x)
            assert [slope.eval({which: k}) for k in (0, 7, count)] == [0, 7, -1]
            return len(graph.get_operations())

    assert built(40) < 4.5 * built(10)
