import numpy as np
import pytest

import slimlite as slim
from slimlite.cli import main
from tests.export.runtime import assert_same, load, node_types, noise

SOURCE = """
import slimlite as slim

def net(images, is_training=True):
    net = slim.conv2d(images, 4, 3, stride=2, scope="conv1")
    return {"maps": slim.dropout(slim.conv2d(net, 2, 1), is_training=is_training)}

net.default_image_size = 8
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exported.py").write_text(SOURCE)


def test_a_function_and_its_checkpoint_become_a_file(capsys):
    namespace, images = {}, noise(2, 8, 8, 3)
    exec(SOURCE, namespace)
    expected = slim.run(namespace["net"](images, is_training=False))
    slim.save("run/model.ckpt")
    assert main(["export", "exported.py:net", "--checkpoint", "run", "-o", "out/net.onnx"]) == 0
    assert_same(load("out/net.onnx")(images=images)["maps"], expected["maps"])
    printed = capsys.readouterr()
    assert "maps  float32[?, 4, 4, 2]" in printed.out
    assert not printed.err


def test_a_layer_at_any_size_on_random_weights(capsys):
    assert main(["export", "exported.py:net", "--dynamic", "--layer", "conv1", "-o", "n.onnx"]) == 0
    assert load("n.onnx")(images=np.ones((1, 5, 20, 3), "float32"))["conv1"].shape == (1, 3, 10, 4)
    assert "random" in capsys.readouterr().err


def test_a_bundled_net_takes_channels_first_without_a_transpose():
    command = "export mobilenet_v1_025 --layout NCHW --size 32 --num-classes 5 -o n.onnx"
    assert main(command.split()) == 0
    assert load("n.onnx")(images=noise(2, 3, 32, 32))["logits"].shape == (2, 5)
    assert not node_types("n.onnx")["Transpose"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--layer", "conv"], "conv1"),
        (["--checkpoint", "nowhere"], "nowhere"),
        (["--dynamic", "--size", "9"], "Give one"),
        (["-o", "exported.py"], "left alone"),
        (["-o", "."], "folder"),
    ],
)
def test_a_mistake_is_one_line_and_no_file(arguments, words, capsys, tmp_path):
    assert main(["export", "exported.py:net", "-o", "net.onnx", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not list(tmp_path.glob("net.onnx*"))
