"""Every fast backend agrees with the plain kernels, on seeded random cases."""

import numpy as np
import pytest

from slimlite.kernels.backend import Activation
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.kernels.plain.resize import Sampling
from slimlite.kernels.tuned import (
    TunedBackend,
    blas,
    convolution,
    depthwise,
    elementwise,
    filter_grad,
    pointwise,
    pooling,
    resize,
    tiles,
)
from slimlite.kernels.window import Window
from tests.kernels.cases import PLAIN, Draw, agree, assert_close, garbage

SEEDS = range(4)
CASES_PER_SEED = 10


def square(size, stride=1, rate=1, padding="SAME"):
    return Window((size, size), (stride, stride), (rate, rate), padding)


# Large enough for several tiles and threads, and for each choice of method.
LARGE = {
    "stem": ((2, 61, 75, 3), 32, square(7, 2)),
    "pointwise": ((2, 29, 31, 48), 192, square(1)),
    "pointwise with few pixels": ((1, 7, 7, 1024), 320, square(1)),
    "pointwise with odd filters": ((1, 5, 5, 601), 333, square(1)),
    "strided pointwise": ((2, 31, 30, 64), 128, square(1, 2)),
    "dense": ((3, 4, 4, 96), 640, square(4, padding="VALID")),
    "3x3": ((1, 45, 54, 32), 40, square(3)),
    "3x3 valid": ((2, 30, 34, 64), 64, square(3, padding="VALID")),
    "3x3 padded unevenly": ((1, 33, 29, 48), 33, square(3, padding=((3, 0), (1, 2)))),
    "3x3 on many small maps": ((21, 8, 7, 64), 64, square(3)),
    "3x3 on one small map": ((1, 10, 10, 192), 256, square(3)),
    "3x3 on a strip": ((1, 4, 1101, 32), 32, square(3)),
    "3x3 strided": ((1, 14, 14, 128), 128, square(3, 2)),
    "3x3 dilated": ((1, 33, 35, 40), 24, square(3, rate=2)),
    "3x3 widely dilated": ((1, 21, 19, 96), 16, square(3, rate=12)),
    "few pixels for many weights": ((5, 6, 5, 70), 130, square(5, padding="VALID")),
    "one filter": ((1, 50, 47, 24), 1, square(5)),
}
LARGE_PER_CHANNEL = {
    "narrow": ((2, 67, 83, 16), square(3)),
    "narrow and strided": ((2, 75, 70, 24), square(3, 2)),
    "wide": ((2, 13, 15, 520), square(3)),
    "wide and strided": ((3, 15, 14, 300), square(3, 2)),
    "halving": ((9, 32, 32, 32), square(2, 2, padding="VALID")),
    "subsampling": ((2, 41, 40, 64), square(1, 2)),
    "strip": ((1, 3, 2500, 64), square(3)),
    "large window": ((1, 40, 41, 20), square(7, 3)),
    "global": ((3, 9, 9, 130), square(9, padding="VALID")),
}


@pytest.fixture(params=SEEDS)
def draws(request):
    return [Draw(100 * request.param + case) for case in range(CASES_PER_SEED)]


def output_shape(shape, window, channels):
    return (shape[0], *window.output(shape[1:3]), channels)


def check_prepared(backend, draw, method, weights, window, shapes, reused=None):
    """One prepared kernel, called on each `(input, output)` pair of shapes."""
    channels = shapes[0][1][3]
    bias, activation = draw.maybe([channels]), draw.activation(channels)
    reused = draw.chance(0.5) if reused is None else reused
    kernels = {
        each: getattr(each, method)(weights, window, bias, activation, reused)
        for each in (backend, PLAIN)
    }
    for source, target in shapes:
        x, residual = draw.input(source), draw.maybe(target)
        agree(backend, draw, target, lambda b, out, x=x, r=residual: kernels[b](x, r, out))


def check_convolution(backend, draw, shapes, filters, window, reused=None):
    weights = draw.weights((*window.size, shapes[0][3], filters))
    pairs = [(shape, output_shape(shape, window, filters)) for shape in shapes]
    check_prepared(backend, draw, "convolution", weights, window, pairs, reused)


def check_transposed(backend, draw, shapes, filters, window):
    weights = draw.weights((*window.size, shapes[0][3], filters))
    pairs = [(output_shape(shape, window, filters), shape) for shape in shapes]
    check_prepared(backend, draw, "transposed", weights, window, pairs)


