"""Batches by bucket and by chance."""

import numpy as np
import pytest

from slimlite.compat import v1 as tf
from slimlite.data.queueing import bucketing


def runs(fetches, most=None):
    found = []
    with tf.train.MonitoredSession() as session:
        while len(found) != most:
            found.append(session.run(fetches))
    return found


def test_sequences_are_batched_with_those_of_like_length():
    length = tf.train.range_input_producer(9, 1, shuffle=False).dequeue()
    lengths, batch = bucketing.bucket_by_sequence_length(
        length,
        {"x": tf.ones([length])},
        [2, 2, 3],
        [3, 5],
        dynamic_pad=True,
        allow_smaller_final_batch=True,
    )
    found = runs([lengths, batch["x"]])
    assert sorted(each.tolist() for each, _ in found) == [[0, 1], [2], [3, 4], [5, 6, 7], [8]]
    for each, x in found:
        np.testing.assert_array_equal(x, np.arange(each.max()) < each[:, None])


def test_a_bucket_gives_its_number_and_drops_what_is_not_kept():
    x = tf.train.range_input_producer(9, 1, shuffle=False).dequeue()
    number, batch = bucketing.bucket([x], x % 2, 2, 2, keep_input=x > 1)
    assert batch.shape.as_list() == [2]
    found = sorted((int(a), b.tolist()) for a, b in runs([number, batch]))
    assert found == [(0, [2, 4]), (0, [6, 8]), (1, [3, 5])]


def test_rejection_keeps_examples_at_their_rates():
    tf.set_random_seed(0)
    rates = tf.constant([0.0, 1.0, 0.5])
    batch = bucketing.rejection_sample([[0, 1, 2]], lambda x: rates[x[0]], 300, enqueue_many=True)
    np.testing.assert_allclose(np.bincount(runs(batch, 1)[0]) / 300, [0, 2 / 3, 1 / 3], atol=0.07)


@pytest.mark.parametrize("known", [None, [0.75, 0.25]])
def test_stratifying_gives_the_classes_their_shares(known):
    tf.set_random_seed(0)
    x = tf.train.range_input_producer(4, shuffle=False).dequeue()
    (((values,), labels),) = runs(
        bucketing.stratified_sample([x], x // 3, [0.5, 0.5], 300, known), 1
    )
    np.testing.assert_array_equal(values // 3, labels)
    assert labels.mean() == pytest.approx(0.5, abs=0.07)
