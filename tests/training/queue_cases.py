"""Cases for `cases.py` on queues, readers, producers and batching."""

import gzip
import os
import tempfile

import numpy as np

from tests.training.cases import case, started


def shown(value):
    """Nested arrays as text, which compares alike under any version of NumPy."""
    if isinstance(value, dict):
        return "{" + " ".join(f"{key}={shown(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, (list, tuple)):
        return "(" + " ".join(map(shown, value)) + ")"
    return repr(np.asarray(value, object if isinstance(value, bytes) else None).tolist())


def outcome(tf, session, fetches):
    try:
        return shown(session.run(fetches))
    except tf.errors.OpError as error:
        return type(error).__name__


def drained(tf, fetches):
    """What each run gives until the input ends, the static shapes, and the summaries' names."""
    session, coord, runs = started(tf), tf.train.Coordinator(), []
    threads = tf.train.start_queue_runners(session, coord)
    while not runs or not runs[-1].endswith("Error"):
        runs.append(outcome(tf, session, fetches))
    coord.request_stop()
    coord.join(threads)
    dense = [x for x in tf.nest.flatten(fetches) if isinstance(x, tf.Tensor)]
    return {
        "runs": runs,
        "shapes": [str(x.shape.as_list()) for x in dense],
        "summaries": [x.op.name for x in tf.get_collection(tf.GraphKeys.SUMMARIES)],
        "queues": [x.name for x in tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)],
        "variables": [x.op.name for x in tf.local_variables()],
    }


@case
def queue_by_hand(tf, slim):
    queue = tf.FIFOQueue(5, [tf.int32, tf.string], [[2], []], ["a", "b"], name="q")
    loose = tf.placeholder(tf.int32)
    steps = [
        queue.enqueue({"a": [1, 2], "b": "x"}),
        queue.enqueue_many({"a": [[3, 4], [5, 6], [7, 8]], "b": ["y", "z", ""]}),
        queue.enqueue({"a": tf.placeholder_with_default([1, 2, 3], None), "b": "x"}),
        *(queue.size(), queue.dequeue(), queue.dequeue_many(0), queue.is_closed(), queue.close()),
        *(queue.is_closed(), queue.enqueue({"a": [0, 0], "b": ""}), queue.dequeue_many(4)),
        *(queue.dequeue_many(1), queue.dequeue_up_to(4), queue.dequeue_up_to(4), queue.dequeue()),
    ]
    session = tf.Session()
    return {
        "runs": [outcome(tf, session, each) for each in steps],
        "names": [tf.nest.flatten(each)[0].name for each in steps],
        "shapes": [str(queue.dequeue_many(n)["a"].shape.as_list()) for n in (3, loose)],
    }


@case
def other_queues(tf, slim):
    padding = tf.PaddingFIFOQueue(5, [tf.float32, tf.string], [[None, 2], [None]])
    priority = tf.PriorityQueue(5, [tf.string], [[]])
    twins = [tf.FIFOQueue(5, tf.int32, shared_name=name) for name in ("one", "one", "other")]
    steps = [
        padding.enqueue([[[1.0, 2.0]], ["a", "b"]]),
        padding.enqueue([[[3.0, 4.0], [5.0, 6.0]], ["c"]]),
        padding.dequeue_many(2),
        priority.enqueue_many([np.array([5, -1, 3]), ["five", "low", "three"]]),
        *(priority.dequeue(), priority.dequeue_many(2)),
        *(twins[0].enqueue(1), tf.QueueBase.from_list(2, twins).enqueue(2)),
        *(twins[1].dequeue(), twins[2].dequeue(), twins[0].enqueue(3), twins[0].dequeue_many(1)),
    ]
    session = tf.Session()
    return {"runs": [outcome(tf, session, each) for each in steps]}


