import numpy as np
import pytest

import slimlite as slim

IMAGES = np.random.default_rng(0).normal(size=(2, 8, 6, 3)).astype("float32")


def model(layout="NHWC"):
    slim.set_random_seed(0)
    x = slim.placeholder("float32", [None, 8, 6, 3] if layout == "NHWC" else [None, 3, 8, 6])
    biases = slim.initializers.RandomNormal(stddev=0.3)
    with (
        slim.capture() as outputs,
        slim.arg_scope([slim.conv2d], data_format=layout, biases_initializer=biases),
    ):
        net = slim.conv2d(slim.conv2d(x, 4, 3, scope="a"), 5, 3, 2, scope="b")
        score = slim.fully_connected(slim.flatten(net), 3, None, scope="logits")[:, 1]
    feeds = {x: IMAGES if layout == "NHWC" else IMAGES.transpose(0, 3, 1, 2)}
    return score, {"input": x, **outputs}, feeds


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_gradcam_and_gradients_follow_their_formulas(layout):
    score, outputs, feeds = model(layout)
    cams, slopes = (slim.saliency(score, outputs, feeds, how) for how in ("gradcam", "gradient"))
    assert list(cams) == ["input", "a", "b"]
    for name in cams:
        pair = slim.run([outputs[name], *slim.gradients(score, outputs[name])], feeds)
        value, slope = (np.moveaxis(each, layout.index("C"), -1) for each in pair)
        expected = np.einsum("nhwc,nc->nhw", value, slope.mean((1, 2))).clip(0)
        np.testing.assert_allclose(cams[name], expected, atol=1e-6)
        np.testing.assert_allclose(slopes[name], np.abs(slope).max(-1), atol=1e-6)


def test_an_integrated_map_sums_to_the_change_in_the_score():
    score, outputs, feeds = model()
    for name, found in slim.saliency(score, outputs, feeds, "integrated").items():
        zeros = np.zeros_like(slim.run(outputs[name], feeds))
        change = slim.run(score, feeds) - slim.run(score, {**feeds, outputs[name]: zeros})
        np.testing.assert_allclose(found.sum((1, 2)), change, atol=0.01 * np.abs(change).max())
        assert found.min() < 0 < found.max()


def test_an_integral_that_cannot_add_up_warns():
    x = slim.placeholder("float32", [1, 2, 2, 1])
    score = slim.math.reduce_sum(x * slim.array.stop_gradient(x), [1, 2, 3])
    with pytest.warns(UserWarning, match="misses the change in the score by 50%"):
        slim.saliency(score, {"x": x}, {x: np.ones((1, 2, 2, 1))}, "integrated")


def test_guided_gradients_stop_where_they_are_negative_and_leave_others_alone():
    x = slim.placeholder("float32", [1, 1, 3])
    score = slim.math.reduce_sum(slim.nn.relu(x) * [2.0, -3.0, 5.0], [1, 2])
    feeds = {x: [[[1, 1, -1]]]}
    assert slim.saliency(score, {"x": x}, feeds, "guided")["x"].tolist() == [[[2, 0, 0]]]
    assert slim.saliency(score, {"x": x}, feeds, "gradient")["x"].tolist() == [[[2, 3, 0]]]


def test_an_output_that_the_score_ignores_has_a_map_of_zeros():
    score, outputs, feeds = model()
    aside = slim.max_pool2d(outputs["a"], 2)
    for method in ("gradcam", "integrated"):
        found = slim.saliency(score, {"b": outputs["b"], "aside": aside}, feeds, method)["aside"]
        assert found.shape == (2, 4, 3) and not found.any()


def test_mistakes_are_named():
    score, outputs, feeds = model()
    for arguments, words in [
        ((outputs["logits"], outputs, feeds), r"logits\[:, 281\]"),
        ((slim.math.reduce_sum(score), outputs, feeds), "2 examples"),
        ((slim.array.stop_gradient(score), outputs, feeds), "no gradient"),
        ((score, outputs, feeds, "grad-cam"), "Did you mean 'gradcam'"),
    ]:
        with pytest.raises(ValueError, match=words):
            slim.saliency(*arguments)
