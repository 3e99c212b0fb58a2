"""What a row is. This package also runs on Python 3.7, for TensorFlow's sake."""

import collections
import functools
import importlib
import zlib

import numpy as np


class Drawn:
    """An input of seeded random values, unlike any other of its row."""

    def __init__(self, shape, low, high, dtype, change=None):
        self.shape, self.low, self.high, self.dtype, self.change = shape, low, high, dtype, change

    def array(self, rng):
        values = rng.uniform(self.low, self.high, self.shape)
        if self.dtype == "bool" or "int" in self.dtype:
            values = np.floor(values)
        return np.asarray(self.change(values) if self.change else values).astype(self.dtype)


def real(*shape, low=-2, high=2, dtype="float32"):
    return Drawn(shape, low, high, dtype)


def positive(*shape):
    return real(*shape, low=0.5, high=2)


def unit(*shape):
    return real(*shape, low=0.05, high=0.95)


def whole(*shape, low=-5, high=6, dtype="int32"):
    return Drawn(shape, low, high, dtype)


def pixels(*shape):
    return Drawn(shape, 0, 256, "uint8")


def flags(*shape):
    return Drawn(shape, 0, 2, "bool")


def invertible(*shape):
    return Drawn(shape, -1, 1, "float32", lambda x: x + 3 * np.eye(*shape[-2:]))


def floats(values):
    return np.array(values, "float32")


def ints(values, dtype="int32"):
    return np.array(values, dtype)


class Row:
    """One call. Arrays among its arguments, also within lists, are its tensor inputs.

    Attributes:
        path: The function, as named under `tf`.
        notes: Why a check does not apply, by the name of the check. See `unlike`.
    """

    def __init__(self, path, function, args, kwargs):
        self.path, self.function, self.args, self.kwargs = path, function, args, kwargs
        self.id, self.notes = path, {}

    def unlike(self, **notes):
        """Excuse the row from some checks, giving the reason for each.

        From TensorFlow's `values`, `names`, `gradients` or everything (`tensorflow`); from
        finite differences (`slope`, or `curvature` for the second order alone); or from taking
        inputs of unknown sizes (`unsized`).
        """
        self.notes.update(notes)
        return self

    def random(self):
        return self.unlike(values="The random streams differ.", gradients="So do these.")

    def kinked(self):
        return self.unlike(slope="An input sits on a kink, where TensorFlow's choice is the rule.")

    def renamed(self):
        return self.unlike(names="TensorFlow's is an accident of how it composes the op.")

    def resolve(self, tf):
        if self.path.startswith("contrib") and not hasattr(tf, "contrib"):
            tf = importlib.import_module("tensorflow")  # Its compat.v1 has no contrib.
        return functools.reduce(getattr, self.path.split("."), tf)

    def arguments(self, tensor_for):
        """The positional and keyword arguments, with `tensor_for(array)` for each input."""
        rng = np.random.RandomState(zlib.crc32(self.id.encode()))

        def filled(value):
            if isinstance(value, list):
                return [filled(each) for each in value]
            if isinstance(value, Drawn):
                return tensor_for(value.array(rng))
            return tensor_for(value) if isinstance(value, np.ndarray) else value

        return filled(list(self.args)), {key: filled(value) for key, value in self.kwargs.items()}

    def call(self, tf, tensor_for, **extra):
        args, kwargs = self.arguments(tensor_for)
        if self.function:
            return self.function(tf, *args)
        return self.resolve(tf)(*args, **{**kwargs, **extra})


def op(path, *args, **kwargs):
    """A row that calls `tf.<path>` with these arguments."""
    return Row(path, None, args, kwargs)


def program(path, function, *inputs):
    """A row that tries `tf.<path>` by calling `function(tf, *inputs)`."""
    return Row(path, function, inputs, {})


def each(paths, *args, **kwargs):
    """The same call of several functions."""
    return [op(path, *args, **kwargs) for path in paths.split()]


def numbered(rows):
    """The rows by id, such as "nn.conv2d-3"."""
    counts, found = collections.Counter(), {}
    for row in rows:
        counts[row.path] += 1
        row.id = f"{row.path}-{counts[row.path]}"
        found[row.id] = row
    return found
