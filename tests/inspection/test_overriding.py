import collections

import numpy as np
import pytest

import slimlite as slim

IMAGES = np.random.default_rng(0).normal(size=(2, 6, 6, 3)).astype("float32")
zeros = slim.array.zeros_like


def model(images=IMAGES):
    with slim.variable_scope("net", reuse=slim.AUTO_REUSE):
        with slim.arg_scope([slim.conv2d], outputs_collections="points", activation_fn=None):
            return slim.conv2d(slim.conv2d(images, 4, 3, scope="conv1"), 2, 1, scope="conv2")


def test_later_layers_collections_and_captures_get_the_replacement():
    with slim.capture() as outer, slim.override({"*/conv1": zeros}), slim.capture() as inner:
        last = model()
    points = slim.utils.convert_collection_to_dict("points")
    assert list(outer) == list(inner) == list(points) == ["net/conv1", "net/conv2"]
    assert outer["net/conv1"] is inner["net/conv1"] is points["net/conv1"]
    assert not points["net/conv1"].numpy().any() and not last.numpy().any()
    assert model().numpy().any()


@pytest.mark.parametrize("as_array", [False, True])
def test_patching_in_the_output_of_another_run(as_array):
    with slim.capture() as clean:
        expected = model()
    patch = np.float64(clean["net/conv1"].numpy()) if as_array else clean["net/conv1"]
    with slim.override({"net/conv1": lambda _: patch}):
        patched = model(IMAGES * 0)
    np.testing.assert_allclose(patched.numpy(), expected.numpy(), atol=1e-6)
    assert clean["net/conv1"].aliases == ["net/conv1"]


def test_the_inner_block_applies_first_and_explain_shows_both():
    def double(x):
        return x * 2

    with slim.override({"Flatten": double}), slim.override({"F*": lambda x: x + 1}):
        result = slim.flatten([[[1.0]]])
    assert result.numpy().tolist() == [[4.0]]
    explanation = slim.explain(result)
    assert explanation.layer == "flatten"
    assert [each.pattern for each in explanation.overrides] == ["F*", "Flatten"]
    assert "replaced by double, through the override of 'Flatten' at" in str(explanation)
    assert explanation.overrides[0].site.file == __file__


def test_a_shared_layer_is_numbered_as_capture_numbers_it():
    with slim.override({"net/conv2#2": zeros}):
        first, second = model(), model()
    assert first.numpy().any() and not second.numpy().any()


@slim.add_arg_scope
def plain(x):
    return x + 1


@slim.add_arg_scope
def careless(x):
    x = x + 1
    slim.collect_named_outputs("points", "careless", x)
    return x


@slim.add_arg_scope
def renaming(x):
    return slim.collect_named_outputs("points", "plain", plain(x))


@pytest.mark.parametrize("layer", [plain, careless, renaming])
def test_a_layer_of_the_users_own_is_replaced_once(layer):
    with slim.override({"*": lambda x: x * 10}), slim.capture() as outputs:
        result = layer(slim.constant(1.0))
    assert result.numpy() == 20
    assert list(outputs.values()) == [result]
    assert len(slim.explain(result).arguments) == 1


Pair = collections.namedtuple("Pair", "low high")


@pytest.mark.parametrize(
    ("pack", "key"),
    [(list, 1), (tuple, 1), (Pair._make, 1), (lambda xs: dict(zip("ab", xs)), "b")],
)
def test_one_of_several_results(pack, key):
    @slim.add_arg_scope
    def both(x):
        return pack([x - 1, x + 1])

    with slim.override({f"both/{key}": zeros}):
        result = both(slim.constant(5.0))
    assert slim.run(result) == pack([4, 0]) and type(result) is type(pack([4, 0]))


def test_a_replacement_may_call_layers_without_renaming_the_models():
    def build():
        return slim.conv2d(plain(slim.constant(IMAGES)), 2, 1)

    with slim.override({"*": lambda x: slim.conv2d(x, 3, 1)}):
        build()
    names = [variable.op.name for variable in slim.get_variables_by_name("weights")]
    assert names == ["override/Conv/weights", "Conv/weights", "Conv/override/Conv/weights"]


def test_layers_in_branches_and_loops_are_replaced():
    with slim.override({"*plain": lambda x: x * 10}):
        chosen = slim.cond(slim.constant(True), lambda: plain(slim.constant(1.0)), lambda: 0.0)
        looped = slim.while_loop(lambda x: x < 100, lambda x: [plain(x)], [slim.constant(0.0)])
    assert slim.run([chosen, looped]) == [20, 110]


def test_a_pattern_that_matches_nothing_offers_near_names():
    with pytest.raises(KeyError, match=r"'conv1' matched no layer. Did you mean 'net/conv1'"):
        with slim.override({"conv1": zeros, "*2": zeros}):
            model()
    assert model().numpy().any()


def test_a_model_is_not_built_in_the_block():
    wrapped = slim.Model(model)
    with pytest.raises(KeyError, match="put the block in its function"):
        with slim.override({"*": zeros}):
            wrapped(IMAGES)
    assert wrapped(IMAGES).any()


def test_an_error_in_the_block_is_not_hidden():
    with pytest.raises(ZeroDivisionError), slim.override({"absent": zeros}):
        raise ZeroDivisionError


def test_a_replacement_that_the_model_drops_is_reported():
    with pytest.warns(UserWarning, match="later layers still read it"):
        with slim.override({"sum": zeros}):
            x = slim.constant(1.0) + 1
            slim.collect_named_outputs("points", "sum", x)
            x = x * 2
    assert "override of 'sum'" in str(slim.explain(slim.get_collection("points")[0]))


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        (["conv1"], "needs a dict"),
        ({1: zeros}, "name or a glob"),
        ({"*": 0}, "lambda _: value"),
        ({"*": lambda x: None}, "net/conv1 returned None"),
    ],
)
def test_mistakes(replacements, message):
    with pytest.raises(TypeError, match=message), slim.override(replacements):
        model()
