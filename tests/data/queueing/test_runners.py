"""How the threads of an input pipeline start, fail and end."""

import logging
import threading

import pytest

import slimlite as slim
from slimlite import errors
from slimlite.compat import v1 as tf
from slimlite.ops.stateful import queue_state
from tests.training.models import saved_steps


def write(path, sizes):
    with tf.io.TFRecordWriter(path) as writer:
        for size in sizes:
            example = tf.train.Example()
            example.features.feature["x"].float_list.value.extend([1.0] * size)
            writer.write(example.SerializeToString())
    return path


def batches(path, **options):
    """Through four queues, as slim's training script has it."""
    handlers = {"x": slim.tfexample_decoder.Tensor("x")}
    features = {"x": tf.FixedLenFeature([2], "float32")}
    decoder = slim.tfexample_decoder.TFExampleDecoder(features, handlers)
    dataset = slim.dataset.Dataset(path, tf.TFRecordReader, decoder, 0, None)
    provider = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False, **options)
    return slim.prefetch_queue.prefetch_queue([tf.train.batch(provider.get(["x"]), 2)]).dequeue()


def ended(threads):
    for thread in threads:
        thread.join(30)
    return bool(threads) and not any(thread.is_alive() for thread in threads)


@pytest.mark.parametrize("coordinated", [False, True])
@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("missing", errors.NotFoundError, "a.tfrecord"),
        ("empty", errors.InvalidArgumentError, "a.tfrecord holds no records"),
        ("cut", errors.DataLossError, r"a.tfrecord has a truncated record at \d+"),
        ("size", errors.InvalidArgumentError, r"(?s)x.*The input was \S*a.tfrecord:74\."),
        ("epochs", errors.FailedPreconditionError, "local_variables_initializer"),
    ],
)
def test_the_error_itself_reaches_the_run(tmp_path, coordinated, fault, kind, message):
    path = tmp_path / "a.tfrecord"
    if fault != "missing":
        write(path, {"empty": [], "size": [2, 2, 3]}.get(fault, [2] * 5))
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-3])
    batch = batches(path, num_epochs=1 if fault == "epochs" else None)
    coord = tf.train.Coordinator() if coordinated else None
    with tf.Session() as session:
        threads = tf.train.start_queue_runners(session, coord)
        with pytest.raises(kind, match=message):
            for _ in range(9):
                assert session.run(batch).tolist() == [[1, 1]] * 2
        if coordinated:
            with pytest.raises(kind, match=message):
                coord.join(threads)
    assert ended(threads)


def test_a_picture_that_cannot_be_decoded_is_named(tmp_path):
    (tmp_path / "bad.jpg").write_text("<html>")
    (path,) = tf.train.slice_input_producer([[str(tmp_path / "bad.jpg")]])
    batch = tf.train.batch([tf.image.decode_jpeg(tf.read_file(path))], 1, dynamic_pad=True)
    with pytest.raises(errors.InvalidArgumentError, match=r"(?s)expected a JPEG.*bad\.jpg"):
        with tf.train.MonitoredSession() as session:
            session.run(batch)


def test_a_pattern_that_matches_nothing_does_not_hang(tmp_path):
    names = tf.train.string_input_producer(tf.train.match_filenames_once(f"{tmp_path}/*"))
    with pytest.raises(errors.InvalidArgumentError, match="match any files"):
        with tf.train.MonitoredSession() as session:
            session.run(names.dequeue())


def test_runners_that_were_not_started_are_named_and_may_still_be(monkeypatch):
    monkeypatch.setattr(queue_state, "_SECONDS_TO_START", 0)
    batch = tf.train.batch(tf.train.slice_input_producer([[1, 2, 3]], shuffle=False), 2)
    with tf.Session() as session:
        with pytest.raises(errors.FailedPreconditionError, match="start_queue_runners"):
            session.run(batch)
        assert len(tf.train.start_queue_runners()) == 2
        assert tf.train.start_queue_runners() == []
        assert session.run(batch).tolist() == [1, 2]


def test_runners_outlast_the_timeout_of_runs_and_end_quietly_with_the_session(tmp_path, caplog):
    batch = batches(write(tmp_path / "a", [2] * 3), num_readers=2)
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=5)) as session:
        patient = tf.RunOptions(timeout_in_ms=30_000)
        threads = tf.train.start_queue_runners(session)
        session.run(batch, options=patient)
        threads[0].join(0.2)
        assert all(thread.is_alive() for thread in threads)
    assert ended(threads)
    assert [each for each in caplog.records if each.levelno >= logging.WARNING] == []


def training_on(path):
    loss = tf.reduce_sum(slim.Variable(1.0) * batches(path, num_epochs=1))
    return slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.25))


def test_train_stops_and_saves_when_its_input_ends(tmp_path):
    train_op, before = training_on(write(tmp_path / "a", [2] * 7)), set(threading.enumerate())
    assert slim.learning.train(train_op, tmp_path) == -4
    assert (saved_steps(tmp_path), set(threading.enumerate()) - before) == ([3], set())


def test_train_saves_the_steps_before_its_input_fails(tmp_path):
    train_op, steps = training_on(write(tmp_path / "a", [2] * 300 + [1])), []

    def step(*arguments):
        steps.append(slim.learning.train_step(*arguments))
        return steps[-1]

    with pytest.raises(errors.InvalidArgumentError, match="input was"):
        slim.learning.train(train_op, tmp_path, step)
    assert saved_steps(tmp_path) == [len(steps)]


def test_a_pipeline_passes_through_a_meta_graph(tmp_path):
    tf.add_to_collection("batch", batches(write(tmp_path / "a", [2] * 2), num_epochs=2))
    exported = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(exported, import_scope="inner")
        (batch,), found = tf.get_collection("batch"), []
        with tf.train.MonitoredSession() as session:
            while True:
                found.append(session.run(batch).tolist())
    assert (found, batch.shape.as_list()) == ([[[1, 1]] * 2] * 2, [2, 2])


def test_queue_runners_cannot_be_nested():
    with tf.Session() as session, slim.queues.QueueRunners(session):
        with pytest.raises(slim.queues.NestedQueueRunnerError), slim.queues.QueueRunners(session):
            pass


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
    coord.request_stop(errors.OutOfRangeError("the end"))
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
