"""Branches, loops, variables, checks, callbacks and random ops."""

import io

import numpy as np

from tests.ops.catalogue.rows import each, floats, ints, op, positive, program, real, unit, whole

YES, NO = np.array(True), np.array(False)


def nested_cond(tf, outer, inner, x, y):
    return tf.cond(outer, lambda: tf.cond(inner, lambda: x * y, lambda: tf.sin(x)), lambda: y * y)


def cond_of_dicts(tf, flag, x):
    found = tf.cond(flag, lambda: [x, {"a": x, "b": x * x}], lambda: [x, {"b": -x, "a": x * 3}])
    return found[1]["a"], found[1]["b"]


def cases(tf, n, x):
    return tf.case([(n < 0, lambda: -x), (n < 5, lambda: x * x)], default=lambda: tf.exp(x))


def switched(tf, n, x):
    return tf.switch_case(n, {1: lambda: x * x, 0: lambda: -x}, default=lambda: tf.exp(x))


def powers(tf, n, x):
    return tf.while_loop(
        lambda i, _: i < n, lambda i, total: [i + 1, total * x], [0, x], maximum_iterations=4
    )


def growing(tf, x):
    shapes = [tf.TensorShape([None])]
    return tf.while_loop(lambda y: tf.size(y) < 7, lambda y: tf.concat([y, y + 1], 0), [x], shapes)


def loop_of_dicts(tf, x):
    def body(state):
        return [{"total": state["total"] + x, "step": state["step"] + 1}]

    zero = tf.zeros_like(x)
    start = [{"step": zero, "total": zero}]
    (last,) = tf.while_loop(lambda s: s["step"] < 3, body, start, return_same_structure=True)
    return last["step"], last["total"]


def nested_loops(tf, x):
    def row(values):
        return tf.foldl(lambda a, b: tf.cond(b > 0, lambda: a + b, lambda: a * 2), values)

    return tf.map_fn(row, x)


def map_of_dicts(tf, x):
    found = tf.map_fn(lambda row: {"b": row["a"] * 2, "a": row["b"]}, {"a": x, "b": -x})
    return found["a"], found["b"]


def filled_array(tf, x):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True, clear_after_read=False)
    _, array = tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, x[i])), [0, array])
    return array.stack(), array.concat(), array.size(), array.read(1), array.gather([2, 0])


def scattered_array(tf, x):
    array = tf.TensorArray(x.dtype, 4, element_shape=[2]).scatter([3, 0, 1], x)
    return array.identity().stack(), tf.TensorArray(x.dtype, 3).unstack(x).read(2)


def split_array(tf, x):
    array = tf.TensorArray(x.dtype, 2, infer_shape=False).split(x, [1, 2])
    return array.read(0), array.read(1)


def updated(path, *args, start=((1.0, 2.0), (3.0, 4.0), (5.0, 6.0))):
    """A row that changes a variable."""

    def call(tf, *args):
        variable = tf.Variable(np.array(start), dtype=args[-1].dtype)
        return getattr(tf, path)(variable, *args)

    return program(path, call, *args).unlike(slope="An update has no gradient.")


def read_after_update(tf, x):
    variable = tf.Variable([1.0, 2.0], use_resource=True)
    with tf.control_dependencies([tf.assign_add(variable, x)]):
        return variable.read_value() * 2


def drawn_around(path):
    def call(tf, shape, mean, deviation):
        return getattr(tf, path)(shape, mean, deviation, mean.dtype)

    return program(path, call, ints([2, 3]), real(3), positive(3))


def straight_through(tf, x):
    with tf.variable_scope("", use_resource=True):
        return tf.grad_pass_through(tf.round)(x)


def halved_gradient(tf, x, y):
    return tf.custom_gradient(lambda x, y: (x * y, lambda dz: (dz / 2, dz * x)))(x, y)


