"""What the catalogue's recorded results do not cover."""

import numpy as np
import pytest

import slimlite as slim
from slimlite.layers import _inner_flatten
from slimlite.layers.gradient_rules import lower_bound
from tests.layers.catalogue import IMAGE, VOLUME, values

X = values("x", IMAGE)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(("layer", "shape"), [(slim.max_pool2d, IMAGE), (slim.max_pool3d, VOLUME)])
def test_max_pooling_propagates_nan(layer, shape, optimize):
    x = values("x", shape)
    x.flat[0] = np.nan
    inputs = slim.placeholder("float32", shape)
    y = slim.Session(optimize=optimize).run(layer(inputs, 2), {inputs: x})
    assert np.flatnonzero(np.isnan(y)).tolist() == [0]


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("spelling", ["sizes", "shape", "static", "tensor", "unknown"])
def test_a_transpose_goes_back_to_an_odd_size_as_the_convolutions_gradient(padding, spelling):
    x = slim.placeholder("float32", [None, None, None, 4] if spelling == "unknown" else IMAGE)
    linear = {"activation_fn": None, "biases_initializer": None, "scope": "shared"}
    y = slim.conv2d(x, 3, 3, 2, padding, **linear)
    shape = {"sizes": [5, 6], "shape": IMAGE, "static": x.shape}.get(spelling, slim.array.shape(x))
    back = slim.conv2d_transpose(y, 4, 3, 2, padding, reuse=True, output_shape=shape, **linear)
    found, expected = slim.run([back, slim.gradients(y, x, y)[0]], {x: X})
    assert found.shape == IMAGE
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_dropout_keeps_the_mean_and_follows_its_switch():
    switch = slim.placeholder("bool", [])
    y = slim.dropout(np.ones((100, 100), "float32"), 0.8, [100, 1], switch, seed=1)
    dropped = slim.run(y, {switch: True})
    assert set(dropped.flat) == {0, 1.25}
    assert (dropped == dropped[:, :1]).all()
    assert abs(dropped.mean() - 1) < 0.2
    assert (slim.run(y, {switch: False}) == 1).all()


@pytest.mark.parametrize("options", [{}, {"fused": False}, {"renorm": True}])
def test_batch_norm_is_one_op_in_inference(options):
    x = slim.placeholder("float32", IMAGE)
    op = slim.batch_norm(x, is_training=False, **options).op
    op = op.inputs[0].op if op.type == "Identity" else op
    assert op.type == "FusedBatchNormV3"
    assert op.inputs[0] is x


def test_renormalization_can_update_as_the_output_is_computed():
    options = {"renorm": True, "decay": 0.5}
    with slim.variable_scope("collected"):
        collected = slim.batch_norm(X, **options)
    with slim.variable_scope("forced"):
        forced = slim.batch_norm(X, updates_collections=None, **options)
    for _ in range(2):
        expected, _ = slim.run([collected, slim.get_collection("update_ops")])
        np.testing.assert_allclose(forced.numpy(), expected, atol=1e-6)
    pairs = zip(slim.get_variables("forced"), slim.get_variables("collected"), strict=True)
    for pair in slim.run(list(pairs)):
        np.testing.assert_allclose(*pair, atol=1e-6)


def test_batch_norm_takes_initializers_and_regularizers():
    first = {"gamma": slim.initializers.Constant(2.0), "moving_mean": np.ones(4, "float32")}
    penalty = {"gamma": slim.l1_regularizer(0.5)}
    y = slim.batch_norm(
        X, 0.9, True, True, 0.0, None, first, penalty, is_training=False, fused=False
    )
    np.testing.assert_allclose(y.numpy(), (X - 1) * 2, atol=1e-6)
    assert slim.run(slim.get_collection("regularization_losses")) == [4.0]


def test_an_activations_variables_join_the_model():
    slim.conv2d(X, 2, 1, activation_fn=lambda x: x * slim.get_variable("alpha", [2]))
    found = [variable.op.name for variable in slim.get_model_variables()]
    assert found == ["Conv/weights", "Conv/biases", "Conv/alpha"]


