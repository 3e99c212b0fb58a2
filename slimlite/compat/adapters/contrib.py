"""Small functions of `tf.contrib.framework`."""

from __future__ import annotations

from slimlite.graph import get_default_graph

__all__ = ["get_name_scope"]


def get_name_scope() -> str:
    """The current name scope, without a final slash."""
    return get_default_graph().get_name_scope()
