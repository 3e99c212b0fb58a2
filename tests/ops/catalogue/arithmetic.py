"""Functions of each element, reductions, norms, statistics, segments and sorting."""

import numpy as np

from tests.ops.catalogue.rows import (
    each,
    flags,
    floats,
    ints,
    op,
    positive,
    program,
    real,
    unit,
    whole,
)

INF, NAN = np.inf, np.nan
HALVES = floats([-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.5])
ODD = floats([-INF, -1, 0, 1, INF, NAN])
SIGNED = ints([7, -7, 7, -7, 0]), ints([2, 2, -2, -2, 3])
REDUCERS = "reduce_sum reduce_mean reduce_prod reduce_max reduce_min"
SPREADS = "math.reduce_std math.reduce_variance"
SEGMENTS = "segment_sum segment_mean segment_prod segment_max segment_min"
UNSORTED = "unsorted_segment_sum unsorted_segment_prod unsorted_segment_max unsorted_segment_min"

ELEMENTS = [
    *each("abs negative square sign exp expm1 sin cos atan sinh cosh tanh asinh", real(2, 3)),
    *each("sigmoid log_sigmoid erf erfc floor ceil", real(2, 3)),
    *each("sqrt rsqrt reciprocal log log1p lgamma digamma lbeta", positive(2, 3)),
    *each("asin acos atanh tan", unit(2, 3)),
    *each("abs negative square sign round", whole(5)),
    *each("is_nan is_inf is_finite", ODD),
    *[row.kinked() for row in each("round rint abs", HALVES)],
    *each("sigmoid log_sigmoid tanh", floats([-200, -20, 20, 200])),
    *each("lgamma digamma", floats([-2.5, -0.3, 0.1, 40])),
    op("acosh", real(4, low=1.2, high=3)),
    op("math.reciprocal_no_nan", floats([2, 0, -4])).kinked(),
    program(
        "polygamma", lambda tf, x: tf.polygamma(tf.constant([[1], [3]], x.dtype), x), positive(3)
    ),
    *each("add subtract multiply maximum minimum squared_difference", real(2, 1, 3), real(4, 1)),
    *each("divide truediv div realdiv div_no_nan floormod atan2", real(2, 3), positive(3)),
    *each("pow math.xlogy math.xdivy math.multiply_no_nan", positive(2, 3), positive(2, 1)),
    *each("floordiv floor_div", real(2, 3), positive(3)),
    *each("divide div floordiv floormod truncatediv truncatemod maximum", *SIGNED),
    *each("equal not_equal less less_equal greater greater_equal", whole(3, 1), whole(4)),
    *each("logical_and logical_or logical_xor", flags(3, 1), flags(4)),
    *[row.kinked() for row in each("maximum minimum", HALVES, floats(0.5))],
    *[row.kinked() for row in each("math.xlogy math.xdivy", floats([0, 0, 2]), floats([0, 3, 3]))],
    op("logical_not", flags(4)),
    op("equal", np.array([b"a", b"b"], object), "a"),
    op("truediv", ints([7, 200], "uint8"), ints([2, 3], "uint8")),
    op("truncatemod", real(5), positive(5)),
    op("pow", whole(4), 3),
    op("pow", floats([-2, 0, 3]), floats([2, 2, 2])).kinked(),
    op("div_no_nan", floats([1, 0, 2]), floats([0, 0, 4])).kinked(),
    op("math.multiply_no_nan", floats([INF, NAN, 2]), floats([0, 0, 4])).kinked(),
    op("scalar_mul", 3, real(3)),
    op("add_n", [real(2, 3), real(2, 3), real(2, 3)]),
    op("add_n", [real(3)]),
    op("accumulate_n", [real(2, 3), real(2, 3)], shape=[2, 3], tensor_dtype=None),
    op("math.polyval", [real(3), 2.0, real()], real(2, 3)),
    op("clip_by_value", real(2, 3), -1, 1),
    op("clip_by_value", real(2, 3), real(3, high=0), real(2, 1, low=0)),
    op("clip_by_value", HALVES, -1.5, 0.5).kinked(),
    op("saturate_cast", floats([-3, 3.7, 300]), "uint8"),
    op("saturate_cast", ints([-300, 5, 300]), "int8"),
    program("add", lambda tf, x, y: [x + y, 1 - x, x * 2, 2 / y, y**x, -x], real(3), positive(3)),
    program("add", lambda tf, x, y: [x // y, x % y, x / y, abs(x), x < y, x >= 0], *SIGNED),
    program("logical_or", lambda tf, x, y: [x | y, x & y, x ^ y, ~x], flags(5), flags(5)),
]

REDUCTIONS = [
    *each(f"{REDUCERS} {SPREADS} reduce_logsumexp", real(2, 3)),
    *each(f"{REDUCERS} {SPREADS} reduce_logsumexp", real(2, 3, 2), [0, -1]),
    *each(f"{REDUCERS} reduce_logsumexp", real(2, 3), reduction_indices=1, keep_dims=True),
    *each(f"{REDUCERS} count_nonzero", whole(3, 4), axis=-1, keepdims=True),
    *each(SPREADS, real(2, 3), axis=0, keepdims=True),
    *each("reduce_sum reduce_prod", real(0, 3), 0),
    *[
        row.unlike(slope="It is not finite.")
        for row in each("reduce_mean reduce_max", real(0, 3), 0)
    ],
    *each("reduce_all reduce_any", flags(4, 2), 1),
    *[row.kinked() for row in each("reduce_max reduce_min", floats([[1, 3, 3], [2, 2, 5]]), 1)],
    op("math.reduce_euclidean_norm", real(2, 3), 0, True).unlike(gradients="TensorFlow has none."),
    op("reduce_sum", real(2, 3), []),
    op("reduce_sum", real(2, 3), [1, -1]),
    op("reduce_prod", floats([[2, 0, 3], [0, 0, 4], [1, 2, 3]]), 1),
    op("reduce_logsumexp", floats([[1000, 1001], [-1000, -INF]]), 1).kinked(),
    *each("argmax argmin", whole(3, 4, low=0, high=3)),
    *each("argmax argmin", real(3, 4), dimension=-1, output_type="int32"),
    *each("cumsum cumprod", real(3, 2)),
    *each("cumsum cumprod", real(2, 4), -1, exclusive=True, reverse=True),
    op("cumsum", whole(5), reverse=True),
    op("cumprod", floats([2, 0, 3, 0, 4])).unlike(
        gradients="TensorFlow's is NaN at a zero.",
        curvature="At a zero, only the first order is exact.",
    ),
    op("count_nonzero", flags(3, 4), dtype="float32"),
    op("math.zero_fraction", whole(3, 4, low=0, high=2)),
]

NORMS = [
    op("norm", real(2, 3)),
    *[op("norm", real(2, 3), order, axis=1) for order in (1, 2, 3, 0.5, INF)],
    *[op("norm", real(3, 2, 2), order, axis=(0, 2)) for order in ("fro", 1, 2, INF)],
    op("norm", real(2, 3), axis=(-1, -2), ord=1, keep_dims=True),
    op("linalg.normalize", real(2, 3), 1, axis=1),
    op("global_norm", [real(2, 3), None, real(4)]),
    op("clip_by_norm", real(2, 3), 1.5),
    op("clip_by_norm", floats([[0, 0], [3, 4], [0.1, 0.2]]), 1, axes=[1]),
    op("clip_by_average_norm", real(2, 3), 0.1),
    op("clip_by_global_norm", [real(2, 3), None, real(4)], 1.5),
    op("clip_by_global_norm", [real(3)], 1, use_norm=floats(4)),
    op("math.l2_normalize", real(2, 3)),
    op("math.l2_normalize", real(2, 3), dim=1, epsilon=4),
]

COUNTS = [
    op("bincount", ints([1, 1, 4, 0])),
    op("bincount", ints([[1, 1], [4, 0]]), minlength=7, dtype="float32"),
    op("bincount", ints([1, 1, 2, 0]), weights=real(4)),
    op("bincount", ints([1, 1, 4, 0]), maxlength=3),
    op("confusion_matrix", ints([0, 1, 2, 2]), ints([0, 2, 2, 1])),
    op("confusion_matrix", ints([0, 1, 1]), ints([[0], [2], [2]]), 4, "int64", weights=whole(3)),
    *each("histogram_fixed_width histogram_fixed_width_bins", real(3, 4), floats([-1, 1]), 5),
    op("histogram_fixed_width", whole(12), [-4, 4], nbins=4, dtype="int64"),
    *each(SEGMENTS, real(5, 2), ints([0, 0, 2, 2, 2])),
    *each(SEGMENTS, whole(4), ints([1, 1, 1, 2], "int64")),
    *each(UNSORTED, real(5, 2), ints([1, 0, -1, 1, 1]), 2),
    *each(UNSORTED, whole(2, 2), ints([[2, 0], [2, 2]]), ints(4)),
    *each("unsorted_segment_mean unsorted_segment_sqrt_n", real(4, 2), ints([2, 0, 2, 2]), 4),
    op("unsorted_segment_prod", floats([2, 0, 0, 0, 3]), ints([0, 0, 1, 1, 1]), 2),
    op("unsorted_segment_max", floats([2, 2, 1]), ints([0, 0, 0]), 1).kinked(),
]

ORDER = [
    op("math.top_k", real(2, 5), 3),
    op("math.top_k", ints([1, 3, 3, 0, 3]), ints(2)),
    op("math.top_k", real(2, 2, 3)),
    op("math.in_top_k", floats([[1, 2, 2], [3, 1, 2], [NAN, 0, 1]]), ints([1, 1, 2]), 1),
    op("math.in_top_k", real(6, 4), whole(6, low=0, high=4, dtype="int64"), 2),
    *each("sort argsort", real(2, 4)),
    *each("sort argsort", real(3, 2, 2), axis=0, direction="DESCENDING"),
    *each("sort argsort", whole(8, low=-2, high=2), axis=0),
    op("argsort", real(3, 2, 2), -2, stable=True),
    op("searchsorted", floats([[0, 1, 1, 3]]), floats([[1, -1, 2, 9]])).renamed(),
    op("searchsorted", ints([0, 1, 1, 3]), ints([1, 3]), "right", "int64").renamed(),
    op("invert_permutation", ints([2, 0, 3, 1])),
    *each("is_non_decreasing is_strictly_increasing", ints([[1, 2], [2, 3]])),
    *each("unique unique_with_counts", ints([4, 1, 4, 2, 1, 4])),
    op("unique", np.array([b"b", b"a", b"b"], object), out_idx="int64"),
    op("setdiff1d", ints([5, 1, 2, 5, 3]), ints([3, 1]), "int64"),
]

MASKED = [
    program(
        path, lambda tf, x, f=path: tf.where(x > 0, getattr(tf, f)(x), x), floats([0, 2])
    ).kinked()
    for path in ("sqrt", "rsqrt", "reciprocal")
]

BITS = [
    *each("bitwise.bitwise_and bitwise.bitwise_or bitwise.bitwise_xor", whole(2, 3), whole(3)),
    *each("bitwise.left_shift bitwise.right_shift", whole(5), ints([0, 1, 3, -2, 40])),
    op("bitwise.invert", whole(3, low=0, dtype="uint8")),
]

ROWS = [*ELEMENTS, *REDUCTIONS, *NORMS, *COUNTS, *ORDER, *MASKED, *BITS]
