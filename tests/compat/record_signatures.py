"""Records the parameters of TensorFlow's and TF-Slim's functions, classes and methods.

Run it with a Python that has TensorFlow 1.15.5 and tf-slim 1.1.0.
"""

import gzip
import importlib
import inspect
import json
from pathlib import Path

PATH = Path(__file__).with_name("signatures.json.gz")

TENSORFLOW = """app compat config config.experimental contrib.framework contrib.layers
contrib.losses
contrib.metrics contrib.slim contrib.slim.evaluation contrib.slim.learning contrib.training data
debugging dtypes errors gfile graph_util image initializers io io.gfile layers linalg logging lookup
losses manip math metrics nest nn profiler python_io random saved_model sets sparse strings summary
test train"""
SLIM = """evaluation layers.utils learning losses metrics model_analyzer nets.alexnet nets.inception
nets.overfeat nets.resnet_utils nets.resnet_v1 nets.resnet_v2 nets.vgg summaries"""


def parameters(function):
    """Names in order. "=" ends an optional one, and "*" and "**" stand for the rest."""
    while hasattr(function, "_tf_decorator"):
        function = function._tf_decorator.decorated_target
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "* **"
    rest = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return " ".join(
        rest.get(each.kind) or each.name + "=" * (each.default is not each.empty)
        for each in found
        if each.name not in ("self", "cls")
    )


def members(path, module):
    for name in dir(module):
        value = getattr(module, name)
        if name.startswith("_") or not callable(value) or hasattr(value, "DESCRIPTOR"):
            continue
        if not inspect.isclass(value):
            yield f"{path}.{name}", parameters(value)
            continue
        yield f"{path}.{name}", parameters(value.__init__)
        for inner in dir(value):
            if not inner.startswith("_"):
                member = getattr(value, inner)
                yield f"{path}.{name}.{inner}", parameters(member) if callable(member) else None


def main():
    import tensorflow as tf
    import tf_slim

    found = dict([*members("tensorflow", tf), *members("tf_slim", tf_slim)])
    for path in TENSORFLOW.split():
        module = tf
        for name in path.split("."):
            module = getattr(module, name)
        found.update(members(f"tensorflow.{path}", module))
    for path in SLIM.split():
        module = getattr(tf_slim, path, None) or importlib.import_module(f"tf_slim.{path}")
        found.update(members(f"tf_slim.{path}", module))
    with gzip.GzipFile(PATH, "wb", mtime=0) as file:
        file.write(json.dumps(found, separators=(",", ":")).encode())


if __name__ == "__main__":
    main()
