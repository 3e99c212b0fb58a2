"""Each converter against slimlite, in ONNX Runtime: with fixed and open sizes, in both layouts."""

import itertools

import numpy as np
import pytest

import slimlite as slim
from slimlite import array, image, math, nn
from tests.export.runtime import check, node_types, noise

OPEN = [None, None, None, 4]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def both_ways(build, path, sizes=((7, 9), (8, 6)), tolerance=1e-5):
    examples = [noise(2, *size, 4) for size in sizes]
    check(build, examples[0].shape, examples[:1], path, tolerance)
    return check(build, OPEN, examples, path, tolerance)


def kernel(*shape):
    return slim.Variable(noise(*shape, seed=1))


def convolutions(x):
    found = []
    for size, stride, rate in itertools.product([1, 2, 3, (2, 3)], [1, 2, 3, (1, 2)], [1, 2]):
        weights = kernel(*np.broadcast_to(size, 2), 4, 2)
        for padding in ("SAME", "VALID"):
            found.append(nn.conv2d(x, weights, stride, padding, dilations=rate))
    return found


def other_convolutions(x):
    first = array.transpose(x, [0, 3, 1, 2])
    return [
        nn.conv2d(x, kernel(3, 3, 2, 6), 2, "SAME"),
        nn.conv2d(x, kernel(3, 3, 4, 2), 2, [[0, 0], [1, 2], [0, 3], [0, 0]]),
        nn.conv2d(x, kernel(3, 3, 4, 2) * math.reduce_mean(x), 1, "SAME"),
        nn.depthwise_conv2d(x, kernel(3, 2, 4, 2) * math.reduce_mean(x), [1, 2, 2, 1], "SAME"),
        slim.separable_conv2d(x, 3, 3, 2, stride=2),
        slim.separable_conv2d(x, None, 3, 3, rate=2),
        slim.conv2d(first, 3, 3, 2, data_format="NCHW", normalizer_fn=None),
        slim.max_pool2d(first, 3, padding="SAME", data_format="NCHW"),
        slim.conv2d_transpose(first, 3, 3, 2, data_format="NCHW"),
    ]


def transposed_convolutions(x):
    combinations = itertools.product([1, 2, 3, (4, 5)], [1, 2, (3, 2)], ["SAME", "VALID"])
    found = [slim.conv2d_transpose(x, 2, *each) for each in combinations]
    for y in (
        nn.conv2d(x, kernel(3, 3, 2, 6), 2, "SAME"),
        nn.conv2d(x, kernel(2, 3, 4, 2), 3, "VALID", dilations=2),
        nn.conv2d(x, kernel(3, 3, 4, 2), 2, "SAME", dilations=2),
        nn.depthwise_conv2d(x, kernel(3, 2, 4, 2), [1, 2, 2, 1], "SAME"),
    ):
        found += slim.gradients(y, x, y)
    return found


