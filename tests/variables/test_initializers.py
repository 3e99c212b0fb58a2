import numpy as np
import pytest

import slimlite as slim
from slimlite.variables import initializers as init

SHAPE = [3, 3, 40, 80]
FAN_IN, FAN_OUT = 9 * 40, 9 * 80
KEPT = 0.7737  # The share of a normal's variance that is left after truncating at two deviations.


@pytest.mark.parametrize(
    ("initializer", "mean", "variance"),
    [
        (slim.xavier_initializer(), 0, 2 / (FAN_IN + FAN_OUT)),
        (slim.xavier_initializer(uniform=False), 0, 1.3 * KEPT * 2 / (FAN_IN + FAN_OUT)),
        (slim.variance_scaling_initializer(), 0, 1.3 * KEPT * 2 / FAN_IN),
        (slim.variance_scaling_initializer(3.0, "FAN_OUT", uniform=True), 0, 3 / FAN_OUT),
        (init.GlorotUniform(), 0, 2 / (FAN_IN + FAN_OUT)),
        (init.GlorotNormal(), 0, 2 / (FAN_IN + FAN_OUT)),
        (init.VarianceScaling(2.0, distribution="untruncated_normal"), 0, 2 / FAN_IN),
        (init.UniformUnitScaling(2.0), 0, 4 / FAN_IN),
        (init.RandomUniform(1, 4), 2.5, 0.75),
        (init.RandomNormal(1, 2), 1, 4),
        (init.TruncatedNormal(1, 2), 1, 4 * KEPT),
    ],
)
def test_random_initializers_have_their_moments(initializer, mean, variance):
    slim.set_random_seed(0)
    values = initializer(SHAPE).numpy()
    assert values.dtype == "float32" and list(values.shape) == SHAPE
    assert values.mean() == pytest.approx(mean, abs=0.03 * variance**0.5)
    assert values.var() == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize(("shape", "fans"), [([], 2), ([4000], 8000), ([100, 60], 160)])
def test_fans_of_low_ranks(shape, fans):
    limit, values = (6 / fans) ** 0.5, slim.xavier_initializer(seed=1)(shape).numpy()
    assert 0.99 * limit * bool(shape) <= np.abs(values).max() <= limit


def test_a_constant_fills_its_shape_in_order():
    assert init.Constant(np.arange(4))([2, 3], "int32").numpy().tolist() == [[0, 1, 2], [3, 3, 3]]
    with pytest.raises(ValueError, match=r"4 values do not fit the shape \[3\]"):
        init.Constant(np.arange(4))([3])


@pytest.mark.parametrize("shape", [[4, 9], [9, 4], [3, 3, 2, 18]])
def test_orthogonal_weights(shape):
    matrix = init.Orthogonal(gain=2.0, seed=0)(shape).numpy().reshape(-1, shape[-1])
    gram = matrix.T @ matrix if len(matrix) >= shape[-1] else matrix @ matrix.T
    np.testing.assert_allclose(gram, 4 * np.eye(len(gram)), atol=1e-5)


def test_identity_weights():
    assert init.Identity(gain=2.0)([2, 3]).numpy().tolist() == [[2, 0, 0], [0, 2, 0]]


@pytest.mark.parametrize(
    ("regularizer", "penalty"),
    [
        (slim.l1_regularizer(0.5), 3.5),
        (slim.l2_regularizer(0.5), 6.25),
        (slim.l1_l2_regularizer(1.0, 2.0), 32),
        (slim.l1_l2_regularizer(0.0, 2.0), 25),
        (slim.sum_regularizer([None, slim.l1_regularizer(1.0), slim.l1_regularizer(2.0)]), 21),
    ],
)
def test_penalties(regularizer, penalty):
    weights = slim.constant([3.0, -4.0])
    assert regularizer(weights).numpy() == penalty
    assert slim.apply_regularization(regularizer, [weights, weights]).numpy() == 2 * penalty


def test_a_scale_of_zero_is_no_penalty_and_other_odd_scales_are_refused():
    assert slim.l2_regularizer(0.0)(slim.constant([1.0])) is None
    for scale, words in [(1, "write 1.0"), (-0.5, "negative")]:
        with pytest.raises(ValueError, match=words):
            slim.l2_regularizer(scale)
