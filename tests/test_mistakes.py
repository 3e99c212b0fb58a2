"""Ordinary mistakes that raise no error of their own, or a misleading one."""

import warnings

import numpy as np
import pytest

import slimlite as slim


@pytest.fixture
def silent():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.fixture
def vgg():
    with slim.variable_scope("vgg_16"):
        return slim.fully_connected(np.ones((1, 2), "float32"), 2, scope="fc8")


@pytest.mark.parametrize("what", ["include", "exclude"])
@pytest.mark.parametrize(
    "pattern", ["fc8", " vgg_16/fc8", "VGG_16/fc8", "/vgg_16/fc8", "vgg16/fc8"]
)
def test_a_pattern_that_just_misses_warns(vgg, what, pattern):
    with pytest.warns(UserWarning, match=f"{what} pattern .* Did you mean 'vgg_16/fc8'"):
        slim.get_variables_to_restore(**{what: [pattern]})


def test_a_pattern_for_something_else_does_not(vgg, silent):
    others = ["vgg_16/fc7", "vgg_16/AuxLogits", "global_step", ""]
    assert len(slim.get_variables_to_restore(include=others)) == 2


def test_an_initializer_over_weights_just_restored_warns(vgg, tmp_path):
    slim.restore(slim.save(tmp_path / "model.ckpt"))
    with pytest.warns(UserWarning, match=r"vgg_16/fc8/weights and 1 more, .*model\.ckpt"):
        slim.run(slim.global_variables_initializer())


def test_initializing_the_rest_or_after_use_does_not(vgg, tmp_path, silent):
    slim.restore(slim.save(tmp_path / "model.ckpt"))
    slim.run(slim.Variable(1.0).initializer)
    before = vgg.numpy(), slim.get_variables()[0].numpy()
    slim.run(slim.global_variables_initializer())
    assert (slim.get_variables()[0].numpy() != before[1]).all()


def test_a_placeholder_left_by_an_earlier_build_is_explained():
    for _ in range(2):
        x = slim.placeholder("float32", [1, 2, 2, 1], "x")
        slim.max_pool2d(x, 2, outputs_collections="points")
    with pytest.raises(ValueError, match=r"(?s)also made x_1.*reset_default_graph"):
        slim.run(slim.get_collection("points"), {x: np.ones((1, 2, 2, 1))})


def test_a_model_warns_once_of_batch_norm_in_training_mode(silent):
    slim.Model(lambda x: slim.batch_norm(x, is_training=False))(np.ones((2, 3)))
    model = slim.Model(lambda x: slim.batch_norm(x, scope="bn"))
    with pytest.warns(UserWarning, match="bn.*is_training=False"):
        model(np.ones((2, 3)))
    model(np.ones((4, 3)))


@pytest.mark.parametrize(
    ("wrong", "right"), [("filters", "num_outputs"), ("strides", "stride"), ("name", "scope")]
)
def test_a_keras_keyword_in_a_call_points_to_slims(wrong, right):
    with pytest.raises(TypeError, match=f"slim's is '{right}'"):
        slim.conv2d(np.ones((1, 2, 2, 1), "float32"), 1, 1, **{wrong: 1})


def test_a_scope_function_that_was_not_called_is_told_to_be():
    with pytest.raises(TypeError, match=r"arg_scope\(vgg_arg_scope\(\)\)"):
        with slim.arg_scope(slim.nets.vgg.vgg_arg_scope):
            pass
