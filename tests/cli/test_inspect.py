import sys
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
from slimlite.cli import main

MODEL = """import slimlite as slim
def net(x, num_classes=3):
    net = slim.conv2d(x, 4, 3, scope="conv")
    return slim.fully_connected(slim.flatten(net), num_classes, None, scope="file")
"""
COMMAND = ["inspect", "own.py:net", "--input", "x.npy"]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Saves a model, an input and a checkpoint, and gives the layers' outputs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    x, namespace = np.random.default_rng(0).random((2, 5, 6, 3), "float32"), {}
    np.save("x.npy", x)
    Path("own.py").write_text(MODEL)
    exec(MODEL, namespace)
    with slim.capture() as outputs:
        namespace["net"](x)
    slim.save("weights")
    return slim.run(outputs)


def test_gives_the_checkpoints_numbers(expected, capsys):
    assert main([*COMMAND, "--checkpoint", "weights", "--npz", "out", "--report", "r.html"]) == 0
    out, error = capsys.readouterr()
    assert not error
    assert "2x5x6x4" in out
    assert list(np.load("out")) == list(expected)
    assert slim.compare("out", expected)
    assert 'data-name="conv"' in Path("r.html").read_text("utf-8")


def test_says_that_weights_are_random(expected, capsys):
    assert main([*COMMAND, "--report", "r.html"]) == 0
    assert "weights are random" in capsys.readouterr().err
    assert "weights are random" in Path("r.html").read_text("utf-8")


def test_a_checkpoint_that_does_not_fit(expected, capsys):
    assert main([*COMMAND, "--checkpoint", "weights", "--num-classes", "5"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "file/weights is float32[120, 3] in the checkpoint" in line


def test_does_not_write_over_an_input(expected):
    assert main([*COMMAND, "--report", "own.py"]) == 1
    assert Path("own.py").read_text() == MODEL


def test_checkpoint_lists_and_converts(expected, capsys):
    assert main(["checkpoint", "weights.index", "--npz", "w.npz"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["conv/weights", "3x3x3x4", "float32", "108"] in lines
    values = slim.run({variable.op.name: variable for variable in slim.get_model_variables()})
    assert set(np.load("w.npz")) == set(values)
    assert slim.compare("w.npz", values, rtol=0, atol=0)


def test_saliency_goes_into_the_report(expected, capsys):
    assert main([*COMMAND, "--report", "r.html", "--saliency", "guided", "--class", "2"]) == 0
    page = Path("r.html").read_text("utf-8")
    assert "guided maps are for class 2" in page and "<figcaption>conv</figcaption>" in page
    assert main([*COMMAND, "--report", "r.html", "--saliency", "--class", "3"]) == 1
    assert main([*COMMAND, "--saliency"]) == 1
    assert "from 0 to 2" in (errors := capsys.readouterr().err) and "give --report" in errors


def test_audit_fails_for_a_mistake(expected, capsys):
    assert main(["audit", "own.py:net", "--size", "4"]) == 0
    Path("bad.py").write_text(
        MODEL.replace('None, scope="file")', "scope='file')").replace(
            "return ", "return slim.softmax("
        )[:-1]
        + ")"
    )
    assert main(["audit", "bad.py:net", "--size", "4"]) == 1
    assert "bad.py:4: file [relu_on_logits]" in capsys.readouterr().out
