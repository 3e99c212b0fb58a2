"""The parts of `tf.train` that hand-written loops use."""

import threading

import pytest
from numpy.testing import assert_equal

import slimlite as slim
from slimlite.compat import v1 as tf
from slimlite.errors import OutOfRangeError, UnimplementedError
from tests.training.models import Net, saved_steps, scalars, stored, unbroken


def test_a_supervisor_initializes_saves_and_resumes(tmp_path):
    calls = []
    for last in (2, 4):
        net = Net()
        supervisor = tf.train.Supervisor(
            logdir=tmp_path, save_model_secs=1e-9, init_fn=calls.append
        )
        with supervisor.managed_session() as session:
            for batch in net.batches(tf.train.global_step(session, net.step), last):
                assert not supervisor.should_stop()
                session.run(net.train_op, batch)
        assert supervisor.should_stop()
    assert len(calls) == 1
    assert_equal(stored(tmp_path), unbroken(4))


def test_a_supervisor_serves_only_once_asked_to_and_again_in_a_later_session(tmp_path):
    step = slim.get_or_create_global_step()
    advance = step.assign_add(1)
    slim.summary.scalar("step", step)
    supervisor = tf.train.Supervisor(
        logdir=tmp_path, save_model_secs=1e-9, save_summaries_secs=1e-9
    )
    for _ in range(2):
        with supervisor.managed_session(start_standard_services=False) as session:
            session.run(advance)
            supervisor.start_standard_services(session)
            session.run(advance)
    assert (saved_steps(tmp_path), scalars(tmp_path, "step")) == ([2, 4], [(2, 2), (4, 4)])


def test_a_supervisor_writes_computed_summaries_and_may_wait_for_a_checkpoint(tmp_path):
    net = Net()
    loss = slim.summary.scalar("loss", net.loss)
    supervisor = tf.train.Supervisor(logdir=tmp_path, summary_op=None)
    with supervisor.prepare_or_wait_for_session("", None, True, 0) as session:
        value, written = session.run([net.train_op, loss], net.batch(0))
        supervisor.summary_computed(session, written)
    assert scalars(tmp_path, "loss") == [(1, value)]


def test_a_managed_session_ends_quietly_only_at_the_end_of_the_data():
    limited, seen = tf.train.limit_epochs(slim.constant(5), 2), []
    with tf.train.Supervisor().managed_session() as session:
        for _ in range(9):
            seen.append(session.run(limited))
    assert seen == [5, 5]
    with pytest.raises(KeyError), tf.train.Supervisor().managed_session():
        raise KeyError


def test_train_stops_and_saves_at_the_end_of_the_epochs(tmp_path):
    loss = slim.Variable(1.0) * tf.train.limit_epochs(slim.constant(2.0), 3)
    train_op = slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.25))
    assert (slim.learning.train(train_op, tmp_path), saved_steps(tmp_path)) == (0, [3])


def test_queue_boilerplate_runs_with_no_queues_and_refuses_real_ones():
    with tf.Session() as session:
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coord)
        coord.request_stop()
        coord.join(threads)
        assert (threads, coord.joined) == ([], True)
        with pytest.raises(UnimplementedError, match="queue_runners"):
            tf.train.Supervisor().start_queue_runners(session, [object()])
        slim.add_to_collection(tf.GraphKeys.QUEUE_RUNNERS, object())
        with pytest.raises(UnimplementedError, match="no queues"):
            tf.train.start_queue_runners()


def test_a_coordinator_stops_all_threads_and_raises_the_first_error():
    coord = tf.train.Coordinator()

    def fail():
        with coord.stop_on_exception():
            raise KeyError("first")

    threads = [threading.Thread(target=job, daemon=True) for job in (coord.wait_for_stop, fail)]
    for thread in threads:
        thread.start()
    with pytest.raises(KeyError, match="first"):
        coord.join(threads)
    assert not any(thread.is_alive() for thread in threads)

    coord.clear_stop()
    assert not coord.should_stop()
    coord.request_stop(OutOfRangeError("the end"))
    coord.request_stop(KeyError("too late"))
    coord.join()


def test_a_coordinator_names_a_thread_that_will_not_stop():
    coord, release = tf.train.Coordinator(), threading.Event()
    thread = threading.Thread(target=release.wait, name="loader", daemon=True)
    thread.start()
    coord.request_stop()
    coord.join([thread], 0, ignore_live_threads=True)
    coord.register_thread(thread)
    with pytest.raises(RuntimeError, match="loader"):
        coord.join(stop_grace_period_secs=0)
    release.set()
