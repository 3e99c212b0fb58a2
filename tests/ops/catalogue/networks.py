"""Activations, convolutions, pooling, normalization, losses and quantization."""

from tests.ops.catalogue.rows import each, floats, ints, op, positive, program, real, unit, whole

IMAGE, VOLUME, LINE = real(2, 5, 4, 2), real(1, 3, 4, 3, 2), real(2, 6, 2)
KERNEL, CUBE = real(3, 2, 2, 3), real(2, 2, 2, 2, 2)
ONE, TWO, THREE = [1, 1, 1, 1], [1, 2, 2, 1], [1, 3, 3, 1]
NO_NCHW = "It has no channels-first form on a CPU."
KINKS = floats([-1, 0, 6, 7])


def probabilities(name, **options):
    """A call of a softmax cross-entropy, whose labels must sum to 1."""

    def call(tf, labels, logits):
        labels = tf.nn.softmax(labels, options.get("axis", options.get("dim")))
        return getattr(tf.nn, name)(labels=labels, logits=logits, **options)

    return program(f"nn.{name}", call, real(2, 3), real(2, 3))


def normalized_moments(tf, x, shift):
    return tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0], shift))


ACTIVATIONS = [
    *each("nn.relu nn.relu6 nn.elu nn.selu nn.leaky_relu", real(8, low=-8, high=8)),
    *each("nn.softplus nn.softsign nn.crelu nn.softmax nn.log_softmax", real(2, 3)),
    *[row.kinked() for row in each("nn.relu nn.relu6 nn.leaky_relu nn.elu nn.selu", KINKS)],
    *each("nn.relu nn.relu6 nn.leaky_relu", whole(5, high=9)),
    *[row.renamed() for row in each("nn.softmax nn.log_softmax", real(2, 3, 2), dim=1)],
    op("nn.swish", real(2, 3)).renamed(),
    *each("nn.softmax nn.log_softmax nn.softplus", floats([-200, 0, 200])),
    op("nn.leaky_relu", real(6), alpha=-0.5),
    op("nn.leaky_relu", real(6), alpha=2.0),
    op("nn.crelu", real(2, 3), axis=0),
    op("nn.bias_add", real(2, 2, 3), real(3)),
    op("nn.bias_add", real(2, 3, 2, 2), real(3), "NCHW"),
    *each("nn.xw_plus_b nn.relu_layer", real(2, 3), real(3, 4), real(4)),
]

CONVOLUTIONS = [
    op("nn.conv2d", IMAGE, KERNEL, ONE, "VALID"),
    op("nn.conv2d", IMAGE, filters=KERNEL, strides=TWO, padding="SAME"),
    op("nn.conv2d", IMAGE, KERNEL, [1, 1, 2, 1], [[0, 0], [2, 0], [1, 1], [0, 0]]),
    op("nn.conv2d", IMAGE, KERNEL, 1, "SAME", dilations=TWO),
    op("nn.conv2d", real(1, 2, 4, 3), KERNEL, 2, "SAME", data_format="NCHW").unlike(
        tensorflow=NO_NCHW
    ),
    op("nn.conv2d", real(1, 3, 3, 4), real(2, 2, 2, 6), 1, "SAME").unlike(
        tensorflow="It has no groups on a CPU."
    ),
    op("nn.conv1d", LINE, real(3, 2, 2), 2, "SAME"),
    op("nn.conv1d", input=LINE, filters=real(2, 2, 1), stride=1, padding="VALID", dilations=2),
    op("nn.conv3d", VOLUME, CUBE, [1, 1, 2, 1, 1], "SAME"),
    op("nn.convolution", LINE, real(2, 2, 3), "VALID", strides=[2]),
    op("nn.convolution", IMAGE, KERNEL, "SAME", dilation_rate=[2, 1]),
    op("nn.convolution", VOLUME, CUBE, "VALID"),
    op("nn.atrous_conv2d", IMAGE, KERNEL, 2, "VALID"),
    *each("nn.depthwise_conv2d nn.depthwise_conv2d_native", IMAGE, KERNEL, TWO, "SAME"),
    op("nn.depthwise_conv2d", IMAGE, real(2, 2, 2, 1), ONE, "VALID", rate=[2, 2]),
    op("nn.separable_conv2d", IMAGE, KERNEL, real(1, 1, 6, 2), TWO, "SAME"),
    op("nn.separable_conv2d", IMAGE, KERNEL, real(1, 1, 6, 2), ONE, "SAME", rate=[2, 2]),
    op("nn.conv2d_transpose", real(2, 3, 2, 3), KERNEL, [2, 5, 4, 2], TWO),
    op("nn.conv2d_transpose", real(1, 2, 2, 3), KERNEL, ints([1, 6, 4, 2]), 2, "VALID"),
    op("nn.conv1d_transpose", real(2, 3, 3), real(3, 2, 3), [2, 6, 2], 2),
    op("nn.conv3d_transpose", real(1, 2, 1, 2, 2), CUBE, [1, 4, 2, 3, 2], [1, 2, 2, 2, 1]),
    op("nn.conv_transpose", real(2, 3, 2, 3), KERNEL, [2, 5, 4, 2], 2),
    op("nn.atrous_conv2d_transpose", real(1, 2, 2, 3), KERNEL, [1, 6, 4, 2], 2, "VALID"),
    op("nn.atrous_conv2d_transpose", real(1, 4, 4, 3), KERNEL, [1, 4, 4, 2], 2, "SAME"),
    op("nn.conv2d_backprop_input", [2, 5, 4, 2], KERNEL, real(2, 3, 2, 3), TWO, "SAME"),
    op("nn.conv2d_backprop_filter", IMAGE, [3, 2, 2, 3], real(2, 3, 3, 3), ONE, "VALID"),
    op("nn.conv3d_backprop_filter", VOLUME, [2] * 5, real(1, 2, 3, 2, 2), [1] * 5, "VALID"),
    op("nn.depthwise_conv2d_backprop_input", [2, 5, 4, 2], KERNEL, real(2, 3, 2, 6), TWO, "SAME"),
    op("nn.depthwise_conv2d_backprop_filter", IMAGE, [3, 2, 2, 3], real(2, 3, 3, 6), ONE, "VALID"),
]