def check_filter_grad(backend, draw, shape, filters, window):
    x, dy = draw.input(shape), draw.input(output_shape(shape, window, filters))
    result = (*window.size, shape[3], filters)
    agree(backend, draw, result, lambda b, out: b.filter_grad(x, dy, window, out))


def check_depthwise(backend, draw, shape, multiplier, window):
    weights = draw.weights((*window.size, shape[3], multiplier))
    result = output_shape(shape, window, shape[3] * multiplier)
    check_prepared(backend, draw, "depthwise", weights, window, [(shape, result)])
    x, dy = draw.input(shape), draw.input(result)
    agree(backend, draw, shape, lambda b, out: b.depthwise_input_grad(dy, weights, window, out))
    agree(backend, draw, weights.shape, lambda b, out: b.depthwise_filter_grad(x, dy, window, out))


def check_pooling(backend, draw, shape, window):
    result = output_shape(shape, window, shape[3])
    x, dy = draw.input(shape, ties=draw.chance(0.5)), draw.input(result)
    agree(backend, draw, result, lambda b, out: b.avg_pool(x, window, out))
    agree(backend, draw, shape, lambda b, out: b.avg_pool_grad(dy, window, out))
    y = agree(backend, draw, result, lambda b, out: b.max_pool(x, window, out), tolerance=0)
    y = draw.layout(y)
    agree(backend, draw, shape, lambda b, out: b.max_pool_grad(x, y, dy, window, out))


def check_batch_norm(backend, draw, shape):
    x, dy, relu = draw.input(shape), draw.input(shape), draw.chance(0.5)
    scale, offset = draw.finite(shape[3:]), draw.finite(shape[3:])
    y = agree(backend, draw, shape, lambda b, out: b.batch_norm(x, scale, offset, 0.1, relu, out))
    with np.errstate(all="ignore"):
        moments = PLAIN.batch_norm(x, scale, offset, 0.1, relu, garbage(shape))
    y = draw.layout(y)
    arguments = (dy, x, scale, moments, 0.1, y if relu else None)
    agree(backend, draw, shape, lambda b, out: b.batch_norm_grad(*arguments, out))
    agree(backend, draw, shape, lambda b, out: b.relu_grad(dy, y, out), tolerance=0)


def check_affine(backend, draw, shape):
    x, residual = draw.input(shape), draw.maybe(shape)
    arguments = draw.maybe(shape[3:]), draw.maybe(shape[3:]), draw.activation(shape[3])
    agree(backend, draw, shape, lambda b, out: b.affine(*arguments)(x, residual, out))


def check_pointwise(backend, draw, shape):
    x, name = draw.input(shape), draw.choice(list(CURVES))
    sizes = [draw.choice([1, size]) for size in shape[draw.integer(0, len(shape)) :]]
    other = draw.input(sizes) if sizes else np.array(0.5, np.float32)
    mask, kernel = draw.finite(shape) > 0, draw.choice([np.subtract, lambda a, b: a * b - a])
    agree(backend, draw, shape, lambda b, out: b.curve(name, x, out), 1e-6)
    agree(backend, draw, shape, lambda b, out: b.pointwise(kernel, [other, x], out), 0)
    agree(backend, draw, shape, lambda b, out: b.select(mask, other, x, out), 0)
    agree(backend, draw, shape, lambda b, out: b.softmax(x, out), 1e-6)
    if len(shape) > 1:
        right = draw.finite([*(draw.choice([1, size]) for size in shape[:-2]), shape[-1], 5])
        agree(backend, draw, (*shape[:-1], 5), lambda b, out: b.batch_product(x, right, out))


def check_between_layers(backend, draw, shape):
    pixel = (shape[0], 1, 1, shape[3])
    x, factors, centers = draw.input(shape), draw.input(pixel), draw.maybe(pixel)
    agree(backend, draw, shape, lambda b, out: b.gate(x, factors, out), 0)
    agree(backend, draw, shape, lambda b, out: b.copy(x, out), 0)
    agree(backend, draw, pixel, lambda b, out: b.mean(x, centers, out), 1e-6)
    symmetric = draw.chance(0.5)
    pads = tuple(tuple(draw.integer(0, n - 1 + symmetric) for _ in "ab") for n in shape[1:3])
    padded = (shape[0], shape[1] + sum(pads[0]), shape[2] + sum(pads[1]), shape[3])
    agree(backend, draw, padded, lambda b, out: b.mirror(x, pads, symmetric, out), 0)


