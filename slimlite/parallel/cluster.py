"""Running a model on the blocks of Dask arrays."""

from __future__ import annotations

import copy
import itertools
import operator
import sys
import uuid
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.errors import import_extra
from slimlite.kernels.settings import default_threads, thread_count
from slimlite.parallel.batches import Batched, Pieces

__all__ = ["Blocks"]


def _run_block(batched: Batched, *blocks: Array) -> list[Array]:
    # Dask runs a task on each core already, so more threads in a task would only compete.
    with default_threads(1):
        results = [results for _, results in batched.batches(blocks)]
    return [np.concatenate(parts) for parts in zip(batched.rows, *results)]


class Blocks:
    """A task for each block of examples.

    The model is one key of the task graph, on which all the tasks depend. So each worker fetches
    it once, and unlike scattered data it survives the loss of any workers.
    """

    def __init__(self, batched: Batched, inputs: Sequence[Any]) -> None:
        self._dask = import_extra("dask", "dask", "Mapping over a Dask array")
        self._array = import_extra("dask.array", "dask", "Mapping over a Dask array")
        self._rows = batched.rows
        self._lengths = next(x for x in inputs if hasattr(x, "__dask_graph__")).chunks[0]
        # The copy keeps the weights of this moment, and makes plans of its own.
        frozen = Batched(copy.copy(batched.model), batched.size, batched.rows)
        token, delayed = uuid.uuid4().hex, self._dask.delayed
        model = self._model = delayed(frozen, name=f"slimlite-model-{token}", traverse=False)
        self._blocks = list(zip(*map(self._cut, inputs)))
        self._tasks = [
            delayed(_run_block)(model, *blocks, dask_key_name=(f"slimlite-map-{token}", place))
            for place, blocks in enumerate(self._blocks)
        ]

    def _cut(self, x: Any) -> Any:
        """An input as blocks of whole examples."""
        chunks = (self._lengths, *((size,) for size in x.shape[1:]))
        if hasattr(x, "__dask_graph__"):
            return x.rechunk(chunks).to_delayed().ravel()
        return self._array.from_array(x, chunks, name=False).to_delayed().ravel()

    def arrays(self) -> list[Any]:
        """A lazy array for each of the model's results."""
        pick = self._dask.delayed(operator.getitem)
        return [
            self._array.concatenate(
                [
                    self._array.from_delayed(pick(task, place), (length, *row.shape[1:]), meta=row)
                    for task, length in zip(self._tasks, self._lengths)
                ]
            )
            for place, row in enumerate(self._rows)
        ]

    def computed(self) -> Pieces:
        """Each block's first index and results, in any order. Only a few are here at a time."""
        starts = itertools.accumulate(self._lengths, initial=0)
        places = {start: place for place, (start, n) in enumerate(zip(starts, self._lengths)) if n}
        client = getattr(self._dask.base.get_scheduler(), "__self__", None)
        if client is not None and "distributed" in sys.modules:
            blocks = {start: self._blocks[place] for start, place in places.items()}
            yield from _streamed(client, self._model, blocks)
            return
        waiting = ((start, self._tasks[place]) for start, place in places.items())
        while group := dict(itertools.islice(waiting, 2 * thread_count())):
            yield from zip(group, self._dask.compute(*group.values()))


def _streamed(client: Any, model: Any, inputs: dict[int, Any]) -> Pieces:
    """Submits a block only as another is taken, so that results do not pile up on the workers."""
    distributed = import_extra("distributed", "dask", "Running on a cluster")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # It holds the weights.
        held = client.compute(model)
    waiting, running = iter(inputs.items()), distributed.as_completed()
    starts: dict[Any, int] = {}

    def submit() -> None:
        room = 2 * max(sum(client.nthreads().values()), 1) - len(starts)
        for start, blocks in itertools.islice(waiting, max(room, 0)):
            key = f"slimlite-map-{uuid.uuid4().hex}"
            future = client.submit(_run_block, held, *client.compute(list(blocks)), key=key)
            starts[future] = start
            running.add(future)

    try:
        submit()
        for future in running:
            yield starts[future], future.result()
            del starts[future]
            future.release()
            submit()
    finally:
        client.cancel([*starts, held])
