"""Small programs that run unchanged on TensorFlow 1.15 (Python 3.7) and on slimlite.

Each takes `tf` and `slim`, and returns named values. `record.py` keeps TensorFlow's.
"""

import functools
import io

import numpy as np
from PIL import Image

CASES = {}


def case(function, label=None, *args, **options):
    name = function.__name__ + ("/" + label if label else "")
    CASES[name] = lambda tf, slim: function(tf, slim, *args, **options)
    return function


def evaluate(name, tf, slim):
    """A case's values as lists, with the dtype of each that is an array."""
    with tf.Graph().as_default():
        values = CASES[name](tf, slim)
    arrays = {key: np.asarray(value) for key, value in values.items()}
    return {
        key: [x.dtype.kind + str(x.itemsize) * (x.dtype.kind != "U"), x.tolist()]
        for key, x in arrays.items()
    }


def draw(seed, *shape):
    return np.random.RandomState(seed).rand(*shape).astype("float32")


def started(tf):
    session = tf.Session()
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    return session


def all_variables(tf, session):
    values = {v.op.name: session.run(v) for v in tf.global_variables()}
    return dict(values, order=[v.op.name for v in tf.global_variables()])


# Losses

SCORES, SOFT = draw(0, 3, 4), draw(1, 3, 4)
CLASSES = np.array([2, 0, 3])
ONE_HOT = np.eye(4, dtype="float32")[CLASSES]
PER_ROW = np.array([0.5, 0, 2], "float32")
PER_ELEMENT = draw(2, 3, 4) * (draw(3, 3, 4) > 0.3)
ELEMENT_WEIGHTS = [1.0, 0.0, 2.5, PER_ROW[:, None], PER_ELEMENT]
ROW_WEIGHTS = [1.0, 0.0, 2.5, PER_ROW]
LOSSES = {
    "absolute_difference": (SOFT, {}, ELEMENT_WEIGHTS),
    "mean_squared_error": (SOFT, {}, ELEMENT_WEIGHTS),
    "huber_loss": (SOFT, {"delta": 0.3}, ELEMENT_WEIGHTS),
    "log_loss": (ONE_HOT, {"epsilon": 0.01}, ELEMENT_WEIGHTS),
    "hinge_loss": (ONE_HOT, {}, ELEMENT_WEIGHTS),
    "cosine_distance": (SOFT, {"axis": 1}, [1.0, PER_ROW[:, None]]),
    "mean_pairwise_squared_error": (SOFT, {}, [1.0, 0.0, 2.5]),
    "sigmoid_cross_entropy": (ONE_HOT, {"label_smoothing": 0.2}, ELEMENT_WEIGHTS),
    "softmax_cross_entropy": (ONE_HOT, {"label_smoothing": 0.2}, ROW_WEIGHTS),
    "sparse_softmax_cross_entropy": (CLASSES, {}, [*ROW_WEIGHTS, PER_ROW[:, None]]),
}


def measured(tf, x, losses):
    """The losses in a row, and the gradient of a mixture of them."""
    row = tf.concat([tf.reshape(loss, [-1]) for loss in losses], 0)
    mixed = tf.reduce_sum(row * tf.cos(tf.cast(tf.range(tf.size(row)), "float32")))
    values, gradient = tf.Session().run([row, tf.gradients(mixed, x)[0]], {x: SCORES})
    return {"values": values, "gradient": gradient, "collected": len(tf.losses.get_losses())}


def tf_loss(tf, slim, name, labels, options, weights):
    x = tf.placeholder("float32", [None, 4])
    loss = functools.partial(getattr(tf.losses, name), tf.constant(labels), x, **options)
    if "pairwise" in name:
        return measured(tf, x, [loss(weights=w) for w in [*weights, PER_ROW[:, None]]])
    reductions = sorted(set(tf.losses.Reduction.all()))
    losses = [loss(weights=w) for w in weights]
    return measured(tf, x, losses + [loss(weights=weights[-1], reduction=r) for r in reductions])


def slim_loss(tf, slim, name, labels, options, weights):
    x = tf.placeholder("float32", [None, 4])
    loss = functools.partial(getattr(slim.losses, name), x, tf.constant(labels), **options)
    if name == "hinge_loss":
        return measured(tf, x, [loss()])
    return measured(tf, x, [loss(weights=w) for w in [*weights, PER_ROW]])


for label, arguments in LOSSES.items():
    case(tf_loss, label, label, *arguments)
    if label != "huber_loss":
        case(slim_loss, label, label, *arguments)


