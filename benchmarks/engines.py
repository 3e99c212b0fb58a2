"""Times one engine, in a process of its own: `python engines.py ENGINE WORKLOAD...`.

slimlite gets what its users write: slim layers with batch norm, and variables in a Session. The
others get their best case, frozen weights with batch norm folded in. This runs on Python 3.7 too,
which TensorFlow 1.15 needs.
"""

import json
import os
import resource
import sys
import time

import numpy as np
from networks import WORKLOADS


class Weights:
    """The same random kernels and biases for every engine. A depth of None means depthwise."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __call__(self, channels, depth, kernel):
        shape = (*np.broadcast_to(kernel, 2), channels, depth or 1)
        limit = (3 / np.prod(shape[: 3 if depth else 2])) ** 0.5
        weights = (self.rng.random(shape, "float32") - 0.5) * np.float32(2 * limit)
        return weights, (self.rng.random(depth or channels, "float32") - 0.5) / 3


class TensorFlow:
    def __init__(self, tf):
        self.tf, self.draw, self.values = tf, Weights(), []

    def conv(self, x, depth, kernel, stride=1, relu=True, rate=1, padding="SAME"):
        nn, (weights, bias) = self.tf.nn, self.draw(int(x.shape[3]), depth, kernel)
        if depth:
            x = nn.convolution(x, weights, padding, [stride] * 2, [rate] * 2)
        else:
            x = nn.depthwise_conv2d(x, weights, [1, stride, stride, 1], padding)
        return nn.relu(nn.bias_add(x, bias)) if relu else nn.bias_add(x, bias)

    def pool(self, x, kernel, stride, padding="SAME", average=False):
        pool = self.tf.nn.avg_pool if average else self.tf.nn.max_pool
        return pool(x, [1, kernel, kernel, 1], [1, stride, stride, 1], padding)

    def add_relu(self, a, b):
        return self.tf.nn.relu(a + b)

    def concat(self, parts):
        return self.tf.concat(parts, 3)

    def compile(self, network, shape):
        with self.tf.Graph().as_default():
            x = self.tf.placeholder("float32", shape)
            y, session = network(self, x), self.tf.Session()
            for variable in self.tf.global_variables():
                variable.load(self.values.pop(0), session)
        return lambda images: session.run(y, {x: images})


class Slimlite(TensorFlow):
    def conv(self, x, depth, kernel, stride=1, relu=True, rate=1, padding="SAME"):
        import slimlite as slim

        weights, bias = self.draw(int(x.shape[3]), depth, kernel)
        self.values += [2 * weights, bias, 0 * bias, 0 * bias + 3.999]  # Then beta, mean, variance.
        return (slim.conv2d if depth else slim.separable_conv2d)(
            *(x, depth, kernel),
            stride=stride,
            padding=padding,
            rate=rate,
            activation_fn=slim.nn.relu if relu else None,
            normalizer_fn=slim.batch_norm,
            normalizer_params={"is_training": False},
        )


class OnnxRuntime:
    """Values are `(name, channels)`."""

    def __init__(self):
        import onnx

        self.onnx, self.draw, self.nodes, self.constants = onnx, Weights(), [], []

    def node(self, kind, inputs, **attributes):
        name = f"n{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def window(self, kernel, stride, padding, rate=1):
        sizes = np.broadcast_to(kernel, 2).tolist()
        window = {"kernel_shape": sizes, "strides": [stride] * 2}
        if padding == "SAME" and stride == 1:
            return dict(window, pads=[size // 2 * rate for size in sizes] * 2)
        return (
            dict(window, auto_pad="SAME_UPPER") if padding == "SAME" and sizes != [1, 1] else window
        )

    def conv(self, x, depth, kernel, stride=1, relu=True, rate=1, padding="SAME"):
        weights, bias = self.draw(x[1], depth, kernel)
        weights = weights.transpose((3, 2, 0, 1) if depth else (2, 3, 0, 1))
        inputs = [x[0], self.constant(weights), self.constant(bias)]
        window = self.window(kernel, stride, padding, rate)
        y = self.node("Conv", inputs, group=1 if depth else x[1], dilations=[rate] * 2, **window)
        return self.node("Relu", [y]) if relu else y, depth or x[1]

    def pool(self, x, kernel, stride, padding="SAME", average=False):
        kind = "AveragePool" if average else "MaxPool"
        return self.node(kind, [x[0]], **self.window(kernel, stride, padding)), x[1]

    def add_relu(self, a, b):
        return self.node("Relu", [self.node("Add", [a[0], b[0]])]), a[1]

    def concat(self, parts):
        return self.node("Concat", [name for name, _ in parts], axis=1), sum(n for _, n in parts)

    def compile(self, network, shape):
        import onnxruntime

        make = self.onnx.helper
        y, _ = network(self, (self.node("Transpose", ["x"], perm=[0, 3, 1, 2]), shape[3]))
        y = self.node("Transpose", [y], perm=[0, 2, 3, 1])
        ends = [[make.make_tensor_value_info(n, 1, s)] for n, s in [("x", shape), (y, None)]]
        graph = make.make_graph(self.nodes, "network", *ends, self.constants)
        model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=9)
        options = onnxruntime.SessionOptions()
        if hasattr(os, "sched_getaffinity"):
            options.intra_op_num_threads = len(os.sched_getaffinity(0))
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return lambda images: session.run(None, {"x": images})[0]


def import_tf(engine):
    if engine.startswith("slimlite"):
        from slimlite.compat import v1 as tf
    else:
        import tensorflow.compat.v1 as tf
    return tf


def inference(engine, network, shapes):
    if engine == "onnxruntime":
        net = OnnxRuntime()
    else:
        net = (Slimlite if engine.startswith("slimlite") else TensorFlow)(import_tf(engine))
    run = net.compile(
        network, [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes)]
    )
    images = [np.random.default_rng(1).random(shape, "float32") for shape in shapes]
    return lambda: [run(each) for each in images][-1]


def training(engine):
    """One momentum step of a six-layer net with batch norm, on 64 images of 32x32."""
    tf, draw, rng = import_tf(engine), Weights(), np.random.default_rng(1)
    images, labels = rng.random((64, 32, 32, 3), "float32"), np.arange(64) % 10
    with tf.Graph().as_default():
        x = net = tf.placeholder("float32", images.shape)
        for layer, depth in enumerate([32, 32, 64, 64, 128, 128]):
            weights, bias = draw(int(net.shape[3]), depth, 3)
            net = tf.nn.conv2d(net, tf.Variable(weights), [1, 1, 1, 1], "SAME")
            net = tf.nn.fused_batch_norm(net, tf.Variable(1 + bias), tf.Variable(bias))[0]
            net = tf.nn.relu(net)
            net = tf.nn.max_pool(net, [1, 2, 2, 1], [1, 2, 2, 1], "VALID") if layer % 2 else net
        logits = tf.matmul(tf.reduce_mean(net, [1, 2]), tf.Variable(draw(128, 10, 1)[0][0, 0]))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        loss = tf.reduce_mean(losses)
        step, session = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss), tf.Session()
        session.run(tf.global_variables_initializer())
    return lambda: session.run([loss, step], {x: images})[0]


def best_time(run):
    """The least of at least five times, in ms."""
    times = []
    while len(times) < 5 or sum(times) < 0.6:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def peak_megabytes():
    """The most memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(engine, workload):
    run = training(engine) if workload == "train" else inference(engine, *WORKLOADS[workload])
    output = np.ravel(run())
    return {"ms": best_time(run), "output": output[:: output.size // 499 + 1].tolist()}


if __name__ == "__main__":
    name, *workloads = sys.argv[1:]
    if workloads == ["cold"]:
        inference(name, *WORKLOADS["resnet50"])()
        print(json.dumps(peak_megabytes()))
    else:
        print(json.dumps({workload: measure(name, workload) for workload in workloads}))
