"""Show what ten times the batch, or the pixels, costs ResNet-50 in time and working memory."""

import tracemalloc

import numpy as np
from engines import Slimlite, best_time, import_tf
from networks import resnet50

SHAPES = {
    "one image": (1, 224, 224, 3),
    "ten images": (10, 224, 224, 3),
    "ten times the pixels": (1, 448, 1120, 3),
}


def measure(shape):
    run = Slimlite(import_tf("slimlite")).compile(resnet50, [None, None, None, 3])
    images = np.random.default_rng(0).random(shape, "float32")
    milliseconds = best_time(lambda: run(images))
    for _ in range(5):  # The weights stay packed, and the buffers are given back.
        run(images[:1, :8, :8])
    tracemalloc.start()
    run(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{milliseconds:.1f} ms, {peak / 2**20:.1f} MB of arrays"


if __name__ == "__main__":
    for label, shape in SHAPES.items():
        print(f"{label}: {measure(shape)}")
