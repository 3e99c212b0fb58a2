"""Each result is rounded by the size of its own terms, whatever lies beside them.

The bound for an element is the same kernel in float64 on absolute values, so that a window of zeros
must give exactly zero.
"""

import numpy as np
import pytest

from slimlite.kernels.backend import Activation
from slimlite.kernels.native import convolution as native_convolution
from slimlite.kernels.native import gradients
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.kernels.plain.resize import Sampling
from slimlite.kernels.tuned import convolution as tuned_convolution
from slimlite.kernels.tuned import filter_grad
from slimlite.kernels.tuned.winograd import F2, F4
from slimlite.kernels.window import Window
from tests.kernels.cases import PLAIN, Draw, garbage

SAME = Window((3, 3), (1, 1), (1, 1), "SAME")
FILLS = [0, 0, -9999, 1e6, 9.97e36, 1e-12, np.nan, np.inf]


@pytest.fixture(params=[F2, F4], ids=["F2", "F4"])
def winograd(request, monkeypatch):
    """Use one size of cell wherever it can serve, however small the layer."""
    method = request.param
    monkeypatch.setattr(native_convolution, "winograd_side", lambda *_: method.cell)
    monkeypatch.setattr(tuned_convolution, "_plan", tuned_convolution._plan.__wrapped__)
    for module in (tuned_convolution, filter_grad):
        monkeypatch.setattr(module, "choose_winograd", lambda *_, **__: method)


def region(draw, shape):
    """A pixel, a rectangle, scattered pixels, or all but one of those."""
    mask = np.zeros(shape[:3], bool)
    top, left = draw.integer(0, shape[1] - 1), draw.integer(0, shape[2] - 1)
    size = draw.choice([1, 4, 9])
    mask[:, top : top + size, left : left + size] = True
    if draw.chance(0.2):
        mask = draw.rng.random(shape[:3]) < 0.03
    return ~mask if draw.chance(0.3) else mask


def uneven(draw, channels):
    """An image with holes, fill values or a steep ramp, in one channel or in all."""
    shape = (draw.integer(1, 2), draw.integer(5, 19), draw.integer(5, 19), channels)
    x = draw.finite(shape) + np.float32(draw.choice([0, 0, 100]))
    if draw.chance(0.2):
        return x * np.logspace(-9, 9, shape[2], dtype=np.float32)[:, None]
    which = slice(None) if draw.chance(0.7) else draw.integer(0, channels - 1)
    x[region(draw, shape), which] = draw.choice(FILLS)
    return x


def assert_local(backend, call, arrays, shape, note, tolerance=1e-5):
    """`call(backend, *arrays, out)` is linear in each array."""
    sizes = [np.abs(each).astype(float) for each in arrays]
    if arrays[-1].shape[:2] == (3, 3) and arrays[-1].all():  # One tap may be small by chance.
        sizes[-1][:] = sizes[-1].max((0, 1))
    got, want, bound = garbage(shape), np.empty(shape), np.empty(shape)
    with np.errstate(all="ignore"), backend.running():
        call(backend, *arrays, got)
        call(PLAIN, *(each.astype(float) for each in arrays), want)
        call(PLAIN, *sizes, bound)
        right = np.abs(got - want) <= tolerance * bound
    np.testing.assert_array_equal(got[~np.isfinite(want)], want[~np.isfinite(want)], str(note))
    wrong = ~right & (bound < 1e38)
    assert not wrong.any(), f"{note}: {got[wrong][:3]} for {want[wrong][:3]}"


def layer(method, window):
    def call(backend, x, weights, out):
        getattr(backend, method)(weights, window, None, Activation(), True)(x, None, out)

    return call


@pytest.mark.usefixtures("winograd")
def test_winograd_beside_holes_and_fill_values(backend):
    for seed in range(60):
        draw = Draw(seed)
        window = SAME._replace(padding=draw.choice(["SAME", "VALID", ((4, 0), (2, 5))]))
        if backend.name == "native" and draw.chance(0.3):
            window = window._replace(rate=(2, 1))
        x, filters = uneven(draw, draw.choice([16, 21, 40])), draw.choice([16, 70])
        weights = draw.weights((3, 3, x.shape[3], filters))
        shape = (len(x), *window.output(x.shape[1:3]), filters)
        assert_local(backend, layer("convolution", window), (x, weights), shape, seed)


@pytest.mark.usefixtures("winograd")
def test_winograd_in_input_gradients(backend):
    for seed in range(20):
        draw = Draw(seed)
        dy, weights = uneven(draw, 24), draw.weights((3, 3, 16, 24))
        assert_local(backend, layer("transposed", SAME), (dy, weights), (*dy.shape[:3], 16), seed)


@pytest.mark.usefixtures("winograd")
def test_a_channel_in_large_units_does_not_hide_a_fill_value(backend):
    draw = Draw(0)
    x, weights = draw.finite((1, 12, 12, 16)).copy(), draw.weights((3, 3, 16, 16)).copy()
    x[..., 0] *= 1e7
    weights[:, :, 0] /= 1e7
    x[0, 5, 6, 1] = -999999
    assert_local(backend, layer("convolution", SAME), (x, weights), x.shape, "units")


