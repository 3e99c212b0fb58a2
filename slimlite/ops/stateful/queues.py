"""The ops that make queues, and put tensors into them and take them out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph import DType, Spec, Tensor, dtypes
from slimlite.graph.sizes import Sizes, compatible, defined, merge, show, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.stateful.queue_state import Element, PriorityState, QueueState, ShuffleState
from slimlite.ops.stateful.random import Seeded
from slimlite.ops.stateful.resources import ResourceHandle, RunContext, note_origins, origins

__all__ = [
    "Effect",
    "FIFOQueueV2",
    "PaddingFIFOQueueV2",
    "PriorityQueueV2",
    "QueueCloseV2",
    "QueueDequeueManyV2",
    "QueueDequeueUpToV2",
    "QueueDequeueV2",
    "QueueEnqueueManyV2",
    "QueueEnqueueV2",
    "QueueHandle",
    "QueueIsClosedV2",
    "QueueSizeV2",
    "RandomShuffleQueueV2",
    "Reading",
]

_SHARED = "capacity=-1, hint container='', shared_name=''"
_PLAIN = f"component_types: list(type), shapes: list(shape) = [], {_SHARED}"
_TAKEN = "timeout_ms=-1) -> components: *component_types"


class QueueHandle(ResourceHandle):
    """Makes a queue.

    Attributes:
        shapes: The shape of each component, or nothing if elements may have any.
        has_runner: A `QueueRunner` fills it, so waiting is in vain unless that was started.
        pads: A batch is padded to the size of its largest element.
    """

    component_types: tuple[DType, ...]
    shapes: tuple[Sizes, ...]
    capacity: int
    shared_name: str
    has_runner = False
    pads = False

    def create(self, run: RunContext) -> QueueState:
        return QueueState(self)


@declare(f"FIFOQueueV2(; {_PLAIN}) -> handle: resource")
class FIFOQueueV2(QueueHandle):
    pass


@declare(f"PaddingFIFOQueueV2(; {_PLAIN}) -> handle: resource")
class PaddingFIFOQueueV2(QueueHandle):
    pads = True


@declare(
    f"RandomShuffleQueueV2(; {_PLAIN}, min_after_dequeue=0, seed=0, seed2=0) -> handle: resource"
)
class RandomShuffleQueueV2(QueueHandle, Seeded):
    min_after_dequeue: int
    random = False  # The queue has a generator of its own.

    def create(self, run: RunContext) -> QueueState:
        least = self.min_after_dequeue
        if least < 0 or 0 <= self.capacity <= least:
            raise ValueError(
                f"min_after_dequeue {least} must be at least 0 and below the capacity "
                f"{self.capacity}, or nothing could ever be taken out."
            )
        return ShuffleState(self, least, self.seeds)


@declare(
    f"PriorityQueueV2(; component_types: list(type) = [], shapes: list(shape), {_SHARED})"
    " -> handle: resource"
)
class PriorityQueueV2(QueueHandle):
    """Its attributes leave out the first component, which is the priority."""

    def create(self, run: RunContext) -> QueueState:
        types, shapes = (dtypes.int64, *self.component_types), self.shapes and ((), *self.shapes)
        return PriorityState(PriorityQueueV2(types, shapes, self.capacity, self.shared_name))


class Reading(Op):
    """An op on a resource that gives one number."""

    signature = "A*"
    stateful = True

    def shape(self, *inputs: Spec) -> Sizes:
        return ()


class Effect(Op):
    """An op on a resource that gives nothing."""

    signature = "A*"
    stateful = True
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return []

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return []


def _checked(handle: Array, values: Sequence[Array], skipped: int) -> QueueState:
    """The queue, if these are its components, after `skipped` leading axes."""
    queue: QueueState = handle.item()
    wanted = queue.description
    if [x.dtype for x in values] != [each.numpy for each in wanted.component_types]:
        found = [x.dtype.name for x in values]
        raise ValueError(f"the queue holds {list(wanted.component_types)}, not {found}.")
    for place, (x, sizes) in enumerate(zip(values, wanted.shapes)):
        if not compatible(x.shape[skipped:], sizes):
            raise ValueError(
                f"Shape mismatch in tuple component {place}. Expected {show(sizes)}, got "
                f"{show(x.shape[skipped:])}. set_shape changes no value: resize, crop or pad it."
            )
    return queue


@declare("QueueEnqueueV2(handle: resource, components: *Tcomponents; timeout_ms=-1) -> ")
class QueueEnqueueV2(Effect):
    contextual = True
    keeps_inputs = False

    def compute(self, run: RunContext, handle: Array, *values: Array) -> tuple[()]:
        element = Element([x.copy() for x in values], tuple(origins.get() or ()))
        _checked(handle, values, 0).put(run, [element])
        return ()


@declare("QueueEnqueueManyV2(handle: resource, components: *Tcomponents; timeout_ms=-1) -> ")
class QueueEnqueueManyV2(Effect):
    contextual = True
    keeps_inputs = False

    def shape(self, *inputs: Spec) -> list[Sizes]:
        rows: Sizes = (None,)
        for x in inputs[1:]:
            first = None if x.sizes is None else x.sizes[:1]
            if not compatible(rows, first):
                raise ValueError("all components must have a first axis, of the same size.")
            rows = merge(rows, first)
        return []

    def compute(self, run: RunContext, handle: Array, *values: Array) -> tuple[()]:
        # Each row is copied, or one that lingers in a shuffling queue would keep all the others.
        rows = (Element([x[row, ...].copy() for x in values]) for row in range(len(values[0])))
        _checked(handle, values, 1).put(run, rows)
        return ()


@declare(f"QueueDequeueV2(handle: resource; {_TAKEN}")
class QueueDequeueV2(Op):
    component_types: tuple[DType, ...]
    signature = "AI"
    stateful = True
    contextual = True
    several = True

    def output_dtype(self, *inputs: DType) -> Sequence[DType]:
        return self.component_types

    def shape(self, handle: Spec, *_: Spec) -> list[Sizes]:
        maker = handle.op.definition if isinstance(handle, Tensor) else None
        if isinstance(maker, QueueHandle) and len(maker.shapes) == len(self.component_types):
            return list(maker.shapes)
        return [None] * len(self.component_types)

    def compute(self, run: RunContext, handle: Array, *_: Array) -> Sequence[Array]:
        (element,) = handle.item().take(run, 1)
        note_origins(*element.origins)
        values: Sequence[Array] = element.values
        return values


@declare(f"QueueDequeueManyV2(handle: resource, n: int32; {_TAKEN}")
class QueueDequeueManyV2(QueueDequeueV2):
    or_fewer = False
    allocates = True

    def shape(self, handle: Spec, *counts: Spec) -> list[Sizes]:
        (n,) = counts
        with_rank(n.sizes, 0, "n")
        rows = None if n.known is None else n.known.item()
        if rows is not None and rows < 0:
            raise ValueError(f"cannot take {rows} elements.")
        rows = None if self.or_fewer else rows
        return [None if sizes is None else (rows, *sizes) for sizes in super().shape(handle)]

    def compute(self, run: RunContext, handle: Array, *counts: Array) -> Sequence[Array]:
        queue: QueueState = handle.item()
        wanted = queue.description
        if not wanted.shapes or not (
            wanted.pads or all(defined(x) is not None for x in wanted.shapes)
        ):
            raise ValueError(
                "taking several elements at once requires the components to have specified "
                "shapes. Give the queue shapes, or use a PaddingFIFOQueue."
            )
        elements = queue.take(run, int(counts[0]), self.or_fewer)
        return [
            _stacked([each.values[place] for each in elements], dtype, sizes)
            for place, (dtype, sizes) in enumerate(zip(wanted.component_types, wanted.shapes))
        ]


@declare(f"QueueDequeueUpToV2(handle: resource, n: int32; {_TAKEN}")
class QueueDequeueUpToV2(QueueDequeueManyV2):
    or_fewer = True


def _stacked(rows: Sequence[Array], dtype: DType, sizes: Sizes) -> Array:
    """The rows as one array, padded at their ends with zeros or empty strings."""
    shapes = {x.shape for x in rows} or {tuple(size or 0 for size in sizes or ())}
    if rows and len(shapes) == 1:
        return np.stack(rows)
    largest = map(max, zip(*shapes))
    batch = np.full((len(rows), *largest), b"" if dtype is dtypes.string else 0, dtype.numpy)
    for place, x in enumerate(rows):
        batch[place][tuple(map(slice, x.shape))] = x
    return batch


@declare("QueueCloseV2(handle: resource; cancel_pending_enqueues=False) -> ")
class QueueCloseV2(Effect):
    cancel_pending_enqueues: bool

    def compute(self, handle: Array) -> tuple[()]:
        handle.item().close(self.cancel_pending_enqueues)
        return ()


@declare("QueueSizeV2(handle: resource) -> size: int32")
class QueueSizeV2(Reading):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int32

    def compute(self, handle: Array) -> int:
        return len(handle.item())


@declare("QueueIsClosedV2(handle: resource) -> is_closed: bool")
class QueueIsClosedV2(Reading):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.bool_

    def compute(self, handle: Array) -> bool:
        return bool(handle.item().closed)
