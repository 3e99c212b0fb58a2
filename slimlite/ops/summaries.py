"""The ops that make summaries, and merge them."""

from __future__ import annotations

import functools
import re
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from slimlite import protos
from slimlite._types import Array
from slimlite.graph import (
    DType,
    GraphKeys,
    Spec,
    Tensor,
    TensorLike,
    dtypes,
    get_collection,
    name_scope,
)
from slimlite.graph.sizes import Sizes, count, show
from slimlite.ops.base import Op, declare

__all__ = ["NOT_FINITE_HISTOGRAM", "histogram", "image", "merge", "merge_all", "scalar", "text"]

NOT_FINITE_HISTOGRAM = "in summary histogram for"
_PNG_COLOR_TYPES = {1: 0, 3: 2, 4: 6}


class _Summary(Op):
    """Takes a tag and a value, and gives an encoded `Summary` message."""

    signature = "ATA*"
    accepts = "fiu"
    views = False

    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.string

    def shape(self, tag: Spec, x: Spec, *_: Spec) -> Sizes:
        return ()

    def values(self, tag: str, x: Array) -> Iterator[dict[str, Any]]:
        """The fields of each value in the message."""
        raise NotImplementedError

    def compute(self, tags: Array, x: Array, *metadata: Array) -> Array:
        tag = tags.item().decode()
        summary = protos.Summary(value=[{"tag": tag, **fields} for fields in self.values(tag, x)])
        for each in metadata:
            summary.value[0].metadata.MergeFromString(each.item())
        return np.array(summary.SerializeToString(), object)


@declare("ScalarSummary(tags: string, values: T) -> summary: string")
class ScalarSummary(_Summary):
    def shape(self, tag: Spec, x: Spec, *_: Spec) -> Sizes:
        if count(x.sizes) not in (None, 1):
            raise ValueError("a scalar summary takes one number. Use reduce_mean, or a histogram.")
        return ()

    def values(self, tag: str, x: Array) -> Iterator[dict[str, Any]]:
        yield {"simple_value": x.astype(np.float32).item()}


@functools.cache
def _bucket_limits() -> Array:
    """TensorFlow's buckets: each is 10% wider than the last, from 1e-12 to 1e20 and mirrored."""
    growing = np.cumprod([1e-12] + [1.1] * 800)
    positive = np.append(growing[growing < 1e20], sys.float_info.max)
    return np.concatenate([-positive[::-1], [0.0], positive])


@declare("HistogramSummary(tag: string, values: T; T=float32) -> summary: string")
class HistogramSummary(_Summary):
    def values(self, tag: str, x: Array) -> Iterator[dict[str, Any]]:
        x, limits = np.sort(x, axis=None).astype(np.float64), _bucket_limits()
        if not np.isfinite(x).all():
            kind = "Nan" if np.isnan(x).any() else "Infinity"
            raise ValueError(f"{kind} {NOT_FINITE_HISTOGRAM}: {tag}. Has training diverged?")
        counts = np.diff(np.searchsorted(x, limits), prepend=0)
        kept = (counts > 0) | np.append(counts[1:] > 0, True)  # Runs of empty buckets become one.
        yield {
            "histo": {
                "min": x.min(initial=limits[-1]),
                "max": x.max(initial=limits[0]),
                "num": x.size,
                "sum": x.sum(),
                "sum_squares": np.square(x).sum(),
                "bucket_limit": limits[kept].tolist(),
                "bucket": counts[kept].tolist(),
            }
        }


@declare(
    "ImageSummary(tag: string, tensor: T; max_images=3, T=float32, hint bad_color: tensor = None)"
    " -> summary: string"
)
class ImageSummary(_Summary):
    max_images: int
    bad_color = np.array([255, 0, 0, 255], np.uint8)

    def shape(self, tag: Spec, x: Spec, *_: Spec) -> Sizes:
        if x.sizes is not None and (len(x.sizes) != 4 or x.sizes[3] not in (None, 1, 3, 4)):
            raise ValueError(
                f"images must be [batch, height, width, 1, 3 or 4 channels], not {show(x.sizes)}."
            )
        return ()

    def values(self, tag: str, x: Array) -> Iterator[dict[str, Any]]:
        for index, pixels in enumerate(x[: self.max_images]):
            fields = dict(zip(("height", "width", "colorspace"), pixels.shape))
            yield {
                "tag": f"{tag}/image" + (f"/{index}" if self.max_images > 1 else ""),
                "image": {**fields, "encoded_image_string": _png(_as_bytes(pixels))},
            }


