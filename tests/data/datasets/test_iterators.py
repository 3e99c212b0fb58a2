"""The kinds of iterator, the functions that datasets trace, and what errors say."""

import gc

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from tests.data.oracle.cases import example

Dataset = tf.data.Dataset


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as opened:
        yield opened


def rest(session, element, feeds=None):
    found = []
    with pytest.raises(tf.errors.OutOfRangeError, match="End of sequence"):
        while True:
            found.append(np.asarray(session.run(element, feeds)).tolist())
    return found


def whole(session, dataset):
    return rest(session, dataset.make_one_shot_iterator().get_next())


def test_a_one_shot_iterator_builds_its_dataset_once_in_each_session(session):
    calls = []
    stop = tf.py_func(lambda: calls.append(1) or np.int64(3), [], tf.int64)
    iterator = Dataset.range(stop).make_one_shot_iterator()
    first, second = iterator.get_next(), iterator.get_next()
    assert first.name == "IteratorGetNext:0"
    assert (session.run(second), rest(session, first), rest(session, first)) == (0, [1, 2], [])
    assert (tf.Session().run(first), calls) == (0, [1, 1])
    with pytest.raises(ValueError, match=r"needs size.*make_initializable_iterator"):
        Dataset.range(tf.placeholder(tf.int64, [], "size")).make_one_shot_iterator()


def test_an_initializer_takes_a_copy_of_its_feeds_and_starts_again(session):
    x, scale = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32, [])
    dataset = Dataset.from_tensor_slices(x).map(lambda item: item * scale)
    iterator = dataset.make_initializable_iterator()
    element, feeds = iterator.get_next(), {x: np.int32([1, 2, 3]), scale: np.array(2, "int32")}
    with pytest.raises(tf.errors.FailedPreconditionError, match="TABLE_INITIALIZERS"):
        session.run(element)
    session.run(iterator.initializer, feeds)
    feeds[x] += 10
    feeds[scale] += 1
    assert session.run(element) == 2
    session.run(iterator.initializer, feeds)
    assert rest(session, element) == [33, 36, 39]


def test_one_iterator_reads_several_datasets(session):
    iterator = tf.data.Iterator.from_structure(tf.int64, [None])
    element = iterator.get_next()
    for size, expected in [(2, [[0, 1], [2]]), (3, [[0, 1, 2]])]:
        session.run(iterator.make_initializer(Dataset.range(3).batch(size)))
        assert rest(session, element) == expected
    with pytest.raises(TypeError, match=r"shape=\(\?,\).*shape=\(\)"):
        iterator.make_initializer(Dataset.range(3))


def test_a_handle_switches_between_iterators_that_keep_their_places(session):
    handle = tf.placeholder(tf.string, [])
    element = tf.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
    datasets = Dataset.range(5), Dataset.range(10, 15), Dataset.from_tensors(1.0)
    a, b, other = session.run([x.make_one_shot_iterator().string_handle() for x in datasets])
    assert [session.run(element, {handle: x}) for x in (a, b, a, a, b)] == [0, 10, 1, 2, 11]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"float32\[\].*int64\[\]"):
        session.run(element, {handle: other})
    with pytest.raises(tf.errors.NotFoundError, match="string_handle"):
        session.run(element, {handle: "training"})


def test_a_function_reads_variables_and_tables_as_they_are_when_it_runs(session):
    shift = tf.Variable(np.int64(10))

    def function(word):
        tf.summary.scalar("inside", tf.size(word))
        return tf.contrib.lookup.index_table_from_tensor(["a", "b"]).lookup(word) + shift

    iterator = Dataset.from_tensor_slices(["b", "a"]).map(function).make_initializable_iterator()
    element = iterator.get_next()
    session.run(iterator.initializer)
    session.run([shift.initializer, tf.tables_initializer()])
    assert session.run(element) == 11
    session.run(shift.assign(20))
    assert session.run(element) == 20
    assert tf.summary.merge_all() is None


def test_a_model_trains_on_a_dataset_that_reads_its_variable(session):
    weight = tf.Variable(1.0)
    x = Dataset.from_tensors(2.0).map(lambda x: x * weight).make_one_shot_iterator().get_next()
    session.run(weight.initializer)
    assert session.run(tf.gradients(x * weight, weight)) == [2.0]


def test_shuffling_is_seeded_uniform_and_within_its_buffer(session):
    def epochs(buffer_size, *settings):
        return whole(session, Dataset.range(4).shuffle(buffer_size, *settings).batch(4).repeat(240))

    orders = epochs(4, 1)
    assert orders == epochs(4, 1) != epochs(4, 2)
    assert epochs(4) != epochs(4)
    assert len(set(map(tuple, orders))) == 24
    assert len(set(map(tuple, epochs(4, None, False)))) == 1
    assert all(x <= place + 1 for order in epochs(2, 1) for place, x in enumerate(order))


