"""Records what TensorFlow gives for `cases.py` and `round_trip.py`.

Run it with TensorFlow 1.15.5, tf-slim 1.1.0 and Pillow: `python -m tests.training.record`.
Before that, the same with `slimlite`, under slimlite, writes the checkpoint that TensorFlow reads.
"""

import json
import sys
from pathlib import Path

FOLDER = Path(__file__).with_name("recorded")
OURS, THEIRS = str(FOLDER / "by_slimlite"), str(FOLDER / "by_tensorflow")


def short(value):
    if isinstance(value, dict):
        return {key: short(each) for key, each in value.items()}
    if isinstance(value, list):
        return [short(each) for each in value]
    return float(f"{value:.8g}") if isinstance(value, float) and abs(value) < 1e300 else value


def record_tensorflow():
    import tensorflow.compat.v1 as tf
    import tf_slim as slim
    from tf_slim.data import prefetch_queue

    from tests.training import cases, hook_cases, metric_cases, queue_cases, round_trip  # noqa: F401

    slim.prefetch_queue = prefetch_queue  # As in tf.contrib.slim.

    results = {name: cases.evaluate(name, tf, slim) for name in cases.CASES}
    round_trip.train(tf, slim, range(5), save=THEIRS)
    results["round_trip"] = {
        f"{Path(prefix).name}/{steps}": round_trip.train(
            tf, slim, range(5, 5 + steps), prefix
        ).tolist()
        for prefix in (OURS, THEIRS)
        for steps in (0, 5)
    }
    lines = [f"{json.dumps(name)}: {json.dumps(short(value))}" for name, value in results.items()]
    (FOLDER / "results.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_slimlite():
    import slimlite as slim
    from slimlite.compat import v1 as tf
    from tests.training import round_trip

    round_trip.train(tf, slim, range(5), save=OURS)


if __name__ == "__main__":
    record_slimlite() if sys.argv[1:] == ["slimlite"] else record_tensorflow()
