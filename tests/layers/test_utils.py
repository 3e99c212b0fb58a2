"""Named outputs, and the helpers for writing layers."""

import numpy as np
import pytest

import slimlite as slim
from slimlite.layers import utils


def test_a_tensor_can_have_several_aliases_and_collections():
    x, y = slim.constant(1.0, name="x"), slim.constant(2.0, name="y")
    utils.collect_named_outputs(["a", "b"], "first/", x)
    utils.collect_named_outputs("a", "second", x)
    assert utils.collect_named_outputs(None, "unused", y) is y
    assert utils.gather_tensors_aliases([x, y]) == ["first", "second", "y"]
    assert list(utils.convert_collection_to_dict("b", clear_collection=True)) == x.aliases
    assert not slim.get_collection("b")
    assert slim.get_collection("a") == [x, x]


def test_an_alias_must_be_text():
    with slim.variable_scope("layer") as scope, pytest.raises(TypeError, match="scope's `name`"):
        utils.collect_named_outputs("points", scope, slim.constant(1.0))


def test_constant_value_is_none_for_what_is_not_known_yet():
    assert utils.constant_value(3) == utils.constant_value(slim.constant(3)) == 3
    assert utils.constant_value(slim.placeholder("bool")) is None
    assert utils.constant_value(slim.Variable(True)) is None
    with pytest.raises(ValueError, match="is int32, not bool"):
        utils.constant_value(slim.constant(3), "bool")


def test_smart_cond_builds_one_branch_if_it_can():
    assert utils.smart_cond(slim.constant(False), pytest.fail, lambda: "second") == "second"
    assert utils.static_cond(1, lambda: "first", pytest.fail) == "first"
    switch = slim.placeholder("bool", [])
    chosen = utils.smart_cond(switch, lambda: slim.constant(1), lambda: slim.constant(2))
    assert [slim.run(chosen, {switch: each}) for each in (True, False)] == [1, 2]


def test_dimensions_must_be_known():
    shape = slim.TensorShape([None, 3, 5, None])
    assert utils.channel_dimension(shape, "NCHW") == 3
    assert utils.last_dimension(shape[:3], min_rank=3) == 5
    with pytest.raises(ValueError, match="must be known, but is None"):
        utils.last_dimension(shape)
    with pytest.raises(ValueError, match="at least 5"):
        utils.last_dimension(shape, min_rank=5)


@pytest.mark.parametrize("value", [3, [3, 3], np.array([3, 3]), slim.TensorShape([3, 3])])
def test_sizes_come_in_many_forms(value):
    assert utils.two_element_tuple(value) == (3, 3)


@pytest.mark.parametrize("value", [0, 2.5, "33", [3], [3, None], slim.TensorShape(None)])
def test_bad_sizes(value):
    with pytest.raises(ValueError, match="positive whole number or 2 of them"):
        utils.two_element_tuple(value)
