"""Converters for convolution and pooling, with TensorFlow's padding at any input size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from slimlite.export.builder import Unsupported, Value, channels_first
from slimlite.export.converters.table import NO_FLOAT64, converts
from slimlite.graph.sizes import defined
from slimlite.kernels.window import Window
from slimlite.ops.neural.convolution import Conv, ConvBackpropInput
from slimlite.ops.neural.pooling import AvgPool, MaxPool

__all__ = ["as_image"]


def as_image(x: Value, data_format: str = "NHWC") -> Value:
    """A tensor of this layout, stored channels first."""
    return x.arranged(None if data_format[1] == "C" else channels_first(len(data_format)))


def _input(op: Any, x: Value) -> Value:
    if x.dtype == np.float64:
        raise Unsupported(NO_FLOAT64)
    return as_image(x, op.data_format)


def _lengths(op: Any, x: Value) -> list[int | Value]:
    return [x.size(axis) for axis in op.spatial(range(len(op.data_format)))]


def _pad(window: Window, axis: int, length: int | Value) -> tuple[Any, Any]:
    """The padding before and after an axis: numbers, unless it depends on an open size."""
    if not isinstance(length, Value):
        return window.pad(axis, length)
    stride = window.stride[axis]
    possible = {window.pad(axis, each) for each in range(1, stride + 1)}
    if len(possible) == 1:
        return possible.pop()
    total = (window.span(axis) - 1 - (length - 1) % stride).maximum(0)
    before = total / 2
    return before, total - before


def _pads(window: Window, lengths: Sequence[int | Value]) -> list[Any]:
    pairs = [_pad(window, axis, length) for axis, length in enumerate(lengths)]
    return [before for before, _ in pairs] + [after for _, after in pairs]


def _padding_attribute(window: Window, pads: list[Any]) -> dict[str, Any] | None:
    """The attribute that gives this padding, or None if the input has to be padded first."""
    if not any(isinstance(each, Value) for each in pads):
        return {"pads": pads}
    # Runtimes refuse auto_pad with dilation, and disagree where the stride exceeds the window.
    if max(window.rate) == 1 and all(k >= s for k, s in zip(window.size, window.stride)):
        return {"auto_pad": "SAME_UPPER"}
    return None


def _padded(x: Value, pads: list[Any], value: float = 0) -> Value:
    half = len(pads) // 2
    amounts = x.builder.vector([0, 0, *pads[:half], 0, 0, *pads[half:]])
    return x.apply("Pad", amounts, x.dtype.type(value))


def _kernel(op: Any, weights: Value, channels: int | Value) -> tuple[Value, Window, dict[str, Any]]:
    """The weights as `[out, in / groups, ...]`, their window, and the attributes but padding."""
    sizes = defined(weights.sizes)
    if sizes is None:
        raise Unsupported("the shape of its kernel is not known")
    *size, inputs, _ = sizes
    rank, window = len(sizes), op.window(size)
    groups = 1 if isinstance(channels, Value) else channels // inputs
    if op.depthwise:
        weights, groups, shape = weights.arranged(), inputs, [*size, 1, -1]
        if weights.array is None:
            weights = weights.apply("Reshape", shape)
        else:
            weights = weights.builder.constant(weights.array.reshape(shape))
    attributes = {"kernel_shape": size, "strides": window.stride, "dilations": window.rate}
    weights = weights.arranged((rank - 1, rank - 2, *range(rank - 2)))
    if isinstance(channels, Value) and not op.depthwise and sizes[-1] > 1:
        weights = _ungrouped(weights, sizes, channels)
    return weights, window, {**attributes, "group": groups}


def _ungrouped(weights: Value, sizes: Sequence[int], channels: Value) -> Value:
    """Weights for all the channels, with zeros between groups. ONNX must know their number."""
    graph, (*window, inputs, filters) = weights.builder, sizes
    places = graph.add("Range", 0, channels, 1)
    of_filter = graph.constant(np.arange(filters)[:, None]) * (channels / inputs) / filters
    same = of_filter.equals(places / inputs).apply("Unsqueeze", list(range(2, 2 + len(window))))
    return graph.where(same, weights.apply("Gather", places % inputs, axis=1), 0)


@converts(Conv)
def _convolution(op: Any, x: Value, weights: Value) -> Value:
    x = _input(op, x)
    weights, window, attributes = _kernel(op, weights, x.size(op.data_format.index("C")))
    pads = _pads(window, _lengths(op, x))
    padding = _padding_attribute(window, pads)
    return (x if padding else _padded(x, pads)).apply(
        "Conv", weights, **attributes, **padding or {}
    )


@converts(ConvBackpropInput)
def _transposed_convolution(op: Any, sizes: Value, weights: Value, x: Value) -> Value:
    x, graph, shape = _input(op, x), x.builder, sizes.entries()
    weights, window, attributes = _kernel(op, weights, shape[op.data_format.index("C")])
    lengths = list(op.spatial(shape))
    before = _pads(window, lengths)[: len(lengths)]
    stops = [start + length for start, length in zip(before, lengths)]
    if any(isinstance(each, Value) for each in lengths):
        # The longest input that could have given `x`, cut down to the one that is asked for.
        spare = [stride - 1 for stride in window.stride]
        full = x.apply("ConvTranspose", weights, output_padding=spare, **attributes)
        axes = list(range(2, len(shape)))
        return full.apply("Slice", graph.vector(before), graph.vector(stops), axes)
    excess = [
        (window.length(axis, length) - 1) * window.stride[axis] + window.span(axis) - stops[axis]
        for axis, length in enumerate(lengths)
    ]
    pads, spare = before + [max(n, 0) for n in excess], [max(-n, 0) for n in excess]
    return x.apply("ConvTranspose", weights, pads=pads, output_padding=spare, **attributes)


@converts(MaxPool)
def _max_pool(op: Any, x: Value) -> Value:
    x, window = _input(op, x), op.pool_window
    if x.dtype.kind != "f" and x.dtype.itemsize > 2:
        raise Unsupported(f"ONNX cannot pool {x.dtype}; cast it to float32")
    x = x if x.dtype.kind == "f" else x.cast(np.float32)
    pads = _pads(window, _lengths(op, x))
    padding = _padding_attribute(window, pads) if max(window.rate) == 1 else None
    attributes = {"kernel_shape": window.size, "strides": window.stride, "dilations": window.rate}
    return (x if padding else _padded(x, pads, -np.inf)).apply(
        "MaxPool", **attributes, **padding or {}
    )


@converts(AvgPool)
def _avg_pool(op: Any, x: Value) -> Value:
    x, window, graph = _input(op, x), op.pool_window, x.builder
    lengths = _lengths(op, x)
    pads = _pads(window, lengths)
    padding = _padding_attribute(window, pads)
    attributes = {"kernel_shape": window.size, "strides": window.stride}
    if padding and max(window.rate) == 1:
        return x.apply("AveragePool", count_include_pad=0, **attributes, **padding)

    def summed(images: Value) -> Value:
        ones = np.ones((1, 1, *window.size), x.dtype)
        return _padded(images, pads).apply("Conv", ones, dilations=window.rate, **attributes)

    planes = graph.add("Reshape", x, graph.vector([-1, 1, *lengths]))
    inside = graph.add("Expand", x.dtype.type(1), graph.vector([1, 1, *lengths]))
    means = summed(planes) / summed(inside)
    shape = graph.add("Concat", x.apply("Shape", end=2), means.apply("Shape", start=2), axis=0)
    return means.apply("Reshape", shape).ordered(x.order)