@case
def total_loss(tf, slim):
    w = tf.get_variable("w", initializer=SCORES, regularizer=slim.l2_regularizer(0.1))
    with tf.name_scope("head"):
        loss = tf.losses.mean_squared_error(SOFT, w)
    tf.losses.add_loss(tf.constant(3.0))
    tf.losses.absolute_difference(SOFT, w, loss_collection=None)
    with slim.arg_scope([slim.losses.add_loss], loss_collection="aside"):
        slim.losses.absolute_difference(w, tf.constant(SOFT))
    totals = [
        tf.losses.get_total_loss(),
        slim.losses.get_total_loss(False),
        tf.losses.get_total_loss(scope="head"),
        tf.losses.get_regularization_loss(),
        *tf.get_collection("aside"),
    ]
    return {"totals": started(tf).run(totals), "name": loss.op.name}


# Optimizers

OPTIMIZERS = {
    "sgd": lambda t: t.GradientDescentOptimizer(0.1),
    "momentum": lambda t: t.MomentumOptimizer(0.1, 0.9),
    "nesterov": lambda t: t.MomentumOptimizer(0.1, 0.9, use_nesterov=True, name="N"),
    "adam": lambda t: t.AdamOptimizer(lambda: 0.1, 0.8, 0.9, 0.01),
    "rmsprop": lambda t: t.RMSPropOptimizer(0.1, 0.8, 0.5, 0.01),
    "centered": lambda t: t.RMSPropOptimizer(0.1, 0.8, 0.5, 0.01, centered=True),
    "adagrad": lambda t: t.AdagradOptimizer(0.1, 0.3),
    "adadelta": lambda t: t.AdadeltaOptimizer(0.7, 0.9, 0.01),
    "ftrl": lambda t: t.FtrlOptimizer(0.1),
    "sparse_ftrl": lambda t: t.FtrlOptimizer(
        0.5, -0.7, 0.2, 0.3, 0.1, accum_name="A", l2_shrinkage_regularization_strength=0.05
    ),
}


def bowl(tf):
    w = tf.get_variable("layer/w", initializer=draw(4, 3) - 0.5)
    b = tf.get_variable("b", initializer=np.float32(0.3), constraint=lambda x: tf.maximum(x, 0.2))
    tf.get_variable("unused", initializer=[1.0])
    return tf.reduce_sum(tf.square(w * SOFT[:, 0] + b) + tf.sin(w))


def after_steps(tf, step):
    session = started(tf)
    for _ in range(5):
        session.run(step)
    return all_variables(tf, session)


def optimizer(tf, slim, make):
    loss, made = bowl(tf), make(tf.train)
    with tf.name_scope("train"):
        step = made.minimize(loss, tf.train.get_or_create_global_step())
    names = [step.name, *made.get_slot_names(), *(v.name for v in made.variables())]
    return dict(after_steps(tf, step), names=names)


for label, make in OPTIMIZERS.items():
    case(optimizer, label, make)


def embeddings(tf, slim, make):
    """Each step gathers other rows. Only the last table has a dense gradient as well."""
    ids = tf.placeholder("int32", [None])
    names = "plain", "twice", "clipped", "decayed"
    tables = [tf.get_variable(name, initializer=draw(6, 4, 1) + 0.5) for name in names]
    rows = [tf.nn.embedding_lookup(table, ids) for table in tables] + [tf.gather(tables[1], [2])]
    loss = tf.reduce_sum(tf.square(tf.concat(rows, 0))) + tf.nn.l2_loss(tables[3])
    made = make(tf.train)
    pairs = made.compute_gradients(loss)
    scaled = slim.learning.multiply_gradients(pairs[2:3], {"clipped": 2.0})
    pairs[2:3] = slim.learning.clip_gradient_norms(scaled, 1.5)
    step, session = made.apply_gradients(pairs), started(tf)
    for batch in ([0, 1], [1], [2, 1], [0]):
        session.run(step, {ids: batch})
    return {"tables": session.run(tf.concat(tables, 1))}


for label, make in OPTIMIZERS.items():
    case(embeddings, label, make)


@case
def two_optimizers_in_float64(tf, slim):
    w = tf.Variable(np.array([1.0, -2.0]), name="w")
    first = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(w * w))
    tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(w))
    with tf.variable_scope("other"):
        tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(w))
    return after_steps(tf, first)


def tags(tf):
    value = started(tf).run(tf.summary.merge_all())
    return [each.tag for each in tf.Summary.FromString(value).value]


