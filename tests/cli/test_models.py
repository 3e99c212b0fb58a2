import argparse
import subprocess
import sys

import pytest

from slimlite.cli import main, models

HEADER = "import slimlite as slim\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def build(*arguments):
    parser = argparse.ArgumentParser()
    models.add_arguments(parser)
    return models.build(parser.parse_args(arguments))


def test_a_bundled_net_is_built_in_its_scope_for_inference():
    model = build("resnet_v1_50", "--num-classes", "7")
    assert model.inputs.sizes == (None, 224, 224, 3)
    assert model.outputs["logits"].sizes[-1] == 7
    assert "resnet_v1_50/conv1/BatchNorm" in model.layers
    assert not model.graph.get_collection("update_ops")


@pytest.mark.parametrize("name", ["mobilenet_v1_025", "mobilenet_v2_035"])
def test_so_is_one_that_takes_any_keywords(name):
    assert not build(name).graph.get_collection("update_ops")


def test_a_layer_left_in_training_mode_is_named(tmp_path, capsys):
    body = "def net(x, **options): return slim.dropout(x, scope='drop', **options)"
    (tmp_path / "own.py").write_text(HEADER + body)
    for extra, noted in (([], True), (["--arg", "is_training=False"], False)):
        models.load_weights(build("own:net", *extra), argparse.Namespace(checkpoint=None))
        assert ("drop is in training mode" in capsys.readouterr().err) is noted


@pytest.mark.parametrize(
    ("result", "outputs", "layers"),
    [
        ("a", ["output"], ["a"]),
        ("a, a * 2", ["a", "mul"], ["a", "mul"]),
        ("{'p': a * 2, 'none': None}", ["p"], ["a", "p"]),
        ("a, {'extra': a * 2, 'same': a}", ["logits"], ["a", "extra"]),
    ],
)
def test_what_a_function_may_return(tmp_path, result, outputs, layers):
    body = f"def net(x):\n a = slim.conv2d(x, 2, 1, scope='a')\n return {result}"
    (tmp_path / "own.py").write_text(HEADER + body)
    model = build("own.py:net")
    assert (list(model.outputs), list(model.layers)) == (outputs, layers)


def test_options_reach_the_function(tmp_path):
    body = "def net(x, is_training, n, name):\n assert not is_training\n return {name: x[:, :n]}"
    (tmp_path / "own.py").write_bytes(f"# é\n{body}".replace("\n", "\r\n").encode("utf-8-sig"))
    options = "--size 5x6 --channels 4 --layout NCHW --arg n=2 --arg name=cut"
    assert build("own.py:net", *options.split()).outputs["cut"].sizes == (None, 2, 5, 6)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def net(x):\n return 1 / 0", "own.py:3: ZeroDivisionError"),
        ("def net(x)\n return x", "own.py:2: SyntaxError"),
        ("def net(x): pass", "net returned None"),
        ("def nett(x): pass", "Did you mean 'nett'"),
        ("def net(x, depth): pass", "--arg"),
        ("net = slim.Model(abs)", "is a slim.Model"),
        ("raise SystemExit(0)", "__main__"),
        ("def net(x): return slim.fully_connected(slim.flatten(x), 2)", "--size"),
    ],
)
def test_a_mistake_in_a_file_is_one_line(tmp_path, capsys, body, cause):
    (tmp_path / "own.py").write_text(HEADER + body)
    assert main(["describe", "own.py:net"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_file_does_not_see_the_commands_arguments(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["slimlite", "describe", "own.py:net"])
    body = "import argparse\nargparse.ArgumentParser().parse_args()\nnet = lambda x: x + 1"
    (tmp_path / "own.py").write_text(body)
    assert main() == 0
    assert sys.argv[0] == "slimlite"


def test_an_old_file_in_a_package(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/__init__.py").touch()
    (tmp_path / "old/parts.py").write_text("import tensorflow as tf\nslim = tf.contrib.slim")
    (tmp_path / "old/net.py").write_text(
        "from .parts import *\nnet = lambda x: slim.conv2d(x, 4, 3)"
    )
    command = [sys.executable, "-m", "slimlite", "describe", "old/net.py:net"]
    assert b"112 parameters" in subprocess.check_output(command)
