"""Per-channel arithmetic on tiles, and the bias, residual and activation that end a layer.

NumPy is several times quicker on two long arrays than on an array and a scalar, or an array and a
short row. So scalars and per-channel values are repeated into long rows first.
"""

from __future__ import annotations

import numpy as np

from slimlite._types import Array
from slimlite.kernels.backend import Activation
from slimlite.kernels.tuned.memory import FLOAT, dense, scratch
from slimlite.kernels.tuned.pointwise import CURVES
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.tuned.tiles import CACHE, cuts, threads_for

__all__ = ["Affine", "Epilogue", "Repeated", "keep_where", "relu", "row_tiles"]

_LONG_ROW = 8192  # NumPy copies shorter rows through a buffer.
_ZEROS = np.zeros(CACHE, FLOAT)  # Never written to, so it takes up no real memory.


def _combine(ufunc: np.ufunc, flat: Array, row: Array, out: Array) -> None:
    """Combine `flat` with as many repeats of `row` as it takes."""
    size, period = len(flat), len(row)
    if size <= period:
        ufunc(flat, row[:size], out=out)
        return
    rest = size % period
    whole = size - rest
    ufunc(flat[:whole].reshape(-1, period), row, out=out[:whole].reshape(-1, period))
    if rest:
        ufunc(flat[whole:], row[:rest], out=out[whole:])


class Repeated:
    """One value for each channel, to combine with flattened pixels."""

    def __init__(self, values: Array) -> None:
        self._values = self._row = np.asarray(values, FLOAT).reshape(-1)

    def apply(self, ufunc: np.ufunc, flat: Array, out: Array) -> None:
        """Compute `ufunc(flat, values)`."""
        row, length = self._row, min(len(flat), _LONG_ROW)
        if len(row) < length:
            row = self._row = self._values[None].repeat(-(-length // len(self._values)), 0).ravel()
        _combine(ufunc, flat, row, out)


_SIX = Repeated(np.array(6))


def relu(flat: Array, out: Array) -> None:
    """The larger of each value and zero, or NaN."""
    _combine(np.maximum, flat, _ZEROS, out)


def keep_where(mask: Array, values: Array, out: Array) -> None:
    """`np.where(mask, values, 0)`, several times sooner. On the bits, so that NaN * 0 is 0."""
    np.multiply(values.view(np.int32), mask, out=out.view(np.int32))


class Epilogue:
    """Computes `activation(y + bias + residual)` while a tile is still in cache."""

    def __init__(self, bias: Array | None, activation: Activation) -> None:
        self._bias, self._activation = bias, activation
        self._add = None if bias is None else Repeated(bias)
        slope = activation.slope
        finite = slope is not None and np.isfinite(slope).all()
        self._slope = Repeated(slope) if slope is not None and finite else None
        self._parts: dict[tuple[int, int], Epilogue] = {}

    def part(self, channels: slice) -> Epilogue:
        """The epilogue of a run of channels."""
        key = (channels.start, channels.stop)
        if key not in self._parts:
            kind, slope = self._activation
            if slope is not None and np.size(slope) > 1:
                slope = slope.reshape(-1)[channels]
            bias = None if self._bias is None else self._bias[channels]
            self._parts[key] = Epilogue(bias, Activation(kind, slope))
        return self._parts[key]

    def apply(self, y: Array, residual: Array | None, source: Array | None = None) -> None:
        """Finish contiguous `y` in place, or fill it with the finished `source`."""
        flat = y.ravel()
        if self._add is not None:
            self._add.apply(np.add, flat if source is None else source.ravel(), flat)
            source = None
        if residual is not None:
            np.add(y if source is None else source, residual, out=y)
            source = None
        kind = self._activation.kind
        if kind == "relu" or kind == "relu6":
            relu(flat if source is None else source.ravel(), flat)
            if kind == "relu6":
                _SIX.apply(np.minimum, flat, flat)
            return
        if kind in CURVES:
            if source is None:
                source = scratch("patch", flat.shape)
                source[...] = flat
            CURVES[kind](source.ravel(), out=flat)
            return
        if source is not None:
            y[...] = source
        if self._slope is not None:
            negative = scratch("patch", flat.shape)
            _combine(np.minimum, flat, _ZEROS, negative)
            self._slope.apply(np.multiply, negative, negative)
            relu(flat, flat)
            flat += negative
        elif kind == "leaky":
            self._activation.apply(y)

    def apply_to_zeros(self, out: Array, residual: Array | None) -> None:
        """Fill outputs that no input reaches."""
        if out.size:
            out[...] = 0
            self.apply(out, residual)


def row_tiles(rows: int, channels: int, threads: int) -> tuple[slice, ...]:
    """Cut a `[rows, channels]` array into tiles, a few of which fit the cache at once."""
    count = -(-rows * channels // (CACHE // 2))
    return cuts(rows, count + -count % threads)


class Affine:
    """`activation((x - center) * scale + bias + residual)`, with terms for each channel."""

    def __init__(
        self, center: Array | None, scale: Array | None, epilogue: Epilogue, threads: int
    ) -> None:
        pairs = (np.subtract, center), (np.multiply, scale)
        self._steps = [(ufunc, Repeated(term)) for ufunc, term in pairs if term is not None]
        self._epilogue, self._threads = epilogue, threads

    def __call__(self, x: Array, residual: Array | None, out: Array) -> None:
        if not out.size:
            return
        shape = (-1, out.shape[-1] if out.ndim else 1)
        x, out = dense(x).reshape(shape), out.reshape(shape)
        added = None if residual is None else residual.reshape(shape)

        def compute(rows: slice) -> None:
            y, extra = out[rows], None if added is None else added[rows]
            source = x[rows]
            for ufunc, term in self._steps:
                term.apply(ufunc, source.ravel(), y.ravel())
                source = y
            self._epilogue.apply(y, extra, None if self._steps else source)

        threads = threads_for(4 * out.size, self._threads)
        for_each(compute, row_tiles(len(out), out.shape[1], threads), threads)
