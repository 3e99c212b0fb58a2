"""The extension refuses any argument that would take a kernel outside its arrays."""

import mmap
import sys

import numpy as np
import pytest

from slimlite.kernels.native import _kernels
from slimlite.kernels.native.arguments import Axis, Engine, Finish

pytestmark = pytest.mark.skipif(_kernels is None, reason="the C extension is not built")

ENGINE = Engine("baseline", 2)
AXIS = Axis(taps=3, stride=1, rate=1, pad=1)
AXES = (AXIS, AXIS)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def image():
    return ones(2, 5, 6, 4)


def calls():
    """Good arguments for each function, after the engine."""
    finish, row = Finish(ones(16), ones(16), 0.0, 6.0, 1), ones(16)
    tables = [(np.zeros((size, 2), np.int64), ones(size, 2)) for size in (5, 6)]
    x, y, z, packed, transformed = image(), image(), image(), ones(3, 3, 4, 16), ones(65 * 16)
    return {
        "pack": [ones(3, 3, 4, 4), packed],
        "winograd_pack": [packed, 4, 2, transformed],
        "convolve": [AXES, packed, True, 2, transformed, finish, x, y, image()],
        "depthwise": [AXES, ones(3, 3, 16), finish, x, y, image()],
        "max_pool": [AXES, x, image()],
        "avg_pool": [AXES, x, image()],
        "max_pool_grad": [AXES, x, y, z, image()],
        "filter_grad": [AXES, x, y, ones(1, 9, 4, 16)],
        "depthwise_filter_grad": [AXES, x, y, ones(1, 9, 1, 16, dtype=float)],
        "resize": [*tables, x, image()],
        "affine": [4, row, row, finish, x, y, z, row, y, image()],
        "column_sums": [4, row, x, y, (row, row), ones(1, 2, 16, dtype=float)],
        "relu_grad": [x, y, image()],
        "winograd_filter_grad": [AXES, x, y, ones(8, dtype=np.int32), ones(1, 9, 4, 16)],
        "scale": [4, row, row, finish, x, y, image()],
        "gate": [x, ones(2, 1, 1, 4), image()],
        "softmax": [x, image()],
        "mean": [x, ones(2, 1, 1, 4), ones(2, 1, 1, 4)],
    }


def spoiled(value):
    """Yield wrong versions of a good argument."""
    yield "text"
    if isinstance(value, np.ndarray):
        yield value.ravel()[:-1]
        yield value.astype(np.int16)
        yield value.astype(value.dtype.newbyteorder())
        yield np.zeros(value.nbytes + 1, np.uint8)[1:].view(value.dtype).reshape(value.shape)
    elif isinstance(value, tuple):
        yield value[:-1]
        for at, part in enumerate(value):
            yield from ((*value[:at], bad, *value[at + 1 :]) for bad in spoiled(part))
    elif isinstance(value, int):
        yield from (-(2**63), 2**63 - 1, 2**70)


def test_every_function_is_listed():
    others = {"instruction_sets", "make_tape", "replay", "update"}
    assert {name for name in dir(_kernels) if name[0] != "_"} == {*others, *calls()}


def test_a_spoiled_update_is_refused_and_nothing_is_written():
    good = [(3, 0.1, 0.9, 0.9, 0.1), ones(5), (ones(5),) * 3, (ones(5), ones(5), ones(5))]
    for at in range(len(good)):
        for bad in spoiled(good[at]):
            with pytest.raises((TypeError, ValueError, OverflowError)):
                _kernels.update(ENGINE, *good[:at], bad, *good[at + 1 :])
    assert (np.array(good[-1]) == 1).all()


def test_what_is_no_command_or_tape_is_refused():
    x, out = image(), image()
    command = _kernels.softmax(ENGINE, x, out)
    tape = _kernels.make_tape([(command, False)], [x, out])
    for function, *arguments in [
        (_kernels.make_tape, [(tape, False)], [x, out]),
        (_kernels.make_tape, [command], [x, out]),
        (_kernels.make_tape, [(command, False)], [x, None]),
        (_kernels.replay, command, [x, out]),
        (_kernels.replay, tape, [x]),
        (_kernels.replay, tape, (x, out)),
    ]:
        with pytest.raises((TypeError, ValueError, IndexError)):
            function(*arguments)


