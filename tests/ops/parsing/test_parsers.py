"""What the parsers' errors say, and that no input makes one fail in any other way."""

import csv
import io
import random

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from tests.data.oracle.cases import example, records, sequence

RECORD = example(tf, label=[1, 2, 3], name=[b"x"])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"label": tf.FixedLenFeature([2, 2], tf.int64)}, r"label.*3 values.*\[2, 2\] needs 4"),
        ({"label": tf.VarLenFeature(tf.float32)}, "label.*holds int64, not float32"),
        ({"lable": tf.FixedLenFeature([3], tf.int64)}, "lable.*required.*Did you mean 'label'"),
        ({"size": tf.FixedLenFeature([], tf.int64)}, r"The record has \['label', 'name'\]"),
        ({"label": tf.FixedLenSequenceFeature([2], tf.int64, True)}, "3 values.*multiple of 2"),
    ],
)
def test_an_error_gives_the_key_and_the_sizes(features, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        slim.run(tf.parse_single_example(RECORD, features))


def test_an_error_in_a_batch_says_which_record():
    wanted = {"name": tf.FixedLenFeature([], tf.string)}
    for names, label in [(None, "1"), (["a", "b"], "b")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"name, in record {label} of"):
            slim.run(tf.parse_example([RECORD, b""], wanted, example_names=names))


def test_a_constant_record_gives_static_shapes_and_a_fed_one_does_not():
    for record, shape in [(RECORD, [3]), (tf.placeholder_with_default(RECORD, []), [None])]:
        labels = tf.parse_single_example(record, {"label": tf.VarLenFeature(tf.int64)})["label"]
        assert tf.sparse_tensor_to_dense(labels).shape.as_list() == shape


def test_lists_of_any_length_and_magnitude_are_read_back():
    rng, data = np.random.default_rng(0), tf.placeholder(tf.string, [])
    wanted = {"i": tf.VarLenFeature(tf.int64), "f": tf.VarLenFeature(tf.float32)}
    parsed = tf.parse_single_example(data, wanted)
    for length in [1, 255, 256, 257, 5000]:
        ints = rng.integers(-(2**63), 2**63 - 1, length) >> rng.integers(0, 64, length)
        floats = rng.normal(size=length).astype("float32")
        found = slim.run(parsed, {data: example(tf, i=ints.tolist(), f=floats.tolist())})
        np.testing.assert_array_equal(found["i"].values, ints)
        np.testing.assert_array_equal(found["f"].values, floats)


def test_what_pythons_csv_module_writes_is_read_back():
    rng, line = random.Random(0), tf.placeholder(tf.string, [])
    fields = tf.decode_csv(line, [[""]] * 3)
    for _ in range(200):
        row = ["".join(rng.choices('ab,"\n ', k=rng.randrange(5))) for _ in range(3)]
        csv.writer(text := io.StringIO()).writerow(row)
        assert [each.decode() for each in slim.run(fields, {line: text.getvalue()})] == row


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.randrange(1, 4)):
        place = rng.randrange(len(data) + 1)
        other = rng.choice(
            [b"", rng.randbytes(1), b"\xff" * 9, data[rng.randrange(place + 1) :][:9]]
        )
        data[place : place + rng.randrange(3)] = other
    return bytes(data)


LISTS = {"v": tf.VarLenFeature(tf.float32), "p": tf.FixedLenSequenceFeature([2], tf.int64)}
WANTED = {
    "i": tf.FixedLenSequenceFeature([2], tf.int64, True),
    "f": tf.VarLenFeature(tf.float32),
    "s": tf.FixedLenFeature([], tf.string, ""),
}
STEPS = sequence(tf, {"c": [2]}, v=[[1.0], [2.0, 3.0]], p=[[1, 2]])


def words():
    return tf.serialize_sparse(tf.string_split(["a b", "c"]))


@pytest.mark.parametrize(
    ("parser", "valid"),
    [
        (lambda x: tf.parse_single_example(x, WANTED), lambda: records(tf)[0]),
        (lambda x: tf.parse_example([x, x], WANTED), lambda: example(tf, i=[*range(300)])),
        (lambda x: tf.parse_single_sequence_example(x, None, LISTS), lambda: STEPS),
        (lambda x: tf.io.parse_sequence_example([x, STEPS], None, LISTS), lambda: STEPS),
        (lambda x: tf.decode_csv(x, [[0], [0.0], [""]]), lambda: b'12,3.5e1,"a,""b"'),
        (lambda x: tf.decode_raw(x, tf.int16), lambda: b"abcd"),
        (lambda x: tf.decode_base64(x), lambda: b"YWJjZA=="),
        (lambda x: tf.string_to_number(x), lambda: b"0x1.8p3"),
        (lambda x: tf.parse_tensor(x, tf.int32), lambda: tf.serialize_tensor([[1, 2]]).eval()),
        (
            lambda x: tf.deserialize_many_sparse([[words()[0], x, words()[2]]], tf.string),
            lambda: words().eval()[1],
        ),
    ],
)
def test_damaged_input_is_parsed_or_refused(parser, valid):
    rng, data, refused = random.Random(0), tf.placeholder(tf.string, []), 0
    result, original = parser(data), valid()
    slim.run(result, {data: original})
    for _ in range(300):
        try:
            slim.run(result, {data: mutated(rng, original)})
        except tf.errors.InvalidArgumentError:
            refused += 1
    assert 0 < refused < 300
