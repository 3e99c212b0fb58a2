import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from slimlite import errors
from slimlite.checkpoint import CheckpointReader, remove_checkpoint, table, write_checkpoint
from tests.checkpoint import samples
from tests.checkpoint.samples import DATA, assert_same, read_all

USUAL = ["m.data-00000-of-00001", "m.index"]


def test_bytes_are_those_that_tensorflow_was_seen_to_read(tmp_path):
    for _ in range(2):
        write_checkpoint(tmp_path / "new/m", samples.arrays(samples.V2_TYPES))
        assert sorted(os.listdir(tmp_path / "new")) == USUAL
        for name in USUAL:
            expected = (DATA / name.replace("m", "written")).read_bytes()
            assert (tmp_path / "new" / name).read_bytes() == expected


@pytest.mark.parametrize("count", [0, 3000])
def test_any_number_of_entries(tmp_path, count):
    write_checkpoint(tmp_path / "m", samples.many(count))
    assert_same(read_all(CheckpointReader(tmp_path)), samples.many(count))
    with open(tmp_path / "m.index", "rb") as file:
        assert len(table.read_index(file)) == (3 if count else 1)


def test_random_arrays_in_any_memory_layout(tmp_path):
    rng = np.random.default_rng(0)
    given, expected = {}, {}
    for i in range(200):
        shape = rng.integers(0, 4, rng.integers(0, 5))
        array = np.asarray(rng.integers(0, 99, shape)).astype(rng.choice(samples.ALL_TYPES))
        swapped = array.astype(array.dtype.newbyteorder())
        strided = np.stack([array, array], -1)[..., 0]
        given[str(i)], expected[str(i)] = [swapped, strided, array.copy("F")][i % 3], array
    write_checkpoint(tmp_path / "m", given)
    assert_same(read_all(CheckpointReader(tmp_path)), expected)


def test_text_is_stored_as_bytes(tmp_path):
    write_checkpoint(tmp_path / "m", {"a": np.array(["é"]), "b": b"x\0", "c": np.array([], "S")})
    actual = {name: array.tolist() for name, array in read_all(CheckpointReader(tmp_path)).items()}
    assert actual == {"a": ["é".encode()], "b": b"x\0", "c": []}


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        ({"when": np.datetime64("2020")}, TypeError, "'when' has the type datetime64"),
        ({"nothing": None}, TypeError, "'nothing' holds a NoneType"),
        ({"": 1}, ValueError, "non-empty string"),
        ({"a" * 70000: 1}, ValueError, "longer than"),
    ],
)
def test_bad_entries_lose_nothing(tmp_path, bad, error, message):
    write_checkpoint(tmp_path / "m", {"a": 1})
    with pytest.raises(error, match=message):
        write_checkpoint(tmp_path / "m", {"a": 2, **bad})
    assert read_all(CheckpointReader(tmp_path)) == {"a": 1}
    assert sorted(os.listdir(tmp_path)) == USUAL


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(errors.FailedPreconditionError, match="Cannot save"):
        write_checkpoint(tmp_path / "file/m", {})


@pytest.mark.parametrize("damaged", [False, True])
def test_saving_over_a_sharded_checkpoint(tmp_path, damaged):
    for path in DATA.glob("sliced_v2.*"):
        shutil.copy(path, tmp_path / ("m" + path.suffix))
    if damaged:
        (tmp_path / "m.index").write_bytes(b"?")
    write_checkpoint(tmp_path / "m", {"a": 1})
    assert read_all(CheckpointReader(tmp_path)) == {"a": 1}
    assert sorted(os.listdir(tmp_path)) == USUAL


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot lock a folder")
def test_writers_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: write_checkpoint(tmp_path / "m", {"a": i, "b": i}), range(12)))
    assert len({int(array) for array in read_all(CheckpointReader(tmp_path)).values()}) == 1
    assert sorted(os.listdir(tmp_path)) == USUAL


def test_removal_touches_one_checkpoint_only(tmp_path):
    for name in ("m", "[m]", "[m]0"):
        write_checkpoint(tmp_path / name, {"a": 1})
    (tmp_path / "[m].meta").touch()
    (tmp_path / "notes").write_text("not a checkpoint")
    shutil.copy(DATA / "v1.ckpt", tmp_path)
    for name in ("[m]", "v1.ckpt", "notes", "absent", "absent/m"):
        remove_checkpoint(tmp_path / name)
    kept = [name.replace("m", "[m]0") for name in USUAL]
    assert sorted(os.listdir(tmp_path)) == [*kept, *USUAL, "notes"]