CONTROL = [
    *[
        program("cond", nested_cond, a, b, real(3), real(3))
        for a, b in [(YES, YES), (YES, NO), (NO, YES)]
    ],
    program("cond", cond_of_dicts, NO, real(2)),
    program("cond", lambda tf, p, x: tf.cond(p, fn1=lambda: [x], fn2=lambda: [x[:1]]), NO, real(3)),
    program("cond", lambda tf, p: tf.cond(p, lambda: "yes", lambda: "no"), YES),
    *[program("case", cases, ints(n), real(2)) for n in (-1, 3, 9)],
    *[program("switch_case", switched, ints(n), real(2)) for n in (0, 1, -4)],
    op("tuple", [real(2), real(3)]),
    op("group", real(2), real(3)),
    op("no_op"),
    program("gradients", lambda tf, x, g: tf.gradients(x**3, x, g), real(3), real(3)),
    program("hessians", lambda tf, x: tf.hessians(tf.reduce_sum(x * x[::-1] ** 2), x), real(2, 2))
    .renamed()
    .unlike(unsized="It takes a gradient for each element."),
]


def branching_loop(tf, x, w, turns):
    def body(i, y):
        odd = tf.equal(i % 2, 1)
        return i + 1, tf.cond(odd, lambda: tf.sin(y * w), lambda: y * y / 3 + w[0])

    return tf.while_loop(lambda i, _: i < turns, body, [0, x])[1]


def triangular_loops(tf, x, w):
    def outer(i, y):
        inner = tf.while_loop(lambda j, _: j <= i, lambda j, z: (j + 1, tf.tanh(z * w + y)), [0, y])
        return i + 1, inner[1]

    return tf.while_loop(lambda i, _: i < 3, outer, [0, x])[1]


def loop_in_a_branch(tf, x, flag):
    return tf.cond(flag, lambda: tf.foldl(lambda a, row: tf.sin(a * row), x), lambda: x[0] * 2)


def loop_in_a_branch_of_a_loop(tf, x):
    def each_row(row):
        return tf.cond(row[0] > 0, lambda: tf.scan(lambda a, b: a * b, row), lambda: -row)

    return tf.map_fn(each_row, x)


def passed_along(tf, x, w):
    """Only on the third turn does `x` reach the last variable."""
    zeros = tf.zeros_like(x)
    step = lambda i, a, b, c: (i + 1, a * w, a * a, b * b + c)  # noqa: E731
    return tf.while_loop(lambda i, *_: i < 4, step, [0, x, zeros, zeros])[3]


def looked_up(tf, table, ids):
    return tf.map_fn(
        lambda each: tf.square(tf.gather(table, each)), ids, "float" + table.dtype.name[5:]
    )


def read_twice(tf, x):
    array = tf.TensorArray(x.dtype, 3, clear_after_read=False).unstack(x)
    return array.read(1) * array.read(1) + array.gather([2, 0])


LOOPS = [
    *[program("while_loop", branching_loop, real(2), real(2), ints(n)) for n in (0, 1, 4)],
    program("while_loop", triangular_loops, real(2), real(2)),
    program("while_loop", passed_along, unit(2), unit(2)),
    *[program("foldl", loop_in_a_branch, real(3, 2), np.array(x)) for x in (True, False)],
    program("map_fn", loop_in_a_branch_of_a_loop, floats([[1, 2, 3], [-1, 2, 1], [2, 1, -2]])),
    program("map_fn", looked_up, real(4, 2), ints([[0, 3], [3, 3]])),
    program("TensorArray", read_twice, real(3, 2)),
    *[program("while_loop", powers, ints(n), real(2)) for n in (0, 3, 9)],
    program("while_loop", growing, real(2)),
    program("while_loop", loop_of_dicts, real()),
    op("map_fn", lambda row: row * row[0], real(3, 2)),
    op("map_fn", lambda row: row * 2, real(0, 2)).unlike(unsized="No row gives the shape."),
    op("map_fn", lambda pair: pair[0] > pair[1], [real(3), real(3)], dtype="bool"),
    op("map_fn", lambda row: (row, row[0]), whole(3, 2), ("int32", "int32"), infer_shape=False),
    program("map_fn", nested_loops, real(2, 4)),
    program("map_fn", map_of_dicts, real(3)),
    *each("scan foldl foldr", lambda total, row: total * 2 + row, real(4, 2)),
    *each("scan foldl foldr", lambda total, row: total * 2 + row[0], real(3, 2), real()),
    op("scan", lambda total, row: total - row, whole(4), reverse=True),
    op("scan", lambda pair, _: (pair[1], pair[0] + pair[1]), whole(5), (0, 1)),
    program("TensorArray", filled_array, real(3, 2)).renamed(),
    program("TensorArray", scattered_array, real(3, 2)),
    program("TensorArray", split_array, real(3, 2)),
]

