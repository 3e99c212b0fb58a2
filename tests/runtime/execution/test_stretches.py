"""Runs from tapes give the bits of runs step by step, whatever changes between them."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slimlite as slim
from slimlite import array, math, nn
from slimlite.kernels import selection
from slimlite.kernels.native import columns
from slimlite.runtime.execution import placing, plan
from slimlite.runtime.execution.stretches import Recorder, Stretch
from tests.runtime.execution.test_plan import FROZEN, assert_agree, reweigh, sessions

pytestmark = pytest.mark.skipif(not selection.backend().is_native, reason="needs the C kernels")


def stage_of(session):
    """The first stage of the plan that ran last."""
    latest = next(reversed(session._planner.plans.values()))[0]
    return [each for stages in latest._stages[0].values() for each in stages.values()][-1]


def is_one_call(session):
    return [type(part) for part in stage_of(session).course] == [Stretch]


def assert_repeats(both, fetches, feeds):
    """The first runs go step by step, and the last from tapes; in between, the input changes."""
    first = both[0].run(fetches, feeds)
    for _ in range(2):
        assert_agree(both, fetches, {x: np.negative(value) for x, value in feeds.items()})
    for got, want in zip(both[0].run(fetches, feeds), first):
        np.testing.assert_array_equal(got, want)
    assert_agree(both, fetches, feeds)


def random_block(rng, x, earlier):
    def pick(*options):
        return options[rng.integers(len(options))]

    def conv(x, depth=None, kernel=None, **options):
        activation = pick(nn.relu, nn.relu6, nn.swish, nn.leaky_relu, None)
        options = {"activation_fn": activation, **pick(FROZEN, {}), **options}
        return slim.conv2d(x, depth or pick(5, 16, 32, 48), kernel or pick(1, 1, 3), **options)

    def inverted():
        y = slim.separable_conv2d(conv(x, 48, 1), None, pick(3, 5), activation_fn=nn.swish)
        if pick(True, False):
            y *= conv(math.reduce_mean(y, [1, 2], True), 48, 1, activation_fn=math.sigmoid)
        return x + conv(y, depth, 1, activation_fn=None)

    def dense():
        y = x
        for _ in range(3):
            new = conv(slim.batch_norm(y, is_training=False, activation_fn=nn.relu), 32)
            y = array.concat(pick([y, new], [new, y]), 3)
        return y

    def pooled():
        small = pick(slim.max_pool2d, slim.avg_pool2d)(conv(x), pick(2, 3), 2, "SAME")
        return slim.resize2d(small, x.shape.as_list()[1:3], pick("nearest", "bilinear"))

    depth, mirrored = x.shape[3].value, [[0, 0], [1, 1], [1, 1], [0, 0]]
    return pick(
        inverted,
        dense,
        pooled,
        lambda: nn.relu(x + conv(conv(x), depth, 1, activation_fn=None)),
        lambda: x + conv(x, depth),
        lambda: array.concat([conv(x), slim.max_pool2d(x, 3, 1, "SAME"), pick(*earlier), x], -1),
        lambda: array.concat([y := conv(x), y], 3),
        lambda: conv(
            array.pad(x, mirrored, pick("REFLECT", "SYMMETRIC")), None, 3, padding="VALID"
        ),
        lambda: slim.instance_norm(conv(x), epsilon=0.1),
        lambda: slim.conv2d_transpose(x, 16, pick(1, 3)),
        lambda: slim.separable_conv2d(x, 16, 3, 2),
        lambda: nn.softmax(conv(x)),
        lambda: math.sin(conv(x)),
        lambda: conv(array.reshape(x, [-1, *x.shape[1:]])) if depth > 32 else x + x[:, ::-1],
        lambda: x + conv(array.reshape(x, [-1, *x.shape[1:]]), depth, 1),
    )()


@pytest.mark.parametrize("seed", range(40))
def test_random_networks(seed, monkeypatch):
    monkeypatch.setattr(placing, "_LARGE", 1 if seed % 4 else 1 << 30)
    rng = np.random.default_rng(seed)
    x = slim.placeholder("float32", [None, 37, 11, 8])
    tensors = [x]
    for _ in range(4):
        tensors.append(random_block(rng, tensors[-1], tensors))
    y = slim.fully_connected(math.reduce_mean(tensors[-1], [1, 2]), 7, nn.softmax)
    both, feeds = sessions(rng), {x: rng.standard_normal((1 + seed % 3, 37, 11, 8), "float32")}
    assert_repeats(both, [y], feeds)
    assert any(isinstance(part, Stretch) for part in stage_of(both[0]).course)
    assert_repeats(both, [tensors[-1], tensors[rng.integers(1, 4)]], feeds)
    variables = slim.get_variables()
    reweigh(both, [variables[rng.integers(len(variables))]], rng)
    assert_repeats(both, [y], feeds)


@pytest.fixture
def lenet():
    x = slim.placeholder("float32", [None, 12, 12, 3])
    y = slim.flatten(slim.max_pool2d(slim.conv2d(x, 8, 5, **FROZEN), 2))
    y = slim.softmax(slim.fully_connected(y, 10, None))
    rng = np.random.default_rng(0)
    return sessions(rng), x, y, rng.standard_normal((2, 12, 12, 3), "float32")


def test_a_whole_net_is_one_call_whose_results_belong_to_the_caller(lenet):
    both, x, y, images = lenet
    results = [both[0].run(y, {x: images * factor}) for factor in range(6)]
    assert is_one_call(both[0])
    for factor, got in enumerate(results):
        np.testing.assert_allclose(got, both[1].run(y, {x: images * factor}), atol=1e-5)


@pytest.mark.parametrize("name", ["resnet_v2_50", "mobilenet_v2", "inception_v1"])
def test_bundled_nets_are_one_call(name):
    x = slim.placeholder("float32", [1, 224, 224, 3])
    y, session = slim.nets.get_net(name)(x, num_classes=5, is_training=False)[0], slim.Session()
    session.load({each: np.ones(each.shape, "float32") for each in slim.get_variables()})
    for _ in range(2):
        session.run(y, {x: np.zeros(x.shape)})
    assert is_one_call(session)


def test_feeds_may_be_laid_out_in_any_way(lenet):
    both, x, y, images = lenet
    unaligned = np.zeros(images.nbytes + 1, np.uint8)[1:].view("float32").reshape(images.shape)
    unaligned[...] = images
    wider = np.concatenate([images, images], 3)
    assert_repeats(both, [y], {x: images})
    for fed in (
        images,
        images[:, ::-1],
        np.asfortranarray(images),
        unaligned,
        wider[..., 1:4],
        images,
    ):
        stage_of(both[0]).stale = 0
        for _ in range(3):
            assert_agree(both, [y], {x: fed})


def test_two_feeds_may_be_one_array_and_then_two():
    a, b = (slim.placeholder("float32", [1, 4, 4, 4]) for _ in range(2))
    y, rng = slim.conv2d(a, 4, 1, activation_fn=None) + b, np.random.default_rng(0)
    both, (p, q) = sessions(rng), rng.standard_normal((2, 1, 4, 4, 4), "float32")
    for pair in (p, p), (p, q), (q, q):
        for _ in range(3):
            assert_agree(both, [y], dict(zip((a, b), pair)))


def test_an_assignment_frees_what_the_tape_held(lenet):
    both, x, y, images = lenet
    assert_repeats(both, [y], {x: images})
    weights = slim.get_variables()[0]
    old = weakref.ref(both[0].peek([weights])[0])
    reweigh(both, [weights], np.random.default_rng(1))
    gc.collect(0)
    assert old() is None
    assert_repeats(both, [y], {x: images})
    assert is_one_call(both[0])


def test_weights_that_change_between_all_runs_are_seldom_recorded(lenet, monkeypatch):
    (both, x, y, images), recorders = lenet, []
    monkeypatch.setattr(plan, "Recorder", lambda *given: recorders.append(1) or Recorder(*given))
    for seed in range(40):
        reweigh(both, slim.get_variables()[:1], np.random.default_rng(seed))
        assert_agree(both, [y], {x: images})
    assert len(recorders) < 8


def test_threads_share_a_tape(lenet):
    both, x, y, images = lenet
    batches = [images * factor for factor in range(5)]
    expected = [both[0].run(y, {x: each}) for each in batches]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda each: both[0].run(y, {x: each}), batches * 40))
    np.testing.assert_array_equal(found, expected * 40)


def test_a_branch_that_was_not_taken_when_recording_runs_later():
    x = slim.placeholder("float32", [1, 5, 5, 4])
    y = slim.conv2d(x, 4, 3)
    y = slim.cond(math.reduce_sum(x) > 0, lambda: slim.conv2d(y, 4, 1), lambda: math.tanh(y))
    y = slim.conv2d(y, 4, 1, activation_fn=None)
    assert_repeats(sessions(np.random.default_rng(0)), [y], {x: np.ones(x.shape)})


def test_weights_that_a_kernel_computes_from_a_feed_are_not_kept():
    x, w = slim.placeholder("float32", [1, 5, 5, 4]), slim.placeholder("float32", [1, 1, 4, 4])
    y, rng = slim.conv2d(nn.conv2d(x, math.tanh(w), 1, "SAME"), 4, 1), np.random.default_rng(0)
    both = sessions(rng)
    for _ in range(4):
        assert_agree(both, [y], {each: rng.standard_normal(each.shape) for each in (x, w)})


def test_a_dense_block_lives_in_one_buffer():
    x = slim.placeholder("float32", [1, 8, 8, 32])
    y = slim.conv2d(x, 32, 1)
    for _ in range(7):
        y = array.concat([y, slim.conv2d(y, 32, 1)], 3)
    last = slim.conv2d(y, 4, 1)
    assert_repeats(both := sessions(np.random.default_rng(0)), [last], {x: np.ones(x.shape)})
    assert stage_of(both[0]).size == 4 * y.shape.num_elements()


@pytest.mark.parametrize("shortcut", [False, True])
def test_a_batch_norms_gradient_is_told_of_its_own_relu_alone(shortcut, monkeypatch):
    offsets, kernel = [], columns.batch_norm_grad
    monkeypatch.setattr(
        columns, "batch_norm_grad", lambda *given: offsets.append(given[-1]) or kernel(*given)
    )
    x, rng = slim.placeholder("float32", [2, 6, 6, 4]), np.random.default_rng(0)
    y = slim.conv2d(x, 4, 1, activation_fn=None, normalizer_fn=slim.batch_norm)
    y = slim.conv2d(nn.relu(y + x if shortcut else y), 4, 1)
    found = slim.gradients(y, slim.get_trainable_variables())
    assert_agree(sessions(rng), found, {x: rng.standard_normal(x.shape)})
    assert [each is None for each in offsets] == [shortcut]


OPTIMIZERS = {
    "descent": lambda train: train.GradientDescentOptimizer(0.1),
    "momentum": lambda train: train.MomentumOptimizer(0.1, 0.9),
    "nesterov": lambda train: train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    "adam": lambda train: train.AdamOptimizer(0.1),
    "rmsprop": lambda train: train.RMSPropOptimizer(0.1, momentum=0.5),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("instructions", selection.native.INSTRUCTION_SETS)
def test_native_updates_give_the_bits_of_the_rules(name, instructions, monkeypatch):
    from slimlite.compat.v1 import train

    if instructions not in selection.native.instruction_sets():
        pytest.skip(f"this CPU lacks {instructions}")
    monkeypatch.setenv("SLIMLITE_ISA", instructions)
    rng = np.random.default_rng(0)
    variables = [
        slim.Variable(rng.standard_normal(shape, "float32")) for shape in [(), (5,), (300, 333)]
    ]
    fed = [slim.placeholder("float32", each.shape) for each in variables]
    step = OPTIMIZERS[name](train).apply_gradients(zip(fed, variables))
    both = slim.Session(), slim.Session(optimize=False)
    for session in both:
        session.run(slim.global_variables_initializer())
    for scale in 1, 1e-20, 0, 1e3:
        feeds = {each: scale * rng.standard_normal(each.shape) for each in fed}
        before = both[0].peek(variables)
        copies = [each.copy() for each in before]
        for session in both:
            session.run(step, feeds)
        pairs = zip(*(session.run(slim.get_variables()) for session in both))
        for got, want in [*pairs, *zip(before, copies)]:
            np.testing.assert_array_equal(got, want)
