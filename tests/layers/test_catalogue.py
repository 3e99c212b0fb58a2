"""Sweeps over every layer in the catalogue."""

import gzip
import inspect
import json
import pydoc
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from tests.layers.catalogue import CASES, NEW, load_values, observe, parameters, values

RECORDED = json.loads(gzip.decompress(Path(__file__).with_name("recorded.json.gz").read_bytes()))
LAYERS = sorted({case.layer for case in CASES.values()})
FUNCTIONS = [name for name in LAYERS if inspect.isfunction(getattr(slim, name))]
FLOATS = [name for name, case in CASES.items() if case.dtype == "float32"]
# The combinations of batch_norm's options are many, so the other sweeps take every fourth.
SWEPT = [name for n, name in enumerate(FLOATS) if "/rank" not in name or n % 4 == 0]


def call(case, x, **options):
    return getattr(slim, case.layer)(x, **case.keywords(tf, slim) | options)


def result(case, dtype="float32", shape=None, order=None, optimize=True, **options):
    """The output, in a graph of its own. `order` transposes the input."""
    x = values("x", case.shape).astype(dtype).transpose(order or range(len(case.shape)))
    with slim.Graph().as_default(), slim.Session(optimize=optimize) as session:
        inputs = slim.placeholder(dtype, shape or x.shape)
        y = call(case, inputs, **options)
        load_values(tf, session)
        found = session.run(y, {inputs: x})
    assert y.shape.is_compatible_with(found.shape)
    assert shape or y.shape.is_fully_defined()
    return found


def assert_close(found, expected, tolerance=1e-4):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_no_layer_is_left_out():
    public = {getattr(slim.layers, name) for name in slim.layers.__all__}
    assert public - {getattr(slim, name) for name in LAYERS} == {slim.utils, slim.GDN}
    assert RECORDED["cases"].keys() == {k for k, case in CASES.items() if case.layer not in NEW}


@pytest.mark.parametrize("layer", RECORDED["signatures"])
def test_signature_is_tf_slims(layer):
    added = ["output_shape=None"] if layer.endswith("transpose") else []
    assert parameters(getattr(slim, layer)) == RECORDED["signatures"][layer] + added


@pytest.mark.parametrize("name", RECORDED["cases"])
def test_names_and_numbers_are_tensorflows(name):
    case, (names, numbers) = CASES[name], RECORDED["cases"][name]
    found_names, found_numbers = observe(tf, slim, case)
    if case.layer == "scale_gradient":  # TensorFlow's op is named with a hash.
        found_names["output"][0] = names["output"][0]
    assert found_names == names
    assert found_numbers.keys() == numbers.keys()
    for key, expected in numbers.items():
        assert_close(found_numbers[key], expected, 1e-2 if case.dtype == "float16" else 2e-4)


@pytest.mark.parametrize("name", SWEPT)
def test_other_precisions_sizes_and_the_interpreter_agree(name):
    case = CASES[name]
    expected = result(case)
    assert_close(result(case, optimize=False), expected)
    for dtype, tolerance in [("float64", 1e-4), ("float16", 5e-2)]:
        found = result(case, dtype)
        widened = case.layer == "resize2d" and dtype == "float16"
        assert found.dtype == ("float32" if widened else dtype)
        assert_close(found, expected, tolerance)
    options = case.keywords(tf, slim)
    kept = options.get("axis", options.get("channels_axis", -1)) % len(case.shape)
    unknown = [size if axis == kept else None for axis, size in enumerate(case.shape)]
    assert_close(result(case, shape=unknown), expected)


@pytest.mark.parametrize("name", [name for name in SWEPT if CASES[name].first])
def test_channels_first_agrees_with_channels_last(name):
    case = CASES[name]
    order = [0, len(case.shape) - 1, *range(1, len(case.shape) - 1)]
    expected = result(case)
    expected = expected.transpose(order) if expected.ndim == len(order) else expected
    assert_close(result(case, order=order, **case.first), expected)


@pytest.mark.parametrize("name", SWEPT)
def test_a_scope_can_give_every_argument_and_reuse_shares_the_variables(name):
    case = CASES[name]
    layer, x = getattr(slim, case.layer), values("x", case.shape)
    with slim.variable_scope("model"):
        explicit = call(case, x)
    variables = slim.get_variables()
    with slim.variable_scope("model", reuse=True):
        if slim.has_arg_scope(layer):
            with slim.arg_scope([layer], **case.keywords(tf, slim)):
                again = layer(x)
        else:
            again = call(case, x)
    assert slim.get_variables() == variables
    assert_close(*slim.run([again, explicit]))


@pytest.mark.parametrize("layer", FUNCTIONS)
def test_help_and_source_show_the_real_function(layer):
    function = getattr(slim, layer)
    assert slim.has_arg_scope(function) or layer in ("repeat", "stack")
    assert f"def {layer}(" in inspect.getsource(function)
    page = pydoc.render_doc(function, renderer=pydoc.plaintext)
    for part in (f"{layer}(", parameters(function)[0], "Args:", "Returns:", "Raises:"):
        assert part in page
