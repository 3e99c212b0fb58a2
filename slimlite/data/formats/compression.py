"""Reading files that may be GZIP or ZLIB streams, in bounded pieces."""

from __future__ import annotations

import contextlib
import io
import math
import os
import stat
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from typing_extensions import Buffer

from slimlite._paths import PathLike, local_path
from slimlite.checkpoint.files import explained
from slimlite.errors import DataLossError

__all__ = ["WINDOW_BITS", "Source", "compression_name", "open_source"]

WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}

_PIECE = 2**18
_BEST_RATIO = 1032  # Deflate cannot shrink anything by more.


def compression_name(compression: str | bytes | None) -> str:
    """The compression as "", "GZIP" or "ZLIB"."""
    name = compression.decode() if isinstance(compression, bytes) else compression or ""
    if name and name not in WINDOW_BITS:
        raise ValueError(f'The compression type must be "GZIP", "ZLIB" or "", not {name!r}.')
    return name


class _Inflating(io.RawIOBase):
    """The contents of one compressed stream, or of several that were joined with `cat`."""

    def __init__(self, file: BinaryIO, compression: str, name: str) -> None:
        self._file, self._compression, self._name = file, compression, name
        self._stream = zlib.decompressobj(WINDOW_BITS[compression])
        self._begun = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        target = memoryview(buffer)
        while True:
            stream = self._stream
            waiting = stream.unused_data if stream.eof else stream.unconsumed_tail
            packed = waiting or self._file.read(_PIECE)
            if stream.eof or not self._begun:
                if not packed:
                    return 0
                stream = self._stream = zlib.decompressobj(WINDOW_BITS[self._compression])
                self._begun = True
            try:
                data = stream.decompress(packed, len(target))
            except zlib.error as error:
                raise DataLossError(
                    f"{self._name} is damaged, or is not compressed with {self._compression}: "
                    f"{error}."
                ) from None
            if data:
                target[: len(data)] = data
                return len(data)
            if not packed and not stream.eof:
                raise DataLossError(
                    f"{self._name} is truncated: its {self._compression} stream does not end."
                )


class Source(NamedTuple):
    """An open file's contents, after any decompression."""

    name: str
    compression: str
    stream: BinaryIO
    descriptor: int

    def most_bytes(self) -> float:
        """The most that the contents can come to. A file may grow while it is read."""
        status = os.fstat(self.descriptor)
        if not stat.S_ISREG(status.st_mode):
            return math.inf
        return status.st_size * (_BEST_RATIO if self.compression else 1)

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, with memory taken only for those that are really there."""
        most = 64 * _PIECE
        if size <= most:
            return self.stream.read(size)
        pieces = []
        while size and (piece := self.stream.read(min(size, most))):
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)


@contextlib.contextmanager
def open_source(path: PathLike, compression: str = "") -> Iterator[Source]:
    """Open a file for reading. The system's errors in the block become ones that name it."""
    name = local_path(path)
    with explained("read", name), open(name, "rb", buffering=_PIECE) as file:
        stream = io.BufferedReader(_Inflating(file, compression, name)) if compression else file
        yield Source(name, compression, stream, file.fileno())
