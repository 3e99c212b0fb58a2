"""Running exported files in ONNX Runtime, beside slimlite."""

import collections

import numpy as np
import onnx
import onnxruntime

import slimlite as slim
from slimlite.graph import nest


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def load(path):
    """A function from inputs by name to outputs by name, for a file that passes the checker."""
    onnx.checker.check_model(str(path), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(None, inputs)))


def node_types(path):
    return collections.Counter(node.op_type for node in onnx.load(path).graph.node)


def assert_same(actual, expected, tolerance=1e-5, label=""):
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    if expected.dtype.kind == "f" and tolerance:
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        np.testing.assert_allclose(actual, expected, 0, tolerance * scale, err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)


def check(build, shape, examples, path, tolerance=1e-5):
    """Export `build(placeholder)`, and compare all its results for each example."""
    with slim.Graph().as_default():
        slim.set_random_seed(0)
        x = slim.placeholder(examples[0].dtype, shape, "x")
        outputs = {f"y{place}": y for place, y in enumerate(nest.flatten(build(x)))}
        slim.export_onnx(outputs, path)
        run = load(path)
        for example in examples:
            results = run(x=example)
            for name, expected in slim.run(outputs, {x: example}).items():
                label = f"{outputs[name].name} on {example.shape}"
                assert_same(results[name], expected, tolerance, label)
        return {op.type for op in x.graph.get_operations()}
