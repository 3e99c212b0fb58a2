"""Event files, as the real TensorBoard reads them."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.compat.proto import summary_pb2

import slimlite as slim
from slimlite.compat import v1 as tf
from tests.training.models import Net, scalars

summary = slim.summary


def read(folder):
    return event_accumulator.EventAccumulator(str(folder)).Reload()


def test_tensorboard_reads_scalars_histograms_images_and_text(tmp_path):
    rng = np.random.default_rng(0)
    values, pixels = rng.normal(size=500), rng.integers(0, 256, (3, 4, 5, 3), "uint8")
    x = slim.placeholder("float32", [])
    summary.scalar("loss", x)
    summary.histogram("weights", values)
    summary.image("inputs", pixels, max_outputs=2)
    summary.text("note", slim.constant("größer"))
    merged = summary.merge_all()
    with summary.FileWriter(tmp_path / "new" / "folder") as writer:
        for step in (0, 2**40):
            writer.add_summary(slim.run(merged, {x: step + 0.5}), np.int64(step))
        board = read(writer.get_logdir())  # While the file is still open.

    assert [(e.step, e.value) for e in board.Scalars("loss")] == [(0, 0.5), (2**40, 2**40)]
    spread = board.Histograms("weights")[0].histogram_value
    assert (spread.min, spread.max, spread.num) == (values.min(), values.max(), 500)
    assert list(np.cumsum(spread.bucket)) == [(values < top).sum() for top in spread.bucket_limit]
    assert board.Tags()["images"] == ["inputs/image/0", "inputs/image/1"]
    picture = board.Images("inputs/image/1")[0]
    assert (picture.height, picture.width) == (4, 5)
    np.testing.assert_equal(
        np.array(Image.open(io.BytesIO(picture.encoded_image_string))), pixels[1]
    )
    assert board.Tensors("note")[0].tensor_proto.string_val == ["größer".encode()]
    assert board.SummaryMetadata("note").plugin_data.plugin_name == "text"


@pytest.mark.parametrize(
    "write",
    [
        lambda folder, session: summary.FileWriter(folder, session.graph),
        lambda folder, session: summary.FileWriter(folder).add_graph(session.graph),
        lambda folder, session: summary.FileWriter(folder, session.graph_def),
        lambda folder, session: summary.FileWriter(folder, graph_def=session.graph_def),
    ],
)
def test_tensorboard_reads_the_graph(write, tmp_path):
    Net()
    write(tmp_path, slim.Session())
    nodes = {node.name: node for node in read(tmp_path).Graph().node}
    conv = nodes["body/Conv2D"]
    assert (conv.op, conv.input) == ("Conv2D", ["images", "body/weights/read"])
    assert [d.size for d in conv.attr["_output_shapes"].list.shape[0].dim] == [-1, 6, 6, 4]
    sources = {name.lstrip("^").partition(":")[0] for n in nodes.values() for name in n.input}
    assert sources <= nodes.keys()


def test_resuming_hides_the_steps_that_were_lost(tmp_path):
    def train(steps):
        net = Net()
        summary.scalar("loss", net.loss)
        net.train(tmp_path, steps, save_summaries_secs=1e-9, save_interval_secs=1e-9)

    train(4)
    tf.train.update_checkpoint_state(tmp_path, tmp_path / "model.ckpt-2")
    train(5)
    assert [step for step, _ in scalars(tmp_path, "loss")] == [1, 2, 3, 4, 3, 4, 5]
    board = plugin_event_accumulator.EventAccumulator(str(tmp_path)).Reload()
    assert [event.step for event in board.Tensors("loss")] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("kind", [tf.Summary, summary.Summary, summary_pb2.Summary])
def test_writes_messages_built_by_hand(kind, tmp_path):
    summary.FileWriter(tmp_path).add_summary(kind(value=[kind.Value(tag="a", simple_value=0)]), 3)
    assert [(e.step, e.value) for e in read(tmp_path).Scalars("a")] == [(3, 0)]


@pytest.mark.parametrize(
    ("name", "tag"), [("top 1 (%)", "top_1____"), ("/a/b", "a/b"), ("Verlust ä", "Verlust__")]
)
def test_names_become_tags(name, tag):
    assert summary.Summary.FromString(summary.scalar(name, 1).eval()).value[0].tag == tag


def test_threads_may_share_a_writer(tmp_path):
    writer, value = summary.FileWriter(tmp_path), summary.scalar("a", 1).numpy()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda step: writer.add_summary(value, step), range(100)))
    assert sorted(e.step for e in read(tmp_path).Scalars("a")) == list(range(100))


def test_a_closed_writer_warns_until_it_is_reopened(tmp_path):
    writer, value = (
        summary.FileWriter(tmp_path, filename_suffix=".x"),
        summary.scalar("a", 1).eval(),
    )
    writer.close()
    with pytest.warns(UserWarning, match="closed"):
        writer.add_summary(value, 1)
    writer.reopen()
    writer.add_summary(value, 2)
    assert (scalars(tmp_path, "a"), len(list(tmp_path.glob("*.x")))) == ([(2, 1)], 2)


def test_a_writer_outlives_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer, value = summary.FileWriter("logs"), summary.scalar("a", 1).eval()
    shutil.rmtree("logs")
    monkeypatch.chdir(tmp_path.parent)
    writer.add_summary(value, 2)
    board = read(tmp_path / "logs")
    assert ([e.step for e in board.Scalars("a")], board.file_version) == ([2], 2)


def test_events_say_which_field_they_hold(tmp_path):
    summary.FileWriter(tmp_path).add_summary(summary.scalar("a", 0).eval())
    first, second = tf.train.summary_iterator(*tmp_path.iterdir())
    assert (first.WhichOneof("what"), second.WhichOneof("what")) == ("file_version", "summary")
    assert second.summary.value[0].WhichOneof("value") == "simple_value"
    assert not second.HasField("meta_graph_def")


def test_reading_passes_over_a_cut_end_and_refuses_damage(tmp_path):
    summary.FileWriter(tmp_path).add_summary(slim.run(summary.scalar("a", 1)))
    [path] = tmp_path.iterdir()
    data = path.read_bytes()
    path.write_bytes(data[:-3])
    assert [event.file_version for event in tf.train.summary_iterator(path)] == ["brain.Event:2"]
    path.write_bytes(data[:-6] + b"\xff" + data[-5:])
    with pytest.raises(slim.errors.DataLossError, match="damaged"):
        list(tf.train.summary_iterator(path))


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda writer: summary.scalar("a", [1, 2]), ValueError, "one number"),
        (lambda writer: summary.scalar(1.0, "a"), TypeError, "name first"),
        (lambda writer: summary.image("a", np.ones((4, 4, 3))), ValueError, "batch, height"),
        (lambda writer: summary.histogram("a", [np.nan]).eval(), ValueError, "Nan in summary"),
        (lambda writer: writer.add_summary(summary.scalar("a", 1)), TypeError, "running"),
        (lambda writer: writer.add_summary(0.5), TypeError, "bytes"),
        (lambda writer: writer.add_graph("graph.pb"), TypeError, "session.graph"),
        (lambda writer: writer.add_graph(slim.Graph(), 0, slim.Graph()), ValueError, "not both"),
    ],
)
def test_mistakes_are_named(use, error, message, tmp_path):
    with pytest.raises(error, match=message):
        use(summary.FileWriter(tmp_path))
