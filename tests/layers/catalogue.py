"""The catalogue of layers that drives every sweep. It also runs on TensorFlow 1.15 (record.py)."""

import inspect
import itertools
import zlib
from typing import NamedTuple

import numpy as np

ROWS, LINE, IMAGE, VOLUME = (5, 4), (2, 7, 4), (2, 5, 6, 4), (2, 3, 4, 5, 2)
FORMATS = {3: "NCW", 4: "NCHW", 5: "NCDHW"}


class Case(NamedTuple):
    """A layer call. `options` may be a function of `(tf, slim)`.

    `first` are the keywords that make the same call with the channels second.
    """

    layer: str
    shape: tuple
    options: object
    first: object = None
    dtype: str = "float32"

    def keywords(self, tf, slim):
        return dict(self.options(tf, slim) if callable(self.options) else self.options)


CASES = {}


def add(layer, label, shape, options=(), first=None, dtype="float32"):
    if first is True:
        first = {"data_format": FORMATS[len(shape)]}
    CASES[f"{layer}/{label}"] = Case(layer, shape, options, first, dtype)


def penalized(**options):
    """Options with regularizers and collections for the weights and the biases."""
    return lambda tf, slim: dict(
        options,
        weights_regularizer=slim.l2_regularizer(0.1),
        biases_regularizer=slim.l1_regularizer(0.2),
        variables_collections={"weights": ["w"], "biases": ["b"]},
    )


def normalized(**options):
    return lambda tf, slim: dict(
        options, normalizer_fn=slim.batch_norm, normalizer_params={"scale": True, "decay": 0.5}
    )


BARE = {"activation_fn": None, "biases_initializer": None}
NCHW = {"data_format": "NCHW"}

for name, shape in [
    ("convolution", LINE),
    ("convolution1d", LINE),
    ("convolution2d", IMAGE),
    ("convolution3d", VOLUME),
    ("convolution2d_transpose", IMAGE),
    ("convolution3d_transpose", VOLUME),
    ("separable_convolution2d", IMAGE),
]:
    filters = {"num_outputs": 3, "kernel_size": 2}
    add(name, "plain", shape, filters, True)
    add(name, "strided", shape, penalized(**filters, stride=2, padding="VALID"), True)
    add(name, "bare", shape, dict(filters, **BARE, trainable=False), True)
    add(name, "normalized", shape, normalized(**filters))
    if "transpose" not in name:
        add(name, "dilated", shape, dict(filters, rate=2), True)
add("convolution", "volume", VOLUME, {"num_outputs": 2, "kernel_size": [1, 2, 3]}, NCHW)
add("convolution2d", "half", IMAGE, normalized(num_outputs=3, kernel_size=[1, 3]), dtype="float16")
DEPTHWISE = {"num_outputs": None, "kernel_size": 3, "depth_multiplier": 2}
add("separable_convolution2d", "depthwise", IMAGE, penalized(**DEPTHWISE), True)
add("separable_convolution2d", "depthwise_bare", IMAGE, dict(DEPTHWISE, **BARE), True)
add("convolution2d_in_plane", "plain", IMAGE, penalized(kernel_size=[2, 3], stride=2))
add("convolution2d_in_plane", "bare", IMAGE, dict(BARE, kernel_size=2, padding="VALID"))

for kind in ("max", "avg"):
    for name, shape in [(kind + "_pool2d", IMAGE), (kind + "_pool3d", VOLUME)]:
        add(name, "plain", shape, {"kernel_size": 2}, True)
        add(name, "same", shape, {"kernel_size": 3, "stride": 1, "padding": "SAME"}, True)
    window = {"kernel_size": 2, "pooling_type": kind.upper()}
    add("pool", kind + "_line", LINE, dict(window, stride=2, padding="SAME"), True)
    add("pool", kind + "_dilated", IMAGE, dict(window, dilation_rate=[1, 2]), True)
    add("pool", kind + "_volume", VOLUME, window, True)

add("fully_connected", "plain", ROWS, penalized(num_outputs=3))
add("fully_connected", "bare", ROWS, dict(BARE, num_outputs=3))
add("fully_connected", "last_axis", IMAGE, {"num_outputs": 3})
add("fully_connected", "normalized", ROWS, normalized(num_outputs=3))
add("fully_connected", "half", ROWS, {"num_outputs": 3}, dtype="float16")
for name in ("relu", "relu6", "elu", "linear"):
    add(name, "plain", ROWS, {"num_outputs": 3})
