"""Tapes repeat commands on other arrays, whole or in bands, and give the same bits."""

import gc
import itertools
import weakref

import numpy as np
import pytest

from slimlite.kernels.backend import Activation
from slimlite.kernels.plain.resize import Sampling
from slimlite.kernels.window import Window
from tests.kernels.cases import GARBAGE, Draw, channels_of_wider, garbage


def random_step(backend, draw, shape, first):
    """A function of an input, a second image and an output, and the shapes of the last two."""
    batch, channels = shape[0], shape[3]
    kinds = ["convolution", "convolution", "depthwise", "max_pool", "avg_pool", "affine", "gate"]
    kind = draw.choice([*kinds, "softmax", *["resize", "mirror"] * first])
    window = draw.window(pooling="pool" in kind)
    if draw.chance(0.4):
        window = Window((3, 3), (1, 1), draw.choice([(1, 1), (1, 1), (2, 1)]), "SAME")
        window = window._replace(rate=(1, 1)) if "pool" in kind else window
    if min(shape[1:3]) < 14:
        window = window._replace(padding="SAME")
    result = (batch, *window.output(shape[1:3]), channels)
    if "pool" in kind:
        return lambda x, _, out: getattr(backend, kind)(x, window, out), None, result
    if kind == "gate":
        return backend.gate, (batch, 1, 1, channels), shape
    if kind == "softmax":
        return lambda x, _, out: backend.softmax(x, out), None, shape
    if kind == "resize":
        how, result = Sampling(draw.choice(["bilinear", "area"])), (batch, 57, 40, channels)
        return lambda x, _, out: backend.resize(x, how, out), None, result
    if kind == "mirror":
        pads, result = ((2, 1), (0, 3)), (batch, shape[1] + 3, shape[2] + 3, channels)
        return lambda x, _, out: backend.mirror(x, pads, False, out), None, result
    filters = draw.channels() if kind == "convolution" else channels
    finish = draw.maybe([filters]), draw.activation(filters)
    if kind == "affine":
        kernel, result = backend.affine(draw.maybe([channels]), *finish), shape
    else:
        weights = draw.weights((*window.size, channels, 1 if kind == "depthwise" else filters))
        kernel, result = (
            getattr(backend, kind)(weights, window, *finish, True),
            (*result[:3], filters),
        )
    return kernel, result if draw.chance(0.3) else None, result


@pytest.mark.parametrize("seed", range(40))
def test_a_chain_in_bands_gives_the_bits_of_its_steps(native_backend, seed):
    draw = Draw(seed)
    shape = draw.choice([(1, 150, 60), (2, 45, 131), (13, 9, 20), (1, 5, 7)])
    x, steps = draw.input((*shape, draw.channels())).copy(), []
    images, others = [x], []
    with native_backend.recording() as commands, np.errstate(all="ignore"):
        for _ in range(draw.integer(2, 4)):
            step, second, result = random_step(native_backend, draw, images[-1].shape, not steps)
            other = second and draw.finite(second).copy()
            images.append(garbage(result))
            step(images[-2], other, images[-1])
            steps.append(step)
            others += [other] * bool(second)
    pairs = [(each, place > 0) for place, each in enumerate(commands)]
    tape = native_backend.tape(pairs, [*images, *others])
    fresh = [garbage(each.shape) for each in images[1:]]
    assert tape([x.copy(), *fresh, *(each.copy() for each in others)])
    np.testing.assert_array_equal(fresh[-1], images[-1])
    assert all((each == GARBAGE).all() for each in fresh[:-1])


def copies(backend, *images):
    """The commands that copy each image to the next."""
    with backend.recording() as commands:
        for x, out in itertools.pairwise(images):
            backend.copy(x, out)
    return commands


def test_the_rest_of_a_broken_chain_goes_whole(native_backend):
    images = [Draw(0).finite((1, 9, 9, 4)).copy() for _ in range(3)]
    tape = native_backend.tape([(each, True) for each in copies(native_backend, *images)], images)
    fresh = [images[0], garbage((1, 9, 9, 4)), garbage((1, 9, 9, 4))]
    assert tape(fresh)
    np.testing.assert_array_equal(fresh, images)


def test_arrays_that_are_laid_out_otherwise_are_declined(native_backend):
    block = np.zeros((2, 2, 3, 4, 5), np.float32)
    x, out = block[0], garbage(block.shape[1:])
    (command,) = copies(native_backend, x, out)
    for arrays in [x], [out], [x[:1], out], [x[:, ::-1], out]:
        assert native_backend.tape([(command, False)], arrays) is None
    tape, out[...] = native_backend.tape([(command, False)], [block, x, out]), GARBAGE
    frozen = np.broadcast_to(out, out.shape)
    for arrays in [
        [block, block[1], out],
        [block.copy(), x, out],
        [block, x, out[:1]],
        [block, x, np.zeros_like(out, np.float16)],
        [block, x, channels_of_wider(out.shape)[0]],
        [block, x, frozen],
    ]:
        assert tape(arrays) is False
    assert (out == GARBAGE).all()
    assert tape([other := block + 1, other[0], out]) and (out == 1).all()


def test_a_tape_keeps_its_weights_and_not_its_images(native_backend):
    window, x = Window((1, 1), (1, 1), (1, 1), "SAME"), np.ones((1, 2, 2, 4), np.float32)
    kernel = native_backend.convolution(
        np.ones((1, 1, 4, 4), "f"), window, None, Activation(), True
    )
    with native_backend.recording() as commands:
        kernel(x, None, out := garbage(x.shape))
    tape, alive = native_backend.tape([(commands[0], False)], [x, out]), weakref.ref(out)
    del kernel, commands, out
    gc.collect(0)
    assert alive() is None
    assert tape([x, out := garbage(x.shape)]) and (out == 4).all()
