import os

import numpy as np
import onnx
import pytest

import slimlite as slim
from slimlite import errors
from slimlite.export import protos
from tests.export.runtime import assert_same, check, load, node_types, noise


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def images():
    return slim.placeholder("float32", [None, None, None, 3], "images")


def shapes(values):
    return {
        each.name: [d.dim_param or d.dim_value or None for d in each.type.tensor_type.shape.dim]
        for each in values
    }


def test_names_and_open_sizes_are_kept(images, path):
    slim.placeholder("int32", [None], "labels")
    net = slim.conv2d(images, 5, 3, scope="conv1")
    slim.export_onnx((net, {"same": net, "images": images, "pair": [net, -net]}), path)
    graph = onnx.load(path).graph
    assert shapes(graph.input) == {"images": ["images_batch", "images_axis1", "images_axis2", 3]}
    assert list(shapes(graph.output)) == ["conv1/Relu", "same", "images", "pair/0", "pair/1"]
    assert shapes(graph.output)["same"] == [None, None, None, 5]
    results = load(path)(images=noise(2, 4, 5, 3))
    assert_same(results["pair/1"], -slim.run(net, {images: noise(2, 4, 5, 3)}))


def test_a_run_of_layers_has_a_transpose_at_each_end_only(path):
    def build(x):
        with slim.arg_scope([slim.batch_norm], is_training=False):
            net = slim.conv2d(x - [1, 2, 3], 4, 3, 2, normalizer_fn=slim.batch_norm)
        net += slim.separable_conv2d(net, 4, 3, 1, normalizer_fn=slim.batch_norm)
        net *= slim.conv2d(slim.math.reduce_mean(net, [1, 2], True), 4, 1)
        net = slim.array.concat([net, slim.avg_pool2d(net, 3, 1, "SAME")[..., :2]], 3)
        net = slim.array.pad(
            slim.math.maximum(net, net * noise(6)), [[0, 0], [1, 1], [1, 1], [0, 0]]
        )
        return slim.conv2d_transpose(slim.resize2d(slim.max_pool2d(net, 2), (5, 7)), 2, 3, 2)

    check(build, [None, None, None, 3], [noise(2, 9, 8, 3)], path)
    assert node_types(path)["Transpose"] == 2


def test_what_depends_on_variables_alone_is_folded(path):
    def build(x):
        weights = slim.Variable(noise(1, 1, 3, 2))
        unit = weights / slim.math.sqrt(slim.math.reduce_sum(weights**2))
        return slim.nn.conv2d(x, unit, 1, "SAME")

    check(build, [None, 4, 4, 3], [noise(1, 4, 4, 3)], path)
    assert node_types(path) == {"Transpose": 2, "Conv": 1, "Identity": 1}


def switchable(images, is_training):
    with slim.arg_scope([slim.batch_norm], is_training=is_training, updates_collections=None):
        net = slim.conv2d(images, 4, 3, normalizer_fn=slim.batch_norm)
        return slim.conv2d(net, 2, 3, normalizer_fn=slim.batch_norm)


def test_defaults_and_feeds_decide_branches_and_dropout(images, path):
    is_training, keep = slim.placeholder_with_default(False, []), slim.placeholder("float32", [])
    net = slim.dropout(switchable(images, is_training), 0.5, is_training=is_training)
    net = slim.nn.dropout(net, keep)
    slim.export_onnx({"y": net}, path, feeds={keep: 1})
    assert set(node_types(path)) == {
        "Transpose",
        "Conv",
        "BatchNormalization",
        "Relu",
        "Identity",
    } | {"Mul"}
    example = noise(2, 5, 5, 3)
    assert_same(load(path)(images=example)["y"], slim.run(net, {images: example, keep: 1}))


def test_a_fed_flag_becomes_an_input_that_chooses_the_branch(images, path):
    flag = slim.placeholder_with_default(False, [])
    inner = switchable(images, flag)

    def nested():
        positive = slim.math.reduce_mean(images) > 0
        return slim.cond(positive, lambda: slim.max_pool2d(inner, 2) + 1, lambda: images[..., :2])

    net = slim.cond(flag, nested, lambda: slim.cond(flag, lambda: inner, lambda: -inner))
    slim.export_onnx({"y": net, "inner": inner}, path, inputs={"training": flag})
    run = load(path)
    for training, shift in [(False, 1), (True, 1), (True, -1)]:
        example = noise(2, 6, 5, 3) + shift
        actual = run(images=example, training=np.array(training))["y"]
        assert_same(actual, slim.run(net, {images: example, flag: training}))


def test_an_inner_tensor_can_be_the_input(images, path):
    inner = slim.conv2d(images, 2, 3)
    slim.export_onnx({"y": inner + 1}, path, inputs={"features": inner})
    assert_same(load(path)(features=noise(1, 2, 2, 2))["y"], noise(1, 2, 2, 2) + 1)


