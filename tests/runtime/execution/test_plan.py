"""The planner, held to the interpreter for values and to the expected steps for structure."""

import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slimlite as slim
from slimlite import array, math, nn
from slimlite.kernels.backend import Backend
from slimlite.ops.base import Op
from slimlite.runtime import planner
from slimlite.runtime.execution import memory
from slimlite.runtime.execution.plan import step_observer
from slimlite.runtime.fused import pointwise

FROZEN = {"normalizer_fn": slim.batch_norm, "normalizer_params": {"is_training": False}}


@pytest.fixture(params=["1", "0"], ids=["native", "numpy"])
def either_backend(request, monkeypatch):
    monkeypatch.setenv("SLIMLITE_NATIVE", request.param)


def sessions(rng):
    """A planning and an interpreting Session with the same random weights."""
    both = slim.Session(), slim.Session(optimize=False)
    reweigh(both, slim.get_variables(), rng)
    return both


def reweigh(both, variables, rng):
    for variable in variables:
        shape = variable.shape.as_list()
        value = rng.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))
        for session in both:
            session.load({variable: 0.5 + value**2 if "variance" in variable.name else value})


def assert_agree(both, fetches, feeds):
    planned, interpreted = (session.run(fetches, feeds) for session in both)
    for got, want in zip(planned, interpreted):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, atol=2e-4 * max(np.abs(want).max(initial=0), 1))


def steps(session, fetches, feeds):
    """The op types of each step that runs, joined by "+" for a backend kernel."""
    seen = []

    def note(step, values, seconds):
        types = [node.type for node in step.parts]
        fused = values[step.node.outputs[0]] is None
        seen.append("+".join(types) if fused or len(types) == 1 else " ".join(types))

    token = step_observer.set(note)
    session.run(fetches, feeds)
    step_observer.reset(token)
    return seen


def slopes(x, layout="NHWC"):
    depth = x.shape[layout.index("C")]
    return slim.Variable(np.zeros([depth] if layout == "NHWC" else [depth, 1, 1], "float32"))


ACTIVATIONS = {
    "relu": lambda x, a: nn.relu(x),
    "relu6": lambda x, a: nn.relu6(x),
    "leaky": lambda x, a: nn.leaky_relu(x),
    "leaky as a maximum": lambda x, a: math.maximum(x * 0.1, x),
    "prelu": lambda x, a: math.maximum(x, 0.0) + a * math.minimum(x, 0.0),
    "prelu with abs": lambda x, a: nn.relu(x) + a * (x - abs(x)) * 0.5,
    "prelu with two relus": lambda x, a: nn.relu(x) - a * nn.relu(-x),
    "tanh": lambda x, a: math.tanh(x),
    "sigmoid": lambda x, a: math.sigmoid(x),
    "elu": lambda x, a: nn.elu(x),
    "swish": lambda x, a: x * math.sigmoid(x),
    "swish the other way": lambda x, a: math.sigmoid(x) * x,
}
UNFUSABLE = [
    lambda x, a: x,
    lambda x, a: nn.elu(nn.softmax(x) - 0.1),
    lambda x, a: math.minimum(x, 0.0),
    lambda x, a: math.maximum(x, a * x),
    lambda x, a: x * nn.relu(x),
    lambda x, a: 1.0 - x / (a * a + 1.0),
    lambda x, a: x + x,
    lambda x, a: x * math.sigmoid(x) + x,
    lambda x, a: a * math.sigmoid(x),
]


def random_layer(rng, x, earlier, layout):
    def pick(*options):
        return options[rng.integers(len(options))]

    spatial = [layout.index(axis) for axis in "HW"]
    depth, kernel, stride = pick(3, 8, 8, 32), pick(1, 2, 3, 3), pick(1, 1, 1, 2)
    options = {"activation_fn": None, "data_format": layout}
    if pick(True, False):
        norm = {"is_training": pick(False, False, True), "scale": pick(True, False)}
        norm |= {"data_format": layout, "epsilon": 0.1}
        options |= {"normalizer_fn": slim.batch_norm, "normalizer_params": norm}
    pads = [[1, 2] if axis in spatial else [0, 0] for axis in range(4)]
    y = pick(
        lambda: slim.conv2d(x, depth, kernel, stride, **options),
        lambda: slim.conv2d(x, depth, kernel, rate=2, **options),
        lambda: slim.conv2d(array.pad(x, pads), depth, kernel, stride, "VALID", **options),
        lambda: slim.separable_conv2d(x, pick(None, depth), kernel, pick(1, 2), stride, **options),
        lambda: slim.conv2d_transpose(x, depth, kernel, stride, **options),
        lambda: slim.max_pool2d(x, kernel, stride, "SAME", layout),
        lambda: slim.avg_pool2d(x, kernel, stride, "SAME", layout),
        lambda: slim.resize2d(x, 7, pick("nearest", "bilinear", "area"), data_format=layout),
        lambda: slim.batch_norm(x, is_training=False, data_format=layout),
        lambda: slim.dropout(x, is_training=False),
    )()
    channel = layout.index("C")
    alike = [each for each in earlier if each.shape[channel] == y.shape[channel]]
    if alike and pick(True, False):
        other = pick(*alike)
        size = array.gather(array.shape(y), spatial)
        # A sum of one shape, or one that broadcasts.
        other = pick(
            lambda: slim.resize2d(other, size, data_format=layout),
            lambda: math.reduce_mean(other, spatial, keepdims=True),
        )()
        y = pick(lambda: y + other, lambda: other + y)()
    return [y, pick(*ACTIVATIONS.values(), *UNFUSABLE)(y, slopes(y, layout))]


