"""Datasets of the records in files, and writing a dataset to one."""

from __future__ import annotations

import codecs
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from slimlite._paths import local_path
from slimlite._types import Array
from slimlite.data.datasets import sources, specs
from slimlite.data.datasets.building import file_names, stage
from slimlite.data.datasets.cursors import Consume
from slimlite.data.datasets.dataset import Dataset
from slimlite.data.datasets.streams import Element, Pass
from slimlite.data.formats import plain, tfrecord
from slimlite.data.formats.compression import compression_name, open_source
from slimlite.errors import InvalidArgumentError, OpError
from slimlite.graph import Operation, Tensor, TensorLike, dtypes, graph_of
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.parsing.formats import DecodeCSV
from slimlite.ops.strings.text import as_text

__all__ = [
    "CsvDataset",
    "FixedLengthRecordDataset",
    "TFRecordDataset",
    "TFRecordWriter",
    "TextLineDataset",
]

Records = Iterator[tuple[int, Sequence[Array] | OpError]]

_TEXT = specs.TensorSpec([], dtypes.string)


def _compression(compression_type: TensorLike) -> Tensor:
    if not isinstance(compression_type, Tensor):
        compression_type = tfrecord.TFRecordOptions.get_compression_type_string(compression_type)
    return convert_to_tensor(compression_type, dtypes.string)


def _name(compression: Array) -> str:
    try:
        return compression_name(compression.item())
    except ValueError as error:
        raise InvalidArgumentError(str(error)) from None


def _strings(records: Iterable[tuple[int, bytes]]) -> Records:
    return ((place, [np.array(record, object)]) for place, record in records)


class _Files(Dataset):
    """Reads the files of a dataset or a tensor of names, `in_turn` of them a record at a time."""

    def __init__(
        self,
        filenames: Any,
        reader: sources.Read,
        unit: str,
        compression_type: TensorLike,
        in_turn: TensorLike,
        element_spec: Any = _TEXT,
        inputs: Sequence[Tensor] = (),
        **settings: TensorLike,
    ) -> None:
        if not isinstance(filenames, Dataset):
            filenames = Dataset.from_tensor_slices(file_names(filenames))
        specs.check_fit(_TEXT, filenames.element_spec, "Each of filenames")
        make = functools.partial(sources.read, reader, unit)

        def opened(name: Tensor) -> Dataset:
            given = [name, _compression(compression_type), *inputs]
            return Dataset(stage(type(self).__name__, make, given, (), **settings), element_spec)

        # Local files are read faster by one thread than their records pass between several.
        records = filenames.interleave(opened, 1 if in_turn is None else in_turn)
        super().__init__(records.components()[0], element_spec)


class TFRecordDataset(_Files):
    """The records of TFRecord files. `buffer_size` is a hint with no effect.

    With `num_parallel_reads`, so many files each give a record in turn.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        num_parallel_reads: TensorLike = None,
    ) -> None:
        def reader(path: str, compression: Array) -> Records:
            return _strings(tfrecord.read_records(path, _name(compression)))

        super().__init__(filenames, reader, "offset", compression_type, num_parallel_reads)


class TextLineDataset(_Files):
    """The lines of text files, without their ends. The arguments are `TFRecordDataset`'s."""

    def __init__(
        self,
        filenames: Any,
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        num_parallel_reads: TensorLike = None,
    ) -> None:
        def reader(path: str, compression: Array) -> Records:
            return _strings(enumerate(plain.read_lines(path, _name(compression)), 1))

        super().__init__(filenames, reader, "line", compression_type, num_parallel_reads)


def _fixed(
    path: str, compression: Array, record_bytes: int, header_bytes: int = 0, footer_bytes: int = 0
) -> Records:
    sizes = record_bytes, header_bytes, footer_bytes
    return _strings(enumerate(plain.read_fixed(path, *sizes, 0, _name(compression), exact=True)))


class FixedLengthRecordDataset(_Files):
    """The records of `record_bytes` between each file's header and its footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: TensorLike,
        header_bytes: TensorLike = None,
        footer_bytes: TensorLike = None,
        buffer_size: TensorLike = None,
        compression_type: TensorLike = None,
        num_parallel_reads: TensorLike = None,
    ) -> None:
        sizes = {"record_bytes": record_bytes, "header_bytes": header_bytes}
        sizes["footer_bytes"] = footer_bytes
        super().__init__(filenames, _fixed, "record", compression_type, num_parallel_reads, **sizes)


def _logical_lines(lines: Iterable[bytes], quoted: bool) -> Iterator[tuple[int, bytes]]:
    """Lines and their numbers, joined where a quoted field holds a line's end."""
    parts: list[bytes] = []
    quotes = number = 0
    for number, line in enumerate(lines, 1):
        parts.append(line)
        quotes += quoted and line.count(b'"')
        if not quotes % 2:
            yield number - len(parts) + 1, b"".join(parts)
            parts = []
    if parts:
        yield number - len(parts) + 1, b"".join(parts)


def _rows(op: DecodeCSV, path: str, compression: Array, *defaults: Array, header: int) -> Records:
    with open_source(path, _name(compression)) as source:
        lines = _logical_lines(source.stream, op.use_quote_delim)
        if header and next(lines, None) is None:
            raise InvalidArgumentError(f"{path} is empty, so it has no header.")
        for number, line in lines:
            try:
                row = op.row(line.removeprefix(codecs.BOM_UTF8) if number == 1 else line, defaults)
                yield number, [np.array(x, default.dtype) for x, default in zip(row, defaults)]
            except ValueError as error:
                yield number, InvalidArgumentError(f"Line {number} of {path}: {error}")


class CsvDataset(_Files):
    """A tuple of scalars for each row of CSV files. The other arguments are `decode_csv`'s.

    A type in `record_defaults` makes its column required. With `header`, first rows are skipped.
    """

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
    ) -> None:
        columns = () if select_cols is None else tuple(map(int, select_cols))
        op = DecodeCSV(as_text(field_delim), use_quote_delim, as_text(na_value), columns)
        defaults = [
            convert_to_tensor([], x) if isinstance(x, dtypes.DType) else convert_to_tensor(x)
            for x in record_defaults
        ]
        spec = tuple(specs.TensorSpec([], y.dtype) for y in op.build("", *defaults).outputs)
        reader = functools.partial(_rows, op)
        super().__init__(
            filenames, reader, "line", compression_type, None, spec, defaults, header=header
        )


def _write(owner: Pass, records: Iterable[Element], name: Array, compression: Array) -> list[Array]:
    with tfrecord.TFRecordWriter(local_path(name.item()), _name(compression)) as writer:
        for record in records:
            writer.write(record.arrays[0].item())
    return []


class TFRecordWriter:
    """Writes a dataset of strings to a TFRecord file."""

    def __init__(self, filename: TensorLike, compression_type: TensorLike = None) -> None:
        with graph_of([filename, compression_type]).as_default():
            self._inputs = file_names(filename), _compression(compression_type)

    def write(self, dataset: Dataset) -> Operation:
        """The op that writes the file."""
        specs.check_fit(_TEXT, dataset.element_spec, "Each record")
        op = Consume("DatasetToTFRecord", (), _write, ())
        return op.add(*dataset.components(), *self._inputs)
