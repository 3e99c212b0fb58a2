"""`Model.load` and the commands, on graph files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.cli import main
from tests.export.runtime import assert_same, load, noise
from tests.graphdef.conftest import recorded  # noqa: F401
from tests.graphdef.programs import X

IMAGES = noise(2, 8, 8, 3)


def net(images, is_training=False):
    with slim.variable_scope("Net"):
        with slim.variable_scope(tf.get_variable_scope()):
            options = {
                "normalizer_fn": slim.batch_norm,
                "normalizer_params": {"is_training": is_training},
            }
            y = slim.conv2d(images, 4, 3, scope="conv1", **options)
            y = slim.separable_conv2d(y, 6, 3, depth_multiplier=1, rate=2, scope="conv2")
        y = slim.max_pool2d(y, 2, scope="pool")
        return tf.identity(
            slim.fully_connected(tf.reduce_mean(y, [1, 2]), 5, None, scope="fc"), "y"
        )


@pytest.fixture(autouse=True)
def built(tmp_path, monkeypatch):
    """The net in each kind of file, and what it gives for IMAGES."""
    monkeypatch.chdir(tmp_path)
    with tf.Graph().as_default(), tf.Session() as session, slim.capture() as layers:
        x = tf.placeholder("float32", [None, None, None, 3], "input")
        y = net(x, tf.placeholder("bool", [], "is_training"))
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "serving/model")
        tf.saved_model.simple_save(session, "saved", {"picture": x}, {"scores": y})
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["Net/y"])
        tf.train.write_graph(frozen, ".", "frozen.pb", as_text=False)
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(y * tf.placeholder("float32")))
        session.run(
            tf.variables_initializer(tf.global_variables()[len(slim.get_model_variables()) :])
        )
        tf.train.Saver().save(session, "training/model")
        return session.run({"y": y, **layers}, {x: IMAGES, "is_training:0": False})


@pytest.mark.parametrize(
    "path", ["frozen.pb", "saved", "serving/model.meta", "serving/model", "serving"]
)
def test_each_kind_of_file_is_a_whole_model(path, built):
    model = slim.Model.load(path)
    assert_same(model(IMAGES), built["y"])
    assert_same(pickle.loads(pickle.dumps(model)).map(IMAGES, batch_size=1), built["y"])
    points = model.end_points(IMAGES)
    assert [x for x in points if x in built] == ["Net/conv1", "Net/conv2", "Net/pool", "Net/fc"]
    for name in built.keys() & points.keys():
        assert_same(points[name], built[name])
    ours, theirs = model.describe(IMAGES), slim.Model(net).describe(IMAGES)
    assert (ours.parameters, ours.multiply_adds) == (theirs.parameters, theirs.multiply_adds)
    for name in ("Net/conv1", "Net/conv2", "Net/fc"):
        assert ours.layers[name] == theirs.layers[name]
    model.export_onnx("m.onnx")
    (found,) = load("m.onnx")(**dict.fromkeys(model.fn.inputs, IMAGES)).values()
    assert_same(found, built["y"])


def test_a_training_graph_lists_its_candidates_and_takes_names(built):
    with pytest.raises(
        ValueError, match=r"model.meta: .*outputs plain.*\n  Net/fc/BiasAdd:0  float32"
    ):
        slim.Model.load("training/model.meta")
    assert_same(slim.Model.load("training", outputs="Net/y")(IMAGES), built["y"])
    model = slim.Model.load("training", "Net/pool/MaxPool", {"a": "Net/y:0"})
    assert_same(model(built["Net/pool"])["a"], built["y"])
    with pytest.raises(ValueError, match="need more inputs than are named:\n  input:0"):
        slim.Model.load("frozen.pb", "is_training", "Net/y")
    with pytest.raises(ValueError, match=r"outputs names 'Net/yy'.*'Net/y'"):
        slim.Model.load("frozen.pb", outputs="Net/yy")


def test_a_pipeline_is_cut_where_the_user_says():
    batch = tf.data.Dataset.from_tensors((IMAGES, [1])).make_one_shot_iterator().get_next()
    y = tf.identity(slim.max_pool2d(batch[0], 2), "y")
    tf.train.export_meta_graph("fed.meta", graph=y.graph)
    with pytest.raises(ValueError, match=r"inputs plain.*\n  IteratorGetNext:0"):
        slim.Model.load("fed.meta", outputs="y")
    assert slim.Model.load("fed.meta", "IteratorGetNext:0", "y")(IMAGES).shape == (2, 4, 4, 3)


def test_inputs_and_weights_that_do_not_fit_are_named():
    model = slim.Model.load("frozen.pb")
    with pytest.raises(ValueError, match=r"takes input:0 as float32\[\?, \?, \?, 3\]"):
        model(IMAGES[..., :1])
    with pytest.raises(TypeError, match="not as uint8"):
        model(IMAGES.astype("uint8"))
    Path("serving/model.meta").rename("alone.meta")
    with pytest.raises(tf.errors.NotFoundError, match="no checkpoint beside it"):
        slim.Model.load("alone.meta")
    assert_same(slim.Model.load("alone.meta", checkpoint="serving")(IMAGES), model(IMAGES))


def test_tensorflows_dilation_is_described_as_a_dilated_convolution(recorded):  # noqa: F811
    table = slim.Model.load(recorded / "dilated.meta", outputs="result").describe(X)
    first = next(iter(table.layers.values()))
    assert (first.multiply_adds, first.receptive_field) == (6 * 6 * 2 * 27, (5, 5))


def test_the_tools_work_on_an_imported_graph():
    graph_def = tf.GraphDef.FromString(Path("frozen.pb").read_bytes())
    x, y = tf.import_graph_def(graph_def, {"is_training": False}, ["input:0", "Net/y:0"], "")
    assert "Net/conv1" in slim.statistics(y, {x: IMAGES})
    assert slim.saliency(y[:, 0], y, {x: IMAGES})["Net/conv2"].shape == (2, 8, 8)
    drawing = slim.draw(y).svg
    assert all(f">{name}<" in drawing for name in ("conv1", "conv2", "pool", "fc"))
    assert "weights" not in drawing
    assert "Net/conv2" in slim.report(y, "report.html", {x: IMAGES}).read_text("utf-8")


def test_the_commands_take_a_graph_file(capsys, built):
    Image.fromarray(np.zeros((8, 8, 3), "uint8")).save("a.png")
    assert main(["describe", "saved", "--size", "8"]) == 0
    assert (
        main(["inspect", "frozen.pb", "--input", "a.png", "--report", "r.html", "--saliency"]) == 0
    )
    assert capsys.readouterr().out.count("Net/conv2") == 2
    assert main(["describe", "training"]) == 1
    assert "name them with --to" in capsys.readouterr().err
    assert main(["export", "training", "--to", "Net/y", "-o", "again.pb"]) == 0
    assert_same(slim.Model.load("again.pb")(IMAGES), built["y"])
    assert main(["export", "again.pb", "-o", "m.onnx"]) == 0
    assert_same(load("m.onnx")(input=IMAGES)["Net/y"], built["y"])
    assert main(["export", "again.pb", "-o", "again.pb"]) == 1


def test_check_lists_the_ops_that_cannot_run(capsys):
    assert main(["check", "saved", "training/model.meta"]) == 0
    graph_def = tf.GraphDef.FromString(Path("frozen.pb").read_bytes())
    for node in (node for node in graph_def.node if node.op == "Relu"):
        node.op = "Mystery"
    tf.train.write_graph(graph_def, ".", "odd.pb", as_text=False)
    assert main(["check", "odd.pb"]) == 1
    assert "conv1/Relu and 1 more (Mystery): slimlite has no op" in capsys.readouterr().out
