"""`IndexedSlices`: a tensor that is zero but for some rows, as the gradient of `gather` is."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from slimlite._types import Array
from slimlite.graph import Operation, Spec, Tensor, TensorLike, name_scope
from slimlite.graph.sizes import Sizes
from slimlite.ops.arrays import indexing, joining
from slimlite.ops.base import Op, convert_to_tensor, known_shape
from slimlite.ops.core import sources

__all__ = ["IndexedSlices", "added", "changed", "stored"]


class IndexedSlices(Tensor):
    """Zeros of the shape `dense_shape`, with each row of `values` added at one of `indices`.

    It is the dense tensor to any op that does not know better, and when it is fetched. Clipping
    and the optimizers work on the rows, so that momentum does not move those that a batch left out.

    >>> IndexedSlices([[1.0], [2.0]], [2, 2], [3, 1]).numpy().ravel().tolist()
    [0.0, 0.0, 3.0]
    """

    __slots__ = ()

    def __new__(
        cls, values: TensorLike, indices: TensorLike, dense_shape: TensorLike = None
    ) -> IndexedSlices:
        inputs = [values, indices] + ([] if dense_shape is None else [dense_shape])
        dense = Densify()(*inputs, name="IndexedSlices")
        assert isinstance(dense, IndexedSlices)
        return dense

    def __init__(self, *arguments: object, **keywords: object) -> None:
        """Its op has made it already."""

    @property
    def values(self) -> Tensor:
        """The rows that are not zero."""
        return self.op.inputs[0]

    @property
    def indices(self) -> Tensor:
        """Where each of them goes. One may come several times."""
        return self.op.inputs[1]

    @property
    def dense_shape(self) -> Tensor | None:
        """The shape of the whole, if it was given."""
        return self.op.inputs[2] if len(self.op.inputs) > 2 else None


_NO_SHAPE = "an IndexedSlices needs a dense_shape to be used as a tensor."


class Densify(Op):
    signature = "TII"
    accepts = "fiuc"
    views = False
    keeps_inputs = False
    output_class = IndexedSlices

    def lowered(self, *inputs: Tensor) -> list[Tensor]:
        values, indices, *shape = inputs
        if not shape:
            raise ValueError(_NO_SHAPE)
        return [indexing.unsorted_segment_sum(values, indices, shape[0][0])]

    def shape(self, values: Spec, indices: Spec, *shape: Spec) -> Sizes:
        return known_shape(shape[0]) if shape else values.sizes and (None, *values.sizes[1:])

    def compute(self, values: Array, indices: Array, *shape: Array) -> Array:
        if not shape:
            raise ValueError(_NO_SHAPE)
        dense = np.zeros(shape[0], values.dtype)
        if values.shape != indices.shape + dense.shape[1:] or (indices < 0).any():
            raise ValueError("there must be a row of the dense shape for each index, from 0 up.")
        np.add.at(dense, indices, values)
        return dense

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        return [indexing.gather(dy, op.inputs[1])]


def stored(x: TensorLike) -> Tensor:
    """The rows of an `IndexedSlices`, or else all of the tensor."""
    return x.values if isinstance(x, IndexedSlices) else convert_to_tensor(x)


def changed(x: TensorLike, change: Callable[[Tensor], Tensor]) -> Tensor:
    """`change(x)`. An `IndexedSlices` has only its rows changed, and stays one."""
    y = change(stored(x))
    if isinstance(x, IndexedSlices):
        y = IndexedSlices(y, x.indices, x.dense_shape)
        y.set_shape(x.shape)
    return y


def added(terms: Sequence[IndexedSlices]) -> IndexedSlices:
    """The sum of several of one shape, with all their rows."""
    with name_scope("AddSlices", values=terms):
        indices = joining.concat(
            [sources.cast(each.indices, terms[0].indices.dtype) for each in terms], 0
        )
        total = IndexedSlices(
            joining.concat([x.values for x in terms], 0), indices, terms[0].dense_shape
        )
    total.set_shape(terms[0].shape)
    return total
