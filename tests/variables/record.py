"""Records names.json. Run it with a Python that has TensorFlow 1.15.5."""

import json
from pathlib import Path

if __name__ == "__main__":
    import tensorflow as tf
    from programs import CASES

    lines = []
    for program, seed in CASES:
        with tf.Graph().as_default():
            lines.append(json.dumps(program(tf, tf.contrib.slim, seed), separators=(",", ":")))
    Path(__file__).with_name("names.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
