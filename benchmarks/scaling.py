"""Show what ten times the batch, or the pixels, costs ResNet-50 in time and working memory."""

import tempfile
import tracemalloc
from pathlib import Path

from engines import best_time
from networks import WORKLOADS, calibrate, photographs, restored

SHAPES = {
    "one image": (1, 224, 224, 3),
    "ten images": (10, 224, 224, 3),
    "ten times the pixels": (1, 448, 1120, 3),
}


def measure(session, images):
    milliseconds = best_time(lambda: session.run("y:0", {"x:0": images}))
    for _ in range(5):  # The weights stay packed, and the buffers are given back.
        session.run("y:0", {"x:0": images[:1, :8, :8]})
    tracemalloc.start()
    session.run("y:0", {"x:0": images})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{milliseconds:.1f} ms, {peak / 2**20:.1f} MB of arrays"


if __name__ == "__main__":
    WORKLOADS["any size"] = WORKLOADS["resnet50"][0], list(SHAPES.values())
    with tempfile.TemporaryDirectory() as folder:
        calibrate("any size", Path(folder, "weights"))
        session = restored("any size", Path(folder, "weights"))
    for label, shape in SHAPES.items():
        print(f"{label}: {measure(session, photographs(shape))}")
