"""The networks that are timed, and weights for them that behave as trained ones do.

Raw random weights let activations fade or kill whole channels, which flatters a kernel that skips
zeros. So every layer has a batch norm whose statistics are those of the photograph that is run.
"""

import numpy as np

import slimlite as slim
import slimlite.compat.v1 as tf


def bundled(name):
    return lambda x, training: slim.nets.get_net(name)(x, num_classes=1000, is_training=training)[0]


def normalized(body):
    """A network of layers that each have a batch norm."""

    def network(x, training):
        layers = [slim.conv2d, slim.separable_conv2d]
        with slim.arg_scope(layers, normalizer_fn=slim.batch_norm):
            with slim.arg_scope([slim.batch_norm], is_training=training):
                return body(x)

    return network


@normalized
def vgg16(x):
    for depth, repeats in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        x = slim.max_pool2d(slim.stack(x, slim.conv2d, [depth] * repeats, kernel_size=3), 2)
    return x


@normalized
def narrow(x):
    return slim.repeat(x, 7, slim.conv2d, 32, 3)


@normalized
def dilated(x):
    for rate in (1, 2, 4, 8, 16, 32, 64, 1):
        x = slim.conv2d(x, 24, 3, rate=rate)
    return slim.conv2d(x, 3, 1, activation_fn=None)


@normalized
def densenet121(x):
    x = slim.max_pool2d(slim.conv2d(x, 64, 7, 2), 3, padding="SAME")
    for block, layers in enumerate((6, 12, 24, 16)):
        if block:
            x = slim.avg_pool2d(slim.conv2d(x, x.shape[3] // 2, 1, activation_fn=None), 2)
        for _ in range(layers):
            new = slim.conv2d(slim.batch_norm(x, activation_fn=tf.nn.relu), 128, 1)
            x = tf.concat([x, slim.conv2d(new, 32, 3, activation_fn=None)], 3)
    return tf.reduce_mean(x, [1, 2])


@normalized
def efficientnet_b0(x):
    stages = [(16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3)]
    with slim.arg_scope([slim.conv2d, slim.separable_conv2d], activation_fn=tf.nn.swish):
        x = slim.conv2d(x, 32, 3, 2)
        for depth, kernel, stride, units in [*stages, (192, 5, 2, 4), (320, 3, 1, 1)]:
            for unit in range(units):
                y = x if depth == 16 else slim.conv2d(x, 6 * x.shape[3], 1)
                y = slim.separable_conv2d(y, None, kernel, stride=1 if unit else stride)
                with slim.arg_scope([slim.conv2d], kernel_size=1, normalizer_fn=None):
                    squeezed = slim.conv2d(tf.reduce_mean(y, [1, 2], True), x.shape[3] // 4)
                    y *= slim.conv2d(squeezed, y.shape[3], activation_fn=tf.sigmoid)
                y = slim.conv2d(y, depth, 1, activation_fn=None)
                x = x + y if unit else y
        return tf.reduce_mean(slim.conv2d(x, 1280, 1), [1, 2])


@normalized
def small(x):
    """The trunk of a face-proposal net."""
    with slim.arg_scope([slim.conv2d], padding="VALID"):
        x = slim.stack(slim.max_pool2d(slim.conv2d(x, 10, 3), 2), slim.conv2d, [(16, 3), (32, 3)])
    return slim.conv2d(x, 6, 1, activation_fn=None)


def square(side, batch=1):
    return [(batch, side, side, 3)]


# A network, and the shapes of the images that one timed run passes through it.
WORKLOADS = {
    "resnet50": (bundled("resnet_v1_50"), square(224)),
    "resnet50_batch8": (bundled("resnet_v1_50"), square(224, 8)),
    "inception_v3": (bundled("inception_v3"), square(299)),
    "densenet121": (densenet121, square(224)),
    "vgg16": (vgg16, square(224)),
    "mobilenet_v1": (bundled("mobilenet_v1"), square(224)),
    "mobilenet_v2": (bundled("mobilenet_v2"), square(224)),
    "efficientnet_b0": (efficientnet_b0, square(224)),
    "narrow": (narrow, square(256)),
    "dilated": (dilated, square(256)),
    "small": (small, square(12)),
    "known_sizes": (bundled("mobilenet_v2"), [(1, 130 + 3 * n, 260 - 2 * n, 3) for n in range(50)]),
    # More than a plan keeps bindings for.
    "new_sizes": (bundled("mobilenet_v2"), [(1, 130 + n, 260 - n, 3) for n in range(130)]),
}


def photographs(shape):
    """Crops of scikit-image's astronaut, between -1 and 1."""
    import skimage.data  # Not above, where it would count towards a cold start.

    batch, height, width, _ = shape
    tiled = np.tile(skimage.data.astronaut(), (3, 4, 1)) / 127.5 - 1
    return np.float32([tiled[9 * n :, 9 * n :][:height, :width] for n in range(batch)])


def build(name, training=False):
    """A Session on a workload's graph, whose ends are "x" and "y". Its variables have no values."""
    network, shapes = WORKLOADS[name]
    sizes = [each[0] if len(set(each)) == 1 else None for each in zip(*shapes)]
    sizes = [None, None, None, 3] if training else sizes
    with tf.Graph().as_default():
        tf.set_random_seed(0)
        tf.identity(network(tf.placeholder("float32", sizes, "x"), training), "y")
        return tf.Session()


def calibrate(name, prefix):
    """Write a checkpoint of initial weights, with the statistics of a photograph."""
    with build(name, training=True) as session:
        session.run(tf.global_variables_initializer())
        norms = [op for op in session.graph.get_operations() if op.type == "FusedBatchNormV3"]
        moments = [each for op in norms for each in op.outputs[1:3]]
        averages = [each for each in tf.global_variables() if "/moving_" in each.name]
        found = session.run(moments, {"x:0": photographs((1, 300, 300, 3))})
        session.load(dict(zip(averages, found, strict=True)))
        tf.train.Saver().save(session, str(prefix), write_meta_graph=False)


def restored(name, prefix):
    """A Session with the weights that `calibrate` wrote."""
    session = build(name)
    with session.graph.as_default():
        tf.train.Saver().restore(session, str(prefix))
    return session


def write_files(name, stem):
    """Write a workload's images, checkpoint, frozen graph and ONNX file."""
    np.savez(stem, *map(photographs, WORKLOADS[name][1]))
    calibrate(name, stem)
    with restored(name, stem) as session:
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        stem.with_suffix(".pb").write_bytes(frozen.SerializeToString())
        slim.export_onnx(session.graph.get_tensor_by_name("y:0"), stem.with_suffix(".onnx"))
