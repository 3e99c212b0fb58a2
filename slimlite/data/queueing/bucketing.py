"""Batching that chooses: by bucket, so that alike examples go together, or by chance."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from slimlite.data.queueing.batching import (
    Example,
    Tensors,
    batch,
    common_shapes,
    maybe_batch,
    ordered_queue,
)
from slimlite.data.queueing.queues import FIFOQueue, QueueBase
from slimlite.data.queueing.runners import (
    QueueRunner,
    add_queue_runner,
    keep_filled,
    summarize_fullness,
)
from slimlite.graph import Tensor, TensorLike, composite, name_scope
from slimlite.graph.sizes import relax
from slimlite.ops import (
    Assert,
    array,
    assign_add,
    convert_to_tensor,
    group,
    math,
    with_dependencies,
)
from slimlite.variables import Variable

__all__ = ["bucket", "bucket_by_sequence_length", "rejection_sample", "stratified_sample"]


def _for_each(value: Any, count: int, what: str) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(
            f"{what} needs an entry for each of {count} buckets, but has {len(values)}."
        )
    return values


def bucket(
    tensors: Tensors,
    which_bucket: TensorLike,
    batch_size: Any,
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: int | Sequence[int] | None = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: TensorLike = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """A bucket's number, and a `batch` of examples that all had it as `which_bucket`.

    `batch_size` may be a list with a size for each bucket. `capacity` counts whole batches.
    """
    sizes = _for_each(batch_size, num_buckets, "batch_size")
    rooms = _for_each(bucket_capacities or capacity, num_buckets, "bucket_capacities")
    with name_scope(name, "bucket", composite.flatten(tensors)) as scope:
        example = Example(tensors)
        types, kept = example.dtypes, common_shapes([example], shapes)
        queues = [
            ordered_queue(dynamic_pad)(
                room, types, kept, None, shared_name and f"{shared_name}_{i}", f"bucket_queue_{i}"
            )
            for i, room in enumerate(rooms)
        ]
        fill = example.enqueue(QueueBase.from_list(which_bucket, queues), keep_input)
        close, cancel = (group([each.close(now) for each in queues]) for now in (False, True))
        add_queue_runner(QueueRunner(queues[0], [fill] * num_threads, close, cancel))

        top = FIFOQueue(capacity, ["int32", *types], None, None, shared_name, "top_queue")
        take = QueueBase.dequeue_up_to if allow_smaller_final_batch else QueueBase.dequeue_many
        batches = [composite.flatten(take(*pair)) for pair in zip(queues, sizes)]
        keep_filled(top, [top.enqueue([i, *each]) for i, each in enumerate(batches)])
        summarize_fullness(top, capacity, f"bucket/{top.name}/fraction_of_{capacity}_full")
        number, *taken = top.dequeue(scope)
        number.set_shape([])
        for x, sources in zip(taken, zip(*batches)):
            x.set_shape(functools.reduce(relax, [each.sizes for each in sources]))
        return number, example.rebuilt(taken)


def bucket_by_sequence_length(
    input_length: TensorLike,
    tensors: Tensors,
    batch_size: Any,
    bucket_boundaries: Any,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: int | Sequence[int] | None = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: TensorLike = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """The lengths and a `batch` of examples whose lengths lie between the same two boundaries."""
    keys = sorted(tensors, key=str) if isinstance(tensors, Mapping) else None
    listed = list(tensors) if keys is None else [tensors[key] for key in keys]
    with name_scope(name, "bucket_by_sequence_length", [input_length]):
        length, edges = (
            convert_to_tensor(input_length, "int32"),
            convert_to_tensor(bucket_boundaries, "int32"),
        )
        count = edges.sizes[0] if edges.sizes and len(edges.sizes) == 1 else None
        if not count or (edges.known is not None and (np.diff(edges.known) <= 0).any()):
            raise ValueError(
                f"bucket_boundaries must be a list of increasing lengths, not {bucket_boundaries}."
            )
        _, (lengths, *taken) = bucket(
            [length, *listed],
            math.reduce_sum(array.cast(edges <= length, "int32")),
            batch_size,
            count + 1,
            num_threads,
            capacity,
            bucket_capacities,
            None if shapes is None else [(), *shapes],
            dynamic_pad,
            allow_smaller_final_batch,
            keep_input,
            shared_name,
        )
    return lengths, taken if keys is None else dict(zip(keys, taken))


def _one_by_one(tensors: Sequence[Any], threads: int, capacity: int, many: bool) -> list[Tensor]:
    taken = batch(tensors, 1, threads, capacity, many)
    return [array.squeeze(x, [0]) for x in composite.flatten(taken)]


def rejection_sample(
    tensors: Sequence[TensorLike],
    accept_prob_fn: Callable[[list[Tensor]], TensorLike],
    batch_size: TensorLike,
    queue_threads: int = 1,
    enqueue_many: bool = False,
    prebatch_capacity: int = 16,
    prebatch_threads: int = 1,
    runtime_checks: bool = False,
    name: str | None = None,
) -> Any:
    """A `batch` of examples, each of which is kept with the probability that a function gives."""
    with name_scope(name, "rejection_sample", tensors):
        example = [convert_to_tensor(each) for each in tensors]
        if enqueue_many:
            example = _one_by_one(example, prebatch_threads, prebatch_capacity, True)
        chance = array.cast(accept_prob_fn(example), "float32")
        if runtime_checks:
            check = Assert((chance >= 0) & (chance <= 1), ["Not a probability:", chance])
            chance = with_dependencies([check], chance)
        return maybe_batch(example, array.random_uniform([]) < chance, batch_size, queue_threads)


def stratified_sample(
    tensors: Sequence[TensorLike],
    labels: TensorLike,
    target_probs: TensorLike,
    batch_size: TensorLike,
    init_probs: TensorLike = None,
    enqueue_many: bool = False,
    queue_capacity: int = 16,
    threads_per_queue: int = 1,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor]:
    """A batch of examples and their labels, dropping some so that classes have `target_probs`.

    `init_probs` are the classes' shares in the input. By default they are counted as it is read.
    """
    with name_scope(name, "stratified_sample", [*tensors, labels]):
        *example, label = _one_by_one(
            [*tensors, labels], threads_per_queue, queue_capacity, enqueue_many
        )
        wanted = _distribution(target_probs, "target_probs")
        if init_probs is None:
            seen = Variable(
                array.fill(wanted.sizes, array.constant(10, "int64")), False, name="class_count"
            )
            found = array.cast(
                assign_add(seen, array.one_hot(label, wanted.shape[0], dtype="int64")), "float32"
            )
        else:
            found = _distribution(init_probs, "init_probs")
            possible = math.reduce_all((found > 0) | (wanted <= 0))
            check = Assert(possible, ["A class with a target probability never occurs:", found])
            found = with_dependencies([check], found)
        ratios = math.div_no_nan(wanted, found)
        keep = array.random_uniform([]) < array.gather(ratios, label) / math.reduce_max(ratios)
        *taken, classes = maybe_batch([*example, label], keep, batch_size, threads_per_queue)
        return taken, classes


def _distribution(value: TensorLike, what: str) -> Tensor:
    shares = array.cast(value, "float32")
    if not shares.sizes or len(shares.sizes) != 1 or shares.sizes[0] is None:
        raise ValueError(f"{what} must be a vector of known length, but has shape {shares.shape}.")
    valid = math.reduce_all(shares >= 0) & (math.abs(math.reduce_sum(shares) - 1) < 1e-5)
    return with_dependencies([Assert(valid, [f"{what} must sum to 1:", shares])], shares)
