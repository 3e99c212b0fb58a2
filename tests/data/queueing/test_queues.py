"""Queues under several threads: nothing is lost, repeated or left waiting."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from slimlite.compat import v1 as tf
from slimlite.errors import (
    CancelledError,
    DeadlineExceededError,
    InvalidArgumentError,
    OutOfRangeError,
)

SOON = tf.RunOptions(timeout_in_ms=20)


def until_the_end(session, fetch):
    found = []
    try:
        while True:
            found.append(session.run(fetch).tolist())
    except OutOfRangeError:
        return found


@pytest.mark.parametrize("seed", range(12))
def test_every_element_comes_out_once_and_calls_are_served_whole(seed):
    rng, shuffles = np.random.default_rng(seed), seed % 2
    capacity, size = rng.integers(1, 40, 2).tolist()
    queue = (
        tf.RandomShuffleQueue(capacity, rng.integers(capacity), "int32", [[]])
        if shuffles
        else tf.FIFOQueue(capacity, "int32", [[]])
    )
    rows = tf.placeholder("int32", [None])
    put, take, close = queue.enqueue_many([rows]), queue.dequeue_up_to(size), queue.close()
    parts = np.split(np.arange(200), np.sort(rng.integers(0, 200, 8)))
    with ThreadPoolExecutor(6) as pool, tf.Session() as session:
        takers = [pool.submit(until_the_end, session, take) for _ in range(1 + seed % 3)]
        list(pool.map(lambda part: session.run(put, {rows: part}), parts))
        session.run(close)
        batches = [batch for taker in takers for batch in taker.result(30)]
    found = np.concatenate(batches)
    assert sorted(found) == list(range(200))
    assert sum(len(batch) < size for batch in batches) <= 1
    if not shuffles and len(takers) == 1:
        assert np.count_nonzero(np.diff(found) != 1) < len(parts)


def test_a_timeout_loses_no_element():
    queue = tf.FIFOQueue(2, "int32", [[]])
    with tf.Session() as session:
        with pytest.raises(DeadlineExceededError):
            session.run(queue.enqueue_many([[1, 2, 3]]), options=SOON)
        with pytest.raises(DeadlineExceededError):
            session.run(queue.dequeue_many(3), options=SOON)
        assert session.run(queue.dequeue_many(2)).tolist() == [1, 2]


@pytest.mark.parametrize("cancel", [False, True])
def test_closing_cancels_a_waiting_enqueue_only_if_asked_to(cancel):
    queue = tf.FIFOQueue(1, "int32", [[]])
    put, size, take = queue.enqueue_many([[1, 2, 3]]), queue.size(), queue.dequeue()
    with ThreadPoolExecutor(1) as pool, tf.Session() as session:
        waiting = pool.submit(session.run, put)
        while not session.run(size):
            pass
        session.run(queue.close(cancel))
        assert until_the_end(session, take) == ([1] if cancel else [1, 2, 3])
        assert isinstance(waiting.exception(30), CancelledError) is cancel


def test_a_shuffling_queue_keeps_its_minimum_and_repeats_with_a_seed():
    queue = tf.RandomShuffleQueue(50, 10, "int32", [[]], seed=3)
    orders = []
    for _ in range(2):
        with tf.Session() as session:
            session.run(queue.enqueue_many([np.arange(30, dtype="int32")]))
            orders.append(session.run(queue.dequeue_many(20)).tolist())
            with pytest.raises(DeadlineExceededError):
                session.run(queue.dequeue(), options=SOON)
    assert orders[0] == orders[1] != sorted(orders[0])


def test_an_element_is_a_copy_of_what_was_fed():
    queue, x, fed = tf.FIFOQueue(1, "float32"), tf.placeholder("float32"), np.ones(3, "float32")
    queue.enqueue(x).run({x: fed})
    fed[:] = 0
    assert queue.dequeue().numpy().tolist() == [1, 1, 1]


def test_a_value_that_belies_its_declared_shape_is_named():
    x = tf.placeholder_with_default([1, 2, 3], [None])
    with pytest.raises(InvalidArgumentError, match=r"component 0. Expected \[2\], got \[3\]"):
        tf.FIFOQueue(1, "int32", [[2]]).enqueue(x).run()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tf.FIFOQueue(0, "int32"), "capacity of 0"),
        (lambda: tf.FIFOQueue(1, ["int32"] * 2, [[]]), "same length as dtypes"),
        (lambda: tf.FIFOQueue(1, "int32").enqueue([1, 2]), r"write \[values\]"),
        (lambda: tf.FIFOQueue(1, "int32", names="a").enqueue({"b": 1}), "dict with the keys"),
        (lambda: tf.FIFOQueue(1, "int32", [[2]]).enqueue([[1]]), "incompatible"),
        (lambda: tf.FIFOQueue(1, ["int32"] * 2).enqueue_many([[1], [1, 2]]), "same size"),
        (lambda: tf.RandomShuffleQueue(2, 2, "int32").size().numpy(), "below the capacity"),
        (lambda: tf.train.batch([tf.placeholder("uint8", [None, 3])], 2), "dynamic_pad"),
        (lambda: tf.train.batch([1], 2, enqueue_many=True), "first axis"),
        (lambda: tf.train.shuffle_batch([1], 2, 5, 5), "bigger than min_after_dequeue"),
        (lambda: tf.train.maybe_batch([1], [True], 2), "keep_input"),
        (lambda: tf.train.string_input_producer([]), "match any files"),
        (lambda: tf.train.string_input_producer("one.tfrecord"), "needs a list"),
        (lambda: tf.train.slice_input_producer([[1, 2, 3], [1, 2]]), "a row for each"),
        (lambda: tf.TFRecordReader().read(["a.tfrecord"]), "string_input_producer"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