STATE = [
    program("assign_add", read_after_update, real(2)).unlike(slope="An update has no gradient."),
    *[updated(path, real(3, 2)) for path in ("assign", "assign_add", "assign_sub")],
    *[
        updated(f"scatter_{kind}", ints([2, 0, 2]), real(3, 2, low=1, high=7))
        for kind in ("update", "add", "sub", "mul", "div", "min", "max")
    ],
    updated("scatter_add", ints([[1], [1]]), real()),
    updated("scatter_div", ints([0, 1]), ints([2, -2]), start=(-7, 7)),
    *[
        updated(f"scatter_nd_{kind}", ints([[2, 1], [0, 0]]), real(2))
        for kind in ("update", "add", "sub")
    ],
    program("count_up_to", lambda tf: tf.count_up_to(tf.Variable(3), 5)),
    program("is_variable_initialized", lambda tf: tf.is_variable_initialized(tf.Variable(1))),
]

CHECKS = [
    op("Assert", YES, ["unseen", real(2)]),
    op("assert_equal", ints([1, 1]), 1).renamed(),
    *each("assert_less_equal assert_greater_equal", ints([1, 1]), 1),
    *each("assert_less assert_none_equal", unit(3), 1.0),
    op("assert_greater", positive(3), 0.0, message="unseen", summarize=1),
    op("assert_near", floats([1, 2]), floats([1.01, 2]), atol=0.1),
    *each("assert_positive assert_non_negative", positive(3)),
    *each("assert_negative assert_non_positive", real(3, high=-1)),
    *each("assert_rank assert_rank_at_least", real(2, 3), 2),
    op("assert_rank_in", real(2, 3), (1, 2)),
    op("assert_scalar", real()),
    op("assert_integer", whole(2)),
    op("assert_type", whole(2), "int32"),
    *each("check_numerics verify_tensor_all_finite", real(3), "unseen"),
]

CALLBACKS = [
    *[
        row.unlike(slope="Python has no gradient.")
        for row in [
            *each("py_func numpy_function", lambda x, y: x + y, [real(2), real(2)], "float32"),
            op("py_func", lambda x: (x.argmax(), b"text"), [real(3)], ["int64", "string"], False),
            op("py_func", lambda text: text + b"!", ["hello"], "string"),
        ]
    ],
    op("Print", real(2), [whole(2)], first_n=0),
    op("print", real(2), output_stream=io.StringIO()).unlike(
        tensorflow="It takes no such stream.", slope="It gives nothing."
    ),
    program("custom_gradient", halved_gradient, real(2), real(2)).unlike(slope="It is custom."),
    program("grad_pass_through", straight_through, real(3)).unlike(slope="It is custom."),
]

RANDOM = [
    row.random()
    for row in [
        *each("random_uniform random_normal truncated_normal", [2, 3]),
        *[drawn_around(path) for path in ("random_normal", "truncated_normal")],
        op("random_uniform", [ints(3)], 2, 9, "int64", seed=1),
        op("random_uniform", [], -1, 1, "float64"),
        op("random_shuffle", whole(4, 2)),
        op("multinomial", real(2, 3), 4),
        op("random.categorical", real(2, 3), ints(4), "int32"),
        op("random_gamma", [2], [1.0, 3.0], beta=[[1.0], [2.0]]),
        op("random_poisson", [1.0, 30.0], [3], "int32"),
        op("random_crop", real(4, 5), [2, 3]),
        op("nn.dropout", real(3, 4), 0.7),
        op("nn.dropout", real(3, 4), rate=0.3, noise_shape=[3, 1]),
        *each("image.random_flip_left_right image.random_flip_up_down", unit(2, 3, 1)),
        *each("image.random_flip_left_right image.random_flip_up_down", unit(3, 2, 3, 1)),
        *each("image.random_brightness image.random_hue", unit(2, 2, 3), 0.3),
        *each("image.random_contrast image.random_saturation", unit(2, 2, 3), 0.5, 1.5),
        op("image.sample_distorted_bounding_box", ints([20, 30, 3]), [[[0.1, 0.1, 0.8, 0.9]]]),
    ]
]

ROWS = [*CONTROL, *LOOPS, *STATE, *CHECKS, *CALLBACKS, *RANDOM]