def pools(x):
    options = itertools.product([1, 2, 3, (2, 5)], [1, 2, 3, (4, 1)], ["SAME", "VALID"])
    found = [pool(x - 3, *each) for each in options for pool in (slim.max_pool2d, slim.avg_pool2d)]
    return [*found, slim.max_pool2d(array.pad(x - 3, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3)]


@pytest.mark.parametrize(
    "build", [convolutions, other_convolutions, transposed_convolutions, pools]
)
def test_windows_pad_as_tensorflow_does_at_every_size(build, path):
    both_ways(build, path, [(7, 9), (8, 6), (9, 5), (6, 8)])


def test_same_windows_larger_than_the_image(path):
    def build(x):
        pooled = [pool(x, 5, 2, "SAME") for pool in (slim.max_pool2d, slim.avg_pool2d)]
        return [*pooled, slim.conv2d(x, 2, 5, 2), slim.conv2d(x, 2, 3, rate=4)]

    both_ways(build, path, [(1, 2), (3, 1)])


ALIGNMENTS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


@pytest.mark.parametrize(
    ("resize", "alignment"),
    [
        *itertools.product(
            [image.resize_nearest_neighbor, image.resize_bilinear, image.resize_bicubic], ALIGNMENTS
        ),
        *itertools.product([image.resize_area], ALIGNMENTS[:2]),
    ],
)
def test_every_resize_mode_matches(resize, alignment, path):
    def build(x):
        sizes = [(14, 18), (1, 1), (7, 9), (3, 23), array.shape(x)[1:3] * 3 // 2]
        found = [
            resize(y, size, **alignment) for size in sizes for y in (x, slim.max_pool2d(x, 1, 1))
        ]
        pixels = array.cast(abs(x) * 50, "uint8")
        return [*found, resize(pixels, (5, 11), **alignment), slim.gradients(found[6], x, found[6])]

    exact = resize is image.resize_nearest_neighbor
    both_ways(build, path, [(7, 9), (1, 4), (20, 3)], 1e-6 if exact else 1e-5)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_nearest_picks_the_same_pixel_for_every_pair_of_sizes(alignment, path):
    def build(x):
        return [image.resize_nearest_neighbor(x, (n, 1), **alignment) for n in (22, 46, 74, 82, 94)]

    columns = [np.arange(n, dtype="float32").reshape(1, n, 1, 1) for n in range(1, 100)]
    check(build, [1, None, 1, 1], columns, path, tolerance=0)
    for column in (columns[1], columns[13], columns[25]):
        check(build, column.shape, [column], path, tolerance=0)


def test_whole_upsampling_and_bilinear_are_single_resize_nodes(path):
    def build(x):
        return image.resize_bilinear(slim.resize2d(x, (8, 12)), (5, 5))

    check(build, [None, 4, 4, 4], [noise(1, 4, 4, 4)], path)
    assert node_types(path)["Resize"] == 2


def elementwise(x):
    whole, positive, row = array.cast(x * 9, "int32"), abs(x) + 0.1, math.reduce_mean(x, [0, 1])
    unary = "abs ceil cos erf exp floor negative round sigmoid sign sin square tanh"
    binary = "add subtract multiply divide floordiv floormod maximum minimum squared_difference"
    tests = "equal not_equal less less_equal greater greater_equal"
    return [
        [getattr(math, name)(x) for name in unary.split()],
        [getattr(math, name)(positive) for name in ("log", "log1p", "sqrt", "rsqrt", "reciprocal")],
        [getattr(math, name)(x / math.floor(x)) for name in ("is_nan", "is_inf", "is_finite")],
        [
            [getattr(math, name)(a, b) for name in f"{binary} {tests}".split()]
            for a, b in [(x, noise(4)), (whole, -4), (whole, 3), (2.0, x)]
        ],
        [x - row, row[:, :1] * x, x + x[0], positive**x, math.add_n([x, x, positive])],
        [(x > 0) & (x < 1), (x > 0) | (whole < -3), (x > 0) ^ (x < 1), ~(x > 0)],
        [f(x * 4) for f in (nn.relu, nn.relu6, nn.elu, nn.softplus, nn.leaky_relu, nn.l2_loss)],
        [nn.softmax(x), nn.softmax(x, 1), nn.log_softmax(x), slim.softmax(x), slim.bias_add(x)],
        [array.where(x > 0, x, -x), array.where(x[:, 0, 0, 0] > 0, x, -x), array.where(x > 1)],
        [array.where_v2(x > 0, x, 1.0), array.where(x > 0, x > 1, x < -1), array.stop_gradient(x)],
    ]


def reductions(x):
    names = ("sum", "mean", "prod", "max", "min")
    found = [
        getattr(math, f"reduce_{name}")(y, axis, keep)
        for axis, keep in [(None, False), ((1, 2), True), (-1, False), (1, False), ((), False)]
        for name, y in [*((name, math.tanh(x)) for name in names), ("all", x > -1), ("any", x > 1)]
    ]
    rows = array.reshape(x[:, :2, :2], [-1, 16])
    return [
        found,
        [math.argmax(x, 3), math.argmin(x, 1), math.reduce_mean(array.cast(x * 9, "int32"), 2)],
        [math.matmul(rows, rows, transpose_a=True), math.matmul(x, x, transpose_b=True)],
        [slim.fully_connected(x, 3), slim.batch_norm(rows), nn.moments(x, [1, 2])],
        [slim.batch_norm(x, scale=True, is_training=mode) for mode in (True, False)],
        nn.fused_batch_norm(x, noise(4), noise(4, seed=2)),
        nn.fused_batch_norm(x, noise(4), noise(4), noise(4), abs(noise(4)), is_training=False),
        nn.softmax_cross_entropy_with_logits(labels=nn.softmax(-x), logits=x),
        nn.sparse_softmax_cross_entropy_with_logits(labels=math.argmin(x, 3), logits=x),
    ]


def movements(x):
    shape, amounts = array.shape(x), [[0, 0], [1, 2], [3, 0], [0, 1]]
    labels = math.argmax(x, 3) - 1
    return [
        [shape, array.size(x), array.reshape(x, [shape[0], -1, 2]), array.expand_dims(x, -2)],
        [array.transpose(x), array.transpose(x, [2, 0, 3, 1]) + 1, array.squeeze(x[:, :1], [1])],
        [array.tile(x, [1, 2, 1, shape[0]]), array.concat([x, x[..., :1] * 2], -1)],
        [array.stack([x, -x], 2), array.unstack(x, axis=3), array.reverse(x, [1, -1])],
        [array.split(x, 2, 3), array.split(x, [1, -1, 2], 2)],
        [x[:, 1:-1, ::2], x[-1, ..., 2], x[None, :, ::-1, None, 3], x[..., None, -2:0:-1]],
        [x[:, shape[1] // 2 :, shape[2] - 1], x[0, 1, 2, 3], x[..., 1, 2], x[:, :0]],
        [array.slice(x, [0, 1, 2, 1], [-1, 2, shape[2] - 3, -1])],
        [array.gather(x, [2, 0], axis=3), array.gather(x, [[1], [3]], axis=1)],
        [array.pad(x, amounts, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")],
        [array.pad(x, [[0, 0], [0, shape[1] % 4], [0, 0], [0, 0]], constant_values=2.0)],
        [array.zeros_like(x), array.fill(shape[:2], 3), array.broadcast_to(x[:, :1], shape)],
        [array.range(shape[1]), array.one_hot(labels, 3), array.one_hot(labels, 2, 5, 1, axis=1)],
    ]


def rarer_ops(x):
    whole, unit, shape = array.cast(x * 9, "int32"), math.tanh(x) * 0.9, array.shape(x)
    holed, rows = math.round(x), array.reshape(x, [-1, 4])
    unary = "tan asin acos atan sinh cosh asinh atanh expm1 erfc rint"
    return [
        [getattr(math, name)(unit) for name in unary.split()],
        [math.acosh(abs(x) + 1), nn.selu(x), nn.softsign(x), nn.l2_normalize(x, 3), nn.lrn(x, 1)],
        [f(holed, holed[::-1]) for f in (math.atan2, math.div_no_nan, math.multiply_no_nan)],
        [math.xdivy(holed, x), math.xlogy(holed, abs(holed))],
        [math.truncatediv(whole, -4), math.truncatemod(whole, 4), math.truncatemod(x, 0.3)],
        [math.cumsum(x, 1), math.cumsum(x, -1, exclusive=True, reverse=True)],
        [
            nn.top_k(x, 2),
            nn.top_k(holed, 3),
            nn.in_top_k(rows, math.argmin(rows[::-1], 1) * 2 - 1, 2),
        ],
        [
            array.unique_with_counts(whole[0, 0, :, 0]),
            math.invert_permutation(nn.top_k(rows[0], 4)[1]),
        ],
        [array.searchsorted(array.sort(rows), rows[::-1], side) for side in ("left", "right")],
        [array.linspace(x[0, 0, 0, 0], 2.0, shape[1]), array.linspace(x[0, 0, 0, 0], 2.0, 1)],
        [math.unsorted_segment_sum(x, array.cast(unit[:, :, 0, 0] * 3, "int32"), 3)],
        [array.depth_to_space(x, 2), array.space_to_depth(x[:, :6, :6], 2)],
        [array.ensure_shape(x, OPEN), slim.layer_norm(x), slim.instance_norm(x)],
        [math.einsum("nhwc,nvwc->hvn", x, x[::-1]), array.gather_nd(x, [[1, 2], [0, 5]])],
        [array.scatter_nd([[1], [1]], x, shape), array.fake_quant_with_min_max_args(x, -1, 2, 4)],
        [image.non_max_suppression(rows, rows[::-1, 0], 50, 0.1, low) for low in (-np.inf, 1)],
        [image.non_max_suppression([[0.0, 0, 1, 2], [0, 0, 1, 1]], rows[0, :2], 2, 0.5)],
        [nn.pool(x, [2, 3], kind, "VALID", dilation_rate=[2, 1]) for kind in ("MAX", "AVG")],
    ]


def other_ranks(x):
    line, volume = x[:, 0], array.stack([x, -x, x * x], 1)
    return [
        [
            slim.conv1d(line, 2, 3, 2),
            slim.conv3d(volume, 2, 3, 2),
            slim.conv3d(volume, 2, 2, rate=2),
        ],
        [slim.conv3d_transpose(volume, 2, 3, 2), slim.batch_norm(volume, is_training=False)],
        [pool(volume, 2, padding="SAME") for pool in (slim.max_pool3d, slim.avg_pool3d)],
    ]


FAMILIES = [elementwise, reductions, movements, rarer_ops, other_ranks]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("after_a_pool", [False, True])
def test_ops_match_whichever_way_their_input_is_stored(family, after_a_pool, path):
    both_ways(lambda x: family(slim.max_pool2d(x, 1, 1) if after_a_pool else x), path)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "float16"])
def test_types_that_the_runtime_has_few_kernels_for(dtype, path):
    def build(x):
        return [
            [-x, x**2, nn.relu(x), nn.relu6(x), math.maximum(x, 2), math.argmax(x, 1)],
            [math.cumsum(x), math.matmul(x, x), nn.top_k(x), array.unique_with_counts(x[0])],
            [array.pad(x, [[1, 0], [0, 2]]), array.where(x > 2, x, x[::-1]), array.range(x[0, 0])],
            math.unsorted_segment_sum(x, [1, 0, 1], 2),
            math.is_inf(1 / x) if x.dtype.is_floating else [],
        ]

    check(build, [None, 3], [np.array([[3, 1, 3], [7, 2, 0], [4, 4, 5]], dtype)], path, 0)


def test_what_the_runtime_lacks_in_float64_is_refused(path):
    with pytest.raises(slim.errors.UnimplementedError, match=r"(?s)Erf: .*float64.*Atan: "):
        slim.export_onnx(math.atan(math.erf(slim.placeholder("float64", [2]))), path)
