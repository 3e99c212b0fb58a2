import inspect
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
from slimlite.compat import v1 as tf
from tests.variables.programs import CASES

RECORDED = json.loads(Path(__file__).with_name("names.json").read_text())


@pytest.mark.parametrize("number", range(len(CASES)))
def test_names_are_those_of_tensorflow(number):
    program, seed = CASES[number]
    assert program(tf, slim, seed) == RECORDED[number]


def test_building_twice_gives_the_first_line_and_the_remedies():
    images = np.ones((1, 4, 4, 1), "float32")
    _, line = slim.conv2d(images, 2, 3, scope="conv1"), inspect.currentframe().f_lineno
    with pytest.raises(ValueError, match="Variable conv1/weights already exists") as failure:
        slim.conv2d(images, 2, 3, scope="conv1")
    for words in (f"{__file__}:{line}", "reuse=True", "reset_default_graph", "Model"):
        assert words in str(failure.value)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("weight", {}, "does not exist.*Did you mean 'm/weights'"),
        ("weights", {"shape": [3]}, r"specified shape \[3\] and found shape \[2\]"),
        ("weights", {"dtype": "int32"}, "specified dtype int32 and found dtype float32"),
    ],
)
def test_what_cannot_be_reused(name, options, words):
    with slim.variable_scope("m") as scope:
        slim.get_variable("weights", [2])
        scope.reuse_variables()
        with pytest.raises(ValueError, match=words):
            slim.get_variable(name, **options)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"shape": [None, 3]}, ValueError, r"\(v\) must be fully defined"),
        ({"shape": [-1]}, ValueError, "Variable v: Dimension -1"),
        ({"shape": [1], "initializer": [1.0]}, ValueError, "do not specify shape"),
        ({"shape": [1], "partitioner": len}, NotImplementedError, "partitioner"),
    ],
)
def test_what_cannot_be_made(options, error, words):
    with pytest.raises(error, match=words):
        slim.get_variable("v", **options)
    assert slim.get_variables() == []


def test_a_scope_gives_its_defaults_to_inner_ones():
    defaults = {
        "initializer": slim.initializers.Constant(3),
        "regularizer": slim.l1_regularizer(0.5),
    }
    with slim.variable_scope("outer", dtype="float64", **defaults), slim.variable_scope("inner"):
        variable = slim.get_variable("v", [2])
        slim.get_variable("free", [2], regularizer=tf.no_regularizer)
    assert variable.numpy().tolist() == [3, 3] and variable.dtype == "float64"
    assert slim.run(slim.get_collection(slim.GraphKeys.REGULARIZATION_LOSSES)) == [3]


def test_initializers_of_every_form():
    forms = [
        {"shape": [2], "initializer": slim.initializers.Ones},
        {"shape": [2], "initializer": lambda shape, dtype, partition_info: np.ones(shape)},
        {"shape": [2], "initializer": lambda shape, dtype=None: slim.array.ones(shape, dtype)},
        {"initializer": lambda: [1.0, 1.0]},
        {"initializer": np.ones(2, "float32")},
        {"initializer": slim.array.ones([2])},
    ]
    made = [slim.get_variable(f"v{n}", **form) for n, form in enumerate(forms)]
    np.testing.assert_array_equal(slim.run(made), np.ones((6, 2), "float32"), strict=True)
    assert slim.get_variable("count", [], "int32").numpy() == 0


def test_custom_getters_are_chained_from_the_inside_out():
    def scaled(factor, offset):
        return lambda getter, name, *args, **kwargs: getter(name, *args, **kwargs) * factor + offset

    with slim.variable_scope("a", custom_getter=scaled(2, 0)):
        with slim.variable_scope("b", custom_getter=scaled(1, 5)):
            value = slim.get_variable("v", initializer=1.0)
    assert value.numpy() == 7 and slim.get_variables()[0].name == "a/b/v:0"


def test_variables_made_in_a_branch_or_after_dependencies_stand_apart():
    flag = slim.placeholder("bool", [])
    with slim.control_dependencies([flag]):
        y = slim.cond(flag, lambda: slim.get_variable("v", initializer=lambda: 4.0), lambda: 0.0)
    slim.run(slim.global_variables_initializer())
    assert slim.run(y, {flag: True}) == 4


def test_threads_that_reuse_a_scope_number_its_layers_alike():
    images = slim.placeholder("float32", [1, 4, 4, 2])

    def tower(_):
        with slim.variable_scope("model", reuse=slim.AUTO_REUSE):
            slim.conv2d(slim.conv2d(images, 2, 1), 2, 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tower, range(16)))
    assert len(slim.get_variables()) == 4


def test_a_scope_remembers_hints_and_refuses_a_partitioner():
    with slim.variable_scope("outer", use_resource=True) as outer:
        outer.set_caching_device("/cpu:0")
        outer.set_partitioner(None)
        with slim.variable_scope("inner") as inner:
            assert (inner.caching_device, inner.use_resource) == ("/cpu:0", True)
    with pytest.raises(slim.errors.UnimplementedError, match="partitioner"):
        outer.set_partitioner(max)


def test_reuse_can_be_turned_off_as_old_programs_do():
    with slim.variable_scope("net", reuse=True) as scope:
        scope._reuse = False
        assert slim.get_variable("new", []).name == "net/new:0"


@pytest.mark.parametrize("key", [0, (1, 2), (slice(None), slice(None, None, -2)), (..., None, 1)])
def test_a_slice_of_a_variable_can_be_assigned(key):
    expected = np.zeros((2, 3), "float32")
    variable, values = slim.Variable(expected), np.arange(1, 1 + expected[key].size)
    expected[key] = values = values.reshape(expected[key].shape)
    slim.run(variable[key].assign(values.tolist()))
    np.testing.assert_array_equal(variable.numpy(), expected)
