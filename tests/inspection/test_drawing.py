import contextlib
import itertools
from xml.etree import ElementTree

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.inspection.drawing.structure import layers_of
from slimlite.inspection.entries import read_entries
from tests.ops.catalogue import ROWS
from tests.ops.observing import Built

SVG = "{http://www.w3.org/2000/svg}"


def boxes(drawing):
    groups = ElementTree.fromstring(drawing.svg).iter(f"{SVG}g")
    return {tuple(each.itertext()): each.find(f"{SVG}rect").attrib for each in groups}


def titles(drawing):
    return [title for title, *_ in boxes(drawing)]


@slim.add_arg_scope
def unit(x, scope=None):
    with slim.variable_scope(scope):
        return slim.nn.relu(x + slim.conv2d(x, 4, 3, normalizer_fn=slim.batch_norm, scope="conv"))


def residual_net(x):
    with slim.variable_scope("net"):
        return slim.max_pool2d(slim.repeat(x, 2, unit, scope="block"), 2, scope="pool")


@pytest.mark.parametrize("fed", [True, False])
def test_layers_and_joins_are_boxes_that_know_what_they_read(fed):
    x = slim.placeholder("float32", [None, 8, 8, 4], "input")
    x = x if fed else slim.array.constant(np.ones((1, 8, 8, 4), "float32"))
    found = layers_of(read_entries(residual_net(x)))
    assert [(x.label, x.shape, [found.index(y) for y in x.sources]) for x in found] == [
        ("input", "8x8x4", []),
        ("conv", "8x8x4", [0]),
        ("add", "8x8x4", [0, 1]),
        ("conv", "8x8x4", [2]),
        ("add", "8x8x4", [2, 3]),
        ("pool", "4x4x4", [4]),
    ]


def test_scopes_fold_to_a_depth(tmp_path):
    y = residual_net(slim.placeholder("float32", [None, 8, 8, 4], "x"))
    assert [each[1] for each in boxes(slim.draw(y, depth=1))] == ["x", "block", "pool"]
    assert [each[1] for each in boxes(slim.draw(y, depth=2))] == ["x", "block_1", "block_2", "pool"]
    whole = slim.draw(y, tmp_path / "net.svg")
    assert whole.depth == 3 and "net/block/block_2/conv" in titles(whole)
    assert (tmp_path / "net.svg").read_text("utf-8") == whole._repr_svg_()


@pytest.mark.parametrize("seed", range(20))
def test_no_boxes_overlap_in_a_random_graph_with_scopes_entered_again(seed):
    random = np.random.default_rng(seed)
    found = [slim.placeholder("float32", [1, 4, 4, 2]) for _ in range(2)]
    for place in range(25):
        with slim.variable_scope("/".join(random.choice(["a", "b"], random.integers(1, 4)))):
            read = [found[each] for each in random.integers(len(found), size=random.integers(1, 4))]
            found.append(slim.conv2d(slim.math.add_n(read), 2, 1, scope=f"c{place}"))
    for depth in (1, 2, None):
        places = [
            [float(each[key]) for key in ("x", "y", "width", "height")]
            for each in boxes(slim.draw(found, depth=depth)).values()
        ]
        for (x, y, w, h), (a, b, c, d) in itertools.combinations(places, 2):
            assert x + w <= a or a + c <= x or y + h <= b or b + d <= y
    assert len(places) >= 27


def test_names_stay_text():
    name = '<script>&"\0]]>'
    x = slim.placeholder("float32", [1, 2])
    assert name.replace("\0", r"\x00") in titles(slim.draw({name: x * 2}))


def test_mistakes_are_named(tmp_path):
    x = slim.placeholder("float32", [1, 2])
    with pytest.raises(ValueError, match=r"end in \.svg"):
        slim.draw(x, tmp_path / "net.png")
    with pytest.raises(ValueError, match="depth"):
        slim.draw(x, depth=0)


def test_any_op_and_its_gradient_can_be_drawn():
    for row in ROWS.values():
        built = Built(tf, row)
        with built.graph.as_default():
            slopes = []
            with contextlib.suppress(LookupError):
                slopes = tf.gradients(built.ys, built.xs) if built.xs and built.ys else []
            wanted = [*built.outputs, *(each for each in slopes if each is not None)]
            assert not wanted or boxes(slim.draw(wanted)), row.id
