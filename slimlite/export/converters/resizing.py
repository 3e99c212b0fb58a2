"""Converters for resizing.

ONNX's Resize finds positions by dividing where TensorFlow multiplies, which picks other pixels in
nearest-neighbour mode, and it has neither TensorFlow's bicubic table nor its area method. So it is
used only where it agrees. Elsewhere the pixels are gathered, at places that are constants or are
computed by the same float32 steps as in `kernels.plain.resize`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from slimlite.export.builder import Builder, Value
from slimlite.export.converters.table import converts
from slimlite.export.converters.windows import as_image
from slimlite.kernels.plain.resize import Sampling, sources
from slimlite.ops.vision.boxes import CropAndResize
from slimlite.ops.vision.resize import InterpolationGrad, Resize, ResizeAreaGrad, ResizeGrad

__all__: list[str] = []

_CUBIC_STEPS = 1024


def _nearest(steps: Value, scale: Value, old: Value, how: Sampling) -> tuple[Value, Value]:
    at = (steps + 0.5 if how.half_pixel_centers else steps) * scale
    low = at.apply("Floor")
    index = low + (at - low >= 0.5).cast(np.float32) if how.align_corners else low
    return index, at * 0 + 1


def _position(steps: Value, scale: Value, how: Sampling) -> tuple[Value, Value]:
    at = (steps + 0.5) * scale - 0.5 if how.half_pixel_centers else steps * scale
    low = at.apply("Floor")
    return low, at - low


def _bilinear(steps: Value, scale: Value, old: Value, how: Sampling) -> tuple[Value, Value]:
    low, fraction = _position(steps, scale, how)
    return low + [0, 1], fraction * [-1, 1] + [1, 0]  # noqa: RUF005


def _bicubic(steps: Value, scale: Value, old: Value, how: Sampling) -> tuple[Value, Value]:
    (low, fraction), neighbours = _position(steps, scale, how), [-1, 0, 1, 2]
    t = ((fraction * _CUBIC_STEPS).apply("Round") / _CUBIC_STEPS - neighbours).apply("Abs")
    a, indices = -0.5 if how.half_pixel_centers else -0.75, low + neighbours
    near, far = (t * (a + 2) - (a + 3)) * t * t + 1, (t - 1) * (t - 2) * (t - 2) * a
    weights = t.builder.where(t <= 1, near, far)
    if how.half_pixel_centers:
        weights = t.builder.where((indices >= 0) & (indices < old), weights, 0)
        weights = weights / weights.apply("ReduceSum", [1])
    return indices, weights


def _area(steps: Value, scale: Value, old: Value, how: Sampling) -> tuple[Value, Value]:
    graph, start, stop = steps.builder, steps * scale, (steps + 1) * scale
    taps = graph.add("Range", np.float32(0), scale.apply("Floor") + 2, np.float32(1))
    first = start.apply("Floor")
    indices = first + taps
    covered = ((indices + 1).minimum(stop) - indices.maximum(start)).maximum(0)
    weights = graph.where(scale > 0, covered / scale, taps.equals(0).cast(np.float32))
    return graph.where(covered > 0, indices, first), weights


_TAPS = {"nearest": _nearest, "bilinear": _bilinear, "bicubic": _bicubic, "area": _area}


def _sources(graph: Builder, old: Any, new: Any, how: Sampling) -> tuple[Value, Value]:
    """The indices that each output reads and their weights, both `[new, taps]`."""
    if not isinstance(old, Value) and not isinstance(new, Value):
        places, shares = sources(old, new, how)
        return graph.constant(places), graph.constant(shares)
    steps = graph.add("Range", 0, new, 1).cast(np.float32).apply("Unsqueeze", [1])
    old, new = (graph.constant(each).cast(np.float32) for each in (old, new))
    shrink = (new > 1).cast(np.float32)
    scale = (old - shrink) / (new - shrink) if how.align_corners else old / new
    indices, weights = _TAPS[how.method](steps, scale, old, how)
    return indices.maximum(0).minimum(old - 1).cast(np.int64), weights


def _repeats(old: Any, new: Any, how: Sampling) -> bool:
    """Whether nearest-neighbour resizing repeats each pixel a whole number of times."""
    if isinstance(old, Value) or isinstance(new, Value) or new % old:
        return False
    return np.array_equal(sources(old, new, how)[0][:, 0], np.arange(new) // (new // old))


@converts(Resize)
def _resize(op: Any, x: Value, size: Value) -> Value:
    graph, how, wanted = x.builder, op.sampling, size.entries()
    lengths: list[Any] = [x.size(1), x.size(2)]
    if how.method != "nearest" and x.dtype != np.float64:
        x = x.cast(np.float32)
    if how.method == "bilinear" and x.dtype == np.float32:
        mode = "half_pixel" if how.half_pixel_centers else "asymmetric"
        attributes = {
            "coordinate_transformation_mode": "align_corners" if how.align_corners else mode
        }
        sizes = graph.vector([x.size(0), x.size(3), *wanted])
        return as_image(x).apply("Resize", None, None, sizes, mode="linear", **attributes)
    if how.method == "nearest" and x.dtype == np.float32:
        if all(_repeats(old, new, how) for old, new in zip(lengths, wanted)):
            scales = np.array([1, 1, *(new // old for old, new in zip(lengths, wanted))], "float32")
            attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return as_image(x).apply("Resize", None, scales, mode="nearest", **attributes)
    y = x
    for axis in (2, 1):
        indices, weights = _sources(graph, lengths[axis - 1], wanted[axis - 1], how)
        stored = x.stored(axis)
        if how.method == "nearest":
            y = y.apply("Gather", indices.apply("Reshape", [-1]), axis=stored)
        else:
            shares = weights.cast(x.dtype).apply("Reshape", [0, 0] + [1] * (3 - stored))
            taps = y.apply("Gather", indices, axis=stored).apply("Mul", shares)
            y = taps.apply("ReduceSum", [stored + 1], keepdims=0)
    return y


@converts(InterpolationGrad, ResizeAreaGrad, ResizeGrad)
def _resize_gradient(op: Any, dy: Value, size: Value) -> Value:
    graph, y = dy.builder, dy
    lengths = [size.size(1), size.size(2)] if type(op) is InterpolationGrad else size.entries()
    for axis, old, order in zip((1, 2), lengths, ((0, 3, 2, 1), (0, 3, 1, 2))):
        indices, weights = _sources(graph, old, dy.size(axis), op.sampling)
        hits = indices.apply("Unsqueeze", [2]).equals(graph.add("Range", 0, old, 1))
        shares = hits.cast(dy.dtype) * weights.cast(dy.dtype).apply("Unsqueeze", [2])
        y = y.arranged(order).apply("MatMul", shares.apply("ReduceSum", [1], keepdims=0))
    return y


@converts(CropAndResize)
def _crop_and_resize(op: Any, images: Value, boxes: Value, owners: Value, size: Value) -> Value:
    graph, boxes = images.builder, boxes.arranged()
    height, width, channels = (graph.constant(images.size(axis)) for axis in (1, 2, 3))
    places, inside = [], []
    for axis, (steps, length) in enumerate(zip(size.entries(), (height, width))):
        start, end = (boxes.apply("Gather", [axis + each], axis=1) for each in (0, 2))
        last, gaps = ((graph.constant(n) - 1).cast(boxes.dtype) for n in (length, steps))
        counts = graph.add("Range", 0, steps, 1).cast(boxes.dtype)
        spread = start * last + counts * ((end - start) * last / gaps.maximum(1))
        along = graph.where(gaps > 0, spread, (start + end) * 0.5 * last)
        along = along.apply("Unsqueeze", [2 - axis])
        inside.append((along >= 0) & (along <= last))
        places.append(graph.where(inside[-1], along, 0))
    pixels = images.arranged().apply("Reshape", graph.vector([-1, channels]))
    first_rows = owners.cast(np.int64).apply("Unsqueeze", [1, 2]) * height

    def pixel(y: Value, x: Value) -> Value:
        return pixels.apply("Gather", (first_rows + y.cast(np.int64)) * width + x.cast(np.int64))

    def between(place: Value, read: Callable[[Value], Value]) -> Value:
        if op.method == "nearest":
            return read((place + 0.5).apply("Floor"))
        before, after = (read(place.apply(each)) for each in ("Floor", "Ceil"))
        return before + (after - before) * (place - place.apply("Floor")).apply("Unsqueeze", [3])

    crops = between(places[0], lambda y: between(places[1], lambda x: pixel(y, x)))
    return graph.where(
        (inside[0] & inside[1]).apply("Unsqueeze", [3]), crops, op.extrapolation_value
    )
