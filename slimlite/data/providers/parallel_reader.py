"""`slim.parallel_reader`: reading many files at once, which mixes their records."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from slimlite._paths import matching_paths
from slimlite.data.queueing.producers import string_input_producer
from slimlite.data.queueing.queues import FIFOQueue, QueueBase, RandomShuffleQueue, Types
from slimlite.data.queueing.readers import ReaderBase
from slimlite.data.queueing.runners import keep_filled, summarize_fullness
from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.graph.dtypes import string
from slimlite.ops import math

__all__ = ["ParallelReader", "get_data_files", "parallel_read", "single_pass_read"]

ReaderClass = Callable[..., ReaderBase]


class ParallelReader(ReaderBase):
    """Several readers, each on its own file and thread, that put their records in one queue."""

    def __init__(
        self,
        reader_class: ReaderClass,
        common_queue: QueueBase,
        num_readers: int = 4,
        reader_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if list(common_queue.dtypes) != [string, string]:
            raise TypeError(f"common_queue must hold two strings, not {common_queue.dtypes}.")
        if num_readers < 1:
            raise ValueError(f"num_readers must be at least 1, not {num_readers}.")
        self._readers = [reader_class(**(reader_kwargs or {})) for _ in range(num_readers)]
        self.common_queue, self.num_readers = common_queue, num_readers
        self.supports_serialize = False

    def _fill_from(self, names: Any) -> None:
        common = self.common_queue
        keep_filled(common, [common.enqueue(reader.read(names)) for reader in self._readers])

    def read(self, queue: Any, name: str | None = None) -> Any:
        """The next key and record from the common queue, which a runner fills."""
        self._fill_from(queue)
        return self.common_queue.dequeue(name)

    def read_up_to(self, queue: Any, num_records: TensorLike, name: str | None = None) -> Any:
        """The next keys and records. There are fewer when the input ends."""
        self._fill_from(queue)
        return self.common_queue.dequeue_up_to(num_records, name)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records all the readers have read."""
        return math.add_n([each.num_records_produced() for each in self._readers], name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files all the readers have read to their end."""
        return math.add_n([each.num_work_units_completed() for each in self._readers], name)


def get_data_files(data_sources: Any) -> list[str]:
    """The files that some paths or patterns name. Raises ValueError if a pattern matches none."""
    if isinstance(data_sources, list | tuple):
        files = [path for source in data_sources for path in get_data_files(source)]
    else:
        path = os.fsdecode(data_sources)
        files = matching_paths(path) if any(sign in path for sign in "*?[") else [path]
    if not files:
        raise ValueError(f"No data files found in {data_sources}.")
    return files


def parallel_read(
    data_sources: Any,
    reader_class: ReaderClass,
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Mapping[str, Any] | None = None,
    shuffle: bool = True,
    dtypes: Types | None = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> Any:
    """A key and a record in each run, from several files at once.

    Args:
        data_sources: Paths or patterns: one, or a list.
        reader_class: Such as `tf.TFRecordReader`.
        num_epochs: How often to read each file; by default, for ever.
        num_readers: How many files are open at a time.
        reader_kwargs: The arguments of `reader_class`.
        shuffle: Whether to shuffle the files, and then the records.
        dtypes: Those of the common queue, which must be two strings.
        capacity: The most records that wait in the common queue.
        min_after_dequeue: How many it keeps to shuffle among.
        seed: The seed of both shuffles.
        scope: The scope of the ops.
    """
    files, types = get_data_files(data_sources), dtypes or [string, string]
    with name_scope(scope, "parallel_read"):
        names = string_input_producer(files, num_epochs, shuffle, seed, name="filenames")
        common = (
            RandomShuffleQueue(capacity, min_after_dequeue, types, seed=seed, name="common_queue")
            if shuffle
            else FIFOQueue(capacity, types, name="common_queue")
        )
        summarize_fullness(common, capacity)
        return ParallelReader(reader_class, common, num_readers, reader_kwargs).read(names)


def single_pass_read(
    data_sources: Any,
    reader_class: ReaderClass,
    reader_kwargs: Mapping[str, Any] | None = None,
    scope: str | None = None,
) -> Any:
    """A key and a record in each run, going through the files once and in order."""
    files = get_data_files(data_sources)
    with name_scope(scope, "single_pass_read"):
        names = string_input_producer(files, 1, shuffle=False, capacity=1, name="filenames")
        return reader_class(**(reader_kwargs or {})).read(names)
