"""Holds sparse tensors, strings, parsing, tables and datasets to what TensorFlow 1.15.5 gave."""

import gzip
import json

import numpy as np
import pytest

from slimlite.compat.importer.modules import module_at
from slimlite.graph.sizes import merge
from slimlite.ops.core.raw import build_op
from tests.data.oracle import cases
from tests.data.oracle.record import PATH

RECORDED = json.loads(gzip.decompress(PATH.read_bytes()))
tf = module_at("tensorflow")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("files"))
    cases.write_files(tf, path)
    return path


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert_same([found["shape"], found["items"]], [expected["shape"], expected["items"]])
    elif isinstance(expected, list):
        assert len(found) == len(expected), (found, expected)
        for pair in zip(found, expected):
            assert_same(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, 1e-5, 1e-6, nan_ok=True)
    else:
        assert found == expected


def test_the_recording_is_of_these_cases():
    assert list(RECORDED) == cases.CASES


@pytest.mark.parametrize("case", cases.CASES)
def test_a_case_gives_what_tensorflow_does(case, folder):
    found, expected = cases.observed(tf, case, folder), RECORDED[case]
    if expected == "refused":
        assert found == expected
        return
    assert found["dtypes"] == expected["dtypes"]
    assert_same(found["values"], expected["values"])
    if expected["gradients"]:
        assert_same(found["gradients"], expected["gradients"])
    for ours, theirs in zip(found["shapes"], expected["shapes"]):  # We may know more, never less.
        sizes = [None if each is None else tuple(each) for each in (ours, theirs)]
        assert merge(*sizes) == sizes[0]


def test_an_op_is_built_again_from_its_type_inputs_and_attributes(folder):
    seen, families = set(), (".sparse.", ".strings.", ".parsing.")
    for case in cases.CASES[: cases.CASES.index(cases.TABLES.split("\n")[1])]:
        if RECORDED[case] == "refused" or "while_loop" in case:
            continue
        with tf.Graph().as_default() as graph, tf.Session(optimize=False) as session:
            eval(case, cases.names(tf, folder))
            session.run(tf.global_variables_initializer())
            for op in graph.get_operations():
                if op.type not in seen and any(
                    x in type(op.definition).__module__ for x in families
                ):
                    seen.add(op.type)
                    again = build_op(op.type, op.inputs, op.attributes())
                    np.testing.assert_equal(*session.run([again.outputs, op.outputs]))
    assert {"ParseExample", "ParseSingleSequenceExample", "SparseConcat", "Substr"} <= seen


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "case"),
    [
        ("SparseAdd", "A B 2.1", {}, "tf.sparse_add(A, B, 2.1)"),
        ("SparseDenseCwiseDiv", "A X", {}, "(A / X).values"),
        ("SparseSparseMinimum", "A B", {}, "tf.sparse_minimum(A, B).components()[:2]"),
        (
            "SparseSegmentSqrtNGrad",
            "X[:2] [0,2,2] [0,1,1] 3",
            {},
            "tf.gradients(tf.sparse_segment_sqrt_n(X, [0, 2, 2], [0, 1, 1]), X, X[:2])[0] + 0",
        ),
        ("SparseTensorDenseAdd", "A X", {}, "tf.sparse_add(X, A)"),
        ("SparseReduceSum", "CUBE [0,-1]", {}, "tf.sparse_reduce_sum(CUBE, [0, -1])"),
        ("SparseReduceSumSparse", "CUBE 1", {}, "tf.sparse_reduce_sum_sparse(CUBE, 1)"),
        ("SparseReduceMax", "A 1", {}, "tf.sparse_reduce_max(A, 1)"),
        ("SparseSoftmax", "CUBE", {}, "tf.sparse_softmax(CUBE).values"),
        (
            "SparseSplit",
            "np.int64(1) A",
            {"num_split": 2},
            "[*zip(*(x.components() for x in tf.sparse_split(sp_input=A, num_split=2, axis=1)))]",
        ),
        (
            "SparseTensorDenseMatMul",
            "A X",
            {"adjoint_b": True},
            "tf.sparse.matmul(A, X, False, True)",
        ),
        (
            "SparseSegmentMeanWithNumSegments",
            "X [0,2] [1,1] 3",
            {},
            "tf.sparse_segment_mean(X, [0, 2], [1, 1], num_segments=3)",
        ),
        (
            "StaticRegexReplace",
            "TEXTS",
            {"pattern": b",", "rewrite": b";", "replace_global": False},
            "tf.regex_replace(TEXTS, ',', ';', False)",
        ),
    ],
)
def test_a_type_that_other_ops_stand_for_gives_their_results(op_type, inputs, attributes, case):
    with tf.Graph().as_default(), tf.Session() as session:
        scope = cases.names(tf, "")
        given = [tf.convert_to_tensor_or_sparse_tensor(eval(x, scope)) for x in inputs.split()]
        found = build_op(op_type, cases.leaves(given), attributes).outputs
        np.testing.assert_equal(*session.run([found, cases.leaves(eval(case, scope))]))
