"""install(), the paths that old code imports, and what happens where slimlite lacks a name."""

import importlib
import json
import pickle
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import slimlite as slim
from slimlite import compat
from slimlite.compat import v1 as tf
from slimlite.compat.importer.lacking import Placeholder
from slimlite.compat.importer.modules import module_at
from slimlite.compat.importer.paths import MENTIONED, PATHS
from slimlite.compat.scanning import has
from slimlite.errors import UnimplementedError

NAMES = json.loads(Path(__file__).with_name("names.json").read_text())


def executed(source):
    exec(source, names := {})
    return names


@pytest.fixture
def rival(tmp_path, monkeypatch):
    """A package on the path that looks like the real TensorFlow."""
    (tmp_path / "tensorflow" / "contrib").mkdir(parents=True)
    (tmp_path / "tensorflow" / "__init__.py").write_text("__version__ = '2.16.1'")
    (tmp_path / "tensorflow" / "contrib" / "__init__.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)


def test_install_wins_over_an_installed_tensorflow(rival):
    assert compat.install()
    assert importlib.import_module("tensorflow").__version__ == "1.15.5"
    assert importlib.import_module("tensorflow.contrib").slim.conv2d is slim.conv2d


def test_install_changes_nothing_once_tensorflow_is_imported(rival):
    real, finders = importlib.import_module("tensorflow"), list(sys.meta_path)
    with pytest.warns(Warning, match="tensorflow is already imported"):
        assert not compat.install()
    assert (sys.modules["tensorflow"], sys.meta_path) == (real, finders)


def test_installing_twice_is_installing_once(installed):
    first, finders = importlib.import_module("tensorflow"), list(sys.meta_path)
    assert compat.install()
    assert (importlib.import_module("tensorflow"), sys.meta_path) == (first, finders)


def test_only_install_changes_the_process():
    source = """
import collections, gc, inspect, sys, time, numpy as np, slimlite.compat.v1
assert "tensorflow" not in sys.modules and "float" not in vars(np)
slimlite.compat.install()
import tensorflow as tf
tf.constant(1.0, name="unheld"), gc.collect()
assert tf.get_default_graph().get_tensor_by_name("unheld:0").numpy() == 1
assert np.float is float and np.asscalar(np.lib.pad([3], 0)) == 3 and time.clock() > 0
assert isinstance([], collections.Iterable) and np.uint8([97, 98]).tostring() == b"ab"
assert inspect.getargspec(lambda a, b=1, **c: 0) == (["a", "b"], None, "c", (1,))
"""
    subprocess.run([sys.executable, "-c", source], check=True)


def test_tensorboard_reads_events_when_it_takes_slimlite_for_tensorflow(tmp_path):
    source = """
import slimlite.compat
slimlite.compat.install()
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
with tf.Session() as session, tf.summary.FileWriter("log") as writer:
    writer.add_summary(session.run(tf.summary.scalar("loss", 2.0)), 3)
assert [(e.step, e.value) for e in EventAccumulator("log").Reload().Scalars("loss")] == [(3, 2)]
"""
    subprocess.run([sys.executable, "-c", source], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("import tensorflow as m; it = m.contrib.slim.conv2d", slim.conv2d),
        ("import tensorflow.compat.v1 as m; it = m.placeholder", slim.placeholder),
        ("from tensorflow.compat import v1; it = v1.compat.v1.Session", slim.Session),
        ("import tensorflow.contrib.slim as m; it = m.arg_scope", slim.arg_scope),
        ("import tensorflow.contrib.slim; it = tensorflow.contrib.slim.pool", slim.pool),
        ("from tensorflow.contrib import slim; it = slim.layers.flatten", slim.flatten),
        ("from tensorflow.contrib.slim import *; it = repeat", slim.repeat),
        ("from tensorflow import *; it = nn.relu", slim.nn.relu),
        ("from tensorflow.contrib.slim.nets import vgg as it", slim.nets.vgg),
        ("import tensorflow.contrib.slim.nets as m; it = m.resnet_v1", slim.nets.resnet_v1),
        ("import tensorflow.contrib.slim.python.slim.nets.vgg as it", slim.nets.vgg),
        (
            "from tensorflow.contrib.slim.python.slim.nets.vgg import vgg_16 as it",
            slim.nets.vgg.vgg_16,
        ),
        ("import tensorflow.contrib.layers as m; it = m.batch_norm", slim.batch_norm),
        ("from tensorflow.contrib.framework import arg_scope as it", slim.arg_scope),
        ("from tensorflow.contrib.framework.python.ops import arg_scope as it", slim.arg_scope),
        (
            "from tensorflow.contrib.framework.python.ops.arg_scope import add_arg_scope\n"
            "from tensorflow.contrib.framework.python.ops import arg_scope as it",
            slim.arg_scope,
        ),
        (
            "from tensorflow.contrib.framework.python.ops import variables as m; it = m.variable",
            slim.variable,
        ),
        (
            "from tensorflow.contrib.layers.python.layers import utils; it = utils.last_dimension",
            slim.utils.last_dimension,
        ),
        ("from tensorflow.contrib.layers.python.layers.layers import conv2d as it", slim.conv2d),
        ("from tensorflow.contrib.losses.python.losses import loss_ops as it", tf.contrib.losses),
        ("from tensorflow.python.ops import array_ops as m; it = m.concat", tf.concat),
        ("from tensorflow.python.ops.variable_scope import get_variable as it", slim.get_variable),
        ("from tensorflow.python.ops import init_ops as m; it = m.Ones", tf.ones_initializer),
        ("from tensorflow.python.framework import ops; it = ops.GraphKeys", tf.GraphKeys),
        ("from tensorflow.python.framework.dtypes import bool as it", tf.bool),
        ("from tensorflow.python.platform import gfile as it", tf.gfile),
        ("import tf_slim as m; it = m.conv2d", slim.conv2d),
        ("from tf_slim.nets import mobilenet_v2 as it", slim.nets.mobilenet_v2),
        ("from tf_slim.layers import layers as m; it = m.conv2d", slim.conv2d),
        ("from tf_slim.ops.arg_scope import arg_scope as it", slim.arg_scope),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_import(statement, expected, installed):
    assert executed(statement)["it"] is expected


def test_every_path_is_a_module_whose_names_all_resolve(installed):
    for module in {importlib.import_module(path) for path in PATHS}:
        assert not isinstance(module, Placeholder)
        assert not any(isinstance(getattr(module, name), Placeholder) for name in module.__all__)


def test_importing_a_net_by_an_old_path_keeps_its_name(installed):
    net = importlib.import_module("tensorflow.contrib.slim.nets.vgg").vgg_16
    assert sys.modules[net.__module__].__name__ == "slimlite.nets.vgg"
    assert pickle.loads(pickle.dumps(net)) is net


@pytest.mark.parametrize("path", NAMES)
def test_no_name_is_offered_that_tensorflow_lacks(path):
    extra = {
        "contrib.framework": {"python"},
        "contrib.training": {"python"},
        "io": {"encode_png"},
        "metrics": {"metric_variable"},  # It is also `metrics_impl`.
        "train": {"CheckpointReader"},
    }
    offered = set(module_at(f"tensorflow.{path}").__all__)
    assert offered - set(NAMES[path].split()) <= extra.get(path, set())


@pytest.mark.parametrize(
    ("statement", "use"),
    [
        (
            "from tensorflow.contrib.tensorboard.plugins import projector as m",
            "m.ProjectorConfig()",
        ),
        ("import tensorflow.contrib.rnn as m", "m.LSTMCell(3)"),
        ("from tensorflow.keras.layers import Dense", "Dense(3)"),
        ("from tf_slim.layers import rev_block_lib as m", "m.RevBlock()"),
        ("from tensorflow.python.estimator.model_fn import ModeKeys", "'train' == ModeKeys.TRAIN"),
        ("from tensorflow.python.ops.rnn_cell_impl import RNNCell\nclass A(RNNCell): ...", "A()"),
        ("import tensorflow as tf\nclass A(tf.nn.rnn_cell.RNNCell): ...", "A(3)"),
        (
            "import tensorflow as tf\nclass A(\n  tf.train.Server,\n  object,\n): ...",
            "A()",
        ),
        ("import tensorflow as tf\nlayers = tf.keras.layers", "layers.Dense(3)"),
    ],
)
def test_what_is_lacking_can_be_imported_but_not_used(statement, use, installed):
    names = executed(statement)
    with pytest.raises(UnimplementedError, match=r"slimlite lacks (tf|slim)\.\w+\."):
        eval(use, names)


def test_hasattr_is_truthful_even_after_an_import(installed):
    executed("import tensorflow.lite, tensorflow.contrib.rnn; from tensorflow import keras")
    for path in [*MENTIONED, "tensorflow.lite", "tensorflow.nonsense"]:
        parent, _, name = path.rpartition(".")
        assert not hasattr(module_at(parent), name)
        assert name not in dir(module_at(parent))
    assert hasattr(tf, "contrib") and isinstance(getattr(tf, "nn", None), ModuleType)


def test_a_fallback_for_an_older_name_is_taken(installed):
    source = """
import tensorflow as tf
class Before(object): ...
try:
    scalar = tf.scalar_summary
except AttributeError:
    scalar = tf.summary.scalar
"""
    assert executed(source)["scalar"] is tf.summary.scalar


def test_nothing_is_an_instance_of_what_is_lacking():
    assert not isinstance(tf.zeros([1]), (tf.RaggedTensor, tf.IndexedSlices, tf.keras.Model))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("tf.nn.ctc_loss()", "lacks tf.nn.ctc_loss. There is no CTC"),
        ("tf.estimator.Estimator", "lacks tf.estimator. .*slim.learning.train"),
        ("tf.data.experimental.make_csv_dataset", "from_generator"),
        ("tf.mul", "tf.multiply"),
        ("tf.nn.conv2D", "Did you mean 'conv2d'"),
    ],
)
def test_the_error_gives_a_remedy(expression, message):
    with pytest.raises(AttributeError, match=message):
        eval(expression)


def test_a_few_things_are_found_within_what_is_lacking(installed):
    names = executed(
        "from tensorflow.contrib.learn.python.learn.datasets.mnist import read_data_sets\n"
        "from tensorflow.contrib import tpu\n"
        "import tensorflow as tf\n"
        "y = tf.keras.layers.MaxPooling2D([2, 3], name='pool')(tf.ones([1, 4, 6, 1]))"
    )
    assert (names["y"].name, names["y"].shape) == ("pool/MaxPool:0", (1, 2, 2, 1))
    assert names["tpu"].outside_compilation(max, 1, 2) == 2
    assert names["read_data_sets"] is tf.examples.tutorials.mnist.input_data.read_data_sets
    assert has("tensorflow.keras.layers.MaxPooling2D") and not has("tensorflow.keras.layers")
