"""Resources that block, timeouts, closing and forks."""

import gc
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.graph import dtypes
from slimlite.ops.base import Op
from slimlite.ops.stateful.resources import Resource, ResourceHandle

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
forks_with_threads = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Box(Resource):
    def __init__(self):
        super().__init__()
        self.items, self.released, self.waiting = [], False, threading.Event()

    def release(self):
        self.released = True
        super().release()


class NewBox(ResourceHandle):
    shared_name: str = ""

    def create(self, run):
        return Box()


class Put(Op):
    signature = "AT"
    stateful = True

    def compute(self, box, item):
        with box.item().changed:
            box.item().items.append(item)
            box.item().changed.notify_all()
        return item


class Take(Op):
    signature = "A"
    stateful = contextual = True

    def output_dtype(self, box):
        return dtypes.int32

    def compute(self, run, handle):
        box = handle.item()
        with box.changed:
            box.waiting.set()
            run.wait(box, lambda: box.items)
            return box.items.pop()


def test_opaque_types_are_not_strings():
    assert len({tf.string, tf.resource, tf.variant}) == 3
    assert tf.as_dtype(object) is tf.string
    assert pickle.loads(pickle.dumps(tf.variant)) is tf.variant


def test_each_session_has_its_own_resources_and_names_share_them():
    handles = [NewBox()(), NewBox()(), NewBox("a")(), NewBox("a")()]
    first, second = slim.Session(), slim.Session()
    boxes = first.run(handles)
    assert first.run(handles) == boxes
    assert len(set(boxes)) == 3 and boxes[2] is boxes[3]
    assert not set(second.run(handles)) & set(boxes)


def test_a_blocked_run_lets_others_through_and_closing_wakes_it():
    box = NewBox()()
    take, put = Take()(box), Put()(box, 7)
    with ThreadPoolExecutor() as pool, slim.Session() as session:
        waiting = session.run(box).waiting
        taken = pool.submit(session.run, take)
        waiting.wait()
        session.run(put)
        assert taken.result() == 7
        waiting.clear()
        taken = pool.submit(session.run, take)
        waiting.wait()
        session.close()
        with pytest.raises(slim.errors.CancelledError):
            taken.result()


def test_a_forgotten_session_releases_its_resources():
    handle, session = NewBox()(), slim.Session()
    box = session.run(handle)
    del session
    gc.collect()
    assert box.released


def test_timeouts_end_waits_and_loops():
    take = Take()(NewBox()())
    endless = tf.while_loop(lambda i: i >= 0, lambda i: i * 1, [0])
    for fetch in (take, endless):
        with pytest.raises(tf.errors.DeadlineExceededError):
            slim.Session(config=tf.ConfigProto(operation_timeout_in_ms=10)).run(fetch)
        with pytest.raises(tf.errors.DeadlineExceededError, match="after 10 ms"):
            slim.Session().run(fetch, options=tf.RunOptions(timeout_in_ms=10))


def test_ctrl_c_wakes_a_blocked_run():
    handle, session = NewBox()(), slim.Session()
    take, waiting = Take()(handle), session.run(handle).waiting
    thread = threading.Thread(target=lambda: waiting.wait() and signal.raise_signal(signal.SIGINT))
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            session.run(take)
    finally:
        thread.join()


def forked(function):
    """What a function returns in a forked child, or None if the child hangs."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(10)
            os.write(writing, pickle.dumps(function()))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        data = pipe.read()
    os.waitpid(pid, 0)
    return pickle.loads(data) if data else None


@needs_fork
@forks_with_threads
def test_forked_workers_differ_unless_they_are_seeded():
    draws = [tf.random_uniform([]), tf.random_uniform([], seed=1)]
    slim.run(draws)
    unseeded, seeded = zip(*(forked(lambda: slim.run(draws)) for _ in range(3)))
    assert len(set(unseeded)) == 3
    assert set(seeded) == {slim.run(draws)[1]}


@needs_fork
@forks_with_threads
def test_a_child_forked_during_an_update_can_update():
    inside, leave = threading.Event(), threading.Event()

    class Stall(Op):
        signature = "V"
        stateful = True

        def compute(self, cell):
            return cell.update(lambda old: inside.set() or (leave.wait() and old))

    counter = tf.Variable(np.int32(1))
    step = tf.assign_add(counter, 1)
    with ThreadPoolExecutor() as pool:
        pool.submit(slim.run, Stall()(counter))
        inside.wait()
        try:
            assert forked(lambda: slim.run(step)) == 2
        finally:
            leave.set()
