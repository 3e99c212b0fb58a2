"""Cases for `cases.py` on the metrics of curves, rankings and agreement."""

import numpy as np

from tests.training.cases import case, draw, started


def inputs(tf, batch):
    """Scores with ties, labels and weights, of which each run of `batch` gives other rows."""
    rows = (draw(0, 3, 24, 6) * 20).round() / 20 + np.linspace(0.001, 0.002, 6, dtype="float32")
    scores, classes = np.minimum(rows, 1), (draw(1, 3, 24, 3) * 8).astype("int64") - 1
    true = draw(2, 3, 24) < scores[..., 0]
    values = scores, classes, true, (draw(3, 3, 24) * 4).round() / 2
    shapes = [24, 6], [24, 3], [24], [24]
    return [tf.reshape(tf.gather(x, batch), sizes) for x, sizes in zip(values, shapes)]


def metrics_of(tf, m, scores, classes, true, w):
    p, cuts, best = scores[:, 0], [0.6, 0.2, 0.9], tf.nn.top_k(scores, 3).indices
    kept = tf.where(tf.not_equal(classes % 4, 0))
    sparse = tf.SparseTensor(kept, tf.gather_nd(classes, kept), [24, 3])
    ints, guess = tf.cast(true, tf.int64), tf.argmax(scores, 1)
    found = {
        "count": m.count(p, w),
        "kappa": m.cohen_kappa(classes[:, 0] % 6, guess, 6, w),
        "covariance": m.streaming_covariance(p + 100, scores[:, 1], w),
        "pearson": m.streaming_pearson_correlation(p, tf.cast(true, tf.float32), w),
        "f1": m.f1_score(true, p, w, 11),
        "points": m.streaming_curve_points(true, p, w, 5, curve="PR"),
        "equal": m.precision_recall_at_equal_thresholds(true, p, w, 5),
        "histogram": m.auc_using_histogram(true, p, [0.0, 1.0], 7),
        "precision at": m.precision_at_recall(true, p, 0.7, w),
        "sensitivity": tf.metrics.sensitivity_at_specificity(true, p, 0.6, w),
        "specificity": tf.metrics.specificity_at_sensitivity(true, p, 0.6, w),
    }
    for flag, curve in ((False, "ROC"), (True, "PR")):
        found[f"recall at {flag}"] = m.recall_at_precision(true, p, 0.8, w, strict_mode=flag)
        found[f"exact {curve}"] = m.streaming_dynamic_auc(ints, p, curve, weights=w)
        found[f"interval {flag}"] = m.auc_with_confidence_intervals(ints, p, w, 0.9, flag)
    for name in ("true_positives", "true_negatives", "false_positives", "false_negatives"):
        found[name] = getattr(tf.metrics, name + "_at_thresholds")(true, p, cuts, w)
    for name in ("streaming_false_positive_rate", "streaming_false_negative_rate"):
        found[name] = getattr(m, name)(p > 0.5, true, w)
        found[name + " at"] = getattr(m, name + "_at_thresholds")(p, true, cuts, w)
    for label, labels in {"one": classes[:, 0] % 6, "dense": classes % 6, "sparse": sparse}.items():
        found[f"average {label}"] = tf.metrics.average_precision_at_k(labels, scores, 2, w)
        for chosen in (None, 2):
            for name in ("precision", "recall"):
                at_k, at_top_k = (getattr(tf.metrics, name + x) for x in ("_at_k", "_at_top_k"))
                found[f"{name} {label} {chosen}"] = at_k(labels, scores, 2, chosen, w)
                found[f"top {name} {label} {chosen}"] = at_top_k(labels, best, 3, chosen, w)
    return found


def more_metrics(tf, slim, weighted):
    batch = tf.placeholder(tf.int32, [])
    *given, weights = inputs(tf, batch)
    found = metrics_of(tf, slim.metrics, *given, weights if weighted else None)
    session = started(tf)
    for number in range(3):
        session.run([update for _, update in found.values()], {batch: number})
    return session.run({name: value for name, (value, _) in found.items()}, {batch: 2})


for weighted in (False, True):
    case(more_metrics, str(weighted), weighted)
