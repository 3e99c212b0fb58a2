"""Seeded random arguments for kernels, and the comparison of a backend with the plain one."""

import numpy as np

from slimlite.kernels.backend import Activation, Backend
from slimlite.kernels.plain.pointwise import CURVES
from slimlite.kernels.window import Window

PLAIN = Backend()
GARBAGE = np.float32(-7e7)


class Draw:
    """A source of arguments. With `specials`, inputs hold a few NaNs and infinities."""

    def __init__(self, seed, specials=None):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.specials = self.chance(0.3) if specials is None else specials

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def choice(self, options):
        return options[self.integer(0, len(options) - 1)]

    def channels(self):
        return self.choice([1, 2, 3, 5, 8, 16, 17, 32, 64, 70])

    def window(self, pooling=False):
        size = tuple(self.choice([1, 2, 3, 3, 4, 5]) for _ in range(2))
        stride = tuple(self.choice([1, 1, 2, 3]) for _ in range(2))
        rate = tuple(1 if pooling else self.choice([1, 1, 1, 2, 3]) for _ in range(2))
        if self.chance(0.25):
            size, stride, rate = self.choice([(1, 1), (3, 3)]), (1, 1), (1, 1)
        most = [length - 1 if pooling else 3 for length in size]
        explicit = tuple((self.integer(0, pad), self.integer(0, pad)) for pad in most)
        return Window(size, stride, rate, self.choice(["SAME", "VALID", explicit]))

    def shape(self, window, channels=None):
        """The shape of an input that the window fits."""
        sizes = []
        for axis in range(2):
            needed = 1 if window.padding == "SAME" else window.span(axis) - sum(window.pad(axis, 1))
            sizes.append(max(needed, 1) + self.choice([0, 1, 2, 5, 8, 13]))
        return (self.choice([0, 1, 1, 1, 2, 2, 3, 5]), *sizes, channels or self.channels())

    def layout(self, x):
        """A read-only copy: contiguous, strided, reversed, transposed, unaligned or sliced."""
        kind = self.integer(0, 8)
        if kind == 0:
            result = np.empty((*x.shape[:-1], 2 * x.shape[-1]), x.dtype)[..., ::2]
        elif kind == 1:
            result = np.empty_like(x)[::-1]
        elif kind == 2:
            result = np.empty(x.shape, x.dtype, order="F")
        elif kind == 3:
            result = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
        elif kind == 4:
            result = channels_of_wider(x.shape, x.dtype)[0]
        else:
            result = np.empty(x.shape, x.dtype)
        result[...] = x
        result.flags.writeable = False
        return result

    def _values(self, shape):
        return 4 * self.rng.random(shape, np.float32) - 2

    def finite(self, shape):
        return self.layout(self._values(shape))

    def maybe(self, shape):
        return self.finite(shape) if self.chance(0.6) else None

    def weights(self, shape):
        return self.layout(self._values(shape) * np.float32(3 / np.sqrt(np.prod(shape[:3]))))

    def input(self, shape, ties=False):
        x = np.round(self._values(shape)) if ties else self._values(shape)
        if self.specials and x.size:
            x.flat[self.rng.integers(0, x.size, 3)] = [np.nan, np.inf, -np.inf]
        return self.layout(x)

    def activation(self, channels):
        kind = self.choice(["linear", "relu", "relu6", "leaky", "leaky", self.choice([*CURVES])])
        if kind != "leaky":
            return Activation(kind)
        return Activation(kind, self.choice([np.array(0.2, np.float32), self.finite([channels])]))


def garbage(shape):
    return np.full(shape, GARBAGE)


def channels_of_wider(shape, dtype=np.float32):
    """An array that is some channels of another, and that other."""
    wider = np.full((*shape[:-1], shape[-1] + 19), GARBAGE).astype(dtype)
    return wider[..., 3:-16], wider


def assert_close(got, want, tolerance=5e-5, note=""):
    """NaNs and infinities match exactly, and the rest to a share of the largest value."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype), note
    finite = np.isfinite(want)
    if not finite.all():
        np.testing.assert_array_equal(got[~finite], want[~finite], note)
        got, want = got[finite], want[finite]
    error = np.abs(got - want).max(initial=0)
    assert error <= tolerance * np.abs(want).max(initial=1), f"{note}: off by {error}"


def agree(backend, draw, shape, call, tolerance=5e-5):
    """Compare what `call(backend, out)` writes and returns with the plain backend's results."""
    size, note = int(np.prod(shape)), f"seed {draw.seed}"
    margin = draw.choice([16, 17])
    fenced, want = garbage(size + 2 * margin), garbage(shape)
    got = fenced[margin:-margin].reshape(shape)
    with np.errstate(all="ignore"), backend.running():
        returned, expected = call(backend, got), call(PLAIN, want)
    assert (fenced[:margin] == GARBAGE).all() and (fenced[-margin:] == GARBAGE).all(), note
    for pair in [(got, want), *zip(returned or (), expected or (), strict=True)]:
        assert_close(*pair, tolerance, note)
    return want