@pytest.mark.usefixtures("winograd")
@pytest.mark.parametrize("kind", ["channels apart", "one counter", "causal"])
def test_filters_that_read_a_part_of_their_window(backend, kind):
    draw = Draw(0)
    x, weights = draw.finite((1, 16, 16, 16)).copy(), draw.weights((3, 3, 16, 16)).copy()
    x[0, 3:10, 2:11, 0] = 0
    if kind == "channels apart":
        weights *= np.eye(16, dtype=np.float32)
    elif kind == "one counter":
        weights[:, :, 1:, 5] = 0
    else:
        weights.reshape(9, -1)[4:] = 0
        x[0, 8:] = 1e9
    assert_local(backend, layer("convolution", SAME), (x, weights), x.shape, kind)


@pytest.mark.usefixtures("winograd")
def test_weight_gradients_where_a_masked_loss_hides_fill_values(backend):
    for seed in range(40):
        draw = Draw(seed)
        x, dy = draw.finite((2, 17, 14, 16)).copy(), draw.finite((2, 17, 14, 20)).copy()
        top, left = draw.integer(1, 9), draw.integer(1, 7)
        some = [slice(None), slice(0, 1)]
        channels, filters = draw.choice(some), draw.choice(some)
        inner = np.s_[:, top : top + 3, left : left + 3]
        outer = np.s_[:, top - 1 : top + 4, left - 1 : left + 4]
        if draw.chance(0.7):
            x[inner][..., channels] = draw.choice([1e7, 1e20, np.nan])
            dy[draw.choice([outer, outer, inner]) if filters == some[0] else outer][
                ..., filters
            ] = 0
        else:  # The two never meet, so their gradient is zero.
            x[outer][..., channels], kept = 0, dy[inner].copy()
            dy[..., filters] = 0
            dy[inner] = kept

        def call(backend, x, dy, out):
            backend.filter_grad(x, dy, SAME, out)

        assert_local(backend, call, (x, dy), (3, 3, 16, 20), seed)


def test_even_data_is_not_computed_twice(backend, monkeypatch):
    def refuse(*_):
        raise AssertionError("the direct method was used")

    monkeypatch.setattr(tuned_convolution.Convolution, "_redo", refuse)
    monkeypatch.setattr(filter_grad, "_directly", refuse)
    monkeypatch.setattr(gradients, "_directly", refuse)
    draw = Draw(0)
    x, weights = np.maximum(draw.finite((2, 57, 55, 64)), 0), draw.weights((3, 3, 64, 64))
    x[0] = 0
    layer("convolution", SAME)(backend, x, weights, garbage(x.shape))
    backend.filter_grad(x, draw.finite(x.shape), SAME, garbage(weights.shape))


@pytest.mark.parametrize("method", ["convolution", "depthwise"])
def test_other_windows_and_skipped_zeros(backend, method):
    for seed in range(30):
        draw = Draw(seed)
        x, window = uneven(draw, draw.channels()), draw.window()._replace(padding="SAME")
        x[..., ::2] = 0
        filters = 1 if method == "depthwise" else draw.channels()
        weights = draw.weights((*window.size, x.shape[3], filters))
        channels = x.shape[3] if method == "depthwise" else filters
        shape = (len(x), *window.output(x.shape[1:3]), channels)
        assert_local(backend, layer(method, window), (x, weights), shape, seed)


def test_averages_and_resizing(backend):
    for seed in range(30):
        draw = Draw(seed)
        x, window = uneven(draw, draw.channels()), draw.window(True)._replace(padding="SAME")
        x[x > 1e36] = 1e30  # A sum of the largest would overflow.
        shape = (len(x), *window.output(x.shape[1:3]), x.shape[3])
        assert_local(backend, lambda b, x, out, w=window: b.avg_pool(x, w, out), [x], shape, seed)
        x, how = np.abs(np.nan_to_num(x, posinf=0)), Sampling("area")
        shape = (len(x), draw.integer(2, 30), draw.integer(2, 30), x.shape[3])
        assert_local(backend, lambda b, x, out, h=how: b.resize(x, h, out), [x], shape, seed)


@pytest.mark.parametrize("name", CURVES)
def test_curves_keep_their_relative_precision(backend, name):
    sizes = np.concatenate([np.logspace(-30, 38, 2000), np.linspace(0, 100, 2000), [np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    got = garbage(x.shape)
    # TensorFlow's ELU is exp(x) - 1, which is rounded beside 1.
    floor = 2e-7 if (name, backend.name) == ("elu", "numpy") else 2e-38
    floor *= 100 if name == "swish" else 1  # It is x times a sigmoid that has underflowed.
    with np.errstate(all="ignore"):
        backend.curve(name, x, got)
        np.testing.assert_allclose(got, CURVES[name](x.astype(float)), rtol=1e-6, atol=floor)