def test_a_scope_for_convolution_does_not_reach_conv1d():
    with slim.arg_scope([slim.convolution], stride=2):
        assert slim.conv1d(X[0], 2, 1).shape.as_list() == [5, 6, 2]
        assert slim.convolution(X[0], 2, 1).shape.as_list() == [5, 3, 2]


def test_gdn_objects_keep_their_own_variables():
    first, second = slim.GDN(), slim.GDN(inverse=True)
    once, inverse, twice = first(X), second.apply(X), first(X)
    assert [each.op.name for each in first.variables] == ["gdn/reparam_beta", "gdn/reparam_gamma"]
    assert slim.get_variables() == first.variables + second.variables
    assert (once.op.name, inverse.op.name) == ("gdn/truediv", "gdn_1/mul")
    norm = np.sqrt(1 + 0.1 * X**2)
    np.testing.assert_allclose(slim.run([once, twice, inverse]), [X / norm] * 2 + [X * norm], 1e-5)


def test_a_lower_bound_lets_values_rise_from_below_it():
    x = slim.constant([0.0, 0.0, 2.0])
    y = lower_bound(x, 1.0)
    gradient = slim.gradients(y, x, slim.constant([1.0, -1.0, 1.0]))[0]
    assert [each.tolist() for each in slim.run([y, gradient])] == [[1, 1, 2], [0, -1, 1]]


def test_poincare_normalize_has_a_gradient_at_zero():
    x = slim.constant([[0.0, 0.0]])
    np.testing.assert_allclose(slim.gradients(slim.poincare_normalize(x), x)[0].numpy(), 1, 1e-6)


def test_inner_flatten():
    assert _inner_flatten(X, 3).shape.as_list() == [2, 5, 24]
    x, rank = slim.placeholder("float32"), slim.placeholder("int32", [])
    y = _inner_flatten(x, rank)
    np.testing.assert_array_equal(slim.run(y, {x: X, rank: 2}), X.reshape(2, -1))
    with pytest.raises(ValueError, match="InnerFlatten"):
        slim.run(y, {x: X, rank: 5})
    with pytest.raises(ValueError, match="inputs has rank less than new_rank"):
        _inner_flatten(X, 5)


@pytest.mark.parametrize(
    "layer", [slim.flatten, slim.softmax, slim.spatial_softmax, slim.layer_norm]
)
def test_an_empty_batch_gives_an_empty_result(layer):
    x = slim.placeholder("float32", [None, *IMAGE[1:]])
    y = layer(x)
    assert slim.run(y, {x: X[:0]}).shape == (0, *y.shape.as_list()[1:])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("stride", [1, 2, 7])
@pytest.mark.parametrize(("pool", "whole"), [(slim.max_pool2d, np.max), (slim.avg_pool2d, np.mean)])
def test_an_enormous_same_window_pools_the_whole_image(pool, whole, stride, dtype):
    x = slim.constant(np.random.default_rng(0).random((1, 4, 5, 1)).astype(dtype))
    y = pool(x, 10**6, stride, "SAME")
    pooled, gradient = slim.run([y, slim.gradients(y, x)[0]])
    np.testing.assert_allclose(pooled, whole(x.numpy()), rtol=1e-6)
    assert gradient.sum() == pytest.approx(pooled.size)


@pytest.mark.parametrize(("kernel", "padding", "windows"), [(2, "VALID", 1), (3, "SAME", 4)])
def test_near_ties_in_a_3d_max_pool_all_get_the_gradient(kernel, padding, windows):
    x = slim.constant(np.reshape([1, 1 - 8e-6, 1 - 2e-5, 0], (1, 2, 1, 2, 1)), "float32")
    (gradient,) = slim.gradients(slim.max_pool3d(x, [kernel, 1, kernel], 1, padding), x)
    assert gradient.numpy().ravel().tolist() == [windows, windows, 0, 0]  # As TensorFlow gives.
