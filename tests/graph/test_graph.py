import gc
import threading
import weakref

import numpy as np
import pytest

import slimlite as slim
from slimlite.graph import graph as graph_module


@pytest.fixture
def forgetful(monkeypatch):
    """The default graph as it is before `compat.install()`, with the cycle collector off."""
    monkeypatch.setattr(graph_module._Process, "keeps_every_op", False)
    slim.reset_default_graph()
    gc.disable()
    yield
    gc.enable()


def test_op_names_are_unique_whatever_their_case():
    names = [slim.constant(1, name=name).op.name for name in ["a", "a", "A", "a_1", "a"]]
    assert names == ["a", "a_1", "A_2", "a_1_1", "a_3"]


def test_name_scopes_nest_reenter_and_reset():
    with slim.name_scope("outer") as outer, slim.name_scope("inner") as inner:
        with slim.name_scope(outer), slim.name_scope("inner") as second, slim.name_scope(None):
            assert slim.constant(1).name == "Const:0"
    assert (inner, second) == ("outer/inner/", "outer/inner_1/")


def test_a_new_graph_starts_at_the_root_and_the_old_one_keeps_its_place():
    with slim.name_scope("outer"), slim.variable_scope("model", reuse=True):
        with slim.Graph().as_default():
            assert slim.get_variable("w", []).name == "w:0"
        assert slim.constant(1).name == "outer/model/Const:0"


def test_ops_go_to_the_graph_of_their_inputs():
    with slim.Graph().as_default() as graph:
        x = slim.placeholder("float32", [1, 4, 4, 1])
    assert slim.conv2d(x * 2, 3, 1).graph is graph
    assert slim.get_default_graph().get_operations() == []
    with pytest.raises(ValueError, match="must be from the same graph"):
        x + slim.constant(1.0)


def test_the_default_graph_is_shared_by_threads_but_an_entered_one_is_not():
    seen, usual = [], slim.get_default_graph()
    with slim.Graph().as_default():
        thread = threading.Thread(target=lambda: seen.append(slim.get_default_graph()))
        thread.start()
        thread.join()
        with pytest.raises(AssertionError, match="Leave that block first"):
            slim.reset_default_graph()
    assert seen == [usual]


@pytest.mark.parametrize("name", ["two words", "_private", "a:0"])
def test_bad_names_are_refused(name):
    with pytest.raises(ValueError, match="not a valid scope name"):
        slim.constant(1, name=name)


def test_looking_up_by_name():
    y = slim.max_pool2d(slim.placeholder("float32", [1, 4, 4, 1]), 2, scope="pool1")
    graph = y.graph
    assert graph.get_tensor_by_name("pool1/MaxPool:0") is y
    assert y.op.get_attr("ksize") == [1, 2, 2, 1] and y.op.get_attr("padding") == b"VALID"
    assert y.op.inputs[0].consumers() == [y.op]
    with pytest.raises(KeyError, match="Did you mean 'pool1/MaxPool'"):
        graph.get_tensor_by_name("pool1/Maxpol:0")
    with pytest.raises(ValueError, match="looks like 'pool1/MaxPool:0'"):
        graph.get_tensor_by_name("pool1/MaxPool")


def test_collections_filter_by_the_start_of_the_name():
    items = [slim.constant(1, name=name) for name in ("conv1/a", "conv10/a", "x/conv1")]
    for item in [*items, "nameless"]:
        slim.add_to_collection("things", item)
    assert slim.get_collection("things", "conv1") == items[:2]
    assert slim.get_collection("things", "conv1/") == items[:1]
    slim.get_collection("things").clear()
    assert len(slim.get_collection("things")) == 4


def test_a_finalized_graph_still_runs_but_takes_no_ops():
    y = slim.Variable(2.0) * 3
    y.graph.finalize()
    assert y.numpy() == 6
    with pytest.raises(RuntimeError, match="finalized"):
        y + 1


def test_building_never_evaluates():
    x = slim.placeholder("float32", [2])
    built = [np.ones(2) * x, np.float32(2) - x, np.ones(2) < x, slim.convert_to_tensor([x[0], 3])]
    assert [y.op.type for y in built] == ["Mul", "Sub", "Greater", "Pack"]
    assert (x == x, x == x + 0, len({x, x})) == (True, False, 1)
    with pytest.raises(TypeError, match="as a Python bool"):
        bool(x > 0)


def test_sizes_computed_from_shapes_stay_static_where_they_can():
    x = slim.placeholder("float32", [None, 6, 8, 3])
    sizes = slim.array.shape(x)
    assert slim.array.reshape(x, [sizes[0], sizes[1] * sizes[2], 3]).shape == [None, 48, 3]
    assert slim.image.resize_bilinear(x, sizes[1:3] // 2).shape == [None, 3, 4, 3]


def test_set_shape_adds_knowledge_and_refuses_contradictions():
    x = slim.placeholder("float32")
    x.set_shape([None, 3])
    x.set_shape([2, None])
    assert x.get_shape().as_list() == [2, 3]
    with pytest.raises(ValueError, match="incompatible"):
        x.set_shape([2, 4])


def test_layers_on_arrays_are_freed_with_their_last_reference(forgetful):
    y = slim.max_pool2d(np.ones((1, 64, 64, 4), "float32"), 2, scope="pool")
    y.numpy()
    copy = weakref.ref(y.op.inputs[0].op.definition.value)
    del y
    assert copy() is None
    with pytest.raises(KeyError, match="frees an op that nothing refers to"):
        slim.get_default_graph().get_tensor_by_name("pool/MaxPool:0")


def test_arrays_are_freed_after_a_layer_with_weights_has_run(forgetful):
    y = slim.conv2d(np.ones((1, 16, 16, 4), "float32"), 2, 3, activation_fn=None)
    y.numpy()
    copy = weakref.ref(y.op.inputs[0].op.inputs[0].op.definition.value)
    del y
    assert copy() is None


def test_what_the_default_graph_keeps(forgetful):
    slim.nn.relu(slim.placeholder("float32"), name="fed")
    slim.Variable(1.0, name="variable")
    slim.flatten(np.ones((1, 2)), outputs_collections="points", scope="collected")
    names = {op.name for op in slim.get_default_graph().get_operations()}
    assert {"fed", "variable", "collected/flatten/Reshape"} <= names


def test_an_explicit_graph_keeps_every_op(forgetful):
    with slim.Graph().as_default() as graph:
        slim.constant(1, name="loose")
    assert slim.run(graph.get_tensor_by_name("loose:0")) == 1


def test_a_tensor_keeps_its_attributes_when_only_its_op_is_held(forgetful):
    x = slim.constant([1.0])
    x.note, op = "kept", x.op
    del x
    assert op.outputs[0].note == "kept"


def test_no_pass_over_a_long_chain_recurses(forgetful):
    y = x = slim.constant(np.zeros(100, "float32"))
    one = slim.constant(1.0)
    for _ in range(3000):
        y = y + one
    assert y.numpy()[0] == 3000 and slim.gradients(y, x)[0].numpy()[0] == 1
    with slim.Session(optimize=False) as session:
        assert session.run(y)[0] == 3000
