"""Sweeps over every row of the catalogue."""

import gzip
import json

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.graph import as_sizes
from slimlite.graph.sizes import compatible, merge
from slimlite.ops.vision import resize
from tests.ops.catalogue import ROWS
from tests.ops.differences import check_gradients
from tests.ops.observing import NAME, Built, digest
from tests.ops.record import PATH

RECORDED = json.loads(gzip.decompress(PATH.read_bytes()))["rows"]


def rows_without(*notes, only=bool):
    kept = [row for row in ROWS.values() if row.notes.keys().isdisjoint(notes) and only(row)]
    return pytest.mark.parametrize("row", kept, ids=lambda row: row.id)


def assert_close(found, expected, tolerance=2e-5):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(found, expected)


def assert_gradients(found, expected):
    assert [each is None for each in found] == [each is None for each in expected]
    for ours, theirs in zip(found, expected):
        if ours is not None:
            assert_close(ours, theirs, 1e-4)


def assert_names(results, expected):
    """A result has TensorFlow's name or, if that is of an op within a composite, its scope."""
    for result, name in zip(results, expected, strict=True):
        if "/" in name:
            assert result.name.split(":")[0].split("/")[0] == name.split("/")[0]
        else:
            assert result.name == name


def digests(arrays):
    return [None if each is None else digest(each) for each in arrays]


@rows_without("tensorflow")
def test_results_are_tensorflows(row):
    built, expected = Built(tf, row), RECORDED[row.id]
    values = built.values()
    assert [y.dtype.name for y in built.outputs] == expected["dtypes"]
    assert [list(value.shape) for value in values] == expected["sizes"]
    for found, recorded in zip(values, expected.get("values", ())):
        assert_close(digest(found), recorded)
    if "gradients" in expected:
        assert_gradients(digests(built.gradients(values)), expected["gradients"])
    assert_shapes(row, built, values, expected["shapes"])
    if "names" not in row.notes:
        assert_names(built.results, expected["names"])
        if "named" in expected:
            assert_names(Built(tf, row, name=NAME).results, expected["named"])


def assert_shapes(row, built, values, expected):
    """The static shapes are true, and say all that TensorFlow's do."""
    for y, value in zip(built.outputs, values, strict=True):
        assert compatible(y.sizes, value.shape)
        assert value.dtype == y.dtype.numpy or y.dtype is tf.string
    for y, shape in zip(built.outputs, expected):
        assert y.sizes == merge(y.sizes, as_sizes(shape))


@rows_without("unsized")
def test_planner_and_interpreter_agree_on_unknown_sizes(row):
    built, expected = Built(tf, row, "unsized"), RECORDED.get(row.id, {})
    planned, interpreted = built.values(), built.values(optimize=False)
    for found, reference in zip(planned, interpreted, strict=True):
        assert_close(found, reference)
    for found, recorded in zip(planned, expected.get("values", ())):
        assert_close(digest(found), recorded)
    if "gradients" in expected:
        assert_gradients(digests(built.gradients(planned)), expected["gradients"])
    assert_shapes(row, built, planned, expected.get("unsized", ()))


def takes_and_gives_floats(row):
    kinds = []
    row.arguments(lambda array: kinds.append(array.dtype.kind))
    return "f" in kinds and "float" in str(RECORDED.get(row.id, {}).get("dtypes", "float"))


@rows_without("slope", only=takes_and_gives_floats)
def test_gradients_of_two_orders_match_finite_differences(row, monkeypatch):
    monkeypatch.setattr(resize, "_narrowed", slim.convert_to_tensor)  # Keeps resizes in float64.
    built = Built(tf, row, "sized", "float64")

    def afresh(fetches, feeds):  # A new Session draws the same random values.
        return tf.Session(graph=built.graph, optimize=False).run(fetches, feeds)

    run = afresh if "values" in row.notes else None
    check_gradients(built.ys, built.xs, built.feeds, 1 if "curvature" in row.notes else 2, run)
