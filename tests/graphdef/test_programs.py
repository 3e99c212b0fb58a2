"""Files that TensorFlow wrote, and those written here, give what TensorFlow computed."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.graphdef.ops.unknown import Unknown
from tests.graphdef.programs import ONLY_TENSORFLOW, PROGRAMS, X, build
from tests.graphdef.record import assert_same, read, write
from tests.ops.catalogue import ROWS
from tests.ops.observing import Built

BOTH = [name for name in PROGRAMS if name not in ONLY_TENSORFLOW]


def expected(folder, name):
    with np.load(folder / f"{name}.npz") as arrays:
        return [arrays[f"arr_{place}"] for place in range(len(arrays))]


@pytest.mark.parametrize("name", PROGRAMS)
def test_tensorflows_file_runs_and_goes_on_training(name, recorded):
    assert_same(read(tf, name, recorded), expected(recorded, name), name)


@pytest.mark.parametrize("name", BOTH)
def test_a_file_written_here_does_too(name, recorded, tmp_path):
    write(tf, name, tmp_path)
    assert_same(read(tf, name, tmp_path), expected(recorded, name), name)


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_imported_graph_is_written_again(name, recorded, tmp_path):
    with tf.Session() as session:
        if saver := tf.train.import_meta_graph(recorded / f"{name}.meta"):
            saver.restore(session, recorded / name)
        tf.train.Saver(allow_empty=True).save(session, tmp_path / name)
        unknown = {x.type for x in session.graph.get_operations() if type(x.definition) is Unknown}
    assert unknown <= {"SaveV2"}
    assert_same(read(tf, name, tmp_path), expected(recorded, name), name)


@pytest.mark.parametrize("name", ["trained_through_loops", "trained_through_tensor_arrays"])
def test_new_gradients_pass_through_an_imported_loop(name, recorded):
    def slopes():
        loss, w = tf.get_collection("results")[0], tf.trainable_variables()[0]
        return slim.run(tf.gradients(loss, [w, loss.graph.get_tensor_by_name("x:0")]), {"x:0": X})

    build(tf, name)
    with tf.Graph().as_default():
        tf.train.import_meta_graph(recorded / f"{name}.meta")
        found = slopes()
    assert_same(found, slopes(), name)


@pytest.mark.parametrize("name", [x for x in PROGRAMS if "train" not in x and "updat" not in x])
def test_a_frozen_graph_has_no_variables_and_the_same_results(name, recorded):
    with tf.Session() as session:
        if saver := tf.train.import_meta_graph(recorded / f"{name}.meta"):
            saver.restore(session, recorded / name)
        wanted = [y.name for y in tf.get_collection("results")][
            : 2 if name == "functions" else None
        ]
        theirs = tf.MetaGraphDef.FromString((recorded / f"{name}.meta").read_bytes()).graph_def
        nodes = [each.removesuffix(":0") for each in wanted]
        frozen = tf.graph_util.convert_variables_to_constants(session, theirs, nodes)
        values = session.run(wanted, {"x:0": X})
    assert not [x.op for x in frozen.node if x.op.startswith(("Var", "Ref", "Assign", "Resource"))]
    with tf.Graph().as_default():
        tensors = tf.import_graph_def(frozen, return_elements=wanted, name="")
        feeds = {"x:0": X} if any(node.name == "x" for node in frozen.node) else {}
        assert_same([np.asarray(y) for y in slim.run(tensors, feeds)], values, name)


@pytest.mark.parametrize("name", [x for x, row in ROWS.items() if not row.notes][::3])
def test_an_op_of_the_catalogue_survives_a_file(name):
    built = Built(tf, ROWS[name])
    graph_def = built.graph.as_graph_def(add_shapes=True)
    if any(node.op.startswith("PyFunc") for node in graph_def.node) or built.initializers:
        pytest.skip("It needs Python, or a checkpoint.")
    copies = tf.import_graph_def(
        graph_def, return_elements=[y.name for y in built.outputs], name=""
    )
    found = slim.run(copies, {x.name: value for x, value in built.feeds.items()})
    for ours, theirs in zip(found, built.values(), strict=True):
        if theirs.dtype.kind in "fc":
            np.testing.assert_allclose(ours, theirs, 1e-3, 1e-4)
        else:
            np.testing.assert_array_equal(ours, theirs)
