"""`slimlite run` changes its process for good, so each script gets a process of its own."""

import json
import subprocess
import sys

import pytest

from slimlite.cli import main

DEMO = """\
import json, sys
import tensorflow as tf
import helper  # Café.

tf.app.flags.DEFINE_integer("times", 1, "")

def main(argv):
    with tf.Session() as session:
        value = session.run(helper.slim.flatten(tf.ones([1, 1, 1])) * tf.app.flags.FLAGS.times)
    print(json.dumps([value.item(), argv, sys.argv, sys.path[0], __file__]))
    return 3

if __name__ == "__main__":
    tf.app.run()
"""

PARENT = """\
import multiprocessing, subprocess, sys
import tensorflow.contrib.slim as slim

def work():
    print(slim.conv2d.__module__, flush=True)

if __name__ == "__main__":
    spawned = multiprocessing.get_context("spawn").Process(target=work)
    spawned.start()
    code = "from tf_slim.nets import vgg; import tensorflow as tf; print(tf.VERSION)"
    version = subprocess.check_output([sys.executable, "-c", code], text=True)
    spawned.join()
    print(version)
"""


def run(folder, *arguments):
    command = [sys.executable, "-m", "slimlite", "run", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_script_runs_as_under_python(tmp_path):
    folder = tmp_path / "old repo"
    folder.mkdir()
    (folder / "demo.py").write_text(DEMO, "utf-8-sig", newline="\r\n")
    (folder / "helper.py").write_text("from tensorflow.contrib import slim")
    arguments = ["old repo/demo.py", "--times", "2", "-m", "--traceback", "--", "--help"]
    result = run(tmp_path, *arguments)
    assert (result.returncode, result.stderr) == (3, "")
    left = [arguments[0], *arguments[3:]]
    assert json.loads(result.stdout) == [2, left, arguments, str(folder), str(folder / "demo.py")]


def test_a_traceback_starts_in_the_script(tmp_path):
    (tmp_path / "demo.py").write_text("import tensorflow as tf\ntf.nn.dynamic_rnn()")
    result = run(tmp_path, "demo.py")
    lines = result.stderr.splitlines()
    assert result.returncode == 1
    assert lines[1].endswith('demo.py", line 2, in <module>')
    assert lines[-1].startswith("AttributeError: slimlite lacks tf.nn.dynamic_rnn.")


def test_a_module_runs_within_its_package(tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "sizes.py").write_text("from tensorflow import float32")
    (tmp_path / "tools" / "demo.py").write_text(
        "import sys\nfrom . import sizes\nprint(__name__, sizes.float32.size, sys.argv[1:])"
    )
    result = run(tmp_path, "-m", "tools.demo", "-x")
    assert (result.returncode, result.stdout) == (0, "__main__ 4 ['-x']\n")


def test_child_processes_get_slimlite_too(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    result = run(tmp_path, "parent.py")
    assert result.stdout.split() == ["slimlite.layers.convolutional", "1.15.5"], result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a script"),
        (["missing.py"], "missing.py does not exist"),
        (["."], "__main__.py"),
        (["-m", "tensorflow.lite.python.tflite_convert"], "cannot run tensorflow.lite"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *arguments]) == 2
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