add("bias_add", "plain", IMAGE, {}, True)
add("dropout", "inference", IMAGE, {"is_training": False})
add("flatten", "plain", IMAGE)
add("softmax", "plain", LINE)
add("one_hot_encoding", "plain", (5,), {"num_classes": 4, "off_value": -1.0}, dtype="int32")
add("maxout", "plain", IMAGE, {"num_units": 2})
add("maxout", "inner_axis", IMAGE, {"num_units": 3, "axis": 2})
add("spatial_softmax", "plain", IMAGE, {"temperature": 0.5}, True)
add("spatial_softmax", "one_row", (2, 1, 6, 4), {"trainable": False}, True)
add("images_to_sequence", "plain", IMAGE, {}, True)
add("sequence_to_images", "plain", (3, 4, 5), {"height": 2})
add("sequence_to_images", "first", (3, 4, 5), {"height": 2, "output_data_format": "channels_first"})
add("resize2d", "plain", IMAGE, {"size": [7, 4], "method": "bilinear"}, True)
add("scale_gradient", "plain", ROWS, {"gradient_multiplier": -2.0})
add("repeat", "plain", ROWS, lambda tf, slim: {"repetitions": 2, "layer": slim.bias_add})
add("stack", "plain", ROWS, lambda tf, slim: {"layer": slim.relu, "stack_args": [3, 2]})

add("layer_norm", "plain", IMAGE)
add("layer_norm", "axes", IMAGE, {"begin_norm_axis": -2, "begin_params_axis": 3, "center": False})
add("layer_norm", "half", ROWS, dtype="float16")
add("instance_norm", "plain", IMAGE, {}, True)
add("instance_norm", "volume", VOLUME, {"scale": False, "epsilon": 0.1}, NCHW)
SECOND = {"channels_axis": 1, "reduction_axes": (2, 3)}
add("group_norm", "plain", IMAGE, {"groups": 2}, SECOND)
add("group_norm", "bare", IMAGE, {"groups": 4, "center": False, "mean_close_to_zero": True}, SECOND)
add("group_norm", "middle", IMAGE, {"groups": 3, "channels_axis": 2, "reduction_axes": [1, 3]})
add("unit_norm", "plain", IMAGE, {"dim": 2})
add("poincare_normalize", "plain", (8, 2))
FIRST = {"data_format": "channels_first"}
add("gdn", "plain", IMAGE, {}, FIRST)
add("gdn", "inverse", LINE, {"inverse": True, "beta_min": 0.9, "name": "igdn"}, FIRST)
add("gdn", "penalized", VOLUME, lambda tf, slim: {"activity_regularizer": tf.nn.l2_loss}, FIRST)


def add_batch_norm(shape, mode, updates, extra, fused, trainable):
    def options(tf, slim):
        switch = tf.placeholder_with_default(mode == "on", []) if mode in ("on", "off") else mode
        more = {
            "plain": {},
            "debiased": {"zero_debias_moving_mean": True},
            "weighted": {"batch_weights": np.arange(1, shape[0] + 1, dtype="float32")},
            "decaying": {"decay": tf.placeholder_with_default(0.3, []), "center": False},
            "renorm": {"renorm": True, "renorm_decay": 0.6},
            "clipped": {"renorm": True, "renorm_clipping": {"rmin": 0.9, "rmax": 1.1, "dmax": 0.7}},
            "adjusted": {"adjustment": lambda size: (tf.fill(size[-1:], 1.5), tf.ones(size))},
        }[extra]
        usual = {"scale": True, "decay": 0.7, "variables_collections": ["kept"]}
        chosen = {"is_training": switch, "fused": fused, "trainable": trainable}
        return {**usual, **chosen, "updates_collections": updates, **more}

    label = f"rank{len(shape)},{mode},{updates},{extra},fused={fused},trainable={trainable}"
    add("batch_norm", label, shape, options, None if extra == "adjusted" else NCHW)