def test_a_loop_may_concatenate_more_datasets_than_python_can_nest(session):
    dataset = one = Dataset.range(1)
    for _ in range(1100):
        dataset = dataset.concatenate(one)
    assert whole(session, dataset.batch(2000)) == [[0] * 1101]


def test_datasets_are_sampled_by_weight(session):
    constant = [Dataset.from_tensors(x).repeat() for x in (0, 1)]
    mixed = tf.data.experimental.sample_from_datasets(constant, [0.2, 0.8], seed=1)
    assert np.mean(whole(session, mixed.batch(2000).take(1))) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_cache_keeps_only_a_whole_reading(session, tmp_path, on_disk):
    read = []
    source = Dataset.from_generator(lambda: (read.append(i) or i for i in range(3)), tf.int64)
    cached = source.cache(tmp_path / "cache" if on_disk else "")
    assert whole(session, cached.take(1).concatenate(cached.repeat(2))) == [0, 0, 1, 2, 0, 1, 2]
    assert read == [0, 0, 1, 2]
    assert [path.name for path in tmp_path.iterdir()] == ["cache.tfrecord"] * on_disk


def test_an_error_names_the_file_and_the_record_and_reading_goes_on(session, tmp_path):
    rows = [example(tf, x=[1] * size) for size in (2, 3, 2)]
    path = tmp_path / "shard-7"
    session.run(tf.data.experimental.TFRecordWriter(path).write(Dataset.from_tensor_slices(rows)))
    records = tf.data.TFRecordDataset([path, tmp_path / "gone"])

    def parsed(feature):
        return records.map(lambda x: tf.parse_single_example(x, {"x": feature})["x"], 2).prefetch(1)

    element = parsed(tf.FixedLenFeature([2], tf.int64)).make_one_shot_iterator().get_next()
    where = f"shard-7, at offset {len(rows[0]) + 16}"
    assert session.run(element).tolist() == [1, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"(?s)Key: x.*3 values.*{where}"):
        session.run(element)
    assert session.run(element).tolist() == [1, 1]
    with pytest.raises(tf.errors.NotFoundError, match="gone"):
        session.run(element)
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{where} has shape \[3\].*padded"):
        whole(session, parsed(tf.FixedLenSequenceFeature([], tf.int64, True)).batch(2))


def test_a_generators_error_is_the_cause_and_its_arrays_are_copied(session):
    def generate():
        reused = np.zeros(1, "int64")
        for reused[0] in range(2):
            yield reused
        raise KeyError("label")

    element = (
        Dataset.from_generator(generate, tf.int64).batch(2).make_one_shot_iterator().get_next()
    )
    assert session.run(element).tolist() == [[0], [1]]
    with pytest.raises(tf.errors.UnknownError, match="KeyError") as caught:
        session.run(element)
    assert isinstance(caught.value.__cause__.__cause__, KeyError)


def test_a_fed_size_is_checked_when_the_iterator_starts(session):
    size = tf.placeholder(tf.int64, [])
    iterator = Dataset.range(3).batch(size).make_initializable_iterator()
    with pytest.raises(tf.errors.InvalidArgumentError, match="batch_size must be at least 1"):
        session.run(iterator.initializer, {size: 0})
    with pytest.raises(ValueError, match="buffer_size cannot be None"):
        Dataset.range(3).shuffle(None)


def test_csv_saved_by_a_spreadsheet_is_read(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'\xef\xbb\xbf1,"x"\r\n2,y\r\n')
    rows = tf.data.experimental.CsvDataset(tmp_path / "a.csv", [0, ""]).batch(2)
    found = slim.run(tf.data.experimental.get_single_element(rows))
    assert [each.tolist() for each in found] == [[1, 2], [b"x", b"y"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_byte_order_mark_is_no_part_of_the_first_line(session, tmp_path, encoding):
    path = tmp_path / "words.txt"
    path.write_text("cat\ndog\n", encoding, newline="\r\n")
    table = tf.contrib.lookup.index_table_from_file(path)
    names = tf.FIFOQueue(1, tf.string)
    session.run([table.initializer, names.enqueue(str(path))])
    assert session.run(table.lookup(["cat", "dog"])).tolist() == [0, 1]
    assert session.run(tf.TextLineReader().read(names).value) == b"cat"
    assert whole(session, tf.data.TextLineDataset(path)) == [b"cat", b"dog"]


def test_an_error_is_raised_after_the_dataset_itself_has_been_dropped():
    iterator = tf.data.Iterator.from_structure(tf.float32)
    failing = Dataset.from_tensors(0.0).map(lambda x: tf.check_numerics(1 / x, "bad"))
    slim.run(iterator.make_initializer(failing))
    del failing
    gc.collect()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"CheckNumerics.*bad"):
        slim.run(iterator.get_next())