def check_resize(backend, draw, shape, size, method):
    x, alignment = draw.input(shape), draw.integer(0, 1 if method == "area" else 2)
    how = Sampling(method, align_corners=alignment == 1, half_pixel_centers=alignment == 2)
    agree(backend, draw, (shape[0], *size, shape[3]), lambda b, out: b.resize(x, how, out))


def test_convolution(backend, draws):
    for draw in draws:
        window, channels = draw.window(), draw.channels()
        shapes = [draw.shape(window, channels) for _ in range(2)]
        check_convolution(backend, draw, shapes, draw.channels(), window)


def test_transposed_convolution(backend, draws):
    for draw in draws:
        window, channels = draw.window(), draw.channels()
        shapes = [draw.shape(window, channels) for _ in range(2)]
        check_transposed(backend, draw, shapes, draw.channels(), window)


def test_filter_grad(backend, draws):
    for draw in draws:
        window = draw.window()
        check_filter_grad(backend, draw, draw.shape(window), draw.channels(), window)


def test_depthwise_and_its_gradients(backend, draws):
    for draw in draws:
        window = draw.window()
        check_depthwise(backend, draw, draw.shape(window), draw.choice([1, 1, 2, 3]), window)


def test_pooling_and_its_gradient(backend, draws):
    for draw in draws:
        window = draw.window(pooling=True)
        check_pooling(backend, draw, draw.shape(window), window)


@pytest.mark.parametrize("stride", [1, 2, 7])
def test_pooling_with_an_enormous_same_window(backend, stride):
    check_pooling(backend, Draw(stride, specials=False), (2, 4, 5, 3), square(10**6, stride))


def test_batch_norm_and_its_gradients(backend, draws):
    for draw in draws:
        check_batch_norm(backend, draw, draw.shape(square(1)))


def test_affine(backend, draws):
    for draw in draws:
        check_affine(backend, draw, draw.shape(square(1)))


def test_pointwise_kernels(backend, draws, monkeypatch):
    monkeypatch.setattr(pointwise, "_TILE", 500)
    monkeypatch.setattr(tiles, "_WAKING", 100)
    for draw in draws:
        check_pointwise(backend, draw, draw.shape(square(1))[draw.integer(0, 3) :])


def test_gates_means_mirrors_and_copies(backend, draws):
    for draw in draws:
        check_between_layers(backend, draw, draw.shape(square(1)))
    check_between_layers(backend, draws[0], (2, 70, 61, 40))


@pytest.mark.parametrize("length", [1, 21, 2047, 5000])
def test_softmax_keeps_the_digits_of_small_probabilities(backend, length):
    x = 20 * Draw(length).finite((9, length))
    x[1, 0], x[2], x[3, -1], x[4, 0], x[5] = -np.inf, -np.inf, np.inf, np.nan, x[5] - 1000
    got, want = garbage(x.shape), garbage(x.shape)
    with np.errstate(all="ignore"):
        backend.softmax(x, got)
        PLAIN.softmax(x, want)
    np.testing.assert_allclose(got, want, rtol=1e-6, atol=2e-38)


def test_resize(backend, draws):
    for draw in draws:
        size = draw.integer(1, 30), draw.integer(1, 30)
        method = draw.choice(["nearest", "bilinear", "bicubic", "area"])
        check_resize(backend, draw, draw.shape(square(1)), size, method)


@pytest.mark.parametrize("name", LARGE)
def test_large_convolutions(backend, name):
    shape, filters, window = LARGE[name]
    for reused, specials in [(True, False), (True, True), (False, False)]:
        draw = Draw(sum(shape) + reused + specials, specials)
        check_convolution(backend, draw, [shape], filters, window, reused)


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("specials", [False, True])
def test_large_convolution_gradients(backend, name, specials):
    shape, filters, window = LARGE[name]
    draw = Draw(sum(shape) + specials, specials)
    check_transposed(backend, draw, [shape], filters, window)
    check_filter_grad(backend, draw, shape, filters, window)


@pytest.mark.parametrize("name", LARGE_PER_CHANNEL)
def test_large_per_channel_kernels(backend, name):
    shape, window = LARGE_PER_CHANNEL[name]
    draw = Draw(sum(shape), specials=sum(shape) % 2 == 0)
    check_depthwise(backend, draw, shape, 1, window)
    check_pooling(backend, draw, shape, window)
    check_batch_norm(backend, draw, shape)
    check_affine(backend, draw, shape)


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "area"])
def test_large_resizes(backend, method):
    draw = Draw(len(method), specials=True)
    check_resize(backend, draw, (2, 31, 37, 21), (90, 75), method)
    check_resize(backend, draw, (1, 301, 290, 3), (40, 133), method)


