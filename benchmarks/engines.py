"""Times one engine, in a process of its own: `python engines.py ENGINE FOLDER WORKLOAD...`.

The folder holds what `networks.write_files` wrote. This runs on Python 3.7 too, which TensorFlow
1.15 needs.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import trunks


def import_tf(engine):
    if engine.startswith("slimlite"):
        from slimlite.compat import v1 as tf
    else:
        import tensorflow.compat.v1 as tf
    return tf


def onnx_runtime(stem):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if hasattr(os, "sched_getaffinity"):
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(str(stem) + ".onnx", options)
    name = session.get_inputs()[0].name
    return lambda images: session.run(None, {name: images})[0]


def open_vino(stem):
    import openvino

    hints = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.compile_model(str(stem) + ".onnx", "CPU", hints).create_infer_request()
    return lambda images: request.infer([images])[0]


def in_session(engine, stem):
    if engine in ("slimlite", "slimlite-numpy"):
        import networks

        session = networks.restored(stem.name, stem)
    else:
        tf = import_tf(engine)
        with tf.Graph().as_default():
            graph_def = tf.GraphDef.FromString(stem.with_suffix(".pb").read_bytes())
            tf.import_graph_def(graph_def, name="")
            session = tf.Session()
    x, y = map(session.graph.get_tensor_by_name, ["x:0", "y:0"])
    return lambda images: session.run(y, {x: images})


def prepared(engine, stem):
    """A function that does a workload once."""
    images = list(np.load(stem.with_suffix(".npz")).values())
    if stem.name in trunks.TRUNKS:
        if engine == "pytorch":
            net = trunks.PyTorch(__import__("torch"))
        else:
            net = trunks.TensorFlow(import_tf(engine))
        return net.step(trunks.TRUNKS[stem.name][0], *images)
    load = {"onnxruntime": onnx_runtime, "openvino": open_vino}.get(engine)
    run = load(stem) if load else in_session(engine, stem)
    return lambda: [run(each) for each in images][-1]


def best_time(run):
    """The least of at least five times, in ms."""
    times = []
    while len(times) < 5 or sum(times) < 0.6:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def peak_megabytes():
    """The most memory that this process has held."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # Linux's rusage would count what the parent held, too.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10


def measure(run):
    output = np.ravel(run())
    return {"ms": best_time(run), "output": output[:: output.size // 499 + 1].tolist()}


if __name__ == "__main__":
    name, folder, *workloads = sys.argv[1:]
    if workloads == ["cold"]:
        prepared(name, Path(folder, "resnet50"))()
        print(json.dumps(peak_megabytes()))
    else:
        print(json.dumps({each: measure(prepared(name, Path(folder, each))) for each in workloads}))