MORPHOLOGY = [
    row.unlike(unsized="The size of the filter must be known.")
    for row in [
        *each("nn.dilation2d nn.erosion2d", IMAGE, real(3, 2, 2), TWO, ONE, "SAME"),
        *each("nn.dilation2d nn.erosion2d", IMAGE, real(2, 2, 2), ONE, TWO, "VALID"),
        op(
            "nn.dilation2d",
            floats([[[[1], [1]], [[1], [0]]]]),
            floats([[[0]] * 2] * 2),
            ONE,
            ONE,
            "SAME",
        ).kinked(),
    ]
]

POOLS = [
    *each(
        "nn.max_pool nn.avg_pool nn.max_pool2d nn.max_pool_with_argmax", IMAGE, THREE, TWO, "SAME"
    ),
    *each("nn.max_pool nn.avg_pool nn.max_pool_v2 nn.avg_pool_v2", IMAGE, [2, 3], 1, "VALID"),
    *[
        row.unlike(tensorflow=NO_NCHW)
        for row in each("nn.max_pool nn.avg_pool", real(1, 2, 4, 3), 2, 2, "SAME", "NCHW")
    ],
    *each("nn.max_pool1d nn.avg_pool1d nn.max_pool_v2 nn.avg_pool_v2", LINE, 3, 2, "SAME"),
    *each("nn.max_pool3d nn.avg_pool3d", VOLUME, 2, [1, 1, 2, 2, 1], "SAME"),
    op("nn.max_pool", whole(1, 4, 4, 1), TWO, TWO, b"VALID"),
    op("nn.max_pool", floats([[[[1], [1], [0]], [[1], [1], [1]]]]), 2, 1, "SAME").kinked(),
    op("nn.max_pool_with_argmax", IMAGE, TWO, TWO, "VALID", include_batch_in_index=True),
    op("nn.pool", IMAGE, [2, 2], "AVG", "SAME", strides=[2, 1]),
    op("nn.pool", IMAGE, [2, 2], "MAX", "VALID", dilation_rate=[2, 3]),
    op("nn.pool", LINE, [2], "AVG", "VALID", dilations=[2]),
]

