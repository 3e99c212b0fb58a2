"""Programs in the manner of published repositories. Their assertions hold under TensorFlow too."""

import importlib

import numpy as np

IDIOMS = {}


def idiom(function):
    def named(tf, x):  # The names of ops inside composites may differ.
        outputs = function(tf, tf.contrib.slim, x)
        return [tf.identity(each, f"output{place}") for place, each in enumerate(outputs)]

    IDIOMS[function.__name__] = named


@idiom
def shape_methods(tf, slim, x):
    shape = x.get_shape()
    assert (shape.ndims, shape.rank, shape.as_list()) == (4, 4, [None, 5, 5, 3])
    assert [each.value for each in shape.dims] == [None, 5, 5, 3]
    assert shape[1:].is_fully_defined() and shape[1:].num_elements() == 75
    assert shape.with_rank(4).with_rank_at_least(2).with_rank_at_most(5)[-1] == 3
    assert shape.merge_with([2, None, 5, 3]).concatenate([7]).as_list() == [2, 5, 5, 3, 7]
    assert shape.most_specific_compatible_shape([1, 5, 4, 3]).as_list() == [None, 5, None, 3]
    assert not shape.is_compatible_with([1, 5, 5, 4])
    shape.assert_has_rank(4)
    shape.assert_same_rank(shape)
    shape.assert_is_compatible_with([1, 5, 5, 3])
    shape[1:].assert_is_fully_defined()
    _, height, width, depth = shape
    return [
        tf.reshape(x, [-1, height * width, depth]),
        tf.image.resize_images(x, [height * 2, width // 2], 1),
        slim.avg_pool2d(x, shape[1:3]),
        tf.to_float(depth),
    ]


@idiom
def loose_arguments(tf, slim, x):
    with slim.arg_scope([slim.conv2d], padding="valid", activation_fn=None):
        halved = slim.conv2d(x, 4 / 2, 3)
    return [halved, slim.separable_conv2d(x, None, [3, 3], depth_multiplier=1.0, stride=2)]


@idiom
def own_initializers(tf, slim, x):
    def ramp(shape, dtype=tf.float32, partition_info=None):
        assert partition_info is None
        return tf.reshape(tf.range(int(np.prod(shape)), dtype=dtype), shape)

    y = slim.conv2d(
        x, 2, 1, weights_initializer=ramp, biases_initializer=slim.init_ops.ones_initializer()
    )
    z = slim.conv2d(x, 2, 1, weights_initializer=slim.initializers.xavier_initializer())
    return [y, z, *(each.initial_value for each in tf.global_variables()[:2])]


@idiom
def functions_that_make_variables(tf, slim, x):
    def leaky(y):
        slopes = tf.get_variable("slopes", y.get_shape()[-1], initializer=tf.ones_initializer)
        return tf.maximum(y, 0) + slopes * (y - abs(y)) / 2

    def normalize(y):
        return slim.batch_norm(y, is_training=False, scope=tf.get_variable_scope().name + "/norm")

    with slim.arg_scope([slim.conv2d], activation_fn=leaky, normalizer_fn=normalize):
        return [slim.repeat(x, 2, slim.conv2d, 2, 3, scope="block")]


@idiom
def own_layers(tf, slim, x):
    @tf.contrib.framework.add_arg_scope
    def scaled(inputs, *args, **kwargs):
        with tf.variable_scope(None, "Scaled", [inputs]) as scope:
            gain = slim.model_variable("gain", inputs.shape[-1:], inputs.dtype.base_dtype)
            return slim.utils.collect_named_outputs(
                kwargs["collection"], scope.original_name_scope, inputs * gain + kwargs["shift"]
            )

    with tf.name_scope("tower"), slim.arg_scope([scaled], collection="points", shift=2):
        scaled(scaled(x), shift=3)
    points = slim.utils.convert_collection_to_dict("points")
    assert list(points) == ["tower/Scaled", "tower/Scaled_1"]
    return points.values()


@idiom
def tensors_by_name(tf, slim, x):
    with tf.variable_scope("net"):
        slim.max_pool2d(slim.conv2d(x, 2, 3, scope="conv"), 2, scope="pool")
    names = "net/conv/Relu:0", "net/pool/MaxPool:0", "net/conv/weights:0"
    return map(tf.get_default_graph().get_tensor_by_name, names)


@idiom
def proposals_from_python(tf, slim, x):
    def propose(images, mode, scales):
        assert mode == b"TEST"
        return np.float32([[0, 0, 1 / scale, 1] for scale in scales]), images[0, 0, :, 0]

    boxes, scores = tf.py_func(propose, [x, "TEST", [1, 1.1, 2, 3, 4]], [tf.float32] * 2)
    boxes.set_shape([None, 4])
    scores.set_shape([None])
    kept = tf.image.non_max_suppression(boxes, scores, 3, iou_threshold=0.6)
    crops = tf.image.crop_and_resize(x, tf.gather(boxes, kept), tf.zeros_like(kept), [2, 2])
    return [kept, slim.fully_connected(slim.flatten(crops), 2)]


@idiom
def sizes_and_rates_without_a_shape(tf, slim, x):
    side, keep = tf.placeholder_with_default(5, None), tf.placeholder_with_default(1.0, None)
    image = tf.reshape(tf.placeholder_with_default(x, None), [2, side, side, 3])
    padded = tf.pad(x, [[0, 0], [side, 0], [0, side], [0, 0]])
    kept = slim.dropout(slim.flatten(x), keep)
    return [slim.conv2d(image, 1, 3), slim.conv2d(padded, 1, 3), slim.fully_connected(kept, 2)]


@idiom
def loops(tf, slim, x):
    flipped = tf.map_fn(lambda image: image[:, :, ::-1], x, back_prop=False)
    _, doubled = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), [0, x])
    return [flipped, doubled]


