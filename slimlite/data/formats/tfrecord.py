"""TFRecord files. A record is its length, that length's checksum, its bytes and their checksum."""

from __future__ import annotations

import contextlib
import dataclasses
import struct
import zlib
from collections.abc import Generator, Iterator
from typing import ClassVar, TypeAlias

from typing_extensions import Self

from slimlite._paths import PathLike, local_path
from slimlite.checkpoint.crc import masked_crc
from slimlite.checkpoint.files import explained
from slimlite.data.formats.compression import WINDOW_BITS, Source, compression_name, open_source
from slimlite.errors import DataLossError, FailedPreconditionError

__all__ = [
    "TFRecordCompressionType",
    "TFRecordOptions",
    "TFRecordWriter",
    "read_records",
    "tf_record_iterator",
]

Options: TypeAlias = "TFRecordOptions | str | int | None"

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")


class TFRecordCompressionType:
    """The ways in which a record file may be compressed."""

    NONE, ZLIB, GZIP = range(3)


@dataclasses.dataclass
class TFRecordOptions:
    """How a record file is compressed.

    `compression_type` is "GZIP", "ZLIB", "" or a `TFRecordCompressionType`. The buffer sizes are
    hints with no effect, and the rest are zlib's settings for writing.
    """

    compression_type_map: ClassVar[dict[int, str]] = {0: "", 1: "ZLIB", 2: "GZIP"}

    compression_type: str | int | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Options) -> str:
        """The compression that any form of options asks for: "", "GZIP" or "ZLIB"."""
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        if isinstance(kind, int):
            return compression_name(cls.compression_type_map.get(kind, str(kind)))
        return compression_name(kind)


class TFRecordWriter:
    """Writes a record file. Close it, or use it in a `with` block."""

    def __init__(self, path: PathLike, options: Options = None) -> None:
        given = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        compression = given.get_compression_type_string(given)
        self._packer, self._flush_mode = None, given.flush_mode
        if compression:
            settings = {
                "level": given.compression_level,
                "method": given.compression_method,
                "wbits": given.window_bits or WINDOW_BITS[compression],
                "memLevel": given.mem_level,
                "strategy": given.compression_strategy,
            }
            chosen = {key: value for key, value in settings.items() if value is not None}
            self._packer = zlib.compressobj(**chosen)  # type: ignore[arg-type]
        self._path = local_path(path)
        with explained("write", self._path):
            self._file = open(self._path, "wb")  # noqa: SIM115

    def write(self, record: bytes | str) -> None:
        """Append a record. Text is stored as UTF-8."""
        if not isinstance(record, bytes | bytearray | memoryview | str):
            hint = " Call its SerializeToString()." * hasattr(record, "SerializeToString")
            raise TypeError(f"A record must be bytes, not {type(record).__name__}.{hint}")
        data = record.encode() if isinstance(record, str) else bytes(record)
        header = _HEADER.pack(len(data), masked_crc(len(data).to_bytes(8, "little")))
        framed = b"".join([header, data, _CHECKSUM.pack(masked_crc(data))])
        with self._writing():
            self._file.write(self._packer.compress(framed) if self._packer else framed)
            if self._packer and self._flush_mode:
                self._file.write(self._packer.flush(self._flush_mode))

    def flush(self) -> None:
        """Hand all that was written to the system, so that readers can see it."""
        with self._writing():
            if self._packer:
                self._file.write(self._packer.flush(zlib.Z_SYNC_FLUSH))
            self._file.flush()

    def close(self) -> None:
        """Finish the file."""
        if not self._file.closed:
            with self._writing(), self._file:
                if self._packer:
                    self._file.write(self._packer.flush())

    def _writing(self) -> contextlib.AbstractContextManager[None]:
        if self._file.closed:
            raise FailedPreconditionError(f"The writer of {self._path} is closed.")
        return explained("write", self._path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):  # Many scripts never close their writer.
            self.close()


def read_records(path: PathLike, compression: str = "") -> Generator[tuple[int, bytes], None, None]:
    """Each record of a file, after its offset in the decompressed contents.

    Raises:
        DataLossError: On reaching a record that is cut short or altered.
    """
    with open_source(path, compression) as source:
        offset, most = 0, source.most_bytes()
        while header := source.read(_HEADER.size):
            if len(header) < _HEADER.size:
                raise _damage(source, offset, "truncated", "the file ends within its header")
            length, checksum = _HEADER.unpack(header)
            if checksum != masked_crc(header[:8]):
                why = "its length fails its checksum"
                raise _damage(source, offset, "corrupted", why, "" if offset else _guess(header))
            end = offset + _HEADER.size + length + _CHECKSUM.size
            if end > most:
                most = source.most_bytes()
            data = source.read(length) if end <= most else b""
            footer = source.read(_CHECKSUM.size)
            if len(data) < length or len(footer) < _CHECKSUM.size:
                why = f"the file ends before its {length:,} bytes and their checksum do"
                raise _damage(source, offset, "truncated", why)
            if footer != _CHECKSUM.pack(masked_crc(data)):
                raise _damage(source, offset, "corrupted", "its bytes fail their checksum")
            yield offset, data
            offset = end


def _damage(source: Source, offset: int, kind: str, why: str, hint: str = "") -> DataLossError:
    return DataLossError(f"{source.name} has a {kind} record at {offset}: {why}.{hint}")


def _guess(header: bytes) -> str:
    """What a file may be, whose first bytes are not a record's header."""
    for compression, start in (("GZIP", b"\x1f\x8b"), ("ZLIB", b"\x78")):
        if header.startswith(start):
            return f' It looks compressed: give the reader the compression type "{compression}".'
    return " Is it a TFRecord file?"


def tf_record_iterator(path: PathLike, options: Options = None) -> Iterator[bytes]:
    """The records of a file, in order.

    Raises:
        DataLossError: On reaching a record that is cut short or altered.
    """
    compression = TFRecordOptions.get_compression_type_string(options)
    return (record for _, record in read_records(path, compression))
