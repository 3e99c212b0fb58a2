"""Queues of tensors, which one thread fills while another takes from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from slimlite.graph import (
    DType,
    DTypeLike,
    Operation,
    Tensor,
    TensorLike,
    TensorShape,
    as_dtype,
    as_sizes,
    name_scope,
)
from slimlite.graph.dtypes import int64
from slimlite.graph.sizes import Sizes, as_int, compatible, defined, relax, show
from slimlite.ops import array, convert_to_tensor
from slimlite.ops.stateful import queues as ops
from slimlite.ops.stateful.random import seeds_for

__all__ = ["FIFOQueue", "PaddingFIFOQueue", "PriorityQueue", "QueueBase", "RandomShuffleQueue"]

Types: TypeAlias = "DTypeLike | Sequence[DTypeLike]"
Names = str | Sequence[str] | None


class QueueBase:
    """A queue whose elements each hold one tensor for each of `dtypes`.

    Elements are lists, or one tensor if there is one component, or dicts if it has `names`.
    Each Session has its own contents. A run waits while the queue is too full or too empty for it.

    >>> queue = FIFOQueue(3, "int32", shapes=[()])
    >>> queue.enqueue_many([[1, 2, 3]]).run()
    >>> queue.dequeue_many(2).numpy().tolist(), queue.size().numpy().item()
    ([1, 2], 1)
    """

    def __init__(
        self, dtypes: Sequence[DType], shapes: Sequence[Any] | None, names: Names, queue_ref: Tensor
    ) -> None:
        self.dtypes, self.queue_ref = list(dtypes), queue_ref
        self.shapes = [TensorShape(x) for x in ([None] * len(dtypes) if shapes is None else shapes)]
        self.names = None if names is None else [names] if isinstance(names, str) else list(names)
        for what, given in (("shapes", self.shapes), ("names", self.names)):
            if given is not None and len(given) != len(dtypes):
                raise ValueError(
                    f"Queue {what} must have the same length as dtypes, but there are "
                    f"{len(given)} for {len(dtypes)}."
                )

    @staticmethod
    def from_list(index: TensorLike, queues: Sequence[QueueBase]) -> QueueBase:
        """The queue that `index` picks in each run, from some that hold the same components."""
        if not isinstance(queues, list | tuple) or {isinstance(x, QueueBase) for x in queues} != {
            True
        }:
            raise TypeError(f"A list of queues is expected, not {queues!r}.")
        first = queues[0]
        shapes = list(map(as_sizes, first.shapes))
        for each in queues:
            if (each.dtypes, each.names) != (first.dtypes, first.names):
                raise TypeError(f"{each.name} and {first.name} differ in their dtypes or names.")
            shapes = [relax(a, as_sizes(b)) for a, b in zip(shapes, each.shapes)]
        chosen = array.gather(array.stack([each.queue_ref for each in queues]), index)
        return QueueBase(first.dtypes, shapes, first.names, chosen)

    @property
    def name(self) -> str:
        """The name of its op."""
        return self.queue_ref.op.name

    def _name_for(self, action: str) -> str:
        return f"{self.name.rpartition('/')[2]}_{action}"

    def _components(self, vals: Any) -> list[Any]:
        if isinstance(vals, Mapping) != bool(self.names) or (
            self.names and sorted(vals) != sorted(self.names)
        ):
            wanted = f"a dict with the keys {self.names}" if self.names else "a list, not a dict"
            raise ValueError(f"An element of {self.name} must be {wanted}.")
        if self.names:
            return [vals[key] for key in self.names]
        return list(vals) if isinstance(vals, list | tuple) else [vals]

    def _put(self, op: ops.Effect, vals: Any, name: str | None, many: bool) -> Operation:
        values = self._components(vals)
        if len(values) != len(self.dtypes):
            raise ValueError(
                f"{self.name} has {len(self.dtypes)} components, but was given a list of "
                f"{len(values)}. For one component that is itself a list, write [values]."
            )
        default = self._name_for("EnqueueMany" if many else "enqueue")
        with name_scope(name, default, [self.queue_ref, *values]) as scope:
            tensors = [
                convert_to_tensor(value, dtype, f"component_{place}")
                for place, (value, dtype) in enumerate(zip(values, self.dtypes))
            ]
            for x, shape in zip(tensors, self.shapes):
                if not compatible(x.sizes and x.sizes[many:], as_sizes(shape)):
                    raise ValueError(
                        f"{x.name} has shape {show(x.sizes)}, which is incompatible with "
                        f"{'a batch of ' * many}the shape {shape} in {self.name}."
                    )
            return op.build(self.queue_ref, *tensors, name=scope)

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """An op that adds one element. It raises CancelledError if the queue is closed."""
        return self._put(ops.QueueEnqueueV2(), vals, name, many=False)

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """An op that adds an element for each row of the components."""
        return self._put(ops.QueueEnqueueManyV2(), vals, name, many=True)

    def _taken(self, op: Operation, rows: tuple[int | None, ...]) -> Any:
        tensors = op.outputs
        for x, sizes in zip(tensors, map(as_sizes, self.shapes)):
            x.set_shape(None if sizes is None else (*rows, *sizes))
        if self.names:
            return dict(zip(self.names, tensors))
        return tensors[0] if len(tensors) == 1 else tensors

    def dequeue(self, name: str | None = None) -> Any:
        """The next element. It raises OutOfRangeError once the queue is closed and empty."""
        op = ops.QueueDequeueV2(tuple(self.dtypes))
        return self._taken(op.build(self.queue_ref, name=name or self._name_for("Dequeue")), ())

    def dequeue_many(self, n: TensorLike, name: str | None = None) -> Any:
        """The next `n` elements, stacked. OutOfRangeError if the queue is closed with fewer."""
        op = ops.QueueDequeueManyV2(tuple(self.dtypes))
        built = op.build(self.queue_ref, n, name=name or self._name_for("DequeueMany"))
        known = built.inputs[1].known
        return self._taken(built, (None if known is None else known.item(),))

    def dequeue_up_to(self, n: TensorLike, name: str | None = None) -> Any:
        """The same, but a closed queue gives the fewer elements that it has left."""
        op = ops.QueueDequeueUpToV2(tuple(self.dtypes))
        built = op.build(self.queue_ref, n, name=name or self._name_for("DequeueUpTo"))
        return self._taken(built, (None,))

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op after which the queue takes no new elements."""
        op = ops.QueueCloseV2(bool(cancel_pending_enqueues))
        return op.build(self.queue_ref, name=name or self._name_for("Close"))

    def is_closed(self, name: str | None = None) -> Tensor:
        """Whether it has been closed."""
        return ops.QueueIsClosedV2()(self.queue_ref, name=name or self._name_for("Is_Closed"))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements in it."""
        return ops.QueueSizeV2()(self.queue_ref, name=name or self._name_for("Size"))


def shapes_of_components(shapes: Any) -> list[Sizes]:
    """A shape for each component, from a list of them or from the shape of the only one."""
    is_one = isinstance(shapes, TensorShape) or (
        isinstance(shapes, list | tuple)
        and all(x is None or hasattr(x, "__index__") for x in shapes)
    )
    if not is_one and not isinstance(shapes, list | tuple):
        raise TypeError(f"shapes must be a list with a shape for each component, not {shapes!r}.")
    return [as_sizes(each) for each in ([shapes] if is_one else shapes)]


def _made(
    kind: Callable[..., ops.QueueHandle],
    capacity: int | None,
    dtypes: Any,
    shapes: Any,
    shared_name: str | None,
    name: str | None,
    **more: Any,
) -> tuple[list[DType], list[Sizes] | None, Tensor]:
    """The dtypes, shapes and handle of a new queue."""
    types = [as_dtype(x) for x in (dtypes if isinstance(dtypes, list | tuple) else [dtypes])]
    sizes = None if shapes is None else shapes_of_components(shapes)
    pads = kind is ops.PaddingFIFOQueueV2
    if pads and (sizes is None or None in sizes):
        raise ValueError(f"To be padded, all shapes must have a defined rank: {shapes}.")
    if not pads and any(defined(each) is None for each in sizes or ()):
        raise ValueError(
            f"All shapes must be fully defined: {', '.join(map(show, sizes or ()))}. Resize the "
            "tensors or call set_shape on them, or have them padded (dynamic_pad=True)."
        )
    capacity = -1 if capacity is None else as_int(capacity, "capacity")
    if not capacity:
        raise ValueError("A queue with a capacity of 0 could never hold anything.")
    handle = kind(
        component_types=tuple(types),
        shapes=tuple(sizes or ()),
        capacity=capacity,
        shared_name=shared_name or "",
        **more,
    )
    return types, sizes, handle(name=name)


class FIFOQueue(QueueBase):
    """Gives its elements in order. It needs `shapes` to give several at once.

    Queues with one `shared_name` are the same queue.
    """

    def __init__(
        self,
        capacity: int,
        dtypes: Types,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "fifo_queue",
    ) -> None:
        types, sizes, handle = _made(ops.FIFOQueueV2, capacity, dtypes, shapes, shared_name, name)
        super().__init__(types, sizes, names, handle)


class PaddingFIFOQueue(QueueBase):
    """Gives its elements in order. A batch is padded along the axes whose size is None."""

    def __init__(
        self,
        capacity: int,
        dtypes: Types,
        shapes: Any,
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "padding_fifo_queue",
    ) -> None:
        kind = ops.PaddingFIFOQueueV2
        types, sizes, handle = _made(kind, capacity, dtypes, shapes, shared_name, name)
        super().__init__(types, sizes, names, handle)


class RandomShuffleQueue(QueueBase):
    """Gives its elements at random, and keeps `min_after_dequeue` of them until it is closed."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Types,
        shapes: Any = None,
        names: Names = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str | None = "random_shuffle_queue",
    ) -> None:
        least, kind = as_int(min_after_dequeue, "min_after_dequeue"), ops.RandomShuffleQueueV2
        more = {"min_after_dequeue": least, "seeds": seeds_for(seed)}
        types, sizes, handle = _made(kind, capacity, dtypes, shapes, shared_name, name, **more)
        super().__init__(types, sizes, names, handle)


class PriorityQueue(QueueBase):
    """Each element begins with an int64, which `types` leaves out. The lowest comes out first."""

    def __init__(
        self,
        capacity: int,
        types: Types,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "priority_queue",
    ) -> None:
        rest, sizes, handle = _made(ops.PriorityQueueV2, capacity, types, shapes, shared_name, name)
        super().__init__([int64, *rest], sizes and [(), *sizes], names, handle)