@pytest.mark.parametrize("seed", range(25))
def test_random_networks_agree_with_the_interpreter(seed, either_backend, monkeypatch):
    monkeypatch.setattr(pointwise, "_SMALLEST", 1 if seed % 2 else 500)
    rng, layout = np.random.default_rng(seed), "NCHW" if seed % 3 == 0 else "NHWC"
    x = slim.placeholder("float32", [8 if letter == "C" else None for letter in layout])
    tensors = [x]
    for _ in range(4):
        tensors += random_layer(rng, tensors[-1], tensors, layout)

    def images():
        sizes = {
            "N": rng.integers(1, 3),
            "H": rng.integers(1, 14),
            "W": rng.integers(2, 14),
            "C": 8,
        }
        return {x: rng.standard_normal([sizes[letter] for letter in layout])}

    both, y, inner = sessions(rng), tensors[-1], tensors[rng.integers(1, len(tensors) - 1)]
    for _ in range(2):
        assert_agree(both, [y], images())
    variables = slim.get_variables()
    reweigh(both, [variables[rng.integers(len(variables))]], rng)
    assert_agree(both, [y], images())
    feeds = images()
    assert_agree(both, [inner, y], feeds)
    assert_agree(both, [y], feeds | {inner: both[1].run(inner, feeds) + 1})
    found = slim.gradients(math.reduce_mean(y * y), [x, *slim.get_trainable_variables()])
    assert_agree(both, [each for each in found if each is not None], images())


def test_threads_share_a_plan_while_sizes_change(either_backend):
    rng, x = np.random.default_rng(0), slim.placeholder("float32", [1, None, None, 32])
    y = slim.max_pool2d(nn.relu(x + slim.repeat(x, 2, slim.conv2d, 32, 3, **FROZEN)), 2)
    planned, interpreted = sessions(rng)
    images = [rng.standard_normal((1, side, 30, 32)) for side in (4, 17, 30, 17)]
    expected = [interpreted.run(y, {x: image}) for image in images]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda image: planned.run(y, {x: image}), images * 10))
    for got, want in zip(found, expected * 10):
        np.testing.assert_allclose(got, want, atol=1e-3)


def test_a_run_sees_old_weights_or_new_ones_while_another_thread_assigns(either_backend):
    x = np.ones((1, 6, 6, 4), "float32")
    y = slim.conv2d(x, 4, 1, biases_initializer=None)
    (weights,), session = slim.get_variables(), slim.Session()
    weights.load(np.ones(weights.shape), session)

    def work(number):
        if number % 4 == 0:
            weights.load(np.full(weights.shape, number + 1), session)
        return np.unique(session.run(y)).size

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(200))) == {1}
    assert session.run(y)[0, 0, 0, 0] == 4 * session.run(weights).max()


@pytest.fixture
def image():
    x = slim.placeholder("float32", [None, None, None, 4])
    return x, {x: np.random.default_rng(0).standard_normal((1, 9, 9, 4))}


def test_a_residual_unit_is_one_step_until_an_inner_tensor_is_fetched(image):
    x, feeds = image
    padded = array.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    branch = slim.conv2d(padded, 4, 3, padding="VALID", activation_fn=None, **FROZEN)
    y, session = nn.relu(x + branch), sessions(np.random.default_rng(0))[0]
    assert steps(session, y, feeds) == ["Pad+Conv2D+FusedBatchNormV3+AddV2+Relu"]
    assert steps(session, [y, branch], feeds) == ["Pad+Conv2D+FusedBatchNormV3", "AddV2+Relu"]


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_fused_however_they_are_spelt(image, name):
    x, feeds = image
    y = slim.conv2d(x, 5, 3, activation_fn=lambda x: ACTIVATIONS[name](x, slopes(x)))
    both = sessions(np.random.default_rng(0))
    (step,) = steps(both[0], y, feeds)
    assert step.startswith("Conv2D+BiasAdd+")
    assert_agree(both, [y], feeds)


