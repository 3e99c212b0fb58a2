import inspect

import numpy as np
import pytest

import slimlite as slim

IMAGES = np.ones((1, 8, 8, 3), "float32")


def test_gives_each_origin_and_what_it_overrode():
    line = inspect.currentframe().f_lineno
    with slim.arg_scope([slim.conv2d], padding="SAME", stride=2):
        with slim.arg_scope([slim.conv2d], padding="VALID"):
            net = slim.conv2d(IMAGES, 4, 3, 1, scope="conv1")
    found = slim.explain(net)
    assert (found.name, found.layer, found.site) == ("conv1", "conv2d", (__file__, line + 3))
    outer, inner = (__file__, line + 1), (__file__, line + 2)
    assert found.arguments["padding"] == ("VALID", "arg_scope", inner, (("SAME", outer),))
    assert found.arguments["stride"] == (1, "call", found.site, ((2, outer),))
    assert found.arguments["rate"] == (1, "default", None, ())
    assert f"test_explanation.py:{line + 2}" in str(found)
    assert "overrides 'SAME' from" in str(found)


def test_explains_the_outermost_layer_and_then_those_inside():
    @slim.add_arg_scope
    def block(x, width=1, **options):
        return slim.conv2d(x, width, 1, normalizer_fn=slim.batch_norm, activation_fn=None)

    with slim.arg_scope([block], width=5, colour="red"):
        found = slim.explain(block(IMAGES))
    assert [found.layer, found.inner.layer, found.inner.inner.layer] == [
        *("block", "conv2d", "batch_norm")
    ]
    assert found.arguments["colour"][:2] == ("red", "arg_scope")


def test_a_layer_that_returns_its_input_did_not_make_it():
    skip = slim.add_arg_scope(lambda x: x)
    assert slim.explain(skip(slim.max_pool2d(IMAGES, 2))).layer == "max_pool2d"


def test_explains_what_is_inside_a_layer():
    net = slim.conv2d(IMAGES, 4, 3, scope="conv1")
    assert slim.explain(net.op.inputs[0]).name == "conv1"
    assert slim.explain(slim.get_model_variables()[0]).layer == "conv2d"


def test_says_when_no_layer_made_it():
    with pytest.raises(ValueError, match=r"Mul op.*last layer before it is pool"):
        slim.explain(slim.max_pool2d(IMAGES, 2, scope="pool") * 2)
    with pytest.raises(TypeError, match="needs a tensor"):
        slim.explain(IMAGES)
