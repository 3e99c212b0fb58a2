"""Small functions of `tf.contrib.framework` and of TensorFlow's private modules."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from slimlite import checkpoint
from slimlite.compat.v1 import train
from slimlite.graph import TensorShape, get_default_graph

__all__ = [
    "as_shape",
    "deprecated",
    "deprecated_arg_values",
    "deprecated_args",
    "get_name_scope",
    "init_from_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "print_tensors_in_checkpoint_file",
    "unknown_shape",
]

T = TypeVar("T")

as_shape = TensorShape


def get_name_scope() -> str:
    """The current name scope, without a final slash."""
    return get_default_graph().get_name_scope()


def unknown_shape(ndims: int | None = None) -> TensorShape:
    """A shape of which nothing is known, except perhaps its rank."""
    return TensorShape(None if ndims is None else [None] * ndims)


def deprecated(date: str | None, instructions: str, *args: Any, **kwargs: Any) -> Callable[[T], T]:
    """A hint with no effect: a decorator that leaves a function as it is, and never warns."""
    return lambda function: function


deprecated_args = deprecated_arg_values = deprecated


def init_from_checkpoint(checkpoint_dir: str, assignment_map: Mapping[str, Any]) -> None:
    """`tf.train.init_from_checkpoint`, with contrib's keywords."""
    train.init_from_checkpoint(checkpoint_dir, assignment_map)


def list_variables(checkpoint_dir: str) -> Any:
    """`tf.train.list_variables`, with contrib's keyword."""
    return checkpoint.list_variables(checkpoint_dir)


def load_checkpoint(filepattern: str) -> Any:
    """`tf.train.load_checkpoint`, with contrib's keyword."""
    return train.load_checkpoint(filepattern)


def load_variable(checkpoint_dir: str, name: str) -> Any:
    """`tf.train.load_variable`, with contrib's keywords."""
    return train.load_variable(checkpoint_dir, name)


def print_tensors_in_checkpoint_file(
    file_name: str, tensor_name: str | None, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    """Print every name, one tensor or all of them; or if none is asked for, the shapes."""
    reader = load_checkpoint(file_name)
    if all_tensors or all_tensor_names:
        for name in sorted(reader.get_variable_to_shape_map()):
            print("tensor_name: ", name)
            if all_tensors:
                print(reader.get_tensor(name))
    elif tensor_name:
        print("tensor_name: ", tensor_name)
        print(reader.get_tensor(tensor_name))
    else:
        print(reader.debug_string().decode())