def test_a_fed_flag_decides_cond_before_fusing(image):
    (x, feeds), training = image, slim.placeholder("bool", [])
    y = slim.conv2d(
        x, 4, 3, normalizer_fn=slim.batch_norm, normalizer_params={"is_training": training}
    )
    both = sessions(np.random.default_rng(0))
    assert steps(both[0], y, feeds | {training: False}) == ["Conv2D+FusedBatchNormV3+Relu"]
    assert steps(both[0], y, feeds | {training: True}) == ["Conv2D", "FusedBatchNormV3+Relu"]
    for flag in (True, False):
        assert_agree(both, [y], feeds | {training: flag})


def test_grouped_convolutions_and_large_products_agree(either_backend):
    rng, x = np.random.default_rng(0), slim.placeholder("float32", [None, 4, 4, 16])
    grouped = nn.relu(nn.conv2d(x, slim.get_variable("w", [3, 3, 4, 8]), 1, "SAME"))
    y = slim.fully_connected(slim.flatten(grouped), 300)
    both, fetches = sessions(rng), [y, *slim.gradients(y, [x, *slim.get_variables()])]
    for batch in (0, 1, 70):
        assert_agree(both, fetches, {x: rng.standard_normal((batch, 4, 4, 16))})


@pytest.fixture
def prepared(monkeypatch):
    """A weak reference to each convolution kernel that has been prepared."""
    made = []

    class Counting(Backend):
        def convolution(self, *arguments):
            kernel = super().convolution(*arguments)
            made.append(weakref.ref(kernel))
            return kernel

    monkeypatch.setattr(planner.selection, "backend", lambda: Counting())
    return made


def test_weights_are_packed_once_for_all_plans_and_sizes_and_dropped_when_assigned(image, prepared):
    x, feeds = image
    y = slim.conv2d(x, 4, 3, **FROZEN)
    session = sessions(np.random.default_rng(0))[0]
    session.run(y, feeds)
    session.run(y, {x: np.ones((2, 5, 7, 4))})
    session.run(y * 2 + x, feeds)
    assert len(prepared) == 1
    slim.get_variables(suffix="moving_mean")[0].load(np.ones(4), session)
    assert prepared[0]() is None
    session.run(y, feeds)
    assert len(prepared) == 2


def test_weights_computed_from_variables_are_packed_once_too(image, prepared):
    x, feeds = image
    weights = slim.get_variable("w", [3, 3, 4, 4])
    y = nn.conv2d(x, nn.l2_normalize(weights, [0, 1, 2]), 1, "SAME")
    both = sessions(np.random.default_rng(0))
    for times in (1, 2):
        assert_agree(both, [y], feeds)
        assert_agree(both, [y], feeds)
        assert len(prepared) == times
        reweigh(both, [weights], np.random.default_rng(times))


def test_the_plan_cache_is_bounded_and_holds_its_fetches_weakly():
    x, session = slim.placeholder("int32", []), slim.Session()
    assert [session.run(x + n, {x: 1}) for n in range(100)] == list(range(1, 101))
    assert len(session._planner.plans) == planner._MOST_PLANS
    with slim.Graph().as_default() as graph:
        slim.run(slim.constant(1) + 1)
    alive = weakref.ref(graph)
    del graph
    gc.collect()
    assert alive() is None


def test_a_large_block_leaves_no_gap_that_only_small_buffers_could_fill():
    spans = [(4, 0, 1), (1, 1, 5), (1, 2, 4), (1, 3, 4), (4, 4, 8), (1, 6, 8), (4, 8, 9)]
    buffers = [memory.Buffer(size << 23, first, last) for size, first, last in spans]
    assert memory.lay_out(buffers)[1] == 9 << 23


@pytest.mark.parametrize("most", [900, 1 << 26])
@pytest.mark.parametrize("seed", range(20))
def test_buffers_that_are_in_use_together_never_overlap(seed, most):
    rng = np.random.default_rng(seed)
    buffers = [memory.Buffer(int(rng.integers(most)), n, n + rng.integers(9)) for n in range(60)]
    offsets, size = memory.lay_out(buffers)
    for step in range(70):
        spans = sorted(
            (at, at + b.size) for at, b in zip(offsets, buffers) if b.first <= step <= b.last
        )
        assert all(
            stop <= start for (_, stop), (start, _) in itertools.pairwise([*spans, (size, 0)])
        )
    assert not any(offset % 64 for offset in offsets)
    assert size < sum(each.size for each in buffers) / 3


