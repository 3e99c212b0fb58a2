"""Readers: ops that take file names from a queue, and give the records in those files."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from slimlite._members import lacks
from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.checkpoint.files import explained
from slimlite.data.formats.compression import compression_name
from slimlite.data.formats.plain import read_fixed, read_lines
from slimlite.data.formats.tfrecord import Options, TFRecordOptions, read_records
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes
from slimlite.graph.sizes import Sizes, as_int, with_rank
from slimlite.ops import array
from slimlite.ops.base import Op, declare
from slimlite.ops.stateful.queue_state import QueueState
from slimlite.ops.stateful.queues import Effect, Reading
from slimlite.ops.stateful.resources import Resource, ResourceHandle, RunContext, note_origins

__all__ = [
    "FixedLengthRecordReader",
    "IdentityReader",
    "ReaderBase",
    "TFRecordReader",
    "TextLineReader",
    "WholeFileReader",
]

Record = tuple[bytes, bytes]
"""A key that says where it is from, and its contents."""

_HANDLE = "hint container='', shared_name='') -> reader_handle: resource"
_MOST_EMPTY_PASSES = 1000

KeyValue = collections.namedtuple("KeyValue", ["key", "value"])
KeysValues = collections.namedtuple("KeysValues", ["keys", "values"])


class _ReaderHandle(ResourceHandle):
    """Makes a reader. With `one_each`, a file is one record."""

    shared_name: str
    one_each = False

    def records(self, path: bytes) -> Iterator[Record]:
        raise NotImplementedError

    def create(self, run: RunContext) -> Resource:
        return _ReaderState(self)


class _ReaderState(Resource):
    """A reader's place in its file. One thread reads at a time."""

    def __init__(self, kind: _ReaderHandle) -> None:
        super().__init__()
        self._kind, self._busy = kind, False
        self.reset()

    def reset(self) -> None:
        self._open: Iterator[Record] | None = None
        self.produced = self.completed = 0

    def read(self, run: RunContext, names: QueueState, most: int) -> list[Record]:
        """At least one record and at most `most`, all from one file."""
        with self.changed:
            run.wait(self, lambda: not self._busy)
            self._busy = True
        try:
            return self._read(run, names, most)
        finally:
            with self.changed:
                self._busy = False
                self.changed.notify()

    def _read(self, run: RunContext, names: QueueState, most: int) -> list[Record]:
        opened: dict[bytes, int] = {}
        while True:
            records = self._open
            if records is None:
                path = _next_name(run, names)
                opened[path] = opened.get(path, 0) + 1
                if opened[path] > _MOST_EMPTY_PASSES:
                    raise ValueError(
                        f"{os.fsdecode(path)} holds no records, and no other file does."
                    )
                records = self._open = self._kind.records(path)
            found = list(itertools.islice(records, most))
            if len(found) < most or self._kind.one_each:
                self._open, self.completed = None, self.completed + 1
            if found:
                self.produced += len(found)
                return found
            run.check()

    def release(self) -> None:
        self._open = None
        super().release()

    def after_fork(self) -> None:
        super().after_fork()
        self._busy = False


def _next_name(run: RunContext, names: QueueState) -> bytes:
    if names.description.component_types != (dtypes.string,):
        raise ValueError("a reader needs a queue of file names, such as a string_input_producer.")
    (name,) = names.take(run, 1)[0].values
    if name.size != 1:
        raise ValueError(f"each element of the queue must be one file name, not {name.size}.")
    return bytes(name.item())


@declare(f"TFRecordReaderV2(; compression_type='', {_HANDLE}")
class TFRecordReaderV2(_ReaderHandle):
    compression_type: str

    def records(self, path: bytes) -> Iterator[Record]:
        for offset, data in read_records(path, self.compression_type):
            yield b"%s:%d" % (path, offset), data


@declare(f"TextLineReaderV2(; skip_header_lines=0, {_HANDLE}")
class TextLineReaderV2(_ReaderHandle):
    skip_header_lines: int

    def records(self, path: bytes) -> Iterator[Record]:
        numbered = enumerate(read_lines(path), 1)
        for number, line in itertools.islice(numbered, self.skip_header_lines, None):
            yield b"%s:%d" % (path, number), line


@declare(
    "FixedLengthRecordReaderV2(; header_bytes=0, record_bytes: int, footer_bytes=0, hop_bytes=0, "
    f"encoding='', {_HANDLE}"
)
class FixedLengthRecordReaderV2(_ReaderHandle):
    record_bytes: int
    header_bytes: int
    footer_bytes: int
    hop_bytes: int
    encoding: str

    def records(self, path: bytes) -> Iterator[Record]:
        sizes = self.record_bytes, self.header_bytes, self.footer_bytes, self.hop_bytes
        for number, data in enumerate(read_fixed(path, *sizes, self.encoding)):
            yield b"%s:%d" % (path, number), data


@declare(f"WholeFileReaderV2(; {_HANDLE}")
class WholeFileReaderV2(_ReaderHandle):
    one_each = True

    def records(self, path: bytes) -> Iterator[Record]:
        name = local_path(path)
        with explained("read", name), open(name, "rb") as file:
            contents = file.read()
        yield path, contents


