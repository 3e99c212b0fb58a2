"""The parts of `tf.train` that hand-written loops use."""

import threading

import pytest
from numpy.testing import assert_equal

import slimlite as slim
from slimlite.compat import v1 as tf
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


def test_a_supervisor_fills_the_queues_and_runs_loops_until_it_stops():
    number, turns = tf.train.range_input_producer(3, 1, shuffle=False).dequeue(), []
    supervisor, seen, turned = tf.train.Supervisor(), [], threading.Event()
    slim.get_default_graph().finalize()

    def step(session):
        if not seen:
            turns.append(supervisor.loop(0.001, turned.set))
        assert turned.wait(30)
        seen.append(session.run(number))

    tf.train.basic_train_loop(supervisor, step)
    assert (seen, turns[0].is_alive()) == ([0, 1, 2], False)


def test_a_supervisor_takes_its_session_from_a_manager(tmp_path):
    weight, count = slim.Variable(1.0), slim.local_variable(0)
    manager = tf.train.SessionManager(count.assign(7), tf.report_uninitialized_variables())
    supervisor = tf.train.Supervisor(logdir=tmp_path, session_manager=manager, save_model_secs=0)
    with supervisor.managed_session() as session:
        assert session.run([weight, count]) == [1, 7]
    assert "Variable" in (tmp_path / "graph.pbtxt").read_text()
