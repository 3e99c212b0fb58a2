"""What is recorded of each net. It also runs on TensorFlow 1.15 (record.py)."""

import numpy as np

# For each net that TensorFlow has: its module, its scope and its image size.
NETS = {
    "alexnet_v2": ("alexnet", "alexnet_v2_arg_scope", 224),
    "overfeat": ("overfeat", "overfeat_arg_scope", 231),
    **{f"vgg_{n}": ("vgg", "vgg_arg_scope", 224) for n in ("a", 16, 19)},
    **{
        f"inception_v{n}": ("inception", f"inception_v{n}_arg_scope", 299 if n == 3 else 224)
        for n in (1, 2, 3)
    },
    **{
        f"resnet_v{version}_{n}": (f"resnet_v{version}", "resnet_arg_scope", 224)
        for version in (1, 2)
        for n in (50, 101, 152, 200)
    },
}

# The nets that are also run: their image size and their options.
RUN = {
    "inception_v1": (193, {}),
    "inception_v2": (64, {"depth_multiplier": 0.3}),
    "inception_v3": (139, {"depth_multiplier": 0.2}),
    "resnet_v1_50": (17, {"output_stride": 8}),
}

# TensorFlow has MobileNets only in Keras, under other names: its class and its width.
KERAS = {"mobilenet_v1_025": ("MobileNet", 0.25), "mobilenet_v2_035": ("MobileNetV2", 0.35)}

_POOL = np.random.RandomState(0).uniform(-1, 1, 10007).astype("float32")


def values(number, name, shape):
    """Repeatable values for a net's variable, which neither fade nor blow up through the layers."""
    noise = np.resize(np.roll(_POOL, 37 * number), shape)
    if len(shape) > 1:
        inputs = np.prod(shape[:2] if "depthwise_" in name.rpartition("/")[2] else shape[:-1])
        return noise * np.float32((4 / inputs) ** 0.5)
    return noise * 0.2 + ("gamma" in name or "variance" in name)


def images(size):
    return np.resize(_POOL, (1, size, size, 3))


def described(scope):
    """An `arg_scope` in plain values."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        return "function" if callable(value) else value

    return {key.split()[1]: plain(defaults) for key, defaults in scope.items()}


def structure(tf, end_points):
    """The variables, end points and collections of the net in the default graph."""
    return {
        "variables": [f"{v.op.name} {v.shape.as_list()}" for v in tf.global_variables()],
        "end_points": [f"{k} {y.op.name} {y.shape.as_list()[1:]}" for k, y in end_points.items()],
        "penalties": len(tf.get_collection("regularization_losses")),
        "moving": len(tf.get_collection("moving_vars")),
    }


def logits(tf, output):
    """The output of the net in the default graph, with `values` in its variables."""
    with tf.Session() as session:
        for number, variable in enumerate(tf.global_variables()):
            variable.load(values(number, variable.op.name, variable.shape.as_list()), session)
        return session.run(output).ravel().tolist()
