"""The bundled nets, against TensorFlow 1.15's and against the published checkpoints' names."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite import nets
from slimlite.nets import get_net, inception, mobilenet_v1, mobilenet_v2, resnet_utils
from tests.nets.catalogue import KERAS, NETS, RUN, described, images, logits, structure

RECORDED = json.loads(gzip.decompress(Path(__file__).with_name("recorded.json.gz").read_bytes()))

# Every variable of each published MobileNet and PyTorch ResNet, counted, with 1001 classes.
PUBLISHED = {
    "mobilenet_v1": 4_254_889,
    "mobilenet_v1_075": 2_602_745,
    "mobilenet_v1_050": 1_343_049,
    "mobilenet_v1_025": 475_801,
    "mobilenet_v2": 3_540_265,
    "mobilenet_v2_140": 6_158_505,
    "mobilenet_v2_050": 1_988_505,
    "mobilenet_v2_035": 1_692_489,
    "resnet18": 11_699_625,
    "resnet50": 25_612_201,
}


def placeholder(size=224):
    return slim.placeholder("float32", [None, size, size, 3])


def names():
    return [variable.op.name for variable in slim.get_variables()]


def normalized(scope, weights="weights"):
    statistics = ["gamma", "beta", "moving_mean", "moving_variance"]
    return [f"{scope}/{weights}", *(f"{scope}/BatchNorm/{name}" for name in statistics)]


def test_every_net_is_tested():
    assert nets.NETS.keys() == NETS.keys() | PUBLISHED.keys()


@pytest.mark.parametrize("name", NETS)
def test_names_shapes_and_scope_are_tensorflows(name):
    net = get_net(name)
    assert net.default_image_size == NETS[name][2]
    _, end_points = net(placeholder(net.default_image_size), 10)
    assert structure(tf, end_points) == RECORDED[name]["structure"]
    assert described(net.arg_scope()) == RECORDED[name]["scope"]


@pytest.mark.parametrize("name", RUN)
def test_logits_are_tensorflows(name):
    size, options = RUN[name]
    output, _ = get_net(name)(images(size), 10, **options)
    expected = RECORDED[name]["logits"]
    np.testing.assert_allclose(logits(tf, output), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", KERAS)
def test_mobilenets_compute_what_keras_does(name):
    _, end_points = get_net(name)(images(64), 10)
    found = logits(tf, end_points["Predictions"])
    np.testing.assert_allclose(found, RECORDED[name]["predictions"], rtol=2e-4)


@pytest.mark.parametrize("name", PUBLISHED)
def test_nets_have_the_published_sizes(name):
    get_net(name)(placeholder(get_net(name).default_image_size), 1001)
    assert sum(each.shape.num_elements() for each in slim.get_variables()) == PUBLISHED[name]


def test_mobilenet_v1_has_the_checkpoints_names():
    _, end_points = get_net("mobilenet_v1")(placeholder())
    layers = ["Conv2d_0"]
    layers += [f"Conv2d_{n}_{kind}wise" for n in range(1, 14) for kind in ("depth", "point")]
    assert list(end_points) == [*layers, "AvgPool_1a", "Logits", "Predictions"]
    expected = [
        name
        for layer in layers
        for name in normalized(layer, "depthwise_weights" if "depth" in layer else "weights")
    ]
    expected += ["Logits/Conv2d_1c_1x1/weights", "Logits/Conv2d_1c_1x1/biases"]
    assert names() == [f"MobilenetV1/{name}" for name in expected]


def test_mobilenet_v2_has_the_checkpoints_names():
    _, end_points = mobilenet_v2.mobilenet(placeholder())
    expected = normalized("Conv")
    for number in range(17):
        unit = f"expanded_conv_{number}" if number else "expanded_conv"
        expected += normalized(f"{unit}/expand") if number else []
        expected += normalized(f"{unit}/depthwise", "depthwise_weights")
        expected += normalized(f"{unit}/project")
    expected += normalized("Conv_1")
    expected += ["Logits/Conv2d_1c_1x1/weights", "Logits/Conv2d_1c_1x1/biases"]
    assert names() == [f"MobilenetV2/{name}" for name in expected]
    assert list(end_points)[:19] == [f"layer_{n}" for n in range(1, 20)]
    inner = end_points["layer_15/expansion_output"]
    assert inner.name == "MobilenetV2/expanded_conv_13/expansion_output:0"
    assert end_points["Predictions"].name == "MobilenetV2/Predictions/Reshape_1:0"
    assert not slim.get_collection("update_ops")


def test_mobilenet_v2_trains_within_its_training_scope():
    with slim.arg_scope(mobilenet_v2.training_scope()):
        mobilenet_v2.mobilenet_base(placeholder(), final_endpoint="layer_2")
    assert len(slim.get_collection("update_ops")) == 2 * 3
    assert len(slim.get_collection("regularization_losses")) == 2


@pytest.mark.parametrize("base", [mobilenet_v1.mobilenet_v1_base, mobilenet_v2.mobilenet_base])
@pytest.mark.parametrize("explicit", [False, True])
def test_a_dilated_mobilenet_is_the_strided_one_at_more_positions(base, explicit):
    options = {"depth_multiplier": 0.35, "use_explicit_padding": explicit}
    with slim.variable_scope("shared", reuse=slim.AUTO_REUSE):
        dense, _ = base(images(65), output_stride=8, scope="net", **options)
        coarse, _ = base(images(65), scope="net", **options)
    assert dense.shape.as_list()[1:3] == [9, 9]
    dense, coarse = (np.array(logits(tf, each)) for each in (dense[:, ::4, ::4], coarse))
    np.testing.assert_allclose(dense, coarse, atol=1e-4 * np.abs(coarse).max())


def test_mobilenet_v1_takes_other_layers_and_gives_features():
    layers = [mobilenet_v1.Conv([3, 3], 2, 8), mobilenet_v1.DepthSepConv([3, 3], 1, 12)]
    features, end_points = mobilenet_v1.mobilenet_v1(
        placeholder(None), None, conv_defs=layers, global_pool=True
    )
    assert features.shape.as_list() == [None, 1, 1, 12]
    assert list(end_points)[-2:] == ["Conv2d_1_pointwise", "global_pool"]


@pytest.mark.parametrize("name", ["inception_v2", "mobilenet_v1_025", "mobilenet_v2_035"])
def test_reuse_makes_no_variables(name):
    get_net(name)(placeholder(None))
    before = names()
    get_net(name)(placeholder(96), reuse=True)
    assert names() == before


def test_a_base_stops_at_its_final_endpoint():
    net, end_points = inception.inception_v3_base(placeholder(299), "Conv2d_2b_3x3")
    assert net is end_points["Conv2d_2b_3x3"]
    assert len(end_points) == 3
    assert len(names()) == 6


def test_a_scopes_normalizer_params_can_be_changed():
    scope = resnet_utils.resnet_arg_scope()
    scope[slim.arg_scope_func_key(slim.conv2d)]["normalizer_params"]["scale"] = False
    with slim.arg_scope(scope):
        slim.conv2d(placeholder(), 2, 1)
    assert "Conv/BatchNorm/gamma" not in names()
    assert "Conv/BatchNorm/beta" in names()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: get_net("resnet_50"), "no bundled net named 'resnet_50'. Did you mean 'resnet5"),
        (lambda x: inception.inception_v1_base(x, "Mixed5c"), "Did you mean 'Mixed_5c'"),
        (lambda x: mobilenet_v1.mobilenet_v1_base(x, "?"), "This net has Conv2d_0, "),
        (lambda x: mobilenet_v2.mobilenet(x, final_endpoint="layer_20"), "endpoint 'layer_20'"),
        (lambda x: inception.inception_v3(x, depth_multiplier=0), "not greater than zero"),
        (lambda x: mobilenet_v2.mobilenet(x, depth_multiplier=-1), "not greater than zero"),
        (lambda x: mobilenet_v2.mobilenet(x, output_stride=12), "cannot be reached"),
    ],
)
def test_bad_options_are_refused_before_any_variable_is_made(build, message):
    with pytest.raises(ValueError, match=message):
        build(placeholder())
    assert not names()


@pytest.mark.parametrize("name", ["inception_v1", "inception_v2", "mobilenet_v2"])
def test_every_family_takes_a_batch_norm_decay(name):
    assert "'decay': 0.125" in str(slim.nets.get_net(name, batch_norm_decay=0.125).arg_scope())


def test_get_net_passes_options_to_the_arg_scope():
    net = slim.nets.get_net("resnet_v1_50", weight_decay=0.0, batch_norm_decay=0.9)
    _, end_points = net(slim.placeholder("float32", [1, 32, 32, 3]))
    settings = slim.explain(end_points["resnet_v1_50/conv1"]).arguments["normalizer_params"]
    assert settings.value["decay"] == 0.9
    assert not slim.get_collection(slim.GraphKeys.REGULARIZATION_LOSSES)
    with pytest.raises(TypeError, match=r"no option 'batch_norm_decay'\. It has weight_decay"):
        slim.nets.get_net("vgg_16", batch_norm_decay=0.9)