@pytest.fixture(params=[0, 20_000])
def tiny_tiles(request, monkeypatch):
    """A NumPy backend that cuts small images as it would huge ones, for each kind of BLAS."""
    for module in (convolution, depthwise, elementwise, filter_grad, pooling, resize):
        monkeypatch.setattr(module, "CACHE", 2000)
    monkeypatch.setattr(convolution, "_LARGEST_TILE", 8000)
    monkeypatch.setattr(tiles, "_WAKING", 1000)
    monkeypatch.setattr(blas, "unpacked_limit", lambda: request.param)
    monkeypatch.setattr(convolution, "_plan", convolution._plan.__wrapped__)
    return TunedBackend(3)


def test_numpy_kernels_on_tiny_tiles(tiny_tiles, draws):
    for draw in draws[:4]:
        window, pool = draw.window(), draw.window(pooling=True)
        for each, shape in [(window, draw.shape(window)), (square(3), (2, 13, 41, 64))]:
            filters = draw.channels()
            check_convolution(tiny_tiles, draw, [shape], filters, each)
            check_transposed(tiny_tiles, draw, [shape], filters, each)
            check_filter_grad(tiny_tiles, draw, shape, filters, each)
        check_depthwise(tiny_tiles, draw, draw.shape(window), draw.integer(1, 2), window)
        check_pooling(tiny_tiles, draw, draw.shape(pool), pool)
        check_batch_norm(tiny_tiles, draw, draw.shape(pool))
        check_affine(tiny_tiles, draw, draw.shape(pool))
        check_resize(tiny_tiles, draw, draw.shape(pool), (37, 11), "bicubic")


def test_one_kernel_serves_sizes_that_need_different_methods(backend):
    shapes = [(1, 2, 2, 128), (1, 24, 24, 128), (1, 10, 10, 128), (0, 5, 5, 128), (1, 3, 2, 128)]
    check_convolution(backend, Draw(0, specials=False), shapes, 128, square(3), reused=True)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("method", ["convolution", "transposed", "depthwise"])
def test_a_weight_that_is_not_finite_reaches_the_same_outputs(backend, method, value):
    draw, shape = Draw(0, specials=False), (1, 24, 24, 32)
    weights = draw.finite((3, 3, 32, 1 if method == "depthwise" else 32)).copy()
    weights[0, 2, 5, 0] = value
    check_prepared(backend, draw, method, weights, square(3), [(shape, shape)], reused=True)


def test_batch_norm_keeps_its_digits_far_from_zero(backend):
    x = (1000 + np.random.default_rng(0).standard_normal((8, 40, 40, 8))).astype(np.float32)
    ones = np.ones(8, np.float32)
    with backend.running():
        mean, variance = backend.batch_norm(x, ones, ones, 1e-3, False, garbage(x.shape))
    np.testing.assert_allclose(mean, x.mean((0, 1, 2), np.float64), rtol=1e-6)
    np.testing.assert_allclose(variance, x.var((0, 1, 2), np.float64), rtol=1e-4)


@pytest.mark.parametrize("name", ["3x3", "3x3 on one small map", "pointwise with few pixels"])
def test_results_are_the_same_from_run_to_run(backend, name):
    shape, filters, window = LARGE[name]
    draw, result = Draw(0, specials=False), output_shape(shape, window, filters)
    x, weights = draw.finite(shape), draw.weights((*window.size, shape[3], filters))
    kernel = backend.convolution(weights, window, None, Activation(), True)

    def run():
        y, grad = garbage(result), garbage(weights.shape)
        with backend.running():
            kernel(x, None, y)
            backend.filter_grad(x, y, window, grad)
        return y.tobytes(), grad.tobytes()

    assert len({run() for _ in range(4)}) == 1


def test_the_comparison_catches_small_faults():
    want = np.array([1, np.nan, np.inf], np.float32)
    assert_close(want.copy(), want)
    for wrong in ([1.001, np.nan, np.inf], [1, 0, np.inf], [1, np.nan, np.nan]):
        with pytest.raises(AssertionError):
            assert_close(np.array(wrong, np.float32), want)
