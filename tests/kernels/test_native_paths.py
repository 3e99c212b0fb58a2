"""Each code path of the C kernels agrees with the plain kernels."""

import gc
import weakref

import numpy as np
import pytest

from slimlite.kernels.backend import Activation
from slimlite.kernels.native import convolution, gradients
from slimlite.kernels.plain.resize import Sampling
from slimlite.kernels.window import Window
from tests.kernels.cases import (
    GARBAGE,
    PLAIN,
    Draw,
    agree,
    assert_close,
    channels_of_wider,
    garbage,
)


def square(size, stride=1, rate=1, padding="SAME"):
    return Window((size, size), (stride, stride), (rate, rate), padding)


def check(backend, draw, method, weights, window, x, plainly=False):
    """With `plainly`, there is no residual and no slope, which some paths leave to others."""
    channels = weights.shape[3] * (weights.shape[2] if method == "depthwise" else 1)
    shape = (len(x), *window.output(x.shape[1:3]), channels)
    activation = (
        Activation(draw.choice(["relu6", "swish"])) if plainly else draw.activation(channels)
    )
    arguments = (weights, window, draw.maybe([channels]), activation, draw.chance(0.5))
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


@pytest.mark.parametrize("filters", [9, 16, 24, 48, 64, 90, 128, 170])
@pytest.mark.parametrize(
    "pixels, channels, size", [(1, 1200, 1), (2, 70, 3), (13, 600, 1), (9, 96, 3)]
)
def test_skipping_zeros_changes_no_bit(native_backend, pixels, channels, size, filters):
    draw, shape = Draw(filters), (1, pixels, pixels, filters)
    x = np.maximum(draw.finite((1, pixels, pixels, channels)) - 1.5, 0)
    weights, residual = draw.weights((size, size, channels, filters)).copy(), draw.maybe(shape)
    arguments = square(size), draw.maybe([filters]), Activation(), True
    skipped, full = garbage(shape), garbage(shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolution, "winograd_side", lambda *_: 0)
        native_backend.convolution(weights, *arguments)(x, residual, skipped)
    weights[..., 0] = np.inf  # Zeros now count, for zero times infinity is NaN.
    native_backend.convolution(weights, *arguments)(x, residual, full)
    assert np.isnan(full[..., 0]).all()
    assert skipped[..., 1:].tobytes() == full[..., 1:].tobytes()


@pytest.mark.parametrize("filters", [16, 40, 64, 170])
@pytest.mark.parametrize("window", [square(1), square(3, 2), square(2, rate=3)])
def test_weight_gradients_that_skip_zeros(native_backend, filters, window):
    for specials in (False, True):
        draw = Draw(filters, specials)
        x = np.maximum(draw.input((3, 21, 19, 210)) - 1.4, 0)
        dy = draw.input((3, *window.output((21, 19)), filters))
        shape = (*window.size, 210, filters)
        agree(
            native_backend,
            draw,
            shape,
            lambda b, out, x=x, dy=dy: b.filter_grad(x, dy, window, out),
        )


def test_winograd_weight_gradients(native_backend, monkeypatch):
    monkeypatch.setattr(
        gradients, "winograd_tiles", lambda _, __, shape: shape[0] * shape[1] // 4 + 1
    )
    monkeypatch.setattr(gradients, "_PART_TILES", 2)
    for seed in range(24):
        draw = Draw(seed, specials=seed % 4 == 0)
        window = draw.window()._replace(size=(3, 3), stride=(1, 1))
        x = draw.input((9, *draw.shape(window)[1:]))
        dy = draw.input((9, *window.output(x.shape[1:3]), draw.channels()))
        call = lambda b, out: b.filter_grad(x, dy, window, out)  # noqa: B023, E731
        agree(native_backend, draw, (3, 3, x.shape[3], dy.shape[3]), call)


