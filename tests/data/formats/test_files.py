import contextlib
import gzip
import struct
import tracemalloc
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slimlite import errors
from slimlite.checkpoint.crc import masked_crc
from slimlite.data.formats.plain import read_fixed, read_lines
from slimlite.data.formats.tfrecord import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)

RECORDS = [b"first", b"", bytes(range(256)) * 3, b"last"]
KINDS = ["", "GZIP", "ZLIB"]


def write(path, records=RECORDS, options=None):
    with TFRecordWriter(path, options) as writer:
        for record in records:
            writer.write(record)
    return path


def test_the_bytes_are_those_that_tensorflow_writes(tmp_path):
    written = write(tmp_path / "a", [b"abc"]).read_bytes()
    assert written.hex() == "0300000000000000b099490e6162636e57f121"


@pytest.mark.parametrize(
    ("options", "unpack"),
    [
        (None, bytes),
        ("GZIP", gzip.decompress),
        (TFRecordCompressionType.ZLIB, zlib.decompress),
        (TFRecordOptions("GZIP", compression_level=1, flush_mode=2), gzip.decompress),
    ],
)
def test_records_come_back(tmp_path, options, unpack):
    path = write(tmp_path / "a", options=options)
    assert list(tf_record_iterator(path, options)) == RECORDS
    assert unpack(path.read_bytes()) == write(tmp_path / "b").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_joined_and_empty_files_are_read(tmp_path, kind):
    path = write(tmp_path / "a", options=kind)
    path.write_bytes(path.read_bytes() * 2)
    assert list(tf_record_iterator(path, kind)) == RECORDS * 2
    path.write_bytes(b"")
    assert list(tf_record_iterator(path, kind)) == []


def test_a_writer_that_is_never_closed_finishes_its_file(tmp_path):
    TFRecordWriter(tmp_path / "a", "GZIP").write("é")
    assert list(tf_record_iterator(tmp_path / "a", "GZIP")) == ["é".encode()]


@pytest.mark.parametrize(
    ("damage", "kind"),
    [(lambda x: x.replace(b"two", b"tWo"), "corrupted"), (lambda x: x[:-3], "truncated")],
)
def test_damage_is_reported_with_its_file_and_offset(tmp_path, damage, kind):
    path = write(tmp_path / "shard-3", [b"one", b"two"])
    path.write_bytes(damage(path.read_bytes()))
    records = tf_record_iterator(path)
    assert next(records) == b"one"
    with pytest.raises(errors.DataLossError, match=f"shard-3 has a {kind} record at 19"):
        next(records)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [2**31, 2**63])
def test_a_length_that_the_file_cannot_hold_takes_no_memory(tmp_path, kind, length):
    size = struct.pack("<Q", length)
    data = size + struct.pack("<I", masked_crc(size)) + bytes(100)
    packed = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}[kind](data)
    (tmp_path / "a").write_bytes(packed)
    tracemalloc.start()
    with pytest.raises(errors.DataLossError, match=f"{length:,} bytes"):
        next(tf_record_iterator(tmp_path / "a", kind))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(errors.DataLossError, match='compression type "GZIP"'):
        next(tf_record_iterator(write(tmp_path / "a", options="GZIP")))
    with pytest.raises(errors.DataLossError, match="not compressed with ZLIB"):
        next(tf_record_iterator(write(tmp_path / "a"), "ZLIB"))
    with pytest.raises(errors.NotFoundError, match="gone"):
        next(tf_record_iterator(tmp_path / "gone"))
    with pytest.raises(ValueError, match="'gzip'"):
        TFRecordWriter(tmp_path / "a", "gzip")
    with TFRecordWriter(tmp_path / "a") as writer, pytest.raises(TypeError, match="not int"):
        writer.write(3)
    with pytest.raises(errors.FailedPreconditionError, match="is closed"):
        writer.write(b"")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(KINDS), st.integers(0, 900), st.integers(0, 9), st.binary(max_size=4))
def test_no_damage_gives_a_wrong_record(tmp_path_factory, kind, place, cut, inserted):
    path = write(tmp_path_factory.getbasetemp() / "fuzzed", options=kind)
    data = path.read_bytes()
    place %= len(data)
    path.write_bytes(data[:place] + inserted + data[place + cut :])
    found = []
    with contextlib.suppress(errors.DataLossError):
        found.extend(tf_record_iterator(path, kind))
    assert found == RECORDS[: len(found)]


def test_lines_lose_their_ends(tmp_path):
    (tmp_path / "a").write_bytes(b"one\r\n\ntwo\nthree")
    assert list(read_lines(tmp_path / "a")) == [b"one", b"", b"two", b"three"]


@pytest.mark.parametrize(
    ("hop", "records"), [(0, b"abc def"), (2, b"abc cde efg"), (4, b"abc efg"), (9, b"abc")]
)
def test_fixed_records_lie_between_header_and_footer(tmp_path, hop, records):
    (tmp_path / "a").write_bytes(b"HabcdefgFF")
    assert list(read_fixed(tmp_path / "a", 3, 1, 2, hop)) == records.split()
    with pytest.raises(errors.InvalidArgumentError, match="1 bytes are left over"):
        list(read_fixed(tmp_path / "a", 3, 1, 2, exact=True))