@declare(f"IdentityReaderV2(; {_HANDLE}")
class IdentityReaderV2(_ReaderHandle):
    one_each = True

    def records(self, path: bytes) -> Iterator[Record]:
        yield path, path


@declare(
    "ReaderReadV2(reader_handle: resource, queue_handle: resource) -> key: string, value: string"
)
class ReaderReadV2(Op):
    signature = "AAI"
    stateful = True
    contextual = True
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.string] * 2

    def shape(self, *inputs: Spec) -> list[Sizes]:
        return [(), ()]

    def compute(self, run: RunContext, *inputs: Array) -> Sequence[Array]:
        ((key, value),) = inputs[0].item().read(run, inputs[1].item(), 1)
        note_origins(key)
        return np.array(key, object), np.array(value, object)


@declare(
    "ReaderReadUpToV2(reader_handle: resource, queue_handle: resource, num_records: int64)"
    " -> keys: string, values: string"
)
class ReaderReadUpToV2(ReaderReadV2):
    def shape(self, *inputs: Spec) -> list[Sizes]:
        with_rank(inputs[2].sizes, 0, "num_records")
        return [(None,), (None,)]

    def compute(self, run: RunContext, *inputs: Array) -> Sequence[Array]:
        reader, names, most = (x.item() for x in inputs)
        if most < 0:
            raise ValueError(f"num_records cannot be {most}.")
        found = reader.read(run, names, most) if most else []
        if found:
            note_origins(b"the %d records from %s on" % (len(found), found[0][0]))
        return [np.array([record[part] for record in found], object) for part in (0, 1)]


class _Count(Reading):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int64


@declare("ReaderNumRecordsProducedV2(reader_handle: resource) -> records_produced: int64")
class ReaderNumRecordsProducedV2(_Count):
    def compute(self, reader: Array) -> int:
        return int(reader.item().produced)


@declare("ReaderNumWorkUnitsCompletedV2(reader_handle: resource) -> units_completed: int64")
class ReaderNumWorkUnitsCompletedV2(_Count):
    def compute(self, reader: Array) -> int:
        return int(reader.item().completed)


@declare("ReaderResetV2(reader_handle: resource) -> ")
class ReaderResetV2(Effect):
    def compute(self, reader: Array) -> tuple[()]:
        reader.item().reset()
        return ()


def _handle_of(queue: Any) -> Tensor:
    handle = getattr(queue, "queue_ref", queue)
    if not isinstance(handle, Tensor) or handle.dtype is not dtypes.resource:
        raise TypeError(
            f"A reader takes its file names from a queue, not from {queue!r}. Make one with "
            "tf.train.string_input_producer(paths)."
        )
    return handle


@lacks("restore_state serialize_state", "A reader's place in its files is not saved.")
class ReaderBase:
    """Reads the files that a queue names, one after another. Each Session has its own place."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref, self.supports_serialize = reader_ref, supports_serialize

    def read(self, queue: Any, name: str | None = None) -> Any:
        """The next record: a key that says where it is from, and its bytes."""
        op = ReaderReadV2().build(self.reader_ref, _handle_of(queue), name=name)
        return KeyValue(*op.outputs)

    def read_up_to(self, queue: Any, num_records: TensorLike, name: str | None = None) -> Any:
        """The keys and bytes of the next records. There are fewer at the end of a file."""
        most = array.cast(num_records, "int64")
        op = ReaderReadUpToV2().build(self.reader_ref, _handle_of(queue), most, name=name)
        return KeysValues(*op.outputs)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records it has given."""
        return ReaderNumRecordsProducedV2()(self.reader_ref, name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files it has read to their end."""
        return ReaderNumWorkUnitsCompletedV2()(self.reader_ref, name=name)

    def reset(self, name: str | None = None) -> Operation:
        """An op that leaves the current file, and sets the counts to zero."""
        return ReaderResetV2().build(self.reader_ref, name=name)


class TFRecordReader(ReaderBase):
    """Gives each record of TFRecord files, under the key `path:offset`."""

    def __init__(self, name: str | None = None, options: Options = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(TFRecordReaderV2("", compression)(name=name))


class TextLineReader(ReaderBase):
    """Gives each line of text files without its end, under the key `path:number`."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        skipped = as_int(skip_header_lines or 0, "skip_header_lines")
        if skipped < 0:
            raise ValueError(f"skip_header_lines cannot be {skipped}.")
        super().__init__(TextLineReaderV2("", skipped)(name=name))


class FixedLengthRecordReader(ReaderBase):
    """Gives records of `record_bytes` that start `hop_bytes` apart, or else one after another.

    `encoding` is "GZIP" or "ZLIB" for compressed files.
    """

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        op = FixedLengthRecordReaderV2(
            "",
            as_int(record_bytes, "record_bytes"),
            as_int(header_bytes or 0, "header_bytes"),
            as_int(footer_bytes or 0, "footer_bytes"),
            as_int(hop_bytes or 0, "hop_bytes"),
            compression_name(encoding),
        )
        super().__init__(op(name=name))


class WholeFileReader(ReaderBase):
    """Gives each file's name and its whole contents."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(WholeFileReaderV2("")(name=name))


class IdentityReader(ReaderBase):
    """Gives each string in the queue as both key and value."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(IdentityReaderV2("")(name=name))
