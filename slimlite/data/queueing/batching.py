"""The `batch` family: threads compute single examples, and a run takes a batch of them.

The functions share their arguments, which `batch` describes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from slimlite.data.queueing.queues import (
    FIFOQueue,
    PaddingFIFOQueue,
    QueueBase,
    RandomShuffleQueue,
    shapes_of_components,
)
from slimlite.data.queueing.runners import keep_filled, summarize_fullness
from slimlite.graph import Tensor, TensorLike, composite, name_scope
from slimlite.graph.dtypes import int64
from slimlite.graph.sizes import Sizes, as_int, merge
from slimlite.ops import array, convert_to_tensor, math, no_op, smart_cond
from slimlite.ops.sparse.tensor import SparseTensor, convert_to_tensor_or_sparse_tensor
from slimlite.ops.stateful import sparse_maps

__all__ = [
    "batch",
    "batch_join",
    "maybe_batch",
    "maybe_batch_join",
    "maybe_shuffle_batch",
    "maybe_shuffle_batch_join",
    "shuffle_batch",
    "shuffle_batch_join",
]

Tensors = Sequence[Any] | Mapping[Any, Any]


class Example:
    """A list or dict of tensors, as the dense components of a queue's element.

    With `many`, each tensor holds a row for each of several examples.
    """

    def __init__(self, tensors: Tensors, many: bool = False) -> None:
        if isinstance(tensors, Tensor):
            tensors = array.unstack(tensors)  # TensorFlow iterates over it.
        self.keys = sorted(tensors, key=str) if isinstance(tensors, Mapping) else None
        listed = tensors if self.keys is None else [tensors[key] for key in self.keys]
        self._given = [convert_to_tensor_or_sparse_tensor(each) for each in listed]
        if not self._given:
            raise ValueError("Expected at least one tensor to batch.")
        self._many = many
        self.dtypes = [x.dtype if isinstance(x, Tensor) else int64 for x in self._given]
        self.kinds = self.keys, [(x.dtype, isinstance(x, Tensor)) for x in self._given]

    def shapes(self) -> list[Sizes]:
        """The shape of each component."""
        shapes = [x.sizes if isinstance(x, Tensor) else (None,) * self._many for x in self._given]
        if self._many and () in shapes:
            raise ValueError("With enqueue_many, each tensor needs a first axis, of examples.")
        return [sizes and sizes[self._many :] for sizes in shapes]

    def _component(self, x: Tensor | SparseTensor, keep: Tensor | None = None) -> Tensor:
        if isinstance(x, Tensor):
            return x if keep is None else array.boolean_mask(x, keep)
        if not self._many:
            return sparse_maps.AddSparseToTensorsMap()(*x.components())
        indices, values, shape = x.components()
        if keep is not None:  # A row that was set aside and then dropped would be held for ever.
            kept, counts = array.gather(keep, indices[:, 0]), array.cast(keep, "int64")
            rows = array.gather(math.cumsum(counts, exclusive=True), indices[:, :1])
            indices = array.boolean_mask(array.concat([rows, indices[:, 1:]], 1), kept)
            values = array.boolean_mask(values, kept)
            shape = array.concat([[math.reduce_sum(counts)], shape[1:]], 0)
        return sparse_maps.AddManySparseToTensorsMap()(indices, values, shape)

    def enqueue(self, queue: QueueBase, keep: TensorLike = True) -> Any:
        """An op that adds it to a queue if `keep` is true. With `many`, that may be a vector."""
        keep = convert_to_tensor(keep, "bool")
        if keep.sizes is None or len(keep.sizes) > self._many:
            raise ValueError(
                "keep_input must be a scalar, or with enqueue_many a vector, and its rank must be "
                f"known at graph construction. Its shape is {keep.shape}."
            )
        put = queue.enqueue_many if self._many else queue.enqueue
        if keep.sizes:
            return put([self._component(x, keep) for x in self._given])
        return smart_cond(keep, lambda: put([self._component(x) for x in self._given]), no_op)

    def rebuilt(self, taken: Any) -> Any:
        """A batch in the form that the example was given in, from what a queue gave."""
        tensors = []
        for x, given in zip(taken if isinstance(taken, list) else [taken], self._given):
            if isinstance(given, SparseTensor):
                op = sparse_maps.TakeManySparseFromTensorsMap(given.dtype).build(x)
                rank = None if given.sizes is None else len(given.sizes) + (not self._many)
                x = SparseTensor(*op.outputs).shaped(None if rank is None else (None,) * rank)
            tensors.append(x)
        if self.keys is not None:
            return dict(zip(self.keys, tensors))
        return tensors[0] if len(tensors) == 1 else tensors


def common_shapes(examples: Sequence[Example], given: Any) -> list[Sizes]:
    """The shapes of a queue for these examples, unless they are `given`."""
    if given is not None:
        return shapes_of_components(given)
    shapes = examples[0].shapes()
    for each in examples[1:]:
        shapes = list(map(merge, shapes, each.shapes()))
    return shapes


def ordered_queue(dynamic_pad: bool) -> Callable[..., QueueBase]:
    """The class of a queue that keeps its order."""
    return PaddingFIFOQueue if dynamic_pad else FIFOQueue


def _batched(
    default_name: str,
    sources: Sequence[Tensors],
    keep: TensorLike,
    size: TensorLike,
    capacity: int,
    many: bool,
    shapes: Any,
    or_fewer: bool,
    shared_name: str | None,
    name: str | None,
    *,
    threads: int = 1,
    pad: bool = False,
    shuffle: tuple[int, int | None] | None = None,
) -> Any:
    """`shuffle` is `min_after_dequeue` and a seed."""
    if not sources or as_int(threads, "num_threads") < 1:
        raise ValueError("A batch needs at least one list of tensors, and at least one thread.")
    capacity = as_int(capacity, "capacity")
    with name_scope(name, default_name, [*composite.flatten(list(sources)), keep]) as scope:
        examples = [Example(each, bool(many)) for each in sources]
        first = examples[0]
        if any(each.keys != first.keys for each in examples):
            raise ValueError("All dictionaries in tensors_list must have the same keys.")
        if any(each.kinds != first.kinds for each in examples):
            raise TypeError("Expected types to be consistent, but the lists of tensors differ.")
        types, sizes, least, summary = first.dtypes, common_shapes(examples, shapes), 0, None
        if shuffle is None:
            queue = ordered_queue(pad)(capacity, types, sizes, shared_name=shared_name)
        else:
            least, seed = as_int(shuffle[0], "min_after_dequeue"), shuffle[1]
            if capacity <= least:
                raise ValueError(
                    f"capacity {capacity} must be bigger than min_after_dequeue {least}."
                )
            queue = RandomShuffleQueue(capacity, least, types, sizes, None, seed, shared_name)
            summary = f"fraction_over_{least}_of_{capacity - least}_full"
        keep_filled(queue, [each.enqueue(queue, keep) for each in examples] * int(threads))
        summarize_fullness(queue, capacity, summary, least)
        return first.rebuilt((queue.dequeue_up_to if or_fewer else queue.dequeue_many)(size, scope))


def batch(
    tensors: Tensors,
    batch_size: TensorLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches of examples, which queue runners compute ahead of time.

    Args:
        tensors: One example: a list or dict of tensors, which may be sparse.
        batch_size: How many examples a run takes.
        num_threads: How many threads compute examples. With several, the order may vary.
        capacity: The most examples that wait in the queue.
        enqueue_many: Whether `tensors` holds several examples along a first axis.
        shapes: The shapes of one example, if the tensors do not tell.
        dynamic_pad: Allow unknown sizes, and pad each batch with zeros or empty strings.
        allow_smaller_final_batch: When the input ends, give what is left instead of dropping it.
        shared_name: Queues with one such name are the same queue.
        name: The scope of the ops.

    Returns:
        A list or dict like `tensors`, or one tensor for a list of one. Once the input has ended,
        running it raises OutOfRangeError.
    """
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    return _batched(
        "batch", [tensors], True, batch_size, *common, threads=num_threads, pad=dynamic_pad
    )