STATISTICS = real(2), positive(2)
NORMALIZATIONS = [
    program(
        "nn.fused_batch_norm", lambda tf, *x: tf.nn.fused_batch_norm(*x)[0], IMAGE, real(2), real(2)
    ),
    program(
        "nn.fused_batch_norm",
        lambda tf, *x: tf.nn.fused_batch_norm(*x, epsilon=0.1, is_training=False)[0],
        *(IMAGE, real(2), real(2), *STATISTICS),
    ).unlike(slope="As in TensorFlow, a given mean and variance are constants."),
    program(
        "nn.fused_batch_norm",
        lambda tf, *x: tf.nn.fused_batch_norm(*x, data_format="NCHW")[0],
        *(real(2, 2, 3, 1), real(2), real(2)),
    ).unlike(tensorflow=NO_NCHW),
    op("nn.fused_batch_norm", IMAGE, real(2), real(2)).unlike(
        gradients="TensorFlow ignores those of the mean and variance."
    ),
    op("nn.batch_normalization", real(3, 2), *STATISTICS, real(2), real(2), 0.01),
    op("nn.batch_normalization", real(3, 2), *STATISTICS, None, None, 0.01),
    op("nn.batch_norm_with_global_normalization", IMAGE, *STATISTICS, real(2), real(2), 0.01, True),
    op(
        "nn.batch_norm_with_global_normalization",
        **{"input": IMAGE, "mean": real(2), "variance": positive(2), "beta": real(2)},
        **{"gamma": None, "variance_epsilon": 0.01, "scale_after_normalization": False},
    ),
    op("nn.moments", IMAGE, [0, 1, 2]),
    op("nn.moments", real(2, 3), [-1], keep_dims=True),
    op("nn.weighted_moments", real(3, 2), [0], positive(3, 1)),
    op("nn.weighted_moments", real(3, 2), [0, 1], positive(2), keepdims=True),
    op("nn.sufficient_statistics", real(3, 2, 2), [0, 1], keep_dims=True),
    op("nn.normalize_moments", floats(4), real(2), positive(2), None),
    program("nn.normalize_moments", normalized_moments, real(4, 2), real(2)),
    op("nn.lrn", real(1, 2, 1, 7)),
    op("nn.lrn", real(1, 2, 1, 5), 1, bias=2, alpha=0.3, beta=0.75),
    op("nn.lrn", real(1, 1, 1, 3), 0),
]

LOSSES = [
    op("nn.l2_loss", real(2, 3)),
    probabilities("softmax_cross_entropy_with_logits_v2"),
    probabilities("softmax_cross_entropy_with_logits_v2", axis=0),
    probabilities("softmax_cross_entropy_with_logits", dim=0).unlike(slope="It stops the labels'."),
    op("nn.sparse_softmax_cross_entropy_with_logits", labels=ints([2, 0]), logits=real(2, 3)),
    op("nn.sparse_softmax_cross_entropy_with_logits", labels=ints([[2, 0]]), logits=real(1, 2, 3)),
    op("nn.sigmoid_cross_entropy_with_logits", labels=unit(2, 3), logits=real(2, 3)),
    op("nn.sigmoid_cross_entropy_with_logits", labels=unit(3), logits=floats([-200, 0, 200])),
    program(
        "nn.sigmoid_cross_entropy_with_logits",
        lambda tf, x: tf.log(tf.nn.sigmoid_cross_entropy_with_logits(labels=x * 0 + 1, logits=x)),
        floats([12, 20]),
    ).unlike(gradients="TensorFlow's is rounded away."),
    op("nn.weighted_cross_entropy_with_logits", unit(2, 3), real(2, 3), positive(3)),
    op("nn.weighted_cross_entropy_with_logits", targets=unit(3), logits=real(3), pos_weight=2),
    op("nn.log_poisson_loss", positive(4), real(4)),
    op("nn.log_poisson_loss", floats([0.5, 2, 5]), real(3), compute_full_loss=True),
]

QUANTIZATION = [
    row.unlike(slope="The gradient passes straight through the rounding.")
    for row in [
        op("fake_quant_with_min_max_args", real(8, low=-8, high=8)),
        op("fake_quant_with_min_max_args", real(8), -1, 1.3, num_bits=3, narrow_range=True),
        op("fake_quant_with_min_max_args", real(8), 0.5, 1.5, num_bits=2),
        op("fake_quant_with_min_max_vars", real(2, 4), floats(-1), floats(0.7), 4),
        op("fake_quant_with_min_max_vars", real(3), floats(0), floats(0)),
        op("fake_quant_with_min_max_vars_per_channel", real(4, 2), floats([-1, 0]), positive(2)),
    ]
]

ROWS = [*ACTIVATIONS, *CONVOLUTIONS, *MORPHOLOGY, *POOLS, *NORMALIZATIONS, *LOSSES, *QUANTIZATION]
