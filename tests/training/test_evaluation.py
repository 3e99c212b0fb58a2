"""`slim.evaluation`, and the streaming metrics against their definitions."""

import numpy as np
import pytest

import slimlite as slim
from slimlite.compat import v1 as tf
from slimlite.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from slimlite.training.hooks.control import StopAfterNEvalsHook
from slimlite.training.loops.hooked import get_or_create_eval_step
from tests.training.models import scalars

evaluate_once, metrics = slim.evaluation.evaluate_once, slim.metrics


class Scaled:
    """The mean of what is fed, times a weight that is 2 in the checkpoint and 1 before."""

    def __init__(self, folder):
        self.x, self.w = slim.placeholder("float32", [None]), slim.Variable(1.0, name="w")
        self.step, self.folder = slim.get_or_create_global_step(), folder
        self.mean, self.update = metrics.streaming_mean(self.x * self.w)
        self.feeds = [{self.x: [1, 2, 3]}, {self.x: [10]}]
        self.save(2.0, 7)
        self.w.initializer.run()

    def save(self, weight, step):
        self.w.load(weight)
        self.step.load(step)
        slim.save(self.folder, global_step=step)

    def evaluate(self, logdir=None, **options):
        options = {"eval_op": self.update, "final_op": self.mean, "feeds": self.feeds, **options}
        return evaluate_once(options.pop("master", ""), self.folder, logdir, **options)


