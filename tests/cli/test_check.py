from pathlib import Path

import pytest

from slimlite.cli import main
from slimlite.compat.scanning import scan

TF = "import tensorflow as tf\n"
LACKING = f"# Café\n{TF}\ntf.nn.dynamic_rnn()\n"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(files, *paths):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main(["check", *(paths or ["."])])
        return status, "".join(capsys.readouterr()).splitlines()

    return run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (TF + "tf.nn.relu(tf.app.flags.FLAGS.anything).anything, tf.GraphKeys.LOSSES", ""),
        (TF + "tf.nn.relu(tf.lite.Interpreter.load(3).x)", "2 tensorflow.lite.Interpreter.load"),
        (TF + "tf.GraphKeys.NOTHING", "2 tensorflow.GraphKeys.NOTHING"),
        ("import tensorflow.compat.v1 as t\nt.ragged", "2 tensorflow.compat.v1.ragged"),
        ("import tensorflow.contrib.slim\ntensorflow.lite", "2 tensorflow.lite"),
        ("from slimlite.compat import v1\nv1.lite", "2 tensorflow.lite"),
        (TF + "s = tf.contrib.slim\ns.conv2d, s.conv9d", "3 tensorflow.contrib.slim.conv9d"),
        (TF + "a, b = tf.nn, tf.train\na.relu, b.Server", "3 tensorflow.train.Server"),
        ("from tensorflow import train as t\nt.Server", "2 tensorflow.train.Server"),
        ("from tensorflow import *\ntrain.Server, nn.relu, other", "2 tensorflow.train.Server"),
        ("from common import *\ntf.lite, slim.conv2d", "2 tensorflow.lite"),
        ("from .common import tf\ntf.lite", "2 tensorflow.lite"),
        ("def f():\n  return tf.lite\n" + TF, "2 tensorflow.lite"),
        ("try:\n  " + TF + "except ImportError:\n  tf = None\ntf.lite", "5 tensorflow.lite"),
        (TF + "class A:\n  tf = 1\n  def f(self): tf.lite", "4 tensorflow.lite"),
        (TF + "f'{tf.lite}'", "2 tensorflow.lite"),
        (
            TF + "session.graph.gradient_override_map({})",
            "2 tensorflow.Graph.gradient_override_map",
        ),
        (TF + "def f(tf): tf.lite\n[tf.lite for tf in x]\n'tf.lite'  # tf.lite", ""),
        ("import torchvision.transforms as tf\ntf.Resize", ""),
        ("from tensorflow.contrib.framework.python.ops import arg_scope\narg_scope([])", ""),
    ],
)
def test_names_are_followed(source, expected):
    assert ", ".join(f"{line} {path}" for line, path, _ in scan(source)) == expected


def test_a_folder_is_listed_by_file_and_line_with_remedies(check):
    files = {"b/train.py": TF + "tf.train.Server\ntf.lite", "a.py": LACKING, "c.txt": LACKING}
    ignored = {".git/a.py": LACKING, "env/a.py": LACKING, "env/pyvenv.cfg": "", "._a.py": b"\0"}
    status, lines = check(files | ignored)
    assert status == 1
    assert lines[:3] == [
        "a.py:4: tf.nn.dynamic_rnn",
        "b/train.py:2: tf.train.Server",
        "b/train.py:3: tf.lite",
    ]
    assert [line.split()[1] for line in lines if line.startswith("-")] == ["There"] * 3
    assert lines[-1] == "Read 2 files. slimlite lacks 3 of the TensorFlow names used."


