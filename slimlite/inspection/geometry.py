"""Following images through a graph: where their channels are, and what each unit can see."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from slimlite.graph import Operation, Tensor
from slimlite.ops.arithmetic.reductions import Reduction
from slimlite.ops.arrays import joining
from slimlite.ops.arrays.blocks import BatchToSpaceND, SpaceToBatchND
from slimlite.ops.arrays.indexing import GatherV2, StridedSlice
from slimlite.ops.arrays.reshaping import Reshape, Tile, Transpose
from slimlite.ops.arrays.scattering import GatherNd
from slimlite.ops.base import known_ints
from slimlite.ops.core.sources import Rank, Shape, Size
from slimlite.ops.neural.activations import BiasAdd
from slimlite.ops.neural.convolution import Conv, ConvBackpropInput
from slimlite.ops.neural.normalization import FusedBatchNormV3
from slimlite.ops.neural.pooling import Pooling
from slimlite.ops.vision.resize import Resize

__all__ = ["Field", "fields", "is_channels_first", "is_plane"]

_RESIZE_TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}


class Field(NamedTuple):
    """How the units of a tensor lie over the model's input, along each spatial axis.

    Attributes:
        size: How many input pixels one unit sees: inf for all of them, NaN if that is not known.
        step: How many input pixels lie between neighbouring units.
        channels_first: Whether the channel axis is axis 1.
    """

    size: tuple[float, ...] = (1.0, 1.0)
    step: tuple[float, ...] = (1.0, 1.0)
    channels_first: bool = False

    def widened(self, taps: Sequence[float], strides: Sequence[float]) -> Field:
        """The field after a window that spans `taps` units and moves by `strides`."""
        size = tuple(s + (n - 1) * step for s, n, step in zip(self.size, taps, self.step))
        return self._replace(size=size, step=tuple(a * b for a, b in zip(self.step, strides)))

    def filled(self, size: float) -> Field:
        """The field with one size along every axis."""
        return self._replace(size=(size,) * len(self.size))

    def axes(self) -> range:
        """The tensor's spatial axes."""
        return range(1 + self.channels_first, 1 + self.channels_first + len(self.size))


def fields(ops: Iterable[Operation]) -> dict[Tensor, Field]:
    """The field of each tensor that a window or a layout lies behind. `ops` are in order."""
    found: dict[Tensor, Field] = {}
    for op in ops:
        roles = op.definition.roles(len(op.inputs))
        sources = [x for x, role in zip(op.inputs, roles) if role != "I" and x in found]
        field = _through(op, _merged([found[x] for x in sources]))
        if field and not isinstance(op.definition, Shape | Size | Rank):
            several = isinstance(op.definition, joining.Split | joining.SplitV | joining.Unpack)
            found.update(dict.fromkeys(op.outputs if several else op.outputs[:1], field))
    return found


def is_plane(tensor: Tensor, found: Mapping[Tensor, Field]) -> bool:
    """Whether a tensor is `[batch, height, width]`, rather than a batch of sequences."""
    if len(tensor.sizes or ()) != 3:
        return False
    source = tensor
    while len(source.sizes or ()) == 3 and source in found and source.op.inputs:
        source = next((x for x in source.op.inputs if x in found), source.op.inputs[0])
    if source not in found:
        return source is tensor
    if len(source.sizes or ()) != 4 or len(found[source].size) != 2:
        return False
    # A 1-D window is a 2-D one over images of one row.
    height, width = (source.shape.as_list()[axis] for axis in found[source].axes())
    return height != 1 and tensor.shape.as_list()[1:] == [height, width]


def is_channels_first(
    tensor: Tensor, ops: Sequence[Operation], found: Mapping[Tensor, Field]
) -> bool:
    """Whether the channels are on axis 1. Before any window, the next window among `ops` tells."""
    if tensor in found:
        return found[tensor].channels_first
    alike = {tensor}
    for op in ops:
        if op.outputs and not op.definition.measures and not alike.isdisjoint(op.inputs):
            if isinstance(op.definition, Transpose):
                return known_ints(op.inputs[1]) == (0, 2, 3, 1)
            if op.outputs[0] in found:
                return found[op.outputs[0]].channels_first
            alike.update(op.outputs)
    return False


def _merged(inputs: Sequence[Field]) -> Field | None:
    if len(inputs) < 2:
        return inputs[0] if inputs else None
    if len({len(each.size) for each in inputs}) > 1:
        return inputs[0].filled(math.nan)
    # A pooled branch, such as a gate, has no step to speak of.
    main = min(inputs, key=lambda each: math.inf in each.size)
    return main._replace(size=tuple(np.max([each.size for each in inputs], axis=0).tolist()))


