import io
import math
import sys

import numpy as np
import pytest

import slimlite as slim


def images(*shape):
    return slim.placeholder("float32", shape)


def test_vgg_16():
    logits, end_points = slim.nets.vgg.vgg_16(images(None, 224, 224, 3))
    for table in map(slim.describe, (logits, end_points)):
        assert (table.parameters, table.multiply_adds) == (138_357_544, 15_470_264_320)
        assert table.layers["vgg_16/pool5"].receptive_field == (212, 212)
        assert "138,357,544" in str(table)
        assert "138,357,544" in table._repr_html_()


@pytest.mark.parametrize("training", [False, True])
def test_a_normalizer_joins_its_layer(training):
    with slim.capture() as outputs, slim.arg_scope([slim.batch_norm], is_training=training):
        slim.conv2d(images(5, 8, 8, 3), 4, 3, normalizer_fn=slim.batch_norm, scope="c")
    table = slim.describe(outputs)
    assert list(table.layers.values()) == [
        ("c", "conv2d + batch_norm", (5, 8, 8, 4), 108 + 12, 0, 64 * 108, (3, 3))
    ]
    assert table.trainable_parameters == 108 + 4


def test_shared_variables_count_once():
    x = images(1, 4, 4, 2)
    towers = [slim.conv2d(x, 2, 1, scope="c", reuse=slim.AUTO_REUSE) for _ in range(2)]
    table = slim.describe(towers)
    assert (table.parameters, table.multiply_adds, table.layers["c#2"].shared) == (6, 128, 6)


def test_rows_add_up_whichever_are_listed():
    with slim.arg_scope([slim.conv2d], outputs_collections="points"), slim.capture() as outputs:
        net = slim.repeat(images(1, 4, 4, 2), 3, slim.conv2d, 2, 1, scope="c") * 2

    def parameters(outputs):
        return {name: row.parameters for name, row in slim.describe(outputs).layers.items()}

    assert parameters("points") == {"c/c_1": 6, "c/c_2": 6, "c/c_3": 6}
    assert parameters(outputs.filter("*3")) == {"c/c_3": 6, "(not listed)": 12}
    assert parameters({"first": outputs["c/c_1"], "end": net}) == {"first": 6, "end": 12}


def test_a_layer_of_raw_ops():
    @slim.add_arg_scope
    def own(x):
        return slim.nn.conv2d(x, slim.model_variable("w", [3, 1, 2, 6]), 1, "VALID")

    row = slim.describe(own(images(None, 5, 5, 4))).layers["own"]
    assert (row.parameters, row.multiply_adds, row.receptive_field) == (36, 15 * 36, (3, 1))


@pytest.mark.parametrize(
    ("layer", "work", "field"),
    [
        (lambda x: slim.separable_conv2d(x, 5, 3, 2), 48 * (9 * 8 + 8 * 5), (3, 3)),
        (lambda x: slim.conv2d_transpose(x, 5, 4, 2), 48 * 16 * 4 * 5, (2, 2)),
        (lambda x: slim.fully_connected(x, 5), 48 * 4 * 5, None),
        (lambda x: slim.softmax(slim.conv2d(x, 2, [1, 3], rate=2)), 48 * 24, (1, 5)),
        (lambda x: slim.avg_pool2d(slim.avg_pool2d(x, 1, 1)[:, ::2], 2), 0, (3, 2)),
        (lambda x: slim.flatten(slim.max_pool2d(x, 2)), 0, (math.inf, math.inf)),
    ],
)
@pytest.mark.parametrize("batch", [None, 3])
def test_work_is_for_one_example(layer, work, field, batch):
    table = slim.describe(layer(images(batch, 6, 8, 4)))
    assert table.multiply_adds == work
    assert list(table.layers.values())[-1].receptive_field == field


def test_unknown_sizes():
    table = slim.describe(slim.conv2d(images(None, None, None, 3), 4, 3))
    assert (table.parameters, table.multiply_adds) == (112, None)
    assert "?x?x?x4" in str(table)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("seed", range(5))
def test_the_receptive_field_is_where_the_gradient_reaches(seed, layout):
    random = np.random.default_rng(seed)
    net = x = slim.constant(np.ones([1, 1, 80, 80] if layout == "NCHW" else [1, 80, 80, 1], "f"))
    ones = {"weights_initializer": slim.initializers.Ones(), "data_format": layout}
    for _ in range(3):
        kernel, step = random.integers(1, 4, (2, 2)).tolist()
        net = slim.conv2d(net, 1, kernel, **{random.choice(["stride", "rate"]): step}, **ones)
    plane = net[0, 0] if layout == "NCHW" else net[0, :, :, 0]
    (reach,) = slim.gradients(plane[plane.sizes[0] // 2, plane.sizes[1] // 2], x)
    spans = tuple(int(np.ptp(each)) + 1 for each in np.nonzero(reach.numpy().squeeze()))
    assert list(slim.describe(net).layers.values())[-1].receptive_field == spans


def test_prints_where_only_ascii_can(monkeypatch):
    table = slim.describe(slim.flatten(images(1, 2, 2)))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert str(table).isascii()


def test_names_stay_text():
    table = slim.describe({"<i>\x1b[2J": images(1)})
    assert "\x1b" not in str(table)
    assert "<i>" not in table._repr_html_()


def test_mistakes():
    slim.flatten(images(1, 2, 2), outputs_collections="points")
    with pytest.raises(ValueError, match="Did you mean 'points'"):
        slim.describe("point")
    with pytest.raises(TypeError, match="Pass tensors"):
        slim.describe({"a": np.ones(2)})
    with pytest.raises(ValueError, match="empty"):
        slim.describe({})


def test_model_analyzer_prints_as_tf_slim_does(capsys):
    analyzer = slim.model_analyzer
    slim.conv2d(images(None, 8, 8, 3), 4, 3)
    assert analyzer.analyze_vars(slim.get_model_variables(), print_info=True) == (112, 448)
    assert "Conv/weights:0 (float32_ref 3x3x3x4) [108, bytes: 432]\n" in capsys.readouterr().out
    with slim.Graph().as_default() as graph:
        images(None, 3), slim.placeholder("float32"), slim.constant([[1.0, 2.0]])
    assert analyzer.analyze_ops(graph, print_info=True) == 2
    assert capsys.readouterr().out.splitlines()[3:] == [
        "Placeholder \t-> (float32 ?x3) [0]",
        "Placeholder_1 \t->  [0]",
        "Const \t-> (float32 1x2) [2]",
    ]


def test_a_gradient_listed_first_does_not_take_a_layers_parameters():
    images = slim.placeholder("float32", [1, 8, 8, 3])
    net = slim.conv2d(images, 4, 3, scope="conv")
    table = slim.describe({"slope": slim.gradients(net, images)[0], "conv": net})
    assert [(row.name, row.parameters) for row in table.layers.values()] == [
        ("slope", 0),
        ("conv", 112),
    ]
