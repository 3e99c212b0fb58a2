"""Reading the V1 format: one table (or one for each shard) that holds listings and values alike."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from slimlite import errors, protos
from slimlite.checkpoint import files, slices, table
from slimlite.checkpoint.encoding import read_exactly, read_varint
from slimlite.checkpoint.records import Layout, layout_of

__all__ = ["V1Checkpoint"]

# For each type, its field in a TensorProto and the type of that field's items.
_FIELDS = {
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "float16": ("half_val", "uint16"),
    "int64": ("int64_val", "int64"),
    "bool": ("bool_val", "bool"),
    "object": ("string_val", "object"),
}
_PIECE_FIELD, _VALUES_FIELD = 2, 3
_LENGTH_DELIMITED = 2


class _Shard:
    """One file. Each block is verified once, for the small tensors that share a huge one's."""

    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path = path
        self._spans = table.read_index(file)
        self._limits = list(self._spans)
        self._blocks: dict[bytes, table.Block] = {}

    def seek(self, file: BinaryIO, key: bytes, what: str) -> tuple[BinaryIO, int]:
        """Return a stream standing at a key's value, and the value's size."""
        position = bisect.bisect_left(self._limits, key)
        if position < len(self._limits):
            limit = self._limits[position]
            block = self._blocks.get(limit) or table.read_block(file, self._spans[limit])
            if block.expanded is None or len(block.expanded) < 1 << 20:
                self._blocks[limit] = block
            if key in block.values:
                return block.seek(file, key)
        raise ValueError(f"it lacks {what}")


class V1Checkpoint:
    """The parsed listings of a V1 checkpoint."""

    def __init__(self, prefix: str, paths: Sequence[str]) -> None:
        self._prefix = prefix
        self.identities = {path: files.identity(path) for path in paths}
        self.layouts: dict[str, Layout] = {}
        self._regions: dict[str, list[tuple[_Shard, slices.Region]]] = {}
        for path in paths:
            with files.reading(path) as file:
                shard = _Shard(path, file)
                first = _saved(*shard.seek(file, b"", "a listing"))
                if not first.HasField("meta"):
                    raise ValueError("it lists no tensors (a V2 index must be named PREFIX.index)")
                for listing in first.meta.tensor:
                    self._add(shard, listing)

    def _add(self, shard: _Shard, listing: Any) -> None:
        name = listing.name.decode(errors="surrogateescape")
        layout = layout_of(listing.type, listing.shape)
        if self.layouts.setdefault(name, layout) != layout:
            raise ValueError(f"{name!r} is listed with two shapes or types")
        self._regions.setdefault(name, []).extend(
            (shard, slices.region_of(listing.name, record, layout.shape))
            for record in listing.slice
        )

    def read(self, name: str) -> NDArray[Any]:
        """Return the values of an entry whose type NumPy can hold."""
        layout, places = self.layouts[name], self._regions[name]
        try:
            slices.check_tiling(name, [region for _, region in places], layout.shape)
        except ValueError as error:
            raise errors.DataLossError(f"{self._prefix} is damaged: {error}.") from None
        pieces = []
        for shard, region in places:
            with files.reading(shard.path) as file:
                if files.identity(shard.path) != self.identities[shard.path]:
                    raise ValueError("it has changed since its blocks were verified")
                stream, size = shard.seek(file, region.key, f"the values of {name!r}")
                values = _read_values(stream, size, layout.dtype)
                if values.size != math.prod(region.shape):
                    raise ValueError(
                        f"{name!r} has {values.size:,} values for shape {list(region.shape)}"
                    )
                pieces.append((region, values.reshape(region.shape)))
        return slices.assemble(pieces, layout.shape)


def _saved(stream: BinaryIO, size: int) -> protos.Message:
    return protos.parse(protos.SavedTensorSlices, read_exactly(stream, size))


def _read_values(stream: BinaryIO, size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return the flat values in the record at which `stream` stands."""
    field, item_type = _FIELDS.get(dtype.name, ("int_val", "int32"))
    start = stream.tell()
    if np.dtype(item_type).kind == "f":
        # Packed floats are the array's own bytes. protobuf would copy them several times over.
        number = protos.TensorProto.DESCRIPTOR.fields_by_name[field].number
        length = _descend(stream, size, [_PIECE_FIELD, _VALUES_FIELD, number])
        if length is not None and length % dtype.itemsize == 0:
            data = files.read_array(stream, length)
            return data.view(dtype.newbyteorder("<")).astype(dtype, copy=False)
        stream.seek(start)
    items = getattr(_saved(stream, size).data.data, field)
    if field == "half_val":
        return np.fromiter(items, np.int32, len(items)).astype(np.uint16).view(dtype)
    values = np.fromiter(items, item_type, len(items))
    return values.view(dtype) if dtype.kind == "c" else values.astype(dtype, copy=False)


def _descend(stream: BinaryIO, size: int, numbers: Sequence[int]) -> int | None:
    """Move to a nested field and return its size, or None unless each step is there just once."""
    for number in numbers:
        end = stream.tell() + size
        found = []
        while stream.tell() < end:
            field, wire_type = divmod(read_varint(stream), 8)
            if wire_type == 0:
                read_varint(stream)
                continue
            if wire_type != _LENGTH_DELIMITED:
                return None
            span = table.Span(size=read_varint(stream), offset=stream.tell())
            if span.offset + span.size > end:
                raise ValueError("a tensor's values do not fit in their record")
            if field == number:
                found.append(span)
            stream.seek(span.offset + span.size)
        if len(found) != 1:
            return None
        stream.seek(found[0].offset)
        size = found[0].size
    return size