def optimize_loss(tf, slim, name, adaptive=False, **options):
    loss, step = bowl(tf), tf.train.create_global_step()
    if adaptive:
        options["clip_gradients"] = slim.optimizers.adaptive_clipping_fn(0.5, 0.9, 1.0, step, True)
    decay = functools.partial(
        tf.train.exponential_decay, decay_steps=1000, decay_rate=0.9, staircase=True
    )
    train = slim.optimize_loss(loss, step, 0.1, name, learning_rate_decay_fn=decay, **options)
    return dict(after_steps(tf, train), tags=tags(tf))


case(optimize_loss, "clipped", "Adam", clip_gradients=0.5, summaries=["gradients", "gradient_norm"])
case(optimize_loss, "multiplied", "Momentum", gradient_multipliers={"layer/w:0": 0.5})
case(optimize_loss, "adaptive", "SGD", adaptive=True, increment_global_step=False)


@case
def create_train_op(tf, slim):
    train = slim.learning.create_train_op(
        bowl(tf),
        tf.train.MomentumOptimizer(0.1, 0.5),
        clip_gradient_norm=0.8,
        gradient_multipliers={"b": 0.1},
        summarize_gradients=True,
    )
    return dict(after_steps(tf, train), tags=tags(tf), name=train.name)


@case
def moving_averages(tf, slim):
    w, count = tf.Variable([1.0, 2.0], name="w"), tf.Variable(3, trainable=False, name="count")
    with tf.control_dependencies([w.assign_add([1.0, -3.0])]):
        square = tf.square(w.read_value(), name="square")
    with tf.variable_scope("scope"):
        averages = tf.train.ExponentialMovingAverage(0.9, count, zero_debias=True)
        with tf.control_dependencies([square]):
            step = averages.apply([w, square])
    restored = sorted(k + "=" + v.name for k, v in averages.variables_to_restore().items())
    return dict(after_steps(tf, step), restored=restored)


@case
def schedules(tf, slim):
    step, t = tf.placeholder("int64", []), tf.train
    rates = {
        "polynomial": t.polynomial_decay(0.5, step, 10, 0.1, 2.0),
        "cycle": t.polynomial_decay(0.5, step, 10, 0.1, 0.5, cycle=True),
        "cosine": t.cosine_decay(0.5, step, 20, 0.1),
        "restarts": t.cosine_decay_restarts(0.5, step, 4, 2.0, 0.8, 0.1),
        "even_restarts": t.cosine_decay_restarts(0.5, step, 4, 1.0),
        "piecewise": t.piecewise_constant(step, [3, 10], [1.0, 0.5, 0.1]),
    }
    for name in ("exponential_decay", "natural_exp_decay", "inverse_time_decay"):
        for staircase in (False, True):
            rates[name + "/stairs" * staircase] = getattr(t, name)(0.5, step, 10, 0.7, staircase)
    session = tf.Session()
    runs = [session.run(rates, {step: n}) for n in (0, 3, 4, 10, 11, 12, 27, 28)]
    return {name: [run[name] for run in runs] for name in rates}


# Metrics


def metric_inputs(tf):
    p, scores = tf.placeholder("float32", [None, 2]), tf.placeholder("float32", [None, 5])
    y, classes = tf.placeholder("int64", [None, 2]), tf.placeholder("int64", [None, 2])
    weights = tf.placeholder("float32", [None, 1])

    def batch(seed):
        return {
            p: draw(seed, 9, 2).round(1),
            y: draw(seed, 9, 2) + draw(seed + 10, 9, 2) > 1,
            scores: draw(seed + 20, 9, 5).round(1),
            classes: (draw(seed + 30, 9, 2) * 4).astype("int64"),
            weights: (draw(seed + 40, 9, 1) * 3).round(),
        }

    real, guess = tf.cast(y, "float32"), tf.cast(p * 3, "int64")
    decided, cuts = (tf.cast(y, "bool"), p > 0.5), [0.7, 0.0, 0.5, 1.0]
    table = {
        "accuracy": (classes, guess),
        "mean_iou": (classes, guess, 6),
        "mean_per_class_accuracy": (classes, guess, 6),
        "mean_relative_error": (real, p, real * 2),
        "mean_cosine_distance": (real, p, 1),
        "precision_at_thresholds": (y, p, cuts),
        "recall_at_thresholds": (y, p, cuts),
        "auc": (y, p),
    }
    for name in ("mean_absolute_error", "mean_squared_error", "root_mean_squared_error"):
        table[name] = (real, p)
    for name in (
        "precision",
        "recall",
        "true_positives",
        "true_negatives",
        "false_positives",
        "false_negatives",
    ):
        table[name] = decided
    return table, (p, y, scores, classes, weights), batch


def streamed(tf, metrics, batch):
    session = started(tf)
    updates = {name + "/update": update for name, (_, update) in metrics.items()}
    last = [session.run(updates, batch(seed)) for seed in range(3)][-1]
    return dict(last, **session.run({name: value for name, (value, _) in metrics.items()}))


