"""Small functions of `tf.contrib.framework` and `tensorflow.python.framework`."""

from __future__ import annotations

from slimlite.graph import TensorShape, get_default_graph

__all__ = ["as_shape", "get_name_scope", "unknown_shape"]

as_shape = TensorShape


def get_name_scope() -> str:
    """The current name scope, without a final slash."""
    return get_default_graph().get_name_scope()


def unknown_shape(ndims: int | None = None) -> TensorShape:
    """A shape of which nothing is known, except perhaps its rank."""
    return TensorShape(None if ndims is None else [None] * ndims)
