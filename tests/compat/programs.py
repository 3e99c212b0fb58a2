"""Small programs that run under TensorFlow 1.15 and under slimlite. Each takes `tf` and images."""

import numpy as np

PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


@program
def default_names(tf, x):
    first = tf.layers.conv2d(x, 2, 3)
    second = tf.layers.conv2d(first, 3, (1, 2), padding="SAME", activation=tf.nn.relu)
    with tf.variable_scope("outer"), tf.name_scope("ops"):
        third = tf.layers.conv2d(second, 2, 1, use_bias=False)
        pooled = tf.layers.max_pooling2d(third, 2, 1)
        flat = tf.layers.flatten(tf.layers.average_pooling2d(pooled, 2, 2, "same"))
        kept = tf.layers.dropout(flat, 0.5)
    return [first, second, third, pooled, flat, kept, tf.layers.dense(kept, 3, "tanh")]


@program
def reuse(tf, x):
    outputs = [tf.layers.conv2d(x, 2, 3, name="a"), tf.layers.conv2d(x, 2, 3, name="a", reuse=True)]
    for again in (False, True, tf.AUTO_REUSE):
        with tf.variable_scope("net", reuse=again):
            outputs.append(tf.layers.conv2d(tf.layers.conv2d(x, 2, 3), 1, 3))
    outputs.append(tf.layers.conv2d(x, 1, 5))
    outputs.append(tf.layers.conv2d(x, 1, 5, reuse=True))
    outputs.append(tf.layers.conv2d(x, 1, 5, reuse=tf.AUTO_REUSE))
    with tf.variable_scope("given") as scope:
        pass
    return [*outputs, tf.layers.conv2d(x, 1, 5, name=scope)]


@program
def classes(tf, x):
    late, early = tf.layers.Conv2D(1, 5, name="conv"), tf.layers.Conv2D(2, 5, name="conv")
    outputs = [early.apply(x), late(x)]
    with tf.variable_scope("elsewhere"):
        outputs.append(early(x * 2))
    pool = tf.layers.MaxPooling2D(pool_size=[3, 3], strides=3, padding="SAME", _scope="pool")
    dense = tf.layers.Dense(2, _scope="fc", name="other")
    assert (early.scope_name, late.scope_name, dense.name) == ("conv", "conv_1", "other")
    assert [v.op.name for v in late.variables] == ["conv_1/kernel", "conv_1/bias"]
    return [*outputs, pool.apply(x), dense(outputs[0])]


@program
def subclass(tf, x):
    class ScaledReLU6(tf.layers.Layer):
        def build(self, input_shape):
            self.gain = self.add_variable("gain", [input_shape[-1]])

        def call(self, inputs):
            return tf.nn.relu6(tf.reduce_mean(inputs, [1, 2]) * self.gain)

    return [ScaledReLU6()(x), ScaledReLU6(trainable=False)(x)]


@program
def convolutions(tf, x):
    rows, volumes = x[:, 0], x[:, :, :, :, None]
    outputs = [
        tf.layers.conv2d(x, 1, 2, dilation_rate=3),
        tf.layers.conv2d(x, 1, 3, (3, 2), "same"),
        tf.layers.conv2d_transpose(x[:, :2, :2], 1, 3, 2),
        tf.layers.conv2d_transpose(x[:, :2, :2], 1, 3, 2, "same"),
        tf.layers.separable_conv2d(x, 1, 3, 2, depth_multiplier=2),
        tf.layers.conv1d(rows, 2, 3, 2),
        tf.layers.conv1d(rows, 2, 2, padding="causal", dilation_rate=2),
        tf.layers.separable_conv1d(rows, 2, 3),
        tf.layers.conv3d(volumes, 1, 3, 2),
        tf.layers.conv3d_transpose(volumes[:, :1, :1], 1, 2, 2),
        tf.layers.max_pooling1d(rows, 2, 2),
        tf.layers.average_pooling1d(rows, 3, 2, "same"),
        tf.layers.max_pooling3d(volumes, 2, 3),
        tf.layers.average_pooling3d(volumes, 2, 3),
        tf.layers.flatten(x[:, :2, :2], data_format="channels_first"),
    ]
    return [tf.identity(each) for each in outputs]


@program
def batch_normalization(tf, x):
    x, mode = x[:, :2, :2], tf.placeholder_with_default(True, [])
    outputs = [
        tf.layers.batch_normalization(x),
        tf.layers.batch_normalization(x, momentum=0.5, training=True),
        tf.layers.batch_normalization(x, momentum=0.5, training=True, fused=False, scale=False),
        tf.layers.batch_normalization(x, momentum=0.5, training=mode, center=False, name="bn"),
        tf.layers.batch_normalization(x, momentum=0.5, training=tf.logical_not(mode)),
        tf.layers.batch_normalization(x[:, 0, 0], momentum=0.5, training=True),
        tf.layers.batch_normalization(x[:, 0], 1, 0.5, training=True),
        tf.layers.batch_normalization(x, 2, 0.5, training=True),
        tf.layers.batch_normalization(x, [1, 3], 0.5, training=True),
        tf.layers.batch_normalization(x, momentum=0.5, training=True, trainable=False),
    ]
    return [tf.identity(each) for each in outputs]