@idiom
def strings_pass_through(tf, slim, x):
    word = tf.cond(tf.size(x) > 0, lambda: tf.identity("some"), lambda: tf.constant("none"))
    return [tf.py_func(len, [word], tf.int64)]


@idiom
def one_of_several_methods(tf, slim, x):
    control = importlib.import_module("tensorflow.python.ops.control_flow_ops")
    outputs = []
    for choice in range(3):
        chosen = tf.placeholder_with_default(choice, [])
        cases = [control.switch(x, tf.equal(chosen, case))[1] for case in range(3)]
        outputs += control.merge([cases[0] + 1, tf.square(cases[1]), -cases[2]])
    small, large = control.switch(x, tf.size(x) > 100)
    small = tf.cond(tf.size(x) > 0, lambda: small * 2, lambda: small * 4)
    return [*outputs, control.merge([small, large * 3])[0]]


@idiom
def dense_from_indices(tf, slim, x):
    return [
        tf.sparse_to_dense(1, [3], 2.0),
        tf.sparse_to_dense([0, 2], [4], x[0, 0, 0, :2]),
        tf.sparse_to_dense([[0, 1], [1, 0]], [2, 2], [1, 2], -1),
    ]


@idiom
def nests(tf, slim, x):
    nest, structure = tf.contrib.framework.nest, {"b": 1, "a": (2, [3])}
    assert nest.flatten(structure) == [2, 3, 1]
    assert nest.pack_sequence_as(structure, [4, 5, 6]) == {"a": (4, [5]), "b": 6}
    return tf.nest.flatten(tf.nest.map_structure(lambda a, b: x * a + b, structure, structure))


