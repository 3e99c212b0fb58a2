"""The pass that decodes a JPEG file only down to the last row of its crop.

Where the crop is depends on the picture's shape. So the decoding node gives a stand-in that has the
shape and holds the file, and the slicing node does the work.
"""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from slimlite._types import Array
from slimlite.graph import dtypes
from slimlite.ops.arrays.indexing import Slice
from slimlite.ops.core.sources import Shape
from slimlite.ops.vision import jpeg
from slimlite.runtime.nodes import Node
from slimlite.runtime.passes.matching import Matcher
from slimlite.runtime.program import Program

__all__ = ["defer_decoding"]


def defer_decoding(program: Program) -> Program:
    """Rewrite each `DecodeJpeg` of whose result only the shape and one slice are read."""
    crops = [
        x for x in program.nodes if x.kind is Slice and program.dtypes[x.inputs[0]] is dtypes.uint8
    ]
    if not crops:
        return program
    from slimlite.ops.vision.codecs import DecodeJpeg  # Only programs with pictures load it.

    matcher, changed = Matcher(program), {}
    for crop in crops:
        slot = crop.inputs[0]
        source = matcher.producer.get(slot)
        if source is None or not isinstance(op := source.definition, DecodeJpeg):
            continue
        others = [x for x in matcher.readers[slot] if x is not crop and x.kind is not Shape]
        if (
            source.kind is DecodeJpeg
            and op.ratio == 1
            and not others
            and slot not in matcher.fetched
        ):
            changed[source] = replace(
                source, kernel=functools.partial(_stand_in, source, op.channels)
            )
            changed[crop] = replace(crop, kernel=functools.partial(_cropped, source, crop))
    return replace(program, nodes=[changed.get(node, node) for node in program.nodes])


def _stand_in(source: Node, channels: int, contents: Array) -> object:
    data = contents.item()
    sizes = jpeg.sizes_if_partial(data, channels)
    if sizes is None:
        return source.kernel(contents)
    return np.ndarray(sizes, np.uint8, data, strides=(0, 0, 0))


def _cropped(source: Node, crop: Node, picture: Array, begin: Array, size: Array) -> object:
    if isinstance(data := picture.base, bytes) and not any(picture.strides):
        rows = len(picture) if size[0] < 0 else int(begin[0] + size[0])
        top = jpeg.decode_top(data, picture.shape, rows)
        picture = source.kernel(np.array(data, object)) if top is None else top
    return crop.kernel(picture, begin, size)
