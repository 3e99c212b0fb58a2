"""Counting the multiply-adds of convolutions and matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite.graph import Definition, Operation, Tensor
from slimlite.graph.sizes import Sizes, count
from slimlite.ops.arrays.blocks import BatchToSpaceND, SpaceToBatchND
from slimlite.ops.arrays.reshaping import Reshape
from slimlite.ops.matrices.products import MatMul
from slimlite.ops.neural.convolution import Conv, ConvBackpropFilter, ConvBackpropInput

__all__ = ["COUNTED", "multiply_adds", "multiply_adds_per_example"]

COUNTED = (Conv, ConvBackpropFilter, ConvBackpropInput, MatMul)


def _factors(definition: Definition, inputs: Sequence[Sizes], output: Sizes) -> list[Sizes]:
    """The shape of an array of sums, and the sizes that each sum runs over; or [] for neither."""
    if isinstance(definition, MatMul):
        a, b = (sizes or (None, None) for sizes in inputs)
        inner = a[-2 if definition.transpose_a else -1] or b[-1 if definition.transpose_b else -2]
        return [output, (inner,)]
    if isinstance(definition, Conv):
        sums, kernel = output, inputs[1]
    elif isinstance(definition, ConvBackpropInput):
        sums, kernel = inputs[2], inputs[1]
    elif isinstance(definition, ConvBackpropFilter):
        sums, kernel = inputs[2], output
    else:
        return []
    return [sums, kernel and kernel[: -2 if definition.depthwise else -1]]


def _product(factors: Sequence[Sizes]) -> int | None:
    if not factors:
        return 0
    sums, terms = map(count, factors)
    return None if sums is None or terms is None else sums * terms


def multiply_adds(definition: Definition, inputs: Sequence[Sizes], output: Sizes) -> int:
    """The multiply-adds of an op on arrays of these shapes, done the direct way."""
    return _product(_factors(definition, inputs, output)) or 0


def _whole(op: Operation) -> Tensor:
    """An op's output; or for a convolution on the parts of `SpaceToBatchND`, those put together."""
    y = source = op.outputs[0]
    while type(source.op.definition) is Conv:
        source = source.op.inputs[0]
    if source is y or type(source.op.definition) is not SpaceToBatchND:
        return y
    joined = y
    while type(joined.op.definition) is not BatchToSpaceND:
        later = (x for x in joined.consumers() if type(x.definition) in (BatchToSpaceND, Conv))
        if (reader := next(later, None)) is None:
            return y
        joined = reader.outputs[0]
    return joined


def multiply_adds_per_example(op: Operation) -> int | None:
    """An op's multiply-adds for one example of the batch, or None if a size is not known."""
    output = op.outputs[0].sizes if op.outputs else None
    if output and type(op.definition) is Conv and (whole := _whole(op).sizes):
        output = (*whole[:-1], output[-1])
    factors = _factors(op.definition, [x.sizes for x in op.inputs], output)
    if not factors or factors[0] is None:
        return None if factors else 0
    sums = factors[0][1:]
    source = op.inputs[0].op
    if isinstance(op.definition, MatMul) and len(sums) == 1 and type(source.definition) is Reshape:
        # A dense layer on a sequence or an image folds the positions into the rows.
        folded, rows = source.inputs[0].sizes, op.inputs[0].sizes
        if folded and rows and folded[-1] == rows[-1]:
            sums = (*folded[1:-1], *sums)
    return _product([sums, factors[1]])