def _as_bytes(pixels: Array) -> Array:
    """Floats are stretched so that 0 is black, or grey if some are negative. NaN is red."""
    if pixels.dtype == np.uint8:
        return pixels
    pixels = pixels.astype(np.float32)
    finite = np.isfinite(pixels).all(-1, keepdims=True)
    pixels = np.where(finite, pixels, np.float32(0))
    peak, signed = np.abs(pixels).max(initial=0), (pixels < 0).any()
    scale = np.float32(127 if signed else 255) / peak if peak >= 1e-6 else 0
    red = ImageSummary.bad_color[: pixels.shape[-1]]
    return np.where(finite, pixels * scale + np.float32(128 * signed), red).astype(np.uint8)


def _png(pixels: Array) -> bytes:
    height, width, depth = pixels.shape
    rows = np.pad(pixels.reshape(height, width * depth), [(0, 0), (1, 0)])  # 0: no row filter.
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOR_TYPES[depth], 0, 0, 0),
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@declare(
    "TensorSummaryV2(tag: string, tensor: T, serialized_summary_metadata: string) -> summary: "
    "string"
)
class TextSummary(_Summary):
    accepts = "O"

    def values(self, tag: str, x: Array) -> Iterator[dict[str, Any]]:
        strings = [each.encode() if isinstance(each, str) else each for each in x.flat]
        shape = {"dim": [{"size": size} for size in x.shape]}
        yield {"tensor": {"dtype": "DT_STRING", "tensor_shape": shape, "string_val": strings}}


@declare("MergeSummary(inputs: N*string) -> summary: string")
class MergeSummary(Op):
    accepts = "O"

    def shape(self, *inputs: Spec) -> Sizes:
        return ()

    def compute(self, *inputs: Array) -> Array:
        # Encoded messages merge by being joined.
        return np.array(b"".join(each for part in inputs for each in part.flat), object)


def _add(
    op: _Summary,
    name: str,
    value: TensorLike,
    collections: Iterable[str] | None,
    family: str | None,
    *metadata: bytes,
) -> Tensor:
    if not isinstance(name, str):
        raise TypeError(f"A summary takes its name first, which must be a string, not {name!r}.")
    prefix = f"{family}/" if family else ""
    label = re.sub(r"[^-/\w.]", "_", prefix + name.lstrip("/"), flags=re.ASCII)
    with name_scope(label or None, op.type, [value]) as scope:
        tensor = op(prefix + scope[:-1], value, *metadata, name=scope)
    keys = [GraphKeys.SUMMARIES] if collections is None else collections
    tensor.graph.add_to_collections(keys, tensor)
    return tensor


def scalar(
    name: str,
    tensor: TensorLike,
    collections: Iterable[str] | None = None,
    family: str | None = None,
) -> Tensor:
    """A summary of one number, which TensorBoard plots against the step.

    Args:
        name: Its tag within the name scope. Characters that op names cannot hold become "_".
        tensor: The number.
        collections: Where to add it; by default `SUMMARIES`, which `merge_all` reads.
        family: A prefix for the tag, by which TensorBoard groups its charts.
    """
    return _add(ScalarSummary(), name, tensor, collections, family)


def histogram(
    name: str,
    values: TensorLike,
    collections: Iterable[str] | None = None,
    family: str | None = None,
) -> Tensor:
    """A summary of how values are spread. Running it fails if any is NaN or infinite."""
    return _add(HistogramSummary(), name, values, collections, family)


def image(
    name: str,
    tensor: TensorLike,
    max_outputs: int = 3,
    collections: Iterable[str] | None = None,
    family: str | None = None,
) -> Tensor:
    """A summary of the first images of a batch. Unless uint8, each is stretched over 0 to 255."""
    if max_outputs < 1:
        raise ValueError(f"max_outputs must be at least 1, not {max_outputs}.")
    return _add(ImageSummary(int(max_outputs)), name, tensor, collections, family)


def text(name: str, tensor: TensorLike, collections: Iterable[str] | None = None) -> Tensor:
    """A summary of a string, or a table of them."""
    metadata = protos.SummaryMetadata(plugin_data={"plugin_name": "text"}).SerializeToString()
    return _add(TextSummary(), name, tensor, collections, None, metadata)


def merge(
    inputs: Iterable[TensorLike], collections: Iterable[str] | None = None, name: str | None = None
) -> Tensor:
    """One summary that holds all of these."""
    inputs = list(inputs)
    if not inputs:
        raise ValueError("merge needs at least one summary.")
    with name_scope(name, "Merge", inputs):
        merged = MergeSummary()(*inputs)
    merged.graph.add_to_collections(collections or (), merged)
    return merged


def merge_all(
    key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """One summary that holds all those in a collection, or None if there are none."""
    found = get_collection(key, scope)
    return merge(found, name=name) if found else None