@pytest.fixture
def model(tmp_path):
    return Scaled(tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_metrics_over_uneven_batches_equal_their_definitions_over_all_rows(seed, tmp_path):
    rng = np.random.default_rng(seed)
    classes, rows = rng.integers(3, 7), rng.integers(40, 80)
    p = rng.permutation(rows * classes).reshape(rows, classes) % 97 / 97 + rng.random(classes) / 1e3
    y, w = rng.integers(0, classes, rows), rng.integers(0, 4, rows).astype(float)
    scores, labels = slim.placeholder("float32", [None, classes]), slim.placeholder("int64", [None])
    weights = slim.placeholder("float32", [None])
    slim.get_or_create_global_step()
    guess, first = slim.math.argmax(scores, 1), slim.math.equal(labels, 0)
    values, updates = metrics.aggregate_metric_map(
        {
            "mean": metrics.streaming_mean(scores[:, 0], weights),
            "accuracy": metrics.streaming_accuracy(guess, labels, weights),
            "precision": metrics.streaming_precision(scores[:, 0] > 0.3, first, weights),
            "recall": metrics.streaming_recall(scores[:, 0] > 0.3, first, weights),
            "top 2": metrics.streaming_recall_at_k(scores, labels, 2, weights),
            "auc": metrics.streaming_auc(scores[:, 0], first, weights),
            "iou": metrics.streaming_mean_iou(guess, labels, classes, weights),
            "mse": metrics.streaming_mean_squared_error(scores[:, 0], labels, weights),
        }
    )
    cuts = np.sort(rng.choice(np.arange(1, rows), 3, replace=False))
    parts = zip(*(np.split(each, cuts) for each in (p, y, w)))
    feeds = ({(scores, labels, weights): part} for part in parts)
    found = evaluate_once(
        "", slim.save(tmp_path), None, eval_op=updates.values(), final_op=values, feeds=feeds
    )

    best, p0, true = p.argmax(1), p[:, 0], y == 0
    overlaps = [
        (w @ ((best == c) & (y == c)), w @ ((best == c) | (y == c))) for c in range(classes)
    ]
    ordered = (np.sign(p0[true, None] - p0[~true]) + 1) / 2
    expected = {
        "mean": np.average(p0, weights=w),
        "accuracy": np.average(best == y, weights=w),
        "precision": np.average(true, weights=w * (p0 > 0.3)),
        "recall": np.average(p0 > 0.3, weights=w * true),
        "top 2": np.average((np.argsort(p)[:, -2:] == y[:, None]).any(1), weights=w),
        "auc": np.average(ordered, weights=np.outer(w[true], w[~true])),
        "iou": np.mean([both / either for both, either in overlaps if either]),
        "mse": np.average((p0 - y) ** 2, weights=w),
    }
    assert found == pytest.approx(expected, rel=1e-4)


def test_uses_the_checkpoint_starts_from_zero_and_leaves_the_graphs_weights(model):
    assert [model.evaluate(), model.evaluate(), model.w.numpy()] == [8, 8, 1]


def test_a_hand_written_loop_goes_on_after_an_evaluation(tmp_path):
    frozen, count = slim.Variable(slim.array.random_uniform([])), slim.Variable(0.0)
    step = count.assign_add(frozen)
    first = slim.run(step)
    assert evaluate_once("", slim.save(tmp_path), None, final_op=count) == first
    assert slim.run(step) == 2 * first


def test_num_evals_limits_the_batches_and_is_one_without_feeds(model):
    assert model.evaluate(num_evals=1) == 4
    assert model.evaluate(num_evals=9) == 8
    count = slim.local_variable(0)
    options = {"feeds": None, "eval_op": count.assign_add(1), "final_op": count}
    assert [model.evaluate(**options), model.evaluate(num_evals=3.0, **options)] == [1, 3]


def test_each_op_gets_its_own_feeds(model, tmp_path):
    extra = slim.placeholder("float32", [])
    result = model.evaluate(
        tmp_path / "eval",
        feeds=None,
        initial_op=model.w.assign(extra),
        initial_op_feed_dict={extra: 3},
        eval_op_feed_dict={model.x: [5]},
        final_op=model.mean + extra,
        final_op_feed_dict={extra: 100},
        summary_op=slim.summary.scalar("sum", model.mean + extra),
        summary_op_feed_dict={extra: 200},
    )
    assert (result, scalars(tmp_path / "eval", "sum")) == (115, [(7, 215)])


def test_restores_moving_averages_in_place_of_the_weights(model):
    averages = slim.optimizers.ExponentialMovingAverage(0.5)
    update = averages.apply([model.w])
    slim.run(averages.average(model.w))
    model.w.load(5.0)
    update.run()
    slim.save(model.folder)
    assert model.evaluate(variables_to_restore={averages.average_name(model.w): model.w}) == 12


def test_it_reads_queues_to_their_end_and_skips_the_summaries_that_would_read_more(tmp_path):
    step = slim.get_or_create_global_step()
    batch = tf.train.batch(
        [tf.train.range_input_producer(5, 1).dequeue()], 2, 2, 32, False, None, False, True
    )
    mean, update = metrics.streaming_mean(batch)
    slim.summary.scalar("score", mean)
    slim.summary.histogram("batch", batch)
    counted, path = get_or_create_eval_step(), slim.save(tmp_path, [step])
    found = evaluate_once("", path, tmp_path, 99, eval_op=update, final_op=[mean, counted])
    assert (found, scalars(tmp_path, "score")) == ([2, 3], [(0, 2)])
    with pytest.raises(slim.errors.OutOfRangeError, match="not their updates"):
        evaluate_once("", path, None, 99, eval_op=update, final_op=update)


def test_a_hook_may_stop_it_early(model):
    assert model.evaluate(hooks=[StopAfterNEvalsHook(1)]) == 4


def test_an_empty_logdir_writes_nothing(model, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    slim.summary.scalar("mean", model.mean)
    assert (model.evaluate(""), list(tmp_path.glob("events.*"))) == (8, [])


def test_the_loop_evaluates_each_new_checkpoint(model, tmp_path):
    slim.summary.scalar("score", model.mean)
    later = [(3.0, 8)]

    def nothing_more():
        return not later or model.save(*later.pop())

    result = slim.evaluation.evaluation_loop(
        "",
        tmp_path,
        tmp_path / "eval",
        eval_op=model.update,
        final_op=model.mean,
        eval_interval_secs=0,
        timeout=0,
        timeout_fn=nothing_more,
        feeds=lambda: iter(model.feeds),
    )
    assert (result, scalars(tmp_path / "eval", "score")) == (12, [(7, 8), (8, 12)])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"feeds": iter([])}, ValueError, "feeds is empty"),
        ({"feeds": {}}, TypeError, "list or a generator"),
        ({"num_evals": 0}, ValueError, "num_evals"),
        ({"summary_op": "mean:0"}, ValueError, "summary_op because logdir"),
        ({"master": "run/model.ckpt"}, UnimplementedError, 'master .* Pass ""'),
    ],
)
def test_bad_arguments_are_named(model, options, error, message):
    with pytest.raises(error, match=message):
        model.evaluate(**options)


def test_a_missing_checkpoint_is_named(model, tmp_path):
    with pytest.raises(NotFoundError, match="elsewhere"):
        evaluate_once("", tmp_path / "elsewhere", None)
    with pytest.raises(ValueError, match="None"):
        evaluate_once("", slim.latest_checkpoint(tmp_path / "elsewhere"), None)


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (metrics.streaming_accuracy, ([[0.1, 0.9], [0.8, 0.2]], [1, 0]), "argmax"),
        (metrics.streaming_auc, ([-2.0, 3.0], [0, 1]), "sigmoid"),
        (metrics.streaming_mean_iou, ([0, 1], [0, 255], 2), "label 255"),
        (metrics.streaming_mean, ([[1.0, 2.0]], [1.0, 2.0, 3.0]), "weights"),
    ],
)
def test_metrics_name_inputs_that_make_no_sense(metric, arguments, message):
    with pytest.raises((ValueError, InvalidArgumentError), match=message):
        slim.run(metric(*arguments)[1])
