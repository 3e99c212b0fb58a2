"""Datasets and their threads: overlap, order, bounded reading ahead, and waking up."""

import _thread
import gc
import itertools
import os
import threading
import time
import weakref

import numpy as np
import pytest

import slimlite.compat.v1 as tf
from slimlite.data.datasets import streams

Dataset = tf.data.Dataset


def workers():
    return {each for each in threading.enumerate() if each.name == "slimlite-dataset"}


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def session():
    before = workers()
    with tf.Graph().as_default(), tf.Session() as opened:
        yield opened
    assert workers() <= before


def calling(function):
    return lambda x: tf.py_func(lambda value: [function(value), value][1], [x], tf.int64)


def next_of(dataset):
    return dataset.make_one_shot_iterator().get_next()


def test_a_parallel_map_makes_its_calls_at_once_and_keeps_their_order(session):
    barrier = threading.Barrier(4, timeout=10)
    element = next_of(Dataset.range(12).map(calling(lambda _: barrier.wait()), 4).batch(12))
    assert session.run(element).tolist() == list(range(12))


def test_a_parallel_interleave_reads_its_datasets_at_once(session):
    meet = calling(lambda _, barrier=threading.Barrier(3, timeout=10): barrier.wait())  # noqa: B008
    mixed = Dataset.range(3).interleave(lambda x: Dataset.range(x, 6, 3).map(meet), 3, 1, 3)
    assert session.run(next_of(mixed.batch(6))).tolist() == list(range(6))


@pytest.mark.parametrize(
    ("ahead", "read"),
    [(lambda x: x, 1), (lambda x: x.prefetch(5), 6), (lambda x: x.map(calling(int), 3), 7)],
)
def test_reading_goes_on_between_runs_as_far_as_asked_and_no_further(session, ahead, read):
    seen = []
    element = next_of(ahead(Dataset.range(100).map(calling(seen.append))))
    assert session.run(element) == 0
    eventually(lambda: len(seen) == read)
    time.sleep(0.03)
    assert len(seen) == read


def test_threads_that_share_an_iterator_get_each_element_once(session):
    element, found = next_of(Dataset.range(600).map(lambda x: x + 1, 3).prefetch(2)), []

    def read():
        found.extend(session.run(element) for _ in range(150))

    readers = [threading.Thread(target=read) for _ in range(4)]
    for each in readers:
        each.start()
    for each in readers:
        each.join()
    assert sorted(found) == list(range(1, 601))


@pytest.mark.parametrize("how", ["timeout", "interrupt"])
def test_a_run_that_gives_up_loses_no_element(session, how):
    go = threading.Event()
    element = next_of(Dataset.range(4).map(calling(lambda x: x and go.wait(10))).batch(2))
    if how == "timeout":
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(element, options=tf.RunOptions(timeout_in_ms=20))
    else:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, _thread.interrupt_main).start()
            session.run(element)
    go.set()
    assert [session.run(element).tolist() for _ in range(2)] == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    "endless",
    [
        lambda x: next_of(x.filter(lambda _: False).map(tf.square, 2).prefetch(1)),
        lambda x: next_of(x.skip(2**62)),
        lambda x: next_of(x.batch(2**62)),
        lambda x: next_of(x.interleave(lambda _: x.shard(2**62, 2**61), 3, 1, 3)),
        lambda x: x.reduce(np.int64(0), tf.add),
    ],
)
def test_closing_the_session_ends_a_run_that_would_never_end(session, endless):
    element = endless(Dataset.range(2**62))
    closer = threading.Timer(0.05, session.close)
    closer.start()
    with pytest.raises(tf.errors.CancelledError):
        session.run(element)
    closer.join()


def test_initializing_again_ends_the_threads_and_the_generator(session):
    closed = []

    def generate():
        try:
            yield from itertools.count()
        finally:
            closed.append(True)

    iterator = Dataset.from_generator(generate, tf.int64).prefetch(2).make_initializable_iterator()
    element, before = iterator.get_next(), workers()
    for turn in range(5):
        session.run(iterator.initializer)
        assert (workers() <= before, len(closed), session.run(element)) == (True, turn, 0)


def test_idle_threads_end_and_are_started_again(session, monkeypatch):
    monkeypatch.setattr(streams, "_IDLE_SECONDS", 0.002)
    element, before = next_of(Dataset.range(20).map(tf.square, 2).prefetch(2)), workers()
    for number in range(20):
        assert session.run(element) == number**2
        eventually(lambda: workers() <= before)


def test_elements_are_freed_as_they_pass(session, monkeypatch):
    alive, most = weakref.WeakValueDictionary(), 0
    apply = streams.Pass.apply

    def noting(*arguments):
        result = apply(*arguments)
        alive[id(result.arrays[0])] = result.arrays[0]
        return result

    monkeypatch.setattr(streams.Pass, "apply", noting)
    element = next_of(Dataset.range(400).map(tf.range, 2).shuffle(5).prefetch(2))
    gc.disable()
    try:
        for _ in range(400):
            session.run(element)
            most = max(most, len(alive))
    finally:
        gc.enable()
    assert most < 20


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_that_the_threads_are_gone(session):
    element = next_of(Dataset.range(9).prefetch(1))
    session.run(element)
    if not (child := os.fork()):
        try:
            session.run(element, options=tf.RunOptions(timeout_in_ms=5000))
        except tf.errors.FailedPreconditionError as error:
            os._exit("forked" not in error.message)
        finally:
            os._exit(1)
    assert (os.waitpid(child, 0)[1], session.run(element)) == (0, 1)