@pytest.mark.parametrize("method", ["convolution", "depthwise", "transposed", "affine", "max_pool"])
def test_writing_some_channels_of_a_wider_array(native_backend, method):
    for seed in range(25):
        draw = Draw(seed)
        window = draw.window(pooling=method == "max_pool")
        source = draw.shape(window)
        filters = draw.channels() if method in ("convolution", "transposed") else source[3]
        target = (source[0], *window.output(source[1:3]), filters)
        weights = draw.weights((*window.size, source[3], 1 if method == "depthwise" else filters))
        if seed % 8 == 0 and method != "convolution":  # These are left to NumPy.
            weights = weights * np.float32(np.inf)
        if method in ("transposed", "affine"):
            source, target = target if method == "transposed" else source, source
        finish = draw.maybe(target[3:]), draw.activation(target[3])
        x, (got, wider), want = draw.input(source), channels_of_wider(target), garbage(target)
        for backend, out in (native_backend, got), (PLAIN, want):
            with np.errstate(all="ignore"):
                if method == "max_pool":
                    backend.max_pool(x, window, out)
                elif method == "affine":
                    backend.affine(None, *finish)(x, None, out)
                else:
                    getattr(backend, method)(weights, window, *finish, True)(x, None, out)
        assert_close(got, want, note=f"seed {seed}")
        got[...] = GARBAGE
        assert (wider == GARBAGE).all()


@pytest.mark.parametrize("method", ["convolution", "depthwise", "transposed"])
@pytest.mark.parametrize("factor", [1, np.inf])
def test_a_result_in_the_place_of_its_residual(native_backend, method, factor):
    draw = Draw(0)
    x, residual = np.maximum(draw.finite((2, 2, 15, 9, 600)) - 1, 0)
    weights = draw.weights((1, 1, 600, 1 if method == "depthwise" else 600)).copy()
    weights[0, 0, 0, 0] *= factor
    kernel = getattr(native_backend, method)(weights, square(1), None, Activation("tanh"), True)
    with np.errstate(all="ignore"):
        kernel(x, residual, apart := garbage(x.shape))
        kernel(x, residual, residual)
    np.testing.assert_array_equal(residual, apart)


@pytest.mark.parametrize("channels", [3, 16, 70])
def test_a_batch_norms_relu_is_computed_again_to_the_bit(native_backend, channels):
    draw, shape = Draw(channels), (3, 17, 40, channels)
    x, dy = np.round(draw.finite(shape)), draw.finite(shape).copy()
    scale, y = draw.finite([channels]), garbage(shape)
    native_backend.batch_norm(x, scale, 0 * scale, 0.1, False, y)
    offset = -y[0, 0, 0]  # So that many outputs are zero only if they are rounded alike.
    moments = native_backend.batch_norm(x, scale, offset, 0.1, True, y)
    read = native_backend.batch_norm_grad(dy, x, scale, moments, 0.1, y, dx := garbage(shape))
    again = native_backend.batch_norm_grad(dy, x, scale, moments, 0.1, y, dy, offset)
    np.testing.assert_array_equal(again, read)
    np.testing.assert_array_equal(dy, dx)


@pytest.mark.parametrize("first, mean", [(1e4, 1e4), (0, 1e4), (1e6, 0), (-3e7, 3e7)])
def test_moments_keep_their_digits_far_from_zero(native_backend, first, mean):
    x = Draw(0).finite((4, 50, 50, 5)) + np.float32(mean)
    x[0, 0, 0], ones = first, np.ones(5, np.float32)
    got = native_backend.batch_norm(x, ones, ones, 0.1, False, garbage(x.shape))
    exact = x.mean((0, 1, 2), np.float64), x.astype(float).var((0, 1, 2))
    np.testing.assert_allclose(got, exact, rtol=1e-5)


@pytest.mark.parametrize("filters", [1, 2, 3])
def test_few_filters(native_backend, filters):
    for seed, channels in enumerate([3, 16, 37, 64]):
        draw = Draw(seed, specials=seed % 2)
        x, weights = draw.input((2, 9, 7, channels)), draw.weights((3, 7, channels, filters))
        check(
            native_backend, draw, "convolution", weights, Window((3, 7), (1, 1), (1, 1), "SAME"), x
        )


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise_sweeps(native_backend, size, stride):
    for seed in range(25):
        draw = Draw(seed)
        window = square(size, stride, padding=draw.choice(["SAME", "VALID", ((4, 0), (3, 5))]))
        x = draw.input((2, draw.integer(size, 9), draw.choice([size, 6, 9, 140]), draw.channels()))
        weights = draw.weights((size, size, x.shape[3], 1))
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
