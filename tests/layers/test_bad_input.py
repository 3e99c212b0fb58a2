"""Bad arguments get an error that names the layer and the cause."""

import inspect

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from tests.layers.catalogue import CASES, values

IMAGES = np.ones((1, 4, 4, 6), "float32")
ONE_EACH = {case.layer: case for case in reversed(CASES.values())}


def taking(argument):
    return [
        layer
        for layer in ONE_EACH
        if argument in inspect.signature(getattr(slim, layer)).parameters
    ]


def call(layer, x=None, **options):
    case = ONE_EACH[layer]
    x = values("x", case.shape, case.dtype) if x is None else x
    return getattr(slim, layer)(x, **case.keywords(tf, slim) | options)


SIZES = ["kernel_size", "stride", "rate", "dilation_rate", "num_outputs", "depth_multiplier"]
SIZED = [(layer, argument) for argument in SIZES for layer in taking(argument)]


@pytest.mark.parametrize(("layer", "argument"), SIZED)
def test_a_size_must_be_a_positive_whole_number(layer, argument):
    for bad in (0, -1, 2.7, "3", [1, 1, 1, 1, 1, 1]):
        with pytest.raises(
            ValueError, match=rf"^here\w*: {argument} must be a positive whole"
        ) as error:
            call(layer, **{argument: bad, "scope": "here"})
        assert repr(bad) in str(error.value)
    assert not slim.get_variables()


@pytest.mark.parametrize(("layer", "argument"), SIZED)
def test_numpy_integers_and_dimensions_are_sizes(layer, argument):
    unstrided = {"stride": 1, "padding": "VALID"} if "rate" in argument else {}
    sizes = [2, np.int64(2), np.uint8(2), np.array(2), slim.Dimension(2), 2.0]
    shapes = [call(layer, **unstrided, **{argument: size}).shape.as_list() for size in sizes]
    assert shapes == shapes[:1] * len(sizes)


@pytest.mark.parametrize("layer", taking("data_format"))
def test_a_bad_data_format_is_shown(layer):
    with pytest.raises(ValueError, match=r"data_format has to be either \w+ or \w+\. Got 'CHWN'"):
        call(layer, data_format="CHWN")


@pytest.mark.parametrize("layer", taking("padding"))
def test_padding_is_same_or_valid_in_either_case(layer):
    assert call(layer, padding="valid").shape == call(layer, padding="VALID").shape
    with pytest.raises(ValueError, match="here: padding must be 'SAME' or 'VALID', not 'FULL'"):
        call(layer, padding="FULL", scope="here")


@pytest.mark.parametrize("layer", [name for name in taking("padding") if "transpose" not in name])
def test_a_valid_window_must_fit_once_the_size_is_known(layer):
    options, shape = {"kernel_size": 9, "padding": "VALID"}, ONE_EACH[layer].shape
    with pytest.raises(ValueError, match=r"(?s)early.*9"):
        call(layer, scope="early", **options)
    x = slim.placeholder("float32", [None] * (len(shape) - 1) + [shape[-1]])
    y = call(layer, x, scope="late", **options)
    with pytest.raises(ValueError, match=r"(?s)late.*9"):
        slim.run(y, {x: values("x", shape)})


@pytest.mark.parametrize("layer", [*taking("weights_initializer"), *taking("center")])
def test_layers_with_weights_need_floats_and_known_channels(layer):
    shape = ONE_EACH[layer].shape
    with pytest.raises(TypeError, match=r"non-floating point type uint8\. Convert it first"):
        call(layer, np.ones(shape, "uint8"))
    for unknown in ([*shape[:-1], None], None):
        with pytest.raises(ValueError, match=r"undefined|not fully defined"):
            call(layer, slim.placeholder("float32", unknown))


