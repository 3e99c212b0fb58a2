"""Check exports at full size: `onnx` compares every bundled net, and `map` measures memory."""

import argparse
import functools
import tempfile
import threading
from pathlib import Path

import numpy as np

import slimlite as slim

CHUNK, SIZE = 50, 96


def randomize(graph):
    """Give weights that keep activations near unit scale, where the initial ones let them fade."""
    rng, values = np.random.default_rng(0), {}
    for variable in graph.get_collection(slim.GraphKeys.GLOBAL_VARIABLES):
        name, shape = variable.op.name, variable.shape.as_list()
        noise = rng.standard_normal(shape, "float32")
        if name.endswith(("moving_variance", "gamma")):
            values[variable] = 0.7 + 0.3 * abs(noise)
        else:
            terms = np.prod(shape[:2] if "depthwise" in name else shape[:-1])
            values[variable] = noise / float(terms) ** 0.5 if len(shape) > 1 else noise / 10
    return values


def compare_nets(folder):
    import onnx
    import onnxruntime

    path = folder / "net.onnx"
    for name, net in slim.nets.NETS.items():
        with slim.Session(graph=slim.Graph()) as session:
            images = slim.placeholder("float32", [None, None, None, 3], "images")
            logits, _ = net(images, num_classes=10, is_training=False)
            session.load(randomize(session.graph), copy=False)
            slim.export_onnx(logits, path)
            onnx.checker.check_model(path, full_check=True)
            runtime, size, errors = onnxruntime.InferenceSession(path), net.default_image_size, []
            for shape in [(1, size, size, 3), (2, size + 1, size + 2, 3)]:
                if name == "inception_v1" and shape[0] == 2:  # Its last pool is a fixed 7x7.
                    shape = (2, size - 3, size - 10, 3)
                pixels = np.random.default_rng(0).random(shape, "float32")
                expected = session.run(logits, {images: pixels})
                (actual,) = runtime.run(None, {"images": pixels})
                errors.append(f"{shape}: {abs(actual - expected).max() / np.ptp(expected):.1e}")
        print(f"{name:18}", *errors, sep="  ", flush=True)


def features(images):
    return slim.conv2d(slim.stack(images / 255, slim.conv2d, [(16, 3, 2), (32, 3, 2)]), 128, 1)


def chunk(block_id):
    return np.random.default_rng(block_id[0]).integers(0, 256, (CHUNK, SIZE, SIZE, 3), "uint8")


def with_peak_memory(function):
    import psutil

    peak, done = 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.005):
            peak = max(peak, psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    result = function()
    done.set()
    return result, peak


def measure_map(folder):
    import dask.array as da
    from distributed import Client, LocalCluster

    model = slim.Model(features)
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        for count in (500, 2000, 8000):
            chunks = ((CHUNK,) * (count // CHUNK), SIZE, SIZE, 3)
            images = da.map_blocks(
                lambda block_id=None: chunk(block_id), chunks=chunks, dtype="uint8"
            )
            run = functools.partial(model.map, images, batch_size=25, out=folder / "features.npy")
            result, peak = with_peak_memory(run)
            print(
                f"{count} images: {result.nbytes >> 20} MiB written, driver peak {peak >> 20} MiB"
            )
    blocks = enumerate(np.split(result, count // CHUNK))
    same = (np.array_equal(model.map(chunk([n]), batch_size=25), block) for n, block in blocks)
    print("Equal to one process:", all(same))


if __name__ == "__main__":
    checks = {"onnx": compare_nets, "map": measure_map}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    with tempfile.TemporaryDirectory() as temporary:
        checks[parser.parse_args().check](Path(temporary))
