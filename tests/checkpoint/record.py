"""Record the checkpoints in data/, and check that TensorFlow reads what slimlite writes.

Run it with the Python of TensorFlow 1.15.5, giving it a Python that has slimlite and cramjam:

    TF_PYTHON tests/checkpoint/record.py SLIMLITE_PYTHON
"""

import os
import shutil
import subprocess
import sys
import tempfile

import numpy as np


def record_with_tensorflow():
    import tensorflow.compat.v1 as tf
    from tensorflow.python.ops import gen_io_ops as io

    def whole(arrays):
        return [(name, "", array) for name, array in arrays.items()]

    def save_v1(path, entries):
        return io.save_slices(path, *map(list, zip(*entries)))

    def save_v2(path, entries):
        return io.save_v2(path, *map(list, zip(*entries)))

    rows, grid, long = samples.partitioned().values()
    halves = [
        [
            ("rows", "70 2 0,65:-", rows[:65]),
            ("grid", "4 5 0,4:0,2", grid[:, :2]),
            ("grid", "4 5 0,1:2,3", grid[:1, 2:]),
            ("long", "8300 0,8200", long[:8200]),
        ],
        [
            ("rows", "70 2 65,5:-", rows[65:]),
            ("grid", "4 5 1,3:2,3", grid[1:, 2:]),
            ("long", "8300 8200,100", long[8200:]),
        ],
    ]
    with tf.Session() as session:
        session.run(save_v1("v1.ckpt", whole(samples.arrays(samples.V1_TYPES))))
        session.run(save_v2("v2", whole(samples.arrays(samples.ALL_TYPES))))
        for shard, entries in enumerate(halves):
            session.run(save_v1(f"sliced_v1-{shard:05d}-of-00002", entries))
            session.run(save_v2(f"part{shard}", entries))
        session.run(io.merge_v2_checkpoints(["part0", "part1"], "sliced_v2", False))
        iterator = tf.data.make_one_shot_iterator(tf.data.Dataset.range(3))
        exotic = {
            "bfloat16": tf.cast([1.5, -256.0], tf.bfloat16),
            "qint8": tf.bitcast(tf.constant([-3, 4], tf.int8), tf.qint8),
            "iterator": tf.raw_ops.SerializeIterator(resource_handle=iterator._iterator_resource),
            "plain": tf.constant(2.0),
        }
        session.run(save_v2("exotic", whole(exotic)))
    with open("v2.txt", "wb") as file:
        file.write(tf.train.NewCheckpointReader("./v2").debug_string())


def write_with_slimlite(scratch):
    import struct

    import cramjam

    from slimlite.checkpoint import crc, table, update_checkpoint_state, write_checkpoint
    from slimlite.checkpoint.encoding import varint

    write_checkpoint("written", samples.arrays(samples.V2_TYPES))
    write_checkpoint(scratch + "/é 1/many", samples.many(5000))
    update_checkpoint_state(scratch + "/é 1", scratch + "/é 1/many")

    # TensorFlow 1.15 reads compressed blocks and never writes them, so v1.ckpt is packed here.
    packed = bytearray()

    def append(entries):
        block = bytes(cramjam.snappy.compress_raw(table._encode_block(entries))) + b"\1"
        pointer = varint(len(packed)) + varint(len(block) - 1)
        packed.extend(block + struct.pack("<I", crc.masked_crc(block)))
        return pointer

    with open("v1.ckpt", "rb") as file:
        entries = list(table.items(file))
    index = [(group[-1][0], append(group)) for group in (entries[:7], entries[7:])]
    footer = (append([]) + append(index)).ljust(40, b"\0") + table._MAGIC
    with open("snappy.ckpt", "wb") as file:
        file.write(packed + footer)


def check_with_tensorflow(scratch):
    import tensorflow.compat.v1 as tf

    for prefix, expected in [
        ("./written", samples.arrays(samples.V2_TYPES)),
        ("./snappy.ckpt", samples.arrays(samples.V1_TYPES)),
        (tf.train.latest_checkpoint(scratch + "/é 1"), samples.many(5000)),
    ]:
        types = [tf.as_dtype(array.dtype) for array in expected.values()]
        restore = tf.raw_ops.RestoreV2(
            prefix=prefix,
            tensor_names=list(expected),
            shape_and_slices=[""] * len(types),
            dtypes=types,
        )
        with tf.Session() as session:
            values = session.run(restore)
        actual = {
            n: np.asarray(v, expected[n].dtype if isinstance(v, bytes) else None)
            for n, v in zip(expected, values)
        }
        samples.assert_same(actual, expected)
        print("TensorFlow reads", prefix)


if __name__ == "__main__":
    import samples  # Found beside this script, and not when pytest imports it.

    script, data = os.path.abspath(__file__), samples.DATA.resolve()
    if sys.argv[1] == "--slimlite":
        write_with_slimlite(sys.argv[2])
    else:
        python = os.path.abspath(shutil.which(sys.argv[1]))
        data.mkdir(exist_ok=True)
        os.chdir(data)
        with tempfile.TemporaryDirectory() as scratch:
            record_with_tensorflow()
            subprocess.run([python, script, "--slimlite", scratch], check=True)
            check_with_tensorflow(scratch)
