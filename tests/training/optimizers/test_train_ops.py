"""What one training step reads and changes, and the mistakes that are caught in building it."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import slimlite as slim
from slimlite.compat import v1 as tf
from tests.training import cases

SGD = slim.optimizers.GradientDescentOptimizer


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", ["sgd", "nesterov", "adam", "centered", "adagrad", "adadelta"])
def test_a_run_reads_the_weights_from_before_its_update(name, optimize):
    slim.set_random_seed(0)
    x = cases.draw(0, 2, 5, 5, 3)
    net = slim.repeat(x, 2, slim.conv2d, 3, 3, activation_fn=slim.math.tanh)
    loss, weights = slim.math.reduce_mean(net * net), slim.get_trainable_variables()
    step = cases.OPTIMIZERS[name](tf.train).minimize(loss)
    built_later = [loss, *slim.gradients(loss, weights), *(w * 1 for w in weights)]
    with slim.Session(optimize=optimize) as session:
        session.run(slim.global_variables_initializer())
        for _ in range(2):
            before = session.run(built_later)
            for found, expected in zip(session.run([step, built_later])[1], before):
                assert_allclose(found, expected, 1e-5, 1e-6)
            assert session.run(loss) != before[0]


def test_two_optimizers_in_one_run_do_not_see_each_other():
    a, b = slim.Variable(2.0), slim.Variable(3.0)
    slim.run([SGD(1.0).minimize(a * b, var_list=[each]) for each in (a, b)])
    assert slim.run([a, b]) == [-1, 1]


def test_a_large_variable_is_updated_in_every_block():
    start = cases.draw(0, 3, 30001)
    w = slim.Variable(start)
    step = slim.optimizers.MomentumOptimizer(0.1, 0.5).minimize(slim.math.reduce_sum(w * w) / 2)
    step.run()
    step.run()
    assert_allclose(w.numpy(), start * (0.9 - 0.1 * (0.5 + 0.9)), 1e-5)


def test_a_nan_loss_fails_before_any_weight_changes():
    x, w = slim.placeholder("float32", []), slim.Variable(1.0)
    train_op = slim.learning.create_train_op(w * x, SGD(0.1))
    with pytest.raises(slim.errors.InvalidArgumentError, match="inf or nan"):
        slim.run(train_op, {x: np.inf})
    assert slim.run([w, slim.get_global_step()]) == [1, 0]


def normalized(scope="net", **options):
    slim.set_random_seed(0)
    with slim.variable_scope(scope):
        net = slim.conv2d(cases.draw(0, 2, 4, 4, 1), 2, 3)
        return slim.math.reduce_sum(slim.batch_norm(net, **options) ** 3)


def warnings_from(*runs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for fetches in runs:
            slim.run(fetches)
    return caught


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("fed_flag", [True, False])
def test_forgotten_updates_warn_once_at_the_users_line(fused, fed_flag):
    training = slim.placeholder_with_default(True, []) if fed_flag else True
    loss = normalized(fused=fused, is_training=training)
    step, other = SGD(0.1).minimize(loss), SGD(0.2).minimize(loss)
    assert warnings_from(loss) == []
    [warning] = warnings_from(step, step, [step, loss], other)
    assert "UPDATE_OPS" in str(warning.message) and warning.filename == __file__
    assert not slim.get_unique_variable("net/BatchNorm/moving_mean").numpy().any()


def under_dependencies(loss, updates):
    with slim.control_dependencies(updates):
        return [SGD(0.1).minimize(loss)]


@pytest.mark.parametrize(
    "runs",
    [
        under_dependencies,
        lambda loss, updates: [slim.learning.create_train_op(loss, SGD(0.1))],
        lambda loss, updates: [slim.optimize_loss(loss, None, 0.1, "SGD")],
        lambda loss, updates: [[SGD(0.1).minimize(loss), updates]],
        lambda loss, updates: [updates, SGD(0.1).minimize(loss)],
    ],
)
def test_updates_that_run_give_no_warning(runs):
    loss = normalized()
    assert warnings_from(*runs(loss, slim.get_collection(slim.GraphKeys.UPDATE_OPS))) == []
    assert slim.get_unique_variable("net/BatchNorm/moving_mean").numpy().any()


@pytest.mark.parametrize("options", [{"updates_collections": None}, {"is_training": False}])
def test_a_model_with_nothing_to_forget_gives_no_warning(options):
    normalized("another")
    assert warnings_from(SGD(0.1).minimize(normalized(**options))) == []


def swapped():
    logits = slim.fully_connected(np.ones((2, 3), "float32"), 2)
    return slim.losses.softmax_cross_entropy(slim.one_hot_encoding([0, 1], 2), logits)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda w: slim.learning.create_train_op(w * w, SGD), TypeError, "optimizer must be"),
        (lambda w: slim.learning.create_train_op(1.5, SGD(1)), TypeError, "total_loss"),
        (lambda w: SGD("0.1"), TypeError, "learning_rate must be a number"),
        (lambda w: SGD(1).minimize(w * w, var_list=[]), ValueError, "No variables"),
        (lambda w: SGD(1).minimize(w * w, var_list=["w"]), TypeError, "must hold variables"),
        (lambda w: SGD(1).minimize(swapped()), ValueError, "not swapped"),
        (lambda w: SGD(1).apply_gradients([([1.0, 2.0], w)]), ValueError, "its gradient"),
        (lambda w: slim.optimize_loss(w * w, None, 0.1, "adam"), ValueError, "Adam"),
        (lambda w: slim.learning.multiply_gradients([(w, w)], {"v": 2}), ValueError, "'v'"),
        (lambda w: slim.losses.get_total_loss(), ValueError, "no losses"),
        (lambda w: slim.losses.mean_squared_error([1, 2], [[1], [2]]), ValueError, "one shape"),
        (lambda w: slim.optimizers.cosine_decay(1, None, 9), ValueError, "global_step"),
        (lambda w: slim.optimizers.cosine_decay(1, 0, 0), ValueError, "decay steps"),
        (lambda w: slim.optimizers.piecewise_constant(w, [1], [1]), ValueError, "one more"),
    ],
)
def test_mistakes_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build(slim.Variable(1.0, name="w"))


def test_an_integer_step_in_var_list_gets_no_gradient():
    step, weight = slim.Variable(0, trainable=False), slim.Variable(3.0)
    optimizer = slim.optimizers.GradientDescentOptimizer(0.25)
    loss = weight * weight + slim.array.cast(step, "float32")
    pairs = optimizer.compute_gradients(loss, [step, weight])
    assert [gradient is None for gradient, _ in pairs] == [True, False]
    slim.run(optimizer.apply_gradients(pairs, step))
    assert slim.run([step, weight]) == [1, 1.5]
