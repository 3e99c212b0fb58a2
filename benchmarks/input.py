"""Pictures a second from shards of JPEG records: read, parse, decode, crop, flip and batch.

The same program runs on slimlite and on TensorFlow 1.15, through slim's queues and through
`tf.data`. Engines take turns, each in its own process, and the best round counts. The part that a
child runs works on Python 3.7 too.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from engines import import_tf, peak_megabytes

SHARDS, BATCH, SIDE, THREADS = 8, 32, 224, 2
PIPELINES = ("queues", "tf.data")


def photograph(rng):
    """A JPEG file with the sizes and the weight of one from ImageNet, about 90 kB."""
    from PIL import Image

    size = [int(rng.integers(400, 600)), int(rng.integers(300, 450))]
    pixels = 128 + rng.normal(0, 12, (*size[::-1], 3))
    for cells in (4, 16, 64):
        layer = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), "uint8"))
        pixels += (np.asarray(layer.resize(size, Image.BICUBIC)) - 128.0) / 3
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype("uint8")).save(file, "JPEG", quality=92)
    return file.getvalue()


def write_shards(folder, count):
    """Each record's label is its number."""
    tf, rng = import_tf("slimlite"), np.random.default_rng(0)
    pictures = [photograph(rng) for _ in range(200)]
    folder.mkdir()
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(str(folder / f"{shard}.tfrecord")) as writer:
            for number in range(shard, count, SHARDS):
                example = tf.train.Example()
                example.features.feature["image"].bytes_list.value.append(pictures[number % 200])
                example.features.feature["label"].int64_list.value.append(number)
                writer.write(example.SerializeToString())
    return folder


def batches(tf, pipeline, paths):
    def prepare(record):
        features = {
            "image": tf.FixedLenFeature([], "string"),
            "label": tf.FixedLenFeature([], "int64"),
        }
        parsed = tf.parse_single_example(record, features)
        image = tf.random_crop(tf.image.decode_jpeg(parsed["image"], 3), [SIDE, SIDE, 3])
        return tf.image.random_flip_left_right(image), parsed["label"]

    if pipeline == "tf.data":
        records = tf.data.TFRecordDataset(paths).shuffle(256)
        ready = records.map(prepare, THREADS).batch(BATCH).prefetch(2)
        return tf.data.make_one_shot_iterator(ready).get_next()
    # What slim's DatasetDataProvider builds.
    names = tf.train.string_input_producer(paths, num_epochs=1)
    mixed = tf.RandomShuffleQueue(256, 128, ["string", "string"])
    tf.train.add_queue_runner(
        tf.train.QueueRunner(mixed, [mixed.enqueue(tf.TFRecordReader().read(names))])
    )
    return tf.train.batch(prepare(mixed.dequeue()[1]), BATCH, THREADS, 5 * BATCH)


def training_step(tf, images):
    """One step of a small net."""
    net = tf.cast(images, "float32") / 255
    for depth in (16, 32, 64):
        net = tf.layers.conv2d(net, depth, 3, 2, "same", activation=tf.nn.relu)
    return tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean(net))


def measure(engine, pipeline, folder, trains):
    tf = import_tf(engine)
    images, labels = batches(tf, pipeline, sorted(map(str, Path(folder).iterdir())))
    fetches, seen = [labels, training_step(tf, images) if trains else images], []
    with tf.train.MonitoredSession() as session:
        seen += session.run(fetches)[0].tolist()  # The first run also makes its plan.
        began = time.perf_counter()
        while True:  # The input's end leaves the `with` block.
            seen += session.run(fetches)[0].tolist()
            seconds = time.perf_counter() - began
    if sorted(seen) != list(range(len(seen))):
        sys.exit("Records were lost or repeated.")
    return {"speed": (len(seen) - BATCH) / seconds, "count": len(seen), "memory": peak_megabytes()}


def call(engine, python, pipeline, folder, count, trains=False):
    command = [python, __file__, "--child", json.dumps([engine, pipeline, str(folder), trains])]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{engine} failed:\n{done.stderr[-1500:]}")
    result = json.loads(done.stdout.splitlines()[-1])
    if result["count"] != count:
        sys.exit(f"{engine} gave {result['count']} of {count} records.")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorflow1", metavar="PYTHON", help="a Python that has TensorFlow 1.15")
    parser.add_argument("--batches", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return print(json.dumps(measure(*json.loads(options.child))))

    pythons = {"slimlite": sys.executable, "tensorflow1": options.tensorflow1}
    engines, count = [each for each in pythons.items() if each[1]], options.batches * BATCH

    def row(label, figures):
        print(f"| {label} | " + " | ".join(f"{each:,.0f}" for each in figures) + " |", flush=True)

    print("| | " + " | ".join(name for name, _ in engines) + " |\n|---|" + "--:|" * len(engines))
    with tempfile.TemporaryDirectory() as root:
        folders = {n: write_shards(Path(root, str(n)), n) for n in (count, 10 * count)}
        for trains in (False, True):
            for pipeline in PIPELINES:
                rounds = [
                    [
                        call(*each, pipeline, folders[count], count, trains)["speed"]
                        for each in engines
                    ]
                    for _ in range(options.rounds)
                ]
                row(
                    f"{pipeline}{', with a training step' * trains} (pictures/s)", np.max(rounds, 0)
                )
        for pipeline in PIPELINES:
            for n, folder in folders.items():
                peaks = [call(*each, pipeline, folder, n)["memory"] for each in engines]
                row(f"{pipeline}, {n:,} records (peak MB)", peaks)


if __name__ == "__main__":
    main()
