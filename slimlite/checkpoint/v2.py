"""Reading the V2 format: a table of entries in `.index`, and raw values in `.data-*` shards."""

from __future__ import annotations

import io
import itertools
import math
import os
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slimlite import errors, protos
from slimlite.checkpoint import crc, files, slices, table
from slimlite.checkpoint.encoding import read_exactly, read_varint
from slimlite.checkpoint.records import BFLOAT16, STRING, Layout, layout_of

__all__ = ["V2Checkpoint", "data_path", "lengths_crc", "shard_count"]


def data_path(prefix: str, shard: int, count: int) -> str:
    """Return the name of one of `count` data files."""
    return f"{prefix}.data-{shard:05d}-of-{count:05d}"


def lengths_crc(lengths: Sequence[int]) -> int:
    """Return the plain checksum of strings' lengths, which is not taken over their stored form."""
    return crc.extend(0, b"".join(n.to_bytes(4 if n < 2**32 else 8, "little") for n in lengths))


def shard_count(prefix: str) -> int:
    """Return the number of data files that the index at `prefix` speaks of."""
    with files.reading(prefix + ".index") as file:
        key, value = next(table.items(file), (None, b""))
        return int(_parse_header(value if key == b"" else b"").num_shards)


def _parse_header(value: bytes) -> Any:
    header = protos.parse(protos.BundleHeaderProto, value)
    if header.num_shards < 1:
        raise ValueError("it has no V2 header")
    return header


class V2Checkpoint:
    """The parsed index of a V2 checkpoint."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._index = prefix + ".index"
        self.identities = {self._index: files.identity(self._index)}
        with files.reading(self._index) as file:
            values = dict(table.items(file))
            self._header = _parse_header(values.pop(b"", b""))
            self._entries = {
                key: protos.parse(protos.BundleEntryProto, value) for key, value in values.items()
            }
            self.layouts = {
                key.decode(errors="surrogateescape"): layout_of(entry.dtype, entry.shape)
                for key, entry in self._entries.items()
                if not key.startswith(b"\0")  # Those are slices.
            }

    def read(self, name: str) -> NDArray[Any]:
        """Return the values of an entry whose type NumPy can hold."""
        if self._header.endianness:
            raise errors.UnimplementedError(
                f"{self._index} was written on a big-endian machine, which is not supported."
            )
        key = name.encode(errors="surrogateescape")
        entry, layout = self._entries[key], self.layouts[name]
        try:
            if not entry.slices:
                return self._read_entry(name, entry, layout)
            regions = [slices.region_of(key, record, layout.shape) for record in entry.slices]
            slices.check_tiling(name, regions, layout.shape)
            pieces = []
            for region, part in zip(regions, self._parts(name, regions)):
                pieces.append(
                    (region, self._read_entry(name, part, layout_of(part.dtype, part.shape)))
                )
            return slices.assemble(pieces, layout.shape)
        except ValueError as error:
            raise errors.DataLossError(f"{self._index} is damaged: {error}.") from None

    def _parts(self, name: str, regions: Sequence[slices.Region]) -> list[Any]:
        """Return the entries of a tensor's slices."""
        parts = []
        for region in regions:
            part = self._entries.get(region.key)
            if part is None or layout_of(part.dtype, part.shape) != (
                self.layouts[name].code,
                region.shape,
            ):
                raise ValueError(f"a slice of {name!r} is missing")
            parts.append(part)
        # Slices that shared their bytes could add up to far more than the files hold.
        places = sorted((part.shard_id, part.offset, part.offset + part.size) for part in parts)
        for (shard, _, end), (next_shard, next_start, _) in itertools.pairwise(places):
            if shard == next_shard and next_start < end:
                raise ValueError(f"the slices of {name!r} overlap")
        return parts

    def _read_entry(self, name: str, entry: Any, layout: Layout) -> NDArray[Any]:
        count = math.prod(layout.shape)
        if layout.code == STRING:
            fits = entry.size >= count
        else:
            fits = entry.size == count * (2 if layout.code == BFLOAT16 else layout.dtype.itemsize)
        if not fits:
            raise ValueError(f"{name!r} has {entry.size:,} bytes for shape {list(layout.shape)}")
        if entry.offset < 0 or not 0 <= entry.shard_id < self._header.num_shards:
            raise ValueError(f"{name!r} lies outside the data files")

        with files.reading(
            data_path(self._prefix, entry.shard_id, self._header.num_shards)
        ) as file:
            end, available = entry.offset + entry.size, file.seek(0, os.SEEK_END)
            if end > available:
                raise ValueError(
                    f"it is truncated to {available:,} bytes, and {name!r} ends at byte {end:,}"
                )
            file.seek(entry.offset)
            if layout.code == STRING:
                values, checksum = _decode_strings(read_exactly(file, entry.size), count)
            else:
                data = files.read_array(file, entry.size)
                values, checksum = _decode_numbers(data, layout), crc.masked_crc(data)
            if checksum != entry.crc32c:
                raise ValueError(
                    f"{name!r} does not match its checksum, so the file was altered or does not "
                    f"belong with {os.path.basename(self._index)}"
                )
        return values.reshape(layout.shape)


def _decode_numbers(data: NDArray[np.uint8], layout: Layout) -> NDArray[Any]:
    if layout.code == BFLOAT16:
        return (data.view("<u2").astype(np.uint32) << 16).view(np.float32)
    return data.view(layout.dtype.newbyteorder("<")).astype(layout.dtype, copy=False)


def _decode_strings(data: bytes, count: int) -> tuple[NDArray[Any], int]:
    """Return strings, stored as their lengths, a checksum and their bytes, and their checksum."""
    stream = io.BytesIO(data)
    lengths = [read_varint(stream) for _ in range(count)]
    rest = memoryview(data)[stream.tell() :]
    if sum(lengths) + 4 != len(rest):
        raise ValueError("the lengths of some strings do not add up to their size")
    checksum = lengths_crc(lengths)
    if stream.read(4) != struct.pack("<I", crc.mask(checksum)):
        raise ValueError("the lengths of some strings do not match their checksum")
    strings = np.array([stream.read(length) for length in lengths], object)
    return strings, crc.mask(crc.extend(checksum, rest))
