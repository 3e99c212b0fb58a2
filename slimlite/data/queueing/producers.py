"""Input producers: queues that go through a list of things, epoch after epoch."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from slimlite.data.queueing.queues import FIFOQueue
from slimlite.data.queueing.runners import keep_filled, summarize_fullness
from slimlite.graph import Operand, Tensor, TensorLike, as_sizes, name_scope
from slimlite.graph.sizes import defined, merge, show
from slimlite.ops import Assert, array, convert_to_tensor, with_dependencies
from slimlite.ops.stateful.files import matching_files
from slimlite.ops.stateful.variables import count_up_to
from slimlite.variables import Variable, local_variable

__all__ = [
    "input_producer",
    "limit_epochs",
    "match_filenames_once",
    "range_input_producer",
    "slice_input_producer",
    "string_input_producer",
]


def match_filenames_once(pattern: TensorLike, name: str | None = None) -> Variable:
    """A local variable that holds the paths which match a pattern when it is initialized."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return local_variable(matching_files(pattern), validate_shape=False, name=scope)


def limit_epochs(
    tensor: TensorLike, num_epochs: int | None = None, name: str | None = None
) -> Tensor:
    """The tensor for `num_epochs` runs, after which it raises OutOfRangeError."""
    if num_epochs is None:
        return convert_to_tensor(tensor)
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be positive, not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = local_variable(array.constant(0, "int64"), name="epochs")
        return with_dependencies([count_up_to(epochs, num_epochs)], tensor, name=scope)


def input_producer(
    input_tensor: TensorLike,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue that a runner fills with the rows of a tensor.

    Args:
        input_tensor: At least one row.
        element_shape: The shape of a row, if the tensor does not tell.
        num_epochs: How often to go through the rows; by default, for ever. The count is a local
            variable, which `local_variables_initializer` must set.
        shuffle: Whether each epoch has its own random order.
        seed: Makes that order repeatable.
        capacity: The most rows that wait in the queue.
        shared_name: Queues with one such name are the same queue.
        summary_name: The name of a summary of how full the queue is, if one is wanted.
        name: The queue's name.
        cancel_op: What the runner does when its coordinator stops, in place of closing the queue.
    """
    with name_scope(name, "input_producer", [input_tensor]):
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        if rows.sizes == ():
            raise ValueError(
                f"{name or 'input_producer'} needs a list, not one value: write [value]."
            )
        sizes = merge(rows.sizes and rows.sizes[1:], as_sizes(element_shape))
        if defined(sizes) is None:
            raise ValueError(
                f"The rows have shape {show(sizes)}, so input_tensor must have a fully defined "
                "shape or element_shape must be specified."
            )
        if not (rows.sizes and rows.sizes[0]):  # With no rows, whoever wants one would hang.
            message = "The input producer has nothing to give. Does the pattern match any files?"
            rows = with_dependencies([Assert(array.shape(rows)[0] > 0, [message])], rows)
        rows = limit_epochs(array.random_shuffle(rows, seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype], [sizes], shared_name=shared_name, name=name)
        keep_filled(queue, [queue.enqueue_many([rows])], cancel_op)
        if summary_name is not None:
            summarize_fullness(queue, capacity, summary_name)
        return queue


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of strings, such as the file names for a reader. See `input_producer`."""
    if isinstance(string_tensor, list | tuple):
        string_tensor = [os.fspath(x) if isinstance(x, os.PathLike) else x for x in string_tensor]
    if not isinstance(string_tensor, Operand) and not len(string_tensor):
        raise ValueError(
            "string_input_producer requires a non-null input tensor, but the list is empty. Does "
            "the pattern match any files?"
        )
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert_to_tensor(string_tensor, "string")
        summary = f"fraction_of_{capacity}_full"
        options = num_epochs, shuffle, seed, capacity, shared_name, summary, scope, cancel_op
        return input_producer(strings, [], *options)


def range_input_producer(
    limit: TensorLike,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue of the numbers below `limit`. See `input_producer`."""
    with name_scope(name, "input_producer", [limit]) as scope:
        summary = f"fraction_of_{capacity}_full"
        options = num_epochs, shuffle, seed, capacity, shared_name, summary, scope
        return input_producer(array.range(limit), [], *options)


def slice_input_producer(
    tensor_list: Sequence[TensorLike],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """One row of each tensor in each run, such as a path and its label. See `input_producer`."""
    if not isinstance(tensor_list, list | tuple) or not tensor_list:
        raise ValueError("slice_input_producer needs a list of at least one tensor.")
    with name_scope(name, "input_producer", tensor_list):
        tensors = [convert_to_tensor(each) for each in tensor_list]
        count = array.shape(tensors[0])[0]
        lengths = [x.sizes[0] for x in tensors if x.sizes and x.sizes[0] is not None]
        if count.known is not None and min(lengths) < count.known:
            shapes = ", ".join(show(x.sizes) for x in tensors)
            raise ValueError(f"Each tensor needs a row for each of the first one's: {shapes}.")
        index = range_input_producer(
            count, num_epochs, shuffle, seed, capacity, shared_name
        ).dequeue()
        return [array.gather(each, index) for each in tensors]