class Keeper(Op):
    """Gives the input of the run before, as a user's op may."""

    stateful, last = True, None

    def compute(self, x):
        before, self.last = self.last, x
        return x if before is None else before


def test_memory_is_not_reused_while_a_view_or_a_users_op_holds_it(image):
    (x, feeds), rng = image, np.random.default_rng(0)
    first = slim.conv2d(x, 4, 3)
    view, kept = array.transpose(first[:, ::-1], [0, 2, 1, 3]), Keeper()(slim.conv2d(x, 4, 1))
    y = slim.repeat(first, 4, slim.conv2d, 4, 3) + math.sin(view)
    planned, interpreted = sessions(rng)
    assert_agree((planned, interpreted), [y, view], feeds)
    before = planned.run([kept, y], feeds)[0]
    np.testing.assert_array_equal(planned.run([kept, y], {x: -feeds[x]})[0], before)


def test_a_deep_network_runs_in_the_memory_of_two_layers(image):
    x, feeds = image
    y, session = slim.repeat(x, 12, slim.conv2d, 4, 3), sessions(np.random.default_rng(0))[0]
    session.run(slim.global_variables_initializer())
    session.run(y, feeds)
    plan = next(reversed(session._planner.plans.values()))[0]
    (stage,) = (each for stages in plan._stages[0].values() for each in stages.values())
    assert stage.size < 2.1 * 4 * feeds[x].size


@pytest.mark.parametrize("declared", [None, (1, 5, 5, 4)])
def test_layers_after_a_shape_that_depends_on_data_are_bound_when_it_is_known(image, declared):
    class Cropped(Op):
        def shape(self, x):
            return declared or (None, None, None, 4)

        def compute(self, x):
            side = 3 + int(x.sum() > 0) * 2
            return x[:, :side, :side]

    x, feeds = image
    y = slim.repeat(Cropped()(slim.conv2d(x, 4, 1, activation_fn=None)), 2, slim.conv2d, 4, 3)
    both = sessions(np.random.default_rng(0))
    for sign in (1, -1, 1):
        assert_agree(both, [y], {x: sign * 99 * abs(feeds[x])})


def test_blocks_that_runs_no_longer_need_are_given_back():
    arena = memory.Arena()
    large = weakref.ref(arena.block(0, 1 << 20).base)
    for _ in range(5):
        assert arena.block(0, 64).ctypes.data % 64 == 0
        arena.finish_run()
    assert large() is None


@pytest.mark.parametrize("seed", range(12))
def test_volumes_and_their_gradients_agree_with_the_interpreter(seed, either_backend):
    rng = np.random.default_rng(seed)
    kernel, gaps = rng.integers(1, 4, (2, 3))
    options = {
        "stride" if seed % 2 else "rate": gaps,
        "padding": ["SAME", "VALID"][seed % 3 == 0],
    }
    x = slim.placeholder("float32", [None, None, None, None, 3])
    y = slim.conv3d(x, 5, kernel, activation_fn=math.tanh, **options)
    y = slim.conv3d_transpose(y, 2, kernel, gaps, activation_fn=None)
    fetches, both = [y, *slim.gradients(y * y, [x, *slim.get_variables()])], sessions(rng)
    shortest = 7 if options["padding"] == "VALID" else 1
    for batch in (2, 0):
        sizes = rng.integers(shortest, 10, 3)
        assert_agree(both, fetches, {x: rng.standard_normal([batch, *sizes, 3])})


@pytest.mark.parametrize("flips", [(False, False), (True, False), (False, True)])
def test_attention_and_its_gradients_agree_with_the_interpreter(flips, either_backend):
    rng, x = np.random.default_rng(0), slim.placeholder("float32", [None, 96, 96])
    scores = nn.softmax(math.matmul(x, x[:1], *flips) * 0.1)
    y = array.where(scores > 0.01, math.matmul(scores, x), -x)
    feeds = {x: rng.standard_normal([3, 96, 96])}
    assert_agree(sessions(rng), [scores, y, *slim.gradients(y, x)], feeds)


@pytest.mark.parametrize("axes", [None, [0], [1, 2], [-1], [0, 1, 3], [1, -1]])
def test_long_float32_sums_keep_their_digits(axes):
    x = 100 + np.random.default_rng(0).random((3, 101, 67, 40), "float32")
    exact = x.sum(axes and tuple(axes), np.float64)
    np.testing.assert_allclose(math.reduce_sum(x, axes).numpy(), exact, rtol=3e-7)
