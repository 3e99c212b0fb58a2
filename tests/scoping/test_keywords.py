import inspect
import pickle

import numpy as np
import pytest

import slimlite as slim

IMAGES = np.ones((1, 4, 4, 1), "float32")


@pytest.mark.parametrize(
    ("layer", "wrong", "right"),
    [
        (slim.conv2d, "filters", "'num_outputs'"),
        (slim.conv2d, "strides", "'stride'"),
        (slim.conv2d, "name", "'scope'"),
        (slim.conv2d, "use_bias", "'biases_initializer', which is None"),
        (slim.linear, "units", "'num_outputs'"),
        (slim.max_pool2d, "pool_size", "'kernel_size'"),
        (slim.batch_norm, "momentum", "'decay'"),
        (slim.dropout, "rate", "'keep_prob', which is 1 - rate"),
        (slim.conv2d, "paddding", "Did you mean 'padding'"),
    ],
)
def test_a_wrong_keyword_points_to_the_right_one(layer, wrong, right):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{wrong}'.*{right}"):
        layer(IMAGES, **{wrong: 2})


def test_a_keras_keyword_in_a_scope_points_to_slims():
    with pytest.warns(UserWarning, match="slim's is 'activation_fn'"):
        with slim.arg_scope([slim.conv2d], activation=None):
            with pytest.raises(TypeError, match=r"from the arg_scope at.*'activation_fn'"):
                slim.conv2d(IMAGES, 2, 3)


def test_a_scope_function_is_to_be_called_and_not_listed():
    make = slim.nets.resnet_v1.resnet_arg_scope
    for mistake, kind in [(make, TypeError), ([make], ValueError)]:
        with pytest.raises(kind, match=r"arg_scope\(resnet_arg_scope\(\)\)") as caught:
            slim.arg_scope(mistake).__enter__()
        assert "[resnet_arg_scope]" not in str(caught.value)
    with pytest.raises(ValueError, match="by itself, not in a list"):
        slim.arg_scope([make()]).__enter__()


def test_a_required_argument_comes_from_the_call_or_a_scope():
    @slim.add_arg_scope
    def block(x, width=slim.REQUIRED, rate=1, depth=slim.REQUIRED):
        return x, width, rate, depth

    with slim.arg_scope([block], depth=3):
        assert block(0, 2) == (0, 2, 1, 3)
        with pytest.raises(TypeError, match=r"missing 1 required argument: 'width'.*arg_scope"):
            block(0)
    assert slim.arg_scoped_arguments(block) == ("rate",)
    assert pickle.loads(pickle.dumps(slim.REQUIRED)) is slim.REQUIRED


def test_layers_keep_the_signatures_of_tf_slim():
    kernel_size = inspect.signature(slim.conv2d).parameters["kernel_size"]
    assert kernel_size.default is inspect.Parameter.empty
    with pytest.raises(TypeError, match="'num_outputs' and 'kernel_size'"):
        slim.conv2d(IMAGES)