def _through(op: Operation, field: Field | None) -> Field | None:
    definition = op.definition
    if isinstance(definition, Conv | ConvBackpropInput | Pooling):
        return _slid(op, definition, field)
    if isinstance(definition, Resize):
        return _resized(op, definition.method, field)
    if isinstance(definition, SpaceToBatchND | BatchToSpaceND):
        return _interleaved(op, field or Field())
    if field is None:
        first = (
            isinstance(definition, BiasAdd | FusedBatchNormV3) and definition.data_format == "NCHW"
        )
        return Field(channels_first=True) if first else None
    if isinstance(definition, Reduction):
        rank, axes = len(op.inputs[0].sizes or ()), known_ints(op.inputs[1])
        if axes is None or not rank:
            return field.filled(math.inf)
        reduced = {axis % rank for axis in axes}
        size = (math.inf if a in reduced else s for a, s in zip(field.axes(), field.size))
        return field._replace(size=tuple(size))
    if isinstance(definition, Transpose):
        return _transposed(known_ints(op.inputs[1]) or (), field)
    if isinstance(definition, Reshape):
        return _reshaped(op, field)
    if isinstance(definition, StridedSlice):
        return _sliced(op, definition, field)
    moves_pixels = isinstance(definition, Tile | GatherV2 | GatherNd)
    return field.filled(math.nan) if moves_pixels else field


def _slid(
    op: Operation, definition: Conv | ConvBackpropInput | Pooling, field: Field | None
) -> Field:
    rank = len(definition.data_format) - 2
    start = Field((1.0,) * rank, (1.0,) * rank)
    if field is not None and len(field.size) != rank:
        field = start.filled(math.nan)
    field = (field or start)._replace(channels_first=definition.channels_first)
    if isinstance(definition, Pooling):
        window = definition.pool_window
    else:
        kernel = [size for size in (op.inputs[1].sizes or ())[:-2] if size]
        if len(kernel) != rank:
            return field.filled(math.nan)
        window = definition.window(kernel)
    spans = [window.span(axis) for axis in range(rank)]
    if isinstance(definition, ConvBackpropInput):
        taps = [math.ceil(span / stride) for span, stride in zip(spans, window.stride)]
        return field.widened(taps, [1 / stride for stride in window.stride])
    return field.widened(spans, window.stride)


def _interleaved(op: Operation, field: Field) -> Field:
    """Within each part that `SpaceToBatchND` makes, neighbours lie a whole block apart."""
    blocks = known_ints(op.inputs[1])
    if blocks is None or len(blocks) != len(field.size):
        return field.filled(math.nan)
    power = 1 if isinstance(op.definition, SpaceToBatchND) else -1
    return field.widened([1] * len(blocks), [each**power for each in blocks])


def _resized(op: Operation, method: str, field: Field | None) -> Field:
    before, after = ((x.sizes or (None,) * 4)[1:3] for x in (op.inputs[0], op.outputs[0]))
    scales = [a / b if a and b else math.nan for a, b in zip(before, after)]
    if field is None:  # The input is being prepared, so pixels are counted from here.
        return Field()
    taps = [_RESIZE_TAPS.get(method) or float(np.ceil(scale)) for scale in scales]
    return field._replace(channels_first=False).widened(taps, scales)


def _transposed(order: Sequence[int], field: Field) -> Field:
    moved = [order.index(axis) for axis in field.axes() if axis in order]
    for first in (field.channels_first, not field.channels_first):
        turned = field._replace(channels_first=first)
        if moved == list(turned.axes()):
            return turned
    return field if math.inf in field.size else field.filled(math.nan)


def _reshaped(op: Operation, field: Field) -> Field:
    before, after = op.inputs[0].sizes, op.outputs[0].sizes
    if before is None or after is None:
        return field.filled(math.nan)
    if before[-1:] == after[-1:] and 2 in (len(before), len(after)):
        return field  # Pixels become rows, or rows pixels, as around a softmax.
    if len(after) <= 2:
        return field.filled(math.inf)
    kept = slice(-len(field.size), None) if field.channels_first else slice(1, 1 + len(field.size))
    same = before[kept] == after[kept] or math.inf in field.size
    return field if same else field.filled(math.nan)


def _sliced(op: Operation, definition: StridedSlice, field: Field) -> Field:
    before, after = op.inputs[0].sizes, op.outputs[0].sizes
    steps = op.inputs[3].known if len(op.inputs) > 3 else None
    if steps is not None and all(step == 1 for step in steps):
        return field
    if steps is None or before is None or after is None or len(before) != len(after):
        return field.filled(math.nan)
    if definition.ellipsis_mask and len(steps) != len(before):
        return field.filled(math.nan)
    strides = [abs(int(steps[axis])) if axis < len(steps) else 1 for axis in field.axes()]
    return field.widened([1] * len(strides), strides)
