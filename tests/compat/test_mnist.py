import gzip

import numpy as np
import pytest

import slimlite.compat.v1 as tf

read_data_sets = tf.examples.tutorials.mnist.input_data.read_data_sets


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture
def folder(tmp_path):
    """Each image is filled with its label. The test files are unzipped, under both usual names."""
    labels = np.arange(9, dtype="uint8")
    images = np.broadcast_to(labels[:, None, None], (9, 2, 3))
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(images[:4]))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx(labels[:4]))
    return tmp_path


def test_the_parts_their_shapes_and_their_scale(folder):
    data = read_data_sets(folder, one_hot=True, validation_size=2)
    assert [each.num_examples for each in data] == [7, 2, 4]
    assert (data.train.images.dtype, data.train.labels.shape) == ("float32", (7, 10))
    np.testing.assert_allclose(data.train.images * 255, np.arange(2, 9)[:, None] + [0] * 6, 1e-6)
    raw = read_data_sets(str(folder), dtype=tf.uint8, reshape=False, validation_size=0).test
    assert (raw.images.shape, raw.images.max(), raw.labels.tolist()) == (
        (4, 2, 3, 1),
        3,
        [0, 1, 2, 3],
    )


def test_batches_pass_over_every_example_in_each_epoch(folder):
    train = read_data_sets(folder, dtype=tf.uint8, validation_size=2, seed=1).train
    images, labels = map(np.concatenate, zip(*(train.next_batch(3) for _ in range(7))))
    epochs = labels.reshape(3, 7)
    assert (np.sort(epochs) == np.arange(2, 9)).all() and (epochs[0] != epochs[1]).any()
    assert (images[:, 0] == labels).all() and train.epochs_completed == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "has no train-labels-idx1-ubyte.gz, and slimlite downloads nothing"),
        (b"<html>", "cannot be unzipped"),
        (gzip.compress(idx(np.zeros(9, "uint8")))[:-9], "cannot be unzipped"),
        (gzip.compress(idx(np.zeros(9, "uint8"))[:-1]), "should hold 9 values, but has 8"),
        (gzip.compress(idx(np.zeros((9, 1, 1), "uint8"))), "not an MNIST file of labels"),
    ],
    ids=["missing", "page", "cut archive", "cut data", "images"],
)
def test_a_bad_file_is_named(folder, content, message):
    path = folder / "train-labels-idx1-ubyte.gz"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(tf.errors.OpError, match=message) as caught:
        read_data_sets(folder, validation_size=0)
    assert path.name in str(caught.value)
