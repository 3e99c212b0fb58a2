"""`slim.learning.train`: feeding, starting, saving and resuming."""

import gc
import itertools
import json
import logging
import os
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_equal

import slimlite as slim
from slimlite.compat import v1 as tf
from slimlite.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from tests.training.models import Net, current, saved_steps, scalars, stored, unbroken

EVERY_STEP = 1e-9

# Feeds


@pytest.mark.parametrize("kind", [list, iter, lambda batches: lambda step: batches])
def test_takes_one_step_for_each_feed_and_returns_the_last_loss(kind, tmp_path, caplog):
    unbroken(3)
    slim.save(tmp_path / "three")
    net = Net()
    slim.restore(tmp_path / "three")
    last_loss = slim.run(net.loss, net.batch(3))
    expected, net = unbroken(4), Net()

    loss = net.train(tmp_path / "run", feeds=kind(net.batches(0, 4)))
    assert loss == pytest.approx(last_loss, rel=1e-5)
    assert_equal(stored(tmp_path / "run"), expected)
    assert_equal(current(), expected)
    assert caplog.messages == []


def test_reads_no_batch_beyond_the_last_step():
    net = Net()
    batches = net.batches()
    net.train(None, 3, feeds=batches)
    assert_equal(next(batches)[net.images], net.batch(3)[net.images])


def test_feeds_may_be_keyed_by_name_or_by_a_tuple():
    expected, net = unbroken(2), Net()
    first, second = (list(batch.values()) for batch in net.batches(0, 2))
    by_name = dict(zip(["images:0", "labels:0"], first))
    net.train(None, feeds=[by_name, {(net.images, net.labels): second}])
    assert_equal(current(), expected)


def test_running_out_of_feeds_early_warns_and_saves(tmp_path, caplog):
    net = Net()
    batches = net.batches(0, 3)
    net.train(tmp_path, 10, feeds=batches)
    assert saved_steps(tmp_path) == [3]
    assert net.train(tmp_path, feeds=batches) is None
    assert caplog.messages == ["The feeds ran out at step 3."] * 2


def test_a_step_function_gets_the_feeds_and_the_writer(tmp_path):
    net = Net()

    def step(session, train_op, global_step, kwargs):
        assert_equal(session.run(net.labels), net.batch(session.run(global_step))[net.labels])
        assert_equal(session.run(net.labels, {"labels:0": [7]}), [7])
        note = slim.summary.Summary(value=[{"tag": "mine", "simple_value": 0.5}])
        kwargs["summary_writer"].add_summary(note, session.run(global_step))
        return slim.learning.train_step(session, train_op, global_step, kwargs)

    net.train(tmp_path, 2, train_step_fn=step)
    assert scalars(tmp_path, "mine") == [(0, 0.5), (1, 0.5)]


# Saving and resuming


@pytest.mark.parametrize("stops", [[1], [2, 3, 7]])
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(stops, tmp_path):
    for steps in [*stops, 9]:
        Net().train(tmp_path, steps)
    assert_equal(stored(tmp_path), unbroken(9))


def test_a_list_of_feeds_is_read_from_its_start_on_resuming(tmp_path):
    for first, last in [(0, 2), (2, 5)]:
        net = Net()
        net.train(tmp_path, feeds=list(net.batches(first, last)))
    assert_equal(stored(tmp_path), unbroken(5))


def test_a_finished_run_is_loaded_and_left_alone(tmp_path):
    Net().train(tmp_path, 2)
    assert Net().train(tmp_path, 2) is None
    assert_equal(current(), stored(tmp_path))
    assert saved_steps(tmp_path) == [2]


def test_without_feeds_one_step_is_always_taken_as_in_tf_slim(tmp_path, caplog):
    x = slim.Variable(8.0)
    train_op = slim.learning.create_train_op(x * x, slim.optimizers.GradientDescentOptimizer(0.25))
    assert [slim.learning.train(train_op, tmp_path, number_of_steps=2) for _ in "ab"] == [16, 4]
    assert "global step is 2 already" in caplog.text