def test_an_unused_import_does_no_harm_and_nothing_is_run(check):
    status, lines = check({"a.py": "from tensorflow.contrib import rnn\nopen('ran', 'w')"}, "a.py")
    assert (status, lines[0]) == (0, "a.py:1: tf.contrib.rnn (can be imported)")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "data",
    [
        LACKING.encode("utf-8-sig"),
        LACKING.replace("\n", "\r\n").encode(),
        LACKING.replace("\n", "\r").encode(),
        LACKING.replace("Café", "coding: latin-1 é").encode("latin-1"),
        LACKING.replace("Café", "coding=gbk 模型").encode("gbk"),
        LACKING.rstrip().encode() + b", '\\d'",
    ],
    ids=["bom", "crlf", "cr", "latin-1", "gbk", "invalid escape"],
)
def test_files_are_read_as_python_reads_them(data, check):
    assert check({"my démo.PY": data})[1][0] == "my démo.PY:4: tf.nn.dynamic_rnn"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("old.py", TF + "print 'a'", "not valid Python 3 (line 2"),
        ("wide.py", LACKING.encode("utf-16"), "UTF-16"),
        ("latin.py", "'é'".encode("latin-1"), "utf-8"),
        ("binary.py", b"\0\1", "null bytes"),
        ("deep.py", TF + "1" + "+1" * 5000, "nested too deeply"),
        ("demo.ipynb", "{}", "nbconvert"),
    ],
    ids=lambda value: value[:10] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_parsed_is_named_and_skipped(name, data, cause, check):
    status, lines = check({name: data, "z.py": TF})
    assert lines[0].startswith(f"{name}: skipped: ") and cause.lower() in lines[0].lower()
    assert (status, lines[1].partition(".")[0]) == (0, "Read 1 file, skipped 1")
    assert check({}, name)[0] == 1


@pytest.mark.parametrize(("path", "cause"), [("missing", "No such file"), (".", "no Python file")])
def test_nothing_to_read_is_an_error(path, cause, check):
    status, [line] = check({}, path)
    assert status == 1 and cause in line


def test_a_large_folder_is_read_whole(check):
    status, lines = check(
        {f"{n % 10}/{n}.py": LACKING + "tf.nn.relu(x)\n" * 20 for n in range(200)}
    )
    assert (status, sum(line.endswith(":4: tf.nn.dynamic_rnn") for line in lines)) == (1, 200)


def test_linked_folders_are_read_once(check, tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo/nets").symlink_to(tmp_path / "nets")
    (tmp_path / "repo/again").symlink_to(tmp_path / "repo")
    status, lines = check({"nets/a.py": LACKING}, "repo")
    assert (status, lines[0]) == (1, "repo/nets/a.py:4: tf.nn.dynamic_rnn")
    assert lines[1] == f"repo/nets: a link to {tmp_path.resolve() / 'nets'}, which was read too"
    assert lines[-1].startswith("Read 1 file.")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("tf.reshape(x, new_shape=[1])", "tensorflow.reshape(new_shape=)"),
        ("tf.get_variable('a', partitioner=split(2))", "tensorflow.get_variable(partitioner=)"),
        (
            "tf.layers.BatchNormalization(renorm=True)",
            "tensorflow.layers.BatchNormalization(renorm=)",
        ),
        ("tf.contrib.slim.batch_norm(x, renorm=True)", ""),
        ("tf.get_variable('a', partitioner=None), tf.variable_scope('a', partitioner=maybe)", ""),
        ("tf.ConfigProto(allow_soft_placement=True), tf.flags.FLAGS.f(x=1), tf.abs(**more)", ""),
    ],
)
def test_arguments_that_would_be_refused_are_found(call, expected):
    assert "".join(each.path for each in scan(TF + call)) == expected


def test_dropped_names_of_numpy_and_scipy_come_with_a_replacement(check):
    status, lines = check({"a.py": "import numpy as np\nnp.float, np.float32"})
    assert (status, lines[0]) == (0, "a.py:2: numpy.float (gone, but `slimlite run` puts it back)")
    status, lines = check({"a.py": "from scipy import misc\nmisc.imread('a')"})
    assert (status, lines[0]) == (1, "a.py:2: scipy.misc.imread")
    assert "PIL.Image.open" in lines[2]
