"""Small programs that TensorFlow 1.15 and slimlite can both build, to pass between them as files.

Each takes `tf` and a float32[2, 6, 6, 3] placeholder, and returns tensors. One that adds to the
collection "train_op" is run for three steps first.
"""

import numpy as np

PROGRAMS, ONLY_TENSORFLOW = {}, set()
X = np.sin(np.arange(216.0)).reshape(2, 6, 6, 3).astype("float32")


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def only_tensorflow(function):
    ONLY_TENSORFLOW.add(function.__name__)
    return program(function)


def weights(tf, name, *shape, **options):
    values = np.cos(np.arange(np.prod(shape)) * 1.7).reshape(shape).astype("float32") / 2
    return tf.get_variable(name, initializer=values, **options)


def trained(tf, loss, optimizer=None):
    (optimizer or tf.train.GradientDescentOptimizer(0.05)).minimize(loss)
    return [loss, *tf.trainable_variables()]


def observe(tf, session):
    """The values of the collection "results", after any training."""
    for _ in range(3 * bool(tf.get_collection("train_op"))):
        session.run(tf.get_collection("train_op"), {"x:0": X})
    return [np.asarray(y) for y in session.run(tf.get_collection("results"), {"x:0": X})]


def build(tf, name):
    x = tf.placeholder("float32", [None, None, None, 3], "x")
    for y in PROGRAMS[name](tf, x):
        tf.add_to_collection("results", tf.identity(y, "result"))


@program
def nested_cond(tf, x):
    w, total = weights(tf, "w", 3), tf.reduce_sum(x)

    def inner(limit):
        return tf.cond(total > limit, lambda: x * w, lambda: tf.ones_like(x) + w)

    ys = [tf.cond(total > a, lambda b=b: inner(b), lambda: -x) for a in (-9, 9) for b in (-9, 9)]
    return trained(tf, tf.reduce_mean(tf.square(tf.add_n(ys))))


@program
def scalar_shapes(tf, x):
    return [tf.zeros(tf.shape(x)[0]), tf.ones(3), tf.ones(tf.constant(2))]


@program
def updates_in_cond(tf, x):
    count = tf.get_variable("count", initializer=1.0, trainable=False)

    def bump():
        with tf.control_dependencies([tf.assign_add(count, 2.0)]):
            return count * 10

    taken = tf.cond(tf.reduce_max(x) > 0, bump, lambda: count * 1)
    with tf.control_dependencies([taken]):
        skipped = tf.cond(tf.reduce_max(x) < 0, bump, lambda: count.read_value())
    return [taken, skipped]


@program
def case(tf, x):
    top = tf.reduce_max(x)
    return [tf.case([(top < 0, lambda: x), (top < 2, lambda: x * 2)], lambda: x * 3)]


@program
def loop_that_grows(tf, x):
    first = [0, tf.zeros([0, 3])]
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    step = lambda i, y: [i + 1, tf.concat([y, x[0, i]], 0)]  # noqa: E731
    return tf.while_loop(lambda i, y: i < 3, step, first, shapes)


@program
def loop_that_changes_rank(tf, x):
    shapes = [tf.TensorShape([]), tf.TensorShape(None)]
    step = lambda i, y: [i + 1, tf.stack([y, y + 1])]  # noqa: E731
    return tf.while_loop(lambda i, y: i < 2, step, [0, x[0, 0, 0]], shapes)


@program
def loop_of_constants(tf, x):
    top = tf.reduce_max(x)
    step = lambda i, a, b: [i + 1, tf.constant(5.0), top]  # noqa: E731
    ran = tf.while_loop(lambda i, a, b: i < 2, step, [0, 1.0, 2.0])
    return [*ran, *tf.while_loop(lambda i, a, b: top > 9, step, [0, 1.0, 2.0])]


@program
def loop_that_updates(tf, x):
    total = tf.get_variable("total", initializer=0.0, trainable=False)

    def step(i, seen):
        with tf.control_dependencies([tf.assign_add(total, x[0, 0, i, 0])]):
            return i + 1, seen + total.read_value()

    return [tf.while_loop(lambda i, _: i < 4, step, [0, 0.0], parallel_iterations=1)[1]]


@program
def trained_through_loops(tf, x):
    w = weights(tf, "w", 3, 3)

    def outer(i, y):
        def inner(j, z):
            z = tf.matmul(z, w)
            return j + 1, tf.cond(j > i, lambda: tf.tanh(z), lambda: z + 0.5)

        return i + 1, tf.while_loop(lambda j, _: j < 3, inner, [0, y])[1]

    y = tf.while_loop(lambda i, _: i < 2, outer, [0, tf.reshape(x, [-1, 3])])[1]
    return trained(tf, tf.reduce_mean(tf.square(y)))