def test_saves_periodically_and_prunes_across_runs(tmp_path):
    Net().train(tmp_path, 4, save_interval_secs=EVERY_STEP)
    assert saved_steps(tmp_path) == [1, 2, 3, 4]
    Net().train(tmp_path, 6, save_interval_secs=EVERY_STEP)
    assert saved_steps(tmp_path) == [2, 3, 4, 5, 6]
    Net().train(tmp_path, 9, saver=slim.Saver(max_to_keep=2))
    assert saved_steps(tmp_path) == [6, 9]
    assert_equal(stored(tmp_path / "model.ckpt-6"), unbroken(6))


def test_a_moved_folder_resumes(tmp_path):
    Net().train(tmp_path / "old", 2)
    moved = (tmp_path / "old").rename(tmp_path / "new [é]")
    Net().train(moved, 3)
    assert_equal(stored(moved), unbroken(3))


def test_a_folder_of_another_model_is_refused_and_kept(tmp_path):
    Net().train(tmp_path, 1)
    before = stored(tmp_path)
    with pytest.raises((InvalidArgumentError, NotFoundError), match=r"(?s)head/.*new folder"):
        Net(classes=5).train(tmp_path, 2)
    assert_equal(stored(tmp_path), before)


@pytest.mark.parametrize("logdir", [None, ""])
def test_no_logdir_writes_nothing(logdir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net()
    slim.summary.scalar("loss", net.loss)
    net.train(logdir, 2)
    assert (net.step.numpy(), os.listdir()) == (2, [])


# Starting


@pytest.mark.parametrize("way", ["init_fn", "restore", "init_from_checkpoint"])
def test_fine_tunes_a_new_head_on_a_frozen_body(way, tmp_path):
    Net().train(tmp_path / "old", 3)
    old, options = stored(tmp_path / "old"), {}
    net = Net(classes=2)
    adam = slim.optimizers.AdamOptimizer(name="Tuning")
    head = slim.get_trainable_variables("head")
    net.train_op = slim.learning.create_train_op(net.loss, adam, variables_to_train=head)
    body = slim.get_model_variables("body")
    if way == "init_fn":
        options["init_fn"] = slim.assign_from_checkpoint_fn(tmp_path / "old", body)
    elif way == "restore":
        slim.restore(tmp_path / "old", body)
    else:
        tf.train.init_from_checkpoint(tmp_path / "old", {"body/": "body/"})
    net.train(tmp_path / "new", 2, **options)

    new = stored(tmp_path / "new")
    assert_equal(new["body/weights"], old["body/weights"])
    assert new["global_step"] == 2
    assert new["head/biases"].shape == (2,) and new["head/biases"].all()


def test_init_fn_is_not_called_on_resuming(tmp_path):
    calls = []
    for steps in (1, 2):
        Net().train(tmp_path, steps, init_fn=calls.append)
    assert len(calls) == 1


def test_calls_without_a_logdir_go_on_from_each_other():
    expected, net = unbroken(4), Net()
    for first in (0, 2):
        net.train(None, feeds=net.batches(first, first + 2))
    assert_equal(current(), expected)


def test_a_new_logdir_starts_from_what_the_last_run_started_from(tmp_path, caplog):
    net, weights = Net(), slim.get_unique_variable("body/weights")
    weights.load(np.random.default_rng(0).random(weights.shape.as_list()))
    net.train(tmp_path / "a", 2)
    net.train(tmp_path / "b", 2)
    assert_equal(stored(tmp_path / "b"), stored(tmp_path / "a"))
    assert "starts a new run" in caplog.text

    slim.restore(tmp_path / "a")
    net.train(tmp_path / "c", feeds=[net.batch(2)])
    assert saved_steps(tmp_path / "c") == [3]


def test_the_default_session_gets_the_trained_weights():
    expected, net = unbroken(2), Net()
    with slim.Session() as session:
        net.train(None, 2)
        assert_equal(session.run("head/weights:0"), expected["head/weights"])


def test_init_op_has_feeds_and_must_cover_every_variable():
    start = slim.placeholder("float32", [])
    x = slim.Variable(start, name="x")
    train_op = slim.learning.create_train_op(x * x, slim.optimizers.GradientDescentOptimizer(0.1))
    options = {"number_of_steps": 1, "init_feed_dict": {start: 3}}
    assert slim.learning.train(train_op, None, **options) == 9
    with pytest.raises(RuntimeError, match="no value: global_step"):
        slim.learning.train(train_op, None, init_op=x.initializer, **options)


# Failing


@pytest.mark.parametrize("guard", ["check_numerics", "the result", "a histogram"])
def test_a_nan_loss_stops_and_leaves_the_good_checkpoint(guard, tmp_path):
    Net().train(tmp_path, 2)
    before = {path: path.read_bytes() for path in tmp_path.glob("[mc]*")}
    net = Net(check_numerics=guard == "check_numerics")
    poisoned = {**net.batch(3), net.images: np.full((8, 6, 6, 2), np.nan)}
    if guard == "a histogram":
        slim.summary.histogram("logits", net.logits)
    with pytest.raises(InvalidArgumentError, match=r"nan.* step 4\. The last good .*ckpt-2\."):
        net.train(tmp_path, feeds=[net.batch(2), poisoned], saver=slim.Saver(max_to_keep=1))
    assert {path: path.read_bytes() for path in tmp_path.glob("[mc]*")} == before


@pytest.mark.parametrize("saving", [True, False])
def test_a_finite_loss_with_a_nan_gradient_is_not_kept(saving, tmp_path):
    x = slim.Variable(0.0, name="x")
    sgd = slim.optimizers.GradientDescentOptimizer(0.1)
    train_op = slim.learning.create_train_op(slim.math.sqrt(x * x), sgd)
    assert x.numpy() == 0
    with pytest.raises(InvalidArgumentError, match=r"x holds inf or nan\. Nothing was saved"):
        slim.learning.train(train_op, tmp_path if saving else None, number_of_steps=1)
    assert (saved_steps(tmp_path), x.numpy()) == ([], 0)


BAD_BATCHES = {
    "shape": (lambda net: {**net.batch(3), net.images: np.ones((8, 5))}, "Cannot feed"),
    "missing": (lambda net: {net.images: net.batch(3)[net.images]}, "labels"),
    "label": (lambda net: {**net.batch(3), net.labels: [9] * 8}, "9"),
    "tuple": (lambda net: tuple(net.batch(3).values()), "must be a dict"),
    "loader": (lambda net: open("no such picture"), "no such picture"),  # noqa: SIM115
}


@pytest.mark.parametrize("fault", BAD_BATCHES)
def test_a_bad_batch_loses_none_of_the_steps_before_it(fault, tmp_path):
    (make, message), net = BAD_BATCHES[fault], Net()
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        net.train(tmp_path, feeds=itertools.chain(net.batches(0, 3), map(make, [net])))
    assert_equal(stored(tmp_path), unbroken(3))


def test_an_error_in_the_step_function_keeps_its_whole_step(tmp_path):
    def step(*arguments):
        slim.learning.train_step(*arguments)
        raise KeyError("validation")

    with pytest.raises(KeyError, match="validation"):
        Net().train(tmp_path, 5, train_step_fn=step)
    assert_equal(stored(tmp_path), unbroken(1))


def test_a_step_that_fails_after_changing_weights_is_not_saved(tmp_path):
    net = Net()
    with slim.control_dependencies([net.train_op]):
        net.train_op = slim.array.reshape(slim.array.identity(net.labels), [8])
    short = {key: value[:4] for key, value in net.batch(1).items()}
    with pytest.raises(InvalidArgumentError, match="Reshape"):
        net.train(tmp_path, feeds=[net.batch(0), short])
    assert saved_steps(tmp_path) == []


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"feeds": {"images:0": 1}}, TypeError, "itertools.repeat"),
        ({"feeds": 3}, TypeError, "feeds must be"),
        ({"feeds": None}, InvalidArgumentError, "placeholder"),
        ({"steps": 0}, ValueError, "number_of_steps"),
        ({"trace_every_n_steps": 1}, ValueError, "trace_every_n_steps because logdir"),
        ({"summary_op": "loss:0"}, ValueError, "summary_op because logdir"),
        ({"master": "local"}, UnimplementedError, "master"),
        ({"is_chief": False}, UnimplementedError, "is_chief"),
        ({"sync_optimizer": object()}, UnimplementedError, "sync_optimizer"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        Net().train(None, **options)


def test_a_train_op_that_counts_no_steps_is_refused():
    with pytest.raises(ValueError, match="does not advance global_step"):
        Net(global_step=None).train(None, 5)


# Watching


def test_summaries_are_of_the_steps_own_batch_and_weights(tmp_path):
    net = Net()
    slim.summary.scalar("loss", net.loss)
    first = slim.run(net.loss, net.batch(0))
    last = net.train(tmp_path, 4)
    assert scalars(tmp_path, "loss") == [(1, pytest.approx(first)), (4, last)]
    net.train(tmp_path, 7, save_summaries_secs=EVERY_STEP)
    net.train(tmp_path, 8, summary_op=None)
    assert [step for step, _ in scalars(tmp_path, "loss")] == [1, 4, 5, 6, 7]
    assert_equal(stored(tmp_path), unbroken(8))


def test_logs_every_n_steps_and_draws_no_bar_off_a_terminal(caplog, capsys):
    with caplog.at_level(logging.INFO, "slimlite"):
        Net().train(None, 5, log_every_n_steps=2)
    assert [line[:21] for line in caplog.messages] == [f"global step {n}: loss =" for n in (2, 4)]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("by_kwargs", [False, True])
def test_traces_every_n_steps(by_kwargs, tmp_path):
    net = Net()
    kwargs = {"should_trace": slim.math.equal(net.step % 2, 0), "logdir": tmp_path}
    net.train(
        tmp_path, 3, **{"train_step_kwargs": kwargs} if by_kwargs else {"trace_every_n_steps": 2}
    )
    traces = sorted(tmp_path.glob("*.json"))
    assert [path.name for path in traces] == ["tf_trace-0.json", "tf_trace-2.json"]
    assert "ApplyAdam" in {e["name"] for e in json.loads(traces[1].read_text())["traceEvents"]}


def test_memory_does_not_grow_with_the_steps(tmp_path):
    net, used = Net(), {}
    slim.summary.scalar("loss", net.loss)

    def batches():
        for step in range(61):
            if step in (10, 60):
                gc.collect()
                used[step] = tracemalloc.get_traced_memory()[0], len(graph.get_operations())
            yield net.batch(step)

    graph = slim.get_default_graph()
    tracemalloc.start()
    try:
        net.train(tmp_path, feeds=batches(), save_summaries_secs=EVERY_STEP)
    finally:
        tracemalloc.stop()
    assert used[60][1] == used[10][1]
    assert used[60][0] - used[10][0] < 50 * 2000  # One batch alone has 4,672 bytes.


@pytest.mark.parametrize("how", ["restore", "load", "assign"])
def test_weights_set_in_init_fn_without_its_session_are_the_ones_trained(how, tmp_path):
    with slim.Graph().as_default():
        path = slim.save(tmp_path / "start", [slim.Variable(3.0, name="w")])
    w = slim.Variable(0.0, name="w")
    step = slim.learning.create_train_op(w * w, tf.train.GradientDescentOptimizer(0.0))
    start = {
        "restore": lambda _: slim.restore(path, [w]),
        "load": lambda _: w.load(3.0),
        "assign": lambda _: w.assign(3.0).eval(),
    }
    assert slim.learning.train(step, None, number_of_steps=1, init_fn=start[how]) == 9


def test_resumes_from_the_highest_step_when_the_state_file_is_gone(tmp_path):
    expected, net = unbroken(11), Net()
    net.train(tmp_path, 10, feeds=net.batches(), save_interval_secs=EVERY_STEP)
    (tmp_path / "checkpoint").unlink()
    net = Net()
    net.train(tmp_path, 11, feeds=net.batches(10))
    assert_equal(stored(tmp_path), expected)
    assert len(list(tmp_path.glob("*.index"))) == 6
