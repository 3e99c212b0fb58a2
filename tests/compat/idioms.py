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