@program
def loop_in_cond(tf, x):
    def doubled():
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: [i + 1, y * 2], [0, x])[1]

    return [tf.cond(tf.reduce_max(x) > limit, doubled, lambda: x) for limit in (0, 5)]


@program
def trained_through_tensor_arrays(tf, x):
    w = weights(tf, "w", 3, 3)
    states = tf.scan(lambda state, row: tf.tanh(tf.matmul(state, w) + row), x[0])
    sums = tf.map_fn(lambda row: tf.reduce_sum(row * w[0]), states)
    return trained(tf, tf.reduce_mean(tf.square(sums)))


@program
def ragged_tensor_array(tf, x):
    first = tf.TensorArray("float32", 0, dynamic_size=True, infer_shape=False)
    step = lambda i, items: [i + 1, items.write(i, x[0, 0, : i + 1])]  # noqa: E731
    items = tf.while_loop(lambda i, _: i < 3, step, [0, first])[1]
    return [tf.reshape(items.concat(), [-1, 3]), items.size()]


@program
def dilated(tf, x):
    y = tf.nn.atrous_conv2d(x, weights(tf, "a", 3, 3, 3, 2), 2, "SAME")
    y = tf.nn.depthwise_conv2d(y, weights(tf, "b", 2, 3, 2, 2), [1] * 4, "SAME", rate=[3, 2])
    both = weights(tf, "c", 2, 2, 4, 1), weights(tf, "d", 1, 1, 4, 2)
    y = tf.nn.separable_conv2d(y, *both, [1] * 4, "VALID", rate=[2, 2])
    return [y, *trained(tf, tf.reduce_mean(tf.square(y)))]


@program
def batch_norm(tf, x):
    training = tf.placeholder_with_default(True, [])
    y = tf.layers.batch_normalization(
        tf.layers.conv2d(x, 2, 1, kernel_initializer=tf.ones_initializer()), training=training
    )
    y = tf.layers.batch_normalization(y[:, 0], training=training)
    loss = tf.reduce_mean(tf.tanh(y + 1))
    with tf.control_dependencies(tf.get_collection("update_ops")):
        results = trained(tf, loss, tf.train.MomentumOptimizer(0.1, 0.9))
    return results + [each for each in tf.global_variables() if "moving" in each.name]


@program
def resource_variables(tf, x):
    table, w = (weights(tf, name, 4, 3, use_resource=True) for name in ("table", "w"))
    y = tf.reduce_sum(x[0, 0, :2] * tf.gather(table, [3, 1])) + tf.reduce_sum(tf.square(w))
    y = tf.cond(y > 0, lambda: y * w[0, 0], lambda: y)
    return trained(tf, y, tf.train.AdagradOptimizer(0.1))


@program
def constants(tf, x):
    short = tf.constant([1, 2], shape=[80, 80])
    kinds = [
        tf.constant([3, 4], each) for each in (tf.half, tf.double, tf.uint8, tf.int16, tf.int64)
    ]
    return [short[-1, -2:], short[0, :3], *kinds, tf.constant([True, False]), tf.zeros([0, 2])]


@only_tensorflow
def functions(tf, x):
    w = weights(tf, "w", 3, use_resource=True)
    calls = tf.get_variable("calls", initializer=0, trainable=False, use_resource=True)

    @tf.function(autograph=False)
    def inner(y):
        calls.assign_add(1)
        top = tf.nn.top_k(y[0, 0, 0], 2)
        return y * w + top.values[0], top.indices

    @tf.function(autograph=False)
    def outer(y):
        y = tf.while_loop(lambda i, _: i < 3, lambda i, y: [i + 1, inner(y)[0]], [0, y])[1]
        y = tf.cond(tf.reduce_sum(y) > 0, lambda: inner(y)[0], lambda: -y)
        y = tf.switch_case(tf.size(w) - 2, [lambda: y, lambda: y * 2, lambda: y * 3])
        return tf.map_fn(tf.reduce_sum, y), inner(y)[1], calls.read_value()

    return outer(x)


@only_tensorflow
def trained_through_functional_loops(tf, x):
    w = weights(tf, "w", 3, use_resource=True)
    tf.enable_control_flow_v2()
    try:
        step = lambda i, y: [i + 1, tf.cond(i > 0, lambda: tf.tanh(y * w), lambda: y + w)]  # noqa: E731
        return trained(tf, tf.reduce_mean(tf.while_loop(lambda i, _: i < 3, step, [0, x])[1]))
    finally:
        tf.disable_control_flow_v2()


@only_tensorflow
def partitioned(tf, x):
    start = tf.random_normal_initializer(seed=1)
    w = tf.get_variable("w", [4, 3], initializer=start, partitioner=tf.fixed_size_partitioner(2))
    return [tf.matmul(x[0, 0], w, transpose_b=True)]
