"""slim's item handlers and decoders, and the lookup tables that they may use."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.compat.importer.modules import module_at
from slimlite.data import lookup, sparse_ops
from slimlite.data import tfexample_decoder as decoders
from tests.data.oracle.cases import example, sequence

PIXELS = np.arange(24, dtype="uint8").reshape(2, 4, 3) * 9
FLOATS, INTS, TEXTS = (tf.VarLenFeature(x) for x in (tf.float32, tf.int64, tf.string))


def decoded(handler, features, **values):
    record = tf.placeholder_with_default(example(tf, **values), [])
    (item,) = decoders.TFExampleDecoder(features, {"item": handler}).decode(record)
    return item.eval()


def picture(data, kind, **settings):
    shape = [len(data)] if len(data) > 1 else []
    features = {
        "data": tf.FixedLenFeature(shape, tf.string),
        "kind": tf.FixedLenFeature([], tf.string),
    }
    return decoded(decoders.Image("data", "kind", **settings), features, data=data, kind=[kind])


@pytest.mark.parametrize(
    "path",
    [
        "tf_slim.tfexample_decoder",
        "tf_slim.data.tfexample_decoder",
        "tensorflow.contrib.slim.tfexample_decoder",
        "tensorflow.contrib.slim.python.slim.data.tfexample_decoder",
    ],
)
def test_old_paths_lead_to_the_decoders(path):
    assert module_at(path).Image is decoders.Image
    assert module_at(path.replace("tfexample", "data")).DataDecoder is decoders.DataDecoder


def test_a_picture_is_decoded_by_its_contents_unless_it_is_raw():
    png, jpeg = tf.image.encode_png(PIXELS).eval(), tf.image.encode_jpeg(PIXELS).eval()
    np.testing.assert_array_equal(picture([png], b"jpg"), PIXELS)
    np.testing.assert_array_equal(picture([jpeg], b"png"), tf.image.decode_jpeg(jpeg).eval())
    np.testing.assert_array_equal(picture([png] * 2, b"png", repeated=True), [PIXELS] * 2)
    assert picture([png], b"png", channels=1, dtype=tf.float32).shape == (2, 4, 1)
    raw = [PIXELS.astype("float32").tobytes()]
    np.testing.assert_array_equal(picture(raw, b"RAW", shape=[2, 4, 3], dtype=tf.float32), PIXELS)


def test_tensors_boxes_and_sparse_items():
    sized = {"x": INTS, "rows": tf.FixedLenFeature([], tf.int64), "columns": INTS}
    handler = decoders.Tensor("x", ["rows", "columns"])
    assert decoded(handler, sized, x=[1, 2, 3], rows=[3], columns=[1]).tolist() == [[1], [2], [3]]
    sides = {f"box/{key}": [i / 4, 1.0] for i, key in enumerate(["ymin", "xmin", "ymax", "xmax"])}
    boxes = decoded(decoders.BoundingBox(prefix="box/"), dict.fromkeys(sides, FLOATS), **sides)
    assert boxes.tolist() == [[0, 0.25, 0.5, 0.75], [1, 1, 1, 1]]
    handler = decoders.SparseTensor(shape=[4], densify=True, default_value=-1)
    found = decoded(handler, {"indices": INTS, "values": FLOATS}, indices=[1, 3], values=[5.0, 6.0])
    assert found.tolist() == [-1, 5, -1, 6]


def test_names_are_looked_up_and_numbers_are_the_backup():
    table = lookup.HashTable(lookup.KeyValueTensorInitializer(["cat"], np.array([3])), -1)
    handler = decoders.BackupHandler(decoders.LookupTensor("names", table), decoders.Tensor("ids"))
    features = {"names": TEXTS, "ids": INTS}
    with pytest.raises(tf.errors.FailedPreconditionError, match="tables_initializer"):
        decoded(handler, features, ids=[7])
    table.initializer.run()
    assert decoded(handler, features, names=[b"cat", b"cow"], ids=[7]).tolist() == [3, -1]
    assert decoded(handler, features, ids=[7]).tolist() == [7]


def test_sequences_of_points_are_padded_and_counted():
    handlers = {
        "points": decoders.KeypointsSequence(),
        "counts": decoders.NumBoxesSequence(["y", "x"]),
        "clip": decoders.ItemHandlerCallback("clip", lambda found: found["clip"].values + 1),
    }
    decoder = decoders.TFSequenceExampleDecoder(
        {"clip": INTS}, {"y": FLOATS, "x": FLOATS}, handlers
    )
    record = sequence(tf, {"clip": [4]}, y=[[1.0], None, [2.0, 3.0]], x=[[4.0], None, [5.0, 6.0]])
    points, counts, clip = (each.tolist() for each in slim.run(decoder.decode(record)))
    assert points == [[[1, 4], [-1, -1]], [[-1, -1], [-1, -1]], [[2, 5], [3, 6]]]
    assert (counts, clip) == ([1, 0, 2], [5])
    with pytest.raises(KeyError, match="Did you mean 'counts'"):
        decoder.decode(record, ["count"])


def test_a_mutable_table_is_changed_and_says_that_it_is_not_saved():
    with pytest.raises(tf.errors.UnimplementedError, match="checkpoint=False"):
        lookup.MutableHashTable(tf.string, tf.int32, 0)
    table = lookup.MutableHashTable(tf.string, tf.int32, 0, checkpoint=False)
    table.insert(["a", "b", "a"], [1, 2, 3]).run()
    table.remove(["b", "c"]).run()
    assert table.lookup(["a", "b"]).eval().tolist() == [3, 0]
    assert [each.tolist() for each in slim.run(table.export())] == [[b"a"], [3]]


def test_padded_labels_become_sparse():
    labels = sparse_ops.dense_to_sparse([[3, 1, 9], [9, 9, 9], [0, 9, 9]], 9, "labels")
    assert labels.eval().values.tolist() == [3, 1, 0]
    assert sparse_ops.sparse_row_envelope(labels).eval().tolist() == [2, 0, 1]
    assert tf.get_collection("labels")[-1].aliases[0].startswith("dense_to_sparse")
