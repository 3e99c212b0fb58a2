import gc
import threading
import weakref

import numpy as np
import pytest

import slimlite as slim

IMAGES = np.ones((1, 8, 8, 3), "float32")


def test_holds_each_layer_in_order_and_nothing_from_outside():
    before = slim.conv2d(IMAGES, 2, 1, scope="before")
    with slim.capture() as outputs:
        net = slim.conv2d(before, 4, 3, normalizer_fn=slim.batch_norm, scope="conv")
        slim.model_variable("extra", [2])
        with slim.capture() as inner:
            net = slim.max_pool2d(net, 2, scope="pool")
    slim.flatten(net)
    assert list(outputs) == ["conv/BatchNorm", "conv", "pool"]
    assert list(inner) == ["pool"]
    np.testing.assert_allclose(slim.run(outputs)["pool"], net.numpy(), atol=1e-6)


def test_names_layers_that_do_not_name_themselves():
    @slim.add_arg_scope
    def scoped(x, scope=None):
        with slim.variable_scope(scope, "Scoped"):
            return slim.conv2d(x, 3, 1, scope="conv") + x

    @slim.add_arg_scope
    def bare(x):
        return slim.conv2d(x, 3, 1)

    @slim.add_arg_scope
    def pair(x):
        return x + 1, x + 2

    with slim.capture() as outputs, slim.variable_scope("net"):
        pair(bare(bare(scoped(scoped(slim.constant(IMAGES)), scope="a/b"))))
    assert [name.removeprefix("net/") for name in outputs] == [
        *("Scoped/conv", "Scoped", "a/b/conv", "a/b"),
        *("Conv", "bare", "Conv_1", "bare#2", "pair/0", "pair/1"),
    ]


def test_keeps_both_calls_of_a_shared_layer():
    with slim.capture() as outputs:
        both = [slim.conv2d(IMAGES, 2, 1, scope="c", reuse=slim.AUTO_REUSE) for _ in range(2)]
    assert dict(outputs) == {"c": both[0], "c#2": both[1]}


def test_has_every_name_that_a_collection_has():
    resnet = slim.nets.resnet_v1
    blocks = [resnet.resnet_v1_block(f"block{n}", 1, 2, 1) for n in (1, 2)]
    with slim.capture() as outputs:
        _, end_points = resnet.resnet_v1(IMAGES, blocks, scope="net")
    assert "net/block1" in end_points
    assert {name: outputs[name] for name in end_points} == end_points


def test_leaves_out_what_cannot_be_fetched():
    flag, x = slim.placeholder("bool", []), slim.constant(IMAGES)
    with slim.capture() as outputs:
        net = slim.cond(flag, lambda: slim.conv2d(x, 3, 1, scope="a"), lambda: x)
        net = slim.while_loop(lambda _: False, lambda y: slim.max_pool2d(y, 1, 1), [net])
        slim.batch_norm(net, is_training=flag, scope="norm")
    assert list(slim.run(outputs, {flag: False})) == ["norm"]


def test_does_not_see_another_thread():
    with slim.capture() as outputs:
        thread = threading.Thread(target=slim.max_pool2d, args=(IMAGES, 2))
        thread.start()
        thread.join()
    assert not outputs


def test_filters_and_suggests():
    with slim.capture() as outputs, slim.variable_scope("a_long_scope/for_the_net"):
        slim.max_pool2d(slim.conv2d(IMAGES, 2, 1, scope="conv1"), 2, scope="pool1")
    assert list(outputs.filter("*/pool?")) == ["a_long_scope/for_the_net/pool1"]
    for wrong in ("conv1", "cnov1", "a_long_scope/for_the_net/conv2"):
        with pytest.raises(KeyError, match="Did you mean 'a_long_scope/for_the_net/conv1'"):
            outputs[wrong]
    with pytest.raises(KeyError, match="filter"):
        outputs["*/conv1"]
    with pytest.raises(KeyError, match="No output matches"):
        outputs.filter("fc*")


def test_recording_keeps_no_array_alive():
    gc.disable()
    try:
        with slim.capture() as outputs:
            net = slim.max_pool2d(IMAGES, 2)
        array = weakref.ref(net.op.inputs[0].known)
        explanation = slim.explain(net)
        del net, outputs
        assert array() is None
        assert explanation.arguments["inputs"].value == "float32[1, 8, 8, 3]"
    finally:
        gc.enable()


def test_every_result_suggests_near_names():
    def net(x):
        return slim.conv2d(x, 2, 1, scope="outer/conv1")

    images = np.ones((1, 2, 2, 1), "float32")
    y, arrays = net(images), slim.Model(net).end_points(images)
    tables = slim.describe(y).layers, slim.profile(y).layers
    for result in (*tables, arrays, slim.statistics(y), slim.compare(arrays, arrays)):
        assert "conv1" not in result
        with pytest.raises(KeyError, match="Did you mean 'outer/conv1'"):
            result["conv1"]
