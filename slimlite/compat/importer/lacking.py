"""What slimlite lacks: the advice for each kind of thing, and placeholders that can be imported."""

from __future__ import annotations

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
    r"graph_?def|meta_?graph|graph_util|NodeDef|AttrValue|saved_model|freeze_graph|write_graph"
    r"|\.lite\b|graph_pb2|optimize_for_inference": (
        "GraphDefs and MetaGraphs (.pb and .meta files) are not read or written. Build the model "
        "with its Python code and restore its checkpoint with tf.train.Saver; to deploy it, use "
        "`slimlite export`."
    ),
    r"rnn|lstm|GRUCell|seq2seq": (
        "There are no RNN cells. Write the step with matmul, and repeat it in a Python loop."
    ),
    r"jpeg_quality|contrib\.image": (
        "Do this with Pillow or OpenCV, outside the graph or in tf.py_func."
    ),
    r"queue|^tf\.(contrib\.|python\.)?data\b|^(slim|tf\.contrib\.slim)\.data|Reader$|_reader|_producer$|tf_?record"
    r"|python_io|^tf\.train\.(maybe_)?(shuffle_)?batch|example|Feature|List$|decode_(raw|csv)": (
        "There are no queues, readers or tf.data. Load batches with NumPy and feed them to "
        "placeholders."
    ),
    r"sparse(?!_softmax)|ragged": (
        "There are no sparse tensors. Use dense ones, with tf.gather and tf.scatter_nd."
    ),
    r"string|regex|substr|reduce_join|base64": (
        "There are no string ops. Work on strings in Python, outside the graph or in tf.py_func."
    ),
    r"partition(er|ed)": (
        "There are no partitioned variables. Leave the partitioner out; checkpoints that were "
        "saved with one can still be restored."
    ),
    r"eager|GradientTape|^tf\.function|enable_v2|compat\.v2": (
        "Only TensorFlow 1's graph mode exists. To see a tensor's value, call its numpy()."
    ),
    r"estimator|contrib\.learn|\btpu\b|distribute": (
        "There are no Estimators and no distributed training. Train with slim.learning.train or "
        "with a Session."
    ),
    r"Monitored|Hook|Scaffold": (
        "There are no monitored sessions or hooks. Train with slim.learning.train, "
        "tf.train.Supervisor or a Session."
    ),
    r"load_(op_)?library": "Compiled ops cannot be loaded. Write the op with NumPy in tf.py_func.",
    r"\.quantize\b": "Graphs are not rewritten for quantization. Leave that step out.",
    r"\.test\.|test_util": "TensorFlow's test tools are not included. Use unittest or pytest.",
    r"profiler|tfprof|timeline|RunMetadata": (
        "To time a run or count its operations, use slimlite.profile or slimlite.describe."
    ),
    r"RegisterGradient|gradient_override": "To replace a gradient, use tf.custom_gradient.",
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

    def __getattr__(self, name: str) -> Placeholder:
        if is_special(name):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return Placeholder(f"{self.__name__}.{name}")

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