@pytest.mark.parametrize("layer", taking("activation_fn"))
def test_an_activation_must_be_a_function(layer):
    with pytest.raises(TypeError, match=r"activation_fn must be a function .* not 'relu'"):
        call(layer, activation_fn="relu")


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        ("conv2d", {"inputs": IMAGES[0]}, r"rank 4, got 3.*inputs\[None\]"),
        ("conv3d", {}, "Convolution expects input with rank 5, got 4"),
        ("convolution", {"inputs": IMAGES[None, None]}, "rank must be 3, 4 or 5"),
        ("convolution", {"conv_dims": 4}, "conv_dims must be 1, 2, 3 or None, not 4"),
        ("conv2d", {"stride": 2, "rate": 2}, "cannot both exceed 1"),
        ("conv2d_transpose", {"stride": 2, "output_shape": [9, 8]}, "cannot be transposed back"),
        ("conv2d_transpose", {"output_shape": [4, 4, 2]}, "output_shape must give 2 sizes"),
        ("conv2d_transpose", {"output_shape": [1, 4, 4, 9]}, "9 channels, but num_outputs is 2"),
        ("conv2d_transpose", {"output_shape": [4, 0]}, "output_shape must be a positive"),
    ],
)
def test_bad_convolutions(layer, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(slim, layer)(**{"inputs": IMAGES, "num_outputs": 2, "kernel_size": 3} | options)


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        ("pool", {"kernel_size": 2, "pooling_type": "MIN"}, "'MAX' or 'AVG', not 'MIN'"),
        ("batch_norm", {"param_initializers": {"gama": 1}}, "'gama'. Did you mean 'gamma'"),
        ("batch_norm", {"param_regularizers": {"moving_mean": 1}}, "unknown key 'moving_mean'"),
        ("batch_norm", {"renorm": True, "renorm_clipping": {"dmin": 1}}, "unknown key 'dmin'"),
        ("batch_norm", {"batch_weights": [1.0, 2.0]}, "one number for each example"),
        ("batch_norm", {"is_training": "False"}, "is_training must be a bool.*not 'False'"),
        ("batch_norm", {"decay": 9.97}, "decay must be a number from 0 to 1, not 9.97"),
        ("dropout", {"is_training": "False"}, "is_training must be a bool.*not 'False'"),
        ("dropout", {"keep_prob": 0}, "keep_prob"),
        ("instance_norm", {"param_initializers": {"bias": 1}}, "unknown key 'bias'"),
        ("layer_norm", {"begin_norm_axis": 4}, r"begin_norm_axis must be < rank\(inputs\)"),
        ("group_norm", {}, r"Invalid groups 32 for 6 channels. Choose groups from \[1, 2, 3, 6\]"),
        ("group_norm", {"groups": 4}, "6 channels is not commensurate with 4 groups"),
        ("group_norm", {"reduction_axes": [3]}, "mutually exclusive"),
        ("unit_norm", {"dim": 4}, "UnitNorm: Axis is out of bounds"),
        ("maxout", {"num_units": 4}, "features, 6, is not a multiple of num_units, 4"),
        (
            "resize2d",
            {"size": 2, "align_corners": True, "half_pixel_centers": True},
            "align_corners",
        ),
        ("stack", {"layer": slim.relu, "stack_args": 3}, "slim.array.stack"),
        ("repeat", {"layer": slim.bias_add, "repetitions": 1.5}, "repetitions must be a whole"),
    ],
)
def test_bad_options(layer, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(slim, layer)(IMAGES, **options)


def test_rows_must_fill_whole_images():
    with pytest.raises(ValueError, match="4 rows cannot be split into images of height 3"):
        slim.sequence_to_images(IMAGES[0], 3)


def test_building_twice_gives_the_remedies():
    slim.conv2d(IMAGES, 2, 1, scope="conv1")
    with pytest.raises(ValueError, match=r"(?s)conv1/weights already exists.*reuse"):
        slim.conv2d(IMAGES, 2, 1, scope="conv1")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"activation_fn": np.tanh}, "given to NumPy within convolution2d"),
        ({"weights_initializer": np.ones((5, 5, 3, 4), "f")}, r"\[5, 5, 3, 4\].*\[3, 3, 3, 4\]"),
        ({"weights_initializer": "he"}, "Conv: the initializer of weights must be .* not 'he'"),
        ({"biases_initializer": False}, "the initializer of biases must be .* or None"),
        ({"weights_regularizer": 1e-4}, r"Conv/weights: a regularizer .* 0.0001 does not"),
        ({"weights_regularizer": slim.l2_regularizer}, r"call such as slim.l2_regularizer\(1e-4\)"),
        (
            {"normalizer_fn": lambda x: slim.batch_norm(x, False)},
            "decay must be a number from 0 to 1, not False",
        ),
    ],
)
def test_common_slips_in_a_layers_arguments_are_named(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        slim.conv2d(np.ones((1, 8, 8, 3), "float32"), 4, 3, **options)


def test_a_nets_result_must_be_unpacked():
    with pytest.raises(TypeError, match="logits, end_points = net"):
        slim.conv2d((slim.placeholder("float32", [1, 8, 8, 3]), {}), 4, 3)
