"""Holds each op's schema, traits and lowering to TensorFlow's definitions and to its kernel."""

import contextlib
import functools
import gzip
import importlib
import json
import pkgutil

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.graph.schema import REQUIRED
from slimlite.graph.subgraph import HigherOrder
from slimlite.ops.base import Op
from slimlite.ops.core.raw import build_op, schemas
from slimlite.ops.flow.branching import Merge
from slimlite.ops.flow.callbacks import PyFunc
from slimlite.ops.stateful.resources import ResourceHandle
from tests.ops.catalogue import ROWS
from tests.ops.observing import Built, described, leaves, plain
from tests.ops.record import PATH

RECORDED = json.loads(gzip.decompress(PATH.read_bytes()))
for module in pkgutil.walk_packages(slim.__path__, "slimlite."):
    if module.name.startswith(("slimlite.training.", "slimlite.data.", "slimlite.variables.")):
        importlib.import_module(module.name)


@pytest.mark.parametrize("op_type", sorted(schemas()))
def test_a_schema_is_tensorflows_definition(op_type):
    schema, expected = schemas()[op_type], RECORDED["op_defs"][op_type]
    assert [list(each) for each in schema.inputs] == expected["inputs"]
    assert [list(each) for each in schema.outputs] == expected["outputs"]
    assert expected["attributes"] == {
        name: [each.kind, "required" if each.default is REQUIRED else plain(each.default)]
        for name, each in schema.attributes.items()
    }


def test_every_op_has_a_schema_or_is_lowered_to_ops_that_have():
    def classes(base):
        for each in base.__subclasses__():
            yield from [each, *classes(each)]

    declared = {each.builder for each in schemas().values()}
    leaves = [
        x for x in classes(Op) if x.__module__.startswith("slimlite") and not x.__subclasses__()
    ]
    # Branches and loops are written to files as a whole.
    own = [x for x in leaves if x not in declared and not issubclass(x, Merge | HigherOrder)]
    own = [each for each in own if each is not ResourceHandle]  # A base for resources.
    # Datasets and ops of unknown types are written as stand-ins, or as they were read.
    own = [x for x in own if not x.__module__.startswith(("slimlite.data.", "slimlite.graphdef."))]
    assert [each for each in own if each.lowered is Op.lowered] == []


# These first reshape for `batch_dims`, or cast from float64, as TensorFlow's kernels do within.
PREPARED = "gather-5 gather-6 image.resize_bilinear-5 image.resize_bicubic-5 image.resize_area-4"


@pytest.mark.parametrize(
    "name", [each for each in RECORDED["rows"] if each not in PREPARED.split()]
)
def test_a_result_of_tensorflows_type_has_its_inputs_and_attributes(name):
    for y, expected in zip(Built(tf, ROWS[name]).outputs, RECORDED["rows"][name]["ops"]):
        # Where TensorFlow composes several ops, the last of ours may differ in its inputs.
        if y.op.type == expected["type"] and y.op.name == y.op.type != "PyFunc":
            found = described(y.op, expected["attributes"].keys() - {"token", "seed2"})
            assert found["inputs"] == expected["inputs"]
            assert found["attributes"].items() <= expected["attributes"].items()


@functools.cache
def samples():
    """A few ops of each class and type, from the rows and their gradients, with their values."""
    found = {}
    for row in ROWS.values():
        built = Built(tf, row)
        with built.graph.as_default(), contextlib.suppress(LookupError):
            if built.xs and built.ys:
                leaves(tf.gradients(built.ys, built.xs))
        for op in built.graph.get_operations():
            definition = op.definition
            if (
                not isinstance(definition, Op)
                or definition.stateful
                or op.guard
                or "while" in op.name
            ):
                continue
            fields = repr([x for x in vars(definition).values() if not isinstance(x, np.ndarray)])
            others = found.setdefault((type(definition).__name__, op.type), {})
            key = fields, tuple(x.shape.rank for x in op.inputs)
            if op.outputs and len(others) < 12 and key not in others:
                with contextlib.suppress(tf.errors.OpError):
                    arrays = built.run([list(op.inputs), op.outputs], optimize=False)
                    others[key] = op, *([np.asarray(x) for x in each] for each in arrays)
    return [each for others in found.values() for each in others.values()]


def assert_same(found, expected, op):
    for tensor, value in zip(found, expected, strict=True):
        if value.dtype.kind in "fc":
            np.testing.assert_allclose(tensor.numpy(), value, 1e-3, 1e-4, err_msg=op.type)
        else:
            np.testing.assert_array_equal(np.asarray(tensor.eval()), value, err_msg=op.type)


def test_an_op_is_built_again_from_its_type_inputs_and_attributes_or_is_lowered():
    lowered = set()
    for op, inputs, outputs in samples():
        if any(x.dtype is slim.graph.dtypes.variant for x in (*op.inputs, *op.outputs)):
            continue
        with tf.Graph().as_default():
            tensors = [tf.constant(value, x.dtype) for value, x in zip(inputs, op.inputs)]
            if (results := op.definition.lowered(*tensors)) is not None:
                lowered.add(type(op.definition).__name__)
            elif not isinstance(op.definition, Merge | PyFunc):
                results = build_op(op.type, tensors, op.attributes()).outputs
            assert_same(results or [], outputs if results else [], op)
    assert {"Densify", "ResizeAreaGrad", "Softmax", "SumToShape", "TopKV2"} <= lowered


def test_an_op_that_declares_no_views_returns_none():
    for op, inputs, _ in samples():
        if not op.definition.views:
            with np.errstate(all="ignore"):
                results = op.definition.compute(*inputs)
            for y in results if op.definition.several else [results]:
                assert not any(np.shares_memory(x, y) for x in inputs), op.type


def test_a_users_op_has_no_schema_whatever_its_name_or_base():
    class Relu(slim.ops.neural.activations.Relu):
        def compute(self, x):
            return np.maximum(x, np.float32(0.1) * x)

    x = tf.placeholder(tf.float32, [1, 64, 64, 4])
    y = Relu()(tf.nn.conv2d(x, np.eye(4, dtype="float32")[None, None], 1, "SAME"))
    assert (y.op.type, y.op.definition.schema) == ("Relu", None)
    np.testing.assert_allclose(y.eval({x: -np.ones(x.shape)}), -0.1, rtol=1e-6)
