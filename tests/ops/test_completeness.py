"""Fails for an op that the catalogue leaves out, or whose arguments are not TensorFlow's."""

import ast
import contextlib
import gzip
import inspect
import json
import re
from pathlib import Path

import slimlite.compat.v1 as tf
from slimlite import ops
from slimlite.ops import array, image, linalg, math, nn
from slimlite.ops.arithmetic.reductions import Reduction
from slimlite.ops.arrays.filling import BroadcastGradientArgs
from slimlite.ops.base import Op
from slimlite.ops.stateful.resources import ResourceHandle
from tests.ops.catalogue import ROWS
from tests.ops.observing import Built, leaves, parameters
from tests.ops.record import PATH

RECORDED = json.loads(gzip.decompress(PATH.read_bytes()))
# These give no tensor, are in every row, or are not in `tf`. Other tests here try them.
WITHOUT_ROWS = {
    "IndexedSlices",
    "broadcast_static_shape",
    "constant_value",
    "placeholder",
    "set_random_seed",
    "smart_cond",
    "with_dependencies",
}
INPUT = "parsing|queue_state|queues|readers|sparse|sparse_maps|strings|summaries|tables"
HINTS = {
    *("a_is_sparse", "b_is_sparse", "use_cudnn_on_gpu", "use_locking", "validate_indices"),
    *("aggregation_method", "colocate_gradients_with_ops", "gate_gradients"),
    *("parallel_iterations", "swap_memory"),
    *("clear_after_read", "colocate_with_first_write_call", "tensor_array_name"),
    *("shift", "sorted", "stable"),  # Of moments, top_k and argsort.
}


def public_functions():
    everything = [getattr(m, n) for m in (ops, array, image, linalg, math, nn) for n in m.__all__]
    return {each for each in everything if each is not image.ResizeMethod}


def op_classes(base=Op):
    """The op types of this package that can run. The others are bases of these."""
    for each in base.__subclasses__():
        if (
            each.__module__.startswith("slimlite.ops")
            and each.compute is not Op.compute
            and each is not Reduction
            and "compute" in vars(each)
        ):
            yield each
        yield from op_classes(each)


def test_every_public_function_has_a_row():
    tried = {row.resolve(tf) for row in ROWS.values()}
    assert {each.__name__ for each in public_functions() - tried} == WITHOUT_ROWS


def test_every_op_type_is_built_by_a_row_or_by_its_gradients():
    # Only optimizers build their steps, and tests/training holds each to TensorFlow.
    # Ops on files and pictures are tried on real ones.
    # The ops of input pipelines and summaries have tests of their own.
    apart = rf"\.(optimizer_steps|files|codecs|jpeg_quality|{INPUT})\b"
    missing = {each for each in op_classes() if not re.search(apart, each.__module__)}
    missing.discard(ResourceHandle)  # A base, though it has the kernel.
    missing.discard(BroadcastGradientArgs)  # It is in graph files, and test_schemas runs it.

    def brings_news(graph):
        types = {type(op.definition) for op in graph.get_operations()} & missing
        missing.difference_update(types)
        return bool(types)

    for row in ROWS.values():
        built = Built(tf, row, "unranked" if row.path == "rank" else "sized")
        ys = built.ys
        with built.graph.as_default(), contextlib.suppress(LookupError):
            while brings_news(built.graph) and ys and built.xs:
                ys = leaves(tf.gradients([tf.square(y) for y in ys], built.xs))
    assert not missing


def test_the_recording_is_of_this_catalogue():
    assert list(RECORDED["rows"]) == [
        id for id, row in ROWS.items() if "tensorflow" not in row.notes
    ]


def test_signatures_are_tensorflows():
    differences = set()
    for path, function in {row.path: row.resolve(tf) for row in ROWS.values()}.items():
        theirs = RECORDED["signatures"][path]
        if path.startswith("raw_ops."):  # They take keywords only, which their schemas name.
            continue
        if not theirs or theirs[0][0] == "_sentinel":  # It takes keywords only, as this does.
            assert {name for name, _ in theirs[1:]} <= set(inspect.signature(function).parameters)
            continue
        ours = parameters(function)
        assert [name for name, _ in ours[: len(theirs)]] == [name for name, _ in theirs], path
        for (name, default), (_, expected) in zip(ours, theirs):
            if expected != "required" and default.lower() != expected.lower():
                differences.add((path, name, default, expected))
    assert not differences


def test_only_hints_are_ignored():
    ignored = set()
    names = {each.__name__ for each in public_functions()} - {"shape"}  # Also each op's rule.
    names |= {"__init__", "check", "reduce", "scatter"}
    for path in Path(ops.__file__).parent.rglob("*.py"):
        if re.search(rf"\b({INPUT})\b", str(path.relative_to(Path(ops.__file__).parent))):
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef) and node.name in names:
                given = {each.arg for each in node.args.args + node.args.kwonlyargs}
                read = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
                ignored |= given - read - {"self", "graph"}
    assert ignored == HINTS
