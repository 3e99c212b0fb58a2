"""Time frozen graphs beside the same models built in Python, and importing as graphs grow."""

import time
import tracemalloc

import numpy as np
from exporting import randomize

import slimlite as slim
import slimlite.compat.v1 as tf


def bundled(name):
    return lambda x, as_file: slim.nets.get_net(name)(x, num_classes=1001, is_training=False)[0]


def dilated(x, as_file):
    """With `as_file`, dilation and batch norm are spelt out as TensorFlow 1 writes them."""
    for rate in (1, 2, 4, 8, 16):
        with slim.variable_scope(f"rate{rate}"):
            weights = slim.model_variable("weights", [3, 3, x.shape[-1], 32])
            names = "moving_mean", "moving_variance", "beta", "gamma"
            mean, variance, beta, gamma = (slim.model_variable(name, [32]) for name in names)
            if as_file:
                sizes, rates = tf.shape(x)[1:3], [rate, rate]
                paddings, crops = tf.required_space_to_batch_paddings(sizes, rates, [rates] * 2)
                x = tf.nn.conv2d(tf.space_to_batch_nd(x, rates, paddings), weights, 1, "VALID")
                x, scale = tf.batch_to_space_nd(x, rates, crops), tf.rsqrt(variance + 1e-3) * gamma
                x = x * scale + (beta - mean * scale)
            else:
                x = tf.nn.atrous_conv2d(x, weights, rate, "SAME")
                x = tf.nn.fused_batch_norm(x, gamma, beta, mean, variance, is_training=False)[0]
            x = tf.nn.relu(x)
    return x


MODELS = {name: bundled(name) for name in ("resnet_v1_50", "inception_v1", "mobilenet_v2")}
MODELS["dilated"] = dilated


def built(model, as_file):
    session = tf.Session(graph=tf.Graph())
    with session.graph.as_default():
        tf.identity(model(tf.placeholder("float32", [None, None, None, 3], "x"), as_file), "y")
    session.load(randomize(session.graph))
    return session


def frozen(session):
    graph_def = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return tf.Session(graph=graph)


def timed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def compare():
    feeds = {"x:0": np.random.default_rng(0).random((1, 224, 224, 3), "float32")}
    for name, model in MODELS.items():
        sessions = built(model, False), frozen(built(model, True))
        times = [[timed(lambda s=s: s.run("y:0", feeds)) for s in sessions] for _ in range(60)]
        python, file = np.median(times[10:], axis=0) * 1000
        print(f"{name:14} built {python:6.1f} ms  frozen {file:6.1f} ms  ratio {file / python:.2f}")


def grow():
    for layers in (200, 2000):
        with tf.Graph().as_default() as graph:
            x = tf.placeholder("float32", [None, 8, 8, 64])
            for layer in range(layers):
                x = tf.nn.conv2d(x, np.full((1, 1, 64, 64), layer, "float32"), 1, "SAME")
                x = tf.nn.relu(x + np.ones(64, "float32"))
        graph_def = graph.as_graph_def()
        with tf.Graph().as_default():
            seconds = timed(lambda graph_def=graph_def: tf.import_graph_def(graph_def))
            tracemalloc.start()
            tf.import_graph_def(graph_def)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        print(
            f"{len(graph_def.node):,} nodes: {seconds:.2f} s, and {peak / 1e6:.0f} MB at most for "
            f"a file of {graph_def.ByteSize() / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    compare()
    grow()
