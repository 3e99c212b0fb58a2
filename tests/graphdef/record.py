"""Records the MetaGraphs that TensorFlow writes for `programs.py`, and what it computes.

Run it with TensorFlow 1.15.5: `python -m tests.graphdef.record`. Given the path of a Python that
has slimlite, it also has that write each program, and checks that TensorFlow computes the same.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from tests.graphdef.programs import ONLY_TENSORFLOW, PROGRAMS, build, observe

PATH = Path(__file__).with_name("recorded.zip")


def write(tf, name, folder):
    with tf.Graph().as_default(), tf.Session() as session:
        build(tf, name)
        session.run(tf.global_variables_initializer())
        if tf.global_variables():
            tf.train.Saver().save(session, f"{folder}/{name}", write_state=False)
        else:
            tf.train.export_meta_graph(f"{folder}/{name}.meta")


def read(tf, name, folder):
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.import_meta_graph(f"{folder}/{name}.meta")
        if saver:
            saver.restore(session, f"{folder}/{name}")
        return observe(tf, session)


def assert_same(found, expected, name):
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected], name
    for ours, theirs in zip(found, expected):
        np.testing.assert_allclose(ours * 1.0, theirs * 1.0, 2e-4, 2e-5, err_msg=name)


def record(python=None):
    import tensorflow.compat.v1 as tf

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as ours:
        expected = {}
        for name in PROGRAMS:
            write(tf, name, folder)
            expected[name] = read(tf, name, folder)
            np.savez(f"{folder}/{name}.npz", *expected[name])
        with zipfile.ZipFile(PATH, "w") as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_LZMA)
        if python:
            subprocess.check_call([python, "-m", "tests.graphdef.record", folder, ours])
            for path in sorted(Path(ours).glob("*.meta")):
                name = path.stem.replace("again_", "")
                assert_same(read(tf, path.stem, ours), expected[name], path.stem)
                print("TensorFlow agrees on", path.stem)


def write_with_slimlite(theirs, folder):
    """Each program as slimlite builds it, and as it writes TensorFlow's file again."""
    import slimlite.compat.v1 as tf

    for name in PROGRAMS:
        if name not in ONLY_TENSORFLOW:
            write(tf, name, folder)
        with tf.Graph().as_default(), tf.Session() as session:
            saver = tf.train.import_meta_graph(f"{theirs}/{name}.meta")
            if saver:
                saver.restore(session, f"{theirs}/{name}")
                tf.train.Saver().save(session, f"{folder}/again_{name}")
            else:
                tf.train.export_meta_graph(f"{folder}/again_{name}.meta")


if __name__ == "__main__":
    (write_with_slimlite if len(sys.argv) > 2 else record)(*sys.argv[1:])
