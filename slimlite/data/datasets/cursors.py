"""The ops of iterators, and those that read a whole dataset in one run."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slimlite._types import Array
from slimlite.data.datasets.building import PipelineOp
from slimlite.data.datasets.streams import Ahead, Element, Item, Pass, Recipe, Stream, raised
from slimlite.errors import FailedPreconditionError, NotFoundError, OutOfRangeError
from slimlite.graph import DType, Spec, dtypes
from slimlite.graph.sizes import Sizes, compatible, show, with_rank
from slimlite.ops.base import Op, declare
from slimlite.ops.stateful.resources import Resource, ResourceHandle, RunContext, boxed
from slimlite.ops.strings.text import excerpt

__all__ = [
    "Consume",
    "IteratorFromStringHandleV2",
    "IteratorGetNext",
    "IteratorToStringHandle",
    "IteratorV2",
    "MakeIterator",
    "OneShotIterator",
]

Types = tuple[DType, ...]
Shapes = tuple[Sizes, ...]

_UNINITIALIZED = (
    "GetNext() failed because the iterator has not been initialized. Run its initializer first. "
    "Where slim.learning.train or a MonitoredSession owns the Session, add that to the "
    "GraphKeys.TABLE_INITIALIZERS collection, or put it in local_init_op."
)
_FORKED = "The iterator was being read before this process was forked. Initialize it again."


class _Cursor(Resource):
    """An iterator's place in its dataset."""

    def __init__(self, types: Types, shapes: Shapes) -> None:
        super().__init__()
        self.types, self.shapes = types, shapes
        self.handle = f"iterator/{uuid.uuid4().hex}".encode()
        self.starting = threading.RLock()
        self.reading: tuple[Pass, Ahead] | None = None
        self.inherited: list[object] = []

    def start(self, run: RunContext, recipe: Recipe) -> None:
        with self.starting:
            self.release()
            owner = Pass(run)
            stream = recipe.open(owner)
            self.reading = owner, stream if isinstance(stream, Ahead) else Ahead(owner, stream, 0)

    def next(self, run: RunContext) -> Item | None:
        if (reading := self.reading) is None:
            run.check()
            raise FailedPreconditionError(_FORKED if self.inherited else _UNINITIALIZED)
        return reading[1].take(run)

    def release(self) -> None:
        reading, self.reading = self.reading, None
        if reading is not None:
            reading[0].stop()

    def after_fork(self) -> None:
        super().after_fork()
        self.starting = threading.RLock()
        if self.reading is not None:
            # It is kept, since closing its generators would touch the parent's files.
            self.inherited.append(self.reading)
            self.reading = None


@declare(
    *(
        f"{op_type}(; shared_name: string, hint container: string, output_types: list(type), "
        "output_shapes: list(shape)) -> handle: resource"
        for op_type in ("IteratorV2", "Iterator")
    )
)
class IteratorV2(ResourceHandle):
    output_types: Types
    output_shapes: Shapes
    shared_name: str
    container = ""

    def create(self, run: RunContext) -> Resource:
        return _Cursor(self.output_types, self.output_shapes)


class OneShotIterator(PipelineOp):
    """An iterator that initializes itself. Its one body gives the dataset, on first use."""

    output_types: Types
    output_shapes: Shapes

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.resource

    def shape(self, *inputs: Spec) -> Sizes:
        return ()

    def compute(self, run: RunContext, make: object) -> Array:
        cursor = run.resource(self, lambda: _Cursor(self.output_types, self.output_shapes))
        with cursor.starting:
            if cursor.reading is None and not cursor.inherited:
                cursor.start(run, run.call(make, [])[0].item())
        return boxed(cursor)


@declare("MakeIterator(dataset: variant, iterator: resource) -> ")
class MakeIterator(Op):
    signature = "AA"
    stateful = contextual = several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return []

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return []

    def compute(self, run: RunContext, dataset: Array, iterator: Array) -> list[Array]:
        iterator.item().start(run, dataset.item())
        return []


@declare(
    *(
        f"{op_type}(iterator: resource; output_shapes: list(shape)) -> components: *output_types"
        for op_type in ("IteratorGetNext", "IteratorGetNextSync")
    )
)
class IteratorGetNext(Op):
    output_types: Types
    output_shapes: Shapes
    stateful = contextual = several = True

    def output_dtype(self, *inputs: DType) -> Types:
        return self.output_types

    def shape(self, iterator: Spec) -> Shapes:
        return self.output_shapes

    def compute(self, run: RunContext, iterator: Array) -> Sequence[Array]:
        if (item := iterator.item().next(run)) is None:
            raise OutOfRangeError("End of sequence")
        return raised(item).arrays

    def gradient(self, *_: Any) -> list[Any]:
        return []


class _Handles(Resource):
    def __init__(self) -> None:
        super().__init__()
        self.cursors: dict[bytes, _Cursor] = {}


@declare("IteratorToStringHandle(resource_handle: resource) -> string_handle: string")
class IteratorToStringHandle(Op):
    stateful = contextual = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.string

    def compute(self, run: RunContext, iterator: Array) -> Array:
        cursor = iterator.item()
        run.resource("iterators", _Handles).cursors[cursor.handle] = cursor
        return np.array(cursor.handle, object)


@declare(
    *(
        f"{op_type}(string_handle: string; output_types: list(type) = [], "
        "output_shapes: list(shape) = []) -> resource_handle: resource"
        for op_type in ("IteratorFromStringHandleV2", "IteratorFromStringHandle")
    )
)
class IteratorFromStringHandleV2(Op):
    output_types: Types
    output_shapes: Shapes
    accepts = "O"
    stateful = contextual = True

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.resource

    def shape(self, handle: Spec) -> Sizes:
        return with_rank(handle.sizes, 0, "string_handle")

    def compute(self, run: RunContext, handle: Array) -> Array:
        cursor = run.resource("iterators", _Handles).cursors.get(handle.item())
        if cursor is None:
            raise NotFoundError(
                f"No iterator of this Session has the handle {excerpt(handle.item())}. Feed the "
                "result of session.run(iterator.string_handle())."
            )
        fits = all(map(compatible, cursor.shapes, self.output_shapes))
        if not fits or self.output_types not in ((), cursor.types):
            found, wanted = (
                ", ".join(f"{dtype}{show(sizes)}" for dtype, sizes in zip(*each))
                for each in ((cursor.types, cursor.shapes), (self.output_types, self.output_shapes))
            )
            raise ValueError(f"the handle's iterator gives ({found}), not ({wanted}).")
        return boxed(cursor)


class Consume(PipelineOp):
    """Reads a dataset, its first input, and gives `finish(pass, elements, *functions, *rest)`."""

    finish: Callable[..., Sequence[Array]]
    results: Sequence[tuple[DType, Sizes]]
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtype for dtype, _ in self.results]

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [sizes for _, sizes in self.results]

    def compute(self, run: RunContext, *inputs: Any) -> Sequence[Array]:
        count, owner = len(self.bodies), Pass(run)

        def outcome() -> Stream:
            elements = map(raised, inputs[count].item().open(owner))
            yield Element(self.finish(owner, elements, *inputs[:count], *inputs[count + 1 :]))

        try:
            item = Ahead(owner, outcome(), 0).take(run)
        finally:
            owner.stop()
        assert item is not None
        return raised(item).arrays
