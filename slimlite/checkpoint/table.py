"""The sorted key-value table (LevelDB's) that a V1 checkpoint and a V2 index are stored in.

A table is its data blocks, an unused block, an index block with one entry for each data block, and
a footer that points to the last two. Every block is followed by a compression flag and a checksum.
Malformed input raises ValueError.
"""

from __future__ import annotations

import io
import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from slimlite.checkpoint import crc
from slimlite.checkpoint.encoding import decompress, read_exactly, read_varint, varint

__all__ = ["Block", "Span", "build", "is_table", "items", "read_block", "read_index"]

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_TRAILER_SIZE = 5
_BLOCK_SIZE = 1 << 18
_RESTART_INTERVAL = 16
_CHUNK_SIZE = 1 << 18
_LONGEST_KEY = 1 << 16


class Span(NamedTuple):
    """A run of bytes."""

    offset: int
    size: int


class Block(NamedTuple):
    """Where a verified block's values are: in `expanded` if it was compressed, else in the file."""

    values: dict[bytes, Span]
    expanded: bytes | None

    def seek(self, file: BinaryIO, key: bytes) -> tuple[BinaryIO, int]:
        """Return a stream standing at a key's value, and the value's size."""
        stream = file if self.expanded is None else io.BytesIO(self.expanded)
        offset, size = self.values[key]
        stream.seek(offset)
        return stream, size

    def read(self, file: BinaryIO, key: bytes) -> bytes:
        """Return a key's value."""
        return read_exactly(*self.seek(file, key))


def is_table(path: str) -> bool:
    """Tell whether `path` is a file that ends as a table does."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            file.seek(-len(_MAGIC), os.SEEK_END)
            return file.read() == _MAGIC
    except OSError:
        return False


def read_index(file: BinaryIO) -> dict[bytes, Span]:
    """Return the data blocks in order, each under a key that none of its own keys exceeds."""
    file.seek(max(file.seek(0, os.SEEK_END) - _FOOTER_SIZE, 0))
    footer = file.read()
    if len(footer) != _FOOTER_SIZE or not footer.endswith(_MAGIC):
        raise ValueError("it does not end as a checkpoint does, so it is truncated or is not one")
    pointers = io.BytesIO(footer)
    read_block(file, _read_span(pointers))
    index = read_block(file, _read_span(pointers))
    spans = {key: _read_span(io.BytesIO(index.read(file, key))) for key in index.values}
    end = 0
    for span in spans.values():
        if span.offset < end:
            raise ValueError("its blocks overlap")
        end = span.offset + span.size
    return spans


def read_block(file: BinaryIO, span: Span) -> Block:
    """Verify a block and list its entries. A V1 block can be huge, so it is never held whole."""
    if span.offset + span.size + _TRAILER_SIZE > file.seek(0, os.SEEK_END):
        raise ValueError(f"a block of {span.size:,} bytes at {span.offset:,} lies beyond its end")
    file.seek(span.offset)
    checksum = 0
    for start in range(0, span.size, _CHUNK_SIZE):
        checksum = crc.extend(checksum, file.read(min(_CHUNK_SIZE, span.size - start)))
    compression, stored = struct.unpack("<cI", read_exactly(file, _TRAILER_SIZE))
    if crc.mask(crc.extend(checksum, compression)) != stored:
        raise ValueError(f"the block at byte {span.offset:,} does not match its checksum")
    if compression == b"\0":
        return Block(_list_entries(file, span), None)
    if compression != b"\1":
        raise ValueError(f"the block at byte {span.offset:,} has an unknown compression")
    file.seek(span.offset)
    expanded = decompress(file.read(span.size))
    return Block(_list_entries(io.BytesIO(expanded), Span(0, len(expanded))), expanded)


def items(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Yield every key and value."""
    for span in read_index(file).values():
        block = read_block(file, span)
        for key in block.values:
            yield key, block.read(file, key)


def _read_span(stream: BinaryIO) -> Span:
    return Span(read_varint(stream), read_varint(stream))


def _list_entries(stream: BinaryIO, span: Span) -> dict[bytes, Span]:
    if span.size < 4:
        raise ValueError("a block is too short")
    end = stream.seek(span.offset + span.size - 4)
    end -= 4 * int.from_bytes(stream.read(4), "little")  # The restart points, which we do not need.
    if end < span.offset:
        raise ValueError("a block is too short")
    values: dict[bytes, Span] = {}
    key = b""
    position = stream.seek(span.offset)
    while position < end:
        shared, fresh, size = read_varint(stream), read_varint(stream), read_varint(stream)
        start = stream.tell() + fresh
        if shared > len(key) or shared + fresh > _LONGEST_KEY or start + size > end:
            raise ValueError("an entry does not fit in its block")
        previous, key = key, key[:shared] + stream.read(fresh)
        if values and key <= previous:
            raise ValueError("its entries are out of order")
        values[key] = Span(start, size)
        position = stream.seek(start + size)
    return values


def build(entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Return the uncompressed table of some keys and values."""
    table = bytearray()

    def append_block(members: Sequence[tuple[bytes, bytes]]) -> bytes:
        block = _encode_block(members)
        pointer = varint(len(table)) + varint(len(block))
        block += b"\0"
        table.extend(block + struct.pack("<I", crc.masked_crc(block)))
        return pointer

    groups: list[list[tuple[bytes, bytes]]] = []
    room = 0
    for key, value in sorted(entries):
        if len(key) > _LONGEST_KEY:
            raise ValueError(f"The name {key[:40]!r}... is longer than {_LONGEST_KEY:,} bytes.")
        if room <= 0:
            groups.append([])
            room = _BLOCK_SIZE
        groups[-1].append((key, value))
        room -= len(key) + len(value)
    index = [(group[-1][0], append_block(group)) for group in groups]
    pointers = append_block([]) + append_block(index)
    return bytes(table) + pointers.ljust(_FOOTER_SIZE - len(_MAGIC), b"\0") + _MAGIC


def _encode_block(members: Sequence[tuple[bytes, bytes]]) -> bytes:
    block = bytearray()
    restarts = [0]
    previous = b""
    for number, (key, value) in enumerate(members):
        if number and number % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = next((i for i, (a, b) in enumerate(zip(previous, key)) if a != b), len(previous))
        block += varint(shared) + varint(len(key) - shared) + varint(len(value))
        block += key[shared:] + value
        previous = key
    return bytes(block) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
