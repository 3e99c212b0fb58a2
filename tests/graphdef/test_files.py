"""Writing and opening MetaGraphs, frozen graphs and SavedModels."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.cli import main
from slimlite.compat.adapters.freeze_graph import freeze_graph
from slimlite.ops.base import Op
from tests.graphdef.programs import X


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder("float32", [None, 6, 6, 3], "x")
        training = tf.placeholder_with_default(False, [], "training")
        options = {"is_training": training, "updates_collections": None}
        net = slim.conv2d(x, 2, 3, normalizer_fn=slim.batch_norm, normalizer_params=options)
        tf.identity(net, "y")
        session.run(tf.global_variables_initializer())
        yield session


def y_of(session, scope=""):
    return session.run(f"{scope}y:0", {f"{scope}x:0": X})


def y_in(graph_def):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return y_of(session)


def test_collections_and_the_saver_come_back_under_a_scope(session):
    things = {"numbers": [3], "reals": [0.5], "words": [b"a"]}
    for key, (item,) in {**things, "objects": [object()]}.items():
        tf.add_to_collection(key, item)
    tf.add_to_collection("weights", weights := tf.trainable_variables()[0])
    saver = tf.train.Saver({f"old/{x.op.name}": x for x in tf.global_variables()}, max_to_keep=2)
    saver.save(session, "model")
    with tf.Graph().as_default(), tf.Session() as other:
        copy = tf.train.import_meta_graph("model.meta", import_scope="a")
        copy.restore(other, "model")
        np.testing.assert_array_equal(y_of(other, "a/"), y_of(session))
        assert {key: tf.get_collection(key) for key in things} == things
        assert tf.get_collection("weights") == tf.trainable_variables()[:1]
        assert tf.get_collection("weights")[0].name == f"a/{weights.name}"
        for step in range(3):
            copy.save(other, "again/model", step)
    assert tf.train.list_variables("again") == tf.train.list_variables("model")
    assert sorted(Path("again").glob("*.meta")) == [Path(f"again/model-{n}.meta") for n in (1, 2)]


def test_the_savers_nodes_are_in_the_graph_def_and_restore(session):
    saver = tf.train.Saver()
    path, saver_def = saver.save(session, "model", write_meta_graph=False), saver.as_saver_def()
    assert not os.path.exists("model.meta")
    with tf.Graph().as_default(), tf.Session() as other:
        tf.import_graph_def(session.graph_def, name="")
        other.run(saver_def.restore_op_name, {saver_def.filename_tensor_name: path})
        np.testing.assert_array_equal(y_of(other), y_of(session))


def test_importing_over_the_same_model_names_the_clash(session):
    tf.train.Saver().save(session, "model")
    version = session.graph.version
    with pytest.raises(ValueError, match=r"model.meta: The graph has Conv/weights already.*3 more"):
        tf.train.import_meta_graph("model.meta")
    assert session.graph.version == version


def test_a_scope_is_exported_with_its_inputs_unbound():
    x = tf.placeholder("float32", [], "x")
    with tf.variable_scope("part"):
        tf.multiply(x, tf.get_variable("w", initializer=3.0), "y")
    tf.train.export_meta_graph(
        "part.txt", export_scope="part", as_text=True, strip_default_attrs=True
    )
    with tf.Graph().as_default():
        with pytest.raises(ValueError, match="unbound input"):
            tf.train.import_meta_graph("part.txt")
        tf.train.import_meta_graph("part.txt", input_map={"$unbound_inputs_x": 2.0})
        assert (slim.run("y:0"), tf.global_variables()[0].name) == (6, "w:0")


class Twice(Op):
    def compute(self, x):
        return x * 2


class Lowered(Twice):
    def lowered(self, x):
        return [x + x]


def test_a_graph_that_no_file_can_hold_still_gets_its_checkpoint_and_its_drawing(session):
    saver = tf.train.Saver()
    saver.save(session, "model")
    Twice()(1.0, name="mine")
    with pytest.raises(NotImplementedError, match=r"mine, built at .* is a Twice"):
        session.graph.as_graph_def()
    with pytest.warns(UserWarning, match="without its .meta file") as caught:
        for _ in range(2):
            saver.restore(session, saver.save(session, "model"))
    assert len(caught) == 1 and not os.path.exists("model.meta")
    tf.summary.FileWriter("logs", session.graph)
    _, event = tf.train.summary_iterator(next(Path("logs").iterdir()))
    assert {"Twice", "Conv2D"} <= {x.op for x in tf.GraphDef.FromString(event.graph_def).node}


def test_a_users_op_is_written_in_its_lowered_form_and_the_graph_stays_as_it_was():
    y = Lowered()(tf.placeholder("float32", name="x"), name="y")
    version = y.graph.version
    np.testing.assert_array_equal(y_in(y.graph.as_graph_def()), X * 2)
    assert (y.graph.version, y.op.node_def.input) == (version, ["x"])


def test_updates_wait_for_every_gradient():
    a, b = tf.Variable(2.0, name="a"), tf.Variable(3.0, name="b")
    tf.train.GradientDescentOptimizer(1.0).minimize(a * b)
    graph_def = a.graph.as_graph_def()
    steps = [node for node in graph_def.node if node.op == "ApplyGradientDescent"]
    for step, other in (steps, steps[::-1]):
        before = tf.graph_util.extract_sub_graph(graph_def, [step.name]).node
        assert other.input[2] in [node.name for node in before]


def test_freezing_leaves_nothing_that_takes_a_variable(session):
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    assert not [x for x in frozen.node if x.op.startswith(("Assign", "Ref", "Variable"))]
    np.testing.assert_allclose(y_in(frozen), y_of(session), atol=1e-5)
    lean = tf.graph_util.remove_training_nodes(frozen, ["y"])
    assert "Conv/weights/read" in {x.name for x in frozen.node} - {x.name for x in lean.node}
    np.testing.assert_allclose(y_in(lean), y_of(session), atol=1e-5)
    kept = tf.graph_util.convert_variables_to_constants(
        session, session.graph_def, ["y"], None, ["Conv/weights"]
    )
    assert [x.name for x in kept.node if x.op == "VariableV2"] == ["Conv/weights"]
    with pytest.raises(AssertionError, match=r"y:0 is not in graph.*its node is 'y'"):
        tf.graph_util.extract_sub_graph(frozen, ["y:0"])


@pytest.mark.parametrize("training", [False, True])
def test_updates_that_tensorflows_freezing_leaves_behind_do_no_harm(session, training):
    frozen = tf.graph_util.extract_sub_graph(session.graph_def, ["y"])
    for node in (node for node in frozen.node if node.op == "VariableV2"):
        value = tf.AttrValue(tensor=tf.make_tensor_proto(session.run(f"{node.name}:0")))
        node.CopyFrom(tf.NodeDef(name=node.name, op="Const", attr={"value": value}))
    (y,) = tf.import_graph_def(frozen, {"x": X, "training": training}, ["y:0"])
    found = session.run(y)
    np.testing.assert_allclose(
        found, session.run("y:0", {"x:0": X, "training:0": training}), atol=1e-5
    )


def test_freeze_graph_takes_each_kind_of_file(session):
    tf.train.Saver().save(session, "model")
    tf.train.write_graph(session.graph, ".", "graph.pbtxt")
    x, y = map(session.graph.get_tensor_by_name, ["x:0", "y:0"])
    tf.saved_model.simple_save(session, "saved", {"x": x}, {"y": y})
    frozen = freeze_graph("graph.pbtxt", "", False, "model", "y", "", "", "", True, "")
    np.testing.assert_allclose(y_in(frozen), y_of(session), atol=1e-5)
    command = ["run", "-m", "tensorflow.python.tools.freeze_graph", "--output_node_names=y"]
    for flags in (
        "--input_meta_graph=model.meta --input_checkpoint=model",
        "--input_saved_model_dir saved",
    ):
        assert not run_command(
            *command, *flags.split(), "--output_graph=f.pb", "--input_binary=true"
        )
        np.testing.assert_allclose(
            y_in(tf.GraphDef.FromString(Path("f.pb").read_bytes())), y_of(session), atol=1e-5
        )


def run_command(*arguments):

    return subprocess.call([sys.executable, "-m", "slimlite", *arguments])


def test_a_saved_model_has_its_signatures_assets_and_main_op():
    Path("words.txt").write_text("cat\ndog\n")
    with tf.Graph().as_default(), tf.Session() as session:
        table = tf.contrib.lookup.index_to_string_table_from_file("words.txt")
        x = tf.placeholder("int64", [None])
        y = table.lookup(x + tf.Variable(np.int64(1)))
        session.run(tf.global_variables_initializer())
        signature = tf.saved_model.predict_signature_def({"number": x}, {"word": y})
        builder = tf.saved_model.builder.SavedModelBuilder("saved/1")
        assets = tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"name": signature}, assets, main_op=tf.tables_initializer()
        )
        builder.add_meta_graph(["train"])
        builder.save(as_text=True)
    os.remove("words.txt")
    with tf.Session() as session:
        loaded = tf.saved_model.loader.load(session, [tf.saved_model.SERVING], "saved/1", "a")
        assert loaded.signature_def["name"] == signature
        y = tf.saved_model.get_tensor_from_tensor_info(signature.outputs["word"], None, "a")
        assert session.run(y, {f"a/{x.name}": [0]}).tolist() == [b"dog"]
        with pytest.raises(RuntimeError, match=r"It has \['serve'\] and \['train'\]"):
            tf.saved_model.loader.load(session, ["gpu"], "saved/1")
        with pytest.raises(OSError, match="There is one in saved/1"):
            tf.saved_model.loader.load(session, ["serve"], "saved")
    assert slim.Model.load("saved/1")([-1, 0]).tolist() == [b"cat", b"dog"]
    with pytest.raises(AssertionError, match="isn't empty"):
        tf.saved_model.Builder("saved/1")


def test_opening_a_saved_model_writes_no_file(session):
    builder = tf.saved_model.Builder("saved")
    builder.add_meta_graph_and_variables(session, ["serve"], main_op=tf.write_file("out", "text"))
    builder.save()
    with tf.Session(graph=tf.Graph()) as other, pytest.raises(tf.errors.PermissionDeniedError):
        tf.saved_model.loader.load(other, ["serve"], "saved")
    assert not os.path.exists("out")


@pytest.mark.parametrize("load", [tf.train.import_meta_graph, slim.Model.load])
def test_another_kind_of_file_is_named_for_what_it_is(session, load):
    tf.train.Saver().save(session, "model")
    whole = Path("model.meta").read_bytes()
    for name, contents, message in [
        ("cut.meta", whole[: len(whole) // 2], "cut short"),
        ("empty.pb", b"", "is empty"),
        ("lfs.pb", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        ("page.pb", b"<!DOCTYPE html><html>", "HTML"),
        ("lite.pb", b"\x18\0\0\0TFL3" + bytes(32), "TensorFlow Lite"),
        ("model.index", None, "is a checkpoint"),
        ("model.data-00000-of-00001", None, "is a checkpoint"),
        ("deep.pbtxt", b"node { attr { value { func { " + b"attr { value { func { " * 2000, ""),
    ]:
        if contents is not None:
            Path(name).write_bytes(contents)
        with pytest.raises(tf.errors.DataLossError, match=f"{name} .*{message}"):
            load(name)
    with pytest.raises(OSError, match=r"absent.meta does not exist"):
        load("absent.meta")


def test_a_frozen_graph_is_not_a_meta_graph_and_text_may_come_from_windows(session, capsys):
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    with pytest.raises(tf.errors.DataLossError, match="It is a frozen graph"):
        tf.train.import_meta_graph(tf.train.write_graph(frozen, ".", "f.pb", as_text=False))
    Path("f.pbtxt").write_text(str(frozen), "utf-8-sig", newline="\r\n")
    np.testing.assert_allclose(slim.Model.load("f.pbtxt")(X), y_of(session), atol=1e-5)
    assert main(["check", "f.pbtxt"]) == 0
    assert "has all of the op types" in capsys.readouterr().out
