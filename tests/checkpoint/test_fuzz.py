"""Damaged files give the right arrays or a clear error. SLIMLITE_FUZZ_ROUNDS makes runs longer."""

import contextlib
import io
import os
import random
import shutil
import struct

import pytest

from slimlite import errors
from slimlite.checkpoint import CheckpointReader, crc, resolve, table
from tests.checkpoint.samples import DATA, assert_same, read_all

ROUNDS = int(os.environ.get("SLIMLITE_FUZZ_ROUNDS", "100"))
TABLES = ["v1.ckpt", "snappy.ckpt", "sliced_v1-00001-of-00002", "v2.index", "sliced_v2.index"]


def mutate(rng, original, keep_size=False):
    data = bytearray(original)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        patch = rng.choice([rng.randbytes(1), bytes([rng.randrange(8)]), b"\xff" * 8 + b"\x7f"])
        data[at : at + (len(patch) if keep_size else rng.choice([0, 1, 1, 1, 9, 9999]))] = patch
    return bytes(data[: len(original)] if keep_size else data)


def mutate_block(rng, original):
    """Alter a block's raw bytes, and repair its checksum."""
    footer = io.BytesIO(original[-48:])
    spans = [*table.read_index(io.BytesIO(original)).values()] * 3
    offset, size = rng.choice([*spans, table._read_span(footer), table._read_span(footer)])
    block = mutate(rng, original[offset : offset + size + 1], keep_size=True)
    checksum = struct.pack("<I", crc.masked_crc(block))
    return original[:offset] + block + checksum + original[offset + size + 5 :]


def mutate_record(rng, original):
    """Alter one record, and build a sound table around it."""
    entries = dict(table.items(io.BytesIO(original)))
    key = rng.choice([b"", *entries])
    return table.build({**entries, key: mutate(rng, entries[key])}.items())


@pytest.mark.parametrize("name", [*TABLES, "v2.data-00000-of-00001"])
def test_damage_is_never_misread(tmp_path, name):
    path = shutil.copytree(DATA, tmp_path / "data") / name
    original, expected = path.read_bytes(), read_all(CheckpointReader(path))
    rng = random.Random(name)
    for _ in range(ROUNDS):
        path.write_bytes(mutate(rng, original))
        try:
            assert_same(read_all(CheckpointReader(path)), expected)
        except errors.DataLossError as error:
            assert name in str(error)


@pytest.mark.parametrize("change", [mutate_block, mutate_record])
@pytest.mark.parametrize("name", TABLES)
def test_parsers_behind_the_checksums(tmp_path, name, change):
    """Such a file may honestly hold other names, types or values, but must agree with itself."""
    path = shutil.copytree(DATA, tmp_path / "data") / name
    original, rng, refusals = path.read_bytes(), random.Random(name), 0
    for _ in range(ROUNDS):
        path.write_bytes(change(rng, original))
        try:
            reader = CheckpointReader(path)
        except errors.DataLossError:
            refusals += 1
            continue
        dtypes = reader.get_variable_to_dtype_map()
        for key, shape in reader.get_variable_to_shape_map().items():
            try:
                array = reader.get_tensor(key)
            except errors.NotFoundError as error:
                assert ".data-" in str(error)  # The shard count was changed.
            except (errors.DataLossError, errors.UnimplementedError):
                refusals += 1
            else:
                assert (list(array.shape), array.dtype) == (shape, dtypes[key])
    assert refusals


def test_state_file(tmp_path):
    (tmp_path / "é-1.index").touch()
    text = 'model_checkpoint_path: "C:\\\\a\\\\\\303\\251-1"\nall_model_checkpoint_paths: "/b/c"\n'
    rng = random.Random(0)
    for _ in range(3 * ROUNDS):
        (tmp_path / "checkpoint").write_bytes(
            mutate(rng, text.encode(rng.choice(["utf-8", "utf-16"])))
        )
        with contextlib.suppress(errors.DataLossError, errors.NotFoundError):
            assert resolve(tmp_path) == str(tmp_path / "é-1")
