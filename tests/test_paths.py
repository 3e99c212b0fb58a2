import os
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite._paths import local_path
from slimlite.cli import main


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("given", "local"),
    [
        ("file:///a/b c", "/a/b c"),
        ("FILE://localhost/a", "/a"),
        (Path("file:///a/b"), "/a/b"),
        (b"file://run", "run"),
        ("C://runs", "C://runs"),
        ("run:1/a", "run:1/a"),
        ("./gs:/bucket", "./gs:/bucket"),
        ("a/http://b", "a/http://b"),
    ],
)
def test_local_paths(given, local):
    assert local_path(given) == local


def train(logdir):
    loss = tf.square(tf.Variable(1.0))
    step = slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.1))
    slim.learning.train(step, logdir, number_of_steps=1)


def layer():
    return slim.conv2d(slim.placeholder("float32", [1, 2, 2, 1]), 1, 1)


WRITERS = {
    "save": lambda path: slim.save(path, [tf.Variable(1.0)]),
    "train": train,
    "Supervisor": lambda path: tf.train.Supervisor(logdir=path),
    "FileWriter": lambda path: tf.summary.FileWriter(path).close(),
    "gfile": tf.gfile.MakeDirs,
    "report": lambda path: slim.report({"a": np.ones((1, 2, 2, 1))}, path),
    "export_onnx": lambda path: slim.export_onnx(layer(), path),
    "map": lambda path: slim.Model(lambda x: x * 2).map(np.ones((2, 1)), out=path),
}
READERS = {
    "restore": lambda path: slim.restore(path, [tf.Variable(1.0)]),
    "latest_checkpoint": tf.train.latest_checkpoint,
    "summary_iterator": lambda path: list(tf.train.summary_iterator(path)),
    "compare": lambda path: slim.compare(path, path),
}


@pytest.mark.parametrize("path", ["gs://bucket/run", Path("gs://bucket/run")], ids=["str", "Path"])
@pytest.mark.parametrize("name", WRITERS | READERS)
def test_another_scheme_is_refused_by_name(name, path):
    with pytest.raises(slim.errors.UnimplementedError, match="gs://"):
        (WRITERS | READERS)[name](path)
    assert os.listdir() == []


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_url_is_local(name, tmp_path):
    WRITERS[name](f"file://{tmp_path}/run")
    assert {each.partition(".")[0] for each in os.listdir()} - {"checkpoint"} == {"run"}


@pytest.mark.parametrize("command", ["check", "checkpoint", "describe", "run"])
def test_commands_refuse_another_scheme(command, capsys):
    assert main([command, "s3://bucket/net.py"]) != 0
    assert "cannot use s3://" in capsys.readouterr().err
