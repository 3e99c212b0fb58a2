"""Seeds and distributions. Every draw here is seeded."""

import math

import numpy as np
import pytest

import slimlite.compat.v1 as tf
from tests.ops.catalogue import ROWS
from tests.ops.observing import Built

normal_share = np.vectorize(lambda x: (1 + math.erf(x / 2**0.5)) / 2)


def runs(tensor, count=2):
    with tf.Session() as session:
        return np.array([session.run(tensor) for _ in range(count)])


def test_a_seed_repeats_in_each_session_but_not_in_each_run():
    seeded, unseeded = tf.random_uniform([4], seed=3), tf.random_uniform([4])
    first, second = runs(seeded)
    assert (first != second).all()
    assert (runs(seeded) == [first, second]).all()
    assert (runs(unseeded) != runs(unseeded)).any()


def test_a_graphs_seed_gives_each_op_its_own_stream():
    def draws(seed):
        with tf.Graph().as_default():
            tf.set_random_seed(seed)
            return runs([tf.random_normal([3]), tf.random_normal([3])], 1)[0]

    assert (draws(0) == draws(0)).all()
    assert len(np.unique([draws(0), draws(1)])) == 12


def test_one_run_sees_one_draw():
    x = tf.random_normal([3], seed=0)
    assert not runs(x - x).any()


@pytest.mark.parametrize(
    "row",
    [row for row in ROWS.values() if "values" in row.notes and not row.function],
    ids=lambda row: row.id,
)
def test_every_random_op_obeys_its_seed(row):
    def draws(seed):
        built = Built(tf, row, seed=seed)
        with tf.Session(graph=built.graph) as session:
            return [session.run(built.outputs[0]).tolist() for _ in range(12)]

    assert draws(1) == draws(1) != draws(2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("function", "share_below"),
    [
        (tf.random_uniform, lambda x: x),
        (tf.random_normal, normal_share),
        (tf.truncated_normal, lambda x: (normal_share(x) - 0.02275) / 0.9545),
    ],
)
def test_distributions(function, share_below, dtype):
    count = 70001  # More than one block of normal draws, and odd.
    x = function([count], dtype=dtype, seed=0).numpy()
    gaps = share_below(np.sort(x)[::50]) - np.arange(0, count, 50) / count
    assert abs(gaps).max() < 1.63 / count**0.5  # Kolmogorov and Smirnov's bound at 1%.
    for lag in (1, 16384):
        assert abs(np.corrcoef(x[lag:], x[:-lag])[0, 1]) < 0.02
    for shape in [(), (0,), (1,), (2, 0, 3)]:
        assert function(shape, dtype=dtype, seed=0).numpy().shape == shape


def test_ranges_and_moments():
    x = tf.truncated_normal([9999], 5, 2, seed=0).numpy()
    assert 1 <= x.min() < 1.1 and 8.9 < x.max() <= 9
    assert set(tf.random_uniform([99], -1, 2, "int32", seed=0).numpy()) == {-1, 0, 1}
    assert tf.random_uniform([9999], dtype="float16", seed=0).numpy().max() < 1
    gamma = tf.random_gamma([9999], [1, 6], 2, seed=0).numpy()
    np.testing.assert_allclose([gamma.mean(0), gamma.var(0)], [[0.5, 3], [0.25, 1.5]], rtol=0.1)
    poisson = tf.random_poisson([0.5, 20], [9999], seed=0).numpy()
    np.testing.assert_allclose([poisson.mean(0), poisson.var(0)], [[0.5, 20]] * 2, rtol=0.1)
    classes = tf.multinomial([[0, -np.inf, math.log(3)]], 9999, seed=0).numpy()
    np.testing.assert_allclose(np.bincount(classes[0]) / 9999, [0.25, 0, 0.75], rtol=0.05)


def test_dropout():
    y = tf.nn.dropout(tf.ones([2000, 3]), rate=0.2, noise_shape=[None, 1], seed=0).numpy()
    assert set(map(tuple, y)) == {(0, 0, 0), (1.25, 1.25, 1.25)}
    assert y.mean() == pytest.approx(1, abs=0.04)


def test_shuffles_crops_and_flips_reach_every_choice():
    def choices(tensor):
        return {tuple(each.ravel().tolist()) for each in runs(tensor, 60)}

    assert len(choices(tf.random_shuffle([1, 2, 3], seed=0))) == 6
    assert choices(tf.random_crop([1, 2, 3, 4], [2], seed=0)) == {(1, 2), (2, 3), (3, 4)}
    batch = np.arange(4).reshape(2, 1, 2, 1)
    flipped = choices(tf.image.random_flip_left_right(batch, seed=0))
    assert flipped == {(0, 1, 2, 3), (1, 0, 2, 3), (0, 1, 3, 2), (1, 0, 3, 2)}


def test_a_distorted_box_keeps_to_its_ranges():
    begin, size, box = tf.image.sample_distorted_bounding_box(
        [60, 80, 3],
        [[[0.25, 0.25, 0.75, 0.75]]],
        seed=1,
        min_object_covered=0.5,
        aspect_ratio_range=[1, 2],
        area_range=[0.2, 0.6],
    )
    with tf.Session() as session:
        for _ in range(50):
            (top, left, _), (height, width, _), corners = session.run([begin, size, box])
            pixels = [top, left, top + height, left + width]
            np.testing.assert_allclose(corners.ravel() * [60, 80, 60, 80], pixels, atol=1e-4)
            assert corners.min() >= 0 and corners.max() <= 1
            assert 0.2 <= height * width / 4800 <= 0.6 and 0.95 <= width / height <= 2.05
            covered = np.zeros((60, 80))
            covered[top : top + height, left : left + width] = 1
            assert covered[15:45, 20:60].mean() >= 0.5
