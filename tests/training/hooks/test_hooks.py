"""Hooks, monitored sessions and the loops that they control."""

import json
import logging

import numpy as np
import pytest
from numpy.testing import assert_equal

import slimlite as slim
from slimlite.compat import v1 as tf
from slimlite.ops.base import Op
from slimlite.training.hooks.control import StopAfterNEvalsHook
from slimlite.training.hooks.writing import SummaryAtEndHook
from slimlite.training.loops import hooked, startup
from tests.training.models import Net, saved_steps, scalars, stored, unbroken


def counter():
    step = slim.get_or_create_global_step()
    return tf.identity(step.assign_add(1), "count")


def run_out(fetch, *hooks, **options):
    found = []
    with tf.train.MonitoredTrainingSession(hooks=hooks, **options) as session:
        while not session.should_stop():
            found.append(session.run(fetch))
    return found


def test_training_resumes_exactly_and_keeps_five_checkpoints_over_both_runs(tmp_path):
    for first, last in ((0, 4), (4, 7)):
        net = Net()
        batches = net.batches(first)
        hooks = tf.train.FeedFnHook(batches.__next__), tf.train.StopAtStepHook(last_step=last)
        saving = tf.train.CheckpointSaverHook(tmp_path, save_steps=1)
        hooked.train(net.train_op, tmp_path, hooks=[*hooks, saving], save_checkpoint_secs=None)
    assert saved_steps(tmp_path) == [3, 4, 5, 6, 7]
    assert_equal(stored(tmp_path), unbroken(7))


def test_summaries_and_timelines_come_at_their_periods(tmp_path):
    count = counter()
    slim.summary.scalar("n", count)
    hooks = tf.train.StopAtStepHook(8), tf.train.ProfilerHook(4, output_dir=tmp_path)
    run_out(count, *hooks, summary_dir=tmp_path, save_summaries_steps=3)
    assert scalars(tmp_path, "n") == [(1, 1), (4, 4), (7, 7)]
    (timeline,) = tmp_path.glob("*.json")
    names = [span["name"] for span in json.loads(timeline.read_text())["traceEvents"]]
    assert (timeline.name, "AssignAdd" in names) == ("timeline-5.json", True)


def test_tensors_are_logged_by_name(caplog):
    count = counter()
    hook = tf.train.LoggingTensorHook({"n": "count"}, 2, at_end=True)
    with caplog.at_level(logging.INFO, "slimlite"):
        run_out(count, hook, tf.train.StopAtStepHook(4))
    assert [line.partition(" (")[0] for line in caplog.messages] == ["n = 1", "n = 3", "n = 5"]


def test_a_nan_loss_raises_or_stops():
    loss = tf.sqrt(2.0 - tf.to_float(counter()))
    assert_equal(run_out(loss, tf.train.NanTensorHook(loss, False)), [1, 0, np.nan])
    with pytest.raises(tf.train.NanLossDuringTrainingError):
        run_out(loss, tf.train.NanTensorHook(loss))


def test_a_listener_may_stop_the_training(tmp_path):
    class Early(tf.train.CheckpointSaverListener):
        def after_save(self, session, global_step_value):
            return global_step_value > 2

    hook = tf.train.CheckpointSaverHook(tmp_path, save_steps=2, listeners=[Early()])
    assert run_out(counter(), hook) == [1, 2, 3, 4]


def test_a_step_function_runs_with_and_without_hooks():
    count = counter()

    def step(step_context):
        return step_context.session.run(count), step_context.run_with_hooks(count)

    with tf.train.SingularMonitoredSession([tf.train.StopAtStepHook(1)]) as session:
        assert session.run_step_fn(step) == (1, 2)
        assert session._sess._sess._sess is session.raw_session()
        with pytest.raises(RuntimeError, match="after should_stop"):
            session.run(count)


def test_a_manager_restores_or_says_what_has_no_value(tmp_path):
    weight, other = slim.Variable(1.0, name="w"), slim.Variable(2.0, name="other")
    manager, saver = (
        tf.train.SessionManager(None, tf.report_uninitialized_variables()),
        slim.Saver(),
    )
    assert manager.recover_session("", saver, tmp_path / "none")[1] is False
    with pytest.raises(RuntimeError, match="no value: other"):
        manager.prepare_session("", weight.initializer)
    saver.save(manager.prepare_session("", [weight.initializer, other.assign(5)]), tmp_path / "m")
    session, restored = manager.recover_session("", saver, tmp_path)
    assert (restored, session.run(other), (tmp_path / "none").exists()) == (True, 5, False)


def test_gradients_are_transformed_and_each_checkpoint_is_evaluated(tmp_path):
    weight = slim.Variable(0.0)
    train_op = hooked.create_train_op(
        weight * 10,
        tf.train.GradientDescentOptimizer(1),
        transform_grads_fn=hooked.clip_gradient_norms_fn(2),
    )
    hooked.train(train_op, tmp_path, hooks=[tf.train.StopAtStepHook(3)])
    total, update = slim.metrics.count([1, 1])
    slim.summary.scalar("w", weight)
    found = hooked.evaluate_repeatedly(
        tmp_path,
        eval_ops=update,
        final_ops=total,
        hooks=[StopAfterNEvalsHook(4), SummaryAtEndHook(tmp_path / "eval")],
        max_number_of_evaluations=1,
    )
    assert (found, scalars(tmp_path / "eval", "w")) == (8, [(3, -6)])


def test_mistakes_are_named():
    x = slim.placeholder("int32")
    with pytest.raises(RuntimeError, match="get_or_create_global_step"):
        run_out(x, tf.train.StopAtStepHook(1))
    with pytest.raises(RuntimeError, match="fed by FeedFnHook"):
        run_out(x, *[tf.train.FeedFnHook(lambda: {x: 1})] * 2)
    with pytest.raises(slim.errors.UnimplementedError, match="is_chief"):
        run_out(x, is_chief=False)


def test_a_graph_that_is_too_large_or_has_a_users_op_is_trained_but_not_written(
    tmp_path, monkeypatch
):
    class Double(Op):
        def compute(self, x):
            return 2 * x

    def written(fetch, folder):
        run_out(fetch, tf.train.StopAtStepHook(1), checkpoint_dir=folder)
        return (folder / "graph.pbtxt").exists(), saved_steps(folder)

    count = counter() + tf.reduce_sum(np.arange(99))
    assert written(count, tmp_path / "plain") == (True, [0, 1])
    with monkeypatch.context() as patch:
        patch.setattr(startup, "_MOST_BYTES_AS_TEXT", 500)
        assert written(count, tmp_path / "large") == (False, [0, 1])
    with pytest.warns(UserWarning, match="meta"):
        assert written(Double()(count), tmp_path / "own") == (False, [0, 1])