def each_metric(tf, slim, weighted, streaming):
    table, (p, _, scores, classes, weights), batch = metric_inputs(tf)
    metrics = {}
    for name, (labels, predictions, *rest) in table.items():
        w = (
            weights * tf.ones_like(p)
            if name in ("mean_iou", "mean_per_class_accuracy")
            else weights
        )
        options = {"weights": w if weighted else None}
        if not streaming:
            metrics[name] = getattr(tf.metrics, name)(labels, predictions, *rest, **options)
        elif name != "mean_per_class_accuracy":
            make = getattr(slim.metrics, "streaming_" + name)
            metrics[name] = make(predictions, labels, *rest, **options)
    rows = {"weights": weights[:, 0] if weighted else None}
    if streaming:
        m = slim.metrics
        metrics["mean"] = m.streaming_mean(p, weights if weighted else None)
        metrics["top"] = m.streaming_recall_at_k(scores, classes[:, 0], 2, **rows)
        metrics["recall_at_k"] = m.streaming_sparse_recall_at_k(scores, classes, 2, **rows)
        metrics["precision_at_k"] = m.streaming_sparse_precision_at_k(scores, classes, 2, **rows)
        return streamed(tf, metrics, batch)
    metrics["below"] = tf.metrics.percentage_below(p, 0.4, weights if weighted else None)
    metrics["tensor"] = tf.metrics.mean_tensor(tf.reshape(p[:2], [2, 2]))
    metrics["recall_at_k"] = tf.metrics.recall_at_k(classes[:, 0], scores, 2, **rows)
    metrics["recall_of_class"] = tf.metrics.recall_at_k(classes, scores, 3, 1, **rows)
    metrics["precision_of_class"] = tf.metrics.precision_at_k(classes, scores, 3, 1, **rows)
    return dict(streamed(tf, metrics, batch), variables=[v.op.name for v in tf.local_variables()])


case(each_metric, "tf", False, False)
case(each_metric, "tf_weighted", True, False)
case(each_metric, "slim_weighted", True, True)


@case
def areas_and_concat(tf, slim):
    _, (p, y, _, classes, weights), batch = metric_inputs(tf)
    metrics = {
        curve + "/" + method: tf.metrics.auc(
            y, p, weights, 11, curve=curve, summation_method=method
        )
        for curve in ("ROC", "PR")
        for method in ("trapezoidal", "careful_interpolation", "minoring", "majoring")
    }
    metrics["thresholds"] = tf.metrics.auc(y, p, thresholds=[0.6, 0.2])
    metrics["concat"] = slim.metrics.streaming_concat(classes[:2], max_size=5)
    at_once = slim.metrics.accuracy(y, classes, weights)
    return dict(streamed(tf, metrics, batch), at_once=tf.Session().run(at_once, batch(0)))


# Summaries


@case
def summary_tags(tf, slim):
    x, helpers = tf.ones([2, 2, 2, 1], name="x"), slim.summaries
    helpers.add_histogram_summaries([x])
    helpers.add_image_summary(x, "picture", "prefix")
    helpers.add_zero_fraction_summary(x, "name", "prefix")
    helpers.add_scalar_summaries([tf.constant(1.0, name="one")], "prefix")
    slim.summarize_activation(tf.nn.relu6(x))
    slim.summarize_tensor(x)
    with tf.name_scope("scope"):
        tf.summary.scalar("a b:0", 1, family="family")
        tf.summary.image("twice", x, 1)
        tf.summary.scalar("twice", 2)
        tf.summary.text("note", tf.constant("hello"))
    return {"tags": tags(tf)}


@case
def summary_values(tf, slim):
    def value(summary):
        return tf.Summary.FromString(tf.Session().run(summary)).value[0]

    spread = value(tf.summary.histogram("h", [0.0, 1, 1, -2, 1.05, 3e25, 1e-15])).histo
    found = {"limits": list(spread.bucket_limit), "buckets": list(spread.bucket)}
    found["moments"] = [spread.min, spread.max, spread.num, spread.sum, spread.sum_squares]
    holed = draw(5, 1, 2, 2, 3)
    holed[0, 0, 0, 1] = np.nan
    images = {"grey": draw(5, 1, 2, 3, 1), "signed": draw(5, 1, 2, 2, 4) - 0.3, "nan": holed}
    for name, image in images.items():
        png = value(tf.summary.image(name, image)).image.encoded_image_string
        found[name] = np.asarray(Image.open(io.BytesIO(png)))
    return found