# TensorFlow has renormalization and adjustment only with the usual collection of updates.
BATCH_NORMS = [
    (shape, mode, updates, extra, fused, trainable)
    for shape, mode, updates, extra, fused, trainable in itertools.product(
        [ROWS, LINE, IMAGE],
        [True, False, "on", "off"],
        ["update_ops", "mine", None],
        ["plain", "debiased", "weighted", "decaying", "renorm", "clipped", "adjusted"],
        [None, False],
        [True, False],
    )
    if updates == "update_ops" or extra not in ("renorm", "clipped", "adjusted")
]
for combination in sorted(BATCH_NORMS, key=lambda each: zlib.crc32(repr(each).encode()))[:48]:
    add_batch_norm(*combination)
add("batch_norm", "plain", IMAGE, {}, True)
add("batch_norm", "inference", IMAGE, {"is_training": False, "epsilon": 1e-9}, True)
add("batch_norm", "half", IMAGE, {"scale": True}, True, dtype="float16")

NEW = {"resize2d"}
"""The layers that TF-Slim lacks."""


def values(key, shape, dtype="float32"):
    """Repeatable values, which are positive for a variable that must be."""
    generator = np.random.RandomState(zlib.crc32(key.encode()))
    if "local_step" in key:
        return np.zeros(shape, dtype)
    if dtype == "int32":
        return generator.randint(0, 4, shape).astype(dtype)
    low = 0.5 if any(word in key for word in ("variance", "stddev", "temperature")) else -1.0
    return np.asarray(generator.uniform(low, 1.5, shape), "float32").astype(dtype)


def fingerprint(array):
    """Three weighted sums, which stand for an array in the recorded file."""
    array = np.asarray(array, "float64").ravel()
    sums = values("probe", (3, array.size), "float64") @ array / max(array.size, 1) ** 0.5
    return [float(f"{each:.6g}") for each in sums]


def load_values(tf, session):
    for variable in tf.global_variables():
        shape, dtype = variable.shape.as_list(), variable.dtype.base_dtype.name
        variable.load(values(variable.op.name, shape, dtype), session)


def parameters(function):
    """A function's parameters in order, with those defaults that are plain values."""

    def shown(default):
        if default is inspect.Parameter.empty:
            return ""
        return "=..." if callable(default) else f"={default!r}"

    found = inspect.signature(function).parameters.values()
    return [each.name + shown(each.default) for each in found]


def observe(tf, slim, case):
    """What a call makes, as `(names, numbers)`. The variables are read after two updates."""
    layer, options = getattr(slim, case.layer), case.keywords(tf, slim)
    if "outputs_collections=None" in parameters(layer):
        options["outputs_collections"] = "points"
    x = tf.placeholder(case.dtype, case.shape)
    # TensorFlow's scale_gradient takes no keywords.
    y = layer(x, *options.values()) if case.layer == "scale_gradient" else layer(x, **options)
    variables, updates = tf.global_variables(), tf.get_collection("update_ops")
    updates += tf.get_collection("mine")
    keys = ["trainable_variables", "model_variables", "w", "b", "kept"]
    names = {
        "output": [y.op.name, y.dtype.name],
        "aliases": list(slim.utils.convert_collection_to_dict("points")),
        "variables": [
            f"{v.op.name} {v.dtype.base_dtype.name}{v.shape.as_list()}" for v in variables
        ],
        "collections": {key: sorted(map(variables.index, tf.get_collection(key))) for key in keys},
        "updates": len(updates),
    }
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        fixed = [v for v in variables if "weights" not in v.op.name]
        numbers = {"first " + v.op.name: session.run(v) for v in fixed}
        load_values(tf, session)
        feeds = {x: values("x", case.shape, case.dtype)}
        fetches = {"y": y, "penalties": tf.get_collection("regularization_losses")}
        if case.dtype == "float32":
            sources = [x, *tf.trainable_variables()]
            loss = tf.reduce_sum(
                y * tf.sin(tf.reshape(tf.range(0.0, tf.to_float(tf.size(y))), tf.shape(y)))
            )
            fetches.update(
                zip(["d" + each.op.name for each in sources], tf.gradients(loss, sources))
            )
        numbers.update(session.run(fetches, feeds))
        names["shape"] = list(numbers["y"].shape)
        for _ in range(2):
            session.run(updates, feeds)
        numbers.update({"last " + v.op.name: session.run(v) for v in fixed if not v.trainable})
    names["collections"] = {key: each for key, each in names["collections"].items() if each}
    return names, {key: fingerprint(each) for key, each in numbers.items()}