def test_an_output_with_a_residual_cannot_be_a_slice():
    *arguments, _ = calls()["scale"]
    with pytest.raises(ValueError, match="C-contiguous"):
        _kernels.scale(ENGINE, *arguments, ones(2, 5, 6, 8)[..., :4])


@pytest.mark.parametrize("name", calls())
def test_spoiled_arguments_are_refused_and_nothing_is_written(name):
    function, good = getattr(_kernels, name), calls()[name]
    function(ENGINE, *calls()[name])
    references = sys.getrefcount(good[-1])
    for at in range(len(good)):
        for bad in () if good[at] is True else spoiled(good[at]):
            with pytest.raises((TypeError, ValueError, OverflowError)):
                function(ENGINE, *good[:at], bad, *good[at + 1 :])
    with pytest.raises(TypeError, match="arguments"):
        function(ENGINE, *good[:-1])
    assert (good[-1] == 1).all()
    references_after = sys.getrefcount(good[-1])
    assert references_after == references


@pytest.mark.parametrize("name", calls())
def test_an_output_must_be_writable_and_contiguous(name):
    *arguments, out = calls()[name]
    with pytest.raises(ValueError, match="C-contiguous"):
        getattr(_kernels, name)(ENGINE, *arguments, out[..., ::-1])
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        getattr(_kernels, name)(ENGINE, *arguments, out)


def test_a_bad_engine_is_refused():
    with pytest.raises(ValueError, match="no instruction set 'mmx'"):
        _kernels.max_pool(("mmx", 1), AXES, image(), image())
    with pytest.raises(ValueError, match="thread count"):
        _kernels.max_pool(("baseline", 0), AXES, image(), image())


@pytest.mark.parametrize("index", [-1, 5])
def test_a_resize_cannot_read_outside_the_image(index):
    arguments = calls()["resize"]
    arguments[0][0][-1, -1] = index
    with pytest.raises(ValueError, match="outside the image"):
        _kernels.resize(ENGINE, *arguments)


@pytest.mark.parametrize("pad", [-(2**40), -3, 4, 2**40])
def test_any_padding_reads_only_zeros_outside_the_image(native_backend, pad):
    axes, finish = (AXIS._replace(pad=pad),) * 2, Finish(0 * ones(16), None, -9, 99)
    rows, columns = (
        [sum(0 <= i - pad + k < n for k in range(3)) for i in range(n)] for n in (5, 6)
    )
    want = np.broadcast_to(np.outer(rows, columns)[..., None], image().shape)
    direct, depthwise, engine = image(), image(), native_backend.engine
    _kernels.convolve(engine, axes, ones(3, 3, 4, 16), True, 0, None, finish, image(), None, direct)
    _kernels.depthwise(engine, axes, ones(3, 3, 16), finish, image(), None, depthwise)
    np.testing.assert_array_equal(direct, 4 * want)
    np.testing.assert_array_equal(depthwise, want)


@pytest.mark.skipif(sys.maxsize < 2**32, reason="needs 64-bit addresses")
def test_offsets_beyond_32_bits(native_backend):
    side, stride = 2**15 + 1, 2**15
    try:  # Only the pages that are touched take memory.
        pages = mmap.mmap(
            -1, 4 * side * side * 4, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE
        )
    except OSError:
        pytest.skip("cannot reserve 17 GB of addresses")
    x = np.frombuffer(pages, np.float32).reshape(1, side, side, 4)
    x[0, -1, -1] = 7
    axes, finish = (Axis(1, stride, 1, 0),) * 2, Finish(0 * ones(16), None, 0, 99)
    pooled, convolved, engine = ones(1, 2, 2, 4), ones(1, 2, 2, 4), native_backend.engine
    _kernels.max_pool(engine, axes, x, pooled)
    _kernels.convolve(engine, axes, ones(1, 1, 4, 16), True, 0, None, finish, x, None, convolved)
    assert pooled[0, ..., 0].tolist() == [[0, 0], [0, 7]]
    assert convolved[0, ..., 0].tolist() == [[0, 0], [0, 28]]
