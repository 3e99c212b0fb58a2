"""Ops that TensorFlow lacks, or cannot run on a CPU, from ops that it has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from slimlite.errors import UnimplementedError
from slimlite.graph import Operation, Tensor
from slimlite.graph.sizes import defined
from slimlite.ops.arrays import blocks, filling, reshaping
from slimlite.ops.base import Op
from slimlite.ops.core import gradients, sources
from slimlite.ops.neural.convolution import Conv, ConvBackpropFilter, ConvBackpropInput
from slimlite.ops.neural.normalization import FusedBatchNormGradV3, FusedBatchNormV3

__all__ = ["lowering_of"]

Lowering: TypeAlias = Callable[..., Sequence[Tensor] | None]


def lowering_of(op: Operation) -> Lowering | None:
    """What may build an op's outputs from its inputs in another way."""
    definition = op.definition
    if type(definition) in (Conv, ConvBackpropFilter, ConvBackpropInput):
        assert isinstance(definition, Conv | ConvBackpropFilter | ConvBackpropInput)
        is_plain = definition.type == "Conv2D"
        # TensorFlow's other kernels refuse a rate or, worse, take no notice of it.
        if not is_plain and max(definition.dilations) > 1:
            return lambda *inputs: _undilated(definition, *inputs)
    if type(definition) in (FusedBatchNormV3, FusedBatchNormGradV3):
        if op.inputs[0].shape.rank not in (4, None):
            return lambda *inputs: _on_images(op, *inputs)
    if isinstance(definition, Op) and type(definition).lowered is not Op.lowered:
        return definition.lowered
    return None


def _on_images(op: Operation, *inputs: Tensor) -> list[Tensor]:
    """TensorFlow's fused batch norm takes only four axes."""
    assert isinstance(op.definition, FusedBatchNormV3 | FusedBatchNormGradV3)
    sizes, count = sources.shape(inputs[0]), 1 + (type(op.definition) is FusedBatchNormGradV3)
    four = [sizes[0], sizes[1], -1, 1] if op.definition.channels_first else [-1, 1, 1, sizes[-1]]
    images = [reshaping.reshape(x, four) for x in inputs[:count]]
    y, *rest = op.definition.build(*images, *inputs[count:]).outputs
    return [reshaping.reshape(y, sizes), *rest]


def _undilated(op: Conv | ConvBackpropFilter | ConvBackpropInput, *inputs: Tensor) -> list[Tensor]:
    if isinstance(op, Conv):
        return [_by_blocks(op, *inputs)]
    first, second, dy = inputs
    if isinstance(op, ConvBackpropInput):
        first = wanted = filling.zeros(first, dy.dtype)
    else:
        second = wanted = filling.zeros(second, dy.dtype)
    return gradients.gradients(_by_blocks(op.sibling(Conv), first, second), wanted, dy)


def _by_blocks(op: Conv, x: Tensor, weights: Tensor) -> Tensor:
    """A dilated convolution, as a plain one on each of the input's interleaved parts."""
    kernel = defined(weights.sizes and weights.sizes[:-2])
    if kernel is None or max(op.strides) > 1:
        raise UnimplementedError(
            "TensorFlow cannot run this dilated convolution. It needs a stride of 1, and a kernel "
            "of known size."
        )
    window, first = op.window(kernel), 2 if op.channels_first else 1
    skipped = [[0, 0]] * (first - 1)
    amounts = skipped + [list(window.pad(axis, 1)) for axis in range(len(kernel))]
    rates = [1] * len(skipped) + list(window.rate)
    sizes = sources.shape(x)[1 : 1 + len(rates)]
    paddings, crops = blocks.required_space_to_batch_paddings(sizes, rates, amounts)
    plain = op.sibling(Conv)
    plain.dilations, plain.padding, plain.explicit_paddings = (1,) * len(op.strides), "VALID", ()
    y = plain(blocks.space_to_batch_nd(x, rates, paddings), weights)
    return blocks.batch_to_space_nd(y, rates, crops)
