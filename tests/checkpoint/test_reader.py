import io
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from slimlite import checkpoint, errors, protos
from slimlite.checkpoint import CheckpointReader, table
from slimlite.checkpoint.encoding import decompress
from slimlite.checkpoint.slices import region_of
from tests.checkpoint import samples
from tests.checkpoint.samples import DATA, assert_same, read_all

RECORDED = {
    "v1.ckpt": samples.arrays(samples.V1_TYPES),
    "snappy.ckpt": samples.arrays(samples.V1_TYPES),
    "v2": samples.arrays(samples.ALL_TYPES),
    "written": samples.arrays(samples.V2_TYPES),
    "sliced_v2": samples.partitioned(),
    "sliced_v1": samples.partitioned(),
    "sliced_v1-?????-of-00002": samples.partitioned(),
    "sliced_v1-00001-of-00002": samples.partitioned(),
}


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(DATA, tmp_path / "data")


def write_v1(path, arrays, claimed_shape=None):
    listings, entries = [], []
    for name, array in arrays.items():
        shape = claimed_shape or array.shape
        whole = protos.TensorSliceProto(extent=[{}] * len(shape))
        dims = {"dim": [{"size": size} for size in shape]}
        listings.append({"name": name.encode(), "shape": dims, "type": 1, "slice": [whole]})
        saved = protos.SavedTensorSlices(data={"data": {"float_val": array.ravel().tolist()}})
        entries.append((region_of(name.encode(), whole, shape).key, saved.SerializeToString()))
    contents = protos.SavedTensorSlices(meta={"tensor": listings}).SerializeToString()
    path.write_bytes(table.build([(b"", contents), *entries]))


def edit_index(path, key, record, change):
    entries = dict(table.items(io.BytesIO(path.read_bytes())))
    message = protos.parse(record, entries[key])
    change(message)
    path.write_bytes(table.build({**entries, key: message.SerializeToString()}.items()))


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_checkpoints_give_their_arrays(name):
    reader, expected = CheckpointReader(DATA / name), RECORDED[name]
    assert_same(read_all(reader), expected)
    assert reader.get_variable_to_dtype_map() == {k: v.dtype for k, v in expected.items()}
    shapes = sorted((k, list(v.shape)) for k, v in expected.items())
    assert checkpoint.list_variables(DATA / name) == shapes


@pytest.mark.parametrize("name", RECORDED)
def test_arrays_belong_to_the_caller(name):
    reader = checkpoint.load_checkpoint(DATA / name)
    for array in read_all(reader).values():
        assert array.flags.aligned and array.flags.c_contiguous
        array[...] = 1
    assert_same(read_all(reader), RECORDED[name])


def test_debug_string_is_tensorflows():
    assert CheckpointReader(DATA / "v2").debug_string() == (DATA / "v2.txt").read_bytes()


def test_types_that_numpy_lacks():
    reader = CheckpointReader(DATA / "exotic")
    with pytest.raises(errors.UnimplementedError, match=r"'iterator'.*DT_VARIANT"):
        reader.get_tensor("iterator")
    expected = {
        "bfloat16": np.array([1.5, -256], "float32"),
        "qint8": np.array([-3, 4], "int8"),
        "plain": np.array(2, "float32"),
    }
    assert_same({name: reader.get_tensor(name) for name in expected}, expected)


def test_names():
    reader = CheckpointReader(DATA / "v2")
    assert reader.has_tensor("word") and reader.has_tensor("größe".encode())
    assert not reader.has_tensor("")
    assert checkpoint.load_variable(DATA / "v2", "global_step:0") == 2**40 + 1
    with pytest.raises(errors.NotFoundError, match="Did you mean 'conv/weights'"):
        reader.get_tensor("conv1/weights")
    with pytest.raises(TypeError, match="must be a string"):
        reader.get_tensor(3)


def test_reader_survives_a_change_of_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(DATA)
    reader = CheckpointReader("v2")
    monkeypatch.chdir(tmp_path)
    assert (reader.prefix, reader.get_tensor("größe")) == ("v2", 1.5)


