"""Variable-length integers and Snappy decompression. Malformed input raises ValueError."""

from __future__ import annotations

import io
from typing import BinaryIO

__all__ = ["decompress", "read_exactly", "read_varint", "varint"]


def varint(number: int) -> bytes:
    """Encode a non-negative integer, seven bits to a byte."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def read_varint(file: BinaryIO) -> int:
    """Read what `varint` wrote."""
    number = shift = 0
    while shift < 70 and (byte := file.read(1)):
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
        shift += 7
    raise ValueError("a length cannot be decoded")


def read_exactly(file: BinaryIO, size: int) -> bytes:
    """Read `size` bytes, no fewer."""
    data = file.read(size)
    if len(data) != size:
        raise ValueError("it ends too soon")
    return data


def decompress(data: bytes) -> bytes:
    r"""Expand a raw Snappy block. Memory grows with the output, whatever size the block claims.

    >>> decompress(b"\x08\x04ab\x09\x02")
    b'abababab'
    """
    source = io.BytesIO(data)
    expected = read_varint(source)
    output = bytearray()

    def number(width: int) -> int:
        return int.from_bytes(read_exactly(source, width), "little")

    while len(output) <= expected and (tag := source.read(1)):
        upper, kind = divmod(tag[0], 4)
        if kind == 0:
            output += read_exactly(source, 1 + (upper if upper < 60 else number(upper - 59)))
            continue
        if kind == 1:
            length, distance = 4 + upper % 8, upper // 8 * 256 + number(1)
        else:
            length, distance = 1 + upper, number(2 if kind == 2 else 4)
        if not 0 < distance <= len(output):
            raise ValueError("a compressed block refers to bytes before its start")
        start = len(output) - distance
        pattern = output[start : start + length]
        output += (pattern * (length // len(pattern) + 1))[:length]
    if len(output) != expected:
        raise ValueError("a compressed block has the wrong length")
    return bytes(output)
