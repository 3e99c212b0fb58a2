"""Builds a row in TensorFlow or in slimlite, and describes what it gives."""

import inspect

import numpy as np

MOST_KEPT = 12
NAME = "given"


def leaves(result):
    if isinstance(result, (list, tuple)):  # Not `list | tuple`: this also runs on Python 3.7.
        return [leaf for each in result for leaf in leaves(each)]
    return [] if result is None else [result]


def wave(size, number):
    """Uneven weights that are the same with every version of NumPy."""
    return np.cos(np.arange(1, size + 1) ** 2 * (0.7 + number))


def digest(array):
    """The elements of a small array; for a larger one, a few weighted sums of them."""
    flat = np.asarray(array).ravel()
    if flat.dtype.kind in "OS":
        return [each.decode() for each in flat]
    if flat.size > MOST_KEPT:
        flat = np.array([flat @ wave(flat.size, number) for number in range(4)]) / flat.size**0.5
    return [float(f"{each:.6g}") for each in flat] if flat.dtype.kind == "f" else flat.tolist()


def static_shape(tensor):
    return None if tensor.shape.ndims is None else tensor.shape.as_list()


def plain(value):
    """An attribute's value in a form that JSON holds."""
    if hasattr(value, "as_numpy_dtype"):
        return value.base_dtype.name
    if hasattr(value, "unknown_rank"):
        return None if value.unknown_rank else [None if x.size < 0 else x.size for x in value.dim]
    if hasattr(value, "as_list"):
        return None if value.ndims is None else value.as_list()
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return float(f"{value:.6g}")
    return value.decode() if isinstance(value, bytes) else value


def described(op, names=None):
    """An op's type, the shapes of its inputs, and its attributes but for arrays and functions."""
    if names is None:
        names = [each.name for each in op.op_def.attr if each.type not in ("tensor", "func")]
    attributes = {name: plain(op.get_attr(name)) for name in names}
    return {
        "type": op.type,
        "inputs": [static_shape(x) for x in op.inputs],
        "attributes": attributes,
    }


class Built:
    """A row in a graph of its own.

    Args:
        inputs: What stands for its arrays: "constant", or placeholders that are "sized", "unsized"
            or "unranked". Integer vectors keep their length, which may be a rank.
        precision: The type to give its float32 inputs.
    """

    def __init__(self, tf, row, inputs="constant", precision="float32", **extra):
        self.tf, self.graph, self.inputs, self.feeds = tf, tf.Graph(), [], {}

        def tensor_for(array):
            array = array.astype(precision) if array.dtype == "float32" else array
            dtype = tf.string if array.dtype == object else array.dtype
            if inputs == "constant":
                self.inputs.append(tf.constant(array, dtype, name="input"))
                return self.inputs[-1]
            shape = {"unsized": [None] * array.ndim, "unranked": None}.get(inputs, array.shape)
            if array.dtype.kind == "i" and array.ndim < 3:
                shape = array.shape if array.ndim < 2 else [None, array.shape[1]]
            self.inputs.append(tf.placeholder(dtype, shape, name="input"))
            self.feeds[self.inputs[-1]] = array
            return self.inputs[-1]

        with self.graph.as_default():
            tf.set_random_seed(1)
            self.results = leaves(row.call(tf, tensor_for, **extra))
            self.initializers = [each.initializer for each in tf.global_variables()]
        self.outputs = [each for each in self.results if hasattr(each, "dtype")]
        self.xs = [x for x in self.inputs if x.dtype.is_floating]
        self.ys = [y for y in self.outputs if y.dtype.is_floating]

    def run(self, fetches, **options):
        with self.tf.Session(graph=self.graph, **options) as session:
            if self.initializers:
                session.run(self.initializers)
            return session.run(fetches, self.feeds)

    def values(self, **options):
        return [np.asarray(each) for each in self.run(self.results, **options) if each is not None]

    def gradients(self, values, **options):
        """The gradient of a weighted sum of the outputs, which have `values`, for each input."""
        tf = self.tf
        with self.graph.as_default():
            starts = [
                tf.constant(wave(value.size, number).reshape(value.shape), y.dtype)
                for number, (y, value) in enumerate(zip(self.outputs, values))
                if y.dtype.is_floating
            ]
            found = tf.gradients(self.ys, self.xs, starts) if self.xs and self.ys else []
            dense = [None if each is None else tf.convert_to_tensor(each) for each in found]
        arrays = iter(self.run(leaves(dense), **options) if found else [])
        return [None if each is None else next(arrays) for each in dense]


def takes_name(tf, row):
    return not row.function and "name" in inspect.signature(row.resolve(tf)).parameters


def parameters(function):
    """The name and default of each parameter that can be given by position."""

    def plain(default):
        if default is inspect.Parameter.empty:
            return "required"
        return str(
            list(default) if isinstance(default, tuple) else getattr(default, "name", default)
        )

    found = inspect.signature(function).parameters.values()
    return [
        [each.name, plain(each.default)]
        for each in found
        if each.kind is each.POSITIONAL_OR_KEYWORD
    ]
