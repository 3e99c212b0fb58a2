"""Where ONNX's rules differ from TensorFlow's, an export is valid and right, or is refused."""

import contextlib
import itertools
import sys

import numpy as np
import pytest

import slimlite as slim
from slimlite import array, math, nn
from tests.export.runtime import check, noise

ON_NOTHING = {
    "any and all": lambda x: [
        f(x > 0, a) for f in (math.reduce_any, math.reduce_all) for a in (0, 1)
    ],
    "sums": lambda x: [f(x, a) for f in (math.reduce_sum, math.reduce_prod) for a in (0, 1, None)],
    "extremes": lambda x: [math.reduce_max(x, 0), math.reduce_min(x, 1), math.reduce_mean(x, 0)],
    "computed zero sizes": lambda x: [
        array.reshape(x, [array.shape(x)[1], array.shape(x)[0]]),
        array.zeros([array.shape(x)[0], 2]),
        array.tile(x, [2, array.shape(x)[0]]),
    ],
    "joins": lambda x: [array.concat([x, x], 0), array.stack([x, x], 1), array.transpose(x)],
}


@pytest.mark.parametrize("name", ON_NOTHING)
def test_empty_tensors(name, tmp_path):
    check(ON_NOTHING[name], [None, None], [noise(0, 3), noise(2, 0), noise(2, 3)], tmp_path / "a")


@pytest.mark.parametrize("shape", [[None], [3]])
def test_slices_from_and_to_anywhere(shape, tmp_path):
    ends = [None, -5, -3, -1, 0, 2, 5]
    slices = [slice(*each) for each in itertools.product(ends, ends, [-2, -1, 1])]
    check(lambda x: [x[each] for each in slices], shape, [noise(3)], tmp_path / "a")


def test_a_grouped_convolution_with_open_channels(tmp_path):
    def build(x):
        return nn.conv2d(x, noise(1, 1, 2, 4), 1, "SAME")

    with contextlib.suppress(slim.errors.UnimplementedError):
        check(build, [None] * 4, [noise(1, 2, 2, 4), noise(1, 2, 2, 2)], tmp_path / "a")


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize(
    "build",
    [
        *(nn.relu, nn.relu6, math.negative, math.square, math.sign, math.abs),
        *(math.reduce_sum, math.reduce_max, math.argmax, math.cumsum),
        *(lambda x: x**2, lambda x: x // 2, lambda x: x - 2, lambda x: math.maximum(x, 2)),
    ],
)
def test_unsigned_types(build, dtype, tmp_path):
    # ONNX Runtime 1.23, the last for Python 3.10, misorders int64 values from 2**31 to 2**32.
    top = 2**31 - 1 if dtype == "uint32" and sys.version_info < (3, 11) else np.iinfo(dtype).max
    values = np.array([0, 1, 3, top], dtype)
    with contextlib.suppress(slim.errors.UnimplementedError):
        check(build, [None], [values], tmp_path / "a")