@idiom
def pictures(tf, slim, x):
    pixels = tf.constant(np.random.RandomState(0).randint(0, 256, (4, 5, 4)), tf.uint8)
    depths = tf.cast(pixels[..., :1], tf.uint16) * 200
    png, deep = tf.image.encode_png(pixels), tf.image.encode_png(depths)
    jpeg = tf.image.encode_jpeg(pixels[..., :3], "rgb", 100, chroma_downsampling=False)
    return [
        *(tf.image.decode_png(png, channels) for channels in (0, 1, 3)),
        *(tf.image.decode_png(deep, dtype=dtype) for dtype in (tf.uint8, tf.uint16)),
        tf.image.decode_png(png, 3, tf.uint16),
        tf.reshape(tf.image.decode_image(png, 3, tf.float32), [4, 5, 3]),
        tf.reduce_mean(tf.to_float(tf.image.decode_jpeg(jpeg, 3, dct_method="INTEGER_ACCURATE")))
        // 4,
        tf.stack([tf.image.is_jpeg(jpeg), tf.image.is_jpeg(png)]),
    ]


def counted(tf, options, cmd="scope", **changes):
    return tf.profiler.profile(cmd=cmd, options={**options, "output": "none", **changes})


def tree(node):
    """Numbers that change if a profile's names, order or counts do."""
    own = [len(node.name), node.total_parameters, node.total_float_ops]
    return own + [number for child in node.children for number in tree(child)]


@idiom
def counting_parameters(tf, slim, x):
    with tf.variable_scope("outer"):
        y = tf.layers.batch_normalization(tf.layers.conv2d(x, 4, 3, name="first"))
    tf.layers.conv2d(y, 2, 1, name="last")
    options = tf.profiler.ProfileOptionBuilder.trainable_variables_parameter()
    changes = [
        {},
        {"order_by": "params"},
        {"min_params": 5},
        {"max_depth": 2},
        {"max_depth": 1, "account_displayed_op_only": False},
        {"hide_name_regexes": [".*bias"]},
        {"show_name_regexes": [".*kernel"], "account_displayed_op_only": False},
        {"start_name_regexes": ["outer/first"]},
        {"trim_name_regexes": ["outer/first"]},
    ]
    return [tf.constant(tree(counted(tf, options, **each))) for each in changes]


@idiom
def counting_operations(tf, slim, x):
    window = {"ksize": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "padding": "VALID"}
    options, totals = tf.profiler.ProfileOptionBuilder.float_operation(), []
    for build in [
        lambda x, w: [x - 1, x * x, x / 2, -x, x**2, x > 0, tf.add(x, x), tf.exp(x)],
        lambda x, w: [tf.rsqrt(x), tf.squared_difference(x, 1), tf.log(x), tf.add_n([x] * 3)],
        lambda x, w: [tf.reduce_mean(x, 1), tf.reduce_sum(x, 2), tf.argmax(x), tf.nn.l2_loss(x)],
        lambda x, w: [tf.nn.softmax(x), tf.nn.bias_add(x, [0.0] * 3), tf.nn.relu(x)],
        lambda x, w: [tf.matmul(x[0, 0], w[0, 0]), tf.matmul(x, x, transpose_a=True)],
        lambda x, w: tf.gradients(tf.nn.conv2d(x, w, [1, 2, 2, 1], "SAME"), [x, w]),
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "VALID"),
        lambda x, w: tf.nn.conv3d(x[None], w[None], [1] * 5, "VALID"),
        lambda x, w: tf.gradients(tf.nn.avg_pool(x, **window), x),
        lambda x, w: tf.gradients(tf.nn.max_pool(x, **window), x),
        lambda x, w: tf.nn.conv2d(tf.placeholder(tf.float32, [None, 6, 6, 3]), w, 1, "SAME"),
    ]:
        with tf.Graph().as_default():
            build(
                tf.placeholder(tf.float32, [2, 6, 6, 3]), tf.placeholder(tf.float32, [3, 2, 3, 4])
            )
            totals.append([counted(tf, options).total_float_ops])
            totals.append(sorted(set(tree(counted(tf, options, "op", order_by="name"))[2::3])))
    return [tf.constant(each) for each in totals]
