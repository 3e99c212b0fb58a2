import os

import numpy as np
import pytest

import slimlite as slim
from tests.export.runtime import noise


def heads(images):
    maps = slim.conv2d(images, 2, 3)
    return {"net/maps": maps, "rest": (slim.math.argmax(slim.flatten(maps), 1), None)}


@pytest.fixture
def model():
    return slim.Model(lambda images: slim.conv2d(images, 2, 3))


IMAGES = noise(11, 5, 4, 3)


@pytest.mark.parametrize("batch_size", [1, 4, 11, 64])
def test_batches_join_up_in_the_functions_structure(batch_size):
    model = slim.Model(heads)
    result, expected = model.map(IMAGES, batch_size=batch_size), model(IMAGES)
    np.testing.assert_allclose(result["net/maps"], expected["net/maps"], atol=1e-6)
    np.testing.assert_array_equal(result["rest"][0], expected["rest"][0])
    assert result["rest"][1] is None


def test_several_inputs_no_examples_and_sizes_known_only_by_running(model):
    assert slim.Model(lambda a, b: a - b).map([5, 7, 9], [1, 2, 3], batch_size=2).tolist() == [
        4,
        5,
        6,
    ]
    assert model.map(IMAGES[:0]).shape == (0, 5, 4, 2)
    ragged = slim.Model(lambda x: x[:, : slim.math.reduce_max(x) + 1])
    assert ragged.map(np.zeros((3, 4), "int32"), batch_size=2).shape == (3, 1)
    with pytest.raises(ValueError, match="cannot be joined"):
        ragged.map(np.arange(4, dtype="int32").repeat(4).reshape(4, 4), batch_size=1)


def test_results_go_to_a_file_a_folder_or_a_memmap(model, tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)
    images, expected = (
        np.load(tmp_path / "images.npy", mmap_mode="r"),
        model.map(IMAGES, batch_size=4),
    )
    assert isinstance(model.map(images, batch_size=4, out=tmp_path / "y.npy"), np.memmap)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected)

    target = np.lib.format.open_memmap(tmp_path / "z.npy", "w+", "float16", expected.shape)
    assert model.map(images, batch_size=4, out=target) is target
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), expected.astype("float16"))

    several = slim.Model(heads)
    several.map(images, out=tmp_path / "all")
    assert sorted(os.listdir(tmp_path / "all")) == ["net_maps.npy", "rest_0.npy"]
    np.testing.assert_array_equal(np.load(tmp_path / "all/rest_0.npy"), several(IMAGES)["rest"][0])


def test_changes_to_a_copy_on_write_memmap_survive(tmp_path):
    np.save(tmp_path / "zeros.npy", np.zeros((4, 2048), "float32"))
    values = np.load(tmp_path / "zeros.npy", mmap_mode="c")
    values += 1
    assert slim.Model(lambda x: x * 2).map(values, batch_size=1).min() == 2


def test_a_failure_midway_leaves_the_old_file(tmp_path):
    np.save(tmp_path / "y.npy", [1])
    with pytest.raises(ValueError, match="division by zero"):
        slim.Model(lambda x: 6 // x).map([3, 2, 1, 0], batch_size=1, out=tmp_path / "y.npy")
    assert os.listdir(tmp_path) == ["y.npy"]
    assert np.load(tmp_path / "y.npy").tolist() == [1]


def test_the_bar_counts_examples_and_stays_out_of_logs(model, capsys):
    model.map(IMAGES, batch_size=4)
    assert capsys.readouterr().err == ""
    model.map(IMAGES, batch_size=4, progress=True)
    assert "11/11" in capsys.readouterr().err


def test_mistakes_are_named_before_any_work(model, tmp_path):
    for function, words in [
        (lambda: model.map(IMAGES, batch_size=0), "batch_size"),
        (lambda: model.map(IMAGES, IMAGES[:3]), "same number of examples"),
        (lambda: model.map(IMAGES, out=np.empty((11, 2))), r"must hold float32\[11, 5, 4, 2\]"),
        (lambda: model.map(IMAGES, out=np.empty((11, 5, 4, 2), "uint8")), "but is uint8"),
        (lambda: model.map(IMAGES, out={"y": IMAGES}), "one array"),
        (lambda: slim.Model(heads).map(IMAGES, out=tmp_path / "y.npy"), "give a folder"),
        (lambda: slim.Model(slim.math.reduce_sum).map(IMAGES), "a row for each example"),
    ]:
        with pytest.raises(ValueError, match=words):
            function()
    assert not os.listdir(tmp_path)
