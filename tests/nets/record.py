"""Records the nets of TensorFlow 1.15. Run it with that version's Python."""

import gzip
import json
from pathlib import Path


def build(name, inputs, **options):
    module, scope, _ = NETS[name]
    with slim.arg_scope(getattr(getattr(nets, module), scope)()) as defaults:
        function = getattr(getattr(nets, module), name)
        return (*function(inputs, 10, is_training=False, **options), defaults)


def record_slim(name):
    size = NETS[name][2]
    with tf.Graph().as_default():
        _, end_points, defaults = build(name, tf.placeholder("float32", [None, size, size, 3]))
        found = {"structure": structure(tf, end_points), "scope": described(defaults)}
    if name in RUN:
        size, options = RUN[name]
        with tf.Graph().as_default():
            found["logits"] = logits(tf, build(name, tf.constant(images(size)), **options)[0])
    return found


def record_keras(name):
    kind, alpha = KERAS[name]
    tf.keras.backend.clear_session()
    model = getattr(tf.keras.applications, kind)((64, 64, 3), alpha, weights=None, classes=10)
    shapes = [each.shape.as_list() for each in model.weights]
    model.set_weights([values(n, each.name, shapes[n]) for n, each in enumerate(model.weights)])
    return {"predictions": model.predict(images(64)).ravel().tolist()}


if __name__ == "__main__":  # pytest imports this file too, where there is no TensorFlow.
    import tensorflow as tf
    from catalogue import KERAS, NETS, RUN, described, images, logits, structure, values
    from tensorflow.contrib import slim
    from tensorflow.contrib.slim import nets

    recorded = {name: record_slim(name) for name in NETS}
    recorded.update({name: record_keras(name) for name in KERAS})
    with gzip.GzipFile(Path(__file__).with_name("recorded.json.gz"), "wb", mtime=0) as file:
        file.write(json.dumps(recorded, indent=0).encode())
