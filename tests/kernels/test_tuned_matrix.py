"""Both layouts of the weights, whichever of them this machine's BLAS prefers."""

import weakref

import numpy as np
import pytest

from slimlite.kernels.backend import Activation
from slimlite.kernels.tuned import TunedBackend, blas
from slimlite.kernels.tuned.convolution import choose_winograd
from slimlite.kernels.tuned.matrix import Matrix
from slimlite.kernels.tuned.winograd import F2, F4
from slimlite.kernels.window import Window
from tests.kernels.cases import assert_close, garbage

SAME_3X3 = Window((3, 3), (1, 1), (1, 1), "SAME")


@pytest.mark.parametrize("limit", [0, 1_000_000])
@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.parametrize(
    "shape", [(27, 5), (300, 100), (1152, 192), (1301, 64), (64, 333), (4, 700, 128), (3, 40, 96)]
)
def test_products_equal_matmul(monkeypatch, limit, pack, shape):
    monkeypatch.setattr(blas, "unpacked_limit", lambda: limit)
    rng = np.random.default_rng(0)
    values = rng.standard_normal(shape, np.float32)
    matrix = Matrix(values, pack)
    np.testing.assert_array_equal(matrix.unpacked(), values)
    for rows in (1, 48, 101):
        left = rng.standard_normal((*shape[:-2], rows, shape[-2]), np.float32)
        for columns in [None, slice(0, 64), slice(64, shape[-1])][: 3 if shape[-1] > 64 else 1]:
            want = left @ values[..., columns or slice(None)]
            got = garbage(want.shape)
            matrix.multiply(left, got, columns)
            assert_close(got, want)


def test_packing_lets_go_of_the_original_weights(monkeypatch):
    monkeypatch.setattr(blas, "unpacked_limit", lambda: 1_000_000)
    weights = np.ones((3, 3, 128, 128), np.float32)
    reference = weakref.ref(weights)
    kernel = TunedBackend(1).convolution(weights, SAME_3X3, None, Activation(), True)
    del weights
    for side in (3, 24):  # Winograd's weights then come from the packed ones.
        out = garbage((1, side, side, 128))
        kernel(np.ones_like(out), None, out)
        assert reference() is None
        np.testing.assert_allclose(out[0, 1, 1], 9 * 128, rtol=1e-5)


@pytest.mark.parametrize(
    ("channels", "shape", "reused", "method"),
    [
        (3, (1, 224, 224, 64), True, None),
        (64, (1, 56, 56, 64), True, F4),
        (192, (1, 10, 10, 256), True, F2),
        (192, (1, 10, 10, 256), False, None),
        (512, (1, 7, 7, 512), True, None),
        (2048, (8, 64, 64, 2048), True, None),
    ],
)
def test_winograd_is_used_only_where_it_repays_its_weights(channels, shape, reused, method):
    assert choose_winograd(SAME_3X3, channels, shape, reused) is method