@pytest.mark.parametrize("name", ["v1.ckpt", "v2.index", "v2.data-00000-of-00001"])
@pytest.mark.parametrize(
    ("contents", "diagnosis"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>" + b" " * 9000, "HTML page"),
        (b"\x1f\x8b\x08\x00", "unpack"),
        (b"\x07" * 20, "truncated"),
    ],
    ids=["empty", "lfs", "html", "gzip", "short"],
)
def test_a_bad_download_is_named(data, name, contents, diagnosis):
    (data / name).write_bytes(contents)
    with pytest.raises(errors.DataLossError, match=f"{name} .*{diagnosis}"):
        read_all(CheckpointReader(data / name))


@pytest.mark.parametrize("name", ["sliced_v1-00001-of-00002", "sliced_v2.data-00001-of-00002"])
def test_a_missing_shard_is_named(data, name):
    (data / name).unlink()
    with pytest.raises(errors.NotFoundError, match=name):
        read_all(CheckpointReader(data / name[:9]))


@pytest.mark.parametrize("size", [4, 2**52])
def test_a_huge_v2_entry_is_refused_before_allocation(data, size):
    def inflate(entry):
        entry.shape.dim.add(size=2**50)
        entry.size = size

    edit_index(data / "v2.index", "größe".encode(), protos.BundleEntryProto, inflate)
    with pytest.raises(errors.DataLossError, match="größe"):
        checkpoint.load_variable(data / "v2", "größe")


def test_a_huge_v1_entry_is_refused_before_allocation(tmp_path):
    write_v1(tmp_path / "m", {"w": np.ones(2)}, claimed_shape=[2**50])
    with pytest.raises(errors.DataLossError, match="'w' has 2 values"):
        checkpoint.load_variable(tmp_path / "m", "w")


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda entry: entry.slices.pop(), "do not add up"),
        (lambda entry: setattr(entry.slices[1].extent[0], "start", 64), "overlap"),
        (lambda entry: setattr(entry.slices[1].extent[0], "start", 66), "outside"),
    ],
)
def test_slices_must_tile_their_tensor(data, change, problem):
    edit_index(data / "sliced_v2.index", b"rows", protos.BundleEntryProto, change)
    with pytest.raises(errors.DataLossError, match=rf"sliced_v2\.index.*{problem}"):
        checkpoint.load_variable(data / "sliced_v2", "rows")


def test_big_endian_data_is_refused(data):
    edit_index(
        data / "v2.index",
        b"",
        protos.BundleHeaderProto,
        lambda header: setattr(header, "endianness", 1),
    )
    with pytest.raises(errors.UnimplementedError, match="big-endian"):
        checkpoint.load_variable(data / "v2", "größe")


@pytest.mark.parametrize("write", [write_v1, checkpoint.write_checkpoint])
def test_a_large_tensor_is_held_once(tmp_path, write):
    arrays = {"a": np.ones(3, "f4"), "b": np.arange(2**19, dtype="f4"), "c": np.ones(2, "f4")}
    write(tmp_path / "m", arrays)
    tracemalloc.start()
    try:
        actual = read_all(CheckpointReader(tmp_path / "m"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_same(actual, arrays)
    assert peak < 1.3 * arrays["b"].nbytes


@pytest.mark.parametrize("write", [write_v1, checkpoint.write_checkpoint])
def test_an_open_reader_never_mixes_two_saves(tmp_path, write):
    write(tmp_path / "m", {"a": np.ones(3, "f4")})
    reader = CheckpointReader(tmp_path / "m")
    write(tmp_path / "m", {"a": np.zeros(3, "f4"), "b": np.zeros(3, "f4")})
    with pytest.raises(errors.DataLossError, match="saved over"):
        reader.get_tensor("a")


def test_snappy_forms_that_the_recorded_file_lacks():
    literal = bytes(range(256)) * 2
    start = b"\x83\x04\xf4\xff\x01" + literal
    assert decompress(start + b"\x0b\x00\x02\x00\x00") == literal + literal[:3]
    for bad in (start, start + b"\x0a\x00\x00", start + b"\x0a\x01\x02", b"\xff" * 9 + b"\x01"):
        with pytest.raises(ValueError, match="compressed block"):
            decompress(bad)


def test_libraries_are_imported_on_first_use():
    code = "import sys, slimlite.checkpoint; print([m for m in sys.modules if 'google' in m])"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "protobuf" not in output and "crc32c" not in output