@program
def regularizers(tf, x):
    l2 = tf.contrib.layers.l2_regularizer(0.1)
    flat, outputs = tf.layers.flatten(x[:, :2, :2]), []
    for again in (False, True):
        with tf.variable_scope("net", reuse=again, regularizer=tf.nn.l2_loss):
            outputs.append(tf.layers.dense(flat, 2, kernel_regularizer=l2, activity_regularizer=l2))
    return outputs


@program
def inside_slim(tf, x):
    slim = tf.contrib.slim
    with slim.arg_scope([slim.conv2d], normalizer_fn=tf.layers.batch_normalization):
        return [slim.conv2d(x, 2, 5)]


@program
def templates(tf, x):
    def net(images, depth):
        return tf.contrib.slim.conv2d(images, depth, 5, padding="valid")

    first, second = tf.make_template("t", net, depth=1), tf.make_template("t", net, depth=2)
    with tf.variable_scope("made"):
        third = tf.make_template("t", net, True, depth=1)
    with tf.variable_scope("called"):
        outputs = [first(x), second(x), third(x)]
    return [*outputs, first(x), first(x * 2), third(x)]


@program
def raw_ops(tf, x):
    raw, x = tf.raw_ops, x[:1, :4, :4, :2]
    small, sizes = x[:, :2, :2], [1, 4, 4, 2]
    steps = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    window = dict(steps, ksize=[1, 3, 3, 1])
    kernel, thin = tf.get_variable("kernel", [3, 3, 2, 2]), tf.get_variable("thin", [3, 3, 2, 1])
    pooled = raw.MaxPool(input=x, **window)
    return [
        pooled,
        raw.MaxPoolGrad(orig_input=x, orig_output=pooled, grad=small, **window),
        raw.AvgPool(value=x, **window),
        raw.AvgPoolGrad(orig_input_shape=sizes, grad=small, **window),
        raw.Conv2D(input=x, filter=kernel, **steps),
        raw.Conv2DBackpropInput(input_sizes=sizes, filter=kernel, out_backprop=small, **steps),
        raw.Conv2DBackpropFilter(input=x, filter_sizes=[3, 3, 2, 2], out_backprop=small, **steps),
        raw.DepthwiseConv2dNative(input=x, filter=thin, **steps),
        raw.DepthwiseConv2dNativeBackpropInput(
            input_sizes=sizes, filter=thin, out_backprop=small, **steps
        ),
        raw.DepthwiseConv2dNativeBackpropFilter(
            input=x, filter_sizes=[3, 3, 2, 1], out_backprop=small, **steps
        ),
        raw.ResizeNearestNeighbor(images=x, size=[3, 2], half_pixel_centers=True),
        raw.ResizeNearestNeighborGrad(grads=x, size=[3, 2], align_corners=True),
        raw.ResizeBilinear(images=x, size=[3, 2], align_corners=True),
        raw.ResizeBilinearGrad(grads=x, original_image=small),
        raw.ResizeBicubic(images=x, size=[3, 2]),
        raw.ResizeBicubicGrad(grads=x, original_image=small),
        raw.ResizeArea(images=x, size=[3, 2]),
    ]


@program
def old_spellings(tf, x):
    x, count = x[0, 0], tf.get_local_variable("count", [], initializer=tf.ones_initializer)
    with tf.variable_op_scope([x], None, "old"), tf.op_scope([x], "ops"):
        scaled = tf.multiply(x, tf.get_variable("gain", [3]))
    assert tf.local_variables() == [count]
    outputs = [tf.arg_max(x, 1), tf.arg_min(x, 0), *tf.tuple([scaled, x])]
    return [scaled, *map(tf.identity, outputs)]


def observe(tf, build):
    """The names, shapes and values that a program gives, with weights set by their order."""
    with tf.Graph().as_default(), tf.Session() as session:
        images = tf.placeholder(tf.float32, [None, 5, 5, 3])
        outputs, variables = build(tf, images), tf.global_variables()
        for seed, variable in enumerate(variables):
            low = 0.5 if "variance" in variable.name else -0.5
            value = np.random.RandomState(seed).uniform(low, low + 1, variable.shape.as_list())
            variable.load(value, session)
        feeds = {images: np.random.RandomState(0).uniform(-1, 1, (2, 5, 5, 3))}
        losses = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
        values = session.run(outputs + losses, feeds)
        session.run(tf.get_collection(tf.GraphKeys.UPDATE_OPS), feeds)
        values += session.run([each for each in variables if "moving" in each.name])
        return {
            "outputs": [f"{each.name} {each.shape}" for each in outputs],
            "variables": [f"{each.name} {each.shape}" for each in variables],
            "trainable": [each.name for each in tf.trainable_variables()],
            "model": [each.name for each in tf.model_variables()],
            "values": [fingerprint(value) for value in values],
        }


def fingerprint(value):
    """A few numbers that change if any element does."""
    weights = np.random.RandomState(1).uniform(0.5, 1.5, (2, np.size(value))) * [[1], [-1]]
    weights[1, ::2] *= -1
    return [round(float(each), 5) for each in weights @ np.ravel(value)]
