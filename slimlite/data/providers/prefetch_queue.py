"""`slim.prefetch_queue`."""

from __future__ import annotations

from collections.abc import Mapping

from slimlite.data.queueing.batching import Tensors, ordered_queue
from slimlite.data.queueing.queues import QueueBase
from slimlite.data.queueing.runners import keep_filled, summarize_fullness
from slimlite.graph import name_scope

__all__ = ["prefetch_queue"]


def prefetch_queue(
    tensors: Tensors,
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> QueueBase:
    """A queue that runners fill with a list or dict of tensors, such as a batch, ahead of time.

    With `dynamic_pad`, their sizes may be unknown.
    """
    names = list(tensors) if isinstance(tensors, Mapping) else None
    listed = list(tensors.values() if isinstance(tensors, Mapping) else tensors)
    with name_scope(name, "prefetch_queue", listed):
        types, shapes = [x.dtype for x in listed], [x.shape for x in listed]
        queue = ordered_queue(dynamic_pad)(capacity, types, shapes, names, shared_name)
        keep_filled(queue, [queue.enqueue(tensors)] * num_threads)
        summarize_fullness(queue, capacity)
        return queue