def maybe_batch(
    tensors: Tensors,
    keep_input: TensorLike,
    batch_size: TensorLike,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch` of the examples for which `keep_input` is true."""
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    return _batched(
        "batch", [tensors], keep_input, batch_size, *common, threads=num_threads, pad=dynamic_pad
    )


def batch_join(
    tensors_list: Sequence[Tensors],
    batch_size: TensorLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch` from several sources of examples, with a thread for each."""
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    return _batched("batch_join", tensors_list, True, batch_size, *common, pad=dynamic_pad)


def maybe_batch_join(
    tensors_list: Sequence[Tensors],
    keep_input: TensorLike,
    batch_size: TensorLike,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch_join` of the examples for which `keep_input` is true."""
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    return _batched("batch_join", tensors_list, keep_input, batch_size, *common, pad=dynamic_pad)


def shuffle_batch(
    tensors: Tensors,
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch`, with each example drawn at random from more than `min_after_dequeue` of them."""
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    more: dict[str, Any] = {"threads": num_threads, "shuffle": (min_after_dequeue, seed)}
    return _batched("shuffle_batch", [tensors], True, batch_size, *common, **more)


def maybe_shuffle_batch(
    tensors: Tensors,
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`shuffle_batch` of the examples for which `keep_input` is true."""
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    more: dict[str, Any] = {"threads": num_threads, "shuffle": (min_after_dequeue, seed)}
    return _batched("shuffle_batch", [tensors], keep_input, batch_size, *common, **more)


def shuffle_batch_join(
    tensors_list: Sequence[Tensors],
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`shuffle_batch` from several sources of examples, with a thread for each."""
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    shuffle = min_after_dequeue, seed
    return _batched("shuffle_batch_join", tensors_list, True, batch_size, *common, shuffle=shuffle)


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Tensors],
    batch_size: TensorLike,
    capacity: int,
    min_after_dequeue: int,
    keep_input: TensorLike,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`shuffle_batch_join` of the examples for which `keep_input` is true."""
    common = capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    shuffle = min_after_dequeue, seed
    return _batched(
        "shuffle_batch_join", tensors_list, keep_input, batch_size, *common, shuffle=shuffle
    )
