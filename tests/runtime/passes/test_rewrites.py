"""A rewrite may change last bits and nothing else: planned runs against the interpreter."""

import numpy as np
import pytest

import slimlite as slim
from slimlite import array, math, nn
from slimlite.runtime import passes

EPSILON = np.finfo(np.float32).eps


@pytest.fixture(autouse=True, params=["1", "0"], ids=["native", "numpy"])
def either_backend(request, monkeypatch):
    monkeypatch.setenv("SLIMLITE_NATIVE", request.param)


def both(y, feeds):
    return [slim.Session(optimize=flag).run(y, feeds) for flag in (True, False)]


def hard_values(rng, shape):
    """Values with an offset, with flat regions, or over a wide range."""
    values = [
        rng.standard_normal(shape) + 10.0 ** rng.integers(6),
        rng.integers(0, 4, shape) * 41.0,
        rng.standard_normal(shape) * 10.0 ** rng.integers(-12, 12, shape),
    ][rng.integers(3)]
    return values.astype(np.float32)


def random_steps(rng, x, image, count):
    """Shifts, scales and batch norms whose terms are among the image's own values."""
    for _ in range(count):
        term = rng.choice(image.ravel(), [(), image.shape[-1:]][rng.integers(2)])
        vector = np.broadcast_to(term, image.shape[-1:])
        norm = {"mean": vector, "variance": abs(vector), "is_training": False}
        steps = [
            x + term,
            x - term,
            term - x,
            x * term,
            x / (abs(term) + 1),
            nn.bias_add(x, vector),
        ]
        steps.append(nn.fused_batch_norm(x, vector * 0 + 1.5, vector * 0, **norm)[0])
        x = steps[rng.integers(len(steps))]
    return x


@pytest.mark.parametrize("seed", range(60))
def test_arithmetic_on_images_is_exactly_as_written(seed):
    rng = np.random.default_rng(seed)
    image = hard_values(rng, (2, 5, 7, rng.choice([1, 3, 16, 130])))
    x = slim.placeholder("float32", [None, None, None, image.shape[-1]])
    y = random_steps(rng, x, image, rng.integers(1, 5))
    y = [y, y + x, nn.relu(y), nn.relu6(y + x), nn.leaky_relu(y)][rng.integers(5)]
    np.testing.assert_array_equal(*both(y, {x: image}))


@pytest.mark.parametrize("seed", range(40))
def test_scaling_after_a_convolution_errs_only_in_the_last_bits_of_what_was_rounded(seed):
    rng = np.random.default_rng(seed)
    image, weights = hard_values(rng, (1, 9, 9, 16)), np.float32(rng.normal(size=(3, 3, 16, 16)))
    x = slim.placeholder("float32", image.shape)
    y, size = nn.conv2d(x, weights, 1, "SAME"), nn.conv2d(abs(x), abs(weights), 1, "SAME")
    for _ in range(3):
        term, kind = hard_values(rng, 16), rng.integers(3)
        y, size = [(y - term, size + abs(term)), (y * term, size * abs(term)), (y + 1, size + 1)][
            kind
        ]
    planned, interpreted = both(y, {x: image})
    bound = 64 * EPSILON * size.eval({x: image})
    assert (abs(planned - interpreted) <= bound)[np.isfinite(bound)].all()


@pytest.mark.parametrize(
    "show",
    [
        math.floor,
        math.sqrt,
        math.sign,
        lambda y: y >= 0,
        lambda y: array.cast(y, "int32"),
        lambda y: y**0.45,
    ],
)
@pytest.mark.parametrize("count", [3, 7, 9, 41])
def test_what_would_show_the_last_bits_sees_the_written_steps(show, count):
    x = slim.placeholder("float32", [1, 6, 6, count])
    sums = [nn.conv2d(x, np.ones((1, 1, count, 4), "float32"), 1, "SAME") for _ in range(3)]
    ys = sums[0] / count, (sums[1] - count) * 0.1, array.transpose(nn.relu(sums[2] * (1 / count)))
    for planned, interpreted in zip(*both([show(y) for y in ys], {x: np.ones(x.shape)})):
        np.testing.assert_array_equal(planned, interpreted)


def test_scaling_between_the_extremes_stays_between_0_and_1():
    x = slim.placeholder("float32", [1, 1, 2, 1])
    low, high = math.reduce_min(x), math.reduce_max(x)
    for darkest in range(1, 40):
        image = np.reshape([darkest, 229], x.shape)
        assert slim.run((x - low) / (high - low), {x: image}).ravel().tolist() == [0, 1]


def test_a_scale_that_would_overflow_the_weights_stays_out_of_them():
    x = slim.placeholder("float32", [1, 2, 2, 1])
    y = nn.conv2d(x, np.full((1, 1, 1, 1), 1e30, "float32"), 1, "SAME") * 1e30
    np.testing.assert_allclose(y.eval({x: np.full(x.shape, 1e-30)}), 1e30, rtol=1e-6)


@pytest.mark.parametrize("left_out", passes.PASSES[1:], ids=lambda each: each.__name__)
def test_each_pass_leaves_its_program_alone_and_needs_no_other(left_out, monkeypatch):
    def checked(each):
        def rewrite(program):
            before = [(node, list(node.inputs)) for node in program.nodes], list(program.fetches)
            result = each(program)
            assert before == ([(node, node.inputs) for node in program.nodes], program.fetches)
            return result

        return rewrite

    monkeypatch.setattr(passes, "PASSES", [checked(x) for x in passes.PASSES if x is not left_out])
    x = slim.placeholder("float32", [None, 8, 8, 3])
    y = slim.max_pool2d(slim.conv2d(x * 2 + 1, 4, 3, normalizer_fn=slim.batch_norm), 2)
    fetches, feeds = (
        [y, slim.gradients(y * y, x)[0]],
        {x: np.random.default_rng(0).random((2, 8, 8, 3))},
    )
    with slim.Session(optimize=False) as plain:
        plain.run(slim.global_variables_initializer())
        expected, weights = plain.run([fetches, slim.get_variables()], feeds)
    with slim.Session() as planned:
        planned.load(dict(zip(slim.get_variables(), weights)))
        for found, wanted in zip(planned.run(fetches, feeds), expected):
            np.testing.assert_allclose(found, wanted, atol=1e-3)