def test_the_weights_are_the_default_sessions(images, path):
    scale = slim.Variable(1.0)
    with slim.Session() as session:
        session.load({scale: 7})
        slim.export_onnx({"y": images * scale}, path)
    assert_same(load(path)(images=noise(1, 1, 1, 3))["y"], noise(1, 1, 1, 3) * 7)
    with pytest.raises(errors.FailedPreconditionError, match="Use that Session"):
        slim.export_onnx(images * scale, path)


def test_dropout_in_training_warns(images, path):
    with pytest.warns(UserWarning, match="is_training=False"):
        slim.export_onnx({"y": slim.dropout(images, 0.5)}, path)
    values = load(path)(images=np.ones((1, 30, 30, 3), "float32"))["y"]
    assert set(values.flat) == {0, 2}


def test_every_refused_op_is_listed_with_its_layer_and_the_old_file_stays(images, path):
    def looped(x):
        total = slim.Variable(0.0)
        return slim.while_loop(lambda y: total < 9, lambda y: y + total.assign_add(1), [x])

    counter = slim.Variable(0.0)
    net = slim.conv2d(images, 2, 1, activation_fn=looped, scope="first") * counter.assign_add(1)
    net = slim.conv2d(slim.array.cast(net, "float64"), 2, 1, scope="second")
    path.write_bytes(b"old")
    with pytest.raises(errors.UnimplementedError) as caught:
        slim.export_onnx(net, path)
    for part in ("While", "in layer first", "AssignAdd", "float64", "in layer second", __file__):
        assert part in str(caught.value)
    assert (os.listdir(path.parent), path.read_bytes()) == ([path.name], b"old")


def test_a_failed_write_leaves_no_partial_file(images, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(errors.ResourceExhaustedError, match="No space"):
        slim.export_onnx(-images, path)
    assert (os.listdir(path.parent), path.read_bytes()) == ([path.name], b"old")


def test_weights_beyond_the_protobuf_limit_go_in_a_second_file(path, monkeypatch):
    monkeypatch.setattr(protos, "_MOST_INLINE", 10_000)
    check(
        lambda x: slim.repeat(x, 2, slim.conv2d, 30, 3), [1, 4, 4, 30], [noise(1, 4, 4, 30)], path
    )
    assert sorted(os.listdir(path.parent)) == ["model.onnx", "model.onnx.data"]
    assert path.stat().st_size < 10_000


def test_mistakes_are_named(images, path):
    branch = []
    slim.cond(slim.placeholder("bool", []), lambda: branch.append(-images), lambda: None)
    for outputs, kind, words in [
        (slim.conv2d(noise(1, 4, 4, 3), 2, 1), ValueError, "no placeholder"),
        (noise(2), TypeError, "Only tensors"),
        ({}, ValueError, "holds no tensors"),
        (slim.placeholder("float32", name="open") + 1, ValueError, "rank of open"),
        ({"images": -images}, ValueError, "both an input and an output"),
        (branch, ValueError, "Export what cond returned"),
    ]:
        with pytest.raises(kind, match=words):
            slim.export_onnx(outputs, path)
    with pytest.raises(ValueError, match="is a folder"):
        slim.export_onnx(images, path.parent)
    assert not os.listdir(path.parent)


def test_a_model_exports_the_sizes_that_its_function_leaves_open(path):
    def features(pictures, gain):
        return {"maps": slim.conv2d(pictures * gain, 2, 3, 2), "note": "text"}

    model = slim.Model(features)
    with pytest.raises(ValueError, match="Give an example"):
        model.export_onnx(path)
    model.export_onnx(path, noise(1, 4, 4, 3), 1.0)
    inputs = {"pictures": noise(3, 7, 6, 3), "gain": np.array(2, "float32")}
    assert_same(load(path)(**inputs)["maps"], model(*inputs.values())["maps"])
    model.export_onnx(path, dynamic=False)
    assert shapes(onnx.load(path).graph.input) == {"pictures": [3, 7, 6, 3], "gain": []}

    classifier = slim.Model(lambda x: slim.fully_connected(slim.flatten(x), 2))
    classifier.export_onnx(path, noise(1, 4, 4, 3))
    assert shapes(onnx.load(path).graph.input) == {"x": ["x_batch", 4, 4, 3]}


def test_a_function_that_builds_differently_at_other_sizes_is_warned_of(path):
    model = slim.Model(lambda x: -x if x.shape[1] > 8 else x + 1)
    with pytest.warns(UserWarning, match=r"shape \[3, 13, 3\].*dynamic=False"):
        model.export_onnx(path, noise(1, 6, 3))


def test_a_bundled_net_matches_at_two_sizes(path):
    def build(x):
        net = slim.nets.get_net("mobilenet_v2")
        with slim.arg_scope(net.arg_scope()):
            return net.function(x, num_classes=None, is_training=True, depth_multiplier=0.25)[0]

    check(build, [None, None, None, 3], [noise(4, 96, 96, 3), noise(3, 75, 110, 3)], path, 1e-3)
    assert node_types(path)["Transpose"] == 2
