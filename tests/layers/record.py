"""Records what TensorFlow 1.15 makes of the catalogue. Run it with that version's Python."""

import gzip
import json
from pathlib import Path


def record(path):
    import tensorflow as tf
    from catalogue import CASES, NEW, observe, parameters
    from tensorflow.contrib import slim

    slim.poincare_normalize = slim.layers.poincare_normalize
    recorded = {"signatures": {}, "cases": {}}
    for name, case in CASES.items():
        if case.layer not in NEW:
            with tf.Graph().as_default():
                recorded["cases"][name] = observe(tf, slim, case)
            if case.layer != "scale_gradient":  # It is no Python function there.
                recorded["signatures"][case.layer] = parameters(getattr(slim, case.layer))
    with gzip.GzipFile(path, "wb", mtime=0) as file:
        file.write(json.dumps(recorded, indent=0).encode())


if __name__ == "__main__":
    record(Path(__file__).with_name("recorded.json.gz"))
