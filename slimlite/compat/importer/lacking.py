"""What slimlite lacks: the advice for each kind of thing, and placeholders that can be imported."""

from __future__ import annotations

import pkgutil
import re
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from slimlite.errors import UnimplementedError

__all__ = ["Placeholder", "advice", "explain", "is_special", "spelt"]

# The first pattern that is found in a name, as `spelt` gives it, decides.
_ADVICE = {
    r"^tf\.(sub|mul|neg|inv|(un)?pack|select|concat_v2|batch_matmul|\w+_summary|merge_all_summaries"
    r"|train\.SummaryWriter)$": (
        "TensorFlow 1.0 renamed tf.sub, tf.mul, tf.pack, tf.scalar_summary and the like. Use the "
        "newer names, such as tf.subtract, tf.multiply, tf.stack and tf.summary.scalar."
    ),
    r"\.keras\b": "Keras is not included. Build the model with slim's layers or with tf.layers.",
    r"rnn|lstm|GRUCell|seq2seq": (
        "There are no RNN cells. Write the step with matmul, and repeat it in a Python loop."
    ),
    r"\bctc|\.ctc_": "There is no CTC. Compute the loss or decode with NumPy, in tf.py_func.",
    r"\.quantize\b|quantize_training|model_pruning": (
        "Graphs are not rewritten for quantization or pruning. Leave that step out."
    ),
    r"estimator|contrib\.learn|contrib\.predictor|feature_column": (
        "There are no Estimators. Train with slim.learning.train or with a Session."
    ),
    r"\btpu\b|distribute|cluster|SyncReplicas|train\.Server|WorkerSession": (
        "There are no TPUs and no clusters. Train in one process, or on Dask with Model.fit."
    ),
    r"\.lite\b|toco|graph_transforms|optimize_for_inference|tensorrt": (
        "There are no converters to TensorFlow Lite and the like. Write a frozen graph, and "
        "convert that with TensorFlow; or export to ONNX with `slimlite export`."
    ),
    r"contrib\.image": "Do this with Pillow or OpenCV, outside the graph or in tf.py_func.",
    r"audio|_wav$|mfcc|\.signal\b|spectral|fft": (
        "There are no audio or Fourier ops. Use NumPy or SciPy, outside the graph or in tf.py_func."
    ),
    r"distributions": "There are no distribution classes. Draw samples with tf.random.",
    r"ragged": "There are no ragged tensors. Use sparse ones, or pad dense ones.",
    r"unicode|ngrams|bytes_split|sparse\.cross": (
        "Do this in Python, outside the graph or in tf.py_func."
    ),
    r"^tf\.(contrib\.)?data\.|LMDB|SequenceQueueing|sequences_with_states|resample": (
        "Do this step in Python, and give its results to tf.data.Dataset.from_generator."
    ),
    r"DenseHashTable": "Use tf.contrib.lookup.HashTable or MutableHashTable.",
    r"bfloat16|\bqu?int\d+|QUANTIZED_DTYPES": (
        "There are only NumPy's types. Use float16, float32 or a plain integer type."
    ),
    r"partition(er|ed)": (
        "There are no partitioned variables. Leave the partitioner out; checkpoints that were "
        "saved with one can still be restored."
    ),
    r"eager|GradientTape|^tf\.(function|Module)|enable_v2|compat\.v2": (
        "Only TensorFlow 1's graph mode exists. To see a tensor's value, call its numpy()."
    ),
    r"load_(op_)?library": "Compiled ops cannot be loaded. Write the op with NumPy in tf.py_func.",
    r"profiler|tfprof|timeline|Benchmark": (
        "tf.profiler.profile counts operations and parameters. To time a run, use slimlite.profile."
    ),
    r"RegisterGradient|gradient_override": "To replace a gradient, use tf.custom_gradient.",
}

# What slimlite has within modules that it otherwise lacks: an adapter, and perhaps a name in it.
_EXCEPTIONS = {
    "tensorflow.contrib.learn.python.learn.datasets.base.Datasets": "mnist:Datasets",
    "tensorflow.contrib.learn.python.learn.datasets.mnist": "mnist",
    "tensorflow.contrib.tpu.outside_compilation": "general:outside_compilation",
    "tensorflow.keras.layers.MaxPool2D": "keras_pooling:MaxPooling2D",
    "tensorflow.keras.layers.MaxPooling2D": "keras_pooling:MaxPooling2D",
}


def is_special(name: str) -> bool:
    """Whether it is one of the names that Python and its tools probe for, like `__file__`."""
    return name.startswith("__") and name.endswith("__")


def spelt(path: str) -> str:
    """A dotted name as programs spell it.

    >>> spelt("tensorflow.nn.relu"), spelt("tf_slim.conv2d")
    ('tf.nn.relu', 'slim.conv2d')
    """
    root, dot, rest = path.partition(".")
    return {"tensorflow": "tf", "tf_slim": "slim"}.get(root, root) + dot + rest


def advice(path: str) -> str:
    """What to do without the thing of this name, or "" if there is nothing to say."""
    name = spelt(path)
    return next((text for key, text in _ADVICE.items() if re.search(key, name, re.I)), "")


def explain(path: str, otherwise: str = "") -> str:
    """The message for using something that slimlite lacks."""
    remedy = advice(path) or otherwise.strip()
    remedy = remedy or "`slimlite check PATH` lists all that a program needs and slimlite lacks."
    return f"slimlite lacks {spelt(path)}. {remedy}"


class Placeholder(ModuleType):
    """Stands for a module, class or function that slimlite lacks.

    It can be imported, looked into and subclassed, since old files do that to things that they
    never use. Calling it, or making an instance of a subclass, raises `UnimplementedError`.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.__path__ = []
        self.__spec__ = ModuleSpec(path, None, is_package=True)

    def __getattr__(self, name: str) -> Any:
        if is_special(name):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        path = f"{self.__name__}.{name}"
        if path in _EXCEPTIONS:
            return pkgutil.resolve_name(f"slimlite.compat.adapters.{_EXCEPTIONS[path]}")
        return Placeholder(path)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnimplementedError(explain(self.__name__))

    __call__ = __getitem__ = __iter__ = __int__ = __float__ = __index__ = __array__ = _refuse

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):  # As in `mode == ModeKeys.TRAIN`, which has no true answer.
            self._refuse()
        return self is other

    __hash__ = ModuleType.__hash__

    def __instancecheck__(self, instance: object) -> bool:
        return False  # Nothing can have been made of it.

    def __mro_entries__(self, bases: object) -> tuple[type]:
        name = self.__name__.rpartition(".")[2]
        return (type(name, (), {"__new__": self._refuse}),)

    def __repr__(self) -> str:
        return f"<{spelt(self.__name__)}, which slimlite lacks>"