def reading(tf, slim, kind, many):
    contents = [b"head\r\nab\ncd\n\nlast", b"x" * (kind == "fixed"), b"head\nxyz\n"]
    with tempfile.TemporaryDirectory() as folder:
        paths = [os.path.join(folder, str(place)) for place in range(3)]
        for path, data in zip(paths, contents):
            if kind == "records":
                with tf.io.TFRecordWriter(path, "GZIP") as writer:
                    for line in data.splitlines():
                        writer.write(line)
            else:
                with (gzip.open if kind == "packed" else open)(path, "wb") as file:
                    file.write(data)
        reader = {
            "records": lambda: tf.TFRecordReader(options=tf.io.TFRecordOptions("GZIP")),
            "lines": lambda: tf.TextLineReader(1),
            "fixed": lambda: tf.FixedLengthRecordReader(3, 1, 2, 2),
            "packed": lambda: tf.FixedLengthRecordReader(4, encoding="GZIP"),
            "whole": tf.WholeFileReader,
            "identity": tf.IdentityReader,
        }[kind]()
        names = tf.train.string_input_producer(paths, 1, shuffle=False)
        read = reader.read_up_to(names, 3) if many else reader.read(names)
        with tf.control_dependencies(read):
            counts = reader.num_records_produced(), reader.num_work_units_completed()
        found = drained(tf, [*read, *counts])
    return dict(found, runs=[each.replace(folder + os.sep, "") for each in found["runs"]])


for kind in ("records", "lines", "fixed", "packed", "whole", "identity"):
    for many in (False, True):
        case(reading, f"{kind}/{many}", kind, many)


def numbers(tf, count=7):
    return tf.train.range_input_producer(count, 1, shuffle=False).dequeue()


def ragged(tf, x):
    """A sparse vector of the numbers below `x`."""
    values = tf.range(tf.cast(x, tf.int64))
    return tf.SparseTensor(values[:, None], values, tf.cast([x], tf.int64))


def batching(tf, slim, make):
    return drained(tf, make(tf, numbers(tf)))


BATCHES = {
    "plain": lambda tf, x: tf.train.batch([x, [x, x]], 3, name="named"),
    "one": lambda tf, x: tf.train.batch([x], 3, capacity=1, allow_smaller_final_batch=True),
    "dict": lambda tf, x: tf.train.batch({"b": x, "a": tf.range(x)}, 2, dynamic_pad=True),
    "many": lambda tf, x: tf.train.batch([tf.range(x)], 4, enqueue_many=True),
    "shapes": lambda tf, x: tf.train.batch([tf.range(x, x + 2)], 2, shapes=[[2]]),
    "sparse": lambda tf, x: tf.train.batch([x, ragged(tf, x)], 3, allow_smaller_final_batch=True),
    "sparse rows": lambda tf, x: tf.train.batch(
        [tf.train.batch([ragged(tf, x)], 2)], 3, enqueue_many=True
    ),
    "maybe": lambda tf, x: tf.train.maybe_batch([x, ragged(tf, x)], x % 3 > 0, 2),
    "maybe rows": lambda tf, x: tf.train.maybe_batch(
        tf.train.batch([x, ragged(tf, x)], 3), [True, False, True], 2, enqueue_many=True
    ),
    "join": lambda tf, x: tf.sort(tf.train.batch_join([[x], [numbers(tf, 3)]], 10)),
    "shuffle": lambda tf, x: tf.sort(tf.train.shuffle_batch([x], 7, 5, 2, num_threads=2)),
    "maybe shuffle": lambda tf, x: tf.sort(tf.train.maybe_shuffle_batch([x], 4, 9, 2, x > 2)),
    "shuffle join": lambda tf, x: tf.sort(tf.train.shuffle_batch_join([[x], [x]], 7, 9, 3)),
    "slices": lambda tf, x: tf.train.slice_input_producer([["a", "b"], [[1], [2]]], 2, False),
    "rows": lambda tf, x: tf.train.input_producer([[1, 2], [3, 4]], None, 2, False).dequeue(),
}
for label, make in BATCHES.items():
    case(batching, label, make)


@case
def prefetching(tf, slim):
    batch = tf.train.batch({"x": numbers(tf)}, 3)
    return drained(tf, slim.prefetch_queue.prefetch_queue(batch, 2).dequeue())
