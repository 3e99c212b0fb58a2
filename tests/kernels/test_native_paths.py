"""Each code path of the C kernels agrees with the plain kernels."""

import gc
import weakref

import numpy as np
import pytest

from slimlite.kernels.backend import Activation
from slimlite.kernels.native import convolution
from slimlite.kernels.plain.resize import Sampling
from slimlite.kernels.window import Window
from tests.kernels.cases import PLAIN, Draw, agree, garbage


def square(size, stride=1, rate=1, padding="SAME"):
    return Window((size, size), (stride, stride), (rate, rate), padding)


def check(backend, draw, method, weights, window, x, plainly=False):
    """With `plainly`, there is no residual and no slope, which some paths leave to others."""
    channels = weights.shape[3] * (weights.shape[2] if method == "depthwise" else 1)
    shape = (len(x), *window.output(x.shape[1:3]), channels)
    activation = Activation("relu6") if plainly else draw.activation(channels)
    arguments = (weights, window, draw.maybe([channels]), activation, True)
    residual = None if plainly else draw.maybe(shape)
    agree(backend, draw, shape, lambda b, out: getattr(b, method)(*arguments)(x, residual, out))


def test_every_tile_height_and_panel_width(native_backend):
    for pixels in [*range(1, 8), 13]:
        for filters in (3, 4, 8, 12, 16, 31, 32, 48, 64, 65, 80, 129):
            draw = Draw(pixels * filters)
            x, weights = draw.input((1, 1, pixels, 5)), draw.weights((1, 1, 5, filters))
            check(native_backend, draw, "convolution", weights, square(1), x, draw.chance(0.5))


@pytest.mark.parametrize("side", [2, 4])
def test_winograd_tiles(native_backend, monkeypatch, side):
    monkeypatch.setattr(convolution, "winograd_side", lambda *_: side)
    for seed in range(30):
        draw = Draw(seed, specials=seed % 2)
        window = draw.window()._replace(size=(3, 3), stride=(1, 1))
        x = draw.input(draw.shape(window, 520 if seed < 2 else None))
        weights = draw.weights((3, 3, x.shape[3], draw.channels()))
        check(native_backend, draw, "convolution", weights, window, x, draw.chance(0.5))


def test_winograd_does_not_overflow_where_the_plain_kernel_does_not(native_backend):
    x, weights = np.full((1, 24, 24, 32), 2e38, np.float32), np.zeros((3, 3, 32, 32), np.float32)
    weights[1, 1] = np.eye(32)
    out = garbage(x.shape)
    native_backend.convolution(weights, square(3), None, Activation(), True)(x, None, out)
    np.testing.assert_array_equal(out, x)


def sparse_input(draw, shape):
    x = np.maximum(draw.finite(shape) + 3 * draw.finite([shape[3]]), 0)
    x[:, : shape[1] // 3] = -0.0
    return x


@pytest.mark.parametrize("channels", [32, 45, 200, 1100])
@pytest.mark.parametrize(
    "window", [square(1), square(3, 2), Window((1, 7), (1, 1), (1, 2), "SAME")]
)
def test_skipping_zeros(native_backend, channels, window):
    draw = Draw(channels)
    x = sparse_input(draw, (2, 9, 11, channels))
    x[0, 0, 2, -1], x[1, 8, 4, 0] = np.nan, -np.inf
    weights = draw.weights((*window.size, channels, 70))
    check(native_backend, draw, "convolution", weights, window, x)


def test_skipping_zeros_changes_no_bit(native_backend):
    draw = Draw(0)
    x, weights = sparse_input(draw, (1, 14, 14, 96)), draw.weights((1, 1, 96, 64)).copy()
    skipped, full = garbage((1, 14, 14, 64)), garbage((1, 14, 14, 64))
    native_backend.convolution(weights, square(1), None, Activation(), True)(x, None, skipped)
    weights[..., 0] = np.inf  # Zeros now count, for zero times infinity is NaN.
    native_backend.convolution(weights, square(1), None, Activation(), True)(x, None, full)
    assert np.isnan(full[..., 0]).all()
    assert skipped[..., 1:].tobytes() == full[..., 1:].tobytes()


@pytest.mark.parametrize("filters", [1, 2, 3])
def test_few_filters(native_backend, filters):
    for seed, channels in enumerate([3, 16, 37, 64]):
        draw = Draw(seed, specials=seed % 2)
        x, weights = draw.input((2, 9, 7, channels)), draw.weights((3, 7, channels, filters))
        check(
            native_backend, draw, "convolution", weights, Window((3, 7), (1, 1), (1, 1), "SAME"), x
        )


@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise_3x3(native_backend, stride):
    for seed in range(25):
        draw = Draw(seed)
        window = square(3, stride, padding=draw.choice(["SAME", "VALID", ((4, 0), (3, 5))]))
        x = draw.input((2, draw.integer(3, 9), draw.choice([3, 4, 9, 140]), draw.channels()))
        weights = draw.weights((3, 3, x.shape[3], 1))
        check(native_backend, draw, "depthwise", weights, window, x, plainly=True)


@pytest.mark.parametrize("channels", [1, 2, 3, 5, 8])
def test_pixels_that_share_a_vector(native_backend, channels):
    draw, window = Draw(channels, specials=True), Window((2, 5), (2, 1), (1, 1), "SAME")
    x, shape = draw.input((2, 5, 151, channels)), (2, 3, 151, channels)
    for rate in (1, 3):
        weights = draw.weights((2, 5, channels, 1))
        check(native_backend, draw, "depthwise", weights, window._replace(rate=(1, rate)), x)
    agree(native_backend, draw, shape, lambda b, out: b.max_pool(x, window, out), tolerance=0)
    agree(native_backend, draw, shape, lambda b, out: b.avg_pool(x, window, out))


def test_overlapping_pool_gradient_in_several_bands(native_backend):
    draw, window = Draw(0, specials=True), square(3)
    x, dy = draw.input((1, 61, 50, 40), ties=True), draw.input((1, 61, 50, 40))
    y = garbage(x.shape)
    PLAIN.max_pool(x, window, y)
    agree(native_backend, draw, x.shape, lambda b, out: b.max_pool_grad(x, y, dy, window, out))


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "area"])
def test_resizing_in_several_strips(native_backend, method):
    draw, how = Draw(0, specials=True), Sampling(method)
    x = draw.input((2, 47, 300, 7))
    agree(native_backend, draw, (2, 5, 701, 7), lambda b, out: b.resize(x, how, out))


@pytest.mark.parametrize("method", ["convolution", "depthwise", "transposed"])
def test_a_prepared_kernel_lets_go_of_its_weights(native_backend, method):
    weights = np.ones((3, 3, 16, 16), np.float32)
    alive = weakref.ref(weights)
    kernel = getattr(native_backend, method)(weights, square(3), None, Activation(), True)
    del weights
    gc.collect(0)
    assert callable(kernel) and alive() is None
