"""`train`, `predict`, and run folders as the MODEL of the other commands."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import slimlite as slim
from slimlite.cli import main
from tests.model import samples

NET = """import slimlite as slim
def net(images, num_classes, width=4):
    net = slim.conv2d(images, width, 3, normalizer_fn=slim.batch_norm, scope="conv")
    net = slim.dropout(slim.math.reduce_mean(net, [1, 2]), 0.9)
    return slim.linear(net, num_classes, scope="logits"), {}
"""
TRAIN = "train own.py:net photos --logdir run --learning-rate 0.1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own.py").write_text(NET)
    return samples.write_folder(tmp_path / "photos")


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return run


def test_a_run_needs_neither_its_place_nor_its_file(run, tmp_path):
    (tmp_path / "photos/red/broken.png").write_text("no picture")
    out, err = run(f"{TRAIN} --epochs 15 --arg width=6 --size 5x4 --scale signed")
    assert "All           6      6    100.0%" in out and "Skipped 1 damaged picture." in out
    assert "broken.png" in err and "Epoch 15/15" in err
    shutil.move("run", "moved")
    (tmp_path / "own.py").unlink()

    out, err = run("predict moved photos/green/1.png missing.png photos/blue --batch-size 4", 1)
    lines = [line.split("\t") for line in out.splitlines()]
    assert [line[1] for line in lines] == ["green"] + ["blue"] * 10
    assert lines[0][0] == "photos/green/1.png" and "missing.png" in err
    model = slim.Model.load("moved")
    assert lines[0][2] == f"{model.predict(lines[0][0])[0].probability:.4f}"
    (tmp_path / "odd").mkdir()
    shutil.copy("photos/red/1.png", "odd/é\u202f\t.png")
    cells = run("predict moved odd --top 2").out.split("\t")
    assert cells[:2] == ["odd/é\u202f\\t.png", "red"] and len(cells) == 5

    images = model.preprocessing("photos/red/1.png")
    assert "?x5x4x6" in run("describe moved").out
    out, err = run("inspect moved --input photos/red/1.png --npz layers.npz")
    assert "largest [red]" in out and not err
    np.testing.assert_allclose(np.load("layers.npz")["logits"], model(images)[0], 1e-5)
    run("export moved -o net.onnx")
    (logits,) = onnxruntime.InferenceSession("net.onnx").run(None, {"images": images})
    np.testing.assert_allclose(logits, model(images)[0], 1e-4)


@pytest.mark.parametrize("start", ["first", "own.py:net --checkpoint first"])
def test_a_run_is_the_start_of_another(run, tmp_path, start):
    run("train own.py:net photos --logdir first --steps 2 --size 4 --held-out 0")
    (tmp_path / "photos/red").rename(tmp_path / "photos/crimson")
    model, *flags = start.split()
    err = run(f"train {model} photos {' '.join(flags)} --steps 2 --held-out photos").err
    assert "logits starts afresh" in err and "30 pictures in 3 classes, with 30 held out" in err
    np.testing.assert_array_equal(
        *(slim.load_variable(x, "conv/weights") for x in ("first", "run"))
    )
    assert slim.Model.load("run").preprocessing.size == (4, 4)


def test_a_bundled_net_is_recorded_by_its_name(run, tmp_path):
    run("train mobilenet_v1_025 photos --size 32 --steps 1 --trainable-scopes head")
    content = json.loads((tmp_path / "run/slimlite.json").read_bytes())
    assert content["model"] == {"net": "mobilenet_v1_025", "arguments": {"num_classes": "3"}}
    assert content["preprocessing"]["scaling"] == "signed"


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a signal.")
def test_ctrl_c_saves_and_the_same_command_resumes(run):
    command = [sys.executable, "-m", "slimlite", *TRAIN.split(), "--epochs", "100000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2/"))
        process.send_signal(signal.SIGINT)
        assert "will resume from" in process.stderr.read()
    assert process.returncode == 130
    step = slim.load_variable("run", "global_step")
    err = run(f"{TRAIN} --epochs {step + 1}").err
    assert "Resuming from" in err and err.count("Epoch") == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train own.py:net nowhere", "nowhere"),
        ("train own.py:net photos/red", "at least two classes"),
        ("train own.py:net photos --pretrained", "no pretrained weights for 'own.py:net'"),
        ("train own.py:net photos --arg depth=2", "unexpected keyword argument 'depth'"),
        ("train own.py:net photos --arg num_classes=2", "sets num_classes itself"),
        ("train own.py:net photos --arg width=-1", "own.py:3: "),
        ("train own.py:net photos --augment flop", "Did you mean 'flip'"),
        ("train own.py:net photos --workers 0", "workers must be"),
        ("train own.py:net photos --checkpoint nowhere", "nowhere"),
        ("train mobilenet_v1_025 photos --size 32 --checkpoint other.npz", "more."),
        ("train own.py:net photos --logdir own.py", "is a file"),
        ("predict photos photos/red/1.png", "not a run folder"),
        ("predict resnet18 photos/red/1.png", "--pretrained"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(run, tmp_path, line, cause):
    np.savez("other.npz", a=np.ones(1))
    err = run(line, 1).err
    assert cause in err and err.count("\n") == 1 and len(err) < 900
    assert not (tmp_path / "run").exists()
